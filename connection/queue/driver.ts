import type { WaitOptions } from "../../util/abort.ts";
import { drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { connectionError, peerGone, type RdmaError, toFailure } from "../../util/error.ts";
import { ignore, isolate } from "../../util/waiter.ts";
import type { CompletionQueue } from "../../verbs/completion/completion-queue.ts";
import type { DeviceEventType } from "../../verbs/device/async-events.ts";
import type { QueuePair } from "../../verbs/queue-pair/queue-pair.ts";
import { closeAll, Dependant, type Resource } from "../../verbs/resource.ts";
import type { Settings } from "../options.ts";
import { Dispatcher } from "./dispatcher.ts";
import { consequenceOf, FirstFailure, isRefusedPost, queuePairFault, unconfirmed } from "./failures.ts";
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
  /** That of the queue pair's completion queue, if it has one already. */
  dispatcher?: Dispatcher;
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
const EXPLANATION_WAIT_MS = 1000;

/** @internal Runs a send queue and a receive ring over one queue pair, from the first request to the end. */
export class QueueDriver {
  declare readonly qp: QueuePair;
  readonly qpNumber: number = 0;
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
  /** Whether it is in the dispatcher's line. */
  due = false;
  /** Only `"open"` takes requests. `"draining"` ends once the last has settled. */
  private state: "open" | "draining" | "ended" | "closed" = "open";
  private refusal: () => Error = peerGone;
  private failure: FirstFailure | undefined;
  /** Whether the handler of messages is running, and whether the dispatcher counts it among its holders. */
  private delivering = false;
  private holding = false;
  private completionsSettled = 0;
  declare private readonly dispatcher: Dispatcher;
  declare private readonly ownQueue: boolean;
  private lastReceiveSeen = false;
  /** Set while `end` is under way. If that waits for the card, this does the rest at once. */
  private finishEnding: (() => void) | undefined;
  declare private readonly guard: Resource;
  declare private readonly lasting: Resource[];
  declare private readonly owned: DriverParts["owned"];

  constructor(
    qp: QueuePair,
    { settings, dispatcher = new Dispatcher(qp.cq), owned, makeDatagram }: DriverParts,
  ) {
    this.qp = qp;
    this.qpNumber = qp.qpNumber | 0;
    this.dispatcher = dispatcher;
    this.ownQueue = settings.ownQueue;
    this.owned = owned;
    this.sends = new SendQueue(qp, settings, this);
    this.sender = new Sender(this, qp);
    dispatcher.add(this);
    try {
      this.receives = new ReceiveRing(qp, settings.receives, {
        onWaiting: (waiting) => waiting ? this.wake() : this.review(),
        fail: (error) => isRefusedPost(error) ? this.failUnlessExplained(error) : this.fail(error),
        makeDatagram,
      });
    } catch (error) {
      dispatcher.remove(this);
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

  /** Has it flushed and settled once the running code has finished. */
  wake(): void {
    if (this.closeInfo !== undefined || this.detached) return;
    if (!this.due) this.dispatcher.enqueue(this);
    this.dispatcher.wake();
  }

  /** Takes note of whether it keeps the process alive. */
  review(): void {
    const holding = this.closeInfo === undefined && !this.detached &&
      (!this.sends.idle || (this.waitsAreReferenced && (this.watched || this.receives.inbox.waiting)));
    if (holding === this.holding) return;
    this.holding = holding;
    this.dispatcher.holders += holding ? 1 : -1;
    this.dispatcher.review();
  }

  /** Resolves when it has ended. */
  ended(): Promise<CloseInfo> {
    const { closeInfo } = this;
    const over = closeInfo !== undefined && this.finishEnding === undefined;
    return new Promise((resolve) => over ? resolve(closeInfo) : this.listeners.add({ onEnd: resolve }));
  }

  assertAccepting(): void {
    if (this.state !== "open") throw this.refusal();
  }

  assertNotClosed(): void {
    if (this.state === "closed") throw this.refusal();
  }

  requireOwnQueue(what: string): void {
    if (this.ownQueue) return;
    throw new TypeError(
      `${what} needs a completion queue of the connection's own. Connect or accept with ownQueue: true`,
    );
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

  /** Gives the card what is ready for it. */
  flush(): void {
    if (this.closeInfo !== undefined || this.detached) return;
    try {
      this.sends.flush();
    } catch (error) {
      this.fail(isRefusedPost(error) && this.qp.pd.device.quirks.refusesAfterFailure ? unconfirmed() : error);
    }
  }

  /** Takes one completion of the dispatcher's batch. */
  complete(cq: CompletionQueue, index: number): void {
    if (!this.due) this.dispatcher.enqueue(this);
    this.completions = (this.completions + 1) | 0;
    try {
      const id = cq.successId(index);
      if (id >= SEND_IDS) this.sends.complete(id);
      else if (id >= 0) this.receives.arrive(cq, index, id);
      else if (cq.status(index) !== 0) this.noteFailure(index, cq.id(index));
    } catch (error) {
      this.fail(error);
    }
  }

  /** Acts on the completions that it has taken. */
  settle(): void {
    if (this.closeInfo !== undefined || this.detached || this.delivering) return;
    const progressed = this.completions !== this.completionsSettled;
    this.completionsSettled = this.completions;
    if (progressed) this.deliver();
    if (this.failure !== undefined || this.state === "draining") this.endIfOver();
    const expectsMore = this.sends.hasUnheard || this.failure !== undefined ||
      (progressed && !this.sends.idle);
    if (expectsMore && !this.due) this.dispatcher.enqueue(this);
    this.review();
  }

  /** Runs the handler of messages, if there is one. A failure meanwhile waits for the messages that came before it. */
  deliver(): void {
    if (this.delivering) return;
    this.delivering = true;
    this.receives.deliver();
    this.delivering = false;
  }

  pollAndArm(): void {
    if (this.closeInfo !== undefined || this.detached || this.isBusy) return;
    try {
      if (this.ownQueue) {
        this.qp.cq.takeEvents();
        this.qp.cq.requestEvent(false);
      }
      // To post between batches would run a whole transfer here, on a card that keeps up. The rest raises an event.
      this.flush();
      this.dispatcher.takeAll();
      this.settle();
      this.flush();
    } catch (error) {
      this.fail(error);
    }
  }

  fail(error: unknown): void {
    if (this.closeInfo !== undefined) return;
    const failure = (this.failure ??= new FirstFailure()).error ??= toFailure(error);
    this.endSoon(failure);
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
    const info: CloseInfo = this.closeInfo = {};
    const closing = this.state === "closed";
    if (!closing) this.state = "ended";
    this.finishEnding = ignore;
    const unseen = failure === undefined && !closing ? this.findFailure() : undefined;
    this.review();
    this.tryCard(() => this.qp.modify({ state: "error" }));
    const found = unseen ?? (failure && (this.failure?.error ?? failure));
    const error = found && this.explain(found);
    if (error !== undefined) info.error = error;
    // An error takes microseconds to make, and most connections end with nobody to give it to.
    const others = error !== undefined ? consequenceOf(error) : this.sends.idle ? undefined : cutShort();
    if (this.state !== "closed") this.refusal = () => others ?? cutShort();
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
    this.requireOwnQueue("detach");
    this.drain(() => new TypeError("This connection is detached. Use its queue pair"));
    this.detached = true;
    this.receives.inbox.end(this.refusal());
    this.review();
    this.dispatcher.remove(this);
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

  /** Whether to end now would pull the queues from under a caller. */
  private get isBusy(): boolean {
    return this.delivering || this.dispatcher.reading;
  }

  /** A refused repost is as good as a flush, so the event that tells why gets its time. */
  private failUnlessExplained(error: unknown): void {
    if (this.closeInfo !== undefined) return;
    const timer = setTimeout(() => this.fail(error), EXPLANATION_WAIT_MS).unref();
    this.listeners.add({ onEnd: () => clearTimeout(timer) });
  }

  private endSoon(failure: RdmaError): void {
    if (this.isBusy) this.wake();
    else this.end(failure);
  }

  private endIfOver(): void {
    try {
      if (this.failure !== undefined) this.endInFailure(this.failure);
      else if (this.sends.idle && !this.detached) this.end(undefined);
    } catch (error) {
      this.fail(error);
    }
  }

  private noteFailure(index: number, id: number): void {
    const failure = this.failure ??= new FirstFailure();
    if (id >= SEND_IDS) return failure.noteSend(this.qp.cq, index, this.sends);
    this.receives.discard(id);
    failure.noteReceive(this.qp.cq, index, this.receives.slots?.size ?? 0);
  }

  private endInFailure(failure: FirstFailure): void {
    if (failure.error === undefined) this.qp.pd.device.asyncEvents.check();
    if (failure.error === undefined && [...this.listeners].some((listener) => listener.onFlush?.())) return;
    this.end(failure.explain());
  }

  /** A peer that our card has refused disconnects, and that news can overtake the failure behind it. */
  private findFailure(): RdmaError | undefined {
    if (this.detached) return undefined;
    const { device } = this.qp.pd;
    try {
      this.dispatcher.takeAll();
      this.deliver();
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
    this.endSoon(fault);
  }

  /** Takes a step that needs the card, and then all that has completed. */
  private tryCard(step: () => void): void {
    try {
      step();
      if (!this.detached) this.dispatcher.takeAll();
    } catch {
      // The device or the completion queue is gone, and the reason for ending says so.
    }
    this.deliver();
  }

  /** Some cards purge a destroyed queue pair's completions, and a pool would lose the buffers that they name. */
  private afterLastReceive(finish: () => void): void {
    const { asyncEvents, quirks } = this.qp.pd.device;
    const flushed = quirks.noLastReceiveEvent || this.lastReceiveSeen;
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
    if (flushed) return this.finishEnding();
    this.tryCard(() => asyncEvents.listen());
    asyncEvents.check();
  }

  /** Only then has the card let go of every buffer. */
  private destroyQueuePair(): void {
    if (this.detached) return;
    if (this.guard.isOpen) this.guard.moveTo(this.lasting);
    // If it will not close, it has stopped in the error state, and its completion queue then says why it cannot close.
    // Some cards leave its completions behind, which must be gone before another queue pair gets its number.
    this.tryCard(() => this.qp.close());
    this.dispatcher.remove(this);
  }
}
