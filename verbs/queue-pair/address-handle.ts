import * as c from "../../ffi/mod.ts";
import { checkCreated, checkReleased } from "../../ffi/runtime/errno.ts";
import { checkInstance } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import { integer, optional, readOptions, type ShapeOf, unchecked } from "../../util/options.ts";
import { formatIpv6 } from "../../util/ip-text.ts";
import { CompletionQueue } from "../completion/completion-queue.ts";
import type { Device, GidOptions } from "../device/device.ts";
import { familyOf, GID, parseGid } from "../device/gid.ts";
import type { Port } from "../device/port.ts";
import type { ProtectionDomain } from "../memory/protection-domain.ts";
import { Resource } from "../resource.ts";
import { invalidateAll } from "../work-request/validation-cache.ts";

/** How packets travel, apart from their two ends. */
export interface RouteOptions {
  /** The InfiniBand service level, from 0 to 15. */
  serviceLevel?: number;
  /** The IP type-of-service byte on RoCE v2, and the traffic class on InfiniBand. */
  tos?: number;
  /** The number of routers that a packet may cross. The default is 64. */
  hopLimit?: number;
  /** The 20-bit flow label. */
  flowLabel?: number;
}

/** The path to a remote port. An `Endpoint` will do. */
export interface Path extends GidOptions, RouteOptions {
  /** The remote GID. Ethernet needs it; InfiniBand does only across subnets and for multicast. */
  gid?: string;
  /** The remote LID, on InfiniBand. */
  lid?: number;
}

/** @internal */
export const ROUTE = {
  serviceLevel: optional(integer(0, 15), 0),
  tos: optional(integer(0, 255), 0),
  hopLimit: optional(integer(0, 255), 64),
  flowLabel: optional(integer(0, c.IB_GRH_FLOWLABEL_MASK), 0),
} satisfies ShapeOf<RouteOptions>;

/** An endpoint will do as a path, and so will what the connection manager says of a datagram's peer. */
const BESIDE_PATH = ["version", "qpNumber", "psn", "mtu", "readDepth", "queueKey", "addressAttributes"];

const PATH = {
  ...Object.fromEntries(BESIDE_PATH.map((name) => [name, unchecked()])),
  ...GID,
  ...ROUTE,
  gid: unchecked<string | undefined>(),
  lid: optional(integer(0, 0xffff), 0),
};

/** A datagram that was received, as the way back to its sender. */
export interface ReceivedFrom {
  /** The queue that was polled. */
  cq: CompletionQueue;
  /** The completion's index in that poll. */
  index: number;
  /** The first 40 bytes of the receive buffer, where the card puts the routing header. */
  header: Uint8Array;
  /** The port that it came in on. The default is the first active one. */
  port?: number;
}

/** @internal */
export type AddressAttributes = c.Instance<typeof c.ibv_ah_attr>;

/** @internal The bytes that a datagram's receive buffer needs in front of the payload. */
export const ROUTING_HEADER_LENGTH = 40;

const UDP = 17;

/** @internal Checks a path and fills in what it leaves to choice. `known` spares a query if it is the path's port. */
export function toAddressAttributes(device: Device, given: Path, known?: Port): AddressAttributes {
  const path = readOptions("a path", PATH, given);
  const { lid } = path;
  const port = known !== undefined && known.number === path.port ? known : device.port(path.port);
  const attr = new c.ibv_ah_attr();
  attr.port_num = port.number;
  attr.dlid = lid;
  attr.sl = path.serviceLevel;
  const { grh } = attr;
  grh.traffic_class = path.tos;
  grh.hop_limit = path.hopLimit;
  grh.flow_label = path.flowLabel;
  const remote = parseGid("gid", path.gid ?? "::");
  const lacks = (name: string): TypeError =>
    new TypeError(`${device.name} port ${port.number} needs the peer's ${name}, and it has given none`);
  // The card would accept LID 0, and then every packet would vanish.
  if (lid === 0 && port.linkLayer === "infiniband" && device.transport === "infiniband") throw lacks("lid");
  if (remote.every((byte) => byte === 0)) {
    if (!port.needsGid && lid !== 0) return attr;
    throw lacks("gid");
  }
  const local = device.gid({
    port: port.number,
    gidIndex: path.gidIndex,
    family: path.family ?? familyOf(remote),
  });
  const sameSubnet = parseGid("gid", local.gid).subarray(0, 8).every((byte, i) => byte === remote[i]);
  if (!port.needsGid && lid !== 0 && sameSubnet && path.gidIndex === undefined) return attr;
  attr.is_global = 1;
  grh.dgid.raw = remote;
  grh.sgid_index = local.index;
  return attr;
}

/** @internal The reverse of {@link toAddressAttributes}. */
export function toPath(attr: AddressAttributes): Path {
  const { grh } = attr;
  const local = { port: attr.port_num, lid: attr.dlid, serviceLevel: attr.sl };
  if (attr.is_global === 0) return local;
  const route = { tos: grh.traffic_class, hopLimit: grh.hop_limit, flowLabel: grh.flow_label };
  return { ...local, ...route, gid: formatIpv6(grh.dgid.raw), gidIndex: grh.sgid_index };
}

/** @internal The way back to a datagram's sender (`ibv_init_ah_from_wc`). */
export function toReplyAttributes(pd: ProtectionDomain, from: ReceivedFrom): AddressAttributes {
  const cq = checkInstance<CompletionQueue>("cq", from.cq, CompletionQueue);
  if (cq.device !== pd.device) throw new TypeError("cq belongs to another device");
  cq.check(from.index);
  if (cq.opcode(from.index) !== "receive") throw new TypeError(`Completion ${from.index} is not a receive`);
  const header = checkInstance<Uint8Array>("header", from.header, Uint8Array).slice(0, ROUTING_HEADER_LENGTH);
  if (header.length < ROUTING_HEADER_LENGTH) {
    throw new RangeError(`header must have ${ROUTING_HEADER_LENGTH} bytes, not ${header.length}`);
  }
  if (pd.device.quirks.hasSrd) {
    throw new RdmaError(
      `Cannot find the sender: ${pd.device.name} writes no routing header. Have the sender put its GID in the message`,
      { code: "EOPNOTSUPP", operation: "ibv_init_ah_from_wc" },
    );
  }
  const attr = new c.ibv_ah_attr();
  const port = pd.device.port(from.port).number;
  const completion = cq.raw(from.index);
  if (c.ibv_init_ah_from_wc(pd.device.handle, port, completion, header, attr) === 0) return attr;
  // libibverbs looks for the datagram's destination among the port's GIDs, where no group is.
  const gid = multicastSender(header);
  if (gid !== undefined) {
    return toAddressAttributes(pd.device, { port, gid, lid: completion.slid, serviceLevel: completion.sl });
  }
  throw new RdmaError(
    `Cannot find the sender: the routing header names no address of ${pd.device.name} port ${port}. ` +
      "Give the first 40 bytes of the buffer that the datagram landed in, and the port that it came in on",
    { code: "EINVAL", operation: "ibv_init_ah_from_wc" },
  );
}

/** The source of a header whose destination is a group. RoCE v2 puts an IPv4 header in the last 20 bytes. */
function multicastSender(header: Uint8Array): string | undefined {
  const ipv4 = header.subarray(20);
  if (ipv4[0] === 0x45 && ipv4[9] === UDP && ipv4[16] >> 4 === 14) return ipv4.subarray(12, 16).join(".");
  return header[0] >> 4 === 6 && header[24] === 0xff ? formatIpv6(header.subarray(8, 24)) : undefined;
}

/** @internal Why a peer's address could not be resolved, by errno name. */
export function unreachableCauses(advice: string): Record<string, string> {
  const text = `the peer's address does not resolve. ${advice}`;
  return { ETIMEDOUT: text, EHOSTUNREACH: text, ENETUNREACH: text, ENXIO: text, ENODATA: text };
}

/** An address handle (`ibv_ah`): the path to a remote port, in the form that a datagram's work request needs. */
export class AddressHandle extends Resource {
  /** The protection domain that it belongs to. */
  readonly pd: ProtectionDomain;
  /** Where it leads. */
  readonly path: Readonly<Path>;

  /** @internal */
  constructor(pd: ProtectionDomain, attr: AddressAttributes) {
    const path = toPath(attr);
    const handle = checkCreated(c.ibv_create_ah(pd.handle, attr), {
      operation: "ibv_create_ah",
      action: `create an address handle for ${path.gid ?? `LID ${path.lid}`}`,
      causes: unreachableCauses("Check that it answers a ping"),
    });
    super("address handle", handle, [pd]);
    this.pd = pd;
    this.path = Object.freeze(path);
  }

  /** @internal */
  protected release(handle: number): void {
    invalidateAll();
    checkReleased(c.ibv_destroy_ah(handle), "ibv_destroy_ah");
  }
}
