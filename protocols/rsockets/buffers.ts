// A socket's receive and send buffers, without I/O. Each has a small part for good, and takes more while it is in use.
import type { MemoryRegion, RemoteRegion } from "../../verbs/mod.ts";
import { protocolError } from "../kit/protocol-error.ts";

/** @internal A part of a memory region. */
export interface Block {
  readonly region: MemoryRegion;
  readonly offset: number;
  readonly bytes: Uint8Array<ArrayBuffer>;
}

/** @internal Where a buffer gets more memory. */
export interface Growth {
  /** The bytes that the whole buffer may have now. */
  limit(): number;
  /** A memory region of its own, or undefined if memory is short. */
  allocate(length: number): Block | undefined;
  /** The time in milliseconds. */
  now(): number;
}

/** Each step costs a registration, so there are few. */
const GROWTH_FACTOR = 4;
/** A window that is filled and read within the first time was too small, and one that takes the second too large. */
const QUICK_MS = 2;
const SLOW_MS = 1000;

function powerOfTwoBelow(limit: number): number {
  return 2 ** Math.floor(Math.log2(limit));
}

/** A block that the peer has been offered. */
interface Window {
  readonly block: Block;
  filled: number;
  taken: number;
  /** When its first byte came. */
  since: number;
  /** The position behind its last byte, once no more can come. */
  end: number;
}

/** @internal The windows that the peer writes into, in turn. Positions count bytes from the start of the stream. */
export class ReceiveBuffer {
  /** The position up to which bytes have been taken. */
  taken = 0;
  /** The bytes that have arrived and are not taken yet. */
  unread = 0;
  readonly #base: readonly Block[];
  readonly #growth: Growth | undefined;
  /** Oldest first. The last `#open` of them have room. */
  readonly #windows: Window[] = [];
  #open = 0;
  #spare: Block[];
  /** The length of the next window. */
  #size: number;

  /** `base` is two blocks of one length, which it never closes. */
  constructor(base: readonly Block[], growth: Growth | undefined) {
    this.#base = base;
    this.#growth = growth;
    this.#spare = [...base];
    this.#size = base[0].bytes.length;
  }

  /** Two windows take turns. A reader that is behind gets more, since its program may be writing before it reads. */
  get wantsWindow(): boolean {
    if (this.#windows.length < 2) return true;
    if (this.#open > 0 || this.#growth === undefined) return false;
    return this.#windows.reduce((sum, { block }) => sum + block.bytes.length, 0) < this.#growth.limit();
  }

  /** Opens the next window, if one is due and there is memory for it. */
  offer(): RemoteRegion | undefined {
    if (!this.wantsWindow) return undefined;
    const block = this.#spare.find(({ bytes }) => bytes.length === this.#size) ??
      this.#growth?.allocate(this.#size) ?? this.#spare.at(-1);
    if (block === undefined) return undefined;
    this.#size = block.bytes.length;
    this.#spare = this.#spare.filter((other) => other !== block);
    this.#trim();
    this.#windows.push({ block, filled: 0, taken: 0, since: 0, end: Infinity });
    this.#open++;
    return block.region.remote.slice(block.offset, block.bytes.length);
  }

  /** Counts bytes that the peer says it has written. */
  arrive(count: number): void {
    const window: Window | undefined = this.#windows[this.#windows.length - this.#open];
    const room = window === undefined ? 0 : window.block.bytes.length - window.filled;
    if (count === 0 || count > room) {
      throw protocolError("rsockets", `announced ${count} bytes where its window had room for ${room}`);
    }
    if (window.filled === 0) window.since = this.#growth?.now() ?? 0;
    window.filled += count;
    this.unread += count;
    if (count < room) return;
    window.end = this.taken + this.unread;
    if (--this.#open === 0) this.#outgrow(window);
  }

  /** Ends the oldest open window where it is, since the peer has no use for the rest. False if none is open. */
  skip(): boolean {
    if (this.#open === 0) return false;
    const index = this.#windows.length - this.#open--;
    const window = this.#windows[index];
    window.end = this.taken + this.unread;
    if (window.filled === 0) this.#spare.push(this.#windows.splice(index, 1)[0].block);
    this.shrink();
    return true;
  }

  /** Goes back to the least length, and has none of the present windows count as quick. */
  shrink(): void {
    for (const window of this.#windows) window.since = -Infinity;
    this.#size = this.#base[0].bytes.length;
    this.#trim();
  }

  /** Takes up to `limit` unread bytes that lie together. They stay as they are until `free` passes them. */
  take(limit: number): Uint8Array<ArrayBuffer> {
    for (const window of this.#windows) {
      const length = Math.min(limit, window.filled - window.taken);
      if (length === 0) continue;
      window.taken += length;
      this.taken += length;
      this.unread -= length;
      return window.block.bytes.subarray(window.taken - length, window.taken);
    }
    return new Uint8Array(0);
  }

  /** Moves unread bytes into `buffer`, and counts them. */
  copyTo(buffer: Uint8Array): number {
    let count = 0;
    while (count < buffer.length && this.unread > 0) {
      const bytes = this.take(buffer.length - count);
      buffer.set(bytes, count);
      count += bytes.length;
    }
    return count;
  }

  /** Lets the peer overwrite all that is before `position`. */
  free(position: number): void {
    const windows = this.#windows;
    while (windows.length > 0 && windows[0].end <= position) this.#retire(windows.shift() as Window);
  }

  #retire(window: Window): void {
    const elapsed = (this.#growth?.now() ?? 0) - window.since;
    this.#spare.push(window.block);
    if (elapsed < QUICK_MS) this.#outgrow(window);
    else if (elapsed >= SLOW_MS) this.#size = this.#base[0].bytes.length;
    this.#trim();
  }

  #outgrow({ block }: Window): void {
    const most = powerOfTwoBelow((this.#growth?.limit() ?? 0) / 2);
    this.#size = Math.max(this.#size, Math.min(GROWTH_FACTOR * block.bytes.length, most));
  }

  /** Gives back the spare blocks that the next window would not use. */
  #trim(): void {
    const isGrown = this.#size > this.#base[0].bytes.length;
    this.#spare = this.#spare.filter((block) => {
      const isKept = this.#base.includes(block) || (isGrown && block.bytes.length === this.#size);
      if (!isKept) block.region.close();
      return isKept;
    });
  }
}

/** @internal A ring of written bytes, from `put` until the peer has them. Positions count from when it was last empty. */
export class SendBuffer {
  block: Block;
  written = 0;
  posted = 0;
  delivered = 0;
  readonly #base: Block;
  readonly #growth: Growth | undefined;

  constructor(base: Block, growth: Growth | undefined) {
    this.block = this.#base = base;
    this.#growth = growth;
  }

  /** The written bytes that wait for the peer to make room. */
  get unsent(): number {
    return this.written - this.posted;
  }

  /** The written bytes that the peer's card has not confirmed. */
  get undelivered(): number {
    return this.written - this.delivered;
  }

  /** Whether it holds more than its small part could. */
  get isBusy(): boolean {
    return this.undelivered > this.#base.bytes.length;
  }

  /** How many of `count` more bytes fit, after growing for them as far as it can. */
  roomFor(count: number): number {
    if (count > this.#room) this.#grow(this.undelivered + count);
    return Math.min(count, this.#room);
  }

  /** Copies as much of `bytes` from `offset` on as it can make room for, and returns how much that was. */
  put(bytes: Uint8Array, offset: number): number {
    // Starting afresh keeps a message in one piece, and in the cache.
    if (this.undelivered === 0) this.written = this.posted = this.delivered = 0;
    const count = this.roomFor(bytes.length - offset);
    this.#store(count === bytes.length ? bytes : bytes.subarray(offset, offset + count), this.written);
    this.written += count;
    return count;
  }

  /** The unsent bytes that lie together start here in the block. */
  get start(): number {
    return this.posted % this.block.bytes.length;
  }

  /** Goes back to its small part. Nothing may be undelivered. */
  shrink(): void {
    if (this.block !== this.#base) this.block.region.close();
    this.block = this.#base;
  }

  get #room(): number {
    return this.block.bytes.length - this.undelivered;
  }

  #store(bytes: Uint8Array, position: number): void {
    const ring = this.block.bytes;
    const start = position % ring.length;
    const first = ring.length - start;
    if (bytes.length <= first) return ring.set(bytes, start);
    ring.set(bytes.subarray(0, first), start);
    ring.set(bytes.subarray(first));
  }

  #grow(needed: number): void {
    const { block: old, start, unsent } = this;
    const wanted = Math.max(GROWTH_FACTOR * old.bytes.length, 2 ** Math.ceil(Math.log2(needed)));
    const length = Math.min(wanted, powerOfTwoBelow(this.#growth?.limit() ?? 0));
    const block = length > old.bytes.length ? this.#growth?.allocate(length) : undefined;
    if (block === undefined) return;
    const first = old.bytes.subarray(start, start + unsent);
    this.block = block;
    this.#store(first, this.posted);
    this.#store(old.bytes.subarray(0, unsent - first.length), this.posted + first.length);
    // A memory region stays until the card has finished with it.
    if (old !== this.#base) old.region.close();
  }
}
