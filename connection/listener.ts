import type { Address } from "../cm/address.ts";
import type { CmEvent } from "../cm/event.ts";
import { pathExists } from "../ffi/libc/system.ts";
import type { WaitOptions } from "../util/abort.ts";
import { checkInteger, describe } from "../util/check.ts";
import { RdmaError } from "../util/error.ts";
import { Inbox } from "../util/inbox.ts";
import { warnOfUnknownOptions } from "../util/warning.ts";
import { screen } from "./allow.ts";
import { checkDeviceOption } from "./local-address.ts";
import { CONNECTION_OPTIONS, type ConnectionOptions, resolveOptions } from "./options.ts";
import { openPort, type Port, type PortListener } from "./port.ts";
import { ConnectionRequest } from "./request.ts";
import { freeAbandonedPorts, SharedPort } from "./shared-port.ts";

/** Options of {@link listen}. Those of a connection are the defaults for every `accept`. */
export interface ListenOptions extends ConnectionOptions {
  /** The port. 0 picks a free one, which `listener.addr` then has. */
  port: number;
  /** The local address. The default is every IPv4 and IPv6 address of every card. */
  hostname?: string;
  /** Takes only this family. With `"ib"`, `hostname` is a GID. */
  family?: Address["family"];
  /** Listens only on the addresses that this card has now, such as `"mlx5_1"`. */
  device?: string;
  /** Shares the port with this process's other listeners that say so, in any Worker. They take turns at connections. */
  reusePort?: boolean;
  /** The IP type-of-service byte of its connections. */
  tos?: number;
  /** The requests that may wait to be taken. Further ones are rejected. The default is 1,024. */
  backlog?: number;
  /** Says whether a peer may connect, before anything is allocated for it. One that may not gets `EACCES`. */
  allow?: (remoteAddr: Address) => boolean;
}

const PORT_OPTIONS = [
  "port",
  "hostname",
  "family",
  "device",
  "reusePort",
  "tos",
  "backlog",
  "allow",
] as const;

function openOwnPort(options: ListenOptions, listener: PortListener): Port {
  try {
    return openPort(options, listener);
  } catch (error) {
    if (!(error instanceof RdmaError && error.code === "EADDRINUSE" && pathExists("/proc/self"))) throw error;
    freeAbandonedPorts();
    return openPort(options, listener);
  }
}

/** Takes connection requests on a port. The connections that it accepted outlive it. */
export class Listener implements Disposable, AsyncIterable<ConnectionRequest> {
  /** The address that it listens on. */
  readonly addr: Address;
  /** @internal */
  readonly port: Port;
  readonly #defaults: ConnectionOptions;
  readonly #backlog: number;
  readonly #allow: ListenOptions["allow"];
  readonly #requests = new Inbox<ConnectionRequest>((waiting) => this.port.setRef(waiting));
  #trimming = false;
  #stopped = false;
  #closed = false;

  /** @internal */
  constructor(options: ListenOptions) {
    const { reusePort = false, device } = options;
    if (typeof reusePort !== "boolean") {
      throw new TypeError(`reusePort must be a boolean, not ${describe(reusePort)}`);
    }
    checkDeviceOption(device);
    this.#allow = options.allow;
    this.#defaults = { ...options, keepAlive: options.keepAlive ?? true, pd: resolveOptions(options).pd };
    this.#backlog = checkInteger("backlog", options.backlog ?? 1024, 1, 2 ** 31 - 1);
    const listener: PortListener = {
      onRequest: (event) => this.#admit(event),
      onEnd: (error) => this.#stop(error),
    };
    this.port = reusePort ? new SharedPort(options, listener) : openOwnPort(options, listener);
    this.addr = this.port.addr;
  }

  /** Whether it still listens: it has not been closed, and its card is not gone. */
  get isOpen(): boolean {
    return !this.#stopped;
  }

  /** The next request, or null if the listener closes meanwhile. An abort loses none. */
  async next(options: WaitOptions = {}): Promise<ConnectionRequest | null> {
    if (this.#closed) throw new TypeError("This listener is closed");
    return await this.#requests.take(options.signal);
  }

  /** The requests one by one, until the listener closes. Leaving the loop leaves it open. */
  [Symbol.asyncIterator](): AsyncIterableIterator<ConnectionRequest> {
    return this.#requests.iterate();
  }

  /** Frees the port, and rejects the requests that nobody has taken. */
  close(): void {
    this.#closed = true;
    this.#stop();
  }

  /** The same as {@link Listener.close}, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }

  #admit(event: CmEvent): void {
    if (this.#allow !== undefined && !screen(event.id, this.#allow)) return;
    this.#requests.push(new ConnectionRequest(event, this.#defaults));
    if (this.#requests.size <= this.#backlog || this.#trimming) return;
    // Requests come in batches, and a loop that waits for them gets its turn only after the batch.
    this.#trimming = true;
    setImmediate(() => {
      this.#trimming = false;
      this.#requests.clear().forEach((request, i) =>
        i < this.#backlog ? this.#requests.push(request) : request.close()
      );
    });
  }

  #stop(error?: Error): void {
    this.#stopped = true;
    for (const request of this.#requests.clear()) request.close();
    this.#requests.end(error);
    this.port.close();
  }
}

/**
 * Listens for connections through the connection manager. Its ports are apart from TCP's, except on iWARP.
 *
 * @example
 * ```ts
 * import { type ConnectionRequest, listen } from "rdmakit";
 *
 * async function echo(request: ConnectionRequest): Promise<void> {
 *   await using connection = await request.accept();
 *   for await (using message of connection.messages()) await connection.send(message.bytes);
 * }
 *
 * using listener = listen({ port: 7471 });
 * for await (const request of listener) echo(request).catch(console.error);
 * ```
 */
export function listen(options: ListenOptions): Listener {
  warnOfUnknownOptions("listen", options, [...PORT_OPTIONS, ...CONNECTION_OPTIONS]);
  return new Listener(options);
}
