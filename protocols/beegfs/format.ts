// The private data of BeeGFS's IBVSocket: 36 packed bytes, little-endian, the same in both directions.
import { formatBytes } from "../../util/check.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import { offeredRegion, protocolError } from "../kit/protocol-error.ts";

/** @internal With fewer buffers the two sides would answer each other's credits with credits for ever. */
export const MIN_BUFFER_COUNT = 3;
/** @internal */
export const MIN_BUFFER_SIZE = 4096;
/** @internal The limit on count times size. */
export const MAX_BUFFER_BYTES: number = 128 * 2 ** 20;
/** @internal The length of the word that a liveness check reads. */
export const WORD_SIZE = 8;

const SIZE = 36;
/** "fhgfs0", a space and a NUL. */
const MAGIC = 0x6668_6766_7330_2000n;
const VERSION = 1n;

/** @internal */
export interface BeegfsPrivateData {
  word: RemoteRegion;
  bufferCount: number;
  bufferSize: number;
}

/** @internal */
export function encodeBeegfsPrivateData({ word, bufferCount, bufferSize }: BeegfsPrivateData): Uint8Array {
  const view = new DataView(new ArrayBuffer(SIZE));
  view.setBigUint64(0, MAGIC);
  view.setBigUint64(8, VERSION, true);
  view.setBigUint64(16, word.address, true);
  view.setUint32(24, word.rkey, true);
  view.setUint32(28, bufferCount, true);
  view.setUint32(32, bufferSize, true);
  return new Uint8Array(view.buffer);
}

/** @internal Reads and checks a peer's private data. Padding may follow it. */
export function decodeBeegfsPrivateData(
  bytes: Uint8Array,
  maxBytes: number = MAX_BUFFER_BYTES,
): BeegfsPrivateData {
  if (bytes.length < SIZE) {
    throw protocolError("BeeGFS", `sent private data of ${bytes.length} bytes instead of ${SIZE}`);
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, SIZE);
  if (view.getBigUint64(0) !== MAGIC) throw protocolError("BeeGFS", 'did not begin with the magic "fhgfs0"');
  const version = view.getBigUint64(8, true);
  if (version !== VERSION) {
    throw protocolError("BeeGFS", `asked for version ${version} instead of ${VERSION}`);
  }
  const bufferCount = view.getUint32(28, true);
  const bufferSize = view.getUint32(32, true);
  if (bufferCount < MIN_BUFFER_COUNT || bufferSize < MIN_BUFFER_SIZE || bufferCount * bufferSize > maxBytes) {
    throw protocolError(
      "BeeGFS",
      `asked for ${bufferCount} buffers of ${bufferSize} bytes. The least is ${MIN_BUFFER_COUNT} of ` +
        `${MIN_BUFFER_SIZE}, and the most is ${formatBytes(maxBytes)} in all (a listener's maxBufferBytes)`,
    );
  }
  const address = view.getBigUint64(16, true);
  const rkey = view.getUint32(24, true);
  return { word: offeredRegion("BeeGFS", { address, rkey, length: WORD_SIZE }), bufferCount, bufferSize };
}
