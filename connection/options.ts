import { checkInstance, describe } from "../util/check.ts";
import {
  boolean,
  instance,
  integer,
  optional,
  readOptions,
  type ShapeOf,
  unchecked,
} from "../util/options.ts";
import { ProtectionDomain } from "../verbs/memory/protection-domain.ts";
import { checkBuffers, type ReceiveBuffers, ReceivePool } from "../verbs/queue-pair/receive-pool.ts";
import { keepAlive, PATH, type PathOptions } from "./target.ts";

/** The queues and buffers of a connection. */
export interface QueueOptions extends Pick<PathOptions, "keepAlive"> {
  /**
   * The buffers that messages land in, which are posted before the peer can send: 64 of 8 KiB by default. A peer's
   * message must fit in one. A pool shares its buffers among connections, and brings its protection domain with it.
   */
  receives?: ReceiveBuffers | ReceivePool;
  /** The work requests that the card has at once. Further ones wait. The default is 128. */
  sendDepth?: number;
  /** The registered bytes through which other bytes are copied. They are allocated on first use. The default is 256 KiB. */
  copyPoolSize?: number;
}

/** What both ends of a connection can choose. */
export interface ConnectionOptions extends QueueOptions, Pick<PathOptions, "ackTimeout" | "timeout"> {
  /** A protection domain to borrow instead of one of its own. Every peer of a domain can use every key in it. */
  pd?: ProtectionDomain;
  /** The reads and atomics in flight in each direction. The default is 16, and the lower offer of the two sides counts. */
  readDepth?: number;
  /** The InfiniBand service level, from 0 to 15, in place of the one that the route has. */
  serviceLevel?: number;
  /** Gives it a completion queue of its own, which `detach` and `completionFd` need. Others share one. */
  ownQueue?: boolean;
}

const BUFFERS = { count: unchecked<number | undefined>(), size: unchecked<number | undefined>() };

function receives(value: unknown): Required<ReceiveBuffers> | ReceivePool {
  if (value instanceof ReceivePool) return checkInstance<ReceivePool>("receives", value, ReceivePool);
  if (value !== undefined && typeof value !== "object") {
    throw new TypeError(`receives must be { count, size } or a receive pool, not ${describe(value)}`);
  }
  const buffers = readOptions("receives", BUFFERS, value);
  return buffers.count === 0 ? { count: 0, size: 0 } : checkBuffers(buffers, { count: 64, size: 8192 });
}

/** @internal */
export const QUEUE = {
  receives,
  sendDepth: optional(integer(1, 2 ** 24), 128),
  copyPoolSize: optional(integer(1, 2 ** 30), 256 * 1024),
  keepAlive: optional(keepAlive, 0),
} satisfies ShapeOf<QueueOptions>;

/** @internal */
export const CONNECTION = {
  ...QUEUE,
  pd: optional(instance<ProtectionDomain>(ProtectionDomain)),
  readDepth: optional(integer(0, 254), 16),
  serviceLevel: optional(integer(0, 15)),
  ownQueue: optional(boolean, false),
  ackTimeout: PATH.ackTimeout,
  timeout: PATH.timeout,
} satisfies ShapeOf<ConnectionOptions>;

/** @internal The options, checked and with their defaults. */
export interface Settings
  extends Required<Omit<ConnectionOptions, "receives" | "keepAlive" | "pd" | "serviceLevel">> {
  receives: ReceivePool | { count: number; size: number };
  keepAlive: number;
  pd: ProtectionDomain | undefined;
  serviceLevel: number | undefined;
}

/** @internal The settings that these options give, and otherwise the defaults. */
export function resolveOptions(options: ConnectionOptions): Settings {
  return readOptions("a connection", CONNECTION, options);
}

/** @internal The protection domain to borrow: that of the option `pd`, or of a pool. */
export function borrowedDomain(
  { receives, pd }: Pick<Settings, "receives" | "pd">,
): ProtectionDomain | undefined {
  if (!(receives instanceof ReceivePool)) return pd;
  if (pd !== undefined && pd !== receives.pd) {
    throw new TypeError("receives belongs to another protection domain");
  }
  return receives.pd;
}
