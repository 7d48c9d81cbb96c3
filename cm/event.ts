// Events as plain objects, which hold nothing of the C event.
import type { rdma_cm_event } from "../ffi/cm/structs.ts";
import { wrapMemory } from "../ffi/runtime/memory.ts";
import type { Instance } from "../ffi/runtime/struct.ts";
import { ibv_ah_attr } from "../ffi/verbs/address-structs.ts";
import { formatIpv6 } from "../util/ip-text.ts";
import { CONNECT_HEADER_SIZE, type ConnectHeader, decodeConnectHeader } from "./connect-header.ts";
import type { CmId } from "./id.ts";
import { carriesDatagrams } from "./parameters.ts";

/** `enum rdma_cm_event_type`, without its prefix. `"UNKNOWN"` is one that a later kernel added. */
export type CmEventType =
  | "ADDR_RESOLVED"
  | "ADDR_ERROR"
  | "ROUTE_RESOLVED"
  | "ROUTE_ERROR"
  | "CONNECT_REQUEST"
  | "CONNECT_RESPONSE"
  | "CONNECT_ERROR"
  | "UNREACHABLE"
  | "REJECTED"
  | "ESTABLISHED"
  | "DISCONNECTED"
  | "DEVICE_REMOVAL"
  | "MULTICAST_JOIN"
  | "MULTICAST_ERROR"
  | "ADDR_CHANGE"
  | "TIMEWAIT_EXIT"
  | "UNKNOWN";

const TYPES: readonly CmEventType[] = [
  "ADDR_RESOLVED",
  "ADDR_ERROR",
  "ROUTE_RESOLVED",
  "ROUTE_ERROR",
  "CONNECT_REQUEST",
  "CONNECT_RESPONSE",
  "CONNECT_ERROR",
  "UNREACHABLE",
  "REJECTED",
  "ESTABLISHED",
  "DISCONNECTED",
  "DEVICE_REMOVAL",
  "MULTICAST_JOIN",
  "MULTICAST_ERROR",
  "ADDR_CHANGE",
  "TIMEWAIT_EXIT",
];

/** What the peer asked for in its request or response. The two depths are already turned to your side's view. */
export interface CmPeerParameters {
  /** The number of the peer's queue pair. */
  qpNumber: number;
  /** How many reads and atomics the peer wants you to serve at once. */
  responderResources: number;
  /** How many reads and atomics the peer serves at once. */
  initiatorDepth: number;
  /** In a request, how often a packet with no answer is resent. */
  retryCount: number;
  /** How often you resend when the peer has no receive posted. */
  rnrRetryCount: number;
  /** Whether the peer's card does end-to-end flow control. */
  flowControl: boolean;
  /** Whether the peer takes its receives from a shared queue. */
  srq: boolean;
}

/** Where to send datagrams for a peer or a multicast group: `struct rdma_ud_param`. */
export interface CmDatagramParameters {
  /** The attributes for an address handle. */
  addressAttributes: Instance<typeof ibv_ah_attr>;
  /** The GID of the peer or group. Attaching a queue pair to a group takes this and the LID. */
  gid: string;
  /** The LID of the peer or group, or 0 on RoCE. */
  lid: number;
  /** The queue pair to send to. */
  qpNumber: number;
  /** The queue key to send with. */
  queueKey: number;
}

/** Something that happened to an id: a copy of `struct rdma_cm_event`, which is already acknowledged. */
export interface CmEvent {
  /** What happened. */
  type: CmEventType;
  /** The id it happened to. For `"CONNECT_REQUEST"`, a new one that you must close. */
  id: CmId;
  /** 0, a negative errno, or the transport's reason for a rejection. */
  status: number;
  /** What the peer sent along. InfiniBand and RoCE pad it with zeros to the most that fits. */
  privateData: Uint8Array<ArrayBuffer>;
  /** In a request or response for a reliable connection, the peer's side of it. */
  parameters?: CmPeerParameters;
  /** After a datagram lookup or a multicast join, where to send. */
  datagram?: CmDatagramParameters;
  /** In a request over an InfiniBand address, the header that came before the private data. */
  header?: ConnectHeader;
}

/** @internal An event, and for a multicast event the context value of its join. */
export interface Delivery {
  event: CmEvent;
  group?: number;
}

/** @internal Copies everything out of a C event, so that it can be acknowledged. */
export function copyEvent(source: Instance<typeof rdma_cm_event>, id: CmId): Delivery {
  const { conn, ud } = source.param;
  const type = TYPES[source.event] ?? "UNKNOWN";
  const event: CmEvent = { type, id, status: source.status, privateData: new Uint8Array(0) };
  const datagrams = carriesDatagrams(id.portSpace);
  if (type === "MULTICAST_JOIN" || (type === "ESTABLISHED" && datagrams)) {
    const addressAttributes = new ibv_ah_attr(ud.ah_attr.bytes.slice().buffer);
    const gid = formatIpv6(addressAttributes.grh.dgid.raw);
    event.datagram = {
      addressAttributes,
      gid,
      lid: addressAttributes.dlid,
      qpNumber: ud.qp_num,
      queueKey: ud.qkey,
    };
  }
  // In these two the private data pointer is not a pointer.
  if (type === "MULTICAST_JOIN" || type === "MULTICAST_ERROR") return { event, group: ud.private_data };

  if (type !== "UNKNOWN" && conn.private_data !== 0) {
    event.privateData = new Uint8Array(wrapMemory(conn.private_data, conn.private_data_len)).slice();
  }
  // An iWARP client gets no CONNECT_RESPONSE, and learns the depths from ESTABLISHED.
  const answers = type === "CONNECT_RESPONSE" || (type === "ESTABLISHED" && id.transport === "iwarp");
  if (!datagrams && (type === "CONNECT_REQUEST" || answers)) {
    event.parameters = {
      qpNumber: conn.qp_num,
      responderResources: conn.responder_resources,
      initiatorDepth: conn.initiator_depth,
      retryCount: conn.retry_count,
      rnrRetryCount: conn.rnr_retry_count,
      flowControl: conn.flow_control !== 0,
      srq: conn.srq !== 0,
    };
  }
  // A C client may send no header over AF_IB, and then every byte is its own.
  const header = type === "CONNECT_REQUEST" && id.localAddr?.family === "ib" &&
    decodeConnectHeader(event.privateData);
  if (header) {
    event.header = header;
    event.privateData = event.privateData.slice(CONNECT_HEADER_SIZE);
  }
  return { event };
}
