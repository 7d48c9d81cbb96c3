// The record that ibdump puts around a packet. Its header, and not the file's, has the packet's time and length.
import type { Time } from "../ffi/pcap/data-path.ts";
import type { Packet } from "./packet.ts";

/** @internal The size of a record's header. */
export const ERF_HEADER = 16;

const ERF_INFINIBAND = 21;
const LAST_TYPE = 27;

/** @internal What follows the header, by the record's type. Ethernet has a type for each way of marking packets. */
export const ERF_CONTENTS: Record<number, "ethernet" | "infiniband" | "ip" | undefined> = {
  2: "ethernet",
  11: "ethernet",
  16: "ethernet",
  20: "ethernet",
  [ERF_INFINIBAND]: "infiniband",
  22: "ip",
  23: "ip",
};

const TYPE = 8;
const FLAGS = 9;
const RECORD_LENGTH = 10;
const WIRE_LENGTH = 14;
const HAS_EXTENSION = 0x80;
const EXTENSION = 8;
const ETHERNET_PADDING = 2;
const VARYING_LENGTH = 4;
const MAX_LENGTH = 0xffff;

/** The header, if it is whole and a packet follows it. */
function headerOf(bytes: Uint8Array): DataView | undefined {
  const type = bytes[TYPE] & ~HAS_EXTENSION;
  if (bytes.length < ERF_HEADER || type === 0 || type > LAST_TYPE) return undefined;
  return new DataView(bytes.buffer, bytes.byteOffset, ERF_HEADER);
}

/** @internal A record's time, which it counts in units of 2^-32 seconds. */
export function erfTime(bytes: Uint8Array): Time | undefined {
  const header = headerOf(bytes);
  if (header === undefined) return undefined;
  const nanoseconds = Math.round(header.getUint32(0, true) / 2 ** 32 * 1e9);
  return {
    seconds: header.getUint32(4, true) + Math.floor(nanoseconds / 1e9),
    nanoseconds: nanoseconds % 1e9,
  };
}

/** @internal A packet's length on the wire and how much of that was captured, and the bytes of a record before it. */
export function wireLengths(
  { linkType, bytes, length = 0 }: Pick<Packet, "linkType" | "bytes"> & { length?: number },
): { length: number; captured: number; framing: number } {
  const header = linkType === "erf" ? headerOf(bytes) : undefined;
  if (header === undefined) {
    return { length: Math.max(length, bytes.length), captured: bytes.length, framing: 0 };
  }
  let framing = ERF_HEADER;
  for (let at = TYPE; (bytes[at] & HAS_EXTENSION) !== 0; framing += EXTENSION) at = framing;
  if (ERF_CONTENTS[bytes[TYPE] & ~HAS_EXTENSION] === "ethernet") framing += ETHERNET_PADDING;
  const wire = header.getUint16(WIRE_LENGTH) || Math.max(length - framing, bytes.length - framing, 0);
  // A record may be padded.
  return { length: wire, captured: Math.max(0, Math.min(wire, bytes.length - framing)), framing };
}

/** @internal The record that ibdump would write for an InfiniBand packet. */
export function toErf(packet: Packet): Packet {
  const { seconds, nanoseconds, length } = packet;
  const kept = packet.bytes.subarray(0, MAX_LENGTH - ERF_HEADER);
  const bytes = new Uint8Array(ERF_HEADER + kept.length);
  const view = new DataView(bytes.buffer);
  view.setUint32(0, Math.round(nanoseconds / 1e9 * 2 ** 32), true);
  view.setUint32(4, seconds, true);
  view.setUint8(TYPE, ERF_INFINIBAND);
  view.setUint8(FLAGS, VARYING_LENGTH);
  view.setUint16(RECORD_LENGTH, bytes.length);
  view.setUint16(WIRE_LENGTH, Math.min(length, MAX_LENGTH));
  bytes.set(kept, ERF_HEADER);
  return { linkType: "erf", seconds, nanoseconds, length: ERF_HEADER + length, bytes };
}
