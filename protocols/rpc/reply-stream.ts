import { checkSignal } from "../../util/check.ts";
import { connectionError } from "../../util/error.ts";
import { Inbox } from "../../util/inbox.ts";
import type { ClientCall } from "./client-call.ts";
import { STREAM } from "./format.ts";

/** @internal What a stream asks of its client. */
export interface StreamOwner {
  start(call: ClientCall): void;
  abort(call: ClientCall, reason: unknown): void;
  /** Counts a wait that keeps the process alive, or its end. */
  hold(change: number): void;
}

const DONE = { done: true, value: undefined } as const;

/**
 * The parts of a reply, each the caller's own. The call is made when the first is asked for, and leaving the loop ends
 * it. If the stream is cut, the parts that have arrived come first, and then the error.
 */
export class ReplyStream implements AsyncIterableIterator<Uint8Array<ArrayBuffer>> {
  readonly #call: ClientCall;
  readonly #signal: AbortSignal | undefined;
  readonly #owner: StreamOwner;
  readonly #parts: Inbox<Uint8Array>;
  #started = false;

  /** @internal */
  constructor(call: ClientCall, signal: AbortSignal | undefined, owner: StreamOwner) {
    const parts = new Inbox<Uint8Array>((waiting) => owner.hold(waiting ? 1 : -1));
    this.#call = call;
    this.#signal = signal;
    this.#owner = owner;
    this.#parts = parts;
    call.type = STREAM;
    call.onPart = (part) => parts.push(part);
    call.reject = (reason) => parts.end(reason);
    call.resolve = (reply) => {
      if (reply !== undefined) parts.push(reply);
      parts.end();
    };
  }

  /** The next part. */
  async next(): Promise<IteratorResult<Uint8Array<ArrayBuffer>, undefined>> {
    const call = this.#call;
    checkSignal(this.#signal);
    if (!this.#started) this.#owner.start(call);
    this.#started = true;
    const part = await this.#parts.take();
    if (part === null) return DONE;
    call.caller?.onTaken(call, part.length);
    return { done: false, value: part as Uint8Array<ArrayBuffer> };
  }

  /** Leaves the stream, even while a part is awaited. */
  return(): Promise<IteratorResult<Uint8Array<ArrayBuffer>, undefined>> {
    this.#parts.clear();
    this.#parts.end();
    if (this.#started) this.#owner.abort(this.#call, connectionError("ECANCELED", "The stream was left"));
    this.#started = true;
    return Promise.resolve(DONE);
  }

  /** Itself, for `for await`. */
  [Symbol.asyncIterator](): this {
    return this;
  }
}
