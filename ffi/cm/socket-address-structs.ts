import { struct, type StructClass } from "../runtime/struct.ts";

const /** @ignore */ sockaddrLayout = { sa_family: "u16", sa_data: "u8[14]" } as const;
/** `struct sockaddr` */
export const sockaddr: StructClass<typeof sockaddrLayout> = struct("sockaddr", sockaddrLayout);

const /** @ignore */ sockaddrInLayout = {
  sin_family: "u16",
  sin_port: "be16",
  sin_addr: { s_addr: "be32" },
  sin_zero: "u8[8]",
} as const;
/** `struct sockaddr_in` */
export const sockaddr_in: StructClass<typeof sockaddrInLayout> = struct("sockaddr_in", sockaddrInLayout);

const /** @ignore */ sockaddrIn6Layout = {
  sin6_family: "u16",
  sin6_port: "be16",
  sin6_flowinfo: "be32",
  sin6_addr: { s6_addr: "u8[16]" },
  sin6_scope_id: "u32",
} as const;
/** `struct sockaddr_in6` */
export const sockaddr_in6: StructClass<typeof sockaddrIn6Layout> = struct("sockaddr_in6", sockaddrIn6Layout);

const /** @ignore */ sockaddrIbLayout = {
  sib_family: "u16",
  sib_pkey: "be16",
  sib_flowinfo: "be32",
  sib_addr: { sib_raw: "u8[16]" },
  sib_sid: "be64",
  sib_sid_mask: "be64",
  sib_scope_id: "u64",
} as const;
/** `struct sockaddr_ib` */
export const sockaddr_ib: StructClass<typeof sockaddrIbLayout> = struct("sockaddr_ib", sockaddrIbLayout);

const /** @ignore */ sockaddrStorageLayout = {
  ss_family: "u16",
  __ss_padding: "u8[118]",
  __ss_align: "u64",
} as const;
/** `struct sockaddr_storage` */
export const sockaddr_storage: StructClass<typeof sockaddrStorageLayout> = struct(
  "sockaddr_storage",
  sockaddrStorageLayout,
);
