// Tuned: reads and writes through `ibv_wr_*`, the only way in which libefa takes them. `rdmakit bench --overhead
// --provider efa` measures it. As in data-path.ts, each native function has a variable and a call site of its own.
import { callableAt } from "../runtime/call.ts";
import { runtime } from "../runtime/current.ts";
import type { NativeType, Pinned } from "../runtime/interface.ts";
import { pin, readPointer, wrapMemory } from "../runtime/memory.ts";
import { ibv_qp_to_qp_ex } from "./exported.ts";
import { ibv_qp_ex } from "./queue-pair-structs.ts";
import { REQUEST, SEGMENT } from "./words.ts";
import { IBV_SEND_SIGNALED, IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE } from "./work-request-constants.ts";

// Copied into constants of this module, which the compilers fold into the code.
const { id: ID, remoteAddress: REMOTE, remoteKey: KEY, immediate: IMMEDIATE } = REQUEST;
const LOCAL = REQUEST.words + SEGMENT.address;
const LOCAL_KEY = REQUEST.words + SEGMENT.key;
const LENGTH = REQUEST.words + SEGMENT.length;
const READ = IBV_WR_RDMA_READ;
const WRITE = IBV_WR_RDMA_WRITE;
const SIGNALLED = IBV_SEND_SIGNALED;
const QP_ID = ibv_qp_ex.offsetOf("wr_id") / 4;
const QP_FLAGS = ibv_qp_ex.offsetOf("wr_flags") / 4;

type Begin = (qp: Pinned, key: number, address: number | bigint, immediate?: number) => void;

let start: (qp: Pinned) => void;
let read: Begin;
let write: Begin;
let writeImmediate: Begin;
let setSge: (qp: Pinned, key: number, address: number | bigint, length: number) => void;
let setAddress: (qp: Pinned, handle: Pinned, qpNumber: number, queueKey: number) => void;
let complete: (qp: Pinned) => number;

/** Puts one set of a provider's functions into the variables. A host's queue pairs nearly always have the same. */
type Binder = () => void;

const binders = new Map<string, Binder>();
let bound: Binder | undefined;

function binderOf(qp: number, wide: NativeType): Binder {
  const slots: Record<string, NativeType[]> = {
    wr_start: [],
    wr_rdma_read: ["i32", wide],
    wr_rdma_write: ["i32", wide],
    wr_rdma_write_imm: ["i32", wide, "i32"],
    wr_set_sge: ["i32", wide, "i32"],
    wr_set_ud_addr: ["ptr", "i32", "i32"],
    wr_complete: [],
  };
  const addresses = Object.keys(slots).map((name) => readPointer(qp + ibv_qp_ex.offsetOf(name)));
  const calls = Object.entries(slots).map(([name, more], index) => {
    const signature = {
      parameters: ["ptr", ...more],
      result: name === "wr_complete" ? "i32" : "void",
    } as const;
    return (addresses[index] && callableAt(addresses[index], signature).call) as never;
  });
  const binder = binders.get(String(addresses)) ??
    (() => void ([start, read, write, writeImmediate, setSge, setAddress, complete] = calls));
  binders.set(String(addresses), binder);
  return binder;
}

/** Where one request goes. An `ibv_send_wr` has room for this or for the remote memory, and SRD needs both. */
interface Entry {
  addressHandle: Pinned;
  qpNumber: number;
  queueKey: number;
}

/** Posts `ibv_send_wr` structs, each of which is followed by its one element. On Bun it allocates nothing. */
export class RdmaPoster {
  declare private readonly words: Int32Array;
  declare private readonly wideWords: BigUint64Array;
  declare private readonly stride: number;
  declare private readonly opcode: number;
  declare private readonly entries: Entry[];
  declare private readonly qp: Pinned;
  declare private readonly qpWords: Int32Array;
  /** A remote address whose upper word is below this goes as a number. */
  declare private readonly narrowBelow: number;
  declare private readonly binder: Binder;

  /** All the requests in `words` have that opcode, and are `stride` words apart. */
  constructor(handle: number, opcode: number, { words, stride }: { words: Int32Array; stride: number }) {
    const qp = ibv_qp_to_qp_ex(handle);
    this.words = words;
    this.wideWords = new BigUint64Array(words.buffer);
    this.stride = stride;
    this.opcode = opcode;
    this.entries = Array.from({ length: words.length / stride }, () => ({
      addressHandle: pin(1),
      qpNumber: 0,
      queueKey: 0,
    }));
    this.qp = pin(qp);
    this.qpWords = new Int32Array(wrapMemory(qp, ibv_qp_ex.size));
    // Bun takes a number as a pointer, which spares a BigInt. On Deno that is the slow path.
    const takesNumbers = runtime().name === "bun";
    this.narrowBelow = takesNumbers ? 2 ** 21 : 0;
    this.binder = binderOf(qp, takesNumbers ? "ptr" : "u64");
  }

  setTarget(index: number, target: { addressHandle: number; qpNumber: number; queueKey: number }): void {
    const entry = this.entries[index];
    entry.addressHandle = pin(target.addressHandle);
    entry.qpNumber = target.qpNumber | 0;
    entry.queueKey = target.queueKey | 0;
  }

  /** Posts the first `count` requests, or none of them. Returns 0 or an errno. */
  post(count: number): number {
    const { words, wideWords, qp, qpWords, opcode, stride, entries, narrowBelow } = this;
    if (bound !== this.binder) (bound = this.binder)();
    start(qp);
    qpWords[QP_FLAGS] = SIGNALLED;
    for (let index = 0, at = 0; index < count; index++, at += stride) {
      const entry = entries[index];
      const high = words[at + REMOTE + 1];
      qpWords[QP_ID] = words[at + ID];
      qpWords[QP_ID + 1] = words[at + ID + 1];
      // Each kind of address has calls of its own, so that each of them sees one type.
      if (high >>> 0 < narrowBelow) {
        const address = high * 2 ** 32 + (words[at + REMOTE] >>> 0);
        if (opcode === READ) read(qp, words[at + KEY], address);
        else if (opcode === WRITE) write(qp, words[at + KEY], address);
        else writeImmediate(qp, words[at + KEY], address, words[at + IMMEDIATE]);
        const local = words[at + LOCAL + 1] * 2 ** 32 + (words[at + LOCAL] >>> 0);
        setSge(qp, words[at + LOCAL_KEY], local, words[at + LENGTH]);
      } else {
        const address = wideWords[(at + REMOTE) >> 1];
        if (opcode === READ) read(qp, words[at + KEY], address);
        else if (opcode === WRITE) write(qp, words[at + KEY], address);
        else writeImmediate(qp, words[at + KEY], address, words[at + IMMEDIATE]);
        setSge(qp, words[at + LOCAL_KEY], wideWords[(at + LOCAL) >> 1], words[at + LENGTH]);
      }
      setAddress(qp, entry.addressHandle, entry.qpNumber, entry.queueKey);
    }
    return complete(qp);
  }
}
