// Connections on the cards that refuse posts, fences or many reads.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Connection } from "../../connection/mod.ts";
import { resolveOptions } from "../../connection/options.ts";
import { QueueDriver } from "../../connection/queue/driver.ts";
import { queuePairs, receiveBytes, wrappedPair } from "../support/connections.ts";
import { strict } from "../support/strict.ts";
import { assertBytes, pattern, rdmaError } from "../support/verbs.ts";

test("MANA is given no more reads at a time than it holds, whatever the send depth", async () => {
  using pair = wrappedPair({ sendDepth: 256 }, {}, { device: "mana_0" });
  const { bytes } = pair.a.pd.allocate(4000);
  pair.memory.bytes.set(pattern(4000));
  using _ = strict.pause();
  const read = (_, i) => pair.a.read(bytes.subarray(10 * i, 10 * i + 10), pair.remote.slice(10 * i));
  const reads = Promise.all(Array.from({ length: 400 }, read));
  await Promise.race([reads, sleep(5)]);
  strict.resume();
  await reads;
  assertBytes(bytes, pattern(4000));
});

test("on Chelsio a fenced write carries the bytes that the read before it fetched", async () => {
  using pair = wrappedPair({}, {}, { device: "cxgb4_0" });
  const { bytes } = pair.a.pd.allocate(1000);
  pair.memory.bytes.set(pattern(1000));
  await Promise.all([
    pair.a.read(bytes, pair.remote),
    pair.a.write(bytes, pair.remote.slice(2000), { fence: true }),
  ]);
  assertBytes(pair.memory.view(2000, 1000), pattern(1000));
});

for (const device of ["cxgb4_0", "irdma1"]) {
  test(`${device} has immediate data on a write, and refuses it on a send`, async () => {
    using pair = wrappedPair({}, {}, { device });
    await pair.a.write(pattern(100), pair.remote, { immediate: 100 });
    using message = await pair.b.receive();
    assert.equal(message.immediate, 100);
    assertBytes(pair.memory.view(0, 100), pattern(100));
    await assert.rejects(
      pair.a.send(pattern(1), { immediate: 1 }),
      rdmaError("EOPNOTSUPP", /capabilities\.immediate/),
    );
  });
}

/** A connection on Chelsio that holds a message when its peer's close reaches the kernel, and has yet to hear of it. */
async function closingOnChelsio() {
  const qps = queuePairs({ device: "cxgb4_0" });
  const settings = resolveOptions({ receives: { count: 2, size: 64 } });
  const driver = new QueueDriver(qps.second, { settings, owned: [] });
  const connection = new Connection(driver, settings);
  const peer = Connection.from(qps.first);
  await Promise.all([1, 2].map((seed) => peer.send(pattern(8, seed))));
  const message = await connection.receive();
  const pause = strict.pause();
  qps.second.modify({ state: "error" });
  return {
    driver,
    connection,
    message,
    [Symbol.dispose]: () => [pause, qps].forEach((each) => each[Symbol.dispose]()),
  };
}

test("Chelsio's refusal of a repost does not spoil an orderly close", async () => {
  using closing = await closingOnChelsio();
  const posts = strict.calls("ibv_post_recv");
  closing.message.close();
  assertBytes(await receiveBytes(closing.connection), pattern(8, 2));
  await sleep(5);
  assert.ok(strict.calls("ibv_post_recv") > posts, "nothing was reposted");
  // This is what the connection manager's disconnect does.
  closing.driver.end(undefined);
  assert.deepEqual(await closing.connection.closed, {});
});

test("a refused repost that nothing explains fails the connection", async () => {
  using closing = await closingOnChelsio();
  closing.message.close();
  await receiveBytes(closing.connection);
  assert.equal((await closing.connection.closed).error?.code, "EINVAL");
});

test("a send that Chelsio refuses as its peer closes is reported as cut short", async () => {
  using closing = await closingOnChelsio();
  await assert.rejects(closing.connection.send(pattern(8)), rdmaError("ECONNRESET"));
});
