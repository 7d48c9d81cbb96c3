// The cause and remedy for each way in which the connection manager fails.
import { Errno, errnoName, errnoText, type Failure, systemError } from "../ffi/runtime/errno.ts";
import { RdmaError } from "../util/error.ts";
import { listDirectory, pathExists } from "../ffi/libc/system.ts";
import { explainDatagramsOnly } from "../verbs/device/diagnosis.ts";
import { listDevices } from "../verbs/device/list.ts";
import { ARP_SETTINGS, findSharedSubnets } from "../verbs/device/shared-subnets.ts";
import { type Address, formatAddress, isLoopback, isWildcard } from "./address.ts";
import type { CmEvent } from "./event.ts";
import { decodeMtuRefusal, mtuCause } from "./mtu.ts";

type Causes = Record<string, string | undefined>;

const NODE = "/dev/infiniband/rdma_cm";
const REMOVED = "the RDMA device was removed. Close what used it, and start again once it is back";
const LOOPBACK = "RDMA cannot use a loopback or wildcard address. " +
  'Give the address of the RDMA interface, even within one host; "rdmakit devices" lists them';
const NO_LISTENER = "nobody listens on that port. Start the server, or check the port. " +
  "RDMA's ports are apart from TCP's, so a TCP server there is not reached";
const UNSCOPED = 'a link-local address needs its interface, as in "fe80::1%eth0"';

/** @internal */
export const REFUSED_ON_IWARP = "nobody listens on that port, or the peer rejected the connection";

// Reasons in an InfiniBand REJ message, and statuses of a datagram lookup (SIDR).
const REJ_TIMEOUT = 4;
const REJ_INVALID_SERVICE_ID = 8;
const REJ_STALE_CONNECTION = 10;
const REJ_CONSUMER = 28;
const SIDR_UNSUPPORTED = 1;
const SIDR_REJECTED = 2;
const OTHER_REJECTIONS: Record<number, string> = {
  1: "it has no queue pair to spare",
  3: "it is out of resources",
  9: "it listens for another kind of queue pair",
  12: "it does not accept our GID",
  26: "it cannot use the path's MTU. Give both interfaces the same MTU",
  27: "it cannot serve that many reads at once. Lower initiatorDepth",
};

function lacksScope({ family, hostname, scopeId }: Address): boolean {
  return family === "ipv6" && /^fe[89ab].:/i.test(hostname) && !scopeId;
}

/** Diagnosis must not replace the error that it is meant to explain. */
function attempt<T>(find: () => T[]): T[] {
  try {
    return find();
  } catch (error) {
    if (error instanceof RdmaError) return [];
    throw error;
  }
}

/** @internal What to check when a handshake gets no answer. The fault with ARP may as well be the peer's. */
export function silenceAdvice(): string {
  const [shared] = attempt(findSharedSubnets);
  const arp = shared === undefined
    ? `If it has several interfaces in one subnet, ARP may lead to the wrong one: run "rdmakit doctor" there`
    : `${shared.interfaces.join(" and ")} share a subnet here, so ARP may lead to the wrong one: ` +
      `run "sysctl -w ${ARP_SETTINGS}" on both hosts`;
  return `Check that the peer is up, that it has an RDMA device there and, for RoCE, that UDP port 4791 is open. ${arp}`;
}

/** @internal Why no address leads to a device, on a host whose devices all lack a connection manager. */
export function explainNoConnections(): string | undefined {
  const devices = attempt(listDevices);
  if (devices.length === 0 || devices.some(({ transport }) => transport !== "other")) return undefined;
  return explainDatagramsOnly(devices[0].name);
}

/** @internal The kernel lets a wildcard listen on such a host too, where no request could ever come. */
export function requireConnections(): void {
  const cause = explainNoConnections();
  if (cause !== undefined) {
    throw new RdmaError(`Cannot listen: ${cause}`, { code: "ENODEV", operation: "rdma_listen" });
  }
}

function missingPart(): string {
  if (!listDirectory("/sys/class/infiniband")?.length) {
    return 'there is no RDMA device. "rdmakit doctor" says why, and "rdmakit lab" runs a program without one';
  }
  if (!pathExists("/sys/class/misc/rdma_cm")) {
    return 'the kernel\'s connection manager is not loaded. Run "modprobe rdma_ucm"';
  }
  if (!pathExists(NODE)) return `${NODE} is missing. Start a container with "--device /dev/infiniband"`;
  return 'libibverbs can use none of the RDMA devices. Install its providers, or run "rdmakit doctor"';
}

/** @internal The error for a call that starts up librdmacm, which has one errno for several missing parts. */
export function setUpError(value: number, failure: Failure): RdmaError {
  if ([0, Errno.ENODEV, Errno.ENOENT, Errno.ENOSYS].includes(value)) {
    return systemError(Errno.ENODEV, {
      ...failure,
      causes: { ENODEV: explainNoConnections() ?? missingPart() },
    });
  }
  const denied = `this process may not open ${NODE}. ` +
    'Give its user read and write access, or start a container with "--device /dev/infiniband"';
  return systemError(value, { ...failure, causes: { EACCES: denied, EPERM: denied } });
}

/** @internal The error for a command on an id. */
export function commandError(value: number, failure: Failure): RdmaError {
  // A closing id answers ENXIO or, on older kernels, EIO.
  if (value === Errno.ENXIO || value === Errno.EIO) return removalError(failure);
  const changed = "the process changed its credentials after it opened the channel. Open a new one";
  return systemError(value, { ...failure, causes: { EACCES: changed, ...failure.causes } });
}

/** @internal The error for a command on an id whose device is gone. */
export function removalError({ operation, action }: Failure): RdmaError {
  return new RdmaError(`Cannot ${action}: ${REMOVED}`, { code: "ENODEV", operation });
}

/** @internal The error for a step that would leave an id on a device without a GUID. */
export function noGuidError({ operation, action }: Failure): RdmaError {
  return new RdmaError(
    `Cannot ${action}: the connection manager cannot use a device whose node GUID is 0. ` +
      '"rdmakit doctor" says how to give it one',
    { code: "ENODEV", operation },
  );
}

/** @internal The error for a bound id that cannot listen. */
export function listenError(value: number, address: Address | undefined): RdmaError {
  const EADDRINUSE =
    `port ${address?.port} is in use. On iWARP the ports are TCP's, and "ss -ltnp" shows who has it. ` +
    "Elsewhere another id shares it through reuseAddress, and a listener needs it alone";
  const action = address === undefined ? "listen" : `listen on ${formatAddress(address)}`;
  return commandError(value, { operation: "rdma_listen", action, causes: { EADDRINUSE } });
}

/** @internal The errno for an address that does not resolve. iWARP has one of its own for loopback. */
export function resolveErrno(value: number, address: Address | undefined): number {
  const local = address !== undefined && (isLoopback(address) || isWildcard(address));
  return value === Errno.EINVAL && local ? Errno.ENODEV : value;
}

/** @internal The error for a local address that cannot be bound. */
export function bindError(value: number, address: Address): RdmaError {
  const { family, hostname, port } = address;
  // Older kernels report a clash with a wildcard in this way.
  const clash = value === Errno.EADDRNOTAVAIL && port !== 0 && (isWildcard(address) || isLoopback(address));
  const causes: Causes = {
    EADDRINUSE: `port ${port} is in use. Choose another; "rdma resource show cm_id" shows who has it`,
    EADDRNOTAVAIL: `${hostname} is not an address of this host. "rdmakit devices" lists them`,
    ENODEV: family === "ib"
      ? "no InfiniBand port has that GID. RoCE and iWARP need IP addresses"
      : explainNoConnections() ??
        `no RDMA device has the address ${hostname}. "rdmakit devices" lists those that do`,
    EPROTONOSUPPORT: "its service id lies outside the port space of this id",
  };
  if (lacksScope(address)) causes.EINVAL = UNSCOPED;
  if (port > 0 && port < 1024) {
    causes.EACCES = "ports below 1024 need CAP_NET_BIND_SERVICE. Choose a higher one";
  }
  const failure = { operation: "rdma_bind_addr", action: `bind ${formatAddress(address)}`, causes };
  return commandError(clash ? Errno.EADDRINUSE : value, failure);
}

/** @internal Why a remote address or the route to it cannot be resolved. */
export function resolveCauses(address: Address | undefined): Causes {
  const silent = "the host does not answer. Check the address, and that the host is up";
  let noDevice =
    'no RDMA device leads there. Give the address of the peer\'s RDMA interface; "rdmakit devices" ' +
    "on the peer lists them";
  if (address?.family === "ib") noDevice = "no InfiniBand port leads there. RoCE and iWARP need IP addresses";
  else if (address !== undefined && (isLoopback(address) || isWildcard(address))) noDevice = LOOPBACK;
  noDevice = explainNoConnections() ?? noDevice;
  return {
    ENODEV: noDevice,
    ENOENT: noDevice,
    EADDRNOTAVAIL: noDevice,
    ETIMEDOUT: silent,
    ENODATA: silent,
    EHOSTUNREACH: silent,
    ENETUNREACH: 'this host has no route there. Check the address and "ip route"',
    EINVAL: address !== undefined && lacksScope(address) ? UNSCOPED : undefined,
  };
}

/** @internal Why a join is refused, at once or later. */
export const JOIN_CAUSES: Causes = {
  EINVAL: "that is not a multicast address, or the id is not a datagram id that is bound or resolved",
  ENOSYS: "iWARP has no multicast",
  ENETRESET: "the fabric dropped the membership. Leave the group and join it again",
};

function refusal({ type, status, privateData }: CmEvent, action: string): RdmaError | undefined {
  const error = (code: string, cause: string, data?: Uint8Array<ArrayBuffer>): RdmaError =>
    new RdmaError(`Cannot ${action}: ${cause}`, { code, operation: "rdma_connect", privateData: data });
  const lookup = type === "UNREACHABLE";
  if (status === (lookup ? SIDR_UNSUPPORTED : REJ_INVALID_SERVICE_ID)) {
    return error("ECONNREFUSED", NO_LISTENER);
  }
  const mtus = decodeMtuRefusal(privateData);
  if (mtus !== undefined) return error("ECONNREFUSED", mtuCause(mtus.asked, mtus.allowed));
  if (status === (lookup ? SIDR_REJECTED : REJ_CONSUMER)) {
    const doubt = privateData.some((byte) => byte !== 0)
      ? ""
      : ", or has that port only on another of its addresses";
    return error("ECONNREFUSED", `the peer rejected the connection${doubt}`, privateData);
  }
  if (lookup) return status > 0 ? error("ECONNREFUSED", `the peer refused with status ${status}`) : undefined;
  if (status === REJ_TIMEOUT) return error("ETIMEDOUT", "the peer gave up waiting for our answer");
  if (status === REJ_STALE_CONNECTION) {
    return error("ESTALE", "the peer still holds an earlier connection to this queue pair number. Try again");
  }
  if (status > 0) {
    return error(
      "ECONNREFUSED",
      `the peer refused: ${OTHER_REJECTIONS[status] ?? `its reason is ${status}`}`,
    );
  }
  // iWARP has one status for a rejection and for no listener, but only a rejection can carry data.
  if (privateData.length > 0) return error("ECONNREFUSED", "the peer rejected the connection", privateData);
  return error("ECONNREFUSED", REFUSED_ON_IWARP);
}

/** @internal The error that an event stands for when it arrives in place of the one that was awaited. */
export function eventError(event: CmEvent, address?: Address): RdmaError {
  const { type, status } = event;
  const peer = address === undefined ? "the peer" : formatAddress(address);
  const connect = { operation: "rdma_connect", action: `connect to ${peer}` };
  function fromStatus({ operation, action, causes }: Failure): RdmaError {
    // A bare -1 is librdmacm's own failure to follow the event up, and not EPERM.
    if (status >= -1) {
      const cause = `librdmacm reported ${type} with status ${status}. "rdmakit doctor" checks the device`;
      return new RdmaError(`Cannot ${action}: ${cause}`, { code: "EIO", operation });
    }
    const value = resolveErrno(-status, address);
    const code = errnoName(value);
    const cause = causes?.[code] ?? `${errnoText(value)} (${code})`;
    // The kernel has several words for a neighbour that does not answer.
    const unreachable = type === "ADDR_ERROR" && (code === "ETIMEDOUT" || code === "ENODATA");
    return new RdmaError(`Cannot ${action}: ${cause}`, {
      code: unreachable ? "EHOSTUNREACH" : code,
      operation,
    });
  }
  function failedHandshake(): RdmaError {
    if (status !== -Errno.ETIMEDOUT) return fromStatus(connect);
    return fromStatus({
      ...connect,
      causes: { ETIMEDOUT: `the peer did not answer in time. ${silenceAdvice()}` },
    });
  }
  const lost = (code: string, cause: string): RdmaError =>
    new RdmaError(`Cannot reach ${peer}: ${cause}`, { code, operation: "rdma_get_cm_event" });

  // From Linux 6.0 on, this is how the kernel says that the route of a connection is out of date.
  if (type === "UNREACHABLE" && event.id?.established) {
    return lost(
      "ENETRESET",
      "the Ethernet address of the peer, or of the router to it, has changed. Connect again",
    );
  }
  switch (type) {
    case "ADDR_ERROR":
    case "ROUTE_ERROR": {
      const operation = type === "ADDR_ERROR" ? "rdma_resolve_addr" : "rdma_resolve_route";
      const causes = resolveCauses(address);
      if (type === "ROUTE_ERROR") {
        causes.ETIMEDOUT = "the subnet manager gave no path in time. Check that it runs";
      }
      return fromStatus({ operation, action: `reach ${peer}`, causes });
    }
    case "REJECTED":
    case "UNREACHABLE":
      return refusal(event, connect.action) ?? failedHandshake();
    case "CONNECT_ERROR":
      return failedHandshake();
    case "MULTICAST_ERROR":
      return fromStatus({
        operation: "rdma_join_multicast",
        action: `join ${address?.hostname ?? "the group"}`,
        causes: JOIN_CAUSES,
      });
    case "DEVICE_REMOVAL":
      return lost("ENODEV", REMOVED);
    case "ADDR_CHANGE":
      return lost("ENETRESET", "the local address moved to another device. Connect again");
    case "DISCONNECTED":
    case "TIMEWAIT_EXIT":
      return lost("ECONNRESET", "the connection was closed");
    default:
      return lost("EPROTO", `the event ${type} came out of turn`);
  }
}
