import { struct, type StructClass } from "../runtime/struct.ts";
import {
  sockaddr,
  sockaddr_ib,
  sockaddr_in,
  sockaddr_in6,
  sockaddr_storage,
} from "./socket-address-structs.ts";
import { ibv_ah_attr, ibv_gid } from "../verbs/address-structs.ts";

const /** @ignore */ saPathRecLayout = {
  dgid: ibv_gid,
  sgid: ibv_gid,
  dlid: "be16",
  slid: "be16",
  raw_traffic: "i32",
  flow_label: "be32",
  hop_limit: "u8",
  traffic_class: "u8",
  reversible: "i32",
  numb_path: "u8",
  pkey: "be16",
  sl: "u8",
  mtu_selector: "u8",
  mtu: "u8",
  rate_selector: "u8",
  rate: "u8",
  packet_life_time_selector: "u8",
  packet_life_time: "u8",
  preference: "u8",
} as const;
/** `struct ibv_sa_path_rec` */
export const ibv_sa_path_rec: StructClass<typeof saPathRecLayout> = struct(
  "ibv_sa_path_rec",
  saPathRecLayout,
);

const /** @ignore */ pathRecordLayout = {
  service_id: "be64",
  dgid: ibv_gid,
  sgid: ibv_gid,
  dlid: "be16",
  slid: "be16",
  flowlabel_hoplimit: "be32",
  tclass: "u8",
  reversible_numpath: "u8",
  pkey: "be16",
  qosclass_sl: "be16",
  mtu: "u8",
  rate: "u8",
  packetlifetime: "u8",
  preference: "u8",
  reserved: "u8[6]",
} as const;
/** `struct ibv_path_record` */
export const ibv_path_record: StructClass<typeof pathRecordLayout> = struct(
  "ibv_path_record",
  pathRecordLayout,
);

const /** @ignore */ pathDataLayout = { flags: "u32", reserved: "u32", path: ibv_path_record } as const;
/** `struct ibv_path_data` */
export const ibv_path_data: StructClass<typeof pathDataLayout> = struct("ibv_path_data", pathDataLayout);

const /** @ignore */ ibAddrLayout = { sgid: ibv_gid, dgid: ibv_gid, pkey: "be16" } as const;
/** `struct rdma_ib_addr` */
export const rdma_ib_addr: StructClass<typeof ibAddrLayout> = struct("rdma_ib_addr", ibAddrLayout);

const /** @ignore */ addrLayout = {
  union: {
    src_addr: sockaddr,
    src_sin: sockaddr_in,
    src_sin6: sockaddr_in6,
    src_storage: sockaddr_storage,
    src_ib: sockaddr_ib,
  },
  union2: {
    dst_addr: sockaddr,
    dst_sin: sockaddr_in,
    dst_sin6: sockaddr_in6,
    dst_storage: sockaddr_storage,
    dst_ib: sockaddr_ib,
  },
  addr: { union: { ibaddr: rdma_ib_addr } },
} as const;
/** `struct rdma_addr`. `src_ib` and `dst_ib` stand for the cast that C needs for an InfiniBand address. */
export const rdma_addr: StructClass<typeof addrLayout> = struct("rdma_addr", addrLayout);

const /** @ignore */ routeLayout = { addr: rdma_addr, path_rec: "pointer", num_paths: "i32" } as const;
/** `struct rdma_route` */
export const rdma_route: StructClass<typeof routeLayout> = struct("rdma_route", routeLayout);

const /** @ignore */ eventChannelLayout = { fd: "i32" } as const;
/** `struct rdma_event_channel` */
export const rdma_event_channel: StructClass<typeof eventChannelLayout> = struct(
  "rdma_event_channel",
  eventChannelLayout,
);

const /** @ignore */ cmIdLayout = {
  verbs: "pointer",
  channel: "pointer",
  context: "pointer",
  qp: "pointer",
  route: rdma_route,
  ps: "i32",
  port_num: "u8",
  event: "pointer",
  send_cq_channel: "pointer",
  send_cq: "pointer",
  recv_cq_channel: "pointer",
  recv_cq: "pointer",
  srq: "pointer",
  pd: "pointer",
  qp_type: "i32",
} as const;
/** `struct rdma_cm_id` */
export const rdma_cm_id: StructClass<typeof cmIdLayout> = struct("rdma_cm_id", cmIdLayout);

const /** @ignore */ connParamLayout = {
  private_data: "pointer",
  private_data_len: "u8",
  responder_resources: "u8",
  initiator_depth: "u8",
  flow_control: "u8",
  retry_count: "u8",
  rnr_retry_count: "u8",
  srq: "u8",
  qp_num: "u32",
} as const;
/** `struct rdma_conn_param` */
export const rdma_conn_param: StructClass<typeof connParamLayout> = struct(
  "rdma_conn_param",
  connParamLayout,
);

const /** @ignore */ udParamLayout = {
  private_data: "pointer",
  private_data_len: "u8",
  ah_attr: ibv_ah_attr,
  qp_num: "u32",
  qkey: "u32",
} as const;
/** `struct rdma_ud_param` */
export const rdma_ud_param: StructClass<typeof udParamLayout> = struct("rdma_ud_param", udParamLayout);

const /** @ignore */ cmEventLayout = {
  id: "pointer",
  listen_id: "pointer",
  event: "i32",
  status: "i32",
  param: { union: { conn: rdma_conn_param, ud: rdma_ud_param, arg: "u64" } },
} as const;
/** `struct rdma_cm_event` */
export const rdma_cm_event: StructClass<typeof cmEventLayout> = struct("rdma_cm_event", cmEventLayout);

const /** @ignore */ addrinfoLayout = {
  ai_flags: "i32",
  ai_family: "i32",
  ai_qp_type: "i32",
  ai_port_space: "i32",
  ai_src_len: "u32",
  ai_dst_len: "u32",
  ai_src_addr: "pointer",
  ai_dst_addr: "pointer",
  ai_src_canonname: "pointer",
  ai_dst_canonname: "pointer",
  ai_route_len: "size",
  ai_route: "pointer",
  ai_connect_len: "size",
  ai_connect: "pointer",
  ai_next: "pointer",
} as const;
/** `struct rdma_addrinfo` */
export const rdma_addrinfo: StructClass<typeof addrinfoLayout> = struct("rdma_addrinfo", addrinfoLayout);

const /** @ignore */ cmJoinMcAttrExLayout = { comp_mask: "u32", join_flags: "u32", addr: "pointer" } as const;
/** `struct rdma_cm_join_mc_attr_ex` */
export const rdma_cm_join_mc_attr_ex: StructClass<typeof cmJoinMcAttrExLayout> = struct(
  "rdma_cm_join_mc_attr_ex",
  cmJoinMcAttrExLayout,
);
