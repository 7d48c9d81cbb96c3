import { canMap, mapMemory, type Mapping, releaseMemory } from "../../ffi/libc/mapping.ts";
import { addressOf, wrapMemory } from "../../ffi/runtime/memory.ts";
import { runtime } from "../../ffi/runtime/current.ts";
import { checkInteger, checkSpan, formatBytes } from "../../util/check.ts";
import { boolean, optional, readOptions, type ShapeOf } from "../../util/options.ts";
import { keepFromChildren } from "../device/fork.ts";
import type { MemoryRegion } from "./region.ts";
import { Resource } from "../resource.ts";

/** Options of {@link allocateMemory}. */
export interface MemoryOptions {
  /** Takes the memory from the kernel's pool of huge pages, which need fewer entries in the card's page table. */
  hugePages?: boolean;
}

/** @internal */
export const MEMORY = { hugePages: optional(boolean, false) } satisfies ShapeOf<MemoryOptions>;

/** @internal What is known of a buffer that has been registered or that belongs to a {@link Memory}. */
export interface Backing {
  /** The address of the buffer's first byte. */
  readonly address: number;
  /** The open memory regions over it, of any protection domain. */
  readonly regions: Set<MemoryRegion>;
  readonly memory?: Memory;
}

/** @internal */
export const backings: WeakMap<ArrayBufferLike, Backing> = new WeakMap();

/** @internal The record of a buffer that is not empty. */
export function backingOf(buffer: ArrayBufferLike): Backing {
  let backing = backings.get(buffer);
  if (backing === undefined) {
    backing = { address: addressOf(buffer), regions: new Set() };
    backings.set(buffer, backing);
  }
  return backing;
}

/** Where the runtime limits a buffer's length, the buffers over larger memory start at multiples of this. */
const WINDOW_STEP = 2 ** 30;

/** Page-aligned memory outside the collector's reach, which can be registered with several cards. */
export class Memory extends Resource {
  /** Its length in bytes. */
  readonly length: number;
  /** @internal */
  readonly regions: Set<MemoryRegion> = new Set();
  /** Undefined where there is no `mmap`. Its one window is then an ordinary buffer. */
  readonly #mapping: Mapping | undefined;
  readonly #windows = new Map<number, ArrayBuffer>();
  readonly #hugePages: boolean;
  #registrations = 0;
  #shareWithChildren: (() => void) | undefined;

  /** @internal */
  constructor(length: number, hugePages: boolean, isMapped = true) {
    checkInteger("length", length, 1, Number.MAX_SAFE_INTEGER);
    const mapping = isMapped ? mapMemory(length, hugePages, `allocate ${formatBytes(length)}`) : undefined;
    super("memory", mapping?.address ?? 0, []);
    this.length = length;
    this.#mapping = mapping;
    this.#hugePages = hugePages;
    if (!isMapped) this.#windows.set(0, new ArrayBuffer(length));
  }

  /** The address of its first byte. */
  override get handle(): number {
    return super.handle || addressOf(this.buffer);
  }

  /** All of it, without a copy. Closing detaches the buffer. On Bun it throws above 4 GiB: use {@link Memory.view}. */
  get buffer(): ArrayBuffer {
    return this.bytes.buffer;
  }

  /** All of it as bytes. */
  get bytes(): Uint8Array<ArrayBuffer> {
    return this.view(0, this.length);
  }

  /** A part of it, without a copy. This works at any offset. */
  view(offset: number, length: number): Uint8Array<ArrayBuffer> {
    this.assertOpen();
    checkSpan(offset, length, this.length, "the memory");
    const max = this.#mapping === undefined ? this.length : runtime().maxBufferLength;
    if (length > max) {
      throw new RangeError(
        `This runtime limits one buffer to ${
          formatBytes(max)
        }. Use view(offset, length) for a part of the memory`,
      );
    }
    const aligned = this.length <= max ? 0 : offset - offset % WINDOW_STEP;
    const start = offset + length - aligned <= max ? aligned : offset;
    let window = this.#windows.get(start);
    if (window === undefined) {
      const address = this.handle + start;
      window = wrapMemory(address, Math.min(max, this.length - start));
      this.#windows.set(start, window);
      backings.set(window, { address, regions: this.regions, memory: this });
    }
    if (window.detached) throw new TypeError("This memory's buffer was transferred away");
    return new Uint8Array(window, offset - start, length);
  }

  /** @internal Must be called before any part of it is registered. */
  prepareRegistration(): void {
    if (this.#hugePages) this.#shareWithChildren ??= keepFromChildren(this.#mapping as Mapping);
  }

  /** @internal Counts the registrations, which can outlast `close` while the card finishes its work. */
  countRegistration(change: 1 | -1): void {
    this.#registrations += change;
    if (!this.isOpen) this.release();
  }

  /** @internal */
  protected release(): void {
    if (this.#registrations > 0) return;
    this.#shareWithChildren?.();
    let unreachable = true;
    for (const window of this.#windows.values()) unreachable = detach(window) && unreachable;
    this.#windows.clear();
    if (this.#mapping !== undefined) releaseMemory(this.#mapping, unreachable);
  }
}

/** False if the memory can still be reached: the user transferred the buffer first, or the runtime holds it. */
function detach(buffer: ArrayBuffer): boolean {
  try {
    buffer.transfer(0);
    return buffer.detached;
  } catch {
    return false;
  }
}

/**
 * Allocates zeroed, page-aligned memory with `mmap`. Without FFI or Linux it is an ordinary buffer, which TCP can move.
 *
 * @example
 * ```ts
 * import { allocateMemory, openDevice } from "rdmakit";
 *
 * using memory = allocateMemory(1 << 20);
 * using device = openDevice();
 * const region = device.createProtectionDomain().register(memory);
 * ```
 */
export function allocateMemory(length: number, options: MemoryOptions = {}): Memory {
  const { hugePages } = readOptions("allocateMemory", MEMORY, options);
  return new Memory(length, hugePages, hugePages || canMap());
}
