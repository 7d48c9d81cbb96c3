// Lays out a small Debian for arm64, with both runtimes, and boots it under QEMU.

import { copyFile, cp, mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { cached, cacheFolder, digest } from "../../lab/cache.ts";
import { platform } from "../../lab/platform.ts";
import { type Activity, capture } from "../../tools/common/programs.ts";
import { runInLab } from "../guests.ts";
import type { Run } from "../native.ts";
import type { Job } from "../plan.ts";
import { ROOT, RUNTIMES, stopSignal } from "../tasks.ts";
import type { Step } from "./step.ts";

const PACKAGES = [
  ...["dash", "coreutils", "busybox-static", "iproute2", "mount", "libc-bin", "libstdc++6"],
  ...["ibverbs-providers", "ibverbs-utils", "librdmacm1", "rdmacm-utils"],
  platform("arm64").kernelPackage,
];

/** Each runtime's npm package for arm64, and the program in it. */
const BUILDS = {
  deno: { name: "@deno/linux-arm64-glibc", program: "deno" },
  bun: { name: "@oven/bun-linux-aarch64", program: "bin/bun" },
};

/** Unpacks the packages and all that they depend on. Apt gets a state of its own, so the machine's is untouched. */
async function unpackDebian(root: string, scratch: string, { progress, signal }: Activity): Promise<void> {
  const archives = join(scratch, "archives");
  for (const folder of [archives, join(scratch, "lists")]) {
    await mkdir(join(folder, "partial"), { recursive: true });
  }
  await writeFile(join(scratch, "status"), "");
  const settings = Object.entries({
    "Dir::State": scratch,
    "Dir::State::status": join(scratch, "status"),
    "Dir::Cache": scratch,
    "APT::Architecture": "arm64",
    "APT::Architectures": "arm64",
  }).flatMap(([name, value]) => ["-o", `${name}=${value}`]);
  progress("Downloading Debian's packages for arm64");
  await capture("apt-get", [...settings, "update"], { signal });
  const install = ["install", "-y", "--download-only", "--no-install-recommends", ...PACKAGES];
  await capture("apt-get", [...settings, ...install], { signal });

  progress("Unpacking them");
  for (const name of ["bin", "sbin", "lib"]) {
    await mkdir(join(root, "usr", name), { recursive: true });
    await symlink(`usr/${name}`, join(root, name));
  }
  // dpkg-deb -x would put folders in the place of those links.
  const unpack =
    `for file in "$1"/*.deb; do dpkg-deb --fsys-tarfile "$file" | tar -x --keep-directory-symlink || exit; done`;
  await capture("sh", ["-c", unpack, "sh", archives], { cwd: root, signal });
  for (const name of ["proc", "sys", "dev", "run", "tmp"]) await mkdir(join(root, name), { recursive: true });
  const [version] = await readdir(join(root, "lib/modules"));
  await capture("/sbin/depmod", ["-b", root, version], { signal });
}

async function buildRoot(activity: Activity): Promise<string> {
  const { signal } = activity;
  const { devDependencies } = JSON.parse(await readFile(join(ROOT, "package.json"), "utf8"));
  const builds = RUNTIMES.map((runtime) => `${BUILDS[runtime].name}@${devDependencies[runtime]}`);
  return cached(`arm64-${digest(...PACKAGES, ...builds)}`, async (root) => {
    const scratch = join(root, "scratch");
    await unpackDebian(root, scratch, activity);
    for (const [index, runtime] of RUNTIMES.entries()) {
      activity.progress(`Downloading ${builds[index]}`);
      const file = String(
        await capture("npm", ["pack", "--silent", builds[index]], { cwd: scratch, signal }),
      );
      await capture("tar", ["-xf", file.trim()], { cwd: scratch, signal });
      await copyFile(join(scratch, "package", BUILDS[runtime].program), join(root, "usr/bin", runtime));
    }
    await rm(scratch, { recursive: true });
  });
}

/** Boots a copy of the system that has this checkout at its usual path, with arm64's runtimes in place of ours. */
async function runEmulated(jobs: Job[], run: Run): Promise<void> {
  const boot = await buildRoot({ signal: stopSignal(), progress: console.error });
  // Beside the original, so that hard links can stand for its files.
  const root = await mkdtemp(join(cacheFolder(), "draft-"));
  try {
    await capture("cp", ["-al", `${boot}/.`, root]);
    const unwanted = /^(\.git|\.build|dist|node_modules\/(\.bin|@.*|bun.*|deno|typescript))$/;
    await cp(ROOT, join(root, ROOT), {
      recursive: true,
      filter: (path) => !unwanted.test(relative(ROOT, path)),
    });
    const tools = join(root, ROOT, "node_modules/.bin");
    await mkdir(tools);
    for (const name of RUNTIMES) await symlink(`/usr/bin/${name}`, join(tools, name));
    const inGuest = jobs.map((job): Job => ({ ...job, place: "lab" }));
    await runInLab(inGuest, { ...run, system: { arch: "arm64", root, boot } }, 1);
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}

/** What depends on the processor: calls, struct layouts, and bytes moved against a stock program. */
export const arm64: Step = {
  about: "the README's program, the FFI tests and stock pingpongs on an emulated arm64",
  packages: [platform("arm64").qemuPackage],
  tests: [
    "tests/platforms/arm64.lab.test.ts",
    "tests/ffi/calls.test.ts",
    "tests/ffi/calls.mlx5.lab.test.ts",
    "tests/ffi/readable.test.ts",
    "tests/ffi/structs.test.ts",
    "tests/verbs/pingpong.mlx5.lab.test.ts",
  ],
  groups: ["host", "lab"],
  run: runEmulated,
};
