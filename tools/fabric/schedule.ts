// Who meets whom, and when. No host is in two pairs of a round, so none competes with itself.

export type Pair = readonly [number, number];

/** The rounds in which every one of `hosts` hosts meets every other, or `most` if that is fewer. */
export function countRounds(hosts: number, most: number = Infinity): number {
  return hosts < 2 ? 0 : Math.min(most, hosts - 1 + hosts % 2);
}

/**
 * The rounds of a round-robin tournament, by the circle method. With `most`, a sample that is spread evenly over
 * them. If the number of ranks is odd, one sits out each round.
 */
export function* allRounds(ranks: readonly number[], most?: number): Generator<Pair[]> {
  const circle = countRounds(ranks.length);
  const count = countRounds(ranks.length, most);
  for (let round = 0; round < count; round++) {
    const centre = Math.floor(round * circle / count);
    const pairs: Pair[] = circle < ranks.length ? [[ranks[centre], ranks[circle]]] : [];
    for (let step = 1; step < circle / 2; step++) {
      pairs.push([ranks[(centre + step) % circle], ranks[(centre - step + circle) % circle]]);
    }
    yield pairs;
  }
}

/** Puts each of some pairs into the first round in which both of its ranks are free. */
export function packRounds<T extends { pair: Pair }>(items: Iterable<T>): T[][] {
  const rounds: T[][] = [];
  const busy: Set<number>[] = [];
  for (const item of items) {
    const [a, b] = item.pair;
    let round = 0;
    while (busy[round]?.has(a) || busy[round]?.has(b)) round++;
    (busy[round] ??= new Set()).add(a).add(b);
    (rounds[round] ??= []).push(item);
  }
  return rounds;
}
