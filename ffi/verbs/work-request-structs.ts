import { struct, type StructClass } from "../runtime/struct.ts";
import { ibv_mw_bind_info } from "./memory-structs.ts";

const /** @ignore */ wcLayout = {
  wr_id: "u64",
  status: "i32",
  opcode: "i32",
  vendor_err: "u32",
  byte_len: "u32",
  union: { imm_data: "be32", invalidated_rkey: "u32" },
  qp_num: "u32",
  src_qp: "u32",
  wc_flags: "u32",
  pkey_index: "u16",
  slid: "u16",
  sl: "u8",
  dlid_path_bits: "u8",
} as const;
/** `struct ibv_wc` */
export const ibv_wc: StructClass<typeof wcLayout> = struct("ibv_wc", wcLayout);

const /** @ignore */ dataBufLayout = { addr: "pointer", length: "size" } as const;
/** `struct ibv_data_buf` */
export const ibv_data_buf: StructClass<typeof dataBufLayout> = struct("ibv_data_buf", dataBufLayout);

const /** @ignore */ sgeLayout = { addr: "u64", length: "u32", lkey: "u32" } as const;
/** `struct ibv_sge` */
export const ibv_sge: StructClass<typeof sgeLayout> = struct("ibv_sge", sgeLayout);

const /** @ignore */ sendWrLayout = {
  wr_id: "u64",
  next: "pointer",
  sg_list: "pointer",
  num_sge: "i32",
  opcode: "i32",
  send_flags: "u32",
  union: { imm_data: "be32", invalidate_rkey: "u32" },
  wr: {
    union: {
      rdma: { remote_addr: "u64", rkey: "u32" },
      atomic: { remote_addr: "u64", compare_add: "u64", swap: "u64", rkey: "u32" },
      ud: { ah: "pointer", remote_qpn: "u32", remote_qkey: "u32" },
    },
  },
  qp_type: { union: { xrc: { remote_srqn: "u32" } } },
  union2: {
    bind_mw: { mw: "pointer", rkey: "u32", bind_info: ibv_mw_bind_info },
    tso: { hdr: "pointer", hdr_sz: "u16", mss: "u16" },
  },
} as const;
/** `struct ibv_send_wr` */
export const ibv_send_wr: StructClass<typeof sendWrLayout> = struct("ibv_send_wr", sendWrLayout);

const /** @ignore */ recvWrLayout = {
  wr_id: "u64",
  next: "pointer",
  sg_list: "pointer",
  num_sge: "i32",
} as const;
/** `struct ibv_recv_wr` */
export const ibv_recv_wr: StructClass<typeof recvWrLayout> = struct("ibv_recv_wr", recvWrLayout);

const /** @ignore */ opsWrLayout = {
  wr_id: "u64",
  next: "pointer",
  opcode: "i32",
  flags: "i32",
  tm: {
    unexpected_cnt: "u32",
    handle: "u32",
    add: { recv_wr_id: "u64", sg_list: "pointer", num_sge: "i32", tag: "u64", mask: "u64" },
  },
} as const;
/** `struct ibv_ops_wr` */
export const ibv_ops_wr: StructClass<typeof opsWrLayout> = struct("ibv_ops_wr", opsWrLayout);

const /** @ignore */ mwBindLayout = { wr_id: "u64", send_flags: "u32", bind_info: ibv_mw_bind_info } as const;
/** `struct ibv_mw_bind` */
export const ibv_mw_bind: StructClass<typeof mwBindLayout> = struct("ibv_mw_bind", mwBindLayout);

const /** @ignore */ wcTmInfoLayout = { tag: "u64", priv: "u32" } as const;
/** `struct ibv_wc_tm_info` */
export const ibv_wc_tm_info: StructClass<typeof wcTmInfoLayout> = struct("ibv_wc_tm_info", wcTmInfoLayout);
