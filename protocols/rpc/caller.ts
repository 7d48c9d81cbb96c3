// The client's end of one connection. It copies what it sends and receives, so an abort needs no answer.
import { bufferGone } from "../../util/bytes.ts";
import { RdmaError, type RdmaErrorCode } from "../../util/error.ts";
import type { Fifo } from "../../util/fifo.ts";
import { Cursor, lengthOf, NO_BYTES } from "./body.ts";
import type { ClientCall } from "./client-call.ts";
import * as format from "./format.ts";
import { bareFrame, type Frame, type FrameReader, violation } from "./format.ts";
import { Outbox, type OutboxUser } from "./outbox.ts";
import type { Transport, TransportUser } from "./transport.ts";

const { STREAM, MORE, CANCEL, DATA, WELCOME, GOAWAY, READY, PART, REPLY, ERROR, END, MAX_SHORT } = format;

function callError(code: RdmaErrorCode, message: string, remoteCode?: string): RdmaError {
  return new RdmaError(message, { code, operation: "call", remoteCode });
}

/** Whether some of a call's body, reply or part has yet to travel. */
function isMoving({ offered, left, missing }: ClientCall): boolean {
  return offered || left + missing > 0;
}

/** @internal What a caller asks of its client. */
export interface CallerOwner {
  /** The calls that have not been sent. */
  readonly waiting: Fifo<ClientCall>;
  /** Hears that a call's promise has been settled. */
  onSettled(call: ClientCall): void;
  /** Hears that the server has taken the connection on. No call is sent before. */
  onWelcome(caller: Caller): void;
  /** Takes back a call that the server has said it will not run. */
  resend(call: ClientCall): void;
  /** Hears that the calls which wait need another connection. */
  onGoaway(): void;
}

/** @internal Rejects a call, which need not keep the caller's buffers from the collector after that. */
export function rejectCall(call: ClientCall, reason: unknown, owner: CallerOwner): void {
  call.over = true;
  call.body = NO_BYTES;
  call.into = call.reply = call.cursor = undefined;
  call.reject(reason);
  owner.onSettled(call);
}

/** @internal */
export class Caller implements TransportUser, OutboxUser {
  readonly transport: Transport;
  private state: "new" | "open" | "draining" | "ended" = "new";
  private readonly owner: CallerOwner;
  private readonly outbox: Outbox;
  /** By id, until the final frame. */
  private readonly calls: (ClientCall | undefined)[] = [];
  private readonly freeIds: number[] = [];
  private allowance = format.ALLOWANCE;
  private sent = 0;

  constructor(transport: Transport, owner: CallerOwner) {
    this.transport = transport;
    this.owner = owner;
    this.outbox = new Outbox(transport, this);
  }

  /** Whether it takes calls, now or when there is room. */
  get isOpen(): boolean {
    return this.state === "open" && this.transport.connection.isOpen;
  }

  /** Sends a call if it can go now, or rejects it if it never can. False if it has to wait. Follow it with a flush. */
  offer(call: ClientCall): boolean {
    const { transport, freeIds, calls } = this;
    const { length } = call;
    if (this.state !== "open") return false;
    if (length > transport.maxMessageSize) {
      this.fail(call, callError("EMSGSIZE", format.tooLong("body", length, transport.maxMessageSize)));
      return true;
    }
    if (freeIds.length === 0 && calls.length === transport.calls) return false;
    call.id = freeIds.length > 0 ? freeIds[freeIds.length - 1] : calls.length;
    call.unasked = length <= MAX_SHORT && length <= this.allowance;
    call.offered = !call.unasked;
    call.left = call.unasked ? length : 0;
    if (!this.outbox.start(call)) return false;
    freeIds.pop();
    calls[call.id] = call;
    call.caller = this;
    call.sequence = this.sent++;
    if (call.unasked) this.allowance -= length;
    return true;
  }

  /** Rejects a call, and tells the server if that still has it. */
  fail(call: ClientCall, reason: unknown): void {
    if (call.over) return;
    if (call.caller === this && call.left > 0) this.outbox.remove(call);
    if (this.calls[call.id] === call) this.outbox.push(bareFrame(CANCEL, call.id));
    rejectCall(call, reason, this.owner);
  }

  /** Hears that a stream's reader has taken a part of this length, and in time lets the server go on. */
  onTaken(call: ClientCall, length: number): void {
    call.taken += format.weightOf(length);
    if (call.over || 2 * call.taken < format.WINDOW) return;
    this.outbox.push(bareFrame(MORE, call.id, call.taken));
    call.inWindow -= call.taken;
    call.taken = 0;
  }

  /** Closes the connection, and rejects the calls that were sent. */
  end(reason: unknown): void {
    this.state = "ended";
    this.transport.connection.close();
    for (const call of this.calls.splice(0)) if (call !== undefined) this.fail(call, reason);
  }

  onFrame(frame: FrameReader): void {
    const { type, id } = frame;
    if (type === WELCOME && this.state === "new") {
      this.state = "open";
      return this.owner.onWelcome(this);
    }
    if (type === GOAWAY && this.state === "open") return this.onGoaway(frame.length);
    const call = this.calls[id];
    if (call === undefined) throw violation(`answered call ${id}, which was not made`);
    if (type === REPLY || (type === PART && call.type === STREAM)) this.onReply(call, frame);
    else if (type === DATA) this.onData(call, frame);
    else if (type === READY) this.onReady(call);
    else if (type === ERROR) this.onError(call, frame);
    else if (type === END && (call.over || (call.type === STREAM && !isMoving(call)))) {
      this.free(call);
      if (!call.over) this.succeed(call, undefined);
    } else throw violation(`sent a frame of type ${type} that was not due`);
  }

  drain(): void {
    const { waiting } = this.owner;
    do {
      this.outbox.drainShort();
      while (waiting.length > 0 && this.isOpen) {
        const call = waiting.first as ClientCall;
        if (lengthOf(call.body) !== call.length) this.fail(call, bufferGone());
        else if (!this.offer(call)) break;
        waiting.shift();
      }
    } while (this.outbox.drainLong());
  }

  onWritten(): void {}

  onLost(frame: Frame, error: unknown): void {
    this.fail(frame as ClientCall, error);
  }

  /** The server has taken the first calls, whose number it gives modulo 2^32, and ignores the rest. */
  private onGoaway(taken: number): void {
    const firstIgnored = this.sent - ((this.sent - taken) >>> 0);
    const ignored = this.calls.filter((call) =>
      call !== undefined && call.sequence >= firstIgnored
    ) as ClientCall[];
    this.state = "draining";
    for (const call of ignored.sort((a, b) => a.sequence - b.sequence)) this.takeBack(call);
    this.owner.onGoaway();
  }

  private onError(call: ClientCall, frame: FrameReader): void {
    const { code, text, remoteCode } = frame.error();
    if (code === "ESHUTDOWN" && this.state === "draining") return this.takeBack(call);
    this.free(call);
    this.fail(call, callError(code, text, remoteCode));
  }

  private takeBack(call: ClientCall): void {
    if (call.arriving !== 0) throw violation("handed back a call that it had begun to answer");
    this.free(call);
    if (call.over) return;
    if (call.left > 0) this.outbox.remove(call);
    call.caller = call.cursor = undefined;
    this.owner.resend(call);
  }

  private onReady(call: ClientCall): void {
    if (!call.offered) throw violation("asked for a body that was not offered");
    call.offered = false;
    if (call.over) return;
    call.left = call.length;
    call.cursor = new Cursor(call.body);
    this.outbox.push(call);
  }

  private onReply(call: ClientCall, frame: FrameReader): void {
    const { length } = frame;
    if (!call.over && isMoving(call)) throw violation("answered a call in the middle of a body");
    if (call.inWindow >= format.WINDOW) throw violation("overran the window of a stream");
    if (frame.type === PART) call.inWindow += format.weightOf(length);
    call.arriving = frame.type;
    call.missing = length;
    if (call.into === undefined && frame.size === length && length <= this.transport.maxMessageSize) {
      call.missing = 0;
      return this.onArrived(call, frame.copy());
    }
    try {
      if (!call.over) call.reply = this.roomFor(length, call.into);
    } catch (error) {
      this.fail(call, error);
    }
    this.onData(call, frame);
  }

  private roomFor(length: number, into: Uint8Array | undefined): Uint8Array {
    const { maxMessageSize } = this.transport;
    if (length > maxMessageSize) throw callError("EMSGSIZE", format.tooLong("reply", length, maxMessageSize));
    if (into === undefined) return new Uint8Array(length);
    if (into.length === 0 && (into.buffer as ArrayBuffer).detached) throw bufferGone();
    if (length <= into.length) return into.subarray(0, length);
    throw callError("EMSGSIZE", `The reply has ${length} bytes, and into has only ${into.length}`);
  }

  private onData(call: ClientCall, frame: FrameReader): void {
    const { reply, missing } = call;
    if (frame.size > missing || (frame.type === DATA && missing === 0)) {
      throw violation("sent bytes beyond the end of a reply");
    }
    call.missing -= frame.size;
    if (reply !== undefined && reply.length < missing) this.fail(call, bufferGone());
    call.reply?.set(frame.body(), call.reply.length - missing);
    if (call.missing === 0) this.onArrived(call, call.reply);
  }

  private onArrived(call: ClientCall, reply: Uint8Array | undefined): void {
    call.reply = undefined;
    if (call.arriving === REPLY) this.free(call);
    if (call.over) return;
    if (call.arriving === REPLY) this.succeed(call, reply);
    else call.onPart(reply as Uint8Array);
  }

  private succeed(call: ClientCall, reply: Uint8Array | undefined): void {
    call.over = true;
    call.resolve(reply);
    this.owner.onSettled(call);
  }

  private free(call: ClientCall): void {
    this.calls[call.id] = undefined;
    this.freeIds.push(call.id);
    if (call.unasked) this.allowance += call.length;
  }
}
