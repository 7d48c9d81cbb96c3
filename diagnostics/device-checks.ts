// The doctor's checks of whether there are devices, whether they open, and whether they can make connections.
import { listDirectory, readSystemFile } from "../ffi/libc/system.ts";
import type { Device } from "../verbs/device/device.ts";
import { diagnoseMissingDevice, explainDatagramsOnly } from "../verbs/device/diagnosis.ts";
import { ARP_SETTINGS, type SharedSubnet } from "../verbs/device/shared-subnets.ts";
import type { DeviceDescription } from "./devices.ts";
import {
  ASK_DRIVER,
  type DeviceProblemId,
  failure,
  type Finding,
  install,
  passed,
  type Remedy,
  shellWord,
  warning,
} from "./finding.ts";

/** The RDMA module that goes with each network driver. Many cards work as plain Ethernet without it. */
const RDMA_MODULES: Record<string, string> = {
  mlx5_core: "mlx5_ib",
  mlx4_core: "mlx4_ib",
  ice: "irdma",
  i40e: "irdma",
  bnxt_en: "bnxt_re",
  qede: "qedr",
  cxgb4: "iw_cxgb4",
};

/** The interface for Soft-RoCE: the first Ethernet one that is up. */
function likelyInterface(): string | undefined {
  const field = (name: string, file: string): string | undefined =>
    readSystemFile(`/sys/class/net/${name}/${file}`);
  const candidates = (listDirectory("/sys/class/net") ?? [])
    .filter((name) => field(name, "type") === "1" && field(name, "carrier") === "1");
  return candidates.find((name) => field(name, "device/uevent") !== undefined) ?? candidates[0];
}

/** @internal Why the kernel has no device at all. */
export function explainNoDevices(): Finding {
  const netdev = shellWord(likelyInterface() ?? "INTERFACE");
  const softRoce: Remedy[] = [
    {
      command: `modprobe rdma_rxe && rdma link add rxe0 type rxe netdev ${netdev}`,
      note: "Soft-RoCE, which needs no card",
    },
    { command: "rdmakit lab -- COMMAND", note: "the same in a virtual machine, without root" },
  ];
  const drivers = Object.keys(RDMA_MODULES).filter((driver) =>
    listDirectory(`/sys/bus/pci/drivers/${driver}`)?.some((entry) => /^[\da-f]{4,}:/.test(entry))
  );
  if (drivers.length > 0) {
    const modules = new Set(drivers.map((driver) => RDMA_MODULES[driver]));
    const used = drivers.join(" or ");
    const message = `There is no RDMA device, though a network card that uses ${used} may be able to do RDMA`;
    const loads = [...modules].map((name) => ({ command: `modprobe ${name}`, note: "on the host" }));
    return failure("no-driver", message, [...loads, ...softRoce]);
  }
  return diagnoseMissingDevice().id === "no-kernel-support"
    ? failure(
      "no-kernel-support",
      "The kernel has no RDMA driver loaded, and no known card is in sight",
      softRoce,
    )
    : failure("no-card", "The kernel supports RDMA but has found no card", softRoce);
}

function explain(id: DeviceProblemId, devices: readonly DeviceDescription[]): Finding[] {
  const names = devices.map(({ name }) => name).join(", ");
  const isOne = devices.length === 1;
  const node = isOne ? devices[0].node : undefined;
  const files = node ?? `${isOne ? "its file" : "their files"} in /dev/infiniband`;
  const container = {
    command: `docker run --device ${node ?? "/dev/infiniband"} ...`,
    note: "for a container",
  };
  const about = (message: string, remedies: Remedy[]): Finding[] => [
    failure(id, message, remedies, devices.map(({ name }) => name)),
  ];
  switch (id) {
    case "no-libibverbs":
      // The check of the libraries has said so.
      return [];
    case "no-uverbs-module":
      return about(`The kernel has ${names} but offers programs no way in`, [
        { command: "modprobe ib_uverbs", note: "on the host" },
      ]);
    case "no-device-node":
      return about(`The kernel has ${names}, but ${files} ${isOne ? "is" : "are"} missing`, [
        container,
        { command: "udevadm trigger --action=add --subsystem-match=infiniband_verbs", note: "on a host" },
      ]);
    case "no-provider":
      return about(`libibverbs has no provider for ${names}`, install("ibverbs-providers", "libibverbs"));
    case "device-denied":
      return about(`This process can see ${names} but may not open ${files}`, [
        { command: `chmod a+rw ${node ?? "/dev/infiniband/uverbs*"}`, note: "on a host" },
        container,
      ]);
    case "device-unusable":
      return devices.map(({ name, problem }) =>
        failure(id, `${name} does not work. ${problem?.message}`, [ASK_DRIVER], [name])
      );
  }
}

/** librdmacm tells devices apart by their GUIDs, and takes 0 for no device. EFA and usNIC never use it. */
function checkGuid({ name, guid, transport, problem, ports }: DeviceDescription): Finding[] {
  if (problem !== undefined || transport === "other" || /[^0:]/.test(guid)) return [];
  const identify = ports.some(({ linkLayer }) => linkLayer === "infiniband")
    ? "ip link set PF vf N node_guid GUID port_guid GUID"
    : "ip link set PF vf N mac MAC";
  return [warning(
    "no-guid",
    `The node GUID of ${name} is 0, as that of a virtual function often is. Verbs work, but connect, listen and ` +
      "sockets cannot use it",
    [
      { command: identify, note: "on the host, where PF is the card's own interface" },
      {
        command: "cd /sys/bus/pci/drivers/DRIVER && echo PCI_ADDRESS > unbind && echo PCI_ADDRESS > bind",
        note: "then, for the function to take it",
      },
    ],
    [name],
  )];
}

function checkTransport({ name, transport, problem }: DeviceDescription): Finding[] {
  if (problem !== undefined || transport !== "other") return [];
  const remedy = { command: `rdmakit bench --device ${shellWord(name)}`, note: "measures what works" };
  return [warning("datagrams-only", explainDatagramsOnly(name), [remedy], [name])];
}

/** @internal Only EFA and its like can lack reads or writes. */
export function checkOperations({ name, capabilities: { reads, writes } }: Device): Finding[] {
  if (reads && writes) return [];
  if (reads) {
    const message = `${name} can read but not write, which needs rdma-core 46 and a recent instance type`;
    const remedy = { command: "rdmakit doctor --report", note: "shows the version of rdma-core" };
    return [warning("no-writes", message, [remedy], [name])];
  }
  const message = `${name} can neither read nor write, so transfers and cp cannot use it`;
  const remedy = {
    command: "rdmakit cp --transport tcp …",
    note: "or choose an instance type with RDMA reads",
  };
  return [warning("no-reads", message, [remedy], [name])];
}

/** @internal A transfer within the host passes all the same, since it needs no ARP. */
export function explainSharedSubnet({ interfaces, devices, filtersStrictly }: SharedSubnet): Finding {
  const names = interfaces.join(" and ");
  const loosen = {
    command: "sysctl -w net.ipv4.conf.all.rp_filter=2",
    note: "unless each address has a routing rule",
  };
  return warning(
    "shared-subnet",
    `${names} are in one subnet, and Linux answers ARP for the address of each on all of them. ` +
      `A peer may then send to the wrong one, and its connections to ${devices.join(" or ")} time out`,
    [
      { command: `sysctl -w ${ARP_SETTINGS}`, note: "on every such host; /etc/sysctl.d keeps them" },
      ...filtersStrictly ? [loosen] : [],
      { command: "ip neighbour flush all", note: "then, on the peers" },
    ],
    devices,
  );
}

/** @internal One finding for the devices that open, and one for each reason why others do not. */
export function checkDevices(devices: readonly DeviceDescription[]): Finding[] {
  const open = devices.filter(({ problem }) => problem === undefined).map(({ name }) => name);
  const message = `${open.join(", ")} ${open.length === 1 ? "opens" : "open"}: ` +
    "kernel modules, device node and provider are in place";
  const ids = new Set(devices.flatMap(({ problem }) => problem?.id ?? []));
  return [
    ...open.length > 0 ? [passed("devices", message, open)] : [],
    ...[...ids].flatMap((id) => explain(id, devices.filter(({ problem }) => problem?.id === id))),
    ...devices.flatMap(checkGuid),
    ...devices.flatMap(checkTransport),
  ];
}
