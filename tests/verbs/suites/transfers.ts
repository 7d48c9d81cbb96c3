import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { RemoteRegion } from "../../../verbs/mod.ts";
import {
  assertBytes,
  openPair,
  openSide,
  pattern,
  perform,
  postReceive,
  rdmaError,
  succeed,
  take,
} from "../../support/verbs.ts";
import { testWith } from "../../support/verbs_suite.ts";

for (const type of ["rc", "uc"] as const) {
  const name = type.toUpperCase();

  testWith([type], `${name}: a send lands in a receive that was posted before connecting`, async () => {
    using pair = openPair({ qp: { type }, connect: false });
    const { a, b } = pair;
    const receive = b.qp.prepareReceive({ local: b.region, id: Number.MAX_SAFE_INTEGER });
    receive.setLocal(4096, 8192);
    b.qp.postReceive(receive);
    a.qp.connect(JSON.parse(JSON.stringify(b.qp.endpoint)));
    b.qp.connect(JSON.parse(JSON.stringify(a.qp.endpoint)));
    a.bytes.set(pattern(5000), 3);
    const send = a.qp.prepareSend({ opcode: "send", local: a.region });
    send.id = 2 ** 31;
    send.setLocal(3, 5000);
    a.qp.postSend(send);
    const [sent] = await succeed(a.cq);
    const [got] = await succeed(b.cq);
    assert.deepEqual([sent.id, sent.opcode, sent.qpNumber], [2 ** 31, "send", a.qp.qpNumber]);
    assert.deepEqual([got.id, got.opcode, got.length], [Number.MAX_SAFE_INTEGER, "receive", 5000]);
    assert.deepEqual([got.immediate, got.invalidatedKey], [undefined, undefined]);
    assertBytes(b.bytes.subarray(4095, 9097), Uint8Array.of(0, ...pattern(5000), 0));
  });

  testWith([type, "immediate"], `${name}: sends and writes deliver immediate data`, async () => {
    using pair = openPair({ qp: { type } });
    const { a, b } = pair;
    a.bytes.set(pattern(100));
    const local = { region: a.region, length: 100 };
    postReceive(b);
    b.qp.postReceive(b.qp.prepareReceive());
    await perform(a, { opcode: "send", local, immediate: 0xfedc_ba98 });
    const write = a.qp.prepareSend({ opcode: "write", local, remote: b.region.remote, immediate: 0 });
    write.setImmediate(0x0102_0304);
    write.setRemote(8000);
    a.qp.postSend(write);
    assert.deepEqual(
      (await succeed(b.cq, 2)).map(({ opcode, immediate, length }) => [opcode, immediate, length]),
      [
        ["receive", 0xfedc_ba98, 100],
        ["receiveWrite", 0x0102_0304, 100],
      ],
    );
    assertBytes(b.bytes.subarray(0, 100), pattern(100));
    assertBytes(b.bytes.subarray(8000, 8100), pattern(100));
  });
}

testWith(["rc"], "a write and a read move exactly the bytes that were named", async () => {
  using pair = openPair();
  const { a, b } = pair;
  a.bytes.set(pattern(6000));
  const remote = RemoteRegion.fromBytes(b.region.remote.toBytes()).slice(1001);
  assert.equal(
    (await perform(a, { opcode: "write", local: { region: a.region, length: 6000 }, remote })).opcode,
    "write",
  );
  assertBytes(b.bytes.subarray(1000, 7002), Uint8Array.of(0, ...pattern(6000), 0));
  const local = { region: a.region, offset: 9000, length: 5000 };
  assert.equal((await perform(a, { opcode: "read", local, remote: remote.slice(1000) })).opcode, "read");
  assertBytes(a.bytes.subarray(8999, 14001), Uint8Array.of(0, ...pattern(6000).subarray(1000), 0));
});

testWith(["rc"], "empty messages, writes and reads complete and touch nothing", async () => {
  using pair = openPair();
  const { a, b } = pair;
  a.bytes.fill(1);
  postReceive(b, { length: 0 });
  postReceive(b);
  const local = { region: a.region, length: 0 };
  const { remote } = b.region;
  await perform(a, { opcode: "send" });
  await perform(a, { opcode: "send", local });
  await perform(a, { opcode: "write", local, remote });
  await perform(a, { opcode: "read", local, remote });
  assert.deepEqual((await succeed(b.cq, 2)).map(({ length }) => length), [0, 0]);
  assertBytes(b.bytes, new Uint8Array(b.bytes.length));
});

testWith(["rc"], "an inline send takes its bytes when it is posted", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const length = Math.min(48, a.qp.inlineSize);
  assert.ok(length > 0);
  a.bytes.set(pattern(length));
  a.qp.postSend(a.qp.prepareSend({ opcode: "send", local: { region: a.region, length }, inline: true }));
  a.bytes.fill(0);
  postReceive(b);
  assert.equal((await succeed(b.cq))[0].length, length);
  assertBytes(b.bytes.subarray(0, length), pattern(length));
});

testWith(["rc"], "segments gather and scatter across regions, and empty ones are left out", async () => {
  using pair = openPair({ qp: { sendSegments: 3, receiveSegments: 2 } });
  const { a, b } = pair;
  const other = a.pd.allocate(200);
  const tail = b.pd.allocate(1000);
  const message = pattern(300);
  a.bytes.set(message.subarray(0, 100), 50);
  other.bytes.set(message.subarray(100));
  b.qp.postReceive(b.qp.prepareReceive({ local: [{ region: b.region, offset: 7, length: 30 }, tail] }));
  const send = a.qp.prepareSend({ opcode: "send", local: [a.region, a.region, other] });
  send.setSegment(0, 50, 100);
  send.setSegment(1, 0, 0);
  a.qp.postSend(send);
  assert.equal((await succeed(b.cq))[0].length, 300);
  assertBytes(Uint8Array.of(...b.region.view(7, 30), ...tail.view(0, 270)), message);
});

testWith(["rc", "atomics"], "atomics return the old value and use all 64 bits", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const result = new BigUint64Array(a.region.buffer);
  const target = new BigUint64Array(b.region.buffer);
  const options = { local: a.region, remote: b.region.remote.slice(16) };
  target[2] = 2n ** 63n + 5n;
  const add = a.qp.prepareSend({ opcode: "fetchAdd", ...options, add: 2n ** 40n });
  a.qp.postSend(add);
  assert.equal((await succeed(a.cq))[0].opcode, "fetchAdd");
  assert.deepEqual([result[0], target[2]], [2n ** 63n + 5n, 2n ** 63n + 2n ** 40n + 5n]);
  add.setAdd(-1n);
  add.setRemote(8);
  a.qp.postSend(add);
  await succeed(a.cq);
  assert.equal(target[3], 2n ** 64n - 1n);

  const swap = a.qp.prepareSend({ opcode: "compareSwap", ...options, expected: 1n, value: 2n });
  const before = target[2];
  a.qp.postSend(swap);
  assert.equal((await succeed(a.cq))[0].opcode, "compareSwap");
  assert.deepEqual([result[0], target[2]], [before, before]);
  swap.setCompareSwap(before, 0xfedc_ba98_7654_3210n);
  a.qp.postSend(swap);
  await succeed(a.cq);
  assert.deepEqual([result[0], target[2]], [before, 0xfedc_ba98_7654_3210n]);
});

testWith(["rc"], "a fenced send carries what the read before it fetched", async () => {
  using pair = openPair();
  const { a, b } = pair;
  b.bytes.set(pattern(4096), 8192);
  postReceive(b);
  const local = { region: a.region, length: 4096 };
  const read = a.qp.prepareSend({ opcode: "read", local, remote: b.region.remote.slice(8192) });
  const send = a.qp.prepareSend({ opcode: "send", local, fence: true });
  a.qp.postSend(read);
  a.qp.postSend(send);
  await succeed(b.cq);
  assertBytes(b.bytes.subarray(0, 4096), pattern(4096));
});

testWith(["rc"], "lists post in order, whole or in part, and can signal only their last", async () => {
  using pair = openPair();
  const { a, b } = pair;
  a.bytes.set(pattern(800));
  const receives = b.qp.prepareReceiveList({ local: b.region, count: 11, id: 100 });
  for (let i = 0; i < 11; i++) receives.setLocal(i, 100 * i, 100);
  b.qp.postReceive(receives);
  const sends = a.qp.prepareSendList({ opcode: "send", local: a.region, count: 8, signalled: "last" });
  for (let i = 0; i < 8; i++) sends.setLocal(i, 100 * i, 100);
  sends.setId(7, 70);
  a.qp.postSend(sends, 0);
  a.qp.postSend(sends, 3);
  a.qp.postSend(sends);
  assert.deepEqual((await succeed(a.cq, 2)).map(({ id }) => id), [2, 70]);
  assert.deepEqual((await succeed(b.cq, 11)).map(({ id }) => id - 100), [...Array(11).keys()]);
  assertBytes(b.bytes.subarray(0, 1100), Uint8Array.of(...pattern(300), ...pattern(800)));
  assert.equal(a.cq.poll(), 0);
});

testWith(["rc", "atomics", "immediate"], "each entry of a list takes its own operands", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const options = { local: { region: a.region, length: 8 }, remote: b.region.remote, count: 2 };
  const adds = a.qp.prepareSendList({ opcode: "fetchAdd", ...options });
  adds.setAdd(1, 40n);
  adds.setRemote(1, 8);
  adds.setSignalled(0, false);
  const swaps = a.qp.prepareSendList({ opcode: "compareSwap", ...options, expected: 1n, value: 7n });
  swaps.setRemote(1, 8);
  swaps.setCompareSwap(1, 40n, 9n);
  const notes = a.qp.prepareSendList({ opcode: "send", count: 2, immediate: 5, fence: true });
  notes.setImmediate(1, 6);
  b.qp.postReceive(b.qp.prepareReceiveList({ count: 2 }));
  for (const list of [adds, swaps, notes]) a.qp.postSend(list);
  assert.deepEqual((await succeed(a.cq, 5)).map(({ id }) => id), [1, 0, 1, 0, 1]);
  assert.deepEqual((await succeed(b.cq, 2)).map(({ immediate }) => immediate), [5, 6]);
  assert.deepEqual([...new BigUint64Array(b.region.buffer, 0, 2)], [7n, 9n]);
});

testWith(["rc"], "10,000 sends go through a queue of 16, most of them unsignalled", async () => {
  using pair = openPair({ qp: { sendDepth: 16 } });
  const { a, b } = pair;
  const sources = new Uint32Array(a.region.buffer);
  const targets = new Uint32Array(b.region.buffer);
  const receives = b.qp.prepareReceiveList({ local: b.region, count: 16 });
  const sends = a.qp.prepareSendList({ opcode: "send", local: a.region, count: 16, signalled: "last" });
  for (let i = 0; i < 16; i++) [receives, sends].forEach((list) => list.setLocal(i, 4 * i, 4));
  for (let first = 0; first < 10_000; first += 16) {
    for (let i = 0; i < 16; i++) sources[i] = first + i;
    b.qp.postReceive(receives);
    a.qp.postSend(sends);
    while (a.cq.poll() === 0) await a.cq.wait();
    a.cq.check(0);
    for (let left = 16; (left -= b.cq.poll()) > 0;) await b.cq.wait();
    for (let i = 0; i < 16; i++) if (targets[i] !== first + i) assert.fail(`message ${first + i} is wrong`);
  }
});

testWith(["rc"], "the defaults survive a receive that is posted 50 ms late", async () => {
  using pair = openPair();
  const { a, b } = pair;
  a.bytes.set(pattern(64));
  a.qp.postSend(a.qp.prepareSend({ opcode: "send", local: { region: a.region, length: 64 } }));
  await sleep(50);
  assert.equal(a.cq.poll(), 0);
  postReceive(b);
  await Promise.all([succeed(a.cq), succeed(b.cq)]);
  assertBytes(b.bytes.subarray(0, 64), pattern(64));
  // 12 is 0.64 ms between tries. The hardware's own default, 0, is 655 ms.
  assert.deepEqual([b.qp.query().minRnrTimer, a.qp.query().rnrRetryCount], [12, 7]);
});

testWith(["rc"], "with no retries, a missing receive gives an error that explains it", async () => {
  using pair = openPair({ connect: { rnrRetryCount: 0 } });
  const failure = rdmaError("RNR_RETRY_EXC_ERR", /Request 9 .*no receive posted/);
  await assert.rejects(perform(pair.a, { opcode: "send", id: 9 }), failure);
});

testWith(["rc"], "a peer that has gone gives RETRY_EXC_ERR, and later requests are flushed", async () => {
  using pair = openPair({ connect: { ackTimeout: 10, retryCount: 1 } });
  const { a, b } = pair;
  b.qp.close();
  a.qp.postSend(a.qp.prepareSendList({ opcode: "send", count: 2, id: 1 }));
  const [first, second] = await take(a.cq, 2);
  assert.deepEqual([first.error?.code, second.error?.code], ["RETRY_EXC_ERR", "WR_FLUSH_ERR"]);
  assert.match(first.error!.message, /does not answer/);
  assert.equal(a.qp.state, "error");
});

testWith(["rc"], "a region is closed to peers unless it says otherwise", async () => {
  for (const opcode of ["write", "read"] as const) {
    using pair = openPair();
    const { a, b } = pair;
    const secret = b.pd.allocate(64);
    const local = a.pd.allocate(64);
    secret.bytes.fill(7);
    const failure = rdmaError("REM_ACCESS_ERR", /lacks remoteRead, remoteWrite/);
    await assert.rejects(perform(a, { opcode, local, remote: secret.remote }), failure);
    assert.deepEqual([secret.bytes[0], local.bytes[0]], [7, 0]);
  }
});

testWith(
  ["rc"],
  "a message that is longer than its receive fails at both ends and spills nothing",
  async () => {
    using pair = openPair();
    const { a, b } = pair;
    a.bytes.fill(1);
    postReceive(b, { length: 10 });
    await assert.rejects(
      perform(a, { opcode: "send", local: { region: a.region, length: 11 } }),
      /receive buffer/,
    );
    assert.ok((await take(b.cq))[0].error);
    assert.equal(b.bytes[10], 0);
  },
);

testWith(
  ["rc", "sharedReceiveQueues"],
  "queue pairs draw on a shared receive queue, which reports its limit",
  async () => {
    using side = openSide();
    const { device, pd, cq, region, bytes } = side;
    const srq = pd.createSharedReceiveQueue({ depth: 8 });
    const receiveCq = device.createCompletionQueue();
    const links = [0, 1].map(() => {
      const qp = pd.createQueuePair({ cq });
      const receiver = pd.createQueuePair({ cq, receiveCq, srq });
      qp.connect(receiver.endpoint);
      receiver.connect(qp.endpoint);
      return { qp, cq, receiver };
    });
    assert.throws(() => links[0].receiver.prepareReceive(), /shared queue/);
    const list = srq.prepareReceiveList({ local: region, count: 3 });
    for (let i = 0; i < 3; i++) list.setLocal(i, 1000 + 100 * i, 100);
    srq.postReceive(list);
    srq.postReceive(srq.prepareReceive({ local: { region, offset: 1300 }, id: 3 }));
    srq.armLimit(2);
    assert.equal(srq.limit, 2);
    const events = device.events({ signal: AbortSignal.timeout(30_000) });
    bytes.set(pattern(400));
    for (let i = 0; i < 4; i++) {
      await perform(links[i % 2], { opcode: "send", local: { region, offset: 100 * i, length: 100 } });
      const [{ id, qpNumber }] = await succeed(receiveCq);
      assert.deepEqual([id, qpNumber], [i, links[i % 2].receiver.qpNumber]);
    }
    assertBytes(bytes.subarray(1000, 1400), pattern(400));
    const { value } = await events.next();
    assert.ok(value.type === "SRQ_LIMIT_REACHED" && value.resource === srq);
    assert.equal(srq.limit, 0);
  },
);
