import type { Socket } from "node:net";
import type { IpAddress } from "../../cm/address.ts";
import { DENIAL, denial, isDenial } from "../../connection/allow.ts";
import type { CloseInfo } from "../../connection/mod.ts";
import { READS_IN_PLACE } from "../../ffi/runtime/portable.ts";
import { abortable, type WaitOptions } from "../../util/abort.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { connectionError, type RdmaError, toFailure } from "../../util/error.ts";
import { ignore } from "../../util/waiter.ts";
import type { Target } from "./options.ts";
import { dialTcp, dismiss, ipAddress, tcpError } from "./tcp.ts";

/** A handshake's message has its length before it, in one byte. So the first letter of HTTP or iWARP is too large. */
const MAX_MESSAGE = 64;
const READ_SIZE = 256 * 1024;

let readBuffer: Uint8Array | undefined;

/** @internal Tells a peer that `allow` has kept it out, so that its first `receive` rejects with `EACCES`. */
export function deny(socket: Socket): void {
  socket.write(Uint8Array.of(DENIAL.length, ...DENIAL));
  dismiss(socket);
}

/**
 * @internal A TCP socket that ends as a `Connection` does. It carries the short messages of a handshake, such as
 * greetings and proofs, and after `stream` a protocol's own bytes.
 */
export class TcpConnection extends Closable {
  readonly socket: Socket;
  readonly localAddr: IpAddress;
  readonly remoteAddr: IpAddress;
  readonly closed: Promise<CloseInfo>;
  readonly #settle: (info: CloseInfo) => void;
  #closeInfo: CloseInfo | undefined;
  /** What has come before `stream`. The socket is paused while more than a message waits here. */
  #early: Uint8Array = new Uint8Array(0);
  #onData: ((chunk: Uint8Array) => void) | undefined;
  #onChange: () => void = ignore;
  #hasPeerEnded = false;

  constructor(socket: Socket) {
    super();
    this.socket = socket;
    this.localAddr = ipAddress(socket.localAddress, socket.localPort);
    this.remoteAddr = ipAddress(socket.remoteAddress, socket.remotePort);
    const { promise, resolve } = Promise.withResolvers<CloseInfo>();
    this.closed = promise;
    this.#settle = resolve;
    socket.on("data", (chunk: Uint8Array) => this.#take(chunk));
    socket.on("end", () => this.#onPeerEnd());
    socket.on("error", (error: NodeJS.ErrnoException) => {
      // Whether a peer that goes is seen to reset depends on what it had left unread.
      if (error.code === "ECONNRESET" || error.code === "EPIPE") this.#onPeerEnd();
      else this.fail(tcpError(error, "connection", "use the connection"));
    });
    socket.on("close", () => this.#onPeerEnd());
    if (socket.destroyed) this.#onPeerEnd();
    socket.resume();
  }

  /** Connects. A chunk then lasts only until `onData` returns, since a thread's reads may all go to one buffer. */
  static async dial(target: Target): Promise<TcpConnection> {
    if (!READS_IN_PLACE) return new TcpConnection(await dialTcp(target));
    const buffer = readBuffer ??= new Uint8Array(READ_SIZE);
    function callback(length: number): boolean {
      connection.#take(buffer.subarray(0, length));
      return true;
    }
    const connection = new TcpConnection(await dialTcp(target, { buffer, callback }));
    return connection;
  }

  get isOpen(): boolean {
    return this.#closeInfo === undefined;
  }

  /** Sends a message of the handshake, of up to 64 bytes. */
  send(bytes: Uint8Array): void {
    if (this.isOpen) this.socket.write(Uint8Array.of(bytes.length, ...bytes));
  }

  /** The handshake's next message, or null if the peer has closed. One call at a time. */
  async receive({ signal }: WaitOptions = {}): Promise<{ bytes: Uint8Array } | null> {
    for (;;) {
      const [length = 0] = this.#early;
      if (length > MAX_MESSAGE) {
        throw connectionError("EPROTO", "The peer speaks another protocol. Check the port");
      }
      if (this.#early.length > length) {
        const bytes = this.#early.slice(1, 1 + length);
        this.#early = this.#early.subarray(1 + length);
        if (isDenial(bytes)) {
          throw denial(`${this.remoteAddr.hostname} port ${this.remoteAddr.port}`, "connect");
        }
        return { bytes };
      }
      if (this.#closeInfo?.error !== undefined) throw this.#closeInfo.error;
      if (!this.isOpen || this.#hasPeerEnded) return null;
      this.socket.resume();
      await abortable<void>(signal, (resolve) => void (this.#onChange = resolve));
    }
  }

  /** Gives `onData` all that follows the handshake, some perhaps at once. What it throws fails the connection. */
  stream(onData: (chunk: Uint8Array) => void): void {
    this.#onData = onData;
    if (this.#early.length > 0) this.#take(this.#early);
    if (this.#hasPeerEnded) this.#onPeerEnd();
    else this.socket.resume();
  }

  ref(): void {
    this.socket.ref();
  }

  unref(): void {
    this.socket.unref();
  }

  /** Sends all that was written, and waits for the peer to end too. */
  shutdown(options?: ShutdownOptions): Promise<void> {
    return drainAndClose(this, options, {
      drain: () => this.isOpen ? (this.socket.end(), this.closed) : undefined,
      cut: (reason) => this.fail(reason),
    });
  }

  fail(error: unknown): void {
    this.#end(toFailure(error));
  }

  close(): void {
    this.#end();
  }

  #take(chunk: Uint8Array): void {
    if (!this.isOpen) return;
    try {
      if (this.#onData !== undefined) return this.#onData(chunk);
    } catch (error) {
      return this.fail(error);
    }
    const joined = new Uint8Array(this.#early.length + chunk.length);
    joined.set(this.#early);
    joined.set(chunk, this.#early.length);
    this.#early = joined;
    if (joined.length > MAX_MESSAGE) this.socket.pause();
    this.#onChange();
  }

  /** What has arrived is delivered before the end. */
  #onPeerEnd(): void {
    this.#hasPeerEnded = true;
    this.#onChange();
    if (this.#onData !== undefined) this.#end();
  }

  #end(error?: RdmaError): void {
    if (!this.isOpen) return;
    this.#closeInfo = error === undefined ? {} : { error };
    // Bytes that the socket still holds are the caller's, and must not be read after the end.
    if (error === undefined && this.socket.writableLength === 0) dismiss(this.socket);
    else this.socket.destroy();
    this.#settle(this.#closeInfo);
    this.#onChange();
  }
}
