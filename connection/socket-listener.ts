import type { Address, IpAddress } from "../cm/address.ts";
import type { WaitOptions } from "../util/abort.ts";
import { connectionError, RdmaError } from "../util/error.ts";
import { Inbox } from "../util/inbox.ts";
import { pick, readOptions } from "../util/options.ts";
import { warnOnce } from "../util/warning.ts";
import { listen, type ListenOptions } from "./listener.ts";
import type { ConnectionRequest } from "./request.ts";
import { BINDING, type Binding } from "./target.ts";

/** The requests that may wait for their handshake to begin. They hold no buffers. */
const MAX_REQUESTS = 4096;
/** The failures that are not the peer's doing. */
const OWN_FAULTS = ["ENOMEM", "EMFILE", "ENFILE", "ENOBUFS", "EMSGSIZE"];

/** How a protocol turns requests into sockets. */
export interface Acceptor<T> {
  /** Accepts the request. Undefined turns it down as a matter of policy, which is no error. */
  accept(request: ConnectionRequest, signal: AbortSignal): Promise<T | undefined>;
  /** Ends a socket that nobody will ever accept. */
  drop(socket: T): void;
  /** @internal Opens the ports, if there is more to that than RDMA's. */
  open?(openRdma: () => Arrivals<T>): Arrivals<T>[];
}

/** @internal A peer that waits for its handshake. Closing turns it away, unless it has been accepted. */
export interface Arrival<T> {
  readonly remoteAddr: Address | undefined;
  accept(signal: AbortSignal): Promise<T | undefined>;
  close(): void;
}

/** @internal A port of one transport. */
export interface Arrivals<T> {
  readonly addr: Address;
  readonly isOpen: boolean;
  readonly fd?: number;
  /** Whether it bounds its handshakes itself, so that they take no part of the backlog. */
  readonly boundsHandshakes?: boolean;
  next(): Promise<Arrival<T> | null>;
  setRef(referenced: boolean): void;
  close(): void;
}

function openRdma<T>(options: ListenOptions, acceptor: Acceptor<T>): Arrivals<T> {
  const listener = listen(options);
  return {
    addr: listener.addr,
    fd: listener.port.fd,
    get isOpen(): boolean {
      return listener.isOpen;
    },
    async next(): Promise<Arrival<T> | null> {
      const request = await listener.next();
      return request && {
        remoteAddr: request.remoteAddr,
        accept: (signal) => acceptor.accept(request, signal),
        close: () => request.close(),
      };
    },
    setRef: (referenced) => listener.isOpen && listener.port.setRef(referenced),
    close: () => listener.close(),
  };
}

/**
 * Takes connections on a port, shaped like `Deno.Listener`. As in TCP, a peer is connected before `accept` is called.
 * Handshakes run side by side, so that a bad or slow one holds up no other. Accepted sockets outlive the listener.
 */
export class SocketListener<T> implements Disposable, AsyncIterable<T> {
  /** The address that it listens on. */
  readonly addr: IpAddress;
  readonly #ports: Arrivals<T>[];
  readonly #acceptor: Acceptor<T>;
  readonly #backlog: number;
  readonly #onError: Binding["onError"];
  readonly #ready = new Inbox<T>(() => this.#review());
  readonly #handshakes = new Set<AbortController>();
  /** Those of them that count against the backlog. */
  #counted = 0;
  /** End the waits for a handshake to finish. */
  readonly #onRoom: (() => void)[] = [];
  #referenced = true;
  #stopped = false;
  #closed = false;

  /** Listens for a protocol of your own. `defaults` are the options of the connections that `acceptor` accepts. */
  constructor(options: Binding, defaults: Omit<ListenOptions, "port">, acceptor: Acceptor<T>) {
    const { backlog, onError } = readOptions("SocketListener", BINDING, options);
    this.#backlog = backlog;
    this.#onError = onError;
    this.#acceptor = acceptor;
    const { onError: _, ...binding } = pick(BINDING, options);
    const open = (): Arrivals<T> =>
      openRdma({ ...defaults, ...binding, backlog: MAX_REQUESTS } as ListenOptions, acceptor);
    this.#ports = acceptor.open?.(open) ?? [open()];
    this.addr = this.#ports[0].addr as IpAddress;
    // One transport goes on when the other has failed.
    Promise.allSettled(this.#ports.map((port) => this.#run(port)))
      .then((ends) => this.#stop(ends.find((end) => end.status === "rejected")?.reason));
  }

  /** Whether it still listens: it has not been closed, and its card is not gone. */
  get isOpen(): boolean {
    return this.#ports.some((port) => port.isOpen);
  }

  /** The sockets that are connected and not accepted yet. */
  get pending(): number {
    return this.#ready.size;
  }

  /** The descriptor of the connection manager's events, which a thread's listeners share. Poll it, but never read it. */
  get connectionManagerFd(): number {
    if (!this.isOpen) throw new TypeError("This listener is closed");
    return this.#ports[0].fd ?? -1;
  }

  /** The next socket. It rejects with `ECANCELED` if the listener closes meanwhile. An abort loses none. */
  async accept(options: WaitOptions = {}): Promise<T> {
    if (this.#closed) throw new TypeError("This listener is closed");
    const socket = await this.#ready.take(options.signal);
    if (socket === null) throw connectionError("ECANCELED", "The listener was closed during the accept");
    return socket;
  }

  /** The sockets one by one, until the listener closes. Leaving the loop leaves it open. */
  [Symbol.asyncIterator](): AsyncIterableIterator<T> {
    return this.#ready.iterate();
  }

  /** Has a pending `accept` keep the process alive, as it does by default. */
  ref(): void {
    this.#referenced = true;
    this.#review();
  }

  /** Lets the process exit while an `accept` is pending. */
  unref(): void {
    this.#referenced = false;
    this.#review();
  }

  /** Frees the port, and drops the connections that nobody has accepted. */
  close(): void {
    this.#closed = true;
    this.#stop();
  }

  /** The same as {@link SocketListener.close}, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }

  async #run(port: Arrivals<T>): Promise<void> {
    const counts = !port.boundsHandshakes;
    while (!this.#stopped) {
      const next = port.next();
      this.#review();
      const request = await next;
      if (request === null) return;
      // A handshake that is under way may fail, or its socket be accepted at once, so a burst waits and is not refused.
      while (counts && this.#isFull && this.#counted > 0) {
        await new Promise<void>((resolve) => this.#onRoom.push(resolve));
      }
      this.#admit(request, counts);
    }
  }

  get #isFull(): boolean {
    return this.#counted + this.#ready.size >= this.#backlog;
  }

  /** Our own wait for requests never ends, so only the user's may keep the process alive. */
  #review(): void {
    if (this.#stopped) return;
    for (const port of this.#ports) port.setRef(this.#referenced && this.#ready.waiting);
  }

  async #admit(request: Arrival<T>, counts: boolean): Promise<void> {
    if (this.#stopped) return request.close();
    const controller = new AbortController();
    try {
      if (counts && this.#isFull) {
        const message =
          `${this.#backlog} connections are waiting already. Accept them sooner, or raise backlog`;
        throw connectionError("ENOBUFS", message);
      }
      this.#handshakes.add(controller);
      if (counts) this.#counted++;
      const socket = await request.accept(controller.signal);
      if (socket !== undefined && this.#stopped) this.#acceptor.drop(socket);
      else if (socket !== undefined) this.#ready.push(socket);
    } catch (error) {
      if (!this.#stopped) this.#report(error as Error, request.remoteAddr as IpAddress);
    } finally {
      if (this.#handshakes.delete(controller) && counts) this.#counted--;
      request.close();
      // Not at once, so that a loop over `accept` takes all that is ready first.
      for (const resume of this.#onRoom.splice(0)) setImmediate(resume);
    }
  }

  #report(error: Error, remoteAddr: IpAddress): void {
    if (this.#onError !== undefined) return this.#onError(error, remoteAddr);
    if (!(error instanceof RdmaError) || !OWN_FAULTS.includes(error.code)) return;
    const { port } = this.addr;
    warnOnce(
      "RDMAKIT_REFUSING",
      `The listener on port ${port} is refusing connections. ${error.message}`,
      `${port} ${error.code}`,
    );
  }

  #stop(error?: unknown): void {
    if (this.#stopped) return;
    this.#stopped = true;
    for (const handshake of this.#handshakes) handshake.abort();
    for (const socket of this.#ready.clear()) this.#acceptor.drop(socket);
    this.#ready.end(error);
    for (const port of this.#ports) port.close();
  }
}
