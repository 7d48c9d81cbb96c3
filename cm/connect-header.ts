// struct ib_connect_hdr. The kernel adds and strips it for IP addresses; over AF_IB that is left to us.
import { struct } from "../ffi/runtime/struct.ts";
import { checkChoice, checkInstance, checkInteger } from "../util/check.ts";
import { formatIpv6 } from "../util/ip-text.ts";
import { type Address, hostBytes } from "./address.ts";

/** What precedes the private data of a connection request on InfiniBand and RoCE: `struct ib_connect_hdr`. */
export interface ConnectHeader {
  /** The kind of the two addresses. GIDs travel as IPv6, so `"ib"` is read back as `"ipv6"`. */
  family: Address["family"];
  /** The client's address. */
  source: string;
  /** The client's port. */
  sourcePort: number;
  /** The server's address. Its port travels in the service id. */
  destination: string;
}

// No installed header declares it.
const ib_connect_hdr = struct(
  "ib_connect_hdr",
  { cma_version: "u8", ip_version: "u8", port: "be16", src_addr: "u8[16]", dst_addr: "u8[16]" } as const,
);

/** @internal */
export const CONNECT_HEADER_SIZE = 36;

const IP_VERSIONS = { ipv4: 4, ipv6: 6, ib: 6 };

/** The 36 bytes of a connect header. */
export function encodeConnectHeader(
  { family, source, sourcePort, destination }: ConnectHeader,
): Uint8Array<ArrayBuffer> {
  const header = new ib_connect_hdr();
  header.ip_version = checkChoice("family", family, IP_VERSIONS) << 4;
  header.port = checkInteger("sourcePort", sourcePort, 0, 0xffff);
  // An IPv4 address follows twelve zeros, without the ffff of the mapped form.
  const offset = family === "ipv4" ? 12 : 0;
  header.src_addr.set(hostBytes(family, source), offset);
  header.dst_addr.set(hostBytes(family, destination), offset);
  return header.bytes as Uint8Array<ArrayBuffer>;
}

/** The connect header at the start of `bytes`, or undefined if they do not start with one. */
export function decodeConnectHeader(bytes: Uint8Array): ConnectHeader | undefined {
  if (checkInstance("bytes", bytes, Uint8Array).length < CONNECT_HEADER_SIZE) return undefined;
  const header = new ib_connect_hdr(bytes.buffer, bytes.byteOffset);
  const version = header.ip_version >> 4;
  if (header.cma_version !== 0 || (version !== 4 && version !== 6)) return undefined;
  const format = version === 4 ? (host: Uint8Array): string => host.subarray(12).join(".") : formatIpv6;
  return {
    family: version === 4 ? "ipv4" : "ipv6",
    source: format(header.src_addr),
    sourcePort: header.port,
    destination: format(header.dst_addr),
  };
}
