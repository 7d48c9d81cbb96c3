// Where the data path's fields are, in 32-bit words: patching through an Int32Array is what keeps it close to C.
import { ibv_recv_wr, ibv_send_wr, ibv_sge, ibv_wc } from "./work-request-structs.ts";

function word(type: { offsetOf(path: string): number }, path: string): number {
  return type.offsetOf(path) / 4;
}

/** `ibv_send_wr`. Up to `segmentCount`, `ibv_recv_wr` is the same. */
export const REQUEST = {
  words: ibv_send_wr.size / 4,
  id: word(ibv_recv_wr, "wr_id"),
  next: word(ibv_recv_wr, "next"),
  segments: word(ibv_recv_wr, "sg_list"),
  segmentCount: word(ibv_recv_wr, "num_sge"),
  opcode: word(ibv_send_wr, "opcode"),
  flags: word(ibv_send_wr, "send_flags"),
  immediate: word(ibv_send_wr, "imm_data"),
  remoteAddress: word(ibv_send_wr, "wr.rdma.remote_addr"),
  remoteKey: word(ibv_send_wr, "wr.rdma.rkey"),
  compareOrAdd: word(ibv_send_wr, "wr.atomic.compare_add"),
  swap: word(ibv_send_wr, "wr.atomic.swap"),
  atomicKey: word(ibv_send_wr, "wr.atomic.rkey"),
  addressHandle: word(ibv_send_wr, "wr.ud.ah"),
  remoteQueuePair: word(ibv_send_wr, "wr.ud.remote_qpn"),
  queueKey: word(ibv_send_wr, "wr.ud.remote_qkey"),
} as const;

/** `ibv_sge` */
export const SEGMENT = {
  words: ibv_sge.size / 4,
  address: word(ibv_sge, "addr"),
  length: word(ibv_sge, "length"),
  key: word(ibv_sge, "lkey"),
} as const;

/** `ibv_wc` */
export const COMPLETION = {
  words: ibv_wc.size / 4,
  id: word(ibv_wc, "wr_id"),
  status: word(ibv_wc, "status"),
  opcode: word(ibv_wc, "opcode"),
  vendorError: word(ibv_wc, "vendor_err"),
  length: word(ibv_wc, "byte_len"),
  immediate: word(ibv_wc, "imm_data"),
  queuePair: word(ibv_wc, "qp_num"),
  sourceQueuePair: word(ibv_wc, "src_qp"),
  flags: word(ibv_wc, "wc_flags"),
  /** `pkey_index` in the low half, `slid` in the high half. */
  sourceLid: word(ibv_wc, "pkey_index"),
  /** `sl` in the low byte, `dlid_path_bits` in the next. */
  serviceLevel: word(ibv_wc, "sl"),
} as const;

/** Stores a whole number below 2^53, such as an address, in two words. */
export function storeWide(words: Int32Array, at: number, value: number): void {
  words[at] = value | 0;
  // Without the `| 0` Bun takes 20 times as long.
  words[at + 1] = (value / 0x1_0000_0000) | 0;
}

/** Reads what {@link storeWide} stored. */
export function loadWide(words: Int32Array, at: number): number {
  const low = words[at];
  const high = words[at + 1];
  return high === 0 && low >= 0 ? low : high * 0x1_0000_0000 + (low >>> 0);
}

/** How far into `length` bytes an offset can go, as a signed word, before their address's upper word changes. */
export function reachOf(low: number, length: number): number {
  return Math.min(length, 2 ** 31 - 2, 2 ** 32 - 1 - (low >>> 0)) | 0;
}
