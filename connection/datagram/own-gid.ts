import type { Address } from "../../cm/address.ts";
import { interfaceName } from "../../ffi/libc/system.ts";
import { RdmaError } from "../../util/error.ts";
import { unmapIpv4 } from "../../util/ip-text.ts";
import type { Device } from "../../verbs/device/device.ts";
import { rankGids } from "../../verbs/device/gid.ts";
import { addressRemoved } from "../network-change.ts";

/** Events wait for the event loop, so a send that comes after this long looks for them itself. */
const CHECK_MS = 10;

/** @internal The slots that hold a datagram socket's address on RoCE. An address that goes and returns gets others. */
export class OwnGid {
  readonly address: Address;
  readonly #device: Device;
  readonly #port: number;
  /** False on InfiniBand, where no GID is an IP address. */
  readonly #needed: boolean;
  #slots: number[];
  #changes: number;
  #nextCheck = 0;

  constructor(device: Device, port: number, address: Address) {
    this.address = address;
    this.#device = device;
    this.#port = port;
    this.#changes = device.asyncEvents.gidChanges;
    this.#slots = this.#find();
    this.#needed = this.#slots.length > 0;
    device.asyncEvents.listen();
  }

  /** The best slot, if there is one. */
  get index(): number | undefined {
    return this.#slots[0];
  }

  /** Catches up with the table, and says whether the address has left any slot. */
  update(): boolean {
    const { asyncEvents } = this.#device;
    const now = performance.now();
    const before = this.#slots;
    if (now >= this.#nextCheck) {
      this.#nextCheck = now + CHECK_MS;
      asyncEvents.check();
    }
    if (asyncEvents.gidChanges === this.#changes) return false;
    this.#changes = asyncEvents.gidChanges;
    this.#slots = this.#find();
    return before.some((slot) => !this.#slots.includes(slot));
  }

  /** The slot to send from, for a path that was made with `earlier`. It throws while the address is away. */
  replace(earlier: number | undefined): number | undefined {
    if (!this.#needed || this.#slots.includes(earlier as number)) return earlier;
    if (this.index !== undefined) return earlier === undefined ? undefined : this.index;
    const message = `Cannot send: ${addressRemoved(this.address)}. The socket sends again once it is back`;
    throw new RdmaError(message, { code: "EADDRNOTAVAIL", operation: "ibv_create_ah" });
  }

  #find(): number[] {
    const { hostname, scopeId } = this.address;
    const link = interfaceName(scopeId ?? 0);
    const own = this.#device.gids(this.#port)
      .filter((each) => unmapIpv4(each.gid) === hostname && each.interface === (link ?? each.interface));
    return rankGids(own, "ipv4").map(({ index }) => index);
  }
}
