// The sender's end of a copy's parts. It writes each to a slot of the receiver's ring, and then asks for its result.

import { Buffer } from "node:buffer";
import { crc32 } from "node:zlib";
import type { LocalMemory, RemoteMemory, TransferPeer } from "../../protocols/transfer/mod.ts";
import { FormatError, readMessage } from "../../util/options.ts";
import { ignore } from "../../util/waiter.ts";
import { allocateMemory, RdmaError } from "../../verbs/mod.ts";
import * as format from "./format.ts";

const { SLOTS } = format;
const LEAVE_MS = 2000;

function explain(error: unknown): unknown {
  if (error instanceof FormatError) return new Error(`The receiver ${error.message}`);
  const code = error instanceof RdmaError ? error.code : "";
  if (code === "ENOSYS") return new Error('What listens there is not "rdmakit cp --listen"');
  if (code !== "ESTALE" && code !== "ECONNREFUSED") return error;
  return new Error("The receiver has stopped, or has given the copy up", { cause: error });
}

export class RingWriter implements AsyncDisposable {
  readonly copy: string = Buffer.from(crypto.getRandomValues(new Uint8Array(8))).toString("hex");
  readonly #peer: TransferPeer;
  readonly #local: LocalMemory;
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal;
  /** The result of the last part in each slot. */
  readonly #results: Promise<unknown>[] = [];
  #ring: RemoteMemory | undefined;
  #slotSize = 0;
  #sequence = 0;
  #written: Promise<void> = Promise.resolve();

  constructor(peer: TransferPeer, signal: AbortSignal) {
    this.#peer = peer;
    this.#local = peer.register(allocateMemory(SLOTS * format.affordableSlotSize(peer.rails[0])));
    this.#signal = AbortSignal.any([signal, this.#stop.signal]);
  }

  /** Waits for the receiver to take this sender on. `onWait` hears that it is busy. */
  async begin(onWait: () => void = ignore): Promise<void> {
    try {
      await this.#ask({ type: "begin" }, this.#signal, onWait);
      this.#ring = await this.#peer.open(this.copy, { signal: this.#signal });
      const { length } = this.#ring;
      if (length % SLOTS !== 0 || length < SLOTS * format.MIN_SLOT_SIZE) {
        throw new FormatError(`offered a ring of ${length} bytes, which has no whole slots`);
      }
      this.#slotSize = Math.min(this.#local.length, length) / SLOTS;
    } catch (error) {
      throw explain(error);
    }
  }

  /** The slot for the next part, once it is free. */
  async slot(): Promise<Uint8Array> {
    const index = this.#sequence % SLOTS;
    await this.#results[index];
    this.#signal.throwIfAborted();
    return this.#local.view(index * this.#slotSize, this.#slotSize);
  }

  /** Sends the start of that slot. The result need not be awaited, since the next `slot` throws after a failure. */
  send<K extends format.Kind>(kind: K, length: number): Promise<format.Result<K>> {
    const ring = this.#ring as RemoteMemory;
    const signal = this.#signal;
    const sequence = this.#sequence++;
    const index = sequence % SLOTS;
    const block = { localOffset: index * this.#slotSize, remoteOffset: index * ring.length / SLOTS, length };
    const checksum = crc32(this.#local.view(block.localOffset, length));
    // Writes overtake each other, and a request that came early would hold up the one before it.
    const writes = [this.#written, ring.write(this.#local, length > 0 ? [block] : [], { signal })];
    this.#written = Promise.all(writes).then(ignore);
    const result = this.#written
      .then(() => this.#ask({ type: "part", sequence, kind, length, checksum }, signal))
      .then((result) => readMessage(format.RESULTS[kind], result ?? {}))
      .catch((error) => {
        this.#stop.abort(explain(error));
        throw signal.reason;
      });
    result.catch(ignore);
    this.#results[index] = result;
    return result;
  }

  /** Leaves, which before the end of the copy makes the receiver give it up. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#stop.abort();
    this.#ring?.close();
    await this.#ask({ type: "leave" }, AbortSignal.timeout(LEAVE_MS)).catch(ignore);
  }

  async #ask(fields: object, signal: AbortSignal, onWait = ignore): Promise<unknown> {
    const request = format.encodeJson({ version: format.VERSION, copy: this.copy, ...fields });
    while (true) {
      const answer = await this.#peer.request(request, { signal });
      const { error, later, result } = readMessage(format.ANSWER, format.decodeJson(answer));
      if (error !== undefined) throw new Error(`The receiver failed: ${error}`);
      if (!later) return result;
      onWait();
    }
  }
}
