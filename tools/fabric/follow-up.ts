// What to measure once the rounds are over, so that noise is cleared and a sample still finds the common end.
import { type Cause, isConfirmed } from "./blame.ts";
import type { Links } from "./links.ts";
import type { Pair } from "./schedule.ts";

/** A pair to measure. If it has been measured before, `index` is its first link. */
export interface Visit {
  pair: Pair;
  index?: number;
}

/** The peers that tell a bad host from a bad pair. */
const WITNESSES = 3;

/** A few links of each cause in doubt. All those of a bad host would take as many rounds again as the check did. */
function repeats(links: Links, causes: readonly Cause[], budget: number): Visit[] {
  const indexes = causes.filter(({ confirmed }) => !confirmed).flatMap((cause) => {
    const doubtful = cause.links.filter((index) => !isConfirmed(links.at(index), cause.fault));
    return [...new Set(doubtful.map((index) => index & ~1))].slice(0, budget);
  });
  return [...new Set(indexes)].map((index) => ({ pair: [links.at(index).from, links.at(index).to], index }));
}

/** New peers for the ends of bad pairs that have met too few, and for any rank that has met none. */
function introductions(links: Links, causes: readonly Cause[], ranks: readonly number[]): Visit[] {
  const met = new Map(ranks.map((rank) => [rank, [] as number[]]));
  const visits: Visit[] = [];
  function meet(rank: number, peer: number): void {
    const peers = met.get(rank);
    if (peers !== undefined && peers.length < WITNESSES && met.has(peer)) peers.push(peer);
  }
  for (const { from, to } of links) meet(from, to);
  const involved = new Set(causes.flatMap((cause) => cause.ranks));
  const inPairs = new Set(causes.flatMap((cause) => cause.scope === "pair" ? cause.ranks : []));
  const clean = ranks.filter((rank) => !involved.has(rank));
  let turn = 0;
  for (const [rank, peers] of met) {
    const wanted = inPairs.has(rank) ? WITNESSES : 1;
    for (let tried = 0; peers.length < wanted && tried < clean.length; tried++) {
      const peer = clean[turn++ % clean.length];
      if (peer === rank || peers.includes(peer)) continue;
      meet(rank, peer);
      meet(peer, rank);
      visits.push({ pair: [rank, peer] });
    }
  }
  return visits;
}

/** The pairs of pass number `pass`, among the `ranks` that are still there. None once all is settled. */
export function followUp(
  links: Links,
  causes: readonly Cause[],
  { ranks, pass }: { ranks: readonly number[]; pass: number },
): Visit[] {
  return [...repeats(links, causes, 3 * 2 ** Math.max(0, pass - 4)), ...introductions(links, causes, ranks)];
}
