import * as c from "../../ffi/mod.ts";
import { type Path, toAddressAttributes, toPath } from "./address-handle.ts";
import { checkChoice, checkInteger, nameOf } from "../../util/check.ts";
import { readOptions } from "../../util/options.ts";
import type { Device } from "../device/device.ts";
import { mtuFromBytes, mtuToBytes, type Port } from "../device/port.ts";
import { REMOTE_ACCESS, type RemoteAccess, remoteAccessBits } from "../memory/registration.ts";

/** A queue pair's state: reset, initialised, ready to receive, ready to send, send queue drained or in error, failed. */
export type QueuePairState = "reset" | "init" | "rtr" | "rts" | "sqd" | "sqe" | "error";

/** The attributes of a queue pair (`ibv_qp_attr`). */
export interface QueuePairAttributes {
  /** Its state. */
  state: QueuePairState;
  /** What a peer may do at all. Each memory region narrows that further. */
  access: RemoteAccess;
  /** The slot of its partition key. */
  pkeyIndex: number;
  /** Its port. */
  port: number;
  /** The key that datagrams must carry to reach it. */
  queueKey: number;
  /** The path to its peer. */
  path: Path;
  /** The payload bytes of one packet. */
  mtu: number;
  /** The number of its peer. */
  remoteQpNumber: number;
  /** The sequence number of the next packet that it expects. */
  receivePsn: number;
  /** The sequence number of the next packet that it sends. */
  sendPsn: number;
  /** It resends after 4.096 microseconds times 2 to this power, from 1 to 31. 0 waits for ever. */
  ackTimeout: number;
  /** How often it resends, from 0 to 7. */
  retryCount: number;
  /** How often it resends to a peer with no receive posted, from 0 to 6. 7 means for ever. */
  rnrRetryCount: number;
  /** How long a peer that found no receive posted waits, from 1 (0.01 ms) through 12 (0.64 ms) to 31. 0 is 655 ms. */
  minRnrTimer: number;
  /** The reads and atomics that it has in flight. */
  readDepth: number;
  /** The reads and atomics of its peer that it serves at a time. */
  responderDepth: number;
  /** The alternate path, for when `path` fails, on cards that migrate paths. */
  alternatePath: Path & { ackTimeout?: number; pkeyIndex?: number };
  /** Where path migration stands. */
  migrationState: "migrated" | "rearm" | "armed";
  /** Whether the move to `"sqd"` raises an `SQ_DRAINED` event. */
  notifyDrained: boolean;
  /** The most that it sends, in kbit/s, on cards that pace packets. 0 is no limit. */
  rateLimit: number;
}

/** @internal */
export type AttributeName = keyof QueuePairAttributes;
/** @internal */
export type RawAttributes = c.Instance<typeof c.ibv_qp_attr>;

/** @internal */
export const STATES: Record<QueuePairState, number> = {
  reset: c.IBV_QPS_RESET,
  init: c.IBV_QPS_INIT,
  rtr: c.IBV_QPS_RTR,
  rts: c.IBV_QPS_RTS,
  sqd: c.IBV_QPS_SQD,
  sqe: c.IBV_QPS_SQE,
  error: c.IBV_QPS_ERR,
};

const MIGRATION_STATES = { migrated: c.IBV_MIG_MIGRATED, rearm: c.IBV_MIG_REARM, armed: c.IBV_MIG_ARMED };

interface Codec<T> {
  mask: number;
  /** The members of the C struct that the mask stands for. */
  fields: (keyof RawAttributes)[];
  read(raw: RawAttributes): T;
  write(raw: RawAttributes, value: T, context: { device: Device; name: string; port: Port }): void;
}

type NumericField = {
  [K in keyof RawAttributes]: RawAttributes[K] extends number ? K : never;
}[keyof RawAttributes];

function integer(
  mask: number,
  field: Exclude<NumericField, "address">,
  max: number | ((device: Device) => number),
): Codec<number> {
  return {
    mask,
    fields: [field],
    read: (raw) => raw[field],
    write(raw, value, { device, name }) {
      raw[field] = typeof max === "number"
        ? checkInteger(name, value, 0, max)
        : device.checkLimit(name, value, 0, max(device));
    },
  };
}

const CODECS: { [K in AttributeName]: Codec<QueuePairAttributes[K]> } = {
  state: {
    mask: c.IBV_QP_STATE,
    fields: ["qp_state"],
    read: (raw) => nameOf(STATES, raw.qp_state) ?? "error",
    write: (raw, state) => raw.qp_state = checkChoice("state", state, STATES),
  },
  access: {
    mask: c.IBV_QP_ACCESS_FLAGS,
    fields: ["qp_access_flags"],
    read: ({ qp_access_flags: bits }) => ({
      remoteRead: (bits & c.IBV_ACCESS_REMOTE_READ) !== 0,
      remoteWrite: (bits & c.IBV_ACCESS_REMOTE_WRITE) !== 0,
      remoteAtomic: (bits & c.IBV_ACCESS_REMOTE_ATOMIC) !== 0,
    }),
    write: (raw, access) =>
      raw.qp_access_flags = remoteAccessBits(readOptions("access", REMOTE_ACCESS, access)),
  },
  pkeyIndex: integer(c.IBV_QP_PKEY_INDEX, "pkey_index", 0xffff),
  port: {
    mask: c.IBV_QP_PORT,
    fields: ["port_num"],
    read: (raw) => raw.port_num,
    write: (raw, number, { device, port }) =>
      raw.port_num = number === port.number ? number : device.port(number).number,
  },
  queueKey: integer(c.IBV_QP_QKEY, "qkey", 0xffff_ffff),
  path: {
    mask: c.IBV_QP_AV,
    fields: ["ah_attr"],
    read: (raw) => toPath(raw.ah_attr),
    write: (raw, path, { device, port }) =>
      raw.ah_attr = toAddressAttributes(device, { ...path, port: path.port ?? port.number }, port),
  },
  mtu: {
    mask: c.IBV_QP_PATH_MTU,
    fields: ["path_mtu"],
    read: (raw) => mtuToBytes(raw.path_mtu),
    write: (raw, mtu) => raw.path_mtu = mtuFromBytes(mtu),
  },
  remoteQpNumber: integer(c.IBV_QP_DEST_QPN, "dest_qp_num", 0xff_ffff),
  receivePsn: integer(c.IBV_QP_RQ_PSN, "rq_psn", 0xff_ffff),
  sendPsn: integer(c.IBV_QP_SQ_PSN, "sq_psn", 0xff_ffff),
  ackTimeout: integer(c.IBV_QP_TIMEOUT, "timeout", 31),
  retryCount: integer(c.IBV_QP_RETRY_CNT, "retry_cnt", 7),
  rnrRetryCount: integer(c.IBV_QP_RNR_RETRY, "rnr_retry", 7),
  minRnrTimer: integer(c.IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", 31),
  readDepth: integer(c.IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", (device) => device.limits.readDepth),
  responderDepth: integer(
    c.IBV_QP_MAX_DEST_RD_ATOMIC,
    "max_dest_rd_atomic",
    (device) => device.limits.responderDepth,
  ),
  alternatePath: {
    mask: c.IBV_QP_ALT_PATH,
    fields: ["alt_ah_attr", "alt_port_num", "alt_timeout", "alt_pkey_index"],
    read: (raw) => ({
      ...toPath(raw.alt_ah_attr),
      ackTimeout: raw.alt_timeout,
      pkeyIndex: raw.alt_pkey_index,
    }),
    write(raw, { ackTimeout = 14, pkeyIndex = 0, ...path }, { device, port }) {
      raw.alt_ah_attr = toAddressAttributes(device, { ...path, port: path.port ?? port.number }, port);
      raw.alt_port_num = raw.alt_ah_attr.port_num;
      raw.alt_timeout = checkInteger("ackTimeout", ackTimeout, 0, 31);
      raw.alt_pkey_index = checkInteger("pkeyIndex", pkeyIndex, 0, 0xffff);
    },
  },
  migrationState: {
    mask: c.IBV_QP_PATH_MIG_STATE,
    fields: ["path_mig_state"],
    read: (raw) => nameOf(MIGRATION_STATES, raw.path_mig_state) ?? "migrated",
    write: (raw, state) => raw.path_mig_state = checkChoice("migrationState", state, MIGRATION_STATES),
  },
  notifyDrained: {
    mask: c.IBV_QP_EN_SQD_ASYNC_NOTIFY,
    fields: ["en_sqd_async_notify"],
    read: (raw) => raw.en_sqd_async_notify !== 0,
    write: (raw, notify) => raw.en_sqd_async_notify = notify ? 1 : 0,
  },
  rateLimit: integer(c.IBV_QP_RATE_LIMIT, "rate_limit", 0xffff_ffff),
};

/** @internal Checks attributes and writes them as the C struct and its mask. `port` is the queue pair's. */
export function encodeAttributes(
  attributes: Partial<QueuePairAttributes>,
  { device, port }: { device: Device; port: Port },
): { raw: RawAttributes; mask: number } {
  const raw = new c.ibv_qp_attr();
  let mask = 0;
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined) continue;
    const codec = checkChoice<Codec<unknown>>("An attribute", name, CODECS);
    codec.write(raw, value, { device, name, port });
    mask |= codec.mask;
  }
  return { raw, mask };
}

/** @internal The mask that asks `ibv_query_qp` for everything. Providers refuse it with the rate limit in it. */
export const QUERY_MASK: number = (c.IBV_QP_DEST_QPN << 1) - 1;

/** @internal What a provider with the quirk `narrowQuery` can be asked for. */
export const NARROW_QUERY_MASK: number = c.IBV_QP_STATE | c.IBV_QP_PKEY_INDEX | c.IBV_QP_PORT |
  c.IBV_QP_QKEY |
  c.IBV_QP_SQ_PSN;

/** @internal */
export function decodeAttributes(raw: RawAttributes): QueuePairAttributes {
  const entries = Object.entries(CODECS).map(([name, codec]) => [name, codec.read(raw)]);
  return Object.fromEntries(entries) as QueuePairAttributes;
}

/** @internal The attributes that changes leave behind, each of which is a mask and its struct. */
export function mergeChanges(changes: Iterable<[number, RawAttributes]>): RawAttributes {
  const merged = new c.ibv_qp_attr();
  for (const [mask, raw] of changes) {
    const fields = Object.values(CODECS).flatMap((codec) => (codec.mask & mask) === 0 ? [] : codec.fields);
    for (const field of fields) Object.assign(merged, { [field]: raw[field] });
  }
  return merged;
}
