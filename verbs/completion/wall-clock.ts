// Turns a card's ticks into the time of day.
//
// libmlx5 offers to do this, but its answer cannot be used. While the kernel updates its clock page, a poll loses a
// completion and keeps the queue's lock. And a card in real-time mode gives seconds and nanoseconds in two halves.
import * as c from "../../ffi/mod.ts";
import { readTimeOfDay, type Time } from "../../ffi/pcap/data-path.ts";
import type { StampConverter } from "../../ffi/verbs/extended-poll.ts";
import type { Device } from "../device/device.ts";

const SECOND = 1_000_000_000n;
/** Two clocks drift apart by less than one part in this many. */
const DRIFT = 10_000n;

/** @internal The host's clock as a card's ticks tell it. It is set again once a second, while stamps arrive. */
export class WallClock implements StampConverter {
  readonly #device: Device;
  readonly #khz: bigint;
  /** The counter wraps at this width. */
  readonly #bits: number;
  readonly #time: Time = { seconds: 0, nanoseconds: 0 };
  /** The card's clock showed `ticks` when the host's monotonic one showed `at`. */
  #anchor: { ticks: bigint; at: bigint } | undefined;
  /** Whether the anchor is a reading of the card's clock, and no estimate from stamps. */
  #exact = false;
  /** The time of day less the monotonic time. */
  #epoch = 0n;
  #setAt = 0n;

  constructor(device: Device) {
    const attributes = new c.ibv_device_attr_ex();
    c.ibv_query_device_ex(device.handle, null, attributes);
    this.#device = device;
    this.#khz = BigInt(device.hardware.clockKhz);
    this.#bits = attributes.completion_timestamp_mask.toString(2).length;
    this.#set(0n);
  }

  /** The nanoseconds since 1970. */
  timeOf(ticks: bigint): bigint {
    return this.#epoch + this.#monotonic(ticks);
  }

  observe(ticks: bigint): void {
    const now = process.hrtime.bigint();
    if (now - this.#setAt > SECOND) this.#set(ticks);
    // Where the card's clock cannot be read, all that is known is that no stamp is later than its poll.
    if (this.#anchor === undefined || (!this.#exact && this.#monotonic(ticks) > now)) {
      this.#anchor = { ticks, at: now };
    }
  }

  #monotonic(ticks: bigint): bigint {
    const anchor = this.#anchor!;
    return anchor.at + BigInt.asIntN(this.#bits, ticks - anchor.ticks) * 1_000_000n / this.#khz;
  }

  #set(latest: bigint): void {
    const values = new c.ibv_values_ex();
    values.comp_mask = c.IBV_VALUES_MASK_RAW_CLOCK;
    let best: { at: bigint; spread: bigint } | undefined;
    let exact = true;
    // The thread can lose the processor between two readings, so the quickest of a few tries counts.
    for (let tries = 0; tries < 4; tries++) {
      const before = process.hrtime.bigint();
      exact &&= c.ibv_query_rt_values_ex(this.#device.handle, values) === 0;
      readTimeOfDay(this.#time);
      const at = process.hrtime.bigint();
      if (best !== undefined && at - before >= best.spread) continue;
      best = { at, spread: at - before };
      this.#epoch = BigInt(this.#time.seconds) * SECOND + BigInt(this.#time.nanoseconds) - at;
      if (exact) this.#anchor = { ticks: values.raw_clock.tv_sec * SECOND + values.raw_clock.tv_nsec, at };
    }
    const now = best!.at;
    this.#exact = exact;
    if (!this.#exact && this.#anchor !== undefined) {
      // An estimate only ever moves back, so it starts as far ahead as drift could have taken it.
      const elapsed = now - this.#setAt;
      const wraps = elapsed * this.#khz / 1_000_000n >> BigInt(this.#bits - 2) > 0n;
      this.#anchor = wraps ? undefined : { ticks: latest, at: this.#monotonic(latest) + elapsed / DRIFT };
    }
    this.#setAt = now;
  }
}
