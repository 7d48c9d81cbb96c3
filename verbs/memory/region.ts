import * as c from "../../ffi/mod.ts";
import { checkReleased, checkResult } from "../../ffi/runtime/errno.ts";
import { reachOf } from "../../ffi/verbs/words.ts";
import { checkSpan } from "../../util/check.ts";
import { Resource } from "../resource.ts";
import { invalidateAll } from "../work-request/validation-cache.ts";
import { countLocked, pageBytes } from "./locked.ts";
import { backingOf, backings, type Memory } from "./memory.ts";
import type { ProtectionDomain } from "./protection-domain.ts";
import { RemoteRegion } from "./remote-region.ts";
import type { MemoryWindow } from "./window.ts";

/** @internal The bytes behind a memory region. Foreign memory has neither `memory` nor `bytes`. */
export interface Source {
  address: number;
  length: number;
  /** The allocation that it lies in, if it is ours. */
  memory?: Memory;
  /** Whether `memory` closes with the memory region. */
  owned?: boolean;
  bytes?: Uint8Array;
  /** The descriptor of the dma-buf in which `address` is an offset. */
  dmabuf?: number;
}

/**
 * A memory region (`ibv_mr`): memory that is registered with a card, which may then read and write it in place. Our own
 * work requests name it by its local key, and a peer's by its remote key.
 *
 * @example
 * ```ts
 * import { openDevice } from "rdmakit";
 *
 * using device = openDevice();
 * using region = device.createProtectionDomain().allocate(4096, { remoteRead: true });
 * new TextEncoder().encodeInto("hello", region.bytes);
 * console.log(JSON.stringify(region.remote)); // What a peer needs to read it.
 * ```
 */
export class MemoryRegion<TBuffer extends ArrayBufferLike = ArrayBufferLike> extends Resource {
  /** The protection domain that it belongs to. */
  readonly pd: ProtectionDomain;
  /** The address of its first byte. */
  readonly address: number;
  /** Its length in bytes. */
  readonly length: number;
  /** The key that local work requests name it by. */
  readonly lkey: number;
  /** The key that a peer names it by. */
  readonly rkey: number;
  /** @internal The `IBV_ACCESS_*` bits. */
  readonly access: number;
  /** @internal The ArrayBuffer behind it, if the garbage collector owns that. Transferring it could free the memory. */
  readonly movable: ArrayBuffer | undefined;
  /** @internal Whether the processor may read it at a post. Foreign memory would crash it, and so could a transfer. */
  readonly inlinable: boolean = false;
  /** @internal Every open window that was ever bound to it. */
  readonly windows: Set<MemoryWindow> = new Set();
  /** @internal How many pending work requests of connections use it. Closing waits for them. */
  borrowers = 0;
  /** @internal The address in two signed words, and the largest offset that leaves the upper one as it is. */
  readonly low: number = 0;
  /** @internal */
  readonly high: number = 0;
  /** @internal */
  readonly reach: number = 0;
  readonly #source: Source;
  readonly #siblings: Set<MemoryRegion> | undefined;
  /** Counted until it is deregistered, which can be later than it closes. */
  readonly #pinned: number;
  #bytes: Uint8Array | undefined;
  #remote: RemoteRegion | undefined;
  #deferred = 0;

  /** @internal */
  constructor(pd: ProtectionDomain, { handle, access }: { handle: number; access: number }, source: Source) {
    const { memory, bytes } = source;
    super("region", handle, memory === undefined ? [pd] : [pd, memory]);
    const mr = c.ibv_mr.at(handle);
    this.pd = pd;
    this.address = source.address;
    this.length = source.length;
    this.low = source.address | 0;
    this.high = (source.address / 2 ** 32) | 0;
    this.reach = reachOf(this.low, source.length);
    this.lkey = mr.lkey;
    this.rkey = mr.rkey;
    this.access = access;
    this.movable = memory === undefined && bytes?.buffer instanceof ArrayBuffer ? bytes.buffer : undefined;
    this.inlinable = this.movable === undefined && (memory ?? bytes) !== undefined;
    this.#source = source;
    this.#bytes = bytes;
    this.#siblings = memory?.regions ?? (bytes === undefined ? undefined : backingOf(bytes.buffer).regions);
    this.#siblings?.add(this);
    memory?.countRegistration(1);
    const pins = (access & c.IBV_ACCESS_ON_DEMAND) === 0 && source.dmabuf === undefined;
    this.#pinned = pins ? pageBytes(source.address, source.length) : 0;
    countLocked(this.#pinned);
  }

  /** The buffer that holds the memory. If a view was registered, this is the whole buffer behind that view. */
  get buffer(): TBuffer {
    return this.bytes.buffer;
  }

  /** The memory itself. On Bun it throws above 4 GiB: use {@link MemoryRegion.view}. */
  get bytes(): Uint8Array<TBuffer> {
    this.assertOpen();
    // A view is empty once its buffer has been transferred, and `view` says so.
    if (!this.#bytes?.length) this.#bytes = this.view(0, this.length);
    return this.#bytes as Uint8Array<TBuffer>;
  }

  /** A part of the memory, without a copy. This works at any offset. */
  view(offset: number, length: number): Uint8Array<TBuffer> {
    this.assertUsable();
    checkSpan(offset, length, this.length, "the region");
    const { memory, bytes } = this.#source;
    const view = memory?.view(this.address - memory.handle + offset, length) ??
      bytes?.subarray(offset, offset + length);
    if (view !== undefined) return view as Uint8Array<TBuffer>;
    throw new TypeError("This region is foreign memory, which has no bytes in JavaScript");
  }

  /** What a peer needs to reach the memory region, as far as its access allows. */
  get remote(): RemoteRegion {
    this.assertOpen();
    return this.#remote ??= new RemoteRegion({
      address: BigInt(this.address),
      rkey: this.rkey,
      length: this.length,
    });
  }

  /** Maps pages of an on-demand memory region into the card ahead of their use (`ibv_advise_mr`). */
  prefetch(offset: number, length: number): void {
    this.assertUsable();
    checkSpan(offset, length, this.length, "the region");
    if ((this.access & c.IBV_ACCESS_ON_DEMAND) === 0) {
      throw new TypeError("Only an onDemand region can prefetch");
    }
    const writable = (this.access & c.IBV_ACCESS_LOCAL_WRITE) !== 0;
    const advice = writable ? c.IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE : c.IBV_ADVISE_MR_ADVICE_PREFETCH;
    const segment = new c.ibv_sge();
    segment.lkey = this.lkey;
    for (let done = 0; done < length; done += segment.length) {
      segment.addr = BigInt(this.address + offset + done);
      segment.length = Math.min(length - done, 2 ** 30);
      checkResult(c.ibv_advise_mr(this.pd.handle, advice, c.IBV_ADVISE_MR_FLAG_FLUSH, segment, 1), {
        operation: "ibv_advise_mr",
        action: "prefetch pages",
      });
    }
  }

  /** @internal Whether the processor cannot be trusted to reach the memory. */
  get foreign(): boolean {
    return this.#source.memory === undefined && this.#source.bytes === undefined;
  }

  /** @internal Throws if the memory region is closed or its memory has gone. */
  assertUsable(): void {
    this.assertOpen();
    if (this.movable?.detached) {
      throw new TypeError(
        "This region's buffer was transferred while it was registered. Close the region first",
      );
    }
  }

  /** @internal Counts one such work request out. A close that had to wait for the last takes effect now. */
  giveBack(): void {
    if (--this.borrowers === 0 && this.#deferred !== 0) this.#deregister(this.#deferred);
  }

  /** @internal */
  protected release(handle: number): void {
    invalidateAll();
    this.#siblings?.delete(this);
    if (this.borrowers > 0) this.#deferred = handle;
    else this.#deregister(handle);
  }

  #deregister(handle: number): void {
    this.#deferred = 0;
    let result = c.ibv_dereg_mr(handle);
    if (result !== 0 && this.windows.size > 0) {
      // A window whose move to another region never completed is still bound here.
      for (const window of [...this.windows]) window.close();
      result = c.ibv_dereg_mr(handle);
    }
    // If the card will not let go, the pages must stay.
    checkReleased(result, "ibv_dereg_mr");
    countLocked(-this.#pinned);
    const { memory, owned } = this.#source;
    memory?.countRegistration(-1);
    if (owned) memory?.close();
  }
}

/** @internal The open memory region of `pd` that holds all of a view, and the view's address. */
export function locate(
  pd: ProtectionDomain,
  view: ArrayBufferView,
  access: number,
): { region: MemoryRegion; address: number } | undefined {
  const backing = backings.get(view.buffer);
  if (backing === undefined) return undefined;
  const address = backing.address + view.byteOffset;
  for (const region of backing.regions) {
    const inside = address >= region.address && address + view.byteLength <= region.address + region.length;
    if (inside && region.pd === pd && (region.access & access) === access) return { region, address };
  }
  return undefined;
}
