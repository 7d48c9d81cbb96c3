// What the two sides tell each other when they connect.
import { RDMA_MAX_INIT_DEPTH, RDMA_MAX_RESP_RES } from "../ffi/cm/constants.ts";
import { rdma_conn_param } from "../ffi/cm/structs.ts";
import { addressOf } from "../ffi/runtime/memory.ts";
import type { Instance } from "../ffi/runtime/struct.ts";
import { describe } from "../util/check.ts";
import { boolean, type Checked, integer, optional, type ShapeOf, unchecked } from "../util/options.ts";
import type { PortSpace } from "./address.ts";
import type { ConnectHeader } from "./connect-header.ts";

/** What goes with an accept or a connect: `struct rdma_conn_param`. */
export interface CmAcceptParameters {
  /** The number of your queue pair. Only a datagram lookup does without. */
  qpNumber?: number;
  /** Bytes for the peer, which gets them padded with zeros on InfiniBand and RoCE. */
  privateData?: ArrayBufferView | ArrayBuffer;
  /** How many of the peer's reads and atomics you serve at once. By default, the most that is possible. */
  responderResources?: number;
  /** How many reads and atomics you have in flight at once. By default, the most that is possible. */
  initiatorDepth?: number;
  /** How often both sides resend a packet that gets no answer, from 0 to the default, 7. The client decides. */
  retryCount?: number;
  /** How often the peer resends when you have no receive posted, from 0 to the default, 7, which is for ever. */
  rnrRetryCount?: number;
  /** Whether your card does end-to-end flow control. The default is true. */
  flowControl?: boolean;
  /** Whether your queue pair takes its receives from a shared queue. */
  srq?: boolean;
}

/** What goes with a connect. */
export interface CmConnectParameters extends CmAcceptParameters {
  /** Over an InfiniBand address, the header to send. By default it holds the two GIDs. */
  header?: ConnectHeader;
}

/** @internal */
export const PARAMETERS = {
  qpNumber: integer(0, 2 ** 24 - 1),
  privateData: unchecked(),
  responderResources: optional(integer(0, 255), RDMA_MAX_RESP_RES),
  initiatorDepth: optional(integer(0, 255), RDMA_MAX_INIT_DEPTH),
  retryCount: optional(integer(0, 7), 7),
  rnrRetryCount: optional(integer(0, 7), 7),
  flowControl: optional(boolean, true),
  srq: optional(boolean, false),
} satisfies ShapeOf<CmAcceptParameters>;

/** The most bytes of private data that each step carries. */
export interface PrivateDataLimits {
  /** With a connection request. */
  readonly connect: number;
  /** With its acceptance. */
  readonly accept: number;
  /** With its rejection. */
  readonly reject: number;
}

/** How a device makes connections. RoCE does it as InfiniBand does. */
export type CmTransport = "infiniband" | "iwarp";

/** @internal */
export function carriesDatagrams(portSpace: PortSpace): boolean {
  return portSpace === "udp" || portSpace === "ipoib";
}

/** @internal The connect header takes 36 bytes of a request in every family, so the family does not matter. */
export function privateDataLimits(transport: CmTransport, portSpace: PortSpace): PrivateDataLimits {
  // A header of 4 bytes shares an 8-bit length with the data.
  if (transport === "iwarp") return { connect: 251, accept: 251, reject: 251 };
  if (carriesDatagrams(portSpace)) return { connect: 180, accept: 136, reject: 136 };
  return { connect: 56, accept: 196, reject: 148 };
}

/** @internal The bytes of private data, if they fit the limit of this step. */
export function checkPrivateData(
  data: unknown,
  step: keyof PrivateDataLimits,
  limits: PrivateDataLimits,
): Uint8Array {
  if (data === undefined) return new Uint8Array(0);
  if (!ArrayBuffer.isView(data) && !(data instanceof ArrayBuffer)) {
    throw new TypeError(`privateData must be an ArrayBuffer or a view of one, not ${describe(data)}`);
  }
  if (data.byteLength > limits[step]) {
    throw new RangeError(
      `privateData is ${data.byteLength} bytes, but at most ${limits[step]} go with ${
        step === "accept" ? "an" : "a"
      } ${step} here. Send the rest as a message`,
    );
  }
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}

/** @internal The C struct. The private data follows it in the same buffer, which keeps both alive together. */
export function encodeParameters(
  parameters: Checked<typeof PARAMETERS>,
  data: readonly Uint8Array[],
): Instance<typeof rdma_conn_param> {
  const payload = data.flatMap((part) => [...part]);
  const buffer = new ArrayBuffer(rdma_conn_param.size + payload.length);
  const encoded = new rdma_conn_param(buffer);
  const tail = new Uint8Array(buffer, rdma_conn_param.size);
  tail.set(payload);
  encoded.qp_num = parameters.qpNumber;
  encoded.responder_resources = parameters.responderResources;
  encoded.initiator_depth = parameters.initiatorDepth;
  encoded.retry_count = parameters.retryCount;
  encoded.rnr_retry_count = parameters.rnrRetryCount;
  encoded.flow_control = Number(parameters.flowControl);
  encoded.srq = Number(parameters.srq);
  encoded.private_data = addressOf(tail);
  encoded.private_data_len = tail.length;
  return encoded;
}
