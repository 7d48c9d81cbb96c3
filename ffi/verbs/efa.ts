// What is needed of libefa's own interface, <infiniband/efadv.h>, and the only way in which it posts reads and writes.
import { callableAt } from "../runtime/call.ts";
import { runtime } from "../runtime/current.ts";
import type { NativeType, Pinned } from "../runtime/interface.ts";
import { Library } from "../runtime/library.ts";
import { addressOf, pin, readPointer, wrapMemory } from "../runtime/memory.ts";
import { struct } from "../runtime/struct.ts";
import { ibv_qp_to_qp_ex } from "./exported.ts";
import * as constants from "./queue-pair-constants.ts";
import { ibv_qp_ex, type ibv_qp_init_attr, ibv_qp_init_attr_ex } from "./queue-pair-structs.ts";
import { REQUEST } from "./words.ts";
import { IBV_SEND_SIGNALED, IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE_WITH_IMM } from "./work-request-constants.ts";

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

const { id: ID, remoteAddress: REMOTE, remoteKey: REMOTE_KEY, immediate: IMMEDIATE } = REQUEST;
const QP_ID = ibv_qp_ex.offsetOf("wr_id") / 4;
const QP_FLAGS = ibv_qp_ex.offsetOf("wr_flags") / 4;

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

type Begin = (qp: Pinned, key: number, address: number | bigint, immediate: number) => void;

/** Where one request goes. An `ibv_send_wr` has room for this or for the remote memory, and SRD needs both. */
interface Entry {
  readonly sge: Pinned;
  addressHandle: Pinned;
  qpNumber: number;
  queueKey: number;
}

/**
 * Tuned: posts `ibv_send_wr` structs, each followed by its one element, through `ibv_wr_*`. It allocates nothing, and
 * the `srd` rows of `rdmakit bench --overhead` measure it.
 */
export class RdmaPoster {
  declare private readonly words: Int32Array;
  declare private readonly wideWords: BigUint64Array;
  declare private readonly stride: number;
  declare private readonly entries: Entry[];
  declare private readonly qp: Pinned;
  declare private readonly qpWords: Int32Array;
  declare private readonly one: Pinned;
  /** The remote addresses that can be passed as numbers have an upper word below this. */
  declare private readonly narrowBelow: number;
  declare private readonly start: (qp: Pinned) => void;
  declare private readonly beginNarrow: Begin;
  declare private readonly beginWide: Begin;
  declare private readonly setSges: (qp: Pinned, count: Pinned, sges: Pinned) => void;
  declare private readonly setAddress: (qp: Pinned, handle: Pinned, qpNumber: number, key: number) => void;
  declare private readonly complete: (qp: Pinned) => number;

  /** All the requests in `words` have that opcode, and are `stride` words apart. */
  constructor(handle: number, opcode: number, { words, stride }: { words: Int32Array; stride: number }) {
    const qp = ibv_qp_to_qp_ex(handle);
    function slot<F>(name: string, ...more: NativeType[]): F {
      const signature = {
        parameters: ["ptr", ...more],
        result: name === "wr_complete" ? "i32" : "void",
      } as const;
      return callableAt(readPointer(qp + ibv_qp_ex.offsetOf(name)), signature).call as F;
    }
    const write = opcode === IBV_WR_RDMA_WRITE_WITH_IMM ? "wr_rdma_write_imm" : "wr_rdma_write";
    const begin = opcode === IBV_WR_RDMA_READ ? "wr_rdma_read" : write;
    this.words = words;
    this.wideWords = new BigUint64Array(words.buffer);
    this.stride = stride;
    this.entries = Array.from({ length: words.length / stride }, (_, index) => ({
      sge: pin(addressOf(words) + 4 * (index * stride + REQUEST.words)),
      addressHandle: pin(1),
      qpNumber: 0,
      queueKey: 0,
    }));
    this.qp = pin(qp);
    this.qpWords = new Int32Array(wrapMemory(qp, ibv_qp_ex.size));
    this.one = pin(1);
    // Bun would allocate a BigInt, and takes a number as a pointer. V8 passes an element of the array as it is.
    this.narrowBelow = runtime().name === "bun" ? 2 ** 21 : 0;
    this.start = slot("wr_start");
    // A function that has no immediate data ignores the register.
    this.beginNarrow = slot(begin, "i32", this.narrowBelow > 0 ? "ptr" : "u64", "i32");
    this.beginWide = slot(begin, "i32", "u64", "i32");
    this.setSges = slot("wr_set_sge_list", "ptr", "ptr");
    this.setAddress = slot("wr_set_ud_addr", "ptr", "i32", "i32");
    this.complete = slot("wr_complete");
  }

  setTarget(index: number, target: { addressHandle: number; qpNumber: number; queueKey: number }): void {
    const entry = this.entries[index];
    entry.addressHandle = pin(target.addressHandle);
    entry.qpNumber = target.qpNumber | 0;
    entry.queueKey = target.queueKey | 0;
  }

  /** Posts the first `count` requests, or none of them. Returns 0 or an errno. */
  post(count: number): number {
    const { words, qp, qpWords } = this;
    this.start(qp);
    qpWords[QP_FLAGS] = IBV_SEND_SIGNALED;
    for (let index = 0; index < count; index++) {
      const at = index * this.stride;
      const entry = this.entries[index];
      const high = words[at + REMOTE + 1];
      qpWords[QP_ID] = words[at + ID];
      qpWords[QP_ID + 1] = words[at + ID + 1];
      if (high >>> 0 < this.narrowBelow) {
        const address = high * 2 ** 32 + (words[at + REMOTE] >>> 0);
        this.beginNarrow(qp, words[at + REMOTE_KEY], address, words[at + IMMEDIATE]);
      } else {this.beginWide(
          qp,
          words[at + REMOTE_KEY],
          this.wideWords[(at + REMOTE) >> 1],
          words[at + IMMEDIATE],
        );}
      this.setSges(qp, this.one, entry.sge);
      this.setAddress(qp, entry.addressHandle, entry.qpNumber, entry.queueKey);
    }
    return this.complete(qp);
  }
}
