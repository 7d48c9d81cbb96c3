// The wire format, which docs/reference/wire-calls.md describes. Numbers are big-endian.
import type { RdmaError } from "../../util/error.ts";
import { RemoteRegion } from "../../verbs/mod.ts";
import { protocolError } from "../kit/protocol-error.ts";

export const VERSION = 1;
/** "rRPC" */
const MAGIC = 0x72525043;
const HELLO_LENGTH = 16;

/** A message starts with the credits that it returns. */
export const MESSAGE_HEADER = 1;
const FRAME_HEADER = 8;
export const MAX_NAME = 255, MAX_ERROR_TEXT = 1000;
export const LEAST_BUFFER = 2048, LARGEST_BUFFER = 1 << 20;
const LEAST_RECEIVES = 4;
/** The longest slice, and how many a server may have open on a connection. */
export const MAX_SLICE = 1 << 20, MAX_OPEN_SLICES = 8;
/** A client's unanswered `CALL` frames may hold as many bytes of body as this many buffers. */
export const ALLOWANCE = 16;

/** From the client. */
export const CALL = 1, LONG_CALL = 2, MOVED = 3, CANCEL = 4;
/** From the server. The last three are final: each call gets one, which frees its id. */
export const SLICE = 5, LONG_REPLY = 6, REPLY = 7, ERROR = 8, END = 9;

const WITH_BODY = 1 << CALL | 1 << SLICE | 1 << REPLY | 1 << ERROR;
export const NO_BYTES: Uint8Array = new Uint8Array(0);

const ERROR_CODES = ["EREMOTE", "ENOSYS", "EMSGSIZE", "ENOMEM", "ESHUTDOWN"] as const;
export type ErrorCode = typeof ERROR_CODES[number];

const encoder = new TextEncoder(), decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** What each end says of itself in the private data. */
export interface Hello {
  /** Its receive buffers, which are the peer's first credits. */
  receives: number;
  /** The calls that a client may have unanswered. A client says 0. */
  calls: number;
  bufferSize: number;
  maxMessageSize: number;
}

/** One view, or a list that counts as joined. */
export type Views = Uint8Array | readonly Uint8Array[];

export interface Frame {
  type: number;
  id: number;
  /** A method's name, or an error's code. */
  name: Uint8Array;
  /** The length of `body`, or of the long body that the frame announces. */
  length: number;
  body: Views;
}

/** `what` continues "The peer ...". */
export function violation(what: string): RdmaError {
  return protocolError("rdmakit/rpc", what);
}

export function encodeHello({ receives, calls, bufferSize, maxMessageSize }: Hello): Uint8Array {
  const view = new DataView(new ArrayBuffer(HELLO_LENGTH));
  view.setUint32(0, MAGIC);
  view.setUint8(4, VERSION);
  view.setUint8(5, receives);
  view.setUint16(6, calls);
  view.setUint32(8, bufferSize);
  view.setUint32(12, maxMessageSize);
  return new Uint8Array(view.buffer);
}

/** Whether private data is a greeting, of any version. */
export function isHello(bytes: Uint8Array): boolean {
  return bytes.length >= HELLO_LENGTH && new DataView(bytes.buffer, bytes.byteOffset).getUint32(0) === MAGIC;
}

export function decodeHello(bytes: Uint8Array): Hello {
  if (!isHello(bytes)) throw violation("sent no greeting");
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  if (bytes[4] !== VERSION) throw violation(`has version ${bytes[4]}, and this end has ${VERSION}`);
  const receives = bytes[5], bufferSize = view.getUint32(8);
  if (receives < LEAST_RECEIVES || bufferSize < LEAST_BUFFER || bufferSize > LARGEST_BUFFER) {
    throw violation(`offered ${receives} buffers of ${bufferSize} bytes`);
  }
  return { receives, calls: view.getUint16(6), bufferSize, maxMessageSize: view.getUint32(12) };
}

export function encodeName(method: string): Uint8Array {
  const name = encoder.encode(method);
  if (name.length <= MAX_NAME) return name;
  throw new RangeError(`A method's name may have ${MAX_NAME} bytes, not ${name.length}`);
}

/** The longest body that goes in one message with a name of this length. */
export function shortLimit(bufferSize: number, nameLength: number): number {
  return bufferSize - MESSAGE_HEADER - FRAME_HEADER - nameLength;
}

/** A frame with no name and no body. */
export function bareFrame(type: number, id: number, length = 0): Frame {
  return { type, id, name: NO_BYTES, length, body: NO_BYTES };
}

export function sliceFrame(id: number, slice: RemoteRegion): Frame {
  const body = slice.toBytes();
  return { type: SLICE, id, name: NO_BYTES, length: body.length, body };
}

/** The text is cut between characters. */
export function errorFrame(id: number, code: ErrorCode, text: string): Frame {
  const room = new Uint8Array(MAX_ERROR_TEXT), { written } = encoder.encodeInto(text, room);
  return { type: ERROR, id, name: encoder.encode(code), length: written, body: room.subarray(0, written) };
}

export function frameSize({ type, name, length }: Frame): number {
  return FRAME_HEADER + name.length + (WITH_BODY >> type & 1) * length;
}

/** Copies views one after another. */
export function copyViews(views: Views, target: Uint8Array, at: number): void {
  if (views instanceof Uint8Array) return target.set(views, at);
  for (const view of views) {
    target.set(view, at);
    at += view.length;
  }
}

/** Writes `frameSize(frame)` bytes. */
export function encodeFrame({ type, id, name, length, body }: Frame, target: Uint8Array, at: number): void {
  target[at] = type;
  target[at + 1] = name.length;
  target[at + 2] = id >> 8;
  target[at + 3] = id;
  target[at + 4] = length >> 24;
  target[at + 5] = length >> 16;
  target[at + 6] = length >> 8;
  target[at + 7] = length;
  at += FRAME_HEADER;
  for (let i = 0; i < name.length; i++) target[at++] = name[i];
  if (length > 0 && (WITH_BODY >> type & 1) !== 0) copyViews(body, target, at);
}

/** Steps through the frames of a message. It makes no object for a frame, which `rpc-rate` measures. */
export class FrameReader {
  type = 0;
  id = 0;
  length = 0;
  private bytes = NO_BYTES;
  private nameAt = 0;
  private bodyAt = 0;
  private end = 0;

  /** Begins a message, and returns its credits. */
  open(message: Uint8Array): number {
    if (message.length < MESSAGE_HEADER) throw violation("sent an empty message");
    this.bytes = message;
    this.end = MESSAGE_HEADER;
    return message[0];
  }

  /** Moves to the next frame. False if there is none. */
  next(): boolean {
    const { bytes, end: at } = this;
    if (at >= bytes.length) return false;
    if (at + FRAME_HEADER > bytes.length) throw violation("sent part of a frame's header");
    const type = this.type = bytes[at];
    if (type < CALL || type > END) throw violation(`sent a frame of type ${type}`);
    this.id = bytes[at + 2] << 8 | bytes[at + 3];
    this.length = (bytes[at + 4] << 24 | bytes[at + 5] << 16 | bytes[at + 6] << 8 | bytes[at + 7]) >>> 0;
    this.nameAt = at + FRAME_HEADER;
    this.bodyAt = this.nameAt + bytes[at + 1];
    this.end = this.bodyAt + (WITH_BODY >> type & 1) * this.length;
    if (this.end > bytes.length) throw violation("sent a frame that is longer than its message");
    return true;
  }

  hasName(name: Uint8Array): boolean {
    const { bytes, nameAt } = this;
    if (name.length !== this.bodyAt - nameAt) return false;
    for (let i = 0; i < name.length; i++) if (name[i] !== bytes[nameAt + i]) return false;
    return true;
  }

  name(): string {
    return decoder.decode(this.bytes.subarray(this.nameAt, this.bodyAt));
  }

  /** The body, in place. */
  body(): Uint8Array {
    return this.bytes.subarray(this.bodyAt, this.end);
  }

  /** The body, in memory of its own. */
  copy(): Uint8Array {
    return this.bytes.slice(this.bodyAt, this.end);
  }

  /** What a `SLICE` offers. */
  slice(): RemoteRegion {
    try {
      const slice = RemoteRegion.fromBytes(this.body());
      if (slice.length > 0 && slice.length <= MAX_SLICE) return slice;
    } catch {
      // It is too short, or runs past the end of the address space.
    }
    throw violation("offered a malformed slice");
  }

  /** What an `ERROR` says. Of the control characters, only tabs and line feeds stay. */
  error(): { code: ErrorCode; text: string } {
    const name = this.name(), code = ERROR_CODES.find((known) => known === name) ?? "EREMOTE";
    const text = decoder.decode(this.body().subarray(0, MAX_ERROR_TEXT));
    return { code, text: text.replace(/[^\P{Cc}\t\n]|\p{Bidi_Control}/gu, "\ufffd") };
  }
}

/** The text of an `EMSGSIZE`. */
export function tooLong(what: "body" | "reply", length: number, limit: number): string {
  return `The ${what} has ${length} bytes, and the limit is ${limit}. Raise maxMessageSize at both ends`;
}
