// The options that every call has which connects or listens, at this level and in each protocol.
import type { IpAddress } from "../cm/address.ts";
import type { WaitOptions } from "../util/abort.ts";
import { MAX_DELAY } from "../util/deadline.ts";
import {
  boolean,
  callback,
  type Check,
  instance,
  integer,
  oneOf,
  optional,
  type ShapeOf,
  text,
  where,
} from "../util/options.ts";

/** What either end chooses about the way to its peer. */
export interface PathOptions {
  /** Uses only addresses of this IP version. */
  family?: IpAddress["family"];
  /** Uses only this card, such as `"mlx5_1"`. By default the host's routes decide, and a listener takes every card. */
  device?: string;
  /** The IP type-of-service byte, which picks the traffic class. */
  tos?: number;
  /** It resends after 4.096 microseconds times 2 to this power, and gives up after 8 tries. The default, 17, is 0.5 s. */
  ackTimeout?: number;
  /**
   * Probes the peer after this many idle milliseconds, or 5,000 with true, so that a dead host is noticed. By default
   * the accepting end does.
   */
  keepAlive?: boolean | number;
  /** The milliseconds that setting a connection up may take. The default is 10,000. */
  timeout?: number;
}

/** Whom to connect to, and how. */
export interface Target extends PathOptions, WaitOptions {
  /** The name or address of the peer's RDMA interface. */
  hostname: string;
  /** The port that the peer listens on. */
  port: number;
  /** The local address to start from, which picks the card. */
  localAddress?: string;
}

/** Where to listen, and for whom. */
export interface Binding extends PathOptions {
  /** The port, which is apart from TCP's except on iWARP. 0 picks a free one, which `addr` then has. */
  port: number;
  /** The local address. The default is every IPv4 and IPv6 address of every card. */
  hostname?: string;
  /** Shares the port with this process's other listeners that say so, in any Worker. They take turns at connections. */
  reusePort?: boolean;
  /** The connections that may wait to be accepted, each with its buffers. Further ones are refused. The default is 128. */
  backlog?: number;
  /** Says whether a peer may connect, before anything is allocated for it. One that may not gets `EACCES`. */
  allow?: (remoteAddr: IpAddress) => boolean;
  /**
   * Hears of each peer that could not be connected, while the listener goes on. Without this, a fault of this host,
   * such as running out of locked memory, gives one process warning.
   */
  onError?: (error: Error, remoteAddr: IpAddress) => void;
}

/** @internal The milliseconds between probes, or 0 for none. */
export const keepAlive: Check<number> = (value, name) =>
  typeof value === "boolean" ? Number(value) * 5000 : integer(0, MAX_DELAY)(value, name);

/** @internal */
export const PATH = {
  family: optional(oneOf("ipv4", "ipv6")),
  device: optional(where<string>('a name such as "mlx5_0"', (value) => typeof value === "string")),
  tos: optional(integer(0, 255)),
  ackTimeout: optional(integer(0, 31), 17),
  timeout: optional(integer(1, MAX_DELAY), 10_000),
};

/** @internal Connections take InfiniBand's own addresses too. */
export const anyFamily = optional(oneOf("ipv4", "ipv6", "ib"));

/** @internal */
export const TARGET = {
  ...PATH,
  hostname: text(),
  port: integer(1, 0xffff),
  localAddress: optional(text()),
  keepAlive: optional(keepAlive, 0),
  signal: optional(instance(AbortSignal)),
} satisfies ShapeOf<Target>;

/** @internal */
export const BINDING = {
  ...PATH,
  port: integer(0, 0xffff),
  hostname: optional(text()),
  // Otherwise a client whose host has died would keep its share of the locked memory for ever.
  keepAlive: optional(keepAlive, 5000),
  reusePort: optional(boolean, false),
  backlog: optional(integer(1, 2 ** 31 - 1), 128),
  allow: optional(callback<NonNullable<Binding["allow"]>>()),
  onError: optional(callback<NonNullable<Binding["onError"]>>()),
} satisfies ShapeOf<Binding>;
