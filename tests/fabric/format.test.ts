import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { checkMessage, LIMITS } from "../../tools/fabric/format.ts";
import { JsonLines } from "../../tools/common/json-lines.ts";
import { FormatError } from "../../util/options.ts";
import { madeUpRank } from "./made-up.ts";

const SEEDED = { seed: 16, numRuns: 200 };
const encode = (message) => `${JSON.stringify(message)}\n`;
const decode = (...pieces: string[]) => {
  const decoder = new JsonLines(10_000);
  return pieces.flatMap((piece) => [...decoder.push(piece)]).map(checkMessage);
};

const { hello, answer } = madeUpRank(1, { size: 2 });
const open = { type: "open", card: 0, listen: true, count: 500, duration: 100 }, opened = answer(open);
const words = fc.stringMatching(/^[ -~é中]{0,40}$/), count = fc.nat(LIMITS.count);
const figure = fc.option(fc.double({ min: 1, max: 1e6, noNaN: true }));
const messages = fc.oneof(
  fc.constantFrom(open, opened, { ...opened, type: "connect" }, { type: "measure" }, { type: "count" }),
  fc.tuple(fc.nat(LIMITS.ranks - 1), words).map(([rank, hostname]) => ({ ...hello, rank, hostname })),
  fc.tuple(count, count).map(([small, full]) => ({ type: "closed", small, full })),
  fc.tuple(count, figure, figure, fc.option(words))
    .map(([sent, latency, bandwidth, error]) => ({
      type: "measured",
      sent,
      latency,
      bandwidth,
      steadiness: 1,
      error,
    })),
  fc.tuple(words, fc.bigInt(0n, 2n ** 64n - 1n))
    .map(([name, value]) => ({
      type: "counted",
      counters: [{ card: 0, name, value: String(value), saturated: value === 0n }],
    })),
);

test("a hello is as the manual has it", () => {
  assert.equal(
    encode(hello),
    '{"type":"hello","rank":1,"size":2,"hostname":"node0001","findings":[],' +
      '"cards":[{"device":"mlx5_0","port":1,"mtu":4096,"subnet":"10.0.0.0"}]}\n',
  );
  assert.deepEqual(decode('{"type":"closed","small":1,"full":2,"later":3}\n'), [{
    type: "closed",
    small: 1,
    full: 2,
  }]);
});

test("messages come back the same, however the text is cut and whatever signs of life are between", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(messages, fc.nat(2))), fc.integer({ min: 1, max: 300 }), (sent, step) => {
      const text = sent.map(([message, beats]) => encode(message) + "\n".repeat(beats)).join("");
      const pieces = text.match(new RegExp(`[^]{1,${step}}`, "g")) ?? [];
      assert.deepEqual(decode(...pieces), sent.map(([message]) => message));
    }),
    SEEDED,
  );
});

test("any value in any field is refused, or gives a message that can be printed and sent on", () => {
  const values = fc.oneof(fc.jsonValue(), fc.string({ unit: "binary" }), fc.constant("\x1b[2J\u202e\ud800"));
  fc.assert(
    fc.property(messages, fc.nat(), values, (message, at, value) => {
      let fields = 0, field = 0;
      JSON.stringify(message, (_, item) => (fields++, item));
      const line = `${JSON.stringify(message, (_, item) => field++ === at % fields ? value : item)}\n`;
      let decoded;
      try {
        [decoded] = decode(line);
      } catch (error) {
        return assert.ok(error instanceof FormatError, error);
      }
      JSON.stringify(
        decoded,
        (_, item) => (typeof item === "string" && assert.doesNotMatch(item, /\p{C}/u), item),
      );
      assert.deepEqual(decode(encode(decoded)), [decoded]);
    }),
    { ...SEEDED, numRuns: 1000 },
  );
});

test("what is past a limit is refused with the cause", () => {
  const refused = (message, cause) => assert.throws(() => decode(`${JSON.stringify(message)}\n`), cause);
  refused({ ...hello, cards: Array(LIMITS.cards + 1).fill(hello.cards[0]) }, /cards has 33 items/);
  refused({ ...hello, size: LIMITS.ranks + 1 }, /size must/);
  refused({ ...open, count: LIMITS.count + 1 }, /count must/);
  refused({ ...open, duration: LIMITS.duration + 1 }, /duration must/);
  refused({ type: "constructor" }, /no known type/);
  assert.throws(() => decode(" ".repeat(10_000), " "), /more than 10000 characters/);
  assert.equal(decode(encode({ ...hello, hostname: "x".repeat(999) }))[0].hostname.length, 255);
});
