// From bad links to their causes. A bad host spoils a link of every peer, so the blame goes to the common end.
import { type LinkResult, type Links, quantile } from "./links.ts";

/** In the order in which they explain each other: a host that loses packets is slow too, and may seem unreachable. */
const FAULTS = ["mtu", "loss", "unreachable", "slow"] as const;

/** What is wrong with a link. `"mtu"` is one that carries small datagrams and no full ones. */
export type Fault = typeof FAULTS[number];

/** Bad links with one cause. */
export interface Cause {
  fault: Fault;
  /** One host, one pair of hosts, or nearly all of the rail. */
  scope: "host" | "pair" | "rail";
  /** The host, or the two ends of the pair. */
  ranks: number[];
  /** The indexes of the links. */
  links: number[];
  /** Whether the fault has shown often enough that it is not noise. */
  confirmed: boolean;
}

/** What a good link of the rail does, and what counts as slow beside that. */
export interface Norm {
  latency: number;
  bandwidth: number;
  maxLatency: number;
  minBandwidth: number;
}

/** How often a link must be too slow, without exception. Noise makes a link slow far sooner than it breaks one. */
const SLOW_ATTEMPTS = 5;

/** The better quartile, since one bad host of three spoils two thirds of the links. Noise widens the margins. */
export function normOf(links: Links): Norm {
  const latency = quantile(links.sorted((link) => link.latency), 0.25);
  const bandwidth = quantile(links.sorted((link) => link.bandwidth), 0.75);
  const steadiness = quantile(links.sorted((link) => link.bandwidth === null ? null : link.steadiness), 0.25);
  return {
    latency,
    bandwidth,
    maxLatency: (3 * latency + 10) / steadiness,
    minBandwidth: 0.7 * bandwidth * steadiness,
  };
}

/** The fault that a link has, or may yet turn out to have. */
function faultOf(link: LinkResult, norm: Norm): Fault | undefined {
  const { sent, lostSmall, lostFull, lossy, failed, attempts, latency, bandwidth } = link;
  if (sent > 0 && lostFull === sent && lostSmall < sent / 2) return "mtu";
  if (sent > 0 && lostSmall + lostFull === 2 * sent) return "unreachable";
  if (lossy >= 2 || (lossy === 1 && attempts < 3)) return "loss";
  if (failed === attempts) return "unreachable";
  if ((latency ?? 0) > norm.maxLatency || (bandwidth ?? Infinity) < norm.minBandwidth) return "slow";
}

/** Whether a link's fault needs no further attempt. */
export function isConfirmed({ lossy, attempts }: LinkResult, fault: Fault): boolean {
  return fault === "loss" ? lossy >= 2 : attempts >= (fault === "slow" ? SLOW_ATTEMPTS : 3);
}

/** The links that leave one host, or those that reach it. Many faults affect only one of the two. */
interface Side {
  rank: number;
  /** How many links it has that no other cause explains. */
  count: number;
  bad: number[];
}

/** Takes the worst sides first. Each explains its links, which then no longer count against the other end. */
function commonEnds(sides: Side[]): Map<number, number[]> {
  const present = sides.filter(Boolean);
  const hosts = new Map<number, number[]>();
  const taken = new Set<number>();
  const share = (side?: Side): number => side === undefined ? 0 : side.bad.length / side.count;
  const both = ({ rank }: Side): number => share(sides[2 * rank]) + share(sides[2 * rank + 1]);
  // In a large cluster, slight loss shows on a minority of a host's links, yet on far more than of the others'.
  const outstanding = 8 + 3 * quantile(Uint32Array.from(present, ({ bad }) => bad.length).sort(), 0.5);
  for (const side of present.sort((a, b) => share(b) - share(a) || both(b) - both(a))) {
    const links = side.bad.filter((index) => !taken.has(index));
    const open = side.count - (side.bad.length - links.length);
    if (links.length < 2 || (links.length <= open / 2 && links.length < outstanding)) continue;
    for (const index of links) taken.add(index);
    hosts.set(side.rank, [...hosts.get(side.rank) ?? [], ...links]);
  }
  return hosts;
}

/** The hosts and the pairs whose links are accounted for. */
type Explained = Record<"hosts" | "pairs", Set<number>>;

function causesOf(fault: Fault, links: Links, norm: Norm, explained: Explained): Cause[] {
  const sides: Side[] = [];
  const bad: number[] = [];
  let count = 0;
  for (let index = 0; index < links.length; index++) {
    const link = links.at(index);
    if (explained.hosts.has(link.from) || explained.hosts.has(link.to) || explained.pairs.has(index >> 1)) {
      continue;
    }
    const isBad = faultOf(link, norm) === fault;
    for (const key of [2 * link.from, 2 * link.to + 1]) {
      const side = sides[key] ??= { rank: key >> 1, count: 0, bad: [] };
      side.count++;
      if (isBad) side.bad.push(index);
    }
    count++;
    if (isBad) bad.push(index);
  }
  function cause(scope: Cause["scope"], ranks: number[], indexes: number[]): Cause {
    const sure = indexes.filter((index) => isConfirmed(links.at(index), fault));
    const pairs = new Set(sure.map((index) => index >> 1)).size;
    return { fault, scope, ranks, links: indexes, confirmed: pairs >= (scope === "pair" ? 1 : 2) };
  }
  const ranks = [...new Set(sides.filter(Boolean).map(({ rank }) => rank))];
  if (ranks.length > 2 && bad.length >= 0.95 * count) return [cause("rail", ranks, bad)];
  const hosts = commonEnds(sides);
  const causes = [...hosts].map(([rank, indexes]) => cause("host", [rank], indexes));
  for (const indexes of Map.groupBy(bad, (index) => index >> 1).values()) {
    const { from, to } = links.at(indexes[0]);
    if (hosts.has(from) || hosts.has(to)) continue;
    causes.push(cause("pair", indexes.length > 1 && to < from ? [to, from] : [from, to], indexes));
  }
  return causes;
}

/**
 * The fewest causes that explain a rail's bad links. The links of ranks that are `gone` are left out, and ranks with
 * an `oddMtu` are not called slow as well.
 */
export function blame(links: Links, known: { gone: number[]; oddMtu: number[] }): Cause[] {
  const norm = normOf(links);
  const explained: Explained = { hosts: new Set(known.gone), pairs: new Set() };
  return FAULTS.flatMap((fault) => {
    if (fault === "slow") known.oddMtu.forEach((rank) => explained.hosts.add(rank));
    const causes = causesOf(fault, links, norm, explained);
    for (const { scope, ranks, links: [first] } of causes) {
      if (scope === "pair") explained.pairs.add(first >> 1);
      else ranks.forEach((rank) => explained.hosts.add(rank));
    }
    return causes;
  });
}
