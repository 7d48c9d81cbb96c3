import { checkInteger } from "../../util/check.ts";
import { integer, optional, readOptions } from "../../util/options.ts";
import type { ProtectionDomain } from "../memory/protection-domain.ts";
import type { QueuePair } from "./queue-pair.ts";
import type { ReceiveRequest } from "../work-request/receive-request.ts";
import type { MemoryRegion } from "../memory/region.ts";
import { Resource } from "../resource.ts";
import type { SharedReceiveQueue } from "./shared-receive-queue.ts";

/** The buffers that messages land in. */
export interface ReceiveBuffers {
  /** How many there are. */
  count?: number;
  /** The bytes of each, which bounds a message. */
  size?: number;
}

/** Options of {@link ProtectionDomain.createReceivePool}. The default is 256 buffers of 8 KiB. */
export interface ReceivePoolOptions extends ReceiveBuffers {
  /** The unread bytes at which a connection fails with `ENOBUFS`, since it cannot slow its peer. The default is 16 MiB. */
  maxBacklog?: number;
}

/** @internal Equal buffers in one memory region, each posted with its number as the id. */
export class ReceiveSlots {
  readonly count: number;
  readonly size: number;
  readonly region: MemoryRegion<ArrayBuffer> | undefined;
  readonly #queue: QueuePair | SharedReceiveQueue;
  readonly #request: ReceiveRequest;
  readonly #buffer: ArrayBuffer;

  /** Posts them all. Buffers of size 0 take only empty messages and writes with immediate data. */
  constructor(queue: QueuePair | SharedReceiveQueue, { count, size }: Required<ReceiveBuffers>) {
    this.count = count;
    this.size = size;
    this.region = size === 0 ? undefined : queue.pd.allocate(count * size);
    this.#queue = queue;
    try {
      this.#buffer = this.region?.buffer ?? new ArrayBuffer(0);
      this.#request = queue.prepareReceive({ local: this.region && { region: this.region, length: size } });
      for (let slot = 0; slot < count; slot++) this.post(slot);
    } catch (error) {
      this.region?.close();
      throw error;
    }
  }

  post(slot: number): void {
    const request = this.#request;
    request.id = slot;
    if (this.size > 0) request.setLocal(slot * this.size, this.size);
    this.#queue.postReceive(request);
  }

  view(slot: number, start: number, end: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.#buffer, slot * this.size + start, end - start);
  }
}

/** @internal Checks the buffers' number and size, and fills in defaults. */
export function checkBuffers(
  given: ReceiveBuffers,
  defaults: Required<ReceiveBuffers>,
): Required<ReceiveBuffers> {
  const count = checkInteger("count", given.count ?? defaults.count, 1, 2 ** 24);
  const largest = Math.min(2 ** 30, Math.floor(2 ** 32 / count));
  return { count, size: checkInteger("size", given.size ?? defaults.size, 0, largest) };
}

/**
 * Receive buffers that the connections of one protection domain share, through a shared receive queue. At most half of
 * them are ever lent out as messages, and an eighth to one connection. Beyond that a message is a copy and its buffer
 * goes straight back, so that a slow connection cannot starve the rest. Closing it closes its connections.
 *
 * @example
 * ```ts
 * import { listen, openDevice } from "rdmakit";
 *
 * using device = openDevice();
 * const receives = device.createProtectionDomain().createReceivePool({ count: 256, size: 4096 });
 * using listener = listen({ port: 7471, receives });
 * ```
 */
export class ReceivePool extends Resource {
  /** The protection domain that it belongs to. */
  readonly pd: ProtectionDomain;
  /** The number of buffers. */
  readonly count: number;
  /** The bytes of each buffer, which bounds a message. */
  readonly size: number;
  /** The unread bytes at which a connection fails. */
  readonly maxBacklog: number;
  /** @internal */
  readonly srq: SharedReceiveQueue;
  /** @internal */
  readonly slots: ReceiveSlots;
  /** @internal The buffers that messages hold. */
  lent = 0;

  /** @internal */
  constructor(pd: ProtectionDomain, options: ReceivePoolOptions) {
    const amount = optional(integer(0));
    const shape = { count: amount, size: amount, maxBacklog: amount };
    const { maxBacklog = 2 ** 24, ...sizes } = readOptions("createReceivePool", shape, options);
    const buffers = checkBuffers(sizes, { count: 256, size: 8192 });
    const srq = pd.createSharedReceiveQueue({ depth: buffers.count });
    let slots: ReceiveSlots;
    try {
      slots = new ReceiveSlots(srq, buffers);
    } catch (error) {
      srq.close();
      throw error;
    }
    super("receive pool", srq.handle, [pd]);
    this.pd = pd;
    this.count = buffers.count;
    this.size = buffers.size;
    this.maxBacklog = maxBacklog;
    this.srq = srq;
    this.slots = slots;
  }

  /** @internal */
  protected release(): void {
    this.srq.close();
    this.slots.region?.close();
  }
}
