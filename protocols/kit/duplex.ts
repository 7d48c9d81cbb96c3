// The one Node.js stream, behind `toNodeStream`, `rdmakit/net` and Valkey's connector.
//
// Tuned: a write that fits takes no promise, and reading goes on until the consumer is full rather than waiting for
// each `_read`. The `net-` tests of `rdmakit bench --overhead` measure it.
import type { AddressInfo } from "node:net";
import type { Duplex, DuplexOptions } from "node:stream";
import type { IpAddress } from "../../cm/mod.ts";
import { bufferGone } from "../../util/bytes.ts";
import { describe } from "../../util/check.ts";
import { MAX_DELAY } from "../../util/deadline.ts";
import { connectionError } from "../../util/error.ts";
import { isolate } from "../../util/waiter.ts";
import { baseFor } from "./node-class.ts";

/** @internal What a {@link NodeSocket} needs of a connection. It has one read and one write pending at most. */
export interface ByteStream {
  readonly localAddr: IpAddress;
  readonly remoteAddr: IpAddress;
  /** The next bytes, in a buffer that holds nothing else, or null at the end. */
  readChunk(): Promise<Uint8Array<ArrayBuffer> | null>;
  /** Takes all of `bytes` if that needs no wait, and otherwise nothing. */
  tryWriteChunk?(bytes: Uint8Array): boolean;
  /** `onProgress` hears whenever the peer has taken a part. Undefined means that all was taken at once. */
  writeChunks(chunks: Uint8Array[], onProgress: () => void): Promise<unknown> | undefined;
  closeWrite(): Promise<void>;
  setKeepAlive(keepAlive: boolean | number): void;
  ref(): void;
  unref(): void;
  close(): void;
  /** Closes so that the peer sees a failure. */
  abort?(): void;
}

/** @internal */
export type Done = (error?: Error | null) => void;

/** @internal */
export function toAddressInfo({ hostname, family, port }: IpAddress): AddressInfo {
  return { address: hostname, family: family === "ipv6" ? "IPv6" : "IPv4", port };
}

/** @internal Misuse, with Node's code for it. */
export function coded<T extends Error>(code: string, error: T): T {
  return Object.assign(error, { code });
}

/** @internal */
export function notConnected(): Error {
  return coded("ERR_SOCKET_CLOSED", new Error("This socket is not connected"));
}

/** A write of up to this length may be let through to a peer that has gone, as TCP's first one is. */
const LET_THROUGH = 64 * 1024;

// `deno doc --lint` sees the tag only in this place.
const /** @ignore */ Base: typeof Duplex = baseFor(() => process.getBuiltinModule("node:stream").Duplex);

/** A connection as a Node.js duplex stream, with the members of `net.Socket` other than `connect`. */
export class NodeSocket extends Base {
  /** True while it is being connected. */
  connecting: boolean = false;
  /** The bytes that have come from the peer. */
  bytesRead = 0;
  /** What {@link NodeSocket.setTimeout} was last given. */
  timeout: number | undefined;
  /** @internal The connection, from `attach` until the stream is destroyed. */
  attached: ByteStream | undefined;
  #remote: AddressInfo | undefined;
  #attempt: AbortController | undefined;
  /** The write or end that waits for the connection. */
  #early: Done | undefined;
  #written = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** Asks the connection for the next chunk. */
  #pull: (() => void) | undefined;
  #pulling = false;
  /** Whether the stream has called `_read` since the last chunk. */
  #asked = false;
  /** A failure that waits until the reader has had the bytes that came before it. */
  #failure: Error | undefined;
  /** Why a write that was let through has failed. The next write and the end fail with it. */
  #dropped: Error | undefined;
  #referenced = true;
  #keepAlive: boolean | number | undefined;

  /** @internal */
  constructor({ allowHalfOpen = false, highWaterMark }: DuplexOptions = {}) {
    super({ allowHalfOpen, highWaterMark, emitClose: false });
  }

  /** Whether it has no connection. */
  get pending(): boolean {
    return this.attached === undefined;
  }

  /** Which directions are open. */
  get readyState(): "opening" | "open" | "readOnly" | "writeOnly" | "closed" {
    if (this.connecting) return "opening";
    if (this.readable) return this.writable ? "open" : "readOnly";
    return this.writable ? "writeOnly" : "closed";
  }

  /** The bytes that have been written, with those that still wait in the stream. */
  get bytesWritten(): number {
    return this.#written + this.writableLength;
  }

  /** The same as `writableLength`. */
  get bufferSize(): number {
    return this.writableLength;
  }

  /** The peer's address. */
  get remoteAddress(): string | undefined {
    return this.#remote?.address;
  }

  /** The peer's port. */
  get remotePort(): number | undefined {
    return this.#remote?.port;
  }

  /** The IP version of the peer's address. */
  get remoteFamily(): string | undefined {
    return this.#remote?.family;
  }

  /** This end's address. */
  get localAddress(): string | undefined {
    return this.address().address;
  }

  /** This end's port. */
  get localPort(): number | undefined {
    return this.address().port;
  }

  /** The IP version of this end's address. */
  get localFamily(): string | undefined {
    return this.address().family;
  }

  /** This end's address. It is empty without a connection. */
  address(): Partial<AddressInfo> {
    return this.attached === undefined ? {} : toAddressInfo(this.attached.localAddr);
  }

  /** Emits `"timeout"` after this many milliseconds without progress in either direction. 0 turns that off. */
  setTimeout(timeout: number, listener?: () => void): this {
    if (!Number.isFinite(timeout) || timeout < 0) {
      const message = `timeout must be a number of milliseconds, not ${describe(timeout)}`;
      throw typeof timeout === "number"
        ? coded("ERR_OUT_OF_RANGE", new RangeError(message))
        : coded("ERR_INVALID_ARG_TYPE", new TypeError(message));
    }
    this.timeout = timeout;
    if (listener !== undefined) this[timeout > 0 ? "once" : "removeListener"]("timeout", listener);
    clearTimeout(this.#timer);
    this.#timer = timeout > 0 && !this.destroyed
      ? setTimeout(() => this.emit("timeout"), Math.min(timeout, MAX_DELAY)).unref()
      : undefined;
    return this;
  }

  /** Does nothing: writes never wait for a timer. */
  setNoDelay(_noDelay?: boolean): this {
    return this;
  }

  /** Probes the peer after `initialDelay` idle milliseconds. With 0 the delay stays as it was, or is 5,000. */
  setKeepAlive(enable: boolean = false, initialDelay: number = 0): this {
    const delay = initialDelay > 0 ? Math.min(Math.ceil(initialDelay), MAX_DELAY) : this.#keepAlive || true;
    const keepAlive = enable ? delay : false;
    // An HTTP agent repeats the call after every request.
    if (keepAlive !== this.#keepAlive) this.attached?.setKeepAlive(keepAlive);
    this.#keepAlive = keepAlive;
    return this;
  }

  /** Has a wait for the peer keep the process alive, as it does by default. */
  ref(): this {
    this.#referenced = true;
    this.attached?.ref();
    return this;
  }

  /** Lets the process exit while it waits for the peer. */
  unref(): this {
    this.#referenced = false;
    this.attached?.unref();
    return this;
  }

  /** Destroys it once all has been written. */
  destroySoon(): void {
    if (this.writableFinished) this.destroy();
    else this.end(() => this.destroy());
  }

  /** As `Writable.write`, but a write after the peer has ended both directions fails with `EPIPE`. */
  override write(
    chunk: unknown,
    encoding?: BufferEncoding | ((error?: Error | null) => void),
    done?: (error?: Error | null) => void,
  ): boolean {
    if (this.allowHalfOpen || !this.writableEnded || !this.readableEnded) {
      return super.write(chunk, encoding as BufferEncoding, done);
    }
    const error = connectionError("EPIPE", "This socket has been ended by the other party");
    const callback = typeof encoding === "function" ? encoding : done;
    if (callback !== undefined) process.nextTick(callback, error);
    this.destroy(error);
    return false;
  }

  /** As `Readable.read`. A failure follows once the bytes that came before it are read, or prove too few for `size`. */
  override read(size?: number): ReturnType<Duplex["read"]> {
    const chunk = super.read(size);
    const failure = this.#failure;
    if (failure !== undefined && (this.readableLength === 0 || (chunk === null && size))) {
      this.#afterReader(() => this.destroy(failure));
    }
    return chunk;
  }

  /** @internal Emits `connect` or `error` once `open` has settled. A destroyed stream starts afresh. */
  dial(open: (signal: AbortSignal) => Promise<ByteStream>): this {
    if (this.destroyed) {
      (this as unknown as { _undestroy(): void })._undestroy();
      this.#remote = this.#failure = this.#dropped = undefined;
      this.bytesRead = this.#written = 0;
    }
    this.connecting = true;
    this.#attempt = new AbortController();
    const { signal } = this.#attempt;
    open(signal).then(
      (stream) => signal.aborted ? stream.close() : isolate(() => this.#onConnect(stream)),
      (error) => signal.aborted || this.destroy(error),
    );
    return this;
  }

  /** @internal Takes a connection over, and applies what has been set so far. */
  attach(stream: ByteStream): this {
    this.attached = stream;
    this.#remote = toAddressInfo(stream.remoteAddr);
    this.#timer?.refresh();
    if (!this.#referenced) stream.unref();
    if (this.#keepAlive !== undefined) stream.setKeepAlive(this.#keepAlive);

    const onChunk = (chunk: Uint8Array | null): void => {
      if (this.attached !== stream) return;
      if (chunk === null) return this.#afterReader(() => this.#onEnd());
      this.bytesRead += chunk.length;
      this.#timer?.refresh();
      this.#asked = false;
      let wanted = true;
      isolate(() => wanted = this.push(chunk));
      this.#pulling = false;
      if (wanted || this.#asked) this._read();
    };
    const onError = (error: Error): void => {
      if (this.attached === stream) this.#hold(this.explain(error, "read"));
    };
    this.#pull = () => void stream.readChunk().then(onChunk, onError);
    if (this.#asked) this._read();
    return this;
  }

  /** @internal The error that the stream reports for a failure of the connection. */
  explain(error: Error, _syscall: string): Error {
    return error;
  }

  /** @internal Ends the connection of a destroyed stream. After a failure, the peer must not take a part for the whole. */
  release(stream: ByteStream, error: Error | null): void {
    if (error) stream.abort?.();
    stream.close();
  }

  /** @internal */
  override _read(): void {
    this.#asked = true;
    if (this.#pulling || this.#pull === undefined) return;
    this.#pulling = true;
    this.#pull();
  }

  /** @internal */
  override _write(chunk: Uint8Array, _encoding: string, done: Done): void {
    if (this.#tryWrite(chunk)) done();
    else this.#writeLater([chunk], done);
  }

  /** @internal */
  override _writev(chunks: { chunk: Uint8Array }[], done: Done): void {
    const first = chunks.findIndex(({ chunk }) => !this.#tryWrite(chunk));
    if (first < 0) done();
    else this.#writeLater(chunks.slice(first).map(({ chunk }) => chunk), done);
  }

  /** @internal */
  override _final(done: Done): void {
    if (this.#dropped !== undefined) done(this.#dropped);
    else if (this.attached !== undefined) this.#settle(this.attached.closeWrite(), "shutdown", done);
    else if (this.connecting) this.#early = (error) => error ? done(error) : this._final(done);
    else done();
  }

  /** @internal */
  override _destroy(error: Error | null, done: Done): void {
    const stream = this.attached;
    const early = this.#early;
    clearTimeout(this.#timer);
    this.#attempt?.abort();
    this.attached =
      this.#early =
      this.#timer =
      this.#pull =
        undefined;
    this.connecting = this.#pulling = this.#asked = false;
    if (stream !== undefined) this.release(stream, error);
    done(error);
    setImmediate(() => {
      const message = "The socket was closed before it had connected";
      early?.(coded("ERR_SOCKET_CLOSED_BEFORE_CONNECTION", new Error(message)));
      this.emit("close", Boolean(error));
    });
  }

  #onConnect(stream: ByteStream): void {
    const early = this.#early;
    this.connecting = false;
    this.#attempt = this.#early = undefined;
    this.attach(stream);
    early?.();
    this.emit("connect");
    this.emit("ready");
    if (!this.isPaused()) this.read(0);
  }

  #onEnd(): void {
    this.push(null);
    // This emits `end` even if nobody reads.
    this.read(0);
  }

  /** As on TCP, what the last bytes set off comes before the end, and so does a `finish` that the peer has answered. */
  #afterReader(step: () => void): void {
    const stream = this.attached;
    setImmediate(() => this.attached === stream && step());
  }

  #hold(failure: Error): void {
    this.#failure = failure;
    // A reader that waits for more than there is must ask again.
    if (this.listenerCount("readable") > 0 && this.readableLength > 0) isolate(() => this.emit("readable"));
    this.read(0);
  }

  #tryWrite(chunk: Uint8Array): boolean {
    if (!this.attached?.tryWriteChunk?.(chunk)) return false;
    this.#written += chunk.length;
    this.#timer?.refresh();
    return true;
  }

  #writeLater(chunks: Uint8Array[], done: Done): void {
    if (this.attached === undefined) {
      if (!this.connecting) return done(notConnected());
      this.#early = (error) => {
        if (error) return done(error);
        // The bytes go out ahead of what the listeners of `connect` do, and the callback comes behind it.
        this._writev(chunks.map((chunk) => ({ chunk })), (error) => process.nextTick(done, error));
      };
      return;
    }
    if (chunks.some(({ buffer }) => (buffer as ArrayBuffer).detached)) {
      this.attached.abort?.();
      return done(bufferGone());
    }
    const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    this.#timer?.refresh();
    const written = this.attached.writeChunks(chunks, () => this.#timer?.refresh());
    this.#settle(written, "write", (error) => {
      // Failing a write destroys the stream, and with it an answer that the peer had given before it went.
      const isSpared = !this.destroyed && !this.#dropped && this.readableLength > 0 && length <= LET_THROUGH;
      if (error && !isSpared) return done(error);
      if (error) this.#dropped = error;
      this.#written += length;
      done();
    });
  }

  #settle(work: Promise<unknown> | undefined, syscall: string, done: Done): void {
    if (work === undefined) return done();
    work.then(() => isolate(done), (error) => {
      const fail = (): void => done(this.explain(error, syscall));
      // The turn before a failure lets a reader that keeps up have what has arrived.
      if (this.destroyed) isolate(fail);
      else setImmediate(fail);
    });
  }
}
