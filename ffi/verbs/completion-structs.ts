import { struct, type StructClass } from "../runtime/struct.ts";

const /** @ignore */ compChannelLayout = { context: "pointer", fd: "i32", refcnt: "i32" } as const;
/** `struct ibv_comp_channel` */
export const ibv_comp_channel: StructClass<typeof compChannelLayout> = struct(
  "ibv_comp_channel",
  compChannelLayout,
);

const /** @ignore */ cqLayout = {
  context: "pointer",
  channel: "pointer",
  cq_context: "pointer",
  handle: "u32",
  cqe: "i32",
  mutex: "pthread_mutex_t",
  cond: "pthread_cond_t",
  comp_events_completed: "u32",
  async_events_completed: "u32",
} as const;
/** `struct ibv_cq` */
export const ibv_cq: StructClass<typeof cqLayout> = struct("ibv_cq", cqLayout);

const /** @ignore */ pollCqAttrLayout = { comp_mask: "u32" } as const;
/** `struct ibv_poll_cq_attr` */
export const ibv_poll_cq_attr: StructClass<typeof pollCqAttrLayout> = struct(
  "ibv_poll_cq_attr",
  pollCqAttrLayout,
);

const /** @ignore */ cqExLayout = {
  context: "pointer",
  channel: "pointer",
  cq_context: "pointer",
  handle: "u32",
  cqe: "i32",
  mutex: "pthread_mutex_t",
  cond: "pthread_cond_t",
  comp_events_completed: "u32",
  async_events_completed: "u32",
  comp_mask: "u32",
  status: "i32",
  wr_id: "u64",
  start_poll: "pointer",
  next_poll: "pointer",
  end_poll: "pointer",
  read_opcode: "pointer",
  read_vendor_err: "pointer",
  read_byte_len: "pointer",
  read_imm_data: "pointer",
  read_qp_num: "pointer",
  read_src_qp: "pointer",
  read_wc_flags: "pointer",
  read_slid: "pointer",
  read_sl: "pointer",
  read_dlid_path_bits: "pointer",
  read_completion_ts: "pointer",
  read_cvlan: "pointer",
  read_flow_tag: "pointer",
  read_tm_info: "pointer",
  read_completion_wallclock_ns: "pointer",
} as const;
/** `struct ibv_cq_ex` */
export const ibv_cq_ex: StructClass<typeof cqExLayout> = struct("ibv_cq_ex", cqExLayout);

const /** @ignore */ moderateCqLayout = { cq_count: "u16", cq_period: "u16" } as const;
/** `struct ibv_moderate_cq` */
export const ibv_moderate_cq: StructClass<typeof moderateCqLayout> = struct(
  "ibv_moderate_cq",
  moderateCqLayout,
);

const /** @ignore */ modifyCqAttrLayout = { attr_mask: "u32", moderate: ibv_moderate_cq } as const;
/** `struct ibv_modify_cq_attr` */
export const ibv_modify_cq_attr: StructClass<typeof modifyCqAttrLayout> = struct(
  "ibv_modify_cq_attr",
  modifyCqAttrLayout,
);

const /** @ignore */ cqInitAttrExLayout = {
  cqe: "u32",
  cq_context: "pointer",
  channel: "pointer",
  comp_vector: "u32",
  wc_flags: "u64",
  comp_mask: "u32",
  flags: "u32",
  parent_domain: "pointer",
} as const;
/** `struct ibv_cq_init_attr_ex` */
export const ibv_cq_init_attr_ex: StructClass<typeof cqInitAttrExLayout> = struct(
  "ibv_cq_init_attr_ex",
  cqInitAttrExLayout,
);

const /** @ignore */ compCntrLayout = { context: "pointer", handle: "u32" } as const;
/** `struct ibv_comp_cntr` */
export const ibv_comp_cntr: StructClass<typeof compCntrLayout> = struct("ibv_comp_cntr", compCntrLayout);

const /** @ignore */ compCntrCapsLayout = {
  max_value: "u64",
  max_counters: "u32",
  supported_qp_attach_ops: "u32",
} as const;
/** `struct ibv_comp_cntr_caps` */
export const ibv_comp_cntr_caps: StructClass<typeof compCntrCapsLayout> = struct(
  "ibv_comp_cntr_caps",
  compCntrCapsLayout,
);

const /** @ignore */ compCntrInitAttrLayout = { comp_mask: "u32", type: "i32", flags: "u32" } as const;
/** `struct ibv_comp_cntr_init_attr` */
export const ibv_comp_cntr_init_attr: StructClass<typeof compCntrInitAttrLayout> = struct(
  "ibv_comp_cntr_init_attr",
  compCntrInitAttrLayout,
);

const /** @ignore */ qpAttachCompCntrAttrLayout = { comp_mask: "u32", op_mask: "u32" } as const;
/** `struct ibv_qp_attach_comp_cntr_attr` */
export const ibv_qp_attach_comp_cntr_attr: StructClass<typeof qpAttachCompCntrAttrLayout> = struct(
  "ibv_qp_attach_comp_cntr_attr",
  qpAttachCompCntrAttrLayout,
);
