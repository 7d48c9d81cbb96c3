// Addresses between plain objects and the bytes of a C sockaddr. Nothing here needs a library or a device.
import * as c from "../ffi/cm/constants.ts";
import { sockaddr, sockaddr_ib, sockaddr_in, sockaddr_in6 } from "../ffi/cm/socket-address-structs.ts";
import { checkChoice, checkInstance, checkInteger, checkWord, describe, nameOf } from "../util/check.ts";
import { type Check, oneOf, optional } from "../util/options.ts";
import { formatIpv6, isMappedIpv4, parseIpv4, parseIpv6 } from "../util/ip-text.ts";

/**
 * A set of 65,536 ports, apart from those of the TCP/IP stack. `"tcp"` and `"ib"` carry reliable connections;
 * `"udp"` and `"ipoib"` carry datagrams.
 */
export type PortSpace = "tcp" | "udp" | "ib" | "ipoib";

/** An IPv4 or IPv6 address and a port: `struct sockaddr_in` or `sockaddr_in6`. */
export interface IpAddress {
  /** The IP version. */
  family: "ipv4" | "ipv6";
  /** The address as text, never a name. `"0.0.0.0"` and `"::"` are the wildcards. */
  hostname: string;
  /** The port. Binding 0 picks a free one. */
  port: number;
  /** The index of the interface that a link-local IPv6 address is on. */
  scopeId?: number;
}

/** A native InfiniBand address, which needs no IP over InfiniBand: `struct sockaddr_ib`. */
export interface IbAddress {
  /** Marks the AF_IB family. */
  family: "ib";
  /** The port's GID in IPv6 notation. `"::"` is the wildcard. */
  hostname: string;
  /** The low 16 bits of the service id. Binding 0 picks a free one. */
  port: number;
  /** The upper bits of the service id. By default, the port space of the id that uses the address. */
  portSpace?: PortSpace;
  /** The partition key. The default is 0xffff. */
  pkey?: number;
  /** The traffic class and flow label. */
  flowInfo?: number;
  /** The scope of the GID. */
  scopeId?: number;
  /** A whole service id, in place of `portSpace` and `port`. */
  serviceId?: bigint;
  /** Which bits of the service id count. By default the port space does, and the port unless it is 0. */
  serviceIdMask?: bigint;
}

/** An address that the connection manager understands. */
export type Address = IpAddress | IbAddress;

/** @internal */
export const PORT_SPACES: Readonly<Record<PortSpace, number>> = {
  tcp: c.RDMA_PS_TCP,
  udp: c.RDMA_PS_UDP,
  ib: c.RDMA_PS_IB,
  ipoib: c.RDMA_PS_IPOIB,
};

/** @internal */
export const PORT_SPACE: Check<PortSpace> = optional(oneOf("tcp", "udp", "ib", "ipoib"), "tcp");

/** @internal */
export const FAMILIES: Readonly<Record<Address["family"], number>> = {
  ipv4: c.AF_INET,
  ipv6: c.AF_INET6,
  ib: c.AF_IB,
};

const UINT32_MAX = 2 ** 32 - 1;

/** The InfiniBand service id of a port, and the mask that says which of its bits count. */
export function serviceIdOf(
  portSpace: PortSpace,
  port: number,
): { serviceId: bigint; serviceIdMask: bigint } {
  const prefix = checkChoice("portSpace", portSpace, PORT_SPACES);
  checkInteger("port", port, 0, 0xffff);
  return {
    serviceId: BigInt(prefix * 0x10000 + port),
    serviceIdMask: c.RDMA_IB_IP_PS_MASK | (port === 0 ? 0n : c.RDMA_IB_IP_PORT_MASK),
  };
}

/** @internal The 4 or 16 bytes of an address of this family. */
export function hostBytes(family: Address["family"], hostname: unknown): Uint8Array {
  const bytes = typeof hostname === "string" && (family === "ipv4" ? parseIpv4 : parseIpv6)(hostname);
  if (bytes) return bytes;
  const kind = { ipv4: "an IPv4 address", ipv6: "an IPv6 address", ib: "a GID in IPv6 notation" }[family];
  throw new TypeError(`hostname must be ${kind}, not ${describe(hostname)}`);
}

/** The C `sockaddr` for an address. `portSpace` is for an InfiniBand address that names none. */
export function encodeAddress(address: Address, portSpace: PortSpace = "tcp"): Uint8Array<ArrayBuffer> {
  if (typeof address !== "object" || address === null) {
    throw new TypeError(`An address must be { family, hostname, port }, not ${describe(address)}`);
  }
  const family = checkChoice("family", address.family, FAMILIES);
  const host = hostBytes(address.family, address.hostname);
  const port = checkInteger("port", address.port, 0, 0xffff);
  const scopeId = checkInteger("scopeId", address.scopeId ?? 0, 0, UINT32_MAX);
  if (address.family === "ib") {
    const usual = serviceIdOf(address.portSpace ?? portSpace, port);
    const ib = new sockaddr_ib();
    ib.sib_family = family;
    ib.sib_pkey = checkInteger("pkey", address.pkey ?? 0xffff, 0, 0xffff);
    ib.sib_flowinfo = checkInteger("flowInfo", address.flowInfo ?? 0, 0, UINT32_MAX);
    ib.sib_addr.sib_raw = host;
    ib.sib_sid = checkWord("serviceId", address.serviceId ?? usual.serviceId);
    const mask = address.serviceId === undefined ? usual.serviceIdMask : -1n;
    ib.sib_sid_mask = checkWord("serviceIdMask", address.serviceIdMask ?? mask);
    ib.sib_scope_id = BigInt(scopeId);
    return ib.bytes as Uint8Array<ArrayBuffer>;
  }
  if (address.family === "ipv6") {
    const ipv6 = new sockaddr_in6();
    ipv6.sin6_family = family;
    ipv6.sin6_port = port;
    ipv6.sin6_addr.s6_addr = host;
    ipv6.sin6_scope_id = scopeId;
    return ipv6.bytes as Uint8Array<ArrayBuffer>;
  }
  const ipv4 = new sockaddr_in();
  ipv4.sin_family = family;
  ipv4.sin_port = port;
  ipv4.sin_addr.bytes.set(host);
  return ipv4.bytes as Uint8Array<ArrayBuffer>;
}

function decodeIb(buffer: ArrayBuffer): IbAddress {
  const ib = new sockaddr_ib(buffer);
  const port = Number(ib.sib_sid & c.RDMA_IB_IP_PORT_MASK);
  const portSpace = nameOf(PORT_SPACES, Number(ib.sib_sid >> 16n));
  const usualMask = portSpace === undefined ? 2n ** 64n - 1n : serviceIdOf(portSpace, port).serviceIdMask;
  // BigInts appear only where they say something, so that a usual address survives JSON.
  return {
    family: "ib",
    hostname: formatIpv6(ib.sib_addr.sib_raw),
    port,
    ...(portSpace === undefined ? { serviceId: ib.sib_sid } : { portSpace }),
    pkey: ib.sib_pkey,
    ...(ib.sib_flowinfo !== 0 && { flowInfo: ib.sib_flowinfo }),
    ...(ib.sib_scope_id !== 0n && { scopeId: Number(ib.sib_scope_id) }),
    ...(ib.sib_sid_mask !== usualMask && { serviceIdMask: ib.sib_sid_mask }),
  };
}

/** The address in a C `sockaddr`, or undefined if its family is unset. Any other family is a TypeError. */
export function decodeAddress(bytes: Uint8Array): Address | undefined {
  function take(size: number): ArrayBuffer {
    if (bytes.length >= size) return new Uint8Array(bytes.subarray(0, size)).buffer;
    throw new RangeError(`This sockaddr needs ${size} bytes, not ${bytes.length}`);
  }
  checkInstance("bytes", bytes, Uint8Array);
  const family = new sockaddr(take(sockaddr.size)).sa_family;
  if (family === c.AF_UNSPEC) return undefined;
  if (family === c.AF_IB) return decodeIb(take(sockaddr_ib.size));
  if (family === c.AF_INET) {
    const ipv4 = new sockaddr_in(take(sockaddr_in.size));
    return { family: "ipv4", hostname: ipv4.sin_addr.bytes.join("."), port: ipv4.sin_port };
  }
  if (family !== c.AF_INET6) throw new TypeError(`Address family ${family} is not IPv4, IPv6 or InfiniBand`);
  const ipv6 = new sockaddr_in6(take(sockaddr_in6.size));
  return {
    family: "ipv6",
    hostname: formatIpv6(ipv6.sin6_addr.s6_addr),
    port: ipv6.sin6_port,
    ...(ipv6.sin6_scope_id !== 0 && { scopeId: ipv6.sin6_scope_id }),
  };
}

/** An address for people, such as `192.0.2.1:7471` or `[fe80::1%2]:7471`. */
export function formatAddress({ family, hostname, port, scopeId }: Address): string {
  if (family === "ipv4") return `${hostname}:${port}`;
  return `${family === "ib" ? "GID " : ""}[${hostname}${scopeId ? `%${scopeId}` : ""}]:${port}`;
}

/** @internal Whether an IP address is this host's loopback, behind which there is no RDMA device. */
export function isLoopback({ family, hostname }: Address): boolean {
  if (family === "ib") return false;
  const bytes = hostBytes(family, hostname);
  if (family === "ipv4" || isMappedIpv4(bytes)) return bytes.at(-4) === 127;
  return formatIpv6(bytes) === "::1";
}

/** @internal Whether an address is the wildcard of its family. */
export function isWildcard({ family, hostname }: Address): boolean {
  return hostBytes(family, hostname).every((byte) => byte === 0);
}
