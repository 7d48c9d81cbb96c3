// By default Linux answers an ARP request for any of its addresses on every interface that hears it. With two in one
// subnet, a peer may then send a card's packets to the other, which drops them: it lacks their GID.
import { type NetworkInterface, networkInterfaces } from "../../ffi/libc/interfaces.ts";
import { readSystemFile } from "../../ffi/libc/system.ts";
import { unmapIpv4 } from "../../util/ip-text.ts";
import { type HostAddress, hostAddresses, isOnLink } from "./addresses.ts";

/** @internal What a host with such interfaces needs, as arguments of `sysctl -w`. */
export const ARP_SETTINGS = "net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2";

/** @internal Interfaces that draw each other's packets. At least one is a card's. */
export interface SharedSubnet {
  interfaces: string[];
  devices: string[];
  /** Whether `rp_filter` is strict on one, which then answers only if a rule routes its replies through it. */
  filtersStrictly: boolean;
}

/** @internal What the search looks at. */
export interface HostNetwork {
  addresses: readonly HostAddress[];
  links: readonly NetworkInterface[];
  read(path: string): string | undefined;
}

/** @internal Nothing is found where /proc does not show the settings. IPv6 has no such fault. */
export function findSharedSubnets(
  { addresses, links, read }: HostNetwork = {
    addresses: hostAddresses(),
    links: networkInterfaces(),
    read: readSystemFile,
  },
): SharedSubnet[] {
  // The kernel goes by the larger of the two.
  const setting = (link: string, name: string): number =>
    Math.max(...["all", link].map((scope) => Number(read(`/proc/sys/net/ipv4/conf/${scope}/${name}`))));
  const isCareless = (link: string): boolean =>
    setting(link, "arp_ignore") === 0 || setting(link, "arp_announce") < 2;
  // An interface answers only for the addresses of its own VRF.
  const vrfOf = (link: string): string | undefined => read(`/sys/class/net/${link}/master/ifindex`);
  const isOnPort = (link: string, { device, port }: HostAddress): boolean =>
    addresses.some((other) => other.interface === link && other.device === device && other.port === port);
  const running = links.filter((link) => link.running && !link.loopback);

  const found = new Map<string, SharedSubnet>();
  for (const own of addresses) {
    if (own.family !== "ipv4" || own.linkLocal) continue;
    const interfaces = running
      .filter((link) =>
        [...link.addresses.keys()].some((text) => unmapIpv4(text) !== text && isOnLink(own, text))
      )
      .map(({ name }) => name)
      .filter((name) => vrfOf(name) === vrfOf(own.interface));
    if (!interfaces.includes(own.interface) || interfaces.every((name) => isOnPort(name, own))) continue;
    if (!interfaces.some(isCareless)) continue;
    const key = interfaces.join(" ");
    const devices = [...new Set([...found.get(key)?.devices ?? [], own.device])];
    const filtersStrictly = interfaces.some((name) => setting(name, "rp_filter") === 1);
    found.set(key, { interfaces, devices, filtersStrictly });
  }
  return [...found.values()];
}
