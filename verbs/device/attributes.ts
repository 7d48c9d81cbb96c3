import * as c from "../../ffi/mod.ts";
import { readSystemFile } from "../../ffi/libc/system.ts";
import { checkResult } from "../../ffi/runtime/errno.ts";
import { querySrd, type SrdAttributes } from "../../ffi/verbs/efa.ts";
import type { DeviceInfo } from "./list.ts";
import { type Quirks, quirksOf } from "./quirks.ts";

/** The most that a device allows of each thing. */
export interface DeviceLimits {
  /** Bytes in one memory region. */
  readonly regionLength: number;
  /** Memory regions. */
  readonly regions: number;
  /** Protection domains. */
  readonly protectionDomains: number;
  /** Queue pairs. */
  readonly queuePairs: number;
  /** Outstanding work requests in one send or receive queue. */
  readonly queueDepth: number;
  /** Scatter-gather elements in one work request. */
  readonly segments: number;
  /** Scatter-gather elements in one read. */
  readonly readSegments: number;
  /** Bytes in one read or write on SRD. Other queue pairs have `qp.maxMessageLength` for those too. */
  readonly rdmaLength: number;
  /** Reads and atomics that one queue pair has in flight. */
  readonly readDepth: number;
  /** Reads that can be outstanding in one send queue, in flight or waiting. Only on MANA is it below `queueDepth`. */
  readonly postedReads: number;
  /** Reads and atomics of its peer that one queue pair serves at a time. */
  readonly responderDepth: number;
  /** Completion queues. */
  readonly completionQueues: number;
  /** Entries in one completion queue. */
  readonly completionDepth: number;
  /** Interrupt vectors that completion queues can be spread over. */
  readonly completionVectors: number;
  /** Shared receive queues. */
  readonly sharedReceiveQueues: number;
  /** Outstanding work requests in one shared receive queue. */
  readonly sharedReceiveDepth: number;
  /** Scatter-gather elements in one work request of a shared receive queue. */
  readonly sharedReceiveSegments: number;
  /** Memory windows. */
  readonly memoryWindows: number;
  /** Address handles. */
  readonly addressHandles: number;
  /** Multicast groups. */
  readonly multicastGroups: number;
}

/** What a device can do beyond sending and receiving. */
export interface DeviceCapabilities {
  /** RC queue pairs, and so the connection manager and connections. EFA has none. */
  readonly rc: boolean;
  /** SRD queue pairs, which EFA has. */
  readonly srd: boolean;
  /** Reads, which older EFA devices lack. */
  readonly reads: boolean;
  /** Writes, which on EFA need a recent device and rdma-core 46. */
  readonly writes: boolean;
  /** Immediate data on sends and writes. */
  readonly immediate: boolean;
  /** Immediate data on writes, which Intel's and Chelsio's iWARP have without that on sends. */
  readonly writeImmediate: boolean;
  /** A `fence` on a write. */
  readonly fencedWrites: boolean;
  /** Fetch-and-add and compare-and-swap. */
  readonly atomics: boolean;
  /** Sends that make no completion. */
  readonly unsignalled: boolean;
  /**
   * A write's bytes are in the peer's memory when it completes. Elsewhere its card or TCP may still hold them, and only
   * what follows on the same queue pair is sure to come after them.
   */
  readonly writesPlacedAtCompletion: boolean;
  /** A read may be posted behind a write or send that has not completed. On Soft-RoCE it can then lose its data. */
  readonly readBehindWrite: boolean;
  /** Memory that is registered with `readTarget` can be written by a peer that has its key, as on iWARP. */
  readonly readTargetsAreWritable: boolean;
  /** Memory windows of type 1. */
  readonly windowsType1: boolean;
  /** Memory windows of type 2. */
  readonly windowsType2: boolean;
  /** Memory regions whose pages are not pinned. */
  readonly onDemandPaging: boolean;
  /** Completion timestamps. */
  readonly timestamps: boolean;
  /** Shared receive queues. */
  readonly sharedReceiveQueues: boolean;
  /** Multicast. */
  readonly multicast: boolean;
  /** The `IBV_DEVICE_*` bits of `rdmakit/ffi`. */
  readonly flags: bigint;
}

/** Who made a device. */
export interface DeviceHardware {
  /** The vendor's id. */
  readonly vendorId: number;
  /** The vendor's number for the model. */
  readonly partId: number;
  /** The firmware's version. */
  readonly firmware: string;
  /** Whether it is a software device, Soft-RoCE or siw, rather than a card. */
  readonly software: boolean;
  /** The frequency of the clock behind `"device"` timestamps in kHz, or 0. */
  readonly clockKhz: number;
}

/** @internal All that `ibv_query_device_ex` tells. */
export interface DeviceAttributes {
  limits: DeviceLimits;
  capabilities: DeviceCapabilities;
  hardware: DeviceHardware;
  quirks: Readonly<Partial<Quirks>>;
  srd: SrdAttributes | undefined;
  portCount: number;
}

/** @internal */
export function queryDevice(context: number, info: DeviceInfo): DeviceAttributes {
  const extended = new c.ibv_device_attr_ex();
  checkResult(c.ibv_query_device_ex(context, null, extended), {
    operation: "ibv_query_device_ex",
    action: `query ${info.name}`,
  });
  const attr = extended.orig_attr;
  const flags = attr.device_cap_flags;
  // MANA's driver reports no vendor on older kernels.
  const vendorId = attr.vendor_id ||
    Number(readSystemFile(`/sys/class/infiniband/${info.name}/device/vendor`) ?? 0);
  const quirks = quirksOf(vendorId, info.transport);
  const rc = info.transport !== "other";
  const srd = quirks.hasSrd ? querySrd(context) : undefined;
  const limits: DeviceLimits = {
    regionLength: Math.min(Number(attr.max_mr_size), Number.MAX_SAFE_INTEGER),
    regions: attr.max_mr,
    protectionDomains: attr.max_pd,
    queuePairs: attr.max_qp,
    queueDepth: attr.max_qp_wr,
    segments: attr.max_sge,
    readSegments: attr.max_sge_rd || attr.max_sge,
    rdmaLength: srd?.rdmaLength ?? 0,
    readDepth: Math.min(attr.max_qp_init_rd_atom, 255),
    postedReads: Math.min(attr.max_qp_wr, quirks.holdsFewReads ? 128 : Infinity),
    responderDepth: Math.min(attr.max_qp_rd_atom, 255),
    completionQueues: attr.max_cq,
    completionDepth: attr.max_cqe,
    completionVectors: Math.max(1, c.ibv_context.at(context).num_comp_vectors),
    sharedReceiveQueues: attr.max_srq,
    sharedReceiveDepth: attr.max_srq_wr,
    sharedReceiveSegments: attr.max_srq_sge,
    memoryWindows: attr.max_mw,
    addressHandles: attr.max_ah,
    multicastGroups: attr.max_mcast_grp,
  };
  const immediate = info.transport !== "iwarp" || quirks.immediateOnIwarp === true;
  const writes = srd?.writes ?? rc;
  const capabilities: DeviceCapabilities = {
    rc,
    srd: srd !== undefined,
    reads: srd?.reads ?? rc,
    writes,
    // Verbs has no flag for these, so they go by what is known of the transport and the vendor.
    immediate,
    writeImmediate: writes && (immediate || quirks.writeImmediateOnIwarp === true),
    fencedWrites: !quirks.ignoresWriteFence,
    unsignalled: !quirks.signalledOnly,
    writesPlacedAtCompletion: quirks.placesBeforeAcknowledging === true,
    readBehindWrite: !quirks.acknowledgementsCompleteReads,
    readTargetsAreWritable: quirks.readsLandAsWrites === true,

    atomics: attr.atomic_cap !== c.IBV_ATOMIC_NONE,
    windowsType1: (flags & c.IBV_DEVICE_MEM_WINDOW) !== 0,
    windowsType2: (flags & (c.IBV_DEVICE_MEM_WINDOW_TYPE_2A | c.IBV_DEVICE_MEM_WINDOW_TYPE_2B)) !== 0,
    onDemandPaging: (extended.odp_caps.general_caps & BigInt(c.IBV_ODP_SUPPORT)) !== 0n,
    timestamps: extended.completion_timestamp_mask !== 0n,
    sharedReceiveQueues: attr.max_srq > 0,
    multicast: attr.max_mcast_grp > 0,
    flags: extended.device_cap_flags_ex | BigInt(flags),
  };
  const hardware: DeviceHardware = {
    vendorId,
    partId: attr.vendor_part_id,
    firmware: attr.fw_ver,
    software: quirks.software === true,
    clockKhz: Number(extended.hca_core_clock),
  };
  return {
    limits: Object.freeze(limits),
    capabilities: Object.freeze(capabilities),
    hardware: Object.freeze(hardware),
    quirks,
    srd,
    portCount: attr.phys_port_cnt,
  };
}
