import type { IpAddress } from "../../cm/mod.ts";
import type { SocketListener } from "../../connection/mod.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { connectionError } from "../../util/error.ts";
import { isolate } from "../../util/waiter.ts";
import { listenOver, type TransportName } from "../kit/transport.ts";
import type { Handlers } from "./handlers.ts";
import { acceptors } from "./handshake.ts";
import { type ListenRpcOptions, serverSettings } from "./options.ts";
import { Service } from "./service.ts";
import { Session } from "./session.ts";
import type { Transport } from "./transport.ts";

/** Answers calls until it is closed, and keeps the process alive meanwhile. */
export class RpcServer extends Closable {
  /** The address that it listens on. */
  readonly addr: IpAddress;
  /** The option, or its default. With `"auto"`, each call's context says what it has come over. */
  readonly transport: TransportName | "auto";
  readonly #listener: SocketListener<Transport>;
  readonly #service: Service;
  readonly #sessions = new Set<Session>();
  #referenced = true;

  /** @internal */
  constructor(options: ListenRpcOptions, handlers: Handlers) {
    super();
    const settings = serverSettings(options);
    this.#service = new Service(settings, handlers);
    this.#listener = listenOver(settings, acceptors(settings, () => this.#checkRoom()));
    this.transport = settings.transport;
    this.addr = this.#listener.addr;
    this.#run().catch((error) => this.#report(error, this.addr));
  }

  /** Whether it still listens: it has not been closed, and its card is not gone. */
  get isOpen(): boolean {
    return this.#listener.isOpen;
  }

  /** The clients that are connected, and what counts against `maxCalls` and `maxBytes` now. */
  get load(): { clients: number; calls: number; bytes: number } {
    const { calls, bytes } = this.#service.admission;
    return { clients: this.#sessions.size, calls, bytes };
  }

  /** Has it keep the process alive, as it does by default. */
  ref(): void {
    this.#referenced = true;
    this.#listener.ref();
    for (const { transport } of this.#sessions) transport.connection.ref();
  }

  /** Lets the process exit while it waits for calls. */
  unref(): void {
    this.#referenced = false;
    this.#listener.unref();
    for (const { transport } of this.#sessions) transport.connection.unref();
  }

  /** Frees the port, sends clients on to whoever takes it, lets the calls that have begun finish for up to 5 s, and closes. */
  shutdown(options?: ShutdownOptions): Promise<void> {
    return drainAndClose(this, options, {
      drain: () => {
        this.#listener.close();
        for (const session of this.#sessions) session.finish();
        return Promise.all(Array.from(this.#sessions, ({ transport }) => transport.connection.closed));
      },
    });
  }

  /** Frees the port and disconnects every client at once. The signals of running handlers abort. */
  close(): void {
    this.#listener.close();
    // First, or the room that one client leaves would start another's calls.
    this.#service.settings.maxCalls = 0;
    for (const session of this.#sessions) session.end(connectionError("ECANCELED", "The server was closed"));
    this.#sessions.clear();
  }

  #checkRoom(): void {
    const { maxClients } = this.#service.settings;
    if (this.#sessions.size < maxClients) return;
    throw connectionError("ENOBUFS", `${maxClients} clients are connected already. Raise maxClients`);
  }

  async #run(): Promise<void> {
    for await (const transport of this.#listener) {
      try {
        if (!this.isOpen) return transport.connection.close();
        // A handshake holds no place, so others may have taken the last meanwhile.
        this.#checkRoom();
        this.#serve(new Session(transport, this.#service));
      } catch (error) {
        transport.connection.close();
        this.#report(error as Error, transport.connection.remoteAddr as IpAddress);
      }
    }
  }

  #serve(session: Session): void {
    const { connection } = session.transport;
    if (!this.#referenced) connection.unref();
    this.#sessions.add(session);
    connection.closed.then(({ error }) => {
      this.#sessions.delete(session);
      session.end(error);
      if (error !== undefined) this.#report(error, session.remoteAddr);
    });
    session.start();
  }

  #report(error: Error, address: IpAddress): void {
    isolate(() => this.#service.settings.onError?.(error, address));
  }
}

/**
 * Serves `handlers` to {@link connectRpc}. `allow` and `secret` say who may call them.
 *
 * @example
 * ```ts
 * import { listenRpc } from "rdmakit/rpc";
 *
 * const server = listenRpc({ port: 7000 }, { reverse: (body) => body.toReversed() });
 * ```
 */
export function listenRpc(options: ListenRpcOptions, handlers: Handlers): RpcServer {
  return new RpcServer(options, handlers);
}
