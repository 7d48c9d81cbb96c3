// Which of the server's addresses each card should dial. No I/O.
import { type HostAddress, isOnLink } from "../../verbs/mod.ts";
import { MAX_ADDRESSES, MAX_PORT_NAME, type ServerAddress } from "./format.ts";

/** The two ends of a rail. */
export interface Route {
  /** The server's name or address. */
  hostname: string;
  /** The local address, which picks the card. By default the host's routes decide. */
  localAddress?: string;
}

/** @internal The routes that one port may take, best first. */
export interface PortRoutes {
  device: string;
  routes: Required<Route>[];
  /** No address of the server is in its subnets, so only a router could make these work. */
  guessed: boolean;
}

/** @internal The connection through which the server has told its addresses. */
export interface Dialled {
  /** Undefined if its card is not to be used, or has no address that other rails could. */
  local: HostAddress | undefined;
  remote: string;
  /** The user chose both of its ends. */
  pinned: boolean;
}

/** @internal */
export interface Plan {
  /** What the dialled port takes in place of the dialled route, to reach its like-numbered port. */
  better?: Route;
  /** What the dialled port can fall back on. */
  fallbacks: Route[];
  others: PortRoutes[];
}

const MAX_ROUTES = 4;

function portName({ device, port }: HostAddress): string {
  return `${device}/${port}`.slice(-MAX_PORT_NAME);
}

/** @internal So that mlx5_2 comes before mlx5_10. */
export function byNumber(a: string, b: string): number {
  return a.length - b.length || (a < b ? -1 : 1);
}

/** The addresses that rails can use. */
function byPort(addresses: readonly HostAddress[]): Map<string, HostAddress[]> {
  return Map.groupBy(addresses.filter(({ linkLocal }) => !linkLocal), portName);
}

/** @internal What a server tells of its addresses: each port's best first, since a long list is cut. */
export function advertise(own: readonly HostAddress[]): ServerAddress[] {
  return [...byPort(own)].flatMap(([port, list]) =>
    list.map(({ hostname }, rank) => ({ hostname, port, rank }))
  )
    .sort((a, b) => a.rank - b.rank).slice(0, MAX_ADDRESSES).map(({ rank: _, ...address }) => address);
}

/** Like-numbered ports tend to share a switch. They go by position if both hosts have as many, and else by name. */
function pairPorts(own: string[], theirs: readonly ServerAddress[]): Map<string, string> {
  const names = [...new Set(theirs.map(({ port }) => port))].sort(byNumber);
  if (own.length === names.length) return new Map(own.toSorted(byNumber).map((name, i) => [name, names[i]]));
  return new Map(own.filter((name) => names.includes(name)).map((name) => [name, name]));
}

/** @internal Spreads this host's ports over the server's, each to its like-numbered one where it can. */
export function planRoutes(
  own: readonly HostAddress[],
  theirs: readonly ServerAddress[],
  dialled: Dialled,
): Plan {
  const family = dialled.remote.includes(":") ? "ipv6" : "ipv4";
  const ports = byPort(own);
  const twins = pairPorts([...ports.keys()], theirs);
  const firstPort = dialled.local && portName(dialled.local);
  const dialledPort = theirs.find(({ hostname }) => hostname === dialled.remote)?.port;
  const uses = new Map<string | undefined, number>();
  const plan: Plan = { fallbacks: [], others: [] };

  /** One route to each of the server's ports, since a second address of a dead port is dead too. */
  function choose(name: string): PortRoutes & { target: string | undefined } {
    const locals = ports.get(name) ?? [];
    const pairs = locals.flatMap((local) =>
      theirs.filter(({ hostname }) => hostname.includes(":") === (local.family === "ipv6"))
        .map((remote) => ({ local, remote }))
    );
    const near = pairs.filter(({ local, remote }) => isOnLink(local, remote.hostname));
    const rank = ({ local, remote }: typeof pairs[number]): number =>
      4 * (uses.get(remote.port) ?? 0) + 2 * Number(remote.port !== twins.get(name)) +
      Number(local.family !== family);
    const ranked = (near.length > 0 ? near : pairs).sort((a, b) => rank(a) - rank(b));
    const routes = [...Map.groupBy(ranked, ({ remote }) => remote.port).values()].slice(0, MAX_ROUTES)
      .map(([{ local, remote }]) => ({ hostname: remote.hostname, localAddress: local.hostname }));
    return { device: locals[0]?.device, routes, guessed: near.length === 0, target: ranked[0]?.remote.port };
  }

  if (firstPort !== undefined) {
    const { routes, guessed, target } = choose(firstPort);
    const mayMove = !dialled.pinned && !guessed && ports.size > 1;
    if (!guessed) plan.fallbacks = routes.filter(({ hostname }) => hostname !== dialled.remote);
    if (mayMove && target === twins.get(firstPort) && target !== dialledPort) {
      plan.better = plan.fallbacks.shift();
    }
    uses.set(plan.better === undefined ? dialledPort : target, 1);
  }
  // Those whose twin is free choose first, or another would take it.
  const comesLast = (name: string): number => Number(!twins.has(name) || uses.has(twins.get(name)));
  for (const name of [...ports.keys()].sort((a, b) => comesLast(a) - comesLast(b))) {
    const { target, ...chosen } = choose(name);
    if (name === firstPort || target === undefined) continue;
    uses.set(target, (uses.get(target) ?? 0) + 1);
    plan.others.push(chosen);
  }
  return plan;
}
