import { RdmaError } from "../../util/error.ts";
import type { CompletionQueue } from "./completion-queue.ts";

/** A send queue, a receive queue or a shared one. Each of its work requests can complete, since all do when it fails. */
interface Feeder {
  readonly depth: number;
}

/** @internal Keeps a completion queue as deep as all the queues that feed it. */
export class Demand {
  readonly #cq: CompletionQueue;
  /** The number of queue pairs through which each feeds it, since a shared receive queue counts only once. */
  readonly #users = new Map<Feeder, number>();
  #entries = 0;

  constructor(cq: CompletionQueue) {
    this.#cq = cq;
  }

  /** Counts a queue in, or with -1 out. */
  count(feeder: Feeder, change: 1 | -1): void {
    const before = this.#users.get(feeder) ?? 0;
    const after = before + change;
    if (after === 0) this.#users.delete(feeder);
    else this.#users.set(feeder, after);
    if (before === 0 || after === 0) this.#entries += change * feeder.depth;
  }

  /** Grows the completion queue if it must, or throws. Doubling keeps the cost of many queue pairs linear. */
  meet(): void {
    const { depth, device } = this.#cq;
    const entries = this.#entries;
    if (entries <= depth) return;
    try {
      this.#cq.resize(Math.max(entries, Math.min(2 * depth, device.limits.completionDepth)));
    } catch (cause) {
      throw new RdmaError(
        `Cannot create a queue pair: its completion queue would need ${entries} entries, and cannot grow from ` +
          `${depth}. Use another, or create it with a depth. ${(cause as Error).message}`,
        { code: cause instanceof RdmaError ? cause.code : "ENOSPC", operation: "ibv_resize_cq", cause },
      );
    }
  }
}
