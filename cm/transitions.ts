import { IBV_ACCESS_REMOTE_ATOMIC } from "../ffi/verbs/device-constants.ts";
import { checkInstance } from "../util/check.ts";
import { RdmaError } from "../util/error.ts";
import { integer, optional, readOptions, type ShapeOf } from "../util/options.ts";
import { mtuToBytes } from "../verbs/device/port.ts";
import { QueuePair } from "../verbs/queue-pair/queue-pair.ts";
import { formatAddress } from "./address.ts";
import type { CmId } from "./id.ts";
import { encodeMtuRefusal, mtuCause } from "./mtu.ts";

/** What to change in the attributes that the connection manager worked out. */
export interface CmBringUpOptions {
  /** Serves at most this many reads and atomics at once. A server gives `accept` the same number. */
  responderResources?: number;
  /** Has at most this many reads and atomics in flight. A server gives `accept` the same number. */
  initiatorDepth?: number;
  /** How long a peer that finds no receive posted waits. The default is 12, which is 0.64 ms. */
  minRnrTimer?: number;
  /** Resends after 4.096 microseconds times 2 to this power, in place of the time that the route gives. */
  ackTimeout?: number;
  /** The InfiniBand service level, in place of the one that the route has. */
  serviceLevel?: number;
}

const OPTIONS = {
  responderResources: optional(integer(0, 255), 255),
  initiatorDepth: optional(integer(0, 255), 255),
  // The connection manager's own value, 0, would cost every late receive 655 ms.
  minRnrTimer: optional(integer(0, 31), 12),
  ackTimeout: optional(integer(0, 31)),
  serviceLevel: optional(integer(0, 15)),
} satisfies ShapeOf<CmBringUpOptions>;

/** Rejects a request whose packets would not fit through the port, and throws. */
function refuseLargerMtu(id: CmId, qp: QueuePair): void {
  const asked = mtuToBytes(id.initialAttributes("rtr").attributes.path_mtu);
  const allowed = qp.pd.device.port(id.portNumber).mtu;
  if (asked <= allowed) return;
  id.reject({ privateData: encodeMtuRefusal(asked, allowed) });
  throw new RdmaError(`Cannot accept ${formatAddress(id.remoteAddr!)}: ${mtuCause(asked, allowed)}`, {
    code: "EMSGSIZE",
    operation: "rdma_accept",
  });
}

/** @internal */
export function bringUp(
  id: CmId,
  qp: QueuePair,
  { given, serving }: { given: CmBringUpOptions; serving: boolean },
): void {
  const { device } = checkInstance("qp", qp, QueuePair).pd;
  const { minRnrTimer, ackTimeout, serviceLevel, ...depths } = readOptions("bringUp", OPTIONS, given);
  const serves = Math.min(depths.responderResources, device.limits.responderDepth);
  const issues = Math.min(depths.initiatorDepth, device.limits.readDepth);
  if (qp.type !== "rc") throw new TypeError(`bringUp needs an "rc" queue pair, not "${qp.type}"`);
  if (device.name !== id.deviceName) {
    throw new TypeError(`The queue pair is on ${device.name}, but this id is on ${id.deviceName}`);
  }
  // An iWARP driver moves the queue pair by itself.
  if (id.transport === "iwarp") return;
  if (serving) refuseLargerMtu(id, qp);
  // INIT comes again because only now does it carry the rights of remote access.
  for (const state of ["init", "rtr", "rts"] as const) {
    const { attributes, mask } = id.initialAttributes(state);
    if (!device.capabilities.atomics) attributes.qp_access_flags &= ~IBV_ACCESS_REMOTE_ATOMIC;
    attributes.max_dest_rd_atomic = Math.min(attributes.max_dest_rd_atomic, serves);
    attributes.max_rd_atomic = Math.min(attributes.max_rd_atomic, issues);
    attributes.min_rnr_timer = minRnrTimer;
    if (device.quirks.sevenRetriesAreEndless) attributes.retry_cnt = Math.min(attributes.retry_cnt, 6);
    if (ackTimeout !== undefined) attributes.timeout = ackTimeout;
    if (serviceLevel !== undefined) attributes.ah_attr.sl = serviceLevel;
    qp.apply(attributes, mask);
  }
}
