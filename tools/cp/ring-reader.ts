// The receiver's end of a copy's parts. Their requests may come twice or out of order, and each is served once, in order.

import { crc32 } from "node:zlib";
import type { Publication, TransferServer } from "../../protocols/transfer/mod.ts";
import { unlessAborted } from "../../util/abort.ts";
import { StallTimer } from "../../util/stall.ts";
import { ignore } from "../../util/waiter.ts";
import { allocateMemory, type Memory } from "../../verbs/mod.ts";
import { type Answer, type PartHeader, refusal, SLOTS } from "./format.ts";

/** How long a sender may be silent when it has no rail or its copy is over, and when another sender waits. */
const GONE_MS = 5000;
const STOPPED_MS = 10_000;
const WITHDRAW_MS = 500;

/** A part in its turn. */
export interface Part {
  kind: PartHeader["kind"];
  /** They are valid until the answer. */
  bytes: Uint8Array;
  answer(result?: object): void;
}

/** A copy was ended from outside, and nothing is wrong with what it has stored. */
export class Interruption extends Error {}

interface Turn {
  header: PromiseWithResolvers<PartHeader>;
  answer: PromiseWithResolvers<Answer>;
}

export class RingReader implements AsyncDisposable {
  readonly copy: string;
  /** Whether another sender has asked since this one last did. Until then, a stopped sender may take its time. */
  contested = false;
  readonly #slotSize: number;
  readonly #memory: Memory;
  readonly #published: Publication;
  /** The parts that may still come, and those that may be asked for again. */
  readonly #turns = new Map<number, Turn>();
  readonly #ended = new AbortController();
  readonly #left = Promise.withResolvers<void>();
  readonly #stall = new StallTimer({
    tick: 250,
    timeout: () =>
      this.#isOver || this.#published.holders === 0 ? GONE_MS : this.contested ? STOPPED_MS : Infinity,
    onStall: () =>
      this.leave(this.#published.holders === 0 ? "The sender has gone" : "The sender has stopped"),
  });
  #next = 0;
  #isOver = false;
  #failure: Answer | undefined;

  constructor(server: TransferServer, copy: string, slotSize: number) {
    this.copy = copy;
    this.#slotSize = slotSize;
    this.#memory = allocateMemory(SLOTS * slotSize);
    this.#published = server.publish(copy, this.#memory, { write: true });
    this.#stall.start();
  }

  /** The answer to the request for a part. */
  onPart(header: PartHeader): Answer | Promise<Answer> {
    this.#stall.progress();
    this.contested = false;
    if (this.#failure !== undefined) return this.#failure;
    if (
      header.sequence < this.#next - SLOTS || header.sequence >= this.#next + SLOTS ||
      header.length > this.#slotSize
    ) {
      return refusal("The part is outside the ring");
    }
    const turn = this.#turn(header.sequence);
    turn.header.resolve(header);
    return turn.answer.promise;
  }

  /** The next part. Answer it before taking another. */
  async take(): Promise<Part> {
    const turn = this.#turn(this.#next);
    const { kind, length, checksum } = await unlessAborted(this.#ended.signal, () => turn.header.promise);
    const bytes = this.#memory.view(this.#next % SLOTS * this.#slotSize, length);
    if (crc32(bytes) !== checksum) {
      throw new Interruption("The checksum of what has arrived is not the sender's");
    }
    const answer = (result?: object): void => {
      this.#turns.delete(this.#next++ - SLOTS);
      turn.answer.resolve({ result });
    };
    return { kind, bytes, answer };
  }

  /** Has `take` throw. */
  interrupt(error: unknown): void {
    this.#ended.abort(error);
  }

  /** The sender has left, and waits for nothing more. */
  leave(reason: string): void {
    this.interrupt(new Interruption(reason));
    this.#left.resolve();
  }

  /** Gives the sender the failure, if there is one, and waits for it to leave. */
  conclude(failure: string | undefined): Promise<void> {
    this.#isOver = true;
    if (failure !== undefined) {
      this.#failure = refusal(failure);
      for (const { answer } of this.#turns.values()) answer.resolve(this.#failure);
    }
    return this.#left.promise;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stall.stop();
    await this.#published.withdraw({ timeout: WITHDRAW_MS }).catch(ignore);
    this.#memory.close();
  }

  #turn(sequence: number): Turn {
    const turn = this.#turns.get(sequence) ??
      { header: Promise.withResolvers(), answer: Promise.withResolvers() };
    this.#turns.set(sequence, turn);
    return turn;
  }
}
