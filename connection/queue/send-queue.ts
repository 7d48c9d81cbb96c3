// Tuned: from the call to the completion. The `promise-` tests of `rdmakit bench --overhead` measure it.
// The tuned classes say `private`, since `#private` costs a tenth of a request on both runtimes.
import type { Pollable } from "../../ffi/event-loop/reactor.ts";
import * as c from "../../ffi/mod.ts";
import { REQUEST } from "../../ffi/verbs/words.ts";
import { onAbort } from "../../util/abort.ts";
import { connectionError, toFailure } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import type { MemoryRegion } from "../../verbs/memory/region.ts";
import type { RemoteRegion } from "../../verbs/memory/remote-region.ts";
import type { QueuePair } from "../../verbs/queue-pair/queue-pair.ts";
import { ENTRY_WORDS, WorkRequestList } from "../../verbs/work-request/list.ts";
import type { Settings } from "../options.ts";
import { BounceBuffer } from "./bounce-buffer.ts";
import { NOWHERE } from "./failures.ts";
import { WorkRequest, type WorkRequestOptions } from "./work-request.ts";

/** @internal Sends have ids from here up, and receives below. A failed completion has no opcode to tell them by. */
export const FIRST_SEND_ID = 2 ** 28;

// V8 folds a constant of this module into the code, but not an import or an export.
const SEND_BIT = FIRST_SEND_ID;
const SEQUENCE_MASK = FIRST_SEND_ID - 1;
const STRIDE = ENTRY_WORDS;
const FLAGS = REQUEST.flags;
const SIGNALLED = c.IBV_SEND_SIGNALED;
const INLINE = c.IBV_SEND_INLINE;
const FENCE = c.IBV_SEND_FENCE;
const FIRST_READING_OPCODE = c.IBV_WR_RDMA_READ;
/** The bit that tells the opcodes with immediate data from a plain send or write. */
const WITH_IMMEDIATE = c.IBV_WR_SEND_WITH_IMM - c.IBV_WR_SEND;

/** A long list is also signalled on the way, so that the queue can refill while the rest is under way. */
const BYTES_PER_SIGNAL = 256 * 1024;
/** Listening to a signal costs more than a request, so it begins only for one that has lasted this many polls. */
const POLLS_BEFORE_LISTENING = 32;

/**
 * @internal Every request that has not settled, in call order: those that are posted, and then those that are pending.
 * A completion settles its request and all before it, and is the only thing that frees a slot.
 */
export class SendQueue {
  readonly posted: Fifo<WorkRequest> = new Fifo();
  readonly bounce: BounceBuffer;
  readonly maxSges: number;
  /** Whether only a read or an atomic settles the requests before it. See `confirmWithReads`. */
  confirms = false;
  /** Hears of each post. */
  onPost: (() => void) | undefined;
  private readonly pending = new Fifo<WorkRequest>();
  /** The requests whose signal nobody listens to yet. */
  private readonly unheard = new Fifo<WorkRequest>();
  declare private readonly qp: QueuePair;
  declare private readonly list: WorkRequestList;
  declare private readonly driver: Pick<Pollable, "fail" | "wake">;
  private readonly depth: number = 0;
  private readonly inlineSize: number = 0;
  /** A short request counts as so many bytes that half a queue of them is signalled. */
  private readonly leastWeight: number = 0;
  private bytesToSignal = BYTES_PER_SIGNAL;
  private pollsToListen = POLLS_BEFORE_LISTENING;
  /** The opcodes from this one up wait until no send or write is posted. */
  private readonly firstHeldOpcode: number = 0;
  private byte: { local: MemoryRegion; remote: RemoteRegion } | undefined;
  /** The confirming read that is posted, if any. One at a time leaves the read depth to the user. */
  private confirmation: WorkRequest | undefined;
  /** The sequence number of the oldest posted request. */
  private sequence = 0;
  /** The entries of the list that are filled, and whether any of them gathers. */
  private count = 0;
  private gathers = false;

  constructor(qp: QueuePair, { sendDepth, copyPoolSize }: Settings, driver: Pick<Pollable, "fail" | "wake">) {
    this.bounce = new BounceBuffer(qp.pd, copyPoolSize);
    this.maxSges = Math.max(1, qp.sends.segments);
    this.qp = qp;
    this.list = new WorkRequestList(qp.sends, sendDepth + 1, this.maxSges);
    this.driver = driver;
    const { quirks, limits } = qp.pd.device;
    // A confirmation needs a slot, also in a queue pair that somebody else has made. Any request may be a read.
    const slots = quirks.completesEarly ? Math.max(1, qp.sendDepth - 1) : sendDepth;
    this.depth = Math.min(sendDepth, slots, limits.postedReads) | 0;
    this.firstHeldOpcode = quirks.acknowledgementsCompleteReads ? FIRST_READING_OPCODE : 0xff;
    this.inlineSize = qp.inlineSize | 0;
    const requestsPerSignal = qp.pd.device.capabilities.unsignalled ? Math.ceil(sendDepth / 2) : 1;
    this.leastWeight = Math.ceil(BYTES_PER_SIGNAL / requestsPerSignal) | 0;
  }

  /** The requests that wait for a slot, for the bounce buffer or behind a fence. */
  get queued(): number {
    return this.pending.length;
  }

  /** Whether a request's signal is yet to be listened to, which takes further flushes. */
  get hasUnheard(): boolean {
    return this.unheard.length > 0;
  }

  get idle(): boolean {
    return this.pending.length + this.posted.length === 0;
  }

  /**
   * Where a write completes before the peer has it, has a read confirm each list: of one byte if the peer has offered
   * one, and otherwise an empty one. The peer must serve reads.
   */
  confirmWithReads(byte?: { local: MemoryRegion; remote: RemoteRegion }): void {
    const { completesEarly, emptyReadsBreak } = this.qp.pd.device.quirks;
    this.confirms = completesEarly === true && this.qp.sendDepth > 1 &&
      (byte !== undefined || !emptyReadsBreak);
    this.byte = byte;
  }

  add(request: WorkRequest): void {
    const { options } = request;
    if (
      options === undefined && request.opcode < this.firstHeldOpcode && this.pending.length === 0 &&
      this.posted.length < this.depth
    ) {
      return this.encode(request);
    }
    if (options?.signal !== undefined) this.unheard.push(request);
    this.pending.push(request);
  }

  /** Posts the requests that have come, as one list, up to the first that has to go on waiting. */
  flush(): void {
    if (this.unheard.length > 0 && --this.pollsToListen === 0) this.listen();
    while (this.pending.length > 0 && this.posted.length < this.depth && this.advance());
    if (this.confirms && this.endsInWrite) this.confirm();
    if (this.count > 0) this.post();
  }

  /** Posts a request of our own that the peer answers, ahead of all that is pending. */
  probe(): void {
    if (this.confirms) this.confirm();
    else if (this.hasSpareSlot) this.encode(new WorkRequest(c.IBV_WR_RDMA_WRITE, 0, NOWHERE));
    if (this.count > 0) this.post();
  }

  /** Resolves the request with this id, and all that were posted before it. */
  complete(id: number): void {
    const earlier = (id - this.sequence) & SEQUENCE_MASK;
    if (earlier < this.posted.length) this.resolveOldest(earlier + 1);
  }

  /** The same, but leaves that request itself and returns it. */
  completeBefore(id: number): WorkRequest | undefined {
    const earlier = (id - this.sequence) & SEQUENCE_MASK;
    if (this.confirms) return this.posted.at(earlier);
    if (earlier < this.posted.length) this.resolveOldest(earlier);
    return this.posted.first;
  }

  /** Rejects everything. The card must have let go of the buffers. */
  abandon(reasonFor: (request: WorkRequest) => unknown): void {
    for (const request of [...this.posted.clear(), ...this.pending.clear()]) {
      this.reject(request, reasonFor(request));
    }
    this.unheard.clear();
    this.count = 0;
  }

  /** Listens to the signals of all the requests that have not settled. */
  listen(): void {
    this.pollsToListen = POLLS_BEFORE_LISTENING;
    while (this.unheard.length > 0) {
      const request = this.unheard.shift() as WorkRequest;
      const { options } = request;
      if (options !== undefined) {
        options.unlisten = onAbort(options.signal, (reason) => this.abort(request, reason));
      }
    }
  }

  /** Puts any request in the next list. False if the bounce buffer has no room for it yet. */
  admit(request: WorkRequest): boolean {
    const list = this.list;
    const at = this.count * STRIDE;
    const options = request.extend();
    const { view, operands, spans, target } = options;
    if ((view ?? operands) !== undefined && !this.bounce.place(request, options)) return false;
    const sges = spans && this.bounce.placeSpans(request, spans);
    if (spans !== undefined && sges === undefined) return false;
    const gathers = sges !== undefined && sges.length > 1;
    options.posted = true;
    this.encode(request);
    // Inline bytes are taken at the post, too early for a request that waits for a read to bring them.
    if (options.fence || gathers) {
      list.words[at + FLAGS] = list.words[at + FLAGS] & ~INLINE | (options.fence ? FENCE : 0);
    }
    if (gathers) list.storeGather(at, sges);
    this.gathers ||= gathers;
    if (operands !== undefined) list.storeOperands(at, (request.remote as RemoteRegion).rkey, ...operands);
    if (target !== undefined) list.storeTarget(at, target);
    return true;
  }

  /** Lets go of all that a request holds. It never throws, so that the requests after it still settle. */
  release(request: WorkRequest): void {
    const { region, options, loan } = request;
    request.region = request.options = request.loan = undefined;
    loan?.giveBack();
    if (region !== undefined) this.giveBack(region);
    if (options === undefined) return;
    this.bounce.free(options.reserved);
    options.unlisten?.();
    if (options.spans !== undefined) {
      for (const span of options.spans) if (span.region) this.giveBack(span.region);
    }
  }

  private get endsInWrite(): boolean {
    return (this.posted.last?.opcode ?? FIRST_READING_OPCODE) < FIRST_READING_OPCODE;
  }

  /** Our own requests may use one slot beyond the depth, if the queue pair has it. */
  private get hasSpareSlot(): boolean {
    return this.posted.length <= this.depth && this.posted.length < this.qp.sendDepth;
  }

  private confirm(): void {
    if (this.confirmation !== undefined || !this.hasSpareSlot) return;
    const { local, remote = NOWHERE } = this.byte ?? {};
    const read = this.confirmation = new WorkRequest(c.IBV_WR_RDMA_READ, remote.length, remote);
    if (local !== undefined) read.borrow(local, 0);
    read.resolve = () => this.confirmation = undefined;
    this.encode(read);
  }

  private giveBack(region: MemoryRegion): void {
    try {
      region.giveBack();
    } catch (error) {
      // Not at once, since ending would pull the queues from under the caller.
      queueMicrotask(() => this.driver.fail(error));
    }
  }

  private encode(request: WorkRequest): void {
    const list = this.list;
    const at = this.count++ * STRIDE;
    const { opcode, region, length, remote } = request;
    const inline = length <= this.inlineSize && opcode < FIRST_READING_OPCODE && region?.inlinable === true;
    let flags = inline ? INLINE : 0;
    if ((this.bytesToSignal -= Math.max(length, this.leastWeight)) <= 0) {
      this.bytesToSignal = BYTES_PER_SIGNAL;
      flags |= SIGNALLED;
    }
    list.storeHeader(at, SEND_BIT | (this.sequence + this.posted.length) & SEQUENCE_MASK, opcode, flags);
    list.storeLocal(at, region, request.offset, length);
    if (remote !== undefined) list.storeRemote(at, remote, request.remoteOffset);
    if ((opcode & WITH_IMMEDIATE) !== 0) list.storeImmediate(at, request.immediate);
    this.posted.push(request);
  }

  private post(): void {
    const list = this.list;
    const count = this.count;
    list.words[(count - 1) * STRIDE + FLAGS] |= SIGNALLED;
    if (this.confirms) this.signalReadsOnly(count);
    this.count = 0;
    this.bytesToSignal = BYTES_PER_SIGNAL;
    list.post(count);
    if (this.gathers) { for (let index = 0; index < count; index++) list.clearGather(index * STRIDE); }
    this.gathers = false;
    this.onPost?.();
  }

  private signalReadsOnly(count: number): void {
    const { words } = this.list;
    for (let at = 0; at < count * STRIDE; at += STRIDE) {
      words[at + FLAGS] = words[at + FLAGS] & ~SIGNALLED |
        (words[at + REQUEST.opcode] < FIRST_READING_OPCODE ? 0 : SIGNALLED);
    }
  }

  /** Takes the oldest pending request one step further. False if it has to wait. */
  private advance(): boolean {
    const request = this.pending.first as WorkRequest;
    const { options } = request;
    if (request.opcode >= this.firstHeldOpcode && this.endsInWrite) return false;
    if (options === undefined) {
      this.encode(this.pending.shift() as WorkRequest);
      return true;
    }
    const { signal, split } = options;
    try {
      if (signal?.aborted) this.abort(request, signal.reason);
      else if (options.fence && !this.passFence(options)) return false;
      else if (!(split === undefined ? this.admit(request) : split.postNext())) return false;
      else if (split === undefined || split.done) this.pending.shift();
    } catch (error) {
      // Those behind it may count on it, as a send does that announces a write.
      const behind = connectionError(
        "ECANCELED",
        `A request before this one has failed. ${toFailure(error).message}`,
        error,
      );
      for (const next of this.pending.clear()) this.withdraw(next, next === request ? error : behind);
    }
    return true;
  }

  /** The card cannot fence our own copy, and some providers cannot fence at all. Then the request waits here. */
  private passFence(options: WorkRequestOptions): boolean {
    const { quirks, capabilities } = this.qp.pd.device;
    const isCopied = (options.view ?? options.spans) !== undefined;
    if (!isCopied && !quirks.fenceDeadlocks && capabilities.fencedWrites) return true;
    options.fence = this.posted.length > 0;
    return !options.fence;
  }

  private abort(request: WorkRequest, reason: unknown): void {
    const { split, posted } = request.options as WorkRequestOptions;
    if (posted) return this.failAborted(reason);
    if (!split?.done) this.pending.remove(request);
    this.withdraw(request, reason);
    this.driver.wake();
  }

  private failAborted(reason: unknown): void {
    this.driver.fail(
      connectionError("ECONNABORTED", "A request was aborted after the card had taken it", reason),
    );
  }

  private withdraw(request: WorkRequest, reason: unknown): void {
    const split = request.options?.split;
    if (split === undefined) this.reject(request, reason);
    else split.stop(reason, () => this.failAborted(reason));
  }

  private reject(request: WorkRequest, reason: unknown): void {
    const signal = request.options?.signal;
    request.reject(signal?.aborted ? signal.reason : reason);
    this.release(request);
  }

  private resolveOldest(count: number): void {
    this.sequence = (this.sequence + count) & SEQUENCE_MASK;
    for (let left = count; left > 0; left--) {
      const request = this.posted.shift() as WorkRequest;
      if (request.options === undefined) request.resolve(undefined);
      else this.bounce.collect(request, request.options);
      this.release(request);
    }
  }
}
