// What both sides of every test of `--overhead` are made of.
import { Buffer } from "node:buffer";
import type { Device } from "../../mod.ts";

/** The bytes of a request, and the places that they take turns in. c/rig.h has the same. */
export const MESSAGE = 64;
export const SLOTS = 128;

/** What one run came to, for each request. */
export interface Figures {
  /** In the test's unit. */
  value: number;
  /** The nanoseconds for which the server's process ran. */
  serverCpu?: number;
}

/** One side of a test, set up. It lasts as long as its process, which measures nothing else. */
export interface Loop {
  /** Makes that many requests. A result keeps the compiler from dropping the reads. */
  run?(requests: number): unknown;
  /** In place of `run`, for a loop that measures itself. */
  measure?(): Promise<Figures>;
  /** Throws unless the last run moved the right bytes. It is not timed. A loop may check as it goes instead. */
  verify?(): void | Promise<void>;
}

/** Sets a side up. */
export type Prepare = (device: Device) => Loop | Promise<Loop>;

/** Gives every byte a value that it did not have, and that its neighbours do not have. */
export function refill(bytes: Uint8Array): void {
  const first = bytes[0] + 1;
  for (let i = 0; i < bytes.length; i++) bytes[i] = (first + i) % 251;
}

export function wrongBytes(): Error {
  return new Error("The bytes that arrived are not those that were sent");
}

/** Fills `source`. The result checks that it has been copied to `target`, and fills it anew for the next run. */
export function verifier(source: Uint8Array, target: Uint8Array): () => void {
  refill(source);
  return () => {
    if (Buffer.compare(source, target) !== 0) throw wrongBytes();
    refill(source);
  };
}

/** How many different bodies there are. The bytes that `refill` writes repeat after so many. */
export const BODIES = 251;

/** Bodies of one size, by their last byte. They are views of one buffer, and no two agree in any byte. */
export function makeBodies(size: number): Uint8Array[] {
  const bytes = new Uint8Array(size + BODIES);
  refill(bytes);
  const views = Array.from({ length: BODIES }, (_, offset) => bytes.subarray(offset, offset + size));
  return views.sort((a, b) => a[size - 1] - b[size - 1]);
}
