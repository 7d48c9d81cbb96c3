// What both sides of every test of `--overhead` are made of.
import { Buffer } from "node:buffer";
import type { Device } from "../../mod.ts";

/** The bytes of a request, and the places that they take turns in. c/rig.h has the same. */
export const MESSAGE = 64;
export const SLOTS = 128;

/** One side of a test, set up. It lasts as long as its process, which measures nothing else. */
export interface Loop {
  /** Makes that many requests. A result keeps the compiler from dropping the reads. */
  run(requests: number): unknown;
  /** Throws unless the last run moved the right bytes. It is not timed. A loop may check as it goes instead. */
  verify?(): void;
  /** For a loop that times itself: the nanoseconds of one request of the last run. */
  nanoseconds?(): number;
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
