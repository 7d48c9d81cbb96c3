// The client's side of Valkey's RDMA transport, with no I/O.
//
// Each side announces a buffer. The other fills it from start to end by writes whose immediate is the count of new
// bytes, and then waits until it is announced again.
//
// Each write also takes one of the server's 1,024 receives. The protocol has no credits for those, and the server
// grants no RNR retries, so one write too many to a busy server would end the connection. But the server answers a
// question about its features in turn, as it reposts receives. So that question serves as a probe: its answer confirms
// every write before it. Counting replies would not do, since pushed messages and CLIENT REPLY upset the count.
//
// A server's I/O thread adds a write's length to its offset after posting it, with no lock. If its main thread has
// handled our announcement meanwhile, the next write misses the start of our buffer. Nothing tells us when that thread is
// done, so we can only notice, by a mark that such a write leaves in place.

import { RdmaError } from "../../util/error.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import { decodeControl, encodeControl, protocolError } from "./format.ts";

/** @internal The most writes that are unconfirmed, which leaves the server ample receives for control messages. */
export const WINDOW = 256;
/** @internal The longest write. It fits a connection's copy pool several times, so copying and sending overlap. */
export const MAX_WRITE = 64 * 1024;
const WRITES_PER_PROBE = WINDOW / 4;
const NO_BYTES = new Uint8Array(0);
const MARK_LENGTH = 8;

/** @internal What the machine asks of a connection, in order. */
export interface Wire {
  send(control: Uint8Array): void;
  /** The immediate is the number of bytes. `last` is true for the end of what {@link ValkeyMachine.write} was given. */
  write(bytes: Uint8Array, remote: RemoteRegion, last: boolean): void;
}

function misplaced(): RdmaError {
  return new RdmaError(
    "The server wrote a reply to the wrong place, as Valkey does over RDMA if it has I/O threads. " +
      "Run it with --io-threads 1",
    { code: "EPROTO", operation: "valkey" },
  );
}

/** @internal Its methods throw `EPROTO` for whatever the server must not do. */
export class ValkeyMachine {
  readonly #wire: Wire;
  readonly #ours: RemoteRegion;
  /** The bytes of our buffer that the server has written, and those of them that have been taken. */
  #arrived = 0;
  #taken = 0;
  #theirs: RemoteRegion | undefined;
  #filled = 0;
  #unsent: Uint8Array = NO_BYTES;
  /** The writes so far, those that the server has seen, and how many came before each unanswered probe. */
  #writes = 0;
  #confirmed = 0;
  readonly #probes: number[] = [];
  /** Random, so that no stored value passes for it, and without a line end. */
  readonly #mark = crypto.getRandomValues(new Uint8Array(MARK_LENGTH)).map((byte) => byte | 0x80).fill(
    0xff,
    0,
    1,
  );

  /** Announces `ours`, where replies are to land. */
  constructor(ours: RemoteRegion, wire: Wire) {
    this.#wire = wire;
    this.#ours = ours;
    this.#announce();
  }

  /** Whether the server has announced a buffer yet. */
  get established(): boolean {
    return this.#theirs !== undefined;
  }

  /** Whether the server has seen all that was written. */
  get confirmed(): boolean {
    return this.#unsent.length === 0 && this.#confirmed === this.#writes;
  }

  /** Sends `bytes` as room allows. The next call must wait for the last piece of this one. */
  write(bytes: Uint8Array): void {
    this.#unsent = bytes;
    this.#pump();
  }

  /** Asks the server to confirm the writes so far, unless it has been asked. */
  probe(): void {
    if (this.#unprobed === 0) return;
    this.#probes.push(this.#writes);
    this.#wire.send(encodeControl({ type: "features", selector: this.#writes % 0x10000 }));
  }

  /** Handles a send of the server. */
  onControl(bytes: Uint8Array): void {
    const control = decodeControl(bytes);
    if (control.type === "features") {
      const writes = this.#probes.shift();
      if (writes === undefined || control.selector !== writes % 0x10000) {
        throw protocolError("answered a question about features that was not asked");
      }
      this.#confirmed = writes;
    } else if (control.type === "buffer") {
      if (this.#filled < (this.#theirs?.length ?? 0)) {
        throw protocolError("announced a buffer before the last was full");
      }
      this.#theirs = control.buffer;
      this.#filled = 0;
    }
    this.#pump();
  }

  /** Handles the immediate of a write of the server. */
  onData(count: number): void {
    const room = this.#ours.length - this.#arrived;
    if (count > room) throw protocolError(`claimed to have written ${count} bytes where ${room} were free`);
    this.#arrived += count;
  }

  /** A copy of what is new in `buffer`, the memory behind `ours`. Not taking it is what holds the server back. */
  take(buffer: Uint8Array): Uint8Array<ArrayBuffer> | undefined {
    if (this.#taken === this.#arrived) return undefined;
    if (this.#mark.every((byte, i) => byte === buffer[i])) {
      // A few bytes may equal the mark by chance. They end no reply, so more will come.
      if (this.#arrived < MARK_LENGTH) return undefined;
      throw misplaced();
    }
    const bytes = buffer.slice(this.#taken, this.#arrived);
    this.#taken = this.#arrived;
    if (this.#taken < this.#ours.length) return bytes;
    buffer.set(this.#mark.subarray(0, buffer.length));
    this.#announce();
    return bytes;
  }

  get #unprobed(): number {
    return this.#writes - (this.#probes.at(-1) ?? this.#confirmed);
  }

  #announce(): void {
    this.#arrived = this.#taken = 0;
    this.#wire.send(encodeControl({ type: "buffer", buffer: this.#ours }));
  }

  #pump(): void {
    while (this.#theirs !== undefined && this.#writes - this.#confirmed < WINDOW) {
      const bytes = this.#unsent;
      const length = Math.min(bytes.length, this.#theirs.length - this.#filled, MAX_WRITE);
      if (length === 0) return;
      const remote = this.#theirs.slice(this.#filled, length);
      const last = length === bytes.length;
      this.#unsent = last ? NO_BYTES : bytes.subarray(length);
      this.#filled += length;
      this.#writes++;
      this.#wire.write(bytes.subarray(0, length), remote, last);
      if (this.#unprobed === WRITES_PER_PROBE) this.probe();
    }
  }
}
