// Setting up a BeeGFS socket. The client chooses the buffers of both sides, and the server accepts or refuses.
import type { IpAddress } from "../../cm/mod.ts";
import {
  connect,
  type ConnectionOptions,
  type ConnectionRequest,
  SocketListener,
  type SocketListenerOptions,
} from "../../connection/mod.ts";
import { checkInteger, describe, formatBytes } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import { LISTENER_OPTIONS, TARGET_OPTIONS } from "../../util/option-names.ts";
import { warnOfUnknownOptions } from "../../util/warning.ts";
import { listDevices, type MemoryRegion } from "../../verbs/mod.ts";
import { protocolError } from "../kit/protocol-error.ts";
import type { SocketTarget } from "../rsockets/connect.ts";
import {
  decodeBeegfsPrivateData,
  encodeBeegfsPrivateData,
  MAX_BUFFER_BYTES,
  MIN_BUFFER_COUNT,
  MIN_BUFFER_SIZE,
  WORD_SIZE,
} from "./format.ts";
import { BeegfsSocket } from "./socket.ts";
import { type BeegfsTimeouts, resolveTimeouts } from "./timeouts.ts";

/** What each end of a BeeGFS socket chooses for itself. */
export interface BeegfsOptions {
  /** The IP type-of-service byte, which picks the traffic class (`setTypeOfService`). */
  tos?: number;
  /** The InfiniBand service level, from 0 to 15, in place of the one that the route has. */
  serviceLevel?: number;
  /** The connect, flow-control and poll time-outs. */
  timeouts?: BeegfsTimeouts;
}

/** Options of {@link connectBeegfs}. */
export interface ConnectBeegfsOptions extends BeegfsOptions, SocketTarget {
  /** The receive buffers of each side: at least 3, and 70 by default. */
  bufferCount?: number;
  /** The bytes of each: at least 4,096, and 8,192 by default. All together may have 128 MiB. */
  bufferSize?: number;
}

/** What a listener's filter learns of a client. */
export interface BeegfsRequest {
  /** The address that it connected to. */
  localAddr: IpAddress;
  /** Its own address. */
  remoteAddr: IpAddress;
  /** The receive buffers that it wants on each side. */
  bufferCount: number;
  /** The bytes of each. */
  bufferSize: number;
}

/** Options of {@link listenBeegfs}. Those of a socket apply to each that it accepts. */
export interface ListenBeegfsOptions extends BeegfsOptions, SocketListenerOptions {
  /** The most receive memory that one client may have this side lock. The default is BeeGFS's limit, 128 MiB. */
  maxBufferBytes?: number;
  /** Decides on each well-formed request, before anything is allocated for it. */
  filter?: (request: BeegfsRequest) => boolean;
  /** For testing: with a rate r above 1, only every r-th request is accepted. */
  rejectionRate?: number;
}

type Geometry = Pick<BeegfsRequest, "bufferCount" | "bufferSize">;

const BEEGFS_OPTIONS = ["tos", "serviceLevel", "timeouts"] as const;

/** Sends are copied through at most this much, unless one buffer is larger. */
const MAX_COPY_POOL = 2 ** 20;

function queuesFor({ bufferCount, bufferSize }: Geometry): ConnectionOptions {
  return {
    receives: { count: bufferCount, size: bufferSize },
    sendDepth: Math.min(bufferCount + 1, 128),
    copyPoolSize: Math.max(2 * bufferSize, Math.min(bufferCount * bufferSize, MAX_COPY_POOL)),
    readDepth: 1,
  };
}

/** Whether this host has an RDMA device (`rdmaDevicesExist`). False also if libibverbs is not installed. */
export function hasRdmaDevices(): boolean {
  try {
    return listDevices().length > 0;
  } catch (error) {
    if (error instanceof RdmaError) return false;
    throw error;
  }
}

/**
 * Connects to {@link listenBeegfs}, or to a BeeGFS service's RDMA port (`connectByName`, `connectByIP`).
 *
 * @example
 * ```ts
 * import { connectBeegfs } from "rdmakit";
 *
 * await using socket = await connectBeegfs({ hostname: "192.0.2.1", port: 8003 });
 * await socket.send(new TextEncoder().encode("ping"));
 * const reply = new Uint8Array(4);
 * await socket.receiveExactly(reply);
 * ```
 */
export async function connectBeegfs(options: ConnectBeegfsOptions): Promise<BeegfsSocket> {
  warnOfUnknownOptions("connectBeegfs", options, [
    ...TARGET_OPTIONS,
    ...BEEGFS_OPTIONS,
    "bufferCount",
    "bufferSize",
  ]);
  const { hostname, port, family, localAddress, device, signal, tos, serviceLevel } = options;
  const bufferCount = checkInteger("bufferCount", options.bufferCount ?? 70, MIN_BUFFER_COUNT, 2 ** 15);
  const bufferSize = checkInteger(
    "bufferSize",
    options.bufferSize ?? 8192,
    MIN_BUFFER_SIZE,
    MAX_BUFFER_BYTES,
  );
  if (bufferCount * bufferSize > MAX_BUFFER_BYTES) {
    throw new RangeError(
      `${bufferCount} buffers of ${bufferSize} bytes are more than BeeGFS's ${formatBytes(MAX_BUFFER_BYTES)}`,
    );
  }
  const timeouts = resolveTimeouts(options.timeouts);
  let word: MemoryRegion | undefined;
  const connection = await connect({
    ...queuesFor({ bufferCount, bufferSize }),
    hostname,
    port,
    family,
    localAddress,
    device,
    signal,
    tos,
    serviceLevel,
    timeout: timeouts.connect,
    privateData(pd) {
      word = pd.allocate(WORD_SIZE, { remoteRead: true });
      return encodeBeegfsPrivateData({ word: word.remote, bufferCount, bufferSize });
    },
  });
  try {
    const peer = decodeBeegfsPrivateData(connection.privateData);
    // A server with other buffers would count differently, and credits would turn up as data.
    if (peer.bufferCount !== bufferCount || peer.bufferSize !== bufferSize) {
      throw protocolError(
        "BeeGFS",
        `answered with ${peer.bufferCount} buffers of ${peer.bufferSize} bytes, not with ours`,
      );
    }
    return new BeegfsSocket(connection, { word: word as MemoryRegion, peer, timeouts });
  } catch (error) {
    connection.close();
    throw error;
  }
}

/** Decides which requests a listener accepts, and accepts them. */
class Gate {
  readonly timeouts: Required<BeegfsTimeouts>;
  readonly #maxBytes: number;
  readonly #filter: ListenBeegfsOptions["filter"];
  #rate = 0;
  #requests = 0;

  constructor({ timeouts, maxBufferBytes, filter, rejectionRate = 0 }: ListenBeegfsOptions) {
    if (filter !== undefined && typeof filter !== "function") {
      throw new TypeError(`filter must be a function, not ${describe(filter)}`);
    }
    const least = MIN_BUFFER_COUNT * MIN_BUFFER_SIZE;
    this.timeouts = resolveTimeouts(timeouts);
    this.#maxBytes = checkInteger(
      "maxBufferBytes",
      maxBufferBytes ?? MAX_BUFFER_BYTES,
      least,
      MAX_BUFFER_BYTES,
    );
    this.#filter = filter;
    this.rate = rejectionRate;
  }

  get rate(): number {
    return this.#rate;
  }

  set rate(rate: number) {
    this.#rate = checkInteger("rejectionRate", rate, 0, 2 ** 32 - 1);
  }

  async accept(request: ConnectionRequest, signal: AbortSignal): Promise<BeegfsSocket | undefined> {
    if (this.#rate > 0 && ++this.#requests % this.#rate !== 0) return undefined;
    const peer = decodeBeegfsPrivateData(request.privateData, this.#maxBytes);
    const { bufferCount, bufferSize } = peer, { device } = request;
    const localAddr = request.localAddr as IpAddress, remoteAddr = request.remoteAddr as IpAddress;
    if (!this.#admits({ localAddr, remoteAddr, bufferCount, bufferSize })) return undefined;
    if (bufferCount > device.limits.queueDepth) {
      const message =
        `The peer asked for ${bufferCount} buffers, and ${device.name} allows ${device.limits.queueDepth}`;
      throw new RdmaError(message, { code: "ENOBUFS", operation: "BeeGFS" });
    }
    const word = request.pd.allocate(WORD_SIZE, { remoteRead: true });
    const privateData = encodeBeegfsPrivateData({ word: word.remote, bufferCount, bufferSize });
    const connection = await request.accept({ ...queuesFor(peer), privateData, signal });
    return new BeegfsSocket(connection, { word, peer, timeouts: this.timeouts });
  }

  drop(socket: BeegfsSocket): void {
    socket.close();
  }

  #admits(request: BeegfsRequest): boolean {
    const verdict = this.#filter === undefined || this.#filter(request);
    // A promise would count as true, and let everybody in.
    if (typeof verdict !== "boolean") {
      throw new TypeError(`filter must return a boolean, not ${describe(verdict)}`);
    }
    return verdict;
  }
}

/** Takes BeeGFS sockets on a port. */
export class BeegfsListener extends SocketListener<BeegfsSocket> {
  readonly #gate: Gate;

  /** @internal */
  constructor(options: ListenBeegfsOptions) {
    const { tos, serviceLevel } = options, gate = new Gate(options);
    super(options, { tos, serviceLevel, timeout: gate.timeouts.connect }, gate);
    this.#gate = gate;
  }

  /** False once it is closed or its card is gone (`getSockValid`). */
  get valid(): boolean {
    return this.isOpen;
  }

  /** For testing: with a rate r above 1, only every r-th request is accepted (`setConnectionRejectionRate`). */
  get rejectionRate(): number {
    return this.#gate.rate;
  }

  set rejectionRate(rate: number) {
    this.#gate.rate = rate;
  }
}

/**
 * Listens for {@link connectBeegfs}, and for BeeGFS's own clients (`bind`, `bindToAddr`, `listen`).
 *
 * @example
 * ```ts
 * import { listenBeegfs } from "rdmakit";
 *
 * using listener = listenBeegfs({ port: 8003 });
 * await using socket = await listener.accept();
 * const request = new Uint8Array(4);
 * await socket.receiveExactly(request);
 * await socket.send(request);
 * ```
 */
export function listenBeegfs(options: ListenBeegfsOptions): BeegfsListener {
  const own = ["maxBufferBytes", "filter", "rejectionRate"] as const;
  warnOfUnknownOptions("listenBeegfs", options, [...LISTENER_OPTIONS, ...BEEGFS_OPTIONS, ...own]);
  return new BeegfsListener(options);
}
