// A rail is the cards, one on each host, that are meant to reach each other.
import type { Card } from "./format.ts";

export interface Rail {
  /** What most hosts call their card on it, such as `"mlx5_0:1"`. */
  name: string;
  /** For each rank that is on it, the index of its card. */
  cards: Map<number, number>;
}

function cardName({ device, port }: Card): string {
  return `${device}:${port}`;
}

/** The most common value. Of equals, the first. */
export function mostCommon<T>(values: readonly T[]): T {
  return [...Map.groupBy(values, (value) => value).values()].sort((a, b) => b.length - a.length)[0][0];
}

/** Some cards, by rank. */
type Group = Map<number, Card>;

/** Joins the groups that have one key, as far as no host is then in one twice. The larger ones choose first. */
function join(groups: Group[], keyOf: (card: Card) => unknown): Group[] {
  const alike = Map.groupBy(groups, (group) => mostCommon([...group.values()].map(keyOf)));
  return [...alike.values()].flatMap((candidates) => {
    const joined: Group[] = [];
    for (const group of candidates.sort((a, b) => b.size - a.size)) {
      const home = joined.find((other) => !group.keys().some((rank) => other.has(rank)));
      if (home === undefined) joined.push(group);
      else group.forEach((card, rank) => home.set(rank, card));
    }
    return joined;
  });
}

/**
 * Matches the hosts' cards by subnet, then by name, and then by their order. Subnets come first since hosts number
 * their cards differently, but a routed network has one for each host or rack, and cards of one host may share one.
 */
export function findRails(hosts: readonly (readonly Card[])[]): Rail[] {
  const keys: ((card: Card) => unknown)[] = [
    (card) => `${card.subnet} ${cardName(card)}`,
    (card) => card.subnet ?? cardName(card),
    cardName,
    () => "",
  ];
  const singles = hosts.flatMap((cards, rank) => cards.map((card): Group => new Map([[rank, card]])));
  const rails = keys.reduce(join, singles).map((group): Rail => {
    const members = [...group].sort(([a], [b]) => a - b);
    return {
      name: mostCommon(members.map(([, card]) => cardName(card))),
      cards: new Map(members.map(([rank, card]) => [rank, hosts[rank].indexOf(card)])),
    };
  });
  return rails.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}
