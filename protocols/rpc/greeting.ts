// What each end says of itself before any frame. docs/reference/wire-calls.md describes it.
import { CHALLENGE_SIZE } from "../kit/secret.ts";
import { violation } from "./format.ts";

const VERSION = 2;
/** "rRPC" */
const MAGIC = 0x72525043;
const CHALLENGE_AT = 16;
const LENGTH = CHALLENGE_AT + CHALLENGE_SIZE;

export const LEAST_BUFFER = 2048;
export const LARGEST_BUFFER = 1 << 20;

export interface Greeting {
  /** The calls that a client may have unanswered. A client says 0, and so does a server that refuses it. */
  calls: number;
  bufferSize: number;
  maxMessageSize: number;
  challenge: Uint8Array;
}

/** What two greetings settle. */
export type Terms = Omit<Greeting, "challenge">;

export function termsOf(own: Greeting, peer: Greeting): Terms {
  return {
    calls: own.calls || peer.calls,
    bufferSize: Math.min(own.bufferSize, peer.bufferSize),
    maxMessageSize: Math.min(own.maxMessageSize, peer.maxMessageSize),
  };
}

export function encodeGreeting({ calls, bufferSize, maxMessageSize, challenge }: Greeting): Uint8Array {
  const bytes = new Uint8Array(new ArrayBuffer(LENGTH));
  const view = new DataView(bytes.buffer);
  view.setUint32(0, MAGIC);
  view.setUint8(4, VERSION);
  view.setUint16(6, calls);
  view.setUint32(8, bufferSize);
  view.setUint32(12, maxMessageSize);
  bytes.set(challenge, CHALLENGE_AT);
  return bytes;
}

/** Whether the bytes are a greeting, of any version. */
export function isGreeting(bytes: Uint8Array): boolean {
  return bytes.length > 4 && new DataView(bytes.buffer, bytes.byteOffset).getUint32(0) === MAGIC;
}

export function decodeGreeting(bytes: Uint8Array): Greeting {
  if (!isGreeting(bytes)) throw violation("sent no greeting");
  if (bytes[4] !== VERSION) throw violation(`has version ${bytes[4]}, and this end has ${VERSION}`);
  if (bytes.length < LENGTH) throw violation("sent part of a greeting");
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  const bufferSize = view.getUint32(8);
  if (bufferSize < LEAST_BUFFER || bufferSize > LARGEST_BUFFER) {
    throw violation(`offered buffers of ${bufferSize} bytes`);
  }
  const challenge = new Uint8Array(bytes.subarray(CHALLENGE_AT, LENGTH));
  return { calls: view.getUint16(6), bufferSize, maxMessageSize: view.getUint32(12), challenge };
}
