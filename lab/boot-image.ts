import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { cached, digest, fileStamp } from "./cache.ts";
import { INIT_SCRIPT } from "./guest.ts";
import type { Kernel } from "./kernel.ts";
import type { System } from "./platform.ts";
import { type Activity, capture, requireProgram } from "../tools/common/programs.ts";

/** The two files that QEMU boots. */
export interface BootImage {
  kernel: string;
  initramfs: string;
}

const REQUIRED_MODULES = [
  "virtio_pci",
  "virtio_net",
  "9p",
  "9pnet_virtio",
  "overlay",
  "rdma_rxe",
  "rdma_ucm",
  "dummy",
];
/** Soft-RoCE and Soft-iWARP need checksums, which some kernels have as modules. */
const OPTIONAL_MODULES = ["crc32_generic", "crc32c_generic", "libcrc32c", "sch_netem"];

/** Builds, or finds in the cache, what boots `kernel` as far as the host's file system. */
export async function bootImage(
  kernel: Kernel,
  { progress, signal }: Activity,
  system?: System,
): Promise<BootImage> {
  const busybox = requireProgram("busybox", "busybox-static");
  const guestShell = system ? join(system.boot, "bin/busybox") : busybox;
  const stamps = [kernel.image, join(kernel.root, "lib/modules", kernel.version, "modules.dep"), guestShell]
    .map(fileStamp);
  const name = `boot-${digest(...stamps, INIT_SCRIPT, ...REQUIRED_MODULES, ...OPTIONAL_MODULES)}`;
  const folder = await cached(name, async (draft) => {
    progress(`Preparing Linux ${kernel.version}`);
    const shell = await readFile(guestShell);
    if (shell.subarray(0, 4096).includes("/ld-")) {
      throw new Error(
        `Cannot start the lab: ${guestShell} is not static. Replace it with "apt-get install busybox-static"`,
      );
    }
    const files = new Map<string, Uint8Array>([["init", Buffer.from(INIT_SCRIPT)], ["busybox", shell]]);
    for (const [index, path] of (await modulePaths(kernel, signal)).entries()) {
      // The init script loads them in the order of their names.
      const entry = `${String(index).padStart(3, "0")}-${basename(path).replace(/\.ko.*/, "")}.ko`;
      files.set(entry, await readModule(path, busybox, signal));
    }
    await writeFile(join(draft, "initramfs"), cpio(files));
    const plain = await uncompressedKernel(kernel.image, busybox, signal);
    if (plain !== undefined) await writeFile(join(draft, "vmlinux"), plain);
  });
  const plain = join(folder, "vmlinux");
  return { kernel: existsSync(plain) ? plain : kernel.image, initramfs: join(folder, "initramfs") };
}

async function modulePaths(kernel: Kernel, signal?: AbortSignal): Promise<string[]> {
  const modprobe = requireProgram("modprobe", "kmod");
  const paths = new Set<string>();
  for (const name of [...REQUIRED_MODULES, ...OPTIONAL_MODULES]) {
    try {
      const args = ["-C", "/dev/null", "-d", kernel.root, "-S", kernel.version, "--show-depends", name];
      const listing = String(await capture(modprobe, args, { signal }));
      for (const match of listing.matchAll(/^insmod (.+\.ko(?:\.\w+)?)(?: |$)/gm)) paths.add(match[1]);
    } catch (cause) {
      signal?.throwIfAborted();
      if (OPTIONAL_MODULES.includes(name)) continue;
      throw new Error(
        `Cannot use Linux ${kernel.version}: it has no ${name} module. Debian's standard kernel has; ` +
          "its cloud kernel has not",
        { cause },
      );
    }
  }
  return [...paths];
}

async function readModule(path: string, busybox: string, signal?: AbortSignal): Promise<Uint8Array> {
  if (path.endsWith(".xz")) return await capture(busybox, ["xzcat", path], { signal });
  if (path.endsWith(".zst")) return await capture(requireProgram("zstd", "zstd"), ["-dc", path], { signal });
  const bytes = await readFile(path);
  return path.endsWith(".gz") ? gunzipSync(bytes) : bytes;
}

/**
 * The ELF kernel inside an x86 bzImage, if QEMU can enter it directly (PVH). Unpacking it once here saves
 * every emulated boot the seconds that the guest would spend on it.
 */
async function uncompressedKernel(
  path: string,
  busybox: string,
  signal?: AbortSignal,
): Promise<Uint8Array | undefined> {
  const image = await readFile(path);
  if (image.toString("latin1", 0x202, 0x206) !== "HdrS") return undefined;
  const start = (image[0x1f1] + 1) * 512 + image.readUInt32LE(0x248);
  // The payload ends with four bytes that give its unpacked size.
  const length = image.readUInt32LE(0x24c) - 4;
  if (image.toString("latin1", start + 1, start + 5) !== "7zXZ") return undefined;
  const unpack = `tail -c +${start + 1} "$1" | head -c ${length} | "$0" xzcat`;
  const elf = await capture("sh", ["-c", unpack, busybox, path], { signal }).catch(() =>
    signal?.throwIfAborted()
  );
  const pvhEntryNote = Buffer.from("\x12\0\0\0Xen\0", "latin1");
  return elf && elf.includes(pvhEntryNote) ? elf : undefined;
}

/** An archive of executable files in the "newc" format that the kernel unpacks. */
function cpio(files: Map<string, Uint8Array>): Uint8Array {
  const padding = (length: number): Uint8Array => new Uint8Array(-length & 3);
  const entries: [string, Uint8Array][] = [...files, ["TRAILER!!!", new Uint8Array()]];
  return Buffer.concat(entries.flatMap(([name, bytes], index) => {
    const fields = [index + 1, 0o100755, 0, 0, 1, 0, bytes.length, 0, 0, 0, 0, name.length + 1, 0];
    const head = Buffer.from(`070701${fields.map((n) => n.toString(16).padStart(8, "0")).join("")}${name}\0`);
    return [head, padding(head.length), bytes, padding(bytes.length)];
  }));
}
