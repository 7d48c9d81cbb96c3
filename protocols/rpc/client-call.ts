import { ignore, type Waiter } from "../../util/waiter.ts";
import { type Cursor, lengthOf, NO_BYTES, type Views } from "./body.ts";
import type { Caller } from "./caller.ts";
import { CALL, type Frame } from "./format.ts";

/** @internal A call, which is also its own first frame. A stream resolves to nothing, after its parts. */
export class ClientCall implements Frame, Waiter<Uint8Array | undefined> {
  resolve: (reply: Uint8Array | undefined) => void = ignore;
  reject: (reason: unknown) => void = ignore;
  onPart: (part: Uint8Array) => void = ignore;
  unlisten: () => void = ignore;
  type = CALL;
  id = 0;
  readonly name: Uint8Array;
  detail = NO_BYTES;
  readonly length: number;
  body: Views;
  left = 0;
  cursor: Cursor | undefined;
  readonly inPlace = false;
  /** The connection that it has been sent on, and how many calls went there before it. */
  caller: Caller | undefined;
  sequence = 0;
  /** When it found no connection, by `performance.now`. */
  strandedAt: number | undefined;
  /** Whether its body went unasked, and whether it has yet to be asked for. */
  unasked = false;
  offered = false;
  /** Set once it is over for its caller. Its id is taken until the server agrees. */
  over = false;
  into: Uint8Array | undefined;
  /** The type of the last reply or part that has begun to arrive, where it goes, and how many bytes have yet to. */
  arriving = 0;
  reply: Uint8Array | undefined;
  missing = 0;
  /** The weight of the parts that count against its window, and of those among them that the reader has taken. */
  inWindow = 0;
  taken = 0;

  constructor(name: Uint8Array, body: Views) {
    this.name = name;
    this.length = lengthOf(body);
    this.body = body;
  }
}
