import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import fc from "fast-check";
import { ANY_CARD, planRun, SettingsError, SWEEP } from "../../bench/mod.ts";
import * as codec from "../../bench/perftest/codec.ts";
import { otherCommand } from "../../bench/perftest/plan.ts";
import { formatIpv6 } from "../../util/ip-text.ts";

const SEEDED = { seed: 7, numRuns: 300 };

/** As ib_read_bw 6.06 wrote it. */
const RECORDED =
  "0000:0010:000304:3578ac:00000304:00007fe5f51fe000:00:00:00:00:00:00:00:00:00:00:ff:ff:c0:00:02:01:00000000:\0";

const gid = fc.uint8Array({ minLength: 16, maxLength: 16 }).map(formatIpv6);
const anyKey = (gid) =>
  fc.record({
    lid: fc.nat(0xffff),
    readDepth: fc.nat(255),
    qpNumber: fc.nat(0xff_ffff),
    psn: fc.nat(0xff_ffff),
    rkey: fc.integer({ min: 0, max: 0xffff_ffff }),
    address: fc.bigInt(0n, 2n ** 64n - 1n),
    gid,
  }).map((key) => ({ ...key }));
const keyInForm = fc.oneof(
  fc.tuple(anyKey(fc.option(gid, { nil: undefined })), fc.constant("text")),
  fc.tuple(anyKey(gid), fc.constantFrom(56, 64)),
);

test("a key is what perftest writes", () => {
  const key = codec.decodeKey(Buffer.from(RECORDED), "text");
  const numbers = { lid: 0, readDepth: 16, qpNumber: 0x304, psn: 0x3578ac, rkey: 0x304 };
  assert.deepEqual(key, { ...numbers, address: 0x7fe5f51fe000n, gid: "::ffff:192.0.2.1" });
  assert.equal(String(codec.encodeKey(key, "text")), RECORDED);
  assert.equal(
    String(codec.encodeKey({ ...key, gid: undefined }, "text")),
    `${RECORDED.slice(0, 50)}00000000\0`,
  );
  for (const [version, length, at] of [["6.06", 56, 32], ["6.29", 64, 40]] as const) {
    const bytes = Buffer.from(codec.encodeKey(key, codec.structFor(version)));
    const found = [
      bytes.length,
      bytes.readUInt32BE(8),
      bytes.readBigUInt64BE(24),
      bytes.readUInt32BE(at + 12),
    ];
    assert.deepEqual(found, [length, 0x304, key.address, 0xc0000201]);
  }
});

test("a key survives each form, and no beginning of it passes for the whole", () => {
  fc.assert(
    fc.property(keyInForm, fc.nat(), ([key, form], cut) => {
      const bytes = codec.encodeKey(key, form), part = bytes.subarray(0, cut % bytes.length);
      assert.deepEqual(codec.decodeKey(bytes, form), key);
      assert.throws(() => codec.decodeKey(part, form), codec.MessageError);
      if (form !== "text") return;
      assert.ok(codec.keyLength(part, form) > part.length);
      assert.equal(codec.keyLength(Buffer.concat([bytes, Buffer.from("done\0")]), form), bytes.length);
    }),
    SEEDED,
  );
});

/** What a decoder gives, or undefined if it refuses in the proper way. */
function unlessRefused(decode) {
  try {
    return decode();
  } catch (error) {
    assert.ok(error instanceof codec.MessageError, error);
    assert.doesNotMatch(error.message, /\p{Cc}/u);
  }
}

test("a damaged key is refused or within the limits", () => {
  fc.assert(
    fc.property(keyInForm, fc.nat(), fc.nat(255), ([key, form], at, byte) => {
      const bytes = codec.encodeKey(key, form);
      bytes[at % bytes.length] = byte;
      const { lid, readDepth, qpNumber, psn, rkey } = unlessRefused(() => codec.decodeKey(bytes, form)) ??
        key;
      assert.ok(lid < 2 ** 16 && readDepth < 2 ** 8 && qpNumber < 2 ** 24 && psn < 2 ** 24 && rkey < 2 ** 32);
    }),
    { ...SEEDED, numRuns: 2000 },
  );
});

test("any bytes in place of another message are refused or within the limits", () => {
  fc.assert(
    fc.property(fc.uint8Array({ minLength: 40, maxLength: 40 }), fc.nat(16), (bytes, zeros) => {
      bytes.fill(0, 0, zeros);
      assert.match(unlessRefused(() => codec.decodeVersion(bytes.subarray(0, 16))) ?? "6.06", /^\d+\.\d+$/);
      assert.ok((unlessRefused(() => codec.decodeWord("page size", bytes)) ?? 0) <= 2 ** 18);
      assert.ok([256, 512, 1024, 2048, 4096].includes(unlessRefused(() => codec.decodeMtu(bytes)) ?? 256));
      const fields = [0, 8, 16, 24, 32].map((at) => bytes.subarray(at, at + 8));
      const { size = 0, count = 0, rate = 0 } = unlessRefused(() => codec.decodeOutcome(fields)) ?? {};
      assert.ok(Number.isSafeInteger(size) && Number.isSafeInteger(count) && rate >= 0 && rate <= 1e12);
    }),
    SEEDED,
  );
});

test("versions, words, MTUs and reports survive", () => {
  for (const version of ["5.70", "6.06", "6.29"]) {
    assert.equal(codec.decodeVersion(codec.encodeVersion(version)), version);
  }
  assert.throws(() => codec.decodeVersion(codec.encodeVersion("5.60")), /perftest 5\.60.*oldest/);
  assert.equal(codec.decodeWord("page size", codec.encodeWord(65536)), 65536);
  assert.deepEqual([256, 4096].map((mtu) => String(codec.encodeMtu(mtu))), ["1\0", "5\0"]);
  assert.equal(codec.decodeMtu(codec.encodeMtu(1024)), 1024);
  const rate = fc.double({ min: 1e-3, max: 1e10, noNaN: true });
  fc.assert(
    fc.property(fc.record({ size: fc.nat(), count: fc.maxSafeNat(), rate }), (sent) => {
      const { size, count, rate } = codec.decodeOutcome(codec.encodeOutcome(sent));
      assert.deepEqual([size, count], [sent.size, sent.count]);
      assert.ok(Math.abs(rate / sent.rate - 1) < 1e-12);
    }),
    SEEDED,
  );
  assert.equal(codec.decodeOutcome(codec.encodeOutcome({ size: 2, count: 5, rate: Infinity })).rate, 0);
});

test("the other end's command has all that the two must agree on", () => {
  const line = (name, wishes = {}, where = {}) =>
    otherCommand(planRun({ tests: [name], ...wishes }, "client", ANY_CARD), wishes, {
      port: 18515,
      ...where,
    });
  assert.equal(line("write-bw"), "ib_write_bw -F -n 5000 -s 65536");
  assert.equal(line("atomic-lat", { count: 7 }, { gid: "infiniband" }), "ib_atomic_lat -F -n 7 -x 0");
  assert.equal(
    line("send-bw", { sizes: SWEEP, transport: "ud", queuePairs: 2, tos: 8 }, {
      port: 9,
      host: "a",
      gid: "ipv6",
    }),
    "ib_send_bw -F -n 1000 -a -c UD -q 2 --ipv6 --tclass=8 -p 9 a",
  );
  assert.equal(
    line("write-bw", { list: 300, signalEvery: 100, inline: 64, cm: true, tos: 8 }),
    "ib_write_bw -F -n 5100 -s 65536 -t 300 -l 300 -Q 100 -I 64 -R --tos=8",
  );
});

test("what perftest cannot follow, or what would have no effect, is refused with the reason", () => {
  for (
    const [wishes, message, card] of [
      [{ tests: undefined }, /needs --test with one of send-lat/],
      [{ tests: ["send-lat", "send-bw"] }, /runs one test/],
      [{ tests: ["socket-lat"] }, /runs one test/],
      [{ sizes: [2, 4] }, /one size or all of --sweep/],
      [{ tests: ["atomic-bw"], sizes: SWEEP }, /--size means nothing/],
      [{ count: 4 }, /from 5 to/],
      [{ tests: ["send-lat"], count: 2 ** 21 + 1 }, /from 5 to 2097152/],
      [{ count: 10, list: 4 }, /multiple of --list/],
      [{ tests: ["read-lat"], queuePairs: 2 }, /--queue-pairs means nothing to read-lat/],
      [{ tests: ["read-bw"], inline: 8 }, /--inline means nothing/],
      [{ events: true }, /no completions/],
      [{ transport: "uc", cm: true }, /only RC/],
      [{ tests: ["send-bw"] }, /credits/, { iwarp: true }],
    ]
  ) {
    assert.throws(
      () => planRun({ tests: ["write-bw"], ...wishes }, "server", { ...ANY_CARD, ...card }),
      (error) => error instanceof SettingsError && message.test(error.message),
      String(message),
    );
  }
});
