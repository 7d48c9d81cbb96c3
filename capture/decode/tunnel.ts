// The headers of overlay networks, and those in which a switch mirrors packets to another host.
import type { HeaderReader } from "./header-reader.ts";

/** @internal The EtherType that stands for a whole Ethernet frame. */
export const ETHERNET = 0x6558;

/** @internal A tunnel's name, and the EtherType of what follows its headers. */
export type Tunnel = [name: string, type: number];

const ERSPAN = 0x88be;
const ERSPAN_3 = 0x22eb;
const CHECKSUM = 0x8000;
const KEY = 0x2000;
const SEQUENCE = 0x1000;

function readGre(reader: HeaderReader): Tunnel | false {
  if (!reader.enter("GRE header", 4)) return false;
  const flags = reader.u16(0);
  const type = reader.u16(2);
  const fields = [CHECKSUM, KEY, SEQUENCE].filter((flag) => flags & flag).length;
  if (!reader.enter("GRE fields", 4 * fields)) return false;
  // Type I has no header, and is known by its lack of a sequence number.
  if (type === ERSPAN) return reader.enter("ERSPAN header", flags & SEQUENCE ? 8 : 0) && ["ERSPAN", ETHERNET];
  if (type !== ERSPAN_3) return ["GRE", type];
  return reader.enter("ERSPAN header", 12) && reader.enter("ERSPAN subheader", 8 * (reader.u8(11) & 1)) &&
    ["ERSPAN", ETHERNET];
}

function readGeneve(reader: HeaderReader): Tunnel | false {
  if (!reader.enter("Geneve header", 8)) return false;
  const type = reader.u16(2);
  return reader.enter("Geneve options", 4 * (reader.u8(0) & 0x3f)) && ["Geneve", type];
}

/** @internal Moves past a tunnel's headers. False if they are not all there. */
export type TunnelReader = (reader: HeaderReader) => Tunnel | false;

/** @internal By IP protocol. */
export const IP_TUNNELS: Record<number, TunnelReader | undefined> = {
  4: () => ["IP", 0x0800],
  41: () => ["IP", 0x86dd],
  47: readGre,
};

const readVxlan: TunnelReader = (reader) => reader.enter("VXLAN header", 8) && ["VXLAN", ETHERNET];

/** @internal By UDP port. 8472 is Linux's own default for VXLAN. */
export const UDP_TUNNELS: Record<number, TunnelReader | undefined> = {
  4789: readVxlan,
  8472: readVxlan,
  6081: readGeneve,
};
