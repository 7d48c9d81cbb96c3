import * as c from "../../ffi/mod.ts";
import { checkCreated, checkReleased, checkResult } from "../../ffi/runtime/errno.ts";
import { postSharedReceive } from "../../ffi/verbs/data-path.ts";
import { checkInteger } from "../../util/check.ts";
import { integer, optional, readOptions } from "../../util/options.ts";
import { explainOutOfMemory } from "../device/diagnosis.ts";
import { queueBytes } from "../memory/locked.ts";
import type { ProtectionDomain } from "../memory/protection-domain.ts";
import { Resource } from "../resource.ts";
import {
  prepareReceives,
  ReceiveList,
  type ReceiveListOptions,
  type ReceiveOptions,
  ReceiveRequest,
} from "../work-request/receive-request.ts";
import { invalidateAll } from "../work-request/validation-cache.ts";
import { WorkQueue } from "../work-request/work-queue.ts";

/** Options of {@link ProtectionDomain.createSharedReceiveQueue}. */
export interface SharedReceiveQueueOptions {
  /** The receives that it can hold. The default is 256. */
  depth?: number;
  /** The scatter-gather elements of one receive. The default is 1. */
  segments?: number;
}

/**
 * A shared receive queue (`ibv_srq`): receive work requests that several queue pairs draw on. Each completes on the
 * completion queue of the pair that used it.
 */
export class SharedReceiveQueue extends Resource {
  /** The protection domain that it belongs to. */
  readonly pd: ProtectionDomain;
  /** The receives that it can hold, which may be more than were asked for. */
  readonly depth: number;
  /** The scatter-gather elements of one receive. */
  readonly segments: number;
  readonly #queue: WorkQueue;

  /** @internal */
  constructor(pd: ProtectionDomain, options: SharedReceiveQueueOptions) {
    const shape = { depth: optional(integer(1), 256), segments: optional(integer(1), 1) };
    const { depth, segments } = readOptions("createSharedReceiveQueue", shape, options);
    const { device } = pd;
    device.require("sharedReceiveQueues", "a shared receive queue", "ibv_create_srq");
    const init = new c.ibv_srq_init_attr();
    init.attr.max_wr = device.checkLimit("depth", depth, 1, device.limits.sharedReceiveDepth);
    init.attr.max_sge = device.checkLimit("segments", segments, 1, device.limits.sharedReceiveSegments);
    const handle = checkCreated(c.ibv_create_srq(pd.handle, init), {
      operation: "ibv_create_srq",
      action: `create a shared receive queue of depth ${depth}`,
      causes: { ENOMEM: explainOutOfMemory() },
    });
    super("shared receive queue", handle, [pd]);
    this.pd = pd;
    this.depth = init.attr.max_wr;
    this.segments = init.attr.max_sge;
    this.#queue = new WorkQueue(this, "sharedReceive", this);
    device.asyncEvents.targets.set(handle, this);
    this.setLockedBytes(queueBytes(device, this.depth, (1 + this.segments) * c.ibv_sge.size));
  }

  /** Prepares a receive. */
  prepareReceive(options: ReceiveOptions = {}): ReceiveRequest {
    return new ReceiveRequest(prepareReceives(this.#queue, "prepareReceive", options));
  }

  /** Prepares receives that are posted together. */
  prepareReceiveList(options: ReceiveListOptions): ReceiveList {
    return new ReceiveList(prepareReceives(this.#queue, "prepareReceiveList", options));
  }

  /** Posts a receive, or a list or its first `count` entries (`ibv_post_srq_recv`). */
  postReceive(request: ReceiveRequest | ReceiveList, count?: number): void {
    const queue = this.#queue;
    const list = request?.list;
    if (list?.validated !== queue || count !== undefined) return queue.postPrepared(request, count);
    const result = postSharedReceive(queue.callSite, queue.pointer, list.pointer, queue.refused);
    if (result !== 0) throw queue.refusal(result, list);
  }

  /** The level that is armed, or 0 (`ibv_query_srq`). */
  get limit(): number {
    const attr = new c.ibv_srq_attr();
    checkResult(c.ibv_query_srq(this.handle, attr), {
      operation: "ibv_query_srq",
      action: "query a shared receive queue",
    });
    return attr.srq_limit;
  }

  /** Has the device raise one `SRQ_LIMIT_REACHED` event when fewer than `limit` receives are left (`ibv_modify_srq`). */
  armLimit(limit: number): void {
    const attr = new c.ibv_srq_attr();
    attr.srq_limit = checkInteger("limit", limit, 0, this.depth);
    checkResult(c.ibv_modify_srq(this.handle, attr, c.IBV_SRQ_LIMIT), {
      operation: "ibv_modify_srq",
      action: `set the limit of a shared receive queue to ${limit}`,
    });
  }

  /** @internal */
  assertReady(): void {
    this.assertOpen();
  }

  /** @internal */
  onEvent(): void {}

  /** @internal */
  protected release(handle: number): void {
    invalidateAll();
    this.pd.device.asyncEvents.targets.delete(handle);
    checkReleased(c.ibv_destroy_srq(handle), "ibv_destroy_srq");
  }
}
