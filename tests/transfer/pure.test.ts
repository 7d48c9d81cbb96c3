import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { BlockList } from "../../protocols/transfer/blocks.ts";
import * as format from "../../protocols/transfer/format.ts";
import { planRoutes } from "../../protocols/transfer/routes.ts";
import { RemoteRegion } from "../../verbs/mod.ts";

const check = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 300 });
const id = fc.stringMatching(/^[0-9a-f]{32}$/);
const requests = fc.oneof(
  fc.record({ type: fc.constant("open"), name: fc.string({ unit: "binary", minLength: 1, maxLength: 60 }) }),
  fc.record({ type: fc.constant("key"), publication: id }),
  fc.record({ type: fc.constant("release"), publications: fc.array(id) }),
  fc.record({ type: fc.constant("fence"), rail: id }),
  fc.record({ type: fc.constant("notice"), publication: id, client: id, sequence: fc.maxSafeNat() }),
);

test("greetings and requests come back as they went", () => {
  const challenges = fc.uint8Array({ minLength: 16, maxLength: 16 });
  check(
    fc.nat(255),
    fc.constantFrom("control", "data", "efa"),
    fc.nat(255),
    id,
    challenges,
    (version, role, card, rail, challenge) => {
      const padded = new Uint8Array(56);
      padded.set(format.encodeGreeting({ version, role, card, rail, challenge }));
      assert.deepEqual(format.decodeGreeting(padded), { version, role, card, rail, challenge });
    },
  );
  check(requests, fc.uint8Array(), (request, body) => {
    assert.deepEqual(format.decodeRequest(format.encodeMessage(request, body)), {
      request: { ...request },
      body,
    });
  });
});

test("a batch comes back as it went, unless a slice is outside the memory", () => {
  const slice = fc.tuple(fc.integer({ min: 0, max: 2 ** 47 }), fc.integer({ min: 1, max: 2 ** 32 - 1 }));
  const slices = fc.array(slice, { minLength: 1, maxLength: format.BATCH_SLICES });
  check(fc.constantFrom("read", "write"), fc.nat(2 ** 32 - 1), slices, (opcode, key, slices) => {
    const bytes = format.encodeBatch(opcode, key, slices.flat()), table = bytes.subarray(format.BATCH_HEAD);
    const end = Math.max(...slices.map(([offset, length]) => offset + length));
    assert.deepEqual(format.decodeBatchHead(bytes), { opcode, key, count: slices.length });
    assert.deepEqual(format.decodeSlices(table, end), slices.flat());
    assert.throws(() => format.decodeSlices(table, end - 1), { code: "EPROTO" });
  });
});

test("the bytes of version 2 stay as they are", () => {
  const rail = "00112233445566778899aabbccddeeff";
  assert.equal(
    format.encodeGreeting({ version: 2, role: "data", rail, challenge: new Uint8Array(16).fill(0xab) })
      .toString("hex"),
    `524b545802010000${rail}${"ab".repeat(16)}`,
  );
  assert.equal(
    format.encodeMessage({ type: "hello" }, Uint8Array.of(33)).toString(),
    '\0\x10{"type":"hello"}!',
  );
  const region = new RemoteRegion({ address: 2n ** 63n, rkey: 7, length: 2 ** 40 });
  assert.deepEqual(format.decodeAnswer("key", format.encodeMessage({ region })), { region });
});

test("the longest messages fit in a receive buffer", () => {
  const any = "f".repeat(32), hostname = "1234:".repeat(7) + "1234";
  for (
    const message of [
      format.encodeMessage({ type: "open", name: "\x01".repeat(format.MAX_NAME) }),
      format.encodeMessage(
        { type: "notice", publication: any, client: any, sequence: 2 ** 53 },
        new Uint8Array(4096),
      ),
      format.encodeMessage({
        server: any,
        addresses: Array(format.MAX_ADDRESSES).fill({ hostname, port: "x".repeat(format.MAX_PORT_NAME) }),
      }),
      format.encodeMessage({ type: "release", publications: Array(format.MAX_IDS).fill(any) }),
      format.encodeAnswer({ code: "ENOMEM", reason: "\x01".repeat(9999) }),
    ]
  ) assert.ok(message.length <= format.MAX_MESSAGE);
});

test("anything else that a peer sends is decoded or refused with EPROTO", () => {
  const keys = fc.constantFrom(
    "name",
    "publication",
    "server",
    "addresses",
    "region",
    "length",
    "code",
    "reason",
    "recall",
    "publications",
  );
  const types = fc.constantFrom("hello", "open", "key", "release", "fence", "notice");
  const messages = fc.oneof(
    fc.uint8Array(),
    fc.tuple(types, fc.dictionary(keys, fc.oneof(id, fc.jsonValue()))).map(([type, rest]) =>
      format.encodeMessage({ type, ...rest })
    ),
  );
  check(types, messages, (type, bytes) => {
    for (const decode of [() => format.decodeRequest(bytes), () => format.decodeAnswer(type, bytes)]) {
      try {
        decode();
      } catch (error) {
        assert.equal(error.code, "EPROTO");
      }
    }
  });
  const refusal = format.encodeAnswer({ code: "EIO", reason: "a\x1b[2Jb" });
  assert.equal(format.decodeAnswer("open", refusal).reason, "a\ufffd[2Jb");
});

function slicesOf(list, span, limits) {
  const slices = [];
  while (span.bytes > 0) {
    const batch = [];
    const sink = {
      setLocal: (i, local, length) => batch[i] = { local, length },
      setRemote: (i, remote) => batch[i].remote = remote,
    };
    assert.equal(list.cut(span, sink, limits), batch.length);
    assert.ok(
      batch.length <= limits.slices && batch.reduce((sum, { length }) => sum + length, 0) <= limits.bytes,
    );
    assert.ok(batch.every(({ length }) => length <= limits.longest));
    assert.equal(list.remoteEnd, batch.at(-1).remote + batch.at(-1).length);
    slices.push(...batch);
  }
  return slices;
}

test("slices cover the blocks byte for byte, and so does a batch that is cut again", () => {
  const block = fc.record({ localOffset: fc.nat(6), remoteOffset: fc.nat(6), length: fc.nat(6) });
  const limit = fc.record({
    slices: fc.integer({ min: 1, max: 5 }),
    bytes: fc.integer({ min: 1, max: 9 }),
    longest: fc.integer({ min: 1, max: 9 }),
  });
  const pairs = (slices) =>
    slices.flatMap(({ local, remote, length }) => Array.from({ length }, (_, i) => [local + i, remote + i]));
  check(fc.array(block, { maxLength: 30 }), limit, limit, (blocks, first, second) => {
    const list = new BlockList(blocks, { local: 12, remote: 12 }),
      span = { index: 0, skip: 0, bytes: list.bytes };
    const slices = [];
    while (span.bytes > 0) {
      const before = { ...span };
      list.cut(span, { setLocal() {}, setRemote() {} }, first);
      slices.push(...slicesOf(list, { ...before, bytes: before.bytes - span.bytes }, second));
    }
    assert.deepEqual(
      pairs(slices),
      pairs(blocks.map((b) => ({ local: b.localOffset, remote: b.remoteOffset, length: b.length }))),
    );
  });
});

test("adjacent blocks are joined, and one beyond 4 GiB is sliced", () => {
  const blocks = [0, 1, 2, 3, 4].map((i) => ({
    localOffset: i * 2 ** 30,
    remoteOffset: 7 + i * 2 ** 30,
    length: 2 ** 30,
  }));
  const list = new BlockList(blocks, { local: 2 ** 33, remote: 2 ** 33 }), step = 1.25 * 2 ** 30;
  assert.deepEqual(
    slicesOf(list, { index: 0, skip: 0, bytes: list.bytes }, { slices: 9, bytes: step, longest: step }),
    [0, 1, 2, 3].map((i) => ({ local: i * step, remote: 7 + i * step, length: step })),
  );
});

function plan(own, theirs, { dialled = 0, pinned = false } = {}) {
  const locals = own.map((hostname, i) => ({
    hostname,
    family: "ipv4",
    linkLocal: false,
    prefixLength: 120,
    device: `card${i}`,
    port: 1,
  }));
  const first = { local: locals[0], remote: theirs[dialled], pinned };
  return planRoutes(locals, theirs.map((hostname, i) => ({ hostname, port: `card${i}/1` })), first);
}

test("each card dials the server's address in its own subnet", () => {
  assert.deepEqual(plan(["10.0.0.2", "10.0.1.2"], ["10.0.0.1", "10.0.1.1"]), {
    fallbacks: [],
    others: [{
      device: "card1",
      routes: [{ hostname: "10.0.1.1", localAddress: "10.0.1.2" }],
      guessed: false,
    }],
  });
});

test("cards in one subnet, or behind routers, spread over the server's ports", () => {
  const own = ["10.0.0.11", "10.0.0.12", "10.0.0.13"];
  for (const [prefix, routed] of [["10.0.0.", false], ["10.9.9.", true]]) {
    const { others, fallbacks } = plan(own, [1, 2, 3].map((n) => prefix + n));
    assert.deepEqual(others.map(({ routes, guessed }) => [routes[0].hostname, guessed]), [[
      prefix + 2,
      routed,
    ], [prefix + 3, routed]]);
    assert.equal(fallbacks.length, routed ? 0 : 2);
  }
});

test("like-numbered ports are paired, whichever address was dialled", () => {
  const hosts = (count, from) => Array.from({ length: count }, (_, i) => `10.0.0.${from + i}`);
  const size = fc.integer({ min: 2, max: 12 });
  check(size, size, fc.nat(), fc.boolean(), (ours, theirs, any, pinned) => {
    const dialled = any % theirs,
      { better, others } = plan(hosts(ours, 100), hosts(theirs, 0), { dialled, pinned });
    const numberOf = ({ hostname }) => Number(hostname.split(".")[3]);
    const targets = [better === undefined ? dialled : numberOf(better)];
    for (const { device, routes } of others) targets[Number(device.slice(4))] = numberOf(routes[0]);
    assert.equal(new Set(targets).size, Math.min(ours, theirs));
    for (let i = 0; i < Math.min(ours, theirs); i++) {
      if (!pinned || (i !== 0 && i !== dialled)) assert.equal(targets[i], i);
    }
    if (pinned) assert.equal(targets[0], dialled);
  });
  assert.equal(plan(hosts(1, 100), hosts(4, 0), { dialled: 3 }).better, undefined);
});
