// Between a card's GIDs and the IP addresses by which the connection manager knows it.
import { type NetworkInterface, networkInterfaces } from "../../ffi/libc/interfaces.ts";
import { RdmaError } from "../../util/error.ts";
import { formatIpv6, isLinkLocal, parseIp, unmapIpv4 } from "../../util/ip-text.ts";
import { Device } from "./device.ts";
import { type Gid, parseGid, rankGids, standsForLink } from "./gid.ts";
import { listDevices } from "./list.ts";

/** An IP address that this network namespace has on a card. */
export interface CardAddress {
  /** As `listen` and `connect` take it. A link-local IPv6 address ends in its interface, as in `fe80::1%eth0`. */
  hostname: string;
  /** Its IP version. */
  family: Gid["family"];
  /** Whether it is valid on its own link only. */
  linkLocal: boolean;
  /** The network interface that has it. */
  interface: string;
  /** How many of the 128 bits of its GID notation its subnet has in common. */
  prefixLength: number;
  /** On RoCE the best GID that is this address, and elsewhere the port's own. */
  gid: Gid;
}

/** A {@link CardAddress}, and where it is. */
export interface HostAddress extends CardAddress {
  /** The card. */
  device: string;
  /** The card's port. */
  port: number;
}

function toAddress(text: string, link: Pick<NetworkInterface, "name" | "addresses">, gid: Gid): CardAddress {
  const plain = unmapIpv4(text);
  const family = plain === text ? "ipv6" : "ipv4";
  const linkLocal = isLinkLocal(text);
  const hostname = linkLocal && family === "ipv6" ? `${text}%${link.name}` : plain;
  return {
    hostname,
    family,
    linkLocal,
    interface: link.name,
    prefixLength: link.addresses.get(text) ?? 128,
    gid,
  };
}

/** @internal The addresses behind a port's GIDs: IPv4 first, and link-local ones last. */
export function addressesOf(
  gids: readonly Gid[],
  links: NetworkInterface[] = networkInterfaces(),
): CardAddress[] {
  const found = new Map<string, CardAddress>();
  for (const gid of rankGids(gids, "ipv4")) {
    const bytes = parseGid("gid", gid.gid);
    const name = gid.interface;
    const addresses = gid.type === "infiniband"
      ? links.filter((link) => standsForLink(bytes, link))
        .flatMap((link) => [...link.addresses.keys()].map((text) => toAddress(text, link, gid)))
      : name === undefined
      ? []
      : [toAddress(gid.gid, links.find((link) => link.name === name) ?? { name, addresses: new Map() }, gid)];
    for (const address of addresses) if (!found.has(address.hostname)) found.set(address.hostname, address);
  }
  const rank = ({ family, linkLocal }: CardAddress): number =>
    2 * Number(linkLocal) + Number(family === "ipv6");
  return [...found.values()].sort((a, b) => rank(a) - rank(b));
}

/** @internal The addresses of every port of a device, those of active ports first. */
export function deviceAddresses(device: Device): HostAddress[] {
  return device.ports().sort((a, b) => Number(b.state === "active") - Number(a.state === "active"))
    .flatMap(({ number: port }) =>
      addressesOf(device.gids(port)).map((each) => ({ ...each, device: device.name, port }))
    );
}

/** The addresses of every device that this process can open. */
export function hostAddresses(): HostAddress[] {
  return listDevices().flatMap(({ name }) => {
    try {
      using device = new Device(name);
      return deviceAddresses(device);
    } catch (error) {
      // A container often sees all of the host's cards but may open only its own.
      if (error instanceof RdmaError) return [];
      throw error;
    }
  });
}

/** Where an address is, however it is spelt. Undefined if it is none of `among`. */
export function findAddress<T extends CardAddress = HostAddress>(
  hostname: string,
  among: readonly T[] = hostAddresses() as CardAddress[] as T[],
): T | undefined {
  const [text, scope] = hostname.split("%");
  const bytes = parseIp(text);
  const plain = bytes && unmapIpv4(formatIpv6(bytes));
  const same = among.filter((address) => address.hostname.split("%")[0] === plain);
  return same.find((address) => address.interface === scope) ?? same[0];
}

/** Whether an IP address lies in the subnet of one of ours. */
export function isOnLink(own: CardAddress, hostname: string): boolean {
  const ours = parseGid("hostname", own.hostname.split("%")[0]);
  const theirs = parseGid("hostname", hostname);
  return ours.every((byte, i) =>
    (byte ^ theirs[i]) >> Math.min(8, Math.max(0, 8 * (i + 1) - own.prefixLength)) === 0
  );
}
