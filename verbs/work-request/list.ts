// Tuned: the one encoder of work requests. Every test of `rdmakit bench --overhead` that posts measures it.
//
// Fields are stored as 32-bit words, since a BigInt would allocate. Each `| 0` spares V8 a detour through a double.
// Members are `declare`d, because V8 stops tracking the type of a field that starts out undefined.
import { swap32 } from "../../ffi/runtime/call.ts";
import type { Pinned } from "../../ffi/runtime/interface.ts";
import { addressOf, pin } from "../../ffi/runtime/memory.ts";
import { REQUEST, SEGMENT, storeWide } from "../../ffi/verbs/words.ts";
import type { MemoryRegion } from "../memory/region.ts";
import type { RemoteRegion } from "../memory/remote-region.ts";
import type { WorkQueue } from "./work-queue.ts";

/** @internal The words from one entry to the next. An entry is a work request and its one scatter-gather element. */
export const ENTRY_WORDS: number = REQUEST.words + SEGMENT.words;

/** @internal Stands for any length that does not fit in a signed word, which is more than a message may have. */
export const TOO_LONG = 2 ** 31 - 1;

// V8 folds a constant of this module into the code, but not an import or an export.
const STRIDE = ENTRY_WORDS;
const SGE = REQUEST.words;
const MAX_LENGTH = TOO_LONG;
const { address: ADDRESS, length: LENGTH, key: KEY, words: SGE_WORDS } = SEGMENT;
const { id: ID, next: NEXT, opcode: OPCODE, flags: FLAGS, segmentCount: SGE_COUNT } = REQUEST;
const { remoteAddress: REMOTE, remoteKey: REMOTE_KEY } = REQUEST;

const operands = new BigUint64Array(2);
const operandWords = new Int32Array(operands.buffer);

/** @internal A scatter-gather element (`ibv_sge`): one run of local bytes. */
export interface Sge {
  region: MemoryRegion;
  offset: number;
  length: number;
}

/** @internal Where a datagram goes, as the card wants it. */
export interface Target {
  addressHandle: number;
  qpNumber: number;
  queueKey: number;
}

/** @internal Linked `ibv_send_wr` or `ibv_recv_wr` structs. It checks nothing. `at` is an entry's first word. */
export class WorkRequestList {
  declare readonly words: Int32Array<ArrayBuffer>;
  declare readonly pointer: Pinned;
  declare readonly address: number;
  declare readonly queue: WorkQueue;
  declare readonly count: number;
  /** The most elements of one entry. Where it has several, they lie after the last entry. */
  declare readonly maxSges: number;
  /** The elements of an entry with no bytes: none where possible, since to some cards a length of 0 means 2 GiB. */
  declare private readonly emptySges: number;
  /** The entry at which the links end. */
  declare private last: number;

  constructor(queue: WorkQueue, count: number, maxSges: number) {
    const gathered = maxSges > 1 ? maxSges * SGE_WORDS : 0;
    this.words = new Int32Array(new ArrayBuffer(4 * count * (STRIDE + gathered)));
    this.address = addressOf(this.words);
    this.pointer = pin(this.address);
    this.queue = queue;
    this.count = count;
    this.maxSges = maxSges;
    this.emptySges = queue.needsOneElement ? 1 : 0;
    this.last = 0;
    for (let at = 0; at < count * STRIDE; at += STRIDE) {
      this.storePointer(at + NEXT, at + STRIDE);
      this.storePointer(at + REQUEST.segments, at + SGE);
      this.storeLocal(at, undefined, 0, 0);
    }
    this.endAt(count);
  }

  /** For an id below 2^31. */
  storeHeader(at: number, id: number, opcode: number, flags: number): void {
    const words = this.words;
    words[at + ID] = id | 0;
    words[at + OPCODE] = opcode | 0;
    words[at + FLAGS] = flags | 0;
  }

  storeLocal(at: number, region: MemoryRegion | undefined, offset: number, length: number): void {
    this.words[at + SGE_COUNT] = length === 0 ? this.emptySges : 1;
    if (region === undefined) this.words[at + SGE + LENGTH] = 0;
    else this.storeSge(at + SGE, region, offset, length);
  }

  /** Gives an entry several elements. The length of its own one then holds their sum. */
  storeGather(at: number, sges: readonly Sge[]): void {
    const first = this.count * STRIDE + at / STRIDE * this.maxSges * SGE_WORDS;
    let used = 0;
    let total = 0;
    for (const { region, offset, length } of sges) {
      if (length > 0) this.storeSge(first + SGE_WORDS * used++, region, offset, length);
      total += length;
    }
    this.storePointer(at + REQUEST.segments, used === 0 ? at + SGE : first);
    this.words[at + SGE_COUNT] = used || this.emptySges;
    this.words[at + SGE + LENGTH] = Math.min(total, MAX_LENGTH);
  }

  /** Has an entry that gathered use its own element again. */
  clearGather(at: number): void {
    this.storePointer(at + REQUEST.segments, at + SGE);
  }

  /** An atomic keeps its key elsewhere, so {@link WorkRequestList.storeOperands} must follow. */
  storeRemote(at: number, remote: RemoteRegion, offset: number): void {
    const words = this.words;
    const low = (remote.low + (offset | 0)) | 0;
    const carry = low >>> 0 < offset >>> 0 ? 1 : 0;
    words[at + REMOTE] = low;
    words[at + REMOTE + 1] = (remote.high + carry + (offset >>> 0 === offset ? 0 : (offset / 2 ** 32) | 0)) |
      0;
    words[at + REMOTE_KEY] = remote.rkey | 0;
  }

  storeOperands(at: number, rkey: number, compareOrAdd: bigint, swap: bigint): void {
    operands[0] = compareOrAdd;
    operands[1] = swap;
    this.words.set(operandWords, at + REQUEST.compareOrAdd);
    this.words[at + REQUEST.atomicKey] = rkey;
  }

  storeImmediate(at: number, value: number): void {
    this.words[at + REQUEST.immediate] = swap32(value) | 0;
  }

  storeTarget(at: number, { addressHandle, qpNumber, queueKey }: Target): void {
    storeWide(this.words, at + REQUEST.addressHandle, addressHandle);
    this.words[at + REQUEST.remoteQueuePair] = qpNumber;
    this.words[at + REQUEST.queueKey] = queueKey;
  }

  /** Links the first `count` entries, and no more. */
  endAt(count: number): void {
    const last = (count - 1) * STRIDE;
    if (last !== this.last) this.storePointer(this.last + NEXT, this.last + STRIDE);
    this.words[last + NEXT] = this.words[last + NEXT + 1] = 0;
    this.last = last;
  }

  /** Posts the first `count` entries. */
  post(count: number): void {
    this.endAt(count);
    this.queue.post(this);
  }

  /** The entry that a provider's `bad_wr` points to. */
  indexOf(address: number): number {
    const index = (address - this.address) / (4 * STRIDE);
    return Number.isInteger(index) && index >= 0 && index < this.count ? index : 0;
  }

  private storeSge(at: number, region: MemoryRegion, offset: number, length: number): void {
    const words = this.words;
    if (offset <= region.reach) {
      words[at + ADDRESS] = (region.low + offset) | 0;
      words[at + ADDRESS + 1] = region.high | 0;
    } else storeWide(words, at + ADDRESS, region.address + offset);
    words[at + LENGTH] = length < MAX_LENGTH ? length : MAX_LENGTH;
    words[at + KEY] = region.lkey | 0;
  }

  private storePointer(at: number, to: number): void {
    storeWide(this.words, at, this.address + 4 * to);
  }
}
