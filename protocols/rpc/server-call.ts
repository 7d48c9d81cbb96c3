import type { StallTimer } from "../../util/stall.ts";
import type { Ticket } from "./admission.ts";
import { Cursor, lengthOf, listOf, NO_BYTES, type Views } from "./body.ts";
import { type Frame, MAX_SHORT } from "./format.ts";
import type { Context, InPlace, Method, Reply } from "./handlers.ts";
import { copyToBlocks, releaseBlocks } from "./spare-blocks.ts";

/** @internal A call, from its first frame until the transport has its final one. */
export class ServerCall implements Ticket {
  bytes = 0;
  admitted = false;
  passing = false;
  /** Whether `Admission` knows of it. */
  entered = false;
  /** Only when it is `"running"` does a handler owe a reply or a part. A stream is `"streaming"` between those. */
  state: "waiting" | "receiving" | "running" | "streaming" | "answering" = "waiting";
  cancelled = false;
  readonly id: number;
  readonly length: number;
  readonly context: Context;
  /** Whether its caller takes a stream, and whether its body comes unasked, within the client's allowance. */
  streams = false;
  unasked = false;
  method!: Method;
  body = NO_BYTES as Uint8Array<ArrayBuffer>;
  received = 0;
  stall: StallTimer | undefined;
  stopWaiting: (() => void) | undefined;
  /** Its frame in the outbox, and the memory that holds the body: ours, or what the handler has lent. */
  frame: Frame | undefined;
  blocks: ArrayBuffer[] | undefined;
  lent: InPlace | undefined;
  /** The stream, until it has ended, and the weight of the parts that its reader has yet to take. */
  parts: AsyncIterator<Reply> | undefined;
  untaken = 0;

  constructor(id: number, length: number, context: Context) {
    this.id = id;
    this.length = length;
    this.context = context;
  }

  /** What it counts for with a reply of this length. */
  bytesWith(replyLength: number): number {
    return replyLength + (this.unasked ? 0 : this.length);
  }

  /** The bytes of a reply that take memory beyond the call's own body. */
  made(reply: Views, length: number): number {
    if (length <= MAX_SHORT) return length;
    return lengthOf(listOf(reply).filter(({ buffer }) => buffer !== this.body.buffer));
  }

  /** Copies what is left of a frame that has to wait, since a handler may well use its buffer again. */
  keep(frame: Frame): void {
    this.frame = frame;
    if (frame.inPlace) return;
    const rest = frame.cursor?.rest() ?? listOf(frame.body);
    const blocks: ArrayBuffer[] = [];
    frame.body = rest.flatMap((view) =>
      view.buffer === this.body.buffer ? [view] : copyToBlocks(view, blocks)
    );
    if (frame.cursor !== undefined) frame.cursor = new Cursor(frame.body);
    this.blocks = blocks;
  }

  /** Its frame has left the outbox. */
  release(): void {
    if (this.blocks !== undefined) releaseBlocks(this.blocks);
    this.frame = this.blocks = undefined;
  }
}
