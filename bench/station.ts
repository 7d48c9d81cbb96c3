// One machine's side of the benchmark: its Workers, and its half of the C tool.
import { type Program, startProgram } from "../tools/common/programs.ts";
import { freePort } from "../tools/common/tcp.ts";
import { record } from "../util/options.ts";
import type { Call } from "./control.ts";
import type { Tally } from "./end.ts";
import { checkBatch, checkJob, type Job, SettingsError } from "./job.ts";
import { type Card, type CardOptions, type Machine, ownerOf, survey } from "./machine.ts";
import type { Role } from "./slots.ts";
import { merge } from "./statistics.ts";
import { Thread } from "./thread.ts";
import { complaintOf, TOOL_RUN, toolCommand, type ToolRun } from "./tools.ts";
import type { Offer, Stock } from "./trials/trial.ts";
import { FLAG } from "./trials/watchdog.ts";

/** What a client can ask of the server's side, whether that is in this process or on another machine. */
export type Server = Pick<Station, "machine" | Call> & AsyncDisposable;

/** Either side on this machine. It checks all that it is asked, since a server is asked from the network. */
export class Station implements AsyncDisposable {
  machine: Machine;
  card: Card;
  readonly options: CardOptions;
  readonly #role: Role;
  readonly #threads: Thread[] = [];
  readonly #flags = new Int32Array(new SharedArrayBuffer(4 * FLAG.count));
  #job: Job | undefined;
  #stage: "closed" | "open" | "connected" | "running" = "closed";
  #running: Promise<Tally> | undefined;
  #closing: Promise<void> | undefined;
  #tool: Program | undefined;

  constructor(role: Role, options: CardOptions) {
    ({ machine: this.machine, card: this.card } = survey(options));
    this.#role = role;
    this.options = options;
  }

  /** Whether the user's options leave room for this end to use an address, such as that of the control connection. */
  canUse(address: string): boolean {
    const { bind, gidIndex } = this.options;
    const owner = ownerOf(address, this.options);
    return owner !== undefined && gidIndex === undefined &&
      (bind === undefined || owner.hostname === ownerOf(bind, this.options)?.hostname);
  }

  /** Takes the card and GID of an address that it {@link Station.canUse}, or with none goes back to its options. */
  use(address: string | undefined): void {
    const { bind = address } = this.options;
    ({ machine: this.machine, card: this.card } = survey({ ...this.options, bind }, this.options));
  }

  /** Refuses a client's choice of card that would have no effect. On a server, `bind` may be for TCP alone. */
  checkClientOptions(): void {
    const { bind, gidIndex } = this.options;
    if (bind !== undefined && this.card.address !== bind && ownerOf(bind, this.options) === undefined) {
      throw new SettingsError(
        `--bind ${bind} is not an address of ${this.card.device}. "rdmakit devices" lists them`,
      );
    }
    if (gidIndex !== undefined && this.machine.iwarp) {
      throw new SettingsError(
        "--gid-index means nothing to iWARP, which connects by IP address. Give --bind",
      );
    }
  }

  /** Sets a job up, and gives an offer for each Worker. */
  async open(given: Job, stock?: Stock): Promise<Offer[]> {
    const job = checkJob(given);
    if (this.#closing !== undefined) throw new Error("The last test is still being closed");
    this.#advance("closed", "open");
    this.#job = job;
    this.#flags.fill(0);
    while (this.#threads.length < job.workers) this.#threads.push(new Thread());
    const place = { role: this.#role, card: this.card, flags: this.#flags, stock };
    return await this.#each((thread) => thread.call("open", job, place));
  }

  async connect(offers: Offer[]): Promise<void> {
    const { workers } = this.#current();
    if (!Array.isArray(offers) || offers.length !== workers) {
      throw new TypeError(`The peer must make an offer for each of ${workers} Workers`);
    }
    this.#advance("open", "connected");
    await this.#each((thread, index) => thread.call("connect", Object(offers[index])));
  }

  /** Takes perftest's offer, once the job is connected. */
  async aim(offer: Offer): Promise<void> {
    await this.#each((thread) => thread.call("aim", offer));
  }

  /** Goes on to another size of perftest's sweep. */
  async resize(job: Job): Promise<void> {
    await this.#each((thread) => thread.call("resize", job));
  }

  /** Whether the peer has written to this end's memory since the last call. */
  async touched(): Promise<boolean> {
    return (await this.#each((thread) => thread.call("touched"))).includes(true);
  }

  /** Resolves once it is ready for `count` operations. */
  async start(count: number): Promise<void> {
    checkBatch(this.#current(), count);
    this.#advance("connected", "running");
    this.#flags[FLAG.peerDone] = this.#flags[FLAG.arrived] = 0;
    const prepared = this.#each((thread) => thread.call("prepare", count));
    this.#running = this.#each((thread) => thread.call("run")).then((tallies) => {
      if (this.#stage === "running") this.#stage = "connected";
      return tallies.reduce(addTallies);
    });
    // Whoever asks for the tally gets the failure.
    this.#running.catch(() => {});
    await prepared;
  }

  /** What the batch that was started last came to, for all Workers together. */
  tally(): Promise<Tally> {
    return this.#running ?? Promise.reject(new Error("No operations have been started"));
  }

  /** Resolves when it has done its part of them, to the number of messages that never came. */
  async finished(): Promise<number> {
    return (await this.tally()).lost;
  }

  /** Hears that the client has done its part. */
  clientDone(): Promise<void> {
    Atomics.store(this.#flags, FLAG.peerDone, 1);
    return Promise.resolve();
  }

  async verify(): Promise<number> {
    this.#advance("connected", "connected");
    return (await this.#each((thread) => thread.call("verify"))).reduce((sum, bytes) => sum + bytes);
  }

  /** Ends the job, at whatever stage it is. */
  close(): Promise<void> {
    return this.#closing ??= this.#close().finally(() => this.#closing = undefined);
  }

  /** Starts the C tool's server for the open job, and gives its port. */
  async startTool(run: ToolRun): Promise<number> {
    const port = await freePort();
    const checked = record(TOOL_RUN)(run, "The tool's run");
    const command = toolCommand(this.#current(), checked, { card: this.card, port });
    if (this.#tool !== undefined) throw new Error("A C tool is running already");
    this.#tool = startProgram(command);
    return port;
  }

  /** Ends it, and gives the last words that it wrote to standard error. */
  async stopTool(): Promise<string> {
    const tool = this.#tool;
    this.#tool = undefined;
    tool?.kill();
    return tool === undefined ? "" : complaintOf(await tool.ended);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
    await Promise.all(this.#threads.splice(0).map((thread) => thread.terminate()));
  }

  async #close(): Promise<void> {
    Atomics.store(this.#flags, FLAG.stop, 1);
    const closing = this.#threads.slice(0, this.#job?.workers ?? 0).map((thread) => thread.call("close"));
    this.#job = this.#running = undefined;
    await Promise.allSettled([...closing, this.stopTool()]);
    this.#stage = "closed";
  }

  #current(): Job {
    if (this.#job === undefined) throw new Error("No test is open");
    return this.#job;
  }

  #advance(from: "closed" | "open" | "connected", to: "open" | "connected" | "running"): void {
    if (this.#stage !== from) {
      throw new Error(`That request needs a test that is ${from}, not ${this.#stage}`);
    }
    this.#stage = to;
  }

  #each<T>(call: (thread: Thread, index: number) => Promise<T>): Promise<T[]> {
    return Promise.all(this.#threads.slice(0, this.#current().workers).map(call));
  }
}

/** Workers start together, so the slowest one's time is the time of all. */
function addTallies(sum: Tally, tally: Tally): Tally {
  merge(sum.latencies, tally.latencies);
  sum.milliseconds = Math.max(sum.milliseconds, tally.milliseconds);
  sum.lost += tally.lost;
  return sum;
}
