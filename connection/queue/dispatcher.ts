// Tuned: the poll of a completion queue for all of its connections. `net:clients=64` and the `promise-` tests of
// `rdmakit bench --overhead` measure it.
import { Fifo } from "../../util/fifo.ts";
import { isolate } from "../../util/waiter.ts";
import type { CompletionQueue } from "../../verbs/completion/completion-queue.ts";
import { Poller } from "../../verbs/completion/poller.ts";
import type { QueueDriver } from "./driver.ts";

/**
 * @internal Deals a completion queue's completions out to the drivers of its queue pairs. Reading a batch runs no code
 * of the user's, which waits for the driver's `settle`. So any driver may empty the queue at any time, as one must before
 * its queue pair is destroyed, and the others lose nothing.
 */
export class Dispatcher extends Poller {
  /** Whether a batch is being read, which a second poll would overwrite. */
  reading = false;
  /** Set once the queue is of no more use. */
  failed = false;
  /** How many of the drivers keep the process alive. */
  holders = 0;
  private readonly drivers = new Map<number, QueueDriver>();
  /** The drivers that have something to post or to settle. The others cost nothing. */
  private readonly due = new Fifo<QueueDriver>();
  /** The driver of the last completion. */
  private last: QueueDriver | undefined;
  private readonly depth: number = 0;

  declare private readonly siblings: Iterable<{ dispatcher: Dispatcher }>;

  constructor(cq: CompletionQueue, siblings: Iterable<{ dispatcher: Dispatcher }> = []) {
    super(cq);
    this.siblings = siblings;
    this.depth = cq.depth;
  }

  protected get referenced(): boolean {
    return this.holders > 0;
  }

  /** The next request may come on any of a card's shared queues, and one that slept on would not be polled meanwhile. */
  protected override onEvent(): void {
    this.wake();
    for (const { dispatcher } of this.siblings) {
      if (dispatcher.drivers.size > 0 && !dispatcher.failed) dispatcher.wake();
    }
  }

  add(driver: QueueDriver): void {
    if (this.drivers.size === 0) this.cq.claim(this);
    this.drivers.set(driver.qpNumber, driver);
  }

  /** What completes for that queue pair's number from now on is dropped. The last to leave hands the queue back. */
  remove(driver: QueueDriver): void {
    this.last = undefined;
    if (!this.drivers.delete(driver.qpNumber) || this.drivers.size > 0) return;
    this.due.clear();
    this.unwatch();
    this.cq.claim(undefined);
  }

  /** Has a driver flushed before the next poll, and settled after it. */
  enqueue(driver: QueueDriver): void {
    driver.due = true;
    this.due.push(driver);
  }

  override flush(): void {
    const { due } = this;
    for (let i = 0; i < due.length; i++) (due.at(i) as QueueDriver).flush();
  }

  poll(): boolean {
    this.flush();
    const count = this.take();
    const { due } = this;
    for (let left = due.length; left > 0 && due.length > 0; left--) {
      const driver = due.shift() as QueueDriver;
      driver.due = false;
      driver.settle();
    }
    return count > 0;
  }

  override sleep(): void {
    for (let i = 0; i < this.due.length; i++) this.due.at(i)?.sends.listen();
    if (this.drivers.size > 0) super.sleep();
  }

  /** Only a failure of the queue itself, or of its card, comes here. */
  fail(error: unknown): void {
    this.failed = true;
    for (const driver of [...this.drivers.values()]) isolate(() => driver.fail(error));
  }

  /** Takes all that had completed before the call. A peer that is still sending might never let the queue run empty. */
  takeAll(): void {
    let left = this.depth;
    let count: number;
    do count = this.take(); while (count > 0 && (left -= count) > 0);
  }

  /** Gives one batch of completions to their drivers. */
  private take(): number {
    if (this.reading || this.drivers.size === 0) return 0;
    const { cq } = this;
    const count = cq.pollAsOwner();
    if (count === 0) return 0;
    this.reading = true;
    try {
      for (let i = 0; i < count; i++) {
        const qpNumber = cq.qpNumber(i);
        if (this.last?.qpNumber !== qpNumber) this.last = this.drivers.get(qpNumber);
        this.last?.complete(cq, i);
      }
    } finally {
      this.reading = false;
      this.wake();
    }
    return count;
  }
}
