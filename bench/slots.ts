// Where messages lie in an end's memory, and what they hold when they are verified.
import { Buffer } from "node:buffer";
import { TESTS } from "./catalogue.ts";
import type { Job } from "./job.ts";

/** The client starts every exchange and takes the time. */
export type Role = "client" | "server";

/** Some consecutive messages of every queue pair. */
export interface Span {
  /** The number of the first, counted from the start of the connection. */
  first: number;
  count: number;
}

export const CACHE_LINE = 64;
const ROUTING_HEADER = 40;

/** perftest moves small messages of a bandwidth test through this many bytes, a cache line at a time. */
export const CYCLE_BYTES = 4096;

const VERIFY_BYTES = 2 ** 21;
const VERIFY_SLOTS = 4096;

function powerOfTwoBelow(value: number): number {
  return 2 ** Math.floor(Math.log2(Math.max(1, value)));
}

/**
 * Each queue pair has a ring of slots to send from and another to receive in, and message `n` uses slot
 * `n & mask` of both. A verified batch is no longer than the ring, so that every message can be written before the
 * clock starts and checked after it stops.
 */
export class Slots {
  /** The slots of one ring, which is a power of two. */
  readonly count: number;
  readonly mask: number;
  readonly stride: number;
  /** The bytes in front of a received message. */
  readonly header: number;
  /** The bytes from one ring to the next. */
  readonly ring: number;
  /** The bytes of all rings. */
  readonly length: number;
  readonly #size: number;
  readonly #lanes: number;
  /** SRD may put any message in any receive. */
  readonly #unordered: boolean;
  #scratch: Int32Array | undefined;

  /** `room` makes each ring that long, so that jobs of several sizes can use the same memory. */
  constructor(job: Job, room?: number) {
    this.header = job.transport === "ud" ? ROUTING_HEADER : 0;
    this.stride = Math.max(1, Math.ceil((job.size + this.header) / CACHE_LINE)) * CACHE_LINE;
    if (job.verify) {
      const fitting = Math.min(VERIFY_SLOTS, VERIFY_BYTES / this.stride / job.queuePairs);
      this.count = powerOfTwoBelow(Math.max(fitting, 2 * job.list - 1));
    } else this.count = TESTS[job.test].kind === "latency" ? 1 : powerOfTwoBelow(CYCLE_BYTES / this.stride);
    this.mask = this.count - 1;
    this.ring = room ?? this.count * this.stride;
    this.length = 2 * job.queuePairs * this.ring;
    this.#size = job.size;
    this.#lanes = job.queuePairs;
    this.#unordered = job.transport === "srd" && job.test === "send-bw";
  }

  /** The offset of a message's slot within its ring. */
  within(message: number): number {
    return (message & this.mask) * this.stride;
  }

  /** The offset of the slot from which queue pair `lane` sends a message. */
  outgoing(lane: number, message: number): number {
    return lane * this.ring + this.within(message);
  }

  /** The offset of the slot in which queue pair `lane` receives a message. */
  incoming(lane: number, message: number): number {
    return this.length / 2 + this.outgoing(lane, message);
  }

  /** Views of the first queue pair's messages, by slot. */
  views(bytes: Uint8Array, ring: "outgoing" | "incoming"): Uint8Array[] {
    return Array.from({ length: this.count }, (_, slot) => {
      const at = this[ring](0, slot);
      return bytes.subarray(at, at + this.#size);
    });
  }

  /** Writes the messages that `sender` is about to send. */
  fill(bytes: Uint8Array, sender: Role, { first, count }: Span): void {
    for (let lane = 0; lane < this.#lanes; lane++) {
      for (let n = first; n < first + count; n++) {
        bytes.set(this.#pattern(sender, lane, n), this.outgoing(lane, n));
      }
    }
  }

  /** Checks the first `length` bytes of each message from `sender`, and returns how many bytes that was. */
  check(
    bytes: Uint8Array,
    sender: Role,
    { first, count, length = this.#size }: Span & { length?: number },
  ): number {
    for (let lane = 0; lane < this.#lanes; lane++) {
      const numbers = Array.from({ length: count }, (_, i) => first + i);
      const arrived = numbers.map((n) =>
        bytes.subarray(this.incoming(lane, n) + this.header).subarray(0, length)
      );
      const sent = numbers.map((n) => this.#pattern(sender, lane, n).slice(0, length));
      if (this.#unordered) {
        arrived.sort(Buffer.compare);
        sent.sort(Buffer.compare);
      }
      for (const [place, n] of numbers.entries()) {
        const found = arrived[place];
        const expected = sent[place];
        if (Buffer.compare(found, expected) === 0) continue;
        const index = found.findIndex((byte, i) => byte !== expected[i]);
        throw new Error(
          `Wrong data: byte ${index} of message ${n} from the ${sender} on queue pair ${lane} ` +
            `is ${found[index]}, not ${expected[index]}`,
        );
      }
    }
    return this.#lanes * count * length;
  }

  /** Checks that each addition of 1 fetched the number of those before it. */
  checkSums(bytes: Uint8Array, { first, count }: Span): number {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let lane = 0; lane < this.#lanes; lane++) {
      for (let n = first; n < first + count; n++) {
        const at = this.incoming(lane, n);
        const found = view.getBigUint64(at, true);
        // Some cards deliver the value in network order.
        if (found === BigInt(n) || view.getBigUint64(at) === BigInt(n)) continue;
        throw new Error(`Wrong data: addition ${n} on queue pair ${lane} fetched ${found}`);
      }
    }
    return this.#lanes * count * 8;
  }

  #pattern(sender: Role, lane: number, message: number): Uint8Array {
    const words = this.#scratch ??= new Int32Array(Math.ceil(this.#size / 4));
    let state = Math.imul(message + 1, 0x9e37_79b1) ^
      Math.imul(2 * lane + (sender === "client" ? 1 : 2), 0x85eb_ca6b);
    for (let i = 0; i < words.length; i++) {
      state = (Math.imul(state, 1_664_525) + 1_013_904_223) | 0;
      words[i] = state ^ (state >>> 16);
    }
    return new Uint8Array(words.buffer, 0, this.#size);
  }
}
