import * as c from "../ffi/cm/constants.ts";
import { ibv_path_data } from "../ffi/cm/structs.ts";
import type { Instance } from "../ffi/runtime/struct.ts";
import { boolean, instance, integer, list, optional, readOptions, type ShapeOf } from "../util/options.ts";

/** The options of `rdma_set_option`. Those that are left out stay as they are. */
export interface CmOptions {
  /** The type of service, from 0 to 255. Set it before resolving the route or listening. */
  tos?: number;
  /** Lets several ids bind one port, as long as none listens. Set it before binding. */
  reuseAddress?: boolean;
  /** Keeps a listener on `"::"` from taking IPv4 connections. Set it before binding. */
  ipv6Only?: boolean;
  /** A packet is resent after 4.096 µs times 2 to this power, from 0 to 31. Set it before resolving the route. */
  ackTimeout?: number;
  /** Paths of your own, in place of `resolveRoute`. A `"ROUTE_RESOLVED"` event follows. */
  path?: readonly Instance<typeof ibv_path_data>[];
}

/** @internal The arguments of one `rdma_set_option`, and what it means if the kernel refuses them. */
export interface EncodedOption {
  name: string;
  level: number;
  option: number;
  value: Uint8Array;
  refusal: string;
}

const pathData = ibv_path_data as unknown as { prototype: Instance<typeof ibv_path_data>; name: string };

const SHAPE = {
  tos: optional(integer(0, 255)),
  reuseAddress: optional(boolean),
  ipv6Only: optional(boolean),
  ackTimeout: optional(integer(0, 31)),
  path: optional(list(instance(pathData))),
} satisfies ShapeOf<CmOptions>;

const OPTIONS: Record<keyof CmOptions, [option: number, refusal: string]> = {
  tos: [c.RDMA_OPTION_ID_TOS, "the kernel refused it"],
  reuseAddress: [c.RDMA_OPTION_ID_REUSEADDR, "it must be set before the id is bound"],
  ipv6Only: [c.RDMA_OPTION_ID_AFONLY, "it must be set before the id listens"],
  ackTimeout: [c.RDMA_OPTION_ID_ACK_TIMEOUT, "only reliable connections have one"],
  path: [
    c.RDMA_OPTION_IB_PATH,
    "it needs a resolved address, no route yet, and a path whose flags are GMP, PRIMARY and BIDIRECTIONAL",
  ],
};

/** A number is one byte, and a flag an int. */
function encode(value: NonNullable<CmOptions[keyof CmOptions]>): Uint8Array {
  if (typeof value === "number") return Uint8Array.of(value);
  if (typeof value === "boolean") return Uint8Array.of(Number(value), 0, 0, 0);
  if (value.length === 0) throw new TypeError("path must be an array of one or more ibv_path_data");
  return Uint8Array.from(value.flatMap(({ bytes }) => [...bytes]));
}

/** @internal Checks every option before any is set. The path comes last, since the others shape it. */
export function encodeOptions(options: CmOptions): EncodedOption[] {
  return Object.entries(readOptions("setOptions", SHAPE, options)).flatMap(([name, value]) => {
    const [option, refusal] = OPTIONS[name as keyof CmOptions];
    const level = name === "path" ? c.RDMA_OPTION_IB : c.RDMA_OPTION_ID;
    return value === undefined ? [] : [{ name, level, option, value: encode(value), refusal }];
  });
}
