// Writes and reads that take more than one work request.
import type { SendQueue } from "./send-queue.ts";
import { type Span, WorkRequest } from "./work-request.ts";

/** @internal The most that one work request may have: bytes, bytes that are copied, and scatter-gather elements. */
export interface PieceLimits {
  length: number;
  copied: number;
  sges: number;
}

/** @internal The pieces of a request with a signal are this long at most, so that an abort soon finds a gap. */
export const ABORTABLE_PIECE: number = 2 ** 20;
const ABORTABLE_PIECES_POSTED = 4;
/** How long a stopped request waits for a posted piece, which may be behind a send that the peer never takes. */
const PATIENCE_MS = 5000;

/** @internal Cuts spans into the runs that each make one work request. Adjacent copies count as one element. */
export function* cut(spans: Span[], limits: PieceLimits): Generator<Span[], void> {
  let piece: Span[] = [];
  let left = { ...limits };
  for (const { region, offset, length, view } of spans) {
    for (let done = 0; done < length;) {
      const copied = region === undefined;
      const joins = copied && piece.length > 0 && piece.at(-1)?.region === undefined;
      const count = Math.min(length - done, left.length, copied ? left.copied : Infinity);
      if (count === 0 || (left.sges === 0 && !joins)) {
        yield piece;
        [piece, left] = [[], { ...limits }];
        continue;
      }
      piece.push({
        region,
        offset: offset + done,
        length: count,
        view: copied ? view?.subarray(done, done + count) : undefined,
      });
      done += count;
      left.length -= count;
      if (copied) left.copied -= count;
      if (!joins) left.sges--;
    }
  }
  yield piece;
}

/** @internal Hands out the pieces of a request, and settles the request once the card is done with those it has. */
export class Split {
  /** Whether it has no more pieces to post. */
  done = false;
  readonly #request: WorkRequest;
  readonly #queue: SendQueue;
  readonly #pieces: Iterator<Span[], void>;
  #next: Span[] | undefined;
  #sent = 0;
  #posted = 0;
  #stopped: { reason: unknown } | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(request: WorkRequest, queue: SendQueue, pieces: Iterator<Span[], void>) {
    this.#request = request;
    this.#queue = queue;
    this.#pieces = pieces;
  }

  /** Gives the send queue the next piece, and says whether there was room. */
  postNext(): boolean {
    const { opcode, length, remote, remoteOffset } = this.#request;
    const { signal } = this.#request.extend();
    if (signal !== undefined && this.#posted === ABORTABLE_PIECES_POSTED) return false;
    const spans = this.#next ??= this.#pieces.next().value as Span[];
    const piece = new WorkRequest(opcode, spans.reduce((sum, span) => sum + span.length, 0), remote);
    piece.remoteOffset = remoteOffset + this.#sent;
    piece.borrowSpans(spans);
    try {
      if (!this.#queue.admit(piece)) return false;
      this.#next = undefined;
    } finally {
      if (this.#next !== undefined) this.#queue.release(piece);
    }
    piece.resolve = () => {
      this.#timer?.refresh();
      if (--this.#posted === 0 && this.done) this.#finish(this.#stopped);
    };
    piece.reject = (reason) => {
      if (!(reason instanceof TypeError)) {
        return this.#finish({ reason: signal?.aborted ? signal.reason : reason });
      }
      // Only the buffer has gone. The connection lives, and the card may still have other pieces.
      this.#stopped ??= { reason };
      piece.resolve(undefined);
    };
    this.#posted++;
    this.done = (this.#sent += piece.length) === length;
    return true;
  }

  /** Posts no more, and rejects once the card is done. A request whose last piece is posted resolves all the same. */
  stop(reason: unknown, onStuck: () => void): void {
    if (!this.done) this.#stopped = { reason };
    this.done = true;
    if (this.#posted === 0) this.#finish(this.#stopped);
    else this.#timer ??= setTimeout(onStuck, PATIENCE_MS);
  }

  #finish(failure: { reason: unknown } | undefined): void {
    clearTimeout(this.#timer);
    if (failure === undefined) this.#request.resolve(undefined);
    else this.#request.reject(failure.reason);
    this.#queue.release(this.#request);
  }
}
