import { addressOf, pin } from "../ffi/runtime/memory.ts";
import type { Time } from "../ffi/pcap/data-path.ts";
import type { Pinned } from "../ffi/runtime/interface.ts";
import type { LinkType } from "./link-type.ts";

/** A captured packet. */
export interface Packet<TBuffer extends ArrayBufferLike = ArrayBufferLike> {
  /** What its bytes start with. */
  readonly linkType: LinkType;
  /** When it was captured, in whole seconds since 1970. */
  readonly seconds: number;
  /** The nanoseconds after that second. */
  readonly nanoseconds: number;
  /** Its length on the wire. For `"erf"` it counts the record's header too, as `bytes` does. */
  readonly length: number;
  /** Its bytes, up to the snap length. */
  readonly bytes: Uint8Array<TBuffer>;
}

/** A packet that a capture hands out. In a callback it lies in the ring, and using it after that is a TypeError. */
export interface PacketView extends Packet<ArrayBuffer> {
  /** A packet with memory of its own, to keep. */
  copy(): Packet<ArrayBuffer>;
}

/** @internal Tells when the packets of the present batch arrived. */
export interface Clock {
  timeOf(index: number): Time;
}

/** @internal Equal slots in one buffer. */
export interface Slots {
  buffer: ArrayBuffer;
  count: number;
  size: number;
}

/** @internal The one packet object of a capture. Tuned: it computes nothing until it is asked. */
export class Cursor implements PacketView {
  readonly linkType: LinkType;
  readonly #slots: Slots;
  readonly #snapLength: number = 0;
  readonly #clock: Clock;
  /** Bulk traffic has few lengths, so a slot's last view usually fits its next packet. */
  readonly #views: (Uint8Array<ArrayBuffer> | undefined)[] = [];
  readonly #pointers: (Pinned | undefined)[];
  #index = 0;
  #slot = 0;
  #held = 0;
  #length = 0;

  constructor(slots: Slots, clock: Clock, format: { linkType: LinkType; snapLength: number }) {
    this.linkType = format.linkType;
    this.#slots = slots;
    this.#snapLength = format.snapLength;
    this.#clock = clock;
    this.#views = Array.from({ length: slots.count });
    this.#pointers = Array.from({ length: slots.count });
  }

  get seconds(): number {
    this.#assertCurrent();
    return this.#clock.timeOf(this.#index).seconds;
  }

  get nanoseconds(): number {
    this.#assertCurrent();
    return this.#clock.timeOf(this.#index).nanoseconds;
  }

  get length(): number {
    this.#assertCurrent();
    return this.#length;
  }

  get bytes(): Uint8Array<ArrayBuffer> {
    const slot = this.#slot;
    const length = Math.min(this.#held, this.#snapLength);
    const view = this.#views[slot];
    if (view !== undefined && view.length === length) return view;
    this.#assertCurrent();
    return this.#views[slot] = new Uint8Array(this.#slots.buffer, slot * this.#slots.size, length);
  }

  copy(): Packet<ArrayBuffer> {
    const { linkType, seconds, nanoseconds, length, bytes } = this;
    return { linkType, seconds, nanoseconds, length, bytes: bytes.slice() };
  }

  /** Becomes packet `index` of the batch, of which `slot` holds `held` bytes. */
  moveTo(index: number, slot: number, held: number, length: number): void {
    this.#index = index;
    this.#slot = slot;
    this.#held = held;
    this.#length = length;
  }

  /** The callbacks have returned, so the slot may be filled again. */
  expire(): void {
    this.#held = -1;
  }

  #assertCurrent(): void {
    if (this.#held < 0) {
      throw new TypeError("This packet was valid only in the callback. Keep packet.copy() instead");
    }
  }

  /** Runs a filter on all that the slot holds, whatever the snap length. */
  passes(filter: (bytes: Pinned, captured: number, length: number) => boolean): boolean {
    const slot = this.#slot;
    const { buffer, size } = this.#slots;
    this.#pointers[slot] ??= pin(addressOf(buffer) + slot * size);
    return filter(this.#pointers[slot], this.#held, this.#length);
  }
}
