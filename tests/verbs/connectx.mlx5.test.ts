// What libmlx5 does that a program would not expect.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as c from "../../ffi/mod.ts";
import { connect, listen, openDevice } from "../../mod.ts";
import { registeredBytes } from "../../verbs/memory/locked.ts";
import { cardWith, deviceMemory } from "../support/cards.ts";
import { address } from "../support/environment.ts";
import { ALL_ACCESS, assertBytes, openPair, pattern, perform, succeed, typeError } from "../support/verbs.ts";

/** Either side of the most that fits in a completion, and of the most that is sent inline. */
const LENGTHS = [1, 8, 32, 33, 64, 65, 5000];

for (const trait of ["busy-clock", "real-time-clock"] as const) {
  test(`wall-clock stamps tell the time on a card with a ${trait}`, async () => {
    using card = await cardWith({ traits: [trait] });
    const { code, stdout, stderr } = await card.run("tests/support/card_child.ts", ["stamps"], 20_000);
    assert.equal(code, 0, stderr);
    for (const [before, stamp, after] of JSON.parse(stdout)) {
      assert.ok(before - 1 <= stamp && stamp <= after + 1, stdout);
    }
  });
}

for (const [type, shared] of [["rc", false], ["uc", false], ["rc", true]] as const) {
  test(`a short message lands in a dma-buf on ${type}${shared ? ", through a shared queue" : ""}`, async () => {
    using pair = openPair({ qp: { type }, connect: false });
    const { a, b } = pair;
    const srq = shared ? b.pd.createSharedReceiveQueue() : undefined;
    const qp = b.pd.createQueuePair({ type, cq: b.cq, srq, inlineReceives: shared });
    const queue = srq ?? qp;
    a.qp.connect(qp.endpoint);
    qp.connect(a.qp.endpoint);
    using gpu = deviceMemory(b.pd, 8192);
    for (const length of LENGTHS) {
      a.bytes.set(pattern(length, length));
      queue.postReceive(queue.prepareReceive({ local: gpu.region }));
      await perform(a, { opcode: "send", local: { region: a.region, length } });
      assert.equal((await succeed(b.cq))[0].length, length);
      assertBytes(gpu.read(0, length), pattern(length, length));
    }
  });
}

test("registeredBytes counts whole pages and queues, until they close", () => {
  const before = registeredBytes();
  const pages = () => (registeredBytes() - before) / 4096;
  using device = openDevice();
  const pd = device.createProtectionDomain();
  const region = pd.allocate(3 * 4096 + 1);
  assert.equal(pages(), 4);
  const straddling = pd.register(region.view(4095, 2));
  assert.equal(pages(), 6);
  straddling.close();
  using _gpu = deviceMemory(pd, 8192);
  assert.equal(pages(), 4);
  const cq = device.createCompletionQueue({ depth: 1000 });
  assert.equal(pages(), 4 + 16);
  pd.createQueuePair({ cq, sendDepth: 256, receiveDepth: 256 });
  assert.equal(pages(), 4 + 16 + 17);
  device.close();
  assert.equal(pages(), 0);
});

test("with inlineReceives the processor copies a short message, so foreign memory is refused", async () => {
  using pair = openPair({ qp: { inlineReceives: true } });
  const { a, b } = pair;
  const refusal = typeError(/foreign memory.*inlineReceives/);
  using gpu = deviceMemory(b.pd, 16384);
  const receive = b.qp.prepareReceive({ local: b.region });
  for (const region of [gpu.region, b.pd.registerAddress(b.region.address, b.region.length)]) {
    assert.throws(() => b.qp.prepareReceive({ local: region }), refusal);
    assert.throws(() => b.qp.prepareReceiveList({ local: region, count: 2 }), refusal);
    assert.throws(() => receive.setLocalRegion(region), refusal);
  }
  a.bytes.set(pattern(32));
  b.qp.postReceive(receive);
  await perform(a, { opcode: "send", local: { region: a.region, length: 32 } });
  assert.equal(b.bytes[0], 0);
  await succeed(b.cq);
  assertBytes(b.region.view(0, 32), pattern(32));

  // With sq_sig_all the kernel would have short reads and atomics copied in the same way.
  const init = new c.ibv_qp_init_attr();
  assert.equal(c.ibv_query_qp(b.qp.handle, new c.ibv_qp_attr(), 0, init), 0);
  assert.equal(init.sq_sig_all, 0);
});

test("a connection reads into, writes from and sends from a dma-buf, however few the bytes", async () => {
  using listener = listen({ hostname: address, port: 0 });
  const accepted = listener.next().then((request) => request!.accept());
  using client = await connect({ hostname: address, port: listener.addr.port });
  using server = await accepted;
  using ours = deviceMemory(client.pd, 16384);
  using theirs = deviceMemory(server.pd, 8192, ALL_ACCESS);
  const { remote } = theirs.region;
  for (const length of LENGTHS) {
    const bytes = pattern(length, length);
    ours.write(bytes, 3);
    await client.writeAt(ours.region, 3, length, remote, 5);
    assertBytes(theirs.read(5, length), bytes);
    await client.readAt(ours.region, 8192, length, remote, 5);
    assertBytes(ours.read(8192, length), bytes);
    await client.sendAt(ours.region, 3, length);
    using message = await server.receive();
    assertBytes(message!.bytes, bytes);
  }
});
