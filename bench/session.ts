// A client with its server, for as many runs as are asked of it.
import { unlessAborted } from "../util/abort.ts";
import { TESTS } from "./catalogue.ts";
import type { Job } from "./job.ts";
import type { CardOptions } from "./machine.ts";
import { measure, type Pace } from "./measure.ts";
import { type BenchOptions, commonTo, planJobs } from "./plan.ts";
import { RemoteServer } from "./remote.ts";
import { emptyReport, type Report, type Result } from "./result.ts";
import { type Server, Station } from "./station.ts";
import { installAdvice } from "./tools.ts";

/** The two ends of a run. */
export interface Pair {
  client: Station;
  server: Server;
  /** The server's name, as the C tools' clients are given it. */
  host: string;
  signal: AbortSignal;
}

/** Options of {@link openSession}. */
export interface SessionOptions extends CardOptions {
  /** A server to run against. By default both ends are in this process. */
  server?: { hostname: string; port: number };
  secret?: string;
  signal?: AbortSignal;
}

/** Options of {@link BenchSession.run}. */
export interface RunOptions extends BenchOptions, Partial<Omit<Pace, "onProgress">> {
  /** Hears which job is in hand, and at what stage. */
  onProgress?(job: Job, stage: string): void;
  signal?: AbortSignal;
}

/** The defaults of a run's pace. */
export const PACE = { maxTime: 1000, warmUp: 1000, comparedRuns: 3 } as const;

const UNEVEN =
  "the ratio flatters us, since C's ends are two processes, between which the simulated card is slower";

/** Both ends, ready to measure. */
export class BenchSession implements AsyncDisposable {
  readonly #client: Station;
  readonly #server: Server;
  readonly #host: string | undefined;

  constructor(client: Station, server: Server, host?: string) {
    this.#client = client;
    this.#server = server;
    this.#host = host;
  }

  /** A report that has no results yet. */
  report(): Report {
    const far = this.#server.machine;
    const { runtime, runtimeVersion, device } = far;
    const host = this.#host;
    const peer = host === undefined ? undefined : { host, runtime, runtimeVersion, device };
    return { ...emptyReport(this.#client.machine, far), peer };
  }

  /** Measures test after test. A failure names its test. */
  async *run(options: RunOptions = {}): AsyncGenerator<Result> {
    const client = this.#client;
    const server = this.#server;
    const { count, duration, compare = false, maxTime = PACE.maxTime, warmUp = PACE.warmUp } = options;
    const { runs = compare ? PACE.comparedRuns : 1 } = options;
    const jobs = planJobs(options, commonTo(client.machine, server.machine));
    if (compare) this.#requireTools(jobs);
    const signals = [options.signal, server instanceof RemoteServer ? server.gone : undefined];
    const signal = AbortSignal.any(signals.filter((signal) => signal !== undefined));
    const pair = { client, server, host: this.#host ?? "127.0.0.1", signal };
    for (const [index, job] of jobs.entries()) {
      // The code is compiled by the time that a test comes to its second size.
      const share = jobs[index - 1]?.test === job.test ? 1 / 4 : 1;
      const onProgress = (stage: string): void => options.onProgress?.(job, stage);
      try {
        const pace = { count, duration, maxTime, warmUp: warmUp * share, runs, compare, onProgress };
        const result = await unlessAborted(signal, () => measure(pair, job, pace));
        const uneven = client.machine.simulated && this.#host === undefined && result.baseline !== null;
        yield uneven ? { ...result, note: UNEVEN } : result;
      } catch (cause) {
        await Promise.allSettled([client.close(), server.close()]);
        options.signal?.throwIfAborted();
        throw new Error(`${job.test} failed: ${(cause as Error).message}`, { cause });
      }
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([this.#client[Symbol.asyncDispose](), this.#server[Symbol.asyncDispose]()]);
  }

  #requireTools(jobs: Job[]): void {
    for (const tool of jobs.flatMap(({ test }) => TESTS[test].tool ?? [])) {
      const here = this.#client.machine.tools.includes(tool);
      if (here && this.#server.machine.tools.includes(tool)) continue;
      throw new Error(
        `Cannot compare: ${here ? this.#host : "this machine"} has no ${tool}. ${installAdvice(tool)}`,
      );
    }
  }
}

/** Chooses the card, and reaches the server if there is one. */
export async function openSession(options: SessionOptions = {}): Promise<BenchSession> {
  const { server } = options;
  const client = new Station("client", options);
  client.checkClientOptions();
  if (server === undefined) return new BenchSession(client, new Station("server", options));
  return new BenchSession(client, await RemoteServer.reach(client, server, options), server.hostname);
}
