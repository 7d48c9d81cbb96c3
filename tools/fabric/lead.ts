// Rank 0: it waits for the others on a TCP port, runs the survey, and sends them home.
import { onAbort } from "../../util/abort.ts";
import { type ControlChannel, listenForPeers, STOPPED } from "../common/control-channel.ts";
import { checkMessage, type Message, PROTOCOL } from "./format.ts";
import { Station, type StationOptions } from "./station.ts";
import { type Member, type Survey, survey, type SurveyOptions } from "./survey.ts";

export interface LeadOptions extends StationOptions, SurveyOptions {
  /** The local address to listen on. By default, all. */
  bind?: string;
  port: number;
}

/** The ranks that have come. */
class Ranks {
  readonly members: (Member | undefined)[];
  /** Once it is set, no more are admitted. */
  begun = false;
  readonly #options: LeadOptions;
  readonly #channels: ControlChannel[] = [];
  readonly #allCame = Promise.withResolvers<void>();

  constructor(options: LeadOptions) {
    this.#options = options;
    this.members = Array.from({ length: options.size }, () => undefined);
  }

  /** Waits until all have come, or the time is up. */
  async wait(): Promise<void> {
    const { timeout, signal, size, onProgress } = this.#options;
    const { promise, resolve } = this.#allCame;
    const report = (): void =>
      onProgress(`Waiting for ranks: ${this.#channels.length + 1} of ${size} have come`);
    const timers = [setTimeout(resolve, timeout), setInterval(report, 1000)];
    await promise.finally(onAbort(signal, () => resolve()));
    timers.forEach((timer) => clearTimeout(timer));
    this.begun = true;
    signal.throwIfAborted();
  }

  /** Sends every rank home, which ends the questions that are open. */
  dismiss(error: string | null): void {
    for (const channel of this.#channels) channel.dismiss(error);
  }

  admit(channel: ControlChannel, hello: Message): void {
    const { timeout, size, duration, signal, onProgress } = this.#options;
    if (hello.type !== "hello") return channel.dismiss("A rank must begin with hello");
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
        return channel.receive(checkMessage, timeout + 2 * duration);
      },
      drop: (reason) => channel.close(reason),
    };
    if (this.#channels.push(channel) === size - 1) this.#allCame.resolve();
  }

  #refusal({ rank, size }: Message<"hello">): string | undefined {
    const ours = this.#options.size;
    if (size !== ours || rank >= ours) {
      return `Rank ${rank} of ${size} does not belong to this job of ${ours}. Give each job its own --port`;
    }
    if (rank === 0 || this.members[rank] !== undefined) return `Two processes both claim to be rank ${rank}`;
    if (this.begun) return `Rank ${rank} came after the check had begun. Allow more time with --timeout`;
  }
}

/** Runs the check as rank 0. A signal that comes once it has begun ends it early, with what has been found. */
export async function lead(options: LeadOptions): Promise<Survey> {
  const ranks = new Ranks(options);
  using _listener = await listenForPeers({
    ...options,
    protocol: PROTOCOL,
    hostname: options.bind,
    peers: options.size,
    readHello: checkMessage,
    onPeer: (channel, hello) => ranks.admit(channel, hello),
    onStatus: (text) => ranks.begun || options.onProgress(text),
  });
  try {
    using station = await Station.open(options);
    const { hello } = station;
    ranks.members[0] = { hello, gone: undefined, ask: (request) => station.answer(request), drop() {} };
    await ranks.wait();
    const unlisten = onAbort(options.signal, () => ranks.dismiss("Rank 0 was stopped"));
    const result = await survey(ranks.members, options).finally(unlisten);
    ranks.dismiss(null);
    return result;
  } catch (error) {
    ranks.dismiss(`Rank 0 has stopped: ${(error as Error).message}`);
    throw error;
  }
}
