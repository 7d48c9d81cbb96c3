import { existsSync, readdirSync, statSync } from "node:fs";
import { rm, symlink } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { download, extract, lookUp } from "./apt.ts";
import { cached, digest, fileStamp } from "./cache.ts";
import { platform } from "./platform.ts";
import { type Activity, capture, findProgram, requireProgram } from "../tools/common/programs.ts";

/** A kernel, laid out as its package would install it under `root`. */
export interface Kernel {
  root: string;
  version: string;
  image: string;
}

/** Finds the kernel that `choice` names, downloading and unpacking it if need be. Nothing is installed. */
export async function findKernel(choice: string | undefined, activity: Activity): Promise<Kernel> {
  const name = choice ?? platform().kernelPackage;
  if (choice === undefined || (/^linux-image-[a-z0-9.+-]+$/.test(name) && !isPath(name))) {
    return inspect(await cached(name, (folder) => fetchKernel(name, folder, activity)));
  }
  const path = resolve(name);
  if (!existsSync(path)) throw new Error(`Cannot use the kernel ${name}: there is no such file or folder`);
  if (statSync(path).isDirectory()) return inspect(path);
  if (path.endsWith(".deb")) {
    const entry = `deb-${digest(fileStamp(path))}`;
    return inspect(await cached(entry, (folder) => unpack(path, folder, activity)));
  }
  return inspect(dirname(dirname(path)), path);
}

function isPath(name: string): boolean {
  return name.endsWith(".deb") || existsSync(name);
}

function newestImage(root: string): string | undefined {
  const boot = join(root, "boot");
  const images = existsSync(boot) ? readdirSync(boot).filter((name) => name.startsWith("vmlinuz-")) : [];
  const newest = images.sort((a, b) => a.localeCompare(b, "en", { numeric: true })).at(-1);
  return newest && join(boot, newest);
}

function inspect(root: string, image: string | undefined = newestImage(root)): Kernel {
  const version = /^vmlinuz-(.+)$/.exec(basename(image ?? ""))?.[1];
  if (image === undefined || version === undefined) {
    throw new Error(
      `Cannot use the kernel ${image ?? root}: give a .deb file, a linux-image package's name, ` +
        "a boot/vmlinuz-VERSION file, or a folder that holds one",
    );
  }
  const index = join(root, "lib/modules", version, "modules.dep");
  if (!existsSync(index)) {
    throw new Error(
      `Cannot use the kernel ${image}: ${index} is missing. Make it with "depmod -b ${root} ${version}"`,
    );
  }
  return { root, version, image };
}

async function fetchKernel(name: string, folder: string, activity: Activity): Promise<void> {
  if (findProgram("apt-get") === undefined) {
    throw new Error(`Cannot download a kernel without apt. Name one that has Soft-RoCE with --kernel`);
  }
  const incoming = join(folder, "download");
  let file: string;
  try {
    activity.progress(`Looking up ${name}`);
    const named = await lookUp(name, activity);
    // A name without a version is an empty package that depends on the current kernel.
    const real = named.depends.find((entry) => /^linux-image-\d/.test(entry));
    [file] = await download([real ? await lookUp(real, activity) : named], incoming, activity);
  } catch (cause) {
    activity.signal?.throwIfAborted();
    const remedy = `Run "apt-get update" on Debian, or name a kernel that has Soft-RoCE with --kernel`;
    throw new Error(`Cannot download ${name} (${(cause as Error).message}). ${remedy}`, { cause });
  }
  await unpack(file, folder, activity);
  await rm(incoming, { recursive: true });
}

async function unpack(file: string, folder: string, { progress, signal }: Activity): Promise<void> {
  progress(`Unpacking ${basename(file)}`);
  await extract(file, folder, signal);
  const image = newestImage(folder);
  if (image === undefined) throw new Error(`Cannot use ${basename(file)}: it holds no kernel`);
  // Newer packages keep modules under usr/, where kmod does not look.
  if (!existsSync(join(folder, "lib"))) await symlink("usr/lib", join(folder, "lib"));
  const version = basename(image).slice("vmlinuz-".length);
  await capture(requireProgram("depmod", "kmod"), ["-b", folder, version], { signal });
}
