import type { MemoryRegion, ProtectionDomain } from "../../verbs/mod.ts";
import { allowance } from "../kit/budget.ts";

/** A buffer is registered in stretches that begin this far apart. They overlap, so that no piece lies in two. */
const STRIDE = 4 << 20;
const IDLE_MS = 2000;
/** What all of a thread's connections may keep registered, however high the locked-memory limit is. */
const MOST_BYTES = 1 << 30;

let total = 0;

interface Stretch {
  /** The bytes that have been copied out of it since it was last registered. */
  copied: number;
  region: MemoryRegion | undefined;
  used: boolean;
}

/**
 * @internal Keeps the memory of replies in place registered for one connection, with no access for the peer. A stretch
 * is registered once its own length has been copied from it, so memory that is sent once never is.
 */
export class SourceCache {
  readonly #pd: ProtectionDomain;
  readonly #overlap: number;
  readonly #stretches = new WeakMap<ArrayBufferLike, Stretch[]>();
  readonly #registered = new Set<Stretch>();
  #timer: ReturnType<typeof setInterval> | undefined;

  /** No piece is longer than `overlap`. */
  constructor(pd: ProtectionDomain, overlap: number) {
    this.#pd = pd;
    this.#overlap = overlap;
  }

  /** Where the card finds a piece. Undefined means to copy it. */
  find({ buffer, byteOffset, length }: Uint8Array): { region: MemoryRegion; offset: number } | undefined {
    const index = Math.floor(byteOffset / STRIDE);
    const stretches = this.#stretches.get(buffer) ?? [];
    const stretch = stretches[index] ??= { copied: 0, region: undefined, used: false };
    this.#stretches.set(buffer, stretches);
    stretch.used = true;
    if (stretch.region === undefined) {
      const size = Math.min(STRIDE + this.#overlap, buffer.byteLength - index * STRIDE);
      if (stretch.copied >= size) this.#register(stretch, new Uint8Array(buffer, index * STRIDE, size));
      stretch.copied += length;
    }
    return stretch.region?.isOpen ? { region: stretch.region, offset: byteOffset % STRIDE } : undefined;
  }

  close(): void {
    for (const stretch of this.#registered) this.#release(stretch);
  }

  #register(stretch: Stretch, bytes: Uint8Array): void {
    stretch.copied = 0;
    if (allowance({ least: 0, most: MOST_BYTES - total, parts: 8 }) < bytes.length) return;
    try {
      stretch.region = this.#pd.register(bytes, { transferable: true });
    } catch {
      // It is resizable or read-only, or the rest of the process has locked what the budget counts as spare.
      return;
    }
    total += bytes.length;
    this.#registered.add(stretch);
    this.#timer ??= setInterval(() => this.#sweep(), IDLE_MS).unref();
  }

  #sweep(): void {
    for (const stretch of this.#registered) {
      if (!stretch.used) this.#release(stretch);
      stretch.used = false;
    }
  }

  #release(stretch: Stretch): void {
    const region = stretch.region as MemoryRegion;
    stretch.region = undefined;
    total -= region.length;
    this.#registered.delete(stretch);
    region.close();
    if (this.#registered.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
