import { checkResult, Errno, errnoOf } from "../../ffi/runtime/errno.ts";
import { libibverbs } from "../../ffi/runtime/library.ts";
import * as c from "../../ffi/mod.ts";
import { type NetworkInterface, networkInterfaces } from "../../ffi/libc/interfaces.ts";
import { interfaceName, readSystemFile } from "../../ffi/libc/system.ts";
import { describe } from "../../util/check.ts";
import { integer, oneOf, optional, type ShapeOf } from "../../util/options.ts";
import { formatIpv6, isLinkLocal, isMappedIpv4, parseIp } from "../../util/ip-text.ts";
import type { GidOptions } from "./device.ts";
import type { Port } from "./port.ts";

/** One of a port's 128-bit addresses. On RoCE each IP address of the interface makes one per RoCE version. */
export interface Gid {
  /** Its slot in the port's table. */
  readonly index: number;
  /** The address in IPv6 notation, such as `"::ffff:192.0.2.1"`. */
  readonly gid: string;
  /** The packets it sends. Only RoCE v2 crosses IP routers. */
  readonly type: "infiniband" | "roce-v1" | "roce-v2";
  /** Whether it stands for an IPv4 address. */
  readonly family: "ipv4" | "ipv6";
  /** Whether it is valid on its own link only. */
  readonly linkLocal: boolean;
  /** The network interface behind it. There is none on InfiniBand, or if it is another network namespace's. */
  readonly interface: string | undefined;
}

/** @internal */
export const GID = {
  port: optional(integer(1)),
  gidIndex: optional(integer(0)),
  family: optional(oneOf("ipv4", "ipv6")),
} satisfies ShapeOf<GidOptions>;

/** @internal The bytes of a GID that is written as an IPv6 or IPv4 address. */
export function parseGid(name: string, text: unknown): Uint8Array {
  const bytes = typeof text === "string" ? parseIp(text) : undefined;
  if (bytes === undefined) {
    throw new TypeError(`${name} must be a GID such as "fe80::1", not ${describe(text)}`);
  }
  return bytes;
}

/** @internal The family of a GID's bytes. */
export function familyOf(bytes: Uint8Array): Gid["family"] {
  return isMappedIpv4(bytes) ? "ipv4" : "ipv6";
}

/** @internal Whether a GID is made from an interface's hardware address, as on iWARP and under IPoIB. */
export function standsForLink(gid: Uint8Array, { hardwareAddress: link }: NetworkInterface): boolean {
  if (link.length === 20) return link.subarray(12).every((byte, i) => byte === gid[8 + i]);
  return link.length === 6 && gid.every((byte, i) => byte === (link[i] ?? 0));
}

/** The GID that RoCE gives an interface even if that has no IP address. */
function defaultGidOf({ hardwareAddress: [a, b, c, ...rest] }: NetworkInterface): string {
  return formatIpv6(Uint8Array.of(0xfe, 0x80, 0, 0, 0, 0, 0, 0, a ^ 2, b, c, 0xff, 0xfe, ...rest));
}

/**
 * A table holds the GIDs of every network namespace, and names each one's interface as its owner knows it. Here that
 * name or index may be another interface's, unless it is loopback's. iWARP names none.
 */
function ownInterface(
  bytes: Uint8Array,
  named: string | undefined,
  links: NetworkInterface[],
): string | undefined {
  if (links.length === 0) return named;
  const link = links.find(({ name }) => name === named);
  const gid = formatIpv6(bytes);
  if (link !== undefined && (link.loopback || link.addresses.has(gid) || defaultGidOf(link) === gid)) {
    return named;
  }
  return links.find((each) => each.hardwareAddress.length === 6 && standsForLink(bytes, each))?.name;
}

/** @internal A slot of a GID table, unless it is empty. */
export function toGid(
  bytes: Uint8Array,
  slot: Pick<Gid, "index" | "type" | "interface">,
  links: NetworkInterface[] = networkInterfaces(),
): Gid | undefined {
  const gid = formatIpv6(bytes);
  // InfiniBand fills its unused slots with the bare subnet prefix.
  if (gid === "::" || gid === "fe80::") return undefined;
  const own = ownInterface(bytes, slot.interface, links);
  return { ...slot, interface: own, gid, family: familyOf(bytes), linkLocal: isLinkLocal(gid) };
}

/** @internal What does not change about a port, and is needed to read its GIDs. */
export type GidTable = Pick<Port, "number" | "linkLayer" | "gidSlots">;

/** Before rdma-core 32 the type and the interface are only in sysfs. */
function queryOldGid(
  context: number,
  port: GidTable,
  index: number,
  links: NetworkInterface[],
): Gid | undefined {
  const gid = new c.ibv_gid();
  if (c.ibv_query_gid(context, port.number, index, gid) !== 0) return undefined;
  const root = `${
    c.ibv_device.at(c.ibv_context.at(context).device).ibdev_path
  }/ports/${port.number}/gid_attrs`;
  const roce = readSystemFile(`${root}/types/${index}`) === "RoCE v2" ? "roce-v2" : "roce-v1";
  const type = port.linkLayer === "ethernet" ? roce : "infiniband";
  return toGid(gid.raw, { index, type, interface: readSystemFile(`${root}/ndevs/${index}`) }, links);
}

function fromEntry(entry: c.Instance<typeof c.ibv_gid_entry>, links: NetworkInterface[]): Gid | undefined {
  const type = (["infiniband", "roce-v1", "roce-v2"] as const)[entry.gid_type];
  const name = links.find(({ index }) => index === entry.ndev_ifindex)?.name ??
    interfaceName(entry.ndev_ifindex);
  return toGid(entry.gid.raw, { index: entry.gid_index, type, interface: name }, links);
}

/** @internal The GID in one slot, if the slot is in use. */
export function queryGid(
  context: number,
  port: GidTable,
  index: number,
  links: NetworkInterface[] = networkInterfaces(),
): Gid | undefined {
  if (libibverbs.lookUp("_ibv_query_gid_ex") === 0) return queryOldGid(context, port, index, links);
  const entry = new c.ibv_gid_entry();
  const result = c.ibv_query_gid_ex(context, port.number, index, entry, 0);
  if (errnoOf(result) === Errno.ENODATA) return undefined;
  checkResult(result, { operation: "ibv_query_gid_ex", action: `read GID ${index} of port ${port.number}` });
  return fromEntry(entry, links);
}

/** @internal The GIDs of a port. A table can have a thousand slots, so it is read in one call where that works. */
export function queryGids(context: number, port: GidTable, slotsOfAllPorts: number): Gid[] {
  const { size } = c.ibv_gid_entry;
  const links = networkInterfaces();
  const table = new ArrayBuffer(slotsOfAllPorts * size);
  const count = libibverbs.lookUp("_ibv_query_gid_table") === 0
    ? -1
    : c.ibv_query_gid_table(context, table, slotsOfAllPorts, 0);
  const gids = count < 0
    ? Array.from({ length: port.gidSlots }, (_, index) => queryGid(context, port, index, links))
    : Array.from({ length: count }, (_, i) => new c.ibv_gid_entry(table, i * size))
      .filter((entry) => entry.port_num === port.number).map((entry) => fromEntry(entry, links));
  return gids.filter((gid) => gid !== undefined);
}

/** @internal The best first: this namespace's, of the wanted family, not link-local, RoCE v2, in the lowest slot. */
export function rankGids(gids: readonly Gid[], family: Gid["family"]): Gid[] {
  const score = (gid: Gid): number =>
    (gid.interface === undefined ? 0 : 8) + (gid.family === family ? 4 : 0) + (gid.linkLocal ? 0 : 2) +
    (gid.type === "roce-v2" ? 1 : 0);
  return gids.toSorted((a, b) => score(b) - score(a) || a.index - b.index);
}

/** @internal The first of {@link rankGids}. */
export function chooseGid(gids: readonly Gid[], family: Gid["family"]): Gid | undefined {
  return rankGids(gids, family)[0];
}
