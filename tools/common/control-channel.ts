// What bench and fabric say over TCP: a line of JSON to each message, as docs/guides/fabric.md describes it.
import { Buffer } from "node:buffer";
import { createServer, type Socket } from "node:net";
import { setTimeout } from "node:timers";
import { CHALLENGE_SIZE, Proof, type ProofCarrier } from "../../protocols/kit/secret.ts";
import { Inbox } from "../../util/inbox.ts";
import { unmapIpv4 } from "../../util/ip-text.ts";
import { FormatError, matching, optional, printableText, readMessage } from "../../util/options.ts";
import { StallTimer } from "../../util/stall.ts";
import { JsonLines } from "./json-lines.ts";
import { listenOn, type TcpAddress } from "./tcp.ts";

/** What both ends of a channel must have in common. */
export interface ChannelOptions {
  /** The command, such as `rdmakit bench`. */
  protocol: string;
  secret?: string;
  /** The milliseconds for which the peer may be silent. */
  timeout: number;
  /** Leaves out the signs of life, for a peer that always gives `receive` a limit. */
  quiet?: boolean;
  /** Names another program by what it sends first, in words that follow the peer's name. */
  recognize?(text: string): string | undefined;
}

/** The version of the channel, and of all that the tools say on it. */
export const VERSION = 2;

/** In characters. It has room for the endpoints of the most queue pairs that a benchmark may have. */
export const MAX_LINE = 2 ** 19;

/** No peer has a reason to be further ahead. */
const MAX_UNREAD = 8;

/** The ending when either end has said that it is over, without an error. */
export const STOPPED = "was stopped";

const GREETING = { challenge: matching(new RegExp(`^[0-9a-f]{${2 * CHALLENGE_SIZE}}$`)) };
const PROOF = { proof: matching(/^[0-9a-f]{2,128}$/) };
const END = { error: optional(printableText(1000), null) };

export class ControlChannel {
  readonly localAddress: string;
  readonly remoteAddress: string;
  /** Why it has ended, in words that follow the peer's name. */
  ending: string | undefined;
  /** If the peer has said that it is over: its error, or null. */
  farewell: string | null | undefined;
  readonly #socket: Socket;
  readonly #options: ChannelOptions;
  readonly #lines = new JsonLines(MAX_LINE);
  readonly #inbox = new Inbox<object>();
  readonly #timer: StallTimer;
  #limit: number | undefined;

  constructor(socket: Socket, options: ChannelOptions) {
    this.localAddress = unmapIpv4(socket.localAddress ?? "");
    this.remoteAddress = unmapIpv4(socket.remoteAddress ?? "");
    this.#socket = socket.setNoDelay(true).setEncoding("utf8");
    this.#options = options;
    this.#timer = new StallTimer({
      timeout: () => this.#limit ?? options.timeout,
      onTick: () => {
        if (!this.#inbox.waiting) this.#timer.progress();
        if (!options.quiet && socket.writableLength === 0) socket.write("\n");
      },
      onStall: (waited) => this.close(`was silent for ${Math.floor(waited / 1000)} s`),
    }).start();
    socket.on("data", (text: string) => this.#take(text));
    for (const event of ["error", "end", "close"]) {
      socket.on(event, () => this.close("closed the connection"));
    }
  }

  /**
   * Swaps versions and proofs of the secret. It rejects with `EACCES` for the wrong secret, and otherwise with a
   * FormatError that has the ending.
   */
  async greet(role: "client" | "server"): Promise<void> {
    const { protocol, secret, timeout } = this.#options;
    const proof = new Proof(protocol, role, secret);
    const next = async <T>(check: (value: object) => T): Promise<T> => {
      const message = await this.receive(check, timeout);
      if (message === null) throw new FormatError(this.ending);
      return message;
    };
    const carrier: ProofCarrier = {
      send: (bytes) => this.send({ proof: Buffer.from(bytes).toString("hex") }),
      receive: () => next((value) => ({ bytes: Buffer.from(readMessage(PROOF, value).proof, "hex") })),
    };
    this.send({ protocol, version: VERSION, challenge: Buffer.from(proof.challenge).toString("hex") });
    try {
      await proof.exchange(carrier, await next((value) => this.#readGreeting(value)));
    } catch (error) {
      this.close(`was refused. ${(error as Error).message}`);
      throw error;
    }
  }

  send(message: object): void {
    if (this.#socket.writableLength > 4 * MAX_LINE) this.close("does not read what it is sent");
    if (this.ending === undefined) this.#socket.write(`${JSON.stringify(message)}\n`);
  }

  /**
   * The next message, or null once the channel has ended, as it does if `check` throws a FormatError. With a `limit`,
   * the message must come within so many milliseconds, whatever signs of life there are.
   */
  async receive<T>(check: (value: object) => T, limit?: number): Promise<T | null> {
    this.#limit = limit;
    this.#timer.progress();
    const value = await this.#inbox.take();
    try {
      return value && check(value);
    } catch (error) {
      this.#refuse(error);
      return null;
    }
  }

  /** Tells the peer that it is over, and why if that is a failure. */
  dismiss(error: string | null, ending: string = STOPPED): void {
    this.send({ type: "end", error });
    this.close(ending);
  }

  close(ending: string): void {
    if (this.ending !== undefined) return;
    this.ending = ending;
    this.#timer.stop();
    this.#inbox.end();
    // Destroying it at once could reset the connection before the peer has read the last message.
    this.#socket.end();
    setTimeout(() => this.#socket.destroy(), 1000).unref();
  }

  #readGreeting(value: object): Uint8Array {
    const { protocol, version } = value as Record<string, unknown>;
    const known = protocol === this.#options.protocol && Number.isInteger(version);
    if (known && version === VERSION) return Buffer.from(readMessage(GREETING, value).challenge, "hex");
    const speaks = known ? `speaks version ${version}, and not` : "does not speak";
    throw new FormatError(
      `${speaks} version ${VERSION} of "${this.#options.protocol}". Install the same rdmakit on every host`,
    );
  }

  #take(text: string): void {
    if (this.ending !== undefined) return;
    if (this.#limit === undefined) this.#timer.progress();
    try {
      const stranger = this.#options.recognize?.(this.#lines.partial + text);
      if (stranger !== undefined) throw new FormatError(stranger);
      for (const value of this.#lines.push(text)) {
        if (this.#inbox.size >= MAX_UNREAD) throw new FormatError("spoke out of turn");
        // What is not an object fails whichever check it meets.
        const message = Object(value);
        if (message.type !== "end") this.#inbox.push(message);
        else {
          this.farewell = readMessage(END, message).error;
          return this.close(this.farewell === null ? STOPPED : `says: ${this.farewell}`);
        }
      }
    } catch (error) {
      this.#refuse(error);
    }
  }

  #refuse(error: unknown): void {
    if (!(error instanceof FormatError)) throw error;
    this.#inbox.clear();
    this.dismiss(`Your end ${error.message}`, error.message);
  }
}

export interface ListenOptions<Hello> extends ChannelOptions, TcpAddress {
  /** How many rightful peers may connect at once. */
  peers: number;
  /** Checks a peer's first message. */
  readHello(value: object): Hello;
  /** Takes a peer that has proved the secret, and must close its channel in the end. */
  onPeer(channel: ControlChannel, hello: Hello): void;
  /** Hears of each connection that came to nothing. */
  onStatus(text: string): void;
}

/** The connections, beyond those of rightful peers, that may be open without having said hello. */
const SPARE_CONNECTIONS = 64;

/** Listens until it is disposed of. Connections that say nothing are pushed out by later ones. */
export async function listenForPeers<Hello>(
  options: ListenOptions<Hello>,
): Promise<Disposable & { port: number }> {
  const { peers, timeout, readHello, onPeer, onStatus } = options;
  const strangers = new Set<ControlChannel>();
  const server = createServer(async (socket) => {
    const channel = new ControlChannel(socket, options);
    if (strangers.add(channel).size > peers + SPARE_CONNECTIONS) {
      const [oldest] = strangers;
      strangers.delete(oldest);
      oldest.close("said nothing while others came");
    }
    const hello = await channel.greet("server").then(() => channel.receive(readHello, timeout), () => null);
    if (strangers.delete(channel) && hello !== null) onPeer(channel, hello);
    else onStatus(`${channel.remoteAddress} ${channel.ending}`);
  });
  const port = await listenOn(server, options, peers + 512);
  server.on("error", ({ message }) => onStatus(`Cannot take a connection: ${message}`));
  return {
    port,
    [Symbol.dispose](): void {
      server.close();
      for (const channel of strangers) channel.close("was cut off");
      strangers.clear();
    },
  };
}
