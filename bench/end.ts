// One end of a job in one thread: opens the trial, times its batches and verifies them.
import { setTimeout as sleep } from "node:timers/promises";
import { type Family, isReliable, TESTS } from "./catalogue.ts";
import type { Job } from "./job.ts";
import { Slots, type Span } from "./slots.ts";
import { type Histogram, histogramOf } from "./statistics.ts";
import { openCalls } from "./trials/calls.ts";
import { openConnections, openPromises } from "./trials/promises.ts";
import { openRegistration } from "./trials/registration.ts";
import { openSockets } from "./trials/sockets.ts";
import { openTransfer } from "./trials/transfer.ts";
import type { Offer, Place, Setting, Trial } from "./trials/trial.ts";
import { openVerbs } from "./trials/verbs.ts";
import { Watchdog } from "./trials/watchdog.ts";

/** What one batch came to. */
export interface Tally {
  milliseconds: number;
  /** The messages that never came. */
  lost: number;
  /** Empty unless this is the client of a latency test, or the server of a ping-pong with perftest. */
  latencies: Histogram;
}

const OPENERS: Record<Family, (setting: Setting) => Trial> = {
  verbs: openVerbs,
  promise: openPromises,
  socket: openSockets,
  rpc: openCalls,
  transfer: openTransfer,
  connect: openConnections,
  register: openRegistration,
};

/** A write on UC completes when it has left, so it may arrive after the client has said that it is done. */
const UNACKNOWLEDGED_MS = 100;

/** No byte of it is 0, so it changes every byte of a word. */
const SCRAMBLE = 0x5a3c_69a5_c396_5a3cn;

/** A Worker's end of the job in hand. */
export class End {
  #setting: Setting;
  readonly #trial: Trial;
  #span: Span = { first: 0, count: 0 };
  #stamps = new Float64Array(0);
  /** What {@link End.touched} last left in memory. */
  #sentinel = 0n;

  constructor(job: Job, { role, card, flags, stock }: Place) {
    const watchdog = new Watchdog(flags, isReliable(job.transport), stock?.patience);
    const slots = new Slots(job, stock?.room);
    this.#setting = { job, role, card, stock, slots, watchdog, owned: new DisposableStack() };
    try {
      this.#trial = OPENERS[TESTS[job.test].family](this.#setting);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  get offer(): Offer {
    return this.#trial.offer;
  }

  connect(peer: Offer): Promise<void> {
    return this.#setting.watchdog.during(async () => await this.#trial.connect?.(peer));
  }

  aim(peer: Offer): void {
    this.#trial.aim?.(peer);
  }

  /** Goes on to another size of perftest's sweep, which counts its messages afresh. */
  resize(job: Job): void {
    const slots = new Slots(job, this.#setting.slots.ring);
    this.#setting = { ...this.#setting, job, slots };
    this.#span = { first: 0, count: 0 };
    this.#trial.resize?.(job, slots);
  }

  /**
   * Whether the peer's writes or atomics have changed this end's memory since the last call. perftest writes the
   * same bytes again and again, so this puts others in their place.
   */
  touched(): boolean {
    const { buffer, byteOffset } = this.#trial.bytes();
    const word = new BigInt64Array(buffer, byteOffset + this.#setting.slots.incoming(0, 0), 1);
    const found = Atomics.load(word, 0);
    const touched = found !== this.#sentinel;
    if (touched || found === 0n) this.#sentinel = Atomics.store(word, 0, found ^ SCRAMBLE);
    return touched;
  }

  /** Does all that a batch needs before the clock starts. */
  prepare(count: number): void {
    const { job, role, stock, slots } = this.#setting;
    const { kind, verb, trips } = TESTS[job.test];
    this.#span = { first: this.#span.first + this.#span.count, count };
    // Filling it now keeps page faults out of the samples.
    if (kind === "latency" && (role === "client" || (stock !== undefined && trips === 2))) {
      this.#stamps = new Float64Array(count + 1).fill(0);
    } else if (stock !== undefined && role === "server") this.#stamps = new Float64Array(2);
    if (job.verify && verb !== "atomic") slots.fill(this.#trial.bytes(), role, this.#span);
  }

  async run(): Promise<Tally> {
    const { job, role, stock, watchdog } = this.#setting;
    const stamps = this.#stamps;
    const { count } = this.#span;
    watchdog.reset();
    if (role === "client") watchdog.meet(job.workers);
    const start = performance.now();
    await this.#trial.run?.(this.#span, stamps);
    const end = performance.now();
    const lost = this.#trial.missing?.() ?? 0;
    if (TESTS[job.test].kind !== "latency") {
      const milliseconds = stamps.length > 0 ? Math.max(stamps[1] - stamps[0], 1e-3) : end - start;
      return { milliseconds, lost, latencies: new Map() };
    }
    if (stamps.length > 0) stamps[count] = end;
    // As in perftest, a sample is the time from one post to the next. The last operation has no next.
    // The first write to perftest's client waits until that has printed its last size.
    const from = stock !== undefined && role === "server" && job.test === "write-lat" ? 1 : 0;
    const samples = count > 1 ? stamps.subarray(from, count) : stamps.map((_, i) => i === 0 ? start : end);
    return { milliseconds: end - start, lost, latencies: histogramOf(samples, TESTS[job.test].trips) };
  }

  /** Checks what the last batch brought to this end, and resolves to the number of bytes. */
  async verify(): Promise<number> {
    const { job, role, slots } = this.#setting;
    const { verb, trips } = TESTS[job.test];
    const span = this.#span;
    const fetches = verb === "read" || verb === "atomic";
    if (trips === 1 && fetches !== (role === "client")) return 0;
    const bytes = this.#trial.bytes();
    if (verb === "atomic") return slots.checkSums(bytes, span);
    if (job.test === "write-bw" && job.transport === "uc") await sleep(UNACKNOWLEDGED_MS);
    // The last byte of write-lat is the mark, which the loop has checked.
    const marks = job.test === "write-lat" ? 1 : 0;
    const sender = role === "client" ? "server" : "client";
    return slots.check(bytes, sender, { ...span, length: job.size - marks }) + marks * span.count;
  }

  close(): void {
    this.#setting.owned.dispose();
  }
}
