// What is needed of libefa's own interface, <infiniband/efadv.h>.
import { Library } from "../runtime/library.ts";
import { readPointer } from "../runtime/memory.ts";
import { struct } from "../runtime/struct.ts";
import * as constants from "./queue-pair-constants.ts";
import { type ibv_qp_init_attr, ibv_qp_init_attr_ex } from "./queue-pair-structs.ts";

const EFADV_DEVICE_ATTR_CAPS_RDMA_READ = 1 << 0;
const EFADV_DEVICE_ATTR_CAPS_RNR_RETRY = 1 << 1;
const EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE = 1 << 3;

const libefa = new Library(["libefa.so.1"], 'Install it with "apt install ibverbs-providers"');
const efadv_query_device = libefa.bind("efadv_query_device", ["pointer", "pointer", "u32"], "i32");
const efadv_create_qp_ex = libefa.bind(
  "efadv_create_qp_ex",
  ["pointer", "pointer", "pointer", "u32"],
  "pointer",
);

const efadv_device_attr = struct("efadv_device_attr", {
  comp_mask: "u64",
  max_sq_wr: "u32",
  max_rq_wr: "u32",
  max_sq_sge: "u16",
  max_rq_sge: "u16",
  inline_buf_size: "u16",
  reserved: "u16",
  device_caps: "u32",
  max_rdma_size: "u32",
});

/** An `efadv_qp_init_attr`, whose zeros ask for SRD. Newer libraries read past the 16 bytes that older ones know. */
const SRD_ATTRIBUTES = new ArrayBuffer(64);

/** What SRD can do, as far as both the device and this version of libefa go. */
export interface SrdAttributes {
  reads: boolean;
  writes: boolean;
  /** Whether the retries for a missing receive can be chosen. */
  rnrRetries: boolean;
  inlineSize: number;
  rdmaLength: number;
}

/** `efadv_query_device`. Undefined unless libefa drives the context. */
export function querySrd(context: number): SrdAttributes | undefined {
  const attr = new efadv_device_attr();
  if (!libefa.isLoaded || efadv_query_device(context, attr, efadv_device_attr.size) !== 0) return undefined;
  return {
    reads: (attr.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) !== 0,
    writes: (attr.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE) !== 0,
    rnrRetries: (attr.device_caps & EFADV_DEVICE_ATTR_CAPS_RNR_RETRY) !== 0,
    inlineSize: attr.inline_buf_size,
    rdmaLength: attr.max_rdma_size,
  };
}

/** `ibv_create_qp` for SRD, with the reads and writes that there are. */
export function createSrdQp(
  pd: number,
  init: InstanceType<typeof ibv_qp_init_attr>,
  { reads, writes }: SrdAttributes,
): number {
  const { send_cq, recv_cq, cap, qp_type } = init;
  const extended = Object.assign(new ibv_qp_init_attr_ex(), { send_cq, recv_cq, cap, qp_type, pd });
  extended.comp_mask = constants.IBV_QP_INIT_ATTR_PD | constants.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  extended.send_ops_flags = BigInt(
    (reads ? constants.IBV_QP_EX_WITH_RDMA_READ : 0) |
      (writes ? constants.IBV_QP_EX_WITH_RDMA_WRITE | constants.IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM : 0),
  );
  const handle = efadv_create_qp_ex(readPointer(pd), extended, SRD_ATTRIBUTES, 16);
  init.cap = extended.cap;
  return handle;
}
