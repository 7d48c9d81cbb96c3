// Takes a station through one of perftest's programs, swap by swap. The traffic is that of our own loops.
import { setTimeout as sleep } from "node:timers/promises";
import { RemoteRegion } from "../../mod.ts";
import { familyOf, parseGid } from "../../verbs/device/gid.ts";
import type { Tally } from "../end.ts";
import type { Job } from "../job.ts";
import { checkArrivals, resultOf } from "../measure.ts";
import type { Result } from "../result.ts";
import { CACHE_LINE, type Role, Slots } from "../slots.ts";
import type { Station } from "../station.ts";
import type { Offer } from "../trials/trial.ts";
import { type Key, MessageError, type Outcome } from "./codec.ts";
import type { Exchange, Terms } from "./exchange.ts";
import type { Plan } from "./plan.ts";

/** Everything that a run needs, once the ends have greeted each other. */
export interface ScriptOptions {
  role: Role;
  station: Station;
  exchange: Exchange;
  terms: Terms;
  plan: Plan;
  /** The server's address. */
  address: { hostname: string; port: number };
  patience: number;
  signal: AbortSignal;
  onProgress?(job: Job, stage: string): void;
  onStatus?(text: string): void;
}

/** How long traffic may go on once the peer has finished or gone, since its last messages may still be unread. */
const GRACE_MS = 3000;

/** A server sees nothing of reads, so it allows them the time that they would take on a very slow link. */
const SLOW_LINK = { msPerRead: 2, bytesPerMs: 5000 };

const NO_KEY: Key = { lid: 0, readDepth: 0, qpNumber: 0, psn: 0, rkey: 0, address: 0n };

function checkGids({ gid: ours }: Key, { gid: theirs }: Key): void {
  if (ours === undefined && theirs === undefined) return;
  if (ours === undefined || theirs === undefined) {
    throw new MessageError(
      `gave ${theirs === undefined ? "no GID, and this end uses one" : "a GID, and this end uses none"}. ` +
        "Both need the same kind of link, and on InfiniBand -x goes with --gid-index",
    );
  }
  if (familyOf(parseGid("gid", ours)) === familyOf(parseGid("gid", theirs))) return;
  throw new MessageError(
    `has the GID ${theirs} and this end ${ours}, of another family. Choose with -x there or --gid-index here`,
  );
}

/** One end of one run. */
export class Script {
  readonly #options: ScriptOptions;
  /** The job at its largest size, for which memory and receives are made. */
  readonly #job: Job;
  #ours: Key[] = [];
  readonly #theirs: Key[] = [];
  #inline = 0;

  constructor(options: ScriptOptions) {
    this.#options = options;
    this.#job = options.plan.jobs[options.plan.jobs.length - 1];
  }

  async *run(): AsyncGenerator<Result> {
    const { exchange, role, plan: { test, passive } } = this.#options;
    const { transport } = this.#job;
    const reports = test.kind === "bandwidth" && test.verb !== "send";
    await this.#connect();
    exchange.stage =
      "during the test. It has likely failed or been stopped, or has another test, size or count";
    const touched = passive && await this.#lend();
    const last = passive ? undefined : yield* this.#drive();
    exchange.stage = "after the traffic. It likely has " + (
      role === "client" && test.verb === "send" && (transport === "uc" || transport === "ud")
        ? "lost a message, for which perftest goes on waiting, or has a larger count"
        : "another test, size or count, or has been stopped"
    );
    // The ping-pong of writes ends without a word.
    if (this.#job.test === "write-lat") return;
    await this.#meet();
    if (!reports) {
      if (passive) this.#options.onStatus?.(`Done. The figures of ${this.#job.test} are at the client`);
      return;
    }
    const outcome = await exchange.report(last && this.#outcomeOf(last));
    await this.#meet();
    if (passive) yield* this.#reported(outcome, touched || await this.#options.station.touched());
  }

  async #connect(): Promise<void> {
    const { station, exchange, terms, address, patience, plan: { test } } = this.#options;
    const job = this.#job;
    exchange.stage = "while the queue pairs were set up. It likely has another test, -q, -c or kind of GID";
    // A receive of the largest size may begin anywhere in the cycle.
    const room = Math.ceil(terms.cycle / CACHE_LINE) * CACHE_LINE + new Slots(job).stride;
    const [offer] = await station.open(job, { room, port: address.port, patience });
    this.#inline = offer.inline ?? 0;
    this.#ours = this.#keysOf(offer, new Slots(job, room));
    if (job.cm) await exchange.key(NO_KEY);
    await this.#beside(station.connect([{ address }]));
    if (job.cm) await exchange.key(NO_KEY);
    if (test.kind === "latency" && test.verb !== "send") await this.#meet();
    await this.#meetAll();
    await station.aim(this.#offerOf(this.#theirs));
    if (test.verb === "send") await this.#meet();
    await this.#meetAll();
  }

  #keysOf({ endpoints = [], region }: Offer, slots: Slots): Key[] {
    const { address, rkey } = RemoteRegion.fromJSON(region);
    const { card } = this.#options.station;
    return endpoints.map(({ lid, readDepth, qpNumber, psn, gid }, lane) => ({
      lid,
      readDepth,
      qpNumber,
      psn,
      rkey,
      address: address + BigInt(slots.incoming(lane, 0)),
      gid: card.toolGidIndex === undefined ? undefined : gid,
    }));
  }

  #offerOf(keys: Key[]): Offer {
    const { mtu, cycle } = this.#options.terms;
    const length = Math.max(cycle, this.#job.size);
    return {
      endpoints: keys.map(({ gid = "::", ...key }) => ({ ...key, version: 1, gid, mtu })),
      targets: keys.map(({ address, rkey }) => ({
        version: 1,
        address: `0x${address.toString(16)}`,
        rkey,
        length,
      })),
      inline: this.#inline,
    };
  }

  /** Swaps the keys of one queue pair. The peer's tell whether it is at the same step. */
  async #meet(lane = 0): Promise<void> {
    const ours = this.#ours[lane];
    const key = await this.#options.exchange.key(ours);
    const theirs = this.#theirs;
    if (!this.#job.cm) checkGids(ours, key);
    const known = theirs.findIndex(({ qpNumber }) => qpNumber === key.qpNumber);
    if (known === -1 && lane === theirs.length) theirs.push(key);
    else if (known !== lane) {
      throw new MessageError(
        `has ${known === -1 ? "more" : "fewer"} queue pairs than this end, or another test`,
      );
    }
  }

  async #meetAll(): Promise<void> {
    for (const lane of this.#ours.keys()) await this.#meet(lane);
  }

  /** Runs this end's loop at each size, and returns the last result. */
  async *#drive(): AsyncGenerator<Result, Result | undefined> {
    const { station, role, plan: { test, jobs, count, sweep }, onProgress } = this.#options;
    const leads = role === (this.#job.test === "write-lat" ? "server" : "client");
    let result: Result | undefined;
    for (const job of jobs) {
      onProgress?.(job, "running");
      await station.resize(job);
      if (!leads) await station.start(count);
      if (test.verb === "send" || job === jobs[0]) await this.#meet();
      if (leads) await station.start(count);
      const tally = await this.#beside(station.tally());
      checkArrivals(job, { count, lost: tally.lost });
      result = this.#resultOf(job, tally);
      // Only the receiver knows what was lost.
      yield result.lost === undefined || role === "server"
        ? result
        : { ...result, lost: undefined, note: "this is the rate of sending. The server has what arrived" };
      if (sweep && job.test === "send-bw") await this.#meet();
    }
    return result;
  }

  /** Waits for the station's work, but not for long once the peer has moved on or gone. */
  async #beside<T>(work: Promise<T>): Promise<T> {
    const { exchange, station, patience } = this.#options;
    const done = new AbortController();
    const signal = AbortSignal.any([this.#options.signal, done.signal]);
    async function watch(): Promise<never> {
      while (!await exchange.heard(patience, signal));
      await station.clientDone();
      await sleep(GRACE_MS, undefined, { signal });
      throw exchange.failure("went on without this end");
    }
    try {
      return await Promise.race([work, watch()]);
    } finally {
      done.abort();
    }
  }

  /** Waits while the client works on this end's memory. Resolves to whether it was seen to change. */
  async #lend(): Promise<boolean> {
    const { station, exchange, patience, plan: { test, jobs, count }, onProgress } = this.#options;
    const times = jobs.map(({ size }) => SLOW_LINK.msPerRead + size / SLOW_LINK.bytesPerMs);
    const reading = times.reduce((sum, time) => sum + time) * count * this.#job.queuePairs;
    const limit = patience + (test.verb === "read" ? reading : 0);
    onProgress?.(this.#job, "serving");
    let touched = await station.touched();
    await this.#meet();
    for (let since = performance.now(); !await exchange.heard(Math.min(1000, patience / 4));) {
      if (await station.touched()) {
        touched = true;
        since = performance.now();
      } else if (performance.now() - since > limit) {
        throw exchange.failure(`has given no sign of life for ${Number((limit / 1000).toFixed(1))} s`);
      }
    }
    exchange.checkPresent();
    return touched;
  }

  /** The result that the client has reported, if that is of the work that this end was told to expect. */
  *#reported({ size, count, rate }: Outcome, touched: boolean): Generator<Result> {
    const { plan, onStatus } = this.#options;
    const job = this.#job;
    const expected = plan.count * job.queuePairs;
    if (size !== job.size || count !== expected) {
      throw new MessageError(`ran ${count} operations of ${size} bytes, and not ${expected} of ${job.size}`);
    }
    // Nothing tells a client on UC that its writes are dropped. A short one may leave the same bytes by chance.
    if (!touched && job.test === "write-bw" && size >= 4) {
      throw new MessageError("has finished, but none of its writes arrived. It likely has another -c");
    }
    if (rate === 0) {
      return onStatus?.("Done. perftest sent no figure, as it does when it cannot time its clock");
    }
    const note = `the figure is the client's${plan.sweep ? ", which reports only its last size" : ""}`;
    yield {
      ...this.#resultOf(job, { milliseconds: 1000 * count / rate, lost: 0, latencies: new Map() }),
      note,
    };
  }

  #resultOf(job: Job, tally: Tally): Result {
    return resultOf(job, [{ ...tally, count: this.#options.plan.count, verified: 0 }], {
      inline: this.#inline,
    });
  }

  #outcomeOf({ size, value }: Result): Outcome {
    const { count, gbits } = this.#options.plan;
    return { size, count: count * this.#job.queuePairs, rate: value * 2 ** 20 / size, gbits };
  }
}
