// Puts what a survey found into words.
import type { Cause, Fault } from "./blame.ts";
import { type LinkResult, quantile, rounded, totalLoss } from "./links.ts";
import type { RailResult, RankResult, Survey } from "./survey.ts";

/** A rank that an operator should look at. */
export interface Suspect {
  rank: number;
  /** `"missing"` never came, `"died"` left early, `"broken"` has no working RDMA, and `"no-card"` lacks a rail. */
  kind: Fault | "missing" | "died" | "broken" | "no-card";
  /** Whether the fault is this host's, that of its link with `peer`, or common to the rail. */
  scope: Cause["scope"];
  /** The index of the rail. */
  rail?: number;
  peer?: number;
  reason: string;
}

function host(rank: number, kind: Suspect["kind"], reason: string): Suspect {
  return { rank, kind, scope: "host", reason };
}

function ofRank(result: RankResult | undefined, rank: number): Suspect[] {
  if (result === undefined) {
    return [
      host(rank, "missing", "never came. Check that it was started, and that it reaches rank 0 over TCP"),
    ];
  }
  if (result.hello.cards.length > 0) {
    return result.gone === undefined ? [] : [host(rank, "died", `left before the end: it ${result.gone}`)];
  }
  const error = result.hello.findings.find(({ severity }) => severity === "error");
  return [host(rank, "broken", `has no working RDMA: ${error?.message ?? "no port is active"}`)];
}

function describeSlowness(links: LinkResult[], { norm }: RailResult): string {
  const parts: string[] = [];
  const middle = (values: number[]): number => rounded(quantile(values.sort((a, b) => a - b), 0.5));
  const rates = links.map(({ bandwidth }) => bandwidth ?? NaN).filter((rate) => rate < norm.minBandwidth);
  const times = links.map(({ latency }) => latency ?? NaN).filter((time) => time > norm.maxLatency);
  if (rates.length > 0) parts.push(`${middle(rates)} MiB/s where others reach ${rounded(norm.bandwidth)}`);
  if (times.length > 0) parts.push(`${middle(times)} µs where others take ${rounded(norm.latency)}`);
  return parts.join(", and ");
}

/** What is wrong. `way` is such as "to 3 peers". */
function describeFault(fault: Fault, links: LinkResult[], way: string, rail: RailResult): string {
  const { sent, lost } = totalLoss(links);
  switch (fault) {
    case "loss":
      return `loses ${rounded(100 * lost / sent, 2)}% of datagrams ${way} (${lost} of ${sent})`;
    case "mtu":
      return `loses every full-size datagram ${way}, but not small ones. Check the MTU of the switch ports`;
    case "unreachable":
      return `has failing links ${way}: ${
        links.find(({ error }) => error)?.error ?? "every datagram was lost"
      }`;
    case "slow":
      return `is slow ${way}: ${describeSlowness(links, rail)}`;
  }
}

function ofCause(
  { fault, scope, ranks, links: indexes }: Cause,
  rail: RailResult,
  survey: Survey,
): Suspect[] {
  const links = indexes.map((index) => rail.links.at(index));
  const [rank, peer] = ranks;
  if (scope === "rail") {
    const reason = `like the whole rail, ${describeFault(fault, links, "to its peers", rail)}`;
    return ranks.map((rank) => ({ rank, kind: fault, scope, reason }));
  }
  const sends = links.some(({ from }) => from === rank);
  const receives = links.some(({ to }) => to === rank);
  const whom = scope === "pair"
    ? `${survey.ranks[peer]?.hello.hostname} (rank ${peer}) alone`
    : `${new Set(indexes.map((index) => index >> 1)).size} peers`;
  const way = `${sends && receives ? "to and from" : sends ? "to" : "from"} ${whom}`;
  return [{ rank, kind: fault, scope, peer, reason: describeFault(fault, links, way, rail) }];
}

function ofRail(rail: RailResult, survey: Survey): Suspect[] {
  const working = survey.ranks.flatMap((result, rank) => result?.hello.cards.length ? [rank] : []);
  const lacking = rail.cards.size > working.length / 2 ? working.filter((rank) => !rail.cards.has(rank)) : [];
  return [
    ...lacking.map((rank) =>
      host(rank, "no-card", `has no active card on this rail, as ${rail.cards.size} others do`)
    ),
    ...rail.oddMtu.map((rank) => {
      const own = survey.ranks[rank]?.hello.cards[rail.cards.get(rank) as number].mtu;
      return host(rank, "mtu", `has an MTU of ${own} where others have ${rail.mtu}`);
    }),
    ...rail.causes.flatMap((cause) => ofCause(cause, rail, survey)),
  ];
}

/** Every suspect: hosts before pairs, and then by rank. */
export function findSuspects(survey: Survey): Suspect[] {
  const onRails = survey.rails.flatMap((result, rail) =>
    ofRail(result, survey).map((each) => ({ ...each, rail }))
  );
  const order = ({ scope }: Suspect): number => ["host", "rail", "pair"].indexOf(scope);
  return [...survey.ranks.flatMap(ofRank), ...onRails].sort((a, b) => order(a) - order(b) || a.rank - b.rank);
}
