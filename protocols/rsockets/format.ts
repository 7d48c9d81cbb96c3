// The bytes of librdmacm's rsockets protocol, version 1: the private data, windows and words.
import { RdmaError } from "../../util/error.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import { offeredRegion, protocolError } from "../kit/protocol-error.ts";

/** @internal A notification is one 32-bit word: one of these operations in the top 3 bits, and a value below. */
export const DATA = 0;
/** @internal */
export const CREDIT = 4;
/** @internal */
export const IOMAP = 6;
/** @internal */
export const CONTROL = 7;
/** @internal The values of a control word. */
export const DISCONNECT = 0;
/** @internal */
export const WRITE_CLOSED = 2;
/** @internal Control values of our own, which librdmacm passes over: a receipt will follow, and all is dealt with. */
export const RECEIPT_PROMISED = 0x524b00;
/** @internal */
export const RECEIPT = 0x524b01;
/** @internal Ours too: the sender gives up the rest of its window. Like data, it takes a credit. */
export const SKIP = 0x524b02;
/** @internal */
export const VALUE_BITS = 29;

/** @internal The bytes of one window in a table, and the windows that a table has. */
export const ENTRY_SIZE = 16;
/** @internal */
export const ENTRY_COUNT = 2;
/** @internal */
export const TABLE_SIZE: number = ENTRY_COUNT * ENTRY_SIZE;
/** @internal librdmacm caps a ring at 1 GiB, and a window is half of one. */
export const MAX_WINDOW: number = 2 ** 29;
/** @internal */
export const HOST_IS_BIG_ENDIAN: boolean = new Uint8Array(Uint16Array.of(1).buffer)[0] === 0;

const PRIVATE_DATA_SIZE = 40;
const VERSION = 1;
const FLAG_BIG_ENDIAN = 1;
/** librdmacm has the two lowest bits, and passes over the others. */
const FLAG_SKIPS = 0x80;

/** @internal What each side tells the other while connecting. */
export interface PrivateData {
  /** The byte order of its table. */
  bigEndian: boolean;
  /** Whether it understands {@link SKIP}. */
  skips: boolean;
  /** The data messages that it takes before it has given any credit. */
  credits: number;
  /** Where it wants to be told of further windows. */
  table: RemoteRegion;
  /** Where the first bytes go. */
  window: RemoteRegion;
}

/** @internal */
export function toWord(operation: number, value: number): number {
  return (operation << VALUE_BITS | value) >>> 0;
}

/** @internal Writes address, key and length at `at`. */
export function storeEntry(
  view: DataView,
  at: number,
  entry: { address: bigint; rkey: number; length: number; bigEndian: boolean },
): void {
  view.setBigUint64(at, entry.address, !entry.bigEndian);
  view.setUint32(at + 8, entry.rkey, !entry.bigEndian);
  view.setUint32(at + 12, entry.length, !entry.bigEndian);
}

/** @internal The window at `at`, or undefined if its length is 0. */
export function loadWindow(view: DataView, at: number, bigEndian: boolean): RemoteRegion | undefined {
  // The card writes the length last, so the rest is there once the length is.
  const length = view.getUint32(at + 12, !bigEndian);
  if (length === 0) return undefined;
  if (length > MAX_WINDOW) {
    throw protocolError("rsockets", `offered a window of ${length} bytes, and the limit is ${MAX_WINDOW}`);
  }
  const address = view.getBigUint64(at, !bigEndian);
  const rkey = view.getUint32(at + 8, !bigEndian);
  return offeredRegion("rsockets", { address, rkey, length });
}

/** @internal */
export function encodePrivateData({ bigEndian, skips, credits, table, window }: PrivateData): Uint8Array {
  const view = new DataView(new ArrayBuffer(PRIVATE_DATA_SIZE));
  view.setUint8(0, VERSION);
  view.setUint8(1, (bigEndian ? FLAG_BIG_ENDIAN : 0) | (skips ? FLAG_SKIPS : 0));
  view.setUint16(2, credits);
  storeEntry(view, 8, { ...table, length: ENTRY_COUNT, bigEndian: true });
  storeEntry(view, 24, { ...window, bigEndian: true });
  return new Uint8Array(view.buffer);
}

/** @internal Reads and checks a peer's private data. Padding may follow it. */
export function decodePrivateData(bytes: Uint8Array): PrivateData {
  // No version is 0, and padding is.
  if (!bytes[0]) {
    throw new RdmaError(
      "The peer is not a socket: it sent no rsockets greeting. " +
        "connectSocket() goes with listenSocket(), and connect() with listen()",
      { code: "EPROTO", operation: "rsockets" },
    );
  }
  if (bytes.length < PRIVATE_DATA_SIZE) {
    throw protocolError(
      "rsockets",
      `sent private data of ${bytes.length} bytes instead of ${PRIVATE_DATA_SIZE}`,
    );
  }
  if (bytes[0] !== VERSION) {
    throw protocolError("rsockets", `is not a socket, or speaks version ${bytes[0]} instead of ${VERSION}`);
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, PRIVATE_DATA_SIZE);
  const credits = view.getUint16(2);
  const entries = view.getUint32(20);
  const window = loadWindow(view, 24, true);
  if (credits === 0) throw protocolError("rsockets", "offered no credits");
  if (entries !== ENTRY_COUNT) {
    throw protocolError("rsockets", `has a table of ${entries} windows instead of ${ENTRY_COUNT}`);
  }
  if (window === undefined) throw protocolError("rsockets", "offered a window of 0 bytes");
  const table = offeredRegion("rsockets", {
    address: view.getBigUint64(8),
    rkey: view.getUint32(16),
    length: TABLE_SIZE,
  });
  return {
    bigEndian: (bytes[1] & FLAG_BIG_ENDIAN) !== 0,
    skips: (bytes[1] & FLAG_SKIPS) !== 0,
    credits,
    table,
    window,
  };
}
