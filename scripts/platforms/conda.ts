import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import process from "node:process";
import { cacheFolder, digest } from "../../lab/cache.ts";
import { type Activity, capture, findProgram } from "../../tools/common/programs.ts";

/** A cached folder with some of conda-forge's packages, such as `rdma-core=65`, in its `bin` and `lib`. */
async function condaPrefix(packages: string[], { progress, signal }: Activity): Promise<string> {
  // Conda writes the folder's path into the programs, so it cannot be made elsewhere and renamed.
  const prefix = join(cacheFolder(), `conda-${digest(...packages)}`);
  const finished = join(prefix, "finished");
  if (existsSync(finished)) return prefix;
  const micromamba = findProgram("micromamba");
  if (micromamba === undefined) {
    throw new Error(`Cannot get ${packages.join(" ")} from conda-forge. Put micromamba on the PATH`);
  }
  progress(`Fetching ${packages.join(" ")} from conda-forge`);
  await rm(prefix, { recursive: true, force: true });
  const args = ["create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", ...packages];
  await capture(micromamba, args, { signal });
  await writeFile(finished, "");
  return prefix;
}

/** The variables that give a test the libraries and programs of rdma-core 65. */
export async function newerRdmaCore(activity: Activity): Promise<Record<string, string>> {
  const prefix = await condaPrefix(["rdma-core=65"], activity);
  const PATH = `${prefix}/bin:${process.env.PATH}:/usr/sbin:/sbin`;
  return { RDMAKIT_TEST_RDMA_CORE: prefix, LD_LIBRARY_PATH: `${prefix}/lib`, PATH };
}
