import { struct, type StructClass } from "../runtime/struct.ts";

const /** @ignore */ gidLayout = {
  union: { raw: "u8[16]", global: { subnet_prefix: "be64", interface_id: "be64" } },
} as const;
/** `union ibv_gid` */
export const ibv_gid: StructClass<typeof gidLayout> = struct("ibv_gid", gidLayout);

const /** @ignore */ gidEntryLayout = {
  gid: ibv_gid,
  gid_index: "u32",
  port_num: "u32",
  gid_type: "u32",
  ndev_ifindex: "u32",
} as const;
/** `struct ibv_gid_entry` */
export const ibv_gid_entry: StructClass<typeof gidEntryLayout> = struct("ibv_gid_entry", gidEntryLayout);

const /** @ignore */ globalRouteLayout = {
  dgid: ibv_gid,
  flow_label: "u32",
  sgid_index: "u8",
  hop_limit: "u8",
  traffic_class: "u8",
} as const;
/** `struct ibv_global_route` */
export const ibv_global_route: StructClass<typeof globalRouteLayout> = struct(
  "ibv_global_route",
  globalRouteLayout,
);

const /** @ignore */ grhLayout = {
  version_tclass_flow: "be32",
  paylen: "be16",
  next_hdr: "u8",
  hop_limit: "u8",
  sgid: ibv_gid,
  dgid: ibv_gid,
} as const;
/** `struct ibv_grh` */
export const ibv_grh: StructClass<typeof grhLayout> = struct("ibv_grh", grhLayout);

const /** @ignore */ ahAttrLayout = {
  grh: ibv_global_route,
  dlid: "u16",
  sl: "u8",
  src_path_bits: "u8",
  static_rate: "u8",
  is_global: "u8",
  port_num: "u8",
} as const;
/** `struct ibv_ah_attr` */
export const ibv_ah_attr: StructClass<typeof ahAttrLayout> = struct("ibv_ah_attr", ahAttrLayout);

const /** @ignore */ ahLayout = { context: "pointer", pd: "pointer", handle: "u32" } as const;
/** `struct ibv_ah` */
export const ibv_ah: StructClass<typeof ahLayout> = struct("ibv_ah", ahLayout);
