// Deals the slices of all calls out to the rails that have room, and deals them again when a rail has failed.
import { onAbort } from "../../util/abort.ts";
import type { RdmaError } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import { ignore, type Waiter } from "../../util/waiter.ts";
import type { Span } from "./blocks.ts";
import type { Registration } from "./cards.ts";
import { type Batch, DataQueue, type Work } from "./data-queue.ts";
import { protocolError, refusalError } from "./format.ts";
import { Keys, type OpenName } from "./keys.ts";
import type { RailConnection } from "./rail-connection.ts";
import type { Rails, RailState } from "./rails.ts";

/** A read or a write, checked. */
export interface Order extends Work {
  readonly remote: OpenName;
  readonly signal: AbortSignal | undefined;
  readonly onProgress: ((bytes: number, total: number) => void) | undefined;
}

interface Call extends Order, Waiter<void> {
  /** What no rail has. A call is in the queue exactly while there is some. */
  spans: Span[];
  batches: number;
  moved: number;
  /** The rails that have failed since it last moved anything. */
  losses: number;
  failure: { reason: unknown } | undefined;
  unlisten(): void;
}

/** A rail that is up. */
interface Lane {
  connection: RailConnection;
  queue: DataQueue<Call>;
  keys: Keys;
}

export class Scheduler {
  readonly #rails: Rails;
  readonly #railTimeout: number;
  #lanes: Lane[] = [];
  readonly #calls = new Set<Call>();
  /** Calls take turns, a batch each, so that a long one holds up no other. */
  readonly #waiting = new Fifo<Call>();
  /** The dead rails whose writes may still be on their way. Nothing is posted until the server has fenced them. */
  readonly #unfenced = new Set<string>();
  #turn = 0;
  #recovering = false;
  #dealing = false;

  constructor(rails: Rails, railTimeout: number) {
    this.#rails = rails;
    this.#railTimeout = railTimeout;
  }

  /** Settles once no card has any of its slices. */
  run(order: Order): Promise<void> {
    const { opcode, blocks, local, remote, signal, onProgress } = order;
    if (blocks.bytes === 0) return Promise.resolve();
    return new Promise((resolve, reject) => {
      const spans = [{ index: 0, skip: 0, bytes: blocks.bytes }];
      // deno-fmt-ignore
      const call: Call = {
        opcode, blocks, local, remote, signal, onProgress, resolve, reject, spans,
        batches: 0, moved: 0, losses: 0, failure: undefined, unlisten: ignore,
      };
      this.#calls.add(call);
      this.#waiting.push(call);
      call.unlisten = onAbort(signal, (reason) => {
        this.#stop(call, reason);
        this.deal();
      });
      this.deal();
    });
  }

  /** Ends the calls on that memory, or all, at once. The rails that have their slices are reset. */
  cancel(reason: RdmaError, local?: Registration): void {
    const calls = new Set([...this.#calls].filter((call) => call.local === (local ?? call.local)));
    for (const call of calls) this.#stop(call, reason);
    if (local === undefined || calls.size === 0) return;
    for (const { connection, queue } of this.#lanes) {
      if (queue.holds((call) => calls.has(call))) this.#rails.fail(connection, reason);
    }
    this.deal();
  }

  /** Asks for a name's key on every rail, and resolves at the first answer. */
  async fetchKeys(name: OpenName): Promise<void> {
    if (this.#lanes.length > 0) await Promise.race(this.#lanes.map(({ keys }) => keys.get(name).settled));
  }

  releaseKeys(name: OpenName): void {
    for (const { keys } of this.#lanes) keys.release(name);
  }

  add(connection: RailConnection, report: RailState["report"]): void {
    const queue = new DataQueue<Call>(connection.data.detach(), this.#railTimeout, {
      onBatch: (batch) => {
        report.bytes += batch.bytes;
        this.#rails.liveliest = connection;
        this.#complete(batch);
      },
      onRoom: this.deal,
      onFailure: (error) => this.#rails.fail(connection, error),
    });
    this.#lanes = [...this.#lanes, { connection, queue, keys: new Keys(connection.control, this.deal) }];
    queueMicrotask(this.deal);
  }

  remove(connection: RailConnection, error: RdmaError): void {
    const { queue } = this.#lanes.find((lane) => lane.connection === connection) as Lane;
    this.#lanes = this.#lanes.filter((lane) => lane.queue !== queue);
    const struck = new Set<Call>();
    for (const { work: call, index, skip, bytes } of queue.close()) {
      if (call.opcode === "write") this.#unfenced.add(connection.id);
      call.batches--;
      struck.add(call);
      if (call.failure === undefined && call.spans.push({ index, skip, bytes }) === 1) {
        this.#waiting.push(call);
      }
    }
    // The call at the front may be waiting for its key, from a server that hangs up instead.
    const { first } = this.#waiting;
    if (first !== undefined) struck.add(first);
    for (const call of struck) {
      if (call.failure !== undefined || ++call.losses >= this.#rails.patience) this.#stop(call, error);
    }
    this.deal();
  }

  readonly deal = (): void => {
    // A rail that fails at the post comes back here.
    if (this.#dealing) return;
    this.#dealing = true;
    try {
      while (this.#waiting.first !== undefined) {
        if (this.#lanes.length === 0 || this.#unfenced.size > 0) return void this.#recover();
        if (!this.#place(this.#waiting.first)) return;
      }
    } finally {
      this.#dealing = false;
    }
  };

  /** Posts a batch of the first call on the next rail that can take it. False if there is none. */
  #place(call: Call): boolean {
    const lanes = this.#lanes;
    const { remote, spans } = call;
    for (let left = lanes.length; left > 0; left--) {
      this.#turn = (this.#turn + 1) % lanes.length;
      const { queue, keys } = lanes[this.#turn];
      if (!queue.hasRoom(call.opcode)) continue;
      const { region, refusal } = keys.get(remote);
      if (region === undefined && refusal === undefined) continue;
      try {
        if (refusal !== undefined) {
          keys.release(remote);
          throw refusalError(remote.name, refusal);
        }
        if (region?.length !== remote.length) throw protocolError("gave a key for memory of another length");
        queue.fill(call, spans[spans.length - 1], region);
      } catch (error) {
        this.#stop(call, error);
        return true;
      }
      call.batches++;
      if (spans[spans.length - 1].bytes === 0) spans.pop();
      this.#waiting.shift();
      if (spans.length > 0) this.#waiting.push(call);
      queue.post();
      return true;
    }
    return false;
  }

  async #recover(): Promise<void> {
    if (this.#recovering) return;
    this.#recovering = true;
    try {
      if (this.#unfenced.size === 0) await this.#rails.revive();
      for (const rail of this.#unfenced) {
        if ("code" in await this.#rails.ask("fence", { rail })) {
          throw protocolError("refused to fence a rail");
        }
        this.#unfenced.delete(rail);
      }
    } catch (error) {
      while (this.#waiting.first !== undefined) this.#stop(this.#waiting.first, error);
    }
    this.#recovering = false;
    this.deal();
  }

  #complete({ work: call, bytes }: Batch<Call>): void {
    call.moved += bytes;
    call.losses = 0;
    call.batches--;
    try {
      if (call.failure === undefined) call.onProgress?.(call.moved, call.blocks.bytes);
    } catch (error) {
      this.#stop(call, error);
    }
    this.#settle(call);
  }

  #stop(call: Call, reason: unknown): void {
    call.failure ??= { reason };
    if (call.spans.length > 0) this.#waiting.remove(call);
    call.spans = [];
    this.#settle(call);
  }

  #settle(call: Call): void {
    if (call.batches > 0 || call.spans.length > 0 || !this.#calls.delete(call)) return;
    call.unlisten();
    call.blocks.release();
    if (call.failure === undefined) call.resolve();
    else call.reject(call.failure.reason);
  }
}
