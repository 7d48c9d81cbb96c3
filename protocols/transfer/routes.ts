// Which of the server's addresses each card should dial. No I/O.
import { type HostAddress, isOnLink } from "../../verbs/mod.ts";
import { MAX_ADDRESSES, type ServerAddress } from "./format.ts";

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

const MAX_ROUTES = 4;

/** The addresses that rails can use, by port. */
function byPort(addresses: readonly HostAddress[]): HostAddress[][] {
  const routable = addresses.filter(({ linkLocal }) => !linkLocal);
  return [...Map.groupBy(routable, ({ device, port }) => `${device} ${port}`).values()];
}

/** @internal What a server tells of its addresses: each port's best first, since a long list is cut. */
export function advertise(own: readonly HostAddress[]): ServerAddress[] {
  return byPort(own).flatMap((list, link) => list.map(({ hostname }, rank) => ({ hostname, link, rank })))
    .sort((a, b) => a.rank - b.rank).slice(0, MAX_ADDRESSES).map(({ rank: _, ...address }) => address);
}

/**
 * @internal Spreads this host's ports over the server's. `first` is the rail that was dialled, and the routes of its
 * port are what it can fall back on.
 */
export function planRoutes(
  own: readonly HostAddress[],
  theirs: readonly ServerAddress[],
  first: { local: HostAddress | undefined; device: string; remote: string },
): { fallbacks: Route[]; others: PortRoutes[] } {
  const family = first.remote.includes(":") ? "ipv6" : "ipv4";
  const uses = new Map([[theirs.find(({ hostname }) => hostname === first.remote)?.link, 1]]);
  const plan = { fallbacks: [] as Route[], others: [] as PortRoutes[] };
  for (const locals of byPort(own)) {
    const { device, port } = locals[0];
    const pairs = locals.flatMap((local) =>
      theirs.filter(({ hostname }) => hostname.includes(":") === (local.family === "ipv6"))
        .map((remote) => ({ local, remote }))
    );
    const near = pairs.filter(({ local, remote }) => isOnLink(local, remote.hostname));
    const rank = ({ local, remote }: typeof pairs[number]): number =>
      2 * (uses.get(remote.link) ?? 0) + Number(local.family !== family);
    const ranked = (near.length > 0 ? near : pairs).sort((a, b) => rank(a) - rank(b));
    // One route to each of the server's ports, since a second address of a dead port is dead too.
    const best = [...Map.groupBy(ranked, ({ remote }) => remote.link).values()].map(([pair]) => pair)
      .slice(0, MAX_ROUTES);
    const routes = best.map(({ local, remote }) => ({
      hostname: remote.hostname,
      localAddress: local.hostname,
    }));
    if (device === first.device && port === (first.local?.port ?? port)) {
      if (near.length > 0) plan.fallbacks = routes.filter(({ hostname }) => hostname !== first.remote);
    } else if (best.length > 0) {
      uses.set(best[0].remote.link, (uses.get(best[0].remote.link) ?? 0) + 1);
      plan.others.push({ device, routes, guessed: near.length === 0 });
    }
  }
  return plan;
}
