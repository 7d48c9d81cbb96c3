// What this thread's verbs objects count against the locked-memory limit.
import type { Device } from "../device/device.ts";

/** The smallest page. A kernel with larger ones charges more for each small object. */
const PAGE = 4096;

let total = 0;

/**
 * @internal The bytes that this thread has pinned now: the pages of its memory regions, and an estimate for its queues.
 * Like the kernel, it counts a page once for each registration.
 */
export function registeredBytes(): number {
  return total;
}

/** @internal Counts bytes in, or with a negative number out. */
export function countLocked(change: number): void {
  total += change;
}

/** @internal The bytes of the pages that a range of memory touches. */
export function pageBytes(address: number, length: number): number {
  return Math.ceil((address % PAGE + length) / PAGE) * PAGE;
}

/** @internal What a queue pins, as on a ConnectX, which rounds up to powers of two. A software device pins nothing. */
export function queueBytes(device: Device, entries: number, entrySize: number): number {
  if (device.hardware.software || entries === 0) return 0;
  return pageBytes(0, 2 ** Math.ceil(Math.log2(entries * entrySize)));
}
