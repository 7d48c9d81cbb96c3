import {
  type RequestListener,
  Server as NodeServer,
  type ServerOptions as NodeServerOptions,
} from "node:http";
import type * as tcp from "node:net";
import { type ListenOptions, type RdmaOptions, Server as NetServer } from "../net/mod.ts";

/** Options of {@link createServer}: those of `node:http`, and those of each socket. */
export interface ServerOptions extends NodeServerOptions, RdmaOptions {}

/** An `http.Server` that listens on RDMA. */
export class Server extends NodeServer {
  /** The server that listens in its place. */
  readonly #inner: NetServer;

  /** Makes a server that does not listen yet. */
  constructor(options?: ServerOptions | RequestListener, listener?: RequestListener) {
    if (typeof options === "function") [options, listener] = [{}, options];
    // First, since it refuses `cert` and `key`, which Bun's own constructor would act on.
    const inner = new NetServer({ ...options, allowHalfOpen: true });
    super(options ?? {}, listener);
    this.#inner = inner;
    // `listening` is also what starts the checks of headersTimeout and requestTimeout.
    for (const name of ["listening", "connection", "drop", "error", "close"]) {
      inner.on(name, (...args) => this.emit(name, ...args));
    }
    inner.owner = this;
    Object.defineProperty(this, "listening", { get: () => inner.listening, configurable: true });
  }

  /** Takes the arguments of `listen` in `rdmakit/net`. */
  override listen(options: ListenOptions, listener?: () => void): this;
  /** Takes a port, a host, a backlog and a listener. */
  override listen(...args: unknown[]): this;
  override listen(...args: unknown[]): this {
    // The inner server's `this` must not reach the listener.
    this.#inner.listen(...args.map((arg) => typeof arg === "function" ? arg.bind(this) : arg) as []);
    return this;
  }

  /** Stops listening and closes the idle connections. It emits `close` once the others have ended. */
  override close(done?: (error?: Error) => void): this {
    // The runtime's own close stops its timer. It would also emit `close` at once, if it counted no connection.
    const counted = this as unknown as { _connections: number };
    counted._connections++;
    super.close();
    counted._connections--;
    this.#inner.close(done);
    return this;
  }

  /** Where it listens, or null if it does not. */
  override address(): tcp.AddressInfo | null {
    return this.#inner.address();
  }

  /** Calls back with the number of open connections. */
  override getConnections(done: (error: Error | null, count: number) => void): this {
    this.#inner.getConnections(done);
    return this;
  }

  /** Has listening keep the process alive, as it does by default. */
  override ref(): this {
    this.#inner.ref();
    return this;
  }

  /** Lets the process exit while it listens. */
  override unref(): this {
    this.#inner.unref();
    return this;
  }
}

/**
 * Makes a {@link Server}. `listener`, such as an Express app, gets each request.
 *
 * @example
 * ```ts
 * import { createServer } from "rdmakit/http";
 *
 * createServer((request, response) => response.end(`You asked for ${request.url}`)).listen(8080);
 * ```
 */
export function createServer(options?: ServerOptions | RequestListener, listener?: RequestListener): Server {
  return new Server(options, listener);
}
