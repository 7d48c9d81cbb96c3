// What a rail has in flight, whatever carries it: batches of slices, within a window that follows the rail's pace.
import { StallTimer } from "../../util/stall.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import type { BlockList, Limits, Span } from "./blocks.ts";
import { BATCH_SLICES, SEND_DEPTH, transferError } from "./format.ts";
import type { Registration } from "./registration.ts";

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
  /** The milliseconds without a completion after which the queue fails. */
  readonly timeout: number;
  /** The batch's bytes are in the memory that they were meant for. */
  onBatch(batch: Batch<W>): void;
  onRoom(): void;
  onFailure(error: unknown): void;
}

export abstract class DataQueue<W extends Work> {
  /** Oldest first. There are at most half as many as the queue has slots. */
  protected readonly posted: Batch<W>[] = [];
  protected readonly listener: DataQueueListener<W>;
  /** How many of those batches are writes. */
  protected writes = 0;
  readonly #stall: StallTimer;
  readonly #depth: number;
  #window = MIN_WINDOW;
  #leastLatency = Infinity;
  #bytes = 0;
  #slots = 0;

  /** `name` is what carries it. Each slice takes one of `depth` slots, and each batch one more. */
  constructor(name: string, listener: DataQueueListener<W>, depth: number = SEND_DEPTH) {
    const { timeout } = listener;
    this.listener = listener;
    this.#depth = depth;
    const message =
      `Nothing has completed on ${name} for ${timeout} ms. Check the network and the server, or raise railTimeout`;
    // TCP, also beneath iWARP, tries a dead path for a quarter of an hour.
    this.#stall = new StallTimer({
      timeout,
      isWaiting: () => this.posted.length > 0,
      onStall: () => listener.onFailure(transferError("ETIMEDOUT", message)),
    });
  }

  /** Whether it is certain that no lost write lands once the server has fenced the rail. */
  get canBeFenced(): boolean {
    return true;
  }

  hasRoom(_opcode: Work["opcode"]): boolean {
    return this.#bytes < this.#window && this.#slots + BATCH_SLICES < this.#depth;
  }

  /** Why it cannot carry a call's local memory, if it cannot. It throws if that has been closed. */
  abstract refusalOf(work: W): Error | undefined;

  /** Whether it has slices of such a call. */
  holds(matches: (work: W) => boolean): boolean {
    return this.posted.some(({ work }) => matches(work));
  }

  /** Takes a batch from the front of `span`. {@link DataQueue.post} must follow. */
  fill(work: W, span: Span, remote: RemoteRegion): void {
    const { index, skip, bytes } = span;
    const most = Math.max(MIN_BATCH, this.#window >> 2);
    const limits = { slices: BATCH_SLICES, bytes: most, longest: most };
    const slices = this.cut(work, span, remote, limits);
    const batch = { work, index, skip, bytes: bytes - span.bytes, slices, postedAt: performance.now() };
    this.posted.push(batch);
    this.#count(batch, 1);
  }

  /** If the batch is refused, the queue fails. */
  post(): void {
    this.#stall.start();
    try {
      this.send(this.posted[this.posted.length - 1]);
    } catch (error) {
      this.listener.onFailure(error);
    }
  }

  /** Call it once its queue pair or socket is destroyed. Returns the batches that did not complete. */
  close(): Batch<W>[] {
    this.#stall.stop();
    return this.posted.splice(0);
  }

  /** Prepares the next batch, and returns how many slices it has. */
  protected abstract cut(work: W, span: Span, remote: RemoteRegion, limits: Limits): number;

  /** Sends the batch that was cut last. */
  protected abstract send(batch: Batch<W>): void;

  protected complete(batch: Batch<W>, now: number): void {
    const { posted } = this;
    const latency = now - batch.postedAt;
    const window = this.#window;
    if (posted[0] === batch) posted.shift();
    else posted.splice(posted.indexOf(batch), 1);
    this.#leastLatency = Math.min(this.#leastLatency, latency);
    if (latency > 2 * this.#leastLatency + QUEUE_DELAY_MS) {
      this.#window = Math.max(MIN_WINDOW, window - (batch.bytes >> 1));
    } else if (2 * this.#bytes >= window) this.#window = Math.min(MAX_WINDOW, window + batch.bytes);
    this.#stall.progress();
    this.#count(batch, -1);
    this.listener.onBatch(batch);
  }

  #count(batch: Batch<W>, sign: 1 | -1): void {
    this.#bytes += sign * batch.bytes;
    this.#slots += sign * (batch.slices + 1);
    if (batch.work.opcode === "write") this.writes += sign;
  }
}
