import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import {
  FormatError,
  integer,
  list,
  oneOf,
  optional,
  readMessage,
  readOptions,
  record,
  text,
} from "../../util/options.ts";
import { nearestName } from "../../util/text.ts";

test("the nearest name is found for slips of case, letters and words", () => {
  const names = ["hostname", "port", "tos", "keepAlive", "timeout", "receiveBufferSize", "sendBufferSize"];
  const slips = {
    keepalive: "keepAlive",
    keep_alive: "keepAlive",
    receiveSize: "receiveBufferSize",
    host: "hostname",
    timeuot: "timeout",
    colour: undefined,
  };
  for (const [slip, name] of Object.entries(slips)) assert.equal(nearestName(slip, names), name, slip);
});

test("options get their defaults, and an unknown name is refused every time", () => {
  const shape = { port: integer(0, 9), size: optional(integer(1), 4) };
  assert.deepEqual(readOptions("f", shape, { port: 1, size: null, absent: undefined }), { port: 1, size: 4 });
  for (let i = 0; i < 2; i++) {
    assert.throws(() => readOptions("f", shape, { port: 1, Size: 2 }), {
      name: "TypeError",
      message: 'f has no option "Size". Did you mean "size"?',
    });
  }
  assert.throws(() => readOptions("f", shape, { port: 1, toString: 2 }), /Its options are port, size/);
  assert.throws(() => readOptions("f", shape, { port: 10 }), RangeError);
  assert.throws(() => readOptions("f", shape, 7471), /options of f must be an object, not 7471/);
});

test("any JSON from a peer is read as its shape says, or refused in short words that are safe to print", () => {
  const shape = { type: oneOf("a"), items: list(record({ name: text(1, 3) }), 2) };
  const items = fc.array(fc.record({ name: fc.string({ unit: "binary", maxLength: 4 }) }), { maxLength: 3 });
  const near = fc.record({
    type: fc.oneof(fc.constant("a"), fc.string({ unit: "binary" })),
    items,
    more: fc.jsonValue(),
  });
  fc.assert(
    fc.property(fc.oneof(fc.jsonValue(), near), (value) => {
      try {
        assert.deepEqual(readMessage(shape, value), {
          type: "a",
          items: value.items.map(({ name }) => ({ name })),
        });
      } catch (error) {
        assert.ok(
          error instanceof FormatError && error.message.length < 250 && !/\p{C}/u.test(error.message),
          error,
        );
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});
