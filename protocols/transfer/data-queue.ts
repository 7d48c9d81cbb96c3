// The queue pair that carries a rail's slices. They go out in batches, each one prepared list with one completion.
import { StallTimer } from "../../util/stall.ts";
import type { MemoryRegion, QueuePair, RemoteRegion, SendList, SendRequest } from "../../verbs/mod.ts";
import type { BlockList, Span } from "./blocks.ts";
import { transferError } from "./format.ts";
import type { Registration } from "./registration.ts";

export const SEND_DEPTH = 256;
/** With the read behind it, a batch takes a quarter of the send queue. */
const BATCH_SLICES = 63;
const MIN_WINDOW = 2 ** 17;
const MAX_WINDOW = 2 ** 24;
const MIN_BATCH = 2 ** 16;
/** The window grows while a batch spends less than this in the queue, so a slow rail holds little when a call ends. */
const QUEUE_DELAY_MS = 20;

/** What a data queue needs to know of a call. */
export interface Work {
  readonly opcode: "read" | "write";
  readonly blocks: BlockList;
  readonly local: Registration;
}

export interface Batch<W> extends Span {
  work: W;
  slices: number;
  postedAt: number;
}

export interface DataQueueListener<W> {
  /** The batch's bytes are in the memory that they were meant for. */
  onBatch(batch: Batch<W>): void;
  onRoom(): void;
  onFailure(error: unknown): void;
}

interface Prepared {
  local: MemoryRegion;
  remote: RemoteRegion;
  list: SendList;
}

export class DataQueue<W extends Work> {
  /** The batches that the card has, oldest first: at most half as many as the queue has slots. */
  readonly #posted: Batch<W>[] = [];
  readonly #qp: QueuePair;
  readonly #listener: DataQueueListener<W>;
  readonly #stall: StallTimer;
  readonly #lists: Partial<Record<Work["opcode"], Prepared>> = {};
  /** The slots that it uses. Any of them may hold a read, of which some cards take fewer. */
  readonly #depth: number;
  readonly #readBehindWrite: boolean;
  /**
   * Where a write completes before its bytes are in memory, a notice through another queue pair could overtake them. So
   * a read of the last byte follows each batch, and lands here.
   */
  readonly #scratch: MemoryRegion | undefined;
  #readBack: SendRequest | undefined;
  #readBackOf: RemoteRegion | undefined;
  #window = MIN_WINDOW;
  #leastLatency = Infinity;
  #bytes = 0;
  #slots = 0;
  #writes = 0;
  #reaping = false;

  constructor(qp: QueuePair, timeout: number, listener: DataQueueListener<W>) {
    const { name, capabilities, limits } = qp.pd.device;
    this.#qp = qp;
    this.#listener = listener;
    this.#depth = Math.min(SEND_DEPTH, limits.postedReads);
    this.#readBehindWrite = capabilities.readBehindWrite;
    if (!capabilities.writesPlacedAtCompletion) this.#scratch = qp.pd.allocate(1, { readTarget: true });
    const message =
      `Nothing has completed on ${name} for ${timeout} ms. Check the network, or raise railTimeout`;
    // iWARP leaves a dead path to TCP, which tries for a quarter of an hour.
    this.#stall = new StallTimer({
      timeout,
      isWaiting: () => this.#posted.length > 0,
      onStall: () => listener.onFailure(transferError("ETIMEDOUT", message)),
    });
  }

  hasRoom(opcode: Work["opcode"]): boolean {
    return this.#bytes < this.#window && this.#slots + BATCH_SLICES < this.#depth &&
      (this.#readBehindWrite || opcode === "write" || this.#writes === 0);
  }

  /** Why this card does not take a call's local memory, if it does not. */
  refusalOf({ local }: W): Error | undefined {
    const region = local.on(this.#qp.pd);
    return region instanceof Error ? region : undefined;
  }

  /** Whether the card has slices of such a call. */
  holds(matches: (work: W) => boolean): boolean {
    return this.#posted.some(({ work }) => matches(work));
  }

  /** Takes a batch from the front of `span`. {@link DataQueue.post} must follow. */
  fill(work: W, span: Span, remote: RemoteRegion): void {
    const list = this.#listFor(work.opcode, work.local.on(this.#qp.pd) as MemoryRegion, remote);
    const { index, skip, bytes } = span;
    const limits = { slices: BATCH_SLICES, bytes: Math.max(MIN_BATCH, this.#window >> 2) };
    const slices = work.blocks.cut(span, list, limits);
    const batch = { work, index, skip, bytes: bytes - span.bytes, slices, postedAt: performance.now() };
    this.#posted.push(batch);
    this.#count(batch, 1);
  }

  /** If the card refuses the batch, the queue fails. */
  post(): void {
    const { work, slices } = this.#posted[this.#posted.length - 1];
    const { list, remote } = this.#lists[work.opcode] as Prepared;
    this.#stall.start();
    try {
      this.#qp.postSend(list, slices === BATCH_SLICES ? undefined : slices);
      if (work.opcode === "write" && this.#scratch) this.#postReadBack(remote, work.blocks.remoteEnd - 1);
    } catch (error) {
      return this.#listener.onFailure(error);
    }
    if (!this.#reaping) this.#reap();
  }

  /** Call it once the queue pair is destroyed. Returns the batches that did not complete. */
  close(): Batch<W>[] {
    this.#stall.stop();
    this.#scratch?.close();
    return this.#posted.splice(0);
  }

  #listFor(opcode: Work["opcode"], local: MemoryRegion, remote: RemoteRegion): SendList {
    const prepared = this.#lists[opcode] ??= {
      local,
      remote,
      list: this.#qp.prepareSendList({
        opcode,
        count: BATCH_SLICES,
        local: { region: local, length: 1 },
        remote,
        signalled: opcode === "read" || this.#scratch === undefined ? "last" : false,
      }),
    };
    if (prepared.local !== local) prepared.list.setLocalRegion(local);
    prepared.local = local;
    if (prepared.remote !== remote) prepared.list.setRemoteRegion(remote);
    prepared.remote = remote;
    return prepared.list;
  }

  #postReadBack(remote: RemoteRegion, offset: number): void {
    const request = this.#readBack ??= this.#qp.prepareSend({ opcode: "read", local: this.#scratch, remote });
    if (remote !== this.#readBackOf) request.setRemoteRegion(remote);
    this.#readBackOf = remote;
    request.setRemote(offset);
    this.#qp.postSend(request);
  }

  #count(batch: Batch<W>, sign: 1 | -1): void {
    this.#bytes += sign * batch.bytes;
    this.#slots += sign * (batch.slices + 1);
    if (batch.work.opcode === "write") this.#writes += sign;
  }

  async #reap(): Promise<void> {
    const { cq } = this.#qp;
    this.#reaping = true;
    try {
      while (this.#posted.length > 0) {
        await cq.wait();
        const count = cq.poll();
        const now = performance.now();
        for (let i = 0; i < count; i++) {
          cq.check(i);
          this.#complete(this.#posted.shift() as Batch<W>, now);
        }
        this.#listener.onRoom();
      }
    } catch (error) {
      this.#listener.onFailure(error);
    }
    this.#reaping = false;
  }

  #complete(batch: Batch<W>, now: number): void {
    const latency = now - batch.postedAt;
    const window = this.#window;
    this.#leastLatency = Math.min(this.#leastLatency, latency);
    if (latency > 2 * this.#leastLatency + QUEUE_DELAY_MS) {
      this.#window = Math.max(MIN_WINDOW, window - (batch.bytes >> 1));
    } else if (2 * this.#bytes >= window) this.#window = Math.min(MAX_WINDOW, window + batch.bytes);
    this.#stall.progress();
    this.#count(batch, -1);
    this.#listener.onBatch(batch);
  }
}
