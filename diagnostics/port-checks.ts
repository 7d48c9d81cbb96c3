// The doctor's checks of one port. They only look at its description.
import type { Gid } from "../verbs/device/gid.ts";
import type { DeviceDescription, PortDescription } from "./devices.ts";
import { addAddress, failure, type Finding, passed, type Remedy, shellWord, warning } from "./finding.ts";
import { checkInfiniBand } from "./infiniband-checks.ts";

/** Room for RoCE's headers on top of the payload, which gives the customary 4200. */
const ROCE_OVERHEAD = 104;

interface Subject {
  device: DeviceDescription;
  port: PortDescription;
  /** The port in words. */
  name: string;
  /** Its interface, as a word of a command. */
  link: string;
}

function checkState({ device, port, name, link }: Subject): Finding | undefined {
  if (port.state === "active") return undefined;
  if (port.linkLayer === "ethernet") {
    return failure("port-down", `${name} is down: its network interface is down or has no carrier`, [
      { command: `ip link set ${link} up`, note: "then check the cable and the switch" },
    ]);
  }
  if (port.state === "down") {
    return failure("port-down", `${name} is down. Check the cable and the switch`, [
      { command: `ibstat ${shellWord(device.name)} ${port.number}`, note: "shows the physical state" },
    ]);
  }
  return failure("no-subnet-manager", `${name} has a link, but no subnet manager has made it active`, [
    { command: "systemctl start opensm", note: "on one host of the fabric, unless a switch runs one" },
  ]);
}

function listGids({ name }: DeviceDescription): Remedy {
  return { command: `rdmakit devices --device ${shellWord(name)}`, note: "lists the GIDs" };
}

function checkRoce({ device, port, name, link }: Subject, gid: Gid): Finding[] {
  const findings: Finding[] = [];
  const others = (better: (other: Gid) => boolean): Remedy[] =>
    port.gids.filter(better).slice(0, 1).map(({ index }) => ({
      command: `rdmakit doctor --device ${shellWord(device.name)} --gid-index ${index}`,
      note: "a better GID",
    }));
  if (gid.interface === undefined) {
    findings.push(warning(
      "interface-hidden",
      `The interface behind GID ${gid.index} of ${name} is in another network namespace, ` +
        "so connect, listen and sockets cannot use its address",
      [{ command: "docker run --network host ...", note: "or give the container an interface on this card" }],
    ));
  }
  if (gid.linkLocal) {
    const better = others((other) => !other.linkLocal && other.type === "roce-v2");
    findings.push(warning(
      "no-ip-address",
      `${name} uses the link-local GID ${gid.gid}, which most peers cannot reach`,
      better.length > 0 ? better : [addAddress(port.interface)],
    ));
  }
  if (gid.type === "roce-v1") {
    const better = others((other) => other.type === "roce-v2" && other.gid === gid.gid);
    findings.push(warning(
      "roce-v1",
      `GID ${gid.index} of ${name} is RoCE v1, which crosses no router and reaches no RoCE v2 peer`,
      better.length > 0 ? better : [listGids(device)],
    ));
  }
  const { mtu = 0, maxMtu = 0 } = port;
  if (mtu < maxMtu) {
    findings.push(warning(
      "small-mtu",
      `${name} sends packets of ${mtu} bytes and could send ${maxMtu}, which is faster for large transfers`,
      [{
        command: `ip link set ${link} mtu ${maxMtu + ROCE_OVERHEAD}`,
        note: "only if every switch on the way allows it",
      }],
    ));
  }
  return findings;
}

function check(subject: Subject, gidIndex: number | undefined): Finding[] {
  const { device, port, name } = subject;
  const down = checkState(subject);
  if (down !== undefined) return [down];
  const gid = port.gids.find(({ index }) => index === gidIndex);
  if (gid === undefined && port.gids.length > 0) {
    const used = port.gids.map(({ index }) => index).join(", ");
    return [
      failure("no-gid", `${name} has no GID ${gidIndex}. The slots in use are ${used}`, [listGids(device)]),
    ];
  }
  if (gid === undefined) return [failure("no-gid", `${name} has no GID`, [addAddress(port.interface)])];
  const address = port.lid > 0 ? `LID ${port.lid}` : `GID ${gid.index} (${gid.gid})`;
  const active = passed("port", `${name} is active, with MTU ${port.mtu} and ${address}`);
  if (device.transport !== "infiniband") return [active];
  if (port.linkLayer === "ethernet") return [active, ...checkRoce(subject, gid)];
  return [active, ...checkInfiniBand(device, port, name)];
}

/** @internal Checks the state, the GID and the MTU of a port. */
export function checkPort(
  device: DeviceDescription,
  port: PortDescription,
  gidIndex: number | undefined = port.defaultGidIndex,
): Finding[] {
  const name = `${device.name} port ${port.number}`;
  const link = shellWord(port.interface ?? "INTERFACE");
  return check({ device, port, name, link }, gidIndex).map((finding) => ({
    ...finding,
    devices: [device.name],
  }));
}
