// The client: a server's memory by name, and the reads and writes on it.
import type { WaitOptions } from "../../util/abort.ts";
import { checkInstance, checkSignal } from "../../util/check.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { MAX_DELAY } from "../../util/deadline.ts";
import * as is from "../../util/options.ts";
import type { Access } from "../../verbs/mod.ts";
import { keepAlive, TARGET, type Target } from "../kit/options.ts";
import { secret } from "../kit/secret.ts";
import { type Block, BlockList } from "./blocks.ts";
import { MEMORY, type MemorySource, Registration } from "./cards.ts";
import { checkBody, checkName, READ_ONLY, refusalError, STALE, transferError } from "./format.ts";
import type { OpenName } from "./keys.ts";
import { type Rail, Rails } from "./rails.ts";
import type { Route } from "./routes.ts";
import type { Order } from "./scheduler.ts";
import { TransferSession } from "./session.ts";

/** Options of {@link connectTransfer}. With `device` or `family`, every rail keeps to it. */
export interface ConnectTransferOptions extends Target {
  /** The server's secret. It rejects with `EACCES` if the two differ, or only one end has one. */
  secret?: string;
  /** The InfiniBand service level, from 0 to 15, in place of the one that the route has. */
  serviceLevel?: number;
  /** The rails to open beside the first, in place of those that it would find. An empty list keeps to one. */
  rails?: readonly Route[];
  /** A rail has failed when nothing that it carries completes for this many milliseconds. The default is 5,000. */
  railTimeout?: number;
  /** Probes a rail after this many idle milliseconds. The default is `railTimeout`. */
  keepAlive?: boolean | number;
}

/** Options of {@link TransferPeer.register}. */
export type RegisterOptions = Pick<Access, "localWrite" | "onDemand" | "relaxedOrdering">;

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
  secret,
  serviceLevel: is.optional(is.integer(0, 15)),
  rails: is.optional(is.list((route) => is.readOptions("rails", ROUTE, route))),
  railTimeout: is.optional(is.integer(1, MAX_DELAY), 5000),
  keepAlive: is.optional(keepAlive),
} satisfies is.ShapeOf<ConnectTransferOptions>;
const REGISTER = { ...MEMORY, localWrite: is.optional(is.boolean, true) } satisfies is.ShapeOf<
  RegisterOptions
>;
const progressListener = is.optional(is.callback<ReadOptions["onProgress"]>());

/** Memory of this process that every rail can use. */
export class LocalMemory implements Disposable {
  /** Its length in bytes. */
  readonly length: number;
  readonly #session: TransferSession;
  readonly #registration: Registration;
  #closed = false;

  /** @internal */
  constructor(session: TransferSession, registration: Registration) {
    this.length = registration.length;
    this.#session = session;
    this.#registration = registration;
  }

  /** Whether it can still be used: neither it, its peer nor the memory behind it has been closed. */
  get isOpen(): boolean {
    return !this.#closed && this.#registration.any !== undefined;
  }

  /** The memory itself, if it has bytes in JavaScript. On Bun it throws above 4 GiB: use {@link LocalMemory.view}. */
  get bytes(): Uint8Array {
    return this.view(0, this.length);
  }

  /** A part of the memory, without a copy. */
  view(offset: number, length: number): Uint8Array {
    const region = this.#registration.any;
    if (region === undefined) throw new TypeError("This local memory is closed");
    return region.view(offset, length);
  }

  /** @internal */
  registrationIn(session: TransferSession): Registration {
    if (session !== this.#session) throw new TypeError("local was registered with another peer");
    if (this.#closed) throw new TypeError("This local memory is closed");
    return this.#registration;
  }

  /** Takes it from the cards, and leaves it allocated. Calls that use it reject with `ECANCELED`. */
  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    const reason = transferError("ECANCELED", "The local memory was closed during the call");
    this.#session.scheduler.cancel(reason, this.#registration);
    this.#registration.close();
  }

  /** The same as {@link LocalMemory.close}, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }
}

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
    const local = checkInstance<LocalMemory>("local", memory, LocalMemory).registrationIn(session);
    const onProgress = progressListener(options.onProgress, "onProgress");
    if (opcode === "read" && options.notice !== undefined) throw new TypeError("Only a write takes a notice");
    const notice = options.notice === undefined ? undefined : checkBody("notice", options.notice);
    const blocks = new BlockList(list, { local: local.length, remote: remote.length });
    if (opcode === "write" && !this.writable) throw refusalError(this.name, READ_ONLY);
    if (remote.stale) throw refusalError(this.name, STALE);
    checkSignal(signal);
    await session.run(
      { opcode, blocks, local, remote, signal, onProgress },
      notice,
    );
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

  /** The rails as they are now, the one that was dialled first. */
  get rails(): Rail[] {
    return this.#session.rails.reports;
  }

  /** Whether it has not been shut down or closed. */
  get isOpen(): boolean {
    return this.#session.isOpen;
  }

  /** Registers memory with the card of every rail. It stays registered until it or the peer closes. */
  register(memory: MemorySource, options?: RegisterOptions): LocalMemory {
    const access = is.readOptions("register", REGISTER, options);
    this.#session.assertOpen();
    const { domains } = this.#session.rails.cards;
    const registration = new Registration(memory, domains, { ...access, readTarget: access.localWrite });
    return new LocalMemory(this.#session, registration);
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
      drain: () => session.drain(),
      cut: (reason) => session.close(reason),
    });
  }

  /** Closes every rail and takes all memory from the cards. Pending calls reject with `ECANCELED`. */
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
  const { rails: routes, railTimeout, ...target } = is.readOptions("connectTransfer", OPTIONS, options);
  const rails = new Rails({ ...target, keepAlive: target.keepAlive ?? railTimeout });
  const session = new TransferSession(rails, railTimeout);
  await rails.start(routes);
  return new TransferPeer(session);
}
