import { RdmaError } from "../../util/error.ts";

const REQUEST_REFUSED = "The peer's queue pair has failed with it";

/** Name and explanation of each `enum ibv_wc_status`, in order. */
const STATUSES: [code: string, cause: string][] = [
  ["SUCCESS", ""],
  [
    "LOC_LEN_ERR",
    "a message was longer than its receive buffer or than the port allows. Post larger receives",
  ],
  ["LOC_QP_OP_ERR", "the request does not suit this queue pair. Check its opcode and its number of segments"],
  ["LOC_EEC_OP_ERR", "the request does not suit this end-to-end context"],
  ["LOC_PROT_ERR", "the card may not use the local memory. Keep a region open until its requests complete"],
  [
    "WR_FLUSH_ERR",
    "it was flushed, because the queue pair has failed or disconnected. Look at the first failure",
  ],
  [
    "MW_BIND_ERR",
    "the window could not be bound. One of type 2 must be invalidated before it is bound again",
  ],
  ["BAD_RESP_ERR", "the peer sent an unexpected response"],
  ["LOC_ACCESS_ERR", "the peer's write with immediate data named memory that it may not write"],
  [
    "REM_INV_REQ_ERR",
    "the peer refused it: the message is longer than the peer's receive buffers, the operation is not enabled " +
    `there, or the two ends disagree on the MTU or the read depth. ${REQUEST_REFUSED}`,
  ],
  [
    "REM_ACCESS_ERR",
    "the peer refused access: the key is wrong or no longer valid, the range is outside its region, or the region " +
    "lacks remoteRead, remoteWrite or remoteAtomic",
  ],
  [
    "REM_OP_ERR",
    `the peer could not carry it out, as when its process is ending, or its receive buffer is closed or too small. ${REQUEST_REFUSED}`,
  ],
  [
    "RETRY_EXC_ERR",
    "the peer does not answer. It has gone or closed its queue pair, the network is down or has a smaller MTU, " +
    "or the two ends were connected with the wrong endpoints or GIDs",
  ],
  [
    "RNR_RETRY_EXC_ERR",
    "the peer had no receive posted. Post receives earlier, or connect with rnrRetryCount 7 to wait for them",
  ],
  ["LOC_RDD_VIOL_ERR", "the reliable datagram domain does not match"],
  ["REM_INV_RD_REQ_ERR", "the peer refused the reliable datagram"],
  ["REM_ABORT_ERR", "the peer aborted it"],
  ["INV_EECN_ERR", "the end-to-end context number is invalid"],
  ["INV_EEC_STATE_ERR", "the end-to-end context is in the wrong state"],
  ["FATAL_ERR", 'the card has failed. Look at "dmesg"'],
  ["RESP_TIMEOUT_ERR", "the peer's response timed out"],
  ["GENERAL_ERR", 'the card gave no reason. Look at "dmesg"'],
  ["TM_ERR", "tag matching failed"],
  ["TM_RNDV_INCOMPLETE", "the card left the rendezvous to software"],
];

/** By EFA's vendor error, since the status for one differs between releases of libefa. The queue pair goes on. */
const EFA_ERRORS: Record<number, [code: string, cause: string]> = {
  7: STATUSES[10],
  9: ["RETRY_EXC_ERR", "the peer has no such queue pair. It has closed, or qpNumber or queueKey is wrong"],
  10: [
    "RNR_RETRY_EXC_ERR",
    "the peer had no receive posted. Post receives earlier, or leave rnrRetryCount at 7",
  ],
  11: ["REM_INV_REQ_ERR", "the message is longer than the peer's receive buffer"],
  13: ["RETRY_EXC_ERR", "the peer has stopped answering. Its host or the network is down"],
  14: [
    "REM_OP_ERR",
    "the peer has no address handle for this device. The target of a read or a write must create one",
  ],
  15: [
    "RETRY_EXC_ERR",
    "the peer has never answered. Check its GID, that both are in one availability zone, and that their security " +
    "group allows all traffic to and from itself",
  ],
};

/** @internal The error for a failed completion. `what` is the request, such as `"Request 7"`. */
export function completionError(
  status: number,
  what: string,
  { vendorError, efa }: { vendorError: number; efa?: boolean },
): RdmaError {
  const [code, cause] = (efa ? EFA_ERRORS[vendorError] : undefined) ?? STATUSES[status] ??
    ["GENERAL_ERR", `the card reported status ${status}`];
  const vendor = vendorError === 0 ? "" : `, vendor error 0x${vendorError.toString(16)}`;
  return new RdmaError(`${what} failed (${code}${vendor}): ${cause}`, { code, operation: "ibv_poll_cq" });
}
