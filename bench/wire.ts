// The control connection: one JSON value a line over TCP, with an empty line each second as a sign of life.
import { once } from "node:events";
import { type AddressInfo, connect, type Server, type Socket } from "node:net";
import { FormatError, JsonLines } from "../tools/common/json-lines.ts";
import { printable } from "../util/text.ts";
import { versionIn } from "./perftest/codec.ts";

/** Both ends must speak the same version. */
export const PROTOCOL = "rdmakit-bench 1";

/** The TCP port of `rdmakit bench --listen`. */
export const DEFAULT_PORT = 18516;

/** Room for the endpoints of the most queue pairs that a job may have. */
const MAX_LINE = 2 ** 19;

/** The seconds without a byte after which the peer counts as dead. */
const SILENT_SECONDS = 15;

const CONNECT_MS = 10_000;

/** A client's request. The answer has the same id. */
export interface Request {
  id: number;
  call: string;
  argument?: unknown;
}

/** A server's answer. One without an id ends the connection. */
export interface Answer {
  id?: number;
  value?: unknown;
  error?: string;
}

/** A peer's words, short and safe to print. */
export function wordsOf(text: unknown): string {
  return typeof text === "string" ? printable(text.slice(0, 1000), " ") : "";
}

/** Makes a TCP connection. The error has the `code` of its cause. */
export async function dial(
  { hostname, port }: { hostname: string; port: number },
  signal: AbortSignal | undefined,
): Promise<Socket> {
  const socket = connect({ host: hostname, port }), late = AbortSignal.timeout(CONNECT_MS);
  try {
    await once(socket, "connect", { signal: signal === undefined ? late : AbortSignal.any([signal, late]) });
    return socket;
  } catch (cause) {
    socket.on("error", () => {}).destroy();
    signal?.throwIfAborted();
    const { code } = cause as { code?: string };
    const reason = late.aborted ? `no answer in ${CONNECT_MS / 1000} s` : code ?? cause;
    throw Object.assign(new Error(`Cannot reach ${hostname} port ${port}: ${reason}`, { cause }), { code });
  }
}

/** Makes a TCP server listen, and resolves to its port. */
export async function listenOn(
  server: Server,
  { hostname, port }: { hostname?: string; port: number },
): Promise<number> {
  await once(server.listen({ port, host: hostname }), "listening").catch(
    (cause: Error & { code?: string }) => {
      const remedy = cause.code === "EADDRINUSE" ? "it is in use. Choose another with --port" : cause.message;
      throw new Error(`Cannot listen on port ${port}: ${remedy}`, { cause });
    },
  );
  return (server.address() as AddressInfo).port;
}

/** Either end of the control connection. */
export class Wire {
  /** Resolves to why it ended, in words that follow the peer's name. */
  readonly ended: Promise<string>;
  readonly #socket: Socket;
  readonly #ending = Promise.withResolvers<string>();
  readonly #timer: ReturnType<typeof setInterval>;
  readonly #lines = new JsonLines(MAX_LINE);
  #silence = 0;

  constructor(socket: Socket, onMessage: (message: object) => void) {
    this.ended = this.#ending.promise;
    this.#socket = socket.setNoDelay(true).setEncoding("utf8");
    this.#timer = setInterval(() => {
      if (++this.#silence > SILENT_SECONDS) this.close(`has been silent for ${SILENT_SECONDS} s`);
      else socket.write("\n");
    }, 1000);
    socket.on("data", (text: string) => this.#take(text, onMessage));
    socket.on("error", (error) => this.close(`broke the connection (${error.message})`));
    socket.on("end", () => this.close("closed the connection"));
    socket.on("close", () => this.close("closed the connection"));
  }

  send(message: Request | Answer): void {
    if (this.#socket.writableLength > 4 * MAX_LINE) this.close("does not read its answers");
    if (!this.#socket.destroyed) this.#socket.write(`${JSON.stringify(message)}\n`);
  }

  close(reason: string): void {
    clearInterval(this.#timer);
    this.#ending.resolve(reason);
    this.#socket.destroy();
  }

  #take(text: string, onMessage: (message: object) => void): void {
    this.#silence = 0;
    const version = versionIn(this.#lines.partial + text);
    if (version !== undefined) {
      return this.close(`answers like perftest ${version}. To be its other end, give --perftest and --test`);
    }
    try {
      for (const message of this.#lines.push(text)) {
        if (this.#socket.destroyed) return;
        if (typeof message === "object" && message !== null) onMessage(message);
        else this.close('does not speak "rdmakit bench"');
      }
    } catch (error) {
      if (!(error instanceof FormatError)) throw error;
      this.close(error.message);
    }
  }
}
