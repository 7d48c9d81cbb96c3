// Transfers over two simulated cards.
import assert from "node:assert/strict";
import { test } from "node:test";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { cutLink } from "../support/cards.ts";
import * as first from "../support/environment.ts";
import { until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { secret, SIZE } from "./rig.ts";
import { noise, whole } from "./support.ts";

const cards = [first, first.secondCard!];

function serve(options = {}) {
  const server = listenTransfer({ port: 0, secret, ...options }), bytes = noise(SIZE, 9);
  return Object.assign(server, { bytes, published: server.publish("kv", bytes, { write: true }) });
}

const dial = (server, options = {}) =>
  connectTransfer({ hostname: first.address, port: server.addr.port, secret, ackTimeout: 10, ...options });
const allUp = (peer) => until(() => peer.rails.filter(({ up }) => up).length === 2, "both rails", 20_000);

/** A rail joins in once its key has come, and a call can be over before that. */
async function useBoth(peer, kv, local) {
  const before = peer.rails;
  await until(async () => {
    await kv.read(local, whole(SIZE));
    return peer.rails.every(({ bytes }, i) => bytes > before[i].bytes);
  }, "bytes on both rails");
}

test("the second rail is found and used", async () => {
  using server = serve(), peer = await dial(server);
  await allUp(peer);
  assert.deepEqual(
    peer.rails.map(({ device, localAddr, remoteAddr }) => [device, localAddr.hostname, remoteAddr.hostname]),
    cards.map(({ deviceName, address }) => [deviceName, address, address]),
  );
  const local = peer.register(new Uint8Array(SIZE));
  await useBoth(peer, await peer.open("kv"), local);
  assertSameBytes(local.bytes, server.bytes);
});

for (const [lost, opcode] of [[0, "write"], [1, "write"], [0, "read"]]) {
  test(`a ${opcode} survives the loss of rail ${lost}, which comes back`, async () => {
    using server = serve(), peer = await dial(server);
    await allUp(peer);
    const local = peer.register(new Uint8Array(SIZE)), kv = await peer.open("kv");
    await useBoth(peer, kv, local);
    local.bytes.set(noise(SIZE));
    using cut = cutLink(cards[lost].deviceName);
    await kv[opcode](local, whole(SIZE));
    for (const bytes of [local.bytes, server.bytes]) {
      assertSameBytes(bytes, noise(SIZE, opcode === "read" ? 9 : 1));
    }
    assert.deepEqual(peer.rails.map(({ up }) => up), [lost !== 0, lost !== 1]);
    cut.restore();
    await allUp(peer);
    await useBoth(peer, kv, local);
  });
}
