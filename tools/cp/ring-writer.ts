// The sender's end of the byte stream: it fills slots, and writes each to the receiver's ring while it fills the next.

import { Buffer } from "node:buffer";
import { clearInterval, setInterval } from "node:timers";
import { setTimeout as sleep } from "node:timers/promises";
import type { LocalMemory, RemoteMemory, TransferPeer } from "../../protocols/transfer/mod.ts";
import { ignore } from "../../util/waiter.ts";
import { allocateMemory, RdmaError } from "../../verbs/mod.ts";
import * as format from "./format.ts";

const { SLOTS, STATUS_SIZE } = format;
const POLL_MS = 2, HEARTBEAT_MS = 500, KNOCK_MS = 200, GOODBYE_MS = 2000;

function unlessMissing(error: unknown): undefined {
  if (!(error instanceof RdmaError && error.code === "ENOENT")) throw error;
}

export class RingWriter implements AsyncDisposable {
  readonly #ring: RemoteMemory;
  readonly #local: LocalMemory;
  readonly #slotSize: number;
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal;
  readonly #writes: Promise<void>[] = [];
  /** It tells the receiver that we are still here after a rail was reset, and us that the receiver has failed. */
  readonly #heartbeat = setInterval(() => this.#poll(), HEARTBEAT_MS);
  #sequence = 0;
  #filled = 0;
  #consumed = 0;
  #stored = false;
  #polling: Promise<void> | undefined;

  private constructor(ring: RemoteMemory, local: LocalMemory, signal: AbortSignal) {
    this.#ring = ring;
    this.#local = local;
    this.#slotSize = (Math.min(local.length, ring.length) - STATUS_SIZE) / SLOTS;
    this.#signal = AbortSignal.any([signal, this.#stop.signal]);
  }

  /** Waits for the receiver to take this sender on. */
  static async open(peer: TransferPeer, signal: AbortSignal, onWait = ignore): Promise<RingWriter> {
    const local = peer.register(allocateMemory(STATUS_SIZE + SLOTS * format.affordableSlotSize()));
    using door = await peer.open(format.DOOR, { signal }).catch(unlessMissing);
    if (door === undefined) throw new Error('What listens there is not "rdmakit cp --listen"');
    const name = crypto.randomUUID();
    for (let knocks = 0;; knocks++) {
      await door.write(local, [], { notice: Buffer.from(name), signal });
      const ring = await peer.open(name, { signal }).catch(unlessMissing);
      if (ring === undefined) {
        if (knocks > 2) onWait();
        await sleep(KNOCK_MS, undefined, { signal });
      } else if (ring.length > STATUS_SIZE && ring.length % SLOTS === 0) {
        return new RingWriter(ring, local, signal);
      } else throw new Error(`The receiver offered a ring of ${ring.length} bytes, which has no whole slots`);
    }
  }

  /** The rest of the present slot, which is never empty. Say how much of it was used with `advance`. */
  async room(): Promise<Uint8Array> {
    const slot = this.#sequence % SLOTS;
    await this.#writes[slot];
    this.#signal.throwIfAborted();
    return this.#local.view(
      STATUS_SIZE + slot * this.#slotSize + this.#filled,
      this.#slotSize - this.#filled,
    );
  }

  advance(length: number): void {
    if ((this.#filled += length) === this.#slotSize) this.#flush();
  }

  async write(bytes: Uint8Array): Promise<void> {
    for (let done = 0; done < bytes.length;) {
      const room = await this.room(), part = bytes.subarray(done, done + room.length);
      room.set(part);
      done += part.length;
      this.advance(part.length);
    }
  }

  /** Resolves once the receiver has stored everything. */
  async finish(): Promise<void> {
    if (this.#filled > 0) this.#flush();
    await Promise.all(this.#writes);
    await this.#until(() => this.#stored);
  }

  /** Says goodbye, which before the end of the copy makes the receiver give it up. */
  async [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#heartbeat);
    this.#stop.abort();
    const goodbye = { notice: new Uint8Array(0), signal: AbortSignal.timeout(GOODBYE_MS) };
    await this.#ring.write(this.#local, [], goodbye).catch(ignore);
  }

  #flush(): void {
    const sequence = this.#sequence++, slot = sequence % SLOTS, length = this.#filled;
    const block = {
      localOffset: STATUS_SIZE + slot * this.#slotSize,
      remoteOffset: STATUS_SIZE + slot * (this.#ring.length - STATUS_SIZE) / SLOTS,
      length,
    };
    const options = { notice: format.encodeNumbers(sequence, length), signal: this.#signal };
    this.#filled = 0;
    this.#writes[slot] = this.#until(() => sequence - this.#consumed < SLOTS)
      .then(() => this.#ring.write(this.#local, [block], options)).catch((error) => this.#fail(error));
  }

  async #until(condition: () => boolean): Promise<void> {
    for (let polls = 0; !condition(); polls++) {
      this.#signal.throwIfAborted();
      if (polls > 0) await sleep(POLL_MS);
      await this.#poll();
    }
  }

  #poll(): Promise<void> {
    return this.#polling ??= this.#readStatus().catch((error) => this.#fail(error))
      .finally(() => this.#polling = undefined);
  }

  async #readStatus(): Promise<void> {
    const read = (length: number): Promise<void> =>
      this.#ring.read(this.#local, [{ localOffset: 0, remoteOffset: 0, length }], { signal: this.#signal });
    await read(format.REASON);
    const status = this.#local.view(0, STATUS_SIZE), state = format.numberAt(status, format.STATE);
    this.#consumed = format.numberAt(status, format.CONSUMED);
    this.#stored = state === format.STORED;
    if (state !== format.FAILED) return;
    await read(STATUS_SIZE);
    throw new Error(
      `The receiver failed: ${Buffer.from(status.subarray(format.REASON)).toString().split("\0")[0]}`,
    );
  }

  #fail(error: unknown): void {
    const gone = error instanceof RdmaError && ["ESTALE", "ECONNREFUSED"].includes(error.code);
    this.#stop.abort(
      gone ? new Error("The receiver has stopped before the end of the copy", { cause: error }) : error,
    );
  }
}
