import type { IpAddress } from "../../cm/mod.ts";
import type { Connection, TransferOptions } from "../../connection/mod.ts";
import { abortable, unlessAborted, type WaitOptions } from "../../util/abort.ts";
import { bufferGone, toBytes } from "../../util/bytes.ts";
import { checkInteger, checkSignal } from "../../util/check.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { MAX_DELAY, withDeadline } from "../../util/deadline.ts";
import { connectionError, peerGone, type RdmaError, toFailure } from "../../util/error.ts";
import { ignore } from "../../util/waiter.ts";
import type { MemoryRegion, ProtectionDomain, RemoteRegion } from "../../verbs/mod.ts";
import type { BeegfsPrivateData } from "./format.ts";
import { BeegfsMachine } from "./machine.ts";
import { type BeegfsTimeouts, resolveTimeouts } from "./timeouts.ts";

/** Options of a BeeGFS socket's waits for data. */
export interface BeegfsReceiveOptions extends WaitOptions {
  /** The milliseconds until it rejects with `ETIMEDOUT`, which leaves the socket as it was. By default, for ever. */
  timeout?: number;
}

/** @internal What the handshake leaves. */
export interface BeegfsParts {
  /** Our own word for the peer's liveness checks. */
  word: MemoryRegion;
  peer: BeegfsPrivateData;
  timeouts: Required<BeegfsTimeouts>;
}

/**
 * A byte stream that is wire-compatible with BeeGFS's `IBVSocket`. It is half duplex: a side may send only after it has
 * received all that the other sent. The protocol has no end marker, so a peer's leaving is always `ECONNRESET`.
 * Close it even after it has failed.
 */
export class BeegfsSocket extends Closable {
  /** This end's address. */
  readonly localAddr: IpAddress;
  /** The peer's address. */
  readonly remoteAddr: IpAddress;
  /** The number of receive buffers on each side, which the client chose. */
  readonly bufferCount: number;
  /** The bytes of each buffer, which bounds what one `receive` gets. */
  readonly bufferSize: number;
  /** Its protection domain. Memory registered here is used in place, and can be offered to the peer. */
  readonly pd: ProtectionDomain;
  readonly #connection: Connection;
  readonly #machine: BeegfsMachine;
  readonly #ownWord: Uint8Array;
  readonly #peerWord: RemoteRegion;
  /** Those who wait for anything to happen. */
  readonly #sleepers = new Set<() => void>();
  #timeouts: Required<BeegfsTimeouts>;
  #lastSend: Promise<void> | undefined;
  /** The send that still has bytes to hand to the card. */
  #sending: Promise<void> | undefined;
  #receiving = false;
  #checking: Promise<void> | undefined;
  /** A failure after which the counters are wrong, so that even what has arrived cannot be read. */
  #broken: RdmaError | undefined;
  #closed = false;

  /** @internal */
  constructor(connection: Connection, { word, peer, timeouts }: BeegfsParts) {
    super();
    const credit = word.view(0, 1);
    this.localAddr = connection.localAddr as IpAddress;
    this.remoteAddr = connection.remoteAddr as IpAddress;
    this.bufferCount = peer.bufferCount;
    this.bufferSize = peer.bufferSize;
    this.pd = connection.pd;
    this.#connection = connection;
    this.#ownWord = word.bytes;
    this.#peerWord = peer.word;
    this.#timeouts = timeouts;
    // A message that never left has been counted all the same.
    const lost = (error: unknown): void => void (connection.isOpen && this.#break(error));
    this.#machine = new BeegfsMachine(peer, {
      send: (bytes) => {
        this.#lastSend = connection.send(bytes);
        this.#lastSend.catch(lost);
      },
      sendCredit: () => void connection.send(credit).catch(lost),
    });
    // Only a call that waits keeps the process alive.
    connection.unref();
    connection.onMessage((message) => {
      this.#machine.arrive(message);
      this.#wake();
    });
    connection.closed.then(() => this.#wake());
  }

  /** The same as {@link BeegfsSocket.valid}. */
  get isOpen(): boolean {
    return this.valid;
  }

  /** False once it is known to have failed, been disconnected or been closed (`getSockValid`). */
  get valid(): boolean {
    return !this.#closed && this.#connection.isOpen;
  }

  /** The time-outs in force. */
  get timeouts(): Readonly<Required<BeegfsTimeouts>> {
    return this.#timeouts;
  }

  /**
   * The descriptor that turns readable when a message arrives after {@link BeegfsSocket.hasData} has said false
   * (`getRecvCompletionFD`). The socket empties it as soon as the event loop runs. Poll it, but never read it.
   */
  get completionFd(): number {
    this.#assertOpen();
    return this.#connection.completionFd;
  }

  /** The descriptor of the connection manager's events, which a thread's sockets share (`getConnManagerFD`). */
  get connectionManagerFd(): number {
    this.#assertOpen();
    return this.#connection.connectionManagerFd as number;
  }

  /** Changes the given time-outs for the waits that begin from now on (`setTimeouts`). */
  setTimeouts(timeouts: BeegfsTimeouts): void {
    this.#timeouts = resolveTimeouts(timeouts, this.#timeouts);
  }

  /**
   * Sends all of `bytes`, and resolves once the peer's card has them (`send`). It throws a TypeError, and sends nothing,
   * if received data is unread or another send waits for credit. Aborting a send that has begun fails the socket.
   */
  async send(bytes: ArrayBufferView, { signal }: WaitOptions = {}): Promise<void> {
    const data = toBytes("bytes", bytes);
    checkSignal(signal);
    this.#assertOpen();
    if (this.#sending !== undefined) throw new TypeError("Another send waits for credit. Await it first");
    // The peer would take an empty message for a disconnect.
    if (data.length === 0) return;
    if (this.#step(() => this.#machine.hasData())) {
      throw new TypeError(
        "BeeGFS's protocol is half duplex: receive all that the peer has sent before you send",
      );
    }
    const offset = this.#sendSome(data, 0);
    if (offset < data.length) {
      this.#sending = this.#sendRest(data, offset, signal);
      await this.#sending;
    }
    const last = this.#lastSend as Promise<void>;
    await this.#onPeer(signal, true, (resolve, reject) => void last.then(resolve, reject));
  }

  /** Waits for data, copies from one message into `buffer`, and resolves to the count (`recv`, `recvT`). */
  async receive(buffer: ArrayBufferView, options: BeegfsReceiveOptions = {}): Promise<number> {
    const bytes = toBytes("buffer", buffer);
    return await this.#receive(bytes, Math.min(1, bytes.length), options);
  }

  /** Fills all of `buffer`. A time-out or an abort after the first byte fails the socket, since those bytes are gone. */
  async receiveExactly(buffer: ArrayBufferView, options: BeegfsReceiveOptions = {}): Promise<void> {
    const bytes = toBytes("buffer", buffer);
    await this.#receive(bytes, bytes.length, options);
  }

  /** Whether a `receive` would not have to wait (`nonblockingRecvCheck`). It throws if no data can ever come. */
  hasData(): boolean {
    this.#assertOpen();
    return this.#step(() => {
      if (!this.#machine.hasData()) this.#connection.poll();
      return this.#machine.hasData();
    }) || this.#assertConnected();
  }

  /** Resolves when a `receive` would not have to wait. Like a receive, it checks on a silent peer meanwhile. */
  async waitForData(options: BeegfsReceiveOptions = {}): Promise<void> {
    await this.#until(() => this.#machine.hasData(), options);
  }

  /** Reads a word of the peer's memory, and rejects with the reason if the peer is gone (`checkConnection`). */
  checkConnection({ signal }: WaitOptions = {}): Promise<void> {
    return unlessAborted(signal, () => {
      this.#checking ??= this.read(this.#ownWord, this.#peerWord).finally(() => this.#checking = undefined);
      return this.#checking;
    });
  }

  /** Fills `into` from the peer's memory, whose address and key came in a message of your own (`read`). */
  async read(into: ArrayBufferView, remote: RemoteRegion, options?: TransferOptions): Promise<void> {
    this.#assertOpen();
    await this.#connection.read(into, remote, options);
  }

  /** Writes to the peer's memory, without telling its program (`write`). */
  async write(bytes: ArrayBufferView, remote: RemoteRegion, options: TransferOptions = {}): Promise<void> {
    this.#assertOpen();
    // Immediate data would use up a receive that the counters know nothing of.
    await this.#connection.write(bytes, remote, { ...options, immediate: undefined });
  }

  /** Lets pending sends finish, and then closes (`shutdown`). Those that miss the deadline reject. */
  shutdown(options?: ShutdownOptions): Promise<void> {
    const drain = async (): Promise<void> => {
      if (this.#sending !== undefined) await this.#sending.catch(ignore);
      this.#closed = true;
      await this.#connection.shutdown({ timeout: MAX_DELAY });
    };
    return drainAndClose(this, options, { drain, cut: (reason) => this.#break(reason) });
  }

  /** Closes at once. Pending calls reject with `ECANCELED`. */
  close(): void {
    this.#closed = true;
    this.#connection.close();
  }

  #sendSome(data: Uint8Array, offset: number): number {
    this.#assertConnected();
    return this.#step(() => this.#machine.send(data, offset));
  }

  async #sendRest(data: Uint8Array, offset: number, signal: AbortSignal | undefined): Promise<void> {
    const { length } = data;
    try {
      while (offset < length) {
        await this.#onPeer(signal, offset > 0, (resolve) => this.#sleep(resolve));
        if (data.length !== length) throw this.#break(bufferGone());
        offset = this.#sendSome(data, offset);
      }
    } finally {
      this.#sending = undefined;
    }
  }

  /** One wait of a send, under the flow-control time-out. */
  async #onPeer(
    signal: AbortSignal | undefined,
    begun: boolean,
    start: (resolve: () => void, reject: (reason: unknown) => void) => (() => void) | void,
  ): Promise<void> {
    const { flowControl } = this.#timeouts;
    const timer = setTimeout(() => {
      const message = `The peer took no data for ${flowControl} ms. It may not be receiving`;
      this.#break(connectionError("ETIMEDOUT", message));
    }, flowControl);
    try {
      await abortable<void>(signal, start);
    } catch (error) {
      if (begun && signal?.aborted) {
        this.#break(connectionError("ECONNABORTED", "A send was aborted after it had begun", error));
      }
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  async #receive(buffer: Uint8Array, least: number, options: BeegfsReceiveOptions): Promise<number> {
    if (this.#receiving) throw new TypeError("Another receive is pending. Await it first");
    const { length } = buffer;
    let count = 0;
    this.#receiving = true;
    try {
      await this.#until(() => {
        while (count < least && buffer.length === length && this.#machine.hasData()) {
          count += this.#machine.read(buffer.subarray(count));
        }
        return count >= least || buffer.length !== length;
      }, options);
      if (count < least) throw bufferGone();
      return count;
    } catch (error) {
      if (count > 0 && this.valid) {
        this.#break(
          connectionError("ECONNABORTED", `A receive was given up after ${count} of ${least} bytes`, error),
        );
      }
      throw error;
    } finally {
      this.#receiving = false;
    }
  }

  /** Tries `attempt` whenever something has arrived, and checks on the peer while nothing does. */
  async #until(attempt: () => boolean, { timeout, signal }: BeegfsReceiveOptions): Promise<void> {
    if (timeout !== undefined) checkInteger("timeout", timeout, 0, MAX_DELAY);
    checkSignal(signal);
    this.#assertOpen();
    if (this.#step(attempt)) return;
    const wait = async (signal: AbortSignal | undefined): Promise<void> => {
      do {
        this.#assertConnected();
        // A check that fails ends the connection, and that ends the sleep.
        const timer = setInterval(() => this.checkConnection().catch(ignore), this.#timeouts.poll);
        try {
          await abortable<void>(signal, (resolve) => this.#sleep(resolve));
        } finally {
          clearInterval(timer);
        }
      } while (this.#closed || !this.#step(attempt));
    };
    const message = `No data came in ${timeout} ms`;
    await (timeout === undefined
      ? wait(signal)
      : withDeadline({ timeout, signal, operation: "receive", message }, wait));
  }

  /** Calls `resolve` at the next message or at the end. Returns what cancels that. */
  #sleep(resolve: () => void): () => void {
    const cancel = (): void => {
      this.#sleepers.delete(sleeper);
      if (this.#sleepers.size === 0) this.#connection.unref();
    };
    const sleeper = (): void => {
      cancel();
      resolve();
    };
    this.#sleepers.add(sleeper);
    this.#connection.ref();
    return cancel;
  }

  #wake(): void {
    for (const sleeper of this.#sleepers) sleeper();
  }

  /** Runs the machine, and fails the socket if that finds the peer at fault. */
  #step<T>(action: () => T): T {
    if (this.#broken !== undefined) throw this.#broken;
    try {
      return action();
    } catch (error) {
      throw this.#break(error);
    }
  }

  #break(error: unknown): RdmaError {
    this.#broken ??= toFailure(error);
    this.#connection.fail(this.#broken);
    return this.#broken;
  }

  #assertOpen(): void {
    if (this.#closed) throw new TypeError("This socket is closed");
  }

  #assertConnected(): false {
    const outcome = this.#connection.closeInfo;
    if (outcome?.error !== undefined) throw outcome.error;
    if (this.#closed) throw connectionError("ECANCELED", "The socket was closed during the call");
    if (outcome !== undefined) throw peerGone();
    return false;
  }
}
