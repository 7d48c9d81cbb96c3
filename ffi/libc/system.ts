// Facts about the host, read through libc so that Deno needs no permission beyond --allow-ffi.
import { Errno, errno, type Failure, systemError } from "../runtime/errno.ts";
import * as c from "./functions.ts";
import { cString, readString } from "../runtime/memory.ts";

const DIRENT_NAME_OFFSET = 19;
const CAP_IPC_LOCK = 14n;
/** More than rdma-core has open at once while it starts up or looks for devices. */
const SPARE_DESCRIPTORS = 4;

/** The trimmed text of a file in /sys or /proc, or undefined if it cannot be read. */
export function readSystemFile(path: string): string | undefined {
  const fd = c.open(cString(path), c.O_RDONLY | c.O_CLOEXEC);
  if (fd < 0) return undefined;
  const bytes = new Uint8Array(new ArrayBuffer(8192));
  const decoder = new TextDecoder();
  let text = "";
  let length: number;
  while ((length = c.read(fd, bytes, bytes.length)) > 0) {
    text += decoder.decode(bytes.subarray(0, length), { stream: true });
  }
  c.close(fd);
  return length < 0 ? undefined : text.trim();
}

/** The sorted names in a directory, or undefined if it cannot be read. */
export function listDirectory(path: string): string[] | undefined {
  const directory = c.opendir(cString(path));
  if (directory === 0) return undefined;
  const names: string[] = [];
  for (let entry = c.readdir(directory); entry !== 0; entry = c.readdir(directory)) {
    names.push(readString(entry + DIRENT_NAME_OFFSET));
  }
  c.closedir(directory);
  return names.filter((name) => name !== "." && name !== "..").sort();
}

/** Whether a path exists. */
export function pathExists(path: string): boolean {
  return c.access(cString(path), 0) === 0;
}

/** The soft limit on locked memory in bytes, or Infinity. */
export function lockedMemoryLimit(): number {
  const limits = new BigInt64Array(new ArrayBuffer(16));
  return c.getrlimit(c.RLIMIT_MEMLOCK, limits) !== 0 || limits[0] < 0n ? Infinity : Number(limits[0]);
}

/** Whether the limit is lifted. The kernel honours the capability only in the first user namespace. */
export function mayLockAnyAmount(): boolean {
  const capabilities =
    /^CapEff:\s*([\da-f]+)$/m.exec(readSystemFile("/proc/thread-self/status") ?? "")?.[1] ?? "0";
  const users = readSystemFile("/proc/self/uid_map");
  return (BigInt(`0x${capabilities}`) >> CAP_IPC_LOCK & 1n) === 1n &&
    (users === undefined || /^0\s+0\s+4294967295$/.test(users));
}

/**
 * The bytes that this process may lock in all, which its registered memory and its queues count against: that of
 * `ulimit -l`, or Infinity if there is no limit or `CAP_IPC_LOCK` lifts it.
 */
export function lockableMemory(): number {
  const limit = lockedMemoryLimit();
  return limit === Infinity || mayLockAnyAmount() ? Infinity : limit;
}

/**
 * Throws unless a few descriptors are free. Without them libibverbs reports that there is no device, and since it
 * loads its providers only once, it can go on saying so for the life of the process.
 */
export function requireSpareDescriptors(failure: Failure): void {
  const taken: number[] = [];
  try {
    while (taken.length < SPARE_DESCRIPTORS) {
      const fd = c.eventfd(0, c.O_CLOEXEC);
      if (fd >= 0) taken.push(fd);
      else if (errno() === Errno.EMFILE || errno() === Errno.ENFILE) throw systemError(errno(), failure);
      else return;
    }
  } finally {
    for (const fd of taken) c.close(fd);
  }
}

/** The name of the network interface with this index, if there is one. */
export function interfaceName(index: number): string | undefined {
  const name = new Uint8Array(new ArrayBuffer(16));
  if (index === 0 || c.if_indextoname(index, name) === 0) return undefined;
  return new TextDecoder().decode(name.subarray(0, name.indexOf(0)));
}

/** Makes reads of `fd` fail with EAGAIN instead of blocking the thread. */
export function setNonBlocking(fd: number): void {
  const flags = c.fcntl(fd, c.F_GETFL, 0);
  if (flags < 0 || c.fcntl(fd, c.F_SETFL, flags | c.O_NONBLOCK) < 0) {
    throw systemError(errno(), { operation: "fcntl", action: `make descriptor ${fd} non-blocking` });
  }
}
