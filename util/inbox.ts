import { abortable } from "./abort.ts";
import { Fifo } from "./fifo.ts";
import { ignore, promiseFor, type Waiter } from "./waiter.ts";

/** @internal Hands items to those who wait for them, in order. An aborted wait loses no item. */
export class Inbox<T> {
  private readonly items: Fifo<T> = new Fifo();
  private readonly takers: Fifo<Waiter<T | null>> = new Fifo();
  declare private readonly onWaiting: (waiting: boolean) => void;
  private ending: { error?: unknown } | undefined;

  /** `onWaiting` hears when the first taker arrives and when the last one leaves. */
  constructor(onWaiting: (waiting: boolean) => void = ignore) {
    this.onWaiting = onWaiting;
  }

  /** How many items nobody has taken yet. */
  get size(): number {
    return this.items.length;
  }

  get waiting(): boolean {
    return this.takers.length > 0;
  }

  push(item: T): void {
    const taker = this.takers.shift();
    if (taker === undefined) return this.items.push(item);
    if (this.takers.length === 0) this.onWaiting(false);
    taker.resolve(item);
  }

  /** Once the items run out, takers get null, or `error` if there is one. Only the first call counts. */
  end(error?: unknown): void {
    if (this.ending !== undefined) return;
    this.ending = { error };
    this.interrupt(error);
  }

  /** Gives those who wait now null, or `error` if there is one. */
  interrupt(error?: unknown): void {
    const takers = this.takers.clear();
    if (takers.length > 0) this.onWaiting(false);
    for (const taker of takers) error === undefined ? taker.resolve(null) : taker.reject(error);
  }

  /** Takes the oldest item, if there is one. */
  shift(): T | undefined {
    return this.items.shift();
  }

  /** Takes all the items that are there. */
  clear(): T[] {
    return this.items.clear();
  }

  take(signal?: AbortSignal): Promise<T | null> {
    if (signal !== undefined) return this.takeUnless(signal);
    const taker = { resolve: ignore, reject: ignore };
    const promise = promiseFor<T | null>(taker);
    this.add(taker);
    return promise;
  }

  /** The items as an iterator. Leaving the loop calls `onReturn`. */
  iterate(signal?: AbortSignal, onReturn: () => void = ignore): AsyncIterableIterator<T> {
    return {
      next: async () => {
        const value = await this.take(signal);
        return value === null ? { done: true, value: undefined } : { done: false, value };
      },
      return: () => {
        onReturn();
        return Promise.resolve({ done: true, value: undefined });
      },
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }

  private takeUnless(signal: AbortSignal): Promise<T | null> {
    return abortable<T | null>(signal, (resolve, reject) => {
      const taker = { resolve, reject };
      this.add(taker);
      return () => {
        this.takers.remove(taker);
        if (this.takers.length === 0) this.onWaiting(false);
      };
    });
  }

  private add(taker: Waiter<T | null>): void {
    if (this.serve(taker)) return;
    this.takers.push(taker);
    if (this.takers.length === 1) this.onWaiting(true);
  }

  private serve(taker: Waiter<T | null>): boolean {
    if (this.items.length > 0) taker.resolve(this.items.shift() as T);
    else if (this.ending === undefined) return false;
    else if (this.ending.error === undefined) taker.resolve(null);
    else taker.reject(this.ending.error);
    return true;
  }
}
