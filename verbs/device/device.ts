import * as c from "../../ffi/mod.ts";
import { checkResult } from "../../ffi/runtime/errno.ts";
import { type CallSites, callSitesOf } from "../../ffi/verbs/data-path.ts";
import type { SrdAttributes } from "../../ffi/verbs/efa.ts";
import type { WaitOptions } from "../../util/abort.ts";
import { checkInteger, checkLimit, describe } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import { readOptions } from "../../util/options.ts";
import { CompletionQueue } from "../completion/completion-queue.ts";
import type { CompletionQueueOptions } from "../completion/creation.ts";
import { ProtectionDomain } from "../memory/protection-domain.ts";
import { Resource } from "../resource.ts";
import { AsyncEvents, type DeviceEvent } from "./async-events.ts";
import {
  type DeviceCapabilities,
  type DeviceHardware,
  type DeviceLimits,
  queryDevice,
} from "./attributes.ts";
import { chooseGid, GID, type Gid, type GidTable, queryGid, queryGids } from "./gid.ts";
import { type DeviceInfo, listDevices, missingDevice, openContext } from "./list.ts";
import { type Port, queryPort } from "./port.ts";
import type { Quirks } from "./quirks.ts";

/** Which of a device's addresses to use. Whatever is left out is chosen. */
export interface GidOptions {
  /** The port. The default is the first active one. */
  port?: number;
  /** The slot in the port's GID table. */
  gidIndex?: number;
  /** The address family that the choice prefers. The default is IPv4. */
  family?: "ipv4" | "ipv6";
}

/** Holds the open devices, and through them every buffer that native code knows about. */
const open = new Set<Device>();

/**
 * An open RDMA card (`ibv_context`). All other verbs resources descend from one.
 *
 * @example
 * ```ts
 * import { openDevice } from "rdmakit";
 *
 * using device = openDevice("mlx5_0"); // Closing it closes the three below.
 * const pd = device.createProtectionDomain();
 * const cq = device.createCompletionQueue();
 * const qp = pd.createQueuePair({ cq });
 * ```
 */
export class Device extends Resource implements DeviceInfo {
  /** The kernel's name for it, such as `"mlx5_0"`. */
  readonly name: string;
  /** Its node GUID. */
  readonly guid: string;
  /** The transport it speaks. */
  readonly transport: DeviceInfo["transport"];
  /** The most that it allows of each thing. */
  readonly limits: DeviceLimits;
  /** What it can do. */
  readonly capabilities: DeviceCapabilities;
  /** Who made it. */
  readonly hardware: DeviceHardware;
  /** Whether post and poll run at the runtime's full speed. On Deno that needs /proc and glibc 2.28. */
  readonly fastCalls: boolean;
  /** @internal */
  readonly callSites: CallSites;
  /** @internal */
  readonly asyncEvents: AsyncEvents;
  /** @internal */
  readonly quirks: Readonly<Partial<Quirks>>;
  /** @internal */
  readonly srd: SrdAttributes | undefined;
  readonly #portCount: number;
  /** From each port's first query, since on a card every query is a command to the firmware. */
  readonly #gidTables = new Map<number, GidTable>();
  /** A completion queue that is never used, or 0. See the quirk `refusesOneOffset`. */
  #filler = 0;

  /** @internal */
  constructor(name: string) {
    const { context, info } = openContext(name);
    super("device", context, []);
    try {
      const attributes = queryDevice(context, info);
      this.limits = attributes.limits;
      this.capabilities = attributes.capabilities;
      this.hardware = attributes.hardware;
      this.quirks = attributes.quirks;
      this.srd = attributes.srd;
      this.#portCount = attributes.portCount;
      this.callSites = callSitesOf(context);
      this.asyncEvents = new AsyncEvents(context, name);
    } catch (error) {
      c.ibv_close_device(context);
      throw error;
    }
    this.name = name;
    this.guid = info.guid;
    this.transport = info.transport;
    this.fastCalls = this.callSites.fast;
    open.add(this);
  }

  /** The present state of every port. */
  ports(): Port[] {
    return Array.from({ length: this.#portCount }, (_, i) => this.port(i + 1));
  }

  /** The present state of one port (`ibv_query_port`). The default is the first active one, or else port 1. */
  port(number?: number): Port {
    if (number !== undefined) {
      const port = queryPort(this.handle, this.checkLimit("port", number, 1, this.#portCount));
      this.#gidTables.set(number, port);
      return port;
    }
    const ports = this.ports();
    return ports.find((port) => port.state === "active") ?? ports[0];
  }

  /** The GIDs of a port, without the empty slots (`ibv_query_gid_table`). */
  gids(port?: number): Gid[] {
    const table = this.#gidTable(port);
    let slots = 0;
    for (let number = 1; number <= this.#portCount; number++) slots += this.#gidTable(number).gidSlots;
    return queryGids(this.handle, table, slots);
  }

  /**
   * The GID that a queue pair with these options uses. It prefers one of this network namespace, then of the wanted
   * family, then not link-local, then RoCE v2.
   */
  gid(options: GidOptions = {}): Gid {
    const { port: number, gidIndex, family = "ipv4" } = readOptions("gid", GID, options);
    const port = this.#gidTable(number);
    const gid = gidIndex === undefined
      ? chooseGid(this.gids(port.number), family)
      : queryGid(this.handle, port, this.checkLimit("gidIndex", gidIndex, 0, port.gidSlots - 1));
    if (gid !== undefined) return gid;
    const used = this.gids(port.number).map(({ index }) => index);
    const cause = used.length === 0
      ? "it has none. Bring its network interface up and give that an IP address"
      : `slot ${gidIndex} is empty. The slots in use are ${used.join(", ")}`;
    throw new RdmaError(`Cannot choose a GID of ${this.name} port ${port.number}: ${cause}`, {
      code: "EADDRNOTAVAIL",
      operation: "ibv_query_gid_ex",
    });
  }

  /** The partition key in a slot of a port's table (`ibv_query_pkey`). */
  pkey(index: number, port?: number): number {
    const key = new DataView(new ArrayBuffer(2));
    const slot = checkInteger("index", index, 0, 0xffff);
    checkResult(c.ibv_query_pkey(this.handle, this.port(port).number, slot, key), {
      operation: "ibv_query_pkey",
      action: `read partition key ${index} of ${this.name}`,
    });
    return key.getUint16(0);
  }

  /** Makes a protection domain (`ibv_alloc_pd`). */
  createProtectionDomain(): ProtectionDomain {
    return new ProtectionDomain(this);
  }

  /** Makes a completion queue with a channel of its own (`ibv_create_cq`). */
  createCompletionQueue(options: CompletionQueueOptions = {}): CompletionQueue {
    // The kernel maps a queue at the lowest free offset, so a first one of 1 MiB keeps all others off the bad one.
    if (this.quirks.refusesOneOffset) this.#filler ||= c.ibv_create_cq(this.handle, 32768, null, 0, 0);
    return new CompletionQueue(this, options);
  }

  /**
   * The device's asynchronous events from now on (`ibv_get_async_event`), until it closes or fails.
   * An iterator that is not being read keeps the first 4,096.
   */
  events(options: WaitOptions = {}): AsyncIterableIterator<DeviceEvent> {
    this.assertOpen();
    return this.asyncEvents.subscribe(options.signal);
  }

  /** @internal Checks a count against one of the device's limits. */
  checkLimit(name: string, value: unknown, min: number, max: number): number {
    return checkLimit(name, value, min, { max, device: this.name });
  }

  /** @internal Throws the named error for a feature that the device lacks. */
  require(capability: keyof DeviceCapabilities, feature: string, operation: string): void {
    if (this.capabilities[capability]) return;
    throw new RdmaError(
      `Cannot use ${feature}: ${this.name} does not support it. Check device.capabilities.${capability} first`,
      { code: "EOPNOTSUPP", operation },
    );
  }

  /** @internal */
  protected release(handle: number): void {
    this.asyncEvents.close();
    open.delete(this);
    if (this.#filler !== 0) c.ibv_destroy_cq(this.#filler);
    c.ibv_close_device(handle);
  }

  #gidTable(port: number | undefined): GidTable {
    return this.#gidTables.get(port ?? (this.#portCount === 1 ? 1 : NaN)) ?? this.port(port);
  }
}

/**
 * Opens a device by name (`ibv_open_device`), or else the first one that has an active port.
 *
 * @example
 * ```ts
 * import { openDevice } from "rdmakit";
 *
 * using device = openDevice();
 * console.log(device.name, device.port().state, device.gid());
 * ```
 */
export function openDevice(name?: string): Device {
  if (typeof name === "string") return new Device(name);
  if (name !== undefined) throw new TypeError(`name must be a string, not ${describe(name)}`);
  const names = listDevices().map((info) => info.name);
  if (names.length === 0) throw missingDevice(undefined, names);
  // A container often sees all of the host's cards but may open only its own.
  const refusals: unknown[] = [];
  for (const candidate of names) {
    let device: Device | undefined;
    try {
      device = new Device(candidate);
      if (device.port().state === "active") return device;
    } catch (error) {
      refusals.push(error);
    }
    device?.close();
  }
  if (refusals.length === names.length) throw refusals[0];
  throw new RdmaError(
    `Cannot choose a device: no port of ${names.join(", ")} is active. ` +
      "Check the cable, and the network interface (RoCE) or the subnet manager (InfiniBand)",
    { code: "ENETDOWN", operation: "ibv_query_port" },
  );
}
