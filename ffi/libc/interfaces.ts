// The network interfaces and routes of this thread's namespace. node:os would need --allow-sys, and leaves some out.
import { formatIpv6 } from "../../util/ip-text.ts";
import { AF_INET, AF_INET6 } from "../cm/constants.ts";
import { sockaddr, sockaddr_in, sockaddr_in6 } from "../cm/socket-address-structs.ts";
import { errno } from "../runtime/errno.ts";
import { addressOf, readPointer, readString } from "../runtime/memory.ts";
import { struct } from "../runtime/struct.ts";
import * as c from "./functions.ts";

const ifaddrs = struct("ifaddrs", {
  ifa_next: "pointer",
  ifa_name: "pointer",
  ifa_flags: "u32",
  ifa_addr: "pointer",
  ifa_netmask: "pointer",
});

// glibc makes room for 24 bytes of address here, and InfiniBand's has 20.
const sockaddr_ll = struct("sockaddr_ll", {
  sll_family: "u16",
  sll_protocol: "be16",
  sll_ifindex: "i32",
  sll_hatype: "u16",
  sll_pkttype: "u8",
  sll_halen: "u8",
  sll_addr: "u8[24]",
});

const AF_PACKET = 17;
const IFF_LOOPBACK = 8;
const IFF_RUNNING = 0x40;

/** A network interface. */
export interface NetworkInterface {
  name: string;
  index: number;
  loopback: boolean;
  /** Whether it is up and has a carrier. */
  running: boolean;
  hardwareAddress: Uint8Array;
  /** Its IP addresses in the notation of GIDs, each with the length of its subnet's prefix among those 128 bits. */
  addresses: Map<string, number>;
}

function ipBytes(pointer: number, family: number): Uint8Array {
  if (family === AF_INET6) return sockaddr_in6.at(pointer).sin6_addr.s6_addr;
  return Uint8Array.of(...new Uint8Array(10), 0xff, 0xff, ...sockaddr_in.at(pointer).sin_addr.bytes);
}

function hostBits(mask: Uint8Array): number {
  return mask.reduce((sum, byte) => sum + 32 - Math.clz32(~byte & 0xff), 0);
}

/** Every interface, in the order of their indexes: `getifaddrs`. Empty if a sandbox forbids asking. */
export function networkInterfaces(): NetworkInterface[] {
  const out = new ArrayBuffer(8);
  const found = new Map<string, NetworkInterface>();
  if (c.getifaddrs(out) !== 0) return [];
  const first = readPointer(addressOf(out));
  for (let at = first; at !== 0;) {
    const { ifa_next, ifa_name, ifa_flags, ifa_addr, ifa_netmask } = ifaddrs.at(at);
    at = ifa_next;
    if (ifa_addr === 0) continue;
    // An IPv4 address may have a label, such as "eth0:1". The links come first.
    const [name] = readString(ifa_name).split(":");
    const family = sockaddr.at(ifa_addr).sa_family;
    if (family === AF_PACKET) {
      const { sll_ifindex: index, sll_addr, sll_halen } = sockaddr_ll.at(ifa_addr);
      const hardwareAddress = sll_addr.slice(0, sll_halen);
      const loopback = (ifa_flags & IFF_LOOPBACK) !== 0;
      const running = (ifa_flags & IFF_RUNNING) !== 0;
      found.set(name, { name, index, loopback, running, hardwareAddress, addresses: new Map() });
    } else if (family === AF_INET || family === AF_INET6) {
      const mask = ipBytes(ifa_netmask, family).subarray(family === AF_INET ? 12 : 0);
      found.get(name)?.addresses.set(formatIpv6(ipBytes(ifa_addr, family)), 128 - hostBits(mask));
    }
  }
  c.freeifaddrs(first);
  return [...found.values()].sort((a, b) => a.index - b.index);
}

/** The `sockaddr` from which this host would send to another, or else the errno. Nothing is sent. */
export function sourceFor(destination: Uint8Array): Uint8Array | number {
  const source = new Uint8Array(new ArrayBuffer(destination.length));
  const length = new Uint32Array(new ArrayBuffer(4)).fill(source.length);
  const fd = c.socket(sockaddr.at(addressOf(destination)).sa_family, c.SOCK_DGRAM | c.O_CLOEXEC, 0);
  if (fd < 0) return errno();
  const routed = c.connect(fd, destination, destination.length) === 0 &&
    c.getsockname(fd, source, length) === 0;
  const result = routed ? source : errno();
  c.close(fd);
  return result;
}
