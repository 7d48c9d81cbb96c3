import { struct, type StructClass } from "../runtime/struct.ts";

const /** @ignore */ allocDmAttrLayout = { length: "size", log_align_req: "u32", comp_mask: "u32" } as const;
/** `struct ibv_alloc_dm_attr` */
export const ibv_alloc_dm_attr: StructClass<typeof allocDmAttrLayout> = struct(
  "ibv_alloc_dm_attr",
  allocDmAttrLayout,
);

const /** @ignore */ dmLayout = {
  context: "pointer",
  memcpy_to_dm: "pointer",
  memcpy_from_dm: "pointer",
  comp_mask: "u32",
  handle: "u32",
} as const;
/** `struct ibv_dm` */
export const ibv_dm: StructClass<typeof dmLayout> = struct("ibv_dm", dmLayout);

const /** @ignore */ mwBindInfoLayout = {
  mr: "pointer",
  addr: "u64",
  length: "u64",
  mw_access_flags: "u32",
} as const;
/** `struct ibv_mw_bind_info` */
export const ibv_mw_bind_info: StructClass<typeof mwBindInfoLayout> = struct(
  "ibv_mw_bind_info",
  mwBindInfoLayout,
);

const /** @ignore */ pdLayout = { context: "pointer", handle: "u32" } as const;
/** `struct ibv_pd` */
export const ibv_pd: StructClass<typeof pdLayout> = struct("ibv_pd", pdLayout);

const /** @ignore */ tdInitAttrLayout = { comp_mask: "u32" } as const;
/** `struct ibv_td_init_attr` */
export const ibv_td_init_attr: StructClass<typeof tdInitAttrLayout> = struct(
  "ibv_td_init_attr",
  tdInitAttrLayout,
);

const /** @ignore */ tdLayout = { context: "pointer" } as const;
/** `struct ibv_td` */
export const ibv_td: StructClass<typeof tdLayout> = struct("ibv_td", tdLayout);

const /** @ignore */ mrLayout = {
  context: "pointer",
  pd: "pointer",
  addr: "pointer",
  length: "size",
  handle: "u32",
  lkey: "u32",
  rkey: "u32",
} as const;
/** `struct ibv_mr` */
export const ibv_mr: StructClass<typeof mrLayout> = struct("ibv_mr", mrLayout);

const /** @ignore */ mwLayout = {
  context: "pointer",
  pd: "pointer",
  rkey: "u32",
  handle: "u32",
  type: "i32",
} as const;
/** `struct ibv_mw` */
export const ibv_mw: StructClass<typeof mwLayout> = struct("ibv_mw", mwLayout);

const /** @ignore */ parentDomainInitAttrLayout = {
  pd: "pointer",
  td: "pointer",
  comp_mask: "u32",
  alloc: "pointer",
  free: "pointer",
  pd_context: "pointer",
} as const;
/** `struct ibv_parent_domain_init_attr` */
export const ibv_parent_domain_init_attr: StructClass<typeof parentDomainInitAttrLayout> = struct(
  "ibv_parent_domain_init_attr",
  parentDomainInitAttrLayout,
);

const /** @ignore */ dmahLayout = { context: "pointer" } as const;
/** `struct ibv_dmah` */
export const ibv_dmah: StructClass<typeof dmahLayout> = struct("ibv_dmah", dmahLayout);

const /** @ignore */ dmahInitAttrLayout = {
  comp_mask: "u32",
  cpu_id: "u32",
  ph: "u8",
  tph_mem_type: "u8",
} as const;
/** `struct ibv_dmah_init_attr` */
export const ibv_dmah_init_attr: StructClass<typeof dmahInitAttrLayout> = struct(
  "ibv_dmah_init_attr",
  dmahInitAttrLayout,
);

const /** @ignore */ mrInitAttrLayout = {
  length: "size",
  access: "i32",
  comp_mask: "u64",
  iova: "u64",
  addr: "pointer",
  fd: "i32",
  fd_offset: "u64",
  dmah: "pointer",
  buf: "pointer",
} as const;
/** `struct ibv_mr_init_attr` */
export const ibv_mr_init_attr: StructClass<typeof mrInitAttrLayout> = struct(
  "ibv_mr_init_attr",
  mrInitAttrLayout,
);

const /** @ignore */ fdArrLayout = { arr: "pointer", count: "u32" } as const;
/** `struct ibv_fd_arr` */
export const ibv_fd_arr: StructClass<typeof fdArrLayout> = struct("ibv_fd_arr", fdArrLayout);
