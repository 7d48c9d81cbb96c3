import { isIPv4 } from "node:net";
import type { IpAddress } from "../../cm/mod.ts";
import type { SocketListener } from "../../connection/mod.ts";
import { BINDING, type Binding } from "../../protocols/kit/options.ts";
import type { TransportName } from "../../protocols/kit/transport.ts";
import { onAbort } from "../../util/abort.ts";
import { checkSignal } from "../../util/check.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { MAX_DELAY } from "../../util/deadline.ts";
import {
  boolean,
  callback,
  instance,
  integer,
  optional,
  pick,
  readOptions,
  type ShapeOf,
} from "../../util/options.ts";
import { ignore } from "../../util/waiter.ts";
import { refuseUnhonoured, toPort } from "../net/options.ts";
import { type AnySocket, listenAny, RDMA, type RdmaOptions } from "../net/transport.ts";
import { internalError } from "./exchange.ts";
import { ServerConnection, type ServerSettings } from "./server-connection.ts";

/** What a handler is told beside the request. */
export interface ServeInfo {
  /** The client's address. */
  remoteAddr: IpAddress;
  /** What carries the request. */
  transport: TransportName;
}

/** Answers a request. */
export type ServeHandler = (request: Request, info: ServeInfo) => Response | Promise<Response>;

/** Options of {@link serve}. Each of its limits in milliseconds is turned off by 0. */
export interface ServeOptions extends Omit<Binding, "port" | "onError">, RdmaOptions {
  /** The port, which is apart from TCP's. The default is 8000, and 0 picks a free one. */
  port?: number | string;
  /** Takes no IPv4 connections on `::`. */
  ipv6Only?: boolean;
  /** The milliseconds that a request's head may take. The default is 60,000. */
  headersTimeout?: number;
  /** The milliseconds that a request's body may take to arrive. The default is 300,000. */
  requestTimeout?: number;
  /** The milliseconds for which a client may take nothing of a response. The default is 300,000. */
  sendTimeout?: number;
  /** The milliseconds after which an idle connection is closed. The default is 5,000. */
  keepAliveTimeout?: number;
  /** The milliseconds between two checks of those limits. The default is at most 1,000. */
  connectionsCheckingInterval?: number;
  /** The bytes that a request's head may have. The default is 16 KiB. */
  maxHeaderSize?: number;
  /** The bytes that a request's body may have, or Infinity. The default is 128 MiB. */
  maxRequestBodySize?: number;
  /** Starts a {@link HttpServer.shutdown}. */
  signal?: AbortSignal;
  /** The handler, where `Bun.serve` has it. */
  fetch?: ServeHandler;
  /** Answers in place of a handler that has thrown. By default the error is logged, and the status is 500. */
  onError?: (error: unknown) => Response | Promise<Response>;
  /** Is called once it listens. */
  onListen?: (addr: IpAddress) => void;
}

const SERVE = {
  ...BINDING,
  ...RDMA,
  port: optional(toPort, 8000),
  backlog: optional(BINDING.backlog, 511),
  ipv6Only: optional(boolean),
  headersTimeout: optional(integer(0, MAX_DELAY), 60_000),
  requestTimeout: optional(integer(0, MAX_DELAY), 300_000),
  sendTimeout: optional(integer(0, MAX_DELAY), 300_000),
  keepAliveTimeout: optional(integer(0, MAX_DELAY), 5000),
  connectionsCheckingInterval: optional(integer(1, MAX_DELAY)),
  maxHeaderSize: optional(integer(1, 2 ** 30), 16 * 1024),
  maxRequestBodySize: optional(
    (value, name) => value === Infinity ? value : integer(0)(value, name),
    2 ** 27,
  ),
  signal: optional(instance(AbortSignal)),
  fetch: optional(callback<ServeHandler>()),
  onError: optional(callback<NonNullable<ServeOptions["onError"]>>(), internalError),
  onListen: optional(callback<NonNullable<ServeOptions["onListen"]>>()),
} satisfies ShapeOf<ServeOptions>;

/** What {@link serve} returns. */
export class HttpServer extends Closable {
  /** The address that it listens on. */
  readonly addr: IpAddress;
  /** Resolves once it has stopped and its connections have ended. It rejects if the card is lost. */
  readonly finished: Promise<void>;
  readonly #listener: SocketListener<AnySocket>;
  readonly #connections = new Set<ServerConnection>();
  #onEmpty: () => void = ignore;

  /** @internal */
  constructor(options: ServeOptions, handler: ServeHandler | undefined) {
    super();
    refuseUnhonoured(options ?? {});
    const settings = readOptions("serve", SERVE, options);
    const fetch = callback<ServeHandler>()(handler ?? settings.fetch, "handler");
    const { signal, onListen } = settings;
    checkSignal(signal);
    const family = settings.ipv6Only && !isIPv4(settings.hostname ?? "") ? "ipv6" : settings.family;
    this.#listener = listenAny({ ...pick(BINDING, settings), family, onError: undefined }, settings);
    this.addr = this.#listener.addr;
    const unlisten = onAbort(signal, () => this.shutdown().catch(ignore));
    this.finished = this.#run({ ...settings, fetch }).finally(unlisten);
    queueMicrotask(() => this.isOpen && onListen?.(this.addr));
  }

  /** Whether it still takes connections. */
  get isOpen(): boolean {
    return this.#listener.isOpen;
  }

  /**
   * Stops listening, closes the idle connections and lets the requests under way finish. It cuts those that are left
   * after `timeout`, 30,000 ms by default, or when the signal aborts.
   */
  shutdown(options?: ShutdownOptions): Promise<void> {
    const drain = (): Promise<void> => {
      this.#listener.close();
      for (const connection of this.#connections) connection.drain();
      return this.finished.catch(ignore);
    };
    return drainAndClose(this, options, { drain, timeout: 30_000 });
  }

  /** Stops listening and cuts every connection at once. */
  close(): void {
    this.#listener.close();
    for (const connection of this.#connections) connection.close();
  }

  /** Has listening keep the process alive, as it does by default. */
  ref(): void {
    this.#listener.ref();
  }

  /** Lets the process exit while it listens. */
  unref(): void {
    this.#listener.unref();
  }

  async #run(settings: ServerSettings): Promise<void> {
    try {
      for await (const socket of this.#listener) {
        const connection = new ServerConnection(socket, settings, () => {
          this.#connections.delete(connection);
          if (this.#connections.size === 0) this.#onEmpty();
        });
        this.#connections.add(connection);
        if (!this.isOpen) connection.close();
      }
    } catch (error) {
      for (const connection of this.#connections) connection.drain();
      throw error;
    }
    if (this.#connections.size > 0) await new Promise<void>((resolve) => this.#onEmpty = resolve);
  }
}

/**
 * Serves HTTP/1.1 over RDMA with a handler of the kind that `Deno.serve` and `Bun.serve` take.
 *
 * @example
 * ```ts
 * import { serve } from "rdmakit/http";
 *
 * serve({ port: 8080 }, (request, { remoteAddr }) => new Response(`Hello, ${remoteAddr.hostname}`));
 * ```
 */
export function serve(options: ServeOptions | ServeHandler, handler?: ServeHandler): HttpServer {
  return typeof options === "function" ? new HttpServer({}, options) : new HttpServer(options, handler);
}
