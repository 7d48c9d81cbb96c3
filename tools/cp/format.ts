// What the two ends of a copy say to each other, as docs/reference/wire-cp.md describes it.

import { Buffer } from "node:buffer";
import { allowance } from "../../protocols/kit/budget.ts";
import type { TransportOptions } from "../../protocols/kit/transport.ts";
import * as check from "../../util/options.ts";
import { listDevices } from "../../verbs/mod.ts";

export const VERSION = 2;
/** The parts of a copy that may be on their way. */
export const SLOTS = 8;
/** A slot holds the longest entry, even if each of its bytes needs an escape. */
export const MIN_SLOT_SIZE = 32_768;
const MAX_SLOT_SIZE = 2 ** 20;

/** Every card counts its own copy of the ring against the locked-memory limit, and the queues need a share too. */
export function affordableSlotSize({ transport }: TransportOptions): number {
  try {
    const cards = transport === "tcp" ? 0 : listDevices().length;
    if (cards > 0) return allowance({ least: MIN_SLOT_SIZE, most: MAX_SLOT_SIZE, parts: 2 * cards * SLOTS });
  } catch {
    // "auto" has found no RDMA either, so nothing is locked.
  }
  return MAX_SLOT_SIZE;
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
  kind: check.oneOf("start", "list", "compare", "data", "finish"),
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

/** The unit in which a draft is compared with its source. A shorter draft is not worth keeping. */
export const CHUNK_SIZE = 2 ** 20;
/** The entries in a list. */
export const MAX_LIST = 128;
/** In the result of a list, in place of a draft's chunks: nothing is to be sent. */
export const HAS_ALL = -1;

export const START = { total: check.integer(0) };
export const COMPARE = { checksum: PART.checksum };

/** One component of a path. A character above 255 is no byte, and could be cut down to a slash. */
const NAME = check.matching(/^(?!\.\.?$)[^/\0\u0100-\uffff]+$/);

export const RESULTS = {
  start: { marker: NAME },
  list: { has: check.list(check.integer(HAS_ALL), MAX_LIST) },
  compare: { agrees: check.boolean },
  data: {},
  finish: { stricter: check.integer(0) },
};
export type Kind = PartHeader["kind"];
export type Result<K extends Kind> = check.Checked<typeof RESULTS[K]>;

const TYPE = { type: check.oneOf("file", "link", "folder", "end") };
const NAMED = { name: NAME, mode: check.integer(0, 0o7777), mtime: check.real(-8e15, 8e15) };
const ENTRIES = {
  // The owner is not kept, so a set-ID program would run as the receiver.
  file: {
    ...NAMED,
    mode: (value: unknown, name: string) => NAMED.mode(value, name) & 0o1777,
    size: check.integer(0),
  },
  link: { ...NAMED, target: check.matching(/^[^\0\u0100-\uffff]+$/) },
  folder: NAMED,
  end: {},
};

export type Named = check.Checked<typeof NAMED>;
export type FileEntry = Named & { type: "file"; size: number };
export type LinkEntry = Named & { type: "link"; target: string };
/** A folder holds the entries up to its `end`. */
export type Entry = FileEntry | LinkEntry | Named & { type: "folder" } | { type: "end" };

export function readList(value: unknown): Entry[] {
  const { entries } = check.readMessage({ entries: check.list(check.unchecked(), MAX_LIST) }, {
    entries: value,
  });
  return entries.map((entry) => {
    const { type } = check.readMessage(TYPE, entry);
    return { type, ...check.readMessage(ENTRIES[type], entry) } as Entry;
  });
}

/** A piece of a file follows its length. An empty one ends the file. */
export const PIECE_HEADER = 4;

export function* splitPieces(bytes: Buffer): Generator<Uint8Array> {
  for (let end = 0; end < bytes.length;) {
    const start = end + PIECE_HEADER;
    end = start > bytes.length ? Infinity : start + bytes.readUInt32BE(end);
    if (end > bytes.length) throw new check.FormatError("sent a piece that does not end in its part");
    yield bytes.subarray(start, end);
  }
}
