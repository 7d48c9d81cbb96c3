// The runtime's TCP sockets, with our options and errors. `node:net` is loaded late, since that is slow on Deno.
import type { ListenOptions, OnReadOpts, Server, Socket } from "node:net";
import type { IpAddress } from "../../cm/address.ts";
import type { Arrival, Arrivals } from "../../connection/socket-listener.ts";
import { keepAccepting, probePort } from "../../ffi/runtime/portable.ts";
import { abortable } from "../../util/abort.ts";
import { withDeadline } from "../../util/deadline.ts";
import { RdmaError } from "../../util/error.ts";
import { Inbox } from "../../util/inbox.ts";
import { unmapIpv4 } from "../../util/ip-text.ts";
import { pick, readOptions } from "../../util/options.ts";
import { ignore } from "../../util/waiter.ts";
import { BINDING, type Binding, TARGET, type Target } from "./options.ts";

const CAUSES: Record<string, string> = {
  ECONNREFUSED: "nobody listens on that TCP port. Start the server, and check its port and its transport",
  ENOTFOUND: "the name is not known",
  EADDRINUSE: "the TCP port is in use. Choose another",
  EADDRNOTAVAIL: "that is not an address of this host",
};
/** @internal The connections whose handshake may be waiting or under way. */
export const MAX_ARRIVALS = 4096;

/** @internal An error of `node:net` as ours. One without a code, such as a missing permission, stays as it is. */
export function tcpError(cause: unknown, operation: string, action: string): unknown {
  const { code, message } = cause as RdmaError;
  if (typeof code !== "string") return cause;
  return new RdmaError(`Cannot ${action}: ${CAUSES[code] ?? message}`, { code, operation, cause });
}

/** @internal */
export function ipAddress(text: string | undefined = "::", port: number | undefined = 0): IpAddress {
  const hostname = unmapIpv4(text);
  return { family: hostname.includes(":") ? "ipv6" : "ipv4", hostname, port };
}

/** An `error` that comes before its user listens must not be an uncaught exception. */
function prepare(socket: Socket, keepAlive: number): Socket {
  if (keepAlive > 0) socket.setKeepAlive(true, Math.max(1000, keepAlive));
  return socket.setNoDelay(true).on("error", ignore);
}

/**
 * @internal Makes a TCP connection, which allows half-open, and with `onread` is paused. Options that a `Target` lacks
 * are passed over.
 */
export function dialTcp(target: Target, onread?: OnReadOpts): Promise<Socket> {
  const { hostname, port, family, localAddress, keepAlive, timeout, signal } = readOptions(
    "connect",
    TARGET,
    pick(TARGET, target),
  );
  const action = `connect to ${hostname} port ${port}`;
  const message = `Cannot ${action}: no answer over TCP in ${timeout} ms. Check the host and its firewall`;
  return withDeadline(
    { timeout, signal, operation: "connect", message },
    (signal) =>
      abortable<Socket>(signal, (resolve, reject) => {
        const socket = process.getBuiltinModule("node:net").connect({
          host: hostname,
          port,
          localAddress,
          family: family && (family === "ipv4" ? 4 : 6),
          allowHalfOpen: true,
          onread,
        });
        socket.on("error", (error) => reject(tcpError(error, "connect", action)));
        socket.once("connect", () => resolve(prepare(onread ? socket.pause() : socket, keepAlive)));
        return () => socket.destroy();
      }),
  );
}

function bind({ hostname, port, family, reusePort = false }: Binding): IpAddress {
  const chosen = hostname ?? (family === "ipv4" ? "0.0.0.0" : "::");
  // As a client tries them, whatever this runtime's resolver prefers.
  const address = chosen !== "localhost" ? chosen : family === "ipv6" ? "::1" : "127.0.0.1";
  if (process.getBuiltinModule("node:net").isIP(address) === 0) {
    throw new TypeError(`A local address must be an IP address, not the name ${JSON.stringify(address)}`);
  }
  try {
    return ipAddress(address, probePort({ hostname: address, port, reusePort }));
  } catch (error) {
    const lacksIpv6 = (hostname ?? family) === undefined && (error as RdmaError).code !== "EADDRINUSE";
    if (lacksIpv6) return bind({ port, family: "ipv4", reusePort });
    throw tcpError(error, "listen", `listen on ${address} port ${port}`);
  }
}

/** Given a host, Deno listens only in a later tick, and would refuse a client that has been told the port by then. */
function boundHandle({ host = "", port, ipv6Only, reusePort }: ListenOptions): object | undefined {
  const net = process.getBuiltinModule("node:net");
  const { _createServerHandle: create } = net as { _createServerHandle?(...given: unknown[]): unknown };
  const handle = create?.(host, port, net.isIP(host), undefined, (ipv6Only ? 1 : 0) | (reusePort ? 2 : 0));
  return handle instanceof Object ? handle : undefined;
}

/** What a protocol does with a TCP connection, which is paused and allows half-open. */
interface TcpAcceptor<T> {
  /** Says whether a peer may go on, and otherwise ends its socket. */
  screen(socket: Socket): boolean;
  handshake(socket: Socket, signal: AbortSignal): Promise<T | undefined>;
  /** Whether that waits for the peer. A silent one holds only its socket, so it must not fill the backlog. */
  greets: boolean;
}

/** @internal A TCP port that is listened on. */
export class TcpPort<T> implements Arrivals<T> {
  readonly addr: IpAddress;
  isOpen = true;
  readonly boundsHandshakes: boolean;
  readonly #server: Server;
  readonly #arrivals = new Inbox<Arrival<T>>();
  #unsettled = 0;

  constructor(binding: Binding, { screen, handshake, greets }: TcpAcceptor<T>) {
    this.boundsHandshakes = greets;
    const { family, reusePort, keepAlive } = readOptions("listen", BINDING, binding);
    this.addr = bind(binding);
    const { hostname: host, port } = this.addr;
    const options = { allowHalfOpen: true, pauseOnConnect: true };
    this.#server = process.getBuiltinModule("node:net").createServer(options, (socket) => {
      prepare(socket, keepAlive);
      if (!this.isOpen || this.#unsettled >= MAX_ARRIVALS) socket.destroy();
      else if (screen(socket)) this.#arrivals.push(this.#arrivalOf(socket, handshake));
    });
    // Once it listens, an error is that of one accept.
    this.#server.on("error", (error) => {
      if (!this.#server.listening) this.close(tcpError(error, "listen", `listen on ${host} port ${port}`));
    });
    const where = { host, port, reusePort, ipv6Only: family === "ipv6" };
    this.#server.listen(boundHandle(where) ?? where, MAX_ARRIVALS);
    keepAccepting(this.#server, MAX_ARRIVALS);
  }

  next(): Promise<Arrival<T> | null> {
    return this.#arrivals.take();
  }

  setRef(referenced: boolean): void {
    if (referenced) this.#server.ref();
    else this.#server.unref();
  }

  close(error?: unknown): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    for (const arrival of this.#arrivals.clear()) arrival.close();
    this.#arrivals.end(error);
    this.#server.close();
  }

  #arrivalOf(socket: Socket, handshake: TcpAcceptor<T>["handshake"]): Arrival<T> {
    let accepted: T | undefined;
    this.#unsettled++;
    return {
      remoteAddr: ipAddress(socket.remoteAddress, socket.remotePort),
      accept: async (signal) => accepted = await handshake(socket, signal),
      close: () => {
        this.#unsettled--;
        if (accepted === undefined) dismiss(socket);
      },
    };
  }
}

/** @internal Ends a socket after what was written. Closing it with input unread would reset it, and lose that. */
export function dismiss(socket: Socket): void {
  const timer = setTimeout(() => socket.destroy(), 1000).unref();
  socket.once("close", () => clearTimeout(timer)).unref().resume().end();
}
