import assert from "node:assert/strict";
import { test } from "node:test";
import { findPlace } from "../../cli/fabric/place.ts";
import { firstNode } from "../../tools/fabric/launcher.ts";

const SBATCH = { SLURM_PROCID: "0", SLURM_NTASKS: "8", SLURM_JOB_NODELIST: "gpu[01-08]" };
const SRUN = { ...SBATCH, SLURM_PROCID: "2", SLURM_STEP_NUM_TASKS: "4", SLURM_STEP_NODELIST: "gpu[05-08]" };
const MPIRUN = {
  OMPI_COMM_WORLD_RANK: "1",
  OMPI_COMM_WORLD_SIZE: "3",
  OMPI_COMM_WORLD_LOCAL_SIZE: "1",
  OMPI_MCA_orte_hnp_uri: "1234.0;tcp://203.0.113.9,203.0.113.10:4567",
};
const HYDRA = { PMI_RANK: "1", PMI_SIZE: "4", MPI_LOCALNRANKS: "2" };
const QUIET = { warn() {}, own: { name: "gpu02.example", addresses: ["127.0.0.1"] } };
const TORCH = { RANK: "5", WORLD_SIZE: "6", MASTER_ADDR: "trainer-0", MASTER_PORT: "29500" };

test("the first node of a Slurm list keeps its zeros and its suffix", () => {
  const lists = {
    "h1": "h1",
    "h[1-2]": "h1",
    "gpu[007-009,012],login": "gpu007",
    "login,gpu[1,3]": "login",
    "r[2-3]n[10,12-14]-ib.example": "r2n10-ib.example",
    "a-b[9-11],c[1-2]": "a-b9",
  };
  for (const [list, first] of Object.entries(lists)) assert.equal(firstNode(list), first);
});

test("the innermost launcher counts, and options come before it", () => {
  const cases: [object, object, string][] = [
    [{}, SRUN, "2 4 gpu05"],
    [{}, { ...SRUN, ...TORCH }, "2 4 gpu05"],
    [{}, { ...SRUN, ...TORCH, TORCHELASTIC_RUN_ID: "none" }, "5 6 trainer-0"],
    [{}, { ...TORCH, RANK: " 5\r" }, "5 6 trainer-0"],
    [{}, { ...SRUN, ...MPIRUN }, "1 3 gpu01"],
    [{}, MPIRUN, "1 3 203.0.113.9"],
    [{}, { ...MPIRUN, MASTER_ADDR: "h1" }, "1 3 h1"],
    [{}, { ...MPIRUN, OMPI_COMM_WORLD_LOCAL_SIZE: "3" }, "1 3 127.0.0.1"],
    [{ firstHost: { hostname: "h7" } }, { ...MPIRUN, OMPI_COMM_WORLD_RANK: "0" }, "0 3 h7"],
    [{}, { ...SRUN, ...HYDRA }, "1 4 gpu01"],
    [{}, { ...HYDRA, MPI_LOCALNRANKS: "4" }, "1 4 127.0.0.1"],
    [{}, { ...SRUN, PMI_RANK: "2", PMI_SIZE: "4" }, "2 4 gpu05"],
    [{}, { ...SRUN, SLURM_PROCID: "0", SLURMD_NODENAME: "gpu05" }, "0 4 gpu05"],
    [{}, { ...HYDRA, PMI_RANK: "0", SLURM_JOB_NODELIST: "gpu[2-3]" }, "0 4 gpu2"],
    [{ size: 3 }, { JOB_COMPLETION_INDEX: "2", MASTER_ADDR: "job-0.ranks" }, "2 3 job-0.ranks"],
    [{}, { JOB_COMPLETION_INDEX: "2", ...MPIRUN }, "1 3 203.0.113.9"],
    [{ rank: 0, size: 2 }, { RANK: "junk" }, "0 2 undefined"],
  ];
  for (const [options, variables, expected] of cases) {
    const { rank, size, firstHost } = findPlace(options, { ...variables }, QUIET);
    assert.equal(`${rank} ${size} ${firstHost?.hostname}`, expected);
    assert.equal(firstHost?.port, undefined);
  }
});

test("what is missing or wrong is named, with the remedy", () => {
  const cases: [object, object, RegExp][] = [
    [{}, {}, /rank. Start it with srun, mpirun or torchrun, or give --rank/],
    [{}, SBATCH, /Start it with srun/],
    [{ rank: 1, size: 2 }, {}, /host of rank 0.*--first-host/],
    [{ rank: 2, size: 2 }, {}, /count from 0/],
    [{}, { ...TORCH, WORLD_SIZE: "1" }, /WORLD_SIZE gives "1".*from 2 to 16384/],
    [{}, { ...SRUN, SLURM_STEP_NODELIST: "gpu[05" }, /SLURM_STEP_NODELIST gives "gpu\[05"/],
    [{}, { ...SRUN, SLURM_PROCID: "0", SLURMD_NODENAME: "gpu06" }, /would not find rank 0.*--first-host/],
    [{}, { ...SBATCH, ...HYDRA, PMI_RANK: "0" }, /would not find rank 0, which runs on gpu02/],
    [{}, { ...HYDRA, PMI_RANK: "0" }, /--first-host/],
    [{}, { OMPI_COMM_WORLD_RANK: "0", OMPI_COMM_WORLD_SIZE: "2" }, /--first-host/],
    [{}, { JOB_COMPLETION_INDEX: "0" }, /number of ranks. In an indexed Job/],
    [{ size: 2 }, { JOB_COMPLETION_INDEX: "0" }, /--first-host JOB-0/],
    [{}, { ...MPIRUN, OMPI_COMM_WORLD_RANK: "0" }, /mpirun does not say where rank 0 runs.*--first-host/],
  ];
  for (const [options, variables, message] of cases) {
    assert.throws(() => findPlace(options, { ...variables }, QUIET), { name: "UsageError", message });
  }
});

test("an option that contradicts the launcher gets a warning, and one that agrees gets none", () => {
  const warnings: string[] = [];
  findPlace({ rank: 2, size: 4096 }, SRUN, { warn: (message) => warnings.push(message) });
  assert.deepEqual(warnings, [
    "--size, the number of ranks, is 4096 and overrides the launcher's SLURM_STEP_NUM_TASKS of 4",
  ]);
});
