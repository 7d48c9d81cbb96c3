import * as c from "../ffi/cm/exported.ts";
import { rdma_cm_event, rdma_event_channel } from "../ffi/cm/structs.ts";
import { Watch } from "../ffi/event-loop/watch.ts";
import { requireSpareDescriptors, setNonBlocking } from "../ffi/libc/system.ts";
import { Errno, errno } from "../ffi/runtime/errno.ts";
import { addressOf, readPointer } from "../ffi/runtime/memory.ts";
import { readOptions } from "../util/options.ts";
import { isolate } from "../util/waiter.ts";
import { Resource } from "../verbs/resource.ts";
import { PORT_SPACE, PORT_SPACES, type PortSpace } from "./address.ts";
import { countChannel, releaseRemovedDevices } from "./devices.ts";
import { commandError, setUpError } from "./errors.ts";
import { copyEvent, type Delivery } from "./event.ts";
import { CmId } from "./id.ts";

/** A flood of events gives way to timers and I/O after this many. */
const BATCH = 64;

/** How to make an id. */
export interface CmIdOptions {
  /** The default is `"tcp"`, for reliable connections. */
  portSpace?: PortSpace;
}

/**
 * An event channel for any number of ids: `struct rdma_event_channel`. It fetches their events from the event loop,
 * and keeps the process alive only while something waits for one. Closing it closes its ids.
 */
export class CmChannel extends Resource {
  readonly #fd: number;
  readonly #watch: Watch;
  readonly #ids = new Map<number, CmId>();
  readonly #out = new ArrayBuffer(8);
  #waiters = 0;
  #owned = true;

  /** @internal */
  constructor(handle: number) {
    super("connection manager channel", handle, []);
    this.#fd = rdma_event_channel.at(handle).fd;
    // Even a readable channel may have no event, since librdmacm swallows some.
    setNonBlocking(this.#fd);
    this.#watch = new Watch(this.#fd, (error) => error === undefined ? this.fetch(BATCH) : this.#fail(error));
    countChannel(1);
  }

  /** The descriptor. The channel reads it by itself. */
  get fd(): number {
    this.assertOpen();
    return this.#fd;
  }

  /** Makes an id, which is to a queue pair what a socket is to a TCP connection: `rdma_create_id`. */
  createId(options: CmIdOptions = {}): CmId {
    const { portSpace } = readOptions("createId", { portSpace: PORT_SPACE }, options);
    if (c.rdma_create_id(this.handle, this.#out, null, PORT_SPACES[portSpace]) !== 0) {
      throw commandError(errno(), { operation: "rdma_create_id", action: "create a connection manager id" });
    }
    return new CmId(this, readPointer(addressOf(this.#out)), { portSpace, state: "new" });
  }

  /** @internal Says which id has this handle from now on, if any. */
  register(handle: number, id: CmId | undefined): void {
    if (id === undefined) this.#ids.delete(handle);
    else this.#ids.set(handle, id);
  }

  /** @internal An id says that it has begun or ceased to wait. */
  countWaiter(waiting: boolean): void {
    this.#waiters += waiting ? 1 : -1;
    this.#watch.setRef(this.#waiters > 0);
  }

  /**
   * @internal Delivers up to `limit` of the events that the kernel holds. Each is acknowledged first, because
   * destroy, migrate and leave wait for that, and on one thread they would wait for ever.
   */
  fetch(limit: number): void {
    for (let i = 0; i < limit && this.isOpen; i++) {
      if (c.rdma_get_cm_event(this.handle, this.#out) !== 0) {
        const failure = { operation: "rdma_get_cm_event", action: "fetch a connection manager event" };
        if (errno() !== Errno.EAGAIN && errno() !== Errno.EINTR) this.#fail(commandError(errno(), failure));
        return;
      }
      const source = rdma_cm_event.at(readPointer(addressOf(this.#out)));
      const requested = source.listen_id !== 0;
      // An id that was made on this channel through rdmakit/ffi is not ours.
      const owner = this.#ids.get(requested ? source.listen_id : source.id);
      if (owner === undefined) {
        const stray = source.id;
        c.rdma_ack_cm_event(source);
        if (requested) c.rdma_destroy_id(stray);
        continue;
      }
      let delivery: Delivery;
      try {
        const id = requested
          ? new CmId(this, source.id, { portSpace: owner.portSpace, state: "requested" })
          : owner;
        delivery = copyEvent(source, id);
      } finally {
        c.rdma_ack_cm_event(source);
      }
      isolate(() => owner.deliver(delivery));
      if (delivery.event.type === "DEVICE_REMOVAL") isolate(releaseRemovedDevices);
    }
  }

  /** @internal Closes this object and leaves the native channel open, for another thread. Disown its ids first. */
  disown(): number {
    const { handle } = this;
    this.#owned = false;
    this.close();
    return handle;
  }

  #fail(error: Error): void {
    for (const id of [...this.#ids.values()]) isolate(() => id.fail(error));
  }

  /** @internal */
  protected release(handle: number): void {
    this.#watch.close();
    countChannel(-1);
    if (this.#owned) c.rdma_destroy_event_channel(handle);
  }
}

/**
 * Opens a channel to the kernel's connection manager: `rdma_create_event_channel`.
 *
 * @example
 * ```ts
 * import { createCmChannel } from "rdmakit";
 *
 * using channel = createCmChannel();
 * const id = channel.createId();
 * await id.resolveAddress({ family: "ipv4", hostname: "192.0.2.1", port: 7471 });
 * console.log(`The way there is through ${id.deviceName}`);
 * ```
 */
export function createCmChannel(): CmChannel {
  const failure = { operation: "rdma_create_event_channel", action: "open the connection manager" };
  requireSpareDescriptors(failure);
  const handle = c.rdma_create_event_channel();
  if (handle === 0) throw setUpError(errno(), failure);
  try {
    return new CmChannel(handle);
  } catch (error) {
    c.rdma_destroy_event_channel(handle);
    throw error;
  }
}
