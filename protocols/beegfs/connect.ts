// Setting up a BeeGFS socket. The client chooses the buffers of both sides, and the server accepts or refuses.
import type { IpAddress } from "../../cm/mod.ts";
import {
  connect,
  type ConnectionOptions,
  type ConnectionRequest,
  SocketListener,
} from "../../connection/mod.ts";
import { describe, formatBytes } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import {
  callback,
  type Checked,
  integer,
  optional,
  pick,
  readOptions,
  type ShapeOf,
} from "../../util/options.ts";
import { listDevices, type MemoryRegion } from "../../verbs/mod.ts";
import { allowance } from "../kit/budget.ts";
import { BINDING, type Binding, TARGET, type Target } from "../kit/options.ts";
import { protocolError } from "../kit/protocol-error.ts";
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
  /** The InfiniBand service level, from 0 to 15, in place of the one that the route has. */
  serviceLevel?: number;
  /** The connect, flow-control and poll time-outs. `timeout` goes before the first. */
  timeouts?: BeegfsTimeouts;
}

/** Options of {@link connectBeegfs}. */
export interface ConnectBeegfsOptions extends BeegfsOptions, Target {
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
export interface ListenBeegfsOptions extends BeegfsOptions, Binding {
  /**
   * The most receive memory that one client may have this side lock, up to BeeGFS's limit of 128 MiB. The default is
   * 8 MiB, or less where locked memory is short, down to the 560 KiB that BeeGFS's clients ask for by default.
   */
  maxBufferBytes?: number;
  /** Decides on each well-formed request, before anything is allocated for it. */
  filter?: (request: BeegfsRequest) => boolean;
  /** For testing: with a rate r above 1, only every r-th request is accepted. */
  rejectionRate?: number;
}

type Geometry = Pick<BeegfsRequest, "bufferCount" | "bufferSize">;

const USUAL: Geometry = { bufferCount: 70, bufferSize: 8192 };
/** Enough for a client whose buffers are tuned up to 64 KiB. */
const GRANT = { least: USUAL.bufferCount * USUAL.bufferSize, most: 8 * 2 ** 20, parts: 8 };

const BEEGFS = {
  serviceLevel: optional(integer(0, 15)),
  timeouts: (given: unknown) => resolveTimeouts(given ?? {}),
};
const CONNECT = {
  ...TARGET,
  ...BEEGFS,
  bufferCount: optional(integer(MIN_BUFFER_COUNT, 2 ** 15), USUAL.bufferCount),
  bufferSize: optional(integer(MIN_BUFFER_SIZE, MAX_BUFFER_BYTES), USUAL.bufferSize),
} satisfies ShapeOf<ConnectBeegfsOptions>;
const LISTEN = {
  ...BINDING,
  ...BEEGFS,
  maxBufferBytes: optional(integer(MIN_BUFFER_COUNT * MIN_BUFFER_SIZE, MAX_BUFFER_BYTES)),
  filter: optional(callback<(request: BeegfsRequest) => boolean>(), () => true),
  rejectionRate: optional(integer(0, 2 ** 32 - 1), 0),
} satisfies ShapeOf<ListenBeegfsOptions>;

/** Sends are copied through at most this much, unless one buffer is larger. */
const MAX_COPY_POOL = 2 ** 20;

function queuesFor({ bufferCount, bufferSize }: Geometry): ConnectionOptions {
  return {
    receives: { count: bufferCount, size: bufferSize },
    sendDepth: Math.min(bufferCount + 1, 128),
    copyPoolSize: Math.max(2 * bufferSize, Math.min(bufferCount * bufferSize, MAX_COPY_POOL)),
    readDepth: 1,
    // Native code may poll the socket's descriptor.
    ownQueue: true,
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
  const settings = readOptions("connectBeegfs", CONNECT, options);
  const { bufferCount, bufferSize, serviceLevel, timeouts } = settings;
  if (bufferCount * bufferSize > MAX_BUFFER_BYTES) {
    throw new RangeError(
      `${bufferCount} buffers of ${bufferSize} bytes are more than BeeGFS's ${formatBytes(MAX_BUFFER_BYTES)}`,
    );
  }
  let word: MemoryRegion | undefined;
  const connection = await connect({
    ...pick(TARGET, settings),
    ...queuesFor(settings),
    serviceLevel,
    timeout: options.timeout ?? timeouts.connect,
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

/** Takes BeeGFS sockets on a port. */
export class BeegfsListener extends SocketListener<BeegfsSocket> {
  readonly #settings: Checked<typeof LISTEN>;
  #requests = 0;

  /** @internal */
  constructor(options: ListenBeegfsOptions) {
    const settings = readOptions("listenBeegfs", LISTEN, options);
    const { serviceLevel, timeouts } = settings;
    super({ ...pick(BINDING, settings), timeout: options.timeout ?? timeouts.connect }, { serviceLevel }, {
      accept: (request, signal) => this.#accept(request, signal),
      drop: (socket) => socket.close(),
    });
    this.#settings = settings;
  }

  /** False once it is closed or its card is gone (`getSockValid`). */
  get valid(): boolean {
    return this.isOpen;
  }

  /** For testing: with a rate r above 1, only every r-th request is accepted (`setConnectionRejectionRate`). */
  get rejectionRate(): number {
    return this.#settings.rejectionRate;
  }

  set rejectionRate(rate: number) {
    this.#settings.rejectionRate = LISTEN.rejectionRate(rate, "rejectionRate");
  }

  async #accept(request: ConnectionRequest, signal: AbortSignal): Promise<BeegfsSocket | undefined> {
    const { rejectionRate, maxBufferBytes = allowance(GRANT), filter, timeouts } = this.#settings;
    if (rejectionRate > 0 && ++this.#requests % rejectionRate !== 0) return undefined;
    const peer = decodeBeegfsPrivateData(request.privateData, maxBufferBytes);
    const { bufferCount, bufferSize } = peer;
    const { localAddr, remoteAddr, device } = request;
    const admitted = filter({ localAddr, remoteAddr, bufferCount, bufferSize } as BeegfsRequest);
    // A promise would count as true, and let everybody in.
    if (typeof admitted !== "boolean") {
      throw new TypeError(`filter must return a boolean, not ${describe(admitted)}`);
    }
    if (!admitted) return undefined;
    if (bufferCount > device.limits.queueDepth) {
      const message =
        `The peer asked for ${bufferCount} buffers, and ${device.name} allows ${device.limits.queueDepth}`;
      throw new RdmaError(message, { code: "ENOBUFS", operation: "BeeGFS" });
    }
    const word = request.pd.allocate(WORD_SIZE, { remoteRead: true });
    const privateData = encodeBeegfsPrivateData({ word: word.remote, bufferCount, bufferSize });
    const connection = await request.accept({ ...queuesFor(peer), privateData, signal });
    return new BeegfsSocket(connection, { word, peer, timeouts });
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
  return new BeegfsListener(options);
}
