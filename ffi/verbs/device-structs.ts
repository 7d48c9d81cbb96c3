import { struct, type StructClass } from "../runtime/struct.ts";

const /** @ignore */ deviceAttrLayout = {
  fw_ver: "char[64]",
  node_guid: "be64",
  sys_image_guid: "be64",
  max_mr_size: "u64",
  page_size_cap: "u64",
  vendor_id: "u32",
  vendor_part_id: "u32",
  hw_ver: "u32",
  max_qp: "i32",
  max_qp_wr: "i32",
  device_cap_flags: "u32",
  max_sge: "i32",
  max_sge_rd: "i32",
  max_cq: "i32",
  max_cqe: "i32",
  max_mr: "i32",
  max_pd: "i32",
  max_qp_rd_atom: "i32",
  max_ee_rd_atom: "i32",
  max_res_rd_atom: "i32",
  max_qp_init_rd_atom: "i32",
  max_ee_init_rd_atom: "i32",
  atomic_cap: "i32",
  max_ee: "i32",
  max_rdd: "i32",
  max_mw: "i32",
  max_raw_ipv6_qp: "i32",
  max_raw_ethy_qp: "i32",
  max_mcast_grp: "i32",
  max_mcast_qp_attach: "i32",
  max_total_mcast_qp_attach: "i32",
  max_ah: "i32",
  max_fmr: "i32",
  max_map_per_fmr: "i32",
  max_srq: "i32",
  max_srq_wr: "i32",
  max_srq_sge: "i32",
  max_pkeys: "u16",
  local_ca_ack_delay: "u8",
  phys_port_cnt: "u8",
} as const;
/** `struct ibv_device_attr` */
export const ibv_device_attr: StructClass<typeof deviceAttrLayout> = struct(
  "ibv_device_attr",
  deviceAttrLayout,
);

const /** @ignore */ queryDeviceExInputLayout = { comp_mask: "u32" } as const;
/** `struct ibv_query_device_ex_input` */
export const ibv_query_device_ex_input: StructClass<typeof queryDeviceExInputLayout> = struct(
  "ibv_query_device_ex_input",
  queryDeviceExInputLayout,
);

const /** @ignore */ odpCapsLayout = {
  general_caps: "u64",
  per_transport_caps: { rc_odp_caps: "u32", uc_odp_caps: "u32", ud_odp_caps: "u32" },
} as const;
/** `struct ibv_odp_caps` */
export const ibv_odp_caps: StructClass<typeof odpCapsLayout> = struct("ibv_odp_caps", odpCapsLayout);

const /** @ignore */ tsoCapsLayout = { max_tso: "u32", supported_qpts: "u32" } as const;
/** `struct ibv_tso_caps` */
export const ibv_tso_caps: StructClass<typeof tsoCapsLayout> = struct("ibv_tso_caps", tsoCapsLayout);

const /** @ignore */ rssCapsLayout = {
  supported_qpts: "u32",
  max_rwq_indirection_tables: "u32",
  max_rwq_indirection_table_size: "u32",
  rx_hash_fields_mask: "u64",
  rx_hash_function: "u8",
} as const;
/** `struct ibv_rss_caps` */
export const ibv_rss_caps: StructClass<typeof rssCapsLayout> = struct("ibv_rss_caps", rssCapsLayout);

const /** @ignore */ packetPacingCapsLayout = {
  qp_rate_limit_min: "u32",
  qp_rate_limit_max: "u32",
  supported_qpts: "u32",
} as const;
/** `struct ibv_packet_pacing_caps` */
export const ibv_packet_pacing_caps: StructClass<typeof packetPacingCapsLayout> = struct(
  "ibv_packet_pacing_caps",
  packetPacingCapsLayout,
);

const /** @ignore */ tmCapsLayout = {
  max_rndv_hdr_size: "u32",
  max_num_tags: "u32",
  flags: "u32",
  max_ops: "u32",
  max_sge: "u32",
} as const;
/** `struct ibv_tm_caps` */
export const ibv_tm_caps: StructClass<typeof tmCapsLayout> = struct("ibv_tm_caps", tmCapsLayout);

const /** @ignore */ cqModerationCapsLayout = { max_cq_count: "u16", max_cq_period: "u16" } as const;
/** `struct ibv_cq_moderation_caps` */
export const ibv_cq_moderation_caps: StructClass<typeof cqModerationCapsLayout> = struct(
  "ibv_cq_moderation_caps",
  cqModerationCapsLayout,
);

const /** @ignore */ pciAtomicCapsLayout = { fetch_add: "u16", swap: "u16", compare_swap: "u16" } as const;
/** `struct ibv_pci_atomic_caps` */
export const ibv_pci_atomic_caps: StructClass<typeof pciAtomicCapsLayout> = struct(
  "ibv_pci_atomic_caps",
  pciAtomicCapsLayout,
);

const /** @ignore */ deviceAttrExLayout = {
  orig_attr: ibv_device_attr,
  comp_mask: "u32",
  odp_caps: ibv_odp_caps,
  completion_timestamp_mask: "u64",
  hca_core_clock: "u64",
  device_cap_flags_ex: "u64",
  tso_caps: ibv_tso_caps,
  rss_caps: ibv_rss_caps,
  max_wq_type_rq: "u32",
  packet_pacing_caps: ibv_packet_pacing_caps,
  raw_packet_caps: "u32",
  tm_caps: ibv_tm_caps,
  cq_mod_caps: ibv_cq_moderation_caps,
  max_dm_size: "u64",
  pci_atomic_caps: ibv_pci_atomic_caps,
  xrc_odp_caps: "u32",
  phys_port_cnt_ex: "u32",
} as const;
/** `struct ibv_device_attr_ex` */
export const ibv_device_attr_ex: StructClass<typeof deviceAttrExLayout> = struct(
  "ibv_device_attr_ex",
  deviceAttrExLayout,
);

const /** @ignore */ portAttrLayout = {
  state: "i32",
  max_mtu: "i32",
  active_mtu: "i32",
  gid_tbl_len: "i32",
  port_cap_flags: "u32",
  max_msg_sz: "u32",
  bad_pkey_cntr: "u32",
  qkey_viol_cntr: "u32",
  pkey_tbl_len: "u16",
  lid: "u16",
  sm_lid: "u16",
  lmc: "u8",
  max_vl_num: "u8",
  sm_sl: "u8",
  subnet_timeout: "u8",
  init_type_reply: "u8",
  active_width: "u8",
  active_speed: "u8",
  phys_state: "u8",
  link_layer: "u8",
  flags: "u8",
  port_cap_flags2: "u16",
  active_speed_ex: "u32",
} as const;
/** `struct ibv_port_attr` */
export const ibv_port_attr: StructClass<typeof portAttrLayout> = struct("ibv_port_attr", portAttrLayout);

const /** @ignore */ asyncEventLayout = {
  element: { union: { cq: "pointer", qp: "pointer", srq: "pointer", wq: "pointer", port_num: "i32" } },
  event_type: "i32",
} as const;
/** `struct ibv_async_event` */
export const ibv_async_event: StructClass<typeof asyncEventLayout> = struct(
  "ibv_async_event",
  asyncEventLayout,
);

const /** @ignore */ deviceLayout = {
  _ops: { _dummy1: "pointer", _dummy2: "pointer" },
  node_type: "i32",
  transport_type: "i32",
  name: "char[64]",
  dev_name: "char[64]",
  dev_path: "char[256]",
  ibdev_path: "char[256]",
} as const;
/** `struct ibv_device` */
export const ibv_device: StructClass<typeof deviceLayout> = struct("ibv_device", deviceLayout);

const /** @ignore */ contextOpsLayout = {
  _compat_query_device: "pointer",
  _compat_query_port: "pointer",
  _compat_alloc_pd: "pointer",
  _compat_dealloc_pd: "pointer",
  _compat_reg_mr: "pointer",
  _compat_rereg_mr: "pointer",
  _compat_dereg_mr: "pointer",
  alloc_mw: "pointer",
  bind_mw: "pointer",
  dealloc_mw: "pointer",
  _compat_create_cq: "pointer",
  poll_cq: "pointer",
  req_notify_cq: "pointer",
  _compat_cq_event: "pointer",
  _compat_resize_cq: "pointer",
  _compat_destroy_cq: "pointer",
  _compat_create_srq: "pointer",
  _compat_modify_srq: "pointer",
  _compat_query_srq: "pointer",
  _compat_destroy_srq: "pointer",
  post_srq_recv: "pointer",
  _compat_create_qp: "pointer",
  _compat_query_qp: "pointer",
  _compat_modify_qp: "pointer",
  _compat_destroy_qp: "pointer",
  post_send: "pointer",
  post_recv: "pointer",
  _compat_create_ah: "pointer",
  _compat_destroy_ah: "pointer",
  _compat_attach_mcast: "pointer",
  _compat_detach_mcast: "pointer",
  _compat_async_event: "pointer",
} as const;
/** `struct ibv_context_ops` */
export const ibv_context_ops: StructClass<typeof contextOpsLayout> = struct(
  "ibv_context_ops",
  contextOpsLayout,
);

const /** @ignore */ contextLayout = {
  device: "pointer",
  ops: ibv_context_ops,
  cmd_fd: "i32",
  async_fd: "i32",
  num_comp_vectors: "i32",
  mutex: "pthread_mutex_t",
  abi_compat: "pointer",
} as const;
/** `struct ibv_context` */
export const ibv_context: StructClass<typeof contextLayout> = struct("ibv_context", contextLayout);

const /** @ignore */ valuesExLayout = {
  comp_mask: "u32",
  raw_clock: { tv_sec: "u64", tv_nsec: "u64" },
} as const;
/** `struct ibv_values_ex` */
export const ibv_values_ex: StructClass<typeof valuesExLayout> = struct("ibv_values_ex", valuesExLayout);

const /** @ignore */ verbsContextLayout = {
  free_buf: "pointer",
  alloc_buf: "pointer",
  dm_export_dmabuf_fd: "pointer",
  reg_mr_ex: "pointer",
  dealloc_dmah: "pointer",
  alloc_dmah: "pointer",
  query_port: "pointer",
  advise_mr: "pointer",
  alloc_null_mr: "pointer",
  read_counters: "pointer",
  attach_counters_point_flow: "pointer",
  create_counters: "pointer",
  destroy_counters: "pointer",
  reg_dm_mr: "pointer",
  alloc_dm: "pointer",
  free_dm: "pointer",
  modify_flow_action_esp: "pointer",
  destroy_flow_action: "pointer",
  create_flow_action_esp: "pointer",
  modify_qp_rate_limit: "pointer",
  alloc_parent_domain: "pointer",
  dealloc_td: "pointer",
  alloc_td: "pointer",
  modify_cq: "pointer",
  post_srq_ops: "pointer",
  destroy_rwq_ind_table: "pointer",
  create_rwq_ind_table: "pointer",
  destroy_wq: "pointer",
  modify_wq: "pointer",
  create_wq: "pointer",
  query_rt_values: "pointer",
  create_cq_ex: "pointer",
  priv: "pointer",
  query_device_ex: "pointer",
  ibv_destroy_flow: "pointer",
  ABI_placeholder2: "pointer",
  ibv_create_flow: "pointer",
  ABI_placeholder1: "pointer",
  open_qp: "pointer",
  create_qp_ex: "pointer",
  get_srq_num: "pointer",
  create_srq_ex: "pointer",
  open_xrcd: "pointer",
  close_xrcd: "pointer",
  _ABI_placeholder3: "u64",
  sz: "size",
  context: ibv_context,
} as const;
/** `struct verbs_context` */
export const verbs_context: StructClass<typeof verbsContextLayout> = struct(
  "verbs_context",
  verbsContextLayout,
);
