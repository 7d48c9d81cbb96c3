// Host 0 serves and host 1 calls. Faults are made by netem on the client's interfaces.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import * as here from "../support/environment.ts";
import { barrier, isServer } from "../support/pair.ts";
import { output, until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { noise, whole } from "./support.ts";

here.requireLab();
const SIZE = 2 ** 21, cards = [here, here.secondCard!], bytes = new Uint8Array(SIZE), notices = [];
const secret = "known to both hosts";
const server = isServer ? listenTransfer({ port: 7001, secret }) : undefined;
server?.publish("kv", bytes, { write: true });
(async () => {
  for await (const { bytes: [seed] } of server?.notices() ?? []) notices.push([seed, bytes.slice()]);
})();
await barrier("serving");
const peer = isServer ? undefined : await connectTransfer({
  hostname: here.peerAddress,
  port: 7001,
  secret,
  railTimeout: 2500,
  timeout: 90_000,
});
const local = peer?.register(bytes), kv = await peer?.open("kv");
after(() => (server ?? peer).close());

async function netem(card, rule) {
  const tc = (verb, ...rest) => output("tc", ["qdisc", verb, "dev", card.interfaceName, "root", ...rest]);
  await tc("replace", "netem", ...rule.split(" "));
  return { [Symbol.asyncDispose]: () => tc("del") };
}

/** The server checks that each of `seeds` was noticed once, with all its data there, and that the last one stays. */
function across(name, seeds, client) {
  test(name, async () => {
    try {
      if (!isServer) await until(() => peer.rails.every(({ up }) => up), "both rails");
      if (!isServer) await client();
    } finally {
      await barrier(name, 120_000);
    }
    try {
      if (!isServer) return;
      const seen = notices.splice(0);
      assert.deepEqual(seen.map(([seed]) => seed), seeds);
      for (const [seed, then] of seen) assertSameBytes(then, noise(SIZE, seed));
      assertSameBytes(bytes, noise(SIZE, seeds.at(-1)));
    } finally {
      await barrier(`${name}, checked`);
    }
  });
}

/** Resolves to the bytes that each rail took. */
async function write(seed) {
  const before = peer.rails;
  bytes.set(noise(SIZE, seed));
  await kv.write(local, whole(SIZE), { notice: Uint8Array.of(seed) });
  return peer.rails.map((rail, i) => rail.bytes - before[i].bytes);
}

across("the second rail is found, and a slow one does not set the pace", [1, 2], async () => {
  assert.deepEqual(
    peer.rails.map(({ device, localAddr, remoteAddr }) => [device, localAddr.hostname, remoteAddr.hostname]),
    cards.map((card) => [card.deviceName, card.address, card.peerAddress]),
  );
  assert.ok((await write(1)).every((share) => share > 0));
  await using _ = await netem(cards[1], "rate 1mbit");
  const [fast, slow] = await write(2);
  assert.ok(fast > 2 * slow, `${fast} and ${slow}`);
});

across("a write that the dialled rail delivers late never lands", [3, 4], async () => {
  const delay = 7000;
  await using _ = await netem(cards[0], `delay ${delay}ms`);
  const start = performance.now();
  assert.deepEqual(await write(3), [0, SIZE]);
  assert.equal(peer.rails[0].up, false);
  await write(4);
  await sleep(Math.max(0, start + delay + 700 - performance.now()));
});

across("a read survives the loss of a rail", [5], async () => {
  await write(5);
  bytes.fill(0);
  await using _ = await netem(cards[1], "loss 100%");
  await kv.read(local, whole(SIZE));
  assertSameBytes(bytes, noise(SIZE, 5));
  assert.deepEqual(peer.rails.map(({ up }) => up), [true, false]);
});
