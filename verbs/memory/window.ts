import { checkCreated, checkReleased, checkResult } from "../../ffi/runtime/errno.ts";
import * as c from "../../ffi/mod.ts";
import { checkSpan } from "../../util/check.ts";
import { integer, optional, readOptions, type ShapeOf, unchecked } from "../../util/options.ts";
import type { ProtectionDomain } from "./protection-domain.ts";
import type { QueuePair } from "../queue-pair/queue-pair.ts";
import { MemoryRegion } from "./region.ts";
import { REMOTE_ACCESS, type RemoteAccess, remoteAccessBits } from "./registration.ts";
import { RemoteRegion } from "./remote-region.ts";
import { Resource } from "../resource.ts";

/** Options of {@link QueuePair.bindWindow}. */
export interface BindOptions extends RemoteAccess {
  /** The memory region to open a part of. It must have been registered with `windows: true`. */
  region: MemoryRegion;
  /** Where the part starts. The default is 0. */
  offset?: number;
  /** Its length. The default is the rest of the memory region. 0 unbinds a window of type 1. */
  length?: number;
  /** The id of the completion. The default is 0. */
  id?: number;
}

const BIND = {
  ...REMOTE_ACCESS,
  region: unchecked(),
  offset: optional(integer(0), 0),
  length: optional(integer(0)),
  id: optional(integer(0), 0),
} satisfies ShapeOf<BindOptions>;

const BIND_FAILURE = {
  action: "bind a memory window",
  causes: { ENOMEM: "the send queue is full. Poll first" },
};

/**
 * A memory window (`ibv_mw`): a remote key to part of a memory region, which can be granted and withdrawn without a
 * system call. It closes with the region that it is bound to, and one of type 2 also with its queue pair.
 *
 * @example
 * ```ts
 * import type { MemoryRegion, QueuePair, RemoteRegion } from "rdmakit";
 *
 * // Lets the peer write one page of a region that was made with `windows: true`.
 * async function lendPage(qp: QueuePair, region: MemoryRegion): Promise<RemoteRegion> {
 *   const window = qp.pd.createMemoryWindow();
 *   const remote = qp.bindWindow(window, { region, offset: 0, length: 4096, remoteWrite: true });
 *   while (qp.cq.poll(1) === 0) await qp.cq.wait();
 *   qp.cq.check(0);
 *   return remote;
 * }
 * ```
 */
export class MemoryWindow extends Resource {
  /** The protection domain that it belongs to. */
  readonly pd: ProtectionDomain;
  /**
   * Type 1 serves the whole protection domain and can be bound again at once. Type 2 serves one queue pair until
   * invalidated.
   */
  readonly type: 1 | 2;
  /** All that it was ever bound to or through. A bind can fail, so the card may still hold any of them. */
  readonly #hosts = new Set<MemoryRegion | QueuePair>();
  #key: number;

  /** @internal */
  constructor(pd: ProtectionDomain, type: 1 | 2) {
    pd.device.require(`windowsType${type}`, `a memory window of type ${type}`, "ibv_alloc_mw");
    const failure = { operation: "ibv_alloc_mw", action: "create a memory window" };
    super("memory window", checkCreated(c.ibv_alloc_mw(pd.handle, type), failure), [pd]);
    this.pd = pd;
    this.type = type;
    this.#key = c.ibv_mw.at(this.handle).rkey;
  }

  /** @internal */
  bind(qp: QueuePair, given: BindOptions): RemoteRegion {
    const options = readOptions("bindWindow", BIND, given);
    const { offset, id } = options;
    const region = this.pd.checkMember<MemoryRegion>("region", options.region, MemoryRegion);
    const { length = Math.max(0, region.length - offset) } = options;
    checkSpan(offset, length, region.length, "the region");
    if ((region.access & c.IBV_ACCESS_MW_BIND) === 0) {
      throw new TypeError(
        "A window can only be bound to a region that was registered with { windows: true }",
      );
    }
    if ((options.remoteWrite || options.remoteAtomic) && (region.access & c.IBV_ACCESS_LOCAL_WRITE) === 0) {
      throw new TypeError("remoteWrite and remoteAtomic need a region with localWrite");
    }
    if (length === 0 && this.type === 2) {
      throw new RangeError("A window of type 2 cannot be empty. To withdraw its key, invalidate it");
    }
    region.assertUsable();
    const bind = new c.ibv_mw_bind();
    bind.wr_id = BigInt(id);
    bind.send_flags = c.IBV_SEND_SIGNALED;
    const info = bind.bind_info;
    info.mr = region.handle;
    info.addr = BigInt(region.address + offset);
    info.length = BigInt(length);
    info.mw_access_flags = remoteAccessBits(options);
    this.#key = this.type === 1 ? this.#bindType1(qp, bind) : this.#bindType2(qp, bind);
    const hosts = this.type === 1 ? [region] : [region, qp];
    for (const host of this.#hosts) if (!host.isOpen) this.#hosts.delete(host);
    for (const host of hosts) {
      this.#hosts.add(host);
      host.windows.add(this);
    }
    this.moveTo([this.pd, ...hosts]);
    return new RemoteRegion({ address: info.addr, rkey: this.#key, length });
  }

  #bindType1(qp: QueuePair, bind: c.Instance<typeof c.ibv_mw_bind>): number {
    checkResult(c.ibv_bind_mw(qp.handle, this.handle, bind), { ...BIND_FAILURE, operation: "ibv_bind_mw" });
    return c.ibv_mw.at(this.handle).rkey;
  }

  #bindType2(qp: QueuePair, bind: c.Instance<typeof c.ibv_mw_bind>): number {
    const request = new c.ibv_send_wr();
    request.wr_id = bind.wr_id;
    request.opcode = c.IBV_WR_BIND_MW;
    request.send_flags = bind.send_flags;
    request.bind_mw.mw = this.handle;
    request.bind_mw.rkey = c.ibv_inc_rkey(this.#key);
    request.bind_mw.bind_info = bind.bind_info;
    const result = c.ibv_post_send(qp.handle, request, new ArrayBuffer(8));
    checkResult(result, { ...BIND_FAILURE, operation: "ibv_post_send" });
    // Providers take the window's present key from here when it is next bound.
    return c.ibv_mw.at(this.handle).rkey = request.bind_mw.rkey;
  }

  /** @internal */
  protected release(handle: number): void {
    for (const host of this.#hosts) host.windows.delete(this);
    checkReleased(c.ibv_dealloc_mw(handle), "ibv_dealloc_mw");
  }
}
