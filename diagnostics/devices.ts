import { RdmaError } from "../util/error.ts";
import { describe } from "../util/check.ts";
import { optional, readOptions, text } from "../util/options.ts";
import { openDevice } from "../verbs/device/device.ts";
import { type DeviceInfo, listDevices } from "../verbs/device/list.ts";
import { deviceNodeOf, diagnoseMissingDevice, kernelDevices, refusalOf } from "../verbs/device/diagnosis.ts";
import { chooseGid, type Gid } from "../verbs/device/gid.ts";
import type { Port } from "../verbs/device/port.ts";
import type { DeviceProblemId } from "./finding.ts";
import * as sysfs from "./sysfs.ts";

/** A port as {@link describeDevices} gives it. */
export interface PortDescription
  extends Pick<Port, "number" | "state" | "linkLayer" | "lid" | "gigabitsPerSecond"> {
  /** The payload bytes of one packet. Known only for a device that opens. */
  readonly mtu?: number;
  /** The largest MTU that it could have. Known only for a device that opens. */
  readonly maxMtu?: number;
  /** Its network interface, if it has one. */
  readonly interface?: string;
  /** The slots of its GID table that are in use. */
  readonly gids: readonly Gid[];
  /** The slot that a queue pair on this port uses unless it is told otherwise. */
  readonly defaultGidIndex?: number;
}

/** Why this process cannot open a device. */
export interface DeviceProblem {
  /** The id of the finding with which {@link diagnose} reports it. */
  readonly id: DeviceProblemId;
  /** The cause in words. */
  readonly message: string;
}

/** A device as {@link describeDevices} gives it. */
export interface DeviceDescription extends DeviceInfo {
  /** Whether `openDevice()` without a name opens this one. */
  readonly default: boolean;
  /** Why this process cannot open it. Undefined if it can. */
  readonly problem?: DeviceProblem;
  /** The file that programs open, such as `"/dev/infiniband/uverbs0"`. */
  readonly node?: string;
  /** The firmware's version. */
  readonly firmware?: string;
  /** The kernel driver of the card, such as `"mlx5_core"`. */
  readonly driver?: string;
  /** Its place on the PCI bus, such as `"0000:3b:00.0"`. */
  readonly pciAddress?: string;
  /** The NUMA node that it is attached to, if the host has any. */
  readonly numaNode?: number;
  /** Its ports. */
  readonly ports: readonly PortDescription[];
  /** The port that a queue pair on this device uses unless it is told otherwise. */
  readonly defaultPort?: number;
}

/** Options of {@link describeDevices} and {@link readCounters}. */
export interface DeviceFilter {
  /** Only this device. If there is none of that name, the error is `ENODEV`. */
  device?: string;
}

/** @internal */
export const FILTER = { device: optional(text()) };

/** @internal Throws unless `device` is left out or is among `names`. */
export function checkDeviceName(device: string | undefined, names: readonly string[]): void {
  if (device === undefined || names.includes(device)) return;
  const known = names.length === 0
    ? 'This host has none, and "rdmakit doctor" says why'
    : `This host has ${names.toSorted(sysfs.compareNames).join(", ")}`;
  throw new RdmaError(`There is no RDMA device ${describe(device)}. ${known}`, {
    code: "ENODEV",
    operation: "ibv_get_device_list",
  });
}

function describePort(
  device: string,
  port: sysfs.PortBasics & Partial<Port>,
  gids: Gid[],
): PortDescription {
  const { number, state, linkLayer, lid, gigabitsPerSecond, mtu, maxMtu } = port;
  return {
    number,
    state,
    linkLayer,
    lid,
    gigabitsPerSecond,
    mtu,
    maxMtu,
    interface: gids.find((gid) => gid.interface)?.interface ?? sysfs.readInterface(device, number),
    gids,
    defaultGidIndex: chooseGid(gids, "ipv4")?.index,
  };
}

/** What stands between this process and a device, as far as that shows without opening it. */
function findProblem(name: string, listed: boolean, listError?: RdmaError): DeviceProblem | undefined {
  const node = deviceNodeOf(name);
  // When a node does not open, libibverbs can wait 5 s for udev to make another, and then loses the errno.
  const refusal = node === undefined ? undefined : refusalOf(node);
  if (refusal === "EACCES" || refusal === "EPERM") {
    return { id: "device-denied", message: `this process may not open ${node}` };
  }
  if (listed) return undefined;
  const { id } = diagnoseMissingDevice(name);
  if (id === "no-uverbs-module") return { id, message: "the kernel does not offer it to programs" };
  if (id === "no-device-node") return { id, message: `${node} is missing` };
  if (listError === undefined) return { id: "no-provider", message: "libibverbs has no provider for it" };
  if (listError.code === "ELIBACC") return { id: "no-libibverbs", message: "libibverbs does not load" };
  return { id: "device-unusable", message: listError.message };
}

function describeDevice(info: DeviceInfo, problem: DeviceProblem | undefined): DeviceDescription {
  const { name } = info;
  const common = { ...info, default: false, node: deviceNodeOf(name), ...sysfs.readHardware(name) };
  if (problem === undefined) {
    try {
      using device = openDevice(name);
      const firmware = common.firmware ?? device.hardware.firmware;
      const ports = device.ports().map((port) => describePort(name, port, device.gids(port.number)));
      return { ...common, firmware, ports, defaultPort: device.port().number };
    } catch (error) {
      if (!(error instanceof RdmaError)) throw error;
      const denied = error.code === "EACCES" || error.code === "EPERM";
      problem = { id: denied ? "device-denied" : "device-unusable", message: error.message };
    }
  }
  const ports = sysfs.portNumbers(name)
    .map((port) => describePort(name, sysfs.readPort(name, port), sysfs.readGids(name, port)));
  return { ...common, problem, ports };
}

/**
 * Every RDMA device of this host with its ports and GIDs, ordered by name. Unlike {@link listDevices} it includes
 * those that this process cannot open, as in a container that was given one card of eight, and it works without
 * libibverbs. This is what `rdmakit devices` prints.
 */
export function describeDevices(options: DeviceFilter = {}): DeviceDescription[] {
  const { device: only } = readOptions("describeDevices", FILTER, options);
  const known = kernelDevices();
  let listed: DeviceInfo[] = [];
  let listError: RdmaError | undefined;
  try {
    listed = listDevices();
  } catch (error) {
    if (!(error instanceof RdmaError)) throw error;
    listError = error;
  }
  const unlisted = known.filter((name) => !listed.some((info) => info.name === name));
  const infos = [...listed, ...unlisted.map(sysfs.readInfo)];
  checkDeviceName(only, infos.map(({ name }) => name));

  const descriptions: DeviceDescription[] = [];
  let defaultFound = false;
  // In libibverbs' order, which is the one in which openDevice tries them.
  for (const info of infos) {
    const wanted = only === undefined || only === info.name;
    if (!wanted && (defaultFound || !listed.includes(info))) continue;
    const device = describeDevice(info, findProblem(info.name, listed.includes(info), listError));
    const usable = device.problem === undefined && device.ports.some(({ state }) => state === "active");
    if (wanted) descriptions.push({ ...device, default: usable && !defaultFound });
    defaultFound ||= usable;
  }
  return descriptions.sort((a, b) => sysfs.compareNames(a.name, b.name));
}
