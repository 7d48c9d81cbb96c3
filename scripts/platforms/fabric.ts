// The steps of `rdmakit fabric`: faults in labs of several hosts, and the launchers that clusters have.

import { rm } from "node:fs/promises";
import { join } from "node:path";
import { download, extract, lookUp } from "../../lab/apt.ts";
import { cached, digest } from "../../lab/cache.ts";
import type { Activity } from "../../tools/common/programs.ts";
import { runJobs } from "../runner.ts";
import type { Step } from "./step.ts";

const SLURM = ["slurmctld", "slurmd", "slurm-client", "slurm-wlm-basic-plugins"];

/** These labs have both runtimes in them, so one run is enough. */
const once: Step["run"] = (jobs, run) =>
  runJobs(jobs.filter(({ runtime }) => runtime === jobs[0].runtime), run);

/** Installing Slurm would start three services, so it is only unpacked, and runs only in guests. */
async function unpackSlurm(activity: Activity): Promise<string> {
  const packages = await Promise.all(SLURM.map((name) => lookUp(name, activity)));
  return await cached(`slurm-${digest(...packages.map(({ version }) => version))}`, async (folder) => {
    const files = join(folder, "packages");
    for (const file of await download(packages, files, activity)) {
      await extract(file, folder, activity.signal);
    }
    await rm(files, { recursive: true });
  });
}

/** By name. */
export const fabricSteps: Record<string, Step> = {
  fabric: {
    about: "rdmakit fabric finds each kind of fault, on Soft-RoCE and Soft-iWARP",
    tests: ["loss", "faults", "rails"].map((name) => `tests/platforms/fabric-${name}.test.ts`),
    run: once,
  },
  openmpi: {
    about: "rdmakit fabric under Open MPI's mpirun, on the simulated card",
    packages: ["openmpi-bin"],
    tests: ["tests/platforms/openmpi.mlx5.test.ts"],
  },
  mpich: {
    about: "rdmakit fabric under MPICH's mpirun, on the simulated card",
    packages: ["mpich"],
    tests: ["tests/platforms/mpich.mlx5.test.ts"],
  },
  slurm: {
    about: "rdmakit fabric under Slurm's srun, on three Soft-RoCE hosts",
    packages: ["libhwloc15", "libnuma1"],
    tests: ["tests/platforms/slurm.test.ts"],
    prepare: async (activity) => ({ env: { RDMAKIT_TEST_SLURM: await unpackSlurm(activity) } }),
    run: once,
  },
};
