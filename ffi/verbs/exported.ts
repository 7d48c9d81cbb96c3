// The functions of verbs.h that libibverbs exports.
import type { Pointer } from "../runtime/call.ts";
import { libibverbs } from "../runtime/library.ts";

/** `ibv_wc_status_str`. Returns the address of a C string. */
export const ibv_wc_status_str: (status: number) => number = libibverbs.bind(
  "ibv_wc_status_str",
  ["i32"],
  "pointer",
);

/** `ibv_rate_to_mult`. Returns the multiple of 2.5 Gbit/s, or -1. */
export const ibv_rate_to_mult: (rate: number) => number = libibverbs.bind("ibv_rate_to_mult", ["i32"], "i32");

/** `mult_to_ibv_rate`. Returns an `enum ibv_rate`. */
export const mult_to_ibv_rate: (mult: number) => number = libibverbs.bind("mult_to_ibv_rate", ["i32"], "i32");

/** `ibv_rate_to_mbps`. Returns the rate in Mbit/s, or -1. */
export const ibv_rate_to_mbps: (rate: number) => number = libibverbs.bind("ibv_rate_to_mbps", ["i32"], "i32");

/** `mbps_to_ibv_rate`. Returns an `enum ibv_rate`. */
export const mbps_to_ibv_rate: (mbps: number) => number = libibverbs.bind("mbps_to_ibv_rate", ["i32"], "i32");

/** `ibv_qp_to_qp_ex`. Returns a `struct ibv_qp_ex *`, or 0 with errno set. */
export const ibv_qp_to_qp_ex: (qp: Pointer) => number = libibverbs.bind(
  "ibv_qp_to_qp_ex",
  ["pointer"],
  "pointer",
);

/** `ibv_get_device_list`. Returns a `struct ibv_device **`, or 0 with errno set. */
export const ibv_get_device_list: (num_devices: Pointer) => number = libibverbs.bind("ibv_get_device_list", [
  "pointer",
], "pointer");

/** `ibv_free_device_list`. Returns nothing. */
export const ibv_free_device_list: (list: Pointer) => void = libibverbs.bind("ibv_free_device_list", [
  "pointer",
], "void");

/** `ibv_get_device_name`. Returns the address of a C string. */
export const ibv_get_device_name: (device: Pointer) => number = libibverbs.bind("ibv_get_device_name", [
  "pointer",
], "pointer");

/** `ibv_get_device_index`. Returns the index, or -1. */
export const ibv_get_device_index: (device: Pointer) => number = libibverbs.bind("ibv_get_device_index", [
  "pointer",
], "i32");

/** `ibv_get_device_guid`. Returns the GUID in host byte order. */
export const ibv_get_device_guid: (device: Pointer) => bigint = libibverbs.bind("ibv_get_device_guid", [
  "pointer",
], "be64");

/** `ibv_open_device`. Returns a `struct ibv_context *`, or 0 with errno set. */
export const ibv_open_device: (device: Pointer) => number = libibverbs.bind(
  "ibv_open_device",
  ["pointer"],
  "pointer",
);

/** `ibv_close_device`. Returns 0, or -1. */
export const ibv_close_device: (context: Pointer) => number = libibverbs.bind(
  "ibv_close_device",
  ["pointer"],
  "i32",
);

/** `ibv_import_device`. Returns a `struct ibv_context *`, or 0 with errno set. */
export const ibv_import_device: (cmd_fd: number) => number = libibverbs.bind(
  "ibv_import_device",
  ["i32"],
  "pointer",
);

/** `ibv_import_pd`. Returns a `struct ibv_pd *`, or 0 with errno set. */
export const ibv_import_pd: (context: Pointer, pd_handle: number) => number = libibverbs.bind(
  "ibv_import_pd",
  ["pointer", "u32"],
  "pointer",
);

/** `ibv_unimport_pd`. Returns nothing. */
export const ibv_unimport_pd: (pd: Pointer) => void = libibverbs.bind("ibv_unimport_pd", ["pointer"], "void");

/** `ibv_import_mr`. Returns a `struct ibv_mr *`, or 0 with errno set. */
export const ibv_import_mr: (pd: Pointer, mr_handle: number) => number = libibverbs.bind("ibv_import_mr", [
  "pointer",
  "u32",
], "pointer");

/** `ibv_unimport_mr`. Returns nothing. */
export const ibv_unimport_mr: (mr: Pointer) => void = libibverbs.bind("ibv_unimport_mr", ["pointer"], "void");

/** `ibv_import_dm`. Returns a `struct ibv_dm *`, or 0 with errno set. */
export const ibv_import_dm: (context: Pointer, dm_handle: number) => number = libibverbs.bind(
  "ibv_import_dm",
  ["pointer", "u32"],
  "pointer",
);

/** `ibv_unimport_dm`. Returns nothing. */
export const ibv_unimport_dm: (dm: Pointer) => void = libibverbs.bind("ibv_unimport_dm", ["pointer"], "void");

/** `ibv_get_async_event`. Returns 0, or -1 with errno set. */
export const ibv_get_async_event: (context: Pointer, event: Pointer) => number = libibverbs.bind(
  "ibv_get_async_event",
  ["pointer", "pointer"],
  "i32",
);

/** `ibv_ack_async_event`. Returns nothing. */
export const ibv_ack_async_event: (event: Pointer) => void = libibverbs.bind("ibv_ack_async_event", [
  "pointer",
], "void");

/** `ibv_query_device`. Returns 0 or an errno. */
export const ibv_query_device: (context: Pointer, device_attr: Pointer) => number = libibverbs.bind(
  "ibv_query_device",
  ["pointer", "pointer"],
  "i32",
);

/** `ibv_query_gid`. Returns 0, or -1. */
export const ibv_query_gid: (context: Pointer, port_num: number, index: number, gid: Pointer) => number =
  libibverbs.bind("ibv_query_gid", ["pointer", "u8", "i32", "pointer"], "i32");

/** `ibv_query_pkey`. Returns 0, or -1. */
export const ibv_query_pkey: (context: Pointer, port_num: number, index: number, pkey: Pointer) => number =
  libibverbs.bind("ibv_query_pkey", ["pointer", "u8", "i32", "pointer"], "i32");

/** `ibv_get_pkey_index`. Returns the index, or -1. */
export const ibv_get_pkey_index: (context: Pointer, port_num: number, pkey: number) => number = libibverbs
  .bind("ibv_get_pkey_index", ["pointer", "u8", "be16"], "i32");

/** `ibv_alloc_pd`. Returns a `struct ibv_pd *`, or 0 with errno set. */
export const ibv_alloc_pd: (context: Pointer) => number = libibverbs.bind(
  "ibv_alloc_pd",
  ["pointer"],
  "pointer",
);

/** `ibv_dealloc_pd`. Returns 0 or an errno. */
export const ibv_dealloc_pd: (pd: Pointer) => number = libibverbs.bind("ibv_dealloc_pd", ["pointer"], "i32");

/** `ibv_reg_mr_iova2`. Returns a `struct ibv_mr *`, or 0 with errno set. */
export const ibv_reg_mr_iova2: (
  pd: Pointer,
  addr: Pointer,
  length: number,
  iova: bigint,
  access: number,
) => number = libibverbs.bind("ibv_reg_mr_iova2", ["pointer", "pointer", "size", "u64", "u32"], "pointer");

/** `ibv_reg_dmabuf_mr`. Returns a `struct ibv_mr *`, or 0 with errno set. */
export const ibv_reg_dmabuf_mr: (
  pd: Pointer,
  offset: bigint,
  length: number,
  iova: bigint,
  fd: number,
  access: number,
) => number = libibverbs.bind(
  "ibv_reg_dmabuf_mr",
  ["pointer", "u64", "size", "u64", "i32", "i32"],
  "pointer",
);

/** `ibv_rereg_mr`. Returns 0 or an `IBV_REREG_MR_ERR_*` code. */
export const ibv_rereg_mr: (
  mr: Pointer,
  flags: number,
  pd: Pointer,
  addr: Pointer,
  length: number,
  access: number,
) => number = libibverbs.bind("ibv_rereg_mr", ["pointer", "i32", "pointer", "pointer", "size", "i32"], "i32");

/** `ibv_dereg_mr`. Returns 0 or an errno. */
export const ibv_dereg_mr: (mr: Pointer) => number = libibverbs.bind("ibv_dereg_mr", ["pointer"], "i32");

/** `ibv_create_comp_channel`. Returns a `struct ibv_comp_channel *`, or 0 with errno set. */
export const ibv_create_comp_channel: (context: Pointer) => number = libibverbs.bind(
  "ibv_create_comp_channel",
  ["pointer"],
  "pointer",
);

/** `ibv_destroy_comp_channel`. Returns 0 or an errno. */
export const ibv_destroy_comp_channel: (channel: Pointer) => number = libibverbs.bind(
  "ibv_destroy_comp_channel",
  ["pointer"],
  "i32",
);

/** `ibv_create_cq`. Returns a `struct ibv_cq *`, or 0 with errno set. */
export const ibv_create_cq: (
  context: Pointer,
  cqe: number,
  cq_context: Pointer,
  channel: Pointer,
  comp_vector: number,
) => number = libibverbs.bind("ibv_create_cq", ["pointer", "i32", "pointer", "pointer", "i32"], "pointer");

/** `ibv_resize_cq`. Returns 0 or an errno. */
export const ibv_resize_cq: (cq: Pointer, cqe: number) => number = libibverbs.bind("ibv_resize_cq", [
  "pointer",
  "i32",
], "i32");

/** `ibv_destroy_cq`. Returns 0 or an errno. */
export const ibv_destroy_cq: (cq: Pointer) => number = libibverbs.bind("ibv_destroy_cq", ["pointer"], "i32");

/** `ibv_get_cq_event`. Returns 0, or -1 with errno set. */
export const ibv_get_cq_event: (channel: Pointer, cq: Pointer, cq_context: Pointer) => number = libibverbs
  .bind("ibv_get_cq_event", ["pointer", "pointer", "pointer"], "i32");

/** `ibv_ack_cq_events`. Returns nothing. */
export const ibv_ack_cq_events: (cq: Pointer, nevents: number) => void = libibverbs.bind(
  "ibv_ack_cq_events",
  ["pointer", "u32"],
  "void",
);

/** `ibv_create_srq`. Returns a `struct ibv_srq *`, or 0 with errno set. */
export const ibv_create_srq: (pd: Pointer, srq_init_attr: Pointer) => number = libibverbs.bind(
  "ibv_create_srq",
  ["pointer", "pointer"],
  "pointer",
);

/** `ibv_modify_srq`. Returns 0 or an errno. */
export const ibv_modify_srq: (srq: Pointer, srq_attr: Pointer, srq_attr_mask: number) => number = libibverbs
  .bind("ibv_modify_srq", ["pointer", "pointer", "i32"], "i32");

/** `ibv_query_srq`. Returns 0 or an errno. */
export const ibv_query_srq: (srq: Pointer, srq_attr: Pointer) => number = libibverbs.bind("ibv_query_srq", [
  "pointer",
  "pointer",
], "i32");

/** `ibv_destroy_srq`. Returns 0 or an errno. */
export const ibv_destroy_srq: (srq: Pointer) => number = libibverbs.bind(
  "ibv_destroy_srq",
  ["pointer"],
  "i32",
);

/** `ibv_create_qp`. Returns a `struct ibv_qp *`, or 0 with errno set. */
export const ibv_create_qp: (pd: Pointer, qp_init_attr: Pointer) => number = libibverbs.bind(
  "ibv_create_qp",
  ["pointer", "pointer"],
  "pointer",
);

/** `ibv_modify_qp`. Returns 0 or an errno. */
export const ibv_modify_qp: (qp: Pointer, attr: Pointer, attr_mask: number) => number = libibverbs.bind(
  "ibv_modify_qp",
  ["pointer", "pointer", "i32"],
  "i32",
);

/** `ibv_query_qp_data_in_order`. Returns 1 if the data is written in order, or with `RETURN_CAPS` the bits that say when. */
export const ibv_query_qp_data_in_order: (qp: Pointer, op: number, flags: number) => number = libibverbs.bind(
  "ibv_query_qp_data_in_order",
  ["pointer", "i32", "u32"],
  "i32",
);

/** `ibv_query_qp`. Returns 0 or an errno. */
export const ibv_query_qp: (qp: Pointer, attr: Pointer, attr_mask: number, init_attr: Pointer) => number =
  libibverbs.bind("ibv_query_qp", ["pointer", "pointer", "i32", "pointer"], "i32");

/** `ibv_destroy_qp`. Returns 0 or an errno. */
export const ibv_destroy_qp: (qp: Pointer) => number = libibverbs.bind("ibv_destroy_qp", ["pointer"], "i32");

/** `ibv_create_ah`. Returns a `struct ibv_ah *`, or 0 with errno set. */
export const ibv_create_ah: (pd: Pointer, attr: Pointer) => number = libibverbs.bind("ibv_create_ah", [
  "pointer",
  "pointer",
], "pointer");

/** `ibv_init_ah_from_wc`. Returns 0, or -1. */
export const ibv_init_ah_from_wc: (
  context: Pointer,
  port_num: number,
  wc: Pointer,
  grh: Pointer,
  ah_attr: Pointer,
) => number = libibverbs.bind(
  "ibv_init_ah_from_wc",
  ["pointer", "u8", "pointer", "pointer", "pointer"],
  "i32",
);

/** `ibv_create_ah_from_wc`. Returns a `struct ibv_ah *`, or 0 with errno set. */
export const ibv_create_ah_from_wc: (pd: Pointer, wc: Pointer, grh: Pointer, port_num: number) => number =
  libibverbs.bind("ibv_create_ah_from_wc", ["pointer", "pointer", "pointer", "u8"], "pointer");

/** `ibv_destroy_ah`. Returns 0 or an errno. */
export const ibv_destroy_ah: (ah: Pointer) => number = libibverbs.bind("ibv_destroy_ah", ["pointer"], "i32");

/** `ibv_attach_mcast`. Returns 0 or an errno. */
export const ibv_attach_mcast: (qp: Pointer, gid: Pointer, lid: number) => number = libibverbs.bind(
  "ibv_attach_mcast",
  ["pointer", "pointer", "u16"],
  "i32",
);

/** `ibv_detach_mcast`. Returns 0 or an errno. */
export const ibv_detach_mcast: (qp: Pointer, gid: Pointer, lid: number) => number = libibverbs.bind(
  "ibv_detach_mcast",
  ["pointer", "pointer", "u16"],
  "i32",
);

/** `ibv_fork_init`. Returns 0 or an errno. */
export const ibv_fork_init: () => number = libibverbs.bind("ibv_fork_init", [], "i32");

/** `ibv_is_fork_initialized`. Returns an `enum ibv_fork_status`. */
export const ibv_is_fork_initialized: () => number = libibverbs.bind("ibv_is_fork_initialized", [], "i32");

/** `ibv_node_type_str`. Returns the address of a C string. */
export const ibv_node_type_str: (node_type: number) => number = libibverbs.bind(
  "ibv_node_type_str",
  ["i32"],
  "pointer",
);

/** `ibv_port_state_str`. Returns the address of a C string. */
export const ibv_port_state_str: (port_state: number) => number = libibverbs.bind("ibv_port_state_str", [
  "i32",
], "pointer");

/** `ibv_event_type_str`. Returns the address of a C string. */
export const ibv_event_type_str: (event: number) => number = libibverbs.bind(
  "ibv_event_type_str",
  ["i32"],
  "pointer",
);

/** `ibv_resolve_eth_l2_from_gid`. Returns 0 or an errno. */
export const ibv_resolve_eth_l2_from_gid: (
  context: Pointer,
  attr: Pointer,
  eth_mac: Pointer,
  vid: Pointer,
) => number = libibverbs.bind(
  "ibv_resolve_eth_l2_from_gid",
  ["pointer", "pointer", "pointer", "pointer"],
  "i32",
);

/** `ibv_set_ece`. Returns 0 or an errno. */
export const ibv_set_ece: (qp: Pointer, ece: Pointer) => number = libibverbs.bind("ibv_set_ece", [
  "pointer",
  "pointer",
], "i32");

/** `ibv_query_ece`. Returns 0 or an errno. */
export const ibv_query_ece: (qp: Pointer, ece: Pointer) => number = libibverbs.bind("ibv_query_ece", [
  "pointer",
  "pointer",
], "i32");
