// The schedule, the blame and the second looks together, on made-up ranks.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { findRails } from "../../tools/fabric/rails.ts";
import { allRounds, countRounds, packRounds } from "../../tools/fabric/schedule.ts";
import { accused } from "./guests.ts";
import { type LinkFaults, madeUpCard, surveyMadeUp } from "./made-up.ts";

const SEEDED = { seed: 16, numRuns: 40 };
const range = (length: number) => Array.from({ length }, (_, i) => i);
const FAULTS: [string, LinkFaults][] = [
  ["loss", { loss: 0.02 }],
  ["mtu", { fullLoss: 1 }],
  ["unreachable", { dead: true }],
  ["slow", { speed: 0.5 }],
  ["slow", { delay: 10 }],
];
const faults = fc.constantFrom(...FAULTS), ways = fc.constantFrom("out", "in", "both");
const touches = (way, rank, from, to) => (way !== "in" && from === rank) || (way !== "out" && to === rank);

/** A size, and some different ranks below it. */
function clusters(min: number, ranks: number) {
  return fc.integer({ min, max: 20 }).chain((size) =>
    fc.tuple(fc.constant(size), fc.shuffledSubarray(range(size), { minLength: ranks, maxLength: ranks }))
  );
}

function assertRounds(rounds): string[] {
  for (const round of rounds) assert.equal(new Set(round.flat()).size, 2 * round.length);
  return rounds.flat().map((pair) => String(pair.toSorted()));
}

test("every pair meets once, in about as many rounds as there are ranks, and a sample repeats none", () => {
  fc.assert(
    fc.property(
      fc.uniqueArray(fc.nat(999), { maxLength: 40, size: "max" }),
      fc.integer({ min: 1, max: 45 }),
      (ranks, most) => {
        const { length } = ranks, rounds = [...allRounds(ranks)], pairs = assertRounds(rounds);
        assert.ok(rounds.length <= length && rounds.flat(2).every((rank) => ranks.includes(rank)));
        assert.deepEqual(
          [pairs.length, new Set(pairs).size],
          Array(2).fill(Math.abs(length * (length - 1) / 2)),
        );
        const sample = [...allRounds(ranks, most)];
        assert.equal(sample.length, Math.min(most, rounds.length));
        assert.equal(new Set(assertRounds(sample)).size, sample.length * (length >> 1));
      },
    ),
    SEEDED,
  );
  assert.equal(countRounds(1024), 1023);
});

test("packing keeps every pair, and no rank is in two of a round", () => {
  const pairs = fc.array(fc.uniqueArray(fc.nat(8), { minLength: 2, maxLength: 2 }), { size: "medium" });
  fc.assert(
    fc.property(pairs, (given) => {
      const rounds = packRounds(given.map((pair) => ({ pair }))).map((round) =>
        round.map(({ pair }) => pair)
      );
      assert.deepEqual(assertRounds(rounds).sort(), given.map((pair) => String(pair.toSorted())).sort());
    }),
    SEEDED,
  );
});

test("a bad host is named and its peers are not, in a sample of any size too", () =>
  fc.assert(
    fc.asyncProperty(
      clusters(3, 1),
      faults,
      ways,
      fc.constantFrom(1, 2, 5, Infinity),
      async ([size, [bad]], [kind, fault], way, rounds) => {
        // In a sample of a few hosts, too few good links are left to show what slow means.
        fc.pre(kind !== "slow" || size > 5 || rounds >= size);
        const wire = (from, to) => touches(way, bad, from, to) && fault;
        assert.deepEqual(accused(await surveyMadeUp({ size, wire }, { rounds })), [`${bad} ${kind} host`]);
      },
    ),
    { ...SEEDED, numRuns: 120 },
  ));

test("a bad pair is named as a pair, even beside a bad host", () =>
  fc.assert(
    fc.asyncProperty(clusters(5, 3), faults, faults, ways, async ([size, [bad, a, b]], host, pair, way) => {
      const wire = (from, to) => touches(way, bad, from, to) ? host[1] : from === a && to === b && pair[1];
      const expected = [`${bad} ${host[0]} host`, `${a} ${pair[0]} pair ${b}`];
      assert.deepEqual(accused(await surveyMadeUp({ size, wire })), expected);
    }),
    SEEDED,
  ));

test("any number of lossy hosts are told from the good ones, while those are a third", () =>
  fc.assert(
    fc.asyncProperty(clusters(3, 3), fc.nat(), ways, async ([size, [first]], many, way) => {
      const bad = range(1 + many % Math.min(size - 2, Math.floor(2 * size / 3))).map((i) =>
        (first + i) % size
      );
      const wire = (from, to) => bad.some((rank) => touches(way, rank, from, to)) && { loss: 0.02 };
      const expected = bad.sort((a, b) => a - b).map((rank) => `${rank} loss host`);
      assert.deepEqual(accused(await surveyMadeUp({ size, wire })), expected);
    }),
    SEEDED,
  ));

test("faults that pass leave no suspect, wherever they strike", () =>
  fc.assert(
    fc.asyncProperty(
      clusters(2, 1),
      faults,
      fc.integer({ min: 1, max: 9 }),
      async ([size, [host]], [, fault], every) => {
        const looks = new Map<string, number>();
        const wire = (from, to) => {
          // A measurement looks at its wire twice, once from each end.
          const key = `${from} ${to}`, look = looks.set(key, (looks.get(key) ?? 0) + 1).get(key)!;
          return look <= 2 && (from === host || (3 * from + to) % every === 0) && fault;
        };
        assert.deepEqual(accused(await surveyMadeUp({ size, wire })), []);
      },
    ),
    SEEDED,
  ));

test("a rank that never comes or dies at any step is the only suspect, and the others are all measured", () =>
  fc.assert(
    fc.asyncProperty(clusters(3, 1), fc.integer({ min: -1, max: 9 }), async ([size, [bad]], life) => {
      const result = await surveyMadeUp({ size }, { lives: (rank) => rank === bad ? life : Infinity });
      assert.deepEqual(accused(result), [`${bad} ${life < 0 ? "missing" : "died"} host`]);
      const others = [...result.survey.rails[0].links].filter(({ from, to }) => from !== bad && to !== bad);
      assert.equal(others.length, (size - 1) * (size - 2));
    }),
    SEEDED,
  ));

test("slight loss on a fifth of a host's links is the host's, and confirming it takes few rounds", async () => {
  const wire = (from, to) => from === 7 && to % 5 === 0 && { loss: 0.001 };
  const result = await surveyMadeUp({ size: 64, wire });
  assert.deepEqual(accused(result), ["7 loss host"]);
  assert.ok(result.measurements <= 64 * 63 + 12);
});

test("loss everywhere is the rail's, and an odd MTU is not called slow as well", async () => {
  const everywhere = await surveyMadeUp({ size: 3, wire: () => ({ loss: 0.02 }) });
  assert.deepEqual(accused(everywhere), ["0 loss rail", "1 loss rail", "2 loss rail"]);
  const hello = (rank) => rank === 2 && { cards: [madeUpCard(0, 1024)] };
  const odd = await surveyMadeUp({
    size: 4,
    hello,
    wire: (from, to) => touches("both", 2, from, to) && { speed: 0.3 },
  });
  assert.deepEqual(accused(odd), ["2 mtu host"]);
});

test("each rail is judged by itself, and a host that lacks one is named", async () => {
  const hello = (rank) => ({ cards: (rank === 3 ? [1] : [0, 1]).map((index) => madeUpCard(index)) });
  const result = await surveyMadeUp({
    size: 4,
    hello,
    wire: (from, _, card) => from === 1 && card === 1 && { loss: 0.1 },
  });
  assert.deepEqual(accused(result), ["1 loss host", "3 no-card host"]);
  assert.deepEqual(result.suspects.map(({ rail }) => rail), [1, 0]);
});

test("cards are matched by subnet, or else by name, or else in order", () => {
  const match = (...hosts: string[]) =>
    findRails(
      hosts.map((host) =>
        host.split(" ").map(([device, subnet]) => ({ device, subnet: subnet ?? null, port: 1, mtu: 4096 }))
      ),
    ).map(({ cards }) => hosts.map((_, rank) => cards.get(rank) ?? "-").join(""));
  assert.deepEqual(match("a1 b2", "a2 b1", "a1 b2"), ["010", "101"]);
  assert.deepEqual(match("a1 b1", "a1 b1", "b1"), ["00-", "110"]);
  assert.deepEqual(match("a1 b2", "b3", "a4 b5"), ["0-0", "101"]);
  assert.deepEqual(match("a b", "c d"), ["00", "11"]);
});

test("a check that would not fit in memory is refused before it starts", async () => {
  await assert.rejects(surveyMadeUp({ size: 4200 }), /limit is 16777216. Sample them with --rounds/);
});

test("cards of one network share a rail, however each host numbers them and whichever network is routed", () => {
  const host = fc.shuffledSubarray(["storage", "compute"], { minLength: 2 });
  fc.assert(
    fc.property(fc.array(host, { minLength: 2 }), fc.integer({ min: 1, max: 4 }), (hosts, rack) => {
      const cards = hosts.map((networks, rank) =>
        networks.map((network, i) => ({
          ...madeUpCard(i),
          subnet: network === "storage" ? "10.0.0.0" : `10.1.${Math.floor(rank / rack)}.0`,
        }))
      );
      const rails = findRails(cards).map((rail) => [...rail.cards].map(([rank, i]) => hosts[rank][i]));
      assert.deepEqual(rails.sort(), [hosts.map(() => "compute"), hosts.map(() => "storage")]);
    }),
    { seed: 26 },
  );
});
