import { Agent as NodeAgent, type AgentOptions as NodeAgentOptions, type ClientRequestArgs } from "node:http";
import { connect, type ConnectOptions, type RdmaOptions, type Socket } from "../net/mod.ts";
import { refuseUnhonoured } from "../net/options.ts";
import { openSocket } from "../net/socket.ts";
import { Pool } from "./pool.ts";

/** Options of an {@link Agent}: those of `node:http`, and those of each socket. */
export interface AgentOptions extends NodeAgentOptions, RdmaOptions {}

/**
 * An `http.Agent` whose connections are RDMA sockets.
 *
 * @example
 * ```ts
 * import { get } from "node:http";
 * import { Agent } from "rdmakit/http";
 *
 * const agent = new Agent({ keepAlive: true });
 * get("http://192.0.2.1:8080/", { agent }, (response) => console.log(response.resume().statusCode));
 * ```
 */
export class Agent extends NodeAgent {
  /** @internal The connections that `fetch` has with this agent. They are apart from those of `node:http`. */
  readonly pool: Pool;
  /** @internal */
  readonly keepsAlive: boolean;

  /** Makes an agent, which keeps no connection alive unless `keepAlive` says so. */
  constructor(options?: AgentOptions) {
    super(options);
    refuseUnhonoured(options ?? {});
    this.keepsAlive = Boolean(options?.keepAlive);
    this.pool = new Pool({
      limits: this,
      maxIdle: options?.maxFreeSockets || Infinity,
      idleTimeout: options?.timeout || Infinity,
      async dial({ hostname, port }, signal = new AbortController().signal) {
        const target = { ...options, host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || 80) };
        const socket = await openSocket(target as ConnectOptions & { port: number }, signal);
        // Otherwise a request to a host that has died would wait for ever.
        socket.setKeepAlive(true);
        return socket;
      },
    });
  }

  /** Returns a socket that is still connecting, so that it counts against `maxSockets` at once. */
  override createConnection(options: ClientRequestArgs): Socket {
    // A request's signal must not reach a socket that will serve other requests.
    return connect({ ...options, path: options.socketPath, signal: undefined } as ConnectOptions);
  }

  /** Closes all its connections, those of `fetch` too. */
  override destroy(): void {
    super.destroy();
    this.pool.destroy();
  }
}
