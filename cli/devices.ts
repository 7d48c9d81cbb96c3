import process from "node:process";
import type { Command } from "commander";
import { describeDevices, type DeviceDescription, type PortDescription } from "../diagnostics/devices.ts";
import { addressesOf } from "../verbs/device/addresses.ts";
import { addExamples, addSharedOptions, type SharedOptions } from "./options.ts";
import { formatTable, printJson } from "./output.ts";

const GID_TYPES = { "infiniband": "", "roce-v1": "RoCE v1", "roce-v2": "RoCE v2" };

function line(mark: boolean, indent: string, title: string, facts: (string | false | undefined)[]): string {
  return `${mark ? "*" : " "} ${indent}${title}  ${facts.filter(Boolean).join(", ")}\n`;
}

function fabricOf({ transport }: DeviceDescription, { linkLayer }: PortDescription): string | undefined {
  if (transport === "infiniband") return linkLayer === "ethernet" ? "RoCE" : "InfiniBand";
  return transport === "iwarp" ? "iWARP" : undefined;
}

function formatPort(device: DeviceDescription, port: PortDescription): string {
  const chosen = device.default && port.number === device.defaultPort;
  const heading = line(chosen, "  ", `port ${port.number}`, [
    port.state,
    fabricOf(device, port),
    // A port without a link reports a rate that means nothing.
    port.state !== "down" && port.gigabitsPerSecond > 0 && `${port.gigabitsPerSecond} Gbit/s`,
    port.mtu !== undefined && `MTU ${port.mtu}`,
    port.lid > 0 && port.lid !== 0xffff && `LID ${port.lid}`,
    port.interface && `interface ${port.interface}`,
  ]);
  // On RoCE the GIDs are the addresses.
  const addresses = addressesOf(port.gids.filter(({ type }) => type === "infiniband"))
    .map((address) => ["      address", address.hostname, "", address.interface, ""]);
  const gids = port.gids.map((gid) => {
    const preferred = gid.index === port.defaultGidIndex;
    return [
      `${chosen && preferred ? "*" : " "}     GID ${gid.index}`,
      gid.gid,
      GID_TYPES[gid.type],
      gid.interface ?? (gid.type === "infiniband" ? "" : "(another namespace)"),
      preferred && port.gids.length > 1 ? "(port's default)" : "",
    ];
  });
  return heading + formatTable([...gids, ...addresses]);
}

export function formatDevice(device: DeviceDescription): string {
  const { problem } = device;
  return line(device.default, "", device.name, [
    `GUID ${device.guid}`,
    device.pciAddress && `PCI ${device.pciAddress}`,
    device.numaNode !== undefined && `NUMA node ${device.numaNode}`,
    device.driver && `driver ${device.driver}`,
    device.firmware && `firmware ${device.firmware}`,
  ]) +
    (problem === undefined ? "" : `    unavailable: ${problem.message} [${problem.id}]\n`) +
    device.ports.map((port) => formatPort(device, port)).join("");
}

function run({ device, ibPort, json }: SharedOptions): void {
  const devices = describeDevices({ device })
    .map((each) => ({ ...each, ports: each.ports.filter(({ number }) => number === (ibPort ?? number)) }));
  if (ibPort !== undefined && devices.length > 0 && devices.every(({ ports }) => ports.length === 0)) {
    throw new Error(`There is no port ${ibPort} on ${devices.map(({ name }) => name).join(" or ")}`);
  }
  if (json) printJson(devices);
  if (devices.length === 0) throw new Error('There is no RDMA device. "rdmakit doctor" says why');
  if (json) return;
  const hasDefault = devices.some((each) => each.default);
  const stuck = !hasDefault && device === undefined;
  const notes = [
    hasDefault && "* marks what a program gets unless it chooses.",
    stuck && "There is no default: no device opens and has an active port.",
    (stuck || devices.some(({ problem }) => problem)) && '"rdmakit doctor" says what to do.',
  ].filter(Boolean);
  const blocks = [...devices.map(formatDevice), ...notes.length > 0 ? [`${notes.join(" ")}\n`] : []];
  process.stdout.write(blocks.join("\n"));
}

export function define(command: Command): void {
  command.description(
    "List every RDMA card with its ports and GIDs, even those that this process cannot open, " +
      "and mark the default device, port and GID.",
  );
  addSharedOptions(command, "device", "ibPort", "json").action(run);
  addExamples(command, "rdmakit devices", "rdmakit devices --device mlx5_0 --json");
}
