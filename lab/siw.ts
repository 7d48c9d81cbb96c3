// Debian's kernels leave Soft-iWARP off, so the lab compiles that one module from the kernel's source package.

import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { type DebianPackage, download, extract, lookUp } from "./apt.ts";
import { cached, digest, fileStamp } from "./cache.ts";
import type { Kernel } from "./kernel.ts";
import { type Activity, capture, lastLine, requireProgram } from "../tools/common/programs.ts";

const DRIVER = "drivers/infiniband/sw/siw";

/** The path of a `siw.ko` that fits `kernel`, or undefined if the kernel has its own. */
export async function siwModule(kernel: Kernel, activity: Activity): Promise<string | undefined> {
  const indexes = ["modules.dep", "modules.builtin"].map((name) =>
    readFile(join(kernel.root, "lib/modules", kernel.version, name), "utf8").catch(() => "")
  );
  if ((await Promise.all(indexes)).some((index) => index.includes("/siw.ko"))) return undefined;
  const entry = await cached(`siw-${digest(fileStamp(kernel.image))}`, async (draft) => {
    // The cache's path may hold a space, which the kernel's makefiles cannot take.
    const scratch = await mkdtemp(join(tmpdir(), "rdmakit-siw-"));
    try {
      await writeFile(join(draft, "siw.ko"), await build(kernel, scratch, activity));
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  });
  return join(entry, "siw.ko");
}

/** The kernel's source, followed by the headers and tools that its modules are built with. */
async function packagesFor({ version }: Kernel, activity: Activity): Promise<DebianPackage[]> {
  const headers = await lookUp(`linux-headers-${version}`, activity);
  // An older kernel's source and tools leave the archive, and those of its series then serve.
  const matching = (name: string): Promise<DebianPackage> =>
    lookUp(`${name}=${headers.version}`, activity).catch(() => lookUp(name, activity));
  const helpers = headers.depends.filter((name) => /^linux-(headers|kbuild)-/.test(name));
  const source = `linux-source-${version.split(".", 2).join(".")}`;
  return [...await Promise.all([source, ...helpers].map(matching)), headers];
}

async function build(kernel: Kernel, scratch: string, activity: Activity): Promise<Uint8Array> {
  const { progress, signal } = activity;
  const make = requireProgram("make", "make");
  requireProgram("gcc", "gcc");
  requireProgram("xz", "xz-utils");
  let source: string;
  let files: string[];
  try {
    const packages = await packagesFor(kernel, activity);
    source = packages[0].name;
    files = await download(packages, join(scratch, "download"), activity);
  } catch (cause) {
    signal?.throwIfAborted();
    throw new Error(
      `Cannot build Soft-iWARP for Linux ${kernel.version}: its source and headers did not download ` +
        `(${
          (cause as Error).message
        }). Run "apt-get update" on Debian, or name a kernel that has siw with --kernel`,
      { cause },
    );
  }

  progress("Unpacking Soft-iWARP's source");
  for (const file of files) await extract(file, scratch, signal);
  const driver = join(scratch, "siw");
  await mkdir(driver);
  const member = `${source}/${DRIVER}`;
  const archive = join(scratch, "usr/src", `${source}.tar.xz`);
  const only = [`--strip-components=${member.split("/").length}`, member];
  await capture(requireProgram("tar", "tar"), ["-xf", archive, "-C", driver, ...only], { signal });

  progress("Compiling Soft-iWARP");
  const headers = join(scratch, "usr/src", `linux-headers-${kernel.version}`);
  const makefile = join(headers, "Makefile");
  await writeFile(makefile, (await readFile(makefile, "utf8")).replaceAll("/usr/src", `${scratch}/usr/src`));
  // Type information for BPF would need pahole and the kernel's own ELF file.
  const settings = [`M=${driver}`, "CONFIG_RDMA_SIW=m", "CONFIG_DEBUG_INFO_BTF_MODULES="];
  await capture(make, ["-C", headers, `-j${availableParallelism()}`, ...settings, "modules"], {
    signal,
    summarize: (complaint) =>
      `Cannot build Soft-iWARP for Linux ${kernel.version}: ${
        /^.*(error|not found).*/m.exec(complaint)?.[0] ?? lastLine(complaint)
      }`,
  });
  return await readFile(join(driver, "siw.ko"));
}
