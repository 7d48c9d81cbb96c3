import { isIP } from "node:net";
import { clearTimeout, setTimeout } from "node:timers";
import { checkInteger } from "../../util/check.ts";
import { MAX_DELAY } from "../../util/deadline.ts";
import { integer, optional, readOptions, type ShapeOf } from "../../util/options.ts";
import { NodeSocket } from "../kit/duplex.ts";
import { TARGET, type Target } from "../kit/options.ts";
import { ValkeyConnection } from "./connection.ts";

/** What RDMA has to choose beyond the client's own options. Each means what it does for `connect`. */
export interface ConnectorOptions extends Pick<Target, "localAddress" | "device" | "tos" | "ackTimeout"> {
  /** The InfiniBand service level, from 0 to 15. */
  serviceLevel?: number;
}

const { localAddress, device, tos, ackTimeout } = TARGET;
const CONNECTOR = {
  localAddress,
  device,
  tos,
  ackTimeout,
  serviceLevel: optional(integer(0, 15)),
} satisfies ShapeOf<ConnectorOptions>;

/**
 * A value for a client's `Connector` option. Only the client makes and uses instances. Its type for them has private
 * members, so nothing but `never` fits both clients without importing them.
 */
export type ConnectorClass = new (clientOptions: unknown) => never;

/** The options of iovalkey and ioredis that bear on the transport. The client has filled in its defaults. */
interface ClientOptions {
  host: string;
  port: number;
  family?: number;
  connectTimeout?: number;
  disconnectTimeout?: number;
  path?: unknown;
  tls?: unknown;
  sentinels?: unknown;
}

/** What the clients expect of a subclass of their `AbstractConnector`. */
class RdmaConnector {
  /** Where the client looks if a stream has failed before it could listen. */
  firstError: Error | undefined;
  readonly #client: ClientOptions;
  readonly #options: ConnectorOptions;
  #stream: NodeSocket | undefined;

  constructor(client: ClientOptions, options: ConnectorOptions) {
    const foreign = (["path", "tls", "sentinels"] as const).find((name) => client[name]);
    if (foreign !== undefined) {
      throw new TypeError(`Valkey over RDMA has no ${foreign}. Leave out that option, or the Connector`);
    }
    checkInteger("port", client.port, 1, 0xffff);
    this.#client = client;
    this.#options = options;
  }

  /** Whether a server with this INFO will do. */
  check(): boolean {
    return true;
  }

  /** Resolves before the connection is made, since a client never retries after a rejection. */
  connect(): Promise<NodeSocket> {
    // The client may change its options between attempts.
    const { host, port, family, connectTimeout } = this.#client;
    const stream = new NodeSocket().dial((signal) =>
      ValkeyConnection.open({
        ...this.#options,
        hostname: host,
        port,
        // As in `node:net`, the family is only for looking up a name.
        family: isIP(host) ? undefined : family === 4 ? "ipv4" : family === 6 ? "ipv6" : undefined,
        timeout: Math.min(Math.ceil(connectTimeout || Infinity), MAX_DELAY),
        keepAlive: true,
        signal,
      })
    );
    this.#stream = stream;
    this.firstError = undefined;
    stream.once("error", (error) => this.firstError = error);
    return Promise.resolve(stream);
  }

  disconnect(): void {
    const stream = this.#stream;
    if (stream === undefined || stream.destroyed) return;
    if (stream.connecting) return void stream.destroy();
    const timer = setTimeout(() => stream.destroy(), this.#client.disconnectTimeout);
    stream.once("close", () => clearTimeout(timer)).end();
  }
}

/**
 * A {@link Connector} with options of its own, such as the traffic class of a lossless network.
 *
 * @example
 * ```ts
 * import { Redis } from "ioredis";
 * import { createConnector } from "rdmakit/valkey";
 *
 * const redis = new Redis({ host: "192.0.2.1", Connector: createConnector({ tos: 104 }) });
 * console.log(await redis.ping());
 * ```
 */
export function createConnector(options: ConnectorOptions = {}): ConnectorClass {
  const settings = readOptions("createConnector", CONNECTOR, options);
  return class extends RdmaConnector {
    constructor(client: ClientOptions) {
      super(client, settings);
    }
  } as unknown as ConnectorClass;
}

/** Give this as the `Connector` option of iovalkey or ioredis, with the server's `rdma-port` as `port`. */
export const Connector: ConnectorClass = createConnector();
