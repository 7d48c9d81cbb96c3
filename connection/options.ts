import { checkInstance, checkInteger, describe } from "../util/check.ts";
import { MAX_DELAY } from "../util/deadline.ts";
import { warnOfUnknownOptions } from "../util/warning.ts";
import { ProtectionDomain } from "../verbs/memory/protection-domain.ts";
import { checkBuffers, type ReceiveBuffers, ReceivePool } from "../verbs/queue-pair/receive-pool.ts";

/** The queues and buffers of a connection. */
export interface QueueOptions {
  /**
   * The buffers that messages land in, which are posted before the peer can send: 64 of 8 KiB by default. A peer's
   * message must fit in one. A pool shares its buffers among connections, and brings its protection domain with it.
   */
  receives?: ReceiveBuffers | ReceivePool;
  /** The work requests that the card has at once. Further ones wait. The default is 128. */
  sendDepth?: number;
  /** The registered bytes through which other bytes are copied. They are allocated on first use. The default is 256 KiB. */
  copyPoolSize?: number;
  /** Probes the peer after this many idle milliseconds, or 5,000 with true, so that a dead host is noticed. */
  keepAlive?: boolean | number;
}

/** What both ends of a connection can choose. */
export interface ConnectionOptions extends QueueOptions {
  /** A protection domain to borrow instead of one of its own. Every peer of a domain can use every key in it. */
  pd?: ProtectionDomain;
  /** The reads and atomics in flight in each direction. The default is 16, and the lower offer of the two sides counts. */
  readDepth?: number;
  /** It resends after 4.096 microseconds times 2 to this power, and gives up after 8 tries. The default, 17, is 0.5 s. */
  ackTimeout?: number;
  /** The InfiniBand service level, from 0 to 15, in place of the one that the route has. */
  serviceLevel?: number;
  /** Gives it a completion queue of its own, which `detach` and `completionFd` need. Others share one. */
  ownQueue?: boolean;
  /** The milliseconds that setting the connection up may take. The default is 10,000. */
  timeout?: number;
}

/** @internal */
// deno-fmt-ignore
export const CONNECTION_OPTIONS = [
  "receives", "sendDepth", "copyPoolSize", "keepAlive", "pd", "readDepth", "ackTimeout", "serviceLevel", "timeout",
  "ownQueue",
] as const;

/** @internal The options, checked and with their defaults. */
export interface Settings {
  receives: Required<ReceiveBuffers> | ReceivePool;
  sendDepth: number;
  copyPoolSize: number;
  /** 0 for none. */
  keepAlive: number;
  pd: ProtectionDomain | undefined;
  readDepth: number;
  ackTimeout: number;
  serviceLevel: number | undefined;
  timeout: number;
}

function resolveReceives(receives: QueueOptions["receives"] = {}): Settings["receives"] {
  if (receives instanceof ReceivePool) return checkInstance<ReceivePool>("receives", receives, ReceivePool);
  if (typeof receives !== "object" || receives === null) {
    throw new TypeError(`receives must be { count, size } or a receive pool, not ${describe(receives)}`);
  }
  warnOfUnknownOptions("receives", receives, ["count", "size"]);
  return receives.count === 0 ? { count: 0, size: 0 } : checkBuffers(receives, { count: 64, size: 8192 });
}

/** @internal */
export function resolveOptions(options: ConnectionOptions): Settings {
  const { keepAlive = false, serviceLevel } = options;
  const receives = resolveReceives(options.receives);
  const poolDomain = receives instanceof ReceivePool ? receives.pd : undefined;
  const pd = options.pd === undefined
    ? poolDomain
    : checkInstance<ProtectionDomain>("pd", options.pd, ProtectionDomain);
  if (poolDomain !== undefined && poolDomain !== pd) {
    throw new TypeError("receives belongs to another protection domain");
  }
  return {
    receives,
    pd,
    sendDepth: checkInteger("sendDepth", options.sendDepth ?? 128, 1, 2 ** 24),
    copyPoolSize: checkInteger("copyPoolSize", options.copyPoolSize ?? 256 * 1024, 1, 2 ** 30),
    keepAlive: typeof keepAlive === "boolean"
      ? Number(keepAlive) * 5000
      : checkInteger("keepAlive", keepAlive, 0, MAX_DELAY),
    readDepth: checkInteger("readDepth", options.readDepth ?? 16, 0, 254),
    ackTimeout: checkInteger("ackTimeout", options.ackTimeout ?? 17, 0, 31),
    serviceLevel: serviceLevel === undefined ? undefined : checkInteger("serviceLevel", serviceLevel, 0, 15),
    timeout: checkInteger("timeout", options.timeout ?? 10_000, 1, MAX_DELAY),
  };
}
