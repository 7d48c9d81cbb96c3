// What the two ends of a copy say to each other, as docs/reference/wire-cp.md describes it.

import { Buffer } from "node:buffer";
import { allowance } from "../../protocols/kit/budget.ts";
import * as check from "../../util/options.ts";
import { hostAddresses } from "../../verbs/mod.ts";

export const VERSION = 2;
/** The parts of a copy that may be on their way. */
export const SLOTS = 8;
/** A slot holds the longest entry, even if each of its bytes needs an escape. */
export const MIN_SLOT_SIZE = 32_768;

/** Every card counts its own copy of the ring against the locked-memory limit, and the queues need a share too. */
export function affordableSlotSize(): number {
  const cards = new Set(hostAddresses().map(({ device }) => device)).size;
  return allowance({ least: MIN_SLOT_SIZE, most: 2 ** 20, parts: 2 * cards * SLOTS });
}

export function encodeJson(value: unknown): Uint8Array {
  return Buffer.from(JSON.stringify(value));
}

/** Undefined if it is not JSON, which `readMessage` then refuses. */
export function decodeJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
}

export const REQUEST = {
  version: check.integer(1),
  type: check.oneOf("begin", "part", "leave"),
  /** The sender's name for the copy, and so for its ring. */
  copy: check.matching(/^[0-9a-f]{16}$/),
};

/** What a request of the type `part` has too. Its bytes are in the slot. */
export const PART = {
  sequence: check.integer(0),
  kind: check.oneOf("data", "finish"),
  length: check.integer(0),
  checksum: check.integer(0, 2 ** 32 - 1),
};
export type PartHeader = check.Checked<typeof PART>;

export const MAX_ERROR = 600;
export const ANSWER = {
  error: check.optional(check.printableText(MAX_ERROR + 3)),
  /** The receiver is not ready to answer, and is to be asked again. */
  later: check.optional(check.boolean),
  result: check.unchecked<unknown>(),
};
export type Answer = Partial<check.Checked<typeof ANSWER>>;

/** Cuts the middle out of a long message, since that is a path and the cause is at the end. */
export function refusal(message: string): Answer {
  const half = MAX_ERROR / 2;
  return {
    error: message.length > MAX_ERROR ? `${message.slice(0, half)}...${message.slice(-half)}` : message,
  };
}

interface Named {
  /** One component of a path. */
  name: string;
  mode: number;
  /** Milliseconds since 1970. */
  mtime: number;
}

/** A file's bytes follow its record. `end` closes the last folder, or else the copy. */
export type Entry =
  | { type: "total"; size: number }
  | Named & { type: "file"; size: number }
  | Named & { type: "link"; target: string }
  | Named & { type: "folder" }
  | { type: "end" };

const TYPE = { type: check.oneOf("total", "file", "link", "folder", "end") };
const NAMED = {
  name: check.matching(/^(?!\.\.?$)[^/\0]+$/),
  mode: check.integer(0, 0o777),
  mtime: check.real(-8e15, 8e15),
};
const ENTRIES = {
  total: { size: check.integer(0) },
  file: { ...NAMED, size: check.integer(0) },
  link: { ...NAMED, target: check.matching(/^[^\0]+$/) },
  folder: NAMED,
  end: {},
};

export function readEntry(value: unknown): Entry {
  const { type } = check.readMessage(TYPE, value);
  return { type, ...check.readMessage(ENTRIES[type], value) } as Entry;
}

/** A record is its length and then JSON. */
export function encodeEntry(entry: Entry): Uint8Array {
  const record = Buffer.from(`....${JSON.stringify(entry)}`);
  record.writeUInt32BE(record.length - 4);
  return record;
}
