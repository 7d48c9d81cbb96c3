// Deals the slices of all calls out to the rails that have room, and deals them again when a rail has failed. No I/O.
import { onAbort } from "../../util/abort.ts";
import type { RdmaError } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import { ignore, type Waiter } from "../../util/waiter.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import type { Span } from "./blocks.ts";
import type { Batch, DataQueue, Work } from "./data-queue.ts";
import { protocolError, transferError } from "./format.ts";
import type { Keys, OpenName } from "./keys.ts";
import type { RailConnection } from "./rail-connection.ts";
import type { Rail, Rails } from "./rails.ts";

/** A read or a write, checked. */
export interface Order extends Work {
  /** What it can be cancelled by. */
  readonly owner: object;
  readonly remote: OpenName;
  readonly signal: AbortSignal | undefined;
  readonly onProgress: ((bytes: number, total: number) => void) | undefined;
}

interface Call extends Order, Waiter<void> {
  /** What no rail has. A call is in `line` exactly while there is some. */
  spans: Span[];
  line: Fifo<Call>;
  batches: number;
  moved: number;
  /** The rails that have failed since it last moved anything. */
  losses: number;
  /** The rails that are down have been dialled for it since then. */
  redialled: boolean;
  failure: { reason: unknown } | undefined;
  unlisten(): void;
}

/** A rail that is up. */
interface Lane {
  connection: RailConnection;
  queue: DataQueue<Call>;
  keys: Keys;
  /** The calls that wait for room here, since the rails that had some could not take them. */
  blocked: Fifo<Call>;
}

function lostWrite(cause: RdmaError): RdmaError {
  const what = "A rail has failed with a write under way, which on EFA may still land, so it is not repeated";
  return transferError(cause.code, `${what}. ${cause.message}`, cause);
}

export class Scheduler {
  readonly #rails: Rails;
  readonly #railTimeout: number;
  #lanes: Lane[] = [];
  /** By owner. */
  readonly #calls = new Map<object, Set<Call>>();
  /** Calls take turns, a batch each, so that a long one holds up no other. One that cannot go steps aside. */
  readonly #waiting = new Fifo<Call>();
  readonly #keyless = new Map<OpenName, Fifo<Call>>();
  /** The calls whose memory no rail that is up can carry. */
  readonly #stranded = new Fifo<Call>();
  /** The dead rails whose writes may still be on their way. Nothing is posted until the server has fenced them. */
  readonly #unfenced = new Set<string>();
  #turn = 0;
  #recovering = false;
  #dealing = false;

  constructor(rails: Rails, railTimeout: number) {
    this.#rails = rails;
    this.#railTimeout = railTimeout;
  }

  /** The keys of each rail that is up. */
  get keys(): Keys[] {
    return this.#lanes.map(({ keys }) => keys);
  }

  /** Settles once no card has any of its slices. */
  run(order: Order): Promise<void> {
    const { opcode, blocks, local, owner, remote, signal, onProgress } = order;
    if (blocks.bytes === 0) return Promise.resolve();
    return new Promise((resolve, reject) => {
      const spans = [{ index: 0, skip: 0, bytes: blocks.bytes }];
      // deno-fmt-ignore
      const call: Call = {
        opcode, blocks, local, owner, remote, signal, onProgress, resolve, reject, spans, line: this.#waiting,
        batches: 0, moved: 0, losses: 0, redialled: false, failure: undefined, unlisten: ignore,
      };
      if (this.#calls.get(owner)?.add(call) === undefined) this.#calls.set(owner, new Set([call]));
      this.#waiting.push(call);
      call.unlisten = onAbort(signal, (reason) => {
        this.#stop(call, reason);
        this.#deal();
      });
      this.#deal();
    });
  }

  /** Ends every call. Each rejects once the rails that have its slices are closed. */
  cancelAll(reason: RdmaError): void {
    for (const calls of this.#calls.values()) for (const call of calls) this.#stop(call, reason);
  }

  /** Ends an owner's calls at once. The rails that have their slices are reset. */
  cancel(owner: object, explain: () => RdmaError): void {
    const calls = this.#calls.get(owner);
    if (calls?.size) {
      const reason = explain();
      for (const call of calls) this.#stop(call, reason);
      for (const { connection, queue } of this.#lanes) {
        if (queue.holds((call) => call.owner === owner)) this.#rails.fail(connection, reason);
      }
      this.#deal();
    }
    this.#calls.delete(owner);
  }

  /** A rail has had an answer about this name's key. */
  wake(name: OpenName): void {
    this.#readmit(this.#keyless.get(name));
    this.#keyless.delete(name);
    this.#deal();
  }

  add(connection: RailConnection, keys: Keys, report: Rail): void {
    const queue = connection.openQueue<Call>({
      timeout: this.#railTimeout,
      onBatch: (batch) => {
        report.bytes += batch.bytes;
        this.#rails.liveliest = connection;
        this.#complete(batch);
      },
      onRoom: this.#deal,
      onFailure: (error) => this.#rails.fail(connection, error),
    });
    this.#readmitAll();
    this.#lanes = [...this.#lanes, { connection, queue, keys, blocked: new Fifo() }];
    queueMicrotask(this.#deal);
  }

  remove(connection: RailConnection, error: RdmaError): void {
    const { queue } = this.#lanes.find((lane) => lane.connection === connection) as Lane;
    this.#readmitAll();
    this.#lanes = this.#lanes.filter((lane) => lane.queue !== queue);
    const struck = new Set<Call>();
    for (const { work: call, index, skip, bytes } of queue.close()) {
      if (call.opcode === "write") {
        this.#unfenced.add(connection.id);
        if (!queue.canBeFenced) call.failure ??= { reason: lostWrite(error) };
      }
      call.batches--;
      struck.add(call);
      if (call.failure === undefined && call.spans.push({ index, skip, bytes }) === 1) {
        this.#join(call, this.#waiting);
      }
    }
    // The call at the front may be waiting for its key, from a server that hangs up instead.
    const { first } = this.#waiting;
    if (first !== undefined) struck.add(first);
    for (const call of struck) {
      if (call.failure !== undefined || ++call.losses >= this.#rails.patience) this.#stop(call, error);
    }
    this.#deal();
  }

  readonly #deal = (): void => {
    // A rail that fails at the post comes back here.
    if (this.#dealing) return;
    this.#dealing = true;
    try {
      for (let call = this.#next(); call !== undefined; call = this.#next()) {
        if (this.#lanes.length === 0 || this.#unfenced.size > 0) return void this.#recover();
        try {
          if (!this.#place(call)) return;
        } catch (error) {
          this.#stop(call, error);
        }
      }
    } finally {
      this.#dealing = false;
    }
  };

  #next(): Call | undefined {
    for (const { blocked: { first }, queue } of this.#lanes) {
      if (first !== undefined && queue.hasRoom(first.opcode)) return first;
    }
    return this.#waiting.first;
  }

  /** Posts a batch of a call on the next rail that can take it, or has it step aside. False if no rail has room. */
  #place(call: Call): boolean {
    const lanes = this.#lanes;
    if (!lanes.some(({ queue }) => queue.hasRoom(call.opcode))) return false;
    let lacksKey = false;
    let full: Lane | undefined;
    let refusal: Error | undefined;
    for (let left = lanes.length; left > 0; left--) {
      this.#turn = (this.#turn + 1) % lanes.length;
      const lane = lanes[this.#turn];
      const key = lane.keys.get(call.remote);
      if (key.refusal?.code === "ESTALE") throw key.refusal;
      const refused = key.refusal ?? lane.queue.refusalOf(call);
      if (refused !== undefined) refusal = refused;
      else if (key.region === undefined) lacksKey = true;
      else if (!lane.queue.hasRoom(call.opcode)) full = lane;
      else return this.#post(call, lane.queue, key.region);
    }
    const line = full?.blocked ??
      (lacksKey ? this.#lineForKey(call.remote) : this.#lineForRail(call, refusal));
    call.line.shift();
    this.#join(call, line);
    return true;
  }

  #post(call: Call, queue: DataQueue<Call>, region: RemoteRegion): true {
    const { spans } = call;
    queue.fill(call, spans[spans.length - 1], region);
    call.batches++;
    if (spans[spans.length - 1].bytes === 0) spans.pop();
    call.line.shift();
    if (spans.length > 0) this.#join(call, this.#waiting);
    queue.post();
    return true;
  }

  #lineForKey(name: OpenName): Fifo<Call> {
    if (!this.#keyless.has(name)) this.#keyless.set(name, new Fifo());
    return this.#keyless.get(name) as Fifo<Call>;
  }

  /** The card that takes the memory may be one whose rail has just been reset, so the refusal counts only after a dial. */
  #lineForRail(call: Call, refusal: Error | undefined): Fifo<Call> {
    if (call.redialled) {
      queueMicrotask(() => {
        call.local.forgetRefusals();
        for (const { keys } of this.#lanes) keys.forgetRefusal(call.remote);
      });
      throw refusal;
    }
    if (this.#stranded.length > 0) return this.#stranded;
    this.#rails.redial().then(() => {
      for (const call of this.#stranded.clear()) {
        call.redialled = true;
        this.#join(call, this.#waiting);
      }
      this.#deal();
    });
    return this.#stranded;
  }

  #join(call: Call, line: Fifo<Call>): void {
    call.line = line;
    line.push(call);
  }

  #readmit(line: Fifo<Call> | undefined): void {
    for (const call of line?.clear() ?? []) this.#join(call, this.#waiting);
  }

  #readmitAll(): void {
    const blocked = this.#lanes.map(({ blocked }) => blocked);
    for (const line of [...this.#keyless.values(), ...blocked, this.#stranded]) this.#readmit(line);
    this.#keyless.clear();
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
    this.#deal();
  }

  #complete({ work: call, bytes }: Batch<Call>): void {
    call.moved += bytes;
    call.losses = 0;
    call.redialled = false;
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
    if (call.spans.length > 0) call.line.remove(call);
    call.spans = [];
    this.#settle(call);
  }

  #settle(call: Call): void {
    if (call.batches > 0 || call.spans.length > 0 || !this.#calls.get(call.owner)?.delete(call)) return;
    call.unlisten();
    call.blocks.release();
    if (call.failure === undefined) call.resolve();
    else call.reject(call.failure.reason);
  }
}
