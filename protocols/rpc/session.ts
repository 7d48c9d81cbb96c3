// The server's end of one connection.
import type { IpAddress } from "../../cm/mod.ts";
import { describe } from "../../util/check.ts";
import { MAX_DELAY } from "../../util/deadline.ts";
import { connectionError, peerGone } from "../../util/error.ts";
import { StallTimer } from "../../util/stall.ts";
import { Account } from "./admission.ts";
import { lengthOf, NO_BYTES, toViews, type Views } from "./body.ts";
import * as format from "./format.ts";
import { bareFrame, type ErrorCode, type Frame, type FrameReader, violation } from "./format.ts";
import { Context, InPlace, type Outcome, type Reply, RpcError } from "./handlers.ts";
import { Outbox, type OutboxUser } from "./outbox.ts";
import { ServerCall } from "./server-call.ts";
import type { Service } from "./service.ts";
import type { Transport, TransportUser } from "./transport.ts";

const { CALL, STREAM, MORE, CANCEL, DATA, WELCOME, GOAWAY, READY, PART, REPLY, END, MAX_SHORT } = format;
/** A shorter piece of a body is no sign of progress. */
const LEAST_PIECE = 1024;

/** @internal */
export class Session implements TransportUser, OutboxUser {
  readonly transport: Transport;
  readonly remoteAddr: IpAddress;
  private readonly service: Service;
  private readonly account = new Account<ServerCall>((call) => this.begin(call));
  private readonly outbox: Outbox;
  private readonly stall: StallTimer;
  /** By id. */
  private readonly calls: (ServerCall | undefined)[];
  private callCount = 0;
  /** All that it has taken, modulo 2^32. */
  private taken = 0;
  /** Its calls that wait for the service's pause to end. Replies wait for them, to travel together. */
  private pausedCount = 0;
  /** The replies in place that the transport has taken, and not let go of. */
  private lentCount = 0;
  private allowance = format.ALLOWANCE;
  private state: "open" | "draining" | "closing" | "ended" = "open";

  constructor(transport: Transport, service: Service) {
    this.transport = transport;
    this.remoteAddr = transport.connection.remoteAddr as IpAddress;
    this.service = service;
    this.stall = this.stallTimer("a reply", () => !this.outbox.isEmpty || this.lentCount > 0);
    this.outbox = new Outbox(transport, this, this.stall);
    this.calls = new Array(transport.calls).fill(undefined);
  }

  start(): void {
    this.outbox.push(bareFrame(WELCOME, 0));
    this.transport.start(this);
  }

  /** Hands back the calls that have not begun, takes no more, and disconnects after the last reply. */
  finish(): void {
    if (this.state !== "open") return;
    this.state = "draining";
    this.outbox.push(bareFrame(GOAWAY, 0, this.taken));
    for (const call of this.calls) {
      if (call?.state === "waiting") this.fail(call, "ESHUTDOWN", "The server is shutting down");
    }
  }

  /** Closes the connection. A handler that is running keeps its place in the limits until it returns. */
  end(reason: unknown = peerGone()): void {
    if (this.state === "ended") return;
    this.state = "ended";
    this.transport.connection.close();
    this.stall.stop();
    // First those that wait, or the others' room would start them.
    for (const call of this.calls) if (call?.admitted === false) this.cancel(call, reason);
    for (const call of this.calls) if (call !== undefined) this.cancel(call, reason);
  }

  onFrame(frame: FrameReader): void {
    const { type, id } = frame;
    if (id >= this.calls.length) throw violation(`used id ${id}, and may have ${this.calls.length} calls`);
    const call = this.calls[id];
    if (type === CALL || type === STREAM) {
      if (call !== undefined) throw violation(`used id ${id} for two calls at once`);
      if (this.state === "open") this.accept(frame);
    } else if (type < MORE || type > DATA) throw violation(`sent a frame of type ${type}`);
    else if (call === undefined) return;
    else if (type === MORE) this.onMore(call, frame.length);
    else if (type === CANCEL) this.cancel(call, connectionError("ECANCELED", "The caller has given up"));
    else if (call.state !== "answering") this.onData(call, frame);
  }

  drain(): void {
    const { outbox, transport } = this;
    outbox.drainShort();
    while (outbox.drainLong());
    if (this.state !== "draining" || this.callCount > 0 || !outbox.isEmpty) return;
    if (!transport.connection.isOpen) return;
    this.state = "closing";
    transport.flush();
    // The server's shutdown has the time limit.
    transport.connection.shutdown({ timeout: MAX_DELAY }).catch((error) => this.end(error));
  }

  onWritten(frame: Frame): void {
    const call = this.calls[frame.id];
    if (call?.frame !== frame) return;
    call.release();
    this.onGone(call);
  }

  onLost(frame: Frame, error: unknown): void {
    this.onThrow(this.calls[frame.id] as ServerCall, error);
  }

  private accept(frame: FrameReader): void {
    const { id, length, size } = frame;
    const { maxMessageSize, name } = this.transport;
    const call = new ServerCall(id, length, new Context(this.remoteAddr, name, frame.metadata()));
    const method = this.service.methods.find(frame);
    this.calls[id] = call;
    this.callCount++;
    this.taken = (this.taken + 1) | 0;
    if (method === undefined) {
      return this.fail(call, "ENOSYS", `The server has no method ${describe(frame.name())}`);
    }
    if (length > maxMessageSize) {
      return this.fail(call, "EMSGSIZE", format.tooLong("body", length, maxMessageSize));
    }
    call.method = method;
    call.streams = frame.type === STREAM;
    if (size === 0 && length > 0) return this.apply(call);
    call.unasked = true;
    this.allowance -= length;
    if (this.allowance < 0) throw violation("overran its allowance");
    if (size < length) return void (this.expectBody(call) && this.onData(call, frame));
    call.body = frame.copy();
    this.apply(call);
  }

  /** False if the call has failed. */
  private expectBody(call: ServerCall): boolean {
    try {
      call.body = new Uint8Array(call.length);
    } catch {
      this.fail(call, "ENOMEM", `The server cannot allocate the ${call.length} bytes of the body`);
      return false;
    }
    call.state = "receiving";
    call.stall = this.stallTimer("a body").start();
    return true;
  }

  private onData(call: ServerCall, frame: FrameReader): void {
    if (call.state !== "receiving" || frame.size > call.length - call.received) {
      throw violation("sent bytes of a body that were not due");
    }
    call.body.set(frame.body(), call.received);
    call.received += frame.size;
    if (frame.size >= LEAST_PIECE) call.stall?.progress();
    if (call.received < call.length) return;
    call.stall?.stop();
    call.state = "waiting";
    if (call.admitted) this.run(call);
    else this.apply(call);
  }

  /** Asks for the room that a call needs. */
  private apply(call: ServerCall): void {
    const { forecast } = call.method;
    if (forecast.take()) this.enter(call);
    else call.stopWaiting = forecast.wait(() => this.enter(call));
  }

  private enter(call: ServerCall): void {
    call.entered = true;
    call.bytes = Math.min(
      call.bytesWith(call.method.forecast.bytes),
      this.service.settings.maxBytesPerClient,
    );
    this.service.admission.enter(this.account, call);
  }

  private begin(call: ServerCall): void {
    if (call.unasked) this.run(call);
    else if (this.expectBody(call)) this.outbox.push(bareFrame(READY, call.id));
  }

  /** Calls the handler, or has its stream make the next part. */
  private run(call: ServerCall): void {
    if (this.service.isPaused) return this.runLater(call);
    const { parts } = call;
    call.state = "running";
    try {
      if (parts !== undefined) {
        const next = Promise.resolve(parts.next());
        next.then((step) => this.onStep(call, step), (error) => this.onThrow(call, error));
        return this.service.pause("generator");
      }
      const outcome = call.method.handler(call.body, call.context);
      if (outcome instanceof Uint8Array) return this.reply(call, outcome, REPLY);
      if (typeof (outcome as PromiseLike<Outcome>)?.then !== "function") {
        return this.onOutcome(call, outcome as Outcome);
      }
      Promise.resolve(outcome).then(
        (late) => this.onOutcome(call, late),
        (error) => this.onThrow(call, error),
      );
      this.service.pause("function");
    } catch (error) {
      this.onThrow(call, error);
    }
  }

  private runLater(call: ServerCall): void {
    this.pausedCount++;
    if (call.parts !== undefined) call.state = "running";
    this.service.paused.push(() => {
      this.pausedCount--;
      if (call.cancelled) this.answer(call, bareFrame(END, call.id));
      else if (call.state !== "answering") this.run(call);
      if (this.pausedCount === 0) this.transport.flushSoon();
    });
  }

  private onOutcome(call: ServerCall, outcome: Outcome): void {
    const iterate = (outcome as AsyncIterable<Reply> | undefined)?.[Symbol.asyncIterator];
    if (iterate === undefined) return this.reply(call, outcome as Reply, REPLY);
    try {
      call.parts = iterate.call(outcome);
    } catch (error) {
      return this.onThrow(call, error);
    }
    if (call.cancelled) this.answer(call, bareFrame(END, call.id));
    else if (call.streams) this.run(call);
    else this.fail(call, "EINVAL", `${call.method.title} streams its reply. Use stream instead of call`);
  }

  private onStep(call: ServerCall, step: IteratorResult<Reply> | undefined): void {
    if (!step?.done) return this.reply(call, step?.value, PART);
    call.parts = undefined;
    this.answer(call, bareFrame(END, call.id));
  }

  private onMore(call: ServerCall, weight: number): void {
    if (weight > call.untaken) throw violation("took more of a stream than it had been sent");
    call.untaken -= weight;
    this.pull(call);
  }

  /** Moves a stream on once its last part has gone. One that its reader has paused gives up the room for its next. */
  private pull(call: ServerCall): void {
    if (call.state !== "streaming" || (call.frame ?? call.lent) !== undefined) return;
    if (call.untaken >= format.WINDOW) {
      // A long body stays in memory, so it must stay counted.
      if (call.unasked && call.bytes > 0) this.leave(call);
    } else if (!call.entered) this.enter(call);
    else if (call.admitted) this.run(call);
  }

  private reply(call: ServerCall, reply: Reply, type: number): void {
    const { maxMessageSize } = this.transport;
    if (reply instanceof InPlace) call.lent = reply;
    if (call.cancelled) return this.answer(call, bareFrame(END, call.id));
    let body: Views;
    try {
      body = reply === undefined
        ? NO_BYTES
        : toViews("A reply", reply instanceof InPlace ? reply.bytes : reply);
    } catch (error) {
      return this.onThrow(call, error);
    }
    const length = lengthOf(body);
    if (length > maxMessageSize) {
      return this.fail(call, "EMSGSIZE", format.tooLong("reply", length, maxMessageSize));
    }
    const made = call.made(body, length);
    call.method.forecast.learn(made);
    if (made > MAX_SHORT && !this.service.admission.mayGrow(call, call.bytesWith(made))) {
      return this.fail(call, "ENOMEM", "The server holds too many replies to take this. Raise its maxBytes");
    }
    const frame = format.bodyFrame(type, call.id, body, length);
    frame.inPlace = call.lent !== undefined;
    call.state = type === PART ? "streaming" : "answering";
    call.untaken += format.weightOf(length);
    this.send(call, frame, made);
  }

  private onThrow(call: ServerCall, error: unknown): void {
    if (error instanceof RpcError) {
      return this.answer(call, format.errorFrame(call.id, "EREMOTE", String(error.message), error.code));
    }
    this.service.report(call, error);
    this.fail(call, "EREMOTE", "The handler has failed. The server's onError or log says why");
  }

  private fail(call: ServerCall, code: ErrorCode, text: string): void {
    this.answer(call, format.errorFrame(call.id, code, text));
  }

  private cancel(call: ServerCall, reason: unknown): void {
    call.cancelled = true;
    if (call.state === "running" || call.state === "streaming") Context.abort(call.context, reason);
    if (call.state === "running") this.endStream(call);
    else this.answer(call, bareFrame(END, call.id));
  }

  /** Sends a final frame that is not a reply, in place of any that waits. */
  private answer(call: ServerCall, frame: Frame): void {
    if (this.calls[call.id] !== call) return;
    call.state = "answering";
    call.stall?.stop();
    call.stopWaiting?.();
    if (call.frame !== undefined) this.outbox.remove(call.frame);
    call.release();
    this.send(call, frame, frame.length);
  }

  /** Until the frame has gone, the call counts for `made` bytes of it. A stream goes on to count for its next part. */
  private send(call: ServerCall, frame: Frame, made: number): void {
    if (this.pausedCount === 0) this.transport.flushSoon();
    const isGone = this.state === "ended" || this.outbox.send(frame);
    if (!isGone) call.keep(frame);
    if (!call.admitted) this.leave(call);
    else if (!isGone || frame.type === PART) {
      const bytes = Math.max(isGone ? 0 : made, frame.type === PART ? call.method.forecast.bytes : 0);
      this.service.admission.resize(this.account, call, call.bytesWith(bytes));
    }
    if (isGone) this.onGone(call);
  }

  /** The transport has all of a call's frame. A generator may reuse what it has lent, so its next part waits for that. */
  private onGone(call: ServerCall): void {
    const isFinal = call.state === "answering";
    if (call.lent !== undefined) this.giveBack(call, call.lent);
    else this.pull(call);
    if (isFinal) this.forget(call);
  }

  /** Until the transport has let go of a reply in place, that counts against the limits and can stall. */
  private giveBack(call: ServerCall, lent: InPlace): void {
    this.lentCount++;
    this.transport.afterLettingGo(() => {
      this.lentCount--;
      if (this.outbox.isEmpty) this.stall.progress();
      if (call.lent !== lent) return;
      call.lent = undefined;
      this.service.attempt(call, () => lent.onGone?.());
      if (this.calls[call.id] === call) this.pull(call);
      else this.leave(call);
    });
    if (this.lentCount > 0 && this.state !== "ended") this.stall.start();
  }

  private endStream(call: ServerCall): void {
    const { parts } = call;
    call.parts = undefined;
    if (parts !== undefined) this.service.attempt(call, () => parts.return?.());
  }

  private forget(call: ServerCall): void {
    if (this.calls[call.id] !== call) return;
    this.calls[call.id] = undefined;
    this.callCount--;
    if (call.unasked) this.allowance += call.length;
    this.endStream(call);
    if (call.lent === undefined) this.leave(call);
  }

  private leave(call: ServerCall): void {
    if (!call.entered) return;
    call.entered = false;
    this.service.admission.leave(this.account, call);
  }

  private stallTimer(what: string, isWaiting?: () => boolean): StallTimer {
    const timeout = this.service.settings.stallTimeout;
    const onStall = (): void => {
      const message =
        `The client has kept ${what} waiting for ${timeout} ms. If it is only slow, raise stallTimeout`;
      this.transport.connection.fail(connectionError("ETIMEDOUT", message));
    };
    return new StallTimer({ timeout, isWaiting, onStall });
  }
}
