// The I/O around the rsockets machine: it feeds the machine from a connection, and settles the calls that wait.
import type { Connection, Message } from "../../connection/mod.ts";
import { abortable } from "../../util/abort.ts";
import { bufferGone } from "../../util/bytes.ts";
import { connectionError, type RdmaError, toFailure } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import { ignore, promiseFor, type Waiter } from "../../util/waiter.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import type { ReceiveBuffer, SendBuffer } from "./buffers.ts";
import { deliverAtExit } from "./exit.ts";
import { RECEIPT, RECEIPT_PROMISED } from "./format.ts";
import { isLent, SocketLoan } from "./loan.ts";
import type { StreamMachine } from "./machine.ts";
import { machineOn, type StreamParts } from "./wire.ts";

interface Reader extends Waiter<unknown> {
  /** Takes some of the unread bytes, and gives the result of the call. */
  collect(): unknown;
}

interface Writer extends Waiter<number> {
  bytes: Uint8Array;
  length: number;
  done: number;
}

/** How long a peer that has closed gets to disconnect: a few of its resends. */
const LINGER_MS = 2000;

const resolved = Promise.resolve();

function closedError(): TypeError {
  return new TypeError("This socket is closed");
}

/** @internal Both directions of a socket. It frees the connection once both have ended. */
export class Stream {
  /** Hears whenever the peer has taken something. */
  onProgress: (() => void) | undefined;
  /** Hears that the connection has gone, even while bytes are unread. */
  onGone: (() => void) | undefined;
  declare private readonly peerTable: RemoteRegion;
  declare private readonly connection: Connection;
  declare private readonly machine: StreamMachine;
  declare private readonly incoming: ReceiveBuffer;
  declare private readonly outgoing: SendBuffer;
  private readonly readers: Fifo<Reader> = new Fifo();
  private readonly writers = new Fifo<Writer>();
  /** Those who wait for our direction to end. */
  private readonly enders = new Fifo<Waiter<void>>();
  /** The open loans, oldest first. */
  private readonly loans = new Fifo<SocketLoan>();
  private reading = true;
  private writing = true;
  private closed = false;
  private released = false;
  private linger: ReturnType<typeof setTimeout> | undefined;
  private scheduled = false;
  private referenced = true;
  /** Why the connection is gone. It matters only to a direction that had not ended by then. */
  private failure: RdmaError | undefined;
  /** How our direction ended. */
  private sent: { error?: RdmaError } | undefined;
  private reported = false;
  private hasPromised = false;
  private receipt: Waiter<void> | undefined;

  constructor(connection: Connection, parts: StreamParts) {
    this.connection = connection;
    this.incoming = parts.buffers.incoming;
    this.outgoing = parts.buffers.outgoing;
    this.peerTable = parts.peer.table;
    this.machine = machineOn(connection, parts, () => {
      this.onProgress?.();
      if (this.writers.length > 0) this.schedule();
      else this.carryOn();
    });
    connection.onMessage((message) => this.onMessage(message));
    const forget = deliverAtExit(connection, this.machine, () => {
      this.readers.clear();
      if (!this.writing && this.writers.length === 0) this.machine.endWriting();
    });
    connection.closed.then(({ error }) => {
      forget();
      this.onEnd(error);
    });
    this.advance();
  }

  /** Whether it has been neither closed nor freed, and has not failed. */
  get isOpen(): boolean {
    return !this.closed && !this.released && this.failure === undefined;
  }

  /** The bytes that a read would get at once. */
  get unread(): number {
    return this.incoming.unread;
  }

  /** The bytes in the send buffer that the peer's card lacks. While any write waits, there are some. */
  get undelivered(): number {
    return this.outgoing.undelivered;
  }

  /** Whether written bytes may have been lost, and no call has failed over it. */
  get lostQuietly(): boolean {
    return !this.reported && this.outgoing.undelivered > 0;
  }

  /** Waits until there are unread bytes and calls `collect`. Null at the end. */
  read<T>(collect: () => T, signal: AbortSignal | undefined): Promise<T | null> {
    if (signal !== undefined) return this.readUnless(signal, collect);
    const reader = { collect, resolve: ignore, reject: ignore };
    const promise = promiseFor<T | null>(reader);
    this.addReader(reader);
    return promise;
  }

  /** For `collect`: moves unread bytes into `buffer`, and counts them. */
  copy(buffer: Uint8Array): number {
    if (buffer.length === 0) throw bufferGone();
    return this.incoming.copyTo(buffer);
  }

  /** For `collect`: up to `limit` unread bytes that lie together, which it must copy before it returns. */
  take(limit: number): Uint8Array<ArrayBuffer> {
    return this.incoming.take(limit);
  }

  /** For `collect`: lends up to `limit` unread bytes. */
  lend(limit: number): SocketLoan {
    const position = this.incoming.taken;
    const loan = new SocketLoan(this.incoming.take(limit), position, () => {
      this.loans.remove(loan);
      this.schedule();
    });
    this.loans.push(loan);
    return loan;
  }

  /** Writes all of `bytes` if that needs no wait, and otherwise nothing. */
  tryWrite(bytes: Uint8Array): boolean {
    const { machine } = this;
    const open = this.writing && this.failure === undefined && !machine.peerLeft;
    // A view whose buffer has been transferred is empty too.
    if (bytes.length === 0) return open && !(bytes.buffer as ArrayBuffer).detached;
    if (!open || this.writers.length > 0 || this.outgoing.roomFor(bytes.length) < bytes.length) return false;
    // Posting waits for the running code to finish, so that its writes go out as one.
    this.schedule();
    machine.put(bytes, 0);
    return true;
  }

  write(bytes: Uint8Array, signal: AbortSignal | undefined): Promise<number> {
    if (signal === undefined && this.tryWrite(bytes)) return Promise.resolve(bytes.length);
    return abortable<number>(signal, (resolve, reject) => {
      // Lent bytes may be given back and overwritten while the write waits.
      const writer: Writer = {
        bytes: isLent(bytes) ? bytes.slice() : bytes,
        length: bytes.length,
        done: 0,
        resolve,
        reject,
      };
      if (this.closed) reject(closedError());
      else if (!this.writing) reject(new TypeError("This socket is closed for writing"));
      else {
        this.writers.push(writer);
        this.serveWriters();
        this.schedule();
      }
      return () => this.withdraw(writer, signal?.reason);
    });
  }

  /** Gives up the writes that wait for room. What is in the send buffer still goes out. */
  cancelWrites(): void {
    for (const writer of this.writers.clear()) {
      writer.reject(connectionError("ECANCELED", "The socket was closed during the write"));
    }
  }

  /** Whether the peer is there and has sent nothing, not even its end, after a round trip that its program never sees. */
  async isIdle(): Promise<boolean> {
    try {
      await this.connection.write(new Uint8Array(0), this.peerTable);
    } catch {
      return false;
    }
    return this.isOpen && !this.machine.peerEnded && this.unread === 0;
  }

  /** Ends our direction after the pending writes, and waits until the peer has it all. */
  endWriting(signal: AbortSignal | undefined): Promise<void> {
    return abortable<void>(signal, (resolve, reject) => {
      const ender = { resolve, reject };
      this.writing = false;
      this.enders.push(ender);
      this.schedule();
      return () => this.enders.remove(ender);
    });
  }

  /** Before `endWriting`: has the peer wait for {@link exchangeReceipts}. From now on only `abort` frees the stream. */
  promiseReceipt(): void {
    this.hasPromised = true;
    if (this.failure === undefined && !this.machine.peerLeft) this.machine.signal(RECEIPT_PROMISED);
  }

  /** After both ends: says that all input is dealt with, and waits for the same from a peer that has promised it. */
  exchangeReceipts(): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.machine.peerReceipt === undefined) return resolve();
      this.receipt = { resolve, reject };
      if (this.failure === undefined) this.machine.signal(RECEIPT);
      this.schedule();
    });
  }

  /** Drops whatever the peer sends from now on. */
  endReading(): void {
    this.reading = false;
    this.machine.endReading();
    this.schedule();
  }

  /** Takes no more calls and fails the pending reads. What has been written still goes out. */
  close(): void {
    this.closed = true;
    this.writing = false;
    this.endReading();
    while (this.loans.length > 0) this.loans.first?.close();
    for (const reader of this.readers.clear()) {
      reader.reject(this.failure ?? connectionError("ECANCELED", "The socket was closed during the read"));
    }
  }

  /** Closes without a word to the peer, which therefore sees a failure. */
  abort(error: RdmaError): void {
    this.failure ??= error;
    this.reported = true;
    this.close();
    this.advance();
  }

  /** Whether waiting for the peer keeps the process alive. */
  setReferenced(referenced: boolean): void {
    this.referenced = referenced;
    this.review();
  }

  private readUnless<T>(signal: AbortSignal, collect: () => T): Promise<T | null> {
    return abortable<T | null>(signal, (resolve, reject) => {
      const reader = { collect, resolve, reject } as Reader;
      this.addReader(reader);
      return () => {
        this.readers.remove(reader);
        this.review();
      };
    });
  }

  private addReader(reader: Reader): void {
    if (this.closed) return reader.reject(closedError());
    this.readers.push(reader);
    this.serveReaders();
    this.carryOn();
  }

  private onMessage(message: Message): void {
    try {
      if (this.failure !== undefined) return;
      if (message.immediate !== undefined) this.machine.notify(message.immediate);
      else this.machine.notifyBySend(message.bytes);
      const awaited = this.readers.length > 0;
      this.serveReaders();
      // Queued right behind the reader, this posts an answer ahead of the next poll, which would otherwise be wasted.
      if (awaited) this.schedule();
      else this.carryOn();
    } catch (error) {
      this.fail(error);
    } finally {
      message.close();
    }
  }

  /** Most words, reads and completions leave nothing to post or settle, and `socket-echo` shows what a microtask costs. */
  private carryOn(): void {
    if (this.scheduled) return;
    const machine = this.machine;
    this.free();
    const calm = this.writing && this.failure === undefined && !machine.peerEnded;
    if (calm && this.outgoing.unsent === 0 && !machine.creditIsDue) this.review();
    else this.schedule();
  }

  private free(): void {
    this.incoming.free(this.loans.first?.position ?? this.incoming.taken);
  }

  private onEnd(error: RdmaError | undefined): void {
    const machine = this.machine;
    // A peer that has both ends may disconnect at once, and lose its acknowledgement of our end. It has the data.
    if (this.failure === undefined && error === undefined && machine.peerEnded && machine.endPosted) {
      this.sent ??= {};
    }
    this.failure ??= error ?? connectionError(
      "ECONNRESET",
      "The peer went away without closing its socket. Its process has ended, or it aborted the connection",
    );
    this.advance();
    this.onGone?.();
  }

  private fail(error: unknown): void {
    this.failure ??= toFailure(error);
    this.connection.fail(this.failure);
    this.schedule();
  }

  private withdraw(writer: Writer, reason: unknown): void {
    this.writers.remove(writer);
    this.schedule();
    if (writer.done === 0) return;
    this.reported = true;
    this.fail(
      connectionError("ECONNABORTED", "A write was given up after a part of it had been sent", reason),
    );
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    resolved.then(this.scheduledAdvance);
  }

  private readonly scheduledAdvance = (): void => {
    this.scheduled = false;
    this.advance();
  };

  /** Does all that has become possible. */
  private advance(): void {
    const machine = this.machine;
    this.serveReaders();
    this.serveWriters();
    if (!this.writing && this.writers.length === 0) machine.endWriting();
    this.free();
    if (this.failure === undefined && !this.released) machine.flush();
    if (!this.writing || this.failure !== undefined) this.finish();
    this.review();
  }

  private serveReaders(): void {
    const machine = this.machine;
    const readers = this.readers;
    while (!this.reading && this.incoming.unread > 0) this.incoming.take(Infinity);
    while (readers.length > 0) {
      if (this.incoming.unread > 0) {
        const reader = readers.shift() as Reader;
        try {
          reader.resolve(reader.collect());
        } catch (error) {
          reader.reject(error);
        }
      } else if (machine.peerEnded || !this.reading) readers.shift()?.resolve(null);
      else if (this.failure !== undefined) this.report(readers.shift() as Reader, this.failure);
      else return;
    }
  }

  private serveWriters(): void {
    const writers = this.writers;
    while (writers.length > 0) {
      const writer = writers.first as Writer;
      const error = this.writeError();
      if (writer.length === 0) writers.shift()?.resolve(0);
      else if (error !== undefined) this.report(writers.shift() as Writer, error);
      else if (writer.bytes.length !== writer.length) {
        writer.reject(bufferGone());
        this.withdraw(writer, bufferGone());
      } else {
        writer.done += this.machine.put(writer.bytes, writer.done);
        if (writer.done < writer.length) return;
        writers.shift()?.resolve(writer.length);
      }
    }
  }

  private writeError(): RdmaError | undefined {
    if (!this.machine.peerLeft) return this.failure;
    return connectionError("EPIPE", "The peer has closed its socket, and reads no more");
  }

  private report(waiter: Waiter<never>, error: RdmaError): void {
    this.reported = true;
    waiter.reject(error);
  }

  /** Settles the end of our direction once that is known, and frees the connection when nothing needs it. */
  private finish(): void {
    const machine = this.machine;
    if (machine.endDelivered || (machine.peerLeft && this.outgoing.unsent === 0)) this.sent ??= {};
    else if (machine.peerLeft || this.failure !== undefined) this.sent ??= { error: this.writeError() };
    const gone = machine.peerLeft || this.failure !== undefined;
    if (machine.peerReceipt === "given" && (machine.endDelivered || this.failure)) this.receipt?.resolve();
    else if (this.failure !== undefined) this.receipt?.reject(this.failure);
    if (this.sent === undefined || !(gone || machine.endDelivered)) return;
    const received = this.hasPromised
      ? this.failure !== undefined
      : gone || machine.peerEnded || !this.reading;
    if (received && this.incoming.unread === 0 && this.loans.length === 0) this.release();
    const { error } = this.sent;
    for (const ender of this.enders.clear()) {
      if (error === undefined) ender.resolve();
      else this.report(ender, error);
    }
  }

  private release(): void {
    const close = (): void => this.connection.close();
    this.released = true;
    if (this.failure !== undefined || this.machine.endPosted) {
      clearTimeout(this.linger);
      close();
    } else {
      // If our last acknowledgement was lost, leaving first would make the peer believe that its data was.
      this.linger ??= setTimeout(close, LINGER_MS).unref();
    }
  }

  private review(): void {
    const machine = this.machine;
    const stalled = !machine.peerLeft && (this.writers.length > 0 || this.outgoing.unsent > 0);
    if (this.referenced && (stalled || this.readers.length > 0 || this.receipt)) this.connection.ref();
    else this.connection.unref();
  }
}
