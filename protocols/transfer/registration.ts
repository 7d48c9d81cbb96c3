// Memory that is registered with several cards.
import { describe } from "../../util/check.ts";
import { RdmaError, toFailure } from "../../util/error.ts";
import { warnOnce } from "../../util/warning.ts";
import {
  type Access,
  type Dmabuf,
  Memory,
  type MemoryRegion,
  type ProtectionDomain,
  type RemoteRegion,
} from "../../verbs/mod.ts";
import { HostBytes } from "../kit/host-bytes.ts";
import { checkDevices, leftOut } from "./cards.ts";
import { transferError } from "./format.ts";

/** Memory that other native code owns and keeps valid, such as a GPU's. */
export interface ForeignMemory {
  /** The address of its first byte. */
  address: number;
  /** Its length in bytes. */
  length: number;
}

/** What can be published or registered. The processor never touches the last two kinds. */
export type MemorySource = Memory | ArrayBufferLike | ArrayBufferView | Dmabuf | ForeignMemory;

/** What publishing and registering have in common. */
export interface PlacementOptions extends Pick<Access, "onDemand" | "relaxedOrdering"> {
  /** Only these cards pin and carry this memory, such as those next to its GPU. */
  devices?: readonly string[];
}

function isForeign(source: MemorySource): source is Dmabuf | ForeignMemory {
  return !(source instanceof Memory) && ("fd" in source || "address" in source);
}

function register(pd: ProtectionDomain, source: MemorySource, access: Access): MemoryRegion {
  if (isForeign(source)) {
    return "fd" in source
      ? pd.registerDmabuf(source, access)
      : pd.registerAddress(source.address, source.length, access);
  }
  // Where a card takes no writes, the server copies them.
  return pd.register(source, pd.device.capabilities.writes ? access : { ...access, remoteWrite: false });
}

/** @internal The regions of one piece of memory: on the cards that it is pinned on, and on later ones when asked. */
export class Registration {
  readonly length: number;
  /** Undefined for foreign memory. */
  readonly bytes: HostBytes | undefined;
  readonly #source: MemorySource;
  readonly #access: Access;
  readonly #devices: readonly string[] | undefined;
  readonly #regions = new Map<ProtectionDomain, MemoryRegion>();
  readonly #refusals = new Map<ProtectionDomain, Error>();

  constructor(source: MemorySource, { devices, ...access }: Access & PlacementOptions) {
    if (typeof source !== "object" || source === null) {
      const kinds = "a Memory, a buffer, a view, { fd, length } or { address, length }";
      throw new TypeError(`memory must be ${kinds}, not ${describe(source)}`);
    }
    this.bytes = isForeign(source) ? undefined : new HostBytes(source);
    this.length = (this.bytes ?? source as ForeignMemory).length;
    this.#source = source;
    this.#access = access;
    this.#devices = devices;
  }

  get takesWrites(): boolean {
    return this.#access.remoteWrite === true;
  }

  /** Its remote keys, each with its card's name. */
  get keys(): string[] {
    return [...this.#regions].map(([pd, region]) => `${pd.device.name} ${region.rkey}`);
  }

  /** Registers it in each domain that takes it. It throws if none does. */
  pin(domains: ProtectionDomain[]): this {
    checkDevices(this.#devices);
    const wanted = domains.filter(({ device }) => this.#devices?.includes(device.name) ?? true);
    this.forgetRefusals();
    if (wanted.filter((pd) => !(this.on(pd) instanceof Error)).length === 0) {
      const which = this.#devices === undefined ? "no card" : `none of ${this.#devices.join(", ")}`;
      const message = `Cannot register memory: ${which} can be a rail. Run "rdmakit doctor"`;
      throw this.#refusals.get(wanted[0]) ??
        new RdmaError(message, { code: "ENODEV", operation: "ibv_reg_mr" });
    }
    for (const [{ device }, error] of this.#refusals) {
      const message = `${device.name} will not carry some memory that other cards do. ${error.message}`;
      warnOnce("RDMAKIT_CARD_REFUSES", message, `${device.name} refuses ${toFailure(error).code}`);
    }
    return this;
  }

  /** Its region there, or why that card does not take it. It throws a TypeError if the memory has been closed. */
  on(pd: ProtectionDomain): MemoryRegion | Error {
    const known = this.#regions.get(pd);
    if (known?.isOpen) return known;
    if (this.#refusals.has(pd)) return this.#refusals.get(pd) as Error;
    try {
      if (this.#devices?.includes(pd.device.name) === false) {
        throw leftOut(pd.device.name, "the memory's devices");
      }
      const region = register(pd, this.#source, this.#access);
      this.#regions.set(pd, region);
      return region;
    } catch (error) {
      if (error instanceof TypeError) throw error;
      this.#refusals.set(pd, error as Error);
      return error as Error;
    }
  }

  /** The key for a client whose rail is in this domain. */
  keyOn(pd: ProtectionDomain): RemoteRegion {
    this.forgetRefusals();
    const region = this.on(pd);
    if (region instanceof Error) throw toFailure(region);
    return region.remote;
  }

  /** Its bytes, or why only a card can move them. It throws a TypeError if the memory has been closed. */
  forProcessor(isTarget: boolean): HostBytes | RdmaError {
    if (isTarget && !this.#access.localWrite) {
      throw new TypeError("A read cannot land in memory that was registered with { localWrite: false }");
    }
    this.bytes?.assertOpen();
    const message =
      "Foreign memory has no bytes in JavaScript, so only RDMA can move it. Copy it to a buffer";
    return this.bytes ?? transferError("EOPNOTSUPP", message);
  }

  /** In place of `pin`, where there is only TCP. */
  requireBytes(): this {
    const bytes = this.forProcessor(false);
    if (bytes instanceof Error) throw bytes;
    return this;
  }

  /** A card that lacked locked memory may have some later. */
  forgetRefusals(): void {
    this.#refusals.clear();
  }

  /** Takes it out of these domains, or all. */
  unpin(domains: Iterable<ProtectionDomain> = this.#regions.keys()): void {
    for (const pd of domains) {
      this.#regions.get(pd)?.close();
      this.#regions.delete(pd);
      this.#refusals.delete(pd);
    }
  }
}
