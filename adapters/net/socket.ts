import * as tcp from "node:net";
import { nextTick } from "node:process";
import { addAbortSignal } from "node:stream";
import { coded, NodeSocket, notConnected } from "../../protocols/kit/duplex.ts";
import { callable } from "../../protocols/kit/node-class.ts";
import type { TransportName } from "../../protocols/kit/transport.ts";
import { connectionError, type RdmaError } from "../../util/error.ts";
import { toSystemError } from "./errors.ts";
import { lookUp, readArguments, refuseUnhonoured, type StreamOptions, toPort } from "./options.ts";
import { type AnySocket, connectAny, transportOf } from "./transport.ts";

/** Options of a new {@link Socket}. */
export interface SocketOptions extends StreamOptions {
  /** Destroys the socket with an `AbortError`. */
  signal?: AbortSignal;
  /** Addresses that it refuses to connect to. */
  blockList?: tcp.BlockList;
  /** Has what arrives copied into a buffer of yours and given to `callback`, which may return false to pause. */
  onread?: tcp.OnReadOpts;
}

/** Options of {@link connect}. */
export interface ConnectOptions extends SocketOptions {
  /** The port that the peer listens on. */
  port: number | string;
  /** The name or address of the peer's RDMA interface. The default, `localhost`, is this host's card. */
  host?: string;
  /** The local address to start from, which picks the card. */
  localAddress?: string;
  /** 4 or 6, to use only those of a name's addresses. */
  family?: number | string;
  /** Finds the addresses of a name, in place of `dns.lookup`. */
  lookup?: tcp.LookupFunction;
  /** Is passed to `setTimeout`. */
  timeout?: number;
}

/** `net.Socket` over RDMA. */
export class Socket extends NodeSocket {
  /** What carries it, once it has connected. */
  transport: TransportName | undefined;
  /** @internal */
  declare attached: AnySocket | undefined;
  /** @internal Tells the server that accepted it. */
  onDestroy: (() => void) | undefined;
  readonly #options: SocketOptions;

  /** Makes a socket that is not connected yet. */
  constructor(options: SocketOptions = {}) {
    refuseUnhonoured(options);
    super(options);
    this.#options = options;
    if (options.signal !== undefined) addAbortSignal(options.signal, this);
    if (options.keepAlive !== undefined) this.setKeepAlive(options.keepAlive, options.keepAliveInitialDelay);
    if (options.onread) readInto(this, options.onread);
  }

  /** Starts to connect, and emits `connect` or `error`. A socket that has closed can connect again. */
  connect(options: ConnectOptions, listener?: () => void): this;
  /** The same, with a port and a host. */
  connect(port: number | string, host?: string, listener?: () => void): this;
  connect(...args: unknown[]): this {
    const [options, listener] = readArguments<ConnectOptions>(args);
    if (options.port === undefined) throw coded("ERR_MISSING_ARGS", new TypeError("connect needs a port"));
    const port = toPort(options.port);
    if (this.connecting || !this.pending) {
      const error = this.connecting
        ? connectionError("EALREADY", "This socket is connecting already")
        : connectionError("EISCONN", "This socket is connected already");
      nextTick(() => this.destroy(toSystemError(error, "connect")));
      return this;
    }
    if (this.destroyed && this.#options.signal?.aborted) return this;
    if (listener !== undefined) this.once("connect", listener);
    if (options.keepAlive) this.setKeepAlive(true, options.keepAliveInitialDelay);
    return this.dial(async (signal) => {
      // No event may come before the caller has the socket.
      await new Promise(nextTick);
      const given = Object.entries(options).filter(([, value]) => value !== undefined);
      return await openSocket({ ...this.#options, ...Object.fromEntries(given), port }, signal, this);
    });
  }

  /** Destroys it at once and drops what is unsent. The peer gets `ECONNRESET`. */
  resetAndDestroy(): this {
    if (this.connecting) return this.once("connect", () => this.resetAndDestroy());
    this.attached?.abort();
    return this.destroy(this.pending ? notConnected() : undefined);
  }

  /** @internal */
  override attach(socket: AnySocket): this {
    this.transport = transportOf(socket);
    return super.attach(socket);
  }

  /** @internal */
  override explain(error: Error, syscall: string): Error {
    return toSystemError(error, syscall);
  }

  /** @internal As on TCP, the peer gets a plain end even after an error. */
  override release(socket: AnySocket): void {
    socket.stream.cancelWrites();
    socket.close();
    this.onDestroy?.();
    this.onDestroy = undefined;
  }
}

// @ts-expect-error: the name keeps the type and the documentation of the class.
// deno-lint-ignore no-class-assign
Socket = callable(Socket);

function readInto(socket: Socket, { buffer, callback }: tcp.OnReadOpts): void {
  socket.on("data", (chunk: Uint8Array) => {
    while (chunk.length > 0 && !socket.destroyed) {
      const target = typeof buffer === "function" ? buffer() : buffer;
      const count = Math.min(chunk.length, target.length);
      if (count === 0) return void socket.destroy(new RangeError("The buffer of onread is empty"));
      target.set(chunk.subarray(0, count));
      chunk = chunk.subarray(count);
      if (callback(count, target) === false || socket.isPaused()) return socket.pause().unshift(chunk);
    }
  });
}

/** @internal Tries the host's addresses in turn, and fails with the first one's error. `events` hears of each step. */
export async function openSocket(
  options: ConnectOptions & { port: number },
  signal: AbortSignal,
  events?: Socket,
): Promise<AnySocket> {
  const host = options.host || "localhost";
  const { port, localAddress, blockList } = options;
  let found = [{ address: host, family: tcp.isIP(host) }];
  if (!tcp.isIP(host)) {
    found = await lookUp(host, { ...options, signal }).catch((cause) => {
      const error = toSystemError(cause, "getaddrinfo", { hostname: host });
      if (!signal.aborted) events?.emit("lookup", error, undefined, undefined, host);
      throw error;
    });
    for (const { address, family } of found) events?.emit("lookup", null, address, family, host);
  }
  let failure: Error | undefined;
  for (const { address, family } of found) {
    signal.throwIfAborted();
    try {
      if (blockList?.check(address, family === 6 ? "ipv6" : "ipv4")) {
        throw coded("ERR_IP_BLOCKED", new Error(`${address} is in the block list`));
      }
      events?.emit("connectionAttempt", address, port, family);
      const target = { hostname: address, port, localAddress: localAddress || undefined, signal };
      return await connectAny(target, options);
    } catch (cause) {
      const error = toSystemError(cause, "connect", { address, port });
      if (!signal.aborted) events?.emit("connectionAttemptFailed", address, port, family, error);
      // `allow` refuses in these two ways, and the next address might lead to the other transport.
      if (["EACCES", "ECONNRESET"].includes((error as RdmaError).code)) throw error;
      failure ??= error;
    }
  }
  throw failure;
}

/**
 * Makes a socket and starts to connect it.
 *
 * @example
 * ```ts
 * import { connect } from "rdmakit/net";
 *
 * connect(7471, "192.0.2.1").end("hello").on("data", (chunk) => console.log(`${chunk}`));
 * ```
 */
export function connect(options: ConnectOptions, listener?: () => void): Socket;
/** The same, with a port and a host. */
export function connect(port: number | string, host?: string, listener?: () => void): Socket;
export function connect(...args: unknown[]): Socket {
  const [options, listener] = readArguments<ConnectOptions>(args);
  const socket = new Socket(options);
  if (options.timeout) socket.setTimeout(options.timeout);
  return socket.connect(options, listener);
}
