// Memory that is registered with several cards.
import { describe } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import { boolean, optional } from "../../util/options.ts";
import {
  type Access,
  type Dmabuf,
  Memory,
  type MemoryRegion,
  openDevice,
  type ProtectionDomain,
} from "../../verbs/mod.ts";

/** Memory that other native code owns and keeps valid, such as a GPU's. */
export interface ForeignMemory {
  /** The address of its first byte. */
  address: number;
  /** Its length in bytes. */
  length: number;
}

/** What can be published or registered. The processor never touches the last two kinds. */
export type MemorySource = Memory | ArrayBufferLike | ArrayBufferView | Dmabuf | ForeignMemory;

/** @internal The options that publishing and registering have in common. */
export const MEMORY = { onDemand: optional(boolean), relaxedOrdering: optional(boolean) };

/** @internal One protection domain on each card, opened at its first use. */
export class Cards {
  readonly #domains = new Map<string, ProtectionDomain>();

  get domains(): ProtectionDomain[] {
    return [...this.#domains.keys()].flatMap((name) => this.#living(name) ?? []);
  }

  domain(name: string): ProtectionDomain {
    const known = this.#living(name);
    if (known !== undefined) return known;
    const device = openDevice(name);
    try {
      const pd = device.createProtectionDomain();
      this.#domains.set(name, pd);
      return pd;
    } catch (error) {
      device.close();
      throw error;
    }
  }

  close(): void {
    for (const pd of this.#domains.values()) pd.device.close();
    this.#domains.clear();
  }

  /** Forgets a card that was removed, since another may have taken its name. */
  #living(name: string): ProtectionDomain | undefined {
    const pd = this.#domains.get(name);
    try {
      pd?.device.pkey(0, 1);
      return pd;
    } catch (error) {
      if (!(error instanceof RdmaError)) throw error;
      if (error.code !== "EIO" && error.code !== "ENODEV") return pd;
      this.#domains.delete(name);
      pd?.device.close();
      return undefined;
    }
  }
}

function register(pd: ProtectionDomain, source: MemorySource, access: Access): MemoryRegion {
  if (typeof source !== "object" || source === null) {
    const kinds = "a Memory, a buffer, a view, { fd, length } or { address, length }";
    throw new TypeError(`memory must be ${kinds}, not ${describe(source)}`);
  }
  if (source instanceof Memory) return pd.register(source, access);
  if ("fd" in source) return pd.registerDmabuf(source, access);
  if ("address" in source) return pd.registerAddress(source.address, source.length, access);
  return pd.register(source, access);
}

/** @internal The regions of one piece of memory: on the cards that are known now, and on later ones when asked. */
export class Registration {
  readonly length: number;
  readonly #source: MemorySource;
  readonly #access: Access;
  readonly #regions = new Map<ProtectionDomain, MemoryRegion>();

  constructor(source: MemorySource, domains: ProtectionDomain[], access: Access) {
    if (domains.length === 0) {
      throw new RdmaError('Cannot register memory: no card has an address. Run "rdmakit doctor"', {
        code: "ENODEV",
        operation: "ibv_reg_mr",
      });
    }
    this.#source = source;
    this.#access = access;
    try {
      this.length = domains.map((pd) => this.on(pd))[0].length;
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Its remote keys, each with its card's name. */
  get keys(): string[] {
    return [...this.#regions].map(([pd, region]) => `${pd.device.name} ${region.rkey}`);
  }

  /** A region that is open, if there is one. */
  get any(): MemoryRegion | undefined {
    return this.#regions.values().find((region) => region.isOpen);
  }

  /** It throws a TypeError if the memory has been closed. */
  on(pd: ProtectionDomain): MemoryRegion {
    const known = this.#regions.get(pd);
    if (known?.isOpen) return known;
    const region = register(pd, this.#source, this.#access);
    this.#regions.set(pd, region);
    return region;
  }

  close(): void {
    for (const region of this.#regions.values()) region.close();
    this.#regions.clear();
  }
}
