// From the link to the start of the InfiniBand transport.
import { checkChoice, checkInstance } from "../../util/check.ts";
import { formatIpv6 } from "../../util/ip-text.ts";
import { decodeTransport } from "./transport.ts";
import type { DecodedPacket } from "./decoded.ts";
import { HeaderReader, hex } from "./header-reader.ts";
import { ETHERNET, IP_TUNNELS, type TunnelReader, UDP_TUNNELS } from "./tunnel.ts";
import { ERF_CONTENTS, ERF_HEADER, wireLengths } from "../erf.ts";
import type { LinkType } from "../link-type.ts";
import type { Packet } from "../packet.ts";

const IPV4 = 0x0800;
const IPV6 = 0x86dd;
const ROCE_V1 = 0x8915;
const MPLS = 0x8847;
const VLAN_TAGS = [0x8100, 0x88a8, 0x9100];
/** Hop-by-hop options, routing and destination options. */
const IPV6_EXTENSIONS = [0, 43, 60];
const MAX_TUNNELS = 4;
const UDP = 17;
const ROCE_V2_PORT = 4791;
/** The "next header" of a GRH that a BTH follows. */
const IBA_TRANSPORT = 0x1b;

const ETHER_TYPES: Record<number, string> = {
  0x0806: "ARP",
  0x8808: "PAUSE",
  0x88cc: "LLDP",
  0x8809: "LACP",
};
const IP_PROTOCOLS: Record<number, string> = { 1: "ICMP", 2: "IGMP", 6: "TCP", 58: "ICMPv6" };

function formatMac(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(":");
}

function noteTrafficClass(reader: HeaderReader, trafficClass: number): void {
  if ((trafficClass & 3) === 3) reader.result.congestion = ["ce"];
}

/** An IPv6 header and a global routing header (GRH) have one layout. Gives the next header, or -1. */
function readGlobalHeader(reader: HeaderReader, name: string): number {
  if (!reader.enter(name, 40)) return -1;
  if (reader.u8(0) >> 4 !== 6) {
    reader.malformed(`the version in its ${name} is not 6`);
    return -1;
  }
  reader.result.source = formatIpv6(reader.slice(8, 16));
  reader.result.destination = formatIpv6(reader.slice(24, 16));
  noteTrafficClass(reader, reader.u16(0) >> 4);
  return reader.limit(name, reader.u16(4)) ? reader.u8(6) : -1;
}

function decodeRouted(reader: HeaderReader): void {
  const next = readGlobalHeader(reader, "GRH");
  if (next === IBA_TRANSPORT) decodeTransport(reader);
  else if (next >= 0) reader.malformed(`its GRH names next header ${next}`);
}

/** Gives way to the packet inside if that is RDMA, and otherwise leaves the result as it is. */
function decodeTunnel(outer: HeaderReader, readHeaders: TunnelReader | undefined): void {
  if (readHeaders === undefined || outer.depth === MAX_TUNNELS) return;
  const reader = outer.inner();
  const found = readHeaders(reader);
  if (!found) return;
  const [tunnel, type] = found;
  if (type === ETHERNET) decodeEthernet(reader);
  else decodeEtherType(reader, type);
  if (reader.result.protocol === "other") return;
  const { result } = outer;
  delete result.content;
  delete result.vlan;
  Object.assign(result, reader.result, { tunnel });
}

function decodeIpPayload(reader: HeaderReader, protocol: number): void {
  const { result } = reader;
  if (protocol !== UDP) {
    result.content = IP_PROTOCOLS[protocol] ?? `IP protocol ${protocol}`;
    decodeTunnel(reader, IP_TUNNELS[protocol]);
  } else if (!reader.enter("UDP header", 8)) result.content = "UDP";
  else if (reader.u16(2) !== ROCE_V2_PORT) {
    result.content = `UDP port ${reader.u16(2)}`;
    decodeTunnel(reader, UDP_TUNNELS[reader.u16(2)]);
  } else {
    result.protocol = "roce-v2";
    if (reader.limit("UDP header", reader.u16(4) - 8)) decodeTransport(reader);
  }
}

function decodeIpv4(reader: HeaderReader): void {
  if (!reader.enter("IPv4 header", 20)) return;
  const size = 4 * (reader.u8(0) & 15);
  const protocol = reader.u8(9);
  const total = reader.u16(2);
  if (reader.u8(0) >> 4 !== 4 || size < 20) return void reader.malformed("its IPv4 header starts wrongly");
  reader.result.source = `${reader.u8(12)}.${reader.u8(13)}.${reader.u8(14)}.${reader.u8(15)}`;
  reader.result.destination = `${reader.u8(16)}.${reader.u8(17)}.${reader.u8(18)}.${reader.u8(19)}`;
  noteTrafficClass(reader, reader.u8(1));
  if ((reader.u16(6) & 0x3fff) !== 0) return void (reader.result.content = "IP fragment");
  // Segmentation offload leaves the length of a large TCP packet at 0.
  if (total !== 0 && !reader.limit("IPv4 header", total - 20)) return;
  if (reader.enter("IPv4 options", size - 20)) decodeIpPayload(reader, protocol);
}

function decodeIpv6(reader: HeaderReader): void {
  let next = readGlobalHeader(reader, "IPv6 header");
  while (IPV6_EXTENSIONS.includes(next)) {
    if (!reader.enter("IPv6 extension", 8)) return;
    next = reader.u8(0);
    if (!reader.enter("IPv6 extension", 8 * reader.u8(1))) return;
  }
  if (next >= 0) decodeIpPayload(reader, next);
}

function decodeIp(reader: HeaderReader): void {
  if ((reader.peek() ?? 0) >> 4 === 6) decodeIpv6(reader);
  else decodeIpv4(reader);
}

function decodeMpls(reader: HeaderReader): void {
  do if (!reader.enter("MPLS label", 4)) return; while ((reader.u8(2) & 1) === 0);
  if ([4, 6].includes((reader.peek() ?? 0) >> 4)) decodeIp(reader);
  else reader.result.content = "MPLS";
}

function decodeEtherType(reader: HeaderReader, outer: number): void {
  let type = outer;
  for (; VLAN_TAGS.includes(type); type = reader.u16(2)) {
    if (!reader.enter("VLAN tag", 4)) return;
    reader.result.vlan ??= reader.u16(0) & 0xfff;
  }
  if (type === IPV4) decodeIpv4(reader);
  else if (type === IPV6) decodeIpv6(reader);
  else if (type === MPLS) decodeMpls(reader);
  else if (type === ROCE_V1) {
    reader.result.protocol = "roce-v1";
    decodeRouted(reader);
  } else reader.result.content = ETHER_TYPES[type] ?? `EtherType ${hex(type, 4)}`;
}

function decodeEthernet(reader: HeaderReader): void {
  if (!reader.enter("Ethernet header", 14)) return;
  const header = reader.slice(0, 12);
  const { result } = reader;
  decodeEtherType(reader, reader.u16(12));
  result.source ??= formatMac(header.subarray(6));
  result.destination ??= formatMac(header.subarray(0, 6));
}

function decodeInfiniBand(reader: HeaderReader): void {
  const { result } = reader;
  result.protocol = "infiniband";
  if (!reader.enter("LRH", 8)) return;
  result.source = `lid ${reader.u16(6)}`;
  result.destination = `lid ${reader.u16(2)}`;
  const next = reader.u8(1) & 3;
  if (next < 2) return void Object.assign(result, { protocol: "other", content: "raw InfiniBand" });
  if (!reader.limit("LRH", 4 * (reader.u16(4) & 0x7ff) - 8)) return;
  if (next === 2) decodeTransport(reader);
  else decodeRouted(reader);
}

function decodeErf(reader: HeaderReader): void {
  if (!reader.enter("ERF header", ERF_HEADER)) return;
  const type = reader.u8(8) & 0x7f;
  for (let more = reader.u8(8) >> 7; more === 1; more = reader.u8(0) >> 7) {
    if (!reader.enter("ERF extension", 8)) return;
  }
  const content = ERF_CONTENTS[type];
  if (content === undefined) reader.result.content = `ERF type ${type}`;
  else if (content !== "ethernet" || reader.enter("ERF padding", 2)) LINKS[content](reader);
}

const LINKS: Record<LinkType, (reader: HeaderReader) => unknown> = {
  "ethernet": decodeEthernet,
  "infiniband": decodeInfiniBand,
  "linux-sll": (reader) => reader.enter("SLL header", 16) && decodeEtherType(reader, reader.u16(14)),
  "linux-sll2": (reader) => reader.enter("SLL2 header", 20) && decodeEtherType(reader, reader.u16(0)),
  "erf": decodeErf,
  "ip": decodeIp,
};

/**
 * Decodes the headers of RoCE v1, RoCE v2 and InfiniBand. No bytes make it throw: it gives what it could read, and
 * a `problem`. `length` is the length on the wire, by default that of the bytes. Checksums are not verified.
 */
export function decodePacket(
  packet: Pick<Packet, "linkType" | "bytes"> & { length?: number },
): DecodedPacket {
  const decode = checkChoice("linkType", packet?.linkType, LINKS);
  const bytes = checkInstance<Uint8Array>("bytes", packet.bytes, Uint8Array);
  const { length, captured, framing } = wireLengths(packet);
  const reader = new HeaderReader(bytes, framing + length);
  decode(reader);
  if (captured < length) {
    reader.result.problem ??= { kind: "truncated", detail: `${captured} of ${length} bytes captured` };
  }
  return reader.result;
}
