// Builds a Valkey server with RDMA, which no package has, from Debian's source package. Nothing is installed.

import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { cached } from "../../lab/cache.ts";
import { type Activity, capture } from "../../tools/common/programs.ts";
import type { Step } from "./step.ts";

/** The first Debian release whose Valkey can have RDMA built in. */
const SUITE = "trixie";
const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

/** Downloads the source into `folder`, from the machine's own mirror but with a private state of apt. */
async function download(folder: string, signal: AbortSignal | undefined): Promise<void> {
  const query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
  const [mirror] = String(await capture("apt-get", query, { signal })).split("\n");
  if (mirror === "") throw new Error('apt knows no Debian mirror. Run "apt-get update" on Debian');
  await mkdir(join(folder, "lists/partial"), { recursive: true });
  await writeFile(join(folder, "sources.list"), `deb-src [signed-by=${KEYRING}] ${mirror} ${SUITE} main\n`);
  const options = [
    `Dir::State=${folder}`,
    `Dir::Cache=${folder}`,
    `Dir::Etc::SourceList=${folder}/sources.list`,
    "Dir::Etc::SourceParts=-",
  ].flatMap((option) => ["-o", option]);
  await capture("apt-get", [...options, "update"], { signal });
  await capture("apt-get", [...options, "source", "valkey"], { cwd: folder, signal });
}

/** The path of the server, which is built on first use. */
async function buildServer({ signal, progress }: Activity): Promise<string> {
  const entry = await cached(`valkey-${SUITE}`, async (folder) => {
    const work = join(folder, "work");
    progress("Downloading Valkey's source");
    await download(work, signal);
    const name = (await readdir(work)).find((name) => name.startsWith("valkey-"));
    const source = join(work, `${name}/src`);
    progress(`Building ${name}`);
    const settings = ["BUILD_RDMA=yes", "OPTIMIZATION=-O0", "DEBUG=", "MALLOC=libc", "USE_SYSTEMD=no"];
    const args = [`-j${availableParallelism()}`, ...settings, "valkey-server"];
    await capture("make", args, { cwd: source, signal, summarize: (complaint) => complaint.slice(-2000) });
    await rename(join(source, "valkey-server"), join(folder, "valkey-server"));
    await rm(work, { recursive: true });
  });
  return join(entry, "valkey-server");
}

/** Both clients against the real server. */
export const valkey: Step = {
  about: "iovalkey and ioredis against a Valkey server with RDMA",
  packages: ["dpkg-dev", "debian-archive-keyring"],
  tests: ["tests/platforms/valkey.mlx5.lab.test.ts"],
  prepare: async (activity) => ({ env: { RDMAKIT_TEST_VALKEY: await buildServer(activity) } }),
};
