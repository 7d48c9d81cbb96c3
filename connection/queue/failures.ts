import * as c from "../../ffi/mod.ts";
import { connectionError, RdmaError } from "../../util/error.ts";
import { ignore } from "../../util/waiter.ts";
import type { CompletionQueue } from "../../verbs/completion/completion-queue.ts";
import type { DeviceEventType } from "../../verbs/device/async-events.ts";
import { RemoteRegion } from "../../verbs/memory/remote-region.ts";
import type { SendQueue } from "./send-queue.ts";
import type { WorkRequest } from "./work-request.ts";

const NAMES: Record<number, string> = {
  [c.IBV_WR_RDMA_WRITE]: "write",
  [c.IBV_WR_RDMA_WRITE_WITH_IMM]: "write",
  [c.IBV_WR_RDMA_READ]: "read",
  [c.IBV_WR_ATOMIC_FETCH_AND_ADD]: "fetchAdd",
  [c.IBV_WR_ATOMIC_CMP_AND_SWP]: "compareSwap",
};

const QUEUE_PAIR_FAULTS: Partial<Record<DeviceEventType, string>> = {
  QP_ACCESS_ERR: "The peer used a wrong key, or went beyond a region or its access rights",
  QP_REQ_ERR: "The peer sent an invalid request, such as an operation that is not enabled here",
  QP_FATAL: 'The card reported a fault of the queue pair. Look at "dmesg"',
};

/** @internal Where a probe writes to. The peer's card answers an empty write without looking at the key. */
export const NOWHERE: RemoteRegion = new RemoteRegion({ address: 0n, rkey: 0, length: 0 });

/** @internal A request as the subject of a sentence. */
export function describeRequest(request: WorkRequest | undefined): string {
  if (request === undefined) return "A request";
  // Only our own requests have no promise.
  if (request.reject === ignore) return "A keep-alive probe";
  return `A ${NAMES[request.opcode] ?? "send"} of ${request.length} bytes`;
}

/** @internal The error of a request that failed only because the connection did. */
export function consequenceOf(failure: RdmaError): RdmaError {
  return connectionError(failure.code, `The connection has failed. ${failure.message}`, failure);
}

/** @internal What to do about a sender that can outrun its receiver on iWARP. */
export const OUTRUN_REMEDY =
  "Raise the receiver's receives.count, or use sockets or rdmakit/rpc, which wait for room";

/** @internal The error of requests that an iWARP peer has left unanswered. It does not say why. */
export function unconfirmed(): RdmaError {
  return connectionError(
    "ECONNRESET",
    "The connection ended before the peer confirmed the request. The peer may have closed it. On iWARP a wrong key " +
      `also ends it, and so does a message that finds no free receive buffer, since nothing is retried. ${OUTRUN_REMEDY}`,
  );
}

/** @internal Whether a post was refused as some cards refuse all, from the moment that the peer begins to close. */
export function isRefusedPost(error: unknown): boolean {
  return error instanceof RdmaError && error.code === "EINVAL" && error.operation.startsWith("ibv_post");
}

/** @internal The failure that an asynchronous event of the queue pair stands for, if any. */
export function queuePairFault(type: DeviceEventType): RdmaError | undefined {
  const message = QUEUE_PAIR_FAULTS[type];
  return message === undefined ? undefined : connectionError(type, message);
}

/** @internal What is known of why a queue pair has stopped. A flush can come ahead of what explains it. */
export class FirstFailure {
  /** From a completion or a call, and the request that it is about. */
  error: RdmaError | undefined;
  culprit: WorkRequest | undefined;
  /** From an event of the queue pair. A completion, if there is one, says more. */
  fault: RdmaError | undefined;
  #sendFlushed = false;

  /** The best explanation that there is. */
  explain(): RdmaError {
    return this.error ?? this.fault ?? connectionError(
      "WR_FLUSH_ERR",
      "The queue pair has stopped, most likely because it refused a request of the peer, such as one with a wrong key",
    );
  }

  noteSend(cq: CompletionQueue, index: number, sends: SendQueue): void {
    const flushed = cq.status(index) === c.IBV_WC_WR_FLUSH_ERR;
    this.#sendFlushed ||= flushed;
    if (flushed || this.error !== undefined) return;
    // A failure vouches for the requests before it only if none of them was flushed.
    if (!this.#sendFlushed) this.culprit = sends.completeBefore(cq.id(index));
    this.error = cq.failureOf(index, describeRequest(this.culprit));
  }

  noteReceive(cq: CompletionQueue, index: number, size: number): void {
    const status = cq.status(index);
    if (status === c.IBV_WC_WR_FLUSH_ERR || this.error !== undefined) return;
    const error = cq.failureOf(index, "A receive");
    // Soft-RoCE reports a message that does not fit as a fault of the request or, on older kernels, of the receive.
    const tooLong = status === c.IBV_WC_LOC_LEN_ERR || status === c.IBV_WC_REM_INV_REQ_ERR ||
      (status === c.IBV_WC_LOC_QP_OP_ERR && cq.device.quirks.overflowIsOperationError);
    const message =
      `The peer sent a message longer than the receive buffers' ${size} bytes. Raise receives.size`;
    this.error = tooLong ? connectionError("LOC_LEN_ERR", message, error) : error;
  }
}
