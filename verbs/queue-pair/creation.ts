import * as c from "../../ffi/mod.ts";
import { Errno, errno, systemError } from "../../ffi/runtime/errno.ts";
import { createSrdQp } from "../../ffi/verbs/efa.ts";
import { createQpWithoutScatter, isMlx5 } from "../../ffi/verbs/mlx5.ts";
import {
  boolean,
  instance,
  integer,
  oneOf,
  optional,
  readOptions,
  type ShapeOf,
} from "../../util/options.ts";
import { CompletionQueue } from "../completion/completion-queue.ts";
import type { Device, GidOptions } from "../device/device.ts";
import { explainOutOfMemory } from "../device/diagnosis.ts";
import { GID } from "../device/gid.ts";
import type { Port } from "../device/port.ts";
import { queueBytes } from "../memory/locked.ts";
import type { ProtectionDomain } from "../memory/protection-domain.ts";
import { SharedReceiveQueue } from "./shared-receive-queue.ts";

/** Reliable connected, unreliable connected, unreliable datagram, EFA's reliable datagram, or raw Ethernet packets. */
export type QueuePairType = "rc" | "uc" | "ud" | "srd" | "raw";

/** Options of {@link ProtectionDomain.createQueuePair}. */
export interface QueuePairOptions extends GidOptions {
  /** Its transport. The default is `"rc"`. */
  type?: QueuePairType;
  /** Where its work requests complete. */
  cq: CompletionQueue;
  /** Where its receives complete, if not in `cq`. */
  receiveCq?: CompletionQueue;
  /** Where it takes its receives from, if not from a queue of its own. */
  srq?: SharedReceiveQueue;
  /** The work requests that its send queue can hold. The default is 128. */
  sendDepth?: number;
  /** The work requests that its receive queue can hold. The default is 128. */
  receiveDepth?: number;
  /** The scatter-gather elements of one send. The default is 1. */
  sendSegments?: number;
  /** The scatter-gather elements of one receive. The default is 1. */
  receiveSegments?: number;
  /** The bytes that a send may carry inline. The default is 64. A card may grant fewer: see `qp.inlineSize`. */
  inlineSize?: number;
  /**
   * Lets a ConnectX deliver a message of up to 32 bytes inside its completion, which is quicker. The processor then
   * copies it, so receives cannot use foreign memory. It has no effect with `srq`. The default is false.
   */
  inlineReceives?: boolean;
  /** The reads and atomics in flight that it offers a peer. The default is 16, or the card's limit if that is less. */
  readDepth?: number;
  /** The key that datagrams must carry to reach it. The default is 0x11111111, and on SRD a random one. */
  queueKey?: number;
  /** How often SRD resends to a peer with no receive posted. The default is 7, which means for ever. */
  rnrRetryCount?: number;
  /** The slot of its partition key. The default is 0. */
  pkeyIndex?: number;
}

const QUEUE_PAIR_TYPES: Record<QueuePairType, number> = {
  rc: c.IBV_QPT_RC,
  uc: c.IBV_QPT_UC,
  ud: c.IBV_QPT_UD,
  srd: c.IBV_QPT_DRIVER,
  raw: c.IBV_QPT_RAW_PACKET,
};

/** @internal The options, checked and with their defaults. */
export interface QueuePairSettings extends Omit<GidOptions, "port"> {
  type: QueuePairType;
  cq: CompletionQueue;
  receiveCq: CompletionQueue;
  srq: SharedReceiveQueue | undefined;
  port: Port;
  readDepth: number;
  queueKey: number;
  rnrRetryCount?: number;
  pkeyIndex: number;
  capacity: c.Instance<typeof c.ibv_qp_cap>;
  /** Whether the provider copies short messages out of their completions. Undefined if it never would. */
  scatter: "on" | "off" | undefined;
}

const OPTIONS = {
  ...GID,
  type: optional(oneOf("rc", "uc", "ud", "srd", "raw"), "rc"),
  cq: instance<CompletionQueue>(CompletionQueue),
  receiveCq: optional(instance<CompletionQueue>(CompletionQueue)),
  srq: optional(instance<SharedReceiveQueue>(SharedReceiveQueue)),
  sendDepth: optional(integer(0), 128),
  receiveDepth: optional(integer(0), 128),
  sendSegments: optional(integer(0), 1),
  receiveSegments: optional(integer(0), 1),
  inlineSize: optional(integer(0, 65536)),
  inlineReceives: optional(boolean),
  readDepth: optional(integer(0)),
  queueKey: optional(integer(0, 0xffff_ffff)),
  rnrRetryCount: optional(integer(0, 7)),
  pkeyIndex: optional(integer(0, 0xffff), 0),
} satisfies ShapeOf<QueuePairOptions>;

/** Verbs cannot be asked for the inline limit, so creation tries the limits of known cards in turn. */
const INLINE_SIZES = [512, 256, 216, 128, 96, 64, 48, 32, 0];

/** @internal */
export function resolveOptions(pd: ProtectionDomain, given: QueuePairOptions): QueuePairSettings {
  pd.assertOpen();
  const options = readOptions("createQueuePair", OPTIONS, given);
  const { device } = pd;
  const { limits } = device;
  const { type, cq, receiveCq = cq, srq, gidIndex, family } = options;
  for (const [name, queue] of Object.entries({ cq, receiveCq })) {
    if (queue.device !== device) throw new TypeError(`${name} belongs to another device`);
  }
  if (srq !== undefined) pd.checkMember<SharedReceiveQueue>("srq", srq, SharedReceiveQueue);
  if (type === "srd") device.require("srd", "an SRD queue pair", "ibv_create_qp");
  else if (options.rnrRetryCount !== undefined) {
    throw new TypeError("rnrRetryCount is for SRD. On RC, give it to connect");
  }
  // EFA reuses the numbers of queue pairs at once, and only the key keeps an old peer's requests from a new one.
  const { queueKey = type === "srd" ? crypto.getRandomValues(new Uint32Array(1))[0] >>> 1 : 0x1111_1111 } =
    options;
  const port = device.port(options.port);
  if (gidIndex !== undefined || family !== undefined) device.gid({ port: port.number, gidIndex, family });
  const capacity = new c.ibv_qp_cap();
  capacity.max_send_wr = device.checkLimit("sendDepth", options.sendDepth, 0, limits.queueDepth);
  capacity.max_send_sge = device.checkLimit("sendSegments", options.sendSegments, 0, limits.segments);
  if (srq === undefined) {
    capacity.max_recv_wr = device.checkLimit("receiveDepth", options.receiveDepth, 0, limits.queueDepth);
    capacity.max_recv_sge = device.checkLimit("receiveSegments", options.receiveSegments, 0, limits.segments);
  }
  if (device.quirks.narrowElements) {
    for (const name of ["max_send_sge", "max_recv_wr", "max_recv_sge"] as const) capacity[name] ||= 1;
  }
  const { inlineSize = options.sendDepth && 64 } = options;
  capacity.max_inline_data = Math.min(inlineSize, device.srd?.inlineSize ?? Infinity);
  const mostReads = Math.min(limits.readDepth, limits.responderDepth);
  const { readDepth = Math.min(16, mostReads) } = options;
  device.checkLimit("readDepth", readDepth, 0, mostReads);
  const scatters = device.quirks.copiesShortReceives && (type === "rc" || type === "uc") &&
    isMlx5(device.handle);
  const scatter = !scatters ? undefined : options.inlineReceives && srq === undefined ? "on" : "off";
  return { ...options, receiveCq, port, readDepth, queueKey, capacity, scatter };
}

/** @internal What the two queues of a queue pair pin. A send takes 36 bytes of headers, and then its data or elements. */
export function lockedBytesOf(device: Device, capacity: QueuePairSettings["capacity"]): number {
  const sendSize = 36 + Math.max(capacity.max_inline_data, capacity.max_send_sge * c.ibv_sge.size);
  return queueBytes(device, capacity.max_send_wr, sendSize) +
    queueBytes(device, capacity.max_recv_wr, capacity.max_recv_sge * c.ibv_sge.size);
}

/** @internal Calls `ibv_create_qp`, and leaves what the card granted in `settings.capacity`. */
export function createQueuePair(pd: ProtectionDomain, settings: QueuePairSettings): number {
  const { type, capacity } = settings;
  const init = new c.ibv_qp_init_attr();
  init.qp_type = QUEUE_PAIR_TYPES[type];
  init.send_cq = settings.cq.handle;
  init.recv_cq = settings.receiveCq.handle;
  init.srq = settings.srq?.handle ?? 0;
  const wanted = capacity.max_inline_data;
  let code = 0;
  for (const size of [wanted, ...INLINE_SIZES.filter((size) => size < wanted)]) {
    init.cap = capacity;
    init.cap.max_inline_data = size;
    const handle = type === "srd"
      ? createSrdQp(pd.handle, init, pd.device.srd!)
      : settings.scatter === "off"
      ? createQpWithoutScatter(pd.device.handle, pd.handle, init)
      : c.ibv_create_qp(pd.handle, init);
    if (handle !== 0) {
      settings.capacity = init.cap;
      return handle;
    }
    // bnxt_re refuses what is past its limits without an errno.
    code = errno() || Errno.EINVAL;
    if (code !== Errno.EINVAL && code !== Errno.ENOMEM) break;
  }
  const name = type === "raw" ? "raw packet" : type.toUpperCase();
  const instead = pd.device.quirks.hasSrd ? '. Use type: "srd" or "ud"' : "";
  throw systemError(code, {
    operation: "ibv_create_qp",
    action: `create a queue pair of type ${name}`,
    causes: {
      ENOMEM: explainOutOfMemory(),
      EOPNOTSUPP: `${pd.device.name} does not support ${name} queue pairs${instead}`,
      EINVAL: `${pd.device.name} does not support that type, or these depths and segments together`,
      EPERM: type === "raw"
        ? 'that needs CAP_NET_RAW. Run as root, or with "--cap-add NET_RAW" in a container'
        : undefined,
    },
  });
}
