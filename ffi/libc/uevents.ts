// The kernel's announcements of devices that come and go, which udev listens to as well.
import { Errno, errno } from "../runtime/errno.ts";
import * as c from "./functions.ts";

const AF_NETLINK = 16;
const NETLINK_KOBJECT_UEVENT = 15;
const KERNEL_GROUP = 1;

/** A descriptor that turns readable at each announcement, or undefined in a sandbox that allows none. */
export function openUevents(): number | undefined {
  const fd = c.socket(AF_NETLINK, c.SOCK_DGRAM | c.O_NONBLOCK | c.O_CLOEXEC, NETLINK_KOBJECT_UEVENT);
  if (fd < 0) return undefined;
  // struct sockaddr_nl: the family, a port that the kernel picks, and the groups.
  const address = new Uint32Array(new ArrayBuffer(12));
  address.set([AF_NETLINK, 0, KERNEL_GROUP]);
  if (c.bind(fd, address, address.byteLength) === 0) return fd;
  c.close(fd);
  return undefined;
}

/** Reads the descriptor dry. True if the heading of any announcement matches, or if some were lost. */
export function takeUevents(fd: number, heading: RegExp): boolean {
  const bytes = new Uint8Array(new ArrayBuffer(512));
  for (let found = false;;) {
    const length = c.read(fd, bytes, bytes.length);
    if (length < 0 && errno() !== Errno.ENOBUFS) return found;
    found ||= length < 0 || heading.test(new TextDecoder().decode(bytes.subarray(0, length)));
  }
}
