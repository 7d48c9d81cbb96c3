import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import * as format from "../../tools/cp/format.ts";
import { FormatError } from "../../util/options.ts";

const seeded = { seed: 7473, numRuns: 300 };

test("a name is taken exactly when it is one component of a path, in bytes", () => {
  const name = fc.string({
    unit: fc.constantFrom(".", "a", "/", "\0", "\n", "\xff", "\u012f"),
    maxLength: 3,
  });
  fc.assert(
    fc.property(name, (name) => {
      const entries = [{ type: "folder", name, mode: 0o755, mtime: -0.5 }];
      const read = () => format.readList(format.decodeJson(format.encodeJson(entries)));
      if (["", ".", ".."].includes(name) || /[/\0\u012f]/.test(name)) assert.throws(read, FormatError);
      else assert.deepEqual(read(), entries);
    }),
    seeded,
  );
});

test("pieces are read back, and a part that ends within one is refused", () => {
  fc.assert(
    fc.property(fc.array(fc.uint8Array()), fc.uint8Array({ minLength: 1 }), fc.nat(), (pieces, last, cut) => {
      const frame = (piece) => Buffer.from([0, 0, 0, piece.length, ...piece]);
      const whole = Buffer.concat(pieces.map(frame));
      assert.deepEqual([...format.splitPieces(whole)].map((piece) => new Uint8Array(piece)), pieces);
      const short = Buffer.concat([whole, frame(last).subarray(0, 1 + cut % (3 + last.length))]);
      assert.throws(() => [...format.splitPieces(short)], FormatError);
    }),
    seeded,
  );
});

test("the longest entry fits in a slot, and the longest refusal in an answer", () => {
  const entry = {
    type: "link",
    name: "\x01".repeat(1024),
    target: "\x01".repeat(4095),
    mode: 0o777,
    mtime: -8e15,
  };
  assert.ok(format.encodeJson([entry]).length <= format.MIN_SLOT_SIZE);
  assert.ok(format.encodeJson(format.refusal("\u{1f600}".repeat(5000))).length <= 4096);
});
