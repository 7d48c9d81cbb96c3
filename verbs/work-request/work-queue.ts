import { errnoName, errnoOf, errnoText, saveErrno } from "../../ffi/runtime/errno.ts";
import type { Pinned } from "../../ffi/runtime/interface.ts";
import { addressOf, pin } from "../../ffi/runtime/memory.ts";
import { postReceive, postSend, postSharedReceive } from "../../ffi/verbs/data-path.ts";
import { loadWide } from "../../ffi/verbs/words.ts";
import { checkInteger, describe } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import type { ProtectionDomain } from "../memory/protection-domain.ts";
import type { Resource } from "../resource.ts";
import { CheckedList } from "./checked-list.ts";
import type { WorkRequestList } from "./list.ts";

/** @internal The queue pair or shared receive queue that a work queue belongs to. */
export interface QueueOwner extends Resource {
  readonly pd: ProtectionDomain;
  /** Whether the processor copies short messages to their receives. */
  readonly copiesReceives?: boolean;
  /** Throws if its state does not allow a post. */
  assertReady(kind: QueueKind): void;
}

/** @internal */
export type QueueKind = "send" | "receive" | "sharedReceive";

const OPERATIONS = { send: "ibv_post_send", receive: "ibv_post_recv", sharedReceive: "ibv_post_srq_recv" };

/** Where providers put `bad_wr`. It is all zeros between posts. */
const refused = new Int32Array(new ArrayBuffer(8));

/** @internal One send or receive queue. */
export class WorkQueue {
  readonly owner: QueueOwner;
  readonly kind: QueueKind;
  readonly depth: number;
  readonly segments: number;
  declare readonly callSite: number;
  declare readonly pointer: Pinned;
  /** Whether every post must take the path that looks at `bad_wr`. */
  readonly hidesRefusals: boolean;
  readonly needsOneElement: boolean;
  readonly refused: Pinned = pin(addressOf(refused));

  constructor(owner: QueueOwner, kind: QueueKind, { depth, segments }: { depth: number; segments: number }) {
    this.owner = owner;
    this.kind = kind;
    this.depth = depth;
    this.segments = segments;
    this.callSite = owner.pd.device.callSites[kind];
    this.pointer = pin(owner.handle);
    this.needsOneElement = owner.pd.device.quirks.needsOneElement === true;
    this.hidesRefusals = owner.pd.device.quirks.hidesRefusals === true;
  }

  /** Posts a prepared request, or the first `count` of a list, with every check. */
  postPrepared(request: unknown, count: number | undefined): void {
    const list = (request as { list?: unknown } | undefined)?.list;
    if (!(list instanceof CheckedList) || list.queue !== this) throw this.#foreign(request, list);
    list.postChecked(count === undefined ? list.count : checkInteger("count", count, 0, list.count));
  }

  /** Posts a list as far as it is linked. */
  post(list: WorkRequestList): void {
    const { kind, callSite, pointer } = this;
    const result = kind === "send"
      ? postSend(callSite, pointer, list.pointer, this.refused)
      : kind === "receive"
      ? postReceive(callSite, pointer, list.pointer, this.refused)
      : postSharedReceive(callSite, pointer, list.pointer, this.refused);
    if ((result | refused[0] | refused[1]) !== 0) throw this.refusal(result, list);
  }

  /** The error for a post that has just failed. */
  refusal(result: number, list: WorkRequestList): RdmaError {
    saveErrno();
    const posted = list.indexOf(loadWide(refused, 0));
    refused.fill(0);
    const code = result === 0 ? "ENOMEM" : errnoName(errnoOf(result));
    const name = this.kind === "send" ? "send" : "receive";
    const full = `the ${name} queue is full with its ${this.depth} requests. A slot is free only once ` +
      `${this.kind === "send" ? "a signalled request at or after it" : "its completion"} has been polled`;
    const cause = code !== "ENOMEM"
      ? errnoText(errnoOf(result)) + (code === "EINVAL" ? this.#likelyCause() : "")
      : result === 0
      ? `most likely ${full}`
      : full;
    const progress = list.count > 1 ? ` after ${posted} of the list went in` : "";
    return new RdmaError(`Cannot post a ${name}${progress}: ${cause}`, {
      code,
      operation: OPERATIONS[this.kind],
      posted,
    });
  }

  #likelyCause(): string {
    const { quirks, limits } = this.owner.pd.device;
    if (quirks.refusesAfterFailure) {
      return ". Most likely the queue pair has failed or its connection is closing";
    }
    if (!quirks.holdsFewReads || this.kind !== "send") return "";
    return `. This device takes only ${limits.postedReads} reads at a time: see device.limits.postedReads`;
  }

  #foreign(request: unknown, list: unknown): TypeError {
    this.owner.assertOpen();
    if (!(list instanceof CheckedList)) {
      return new TypeError(`Only a prepared request can be posted, not ${describe(request)}`);
    }
    return new TypeError(
      list.queue.owner === this.owner
        ? `A prepared ${list.queue.kind} cannot be posted as a ${this.kind}`
        : "This request was prepared for another queue",
    );
  }
}
