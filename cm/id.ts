import * as c from "../ffi/cm/exported.ts";
import { rdma_cm_id } from "../ffi/cm/structs.ts";
import { Errno, errno, type Failure } from "../ffi/runtime/errno.ts";
import type { Instance } from "../ffi/runtime/struct.ts";
import { IBV_EVENT_COMM_EST, IBV_TRANSPORT_IWARP } from "../ffi/verbs/device-constants.ts";
import { ibv_context, ibv_device } from "../ffi/verbs/device-structs.ts";
import { checkChoice, checkInstance, checkSignal } from "../util/check.ts";
import { RdmaError } from "../util/error.ts";
import { boolean, instance, integer, optional, readOptions, unchecked } from "../util/options.ts";
import { warnOnce } from "../util/warning.ts";
import type { QueuePair } from "../verbs/queue-pair/queue-pair.ts";
import { Resource } from "../verbs/resource.ts";
import {
  type Address,
  decodeAddress,
  encodeAddress,
  formatAddress,
  isLoopback,
  isWildcard,
  type PortSpace,
} from "./address.ts";
import { CmChannel } from "./channel.ts";
import { type ConnectHeader, encodeConnectHeader } from "./connect-header.ts";
import { guardResolving, heldDevices, someGuidIsMissing } from "./devices.ts";
import {
  bindError,
  commandError,
  eventError,
  listenError,
  noGuidError,
  REFUSED_ON_IWARP,
  removalError,
  resolveCauses,
  resolveErrno,
} from "./errors.ts";
import { EventQueue } from "./event-queue.ts";
import type { CmDatagramParameters, CmEvent, Delivery } from "./event.ts";
import { checkState, type IdState, stateAfter } from "./id-state.ts";
import { type CmJoinOptions, Memberships } from "./multicast.ts";
import { type CmOptions, encodeOptions } from "./options.ts";
import {
  carriesDatagrams,
  checkPrivateData,
  type CmAcceptParameters,
  type CmConnectParameters,
  type CmTransport,
  encodeParameters,
  PARAMETERS,
  type PrivateDataLimits,
  privateDataLimits,
} from "./parameters.ts";
import { type CmQueuePairAttributes, type CmRoute, queryAttributes, readRoute, STATES } from "./route.ts";
import { bringUp, type CmBringUpOptions } from "./transitions.ts";

/** How long to wait for a route. */
export interface CmResolveOptions {
  /** In milliseconds. The default is 2000. */
  timeout?: number;
  /** Gives up the wait. The kernel carries on, and its answer arrives as an event. */
  signal?: AbortSignal;
}

const INT_MAX = 2 ** 31 - 1;
const SIGNAL = optional(instance(AbortSignal));
const RESOLVE = { timeout: optional(integer(1, INT_MAX), 2000), signal: SIGNAL };
const DEPTHS = "responderResources or initiatorDepth is above the device's limit";

/**
 * One end of a connection, a listener, or a datagram endpoint: `struct rdma_cm_id`. It finds the device and the
 * route and exchanges queue pair numbers with the peer. The queue pair is yours: make it on {@link CmId.deviceName}
 * and connect it with {@link CmId.bringUp}.
 *
 * @example
 * ```ts
 * import { createCmChannel } from "rdmakit";
 *
 * using channel = createCmChannel();
 * const listener = channel.createId();
 * listener.bind({ family: "ipv4", hostname: "0.0.0.0", port: 7471 });
 * listener.listen();
 * using asker = (await listener.nextEvent()).id;
 * asker.reject({ privateData: new TextEncoder().encode("busy") });
 * ```
 */
export class CmId extends Resource {
  /** The port space that it was made in. */
  readonly portSpace: PortSpace;
  /** @internal Whether its handshake was ever completed. */
  established = false;
  readonly #native: Instance<typeof rdma_cm_id>;
  readonly #events = new EventQueue((waiting) => this.#channel.countWaiter(waiting));
  readonly #memberships: Memberships;
  #channel: CmChannel;
  #state: IdState;
  #backlog = 1024;
  #owned = true;

  /** @internal */
  constructor(channel: CmChannel, handle: number, origin: { portSpace: PortSpace; state: IdState }) {
    super("connection manager id", handle, [channel]);
    this.portSpace = origin.portSpace;
    this.#native = rdma_cm_id.at(handle);
    this.#memberships = new Memberships(handle, origin.portSpace, this.#events);
    this.#channel = channel;
    this.#state = origin.state;
    channel.register(handle, this);
    this.#noteDevice();
  }

  /** The channel that carries its events. */
  get channel(): CmChannel {
    return this.#channel;
  }

  /** The device, once an address has tied the id to one. A wildcard does not. */
  get deviceName(): string | undefined {
    return this.#device()?.name;
  }

  /** The port of that device, from 1. */
  get portNumber(): number | undefined {
    return this.#device() && this.#native.port_num;
  }

  /** How that device makes connections. */
  get transport(): CmTransport | undefined {
    const device = this.#device();
    return device && (device.transport_type === IBV_TRANSPORT_IWARP ? "iwarp" : "infiniband");
  }

  /** How much private data fits. Before the id has a device, the limits that hold on any. */
  get privateDataLimits(): PrivateDataLimits {
    return privateDataLimits(this.transport ?? "infiniband", this.portSpace);
  }

  /** The local address, once there is one: `rdma_get_local_addr`. */
  get localAddr(): Address | undefined {
    this.assertOpen();
    return decodeAddress(this.#native.route.addr.src_storage.bytes);
  }

  /** The peer's address, once there is one: `rdma_get_peer_addr`. */
  get remoteAddr(): Address | undefined {
    this.assertOpen();
    return decodeAddress(this.#native.route.addr.dst_storage.bytes);
  }

  /** A copy of what is known about the route to the peer. */
  get route(): CmRoute {
    this.assertOpen();
    return readRoute(this.#native.route);
  }

  /** Sets options: `rdma_set_option`. */
  setOptions(options: CmOptions): void {
    this.assertOpen();
    for (const { name, level, option, value, refusal } of encodeOptions(options)) {
      const handle = this.#ready(name === "path" ? "setPath" : "use");
      const result = c.rdma_set_option(handle, level, option, value, value.length);
      check(result, { operation: "rdma_set_option", action: `set ${name}`, causes: { EINVAL: refusal } });
    }
  }

  /** Takes a local address and port, and with them a device unless it is a wildcard: `rdma_bind_addr`. */
  bind(address: Address): void {
    const result = c.rdma_bind_addr(this.#ready("bind"), encodeAddress(address, this.portSpace));
    if (result !== 0) throw bindError(this.#bindErrno(errno(), address), address);
    this.#state = "bound";
    if (this.#noteDevice() || isWildcard(address) || isLoopback(address) || !someGuidIsMissing()) return;
    throw noGuidError({ operation: "rdma_bind_addr", action: `bind ${formatAddress(address)}` });
  }

  /**
   * Takes connection requests, as `"CONNECT_REQUEST"` events: `rdma_listen`. Those beyond `backlog` (1024) that
   * nobody has taken are rejected.
   */
  listen(options: { backlog?: number } = {}): void {
    const { backlog } = readOptions("listen", { backlog: optional(integer(1, INT_MAX), 1024) }, options);
    if (c.rdma_listen(this.#ready("listen"), backlog) !== 0) throw listenError(errno(), this.localAddr);
    this.#backlog = backlog;
    this.#state = "listening";
  }

  /** Finds the local device that leads to an address, starting `from` a local one if given: `rdma_resolve_addr`. */
  async resolveAddress(to: Address, options: CmResolveOptions & { from?: Address } = {}): Promise<void> {
    const shape = { ...RESOLVE, from: unchecked<Address | undefined>() };
    const { from, timeout, signal } = readOptions("resolveAddress", shape, options);
    const handle = this.#ready("resolveAddress");
    const destination = encodeAddress(to, this.portSpace);
    checkSignal(signal);
    const family = (from ?? this.localAddr ?? to).family;
    if (family !== to.family) {
      throw new TypeError(`Cannot reach an "${to.family}" address from an "${family}" one`);
    }
    // Binding apart tells a fault of the local address from one of the remote.
    if (from !== undefined) this.bind(from);
    guardResolving(this, to);
    if (c.rdma_resolve_addr(handle, null, destination, timeout) !== 0) {
      const failure = { operation: "rdma_resolve_addr", action: `reach ${formatAddress(to)}` };
      throw commandError(resolveErrno(errno(), to), { ...failure, causes: resolveCauses(to) });
    }
    this.#state = "resolvingAddress";
    const event = await this.#events.expect(({ event }) => /^ADDR_(RESOLVED|ERROR)/.test(event.type), signal);
    if (event.type !== "ADDR_RESOLVED") throw eventError(event, to);
  }

  /** Finds the path to the resolved address: `rdma_resolve_route`. */
  async resolveRoute(options: CmResolveOptions = {}): Promise<void> {
    const { timeout, signal } = readOptions("resolveRoute", RESOLVE, options);
    const handle = this.#ready("resolveRoute");
    const to = this.remoteAddr;
    checkSignal(signal);
    if (c.rdma_resolve_route(handle, timeout) !== 0) {
      const failure = { operation: "rdma_resolve_route", action: `reach ${this.#peer(to)}` };
      throw commandError(errno(), { ...failure, causes: resolveCauses(to) });
    }
    this.#state = "resolvingRoute";
    const event = await this.#events.expect(({ event }) => event.type.startsWith("ROUTE_"), signal);
    if (event.type !== "ROUTE_RESOLVED") throw eventError(event, to);
  }

  /**
   * Makes an RC queue pair ready for the peer. It comes before `accept` on a server and `establish` on a client. A
   * request with a larger MTU than the port's is rejected, and this throws `EMSGSIZE`.
   */
  bringUp(qp: QueuePair, options: CmBringUpOptions = {}): void {
    this.#ready("bringUp");
    bringUp(this, qp, { given: options, serving: this.#state === "requested" });
  }

  /**
   * The attributes that take a queue pair of `rdmakit/ffi` to a state: `rdma_init_qp_attr`. For a reliable connection
   * `"rtr"` and `"rts"` need the peer's request or response, and only from then on does `"init"` allow remote access.
   */
  initialAttributes(state: "init" | "rtr" | "rts"): CmQueuePairAttributes {
    const target = checkChoice("state", state, STATES);
    const datagrams = carriesDatagrams(this.portSpace);
    this.#ready(state === "init" || datagrams ? "use" : "initialAttributes");
    const result = queryAttributes(this.#onDevice(), target, datagrams);
    if (result !== undefined) return result;
    throw this.#handshakeError("rdma_init_qp_attr", "prepare a queue pair for");
  }

  /**
   * Sends a connection request: `rdma_connect`. The answer is an event: `"CONNECT_RESPONSE"` (`"ESTABLISHED"` on
   * iWARP and for a datagram lookup), `"REJECTED"` or `"UNREACHABLE"`. A silent peer can take over a minute.
   * Soft-iWARP waits for TCP's handshake in this call, and throws `ECONNREFUSED` if nobody listens.
   */
  connect(options: CmConnectParameters = {}): void {
    const handle = this.#ready("connect");
    const qpNumber = carriesDatagrams(this.portSpace)
      ? optional(PARAMETERS.qpNumber, 0)
      : PARAMETERS.qpNumber;
    const header = unchecked<ConnectHeader | undefined>();
    const parameters = readOptions("connect", { ...PARAMETERS, qpNumber, header }, options);
    const data = [checkPrivateData(parameters.privateData, "connect", this.privateDataLimits)];
    const [from, to] = [this.localAddr!, this.remoteAddr!];
    if (to.family === "ib") {
      const own = {
        family: to.family,
        source: from.hostname,
        sourcePort: from.port,
        destination: to.hostname,
      };
      data.unshift(encodeConnectHeader(parameters.header ?? own));
    }
    check(c.rdma_connect(handle, encodeParameters(parameters, data)), {
      operation: "rdma_connect",
      action: `connect to ${formatAddress(to)}`,
      causes: { EINVAL: DEPTHS, ECONNREFUSED: REFUSED_ON_IWARP },
    });
    this.#state = "connecting";
  }

  /** Completes the handshake after `"CONNECT_RESPONSE"`, once your queue pair is ready: `rdma_establish`. */
  establish(): void {
    if (c.rdma_establish(this.#ready("establish")) !== 0) {
      throw this.#handshakeError("rdma_establish", "connect to");
    }
    this.#state = "connected";
    this.established = true;
  }

  /** Accepts the request that made this id: `rdma_accept`. On a reliable connection `"ESTABLISHED"` follows. */
  accept(options: CmAcceptParameters): void {
    const handle = this.#ready("accept");
    const parameters = readOptions("accept", PARAMETERS, options);
    const data = checkPrivateData(parameters.privateData, "accept", this.privateDataLimits);
    if (c.rdma_accept(handle, encodeParameters(parameters, [data])) !== 0) {
      const depths = options.responderResources !== undefined || options.initiatorDepth !== undefined;
      throw this.#handshakeError("rdma_accept", "accept", depths ? `, or ${DEPTHS}` : "");
    }
    this.#state = "connected";
  }

  /** Turns down a request or a response: `rdma_reject`. The id must still be closed. */
  reject(options: { privateData?: ArrayBufferView | ArrayBuffer } = {}): void {
    const handle = this.#ready("reject");
    const { privateData } = readOptions("reject", { privateData: unchecked() }, options);
    const data = checkPrivateData(privateData, "reject", this.privateDataLimits);
    // EINVAL means that the peer has given up already, which comes to the same.
    if (c.rdma_reject(handle, data, data.length) !== 0 && errno() !== Errno.EINVAL) {
      throw commandError(errno(), { operation: "rdma_reject", action: `reject ${this.#peer()}` });
    }
    this.#state = "ended";
  }

  /** Says that data came before `"ESTABLISHED"`, in case the handshake's last message was lost: `rdma_notify`. */
  notify(): void {
    if (c.rdma_notify(this.#ready("notify"), IBV_EVENT_COMM_EST) === 0 || errno() === Errno.EISCONN) return;
    throw this.#handshakeError("rdma_notify", "connect to");
  }

  /**
   * Ends the connection, or answers the peer's `"DISCONNECTED"`: `rdma_disconnect`. Both sides get that event. It
   * leaves your queue pair as it is. Once the connection or the device is gone, it does nothing.
   */
  disconnect(): void {
    this.assertOpen();
    if (this.#state === "removed" || this.#state === "ended") return;
    if (c.rdma_disconnect(this.#ready("disconnect")) === 0 || errno() === Errno.EINVAL) return;
    throw commandError(errno(), { operation: "rdma_disconnect", action: `disconnect from ${this.#peer()}` });
  }

  /**
   * Joins a multicast group on a datagram id that has a device: `rdma_join_multicast_ex`. To receive, attach your
   * queue pair to the result's GID and LID.
   */
  async joinMulticast(address: Address, options: CmJoinOptions = {}): Promise<CmDatagramParameters> {
    this.#ready("joinMulticast");
    if (!carriesDatagrams(this.portSpace)) {
      throw new TypeError('Multicast needs the port space "udp" or "ipoib"');
    }
    this.#onDevice();
    const settings = readOptions("joinMulticast", { sendOnly: optional(boolean), signal: SIGNAL }, options);
    checkSignal(settings.signal);
    return await this.#memberships.join(address, settings);
  }

  /** Leaves a group: `rdma_leave_multicast`. Detach your queue pair from it first. */
  leaveMulticast(address: Address): void {
    this.#ready("use");
    this.#memberships.leave(address);
  }

  /** Moves the id, with its events and waits, to another channel, which then owns it: `rdma_migrate_id`. */
  migrate(channel: CmChannel): void {
    checkInstance<CmChannel>("channel", channel, CmChannel);
    // The kernel would move a waiting request's event but leave its new id behind.
    if (this.#state === "listening") this.#channel.fetch(Infinity);
    const handle = this.#ready("use");
    if (channel === this.#channel) return;
    check(c.rdma_migrate_id(handle, channel.handle), {
      operation: "rdma_migrate_id",
      action: "migrate an id",
    });
    if (this.#events.waiting) {
      this.#channel.countWaiter(false);
      channel.countWaiter(true);
    }
    this.#channel.register(handle, undefined);
    channel.register(handle, this);
    this.#channel = channel;
    this.moveTo([channel]);
    // The kernel moves the queued events without waking those who poll the new channel.
    queueMicrotask(() => channel.fetch(Infinity));
  }

  /** The next event that no other call took as its answer. An abort loses none. Closing the id rejects it. */
  async nextEvent(options: { signal?: AbortSignal } = {}): Promise<CmEvent> {
    this.assertOpen();
    checkSignal(options.signal);
    return await this.#events.next(options.signal);
  }

  /** The events one by one, until the id is closed. */
  async *events(options: { signal?: AbortSignal } = {}): AsyncGenerator<CmEvent, void, undefined> {
    this.assertOpen();
    while (this.isOpen) {
      const event = await this.nextEvent(options).catch((error) => {
        if (this.isOpen) throw error;
      });
      if (event !== undefined) yield event;
    }
  }

  /** @internal Hands over each event at once, beginning with those queued. Undefined goes back to queueing. */
  observe(listener: ((event: CmEvent) => void) | undefined, onFailure?: (error: Error) => void): void {
    this.assertOpen();
    this.#events.observe(listener && { listener, onFailure });
  }

  /** @internal Says whether the observer keeps the process alive. */
  setRef(referenced: boolean): void {
    if (this.isOpen) this.#events.setRef(referenced);
  }

  /** @internal */
  deliver(delivery: Delivery): void {
    const { type, id } = delivery.event;
    this.#state = stateAfter(this.#state, type);
    this.established ||= type === "ESTABLISHED";
    if (type === "ADDR_RESOLVED") this.#noteDevice();
    const homeless = type === "CONNECT_REQUEST" && id.deviceName === undefined;
    if (homeless) {
      warnOnce(
        "RDMAKIT_NO_GUID",
        noGuidError({ operation: "rdma_accept", action: `accept ${id.#peer()}` }).message,
      );
    }
    // The kernel's backlog counts only the requests that have not been fetched.
    if (homeless || (type === "CONNECT_REQUEST" && this.#events.queued >= this.#backlog)) id.close();
    else this.#events.deliver(delivery);
  }

  /** @internal Closes this object and leaves the native id as it is, for another thread. */
  disown(): number {
    const { handle } = this;
    this.#owned = false;
    this.close();
    return handle;
  }

  /** @internal */
  fail(error: Error): void {
    this.#events.fail(error);
  }

  /** @internal */
  protected release(handle: number): void {
    const unclaimed = this.#events.close(() =>
      new RdmaError("Cannot wait for an event: the id was closed", {
        code: "ECANCELED",
        operation: "rdma_get_cm_event",
      })
    );
    this.#memberships.leaveAll();
    this.#channel.register(handle, undefined);
    // The kernel rejects a request, or disconnects, when its id is destroyed.
    const failure = !this.#owned || c.rdma_destroy_id(handle) === 0 ? 0 : errno();
    for (const { id } of unclaimed) id.close();
    if (failure !== 0) throw commandError(failure, { operation: "rdma_destroy_id", action: "close an id" });
  }

  #device(): Instance<typeof ibv_device> | undefined {
    this.assertOpen();
    const { verbs } = this.#native;
    return verbs === 0 ? undefined : ibv_device.at(ibv_context.at(verbs).device);
  }

  /** Whether it has a device, which librdmacm then holds open. */
  #noteDevice(): boolean {
    const name = this.deviceName;
    if (name !== undefined) heldDevices.add(name);
    return name !== undefined;
  }

  /** The handle, if the id can take this command. librdmacm crashes on several that come out of turn. */
  #ready(command: Parameters<typeof checkState>[0]): number {
    const { handle } = this;
    if (this.#state === "removed") throw removalError({ operation: command, action: "use this id" });
    checkState(command, this.#state);
    return handle;
  }

  /** The kernel has one errno for an address that is not ours and for a port that a wildcard holds. */
  #bindErrno(value: number, address: Address): number {
    if (value !== Errno.EADDRNOTAVAIL || address.family === "ib") return value;
    using probe = this.#channel.createId({ portSpace: this.portSpace });
    const ours = c.rdma_bind_addr(probe.handle, encodeAddress({ ...address, port: 0 }, this.portSpace)) === 0;
    return ours ? Errno.EADDRINUSE : value;
  }

  #onDevice(): number {
    if (this.#device() !== undefined) return this.handle;
    throw new TypeError("This id has no device yet. Resolve an address, or bind one that is not a wildcard");
  }

  #peer(address = this.remoteAddr): string {
    return address === undefined ? "the peer" : formatAddress(address);
  }

  /** Since the state was right, EINVAL means that the kernel has seen the handshake end. */
  #handshakeError(operation: string, verb: string, alternative = ""): RdmaError {
    const value = errno() === Errno.EINVAL ? Errno.ECONNABORTED : errno();
    const causes = { ECONNABORTED: `the peer has given up${alternative}` };
    return commandError(value, { operation, action: `${verb} ${this.#peer()}`, causes });
  }
}

function check(result: number, failure: Failure): void {
  if (result !== 0) throw commandError(errno(), failure);
}
