// Rank 0: it waits for the others on a TCP port, runs the survey, and sends them home.
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { clearTimeout, setInterval, setTimeout } from "node:timers";
import { onAbort } from "../../util/abort.ts";
import { RdmaError } from "../../util/error.ts";
import { Channel, STOPPED } from "./channel.ts";
import type { Message } from "./format.ts";
import { Station, type StationOptions } from "./station.ts";
import { type Member, type Survey, survey, type SurveyOptions } from "./survey.ts";

/** Rank 0's settings. */
export interface LeadOptions extends StationOptions, SurveyOptions {
  /** The local address to listen on. By default, all. */
  bind?: string;
  port: number;
}

/** The connections that may be open beyond one for each rank. */
const SPARE_CONNECTIONS = 64;

/** The ranks that have come. */
class Gathering implements Disposable {
  readonly members: (Member | undefined)[];
  /** Why the ranks are sent home, unless the survey ends well. */
  failure: string | null = "Rank 0 has stopped";
  readonly #options: LeadOptions;
  readonly #server = createServer((socket) => void this.#admit(socket));
  readonly #channels = new Set<Channel>();
  readonly #allCame = Promise.withResolvers<void>();
  #count = 1;
  #begun = false;

  constructor(options: LeadOptions) {
    this.#options = options;
    this.members = Array.from({ length: options.size }, () => undefined);
  }

  async listen(): Promise<void> {
    const { bind: host, port, size } = this.#options;
    await once(this.#server.listen({ host, port, backlog: size + SPARE_CONNECTIONS }), "listening").catch(
      (cause: Error & { code: string }) => {
        const remedy = cause.code === "EADDRINUSE"
          ? "it is in use. Give every rank another --port, and only one of them rank 0"
          : cause.message;
        const message = `Rank 0 cannot listen on TCP port ${port}: ${remedy}`;
        throw new RdmaError(message, { code: cause.code, operation: "listen", cause });
      },
    );
    this.#server.on("error", ({ message }) => this.#options.onProgress(`Cannot take a rank in: ${message}`));
  }

  /** Waits until all have come, or the time is up. */
  async wait(): Promise<void> {
    const { timeout, signal, size, onProgress } = this.#options, { promise, resolve } = this.#allCame;
    const report = (): void => onProgress(`Waiting for ranks: ${this.#count} of ${size} have come`);
    const timers = [setTimeout(resolve, timeout), setInterval(report, 1000)];
    const unlisten = onAbort(signal, () => resolve());
    await promise;
    unlisten();
    timers.forEach((timer) => clearTimeout(timer));
    this.#begun = true;
    signal.throwIfAborted();
  }

  /** Cuts every rank off, which ends the questions that are open. */
  abandon(): void {
    for (const channel of this.#channels) channel.dismiss("Rank 0 was stopped");
  }

  [Symbol.dispose](): void {
    this.#server.close();
    for (const channel of this.#channels) channel.dismiss(this.failure);
  }

  async #admit(socket: Socket): Promise<void> {
    const { timeout, size, duration, signal, onProgress } = this.#options;
    if (this.#channels.size >= size + SPARE_CONNECTIONS) return void socket.destroy();
    const channel = new Channel(socket, { timeout, leads: true }), from = socket.remoteAddress;
    this.#channels.add(channel);
    socket.on("close", () => this.#channels.delete(channel));
    const hello = await channel.receive(timeout);
    if (hello?.type !== "hello") {
      channel.dismiss("A rank must begin with hello");
      if (!this.#begun) onProgress(`Ignored ${from}, which ${hello ? "spoke out of turn" : channel.ending}`);
      return;
    }
    const refusal = this.#refusal(hello);
    if (refusal !== undefined) {
      onProgress(`Refused ${hello.hostname}: ${refusal}`);
      return channel.dismiss(refusal);
    }
    this.members[hello.rank] = {
      hello,
      get gone(): string | undefined {
        // A launcher that ends the job signals all the ranks, which is none's fault.
        return signal.aborted && channel.ending === STOPPED ? undefined : channel.ending;
      },
      ask(request): Promise<Message | null> {
        channel.send(request);
        return channel.receive(timeout + 2 * duration);
      },
      drop: (reason) => channel.close(reason),
    };
    if (++this.#count === size) this.#allCame.resolve();
  }

  #refusal({ rank, size }: Message<"hello">): string | undefined {
    const ours = this.#options.size;
    if (size !== ours || rank >= ours) {
      return `Rank ${rank} of ${size} does not belong to this job of ${ours}. Give each job its own --port`;
    }
    if (rank === 0 || this.members[rank] !== undefined) return `Two processes both claim to be rank ${rank}`;
    if (this.#begun) return `Rank ${rank} came after the check had begun. Allow more time with --timeout`;
  }
}

/** Runs the check as rank 0. A signal that comes once it has begun ends it early, with what has been found. */
export async function lead(options: LeadOptions): Promise<Survey> {
  using gathering = new Gathering(options);
  try {
    await gathering.listen();
    using station = await Station.open(options);
    const { hello } = station;
    gathering.members[0] = { hello, gone: undefined, ask: (request) => station.answer(request), drop() {} };
    await gathering.wait();
    const unlisten = onAbort(options.signal, () => gathering.abandon());
    const result = await survey(gathering.members, options).finally(unlisten);
    gathering.failure = null;
    return result;
  } catch (error) {
    gathering.failure = `Rank 0 has stopped: ${(error as Error).message}`;
    throw error;
  }
}
