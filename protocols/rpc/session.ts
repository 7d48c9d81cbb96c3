// The server's end of one connection.
import type { IpAddress } from "../../cm/mod.ts";
import { describe } from "../../util/check.ts";
import { connectionError, peerGone } from "../../util/error.ts";
import { StallTimer } from "../../util/stall.ts";
import { Account, type Ticket } from "./admission.ts";
import { Cursor, lengthOf, listOf, NO_BYTES, toViews, type Views } from "./body.ts";
import * as format from "./format.ts";
import { bareFrame, type ErrorCode, type Frame, type FrameReader, violation } from "./format.ts";
import { Context, InPlace, type Method, type Reply, RpcError } from "./handlers.ts";
import { Outbox, type OutboxUser } from "./outbox.ts";
import type { Service } from "./service.ts";
import type { Transport, TransportUser } from "./transport.ts";

const { CALL, CANCEL, DATA, WELCOME, READY, REPLY, END, MAX_SHORT } = format;
/** A shorter piece of a body is no sign of progress. */
const LEAST_PIECE = 1024;

/** @internal A call, from its first frame until the transport has its final one. */
export class ServerCall implements Ticket {
  bytes = 0;
  admitted = false;
  /** Whether `Admission` knows of it. */
  entered = false;
  state: "waiting" | "receiving" | "running" | "answering" = "waiting";
  cancelled = false;
  readonly id: number;
  readonly length: number;
  /** Whether its body comes unasked, within the client's allowance. */
  unasked = false;
  method!: Method;
  context: Context | undefined;
  body = NO_BYTES as Uint8Array<ArrayBuffer>;
  received = 0;
  stall: StallTimer | undefined;
  stopWaiting: (() => void) | undefined;
  /** Its frame in the outbox, and the reply that was lent for it. */
  frame: Frame | undefined;
  lent: InPlace | undefined;

  constructor(id: number, length: number) {
    this.id = id;
    this.length = length;
  }
}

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
  /** Its calls that wait for the service's pause to end. Replies wait for them, to travel together. */
  private pausedCount = 0;
  private allowance = format.ALLOWANCE;
  private state: "open" | "draining" | "ended" = "open";

  constructor(transport: Transport, service: Service) {
    this.transport = transport;
    this.remoteAddr = transport.connection.remoteAddr as IpAddress;
    this.service = service;
    this.stall = this.stallTimer("a reply", () => !this.outbox.isEmpty);
    this.outbox = new Outbox(transport, this, this.stall);
    this.calls = new Array(transport.calls).fill(undefined);
  }

  start(): void {
    this.outbox.push(bareFrame(WELCOME, 0));
    this.transport.start(this);
  }

  /** Refuses new calls, and disconnects after the last reply. */
  finish(): void {
    if (this.state === "open") this.state = "draining";
    this.transport.flushSoon();
  }

  /** Closes the connection. A handler that is running keeps its place in the limits until it returns. */
  end(reason: unknown = peerGone()): void {
    if (this.state === "ended") return;
    this.state = "ended";
    this.transport.connection.close();
    this.stall.stop();
    // First those that wait, or the others' room would start them.
    for (const call of this.calls) if (call?.admitted === false) this.forget(call);
    for (const call of this.calls) if (call !== undefined) this.cancel(call, reason);
  }

  onFrame(frame: FrameReader): void {
    const { type, id } = frame;
    if (id >= this.calls.length) throw violation(`used id ${id}, and may have ${this.calls.length} calls`);
    const call = this.calls[id];
    if (type === CALL) {
      if (call !== undefined) throw violation(`used id ${id} for two calls at once`);
      this.accept(frame);
    } else if (type !== DATA && type !== CANCEL) throw violation(`sent a frame of type ${type}`);
    else if (call === undefined) return;
    else if (type === CANCEL) this.cancel(call, connectionError("ECANCELED", "The caller has given up"));
    else if (call.state !== "answering") this.onData(call, frame);
  }

  drain(): void {
    const { outbox, transport } = this;
    outbox.drainShort();
    while (outbox.drainLong());
    if (this.state !== "draining" || this.callCount > 0 || !transport.connection.isOpen) return;
    transport.flush();
    transport.connection.shutdown().catch((error) => this.end(error));
  }

  onWritten(frame: Frame): void {
    const call = this.calls[frame.id];
    if (call?.frame !== frame) return;
    call.frame = undefined;
    this.forget(call);
  }

  onLost(frame: Frame, error: unknown): void {
    this.onThrow(this.calls[frame.id] as ServerCall, error);
  }

  private accept(frame: FrameReader): void {
    const { id, length, size } = frame;
    const { maxMessageSize } = this.transport;
    const call = new ServerCall(id, length);
    const method = this.service.methods.find(frame);
    this.calls[id] = call;
    this.callCount++;
    if (this.state !== "open") return this.fail(call, "ESHUTDOWN", "The server is shutting down");
    if (method === undefined) {
      return this.fail(call, "ENOSYS", `The server has no method ${describe(frame.name())}`);
    }
    if (length > maxMessageSize) {
      return this.fail(call, "EMSGSIZE", format.tooLong("body", length, maxMessageSize));
    }
    call.method = method;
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
    call.bytes = this.bytesFor(call, call.method.forecast.bytes);
    call.bytes = Math.min(call.bytes, this.service.settings.maxBytesPerClient);
    this.service.admission.enter(this.account, call);
  }

  private bytesFor(call: ServerCall, replyLength: number): number {
    return replyLength + (call.unasked ? 0 : call.length);
  }

  private begin(call: ServerCall): void {
    if (call.unasked) this.run(call);
    else if (this.expectBody(call)) this.outbox.push(bareFrame(READY, call.id));
  }

  private run(call: ServerCall): void {
    if (this.service.isPaused) return this.runLater(call);
    call.state = "running";
    call.context = new Context(this.remoteAddr);
    let result: Reply | PromiseLike<Reply>;
    try {
      result = call.method.handler(call.body, call.context);
    } catch (error) {
      return this.onThrow(call, error);
    }
    if (result instanceof Uint8Array || typeof (result as PromiseLike<Reply>)?.then !== "function") {
      return this.reply(call, result as Reply);
    }
    Promise.resolve(result).then((reply) => this.reply(call, reply), (error) => this.onThrow(call, error));
    this.service.pause();
  }

  private runLater(call: ServerCall): void {
    this.pausedCount++;
    this.service.paused.push(() => {
      this.pausedCount--;
      if (call.state === "waiting") this.run(call);
      if (this.pausedCount === 0) this.transport.flushSoon();
    });
  }

  private reply(call: ServerCall, reply: Reply): void {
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
    const isMade = (view: Uint8Array): boolean => view.buffer !== call.body.buffer;
    const made = length <= MAX_SHORT ? length : lengthOf(listOf(body).filter(isMade));
    call.method.forecast.learn(made);
    if (made > MAX_SHORT && !this.service.admission.mayGrow(call, this.bytesFor(call, made))) {
      return this.fail(
        call,
        "ENOMEM",
        "The server holds too many replies to take this one. Raise its maxBytes",
      );
    }
    this.answer(call, format.bodyFrame(REPLY, call.id, body, length), made);
  }

  private onThrow(call: ServerCall, error: unknown): void {
    const isTold = error instanceof RpcError;
    const isAbort = call.cancelled &&
      (error === call.context?.signal.reason || (error as Error | undefined)?.name === "AbortError");
    if (!isTold && !isAbort) this.service.report(call.method.title, error, this.remoteAddr);
    if (isTold) this.answer(call, format.errorFrame(call.id, "EREMOTE", String(error.message), error.code));
    else this.fail(call, "EREMOTE", "The handler has failed. The server's onError or log says why");
  }

  private fail(call: ServerCall, code: ErrorCode, text: string): void {
    this.answer(call, format.errorFrame(call.id, code, text));
  }

  private cancel(call: ServerCall, reason: unknown): void {
    if (call.state !== "running") return this.answer(call, bareFrame(END, call.id));
    call.cancelled = true;
    Context.abort(call.context as Context, reason);
  }

  /** Sends a call's final frame, in place of any that waits. Until it has gone, the call counts for `made` bytes of it. */
  private answer(call: ServerCall, frame: Frame, made = frame.length): void {
    this.stop(call);
    if (this.pausedCount === 0) this.transport.flushSoon();
    if (this.state === "ended" || this.outbox.send(frame)) return this.forget(call);
    call.frame = frame;
    if (call.lent === undefined) keep(frame, call.body);
    if (call.admitted) this.service.admission.resize(this.account, call, this.bytesFor(call, made));
    else this.leave(call);
  }

  /** Ends all that a call waits for. */
  private stop(call: ServerCall): void {
    call.state = "answering";
    call.stall?.stop();
    call.stopWaiting?.();
    if (call.frame !== undefined) this.outbox.remove(call.frame);
    call.frame = undefined;
  }

  private forget(call: ServerCall): void {
    if (this.calls[call.id] !== call) return;
    this.stop(call);
    this.calls[call.id] = undefined;
    this.callCount--;
    if (call.unasked) this.allowance += call.length;
    try {
      call.lent?.onGone?.();
    } catch (error) {
      this.service.report(call.method.title, error, this.remoteAddr);
    }
    this.leave(call);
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

/** Copies what is left of a frame that has to wait, since a handler may well use its buffer again for the next call. */
function keep(frame: Frame, own: Uint8Array): void {
  const rest = frame.cursor?.rest() ?? listOf(frame.body);
  frame.body = rest.map((view) => view.buffer === own.buffer ? view : new Uint8Array(view));
  if (frame.cursor !== undefined) frame.cursor = new Cursor(frame.body);
}
