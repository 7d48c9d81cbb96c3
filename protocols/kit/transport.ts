// The option `transport`: RDMA, TCP, or whichever both ends have.
import type { Socket } from "node:net";
import type { IpAddress } from "../../cm/address.ts";
import { isAllowed } from "../../connection/allow.ts";
import { type ConnectionRequest, type ListenOptions, SocketListener } from "../../connection/mod.ts";
import { FREE_PORT_TRIES } from "../../connection/port.ts";
import type { Arrivals } from "../../connection/socket-listener.ts";
import { readVariable } from "../../ffi/runtime/portable.ts";
import { onAbort } from "../../util/abort.ts";
import { RdmaError } from "../../util/error.ts";
import { type Check, oneOf, pick, readOptions } from "../../util/options.ts";
import { StallTimer } from "../../util/stall.ts";
import { listDevices } from "../../verbs/mod.ts";
import { Gate } from "./gate.ts";
import { BINDING, type Binding, type Target } from "./options.ts";
import { deny } from "./tcp-connection.ts";
import { ipAddress, TcpPort } from "./tcp.ts";

/** What carries a connection. */
export type TransportName = "rdma" | "tcp";

/** The option of every protocol that also runs without a card. */
export interface TransportOptions {
  /**
   * With `"auto"` a listener takes both where it can, and a client uses RDMA where both ends have it. The default is
   * the variable `RDMAKIT_TRANSPORT`, and otherwise `"rdma"`.
   */
  transport?: TransportName | "auto";
}

type Choice = Required<TransportOptions>["transport"];

/** A peer without RDMA does not answer at all, so TCP starts too after this long. */
const HEAD_START_MS = 300;
/** On iWARP a TCP connection would reach an RDMA listener, so only a long silence is taken for a TCP server's. */
const IWARP_HEAD_START_MS = 3000;
const REMEMBERED_MS = 30_000;

/** The targets that were reached over TCP, the oldest first, and when. */
const tcpPeers = new Map<string, number>();

const choice = oneOf<Choice>("rdma", "tcp", "auto");

/** @internal The check of the option, which also gives its default. */
export const transport: Check<Choice> = (value, name) => {
  if (value !== undefined && value !== null) return choice(value, name);
  return choice(readVariable("RDMAKIT_TRANSPORT")?.trim().toLowerCase() || "rdma", "RDMAKIT_TRANSPORT");
};

function debug(subject: string, outcome: string, why?: unknown): void {
  if (!readVariable("RDMAKIT_DEBUG")) return;
  console.error(
    `rdmakit: ${subject} ${outcome}${why === undefined ? "" : `. ${(why as Error).message ?? why}`}`,
  );
}

/** @internal Adds the way out to an error which says that there is no RDMA here. */
export function adviseTransport(error: unknown): unknown {
  if (!(error instanceof RdmaError) || !["ENODEV", "ELIBACC", "ENOTSUP"].includes(error.code)) return error;
  if (error.message.includes("transport")) return error;
  const advice = 'To run without RDMA, give transport: "tcp" or "auto", or set RDMAKIT_TRANSPORT';
  return new RdmaError(`${error.message}. ${advice}`, error);
}

/** Whether the other transport would meet the same. A device that we may not open is no refusal by the peer. */
function isFinal(error: unknown): boolean {
  if (error instanceof TypeError || error instanceof RangeError) return true;
  return error instanceof RdmaError && error.code === "EACCES" &&
    !/^(dlopen|ibv_|rdma_(?!connect))/.test(error.operation);
}

function hasIwarp(): boolean {
  try {
    return listDevices().some((device) => device.transport === "iwarp");
  } catch {
    return false;
  }
}

/** @internal A protocol's two ways to connect, each with its handshake. They obey their signal. */
export interface Dialers<T> {
  rdma(signal: AbortSignal | undefined): Promise<T>;
  tcp(signal: AbortSignal | undefined): Promise<T>;
  /** Ends a connection that came second. */
  drop(connection: T): void;
}

/** @internal Connects over the transport that was asked for. */
export async function dialOver<T>(
  target: Pick<Target, "hostname" | "port" | "signal"> & { transport: Choice },
  dialers: Dialers<T>,
): Promise<T> {
  const { signal } = target;
  if (target.transport === "tcp") return await dialers.tcp(signal);
  if (target.transport === "rdma") {
    return await dialers.rdma(signal).catch((error) => Promise.reject(adviseTransport(error)));
  }
  const name = `${target.hostname} port ${target.port}`;
  for (const [peer, at] of tcpPeers) {
    if (performance.now() - at < REMEMBERED_MS) break;
    tcpPeers.delete(peer);
  }
  if (tcpPeers.has(name)) {
    try {
      return await dialers.tcp(signal);
    } catch (error) {
      if (signal?.aborted || (error as RdmaError).code !== "ECONNREFUSED") throw error;
      tcpPeers.delete(name);
    }
  }
  return await race(name, dialers, signal);
}

function race<T>(name: string, dialers: Dialers<T>, signal: AbortSignal | undefined): Promise<T> {
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const controller = new AbortController();
  const failures = new Map<TransportName, unknown>();
  const started = new Set<TransportName>();
  const headStart = new StallTimer({
    timeout: hasIwarp() ? IWARP_HEAD_START_MS : HEAD_START_MS,
    onStall: () => start("tcp"),
  });

  function finish<V>(settle: (value: V) => void, value: V): void {
    headStart.stop();
    controller.abort();
    settle(value);
  }

  function start(way: TransportName): void {
    if (started.has(way) || controller.signal.aborted) return;
    started.add(way);
    Promise.try(dialers[way], controller.signal).then((connection) => {
      if (controller.signal.aborted) return dialers.drop(connection);
      if (way === "rdma") debug(name, "is reached over RDMA");
      else {
        debug(name, "is reached over TCP", failures.get("rdma") ?? "RDMA had no answer yet");
        if (!tcpPeers.has(name)) tcpPeers.set(name, performance.now());
      }
      finish(resolve, connection);
    }, (error) => {
      failures.set(way, error);
      if (isFinal(error)) finish(reject, error);
      else if (failures.size === 2) finish(reject, bothFailed(failures.get("rdma"), failures.get("tcp")));
      else start("tcp");
    });
  }

  const unlisten = onAbort(signal, (reason) => finish(reject, reason));
  if (!signal?.aborted) headStart.start();
  start("rdma");
  return promise.finally(unlisten);
}

/** A peer that has answered over RDMA has more to say than a TCP port that nobody has. */
function bothFailed(rdma: unknown, tcp: unknown): unknown {
  if (!(rdma instanceof RdmaError && tcp instanceof RdmaError)) return tcp;
  const hasAnswered = tcp.code === "ECONNREFUSED" && !/^(ibv_|rdma_|dlopen)/.test(rdma.operation);
  const { code, operation } = hasAnswered ? rdma : tcp;
  return new RdmaError(`${tcp.message}. RDMA failed too. ${rdma.message}`, { code, operation, cause: rdma });
}

/** @internal A protocol's two ways to accept. `gate` is for clients that have a secret to prove. */
export interface Acceptors<T> {
  rdma(request: ConnectionRequest, signal: AbortSignal, gate: Gate): Promise<T | undefined>;
  /** The socket is paused. If this gives nothing, it is ended after what was written. */
  tcp(socket: Socket, signal: AbortSignal, gate: Gate): Promise<T | undefined>;
  /** Ends a connection that nobody will accept. */
  drop(connection: T): void;
  /** The options of its RDMA connections. */
  defaults?: Omit<ListenOptions, "port">;
  /** Whether its TCP peers begin with a `TcpConnection`'s handshake. If not, one that `allow` refuses is reset. */
  greets?: boolean;
}

/** @internal Listens on the transports that were asked for. Options that a `Binding` lacks are passed over. */
export function listenOver<T>(
  options: Binding & { transport: Choice },
  { rdma, tcp, drop, defaults = {}, greets = false }: Acceptors<T>,
): SocketListener<T> {
  const binding = pick(BINDING, options);
  const { allow, timeout } = readOptions("listen", BINDING, binding);
  const gates: Partial<Record<TransportName, Gate>> = {};
  const gateOf = (way: TransportName): Gate => gates[way] ??= new Gate(timeout, way === "rdma");

  function screen(socket: Socket): boolean {
    if (allow === undefined || isAllowed(ipAddress(socket.remoteAddress, socket.remotePort), allow)) {
      return true;
    }
    if (greets) deny(socket);
    else socket.resetAndDestroy();
    return false;
  }

  const handshake = (socket: Socket, signal: AbortSignal): Promise<T | undefined> =>
    tcp(socket, signal, gateOf("tcp"));
  const openTcp = (port: number): Arrivals<T> =>
    new TcpPort({ ...binding, port }, { screen, handshake, greets });
  try {
    return new SocketListener<T>(binding, defaults, {
      accept: (request, signal) => rdma(request, signal, gateOf("rdma")),
      drop,
      open(openRdma): Arrivals<T>[] {
        if (options.transport === "auto") return openBoth(binding.port, openRdma, openTcp);
        return [options.transport === "tcp" ? openTcp(binding.port) : openRdma()];
      },
    });
  } catch (error) {
    throw options.transport === "rdma" ? adviseTransport(error) : error;
  }
}

/** A port that another program has on either transport is an error, or clients would be split between the two. */
function openBoth<T>(
  port: number,
  openRdma: () => Arrivals<T>,
  openTcp: (port: number) => Arrivals<T>,
): Arrivals<T>[] {
  for (let tries = 1;; tries++) {
    let rdma: Arrivals<T>;
    try {
      rdma = openRdma();
    } catch (error) {
      if ((error as RdmaError).code === "EADDRINUSE") throw error;
      debug(`port ${port}`, "takes only TCP", error);
      return [openTcp(port)];
    }
    const taken = (rdma.addr as IpAddress).port;
    try {
      return [rdma, openTcp(taken)];
    } catch (error) {
      const isInUse = (error as RdmaError).code === "EADDRINUSE";
      // On iWARP, it is our own RDMA listener that has the TCP port.
      if (!isInUse || hasIwarp()) {
        debug(`port ${taken}`, "takes only RDMA", error);
        return [rdma];
      }
      rdma.close();
      if (port !== 0 || tries === FREE_PORT_TRIES) throw error;
    }
  }
}
