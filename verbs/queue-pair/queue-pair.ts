import * as c from "../../ffi/mod.ts";
import { checkReleased, checkResult, Errno, errnoOf, systemError } from "../../ffi/runtime/errno.ts";
import { postReceive, postSend } from "../../ffi/verbs/data-path.ts";
import { nameOf } from "../../util/check.ts";
import type { CompletionQueue } from "../completion/completion-queue.ts";
import { destroyAndSweep } from "../completion/leftovers.ts";
import type { DeviceEventType } from "../device/async-events.ts";
import type { Port } from "../device/port.ts";
import type { ProtectionDomain } from "../memory/protection-domain.ts";
import type { RemoteRegion } from "../memory/remote-region.ts";
import { type BindOptions, MemoryWindow } from "../memory/window.ts";
import { Resource } from "../resource.ts";
import { TOO_LONG } from "../work-request/list.ts";
import {
  prepareReceives,
  ReceiveList,
  type ReceiveListOptions,
  type ReceiveOptions,
  ReceiveRequest,
} from "../work-request/receive-request.ts";
import { prepareSends, type SendListOptions, type SendOptions } from "../work-request/send-preparation.ts";
import { SendList, SendRequest } from "../work-request/send-request.ts";
import { invalidateAll } from "../work-request/validation-cache.ts";
import { type QueueKind, WorkQueue } from "../work-request/work-queue.ts";
import {
  type AttributeName,
  decodeAttributes,
  encodeAttributes,
  mergeChanges,
  NARROW_QUERY_MASK,
  QUERY_MASK,
  type QueuePairAttributes,
  type QueuePairState,
  type RawAttributes,
  STATES,
} from "./attributes.ts";
import {
  connectSteps,
  explainPath,
  firstSteps,
  IWARP_CAUSES,
  type QueuePairConnectOptions,
} from "./connect-steps.ts";
import {
  createQueuePair,
  lockedBytesOf,
  type QueuePairOptions,
  type QueuePairSettings,
  type QueuePairType,
  resolveOptions,
} from "./creation.ts";
import { checkEndpoint, type Endpoint } from "./endpoint.ts";
import { Flow, type FlowRule } from "./flow.ts";
import { type MulticastAddress, MulticastAttachment } from "./multicast.ts";
import type { SharedReceiveQueue } from "./shared-receive-queue.ts";
import { checkTransition } from "./transitions.ts";

/**
 * A queue pair (`ibv_qp`), RDMA's counterpart of a socket: a send queue and a receive queue. The card carries out the
 * work requests that are posted to them, and reports each as a completion on a completion queue.
 *
 * Prepare a work request once, then patch and post it as often as you like: neither allocates. The queue pair closes
 * with its protection domain, its completion queues and its shared receive queue.
 *
 * @example
 * ```ts
 * import { openDevice } from "rdmakit";
 *
 * using device = openDevice();
 * const pd = device.createProtectionDomain();
 * const cq = device.createCompletionQueue();
 * const alice = pd.createQueuePair({ cq });
 * const bob = pd.createQueuePair({ cq });
 * bob.postReceive(bob.prepareReceive({ local: pd.allocate(64) }));
 * alice.connect(bob.endpoint);
 * bob.connect(alice.endpoint);
 * alice.postSend(alice.prepareSend({ opcode: "send", local: pd.allocate(64) }));
 * await cq.wait();
 * ```
 */
export class QueuePair extends Resource {
  /** The protection domain that it belongs to. */
  readonly pd: ProtectionDomain;
  /** Its transport. */
  readonly type: QueuePairType;
  /** Its number, which peers and completions name it by. */
  readonly qpNumber: number;
  /** Where its sends complete. */
  readonly cq: CompletionQueue;
  /** Where its receives complete. */
  readonly receiveCq: CompletionQueue;
  /** Where it takes its receives from, if not from a queue of its own. */
  readonly srq: SharedReceiveQueue | undefined;
  /** The work requests that its send queue can hold, which may be more than were asked for. */
  readonly sendDepth: number;
  /** The work requests that its receive queue can hold, likewise. */
  readonly receiveDepth: number;
  /** The bytes that a send may carry inline, as the card granted them. */
  readonly inlineSize: number;
  /** The bytes of one message. On UD this is the MTU. On SRD it bounds only sends. */
  readonly maxMessageLength: number;
  /** @internal */
  declare readonly sends: WorkQueue;
  /** @internal */
  declare readonly receives: WorkQueue;
  /** @internal Every open window of type 2 that was ever bound through it. */
  readonly windows: Set<MemoryWindow> = new Set();
  /** @internal Hears the queue pair's asynchronous events. */
  onEvent: (type: DeviceEventType) => void = () => {};
  readonly #settings: QueuePairSettings;
  readonly #psn = Math.floor(Math.random() * 2 ** 24);
  /** The state that it was last put in. The card can move on from there to `"sqe"` or `"error"`. */
  #lastState: QueuePairState = "reset";
  /** As it was last queried. On a card each query is a command to the firmware, which blocks the thread. */
  #port: Port;
  #queueKey = 0;
  /** The latest change with each mask, oldest first. They answer for a provider that has no `ibv_query_qp`. */
  readonly #changes = new Map<number, RawAttributes>();

  /** @internal */
  constructor(pd: ProtectionDomain, options: QueuePairOptions) {
    const settings = resolveOptions(pd, options);
    const { type, cq, receiveCq, srq, port } = settings;
    super("queue pair", createQueuePair(pd, settings), [pd, cq, receiveCq, ...srq ? [srq] : []]);
    const { capacity } = settings;
    this.pd = pd;
    this.type = type;
    this.qpNumber = c.ibv_qp.at(this.handle).qp_num;
    this.cq = cq;
    this.receiveCq = receiveCq;
    this.srq = srq;
    this.sendDepth = capacity.max_send_wr;
    this.receiveDepth = srq === undefined ? capacity.max_recv_wr : 0;
    this.inlineSize = capacity.max_inline_data;
    this.maxMessageLength = type === "ud"
      ? port.mtu
      : Math.min(port.maxMessageLength || Infinity, TOO_LONG - 1);
    this.sends = new WorkQueue(this, "send", { depth: this.sendDepth, segments: capacity.max_send_sge });
    this.receives = new WorkQueue(this, "receive", {
      depth: this.receiveDepth,
      segments: capacity.max_recv_sge,
    });
    this.#settings = settings;
    this.#port = port;
    this.setLockedBytes(lockedBytesOf(pd.device, capacity));
    pd.device.asyncEvents.targets.set(this.handle, this);
    this.#countDemand(1);
    try {
      cq.demand?.meet();
      receiveCq.demand?.meet();
      this.#start();
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** The port that it is on. */
  get port(): number {
    return this.#port.number;
  }

  /** The key that datagrams must carry to reach it. 0 unless it is UD or SRD. */
  get queueKey(): number {
    return this.#queueKey;
  }

  /** @internal Whether the processor copies short messages to their receives. */
  get copiesReceives(): boolean {
    return this.#settings.scatter === "on";
  }

  /** Its state, as the card has it now. Soft-iWARP and MANA do not tell of a failure: only completions do. */
  get state(): QueuePairState {
    return nameOf(STATES, this.#query(c.IBV_QP_STATE).qp_state) ?? "error";
  }

  /** What its peer must pass to {@link QueuePair.connect}, or needs to address a datagram. */
  get endpoint(): Endpoint {
    this.assertOpen();
    const { gidIndex, family, readDepth } = this.#settings;
    this.#port = this.pd.device.port(this.port);
    const { lid, mtu } = this.#port;
    const { gid } = this.pd.device.gid({ port: this.port, gidIndex, family });
    const key = this.type === "srd" && { queueKey: this.#queueKey };
    return { version: 1, lid, gid, qpNumber: this.qpNumber, psn: this.#psn, mtu, readDepth, ...key };
  }

  /** Brings an RC or UC queue pair up to its peer, with the smaller MTU and read depth of the two. */
  connect(remote: Endpoint, options: QueuePairConnectOptions = {}): void {
    const ends = { remote: checkEndpoint(remote), local: this.endpoint };
    if (this.type !== "rc" && this.type !== "uc") throw new TypeError("Only an RC or UC queue pair connects");
    if (this.#lastState !== "reset" && this.#lastState !== "init") {
      throw new TypeError(
        'This queue pair has been connected already. Call modify({ state: "reset" }) first',
      );
    }
    // Encoding both steps first keeps a bad option from leaving it half connected.
    const steps = connectSteps(this.#settings, ends, options).map((step) => this.#encode(step));
    if (this.#lastState === "reset") this.#start();
    for (const { raw, mask } of steps) this.apply(raw, mask);
  }

  /** Makes one change of state or attributes (`ibv_modify_qp`). A refusal names what is missing and what is forbidden. */
  modify(attributes: Partial<QueuePairAttributes>): void {
    const { raw, mask } = this.#encode(attributes);
    if (attributes.state === "reset" && this.pd.device.quirks.keepsStaleCompletions) {
      throw new TypeError(
        "A queue pair on EFA cannot be reset, since its completions would outlive that. Create another",
      );
    }
    const given = (Object.keys(attributes) as AttributeName[]).filter((name) =>
      attributes[name] !== undefined
    );
    const from = this.#lastState === "reset" || this.#lastState === "init" ? this.#lastState : this.state;
    checkTransition(this.type, { from, to: attributes.state ?? from }, given);
    this.apply(raw, mask);
  }

  /** Its attributes, as the card has them now (`ibv_query_qp`). Those that do not apply to it mean nothing. */
  query(): QueuePairAttributes {
    return decodeAttributes(this.#query(this.pd.device.quirks.narrowQuery ? NARROW_QUERY_MASK : QUERY_MASK));
  }

  /** Prepares a work request for the send queue. */
  prepareSend(options: SendOptions): SendRequest {
    return new SendRequest(prepareSends(this, "prepareSend", options));
  }

  /** Prepares work requests for the send queue that are posted together. */
  prepareSendList(options: SendListOptions): SendList {
    return new SendList(prepareSends(this, "prepareSendList", options));
  }

  /** Prepares a receive. On UD the first 40 bytes take the routing header, and the payload follows. */
  prepareReceive(options: ReceiveOptions = {}): ReceiveRequest {
    return new ReceiveRequest(prepareReceives(this.#ownReceives(), "prepareReceive", options));
  }

  /** Prepares receives that are posted together. */
  prepareReceiveList(options: ReceiveListOptions): ReceiveList {
    return new ReceiveList(prepareReceives(this.#ownReceives(), "prepareReceiveList", options));
  }

  /**
   * Posts a work request, or a list or its first `count` entries (`ibv_post_send`). If it throws, see `error.posted`.
   */
  postSend(request: SendRequest | SendList, count?: number): void {
    const queue = this.sends;
    const list = request?.list;
    if (list?.validated !== queue || count !== undefined) return queue.postPrepared(request, count);
    const result = postSend(queue.callSite, queue.pointer, list.pointer, queue.refused);
    if (result !== 0) throw queue.refusal(result, list);
  }

  /** Posts a receive, or a list or its first `count` entries (`ibv_post_recv`). This works before connecting. */
  postReceive(request: ReceiveRequest | ReceiveList, count?: number): void {
    const queue = this.receives;
    const list = request?.list;
    if (list?.validated !== queue || count !== undefined) return queue.postPrepared(request, count);
    const result = postReceive(queue.callSite, queue.pointer, list.pointer, queue.refused);
    if (result !== 0) throw queue.refusal(result, list);
  }

  /**
   * Posts a work request that binds a window to part of a memory region (`ibv_bind_mw`), and returns what a peer needs
   * to reach it. The key works once the request has completed, and in time for any later send that carries it.
   */
  bindWindow(window: MemoryWindow, options: BindOptions): RemoteRegion {
    this.assertReady("send");
    if (this.type !== "rc" && this.type !== "uc") {
      throw new TypeError("Only an RC or UC queue pair binds windows");
    }
    return this.pd.checkMember<MemoryWindow>("window", window, MemoryWindow).bind(this, options);
  }

  /** Has a UD queue pair receive a group's datagrams (`ibv_attach_mcast`), until the result is closed. */
  attachMulticast(group: MulticastAddress): MulticastAttachment {
    return new MulticastAttachment(this, group);
  }

  /** Steers packets to a raw packet queue pair (`ibv_create_flow`), until the result is closed. */
  createFlow(rule: FlowRule): Flow {
    return new Flow(this, rule);
  }

  /** @internal `ibv_modify_qp` with attributes that are known to fit, such as the connection manager's. */
  apply(raw: RawAttributes, mask: number): void {
    const state = (mask & c.IBV_QP_STATE) === 0 ? undefined : nameOf(STATES, raw.qp_state);
    const result = c.ibv_modify_qp(this.handle, raw, mask);
    if (result !== 0) {
      const code = errnoOf(result);
      const path = (mask & c.IBV_QP_AV) === 0 ? undefined : explainPath(this.pd.device, raw);
      const change = state === undefined ? "change the queue pair" : `move the queue pair to ${state}`;
      const action = path === undefined ? change : `${change}, ${path.ends}`;
      const byHand = this.pd.device.transport === "iwarp" && (state === "rtr" || state === "rts");
      const causes = byHand ? IWARP_CAUSES : path?.causes;
      throw systemError(code, { operation: "ibv_modify_qp", action, causes });
    }
    if ((mask & c.IBV_QP_PORT) !== 0 && raw.port_num !== this.port) {
      this.#port = this.pd.device.port(raw.port_num);
    }
    if ((mask & c.IBV_QP_QKEY) !== 0) this.#queueKey = raw.qkey;
    if (state === "reset") invalidateAll();
    this.#changes.delete(mask);
    this.#changes.set(mask, raw);
    this.#lastState = state ?? this.#lastState;
  }

  /** @internal Some providers crash or lose the work request where these throw. */
  assertReady(kind: QueueKind): void {
    this.assertOpen();
    // An iWARP driver moves the queue pair by itself.
    if (kind === "send" && this.#lastState === "init" && this.pd.device.transport === "iwarp") {
      this.#lastState = this.state;
    }
    const state = this.#lastState;
    if (state === "reset") {
      throw new TypeError("This queue pair has been reset. Call connect, or move it to init");
    }
    if (kind === "send" && (state === "init" || state === "rtr")) {
      throw new TypeError(
        `This queue pair is in state ${state} and cannot send yet. ${
          this.pd.device.transport === "iwarp"
            ? "Wait for the connection manager's ESTABLISHED"
            : "Call connect first"
        }`,
      );
    }
  }

  /** @internal */
  protected release(handle: number): void {
    invalidateAll();
    this.#countDemand(-1);
    this.pd.device.asyncEvents.targets.delete(handle);
    let result = this.pd.device.quirks.keepsStaleCompletions
      ? destroyAndSweep(this, handle)
      : c.ibv_destroy_qp(handle);
    if (result !== 0 && this.windows.size > 0) {
      // A window whose move to another queue pair never completed is still bound here.
      for (const window of [...this.windows]) window.close();
      result = c.ibv_destroy_qp(handle);
    }
    checkReleased(result, "ibv_destroy_qp");
  }

  #countDemand(change: 1 | -1): void {
    this.cq.demand?.count(this.sends, change);
    this.receiveCq.demand?.count(this.srq ?? this.receives, change);
  }

  #start(): void {
    for (const step of firstSteps(this.pd.device, this.#settings, this.#psn)) {
      const { raw, mask } = this.#encode(step);
      this.apply(raw, mask);
    }
  }

  #encode(attributes: Partial<QueuePairAttributes>): { raw: RawAttributes; mask: number } {
    this.assertOpen();
    return encodeAttributes(attributes, { device: this.pd.device, port: this.#port });
  }

  #query(mask: number): RawAttributes {
    const raw = new c.ibv_qp_attr();
    const result = c.ibv_query_qp(this.handle, raw, mask, new c.ibv_qp_init_attr());
    if (result !== 0 && errnoOf(result) === Errno.EOPNOTSUPP) return mergeChanges(this.#changes);
    checkResult(result, { operation: "ibv_query_qp", action: "query the queue pair" });
    if (!this.pd.device.quirks.queryLacksState) return raw;
    const { qp_access_flags, path_mtu, max_rd_atomic, max_dest_rd_atomic } = raw;
    const filled = { qp_access_flags, path_mtu, max_rd_atomic, max_dest_rd_atomic };
    return Object.assign(new c.ibv_qp_attr(), filled, {
      port_num: this.port,
      qp_state: STATES[this.#probeState()],
    });
  }

  /** An iWARP driver refuses the move to RTS until it has a connection, and after that takes it for no change. */
  #probeState(): QueuePairState {
    if (this.#lastState !== "init") return this.#lastState;
    const ready = Object.assign(new c.ibv_qp_attr(), { qp_state: c.IBV_QPS_RTS });
    return this.#lastState = c.ibv_modify_qp(this.handle, ready, c.IBV_QP_STATE) === 0 ? "rts" : "init";
  }

  #ownReceives(): WorkQueue {
    if (this.srq === undefined) return this.receives;
    throw new TypeError(
      "This queue pair takes its receives from a shared queue. Prepare and post them there",
    );
  }
}
