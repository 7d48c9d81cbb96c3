import type { IpAddress } from "../../cm/mod.ts";
import type { Connection } from "../../connection/mod.ts";
import { onAbort, type WaitOptions } from "../../util/abort.ts";
import { toBytes } from "../../util/bytes.ts";
import { checkInteger } from "../../util/check.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { connectionError, type RdmaError } from "../../util/error.ts";
import { boolean, optional, readOptions } from "../../util/options.ts";
import { ignore } from "../../util/waiter.ts";
import { NodeSocket } from "../kit/duplex.ts";
import type { SocketLoan } from "./loan.ts";
import { Stream } from "./stream.ts";
import type { StreamParts } from "./wire.ts";

/** Options of {@link Socket.borrow}. */
export interface BorrowOptions extends WaitOptions {
  /** The most bytes to take. By default it takes all that lie together in the receive buffer. */
  maxLength?: number;
}

/** Options of {@link Socket.toNodeStream}. */
export interface NodeStreamOptions {
  /** Whether our direction stays open after the peer's has ended. The default is false, as in `node:net`. */
  allowHalfOpen?: boolean;
}

const CLOSE_MS = 30_000;
/** About as long as Linux holds a closed TCP socket whose reader has paused. */
const ORPHAN_MS = 300_000;
const MAX_CHUNK = 256 * 1024;
/** From this length on, `Buffer.from` takes nothing from the pool that all buffers share. */
const UNPOOLED = 4096;

/**
 * A full-duplex byte stream over RDMA, shaped like `Deno.Conn`. It speaks the protocol of librdmacm's rsockets.
 * It frees itself once both directions have ended and all has been read; otherwise, close it.
 *
 * @example
 * ```ts
 * import { connectSocket } from "rdmakit";
 *
 * await using socket = await connectSocket({ hostname: "192.0.2.1", port: 7471 });
 * const buffer = new Uint8Array(65536);
 * for (let count; (count = await socket.read(buffer)) !== null;) console.log(buffer.subarray(0, count));
 * ```
 */
export class Socket extends Closable {
  /** This end's address. */
  readonly localAddr: IpAddress;
  /** The peer's address. */
  readonly remoteAddr: IpAddress;
  readonly #connection: Connection;
  readonly #stream: Stream;
  readonly #closeTimeout: number | undefined;
  #readable: ReadableStream<Uint8Array<ArrayBuffer>> | undefined;
  #writable: WritableStream<Uint8Array> | undefined;
  #node: NodeSocket | undefined;

  /** @internal */
  constructor(connection: Connection, parts: StreamParts, closeTimeout: number | undefined) {
    super();
    this.localAddr = connection.localAddr as IpAddress;
    this.remoteAddr = connection.remoteAddr as IpAddress;
    this.#connection = connection;
    this.#stream = new Stream(connection, parts);
    this.#closeTimeout = closeTimeout;
  }

  /** Whether it has not failed, been closed or freed itself. */
  get isOpen(): boolean {
    return this.#stream.isOpen;
  }

  /**
   * Waits for at least one byte, copies what fits into `buffer`, and resolves to the count, or to null once the peer
   * has ended its direction. A peer that dies is an error, after the bytes that came before. An abort loses no data.
   */
  read(buffer: ArrayBufferView, options?: WaitOptions): Promise<number | null> {
    try {
      const bytes = toBytes("buffer", buffer);
      const stream = this.#stream;
      return bytes.length === 0 ? Promise.resolve(0) : stream.read(() => stream.copy(bytes), options?.signal);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** A {@link Socket.read} without the copy: lends the next bytes where the card put them. Null at the end. */
  async borrow({ maxLength = 2 ** 30, signal }: BorrowOptions = {}): Promise<SocketLoan | null> {
    checkInteger("maxLength", maxLength, 1, Number.MAX_SAFE_INTEGER);
    return await this.#stream.read(() => this.#stream.lend(maxLength), signal);
  }

  /**
   * Writes all of `bytes`, and resolves to their length once they are in the send buffer. It waits while that is full.
   * Aborting a write of which a part has gone fails the socket, so that the peer never takes the part for the whole.
   */
  write(bytes: ArrayBufferView, options?: WaitOptions): Promise<number> {
    try {
      return this.#stream.write(toBytes("bytes", bytes), options?.signal);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Ends this direction after the pending writes, and resolves once the peer's card has them. Reading goes on. */
  closeWrite(options?: WaitOptions): Promise<void> {
    return this.#stream.endWriting(options?.signal);
  }

  /** The incoming bytes as a byte stream, which reads nothing ahead. Cancelling it drops whatever else arrives. */
  get readable(): ReadableStream<Uint8Array<ArrayBuffer>> {
    let cancelled = false;
    return this.#readable ??= new ReadableStream({
      type: "bytes",
      pull: async (controller) => {
        const chunk = await this.#stream.read(() => new Uint8Array(this.#stream.take(MAX_CHUNK)), undefined);
        if (cancelled) return;
        if (chunk !== null) return controller.enqueue(chunk);
        controller.close();
        controller.byobRequest?.respond(0);
      },
      cancel: () => {
        cancelled = true;
        this.#stream.endReading();
      },
    });
  }

  /** The outgoing bytes as a stream. Closing it is {@link Socket.closeWrite}, and aborting it {@link Socket.abort}. */
  get writable(): WritableStream<Uint8Array> {
    return this.#writable ??= new WritableStream({
      // The sink's own abort would wait for a write that the peer may never make room for.
      start: (controller) => void onAbort(controller.signal, () => this.abort()),
      write: async (chunk) => {
        try {
          await this.write(chunk);
        } catch (error) {
          // Nothing more can be written, and ending the direction lets a socket whose peer has left free itself.
          if (!(error instanceof TypeError)) this.closeWrite().catch(ignore);
          throw error;
        }
      },
      close: () => this.closeWrite(),
      abort: () => this.abort(),
    });
  }

  /**
   * The socket as a Node.js duplex stream that can stand in for a `net.Socket`. Every call gives the same one.
   * Destroying it closes the socket, and with an error aborts it.
   */
  toNodeStream(options?: NodeStreamOptions): NodeSocket {
    const { allowHalfOpen } = readOptions("toNodeStream", { allowHalfOpen: optional(boolean) }, options);
    this.#node ??= new NodeSocket().attach(this);
    if (allowHalfOpen !== undefined) this.#node.allowHalfOpen = allowHalfOpen;
    return this.#node;
  }

  /** @internal For the Node stream, as are the next two. */
  readChunk(): Promise<Uint8Array<ArrayBuffer> | null> {
    return this.#stream.read(this.#collectChunk, undefined);
  }

  /** @internal */
  tryWriteChunk(bytes: Uint8Array): boolean {
    return this.#stream.tryWrite(bytes);
  }

  /** @internal */
  writeChunks(chunks: Uint8Array[], onProgress: () => void): Promise<unknown> {
    this.#stream.onProgress = onProgress;
    return chunks.length === 1
      ? this.write(chunks[0])
      : Promise.all(chunks.map((chunk) => this.write(chunk)));
  }

  /** @internal */
  get stream(): Stream {
    return this.#stream;
  }

  /** Changes the option `keepAlive`. */
  setKeepAlive(keepAlive: boolean | number): void {
    this.#connection.setKeepAlive(keepAlive);
  }

  /** Has a wait for the peer keep the process alive, as it does by default. */
  ref(): void {
    this.#stream.setReferenced(true);
  }

  /** Lets the process exit while the socket waits for the peer. */
  unref(): void {
    this.#stream.setReferenced(false);
  }

  /**
   * Closes, and waits until the peer's card has all that was written. The default `timeout` is the socket's
   * `closeTimeout`. It rejects if the time runs out, or if written bytes were lost and no other call has said so.
   */
  shutdown(options?: ShutdownOptions): Promise<void> {
    const stream = this.#stream;
    const { lostQuietly } = stream;
    function fail(error: RdmaError): void {
      stream.abort(error);
      if (lostQuietly && !options?.signal?.aborted) throw error;
    }
    // The stream frees itself, since it may have to linger for the peer's sake.
    return drainAndClose({ close: ignore }, options, {
      timeout: this.#closeTimeout ?? CLOSE_MS,
      drain() {
        stream.close();
        return stream.endWriting(undefined).catch(fail);
      },
      cut: fail,
    });
  }

  /** Closes as a TCP socket does: pending reads reject, and what was written goes out for up to `closeTimeout`. */
  close(): void {
    const stream = this.#stream;
    const abort = (): void => this.abort();
    let timer = setTimeout(() => {
      if (this.#closeTimeout !== undefined) return abort();
      this.unref();
      timer = setTimeout(abort, ORPHAN_MS - CLOSE_MS).unref();
    }, this.#closeTimeout ?? CLOSE_MS);
    stream.close();
    stream.endWriting(undefined).catch(abort).finally(() => clearTimeout(timer));
  }

  /** Closes at once and drops what is unsent. The peer gets `ECONNRESET` in place of the end of the stream. */
  abort(): void {
    this.#stream.abort(connectionError("ECANCELED", "The socket was aborted"));
  }

  readonly #collectChunk = (): Uint8Array<ArrayBuffer> => {
    const bytes = this.#stream.take(MAX_CHUNK);
    // Deno clears a long buffer unless it is made as a copy.
    if (bytes.length >= UNPOOLED) return Buffer.from(bytes);
    const chunk = Buffer.allocUnsafeSlow(bytes.length);
    chunk.set(bytes);
    return chunk;
  };
}
