// The server: it admits rails, and answers their requests from its catalog. The cards do the rest.
import type { IpAddress } from "../../cm/mod.ts";
import type { SocketListener } from "../../connection/mod.ts";
import type { WaitOptions } from "../../util/abort.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { peerGone, RdmaError, toFailure } from "../../util/error.ts";
import * as is from "../../util/options.ts";
import { ignore, isolate } from "../../util/waiter.ts";
import { findAddress, type HostAddress } from "../../verbs/mod.ts";
import { BINDING, type Binding } from "../kit/options.ts";
import { secret } from "../kit/secret.ts";
import { listenOver, transport, type TransportOptions } from "../kit/transport.ts";
import { Admission, type Entrant } from "./admission.ts";
import { Cards, checkDevices, devices, efaCards, mayUse, PLACEMENT, recentAddresses } from "./cards.ts";
import { Catalog, type Notice } from "./catalog.ts";
import { SrdTarget } from "./efa/server.ts";
import * as format from "./format.ts";
import type { Publication, PublishOptions } from "./publication.ts";
import type { Rail } from "./rails.ts";
import { type MemorySource, Registration } from "./registration.ts";
import { advertise } from "./routes.ts";
import { ServerRail } from "./server-rail.ts";

/** Options of {@link listenTransfer}. With `hostname`, `device` or `family`, every rail keeps to it. */
export interface ListenTransferOptions extends Omit<Binding, "reusePort">, TransportOptions {
  /** What a client must know. Without it, `allow` must say who may connect. */
  secret?: string;
  /** The InfiniBand service level, from 0 to 15, in place of the one that the route has. */
  serviceLevel?: number;
  /** Only these cards take rails. */
  devices?: readonly string[];
  /**
   * Hears of each client's rail that comes up or goes down, with no `error` if the client has shut down. Its
   * `remoteAddr` is that of its notices and requests.
   */
  onRail?: (rail: Omit<Rail, "bytes">) => void;
  /** The rails of all clients together. Further ones are refused. The default is 4,096. */
  maxRails?: number;
  /** Replies to `peer.request` with up to 4,096 bytes. What it throws goes to `onError`, and the client gets `EREMOTE`. */
  onRequest?: (request: Omit<Notice, "name">) => ArrayBufferView | Promise<ArrayBufferView>;
}

// A shared port would deal the two connections of a rail to different servers.
const { reusePort: _, ...OWN_PORT } = BINDING;
const OPTIONS = {
  ...OWN_PORT,
  transport,
  secret,
  serviceLevel: is.optional(is.integer(0, 15)),
  devices,
  onRail: is.optional(is.callback<ListenTransferOptions["onRail"]>()),
  maxRails: is.optional(is.integer(1), 4096),
  onRequest: is.optional(is.callback<ListenTransferOptions["onRequest"]>()),
} satisfies is.ShapeOf<ListenTransferOptions>;
const PUBLISH = { ...PLACEMENT, write: is.optional(is.boolean, false) } satisfies is.ShapeOf<PublishOptions>;

function keepUntilSettled<T>(pending: Set<Promise<T>>, promise: Promise<T>): Promise<T> {
  pending.add(promise);
  promise.then(() => pending.delete(promise));
  return promise;
}

/** Serves published memory on every card. It keeps the process alive until it closes. */
export class TransferServer extends Closable {
  /** The address that it listens on. */
  readonly addr: IpAddress;
  readonly #id = format.newId();
  readonly #options: is.Checked<typeof OPTIONS>;
  readonly #listener: SocketListener<true>;
  readonly #efaCards: string[];
  /** Whether it listens through the connection manager. */
  readonly #takesRc: boolean;
  readonly #cards = new Cards();
  readonly #catalog = new Catalog();
  readonly #rails = new Map<string, ServerRail>();
  readonly #leaving = new Set<Promise<void>>();
  readonly #replies = new Set<Promise<object>>();
  #hasPublished = false;

  /** @internal */
  constructor(given: ListenTransferOptions) {
    super();
    const options = is.readOptions("listenTransfer", OPTIONS, given);
    if (options.secret === undefined && options.allow === undefined) {
      throw new TypeError(
        "listenTransfer needs a secret or an allow, since no firewall sees RDMA. To serve anybody, give allow: () => true",
      );
    }
    this.#options = options;
    this.#efaCards = this.#findEfaCards();
    const admission = new Admission(options, {
      cards: this.#cards,
      efaCards: this.#efaCards,
      rails: this.#rails,
      serve: (entrant) => this.#serve(entrant),
    });
    try {
      this.#listener = listenOver(this.#efaCards.length > 0 ? { ...options, transport: "tcp" } : options, {
        rdma: (...args) => admission.overRdma(...args),
        tcp: (...args) => admission.overTcp(...args),
        drop: ignore,
        defaults: { serviceLevel: options.serviceLevel },
        greets: true,
      });
    } catch (error) {
      this.#cards.close();
      throw error;
    }
    this.addr = this.#listener.addr;
    this.#takesRc = this.#listener.connectionManagerFd >= 0;
    this.#listen();
  }

  /** Whether it still listens: it has not been shut down or closed, and the card that it was bound to is not gone. */
  get isOpen(): boolean {
    return this.#listener.isOpen;
  }

  /** Registers memory with each card that can be a rail and takes it, and lets every client that is admitted open it by this name. */
  publish(name: string, memory: MemorySource, options?: PublishOptions): Publication {
    const { write, ...rest } = is.readOptions("publish", PUBLISH, options);
    if (!this.isOpen) throw new TypeError("This server is closed");
    if (!this.#hasPublished) this.#openCards();
    const access = { ...rest, remoteRead: true, remoteWrite: write, localWrite: write };
    const register = (): Registration => {
      const registration = new Registration(memory, access);
      const { domains } = this.#cards;
      const hasOnlyTcp = domains.length === 0 && this.#options.transport !== "rdma";
      return hasOnlyTcp ? registration.requireBytes() : registration.pin(domains);
    };
    const publication = this.#catalog.publish(format.checkName(name), write, register);
    this.#hasPublished = true;
    return publication;
  }

  /** The notices one by one, until the server closes. While 1,024 wait here, writes with another wait too. */
  notices(options: WaitOptions = {}): AsyncIterableIterator<Notice> {
    return this.#catalog.notices.iterate(options.signal);
  }

  /** Frees the port, withdraws every name so that calls under way can finish, and then closes. */
  async shutdown(options?: ShutdownOptions): Promise<void> {
    await drainAndClose(this, options, {
      drain: () => {
        this.#listener.close();
        const recalls = this.#catalog.byId.values().map((publication) => publication.recall());
        return Promise.all([...recalls, ...this.#replies]);
      },
    });
    await Promise.all(this.#leaving);
  }

  /** Frees the port and cuts every rail at once. Notices that have come can still be read. */
  close(): void {
    this.#catalog.notices.end();
    this.#listener.close();
    for (const rail of this.#rails.values()) rail.close();
    for (const publication of this.#catalog.byId.values()) publication.close();
    this.#cards.close();
  }

  #findEfaCards(): string[] {
    const options = this.#options;
    if (options.transport === "tcp") return [];
    checkDevices(options.devices);
    try {
      return efaCards(options, this.#cards);
    } catch (error) {
      this.#cards.close();
      if (options.transport === "auto") return [];
      throw error;
    }
  }

  /** Each connection is served by the time it comes here, so this waits for the listener's end. */
  async #listen(): Promise<void> {
    try {
      for await (const _ of this.#listener);
    } catch (error) {
      this.#catalog.notices.end(error);
      this.close();
    }
  }

  /** The addresses of the cards that the listener is on. */
  #ownAddresses(): HostAddress[] {
    if (!this.#takesRc) return [];
    const { hostname, family } = this.#options;
    const bound = hostname === undefined ? undefined : this.addr;
    const all = recentAddresses().filter((each) =>
      mayUse(each.device, this.#options) &&
      each.family === (family ?? (bound?.hostname === "0.0.0.0" ? "ipv4" : each.family))
    );
    const only = bound && findAddress(bound.hostname, all);
    return only === undefined ? all : [only];
  }

  /** Opens the cards that are advertised. Any other gets its domain with its first rail. */
  #openCards(): void {
    const own = this.#ownAddresses();
    const routable = own.filter(({ linkLocal }) => !linkLocal);
    for (const { device } of routable.length > 0 ? routable : own) this.#cards.domain(device);
    for (const device of this.#efaCards) this.#cards.domain(device);
  }

  #serve({ id, control, transport, device }: Entrant): void {
    const { localAddr, remoteAddr } = control as { localAddr: IpAddress; remoteAddr: IpAddress };
    const report = { transport, device, localAddr, remoteAddr };
    const tell = (state: Pick<Rail, "up" | "error">): void =>
      queueMicrotask(() => this.isOpen && this.#options.onRail?.({ ...report, ...state }));
    tell({ up: true });
    const rail: ServerRail = new ServerRail(control, device, (gone, cause) => {
      const error = cause instanceof RdmaError ? cause : control.closeInfo?.error ?? peerGone();
      if (error.code === "EPROTO") isolate(() => this.#options.onError?.(error, remoteAddr));
      tell(rail.isLeaving ? { up: false } : { up: false, error });
      this.#rails.delete(id);
      keepUntilSettled(this.#leaving, gone);
    });
    this.#rails.set(id, rail);
    rail.serve((request, body) => this.#answer(rail, request, body))
      .then(() => rail.close(), (error) => rail.close(error));
  }

  async #reply(request: Omit<Notice, "name">): Promise<format.Answer<"request"> | format.Refusal> {
    const { onRequest, onError = console.error } = this.#options;
    if (onRequest === undefined) return { code: "ENOSYS", reason: "the server has no onRequest" };
    try {
      return { bytes: format.checkBody("reply", await onRequest(request)) };
    } catch (error) {
      isolate(() => onError(error as Error, request.remoteAddr));
      return { code: "EREMOTE", reason: "the server's onRequest has thrown" };
    }
  }

  #attach(rail: ServerRail, client: format.SrdAddress): format.SrdAddress | format.Refusal {
    if (!this.#efaCards.includes(rail.device) || !rail.expects(rail.remoteAddr)) return format.NO_EFA;
    try {
      const target = new SrdTarget(this.#cards.domain(rail.device), client, rail.loans);
      rail.attach(() => target);
      return target.address;
    } catch (error) {
      const { code, message } = toFailure(error);
      return { code, reason: message };
    }
  }

  #answer(rail: ServerRail, request: format.Request | undefined, bytes: Notice["bytes"]): object {
    switch (request?.type) {
      case "hello":
        return { server: this.#id, addresses: advertise(this.#ownAddresses()) };
      case "attach":
        return this.#attach(rail, request);
      case "open":
        return this.isOpen ? this.#catalog.open(request.name) : format.SHUTTING_DOWN;
      case "key":
        return this.#catalog.lend(request.publication, rail);
      case "notice":
        return this.#catalog.takeNotice(request, { bytes, remoteAddr: rail.remoteAddr });
      case "request":
        return keepUntilSettled(this.#replies, this.#reply({ bytes, remoteAddr: rail.remoteAddr }));
      case "release":
        for (const publication of request.publications.flatMap((id) => this.#catalog.byId.get(id) ?? [])) {
          rail.loans.assertUnused(publication);
          publication.takeBack(rail);
        }
        return {};
      case "recalled":
        rail.sendRecalls();
        return {};
      case "leave":
        rail.isLeaving = true;
        return {};
      case "fence":
        this.#rails.get(request.rail)?.close();
        return {};
      default:
        return { code: "ENOSYS", reason: "the server does not know this request" };
    }
  }
}

/**
 * Listens on every card for clients of `connectTransfer`. It needs a `secret`, an `allow`, or both.
 *
 * @example
 * ```ts
 * import { allocateMemory } from "rdmakit";
 * import { listenTransfer } from "rdmakit/transfer";
 *
 * await using server = listenTransfer({ port: 7001, secret: process.env.RDMAKIT_SECRET });
 * await using published = server.publish("kv", allocateMemory(1 << 20), { write: true });
 * for await (const { name, bytes } of server.notices()) console.log(name, bytes);
 * ```
 */
export function listenTransfer(options: ListenTransferOptions): TransferServer {
  return new TransferServer(options);
}
