// One test at one size with every setting decided: what a client sends, and what a server checks.
import { checkInteger } from "../util/check.ts";
import { boolean, type Checked, integer, oneOf, record } from "../util/options.ts";
import { TESTS, TRANSPORTS } from "./catalogue.ts";
import { Slots } from "./slots.ts";

/** Settings that are wrong in themselves or do not go together. */
export class SettingsError extends RangeError {
  override name = "SettingsError";
}

/** The most that a server agrees to. */
export const LIMITS = {
  size: 2 ** 28,
  depth: 8192,
  list: 1024,
  inline: 1024,
  signalEvery: 1024,
  /** Of all Workers together. */
  queuePairs: 1024,
  workers: 64,
  /** The bytes of message buffers, of all Workers together. */
  memory: 2 ** 30,
  /** The operations on each queue pair that one request may ask for. Longer runs are made of several. */
  batch: 2 ** 24,
  /** The operations of one run of a C tool. It is perftest's own limit. */
  toolCount: 100_000_000,
} as const;

const JOB = {
  test: oneOf(...Object.keys(TESTS)),
  transport: oneOf(...TRANSPORTS),
  size: integer(0, LIMITS.size),
  /** The requests in flight on each queue pair. */
  depth: integer(1, LIMITS.depth),
  /** The requests of one post. */
  list: integer(1, LIMITS.list),
  /** Messages up to this size go inline. */
  inline: integer(0, LIMITS.inline),
  /** One request in this many is signalled. */
  signalEvery: integer(1, LIMITS.signalEvery),
  /** For each Worker. */
  queuePairs: integer(1, LIMITS.queuePairs),
  workers: integer(1, LIMITS.workers),
  /** The reads and atomics in flight. */
  readDepth: integer(0, 254),
  events: boolean,
  verify: boolean,
  /** Whether the queue pairs are connected through the connection manager. */
  cm: boolean,
  tos: integer(0, 255),
};

/** The settings that both ends work from. */
export type Job = Checked<typeof JOB>;

function findConflict(job: Job): string | undefined {
  const { test, transport, depth, list, signalEvery } = job;
  const { transports, takes, sizes } = TESTS[test];
  if (takes.includes("sizes") ? job.size === 0 : job.size !== sizes[0]) {
    return `${test} cannot have ${job.size} bytes`;
  }
  if (!transports.includes(transport)) {
    return `${test} does not exist over ${transport.toUpperCase()}. It runs over ${transports.join(" or ")}`;
  }
  if (job.cm && transport !== "rc") return "The connection manager connects only RC queue pairs";
  if (job.events && test === "write-lat") return "write-lat watches memory, so it has no events to wait for";
  if (!takes.includes("list") && job.queuePairs * list * signalEvery > 1) {
    return `${test} has one queue pair, and posts and signals its requests one by one`;
  }
  if (list > depth) return `A list of ${list} does not fit in a queue of depth ${depth}`;
  if (signalEvery > depth) {
    return `A queue of depth ${depth} fills up before one request in ${signalEvery} is signalled`;
  }
  if (list > 1 && list % signalEvery !== 0) {
    return `The list length, ${list}, must be a multiple of the signalling interval, ${signalEvery}`;
  }
  const queuePairs = job.queuePairs * job.workers;
  const memory = new Slots(job).length * job.workers;
  if (queuePairs > LIMITS.queuePairs) {
    return `${queuePairs} queue pairs in all are more than the limit of ${LIMITS.queuePairs}`;
  }
  if (memory > LIMITS.memory) {
    return `${test} would need ${Math.ceil(memory / 2 ** 20)} MiB of buffers, and the limit is 1024 MiB. ` +
      "Use a smaller size, or fewer queue pairs or Workers";
  }
  return undefined;
}

/** Checks settings, wherever they came from, and copies them. */
export function checkJob(given: unknown): Job {
  let job: Job;
  try {
    job = record(JOB)(given, "The settings");
  } catch (cause) {
    throw new SettingsError((cause as Error).message, { cause });
  }
  const conflict = findConflict(job);
  if (conflict !== undefined) throw new SettingsError(conflict);
  return job;
}

/** The receives that a verbs test keeps posted on each queue pair: perftest's number, or else one list's worth. */
export function leastReceives(job: Job): number {
  return Math.max(512, job.list);
}

/** The most operations on each queue pair that can run without a pause. */
export function batchLimit(job: Job, iwarp = false): number {
  // Each latency sample takes memory until its batch ends.
  const most = TESTS[job.test].kind === "latency" ? 2 ** 21 : LIMITS.batch;
  // On iWARP a send that finds no receive ends the connection.
  const receives = iwarp && job.test === "send-bw" ? leastReceives(job) : Infinity;
  const limit = Math.min(receives, job.verify ? new Slots(job).count : most);
  return limit - limit % job.list;
}

/** Checks the number of operations that a peer asks for. */
export function checkBatch(job: Job, count: unknown): number {
  const checked = checkInteger("count", count, 1, batchLimit(job));
  if (checked % job.list === 0) return checked;
  throw new RangeError(`count must be a multiple of the list length, ${job.list}, not ${checked}`);
}
