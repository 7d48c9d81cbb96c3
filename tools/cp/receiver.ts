// The receiver's end of the byte stream. It takes one sender at a time, and gives each a ring of its own.

import { Buffer } from "node:buffer";
import { clearInterval, setInterval } from "node:timers";
import type { Publication, TransferServer } from "../../protocols/transfer/mod.ts";
import { onAbort } from "../../util/abort.ts";
import { Inbox } from "../../util/inbox.ts";
import { printable } from "../../util/text.ts";
import { allocateMemory, type Memory } from "../../verbs/mod.ts";
import * as format from "./format.ts";
import type { Tally } from "./tally.ts";
import { type Source, Store } from "./store.ts";

const { SLOTS, STATUS_SIZE } = format;
/** A sender whose rails have all gone gets this many ticks to come back. */
const TICK_MS = 250, ABSENT_TICKS = 20;

/** How a copy ended. */
export interface Outcome<T> {
  from: string;
  progress: T;
  error?: string;
}

interface Settings<T> {
  newTally(): T;
  folder: string;
  force: boolean;
  signal: AbortSignal;
}

class RingReader implements Source, Disposable {
  readonly name: string;
  readonly #memory: Memory;
  readonly #published: Publication;
  readonly #slotSize: number;
  /** The lengths of the slots that have come, by sequence number. They may come in any order. */
  readonly #arrived = new Map<number, number>();
  readonly #gone = Promise.withResolvers<void>();
  readonly #watchdog: ReturnType<typeof setInterval>;
  #wake: (() => void) | undefined;
  #failure: Error | undefined;
  /** It gets longer to come for the first time. */
  #absent = -3 * ABSENT_TICKS;
  #consumed = 0;
  #taken = 0;

  constructor(server: TransferServer, name: string, slotSize: number) {
    this.name = name;
    this.#slotSize = slotSize;
    this.#memory = allocateMemory(STATUS_SIZE + SLOTS * slotSize);
    this.#published = server.publish(name, this.#memory, { write: true });
    this.#watchdog = setInterval(() => {
      this.#absent = this.#published.holders > 0 ? 0 : this.#absent + 1;
      if (this.#absent > ABSENT_TICKS) this.end("The sender has gone");
    }, TICK_MS);
  }

  onNotice(bytes: Uint8Array): void {
    this.#absent = 0;
    if (bytes.length !== 8) return this.end("The sender has given up");
    const sequence = format.numberAt(bytes, 0),
      length = format.numberAt(bytes, 4),
      ahead = sequence - this.#consumed;
    if (
      ahead < 0 || ahead >= SLOTS || this.#arrived.has(sequence) || length === 0 || length > this.#slotSize
    ) {
      return this.end("The sender wrote outside its ring");
    }
    this.#arrived.set(sequence, length);
    this.#wake?.();
  }

  end(reason: string): void {
    this.#failure ??= new Error(reason);
    this.#wake?.();
    this.#gone.resolve();
  }

  async next(most: number): Promise<Uint8Array> {
    if (this.#taken === this.#arrived.get(this.#consumed)) {
      this.#arrived.delete(this.#consumed++);
      this.#taken = 0;
      this.#store(format.CONSUMED, this.#consumed);
    }
    while (this.#failure === undefined && !this.#arrived.has(this.#consumed)) {
      await new Promise<void>((resolve) => this.#wake = resolve);
    }
    if (this.#failure !== undefined) throw this.#failure;
    const start = STATUS_SIZE + this.#consumed % SLOTS * this.#slotSize + this.#taken;
    const length = Math.min(most, this.#arrived.get(this.#consumed) as number - this.#taken);
    this.#taken += length;
    return this.#memory.view(start, length);
  }

  /** Resolves once the sender has read the result, or has gone. */
  conclude(error: string | undefined): Promise<void> {
    new TextEncoder().encodeInto(error ?? "", this.#memory.view(format.REASON, STATUS_SIZE - format.REASON));
    this.#store(format.STATE, error === undefined ? format.STORED : format.FAILED);
    return this.#gone.promise;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#watchdog);
    this.#published.close();
    this.#memory.close();
  }

  /** In one store, since the sender may be reading. */
  #store(offset: number, value: number): void {
    new DataView(this.#memory.buffer).setUint32(offset, value);
  }
}

async function receive<T extends Tally>(
  ring: RingReader,
  { folder, force, signal, newTally }: Settings<T>,
): Promise<Omit<Outcome<T>, "from">> {
  const unlisten = onAbort(signal, () => ring.end("The receiver was stopped")), progress = newTally();
  const error = await new Store(ring, force, progress).fill(folder)
    .then(() => undefined, ({ message }: Error) => printable(message));
  progress[Symbol.dispose]();
  await ring.conclude(error);
  unlisten();
  return { progress, error };
}

/** Opens the door, and gives the outcome of one copy after another. Nobody is let in before the next is asked for. */
export function serve<T extends Tally>(
  server: TransferServer,
  settings: Settings<T>,
): AsyncIterable<Outcome<T>> {
  const slotSize = format.affordableSlotSize();
  const knocks = new Inbox<{ ring: RingReader; from: string }>();
  let current: RingReader | undefined;
  server.publish(format.DOOR, new Uint8Array(new ArrayBuffer(1)), { write: true });

  async function dispatch(): Promise<void> {
    for await (const { name, bytes, remoteAddr } of server.notices()) {
      if (name === current?.name) current.onNotice(bytes);
      const wanted = name === format.DOOR && knocks.waiting ? Buffer.from(bytes).toString() : "";
      if (!format.RING_NAME.test(wanted)) continue;
      knocks.push({ ring: current = new RingReader(server, wanted, slotSize), from: remoteAddr.hostname });
    }
  }
  dispatch().then(() => knocks.end(), (error) => knocks.end(error));

  return (async function* (): AsyncGenerator<Outcome<T>> {
    for await (const { ring, from } of knocks.iterate(settings.signal)) {
      using _ = ring;
      yield { from, ...await receive(ring, settings) };
    }
  })();
}
