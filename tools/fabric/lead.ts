// Rank 0: it waits for the others on a TCP port, runs the survey, and sends them home.
import { onAbort, unlessAborted } from "../../util/abort.ts";
import { type ControlChannel, listenForPeers, STOPPED } from "../common/control-channel.ts";
import { checkMessage, type Message, PROTOCOL } from "./format.ts";
import { Station, type StationOptions } from "./station.ts";
import { type Member, type Survey, survey, type SurveyOptions } from "./survey.ts";

export interface LeadOptions extends StationOptions, SurveyOptions {
  /** The local address to listen on. By default, all. */
  bind?: string;
  port: number;
}

function remoteMember(channel: ControlChannel, hello: Message<"hello">, options: LeadOptions): Member {
  return {
    hello,
    get gone(): string | undefined {
      // A launcher that ends the job signals all the ranks, which is none's fault.
      return options.signal.aborted && channel.ending === STOPPED ? undefined : channel.ending;
    },
    ask(request): Promise<Message | null> {
      channel.send(request);
      return channel.receive(checkMessage, options.timeout + 2 * options.duration);
    },
    drop: (reason) => channel.close(reason),
  };
}

/** Runs the check as rank 0. A signal that comes once it has begun ends it early, with what has been found. */
export async function lead(options: LeadOptions): Promise<Survey> {
  const { size, timeout, signal, onProgress } = options;
  const members = Array.from<Member | undefined>({ length: size });
  const channels: ControlChannel[] = [];
  const { promise: waited, resolve: stopWaiting } = Promise.withResolvers<void>();
  let begun = false;

  function refusalOf({ rank, size: theirs }: Message<"hello">): string | undefined {
    if (theirs !== size || rank >= size) {
      return `Rank ${rank} of ${theirs} does not belong to this job of ${size}. Give each job its own --port`;
    }
    if (rank === 0 || members[rank] !== undefined) return `Two processes both claim to be rank ${rank}`;
    if (begun) return `Rank ${rank} came after the check had begun. Allow more time with --timeout`;
  }

  function admit(channel: ControlChannel, hello: Message): void {
    if (hello.type !== "hello") return channel.dismiss("A rank must begin with hello");
    const refusal = refusalOf(hello);
    if (refusal !== undefined) {
      onProgress(`Refused ${hello.hostname}: ${refusal}`);
      return channel.dismiss(refusal);
    }
    members[hello.rank] = remoteMember(channel, hello, options);
    if (channels.push(channel) === size - 1) stopWaiting();
  }

  /** Sends every rank home, which ends the questions that are open. */
  function dismiss(error: string | null): void {
    for (const channel of channels) channel.dismiss(error);
  }

  using _listener = await listenForPeers({
    ...options,
    protocol: PROTOCOL,
    hostname: options.bind,
    peers: size,
    readHello: checkMessage,
    onPeer: admit,
    onStatus: (text) => begun || onProgress(text),
  });
  try {
    using station = await Station.open(options);
    members[0] = {
      hello: station.hello,
      gone: undefined,
      ask: (request) => station.answer(request),
      drop() {},
    };
    const report = (): void => onProgress(`Waiting for ranks: ${channels.length + 1} of ${size} have come`);
    const timers = [setTimeout(stopWaiting, timeout), setInterval(report, 1000)];
    await unlessAborted(signal, () => waited).finally(() => timers.forEach((timer) => clearTimeout(timer)));
    begun = true;
    const unlisten = onAbort(signal, () => dismiss("Rank 0 was stopped"));
    const result = await survey(members, options).finally(unlisten);
    dismiss(null);
    return result;
  } catch (error) {
    dismiss(`Rank 0 has stopped: ${(error as Error).message}`);
    throw error;
  }
}
