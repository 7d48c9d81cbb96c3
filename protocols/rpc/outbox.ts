import { Fifo } from "../../util/fifo.ts";
import type { StallTimer } from "../../util/stall.ts";
import { type Frame, MAX_SHORT } from "./format.ts";
import type { Transport } from "./transport.ts";

/** Long frames get a turn after short ones of this weight. A frame weighs its body and 1 KiB, for the credit that it may spend. */
const TURN = 256 * 1024;
const FRAME_WEIGHT = 1024;

/** @internal What an outbox tells of the frames that have waited in it. */
export interface OutboxUser {
  onWritten(frame: Frame): void;
  /** The frame's buffer was transferred, so the rest of it cannot be written. */
  onLost(frame: Frame, error: unknown): void;
}

/** @internal The frames that wait for a transport. Short ones go first and in order, and the others take turns by the piece. */
export class Outbox {
  private readonly short = new Fifo<Frame>();
  private readonly long = new Fifo<Frame>();
  declare private readonly transport: Transport;
  declare private readonly user: OutboxUser;
  declare private readonly stall: StallTimer | undefined;
  /** The weight of the short frames that have passed the long ones since their last turn. */
  private passed = 0;

  /** `stall` runs while frames wait. Short frames that get through do not excuse a long one that does not. */
  constructor(transport: Transport, user: OutboxUser, stall?: StallTimer) {
    this.transport = transport;
    this.user = user;
    this.stall = stall;
  }

  get isEmpty(): boolean {
    return this.short.length + this.long.length === 0;
  }

  /** Writes a frame's first piece if it can go now, and then keeps the rest. False if it has taken nothing. */
  start(frame: Frame): boolean {
    if (this.short.length > 0 || this.passed >= TURN || !this.writeShort(frame)) return false;
    // With nobody to take turns with, all that goes now need not be copied to wait.
    while (frame.left > 0 && this.long.length === 0 && this.transport.write(frame));
    if (frame.left > 0) this.push(frame);
    return true;
  }

  /** True if the frame has been written whole. Otherwise it waits here. */
  send(frame: Frame): boolean {
    if (this.start(frame)) return frame.left === 0;
    this.push(frame);
    return false;
  }

  /** Has a frame wait for the next drain. */
  push(frame: Frame): void {
    if (this.isEmpty) this.stall?.start().progress();
    this.queueOf(frame).push(frame);
    this.transport.flushSoon();
  }

  /** Takes out a frame that waits. */
  remove(frame: Frame): void {
    this.queueOf(frame).remove(frame);
    if (this.long.length === 0) this.passed = 0;
  }

  /** Writes short frames. Others may then be started, ahead of `drainLong`. */
  drainShort(): void {
    while (this.passed >= TURN ? this.step(this.long) : this.step(this.short));
  }

  /** False if it has written nothing. */
  drainLong(): boolean {
    const stepped = this.step(this.long);
    this.drainShort();
    return stepped;
  }

  private queueOf(frame: Frame): Fifo<Frame> {
    return frame.cursor === undefined && frame.left <= MAX_SHORT ? this.short : this.long;
  }

  private writeShort(frame: Frame): boolean {
    const { left } = frame;
    if (!this.transport.write(frame)) return false;
    if (this.long.length > 0) this.passed += FRAME_WEIGHT + left - frame.left;
    return true;
  }

  /** Writes the next piece of a queue's first frame. */
  private step(queue: Fifo<Frame>): boolean {
    const frame = queue.first;
    if (frame === undefined) return false;
    try {
      if (!(queue === this.short ? this.writeShort(frame) : this.transport.write(frame))) return false;
    } catch (error) {
      this.user.onLost(frame, error);
      return true;
    }
    if (queue === this.long || this.long.length === 0) {
      this.passed = 0;
      this.stall?.progress();
    }
    queue.shift();
    if (frame.left > 0) this.long.push(frame);
    else this.user.onWritten(frame);
    return true;
  }
}
