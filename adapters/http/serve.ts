import type { IncomingMessage, ServerResponse } from "node:http";
import { isIPv6 } from "node:net";
import { setImmediate } from "node:timers";
import type { IpAddress } from "../../cm/mod.ts";
import { BINDING } from "../../protocols/kit/options.ts";
import { onAbort } from "../../util/abort.ts";
import { checkSignal, describe } from "../../util/check.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { connectionError } from "../../util/error.ts";
import { callback, integer, optional, readOptions, unchecked } from "../../util/options.ts";
import { ignore } from "../../util/waiter.ts";
import type { ListenOptions, Socket } from "../net/mod.ts";
import { refuseUnhonoured, toPort } from "../net/options.ts";
import { headersOf, IncomingBody, OutgoingBody } from "./body.ts";
import { Server } from "./server.ts";

/** What a handler is told beside the request. */
export interface ServeInfo {
  /** The client's address. */
  remoteAddr: IpAddress;
}

/** Answers a request. */
export type ServeHandler = (request: Request, info: ServeInfo) => Response | Promise<Response>;

/** Options of {@link serve}. */
export interface ServeOptions extends Omit<ListenOptions, "host" | "exclusive"> {
  /** The port, which is apart from TCP's. The default is 8000, and 0 picks a free one. */
  port?: number | string;
  /** The address of an RDMA interface. The default is every address of every card. */
  hostname?: string;
  /** The milliseconds that a request's head may take. The default is 60,000. */
  headersTimeout?: number;
  /** The milliseconds that a whole request may take to arrive. The default is 300,000, and 0 is no limit. */
  requestTimeout?: number;
  /** The milliseconds between two checks of those limits. The default is 30,000. */
  connectionsCheckingInterval?: number;
  /** The milliseconds after which an idle connection is closed. The default is 5,000. */
  keepAliveTimeout?: number;
  /** The bytes that a request's head may have. The default is 16 KiB. */
  maxHeaderSize?: number;
  /** The bytes that a request's body may have. The default is 128 MiB. */
  maxRequestBodySize?: number;
  /** Probes an idle client every 5,000 ms, so that a dead host is noticed. The default is true. */
  keepAlive?: boolean;
  /** Starts a {@link HttpServer.shutdown}. */
  signal?: AbortSignal;
  /** The handler, where `Bun.serve` has it. */
  fetch?: ServeHandler;
  /** Answers in place of a handler that has thrown. By default the error is logged, and the status is 500. */
  onError?: (error: unknown) => Response | Promise<Response>;
  /** Is called once it listens. */
  onListen?: (addr: IpAddress) => void;
}

// deno-fmt-ignore
const CHECKED_BELOW = [
  "receiveBufferSize", "sendBufferSize", "closeTimeout", "connectTimeout", "ipv6Only", "signal", "headersTimeout",
  "requestTimeout", "connectionsCheckingInterval", "keepAliveTimeout", "maxHeaderSize", "fetch", "onListen",
];
const { family: _family, timeout: _timeout, ...LISTEN } = BINDING;
const SERVE = {
  ...LISTEN,
  ...Object.fromEntries(CHECKED_BELOW.map((name) => [name, unchecked()])),
  port: optional(toPort, 8000),
  maxRequestBodySize: optional(integer(0), 2 ** 27),
};

const HOST = /^[^\s/\\?#@]+$/;

function internalError(error: unknown): Response {
  console.error(error);
  return new Response("Internal Server Error", { status: 500 });
}

function urlOf({ url = "/", headers, socket }: IncomingMessage): string {
  if (/^https?:\/\//i.test(url)) return url;
  const { localAddress = "", localPort } = socket;
  const host = headers.host || `${isIPv6(localAddress) ? `[${localAddress}]` : localAddress}:${localPort}`;
  // Such a host could pass a path of its own off as the request's.
  if (!HOST.test(host)) throw new TypeError("The Host header is not a host");
  return `http://${host}${url.startsWith("/") ? "" : "/"}${url}`;
}

/** One request and its response. */
class Exchange {
  readonly #incoming: IncomingMessage;
  readonly #outgoing: ServerResponse;
  readonly #controller = new AbortController();
  #requestBody: IncomingBody | undefined;
  #responseBody: OutgoingBody | undefined;

  constructor(incoming: IncomingMessage, outgoing: ServerResponse) {
    this.#incoming = incoming;
    this.#outgoing = outgoing;
  }

  async run(
    handler: ServeHandler,
    onError: NonNullable<ServeOptions["onError"]>,
    most: number,
  ): Promise<void> {
    const { signal } = this.#controller, socket = this.#incoming.socket as unknown as Socket;
    let request: Request;
    try {
      request = this.#toRequest();
    } catch {
      // A URL that does not parse, or a method that Request forbids.
      return void this.#outgoing.writeHead(400, { connection: "close" }).end();
    }
    const refuse = (): void => {
      this.#requestBody?.fail(connectionError("EMSGSIZE", `The body has more than ${most} bytes`));
      this.#controller.abort();
      if (this.#outgoing.headersSent) socket.resetAndDestroy();
      else this.#outgoing.writeHead(413, { connection: "close" }).end();
    };
    if (Number(this.#incoming.headers["content-length"]) > most) return refuse();
    let size = 0;
    this.#incoming.prependListener("data", ({ length }) => {
      size += length;
      if (size > most && !signal.aborted) refuse();
    });
    const remoteAddr = socket.attached?.remoteAddr;
    if (remoteAddr === undefined) return;
    for (let answer = () => handler(request, { remoteAddr }), failures = 0;; failures++) {
      try {
        return await this.#send(await answer());
      } catch (error) {
        this.#responseBody?.cancel(error);
        if (signal.aborted) return;
        if (this.#outgoing.headersSent || failures === 2) {
          console.error(error);
          // An orderly end could pass for the end of the body.
          return void socket.resetAndDestroy();
        }
        for (const name of this.#outgoing.getHeaderNames()) this.#outgoing.removeHeader(name);
        const recover = failures === 0 ? onError : internalError;
        answer = () => recover(error);
      }
    }
  }

  /** Has the client open another connection for its next request. */
  makeLast(): void {
    if (!this.#outgoing.headersSent) this.#outgoing.shouldKeepAlive = false;
  }

  /** Hears that the response has gone. A body that nobody reads must make way for the next request. */
  onFinish(): void {
    if (this.#requestBody?.stream.locked) return;
    this.#requestBody?.fail(new TypeError("The response has been sent, so the request's body is gone"));
    this.#incoming.resume();
  }

  /** Hears that the connection has gone. */
  onClose(): void {
    if (!this.#incoming.complete) this.#requestBody?.fail(clientGone());
    if (this.#outgoing.writableFinished) return;
    this.#controller.abort();
    this.#responseBody?.cancel(this.#controller.signal.reason);
  }

  #toRequest(): Request {
    const incoming = this.#incoming, { method, headers } = incoming;
    const announced = "transfer-encoding" in headers || Number(headers["content-length"]) > 0;
    if (announced && method !== "GET" && method !== "HEAD") {
      // node:http throws the rest of a body away after the response, unless it has been asked for some.
      incoming.read(0);
      this.#requestBody = new IncomingBody(incoming, () => incoming.resume(), clientGone);
    }
    const body = this.#requestBody?.stream, { signal } = this.#controller;
    const init = { method, headers: headersOf(incoming), body, signal, duplex: "half" };
    return new Request(urlOf(incoming), init as RequestInit);
  }

  async #send(response: Response): Promise<void> {
    if (!(response instanceof Response) || response.type === "error") {
      throw new TypeError(`A handler must return a Response, not ${describe(response)}`);
    }
    // On Bun, the Content-Type of a Blob is lost if the body is looked at first.
    const { headers, body: stream } = response, outgoing = this.#outgoing;
    if (response.bodyUsed) throw new TypeError("The body of this Response has been used already");
    const body = this.#responseBody = stream === null ? undefined : new OutgoingBody(stream);
    const bodiless = this.#incoming.method === "HEAD" || this.#controller.signal.aborted;
    const whole = await body?.whole();
    if (outgoing.headersSent) return body?.cancel();
    outgoing.statusCode = response.status;
    outgoing.statusMessage = response.statusText;
    for (const [name, value] of headers) outgoing.appendHeader(name, value);
    if (whole !== undefined && !outgoing.hasHeader("transfer-encoding")) {
      if (!bodiless || !outgoing.hasHeader("content-length")) {
        outgoing.setHeader("content-length", whole.length);
      }
    }
    // Bytes beyond a wrong Content-Length would be taken for the next response.
    outgoing.strictContentLength = !bodiless;
    if (body !== undefined && whole === undefined && !bodiless) return await body.sendTo(outgoing);
    if (whole === undefined) body?.cancel();
    outgoing.end(bodiless ? undefined : whole);
  }
}

function clientGone(cause?: Error): Error {
  return connectionError("ECONNRESET", "The client went away before it had sent the whole body", cause);
}

/** What {@link serve} returns. */
export class HttpServer extends Closable {
  /** The address that it listens on. */
  readonly addr: IpAddress;
  /** Resolves once it has stopped and its connections have ended. It rejects if the card is lost. */
  readonly finished: Promise<void>;
  readonly #server: Server;
  /** The unanswered requests of each connection. */
  readonly #connections = new Map<Socket, Set<Exchange>>();

  /** @internal */
  constructor(options: ServeOptions, handler: ServeHandler) {
    super();
    const { hostname, port, maxRequestBodySize } = readOptions("serve", SERVE, options);
    const { signal, onError = internalError } = options;
    checkSignal(signal);
    const server = this.#server = new Server(options), { transport } = server;
    this.addr = transport.bind({ ...options, host: hostname, port });
    const unlisten = onAbort(signal, () => this.shutdown().catch(ignore));
    this.finished = new Promise<void>((resolve, reject) => server.on("close", resolve).on("error", reject))
      .finally(unlisten);
    server.on("listening", () => options.onListen?.(this.addr));
    transport.on("connection", (socket: Socket) => {
      const exchanges = new Set<Exchange>(), stream = socket.attached?.stream;
      this.#connections.set(socket, exchanges);
      // A socket that is paused behind an unread body would not notice.
      if (stream) stream.onGone = () => setImmediate(() => socket.isPaused() && socket.destroy());
      socket.once("close", () => {
        for (const exchange of exchanges) exchange.onClose();
        this.#connections.delete(socket);
      });
    });
    server.on(
      "request",
      (incoming, outgoing) => this.#track(incoming, outgoing).run(handler, onError, maxRequestBodySize),
    );
  }

  /** Whether it still takes connections. */
  get isOpen(): boolean {
    return this.#server.listening;
  }

  /**
   * Stops listening, closes the idle connections and lets the requests under way finish. It cuts those that are left
   * after `timeout`, 30,000 ms by default, or when the signal aborts.
   */
  shutdown(options?: ShutdownOptions): Promise<void> {
    const drain = (): Promise<void> => {
      for (const [socket, exchanges] of this.#connections) {
        if (exchanges.size === 0) socket.destroySoon();
        else [...exchanges].at(-1)?.makeLast();
      }
      this.#stopListening();
      return this.finished.catch(ignore);
    };
    return drainAndClose(this, options, { drain, timeout: 30_000 });
  }

  /** Stops listening and cuts every connection at once. */
  close(): void {
    for (const socket of this.#connections.keys()) if (!socket.destroyed) socket.resetAndDestroy();
    this.#stopListening();
  }

  /** Has listening keep the process alive, as it does by default. */
  ref(): void {
    this.#server.ref();
  }

  /** Lets the process exit while it listens. */
  unref(): void {
    this.#server.unref();
  }

  #stopListening(): void {
    // Ours are closed above. The runtime would also count one as idle whose response has not all been delivered.
    this.#server.closeIdleConnections = ignore;
    if (this.#server.listening) this.#server.close();
  }

  #track(incoming: IncomingMessage, outgoing: ServerResponse): Exchange {
    const socket = incoming.socket as unknown as Socket, exchange = new Exchange(incoming, outgoing);
    const exchanges = this.#connections.get(socket)?.add(exchange);
    const forget = (): void => {
      exchanges?.delete(exchange);
      if (exchanges?.size === 0 && !this.#server.listening) socket.destroySoon();
    };
    if (!this.#server.listening) exchange.makeLast();
    outgoing.prependOnceListener("finish", () => {
      exchange.onFinish();
      if (incoming.complete) forget();
      else incoming.once("end", forget);
    });
    return exchange;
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
  if (typeof options === "function") return serve({}, options);
  refuseUnhonoured(options ?? {});
  return new HttpServer(options, callback<ServeHandler>()(handler ?? options?.fetch, "handler"));
}
