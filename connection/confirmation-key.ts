// On iWARP a send or write completes before it has arrived, so an RDMA read behind it confirms the arrival. An empty
// read would do, but Soft-iWARP ends a connection if one comes while it is sending. So each of our ends offers the
// other one byte to read, behind the user's private data: a RemoteRegion's 20 bytes, and then the mark.
import { RemoteRegion } from "../verbs/memory/remote-region.ts";

/** Its last character is the version. */
const MARK = new TextEncoder().encode("rdmakit1");
const LENGTH = 20 + MARK.length;

/** @internal The private data with the key behind it, or as it was if the two exceed `limit`. */
export function appendKey(data: Uint8Array, key: RemoteRegion, limit: number): Uint8Array {
  return data.length + LENGTH > limit ? data : Uint8Array.of(...data, ...key.toBytes(), ...MARK);
}

/** @internal Parts a peer's private data into its user's, and the key if there is one. */
export function splitKey(
  privateData: Uint8Array<ArrayBuffer>,
): { data: Uint8Array<ArrayBuffer>; key?: RemoteRegion } {
  const start = privateData.length - LENGTH;
  try {
    if (start >= 0 && MARK.every((byte, i) => privateData[start + 20 + i] === byte)) {
      const key = RemoteRegion.fromBytes(privateData.subarray(start)).slice(0, 1);
      return { data: privateData.slice(0, start), key };
    }
  } catch {
    // It is no region, so it is the user's.
  }
  return { data: privateData };
}
