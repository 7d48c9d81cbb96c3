// A control connection over TCP, where each message goes behind its length.
import { Buffer } from "node:buffer";
import type { IpAddress } from "../../../cm/mod.ts";
import type { CloseInfo } from "../../../connection/mod.ts";
import type { WaitOptions } from "../../../util/abort.ts";
import type { ShutdownOptions } from "../../../util/closable.ts";
import { Inbox } from "../../../util/inbox.ts";
import { ignore } from "../../../util/waiter.ts";
import type { TcpConnection } from "../../kit/tcp-connection.ts";
import { CONTROL_QUEUES, type ControlConnection, type ControlMessage } from "../control.ts";
import { MAX_MESSAGE, protocolError } from "../format.ts";
import { Slices, Stream } from "./stream.ts";

export class Channel implements ControlConnection {
  readonly localAddr: IpAddress;
  readonly remoteAddr: IpAddress;
  readonly closed: Promise<CloseInfo>;
  closeInfo: CloseInfo | undefined;
  readonly #connection: TcpConnection;
  readonly #stream: Stream;
  readonly #inbox = new Inbox<ControlMessage>();
  readonly #head = Buffer.alloc(2);
  #handler: ((message: ControlMessage) => void) | undefined;

  constructor(connection: TcpConnection) {
    this.localAddr = connection.localAddr;
    this.remoteAddr = connection.remoteAddr;
    this.#connection = connection;
    this.#stream = new Stream(connection);
    this.closed = connection.closed.then((info) => {
      this.#inbox.end(info.error);
      return this.closeInfo = info;
    });
    this.#expect();
    this.#stream.start();
  }

  get isOpen(): boolean {
    return this.#connection.isOpen;
  }

  /** Resolves once the socket has taken it, so a peer that does not listen holds up the next. */
  send(bytes: Uint8Array): Promise<unknown> {
    const { socket } = this.#connection;
    const framed = Buffer.concat([Uint8Array.of(bytes.length >> 8, bytes.length), bytes]);
    return new Promise((resolve) => socket.writable ? socket.write(framed, resolve) : resolve(undefined));
  }

  receive({ signal }: WaitOptions = {}): Promise<ControlMessage | null> {
    return this.#inbox.take(signal);
  }

  onMessage(handler: (message: ControlMessage) => void): void {
    this.#handler = handler;
  }

  ref(): void {
    this.#connection.ref();
  }

  unref(): void {
    this.#connection.unref();
  }

  fail(reason: unknown): void {
    this.#connection.fail(reason);
  }

  shutdown(options: ShutdownOptions): Promise<void> {
    return this.#connection.shutdown(options).catch(ignore);
  }

  close(): void {
    this.#connection.close();
  }

  #expect(): void {
    this.#stream.expect(Slices.of(this.#head), () => {
      const length = this.#head.readUInt16BE();
      if (length === 0 || length > MAX_MESSAGE) throw protocolError(`sent a message of ${length} bytes`);
      const bytes = Buffer.allocUnsafe(length);
      this.#stream.expect(Slices.of(bytes), () => this.#deliver({ bytes, close: ignore }));
    });
  }

  #deliver(message: ControlMessage): void {
    this.#expect();
    if (this.#handler !== undefined) return this.#handler(message);
    if (this.#inbox.size >= CONTROL_QUEUES.receives.count) {
      throw protocolError("has too many requests unanswered");
    }
    this.#inbox.push(message);
  }
}
