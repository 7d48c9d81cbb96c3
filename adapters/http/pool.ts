// The connections of `fetch`. A connection costs as much to open as a hundred requests, and holds locked memory, so a
// burst shares a few, and more are opened only for requests that have waited.
import { clearInterval, setInterval } from "node:timers";
import { abortable } from "../../util/abort.ts";
import { RdmaError } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import type { Waiter } from "../../util/waiter.ts";
import type { AnySocket } from "../net/transport.ts";
import { ClientConnection, failure } from "./client-connection.ts";

/** The connections to a server that are opened without a wait, and the most that are being opened at a time. */
const EAGER = 64;
const TICK_MS = 100;
/** A request has waited, or a server has stalled, after this many ticks. */
const WAIT_TICKS = 2;
/** What a tick adds to the connections of a server that answers. */
const GROWTH = 1 / 8;
/** Dials slow a busy process, which would cause more. So growth then rests this many times as long as they took. */
const REST = 3;
/** A request that finds no memory fails once no connection has come free for this long. */
const PATIENCE_TICKS = 600;
const SHORTAGES = ["ENOMEM", "EMFILE", "ENFILE", "ENOBUFS"];

/** @internal What a pool is told by its agent. */
export interface PoolSettings {
  /** These two are read at each use. */
  limits: { maxSockets: number; maxTotalSockets: number };
  maxIdle: number;
  idleTimeout: number;
  dial(url: URL, signal: AbortSignal | undefined): Promise<AnySocket>;
}

interface Ticket extends Waiter<ClientConnection> {
  signal: AbortSignal | undefined;
  /** The tick at which it came. */
  since: number;
  queued: boolean;
}

/** The connections to one server. */
interface Origin {
  url: URL;
  /** The one that was used last is at the end. */
  idle: ClientConnection[];
  waiting: Fifo<Ticket>;
  /** Its connections, from the start of a dial to the end of a close. */
  count: number;
  dials: number;
  /** The dials that may be under way. A shortage takes it to 0, and it doubles with each success. */
  dialLimit: number;
  /** The connections that it may have in this tick. */
  limit: number;
  /** The tick at which a connection last came free, or one of the first was opened. */
  movedAt: number;
  /** When the dials that are under way began, and until when it then rests, in milliseconds. */
  dialsSince: number;
  restsUntil: number;
}

/** @internal */
export class Pool {
  readonly #settings: PoolSettings;
  readonly #origins = new Map<string, Origin>();
  readonly #connections = new Set<ClientConnection>();
  #count = 0;
  #timer: ReturnType<typeof setInterval> | undefined;
  #ticks = 0;
  #freedAt = 0;

  constructor(settings: PoolSettings) {
    this.#settings = settings;
  }

  /** A connection that is the caller's for one request. */
  take(url: URL, signal: AbortSignal | undefined): ClientConnection | Promise<ClientConnection> {
    const { host } = url;
    const origin = this.#origins.get(host) ?? this.#newOrigin(url);
    return origin.idle.pop() ?? abortable(signal, (resolve, reject) => {
      const ticket = { resolve, reject, signal, since: this.#ticks, queued: true };
      this.#origins.set(host, origin);
      origin.waiting.push(ticket);
      this.#review(origin);
      return () => ticket.queued && origin.waiting.remove(ticket);
    });
  }

  /** Closes every connection that is open. */
  destroy(): void {
    for (const connection of this.#connections) connection.end();
  }

  #newOrigin(url: URL): Origin {
    const pace = { dialLimit: EAGER, limit: EAGER, movedAt: this.#ticks, dialsSince: 0, restsUntil: 0 };
    return { url, idle: [], waiting: new Fifo(), count: 0, dials: 0, ...pace };
  }

  #next(origin: Origin): Ticket {
    const ticket = origin.waiting.shift() as Ticket;
    ticket.queued = false;
    return ticket;
  }

  #review(origin: Origin): void {
    const { maxSockets, maxTotalSockets } = this.#settings.limits;
    const { waiting } = origin;
    while (waiting.first !== undefined && origin.dials < origin.dialLimit && origin.count < maxSockets) {
      if (origin.count >= (this.#ticks - waiting.first.since < WAIT_TICKS ? EAGER : origin.limit)) break;
      if (this.#count >= maxTotalSockets) {
        this.#closeAnIdleOne(origin);
        break;
      }
      this.#dial(origin, this.#next(origin));
    }
    if (waiting.length > 0 && this.#timer === undefined) {
      this.#freedAt = this.#ticks;
      this.#timer = setInterval(() => this.#tick(), TICK_MS);
    }
    if (waiting.length === 0 && origin.count === 0) this.#origins.delete(origin.url.host);
  }

  /** Lets each server that has requests waiting try a dial. */
  #reviewAll(): void {
    for (const origin of this.#origins.values()) {
      origin.dialLimit ||= 1;
      this.#review(origin);
    }
  }

  #tick(): void {
    this.#ticks++;
    for (const origin of this.#origins.values()) {
      const hasStalled = this.#ticks - origin.movedAt >= WAIT_TICKS;
      const growth = origin.dials === 0 && performance.now() >= origin.restsUntil ? GROWTH : 0;
      origin.limit = hasStalled ? Infinity : Math.max(EAGER, origin.count * (1 + growth));
    }
    this.#reviewAll();
    for (const { waiting, dials } of this.#origins.values()) if (waiting.length + dials > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Makes room for a connection to `needy`. */
  #closeAnIdleOne(needy: Origin): void {
    for (const origin of this.#origins.values()) {
      if (origin !== needy && origin.idle.length > 0) return origin.idle[0].end();
    }
  }

  async #dial(origin: Origin, ticket: Ticket): Promise<void> {
    const alone = origin.dialLimit === 1;
    this.#count++;
    origin.count++;
    if (origin.dials++ === 0) origin.dialsSince = performance.now();
    try {
      const socket = await this.#settings.dial(origin.url, ticket.signal);
      const connection = new ClientConnection(socket, {
        idleTimeout: this.#settings.idleTimeout,
        onFree: (connection) => this.#onFree(origin, connection),
        onEnd: (connection, closed) => this.#onEnd(origin, connection, closed),
      });
      this.#connections.add(connection);
      if (origin.count <= EAGER) origin.movedAt = this.#ticks;
      origin.dialLimit = Math.min(EAGER, 2 * origin.dialLimit);
      if (ticket.signal?.aborted) connection.end();
      else ticket.resolve(connection);
    } catch (error) {
      this.#count--;
      origin.count--;
      if (!ticket.signal?.aborted && this.#mayPass(origin, error, alone)) this.#requeue(origin, ticket);
      else {
        ticket.reject(failure(error));
        origin.dialLimit ||= 1;
      }
    }
    origin.dials--;
    origin.restsUntil = performance.now() + REST * (performance.now() - origin.dialsSince);
    this.#review(origin);
  }

  /** Whether a dial has failed for want of something that other connections, or other dials, have. */
  #mayPass(origin: Origin, error: unknown, alone: boolean): boolean {
    if (!(error instanceof RdmaError)) return false;
    if (this.#timer !== undefined && this.#ticks - this.#freedAt >= PATIENCE_TICKS) return false;
    if (SHORTAGES.includes(error.code)) {
      this.#closeAnIdleOne(origin);
      return this.#count > 0 || !alone;
    }
    // A server that is short of memory rejects the request. Where nobody listens, there is no such data.
    return error.code === "ECONNREFUSED" && error.privateData !== undefined && (origin.count > 0 || !alone);
  }

  #requeue(origin: Origin, ticket: Ticket): void {
    const idle = origin.idle.pop();
    // With no connection to wait for, one request tries again at once.
    origin.dialLimit = this.#count > 0 ? 0 : 1;
    if (idle !== undefined) return ticket.resolve(idle);
    ticket.queued = true;
    origin.waiting.push(ticket);
  }

  #onFree(origin: Origin, connection: ClientConnection): void {
    this.#freedAt = origin.movedAt = this.#ticks;
    if (origin.limit === Infinity) origin.limit = Math.max(EAGER, origin.count);
    if (origin.waiting.length > 0) this.#next(origin).resolve(connection);
    else if (origin.idle.length < this.#settings.maxIdle) origin.idle.push(connection);
    else connection.end();
  }

  async #onEnd(origin: Origin, connection: ClientConnection, closed: Promise<void>): Promise<void> {
    const index = origin.idle.indexOf(connection);
    if (index >= 0) origin.idle.splice(index, 1);
    this.#connections.delete(connection);
    await closed;
    this.#freedAt = this.#ticks;
    this.#count--;
    origin.count--;
    if (this.#timer === undefined) this.#review(origin);
    else this.#reviewAll();
  }
}
