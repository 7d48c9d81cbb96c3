// What librdmacm gets wrong about devices: it crashes on one without a GUID, and holds on to one that is removed.
import { rdma_free_devices, rdma_get_devices } from "../ffi/cm/exported.ts";
import { Watch } from "../ffi/event-loop/watch.ts";
import { close } from "../ffi/libc/functions.ts";
import { sourceFor } from "../ffi/libc/interfaces.ts";
import { openUevents, takeUevents } from "../ffi/libc/uevents.ts";
import { runtime } from "../ffi/runtime/current.ts";
import { RdmaError } from "../util/error.ts";
import { type DeviceInfo, listDevices } from "../verbs/device/list.ts";
import {
  type Address,
  decodeAddress,
  encodeAddress,
  formatAddress,
  isLoopback,
  isWildcard,
} from "./address.ts";
import { commandError, noGuidError, resolveCauses } from "./errors.ts";
import type { CmId } from "./id.ts";

/** Listing the devices costs more than resolving an address, so a burst of connections does it once. */
const LIST_LIFETIME_MS = 1000;

/** @internal The devices that librdmacm, or a layer above, is known to hold open for good. */
export const heldDevices: Set<string> = new Set();
/** @internal Each hears the name of a held device that has gone. */
export const onRemoval: Set<(name: string) => void> = new Set();

let guids = { missing: false, allMissing: false, expires: -1 };
let uevents: { fd: number; watch: Watch } | undefined;
let channels = 0;

function presentDevices(): DeviceInfo[] | undefined {
  try {
    return listDevices();
  } catch (error) {
    if (error instanceof RdmaError) return undefined;
    throw error;
  }
}

/** @internal Whether any device has a node GUID of 0, as virtual functions often do. Its ids get no device. */
export function someGuidIsMissing(): boolean {
  const now = performance.now();
  const devices = guids.expires > now ? undefined : presentDevices();
  if (devices !== undefined) {
    const count = devices.filter(({ guid }) => /^[0:]+$/.test(guid)).length;
    guids = { missing: count > 0, allMissing: count === devices.length, expires: now + LIST_LIFETIME_MS };
  }
  return guids.missing;
}

/** @internal Throws if resolving would leave an id without a device, for librdmacm would then read through null. */
export function guardResolving(id: CmId, to: Address): void {
  if (id.deviceName !== undefined || !someGuidIsMissing()) return;
  const failure = { operation: "rdma_resolve_addr", action: `reach ${formatAddress(to)}` };
  const bound = id.localAddr;
  if (guids.allMissing || to.family === "ib" || (bound !== undefined && !isWildcard(bound))) {
    throw noGuidError(failure);
  }
  const route = sourceFor(encodeAddress(to));
  if (typeof route === "number") throw commandError(route, { ...failure, causes: resolveCauses(to) });
  const source = { ...decodeAddress(route) as Address, port: 0 };
  // For a loopback address the kernel picks any device.
  if (isLoopback(source)) throw noGuidError(failure);
  using probe = id.channel.createId({ portSpace: id.portSpace });
  probe.bind(source);
}

/**
 * @internal Has librdmacm let go of the devices that have gone, each as soon as its last id is closed. Until then the
 * kernel cannot finish removing a software device.
 */
export function releaseRemovedDevices(): void {
  const present = presentDevices()?.map(({ name }) => name);
  const gone = [...heldDevices].filter((name) => present?.includes(name) === false);
  if (gone.length === 0) return;
  for (const name of gone) {
    heldDevices.delete(name);
    onRemoval.forEach((listener) => listener(name));
  }
  // This is the one call that compares its list with the kernel's. It also opens every device that is left.
  const list = rdma_get_devices(null);
  if (list !== 0) rdma_free_devices(list);
  for (const name of present ?? []) heldDevices.add(name);
}

/**
 * @internal Counts a channel in or out. Only ids that are on a device hear of its removal, and librdmacm holds it
 * after they have closed, so the thread listens to the kernel itself. A Worker does so while it has a channel.
 */
export function countChannel(change: 1 | -1): void {
  channels += change;
  if (channels === 0 && runtime().inWorker && uevents !== undefined) {
    uevents.watch.close();
    close(uevents.fd);
    uevents = undefined;
  }
  const fd = change === 1 && uevents === undefined ? openUevents() : undefined;
  if (fd === undefined) return;
  const watch = new Watch(
    fd,
    () => takeUevents(fd, /^remove@.*\/infiniband_verbs\//) && releaseRemovedDevices(),
  );
  uevents = { fd, watch };
}
