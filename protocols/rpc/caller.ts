// The client's end of one connection. It copies what it sends and receives, so an abort needs no answer.
import { bufferGone } from "../../util/bytes.ts";
import { RdmaError, type RdmaErrorCode } from "../../util/error.ts";
import type { Fifo } from "../../util/fifo.ts";
import { ignore, type Waiter } from "../../util/waiter.ts";
import { Cursor, lengthOf, NO_BYTES, type Views } from "./body.ts";
import * as format from "./format.ts";
import { bareFrame, type Frame, type FrameReader, violation } from "./format.ts";
import { Outbox, type OutboxUser } from "./outbox.ts";
import type { Transport, TransportUser } from "./transport.ts";

const { CALL, CANCEL, DATA, WELCOME, READY, REPLY, ERROR, END, MAX_SHORT } = format;

/** @internal A call, which is also its own first frame. */
export class ClientCall implements Frame, Waiter<Uint8Array> {
  resolve: (reply: Uint8Array) => void = ignore;
  reject: (reason: unknown) => void = ignore;
  unlisten: () => void = ignore;
  type = CALL;
  id = 0;
  readonly name: Uint8Array;
  readonly detail = NO_BYTES;
  readonly length: number;
  body: Views;
  left = 0;
  cursor: Cursor | undefined;
  /** The connection that it has been sent on. */
  caller: Caller | undefined;
  /** Whether its body went unasked, and whether it has yet to be asked for. */
  unasked = false;
  offered = false;
  /** Set once it is over for its caller. Its id is taken until the server agrees. */
  over = false;
  into: Uint8Array | undefined;
  /** The reply that is arriving in pieces, and how many of its bytes have yet to. */
  reply: Uint8Array | undefined;
  missing = 0;

  constructor(name: Uint8Array, body: Views, into: Uint8Array | undefined) {
    this.name = name;
    this.length = lengthOf(body);
    this.body = body;
    this.into = into;
  }
}

function callError(code: RdmaErrorCode, message: string, remoteCode?: string): RdmaError {
  return new RdmaError(message, { code, operation: "call", remoteCode });
}

/** @internal What a caller asks of its client. */
export interface CallerOwner {
  /** The calls that have not been sent. */
  readonly waiting: Fifo<ClientCall>;
  /** Hears that a call's promise has been settled. */
  onSettled(call: ClientCall): void;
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
  /** Resolves once the server has taken the connection on. No call is sent before. */
  readonly welcomed = Promise.withResolvers<void>();
  private state: "new" | "open" | "ended" = "new";
  private readonly owner: CallerOwner;
  private readonly outbox: Outbox;
  /** By id, until the final frame. */
  private readonly calls: (ClientCall | undefined)[] = [];
  private readonly freeIds: number[] = [];
  private allowance = format.ALLOWANCE;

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
      return this.welcomed.resolve();
    }
    const call = this.calls[id];
    if (call === undefined) throw violation(`answered call ${id}, which was not made`);
    if (type === REPLY) this.onReply(call, frame);
    else if (type === DATA) this.onData(call, frame);
    else if (type === READY) this.onReady(call);
    else if (type === ERROR) {
      const { code, text, remoteCode } = frame.error();
      this.free(call);
      this.fail(call, callError(code, text, remoteCode));
    } else if (type === END && call.over) this.free(call);
    else throw violation(`sent a frame of type ${type} that was not due`);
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
    if (call.missing > 0 || (!call.over && (call.offered || call.left > 0))) {
      throw violation("answered a call in the middle of a body");
    }
    call.missing = length;
    if (call.into === undefined && frame.size === length && !call.over) {
      this.free(call);
      return this.succeed(call, frame.copy());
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
    if (call.missing === 0) this.free(call);
    if (reply === undefined) return;
    if (reply.length < missing) return this.fail(call, bufferGone());
    reply.set(frame.body(), reply.length - missing);
    if (call.missing === 0) this.succeed(call, reply);
  }

  private succeed(call: ClientCall, reply: Uint8Array): void {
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
