import * as c from "../../ffi/mod.ts";
import { swap32 } from "../../ffi/runtime/call.ts";
import { checkReleased, checkResult, Errno } from "../../ffi/runtime/errno.ts";
import type { Pinned } from "../../ffi/runtime/interface.ts";
import { pin } from "../../ffi/runtime/memory.ts";
import { pollQueue } from "../../ffi/verbs/data-path.ts";
import { createExtendedPoller } from "../../ffi/verbs/extended-poll.ts";
import { COMPLETION, loadWide } from "../../ffi/verbs/words.ts";
import type { WaitOptions } from "../../util/abort.ts";
import { checkInteger, describe } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import type { DeviceEventType } from "../device/async-events.ts";
import type { Device } from "../device/device.ts";
import { explainOutOfMemory } from "../device/diagnosis.ts";
import { queueBytes } from "../memory/locked.ts";
import { Resource } from "../resource.ts";
import type { CompletionChannel } from "./channel.ts";
import { type CompletionQueueOptions, createCompletionQueue } from "./creation.ts";
import { Demand } from "./demand.ts";
import { Leftovers } from "./leftovers.ts";
import type { Poller } from "./poller.ts";
import { completionError } from "./status.ts";
import { CompletionWaits } from "./waits.ts";

/** What a completion completes. `"receiveWrite"` is the receive that a peer's write with immediate data used up. */
export type CompletionOpcode =
  | "send"
  | "write"
  | "read"
  | "compareSwap"
  | "fetchAdd"
  | "bindWindow"
  | "invalidate"
  | "receive"
  | "receiveWrite";

// Copied into constants of this module, which the compilers fold into the code.
const { words: WORDS, id: ID, status: STATUS, length: LENGTH, opcode: OPCODE, flags: FLAGS } = COMPLETION;
const pollCard = pollQueue;

/** Fields start out with a value of their type, or V8 would check the type at every use. */
const NO_WORDS = new Int32Array(new ArrayBuffer(0));

const SEND_OPCODES = [
  "send",
  "write",
  "read",
  "compareSwap",
  "fetchAdd",
  "bindWindow",
  "invalidate",
] as const;

/** What a completion takes in a card's queue. */
const ENTRY_BYTES = 64;

/** An overrun or a dead card shows only as an event, so a loop that spins looks for events after this many polls. */
const POLLS_PER_EVENT_CHECK = 65536;

/**
 * Where the card reports finished requests (`ibv_cq`). `poll` fetches a batch, and the methods that take an index
 * read it in place until the next `poll`. None of them allocates.
 *
 * @example
 * ```ts
 * import type { CompletionQueue } from "rdmakit";
 *
 * async function printCompletions(cq: CompletionQueue): Promise<void> {
 *   await cq.wait();
 *   for (let i = 0, count = cq.poll(); i < count; i++) {
 *     cq.check(i); // Throws if that work request failed.
 *     console.log(cq.id(i), cq.opcode(i));
 *   }
 * }
 * ```
 */
export class CompletionQueue extends Resource {
  /** The device that it is on. */
  readonly device: Device;
  /** @internal Undefined if its depth was chosen. */
  readonly demand: Demand | undefined;
  readonly #words: Int32Array<ArrayBuffer> = NO_WORDS;
  readonly #pointer: Pinned;
  readonly #into: Pinned;
  readonly #callSite: number = 0;
  readonly #batch: number = 0;
  readonly #channel: CompletionChannel;
  readonly #stamps: BigUint64Array | undefined;
  /** Fills the entries from one index up to another. One spare entry after the batch holds what `wait` found. */
  readonly #fill: (from: number, to: number) => number;
  #count = 0;
  /** Whether `poll` can go straight to the card. */
  #plain = false;
  #peeked = false;
  #failure: RdmaError | undefined;
  #owner: Poller | undefined;
  #waits: CompletionWaits | undefined;
  #leftovers: Leftovers | undefined;

  /** @internal */
  constructor(device: Device, options: CompletionQueueOptions) {
    const { handle, channel, batch, stamped, clock, grows } = createCompletionQueue(device, options);
    super("completion queue", handle, [device]);
    const words = new Int32Array(new ArrayBuffer((batch + 1) * c.ibv_wc.size));
    const entry = (index: number): Pinned => pin(c.addressOf(words) + index * c.ibv_wc.size);
    this.device = device;
    this.demand = grows ? new Demand(this) : undefined;
    this.#words = words;
    this.#pointer = pin(handle);
    this.#into = entry(0);
    this.#callSite = device.callSites.poll;
    this.#batch = batch;
    this.#channel = channel;
    this.#plain = !stamped;
    if (!stamped) {
      const second = entry(1);
      const spare = entry(batch);
      this.#fill = (from, to) =>
        this.#leftovers?.isEmpty === false ? this.#leftovers.fill(words, from, to) : pollQueue(
          this.#callSite,
          this.#pointer,
          to - from,
          from === 0 ? this.#into : from === batch ? spare : second,
        );
    } else {
      this.#stamps = new BigUint64Array(batch + 1);
      this.#fill = createExtendedPoller(handle, { words, stamps: this.#stamps, clock });
    }
    device.asyncEvents.targets.set(handle, this);
    this.setLockedBytes(queueBytes(device, this.depth, ENTRY_BYTES));
  }

  /** The completions that it can hold, which may be more than were asked for. */
  get depth(): number {
    return c.ibv_cq.at(this.handle).cqe;
  }

  /** The descriptor of its channel, for an event loop of your own. See {@link CompletionQueue.arm}. */
  get fd(): number {
    this.assertOpen();
    return this.#channel.fd;
  }

  /** Fetches a batch of completions (`ibv_poll_cq`), at most `max`, and returns their number. It never waits. */
  poll(max?: number): number {
    if (this.#plain !== true || max !== undefined) return this.pollWithCare(max);
    const count = pollCard(this.#callSite, this.#pointer, this.#batch, this.#into);
    if (count > 0) return this.#count = count;
    // Empty polls in a row are counted downwards in the same field, which saves a store.
    const before = this.#count;
    if (count !== 0 || before <= -POLLS_PER_EVENT_CHECK) return this.pollFoundNothing(count);
    this.#count = before > 0 ? 0 : (before - 1) | 0;
    return 0;
  }

  /** The id of a completion's request. */
  id(index: number): number {
    return loadWide(this.#words, this.entryAt(index) + ID);
  }

  /** 0 for success, or else an `IBV_WC_*` status. A failed completion has only its id, errors and queue pair. */
  status(index: number): number {
    return this.#words[this.entryAt(index) + STATUS];
  }

  /** The card's own number for a failure, or 0. */
  vendorError(index: number): number {
    return this.status(index) === 0 ? 0 : this.#field(index, COMPLETION.vendorError);
  }

  /** Throws an RdmaError that explains the status, unless that is 0. */
  check(index: number): void {
    if (this.#words[this.entryAt(index) + STATUS] !== 0) throw this.failureOf(index);
  }

  /** The bytes that a receive took in, with the 40-byte routing header on UD. 0 if it failed. */
  length(index: number): number {
    const words = this.#words;
    const at = this.entryAt(index);
    return words[at + STATUS] === 0 ? words[at + LENGTH] >>> 0 : 0;
  }

  /** What was completed. Undefined if it failed, since cards leave garbage there. EFA calls a read a send. */
  opcode(index: number): CompletionOpcode | undefined {
    if (this.status(index) !== 0) return undefined;
    const opcode = this.#words[index * WORDS + OPCODE];
    if (opcode === c.IBV_WC_RECV) return "receive";
    return opcode === c.IBV_WC_RECV_RDMA_WITH_IMM ? "receiveWrite" : SEND_OPCODES[opcode];
  }

  /** The 32 bits of immediate data that came with a receive, if any. */
  immediate(index: number): number | undefined {
    return this.#has(index, c.IBV_WC_WITH_IMM) ? swap32(this.#field(index, COMPLETION.immediate)) : undefined;
  }

  /** The key that the received message invalidated, if any. */
  invalidatedKey(index: number): number | undefined {
    const flags = c.IBV_WC_WITH_INV | (this.device.quirks.invalidateFlagIsChecksum ? c.IBV_WC_IP_CSUM_OK : 0);
    return this.#has(index, flags) ? this.#field(index, COMPLETION.immediate) : undefined;
  }

  /** The number of the local queue pair. */
  qpNumber(index: number): number {
    return this.#field(index, COMPLETION.queuePair);
  }

  /** The number of the queue pair that sent a datagram. 0 if it failed. */
  sourceQpNumber(index: number): number {
    return this.status(index) === 0 ? this.#field(index, COMPLETION.sourceQueuePair) : 0;
  }

  /** The LID of the port that sent a datagram, on InfiniBand. 0 if it failed. */
  sourceLid(index: number): number {
    return this.status(index) === 0 ? this.#field(index, COMPLETION.sourceLid) >>> 16 : 0;
  }

  /** Whether the 40 bytes in front of a datagram hold a routing header. They are there either way. */
  hasRoutingHeader(index: number): boolean {
    return this.#has(index, c.IBV_WC_GRH);
  }

  /** When the card completed the request, on a queue that was made with `timestamps`. 0 if it failed. */
  timestamp(index: number): bigint {
    const status = this.status(index);
    if (this.#stamps === undefined) throw new TypeError("This completion queue was made without timestamps");
    return status === 0 ? this.#stamps[index] : 0n;
  }

  /**
   * Resolves when the next `poll` will return something. It spins briefly and then sleeps on the event loop.
   * With `solicited` the sleep ends only for a solicited receive or a failure; completions that are there already
   * still end the wait, since they do not show whether they were solicited.
   */
  wait(options: WaitOptions & { solicited?: boolean } = {}): Promise<void> {
    try {
      const { solicited, signal } = options;
      this.#assertOurs();
      return (this.#waits ??= new CompletionWaits(this)).wait(Boolean(solicited), signal);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * For an event loop of your own: empties {@link CompletionQueue.fd} and has the next completion make it readable
   * (`ibv_req_notify_cq`). Poll until the queue is empty afterwards, since earlier completions raise no event.
   */
  arm(options: { solicited?: boolean } = {}): void {
    const { solicited } = options;
    this.#assertOurs();
    this.#waits?.leaveChannel();
    // An event that is taken here may be the one that a pending wait sleeps on.
    if (this.takeEvents()) this.#waits?.wake();
    this.requestEvent(Boolean(solicited));
  }

  /** Changes the depth and keeps the completions that it holds (`ibv_resize_cq`). */
  resize(depth: number): void {
    this.device.checkLimit("depth", depth, 1, this.device.limits.completionDepth);
    checkResult(c.ibv_resize_cq(this.handle, depth), {
      operation: "ibv_resize_cq",
      action: `resize a completion queue to ${depth}`,
      causes: { EINVAL: "it holds more completions than that. Poll first", ENOMEM: explainOutOfMemory() },
    });
    this.setLockedBytes(queueBytes(this.device, this.depth, ENTRY_BYTES));
  }

  /** @internal */
  requestEvent(solicited: boolean): void {
    this.#channel.arm(this.handle, solicited);
  }

  /** @internal Fetches and acknowledges the channel's events, and says whether there were any. */
  takeEvents(): boolean {
    try {
      return this.#channel.take(this.handle);
    } catch (error) {
      this.device.asyncEvents.check();
      throw this.#failure ?? error;
    }
  }

  /** @internal Whether a completion is waiting. It leaves the present batch as it is. */
  peek(): boolean {
    if (this.#peeked) return true;
    const count = this.#fill(this.#batch, this.#batch + 1);
    if (count < 0 || (count === 0 && this.#failure !== undefined)) this.pollFoundNothing(count);
    this.#plain &&= count === 0;
    return this.#peeked = count > 0;
  }

  /** @internal Rids it of the completions of queue pairs that have gone. */
  sweep(): void {
    (this.#leftovers ??= new Leftovers()).collect(this.handle);
    this.#plain = false;
    this.#waits?.wake();
  }

  /** @internal Makes `owner` the only one who may poll, or with undefined hands the queue back. */
  claim(owner: Poller | undefined): void {
    if (owner !== undefined) {
      this.#assertOurs();
      this.#waits?.close(new TypeError("A connection has taken over this completion queue"));
    }
    this.#owner = owner;
    this.#plain = false;
  }

  /** @internal The owner's `poll`. */
  pollAsOwner(): number {
    const count = this.#peeked
      ? this.#takePeeked(this.#batch)
      : this.#stamps === undefined
      ? pollCard(this.#callSite, this.#pointer, this.#batch, this.#into)
      : this.#fill(0, this.#batch);
    return this.#count = count > 0 || (count === 0 && this.#failure === undefined)
      ? count
      : this.pollFoundNothing(count);
  }

  /** @internal For the owner, who keeps to the batch: the id of a completion that succeeded, if below 2^31. Else negative. */
  successId(index: number): number {
    const words = this.#words;
    const at = (index & 0xff_ffff) * WORDS;
    return (words[at + STATUS] | words[at + ID + 1]) === 0 ? words[at + ID] : -1;
  }

  /** @internal For the owner, of a receive that succeeded: whether a write with immediate data has used it up. */
  isWrite(index: number): boolean {
    return this.#words[index * WORDS + OPCODE] === c.IBV_WC_RECV_RDMA_WITH_IMM;
  }

  /** @internal The error of a failed completion. */
  failureOf(index: number, what: string = `Request ${this.id(index)}`): RdmaError {
    return completionError(this.status(index), what, {
      vendorError: this.vendorError(index),
      efa: this.device.quirks.hasSrd,
    });
  }

  /** @internal A completion as its C struct. */
  raw(index: number): c.Instance<typeof c.ibv_wc> {
    return new c.ibv_wc(this.#words.buffer, this.entryAt(index) * 4);
  }

  /** @internal */
  onEvent(type: DeviceEventType): void {
    this.#failure ??= type === "DEVICE_FATAL" ? this.device.asyncEvents.failure : new RdmaError(
      `The completion queue overflowed its ${this.depth} entries, and completions were lost. ` +
        "Create it without a depth, so that it grows with its queue pairs",
      { code: "CQ_ERR", operation: "ibv_poll_cq" },
    );
    this.#plain = false;
    this.#waits?.wake();
    this.#owner?.fail(this.#failure);
  }

  /** @internal */
  protected release(handle: number): void {
    this.#plain = false;
    this.#count = 0;
    this.#waits?.close(
      new RdmaError("The completion queue was closed during the wait", {
        code: "ECANCELED",
        operation: "wait",
      }),
    );
    this.device.asyncEvents.targets.delete(handle);
    checkReleased(c.ibv_destroy_cq(handle), "ibv_destroy_cq");
    this.#channel.close();
  }

  // These four are not #private, because the brand checks would make their callers too long to inline.

  /** @internal */
  entryAt(index: number): number {
    if (index >>> 0 === index && index < this.#count) return index * WORDS;
    throw this.badIndex(index);
  }

  /** @internal */
  badIndex(index: unknown): Error {
    this.assertOpen();
    if (typeof index !== "number") return new TypeError(`index must be a number, not ${describe(index)}`);
    return new RangeError(
      `There is no completion ${index}: the last poll returned ${Math.max(0, this.#count)}`,
    );
  }

  #field(index: number, word: number): number {
    return this.#words[this.entryAt(index) + word] >>> 0;
  }

  #has(index: number, flag: number): boolean {
    return this.status(index) === 0 && (this.#words[index * WORDS + FLAGS] & flag) !== 0;
  }

  #assertOurs(): void {
    this.assertOpen();
    if (this.#owner === undefined) return;
    throw new TypeError(
      "A connection is polling this completion queue. Call connection.detach() to take it over",
    );
  }

  /** @internal */
  pollWithCare(max: number | undefined): number {
    this.#assertOurs();
    const limit = max === undefined
      ? this.#batch
      : Math.min(this.#batch, checkInteger("max", max, 1, 2 ** 31 - 1));
    const count = this.#peeked ? this.#takePeeked(limit) : this.#fill(0, limit);
    const healthy = this.#failure === undefined;
    this.#plain = healthy && this.#stamps === undefined && this.#leftovers?.isEmpty !== false;
    if (count > 0) return this.#count = count;
    this.#count = Math.min(this.#count - 1, 0);
    return count === 0 && healthy && this.#count > -POLLS_PER_EVENT_CHECK ? 0 : this.pollFoundNothing(count);
  }

  #takePeeked(limit: number): number {
    this.#peeked = false;
    this.#words.copyWithin(0, this.#batch * WORDS);
    this.#stamps?.copyWithin(0, this.#batch);
    return limit === 1 ? 1 : 1 + Math.max(0, this.#fill(1, limit));
  }

  /** @internal The slow end of a poll that returned nothing: throws what is wrong, or returns 0. */
  pollFoundNothing(count: number): number {
    this.#count = 0;
    this.device.asyncEvents.check();
    if (this.#failure !== undefined) throw this.#failure;
    // A completion of a queue pair that has gone may come after its sweep. The provider has now passed over it.
    if (count === 0 || (count === -Errno.EINVAL && this.#leftovers !== undefined)) return 0;
    throw new RdmaError(
      `Cannot poll: the provider of ${this.device.name} returned ${count}. Look at "dmesg"`,
      {
        code: "EIO",
        operation: "ibv_poll_cq",
      },
    );
  }
}
