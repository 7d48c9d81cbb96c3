// The cards that rails may use, and the protection domains on them.
import { describe } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import { boolean, type Check, list, optional, text } from "../../util/options.ts";
import {
  type DeviceInfo,
  type HostAddress,
  hostAddresses,
  listDevices,
  openDevice,
  type ProtectionDomain,
} from "../../verbs/mod.ts";
import { transferError } from "./format.ts";
import { byNumber } from "./routes.ts";

/** Listing the addresses opens every card, which a crowd of peers or clients should not each cause. */
const ADDRESSES_LAST_MS = 1000;
let addresses: HostAddress[] = [];
let listedAt = -Infinity;

/** @internal */
export function recentAddresses(): HostAddress[] {
  if (performance.now() - listedAt > ADDRESSES_LAST_MS || addresses.length === 0) {
    addresses = hostAddresses();
    listedAt = performance.now();
  }
  return addresses;
}

/** @internal The check of the option. Its names count only where cards are used. */
export const devices: Check<string[] | undefined> = optional((value, option) => {
  const names = list(text())(value, option);
  if (names.length === 0) throw new RangeError(`${option} must name at least one card`);
  return names;
});

/** Where they cannot be listed, connecting or listening says why. */
function hostCards(): DeviceInfo[] {
  try {
    return listDevices().sort((a, b) => byNumber(a.name, b.name));
  } catch {
    return [];
  }
}

/** @internal The options that leave cards out. */
export interface CardChoice {
  device?: string;
  devices?: readonly string[];
}

/** @internal */
export function mayUse(name: string, { device = name, devices }: CardChoice): boolean {
  return device === name && (devices?.includes(name) ?? true);
}

/** @internal The cards that may be used, if all are EFA. Their rails meet over TCP, for want of a connection manager. */
export function efaCards(choice: CardChoice, cards: Pick<Cards, "domain">): string[] {
  const usable = hostCards().filter(({ name }) => mayUse(name, choice));
  if (usable.length === 0 || usable.some(({ transport }) => transport !== "other")) return [];
  const { name, capabilities } = cards.domain(usable[0].name).device;
  if (capabilities.reads) return usable.map(({ name }) => name);
  const advice = 'Use a newer instance type, or give transport: "tcp" or "auto"';
  throw transferError("EOPNOTSUPP", `Transfers need reads, which ${name} lacks. ${advice}`);
}

/** @internal Cards are paired by it. */
export function efaPosition(device: string): number {
  return hostCards().filter(({ transport }) => transport === "other").findIndex(({ name }) =>
    name === device
  );
}

/** @internal A misspelt name would cost a rail without a word. */
export function checkDevices(names: readonly string[] | undefined): void {
  if (names === undefined) return;
  const known = hostCards().map(({ name }) => name);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown === undefined || known.length === 0) return;
  throw transferError(
    "ENODEV",
    `There is no card ${describe(unknown)}. This host has ${known.join(", ")}`,
  );
}

/** @internal The options that publishing and registering have in common. */
export const PLACEMENT = { devices, onDemand: optional(boolean), relaxedOrdering: optional(boolean) };

/** @internal */
export function leftOut(device: string, by: string): RdmaError {
  return transferError("EXDEV", `${device} is left out by ${by}`);
}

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

/** The domains that a thread's peers have in common, so that memory is pinned once. Nothing in them has remote access. */
const common = new Cards();
let peers = 0;

/** @internal The domains of one peer. Where memory must be writable to take a read, no two servers may share one. */
export class PeerCards {
  /** By the common domain of the same card. */
  readonly #domains = new Map<ProtectionDomain, ProtectionDomain>();

  constructor() {
    peers++;
  }

  get domains(): ProtectionDomain[] {
    return [...this.#domains.values()].filter(({ isOpen }) => isOpen);
  }

  get unshared(): ProtectionDomain[] {
    return [...this.#domains.values()].filter((pd) => !this.#domains.has(pd));
  }

  domain(name: string): ProtectionDomain {
    const pd = common.domain(name);
    if (!this.#domains.has(pd)) {
      this.#domains.set(
        pd,
        pd.device.capabilities.readTargetsAreWritable ? pd.device.createProtectionDomain() : pd,
      );
    }
    return this.#domains.get(pd) as ProtectionDomain;
  }

  close(): void {
    for (const pd of this.unshared) pd.close();
    if (--peers === 0) common.close();
  }
}
