// What Slurm, the kinds of mpirun, torchrun and Kubernetes tell the processes that they start.

type Variables = Readonly<Record<string, string | undefined>>;

/** A variable, which is still to be parsed, and its name for messages. */
export interface Setting {
  name: string;
  text: string;
}

export interface OwnHost {
  name: string;
  addresses: string[];
}

/** A process's place in the job, as far as its launcher says. */
export interface Launch {
  rank?: Setting;
  size?: Setting;
  firstHost?: Setting;
  /** Set where the others will look for rank 0 with no more than `firstHost`, which may not be where it runs. */
  isFirstHost?(own: OwnHost): boolean;
  /** What to do if something is missing. */
  advice: string;
}

/** The first name in a Slurm node list: `gpu07` of `gpu[07-09,12],login`, or `r1n3` of `r[1-2]n[3-4]`. */
export function firstNode(list: string): string {
  return list.replace(/\[(\d+)[\d,-]*\]/g, "$1").split(",")[0];
}

/** The variables of each kind of mpirun: Open MPI, and Hydra, which MPICH and Intel MPI have. */
const MPIRUNS = [
  { rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", local: "OMPI_COMM_WORLD_LOCAL_SIZE" },
  { rank: "PMI_RANK", size: "PMI_SIZE", local: "MPI_LOCALNRANKS" },
];

/** Whether two names differ, and only in their numbers, as those of a cluster's nodes do. */
function areSiblings(a: string, b: string): boolean {
  const [first, second] = [a, b].map((name) => name.replace(/\.[a-z].*/i, "").replace(/\b0+|(?<=\D)0+/g, ""));
  return first !== second && first.replace(/\d+/g, "") === second.replace(/\d+/g, "");
}

/** Reads the variables of the innermost launcher, since torchrun and mpirun often run inside another's job. */
export function readLaunch(variables: Variables): Launch {
  function read(name: string, convert = (text: string): string | undefined => text): Setting | undefined {
    const text = convert(variables[name]?.trim() ?? "");
    return text ? { name, text } : undefined;
  }
  const master = read("MASTER_ADDR");
  const advice = "Start it with srun, mpirun or torchrun, or give --rank, --size and --first-host";
  const torch = { rank: read("RANK"), size: read("WORLD_SIZE"), firstHost: master, advice };
  if (read("TORCHELASTIC_RUN_ID")) return torch;

  // A batch script has a rank and a size too, although it is the only process. Only srun sets the step's list.
  const step = read("SLURM_STEP_NODELIST", firstNode);
  const task = { rank: read("SLURM_PROCID"), size: read("SLURM_STEP_NUM_TASKS") ?? read("SLURM_NTASKS") };
  const mpirun = MPIRUNS.find(({ rank }) => read(rank));
  // srun --mpi=pmi2 repeats its own numbers as PMI's. Hydra's proxies also say how many ranks each has.
  const repeats = mpirun?.rank === "PMI_RANK" && !read(mpirun.local) &&
    read(mpirun.size)?.text === task.size?.text;
  if (mpirun !== undefined && !(step && repeats)) {
    const size = read(mpirun.size);
    const launch = {
      rank: read(mpirun.rank),
      size,
      advice: "mpirun does not say where rank 0 runs, so name that host with --first-host",
    };
    const known = master ?? read(mpirun.local, (text) => text === size?.text ? "127.0.0.1" : undefined);
    if (known !== undefined) return { ...launch, firstHost: known };
    const node = read("SLURM_JOB_NODELIST", firstNode);
    // mpirun passes on its own node's variables, so only the host's name tells.
    if (node) return { ...launch, firstHost: node, isFirstHost: ({ name }) => !areSiblings(name, node.text) };
    const firstHost = read("OMPI_MCA_orte_hnp_uri", (uri) => /tcp:\/\/([\d.]+)/.exec(uri)?.[1]);
    return {
      ...launch,
      firstHost,
      isFirstHost: ({ addresses }) => addresses.includes(firstHost?.text ?? ""),
    };
  }
  if (step !== undefined) {
    // Slurm sorts the list, whatever order the tasks have.
    const isFirstHost = (): boolean => (read("SLURMD_NODENAME") ?? step).text === step.text;
    return { ...task, firstHost: step, isFirstHost, advice: "Name the host of rank 0 with --first-host" };
  }
  const index = read("JOB_COMPLETION_INDEX");
  if (index === undefined || torch.rank !== undefined) return torch;
  return {
    ...torch,
    rank: index,
    isFirstHost: () => master !== undefined,
    advice: "In an indexed Job give its completions as --size, and --first-host JOB-0.SERVICE",
  };
}
