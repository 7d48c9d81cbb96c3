import type { Address } from "../cm/address.ts";
import type { CmId } from "../cm/id.ts";
import * as c from "../ffi/mod.ts";
import type { WaitOptions } from "../util/abort.ts";
import { checkInstance, checkWord, describe } from "../util/check.ts";
import { Closable, type ShutdownOptions } from "../util/closable.ts";
import { readOptions } from "../util/options.ts";
import type { ProtectionDomain } from "../verbs/memory/protection-domain.ts";
import type { MemoryRegion } from "../verbs/memory/region.ts";
import type { RemoteRegion } from "../verbs/memory/remote-region.ts";
import { QueuePair } from "../verbs/queue-pair/queue-pair.ts";
import { ReceivePool } from "../verbs/queue-pair/receive-pool.ts";
import { QUEUE, type QueueOptions, resolveOptions, type Settings } from "./options.ts";
import { type CloseInfo, QueueDriver } from "./queue/driver.ts";
import type { Message } from "./queue/message.ts";
import type { Sender } from "./queue/sender.ts";
import { probeWhenIdle, startWatchdogs } from "./queue/watchdogs.ts";
import type { MessageOptions, Payload, RequestOptions, TransferOptions } from "./queue/work-request.ts";

const SEND = c.IBV_WR_SEND;
const WRITE = c.IBV_WR_RDMA_WRITE;
const READ = c.IBV_WR_RDMA_READ;

/** @internal What the connection manager knows of a connection. */
export interface Origin {
  id: CmId;
  localAddr: Address | undefined;
  remoteAddr: Address | undefined;
  privateData: Uint8Array<ArrayBuffer>;
}

/**
 * Promises over one reliable queue pair. Work requests go out in call order, and a buffer is borrowed until its promise
 * settles. Bytes in a memory region of {@link Connection.pd} are used in place, and any others are copied. Close it
 * even after it has failed or the peer has gone: its memory stays until then.
 *
 * @example
 * ```ts
 * import { connect, RemoteRegion } from "rdmakit";
 *
 * await using connection = await connect({ hostname: "192.0.2.1", port: 7471 });
 * const remote = RemoteRegion.fromBytes(connection.privateData);
 * const { bytes } = connection.pd.allocate(4096);
 * await connection.write(bytes.fill(7), remote);
 * await connection.read(bytes, remote.slice(4096));
 * console.log(await connection.fetchAdd(remote, 1n));
 * ```
 */
export class Connection extends Closable {
  /** The protection domain of its memory. Unless it was borrowed, it closes with the connection. */
  readonly pd: ProtectionDomain;
  /** This end's address. A wrapped queue pair has none. */
  readonly localAddr: Address | undefined;
  /** The peer's address. A wrapped queue pair has none. */
  readonly remoteAddr: Address | undefined;
  /** What the peer sent with its request or acceptance. InfiniBand and RoCE pad it with zeros. */
  readonly privateData: Uint8Array<ArrayBuffer>;
  readonly #driver: QueueDriver;
  readonly #sender: Sender;
  readonly #id: CmId | undefined;
  #stopProbing: () => void;
  #closed: Promise<CloseInfo> | undefined;

  /** @internal */
  constructor(driver: QueueDriver, settings: Settings, origin?: Origin) {
    super();
    this.pd = driver.qp.pd;
    this.localAddr = origin?.localAddr;
    this.remoteAddr = origin?.remoteAddr;
    this.privateData = origin?.privateData ?? new Uint8Array(0);
    this.#driver = driver;
    this.#sender = driver.sender;
    this.#id = origin?.id;
    this.#stopProbing = probeWhenIdle(driver, settings.keepAlive);
    startWatchdogs(driver, settings.ackTimeout);
  }

  /**
   * Wraps an RC queue pair that was connected by hand, and closes it with the connection. It must have one completion
   * queue to itself and no work request outstanding. Without the connection manager only a request or `keepAlive` can
   * tell that the peer has gone.
   */
  static from(qp: QueuePair, options: QueueOptions = {}): Connection {
    checkInstance<QueuePair>("qp", qp, QueuePair);
    readOptions("Connection.from", QUEUE, options);
    if (qp.type !== "rc" || qp.state !== "rts") {
      throw new TypeError("Only a connected RC queue pair can be wrapped");
    }
    if (qp.receiveCq !== qp.cq || qp.cq.children().length > 1) {
      throw new TypeError("A connection needs a queue pair with one completion queue to itself");
    }
    if (qp.srq !== undefined || options.receives instanceof ReceivePool) {
      throw new TypeError("A wrapped queue pair needs a receive queue of its own");
    }
    const count = options.receives?.count ?? Math.min(64, qp.receiveDepth, qp.cq.depth >> 1);
    const sendDepth = options.sendDepth ?? Math.min(qp.sendDepth, qp.cq.depth - count);
    const settings = resolveOptions({
      ...options,
      ownQueue: true,
      sendDepth,
      receives: { ...options.receives, count },
    });
    if (sendDepth > qp.sendDepth || count > qp.receiveDepth || sendDepth + count > qp.cq.depth) {
      throw new RangeError(
        `${sendDepth} sends and ${count} receives do not fit in queues of ${qp.sendDepth} and ${qp.receiveDepth} ` +
          `with ${qp.cq.depth} completions`,
      );
    }
    const { readDepth, ackTimeout } = qp.query();
    const driver = new QueueDriver(qp, { settings, owned: [] });
    driver.readDepth = readDepth;
    if (readDepth > 0) driver.sends.confirmWithReads();
    return new Connection(
      driver,
      qp.pd.device.transport === "iwarp" ? settings : { ...settings, ackTimeout },
    );
  }

  /** The work requests that wait for room in the send queue or the copy pool. */
  get queued(): number {
    return this.#driver.sends.queued;
  }

  /**
   * The receive buffers. Buffer `i` starts at `i * size` of the memory region, and completes with id `i` after a
   * detach.
   */
  get receives(): { count: number; size: number; region: MemoryRegion | undefined } {
    const { count = 0, size = 0, region } = this.#driver.receives.slots ?? {};
    return { count, size, region };
  }

  /** Whether it can send, write and read: it has not failed or been disconnected, shut down, detached or closed. */
  get isOpen(): boolean {
    return this.#driver.isOpen;
  }

  /** Resolves when the connection has ended, and never rejects. Asking for it keeps the process alive until then. */
  get closed(): Promise<CloseInfo> {
    this.#driver.watched = true;
    this.#review();
    return this.#closed ??= this.#driver.ended();
  }

  /** How it ended, once it has. */
  get closeInfo(): CloseInfo | undefined {
    return this.#driver.closeInfo;
  }

  /** The descriptor that turns readable at a completion after {@link Connection.poll}. It needs `ownQueue`. */
  get completionFd(): number {
    this.#driver.requireOwnQueue("completionFd");
    return this.#driver.qp.cq.fd;
  }

  /** The descriptor of the connection manager's events, which a thread's connections share. A wrapped one has none. */
  get connectionManagerFd(): number | undefined {
    this.#driver.assertNotClosed();
    return this.#id?.channel.fd;
  }

  /** Sends a message, of one view or of a list. Resolves once the peer's card has it in one of the peer's receive buffers. */
  send(bytes: Payload, options?: MessageOptions): Promise<void> {
    return this.#sender.request(SEND, bytes, undefined, options);
  }

  /** Writes one view or a list to the start of `remote`. The peer's program is not told, unless `immediate` is given. */
  write(bytes: Payload, remote: RemoteRegion, options?: MessageOptions): Promise<void> {
    return this.#sender.request(WRITE, bytes, remote, options);
  }

  /** Fills `into` from the start of `remote`. */
  read(into: ArrayBufferView, remote: RemoteRegion, options?: TransferOptions): Promise<void> {
    return this.#sender.request(READ, into, remote, options);
  }

  /** {@link Connection.send} for a part of a memory region, which need have no bytes in JavaScript. */
  sendAt(local: MemoryRegion, offset: number, length: number, options?: MessageOptions): Promise<void> {
    return this.#sender.requestAt(SEND, local, offset, length, undefined, 0, options);
  }

  /** {@link Connection.write} from a part of a memory region, which need have no bytes in JavaScript. */
  writeAt(
    local: MemoryRegion,
    offset: number,
    length: number,
    remote: RemoteRegion,
    remoteOffset: number,
    options?: MessageOptions,
  ): Promise<void> {
    return this.#sender.requestAt(WRITE, local, offset, length, remote, remoteOffset, options);
  }

  /** {@link Connection.read} into a part of a memory region, which need have no bytes in JavaScript. */
  readAt(
    local: MemoryRegion,
    offset: number,
    length: number,
    remote: RemoteRegion,
    remoteOffset: number,
    options?: TransferOptions,
  ): Promise<void> {
    return this.#sender.requestAt(READ, local, offset, length, remote, remoteOffset, options);
  }

  /** Adds to the 64-bit word at the start of `remote` in one step, and resolves to its value before. */
  async fetchAdd(remote: RemoteRegion, add: bigint, options?: RequestOptions): Promise<bigint> {
    return await this.#sender.atomic(
      c.IBV_WR_ATOMIC_FETCH_AND_ADD,
      remote,
      [checkWord("add", add), 0n],
      options,
    );
  }

  /** Stores `value` in the 64-bit word at the start of `remote` if that is `expected`, and resolves to its value before. */
  async compareSwap(
    remote: RemoteRegion,
    expected: bigint,
    value: bigint,
    options?: RequestOptions,
  ): Promise<bigint> {
    const operands: [bigint, bigint] = [checkWord("expected", expected), checkWord("value", value)];
    return await this.#sender.atomic(c.IBV_WR_ATOMIC_CMP_AND_SWP, remote, operands, options);
  }

  /** The next message, or null at the end. Messages that came before a failure come first. An abort loses none. */
  receive(options?: WaitOptions): Promise<Message | null> {
    return this.#driver.receive(options);
  }

  /** The messages one by one. Leaving the loop leaves the connection open. */
  messages(options: WaitOptions = {}): AsyncIterableIterator<Message> {
    this.#driver.assertNotClosed();
    return this.#driver.receives.inbox.iterate(options.signal);
  }

  /**
   * Gives `handler` every message from now on, beginning with those that have arrived, in place of `receive`. It runs
   * inside the poll, must close each message in time, and fails the connection if it throws.
   */
  onMessage(handler: (message: Message) => void): void {
    if (typeof handler !== "function") {
      throw new TypeError(`handler must be a function, not ${describe(handler)}`);
    }
    this.#driver.assertNotClosed();
    this.#driver.watched ||= !this.#driver.detached;
    this.#review();
    this.#driver.receives.handOver(handler);
    this.#driver.deliver();
  }

  /** For an event loop of your own: handles all that has completed, and with `ownQueue` arms the `completionFd`. */
  poll(): void {
    this.#driver.assertNotClosed();
    this.#driver.pollAndArm();
  }

  /** Changes the option `keepAlive`. */
  setKeepAlive(keepAlive: boolean | number): void {
    const interval = QUEUE.keepAlive(keepAlive, "keepAlive");
    this.#stopProbing();
    this.#stopProbing = probeWhenIdle(this.#driver, interval);
  }

  /** Has `closed`, `receive` and `onMessage` keep the process alive, as they do by default. */
  ref(): void {
    this.#driver.waitsAreReferenced = true;
    this.#review();
  }

  /** Lets the process exit while they wait. Pending work requests still keep it alive, and nothing comes any later. */
  unref(): void {
    this.#driver.waitsAreReferenced = false;
    this.#review();
  }

  /** Ends it with this failure, as for a peer that breaks your protocol. Its memory stays until `close`. */
  fail(reason: unknown): void {
    this.#driver.fail(reason);
  }

  /**
   * Hands the queue pair and its completion queue over, to post and poll by hand. It needs `ownQueue`. The receives
   * stay posted, so connect with `receives: { count: 0 }` if you want to post your own. The connection still reports the
   * end through `closed`, and `close` still frees all.
   */
  detach(): QueuePair {
    this.#driver.detach();
    this.#review();
    return this.#driver.qp;
  }

  /** Lets the pending work requests finish, and then closes. Those that miss the deadline reject with `ETIMEDOUT`. */
  shutdown(options: ShutdownOptions = {}): Promise<void> {
    return this.#driver.shutdown(options);
  }

  /** Closes at once. Pending work requests reject with `ECANCELED`, and a pending `receive` gets null. */
  close(): void {
    this.#driver.close();
  }

  /** Updates whether the connection keeps the process alive. */
  #review(): void {
    const driver = this.#driver;
    // Once its completion queue is the user's, only the connection manager is left to wait on.
    if (driver.detached) this.#id?.setRef(driver.watched && driver.waitsAreReferenced);
    else driver.review();
  }
}
