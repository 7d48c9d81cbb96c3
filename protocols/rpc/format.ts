// Frames, which docs/reference/wire-calls.md describes. Numbers are big-endian.
import type { RdmaError } from "../../util/error.ts";
import { printable } from "../../util/text.ts";
import { protocolError } from "../kit/protocol-error.ts";
import { Cursor, NO_BYTES, type Views } from "./body.ts";

export const PROTOCOL = "rdmakit/rpc";

export const HEADER = 14;
const MAX_NAME = 255;
const MAX_ERROR_TEXT = 1000;
/** A body of up to this length is short. A client sends it unasked, within its allowance. */
export const MAX_SHORT = 65 * 1024;
/** The bytes that a client may send unasked, in all of its unanswered calls. */
export const ALLOWANCE = 1 << 20;
/** A stream's next part is made only while those that the reader has yet to take weigh less than this. */
export const WINDOW = 2 << 20;
const LEAST_WEIGHT = WINDOW / 64;
const MAX_METADATA = 1024;

/** From the client. */
export const CALL = 1;
export const STREAM = 2;
export const MORE = 3;
export const CANCEL = 4;
/** From either end. */
export const DATA = 5;
/** From the server. Each call gets one of the last three, which frees its id. */
export const WELCOME = 6;
export const GOAWAY = 7;
export const READY = 8;
export const PART = 9;
export const REPLY = 10;
export const ERROR = 11;
export const END = 12;

const ERROR_CODES = ["EREMOTE", "ENOSYS", "EMSGSIZE", "ENOMEM", "EINVAL", "ESHUTDOWN"] as const;
export type ErrorCode = typeof ERROR_CODES[number];

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** A frame on its way out. What does not fit of its body follows in `DATA` frames. */
export interface Frame {
  type: number;
  id: number;
  /** A method's name, or an error's code. */
  name: Uint8Array;
  /** A call's metadata, or the code of an `RpcError`. */
  detail: Uint8Array;
  /** The length of the whole body. */
  length: number;
  body: Views;
  /** The bytes of the body that are to be written. */
  left: number;
  /** Where the next `DATA` frame begins. There is none before the first frame has been written. */
  cursor: Cursor | undefined;
  /** Whether the body stays as it is until the transport has let go of it. */
  inPlace: boolean;
}

/** A few strings that travel with a call. */
export type Metadata = Readonly<Record<string, string | undefined>>;

export const NO_METADATA: Metadata = Object.freeze({});

/** What a part of a stream counts for in its window. */
export function weightOf(length: number): number {
  return Math.min(WINDOW, Math.max(length, LEAST_WEIGHT));
}

function isMetadata(value: unknown): value is Metadata {
  if (typeof value !== "object" || value === null || Symbol.iterator in value) return false;
  return Object.values(value).every((entry) => typeof entry === "string" || entry === undefined);
}

export function encodeMetadata(metadata: unknown): Uint8Array {
  if (!isMetadata(metadata)) throw new TypeError("metadata must be a plain object of strings");
  const bytes = encoder.encode(JSON.stringify({ ...metadata }));
  if (bytes.length <= MAX_METADATA) return bytes;
  throw new RangeError(`metadata may have ${MAX_METADATA} bytes as JSON, not ${bytes.length}`);
}

/** `what` continues "The peer ...". */
export function violation(what: string): RdmaError {
  return protocolError(PROTOCOL, what);
}

/** The text of an `EMSGSIZE`. */
export function tooLong(what: "body" | "reply", length: number, limit: number): string {
  return `The ${what} has ${length} bytes, and the limit is ${limit}. Raise maxMessageSize at both ends`;
}

export function encodeName(subject: string, text: string): Uint8Array {
  const name = encoder.encode(text);
  if (name.length <= MAX_NAME) return name;
  throw new RangeError(`${subject} may have ${MAX_NAME} bytes, not ${name.length}`);
}

export function bodyFrame(type: number, id: number, body: Views, length: number, left = length): Frame {
  return {
    type,
    id,
    name: NO_BYTES,
    detail: NO_BYTES,
    length,
    body,
    left,
    cursor: undefined,
    inPlace: false,
  };
}

/** A frame with no body, whose length may stand for a number. */
export function bareFrame(type: number, id: number, length = 0): Frame {
  return bodyFrame(type, id, NO_BYTES, length, 0);
}

/** The text is cut between characters. */
export function errorFrame(id: number, code: ErrorCode, text: string, remoteCode = ""): Frame {
  const room = new Uint8Array(MAX_ERROR_TEXT);
  const frame = bodyFrame(ERROR, id, NO_BYTES, encoder.encodeInto(text, room).written);
  frame.body = room.subarray(0, frame.length);
  frame.name = encoder.encode(code);
  frame.detail = encoder.encode(remoteCode).subarray(0, MAX_NAME);
  return frame;
}

/** The room that all the rest of a frame would take. */
export function frameSize({ name, detail, left, cursor }: Frame): number {
  return HEADER + left + (cursor === undefined ? name.length + detail.length : 0);
}

export function storeWord(target: Uint8Array, at: number, word: number): void {
  target[at] = word >> 24;
  target[at + 1] = word >> 16;
  target[at + 2] = word >> 8;
  target[at + 3] = word;
}

export function loadWord(bytes: Uint8Array, at: number): number {
  return (bytes[at] << 24 | bytes[at + 1] << 16 | bytes[at + 2] << 8 | bytes[at + 3]) >>> 0;
}

/** Writes all of a frame's next piece but the `size` bytes of its body, and returns where those go. */
export function encodeHead(frame: Frame, target: Uint8Array, at: number, size: number): number {
  const isFirst = frame.cursor === undefined;
  const name = isFirst ? frame.name : NO_BYTES;
  const detail = isFirst ? frame.detail : NO_BYTES;
  storeWord(target, at, (isFirst ? frame.type : DATA) << 24 | name.length << 16 | frame.id);
  storeWord(target, at + 4, frame.length);
  storeWord(target, at + 8, size);
  target[at + 12] = detail.length >> 8;
  target[at + 13] = detail.length;
  at += HEADER;
  for (let i = 0; i < name.length; i++) target[at++] = name[i];
  if (detail.length > 0) target.set(detail, at);
  return at + detail.length;
}

/** Writes as much of a frame as fits from `at` up to `limit`, which must be all or 2,000 bytes. Returns where it ends. */
export function encodePiece(frame: Frame, target: Uint8Array, at: number, limit: number): number {
  const { body, left } = frame;
  const size = Math.min(left, left + limit - at - frameSize(frame));
  const start = encodeHead(frame, target, at, size);
  if (size === 0) return start;
  if (size === frame.length && body instanceof Uint8Array && body.length === size) target.set(body, start);
  else {
    const cursor = frame.cursor ?? new Cursor(body);
    cursor.copy(target, start, start + size);
    frame.cursor = cursor;
  }
  frame.left -= size;
  return start + size;
}

/** Steps through frames that lie side by side. It makes no object for a frame, which `rpc-rate` measures. */
export class FrameReader {
  type = 0;
  id = 0;
  /** The length of the whole body, and how much of it this frame has. */
  length = 0;
  size = 0;
  protected bytes = NO_BYTES;
  protected nameAt = 0;
  protected detailAt = 0;
  protected bodyAt = 0;
  protected end = 0;

  open(bytes: Uint8Array, at: number): void {
    this.bytes = bytes;
    this.end = at;
  }

  /** Moves to the next frame. False if there is none. */
  next(): boolean {
    const { bytes, end: at } = this;
    if (at >= bytes.length) return false;
    if (at + HEADER > bytes.length) throw violation("sent part of a frame's header");
    this.readHeader(at);
    this.end = this.bodyAt + this.size;
    if (this.end > bytes.length) throw violation("sent a frame that is longer than its message");
    return true;
  }

  protected readHeader(at: number): void {
    const { bytes } = this;
    this.type = bytes[at];
    this.id = bytes[at + 2] << 8 | bytes[at + 3];
    this.length = loadWord(bytes, at + 4);
    this.size = loadWord(bytes, at + 8);
    this.nameAt = at + HEADER;
    this.detailAt = this.nameAt + bytes[at + 1];
    this.bodyAt = this.detailAt + (bytes[at + 12] << 8 | bytes[at + 13]);
    if (this.size > this.length) throw violation("sent a frame that is longer than its body");
  }

  hasName(name: Uint8Array): boolean {
    const { bytes, nameAt } = this;
    if (name.length !== this.detailAt - nameAt) return false;
    for (let i = 0; i < name.length; i++) if (name[i] !== bytes[nameAt + i]) return false;
    return true;
  }

  name(): string {
    return decoder.decode(this.bytes.subarray(this.nameAt, this.detailAt));
  }

  metadata(): Metadata {
    if (this.detailAt === this.bodyAt) return NO_METADATA;
    try {
      const metadata = this.bodyAt - this.detailAt <= MAX_METADATA && JSON.parse(this.detail());
      if (isMetadata(metadata)) return metadata;
    } catch {
      // It is not JSON.
    }
    throw violation("sent malformed metadata");
  }

  /** This frame's part of the body, in place. */
  body(): Uint8Array {
    return this.bytes.subarray(this.bodyAt, this.end);
  }

  /** The same in memory of its own. */
  copy(): Uint8Array<ArrayBuffer> {
    return this.bytes.slice(this.bodyAt, this.end);
  }

  /** What an `ERROR` says, safe to print. */
  error(): { code: ErrorCode; text: string; remoteCode: string | undefined } {
    const name = this.name();
    return {
      code: ERROR_CODES.find((known) => known === name) ?? "EREMOTE",
      text: printable(decoder.decode(this.body().subarray(0, MAX_ERROR_TEXT)), "\ufffd"),
      remoteCode: printable(this.detail().slice(0, MAX_NAME), "\ufffd") || undefined,
    };
  }

  private detail(): string {
    return decoder.decode(this.bytes.subarray(this.detailAt, this.bodyAt));
  }
}
