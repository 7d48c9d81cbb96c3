import { EventEmitter } from "node:events";
import * as tcp from "node:net";
import { nextTick } from "node:process";
import type { SocketListener } from "../../connection/mod.ts";
import { coded, toAddressInfo } from "../../protocols/kit/duplex.ts";
import { baseFor, callable } from "../../protocols/kit/node-class.ts";
import { onAbort } from "../../util/abort.ts";
import { describe } from "../../util/check.ts";
import { pick } from "../../util/options.ts";
import { ignore, isolate } from "../../util/waiter.ts";
import { toSystemError } from "./errors.ts";
import { lookUp, readArguments, refuseUnhonoured, type StreamOptions, toPort } from "./options.ts";
import { Socket } from "./socket.ts";
import { type AnySocket, listenAny, RDMA, type RdmaOptions } from "./transport.ts";

/** Options of {@link createServer}. Those of a socket apply to each that it accepts. */
export interface ServerOptions extends StreamOptions {
  /** Hands each socket over paused. */
  pauseOnConnect?: boolean;
  /** Addresses whose connections are closed at once. */
  blockList?: tcp.BlockList;
}

/** Options of {@link Server.listen}. */
export interface ListenOptions extends RdmaOptions {
  /** The port, which is apart from TCP's. By default it picks a free one. */
  port?: number | string;
  /** The name or address of an RDMA interface. The default is every address of every card. */
  host?: string;
  /** The handshakes that may be under way. Further peers are refused. The default is 511. */
  backlog?: number;
  /** Takes no IPv4 connections on `::`. */
  ipv6Only?: boolean;
  /** Shares the port with this process's other servers that say so, in any Worker. */
  reusePort?: boolean;
  /** Has no effect: a port is never shared with another process. */
  exclusive?: boolean;
  /** Closes the server. */
  signal?: AbortSignal;
}

// `deno doc --lint` sees the tag only in this place.
const /** @ignore */ Base: typeof EventEmitter = baseFor(() => EventEmitter);

/** `net.Server` over RDMA. */
export class Server extends Base implements AsyncDisposable {
  /** With this many open, further connections are closed at once, and `drop` is emitted. */
  maxConnections: number | undefined;
  /** @internal The server that it listens for, which has the limit and which a signal or a failure closes. */
  owner: { maxConnections?: number; close(): unknown } = this;
  readonly #options: ServerOptions;
  #listener: SocketListener<AnySocket> | undefined;
  /** Stands for the call of `listen` that waits for a name server. */
  #lookup: object | undefined;
  #unlisten: () => void = ignore;
  #connections = 0;
  #referenced = true;

  /** Makes a server that does not listen yet. */
  constructor(options?: ServerOptions | ((socket: Socket) => void), listener?: (socket: Socket) => void) {
    super();
    if (typeof options === "function") [options, listener] = [{}, options];
    options ??= {};
    if (typeof options !== "object") {
      throw coded(
        "ERR_INVALID_ARG_TYPE",
        new TypeError(`options must be an object, not ${describe(options)}`),
      );
    }
    refuseUnhonoured(options);
    this.#options = options;
    if (listener !== undefined) this.on("connection", listener);
  }

  /** Whether it takes connections. */
  get listening(): boolean {
    return this.#listener !== undefined;
  }

  /** Where it listens, or null if it does not. */
  address(): tcp.AddressInfo | null {
    return this.#listener === undefined ? null : toAddressInfo(this.#listener.addr);
  }

  /** Starts to listen, and emits `listening` or `error`. */
  listen(options?: ListenOptions | number | string, listener?: () => void): this;
  /** The same, with a host. */
  listen(port: number | string | undefined, host?: string, listener?: () => void): this;
  /** The same, with a backlog. */
  listen(port: number | string | undefined, host: string, backlog?: number, listener?: () => void): this;
  /** The same, on a free port. */
  listen(listener: () => void): this;
  listen(...args: unknown[]): this {
    const [given, listener] = readArguments<ListenOptions>(args);
    if (this.listening) {
      throw coded("ERR_SERVER_ALREADY_LISTEN", new Error("This server is listening already. Close it first"));
    }
    const backlog = given.backlog ?? args.slice(1).find((value) => typeof value === "number");
    const { host, signal } = given;
    const port = toPort(given.port ?? 0);
    const lookup = {};
    this.#lookup = lookup;
    const fail = (error: unknown): void =>
      nextTick(() => this.emit("error", toSystemError(error, "listen", { address: host || "::", port })));
    const bind = (host: string | undefined): void => {
      if (this.#lookup !== lookup) return;
      try {
        this.#bind({ ...given, host, port, backlog });
      } catch (error) {
        fail(error);
      }
    };
    if (listener !== undefined) this.once("listening", listener);
    if (!host || tcp.isIP(host)) bind(host || undefined);
    else lookUp(host, {}).then(([{ address }]) => bind(address), fail);
    this.#unlisten();
    this.#unlisten = onAbort(signal, () => nextTick(() => this.owner.close()));
    return this;
  }

  /** Stops listening. It emits `close`, and calls `done`, once its connections have ended. */
  close(done?: (error?: Error) => void): this {
    const error = this.listening
      ? undefined
      : coded("ERR_SERVER_NOT_RUNNING", new Error("This server is not listening"));
    if (typeof done === "function") this.once("close", () => error ? done(error) : done());
    this.#unlisten();
    this.#listener?.close();
    this.#listener = this.#lookup = undefined;
    this.#closeIfDrained();
    return this;
  }

  /** Calls back with the number of open connections. */
  getConnections(done: (error: Error | null, count: number) => void): this {
    nextTick(done, null, this.#connections);
    return this;
  }

  /** Has listening keep the process alive, as it does by default. */
  ref(): this {
    this.#referenced = true;
    this.#listener?.ref();
    return this;
  }

  /** Lets the process exit while it listens. */
  unref(): this {
    this.#referenced = false;
    this.#listener?.unref();
    return this;
  }

  /** {@link Server.close}, for `await using`. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.listening) await new Promise((resolve) => this.close(resolve));
  }

  #bind(options: ListenOptions & { port: number }): void {
    const { host, port, backlog, ipv6Only, reusePort } = options;
    const family = ipv6Only && tcp.isIP(host ?? "::") === 6 ? "ipv6" : undefined;
    const listener = listenAny(
      { hostname: host, port, reusePort, backlog: backlog || 511, family },
      { ...this.#options, ...pick(RDMA, options) },
    );
    this.#listener = listener;
    if (!this.#referenced) listener.unref();
    nextTick(() => this.#listener === listener && this.emit("listening"));
    this.#acceptAll(listener).catch((error) =>
      nextTick(() => {
        this.owner.close();
        this.emit("error", toSystemError(error, "accept"));
      })
    );
  }

  async #acceptAll(listener: SocketListener<AnySocket>): Promise<void> {
    for await (const accepted of listener) {
      if (this.#listener === listener) isolate(() => this.#admit(accepted));
      else accepted.abort();
    }
  }

  #admit(accepted: AnySocket): void {
    const { blockList, pauseOnConnect } = this.#options;
    const { hostname, family } = accepted.remoteAddr;
    if (blockList?.check(hostname, family)) return accepted.close();
    const socket = new Socket({ ...this.#options, signal: undefined }).attach(accepted);
    if (this.#connections >= (this.owner.maxConnections ?? Infinity)) {
      const { localAddress, localPort, localFamily, remoteAddress, remotePort, remoteFamily } = socket;
      socket.destroy();
      this.emit("drop", { localAddress, localPort, localFamily, remoteAddress, remotePort, remoteFamily });
      return;
    }
    this.#connections++;
    Object.assign(socket, { server: this }).onDestroy = () => {
      this.#connections--;
      this.#closeIfDrained();
    };
    if (pauseOnConnect) socket.pause();
    else socket.read(0);
    this.emit("connection", socket);
  }

  #closeIfDrained(): void {
    if (!this.listening && this.#connections === 0) nextTick(() => this.emit("close"));
  }
}

// @ts-expect-error: the name keeps the type and the documentation of the class.
// deno-lint-ignore no-class-assign
Server = callable(Server);

/**
 * Makes a {@link Server}. `listener` gets each connection.
 *
 * @example
 * ```ts
 * import { createServer } from "rdmakit/net";
 *
 * createServer((socket) => socket.on("error", console.error).pipe(socket)).listen(7471);
 * ```
 */
export function createServer(
  options?: ServerOptions | ((socket: Socket) => void),
  listener?: (socket: Socket) => void,
): Server {
  return new Server(options, listener);
}
