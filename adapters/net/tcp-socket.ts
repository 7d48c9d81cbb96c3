import { Buffer } from "node:buffer";
import type { Socket } from "node:net";
import { setImmediate as turn } from "node:timers/promises";
import type { IpAddress } from "../../cm/mod.ts";
import type { ByteStream } from "../../protocols/kit/duplex.ts";
import { keepAlive as toInterval } from "../../protocols/kit/options.ts";
import { dismiss, ipAddress, tcpError } from "../../protocols/kit/tcp.ts";
import { bufferGone } from "../../util/bytes.ts";
import { drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { connectionError } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import { ignore, type Waiter } from "../../util/waiter.ts";

/** The bytes that are read ahead, and that `tryWrite` holds. */
const BUFFERED = 64 * 1024;
/** The runtime tells nothing of a write until it has ended, so a long one goes in slices whose progress shows. */
const SLICE = 512 * 1024;
const CLOSE_MS = 30_000;

interface Writer extends Waiter<number> {
  bytes: Uint8Array;
  length: number;
  done: number;
}

/** @internal The runtime's TCP socket, with those members of an RDMA socket and its stream that the adapters use. */
export class TcpSocket implements ByteStream {
  readonly localAddr: IpAddress;
  readonly remoteAddr: IpAddress;
  readonly stream: TcpSocket = this;
  onProgress: (() => void) | undefined;
  onGone: (() => void) | undefined;
  unread = 0;
  readonly #socket: Socket;
  readonly #closeTimeout: number;
  readonly #chunks = new Fifo<Uint8Array>();
  readonly #writers = new Fifo<Writer>();
  #wakeReader: (() => void) | undefined;
  #peerEnded = false;
  #closed = false;
  #failure: unknown;
  #ending: Promise<void> | undefined;

  constructor(socket: Socket, closeTimeout: number = CLOSE_MS) {
    this.#socket = socket;
    this.#closeTimeout = closeTimeout;
    this.localAddr = ipAddress(socket.localAddress, socket.localPort);
    this.remoteAddr = ipAddress(socket.remoteAddress, socket.remotePort);
    socket.on("data", (chunk: Uint8Array) => this.#onData(chunk));
    socket.on("end", () => {
      this.#peerEnded = true;
      this.#wake();
    });
    socket.on("error", (error) => this.#fail(tcpError(error, "connection", "use the connection")));
    socket.on("close", () => this.#fail(connectionError("ECONNRESET", "The connection has ended")));
    if (socket.destroyed) this.#fail(connectionError("ECONNRESET", "The peer left before it was accepted"));
  }

  get isOpen(): boolean {
    return !this.#closed && this.#failure === undefined;
  }

  /** The written bytes that the runtime holds. While any write waits, there are some. */
  get undelivered(): number {
    return this.#socket.writableLength;
  }

  /** Waits until there are unread bytes and calls `collect`. Null at the end. One call at a time. */
  async read<T>(collect: () => T, _signal?: undefined): Promise<T | null> {
    while (this.unread === 0) {
      if (this.#closed) throw connectionError("ECANCELED", "The socket was closed during the read");
      if (this.#peerEnded) return null;
      if (this.#failure !== undefined) throw this.#failure;
      await new Promise<void>((resolve) => {
        this.#wakeReader = resolve;
        this.#socket.resume();
      });
    }
    return collect();
  }

  /** The next chunk, whatever its length. */
  take(_limit?: number): Uint8Array<ArrayBuffer> {
    const chunk = this.#chunks.shift() as Uint8Array<ArrayBuffer>;
    this.unread -= chunk.length;
    return chunk;
  }

  readChunk(): Promise<Uint8Array<ArrayBuffer> | null> {
    return this.read(() => this.take());
  }

  /** Copies a short write, so that those of one tick take one system call. */
  tryWrite(bytes: Uint8Array): boolean {
    const socket = this.#socket;
    if (!this.isOpen || this.#writers.length > 0 || socket.writableLength + bytes.length > BUFFERED) {
      return false;
    }
    if (bytes.length === 0) return !(bytes.buffer as ArrayBuffer).detached;
    if (socket.writableCorked === 0) {
      socket.cork();
      queueMicrotask(() => socket.uncork());
    }
    socket.write(Buffer.from(bytes), this.#onWritten);
    return true;
  }

  write(bytes: Uint8Array, _signal?: undefined): Promise<number> {
    return new Promise((resolve, reject) => {
      if (this.#failure !== undefined) return reject(this.#failure);
      if (this.#ending !== undefined) return reject(new TypeError("This socket is closed for writing"));
      this.#writers.push({ bytes, length: bytes.length, done: 0, resolve, reject });
      this.#serveWriters();
    });
  }

  writeChunks(chunks: Uint8Array[], onProgress: () => void): Promise<unknown> | undefined {
    this.onProgress = onProgress;
    const wasWritable = this.isOpen && this.#socket.writable;
    const written = this.write(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
    return wasWritable && this.#writers.length === 0 ? undefined : written;
  }

  /** As with `destroy` on the runtime's socket, a write that waits is lost. */
  cancelWrites(): void {
    if (this.#writers.length === 0) return;
    this.#fail(connectionError("ECANCELED", "The socket was closed during the write"));
    this.#socket.destroy();
  }

  /** TCP has no round trip that the peer's program never sees, so this only lets in what has arrived. */
  async isIdle(): Promise<boolean> {
    // The first turn may come before the runtime looks for input.
    await turn();
    await turn();
    return this.isOpen && !this.#peerEnded && this.unread === 0;
  }

  closeWrite(): Promise<void> {
    const socket = this.#socket;
    return this.#ending ??= this.write(new Uint8Array(0)).then(() =>
      new Promise((resolve, reject) => {
        socket.once("close", () => reject(this.#failure)).once("finish", resolve).end();
      })
    );
  }

  setKeepAlive(keepAlive: boolean | number): void {
    const interval = toInterval(keepAlive, "keepAlive");
    this.#socket.setKeepAlive(interval > 0, Math.max(1000, interval));
  }

  ref(): void {
    this.#socket.ref();
  }

  unref(): void {
    this.#socket.unref();
  }

  /** Waits until the kernel has all that was written. Input is dropped a while longer, or it would cause a reset. */
  shutdown(options?: ShutdownOptions): Promise<void> {
    return this.#drain(options, () => dismiss(this.#socket));
  }

  close(): void {
    this.#drain(undefined, () => this.#socket.destroy()).catch(ignore);
  }

  abort(): void {
    const socket = this.#socket;
    this.#stopReading();
    this.#fail(connectionError("ECANCELED", "The socket was aborted"));
    // A runtime may refuse to reset a socket that is being ended, and that one has lost nothing.
    if (socket.writableEnded || socket.destroyed) socket.destroy();
    else socket.resetAndDestroy();
  }

  #drain(options: ShutdownOptions | undefined, close: () => void): Promise<void> {
    this.#stopReading();
    return drainAndClose({ close: () => this.#socket.destroyed || close() }, options, {
      timeout: this.#closeTimeout,
      drain: () => this.closeWrite(),
      cut: () => this.abort(),
    });
  }

  #stopReading(): void {
    this.#closed = true;
    this.#chunks.clear();
    this.unread = 0;
    this.#socket.resume();
    this.#wake();
  }

  #onData(chunk: Uint8Array): void {
    if (this.#closed) return;
    this.#chunks.push(chunk);
    this.unread += chunk.length;
    if (this.#wakeReader === undefined && this.unread > BUFFERED) this.#socket.pause();
    this.#wake();
  }

  #wake(): void {
    this.#wakeReader?.();
    this.#wakeReader = undefined;
  }

  readonly #onWritten = (): void => {
    this.onProgress?.();
    this.#serveWriters();
  };

  #serveWriters(): void {
    const socket = this.#socket;
    const writers = this.#writers;
    while (writers.length > 0 && socket.writableLength === 0 && socket.writable) {
      const writer = writers.first as Writer;
      if (writer.bytes.length !== writer.length) {
        this.#fail(bufferGone());
        return this.abort();
      }
      const slice = writer.bytes.subarray(writer.done, writer.done + SLICE);
      writer.done += slice.length;
      if (slice.length > 0) socket.write(slice, this.#onWritten);
      else writers.shift()?.resolve(writer.length);
    }
  }

  #fail(error: unknown): void {
    if (this.#failure !== undefined) return;
    this.#failure = error;
    for (const writer of this.#writers.clear()) writer.reject(error);
    this.#wake();
    this.onGone?.();
  }
}
