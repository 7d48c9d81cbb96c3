// Connections that share a completion queue must not feel each other.
import assert from "node:assert/strict";
import { test } from "node:test";
import { listen } from "../../../connection/mod.ts";
import { RemoteRegion } from "../../../verbs/mod.ts";
import { connectedPair, dial, reasonOf, receiveBytes } from "../../support/connections.ts";
import { inLab, needs } from "../../support/environment.ts";
import { assertSameBytes, pattern } from "../../support/sockets.ts";

const SMALL = { receives: { count: 8, size: 64 }, sendDepth: 8, copyPoolSize: 4096 };

test("many connections complete all that they can have outstanding at once, and nothing overflows", async () => {
  using listener = listen({ port: 0, ...SMALL }), ends = new DisposableStack();
  const pairs = [];
  for (let i = 0; i < (inLab ? 12 : 80); i++) {
    pairs.push((await dial(listener, SMALL)).map((end) => ends.use(end)));
  }
  // The clients go first, as iWARP demands.
  for (const from of [0, 1]) {
    await Promise.all(
      pairs.flatMap((pair, i) => Array.from({ length: 8 }, (_, k) => pair[from].send(pattern(64, i + k)))),
    );
    for (const [i, pair] of pairs.entries()) {
      for (let k = 0; k < 8; k++) assertSameBytes(await receiveBytes(pair[1 - from]), pattern(64, i + k));
    }
  }
});

test("what a closed connection left in the queue never reaches the next, whatever its number", async () => {
  using keeper = await connectedPair(SMALL, SMALL), listener = listen({ port: 0, ...SMALL });
  for (let round = 0; round < (inLab ? 4 : 40); round++) {
    const [a, b] = await dial(listener, SMALL);
    await a.send(pattern(64, round));
    assertSameBytes(await receiveBytes(b), pattern(64, round));
    const left = Promise.allSettled(Array.from({ length: 4 }, () => a.send(pattern(9))));
    for (let ticks = round % 4; ticks >= 0; ticks--) await null;
    for (const end of round % 2 ? [a, b] : [b, a]) end.close();
    await left;
  }
  await keeper.a.send(pattern(5));
  assertSameBytes(await receiveBytes(keeper.b), pattern(5));
});

test(
  "a neighbour that floods, stalls, throws or fails costs a connection nothing",
  needs("retries"),
  async () => {
    using calm = await connectedPair(SMALL, SMALL), flood = await connectedPair(SMALL, SMALL);
    using stalled = await connectedPair(SMALL, SMALL), broken = await connectedPair(SMALL, SMALL);
    using throwing = await connectedPair(SMALL, SMALL);
    flood.b.onMessage((message) => message.close());
    throwing.b.onMessage(() => assert.fail("a bad handler"));
    const flooding = Promise.allSettled(Array.from({ length: 8 }, async () => {
      for (let i = 0; i < 100_000; i++) await flood.a.send(pattern(8));
    }));
    const stuck = Promise.allSettled(Array.from({ length: 20 }, () => stalled.a.send(pattern(8))));
    const failed = reasonOf(
      broken.a.write(pattern(8), new RemoteRegion({ address: 4096n, rkey: 1, length: 8 })),
    );
    const thrown = Promise.allSettled([throwing.a.send(pattern(8))]);
    for (let i = 0; i < 20; i++) {
      await calm.a.send(pattern(64, i));
      assertSameBytes(await receiveBytes(calm.b), pattern(64, i));
    }
    assert.equal((await failed).code, "REM_ACCESS_ERR");
    assert.match((await throwing.b.closed).error.message, /a bad handler/);
    assert.deepEqual([calm.a.isOpen, flood.a.isOpen, stalled.a.isOpen], [true, true, true]);
    for (const pair of [flood, stalled]) pair.a.close();
    await Promise.all([flooding, stuck, thrown]);
  },
);

test("closing one connection runs no other's handler, and loses none of its messages", async () => {
  using first = await connectedPair(SMALL, SMALL), second = await connectedPair(SMALL, SMALL);
  const seen = [], all = Promise.withResolvers();
  let closing = false;
  second.b.onMessage((message) => {
    if (seen.push([message.bytes[0], closing]) === 8) all.resolve();
    message.close();
  });
  const sent = Array.from({ length: 8 }, (_, i) => second.a.send(Uint8Array.of(i)));
  second.a.poll();
  closing = true;
  first.a.close();
  closing = false;
  await Promise.all([all.promise, ...sent]);
  assert.deepEqual(seen, Array.from({ length: 8 }, (_, i) => [i, false]));
});
