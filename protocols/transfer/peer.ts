// The client: a server's memory by name, and the reads and writes on it.
import type { WaitOptions } from "../../util/abort.ts";
import { checkInstance, checkSignal } from "../../util/check.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { MAX_DELAY } from "../../util/deadline.ts";
import * as is from "../../util/options.ts";
import { keepAlive, TARGET, type Target } from "../kit/options.ts";
import { secret } from "../kit/secret.ts";
import { transport, type TransportOptions } from "../kit/transport.ts";
import { type Block, BlockList } from "./blocks.ts";
import { devices, PLACEMENT } from "./cards.ts";
import { checkBody, checkName, READ_ONLY, refusalError, STALE, transferError } from "./format.ts";
import type { OpenName } from "./keys.ts";
import { LocalMemory, type RegisterOptions } from "./local-memory.ts";
import { type Rail, Rails } from "./rails.ts";
import type { MemorySource } from "./registration.ts";
import type { Route } from "./routes.ts";
import type { Order } from "./scheduler.ts";
import { TransferSession } from "./session.ts";

/** Options of {@link connectTransfer}. With `device` or `family`, every rail keeps to it. */
export interface ConnectTransferOptions extends Target, TransportOptions {
  /** The server's secret. It rejects with `EACCES` if the two differ, or only one end has one. */
  secret?: string;
  /** The InfiniBand service level, from 0 to 15, in place of the one that the route has. */
  serviceLevel?: number;
  /** Only these cards carry rails. */
  devices?: readonly string[];
  /** Hears of each rail that goes down or comes up once the peer is connected, whether or not a call waits. */
  onRail?: (rail: Rail) => void;
  /** The rails to open beside the first, in place of those that it would find. An empty list keeps to one. */
  rails?: readonly Route[];
  /** A rail has failed when nothing that it carries completes for this many milliseconds. The default is 5,000. */
  railTimeout?: number;
  /** Probes a rail after this many idle milliseconds. The default is `railTimeout`. */
  keepAlive?: boolean | number;
}

/** Options of {@link RemoteMemory.read}. */
export interface ReadOptions extends WaitOptions {
  /** Hears how many of the call's bytes have arrived, each time that more have. If it throws, the call rejects. */
  onProgress?: (bytes: number, total: number) => void;
}

/** Options of {@link RemoteMemory.write}. */
export interface WriteOptions extends ReadOptions {
  /** Up to 4,096 bytes for the server's `notices()`, which gets them once, after the last byte of the blocks. */
  notice?: ArrayBufferView;
}

const ROUTE = { hostname: is.text(), localAddress: is.optional(is.text()) } satisfies is.ShapeOf<Route>;
const OPTIONS = {
  ...TARGET,
  transport,
  secret,
  serviceLevel: is.optional(is.integer(0, 15)),
  devices,
  onRail: is.optional(is.callback<ConnectTransferOptions["onRail"]>()),
  rails: is.optional(is.list((route) => is.readOptions("rails", ROUTE, route))),
  railTimeout: is.optional(is.integer(1, MAX_DELAY), 5000),
  keepAlive: is.optional(keepAlive),
} satisfies is.ShapeOf<ConnectTransferOptions>;
const REGISTER = { ...PLACEMENT, localWrite: is.optional(is.boolean, true) } satisfies is.ShapeOf<
  RegisterOptions
>;
const progressListener = is.optional(is.callback<ReadOptions["onProgress"]>());

/**
 * Memory that a server has published. Calls that are in flight together have no order, and nor do the blocks of one.
 * Once the name is withdrawn or the server has restarted, they reject with `ESTALE`: open it again.
 */
export class RemoteMemory implements Disposable {
  /** The name that it was opened by. */
  readonly name: string;
  /** Its length in bytes. */
  readonly length: number;
  /** Whether it takes writes. */
  readonly writable: boolean;
  readonly #session: TransferSession;
  readonly #target: OpenName;
  #closed = false;

  /** @internal */
  constructor(session: TransferSession, target: OpenName) {
    this.name = target.name;
    this.length = target.length;
    this.writable = target.write;
    this.#session = session;
    this.#target = target;
  }

  /** Whether neither it nor its peer has been closed. */
  get isOpen(): boolean {
    return !this.#closed && this.#session.isOpen;
  }

  /** Copies blocks of it into `local`. However it settles, no card writes to `local` for it afterwards. */
  read(local: LocalMemory, blocks: readonly Block[], options: ReadOptions = {}): Promise<void> {
    return this.#move("read", local, blocks, options);
  }

  /** Copies blocks of `local` into it. Resolves once all are in the server's memory and the server has the notice. */
  write(local: LocalMemory, blocks: readonly Block[], options: WriteOptions = {}): Promise<void> {
    return this.#move("write", local, blocks, options);
  }

  /** Gives up its keys once its calls have settled. */
  close(): void {
    if (!this.#closed) this.#session.closeHandle(this.#target);
    this.#closed = true;
  }

  /** The same as {@link RemoteMemory.close}, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }

  async #move(
    opcode: Order["opcode"],
    memory: LocalMemory,
    list: readonly Block[],
    options: WriteOptions,
  ): Promise<void> {
    const session = this.#session;
    const remote = this.#target;
    const { signal } = options;
    session.assertOpen();
    if (this.#closed) throw new TypeError("This remote memory is closed");
    const local = checkInstance<LocalMemory>("local", memory, LocalMemory).registrationFor(session);
    const onProgress = progressListener(options.onProgress, "onProgress");
    if (opcode === "read" && options.notice !== undefined) throw new TypeError("Only a write takes a notice");
    const notice = options.notice === undefined ? undefined : checkBody("notice", options.notice);
    const blocks = new BlockList(list, { local: local.length, remote: remote.length });
    if (opcode === "write" && !this.writable) throw refusalError(this.name, READ_ONLY);
    if (remote.stale) throw refusalError(this.name, STALE);
    checkSignal(signal);
    session.beginCall(remote);
    try {
      await session.scheduler.run({ opcode, blocks, local, owner: memory, remote, signal, onProgress });
      if (notice !== undefined) await session.notify(remote, notice, signal);
    } finally {
      session.endCall(remote);
    }
  }
}

/** A server, reached over every card that can. It outlives its rails: a call that finds none up dials them again. */
export class TransferPeer extends Closable {
  readonly #session: TransferSession;

  /** @internal */
  constructor(session: TransferSession) {
    super();
    this.#session = session;
  }

  /** The rails as they are now, the dialled one first, and then each card that is not used. */
  get rails(): Rail[] {
    return this.#session.rails.reports;
  }

  /** Whether it has not been shut down or closed. */
  get isOpen(): boolean {
    return this.#session.isOpen;
  }

  /** Registers memory with the card of every rail. Every other peer of this thread can use the result too. */
  register(memory: MemorySource, options?: RegisterOptions): LocalMemory {
    const access = is.readOptions("register", REGISTER, options);
    this.#session.assertOpen();
    return new LocalMemory(this.#session, memory, access);
  }

  /** Looks a name up. It rejects with `ENOENT` if the server has published nothing under it. */
  async open(name: string, options: WaitOptions = {}): Promise<RemoteMemory> {
    this.#session.assertOpen();
    return new RemoteMemory(this.#session, await this.#session.open(checkName(name), options.signal));
  }

  /**
   * Sends up to 4,096 bytes to the server's `onRequest`, and resolves to its reply. If the rail fails first, the request
   * is sent again on another, so it must be safe to repeat.
   */
  async request(bytes: ArrayBufferView, options: WaitOptions = {}): Promise<Uint8Array<ArrayBuffer>> {
    this.#session.assertOpen();
    return await this.#session.request(checkBody("request", bytes), options.signal);
  }

  /** Lets the calls that are under way finish, and then closes. Late ones reject with `ETIMEDOUT`. */
  shutdown(options?: ShutdownOptions): Promise<void> {
    const session = this.#session;
    return drainAndClose(this, options, {
      drain: () => Promise.resolve(session.drain()).then(() => session.rails.leave()),
      cut: (reason) => session.close(reason),
    });
  }

  /** Closes every rail and unpins the memory that no other peer uses. Pending calls reject with `ECANCELED`. */
  close(): void {
    this.#session.close(transferError("ECANCELED", "The peer was closed during the call"));
  }
}

/**
 * Connects to a server of `listenTransfer`, learns its other addresses, and opens a rail on each card that reaches one.
 *
 * @example
 * ```ts
 * import { allocateMemory } from "rdmakit";
 * import { connectTransfer } from "rdmakit/transfer";
 *
 * const secret = process.env.RDMAKIT_SECRET;
 * await using peer = await connectTransfer({ hostname: "192.0.2.1", port: 7001, secret });
 * using local = peer.register(allocateMemory(1 << 20));
 * const kv = await peer.open("kv");
 * await kv.read(local, [{ localOffset: 0, remoteOffset: 4096, length: 65536 }]);
 * ```
 */
export async function connectTransfer(options: ConnectTransferOptions): Promise<TransferPeer> {
  const { railTimeout, ...target } = is.readOptions("connectTransfer", OPTIONS, options);
  const rails = new Rails({ ...target, keepAlive: target.keepAlive ?? railTimeout });
  const session = new TransferSession(rails, railTimeout);
  await rails.start();
  return new TransferPeer(session);
}
