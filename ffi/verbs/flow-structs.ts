import { struct, type StructClass } from "../runtime/struct.ts";

const /** @ignore */ flowEthFilterLayout = {
  dst_mac: "u8[6]",
  src_mac: "u8[6]",
  ether_type: "u16",
  vlan_tag: "u16",
} as const;
/** `struct ibv_flow_eth_filter` */
export const ibv_flow_eth_filter: StructClass<typeof flowEthFilterLayout> = struct(
  "ibv_flow_eth_filter",
  flowEthFilterLayout,
);

const /** @ignore */ flowSpecEthLayout = {
  type: "i32",
  size: "u16",
  val: ibv_flow_eth_filter,
  mask: ibv_flow_eth_filter,
} as const;
/** `struct ibv_flow_spec_eth` */
export const ibv_flow_spec_eth: StructClass<typeof flowSpecEthLayout> = struct(
  "ibv_flow_spec_eth",
  flowSpecEthLayout,
);

const /** @ignore */ flowIpv4FilterLayout = { src_ip: "u32", dst_ip: "u32" } as const;
/** `struct ibv_flow_ipv4_filter` */
export const ibv_flow_ipv4_filter: StructClass<typeof flowIpv4FilterLayout> = struct(
  "ibv_flow_ipv4_filter",
  flowIpv4FilterLayout,
);

const /** @ignore */ flowSpecIpv4Layout = {
  type: "i32",
  size: "u16",
  val: ibv_flow_ipv4_filter,
  mask: ibv_flow_ipv4_filter,
} as const;
/** `struct ibv_flow_spec_ipv4` */
export const ibv_flow_spec_ipv4: StructClass<typeof flowSpecIpv4Layout> = struct(
  "ibv_flow_spec_ipv4",
  flowSpecIpv4Layout,
);

const /** @ignore */ flowIpv4ExtFilterLayout = {
  src_ip: "u32",
  dst_ip: "u32",
  proto: "u8",
  tos: "u8",
  ttl: "u8",
  flags: "u8",
} as const;
/** `struct ibv_flow_ipv4_ext_filter` */
export const ibv_flow_ipv4_ext_filter: StructClass<typeof flowIpv4ExtFilterLayout> = struct(
  "ibv_flow_ipv4_ext_filter",
  flowIpv4ExtFilterLayout,
);

const /** @ignore */ flowSpecIpv4ExtLayout = {
  type: "i32",
  size: "u16",
  val: ibv_flow_ipv4_ext_filter,
  mask: ibv_flow_ipv4_ext_filter,
} as const;
/** `struct ibv_flow_spec_ipv4_ext` */
export const ibv_flow_spec_ipv4_ext: StructClass<typeof flowSpecIpv4ExtLayout> = struct(
  "ibv_flow_spec_ipv4_ext",
  flowSpecIpv4ExtLayout,
);

const /** @ignore */ flowIpv6FilterLayout = {
  src_ip: "u8[16]",
  dst_ip: "u8[16]",
  flow_label: "u32",
  next_hdr: "u8",
  traffic_class: "u8",
  hop_limit: "u8",
} as const;
/** `struct ibv_flow_ipv6_filter` */
export const ibv_flow_ipv6_filter: StructClass<typeof flowIpv6FilterLayout> = struct(
  "ibv_flow_ipv6_filter",
  flowIpv6FilterLayout,
);

const /** @ignore */ flowSpecIpv6Layout = {
  type: "i32",
  size: "u16",
  val: ibv_flow_ipv6_filter,
  mask: ibv_flow_ipv6_filter,
} as const;
/** `struct ibv_flow_spec_ipv6` */
export const ibv_flow_spec_ipv6: StructClass<typeof flowSpecIpv6Layout> = struct(
  "ibv_flow_spec_ipv6",
  flowSpecIpv6Layout,
);

const /** @ignore */ flowEspFilterLayout = { spi: "u32", seq: "u32" } as const;
/** `struct ibv_flow_esp_filter` */
export const ibv_flow_esp_filter: StructClass<typeof flowEspFilterLayout> = struct(
  "ibv_flow_esp_filter",
  flowEspFilterLayout,
);

const /** @ignore */ flowSpecEspLayout = {
  type: "i32",
  size: "u16",
  val: ibv_flow_esp_filter,
  mask: ibv_flow_esp_filter,
} as const;
/** `struct ibv_flow_spec_esp` */
export const ibv_flow_spec_esp: StructClass<typeof flowSpecEspLayout> = struct(
  "ibv_flow_spec_esp",
  flowSpecEspLayout,
);

const /** @ignore */ flowTcpUdpFilterLayout = { dst_port: "u16", src_port: "u16" } as const;
/** `struct ibv_flow_tcp_udp_filter` */
export const ibv_flow_tcp_udp_filter: StructClass<typeof flowTcpUdpFilterLayout> = struct(
  "ibv_flow_tcp_udp_filter",
  flowTcpUdpFilterLayout,
);

const /** @ignore */ flowSpecTcpUdpLayout = {
  type: "i32",
  size: "u16",
  val: ibv_flow_tcp_udp_filter,
  mask: ibv_flow_tcp_udp_filter,
} as const;
/** `struct ibv_flow_spec_tcp_udp` */
export const ibv_flow_spec_tcp_udp: StructClass<typeof flowSpecTcpUdpLayout> = struct(
  "ibv_flow_spec_tcp_udp",
  flowSpecTcpUdpLayout,
);

const /** @ignore */ flowGreFilterLayout = { c_ks_res0_ver: "u16", protocol: "u16", key: "u32" } as const;
/** `struct ibv_flow_gre_filter` */
export const ibv_flow_gre_filter: StructClass<typeof flowGreFilterLayout> = struct(
  "ibv_flow_gre_filter",
  flowGreFilterLayout,
);

const /** @ignore */ flowSpecGreLayout = {
  type: "i32",
  size: "u16",
  val: ibv_flow_gre_filter,
  mask: ibv_flow_gre_filter,
} as const;
/** `struct ibv_flow_spec_gre` */
export const ibv_flow_spec_gre: StructClass<typeof flowSpecGreLayout> = struct(
  "ibv_flow_spec_gre",
  flowSpecGreLayout,
);

const /** @ignore */ flowMplsFilterLayout = { label: "u32" } as const;
/** `struct ibv_flow_mpls_filter` */
export const ibv_flow_mpls_filter: StructClass<typeof flowMplsFilterLayout> = struct(
  "ibv_flow_mpls_filter",
  flowMplsFilterLayout,
);

const /** @ignore */ flowSpecMplsLayout = {
  type: "i32",
  size: "u16",
  val: ibv_flow_mpls_filter,
  mask: ibv_flow_mpls_filter,
} as const;
/** `struct ibv_flow_spec_mpls` */
export const ibv_flow_spec_mpls: StructClass<typeof flowSpecMplsLayout> = struct(
  "ibv_flow_spec_mpls",
  flowSpecMplsLayout,
);

const /** @ignore */ flowTunnelFilterLayout = { tunnel_id: "u32" } as const;
/** `struct ibv_flow_tunnel_filter` */
export const ibv_flow_tunnel_filter: StructClass<typeof flowTunnelFilterLayout> = struct(
  "ibv_flow_tunnel_filter",
  flowTunnelFilterLayout,
);

const /** @ignore */ flowSpecTunnelLayout = {
  type: "i32",
  size: "u16",
  val: ibv_flow_tunnel_filter,
  mask: ibv_flow_tunnel_filter,
} as const;
/** `struct ibv_flow_spec_tunnel` */
export const ibv_flow_spec_tunnel: StructClass<typeof flowSpecTunnelLayout> = struct(
  "ibv_flow_spec_tunnel",
  flowSpecTunnelLayout,
);

const /** @ignore */ flowSpecActionTagLayout = { type: "i32", size: "u16", tag_id: "u32" } as const;
/** `struct ibv_flow_spec_action_tag` */
export const ibv_flow_spec_action_tag: StructClass<typeof flowSpecActionTagLayout> = struct(
  "ibv_flow_spec_action_tag",
  flowSpecActionTagLayout,
);

const /** @ignore */ flowSpecActionDropLayout = { type: "i32", size: "u16" } as const;
/** `struct ibv_flow_spec_action_drop` */
export const ibv_flow_spec_action_drop: StructClass<typeof flowSpecActionDropLayout> = struct(
  "ibv_flow_spec_action_drop",
  flowSpecActionDropLayout,
);

const /** @ignore */ flowSpecActionHandleLayout = { type: "i32", size: "u16", action: "pointer" } as const;
/** `struct ibv_flow_spec_action_handle` */
export const ibv_flow_spec_action_handle: StructClass<typeof flowSpecActionHandleLayout> = struct(
  "ibv_flow_spec_action_handle",
  flowSpecActionHandleLayout,
);

const /** @ignore */ flowSpecCounterActionLayout = { type: "i32", size: "u16", counters: "pointer" } as const;
/** `struct ibv_flow_spec_counter_action` */
export const ibv_flow_spec_counter_action: StructClass<typeof flowSpecCounterActionLayout> = struct(
  "ibv_flow_spec_counter_action",
  flowSpecCounterActionLayout,
);

const /** @ignore */ flowSpecLayout = {
  union: {
    hdr: { type: "i32", size: "u16" },
    eth: ibv_flow_spec_eth,
    ipv4: ibv_flow_spec_ipv4,
    tcp_udp: ibv_flow_spec_tcp_udp,
    ipv4_ext: ibv_flow_spec_ipv4_ext,
    ipv6: ibv_flow_spec_ipv6,
    esp: ibv_flow_spec_esp,
    tunnel: ibv_flow_spec_tunnel,
    gre: ibv_flow_spec_gre,
    mpls: ibv_flow_spec_mpls,
    flow_tag: ibv_flow_spec_action_tag,
    drop: ibv_flow_spec_action_drop,
    handle: ibv_flow_spec_action_handle,
    flow_count: ibv_flow_spec_counter_action,
  },
} as const;
/** `struct ibv_flow_spec` */
export const ibv_flow_spec: StructClass<typeof flowSpecLayout> = struct("ibv_flow_spec", flowSpecLayout);

const /** @ignore */ flowAttrLayout = {
  comp_mask: "u32",
  type: "i32",
  size: "u16",
  priority: "u16",
  num_of_specs: "u8",
  port: "u8",
  flags: "u32",
} as const;
/** `struct ibv_flow_attr` */
export const ibv_flow_attr: StructClass<typeof flowAttrLayout> = struct("ibv_flow_attr", flowAttrLayout);

const /** @ignore */ flowLayout = { comp_mask: "u32", context: "pointer", handle: "u32" } as const;
/** `struct ibv_flow` */
export const ibv_flow: StructClass<typeof flowLayout> = struct("ibv_flow", flowLayout);

const /** @ignore */ flowActionLayout = { context: "pointer" } as const;
/** `struct ibv_flow_action` */
export const ibv_flow_action: StructClass<typeof flowActionLayout> = struct(
  "ibv_flow_action",
  flowActionLayout,
);

const /** @ignore */ flowActionEspAttrLayout = {
  esp_attr: "pointer",
  keymat_proto: "i32",
  keymat_len: "u16",
  keymat_ptr: "pointer",
  replay_proto: "i32",
  replay_len: "u16",
  replay_ptr: "pointer",
  esp_encap: "pointer",
  comp_mask: "u32",
  esn: "u32",
} as const;
/** `struct ibv_flow_action_esp_attr` */
export const ibv_flow_action_esp_attr: StructClass<typeof flowActionEspAttrLayout> = struct(
  "ibv_flow_action_esp_attr",
  flowActionEspAttrLayout,
);

const /** @ignore */ countersInitAttrLayout = { comp_mask: "u32" } as const;
/** `struct ibv_counters_init_attr` */
export const ibv_counters_init_attr: StructClass<typeof countersInitAttrLayout> = struct(
  "ibv_counters_init_attr",
  countersInitAttrLayout,
);

const /** @ignore */ countersLayout = { context: "pointer" } as const;
/** `struct ibv_counters` */
export const ibv_counters: StructClass<typeof countersLayout> = struct("ibv_counters", countersLayout);

const /** @ignore */ counterAttachAttrLayout = {
  counter_desc: "i32",
  index: "u32",
  comp_mask: "u32",
} as const;
/** `struct ibv_counter_attach_attr` */
export const ibv_counter_attach_attr: StructClass<typeof counterAttachAttrLayout> = struct(
  "ibv_counter_attach_attr",
  counterAttachAttrLayout,
);

const /** @ignore */ espLayout = {
  spi: "u32",
  seq: "u32",
  tfc_pad: "u32",
  flags: "u32",
  hard_limit_pkts: "u64",
} as const;
/** `struct ibv_flow_action_esp` */
export const ibv_flow_action_esp: StructClass<typeof espLayout> = struct("ibv_flow_action_esp", espLayout);

const /** @ignore */ keymatLayout = {
  iv: "u64",
  iv_algo: "u32",
  salt: "u32",
  icv_len: "u32",
  key_len: "u32",
  aes_key: "u8[32]",
} as const;
/** `struct ibv_flow_action_esp_keymat_aes_gcm` */
export const ibv_flow_action_esp_keymat_aes_gcm: StructClass<typeof keymatLayout> = struct(
  "ibv_flow_action_esp_keymat_aes_gcm",
  keymatLayout,
);

const /** @ignore */ replayLayout = { size: "u32" } as const;
/** `struct ibv_flow_action_esp_replay_bmp` */
export const ibv_flow_action_esp_replay_bmp: StructClass<typeof replayLayout> = struct(
  "ibv_flow_action_esp_replay_bmp",
  replayLayout,
);

const /** @ignore */ encapLayout = {
  val_ptr: "pointer",
  next_ptr: "pointer",
  len: "u16",
  type: "u16",
} as const;
/** `struct ibv_flow_action_esp_encap` */
export const ibv_flow_action_esp_encap: StructClass<typeof encapLayout> = struct(
  "ibv_flow_action_esp_encap",
  encapLayout,
);
