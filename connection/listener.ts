import type { Address } from "../cm/address.ts";
import type { CmEvent } from "../cm/event.ts";
import { pathExists } from "../ffi/libc/system.ts";
import type { WaitOptions } from "../util/abort.ts";
import { RdmaError } from "../util/error.ts";
import { Inbox } from "../util/inbox.ts";
import { callback, integer, optional, pick, readOptions, type ShapeOf } from "../util/options.ts";
import { screen } from "./allow.ts";
import { borrowedDomain, CONNECTION, type ConnectionOptions } from "./options.ts";
import { openPort, type Port, type PortListener } from "./port.ts";
import { ConnectionRequest } from "./request.ts";
import { freeAbandonedPorts, SharedPort } from "./shared-port.ts";
import { anyFamily, BINDING, type Binding } from "./target.ts";

/** Options of {@link listen}. Those of a connection are the defaults for every `accept`. */
export interface ListenOptions extends ConnectionOptions, Omit<Binding, "family" | "allow" | "onError"> {
  /** Takes only this family. With `"ib"`, `hostname` is a GID. */
  family?: Address["family"];
  /** The requests that may wait to be taken. Further ones are rejected. The default is 1,024. */
  backlog?: number;
  /** Says whether a peer may connect, before anything is allocated for it. One that may not gets `EACCES`. */
  allow?: (remoteAddr: Address) => boolean;
}

// Its user accepts each request, and so sees every failure without an `onError`.
const { onError: _, ...PORT } = BINDING;
const LISTEN = {
  ...CONNECTION,
  ...PORT,
  family: anyFamily,
  backlog: optional(integer(1, 2 ** 31 - 1), 1024),
  allow: optional(callback<NonNullable<ListenOptions["allow"]>>()),
} satisfies ShapeOf<ListenOptions>;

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
    const settings = readOptions("listen", LISTEN, options);
    this.#defaults = { ...pick(CONNECTION, settings), pd: borrowedDomain(settings) };
    this.#allow = settings.allow;
    this.#backlog = settings.backlog;
    const listener: PortListener = {
      onRequest: (event) => this.#admit(event),
      onEnd: (error) => this.#stop(error),
    };
    this.port = settings.reusePort ? new SharedPort(settings, listener) : openOwnPort(settings, listener);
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
  return new Listener(options);
}
