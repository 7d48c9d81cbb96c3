import { checkCreated, checkReleased } from "../../ffi/runtime/errno.ts";
import * as c from "../../ffi/mod.ts";
import {
  AddressHandle,
  type Path,
  type ReceivedFrom,
  toAddressAttributes,
  toReplyAttributes,
} from "../queue-pair/address-handle.ts";
import { checkInstance, checkInteger } from "../../util/check.ts";
import { integer, oneOf, optional, readOptions } from "../../util/options.ts";
import type { Device } from "../device/device.ts";
import { MEMORY, Memory, type MemoryOptions } from "./memory.ts";
import { MemoryWindow } from "./window.ts";
import { QueuePair } from "../queue-pair/queue-pair.ts";
import type { QueuePairOptions } from "../queue-pair/creation.ts";
import { ReceivePool, type ReceivePoolOptions } from "../queue-pair/receive-pool.ts";
import { MemoryRegion } from "./region.ts";
import { ACCESS, type Access, register, toSource } from "./registration.ts";
import { Resource } from "../resource.ts";
import { SharedReceiveQueue, type SharedReceiveQueueOptions } from "../queue-pair/shared-receive-queue.ts";

/** A part of a dma-buf, such as a GPU's memory. */
export interface Dmabuf {
  /** The buffer's file descriptor. The caller still owns it. */
  fd: number;
  /** Where the part starts. The default is 0. */
  offset?: number;
  /** Its length in bytes. */
  length: number;
}

/**
 * A protection domain (`ibv_pd`): a set of memory regions and queue pairs that may be used together. The key of any of
 * its regions works on every one of its queue pairs.
 *
 * @example
 * ```ts
 * import { openDevice } from "rdmakit";
 *
 * using device = openDevice();
 * const pd = device.createProtectionDomain();
 * const allocated = pd.allocate(1 << 20, { remoteRead: true });
 * const registered = pd.register(new SharedArrayBuffer(4096));
 * ```
 */
export class ProtectionDomain extends Resource {
  /** The device that it is on. */
  readonly device: Device;
  #placeholder: MemoryRegion | undefined;

  /** @internal */
  constructor(device: Device) {
    const failure = { operation: "ibv_alloc_pd", action: `create a protection domain on ${device.name}` };
    super("protection domain", checkCreated(c.ibv_alloc_pd(device.handle), failure), [device]);
    this.device = device;
  }

  /** Allocates zeroed, page-aligned memory and registers it. Closing the memory region frees it. */
  allocate(length: number, options: Access & MemoryOptions = {}): MemoryRegion<ArrayBuffer> {
    this.assertOpen();
    const settings = readOptions("allocate", { ...ACCESS, ...MEMORY }, options);
    const memory = new Memory(length, settings.hugePages);
    try {
      return register(this, { ...toSource(memory), owned: true }, settings) as MemoryRegion<ArrayBuffer>;
    } catch (error) {
      memory.close();
      throw error;
    }
  }

  /** Registers memory (`ibv_reg_mr`) and holds it until the memory region closes. An ArrayBuffer becomes untransferable. */
  register(
    source: Memory | ArrayBuffer | ArrayBufferView<ArrayBuffer>,
    access?: Access,
  ): MemoryRegion<ArrayBuffer>;
  /** The same for memory that may be shared. */
  register(source: Memory | ArrayBufferLike | ArrayBufferView, access?: Access): MemoryRegion;
  register(source: Memory | ArrayBufferLike | ArrayBufferView, access: Access = {}): MemoryRegion {
    return register(this, toSource(source), readOptions("register", ACCESS, access));
  }

  /** Registers memory that other native code owns and keeps valid. The memory region has no bytes in JavaScript. */
  registerAddress(address: number, length: number, access: Access = {}): MemoryRegion {
    checkInteger("address", address, 1, Number.MAX_SAFE_INTEGER);
    checkInteger("length", length, 1, Number.MAX_SAFE_INTEGER - address);
    return register(this, { address, length }, readOptions("registerAddress", ACCESS, access));
  }

  /** Registers a dma-buf (`ibv_reg_dmabuf_mr`). The memory region has no bytes, and its address is its offset. */
  registerDmabuf(dmabuf: Dmabuf, access: Access = {}): MemoryRegion {
    const shape = { fd: integer(0, 2 ** 31 - 1), offset: optional(integer(0), 0), length: integer(1) };
    const { fd, offset, length } = readOptions("registerDmabuf", shape, dmabuf);
    const source = { address: offset, length, dmabuf: fd };
    return register(this, source, readOptions("registerDmabuf", ACCESS, access));
  }

  /** Makes a queue pair (`ibv_create_qp`). Receives can be posted at once, and so can sends of a UD or raw one. */
  createQueuePair(options: QueuePairOptions): QueuePair {
    return new QueuePair(this, options);
  }

  /** Makes a receive queue that several queue pairs draw on (`ibv_create_srq`). */
  createSharedReceiveQueue(options: SharedReceiveQueueOptions = {}): SharedReceiveQueue {
    return new SharedReceiveQueue(this, options);
  }

  /** Makes receive buffers that several connections of this protection domain share. */
  createReceivePool(options: ReceivePoolOptions = {}): ReceivePool {
    return new ReceivePool(this, options);
  }

  /** Makes the handle that datagrams to a remote port need (`ibv_create_ah`). */
  createAddressHandle(path: Path): AddressHandle {
    return new AddressHandle(this, toAddressAttributes(this.device, path));
  }

  /** Makes the handle for answering a datagram (`ibv_create_ah_from_wc`). */
  createAddressHandleFromCompletion(from: ReceivedFrom): AddressHandle {
    return new AddressHandle(this, toReplyAttributes(this, from));
  }

  /** Makes a memory window (`ibv_alloc_mw`), of type 2 unless told otherwise. */
  createMemoryWindow(options: { type?: 1 | 2 } = {}): MemoryWindow {
    const { type } = readOptions("createMemoryWindow", { type: optional(oneOf(1, 2), 2) }, options);
    return new MemoryWindow(this, type);
  }

  /** @internal A region for work requests that have no bytes, and yet need a key. */
  get placeholder(): MemoryRegion {
    return this.#placeholder ??= this.allocate(1);
  }

  /** @internal Returns `value` if it is an open `type` of this protection domain. */
  checkMember<T extends { pd: ProtectionDomain }>(
    name: string,
    value: unknown,
    type: { prototype: T; name: string },
  ): T {
    const member = checkInstance(name, value, type);
    if (member.pd !== this) throw new TypeError(`${name} belongs to another protection domain`);
    return member;
  }

  /** @internal Memory regions and address handles go last, when no queue pair can be using them. */
  override children(): Resource[] {
    const rank = (child: Resource): number =>
      Number(child instanceof MemoryRegion || child instanceof AddressHandle);
    return super.children().sort((a, b) => rank(a) - rank(b));
  }

  /** @internal */
  protected release(handle: number): void {
    checkReleased(c.ibv_dealloc_pd(handle), "ibv_dealloc_pd");
  }
}
