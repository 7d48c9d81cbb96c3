import { struct, type StructClass } from "../runtime/struct.ts";
import { ibv_ah_attr } from "./address-structs.ts";

const /** @ignore */ xrcdInitAttrLayout = { comp_mask: "u32", fd: "i32", oflags: "i32" } as const;
/** `struct ibv_xrcd_init_attr` */
export const ibv_xrcd_init_attr: StructClass<typeof xrcdInitAttrLayout> = struct(
  "ibv_xrcd_init_attr",
  xrcdInitAttrLayout,
);

const /** @ignore */ xrcdLayout = { context: "pointer" } as const;
/** `struct ibv_xrcd` */
export const ibv_xrcd: StructClass<typeof xrcdLayout> = struct("ibv_xrcd", xrcdLayout);

const /** @ignore */ srqAttrLayout = { max_wr: "u32", max_sge: "u32", srq_limit: "u32" } as const;
/** `struct ibv_srq_attr` */
export const ibv_srq_attr: StructClass<typeof srqAttrLayout> = struct("ibv_srq_attr", srqAttrLayout);

const /** @ignore */ srqInitAttrLayout = { srq_context: "pointer", attr: ibv_srq_attr } as const;
/** `struct ibv_srq_init_attr` */
export const ibv_srq_init_attr: StructClass<typeof srqInitAttrLayout> = struct(
  "ibv_srq_init_attr",
  srqInitAttrLayout,
);

const /** @ignore */ tmCapLayout = { max_num_tags: "u32", max_ops: "u32" } as const;
/** `struct ibv_tm_cap` */
export const ibv_tm_cap: StructClass<typeof tmCapLayout> = struct("ibv_tm_cap", tmCapLayout);

const /** @ignore */ srqInitAttrExLayout = {
  srq_context: "pointer",
  attr: ibv_srq_attr,
  comp_mask: "u32",
  srq_type: "i32",
  pd: "pointer",
  xrcd: "pointer",
  cq: "pointer",
  tm_cap: ibv_tm_cap,
} as const;
/** `struct ibv_srq_init_attr_ex` */
export const ibv_srq_init_attr_ex: StructClass<typeof srqInitAttrExLayout> = struct(
  "ibv_srq_init_attr_ex",
  srqInitAttrExLayout,
);

const /** @ignore */ wqInitAttrLayout = {
  wq_context: "pointer",
  wq_type: "i32",
  max_wr: "u32",
  max_sge: "u32",
  pd: "pointer",
  cq: "pointer",
  comp_mask: "u32",
  create_flags: "u32",
} as const;
/** `struct ibv_wq_init_attr` */
export const ibv_wq_init_attr: StructClass<typeof wqInitAttrLayout> = struct(
  "ibv_wq_init_attr",
  wqInitAttrLayout,
);

const /** @ignore */ wqAttrLayout = {
  attr_mask: "u32",
  wq_state: "i32",
  curr_wq_state: "i32",
  flags: "u32",
  flags_mask: "u32",
} as const;
/** `struct ibv_wq_attr` */
export const ibv_wq_attr: StructClass<typeof wqAttrLayout> = struct("ibv_wq_attr", wqAttrLayout);

const /** @ignore */ rwqIndTableLayout = {
  context: "pointer",
  ind_tbl_handle: "i32",
  ind_tbl_num: "i32",
  comp_mask: "u32",
} as const;
/** `struct ibv_rwq_ind_table` */
export const ibv_rwq_ind_table: StructClass<typeof rwqIndTableLayout> = struct(
  "ibv_rwq_ind_table",
  rwqIndTableLayout,
);

const /** @ignore */ rwqIndTableInitAttrLayout = {
  log_ind_tbl_size: "u32",
  ind_tbl: "pointer",
  comp_mask: "u32",
} as const;
/** `struct ibv_rwq_ind_table_init_attr` */
export const ibv_rwq_ind_table_init_attr: StructClass<typeof rwqIndTableInitAttrLayout> = struct(
  "ibv_rwq_ind_table_init_attr",
  rwqIndTableInitAttrLayout,
);

const /** @ignore */ qpCapLayout = {
  max_send_wr: "u32",
  max_recv_wr: "u32",
  max_send_sge: "u32",
  max_recv_sge: "u32",
  max_inline_data: "u32",
} as const;
/** `struct ibv_qp_cap` */
export const ibv_qp_cap: StructClass<typeof qpCapLayout> = struct("ibv_qp_cap", qpCapLayout);

const /** @ignore */ qpInitAttrLayout = {
  qp_context: "pointer",
  send_cq: "pointer",
  recv_cq: "pointer",
  srq: "pointer",
  cap: ibv_qp_cap,
  qp_type: "i32",
  sq_sig_all: "i32",
} as const;
/** `struct ibv_qp_init_attr` */
export const ibv_qp_init_attr: StructClass<typeof qpInitAttrLayout> = struct(
  "ibv_qp_init_attr",
  qpInitAttrLayout,
);

const /** @ignore */ rxHashConfLayout = {
  rx_hash_function: "u8",
  rx_hash_key_len: "u8",
  rx_hash_key: "pointer",
  rx_hash_fields_mask: "u64",
} as const;
/** `struct ibv_rx_hash_conf` */
export const ibv_rx_hash_conf: StructClass<typeof rxHashConfLayout> = struct(
  "ibv_rx_hash_conf",
  rxHashConfLayout,
);

const /** @ignore */ qpInitAttrExLayout = {
  qp_context: "pointer",
  send_cq: "pointer",
  recv_cq: "pointer",
  srq: "pointer",
  cap: ibv_qp_cap,
  qp_type: "i32",
  sq_sig_all: "i32",
  comp_mask: "u32",
  pd: "pointer",
  xrcd: "pointer",
  create_flags: "u32",
  max_tso_header: "u16",
  rwq_ind_tbl: "pointer",
  rx_hash_conf: ibv_rx_hash_conf,
  source_qpn: "u32",
  send_ops_flags: "u64",
} as const;
/** `struct ibv_qp_init_attr_ex` */
export const ibv_qp_init_attr_ex: StructClass<typeof qpInitAttrExLayout> = struct(
  "ibv_qp_init_attr_ex",
  qpInitAttrExLayout,
);

const /** @ignore */ qpOpenAttrLayout = {
  comp_mask: "u32",
  qp_num: "u32",
  xrcd: "pointer",
  qp_context: "pointer",
  qp_type: "i32",
} as const;
/** `struct ibv_qp_open_attr` */
export const ibv_qp_open_attr: StructClass<typeof qpOpenAttrLayout> = struct(
  "ibv_qp_open_attr",
  qpOpenAttrLayout,
);

const /** @ignore */ qpAttrLayout = {
  qp_state: "i32",
  cur_qp_state: "i32",
  path_mtu: "i32",
  path_mig_state: "i32",
  qkey: "u32",
  rq_psn: "u32",
  sq_psn: "u32",
  dest_qp_num: "u32",
  qp_access_flags: "u32",
  cap: ibv_qp_cap,
  ah_attr: ibv_ah_attr,
  alt_ah_attr: ibv_ah_attr,
  pkey_index: "u16",
  alt_pkey_index: "u16",
  en_sqd_async_notify: "u8",
  sq_draining: "u8",
  max_rd_atomic: "u8",
  max_dest_rd_atomic: "u8",
  min_rnr_timer: "u8",
  port_num: "u8",
  timeout: "u8",
  retry_cnt: "u8",
  rnr_retry: "u8",
  alt_port_num: "u8",
  alt_timeout: "u8",
  rate_limit: "u32",
} as const;
/** `struct ibv_qp_attr` */
export const ibv_qp_attr: StructClass<typeof qpAttrLayout> = struct("ibv_qp_attr", qpAttrLayout);

const /** @ignore */ qpRateLimitAttrLayout = {
  rate_limit: "u32",
  max_burst_sz: "u32",
  typical_pkt_sz: "u16",
  comp_mask: "u32",
} as const;
/** `struct ibv_qp_rate_limit_attr` */
export const ibv_qp_rate_limit_attr: StructClass<typeof qpRateLimitAttrLayout> = struct(
  "ibv_qp_rate_limit_attr",
  qpRateLimitAttrLayout,
);

const /** @ignore */ srqLayout = {
  context: "pointer",
  srq_context: "pointer",
  pd: "pointer",
  handle: "u32",
  mutex: "pthread_mutex_t",
  cond: "pthread_cond_t",
  events_completed: "u32",
} as const;
/** `struct ibv_srq` */
export const ibv_srq: StructClass<typeof srqLayout> = struct("ibv_srq", srqLayout);

const /** @ignore */ wqLayout = {
  context: "pointer",
  wq_context: "pointer",
  pd: "pointer",
  cq: "pointer",
  wq_num: "u32",
  handle: "u32",
  state: "i32",
  wq_type: "i32",
  post_recv: "pointer",
  mutex: "pthread_mutex_t",
  cond: "pthread_cond_t",
  events_completed: "u32",
  comp_mask: "u32",
} as const;
/** `struct ibv_wq` */
export const ibv_wq: StructClass<typeof wqLayout> = struct("ibv_wq", wqLayout);

const /** @ignore */ qpLayout = {
  context: "pointer",
  qp_context: "pointer",
  pd: "pointer",
  send_cq: "pointer",
  recv_cq: "pointer",
  srq: "pointer",
  handle: "u32",
  qp_num: "u32",
  state: "i32",
  qp_type: "i32",
  mutex: "pthread_mutex_t",
  cond: "pthread_cond_t",
  events_completed: "u32",
} as const;
/** `struct ibv_qp` */
export const ibv_qp: StructClass<typeof qpLayout> = struct("ibv_qp", qpLayout);

const /** @ignore */ qpExLayout = {
  qp_base: ibv_qp,
  comp_mask: "u64",
  wr_id: "u64",
  wr_flags: "u32",
  wr_atomic_cmp_swp: "pointer",
  wr_atomic_fetch_add: "pointer",
  wr_bind_mw: "pointer",
  wr_local_inv: "pointer",
  wr_rdma_read: "pointer",
  wr_rdma_write: "pointer",
  wr_rdma_write_imm: "pointer",
  wr_send: "pointer",
  wr_send_imm: "pointer",
  wr_send_inv: "pointer",
  wr_send_tso: "pointer",
  wr_set_ud_addr: "pointer",
  wr_set_xrc_srqn: "pointer",
  wr_set_inline_data: "pointer",
  wr_set_inline_data_list: "pointer",
  wr_set_sge: "pointer",
  wr_set_sge_list: "pointer",
  wr_start: "pointer",
  wr_complete: "pointer",
  wr_abort: "pointer",
  wr_atomic_write: "pointer",
  wr_flush: "pointer",
} as const;
/** `struct ibv_qp_ex` */
export const ibv_qp_ex: StructClass<typeof qpExLayout> = struct("ibv_qp_ex", qpExLayout);

const /** @ignore */ eceLayout = { vendor_id: "u32", options: "u32", comp_mask: "u32" } as const;
/** `struct ibv_ece` */
export const ibv_ece: StructClass<typeof eceLayout> = struct("ibv_ece", eceLayout);
