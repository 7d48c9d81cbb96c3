// What the two ends of a copy say to each other, as docs/reference/wire-cp.md describes it.

import { Buffer } from "node:buffer";
import { hostAddresses, lockableMemory } from "../../verbs/mod.ts";

/** The name at which a sender knocks, with the name that it wants for its ring as the notice. */
export const DOOR = "cp/1";
export const RING_NAME = /^[0-9a-f-]{36}$/;

/** A ring is a page of status and then its slots. */
export const STATUS_SIZE = 4096, SLOTS = 8;
/** Offsets in the status: the slots that the receiver has finished with, its state, and why it failed. */
export const CONSUMED = 0, STATE = 4, REASON = 8;
/** The state is 0 while the receiver works. */
export const STORED = 1, FAILED = 2;

interface Named {
  /** One component of a path. */
  name: string;
  mode: number;
  /** Milliseconds since 1970. */
  mtime: number;
}

/** A file's bytes and their CRC-32 follow its record. `end` closes the last folder, or else the copy. */
export type Entry =
  | { type: "total"; size: number }
  | Named & { type: "file"; size: number }
  | Named & { type: "link"; target: string }
  | Named & { type: "folder" }
  | { type: "end" };

/** Every card counts its own copy against the locked-memory limit, and half of that is left for the queues. */
export function affordableSlotSize(): number {
  const cards = new Set(hostAddresses().map(({ device }) => device)).size;
  return Math.min(
    2 ** 20,
    Math.max(4096, 2 ** Math.floor(Math.log2(lockableMemory() / (2 * cards * SLOTS)))),
  );
}

export function encodeNumbers(...numbers: number[]): Uint8Array {
  const bytes = Buffer.alloc(4 * numbers.length);
  numbers.forEach((number, i) => bytes.writeUInt32BE(number, 4 * i));
  return bytes;
}

export function numberAt(bytes: Uint8Array, offset: number): number {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length).getUint32(offset);
}

/** It holds the longest name and target, even if every byte needs an escape. */
export const MAX_RECORD = 32_768;

export function encodeEntry(entry: Entry): Uint8Array {
  const json = Buffer.from(JSON.stringify(entry));
  return Buffer.concat([encodeNumbers(json.length), json]);
}

function isText(value: unknown): value is string {
  return typeof value === "string" && value !== "" && !value.includes("\0") && value.isWellFormed();
}

/** Reads a record without its length. */
export function decodeEntry(bytes: Uint8Array): Entry {
  const invalid = new Error("The sender's record is not valid. Check that it is rdmakit cp");
  let fields;
  try {
    fields = { ...JSON.parse(Buffer.from(bytes).toString()) };
  } catch {
    throw invalid;
  }
  const { type, name, mode, mtime, size, target } = fields, sized = Number.isSafeInteger(size) && size >= 0;
  if (type === "end") return { type };
  if (type === "total" && sized) return { type, size };
  if (!isText(name) || !Number.isInteger(mode) || typeof mtime !== "number" || Math.abs(mtime) > 8e15) {
    throw invalid;
  }
  if (name === "." || name === ".." || name.includes("/")) {
    throw new Error(
      `The sender named ${JSON.stringify(name.slice(0, 300))}, which is not a name in the folder`,
    );
  }
  // A stranger gets no set-user-ID program.
  const named = { name, mode: mode & 0o777, mtime };
  if (type === "folder") return { type, ...named };
  if (type === "file" && sized) return { type, ...named, size };
  if (type === "link" && isText(target)) return { type, ...named, target };
  throw invalid;
}
