import * as c from "../ffi/cm/constants.ts";
import { rdma_freeaddrinfo, rdma_getaddrinfo } from "../ffi/cm/exported.ts";
import { ibv_path_data, rdma_addrinfo } from "../ffi/cm/structs.ts";
import { errno } from "../ffi/runtime/errno.ts";
import { RdmaError } from "../util/error.ts";
import { addressOf, cString, readPointer, wrapMemory } from "../ffi/runtime/memory.ts";
import type { Instance } from "../ffi/runtime/struct.ts";
import { IBV_QPT_RC, IBV_QPT_UD } from "../ffi/verbs/queue-pair-constants.ts";
import { requireSpareDescriptors } from "../ffi/libc/system.ts";
import { checkSignal, nameOf } from "../util/check.ts";
import {
  boolean,
  instance,
  integer,
  oneOf,
  optional,
  readOptions,
  type ShapeOf,
  text,
} from "../util/options.ts";
import { type Address, decodeAddress, FAMILIES, PORT_SPACE, PORT_SPACES, type PortSpace } from "./address.ts";
import { type ConnectHeader, decodeConnectHeader } from "./connect-header.ts";
import { setUpError } from "./errors.ts";
import { carriesDatagrams } from "./parameters.ts";
import { resolveHost } from "./resolve-host.ts";

/** What {@link getAddressInfo} looks for. */
export interface AddressInfoOptions {
  /** A name, an IP address or, with the family `"ib"`, a GID. Without one, `passive` gives the wildcard. */
  hostname?: string;
  /** The port. The default is 0. */
  port?: number;
  /** Only addresses of this family. */
  family?: Address["family"];
  /** The default is `"tcp"`. */
  portSpace?: PortSpace;
  /** Asks for an address to bind rather than one to connect to. */
  passive?: boolean;
  /** Gives up the name lookup. */
  signal?: AbortSignal;
}

const OPTIONS = {
  hostname: optional(text(1)),
  port: optional(integer(0, 0xffff), 0),
  family: optional(oneOf("ipv4", "ipv6", "ib")),
  portSpace: PORT_SPACE,
  passive: optional(boolean, false),
  signal: optional(instance(AbortSignal)),
} satisfies ShapeOf<AddressInfoOptions>;

/** One way to reach a host, or to listen: `struct rdma_addrinfo`. */
export interface AddressInfo {
  /** The port space for the id. */
  portSpace: PortSpace;
  /** The address to bind. Always there for a passive lookup. */
  source?: Address;
  /** The address to resolve. Always there otherwise. */
  destination?: Address;
  /** The paths that the ibacm daemon knew, for the `path` option of an id. */
  path?: Instance<typeof ibv_path_data>[];
  /** The header with which a connection over an InfiniBand address reaches a listener on an IP address. */
  header?: ConnectHeader;
}

function copy(address: number, length: number): Uint8Array {
  return new Uint8Array(wrapMemory(address, length)).slice();
}

function readEntry(entry: Instance<typeof rdma_addrinfo>, portSpace: PortSpace): AddressInfo {
  const info: AddressInfo = { portSpace: nameOf(PORT_SPACES, entry.ai_port_space) ?? portSpace };
  if (entry.ai_src_len > 0) info.source = decodeAddress(copy(entry.ai_src_addr, entry.ai_src_len));
  if (entry.ai_dst_len > 0) info.destination = decodeAddress(copy(entry.ai_dst_addr, entry.ai_dst_len));
  if (entry.ai_connect_len > 0) {
    info.header = decodeConnectHeader(copy(entry.ai_connect, entry.ai_connect_len));
  }
  if (entry.ai_route_len > 0) {
    const { buffer } = copy(entry.ai_route, entry.ai_route_len);
    const length = Math.floor(buffer.byteLength / ibv_path_data.size);
    info.path = Array.from({ length }, (_, i) => new ibv_path_data(buffer, i * ibv_path_data.size));
  }
  return info;
}

function lookUp(address: Address, portSpace: PortSpace, passive: boolean): AddressInfo[] {
  const hints = new rdma_addrinfo();
  // A numeric host keeps the call from blocking on DNS, and makes ibacm answer from its cache.
  hints.ai_flags = c.RAI_NUMERICHOST | (passive ? c.RAI_PASSIVE : 0) |
    (address.family === "ib" ? c.RAI_FAMILY : 0);
  hints.ai_family = FAMILIES[address.family];
  hints.ai_port_space = PORT_SPACES[portSpace];
  hints.ai_qp_type = carriesDatagrams(portSpace) ? IBV_QPT_UD : IBV_QPT_RC;
  const host = address.scopeId ? `${address.hostname}%${address.scopeId}` : address.hostname;
  const out = new ArrayBuffer(8);
  const failure = { operation: "rdma_getaddrinfo", action: `look up ${host}` };
  requireSpareDescriptors(failure);
  const result = rdma_getaddrinfo(cString(host), cString(String(address.port)), hints, out);
  if (result === -1) throw setUpError(errno(), failure);
  if (result !== 0) {
    const message = `Cannot look up ${host}: the resolver refused it with code ${result}`;
    throw new RdmaError(message, { code: "ENOTFOUND", operation: failure.operation });
  }
  const first = readPointer(addressOf(out));
  try {
    const entries: AddressInfo[] = [];
    for (let at = first; at !== 0; at = rdma_addrinfo.at(at).ai_next) {
      entries.push(readEntry(rdma_addrinfo.at(at), portSpace));
    }
    return entries;
  } finally {
    rdma_freeaddrinfo(first);
  }
}

/** Finds the addresses for a host and port, with `rdma_getaddrinfo`. Names go through `node:dns` first. */
export async function getAddressInfo(options: AddressInfoOptions): Promise<AddressInfo[]> {
  const { port, family, portSpace, passive, signal } = readOptions("getAddressInfo", OPTIONS, options);
  const wildcard = (family ?? "ipv4") === "ipv4" ? "0.0.0.0" : "::";
  const hostname = options.hostname ?? (passive ? wildcard : undefined);
  if (hostname === undefined) throw new TypeError("getAddressInfo needs a hostname, unless it is passive");
  const addresses = await resolveHost(hostname, { port, family, signal });
  checkSignal(signal);
  return addresses.flatMap((address) => lookUp(address, portSpace, passive));
}
