// The completion queues that a thread's connections on one card share, so that a busy server never sleeps.
import { RdmaError } from "../../util/error.ts";
import type { CompletionQueue } from "../../verbs/completion/completion-queue.ts";
import type { Device } from "../../verbs/device/device.ts";
import { Dispatcher } from "./dispatcher.ts";

/** Cards round a depth up to a power of two, and keep one entry for themselves. */
const LEAST_ENTRIES = 256;
const MOST_ENTRIES = 65_536;

interface SharedQueue {
  cq: CompletionQueue;
  dispatcher: Dispatcher;
  depth: number;
  /** The entries that no connection has reserved. */
  room: number;
}

/** @internal Room in a completion queue for all that one queue pair can have outstanding, so that it cannot overflow. */
export interface Reservation {
  cq: CompletionQueue;
  dispatcher: Dispatcher;
  /** Call it when the queue pair is destroyed and its completions have been taken. */
  close(): void;
}

const queuesOf = new WeakMap<Device, Set<SharedQueue>>();

/** Not every card can resize a queue, so each further one is twice as deep as all before it. A few hold thousands. */
function createQueue(device: Device, entries: number, others: Set<SharedQueue>): CompletionQueue {
  const total = [...others].reduce((sum, { depth }) => sum + depth, 0);
  const wanted = Math.min(MOST_ENTRIES, 2 ** Math.ceil(Math.log2(Math.max(LEAST_ENTRIES, 2 * total)))) - 1;
  const depth = Math.min(wanted, device.limits.completionDepth);
  try {
    if (depth > entries) return device.createCompletionQueue({ depth });
  } catch (error) {
    if (!(error instanceof RdmaError && error.code === "ENOMEM")) throw error;
  }
  return device.createCompletionQueue({ depth: entries });
}

/** @internal Reserves entries in a shared queue, which closes with its last reservation. */
export function reserveShared(device: Device, entries: number): Reservation {
  const queues = queuesOf.get(device) ?? new Set();
  queuesOf.set(device, queues);
  let found = [...queues].find(({ room, dispatcher }) => room >= entries && !dispatcher.failed);
  if (found === undefined) {
    const cq = createQueue(device, entries, queues);
    found = { cq, dispatcher: new Dispatcher(cq, queues), depth: cq.depth, room: cq.depth };
    queues.add(found);
  }
  const queue = found;
  queue.room -= entries;
  return {
    cq: queue.cq,
    dispatcher: queue.dispatcher,
    close(): void {
      queue.room += entries;
      if (queue.room === queue.depth && queues.delete(queue)) queue.cq.close();
    },
  };
}

/** @internal A completion queue for one queue pair alone. */
export function reserveOwn(device: Device, entries: number): Reservation {
  const cq = device.createCompletionQueue({ depth: entries });
  return { cq, dispatcher: new Dispatcher(cq), close: () => cq.close() };
}
