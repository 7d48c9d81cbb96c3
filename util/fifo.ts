const LEAST_SIZE = 8;
const MOST_KEPT = 4096;

/** @internal A queue whose every step takes constant time on average. An array's `shift` and `splice` do not. */
export class Fifo<T> {
  length = 0;
  /** Its length is a power of two. */
  private ring: (T | undefined)[] = new Array(LEAST_SIZE).fill(undefined);
  private head = 0;
  /** The items that have been removed and still have a place in the ring. The oldest is never among them. */
  private removed: Set<T> | undefined;
  private used = 0;

  /** The oldest item. */
  get first(): T | undefined {
    return this.ring[this.head];
  }

  get last(): T | undefined {
    return this.at(this.length - 1);
  }

  /** Counts from the oldest. Only for a queue from which nothing is removed. */
  at(index: number): T | undefined {
    return index < this.length ? this.ring[(this.head + index) & (this.ring.length - 1)] : undefined;
  }

  push(item: T): void {
    if (this.used === this.ring.length) this.resize(2 * this.used);
    const ring = this.ring;
    ring[(this.head + this.used++) & (ring.length - 1)] = item;
    this.length++;
  }

  shift(): T | undefined {
    if (this.length === 0) return undefined;
    const ring = this.ring;
    const head = this.head;
    const item = ring[head];
    ring[head] = undefined;
    this.head = (head + 1) & (ring.length - 1);
    this.length--;
    if (--this.used !== this.length || ring.length > MOST_KEPT) this.tidy();
    return item;
  }

  /** Takes out an item, which must be in the queue exactly once. */
  remove(item: T): void {
    (this.removed ??= new Set()).add(item);
    this.length--;
    this.tidy();
  }

  /** Takes all the items, oldest first. */
  clear(): T[] {
    return Array.from({ length: this.length }, () => this.shift() as T);
  }

  private tidy(): void {
    const ring = this.ring;
    const removed = this.removed;
    for (; removed?.delete(ring[this.head] as T); this.used--) {
      ring[this.head] = undefined;
      this.head = (this.head + 1) & (ring.length - 1);
    }
    if (this.length === 0 || this.used > 2 * this.length) this.resize(this.length);
  }

  private resize(least: number): void {
    const old = this.ring;
    const ring = new Array(Math.max(LEAST_SIZE, 2 ** Math.ceil(Math.log2(least))));
    for (let from = 0, to = 0; from < this.used; from++) {
      const item = old[(this.head + from) & (old.length - 1)] as T;
      if (!this.removed?.has(item)) ring[to++] = item;
    }
    this.ring = ring.fill(undefined, this.length);
    this.head = 0;
    this.used = this.length;
    this.removed = undefined;
  }
}
