// A client's rails: finding them, dialling them, and dialling again when one has failed.
import type { IpAddress } from "../../cm/mod.ts";
import { onAbort, unlessAborted } from "../../util/abort.ts";
import { peerGone, type RdmaError, toFailure } from "../../util/error.ts";
import { findAddress, listDevices, type ProtectionDomain } from "../../verbs/mod.ts";
import { ipAddress } from "../kit/tcp.ts";
import { dialOver, type TransportName, type TransportOptions } from "../kit/transport.ts";
import { checkDevices, efaCards, leftOut, mayUse, PeerCards, recentAddresses } from "./cards.ts";
import { overEfa } from "./efa/client.ts";
import { type Answer, type Fields, type Refusal, type RequestType, transferError } from "./format.ts";
import { type DialOptions, dialRail, type RailConnection, type Way } from "./rail-connection.ts";
import { openRc } from "./rc.ts";
import { planRoutes, type Route } from "./routes.ts";
import { openTcp } from "./tcp/dial.ts";

/** One way to the server through one of this host's cards or over TCP, or a card that has none. */
export interface Rail {
  /** What moves its data. */
  transport: TransportName;
  /** The local card, such as `"mlx5_1"`. Over TCP it is empty. */
  device: string;
  /** This end's address. Its port is 0 until the rail has been up. */
  localAddr: IpAddress;
  /** The server's address. For a card that is not used, both hostnames are empty. */
  remoteAddr: IpAddress;
  /** Whether it is connected. One that is not is tried again in the background, if it has addresses. */
  up: boolean;
  /** The bytes that it has moved, in both directions. */
  bytes: number;
  /** Why it is down, or why the card is not used. */
  error?: RdmaError;
}

/** @internal */
export interface RailsOptions extends DialOptions, Required<TransportOptions> {
  rails?: readonly Route[];
  devices?: readonly string[];
  onRail?: (rail: Rail) => void;
}

/** A rail through all of its lives. */
interface RailState {
  readonly report: Rail;
  readonly routes: Partial<DialOptions>[];
  /** The route that the user gave, or else the first that worked. Another server at its end is this one restarted. */
  proven: Partial<DialOptions> | undefined;
  /** Nothing says that it can work, so no call waits for it. */
  guessed: boolean;
  connection?: RailConnection;
  attempt?: Promise<void>;
  retry?: ReturnType<typeof setTimeout>;
  delay: number;
}

/** @internal */
export interface RailListener {
  onUp(connection: RailConnection, report: Rail): void;
  /** Its queue pairs are destroyed. */
  onDown(connection: RailConnection, error: RdmaError): void;
}

const FIRST_RETRY_MS = 50;
const LAST_RETRY_MS = 5000;
/** How long connecting waits for the rails after the first. Slower ones join later. */
const OTHER_RAILS_MS = 3000;
/** A server whose program is busy holds a shutdown up for no longer. */
const LEAVE_MS = 250;

function blankReport(
  { transport, device }: Pick<Rail, "transport" | "device">,
  { hostname = "", localAddress = "", port = 0 }: Partial<DialOptions>,
): Rail {
  return {
    transport,
    device,
    localAddr: ipAddress(localAddress, 0),
    remoteAddr: ipAddress(hostname, port),
    up: false,
    bytes: 0,
  };
}

function within(milliseconds: number, work: Promise<unknown>[]): Promise<unknown> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds);
    Promise.all(work).then(resolve).then(() => clearTimeout(timer));
  });
}

/** @internal */
export class Rails {
  readonly cards: PeerCards = new PeerCards();
  connections: RailConnection[] = [];
  /** The one that last moved data is the likeliest to carry a request. */
  liveliest: RailConnection | undefined;
  /** That of every rail, once the first has been up. */
  transport: TransportName = "rdma";
  declare listener: RailListener;
  readonly #options: RailsOptions;
  readonly #dialled: Partial<DialOptions>;
  readonly #closing = new AbortController();
  readonly #rails: RailState[] = [];
  /** Each card, with the reason that holds if it has no rail. */
  #unused: Rail[] = [];
  #onRail: RailsOptions["onRail"];
  #server: string | undefined;
  #way: Way = openRc;
  #efaCards: string[] = [];
  #reviving: Promise<void> | undefined;

  constructor(options: RailsOptions) {
    const { hostname, family, localAddress, device } = options;
    this.#options = options;
    this.#dialled = { hostname, family, localAddress, device };
  }

  get reports(): Rail[] {
    const unused = this.#unused.filter(({ device }) => !this.#hasRailOn(device));
    return [...this.#rails.map(({ report }) => report), ...unused].map((report) => ({ ...report }));
  }

  /** The domains in which rails have been up. */
  get domains(): ProtectionDomain[] {
    return this.cards.domains.filter(({ device }) => this.#hasRailOn(device.name));
  }

  /** How many rails may fail under one call, with nothing gained in between, before the call does. */
  get patience(): number {
    return 2 * this.#rails.length + 4;
  }

  /** Dials the first rail, and then those that were given or else those that it finds. */
  async start(): Promise<void> {
    const { rails: given, signal, onRail } = this.#options;
    const unlisten = onAbort(signal, (reason) => this.close(reason));
    try {
      const began = performance.now();
      const connection = await this.#openFirst();
      // A guess that is right takes about as long as the first rail did.
      const guessesMs = Math.min(OTHER_RAILS_MS, FIRST_RETRY_MS + 4 * (performance.now() - began));
      this.#way = connection.way;
      this.transport = connection.transport;
      const first = this.#add([this.#dialled], { proven: true });
      this.#adopt(first, connection, this.#dialled);
      for (const route of given ?? []) this.#add([route], { proven: true });
      if (this.transport === "rdma") this.#useCards(first, connection);
      const guesses = this.#rails.filter(({ guessed }) => guessed).map((rail) => this.#dial(rail));
      await Promise.all([within(guessesMs, guesses), within(OTHER_RAILS_MS, this.#dialLikely())]);
      if (this.connections.length === 0) await this.revive();
      this.#closing.signal.throwIfAborted();
      this.#onRail = onRail;
    } catch (error) {
      this.close(error);
      throw error;
    } finally {
      unlisten();
    }
  }

  /** Dials every rail that is down, and resolves when each has had its answer. */
  redial(): Promise<unknown> {
    return Promise.all(this.#dialLikely());
  }

  /** Dials every rail now, and resolves when one is up. */
  revive(): Promise<void> {
    const dial = async (rail: RailState): Promise<void> => {
      // An attempt that began earlier may fail for a reason that has passed.
      if (rail.attempt !== undefined) await rail.attempt;
      await this.#dial(rail);
      if (this.connections.length === 0) throw rail.report.error;
    };
    const likely = this.#rails.filter(({ guessed }) => !guessed);
    return this.#reviving ??= Promise.any((likely.length > 0 ? likely : this.#rails).map(dial)).catch(
      ({ errors }) => {
        this.#closing.signal.throwIfAborted();
        if (this.connections.length > 0) return;
        const unused = this.#unused.find(({ device }) => this.#mayUse(device)) ?? this.#unused[0];
        const cause = toFailure(errors[0] ?? unused.error);
        throw transferError(cause.code, `Every rail to the server is down. ${cause.message}`, cause);
      },
    ).finally(() => this.#reviving = undefined);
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

  /** Tells the server that the end which follows is no failure. */
  leave(): Promise<unknown> {
    return within(LEAVE_MS, this.connections.map(({ control }) => control.ask("leave", {})));
  }

  fail(connection: RailConnection, reason: unknown): void {
    const rail = this.#rails.find((each) => each.connection === connection);
    if (rail === undefined) return;
    const error = toFailure(reason);
    rail.connection = undefined;
    this.connections = this.connections.filter((each) => each !== connection);
    if (this.liveliest === connection) this.liveliest = undefined;
    connection.close();
    this.#retryLater(rail);
    this.#tell(Object.assign(rail.report, { up: false, error }));
    this.listener.onDown(connection, error);
  }

  close(reason: unknown): void {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort(reason);
    for (const { retry } of this.#rails) clearTimeout(retry);
    for (const connection of this.connections) this.fail(connection, reason);
    this.cards.close();
  }

  #hasRailOn(device: string): boolean {
    return this.#rails.some(({ report }) => report.device === device);
  }

  #mayUse(name: string): boolean {
    return this.transport === "tcp" || mayUse(name, this.#options);
  }

  #whyUnused(name: string): RdmaError {
    const { rails, family } = this.#options;
    if (!this.#mayUse(name)) return leftOut(name, "the option device or devices");
    if (rails !== undefined) return leftOut(name, "the option rails");
    const reason = recentAddresses().some(({ device, linkLocal }) => device === name && !linkLocal)
      ? `it and the server have no ${family === undefined ? "IP version" : `${family} address`} in common`
      : "it has no IP address beyond link-local ones. Give its interface one (IPoIB on InfiniBand)";
    return transferError("EADDRNOTAVAIL", `${name} is not used: ${reason}`);
  }

  #add(routes: RailState["routes"], { proven = false, guessed = false, device = "" }): RailState {
    const report = blankReport({ transport: this.transport, device }, {
      ...routes[0],
      port: this.#options.port,
    });
    const rail = { report, routes, guessed, proven: proven ? routes[0] : undefined, delay: FIRST_RETRY_MS };
    this.#rails.push(rail);
    return rail;
  }

  #useCards(first: RailState, connection: RailConnection): void {
    if (this.#options.rails === undefined) {
      if (this.#way === openRc) this.#discover(first, connection);
      const route = { ...this.#dialled, hostname: connection.remoteAddr.hostname };
      for (const device of this.#efaCards.slice(1)) {
        this.#add([{ ...route, device }], { proven: true, device });
      }
    }
    if (!this.#mayUse(connection.device)) this.#drop(first, connection);
    this.#unused = listDevices().map(({ name }) => ({
      ...blankReport({ transport: "rdma", device: name }, {}),
      error: this.#whyUnused(name),
    }));
  }

  /** The host's routes led through a card that is left out, which has served to learn the server's addresses. */
  #drop(first: RailState, connection: RailConnection): void {
    this.fail(connection, leftOut(connection.device, "the option devices"));
    clearTimeout(first.retry);
    this.#rails.shift();
  }

  #discover(first: RailState, connection: RailConnection): void {
    const { hello, device, localAddr, remoteAddr } = connection;
    const { family, localAddress } = this.#options;
    const own = recentAddresses().filter((each) =>
      this.#mayUse(each.device) && each.family === (family ?? each.family)
    );
    const { better, fallbacks, others } = planRoutes(own, hello.addresses, {
      local: findAddress(localAddr.hostname, own) ?? own.find((each) => each.device === device),
      remote: remoteAddr.hostname,
      pinned: localAddress !== undefined,
    });
    first.routes.push(...fallbacks);
    for (const { routes, ...traits } of others) this.#add(routes, traits);
    if (better === undefined) return;
    first.routes.unshift(better);
    first.proven = undefined;
    this.fail(
      connection,
      transferError("ECANCELED", "The rail is moving to the server's like-numbered port"),
    );
  }

  #openFirst(): Promise<RailConnection> {
    if (this.#options.transport !== "tcp") checkDevices(this.#options.devices);
    return dialOver({ ...this.#options, signal: this.#closing.signal }, {
      rdma: async (signal) => {
        const [efa] = this.#efaCards = efaCards(this.#options, this.cards);
        return await this.#open(this.#dialled, efa === undefined ? openRc : overEfa(efa), signal);
      },
      tcp: (signal) => this.#open(this.#dialled, openTcp, signal),
      drop: (connection) => connection.close(),
    });
  }

  #open(
    route: Partial<DialOptions>,
    way: Way = this.#way,
    signal: AbortSignal = this.#closing.signal,
  ): Promise<RailConnection> {
    const { rails: _rails, devices: _devices, onRail: _onRail, transport: _, ...options } = this.#options;
    const blank = { family: undefined, localAddress: undefined, device: undefined };
    return dialRail(way, { ...options, ...blank, ...route, signal }, this.cards);
  }

  #dialLikely(): Promise<void>[] {
    return this.#rails.filter(({ guessed }) => !guessed).map((rail) => this.#dial(rail));
  }

  /** It never rejects: the rail's report says how it went. */
  #dial(rail: RailState): Promise<void> {
    if (rail.connection !== undefined) return Promise.resolve();
    clearTimeout(rail.retry);
    rail.report.error ??= transferError("EINPROGRESS", "The rail is still being dialled");
    return rail.attempt ??= this.#tryRoutes(rail).then(() => {
      rail.attempt = undefined;
      if (rail.connection === undefined) this.#retryLater(rail);
    });
  }

  async #tryRoutes(rail: RailState): Promise<void> {
    for (const route of rail.routes) {
      try {
        return this.#adopt(rail, await this.#open(route), route);
      } catch (error) {
        if (route === rail.routes[0]) rail.report.error = toFailure(error);
      }
    }
  }

  #adopt(rail: RailState, connection: RailConnection, route: Partial<DialOptions>): void {
    const { hello: { server }, device, localAddr, remoteAddr } = connection;
    const mayBeRestarted = route === this.#dialled ||
      (route === rail.proven && this.connections.length === 0);
    try {
      this.#closing.signal.throwIfAborted();
      if (this.#server !== undefined && !this.#mayUse(device)) {
        throw leftOut(device, "the option device or devices");
      }
      // Two networks may use the same private addresses.
      if (server !== this.#server && !mayBeRestarted) {
        throw transferError("EXDEV", `${remoteAddr.hostname} leads to another server`);
      }
      this.listener.onUp(connection, rail.report);
    } catch (error) {
      connection.close();
      throw error;
    }
    const outdated = server === this.#server ? [] : this.connections;
    this.#server = server;
    Object.assign(rail, { connection, guessed: false, proven: rail.proven ?? route });
    this.connections = [...this.connections, connection];
    // A rail that fails as soon as it is up goes on backing off.
    rail.retry = setTimeout(() => rail.delay = FIRST_RETRY_MS, LAST_RETRY_MS).unref();
    connection.control.connection.closed.then(({ error }) => this.fail(connection, error ?? peerGone()));
    for (const old of outdated) this.fail(old, peerGone());
    delete rail.report.error;
    this.#tell(Object.assign(rail.report, { device, localAddr, remoteAddr, up: true }));
  }

  /** The program hears of it once the rails are in order again. */
  #tell(report: Rail): void {
    const onRail = this.#onRail;
    const rail = { ...report };
    if (onRail !== undefined) queueMicrotask(() => this.#closing.signal.aborted || onRail(rail));
  }

  #retryLater(rail: RailState): void {
    clearTimeout(rail.retry);
    if (this.#closing.signal.aborted) return;
    // At random, so that the clients of a restarted server do not all come at once.
    rail.retry = setTimeout(() => this.#dial(rail), rail.delay * (0.5 + Math.random() / 2)).unref();
    rail.delay = Math.min(2 * rail.delay, LAST_RETRY_MS);
  }
}
