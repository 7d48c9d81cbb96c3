// Takes one job from opening to its row of results: warm-up, then our runs and the C tool's in turn.
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { type Baseline, BaselineError, runBaseline } from "./baseline.ts";
import { isReliable, TESTS, UNITS } from "./catalogue.ts";
import type { Tally } from "./end.ts";
import { batchLimit, type Job, LIMITS } from "./job.ts";
import type { Comparison, Result } from "./result.ts";
import type { Pair } from "./session.ts";
import { compareRuns, type Histogram, median, merge, summarize } from "./statistics.ts";
import { LEAST_COUNT } from "./tools.ts";

/** How long to measure. Times are in milliseconds. */
export interface Pace {
  /** The operations of one run on each queue pair. By default it is the test's own, cut to fit `maxTime`. */
  count?: number;
  /** The time of one run, in place of a count. */
  duration?: number;
  maxTime: number;
  warmUp: number;
  runs: number;
  compare: boolean;
  /** Hears what is being done. */
  onProgress(text: string): void;
}

/** A batch is the longest that the ends go without hearing from each other. */
const BATCH_MS = 3000;

const QUIET_MS = 20;

/** Several batches together. */
export interface Run extends Tally {
  /** On each queue pair. */
  count: number;
  verified: number;
}

/**
 * Waits, for at most `limit` milliseconds, until this process has stopped using the processor. The runtimes compile
 * on threads of their own, which would otherwise take a core from one of the ends while it is being timed.
 */
async function untilQuiet(limit: number): Promise<void> {
  for (const deadline = performance.now() + limit; performance.now() < deadline;) {
    const before = process.cpuUsage();
    await sleep(QUIET_MS);
    const { user, system } = process.cpuUsage(before);
    if ((user + system) / 1000 < QUIET_MS / 4) return;
  }
}

/** Throws if every message was lost, which leaves nothing to measure. */
export function checkArrivals(job: Job, { count, lost }: Pick<Run, "count" | "lost">): void {
  if (lost < count * job.queuePairs * job.workers) return;
  throw new Error(`None of ${lost} messages arrived. Check with "rdmakit ping" that RDMA gets through`);
}

/** A job that is open on both stations. */
class Batches {
  readonly #pair: Pair;
  readonly #job: Job;
  /** The operations per millisecond on each queue pair, as last seen. */
  #rate = 0;

  constructor(pair: Pair, job: Job) {
    this.#pair = pair;
    this.#job = job;
  }

  /** Rounds a count up to whole lists. */
  whole(count: number): number {
    return Math.ceil(Math.max(1, count) / this.#job.list) * this.#job.list;
  }

  /** The operations that should take this long. */
  countFor(milliseconds: number): number {
    return Math.max(LEAST_COUNT, Math.floor(this.#rate * milliseconds));
  }

  /** Runs growing batches until the compilers have had their time and the rate is known. */
  async warmUp(milliseconds: number): Promise<void> {
    const step = Math.min(milliseconds / 4, BATCH_MS);
    let spent = 0;
    let rested = 0;
    for (let count = LEAST_COUNT; spent === 0 || spent < milliseconds;) {
      const start = performance.now();
      await this.#batch(count);
      spent += performance.now() - start;
      if (spent - rested > step / 2) {
        await untilQuiet(milliseconds / 2);
        rested = spent;
      }
      count = Math.min(8 * count, this.countFor(step));
    }
  }

  async run(goal: { count: number; duration: number }, onBatch: (done: number) => void): Promise<Run> {
    const run: Run = { count: 0, milliseconds: 0, lost: 0, verified: 0, latencies: new Map() };
    while (run.count < goal.count && run.milliseconds < goal.duration) {
      if (run.count > 0) onBatch(Math.max(run.count / goal.count, run.milliseconds / goal.duration));
      const time = Math.min(BATCH_MS, 1.05 * (goal.duration - run.milliseconds));
      const batch = await this.#batch(Math.min(goal.count - run.count, this.countFor(time)));
      for (const field of ["count", "milliseconds", "lost", "verified"] as const) run[field] += batch[field];
      merge(run.latencies, batch.latencies);
    }
    return run;
  }

  async #batch(wanted: number): Promise<Run> {
    const { client, server, signal } = this.#pair;
    const job = this.#job;
    const count = Math.min(this.whole(wanted), batchLimit(job, client.machine.iwarp));
    signal.throwIfAborted();
    await server.start(count);
    const [lost, [, tally]] = await Promise.all([
      server.finished(),
      Promise.all([client.start(count), client.tally()]).then(async (done) => {
        await server.clientDone();
        return done;
      }),
    ]);
    checkArrivals(job, { count, lost });
    if (job.verify && lost > 0) throw new Error(`Cannot verify the data, because ${lost} messages were lost`);
    const checked = job.verify ? await Promise.all([client.verify(), server.verify()]) : [0, 0];
    this.#rate = count / Math.max(tally.milliseconds, 1e-3);
    return { ...tally, count, lost, verified: checked[0] + checked[1] };
  }
}

function figureOf(job: Job, run: Run): number {
  const { kind, family, trips } = TESTS[job.test];
  // rstream reports only a mean, so that is the figure to set beside it.
  if (kind === "latency") return summarize(run.latencies)[family === "socket" ? "mean" : "median"];
  const perSecond = (run.count * trips * job.queuePairs * job.workers - run.lost) * 1000 / run.milliseconds;
  return kind === "rate" ? perSecond : perSecond * job.size / 2 ** 20;
}

/** The row for some runs of a job. `inline` is what the cards granted. */
export function resultOf(
  job: Job,
  runs: Run[],
  { inline, baselines = [] }: { inline: number; baselines?: Baseline[][] },
): Result {
  const { test, size, ...settings } = { ...job, inline };
  const { kind } = TESTS[test];
  const values = runs.map((run) => figureOf(job, run));
  const total = (field: "lost" | "verified"): number => runs.reduce((sum, run) => sum + run[field], 0);
  const [first, listed] = baselines.map((theirs): Comparison => {
    const baselineRuns = theirs.map(({ value }) => value);
    return {
      ...compareRuns(values, baselineRuns, kind !== "latency"),
      baselineRuns,
      command: theirs[0].command,
    };
  });
  const cut = size > inline && size <= job.inline ? `the card sends only ${inline} bytes inline` : undefined;
  const latencies: Histogram = new Map();
  for (const run of runs) merge(latencies, run.latencies);
  return {
    test,
    size,
    unit: UNITS[kind],
    value: median(values),
    ...first ?? { baseline: null, ratio: null },
    listed,
    latency: kind === "latency" ? summarize(latencies) : undefined,
    runs: values,
    count: runs[0].count,
    lost: !isReliable(job.transport) && test === "send-bw" ? total("lost") : undefined,
    verifiedBytes: job.verify ? total("verified") : undefined,
    note: baselines[0]?.[0].note ?? cut,
    settings,
  };
}

/** Measures one job. */
export async function measure(pair: Pair, job: Job, pace: Pace): Promise<Result> {
  const { client, server } = pair;
  const test = TESTS[job.test];
  const batches = new Batches(pair, job);
  pace.onProgress("warming up");
  const [ours, theirs] = await Promise.all([client.open(job), server.open(job)]);
  await Promise.all([client.connect(theirs), server.connect(ours)]);
  const inline = Math.min(ours[0].inline ?? 0, theirs[0].inline ?? 0);
  await batches.warmUp(pace.warmUp);

  const count = batches.whole(pace.count ?? Math.min(test.count, batches.countFor(pace.maxTime)));
  const goal = pace.duration === undefined
    ? { count, duration: Infinity }
    : { count: Infinity, duration: pace.duration };
  const runs: Run[] = [];
  const listed = job.test === "promise-rate" && job.depth > 1;
  const variants = pace.compare && test.tool !== undefined ? 1 + Number(listed) : 0;
  let baselines = Array.from({ length: variants }, (): Baseline[] => []);
  let baselineError: string | undefined;
  while (runs.length < pace.runs) {
    const label = `run ${runs.length + 1} of ${pace.runs}`;
    await untilQuiet(pace.warmUp);
    pace.onProgress(label);
    const run = await batches.run(goal, (done) => pace.onProgress(`${label}, ${Math.floor(100 * done)}%`));
    runs.push(run);
    try {
      for (const [variant, values] of baselines.entries()) {
        pace.onProgress(`${label}, ${test.tool}`);
        const work = { count: Math.min(run.count, LIMITS.toolCount), inline, listed: variant === 1 };
        values.push(await runBaseline(pair, job, { ...work, expected: run.milliseconds }));
      }
    } catch (error) {
      if (!(error instanceof BaselineError)) throw error;
      baselines = [];
      baselineError = error.message;
    }
  }
  await Promise.all([client.close(), server.close()]);
  return { ...resultOf(job, runs, { inline, baselines }), baselineError };
}
