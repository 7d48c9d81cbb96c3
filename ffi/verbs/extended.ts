// The inline functions of verbs.h for extended queue pairs and completion queues.
import type { Pointer } from "../runtime/call.ts";
import { ibv_cq_ex } from "./completion-structs.ts";
import { throughObject } from "./dispatch.ts";
import { ibv_qp_ex } from "./queue-pair-structs.ts";

/** `ibv_wr_atomic_cmp_swp`. Returns nothing. */
export const ibv_wr_atomic_cmp_swp: (
  qp: Pointer,
  rkey: number,
  remote_addr: bigint,
  compare: bigint,
  swap: bigint,
) => void = throughObject(ibv_qp_ex, "wr_atomic_cmp_swp", ["pointer", "u32", "u64", "u64", "u64"], "void");

/** `ibv_wr_atomic_fetch_add`. Returns nothing. */
export const ibv_wr_atomic_fetch_add: (qp: Pointer, rkey: number, remote_addr: bigint, add: bigint) => void =
  throughObject(ibv_qp_ex, "wr_atomic_fetch_add", ["pointer", "u32", "u64", "u64"], "void");

/** `ibv_wr_bind_mw`. Returns nothing. */
export const ibv_wr_bind_mw: (qp: Pointer, mw: Pointer, rkey: number, bind_info: Pointer) => void =
  throughObject(ibv_qp_ex, "wr_bind_mw", ["pointer", "pointer", "u32", "pointer"], "void");

/** `ibv_wr_local_inv`. Returns nothing. */
export const ibv_wr_local_inv: (qp: Pointer, invalidate_rkey: number) => void = throughObject(
  ibv_qp_ex,
  "wr_local_inv",
  ["pointer", "u32"],
  "void",
);

/** `ibv_wr_rdma_read`. Returns nothing. */
export const ibv_wr_rdma_read: (qp: Pointer, rkey: number, remote_addr: bigint) => void = throughObject(
  ibv_qp_ex,
  "wr_rdma_read",
  ["pointer", "u32", "u64"],
  "void",
);

/** `ibv_wr_rdma_write`. Returns nothing. */
export const ibv_wr_rdma_write: (qp: Pointer, rkey: number, remote_addr: bigint) => void = throughObject(
  ibv_qp_ex,
  "wr_rdma_write",
  ["pointer", "u32", "u64"],
  "void",
);

/** `ibv_wr_rdma_write_imm`. Returns nothing. */
export const ibv_wr_rdma_write_imm: (
  qp: Pointer,
  rkey: number,
  remote_addr: bigint,
  imm_data: number,
) => void = throughObject(ibv_qp_ex, "wr_rdma_write_imm", ["pointer", "u32", "u64", "be32"], "void");

/** `ibv_wr_send`. Returns nothing. */
export const ibv_wr_send: (qp: Pointer) => void = throughObject(ibv_qp_ex, "wr_send", ["pointer"], "void");

/** `ibv_wr_send_imm`. Returns nothing. */
export const ibv_wr_send_imm: (qp: Pointer, imm_data: number) => void = throughObject(
  ibv_qp_ex,
  "wr_send_imm",
  ["pointer", "be32"],
  "void",
);

/** `ibv_wr_send_inv`. Returns nothing. */
export const ibv_wr_send_inv: (qp: Pointer, invalidate_rkey: number) => void = throughObject(
  ibv_qp_ex,
  "wr_send_inv",
  ["pointer", "u32"],
  "void",
);

/** `ibv_wr_send_tso`. Returns nothing. */
export const ibv_wr_send_tso: (qp: Pointer, hdr: Pointer, hdr_sz: number, mss: number) => void =
  throughObject(ibv_qp_ex, "wr_send_tso", ["pointer", "pointer", "u16", "u16"], "void");

/** `ibv_wr_set_ud_addr`. Returns nothing. */
export const ibv_wr_set_ud_addr: (qp: Pointer, ah: Pointer, remote_qpn: number, remote_qkey: number) => void =
  throughObject(ibv_qp_ex, "wr_set_ud_addr", ["pointer", "pointer", "u32", "u32"], "void");

/** `ibv_wr_set_xrc_srqn`. Returns nothing. */
export const ibv_wr_set_xrc_srqn: (qp: Pointer, remote_srqn: number) => void = throughObject(
  ibv_qp_ex,
  "wr_set_xrc_srqn",
  ["pointer", "u32"],
  "void",
);

/** `ibv_wr_set_inline_data`. Returns nothing. */
export const ibv_wr_set_inline_data: (qp: Pointer, addr: Pointer, length: number) => void = throughObject(
  ibv_qp_ex,
  "wr_set_inline_data",
  ["pointer", "pointer", "size"],
  "void",
);

/** `ibv_wr_set_inline_data_list`. Returns nothing. */
export const ibv_wr_set_inline_data_list: (qp: Pointer, num_buf: number, buf_list: Pointer) => void =
  throughObject(ibv_qp_ex, "wr_set_inline_data_list", ["pointer", "size", "pointer"], "void");

/** `ibv_wr_set_sge`. Returns nothing. */
export const ibv_wr_set_sge: (qp: Pointer, lkey: number, addr: bigint, length: number) => void =
  throughObject(ibv_qp_ex, "wr_set_sge", ["pointer", "u32", "u64", "u32"], "void");

/** `ibv_wr_set_sge_list`. Returns nothing. */
export const ibv_wr_set_sge_list: (qp: Pointer, num_sge: number, sg_list: Pointer) => void = throughObject(
  ibv_qp_ex,
  "wr_set_sge_list",
  ["pointer", "size", "pointer"],
  "void",
);

/** `ibv_wr_start`. Returns nothing. */
export const ibv_wr_start: (qp: Pointer) => void = throughObject(ibv_qp_ex, "wr_start", ["pointer"], "void");

/** `ibv_wr_complete`. Returns 0 or an errno. */
export const ibv_wr_complete: (qp: Pointer) => number = throughObject(
  ibv_qp_ex,
  "wr_complete",
  ["pointer"],
  "i32",
);

/** `ibv_wr_abort`. Returns nothing. */
export const ibv_wr_abort: (qp: Pointer) => void = throughObject(ibv_qp_ex, "wr_abort", ["pointer"], "void");

/** `ibv_wr_atomic_write`. Returns nothing. */
export const ibv_wr_atomic_write: (
  qp: Pointer,
  rkey: number,
  remote_addr: bigint,
  atomic_wr: Pointer,
) => void = throughObject(ibv_qp_ex, "wr_atomic_write", ["pointer", "u32", "u64", "pointer"], "void");

/** `ibv_start_poll`. Returns 0, ENOENT when the queue is empty, or another errno. */
export const ibv_start_poll: (cq: Pointer, attr: Pointer) => number = throughObject(ibv_cq_ex, "start_poll", [
  "pointer",
  "pointer",
], "i32");

/** `ibv_next_poll`. Returns 0, ENOENT when the queue is empty, or another errno. */
export const ibv_next_poll: (cq: Pointer) => number = throughObject(
  ibv_cq_ex,
  "next_poll",
  ["pointer"],
  "i32",
);

/** `ibv_end_poll`. Returns nothing. */
export const ibv_end_poll: (cq: Pointer) => void = throughObject(ibv_cq_ex, "end_poll", ["pointer"], "void");

/** `ibv_wc_read_opcode`. Returns an `enum ibv_wc_opcode`. */
export const ibv_wc_read_opcode: (cq: Pointer) => number = throughObject(ibv_cq_ex, "read_opcode", [
  "pointer",
], "i32");

/** `ibv_wc_read_vendor_err`. Returns a `uint32_t`. */
export const ibv_wc_read_vendor_err: (cq: Pointer) => number = throughObject(ibv_cq_ex, "read_vendor_err", [
  "pointer",
], "u32");

/** `ibv_wc_read_byte_len`. Returns a `uint32_t`. */
export const ibv_wc_read_byte_len: (cq: Pointer) => number = throughObject(ibv_cq_ex, "read_byte_len", [
  "pointer",
], "u32");

/** `ibv_wc_read_imm_data`. Returns the data in host byte order. */
export const ibv_wc_read_imm_data: (cq: Pointer) => number = throughObject(ibv_cq_ex, "read_imm_data", [
  "pointer",
], "be32");

/** `ibv_wc_read_invalidated_rkey`. Returns a `uint32_t`. */
export const ibv_wc_read_invalidated_rkey: (cq: Pointer) => number = throughObject(
  ibv_cq_ex,
  "read_imm_data",
  ["pointer"],
  "u32",
);

/** `ibv_wc_read_qp_num`. Returns a `uint32_t`. */
export const ibv_wc_read_qp_num: (cq: Pointer) => number = throughObject(ibv_cq_ex, "read_qp_num", [
  "pointer",
], "u32");

/** `ibv_wc_read_src_qp`. Returns a `uint32_t`. */
export const ibv_wc_read_src_qp: (cq: Pointer) => number = throughObject(ibv_cq_ex, "read_src_qp", [
  "pointer",
], "u32");

/** `ibv_wc_read_wc_flags`. Returns an `unsigned int`. */
export const ibv_wc_read_wc_flags: (cq: Pointer) => number = throughObject(ibv_cq_ex, "read_wc_flags", [
  "pointer",
], "u32");

/** `ibv_wc_read_slid`. Returns a `uint32_t`. */
export const ibv_wc_read_slid: (cq: Pointer) => number = throughObject(
  ibv_cq_ex,
  "read_slid",
  ["pointer"],
  "u32",
);

/** `ibv_wc_read_sl`. Returns a `uint8_t`. */
export const ibv_wc_read_sl: (cq: Pointer) => number = throughObject(ibv_cq_ex, "read_sl", ["pointer"], "u8");

/** `ibv_wc_read_dlid_path_bits`. Returns a `uint8_t`. */
export const ibv_wc_read_dlid_path_bits: (cq: Pointer) => number = throughObject(
  ibv_cq_ex,
  "read_dlid_path_bits",
  ["pointer"],
  "u8",
);

/** `ibv_wc_read_completion_ts`. Returns a `uint64_t`. */
export const ibv_wc_read_completion_ts: (cq: Pointer) => bigint = throughObject(
  ibv_cq_ex,
  "read_completion_ts",
  ["pointer"],
  "u64",
);

/** `ibv_wc_read_completion_wallclock_ns`. Returns a `uint64_t`. */
export const ibv_wc_read_completion_wallclock_ns: (cq: Pointer) => bigint = throughObject(
  ibv_cq_ex,
  "read_completion_wallclock_ns",
  ["pointer"],
  "u64",
);

/** `ibv_wc_read_cvlan`. Returns a `uint16_t`. */
export const ibv_wc_read_cvlan: (cq: Pointer) => number = throughObject(
  ibv_cq_ex,
  "read_cvlan",
  ["pointer"],
  "u16",
);

/** `ibv_wc_read_flow_tag`. Returns a `uint32_t`. */
export const ibv_wc_read_flow_tag: (cq: Pointer) => number = throughObject(ibv_cq_ex, "read_flow_tag", [
  "pointer",
], "u32");

/** `ibv_wc_read_tm_info`. Returns nothing. */
export const ibv_wc_read_tm_info: (cq: Pointer, tm_info: Pointer) => void = throughObject(
  ibv_cq_ex,
  "read_tm_info",
  ["pointer", "pointer"],
  "void",
);
