// The messages of perftest's side channel. A decoder's error is words that follow the peer's name.
import { Buffer } from "node:buffer";
import { formatIpv6 } from "../../util/ip-text.ts";
import { parseGid } from "../../verbs/device/gid.ts";

/** The version that we announce. From 6.28 on a peer would send its options, as a C struct that varies by build. */
export const VERSION = "6.06";

/** Older ones have other messages, and perftest itself refuses them. */
const OLDEST_VERSION = 5.7;

/** The bytes of the messages that have one length. */
export const LENGTH = { version: 16, word: 4, mtu: 2, field: 8 } as const;

/** The most that a peer may name. The cycle is its page size. */
export const MOST = { "page size": 2 ** 18, "cache line": 4096 } as const;

/** Something that perftest would not have sent at this point. */
export class MessageError extends Error {
  override name = "MessageError";
}

/** One queue pair, and the memory that its peer may reach. */
export interface Key {
  lid: number;
  readDepth: number;
  qpNumber: number;
  psn: number;
  rkey: number;
  address: bigint;
  /** The text form leaves it out on InfiniBand, unless the user has chosen one. */
  gid?: string;
}

/** Keys are text over TCP. Over the connection manager they are a struct, which grew in 6.29. */
export type KeyForm = "text" | 56 | 64;

/** What the client of a one-sided bandwidth test has measured. */
export interface Outcome {
  size: number;
  /** Of all queue pairs together. */
  count: number;
  /** Messages in a second, or 0 if the client has no figure. */
  rate: number;
  /** Whether the server has `--report_gbits`. It prints the number as it comes, under its own unit. */
  gbits?: boolean;
}

/** The numbers that a key begins with, and their hexadecimal digits. */
const FIELDS = [["lid", 4], ["readDepth", 4], ["qpNumber", 6], ["psn", 6], ["rkey", 8]] as const;

/** The two text forms, with an x for each digit. */
const HEAD = `${FIELDS.map(([, digits]) => "x".repeat(digits)).join(":")}:${"x".repeat(16)}:`;
const SHAPES = [`${HEAD}xxxxxxxx\0`, `${HEAD}${"xx:".repeat(16)}xxxxxxxx:\0`];

const ADDRESS_OFFSET = 24;

/** From the end of the struct. */
const GID_OFFSET = -24;

function textOf(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString("latin1");
}

function hex(value: number | bigint, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}

function atMost(name: string, value: number, most: number): number {
  if (value <= most) return value;
  throw new MessageError(`sent a ${name} of ${value}, and the limit is ${most}`);
}

/** The version at the start of what a peer has sent, if that is how perftest begins. */
export function versionIn(text: string): string | undefined {
  const end = text.indexOf("\0");
  const version = text.slice(0, Math.max(0, end));
  return /^\d{1,3}\.\d{1,3}$/.test(version) ? version : undefined;
}

export function encodeVersion(version: string): Uint8Array {
  return Buffer.from(version.padEnd(LENGTH.version, "\0"), "latin1");
}

export function decodeVersion(bytes: Uint8Array): string {
  const version = versionIn(textOf(bytes));
  if (version === undefined) {
    throw new MessageError(
      /^\n*(\{"|$)/.test(textOf(bytes))
        ? 'is a plain "rdmakit bench". Give --perftest at both ends or at neither'
        : "did not begin with a version of perftest. It is another program, or has --dont_xchg_versions",
    );
  }
  if (Number(version) >= OLDEST_VERSION) return version;
  throw new MessageError(
    `is perftest ${version}, and the oldest that works is 5.70. Install a newer one there`,
  );
}

export function encodeWord(value: number): Uint8Array {
  const bytes = Buffer.alloc(LENGTH.word);
  bytes.writeUInt32BE(value);
  return bytes;
}

export function decodeWord(name: keyof typeof MOST, bytes: Uint8Array): number {
  return atMost(name, Buffer.from(bytes).readUInt32BE(), MOST[name]);
}

/** An MTU is the digit of its `enum ibv_mtu`. */
export function encodeMtu(mtu: number): Uint8Array {
  return Buffer.from(`${Math.log2(mtu) - 7}\0`);
}

export function decodeMtu(bytes: Uint8Array): number {
  const digit = textOf(bytes)[0];
  if (/^[1-5]$/.test(digit)) return 128 << Number(digit);
  throw new MessageError("sent an MTU that is not from 256 to 4096 bytes");
}

/** The form of keys over the connection manager, which goes by the peer's version alone. */
export function structFor(version: string): KeyForm {
  return Number(version) >= 6.29 ? 64 : 56;
}

/** How long the key is that begins with these bytes, as far as they tell. Throws as soon as they begin none. */
export function keyLength(bytes: Uint8Array, form: KeyForm): number {
  if (form !== "text") {
    // Each message arrives whole.
    if (bytes.length === 0 || bytes.length === form) return form;
  } else {
    const begun = textOf(bytes).replace(/[^:\0]/g, (character) => /[\da-f]/.test(character) ? "x" : "?");
    const shape = SHAPES.find((shape) => shape.startsWith(begun.slice(0, shape.length)));
    if (shape !== undefined) return shape.length;
  }
  throw new MessageError(
    "sent something else in place of a queue pair's address. It likely runs another test",
  );
}

export function encodeKey(key: Key, form: KeyForm): Uint8Array {
  const gid = key.gid === undefined ? [] : [...parseGid("gid", key.gid)];
  if (form === "text") {
    const numbers = FIELDS.map(([name, digits]) => hex(key[name], digits));
    const fields = [...numbers, hex(key.address, 16), ...gid.map((byte) => hex(byte, 2)), hex(0, 8)];
    return Buffer.from(`${fields.join(":")}${gid.length > 0 ? ":" : ""}\0`);
  }
  const bytes = Buffer.alloc(form);
  FIELDS.forEach(([name], i) => bytes.writeUInt32BE(key[name], 4 * i));
  bytes.writeBigUInt64BE(key.address, ADDRESS_OFFSET);
  bytes.set(gid, form + GID_OFFSET);
  return bytes;
}

export function decodeKey(bytes: Uint8Array, form: KeyForm): Key {
  if (keyLength(bytes, form) !== bytes.length) {
    throw new MessageError("sent a part of a queue pair's address");
  }
  let numbers: number[];
  let address: bigint;
  let gid: Uint8Array | undefined;
  if (form === "text") {
    const fields = textOf(bytes).split(":");
    numbers = fields.map((field) => parseInt(field, 16));
    address = BigInt(`0x${fields[FIELDS.length]}`);
    if (bytes.length === SHAPES[1].length) gid = Uint8Array.from(numbers.slice(FIELDS.length + 1, -2));
  } else {
    const struct = Buffer.from(bytes);
    numbers = FIELDS.map((_, i) => struct.readUInt32BE(4 * i));
    address = struct.readBigUInt64BE(ADDRESS_OFFSET);
    gid = bytes.subarray(GID_OFFSET, GID_OFFSET + 16);
  }
  return {
    lid: atMost("LID", numbers[0], 0xffff),
    readDepth: atMost("read depth", numbers[1], 255),
    qpNumber: atMost("queue pair number", numbers[2], 0xff_ffff),
    psn: atMost("sequence number", numbers[3], 0xff_ffff),
    rkey: numbers[4],
    address,
    gid: gid && formatIpv6(gid),
  };
}

/** The five fields of a report: size, count, peak and mean MiB/s or Gbit/s, and millions of messages in a second. */
export function encodeOutcome({ size, count, rate, gbits }: Outcome): Uint8Array[] {
  const fields = Array.from({ length: 5 }, () => Buffer.alloc(LENGTH.field));
  fields[0].writeBigUInt64BE(BigInt(size));
  fields[1].writeBigUInt64BE(BigInt(count));
  // The peak stays 0, as under perftest's --noPeak.
  fields[3].writeDoubleBE(rate * size / (gbits ? 125e6 : 2 ** 20));
  fields[4].writeDoubleBE(rate / 1e6);
  return fields;
}

/** The size or the count of a report. */
export function decodeInteger(field: Uint8Array): number {
  const value = Number(Buffer.from(field).readBigUInt64BE());
  if (Number.isSafeInteger(value)) return value;
  throw new MessageError(
    "sent something else in place of its figures. It likely runs another test, or has -b",
  );
}

/** It goes by the message rate, since the bandwidth's unit depends on an option of the sender's. */
export function decodeOutcome(fields: Uint8Array[]): Outcome {
  const rate = Buffer.from(fields[4]).readDoubleBE() * 1e6;
  // perftest sends 0 or infinity if it could not time its clock.
  const plausible = rate >= 1e-6 && rate <= 1e12;
  return { size: decodeInteger(fields[0]), count: decodeInteger(fields[1]), rate: plausible ? rate : 0 };
}
