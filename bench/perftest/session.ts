// `rdmakit bench --perftest`: meets one of perftest's programs, runs its test, and explains a failure.
import { isIPv4 } from "node:net";
import { hostname as ownName } from "node:os";
import { openDevice } from "../../mod.ts";
import { unlessAborted } from "../../util/abort.ts";
import type { Job } from "../job.ts";
import type { CardOptions } from "../machine.ts";
import { measure } from "../measure.ts";
import { type BenchOptions, commonTo } from "../plan.ts";
import { emptyReport, type Report, type Result } from "../result.ts";
import { PACE } from "../session.ts";
import type { Role } from "../slots.ts";
import { Station } from "../station.ts";
import { LEAST_COUNT } from "../tools.ts";
import { PATIENCE_MS } from "../trials/watchdog.ts";
import { admit, reach, type SideChannel } from "./channel.ts";
import { MessageError } from "./codec.ts";
import { Exchange } from "./exchange.ts";
import { type LocalEnd, otherCommand, PERFTEST_PORT, type Plan, planRun } from "./plan.ts";
import { Script } from "./script.ts";

/** Options of {@link PerftestSession}. Times are in milliseconds. */
export interface PerftestOptions extends CardOptions, BenchOptions {
  /** perftest's server. Without one, this end is the server. */
  hostname?: string;
  /** On a server, 0 picks a free one. */
  port?: number;
  warmUp?: number;
  /** Whether perftest prints Gbit/s. */
  reportGbits?: boolean;
  /** How long the other end may give no sign of life. */
  timeout?: number;
  signal?: AbortSignal;
  /** Hears what the other end has to run. A server is listening by then. */
  onCommand?(command: string): void;
  onProgress?(job: Job, stage: string): void;
  /** Hears why a run that went well has no result. */
  onStatus?(text: string): void;
}

/** perftest gives its card the read depth that we name, unchecked, and this is what cards have. */
const READ_DEPTH = 16;

/** How long the peer gets to hang up first, which shows that it has had our last answer. */
const PARTING_MS = 2000;

/** What an error of our own loops likely means when the peer is perftest. */
const CAUSES: [RegExp, string][] = [
  [/REM_ACCESS_ERR|REM_INV_REQ_ERR|REM_OP_ERR/, "It likely has a smaller size or another test"],
  [/LOC_LEN_ERR/, "It likely has a larger size"],
  [
    /RETRY_EXC_ERR/,
    "It has likely ended, or has another -c, or a card or GID that this one cannot reach (-d, -x)",
  ],
  [/WR_FLUSH_ERR/, "It likely runs another test"],
  [
    /Nothing has arrived for [\d.]+ s/,
    "It has likely been stopped, or has another test, count, -q, -c or GID",
  ],
  [
    /None of \d+ messages arrived/,
    "It likely has another -c, a larger size, or a GID that cannot reach this one",
  ],
];

function explain(error: Error, peer: string): string {
  if (error instanceof MessageError) return `${peer} ${error.message}`;
  if ((error as { code?: string }).code === "ECONNREFUSED") {
    return `${error.message}. Either perftest is not running there, or only one end has -R or --cm`;
  }
  for (const [pattern, cause] of CAUSES) {
    const [symptom] = pattern.exec(error.message) ?? [];
    if (symptom !== undefined) return `${symptom}, with ${peer}. ${cause}`;
  }
  return error.message;
}

/** One end of one run against perftest. */
export class PerftestSession {
  /** It gets its `peer` once that has given its version. The results are the caller's to add. */
  readonly report: Report;
  readonly #options: PerftestOptions;
  readonly #role: Role;
  readonly #station: Station;
  readonly #patience: number;
  #port: number;
  #command: string | undefined;

  /** Chooses the card. */
  constructor(options: PerftestOptions) {
    this.#options = options;
    this.#role = options.hostname === undefined ? "server" : "client";
    this.#station = new Station(this.#role, options);
    this.#patience = options.timeout ?? PATIENCE_MS;
    this.#port = options.port ?? PERFTEST_PORT;
    this.report = emptyReport(this.#station.machine);
  }

  /** Runs the test, and closes everything. */
  async *run(): AsyncGenerator<Result> {
    const { hostname } = this.#options;
    const role = this.#role;
    const patience = this.#patience;
    const ended = new AbortController();
    const first = this.#plan();
    const [{ test, cm }] = first.jobs;
    const signal = AbortSignal.any([ended.signal, this.#options.signal ?? ended.signal]);
    await using station = this.#station;
    if (role === "client") station.checkClientOptions();
    const meeting = this.#meet(first, signal);
    let peer = "the other end";
    try {
      const [channel] = await Promise.all([meeting, this.#warmUp(first, signal)]);
      const { localAddress, remoteAddress } = channel.carrier;
      const host = hostname ?? remoteAddress;
      peer = `the ${role === "client" ? "server" : "client"} at ${host}`;
      if (station.canUse(localAddress)) station.use(localAddress);
      const exchange = new Exchange(channel, { role, patience, signal });
      const terms = await exchange.greet({ mtu: station.machine.mtu, cm });
      this.report.device = station.machine.device;
      this.report.peer = { host, runtime: "perftest", runtimeVersion: terms.version };
      const plan = this.#plan(terms.mtu);
      const address = { hostname: remoteAddress, port: this.#port };
      const parts = { role, station, exchange, terms, plan, address, patience, signal };
      yield* new Script({ ...this.#options, ...parts }).run();
      // With --cm perftest waits until the connections that carried the data are closed.
      if (test !== "write-lat") await station.close();
      if (role === "server" || cm || test === "write-lat") {
        await channel.until(() => false, PARTING_MS, signal);
      }
    } catch (cause) {
      this.#options.signal?.throwIfAborted();
      if (this.#command === undefined) throw cause;
      const advice = `perftest does not exchange options, so the other end must run "${this.#command}"`;
      throw new Error(`${test} failed: ${explain(cause as Error, peer)}. ${advice}`, { cause });
    } finally {
      ended.abort();
      await meeting.then((channel) => channel[Symbol.dispose](), () => {});
    }
  }

  #plan(mtu: number = this.#station.machine.mtu): Plan {
    const { machine } = this.#station;
    const readDepth = Math.min(machine.readDepth, READ_DEPTH);
    return planRun(this.#options, this.#role, { ...commonTo(machine, machine), mtu, readDepth });
  }

  async #meet(plan: Plan, signal: AbortSignal): Promise<SideChannel> {
    const { hostname, bind, device, onCommand } = this.#options;
    const { card } = this.#station;
    const [{ cm }] = plan.jobs;
    const gid = this.#unusualGid();
    const options = { port: this.#port, cm, device, signal };
    const announce = (port: number, host?: string): void => {
      this.#port = port;
      this.#command = otherCommand(plan, this.#options, { port, host, gid });
      onCommand?.(this.#command);
    };
    if (hostname === undefined) {
      // perftest meets over IPv4 only.
      const host = [bind, card.address].find((address = "") => isIPv4(address) && address !== "0.0.0.0");
      return await admit({ ...options, hostname: bind }, (port) => announce(port, host ?? ownName()));
    }
    announce(this.#port);
    return await reach({ ...options, hostname, localAddress: bind }, this.#patience / 2);
  }

  #unusualGid(): LocalEnd["gid"] {
    const { device: name, port, toolGidIndex: gidIndex } = this.#station.card;
    if (gidIndex === undefined) return undefined;
    using device = openDevice(name);
    const { type, family } = device.gid({ port, gidIndex });
    return type === "infiniband" ? type : family === "ipv6" ? family : undefined;
  }

  /** perftest counts every message, so the compilers get their time against a second end on this machine. */
  async #warmUp({ jobs: [job], passive }: Plan, signal: AbortSignal): Promise<void> {
    const { warmUp = PACE.warmUp, onProgress } = this.#options;
    const ours = this.#station;
    if (passive || warmUp === 0) return;
    await using other = new Station(this.#role === "client" ? "server" : "client", this.#options);
    const [client, server] = this.#role === "client" ? [ours, other] : [other, ours];
    const pace = { count: LEAST_COUNT, maxTime: 0, warmUp, runs: 1, compare: false, onProgress: () => {} };
    if (ours === client) onProgress?.(job, "warming up");
    await unlessAborted(
      signal,
      () => measure({ client, server, host: "", signal }, { ...job, cm: ours.machine.iwarp }, pace),
    ).catch((cause: Error) => {
      this.#command = undefined;
      throw new Error(`The warm-up on this machine failed: ${cause.message}. Skip it with --warm-up 0`, {
        cause,
      });
    });
  }
}
