// The server's side as a client sees it across the control channel.
import { ControlChannel } from "../tools/common/control-channel.ts";
import { dial, type TcpAddress } from "../tools/common/tcp.ts";
import { unlessAborted } from "../util/abort.ts";
import { FormatError, readMessage } from "../util/options.ts";
import { ANSWER, type Call, CHANNEL, RESULTS, WELCOME } from "./control.ts";
import type { Machine } from "./machine.ts";
import type { Server, Station } from "./station.ts";

/** Ends the error for a server that was not reached, or hung up without a word. */
const OR_PERFTEST = "If it runs ib_write_bw or another of perftest's programs, give --perftest";

/** A server on another machine. */
export class RemoteServer implements Server {
  readonly machine: Machine;
  readonly open = this.#method("open");
  readonly connect = this.#method("connect");
  readonly start = this.#method("start");
  readonly finished = this.#method("finished");
  readonly clientDone = this.#method("clientDone");
  readonly verify = this.#method("verify");
  readonly close = this.#method("close");
  readonly startTool = this.#method("startTool");
  readonly stopTool = this.#method("stopTool");
  readonly #gone = new AbortController();
  readonly #channel: ControlChannel;
  readonly #name: string;
  readonly #pending = new Map<number, PromiseWithResolvers<unknown>>();
  #lastId = 0;

  /** Connects. The address that was dialled decides both ends' card, GID and family, if both are on cards. */
  static async reach(
    client: Station,
    address: TcpAddress,
    { secret, signal }: { secret?: string; signal?: AbortSignal } = {},
  ): Promise<RemoteServer> {
    const name = `The server at ${address.hostname}`;
    const socket = await dial(address, signal).catch((cause: Error) => {
      signal?.throwIfAborted();
      const remedy = 'Start "rdmakit bench --listen" there, and check that no firewall is in the way';
      throw new Error(`${cause.message}. ${remedy}. ${OR_PERFTEST}`, { cause });
    });
    const channel = new ControlChannel(socket, { ...CHANNEL, secret });
    try {
      await unlessAborted(signal, () => channel.greet("client"));
      channel.send({ useDialled: client.canUse(channel.localAddress) });
      const welcome = await unlessAborted(
        signal,
        () => channel.receive((value) => readMessage(WELCOME, value)),
      );
      if (welcome === null) throw new FormatError(channel.ending);
      if (welcome.useDialled) client.use(channel.localAddress);
      return new RemoteServer(channel, name, welcome.machine);
    } catch (cause) {
      channel.close("was given up");
      if (!(cause instanceof FormatError)) throw cause;
      // perftest hangs up on what it cannot read, and the reset may overtake its version.
      const hint = cause.message.endsWith(" the connection") ? `. ${OR_PERFTEST}` : "";
      throw new Error(`${name} ${cause.message}${hint}`, { cause });
    }
  }

  private constructor(channel: ControlChannel, name: string, machine: Machine) {
    this.machine = machine;
    this.#channel = channel;
    this.#name = name;
    this.#takeAnswers();
  }

  /** Aborts when the control channel ends. */
  get gone(): AbortSignal {
    return this.#gone.signal;
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#channel.close("was given up");
    return Promise.resolve();
  }

  async #takeAnswers(): Promise<void> {
    while (true) {
      const answer = await this.#channel.receive((value) => readMessage(ANSWER, value));
      if (answer === null) break;
      const call = this.#pending.get(answer.id);
      this.#pending.delete(answer.id);
      if (call === undefined) this.#channel.close("spoke out of turn");
      else if (answer.error === undefined) call.resolve(answer.value);
      else call.reject(new Error(`${this.#name} says: ${answer.error}`));
    }
    this.#gone.abort(new Error(`${this.#name} ${this.#channel.ending}`));
    for (const call of this.#pending.values()) call.reject(this.gone.reason);
  }

  #method<C extends Call>(call: C): (argument?: unknown) => Promise<ReturnType<typeof RESULTS[C]>> {
    return async (argument) => {
      this.gone.throwIfAborted();
      const id = ++this.#lastId;
      const answer = Promise.withResolvers<unknown>();
      this.#pending.set(id, answer);
      this.#channel.send({ id, call, argument });
      const result = RESULTS[call](await answer.promise, `The server's answer to ${call}`);
      return result as ReturnType<typeof RESULTS[C]>;
    };
  }
}
