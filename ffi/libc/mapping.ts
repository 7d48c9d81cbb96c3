import { Errno, errno, systemError } from "../runtime/errno.ts";
import { libc } from "../runtime/library.ts";
import { mayUseFfi } from "../runtime/portable.ts";
import * as c from "./functions.ts";
import { readSystemFile } from "./system.ts";

/** A range of anonymous memory. */
export interface Mapping {
  readonly address: number;
  readonly size: number;
}

const READ_WRITE = c.PROT_READ | c.PROT_WRITE;
const ANONYMOUS = c.MAP_PRIVATE | c.MAP_ANONYMOUS;

/** Released ranges by size. They hold no pages, only address space. */
const spare = new Map<number, Mapping[]>();

/** Rounds up to one of eight sizes per doubling, so that released ranges find a new use. */
function sizeClass(length: number): number {
  const unit = Math.max(c.getpagesize(), 2 ** (Math.floor(Math.log2(length)) - 3));
  return Math.ceil(length / unit) * unit;
}

function hugeSize(length: number): number {
  const unit = Number(/Hugepagesize:\s*(\d+)/.exec(readSystemFile("/proc/meminfo") ?? "")?.[1] ?? 2048) *
    1024;
  return Math.ceil(length / unit) * unit;
}

/** Whether `mmap` can be called: this is Linux with glibc, and FFI is allowed. */
export function canMap(): boolean {
  try {
    return mayUseFfi() && libc.load() !== "";
  } catch {
    return false;
  }
}

/** Maps zeroed, page-aligned memory. `action` says in an error what was being done. */
export function mapMemory(length: number, hugePages: boolean, action: string): Mapping {
  const size = hugePages ? hugeSize(length) : sizeClass(length);
  const reused = hugePages ? undefined : spare.get(size)?.pop();
  if (reused !== undefined) return reused;
  const address = c.mmap(null, size, READ_WRITE, ANONYMOUS | (hugePages ? c.MAP_HUGETLB : 0), -1, 0);
  if (address !== -1) return { address, size };
  const ENOMEM = hugePages
    ? 'too few huge pages are free. Reserve some with "sysctl vm.nr_hugepages=N"'
    : "the system does not have that much memory";
  throw systemError(errno(), { operation: "mmap", action, causes: { ENOMEM } });
}

/**
 * Gives the pages back but keeps the range mapped, so that a buffer which escaped detaching reads zeros instead of
 * crashing. Only a range that nothing can reach any more is `reusable`.
 */
export function releaseMemory(mapping: Mapping, reusable: boolean): void {
  const { address, size } = mapping;
  // Unlike MADV_DONTNEED, mapping over the range also returns huge pages to their pool.
  const replaced = c.mmap(address, size, READ_WRITE, ANONYMOUS | c.MAP_FIXED | c.MAP_NORESERVE, -1, 0);
  if (!reusable || replaced !== address) return;
  if (!spare.has(size)) spare.set(size, []);
  spare.get(size)?.push(mapping);
}

/** Whether the page that holds `address` is mapped in this process. */
export function isMapped(address: number): boolean {
  const page = address - address % c.getpagesize();
  return c.mincore(page, 1, new ArrayBuffer(1)) === 0 || errno() !== Errno.ENOMEM;
}
