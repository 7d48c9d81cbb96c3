// A rail is the cards, one on each host, that are meant to reach each other.
import type { Card } from "./format.ts";

/** One rail. */
export interface Rail {
  /** What most hosts call their card on it, such as `"mlx5_0:1"`. */
  name: string;
  /** For each rank that is on it, the index of its card. */
  cards: Map<number, number>;
}

/** A card's name, with its port. */
export function cardName({ device, port }: Card): string {
  return `${device}:${port}`;
}

/** The most common value. Of equals, the first. */
export function mostCommon<T>(values: readonly T[]): T {
  return [...Map.groupBy(values, (value) => value).values()].sort((a, b) => b.length - a.length)[0][0];
}

function groupCards(hosts: readonly (readonly Card[])[], keyOf: (card: Card) => string): Rail["cards"][] {
  const rails = new Map<string, Rail["cards"]>();
  hosts.forEach((cards, rank) => {
    const keys = cards.map(keyOf);
    keys.forEach((key, index) => {
      const numbered = `${keys.slice(0, index).filter((other) => other === key).length} ${key}`;
      rails.set(numbered, (rails.get(numbered) ?? new Map()).set(rank, index));
    });
  });
  return [...rails.values()];
}

/**
 * Matches the hosts' cards by subnet, by name or by their order, whichever joins the most. Subnets come first since
 * names can be swapped, but a routed fabric has a subnet for each host, and a mixed one has several names.
 */
export function findRails(hosts: readonly (readonly Card[])[]): Rail[] {
  const joined = (rails: Rail["cards"][]): number => rails.reduce((sum, { size }) => sum + size ** 2, 0);
  const bySubnet = (card: Card): string => card.subnet ?? cardName(card);
  const subnetsTell = hosts.every((cards) => new Set(cards.map(bySubnet)).size === cards.length);
  const [best] = [...subnetsTell ? [bySubnet] : [], cardName, () => ""]
    .map((keyOf) => groupCards(hosts, keyOf)).sort((a, b) => joined(b) - joined(a));
  const rails = best.map((cards) => ({
    name: mostCommon([...cards].map(([rank, index]) => cardName(hosts[rank][index]))),
    cards,
  }));
  return rails.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}
