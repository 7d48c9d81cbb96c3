// The doctor's checks of what an active InfiniBand port can still lack. A transfer to itself would pass without them.
import * as c from "../ffi/mod.ts";
import { RdmaError } from "../util/error.ts";
import { addressesOf } from "../verbs/device/addresses.ts";
import { openDevice } from "../verbs/device/device.ts";
import type { DeviceDescription, PortDescription } from "./devices.ts";
import { addAddress, type Finding, shellWord, warning } from "./finding.ts";
import { devicePath } from "./sysfs.ts";

const FULL_MEMBER = 0x8000;

/** Empty if the device no longer opens, which the transfer reports. */
function readPkeys(name: string, port: number): number[] {
  try {
    using device = openDevice(name);
    const key = new DataView(new ArrayBuffer(2));
    const keys: number[] = [];
    while (keys.length <= 0xffff && c.ibv_query_pkey(device.handle, port, keys.length, key) === 0) {
      keys.push(key.getUint16(0));
    }
    return keys;
  } catch (error) {
    if (error instanceof RdmaError) return [];
    throw error;
  }
}

function checkPartition(device: DeviceDescription, port: PortDescription, name: string): Finding[] {
  const keys = readPkeys(device.name, port.number);
  const hex = (key: number): string => `0x${key.toString(16)}`;
  if (keys.length === 0 || keys[0] > FULL_MEMBER) return [];
  // A full member of the same partition still reaches the peers that keep to slot 0.
  const same = keys.findIndex((key) => key > FULL_MEMBER && key === (keys[0] | FULL_MEMBER));
  const slot = same >= 0 ? same : keys.findIndex((key) => key > FULL_MEMBER);
  const advice = slot < 0
    ? "No slot is a full member: that is set in the subnet manager's partitions"
    : `Slot ${slot} (${hex(keys[slot])}) is a full member: ` +
      `give createQueuePair pkeyIndex: ${slot}, and the peer its slot for that partition`;
  const folder = shellWord(devicePath(device.name, "ports", port.number, "pkeys"));
  return [warning(
    "limited-partition",
    `Slot 0 of the partition keys of ${name} (${hex(keys[0])}) is not a full member, ` +
      `and two such ends cannot talk. Queue pairs that are connected by hand use it. ${advice}`,
    [{ command: `grep -v 0x0000 ${folder}/*`, note: "lists the slots" }],
  )];
}

function checkIpoib(port: PortDescription, name: string): Finding[] {
  if (addressesOf(port.gids).some(({ linkLocal }) => !linkLocal)) return [];
  return [warning(
    "no-ipoib",
    `${name} has no IPoIB interface with an address, so connect, listen and sockets cannot reach it by IP. ` +
      'Verbs work without one, and so do the connection manager\'s addresses of family "ib"',
    [
      ...port.interface === undefined ? [{ command: "modprobe ib_ipoib", note: "on the host" }] : [],
      addAddress(port.interface),
    ],
  )];
}

/** @internal `name` is the port in words. */
export function checkInfiniBand(device: DeviceDescription, port: PortDescription, name: string): Finding[] {
  return [...checkIpoib(port, name), ...checkPartition(device, port, name)];
}
