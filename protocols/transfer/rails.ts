// A client's rails: finding them, dialling them, and dialling again when one has failed.
import type { IpAddress } from "../../cm/mod.ts";
import { onAbort, unlessAborted } from "../../util/abort.ts";
import { peerGone, type RdmaError, toFailure } from "../../util/error.ts";
import { findAddress, hostAddresses } from "../../verbs/mod.ts";
import { Cards } from "./cards.ts";
import { type Answer, type Fields, type Refusal, type RequestType, transferError } from "./format.ts";
import { type DialOptions, dialRail, type RailConnection } from "./rail-connection.ts";
import { planRoutes, type Route } from "./routes.ts";

/** One way to the server, through one of this host's cards. */
export interface Rail {
  /** The local card, such as `"mlx5_1"`. */
  device: string;
  /** This end's address. Its port is 0 until the rail has been up. */
  localAddr: IpAddress;
  /** The server's address. */
  remoteAddr: IpAddress;
  /** Whether it is connected. One that is not is tried again in the background. */
  up: boolean;
  /** The bytes that it has moved, in both directions. */
  bytes: number;
  /** Why it is down. */
  error?: RdmaError;
}

/** @internal A rail through all of its lives. */
export interface RailState {
  readonly report: Omit<Rail, "up">;
  readonly routes: Partial<DialOptions>[];
  /** It is dropped unless its first attempt succeeds. */
  guessed: boolean;
  /** It has led to the server before, so another server at its end is that one restarted. */
  proven: boolean;
  connection?: RailConnection;
  attempt?: Promise<void>;
  retry?: ReturnType<typeof setTimeout>;
  delay: number;
}

/** @internal */
export interface RailListener {
  onUp(connection: RailConnection, report: RailState["report"]): void;
  /** Its queue pairs are destroyed. */
  onDown(connection: RailConnection, error: RdmaError): void;
}

const FIRST_RETRY_MS = 50;
const LAST_RETRY_MS = 5000;
/** How long connecting waits for the rails after the first. Slower ones join later. */
const OTHER_RAILS_MS = 3000;

function ipAddress(hostname: string, port: number): IpAddress {
  return { family: hostname.includes(":") ? "ipv6" : "ipv4", hostname, port };
}

/** @internal */
export class Rails {
  readonly cards: Cards = new Cards();
  /** The connections that are up. The one that last moved data is the likeliest to carry a request. */
  connections: RailConnection[] = [];
  liveliest: RailConnection | undefined;
  declare listener: RailListener;
  readonly #options: DialOptions;
  readonly #closing = new AbortController();
  #rails: RailState[] = [];
  #server: string | undefined;
  #reviving: Promise<void> | undefined;

  constructor(options: DialOptions) {
    this.#options = options;
  }

  get reports(): Rail[] {
    return this.#rails.filter(({ guessed }) => !guessed)
      .map(({ report, connection }) => ({ ...report, up: connection !== undefined }));
  }

  /** How many rails may fail under one call, with nothing gained in between, before the call does. */
  get patience(): number {
    return 2 * this.#rails.length + 4;
  }

  /** Dials the first rail, and then `given` or else those that it finds. */
  async start(given: readonly Route[] | undefined): Promise<void> {
    const { hostname, family, localAddress, device, signal } = this.#options;
    const first = this.#add([{ hostname, family, localAddress, device }], { proven: true });
    const unlisten = onAbort(signal, (reason) => this.close(reason));
    let timer: ReturnType<typeof setTimeout> | undefined;
    try {
      const connection = await this.#open(first.routes[0]);
      this.#adopt(first, connection);
      for (const route of given ?? []) this.#add([route], { proven: true });
      if (given === undefined) this.#discover(first, connection);
      const attempts = this.#rails.map((rail) => ({ guessed: rail.guessed, done: this.#dial(rail) }));
      await new Promise((resolve, reject) => {
        timer = setTimeout(resolve, OTHER_RAILS_MS);
        Promise.all(attempts.map(({ guessed, done }) => guessed || done)).then(resolve, reject);
      });
      this.#closing.signal.throwIfAborted();
    } catch (error) {
      this.close(error);
      throw error;
    } finally {
      clearTimeout(timer);
      unlisten();
    }
  }

  /** Dials every rail now, and resolves when one is up. */
  revive(): Promise<void> {
    const dial = async (rail: RailState): Promise<void> => {
      // An attempt that began earlier may fail for a reason that has passed.
      if (rail.attempt !== undefined) await rail.attempt;
      await this.#dial(rail);
      if (this.connections.length === 0) throw rail.report.error;
    };
    return this.#reviving ??= Promise.any(this.#rails.map(dial)).catch(({ errors }) => {
      this.#closing.signal.throwIfAborted();
      const cause = toFailure(errors[0] ?? peerGone());
      throw transferError(cause.code, `Every rail to the server is down. ${cause.message}`, cause);
    }).finally(() => this.#reviving = undefined);
  }

  /** Asks on one rail after another until the server answers, so the request must be safe to repeat. */
  async ask<T extends RequestType>(
    type: T,
    fields: Omit<Fields<T>, "tag">,
    { body, signal }: { body?: Uint8Array; signal?: AbortSignal } = {},
  ): Promise<Answer<T> | Refusal> {
    for (let tries = 1;; tries++) {
      this.#closing.signal.throwIfAborted();
      if (this.connections.length === 0) await unlessAborted(signal, () => this.revive());
      const connection = this.liveliest ?? this.connections[0];
      const answer = connection &&
        await unlessAborted(signal, () => connection.control.ask(type, fields, body));
      if (answer) return answer;
      const error = connection?.control.connection.closeInfo?.error ?? peerGone();
      if (connection !== undefined) this.fail(connection, error);
      if (tries >= this.patience) throw error;
    }
  }

  fail(connection: RailConnection, reason: unknown): void {
    const rail = this.#rails.find((each) => each.connection === connection);
    if (rail === undefined) return;
    rail.connection = undefined;
    this.connections = this.connections.filter((each) => each !== connection);
    if (this.liveliest === connection) this.liveliest = undefined;
    connection.close();
    this.#retryLater(rail);
    rail.report.error = toFailure(reason);
    this.listener.onDown(connection, rail.report.error);
  }

  close(reason: unknown): void {
    this.#closing.abort(reason);
    for (const { retry } of this.#rails) clearTimeout(retry);
    for (const connection of this.connections) this.fail(connection, reason);
    this.cards.close();
  }

  #add(routes: RailState["routes"], { proven = false, guessed = false, device = "" }): RailState {
    const { hostname = "", localAddress = "" } = routes[0];
    const report = {
      device,
      localAddr: ipAddress(localAddress, 0),
      remoteAddr: ipAddress(hostname, this.#options.port),
      bytes: 0,
    };
    const rail = { report, routes, guessed, proven, delay: FIRST_RETRY_MS };
    this.#rails.push(rail);
    return rail;
  }

  #discover(first: RailState, { hello, localAddr, remoteAddr }: RailConnection): void {
    const { device, family } = this.#options;
    const own = hostAddresses().filter((each) =>
      each.device === (device ?? each.device) && each.family === (family ?? each.family)
    );
    const { fallbacks, others } = planRoutes(own, hello.addresses, {
      local: findAddress(localAddr.hostname, own),
      device: first.report.device,
      remote: remoteAddr.hostname,
    });
    first.routes.push(...fallbacks);
    for (const { routes, ...traits } of others) this.#add(routes, traits);
  }

  #open(route: Partial<DialOptions>): Promise<RailConnection> {
    const blank = { family: undefined, localAddress: undefined, device: undefined };
    return dialRail({ ...this.#options, ...blank, ...route, signal: this.#closing.signal }, this.cards);
  }

  /** It never rejects: the rail's report says how it went. */
  #dial(rail: RailState): Promise<void> {
    if (rail.connection !== undefined) return Promise.resolve();
    clearTimeout(rail.retry);
    return rail.attempt ??= this.#tryRoutes(rail).then(() => {
      rail.attempt = undefined;
      if (rail.guessed) this.#rails = this.#rails.filter((each) => each !== rail);
      else if (rail.connection === undefined) this.#retryLater(rail);
    });
  }

  async #tryRoutes(rail: RailState): Promise<void> {
    for (const route of rail.routes) {
      try {
        return this.#adopt(rail, await this.#open(route), route === rail.routes[0]);
      } catch (error) {
        if (route === rail.routes[0]) rail.report.error = toFailure(error);
      }
    }
  }

  #adopt(rail: RailState, connection: RailConnection, usualRoute = true): void {
    const { server } = connection.hello;
    const { report } = rail;
    try {
      this.#closing.signal.throwIfAborted();
      // Two networks may use the same private addresses.
      if (
        server !== this.#server &&
        !(usualRoute && rail.proven && (rail === this.#rails[0] || !this.connections[0]))
      ) {
        throw transferError("EXDEV", `${connection.remoteAddr.hostname} leads to another server`);
      }
      this.listener.onUp(connection, report);
    } catch (error) {
      connection.close();
      throw error;
    }
    const outdated = server === this.#server ? [] : this.connections;
    this.#server = server;
    Object.assign(rail, { connection, guessed: false, proven: rail.proven || usualRoute });
    const { device, localAddr, remoteAddr } = connection;
    Object.assign(report, { device, localAddr, remoteAddr });
    delete report.error;
    this.connections = [...this.connections, connection];
    // A rail that fails as soon as it is up goes on backing off.
    rail.retry = setTimeout(() => rail.delay = FIRST_RETRY_MS, LAST_RETRY_MS).unref();
    connection.control.connection.closed.then(({ error }) => this.fail(connection, error ?? peerGone()));
    for (const old of outdated) this.fail(old, peerGone());
  }

  #retryLater(rail: RailState): void {
    clearTimeout(rail.retry);
    if (this.#closing.signal.aborted) return;
    // At random, so that the clients of a restarted server do not all come at once.
    rail.retry = setTimeout(() => this.#dial(rail), rail.delay * (0.5 + Math.random() / 2)).unref();
    rail.delay = Math.min(2 * rail.delay, LAST_RETRY_MS);
  }
}
