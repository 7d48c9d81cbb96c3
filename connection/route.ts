// The routes to a host: each of its addresses, and for each the local address that the options call for.
import { type Address, formatAddress, isLoopback, isWildcard } from "../cm/address.ts";
import type { CmId } from "../cm/id.ts";
import { resolveHost } from "../cm/resolve-host.ts";
import { withDeadline } from "../util/deadline.ts";
import { RdmaError } from "../util/error.ts";
import { isLinkLocal } from "../util/ip-text.ts";
import { findAddress, hostAddresses, isOnLink } from "../verbs/device/addresses.ts";
import { addressesOn, checkDevice, gidsOn, localAddress } from "./local-address.ts";
import { holdShared, sharedChannel } from "./shared.ts";

/** @internal */
export interface RouteRequest {
  hostname: string;
  port: number;
  family?: Address["family"];
  /** The local address to start from. */
  from?: Address;
  device?: string;
  tos?: number;
  portSpace: "tcp" | "udp";
  /** The milliseconds after which `signal` aborts. */
  timeout: number;
  signal: AbortSignal;
}

interface Way {
  to: Address;
  from: Address | undefined;
  /** Whether it has been silent for its share of the time. */
  slow?: boolean;
}

const SHARE_OF_TIME = "share of the time";

function isScoped({ family, hostname }: Pick<Address, "family" | "hostname">): boolean {
  return family === "ipv6" && isLinkLocal(hostname);
}

/** A rejection without data may be the kernel's, for a port that is listened on at another address only. */
function isAnswer({ code, operation, privateData }: RdmaError): boolean {
  if (code === "EACCES" && operation === "rdma_connect") return true;
  return privateData?.some((byte) => byte !== 0) ?? false;
}

/** Where to start from. Undefined leaves it to the host's routes. */
function sourcesFor(to: Address, { from, device }: RouteRequest): (Address | undefined)[] {
  if (from !== undefined && (device === undefined || !isWildcard(from))) return [from];
  if (device === undefined && (!isScoped(to) || to.scopeId)) return [undefined];
  if (to.family === "ib") return gidsOn(device as string, 0);
  const fitting = (device === undefined ? hostAddresses() : addressesOn(device))
    .filter((own) => own.family === to.family && isScoped(own) === isScoped(to));
  const same = findAddress(to.hostname, fitting);
  const near = fitting.filter((own) => isOnLink(own, to.hostname));
  const sources = (same !== undefined && !to.scopeId ? [same] : near.length > 0 ? near : fitting)
    .map((own) => localAddress(own.hostname, 0))
    .filter(({ scopeId }) => !to.scopeId || scopeId === to.scopeId);
  return sources.length === 0 && device === undefined ? [undefined] : sources;
}

/**
 * A loopback or wildcard address means this host, as it does to TCP. Only some providers take one, so the cards' own
 * addresses stand in for it: those of its family first, and link-local ones only if there is no other.
 */
function replaceLoopback(
  addresses: Address[],
  { port, device, from, family = from?.family }: RouteRequest,
): Address[] {
  const isHere = (address: Address): boolean =>
    address.family !== "ib" && (isLoopback(address) || isWildcard(address));
  const first = addresses.find(isHere);
  if (first === undefined) return addresses;
  const own = (device === undefined ? hostAddresses() : addressesOn(device))
    .filter((address) => address.family === (family ?? address.family))
    .sort((a, b) => Number(b.family === first.family) - Number(a.family === first.family));
  const routable = own.filter(({ linkLocal }) => !linkLocal);
  if (own.length === 0) return addresses;
  const cards = (routable.length > 0 ? routable : own).map(({ hostname }) => localAddress(hostname, port));
  return [...cards, ...addresses.filter((address) => !isHere(address))];
}

async function findWays(request: RouteRequest): Promise<Way[]> {
  const { hostname, port, device, signal } = request;
  const addresses = await resolveHost(hostname, {
    port,
    family: request.family ?? request.from?.family,
    signal,
  });
  const ways = replaceLoopback(addresses, request).flatMap((to) =>
    sourcesFor(to, request).map((from) => ({
      to: isScoped(to) ? { scopeId: from?.scopeId, ...to } : to,
      from,
    }))
  );
  if (ways.length > 0) return ways;
  throw new RdmaError(
    `Cannot reach ${formatAddress(addresses[0])} through ${device}: it has no address of that kind. ` +
      '"rdmakit devices" lists those that it has',
    { code: "EADDRNOTAVAIL", operation: "rdma_bind_addr" },
  );
}

async function resolve({ to, from }: Way, request: RouteRequest, signal: AbortSignal): Promise<CmId> {
  const { portSpace, device, tos } = request;
  const id = sharedChannel().createId({ portSpace });
  try {
    await id.resolveAddress(to, { from, signal });
    checkDevice(id, device);
    if (tos !== undefined) id.setOptions({ tos });
    await id.resolveRoute({ signal });
    return id;
  } catch (error) {
    id.close();
    throw error;
  }
}

/**
 * @internal Gives `use` an id with a route to one address of a host after another, until it succeeds or the peer rejects
 * it with private data. An address that stays silent for its share of the time goes to the end of the line. `use`
 * owns the id.
 */
export async function tryRoutes<T>(
  request: RouteRequest,
  use: (id: CmId, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  using _shared = holdShared();
  const ways = await findWays(request);
  const { signal } = request;
  const share = {
    timeout: request.timeout / Math.min(ways.length, 4),
    signal,
    operation: SHARE_OF_TIME,
    message: "",
  };
  let unrouted: RdmaError | undefined;
  let refused: RdmaError | undefined;
  while (ways.length > 0) {
    const way = ways.shift() as Way;
    let id: CmId | undefined;
    const attempt = async (signal: AbortSignal): Promise<T> => {
      id = await resolve(way, request, signal);
      return await use(id, signal);
    };
    try {
      return await (way.slow || ways.length === 0 ? attempt(signal) : withDeadline(share, attempt));
    } catch (error) {
      if (signal.aborted || !(error instanceof RdmaError) || isAnswer(error)) throw error;
      if (error.operation === SHARE_OF_TIME) ways.push({ ...way, slow: true });
      else if (id === undefined) unrouted ??= error;
      else refused ??= error;
    }
  }
  throw refused ?? unrouted;
}
