// The I/O around the Valkey machine.
import { Buffer } from "node:buffer";
import type { IpAddress } from "../../cm/mod.ts";
import { connect, type Connection, type ConnectOptions } from "../../connection/mod.ts";
import { unlessAborted } from "../../util/abort.ts";
import { withDeadline } from "../../util/deadline.ts";
import { peerGone, RdmaError } from "../../util/error.ts";
import { ignore } from "../../util/waiter.ts";
import type { MemoryRegion } from "../../verbs/mod.ts";
import type { ByteStream } from "../kit/duplex.ts";
import { CONTROL_LENGTH, protocolError } from "./format.ts";
import { ValkeyMachine } from "./machine.ts";

// The server drops a client once its own send queue is full, which can be 512 writes after our receives run out. A
// published message has at least 30 bytes. So with these sizes a subscriber whose thread is busy runs out of buffer
// first, and for that the server waits.
const RECEIVES = 4000;
const BUFFER_LENGTH = 128 * 1024;

/** @internal A connection to a Valkey server, as a stream of bytes. */
export class ValkeyConnection implements ByteStream {
  readonly localAddr: IpAddress;
  readonly remoteAddr: IpAddress;
  readonly #connection: Connection;
  readonly #buffer: MemoryRegion;
  readonly #machine: ValkeyMachine;
  /** Those who wait for anything to happen. */
  readonly #sleepers: (() => void)[] = [];
  #writing = false;
  #finished = false;

  constructor(connection: Connection) {
    const wake = (): void => this.#sleepers.splice(0).forEach((resolve) => resolve());
    const written = (): void => {
      this.#writing = false;
      wake();
    };
    this.localAddr = connection.localAddr as IpAddress;
    this.remoteAddr = connection.remoteAddr as IpAddress;
    this.#connection = connection;
    this.#buffer = connection.pd.allocate(BUFFER_LENGTH, { remoteWrite: true });
    // A request fails only with its connection, and `closeInfo` has the reason.
    this.#machine = new ValkeyMachine(this.#buffer.remote, {
      send: (control) => void connection.send(control).catch(ignore),
      write: (bytes, remote, last) =>
        void connection.write(bytes, remote, { immediate: bytes.length }).then(
          last ? written : ignore,
          ignore,
        ),
    });
    connection.onMessage((message) => {
      if (message.kind === "send") this.#machine.onControl(message.bytes);
      else this.#machine.onData(message.immediate ?? 0);
      message.close();
      wake();
    });
    connection.closed.then(wake);
  }

  /** Connects, and waits until the server has announced its buffer. */
  static async open(options: ConnectOptions & { timeout: number }): Promise<ValkeyConnection> {
    const { hostname, port, timeout, signal } = options;
    const failure = `Cannot connect to ${hostname} port ${port}`;
    const message = `${failure}: it announced no buffer in ${timeout} ms. ` +
      "Check that RDMA reaches it, and that it is a Valkey server and not stalled";
    let connection: Connection | undefined;
    try {
      return await withDeadline({ timeout, signal, operation: "valkey", message }, async (signal) => {
        connection = await connect({
          ...options,
          receives: { count: RECEIVES, size: CONTROL_LENGTH },
          signal,
        });
        const opened = new ValkeyConnection(connection);
        await unlessAborted(signal, () => opened.#until(() => opened.#machine.established));
        return opened;
      });
    } catch (error) {
      connection?.close();
      if (!(error instanceof RdmaError)) throw error;
      // If a full server has left before the handshake's last step, its kernel sends a rejection.
      if (error.privateData !== undefined) error.message += ". Check its maxclients too";
      // Otherwise it turns a client away by accepting and then disconnecting, which can overtake the handshake.
      if (error.code !== "ECONNABORTED" && error.code !== "ECONNRESET") throw error;
      const hungUp = `${failure}: it hung up at once. Check its maxclients and protected-mode`;
      throw new RdmaError(hungUp, { code: "ECONNRESET", operation: "valkey" });
    }
  }

  async readChunk(): Promise<Uint8Array<ArrayBuffer> | null> {
    while (this.#buffer.isOpen) {
      const bytes = this.#machine.take(this.#buffer.bytes);
      if (bytes !== undefined) return bytes;
      if (this.#hasEnded()) break;
      await this.#sleep();
    }
    return null;
  }

  /** What has gathered behind the last write goes out as one. */
  async writeChunks(chunks: Uint8Array[]): Promise<void> {
    const bytes = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
    this.#writing = bytes.length > 0;
    this.#machine.write(bytes);
    await this.#until(() => !this.#writing);
  }

  /** There is no half-close, and the server drops what it has not seen when the disconnect comes. So wait for that. */
  async closeWrite(): Promise<void> {
    this.#machine.probe();
    while (!this.#machine.confirmed && !this.#hasEnded()) await this.#sleep();
    // Unlike a close, this keeps the last replies for the reader.
    this.#finished = true;
    this.#connection.fail(peerGone());
  }

  setKeepAlive(keepAlive: boolean | number): void {
    this.#connection.setKeepAlive(keepAlive);
  }

  ref(): void {
    this.#connection.ref();
  }

  unref(): void {
    this.#connection.unref();
  }

  close(): void {
    this.#connection.close();
  }

  /** Whether the connection has ended in good order. It throws if it has failed. */
  #hasEnded(): boolean {
    const { closeInfo } = this.#connection;
    const error = closeInfo?.error;
    if (error === undefined || this.#finished) return closeInfo !== undefined;
    throw error.code === "LOC_LEN_ERR"
      ? protocolError(`sent a message of over ${CONTROL_LENGTH} bytes`)
      : error;
  }

  #sleep(): Promise<void> {
    return new Promise((resolve) => this.#sleepers.push(resolve));
  }

  async #until(isDone: () => boolean): Promise<void> {
    while (!isDone()) {
      if (this.#hasEnded()) throw peerGone();
      await this.#sleep();
    }
  }
}
