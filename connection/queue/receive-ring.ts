import { formatBytes } from "../../util/check.ts";
import { connectionError, RdmaError } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import { Inbox } from "../../util/inbox.ts";
import type { CompletionQueue } from "../../verbs/completion/completion-queue.ts";
import { ROUTING_HEADER_LENGTH } from "../../verbs/queue-pair/address-handle.ts";
import type { QueuePair } from "../../verbs/queue-pair/queue-pair.ts";
import { type ReceiveBuffers, ReceivePool, ReceiveSlots } from "../../verbs/queue-pair/receive-pool.ts";
import { OUTRUN_REMEDY } from "./failures.ts";
import { Lender } from "./loans.ts";
import { Message, NO_SLOT, type ReceiveCompletion } from "./message.ts";

/** @internal Makes the message for completion `index`. A datagram's `header` is valid during the call only. */
export type MessageMaker = (
  ring: ReceiveRing,
  completion: ReceiveCompletion,
  source: { index: number; header: Uint8Array },
) => Message;

/** What a message costs in a backlog beyond its bytes, so that empty ones count too. */
const MESSAGE_OVERHEAD = 256;

/** @internal Turns receive completions into messages, and posts a buffer again when its message is done with it. */
export class ReceiveRing {
  readonly inbox: Inbox<Message>;
  readonly slots: ReceiveSlots | undefined;
  readonly pool: ReceivePool | undefined;
  /** Takes each message in place of the inbox, once the batch of completions has been read. */
  private handler: ((message: Message) => void) | undefined;
  private readonly unhandled = new Fifo<Message>();
  declare private readonly qp: QueuePair;
  declare private readonly makeDatagram: MessageMaker | undefined;
  declare private readonly headerLength: number;
  declare private readonly fail: (error: unknown) => void;
  declare private readonly lender: Lender | undefined;
  private lent = 0;
  /** The cost of each message that may still be in the inbox, oldest first, and their sum. */
  private readonly costs = new Fifo<number>();
  private backlog = 0;

  constructor(
    qp: QueuePair,
    receives: Required<ReceiveBuffers> | ReceivePool,
    hooks: { onWaiting(waiting: boolean): void; fail(error: unknown): void; makeDatagram?: MessageMaker },
  ) {
    this.inbox = new Inbox(hooks.onWaiting);
    this.pool = receives instanceof ReceivePool ? receives : undefined;
    this.slots = this.pool?.slots ?? (receives.count === 0 ? undefined : new ReceiveSlots(qp, receives));
    this.lender = this.slots?.region && Lender.for(this.slots.region.buffer, this.slots.size);
    this.qp = qp;
    this.makeDatagram = hooks.makeDatagram;
    this.headerLength = qp.type === "ud" ? ROUTING_HEADER_LENGTH : 0;
    this.fail = hooks.fail;
  }

  /** Handles the successful completion `index`, of buffer `slot`. */
  arrive(cq: CompletionQueue, index: number, slot: number): void {
    const { slots, pool } = this;
    if (slots === undefined || slot >= slots.count) return;
    const kind = cq.isWrite(index) ? "write" : "send";
    const length = Math.max(0, cq.length(index) - this.headerLength);
    const completion: ReceiveCompletion = {
      kind,
      length,
      immediate: cq.immediate(index),
      slot,
      copy: undefined,
    };
    if (pool !== undefined) this.share(pool, completion);
    const message =
      this.makeDatagram?.(this, completion, { index, header: slots.view(slot, 0, this.headerLength) }) ??
        new Message(this, completion);
    if (this.handler !== undefined) return this.unhandled.push(message);
    this.inbox.push(message);
    if (pool !== undefined) this.account(pool, completion);
  }

  /** Handles a buffer whose receive failed. Other connections still need it if it is a pool's. */
  discard(slot: number): void {
    if (this.pool?.isOpen && slot < this.pool.count) this.post(slot);
  }

  view(slot: number, length: number): Uint8Array<ArrayBuffer> {
    const slots = this.slots as ReceiveSlots;
    if (slots.region?.isOpen === false) throw new TypeError("This message's connection is closed");
    return slots.view(slot, this.headerLength, this.headerLength + length);
  }

  repost(slot: number): void {
    if (this.lender?.isLent(slot)) return this.repostLater(slot);
    const { pool } = this;
    if (pool !== undefined) {
      pool.lent--;
      this.lent--;
    }
    if ((pool?.srq ?? this.qp).isOpen) this.post(slot);
  }

  /** An iWARP connection that has ended with every buffer unread has most likely been ended by one message more. */
  overrun(): RdmaError | undefined {
    const count = this.slots?.count ?? 0;
    if (count < 2 || this.pool !== undefined || this.inbox.size < count) return undefined;
    const message =
      `The connection ended with all ${count} receive buffers unread. On iWARP one message more ends it, and is lost`;
    return connectionError("ENOBUFS", `${message}. ${OUTRUN_REMEDY}`);
  }

  handOver(handler: (message: Message) => void): void {
    this.handler = handler;
    for (const message of this.inbox.clear()) this.unhandled.push(message);
  }

  /** Gives the handler what has arrived for it. */
  deliver(): void {
    while (this.unhandled.length > 0 && this.handler !== undefined) {
      this.handle(this.unhandled.shift() as Message);
    }
  }

  /** Gives no more messages to anybody. */
  stop(): void {
    this.handler = undefined;
    this.inbox.end();
  }

  close(): void {
    for (const message of [...this.inbox.clear(), ...this.unhandled.clear()]) message.close();
    if (this.pool === undefined) this.slots?.region?.close();
  }

  /** Apart from `repost`, which would otherwise allocate the closure's scope at every call. */
  private repostLater(slot: number): void {
    this.lender?.whenBack(slot, () => this.repost(slot));
  }

  private handle(message: Message): void {
    try {
      this.handler?.(message);
    } catch (error) {
      message.close();
      this.fail(error);
    }
  }

  private post(slot: number): void {
    try {
      this.slots?.post(slot);
    } catch (error) {
      this.fail(error);
    }
  }

  /** Lends a pool's buffer only while enough are left for the other connections. */
  private share(pool: ReceivePool, completion: ReceiveCompletion): void {
    if (completion.kind === "send" && 2 * (pool.lent + 1) <= pool.count && 8 * this.lent < pool.count) {
      pool.lent++;
      this.lent++;
      return;
    }
    if (completion.kind === "send") completion.copy = this.view(completion.slot, completion.length).slice();
    this.post(completion.slot);
    completion.slot = NO_SLOT;
  }

  /** A shared queue cannot make one peer wait, so a connection that nobody reads has to end at some point. */
  private account(pool: ReceivePool, { copy }: ReceiveCompletion): void {
    const cost = MESSAGE_OVERHEAD + (copy?.length ?? 0);
    this.costs.push(cost);
    this.backlog += cost;
    while (this.costs.length > this.inbox.size) this.backlog -= this.costs.shift() as number;
    if (this.backlog <= pool.maxBacklog) return;
    this.fail(
      new RdmaError(
        `More than ${formatBytes(pool.maxBacklog)} of messages are unread on this connection. ` +
          "Receive them sooner, or raise the pool's maxBacklog",
        { code: "ENOBUFS", operation: "receive" },
      ),
    );
  }
}
