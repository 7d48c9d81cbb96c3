// What Slurm, Open MPI and torchrun tell the processes that they start.

type Variables = Readonly<Record<string, string | undefined>>;

/** A variable, which is still to be parsed, and its name for messages. */
export interface Setting {
  name: string;
  text: string;
}

/** A process's place in the job, as far as its launcher says. */
export interface Launch {
  rank?: Setting;
  size?: Setting;
  firstHost?: Setting;
  /** Set if `firstHost` is only the launcher's own host, which need not hold rank 0. */
  guessed?: boolean;
  /** What to do if something is missing. */
  advice: string;
}

/** The first name in a Slurm node list: `gpu07` of `gpu[07-09,12],login`, or `r1n3` of `r[1-2]n[3-4]`. */
export function firstNode(list: string): string {
  return list.replace(/\[(\d+)[\d,-]*\]/g, "$1").split(",")[0];
}

/** Reads the variables of the innermost launcher, since torchrun and mpirun often run inside a Slurm job. */
export function readLaunch(variables: Variables): Launch {
  function read(name: string, convert = (text: string): string | undefined => text): Setting | undefined {
    const text = convert(variables[name]?.trim() ?? "");
    return text ? { name, text } : undefined;
  }
  const master = read("MASTER_ADDR");
  const torch = {
    rank: read("RANK"),
    size: read("WORLD_SIZE"),
    firstHost: master,
    advice: "Start it with srun, mpirun or torchrun, or give --rank, --size and --first-host",
  };
  if (read("TORCHELASTIC_RUN_ID")) return torch;

  const rank = read("OMPI_COMM_WORLD_RANK");
  const size = read("OMPI_COMM_WORLD_SIZE");
  if (rank !== undefined) {
    const alone = read("OMPI_COMM_WORLD_LOCAL_SIZE", (text) => text === size?.text ? "127.0.0.1" : undefined);
    const known = master ?? alone ?? read("SLURM_JOB_NODELIST", firstNode);
    const firstHost = known ?? read("OMPI_MCA_orte_hnp_uri", (uri) => /tcp:\/\/([\d.]+)/.exec(uri)?.[1]);
    const advice = "mpirun does not say where rank 0 runs, so name that host with --first-host";
    return { rank, size, firstHost, guessed: known === undefined, advice };
  }

  // A batch script has a rank and a size too, although it is the only process. Only srun sets the step's list.
  const firstHost = read("SLURM_STEP_NODELIST", firstNode);
  if (firstHost === undefined) return torch;
  const tasks = read("SLURM_STEP_NUM_TASKS") ?? read("SLURM_NTASKS");
  return { rank: read("SLURM_PROCID"), size: tasks, firstHost, advice: torch.advice };
}
