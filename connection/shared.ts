// What all of a thread's connections have in common: one event channel, and one open context for each card.
import { type CmChannel, createCmChannel } from "../cm/channel.ts";
import { heldDevices, onRemoval } from "../cm/devices.ts";
import { runtime } from "../ffi/runtime/current.ts";
import { ignore } from "../util/waiter.ts";
import { Device } from "../verbs/device/device.ts";
import { closeAll, Dependant } from "../verbs/resource.ts";

function releaseSoon(): void {
  queueMicrotask(releaseShared);
}

/** A device that no single connection may close. It goes when the card does. */
class SharedDevice extends Device {
  override onEmpty = releaseSoon;

  override close(): void {}

  retire(): void {
    super.close();
  }
}

const devices = new Map<string, SharedDevice>();
const removed = new Set<SharedDevice>();
let channel: CmChannel | undefined;

/** @internal */
export function sharedChannel(): CmChannel {
  if (!channel?.isOpen) {
    channel = createCmChannel();
    channel.onEmpty = releaseSoon;
    onRemoval.add(noteRemovalOf);
    if (runtime().inWorker) process.on("exit", closeEverything);
    releaseSoon();
  }
  return channel;
}

/** @internal Keeps a Worker's channel and cards open until the result is closed. */
export function holdShared(): Disposable {
  return new Dependant([sharedChannel()], ignore);
}

/** Nothing else would end the connections of a Worker that exits or throws, and their peers would wait. */
function closeEverything(): void {
  const cards = [...removed, ...devices.values()].map((device) => ({ close: () => device.retire() }));
  closeAll([...cards, ...channel === undefined ? [] : [channel]]);
}

function noteRemovalOf(name: string): void {
  const device = devices.get(name);
  if (device !== undefined) noteRemoval(device);
}

/** @internal librdmacm has a context too, but Workers share that one and would take each other's events. */
export function sharedDevice(name: string): Device {
  const known = devices.get(name);
  known?.asyncEvents.check();
  if (known?.asyncEvents.failure !== undefined) noteRemoval(known);
  if (!devices.has(name)) devices.set(name, new SharedDevice(name));
  heldDevices.add(name);
  return devices.get(name) as Device;
}

/**
 * @internal Fails all that is on a card that is gone, and forgets the card so that another can take its name. The
 * kernel tells one id after another, and an end whose peer was told first would otherwise see a mere disconnect.
 */
export function noteRemoval(device: Device): void {
  const shared = devices.get(device.name);
  devices.delete(device.name);
  if (shared !== undefined) removed.add(shared);
  for (const context of [device, shared]) if (context?.isOpen) context.asyncEvents.declareDead();
  releaseSoon();
}

/** Closes what nothing uses any more, of a card that was removed or of a Worker, which may end at any time. */
function releaseShared(): void {
  const leaving = runtime().inWorker && channel?.hasChildren === false;
  for (const device of leaving ? [...removed, ...devices.values()] : removed) {
    if (device.hasChildren) continue;
    if (!removed.delete(device)) devices.delete(device.name);
    device.retire();
  }
  if (!leaving) return;
  channel?.close();
  process.off("exit", closeEverything);
}
