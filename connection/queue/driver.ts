import type { WaitOptions } from "../../util/abort.ts";
import { drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { connectionError, peerGone, type RdmaError, toFailure } from "../../util/error.ts";
import { ignore, isolate } from "../../util/waiter.ts";
import { Poller } from "../../verbs/completion/poller.ts";
import type { DeviceEventType } from "../../verbs/device/async-events.ts";
import type { QueuePair } from "../../verbs/queue-pair/queue-pair.ts";
import { closeAll, Dependant, type Resource } from "../../verbs/resource.ts";
import type { Settings } from "../options.ts";
import { consequenceOf, FirstFailure, queuePairFault, unconfirmed } from "./failures.ts";
import type { Message } from "./message.ts";
import { type MessageMaker, ReceiveRing } from "./receive-ring.ts";
import { FIRST_SEND_ID, SendQueue } from "./send-queue.ts";
import { Sender } from "./sender.ts";

/** How a connection ended. */
export interface CloseInfo {
  /** The first failure. There is none if either side closed it in good order. */
  error?: RdmaError;
}

/** @internal What a driver is given beside its queue pair. */
export interface DriverParts {
  settings: Settings;
  /** What closes with the driver, in order. */
  owned: { close(): void }[];
  makeDatagram?: MessageMaker;
}

/** @internal What a driver tells those who stand on it. */
export interface QueueListener {
  /** Called once. Every request has settled. */
  onEnd(info: CloseInfo): void;
  /** Requests are flushed and nothing says why. It may end it for a better reason, or say that one is to come. */
  onFlush?(): boolean;
  /** Data has come before the handshake's last message. */
  onEarlyData?(): void;
}

const SEND_IDS = FIRST_SEND_ID;
/** How long a card gets to flush a shared queue's receives before its queue pair is destroyed. */
const LAST_RECEIVE_WAIT_MS = 100;

/** @internal Runs a send queue and a receive ring over one queue pair, from the first request to the end. */
export class QueueDriver extends Poller {
  declare readonly qp: QueuePair;
  declare readonly sends: SendQueue;
  declare readonly receives: ReceiveRing;
  declare readonly sender: Sender;
  readonly listeners: Set<QueueListener> = new Set();
  /** Set when it ends. The received messages and the domain stay until `close`. */
  closeInfo: CloseInfo | undefined;
  /** Puts a cause that it knows of in place of the failure that ends the connection. */
  explain: (error: RdmaError) => RdmaError = (error) => error;
  /** The reads and atomics that the peer serves at once. */
  readDepth = 1;
  /** Counts them, modulo 2^32. */
  completions = 0;
  /** Whether somebody waits for the end or for any message, and whether waits keep the process alive. */
  watched = false;
  waitsAreReferenced = true;
  detached = false;
  /** Only `"open"` takes requests. `"draining"` ends once the last has settled. */
  private state: "open" | "draining" | "ended" | "closed" = "open";
  private refusal: () => Error = peerGone;
  private failure: FirstFailure | undefined;
  /** Whether a batch of completions is being read, which a second poll would overwrite. */
  private reading = false;
  private lastReceiveSeen = false;
  /** Set while `end` is under way. If that waits for the card, this does the rest at once. */
  private finishEnding: (() => void) | undefined;
  declare private readonly guard: Resource;
  declare private readonly lasting: Resource[];
  declare private readonly owned: DriverParts["owned"];

  constructor(qp: QueuePair, { settings, owned, makeDatagram }: DriverParts) {
    super(qp.cq);
    this.qp = qp;
    this.owned = owned;
    this.sends = new SendQueue(qp, settings, this);
    this.sender = new Sender(this, qp);
    qp.cq.claim(this);
    try {
      this.receives = new ReceiveRing(qp, settings.receives, {
        onWaiting: (waiting) => waiting ? this.wake() : this.review(),
        fail: (error) => this.fail(error),
        makeDatagram,
      });
    } catch (error) {
      qp.cq.claim(undefined);
      throw error;
    }
    this.lasting = this.receives.pool === undefined ? [qp.pd] : [qp.pd, this.receives.pool];
    this.guard = new Dependant([qp, ...this.lasting], () => {
      this.close();
      this.finishEnding?.();
    });
    qp.onEvent = (type) => this.onEvent(type);
    this.wake();
  }

  /** Whether it takes requests. */
  get isOpen(): boolean {
    return this.state === "open";
  }

  /** What its user knows it as. */
  get noun(): string {
    return this.qp.type === "ud" ? "datagram socket" : "connection";
  }

  protected get referenced(): boolean {
    return !this.sends.idle || (this.waitsAreReferenced && (this.watched || this.receives.inbox.waiting));
  }

  /** Resolves when it has ended. */
  ended(): Promise<CloseInfo> {
    const { closeInfo } = this, over = closeInfo !== undefined && this.finishEnding === undefined;
    return new Promise((resolve) => over ? resolve(closeInfo) : this.listeners.add({ onEnd: resolve }));
  }

  assertAccepting(): void {
    if (this.state !== "open") throw this.refusal();
  }

  assertNotClosed(): void {
    if (this.state === "closed") throw this.refusal();
  }

  requireReads(): void {
    if (this.readDepth > 0) return;
    throw connectionError(
      "EOPNOTSUPP",
      "This connection has no reads or atomics: one side has a readDepth of 0",
    );
  }

  /** A domain closes its youngest child first, so this keeps the driver ahead of what its requests have come to use. */
  closeFirst(): void {
    if (this.closeInfo === undefined) this.guard.moveTo([this.qp, ...this.lasting]);
  }

  receive(options: WaitOptions | undefined): Promise<Message | null> {
    return this.state === "closed"
      ? Promise.reject(this.refusal())
      : this.receives.inbox.take(options?.signal);
  }

  probe(): void {
    try {
      this.sends.probe();
      this.wake();
    } catch (error) {
      this.fail(error);
    }
  }

  override flush(): void {
    this.sends.flush();
  }

  poll(): boolean {
    if (this.closeInfo !== undefined || this.detached || this.reading) return false;
    this.sends.flush();
    const count = this.closeInfo === undefined ? this.take() : 0;
    if (this.failure !== undefined) this.endInFailure(this.failure);
    else if (this.state === "draining" && this.sends.idle) this.end(undefined);
    else if (count > 0 && (this.watched || !this.sends.idle)) this.wake();
    return count > 0;
  }

  pollAndArm(): void {
    if (this.closeInfo !== undefined || this.detached || this.reading) return;
    try {
      this.cq.takeEvents();
      this.cq.requestEvent(false);
      // To post between batches would run a whole transfer here, on a card that keeps up. The rest raises an event.
      this.sends.flush();
      this.takeAll();
      this.poll();
      this.review();
    } catch (error) {
      this.fail(error);
    }
  }

  override sleep(): void {
    this.sends.listen();
    if (this.closeInfo === undefined && !this.detached) super.sleep();
  }

  fail(error: unknown): void {
    if (this.closeInfo !== undefined) return;
    const failure = (this.failure ??= new FirstFailure()).error ??= toFailure(error);
    if (!this.reading) this.end(failure);
  }

  /** Takes no more requests, and ends once the last has settled. */
  drain(refusal: () => Error): void {
    if (this.state !== "open") return;
    this.state = "draining";
    this.refusal = refusal;
  }

  /** Lets the pending work requests finish, and closes. `entering` settles once those on their way have been added. */
  shutdown(options: ShutdownOptions | undefined, entering?: Promise<unknown>): Promise<void> {
    const drain = (): Promise<unknown> | undefined => {
      if (this.sends.idle) return undefined;
      this.drain(() => new TypeError(`This ${this.noun} is shutting down`));
      return this.ended();
    };
    return drainAndClose(this, options, {
      drain: () => entering?.then(drain) ?? drain(),
      cut: (reason) => this.fail(reason),
    });
  }

  /** Stops the queue pair and settles every promise. Without a failure, unfinished requests get `cutShort`. */
  end(
    failure: RdmaError | undefined,
    cutShort = (): RdmaError => this.sends.confirms && !this.sends.idle ? unconfirmed() : peerGone(),
  ): void {
    if (this.closeInfo !== undefined) return;
    const info: CloseInfo = this.closeInfo = {}, closing = this.state === "closed";
    if (!closing) this.state = "ended";
    this.finishEnding = ignore;
    const unseen = failure === undefined && !closing ? this.findFailure() : undefined;
    this.unwatch();
    this.tryCard(() => this.qp.modify({ state: "error" }));
    const found = unseen ?? (failure && (this.failure?.error ?? failure)),
      error = found && this.explain(found);
    if (error !== undefined) info.error = error;
    const others = error === undefined ? cutShort() : consequenceOf(error);
    if (this.state !== "closed") this.refusal = () => others;
    this.afterLastReceive(() => {
      this.destroyQueuePair();
      this.sends.abandon((request) => request === this.failure?.culprit ? error ?? others : others);
      this.receives.inbox.end(error);
      this.finishEnding = undefined;
      for (const listener of this.listeners) isolate(() => listener.onEnd(info));
      this.listeners.clear();
    });
  }

  /** Hands the queue pair and its completion queue back to level 1. */
  detach(): void {
    this.assertAccepting();
    if (!this.sends.idle) {
      throw new TypeError("Requests are pending. Await them before you detach the connection");
    }
    if (this.receives.pool !== undefined) {
      throw new TypeError("A connection on a receive pool cannot be detached");
    }
    this.drain(() => new TypeError("This connection is detached. Use its queue pair"));
    this.detached = true;
    this.receives.inbox.end(this.refusal());
    this.unwatch();
    this.cq.claim(undefined);
  }

  close(): void {
    if (this.state === "closed") return;
    this.state = "closed";
    this.refusal = () => new TypeError(`This ${this.noun} is closed`);
    // First, or a pending receive could get a message whose buffer is about to go.
    this.receives.stop();
    this.end(
      undefined,
      () => connectionError("ECANCELED", `The ${this.noun} was closed before the request completed`),
    );
    const release = (): void =>
      closeAll([this.guard, this.qp, this.receives, this.sends.bounce, ...this.owned]);
    if (this.finishEnding === undefined) release();
    else this.listeners.add({ onEnd: release });
  }

  /** Handles one batch of completions. */
  private take(): number {
    const cq = this.cq, count = cq.pollAsOwner();
    if (count === 0) return 0;
    this.completions = (this.completions + count) | 0;
    this.reading = true;
    try {
      // A message's handler may close the connection.
      for (let i = 0; i < count && this.qp.isOpen; i++) {
        const id = cq.successId(i);
        if (id >= SEND_IDS) this.sends.complete(id);
        else if (id >= 0) this.receives.arrive(cq, i, id);
        else if (cq.status(i) !== 0) this.noteFailure(i, cq.id(i));
      }
    } finally {
      this.reading = false;
    }
    return count;
  }

  /** Handles one queue's worth at most, since a peer that is still sending would never let it run empty. */
  private takeAll(): void {
    for (let left = this.cq.depth, count = 1; left > 0 && count > 0; left -= count) {
      count = this.qp.isOpen && !this.detached ? this.take() : 0;
    }
  }

  private noteFailure(index: number, id: number): void {
    const failure = this.failure ??= new FirstFailure();
    if (id >= SEND_IDS) return failure.noteSend(this.cq, index, this.sends);
    this.receives.discard(id);
    failure.noteReceive(this.cq, index, this.receives.slots?.size ?? 0);
  }

  private endInFailure(failure: FirstFailure): void {
    if (failure.error === undefined) this.cq.device.asyncEvents.check();
    if (failure.error === undefined && [...this.listeners].some((listener) => listener.onFlush?.())) return;
    this.end(failure.explain());
  }

  /** A peer that our card has refused disconnects, and that news can overtake the failure behind it. */
  private findFailure(): RdmaError | undefined {
    if (this.detached || this.reading) return undefined;
    const { device } = this.cq;
    try {
      this.takeAll();
      device.asyncEvents.check();
    } catch (error) {
      (this.failure ??= new FirstFailure()).error ??= toFailure(error);
    }
    // Only iWARP flushes a queue pair for a mere disconnect.
    if (device.transport !== "iwarp") return this.failure?.explain();
    return this.failure?.error ?? this.failure?.fault ?? this.receives.overrun();
  }

  private onEvent(type: DeviceEventType): void {
    if (type === "COMM_EST") this.listeners.forEach((listener) => listener.onEarlyData?.());
    this.lastReceiveSeen ||= type === "QP_LAST_WQE_REACHED";
    if (type === "QP_LAST_WQE_REACHED" || type === "DEVICE_FATAL") this.finishEnding?.();
    const fault = queuePairFault(type);
    if (fault === undefined) return;
    (this.failure ??= new FirstFailure()).fault ??= fault;
    if (!this.reading) this.end(fault);
  }

  /** Takes a step that needs the card, and then all that has completed. */
  private tryCard(step: () => void): void {
    try {
      step();
      if (!this.detached && !this.reading) { while (this.qp.isOpen && this.take() > 0); }
    } catch {
      // The device or the completion queue is gone, and the reason for ending says so.
    }
  }

  /** Some cards purge a destroyed queue pair's completions, and a pool would lose the buffers that they name. */
  private afterLastReceive(finish: () => void): void {
    const { asyncEvents, quirks } = this.cq.device,
      flushed = quirks.noLastReceiveEvent || this.lastReceiveSeen;
    if (this.qp.srq === undefined || !this.guard.isOpen || asyncEvents.failure !== undefined) return finish();
    const timer = setTimeout(
      () => this.finishEnding?.(),
      flushed ? 0 : LAST_RECEIVE_WAIT_MS,
    );
    this.finishEnding = () => {
      clearTimeout(timer);
      this.finishEnding = ignore;
      this.tryCard(ignore);
      finish();
    };
    if (this.reading) return;
    if (flushed) return this.finishEnding();
    this.tryCard(() => asyncEvents.listen());
    asyncEvents.check();
  }

  /** Only then has the card let go of every buffer. */
  private destroyQueuePair(): void {
    if (this.detached) return;
    this.cq.claim(undefined);
    if (this.guard.isOpen) this.guard.moveTo(this.lasting);
    try {
      this.qp.close();
    } catch {
      // It has stopped in the error state, so the promises may settle. Its queue then refuses to close, and says why.
    }
  }
}
