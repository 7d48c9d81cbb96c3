// How completion queues grow, what they keep, and their timestamps.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openDevice } from "../../verbs/mod.ts";
import { strict } from "../support/strict.ts";
import { openPair, openSide, perform, rdmaError, succeed, take } from "../support/verbs.ts";

for (const [device, left] of [["mlx5_0", 0], ["irdma0", 2]] as const) {
  test(`${device}: a queue works on after a closed queue pair has left ${left} completions in it`, async () => {
    using pair = openPair({ device });
    const { a, b } = pair;
    a.qp.postSend(a.qp.prepareSendList({ opcode: "write", remote: b.region.remote, count: 2 }));
    strict.settle();
    a.qp.close();
    assert.equal(a.cq.poll(), left);
    const qp = a.pd.createQueuePair({ cq: a.cq });
    qp.connect(qp.endpoint);
    assert.equal(
      (await perform({ qp, cq: a.cq }, { opcode: "write", remote: a.region.remote })).qpNumber,
      qp.qpNumber,
    );
  });
}

for (const timestamps of [undefined, "device"] as const) {
  test(`unsignalled requests complete when flushed, and no garbage shows (timestamps: ${timestamps})`, async () => {
    using pair = openPair({ cq: { timestamps } });
    const { qp, cq } = pair.a;
    qp.postSend(qp.prepareSendList({ opcode: "send", count: 2, id: 4, signalled: false }));
    qp.modify({ state: "error" });
    for (const [i, { error, ...rest }] of (await take(cq, 2)).entries()) {
      assert.match(
        error!.message,
        new RegExp(`^Request ${4 + i} failed \\(WR_FLUSH_ERR, vendor error 0x85\\)`),
      );
      const blank = {
        opcode: undefined,
        immediate: undefined,
        invalidatedKey: undefined,
        length: 0,
        sourceQpNumber: 0,
      };
      assert.deepEqual(rest, { id: 4 + i, qpNumber: qp.qpNumber, ...blank });
    }
    assert.deepEqual([cq.sourceLid(0), cq.hasRoutingHeader(0)], [0, false]);
  });
}

test("a default completion queue holds every completion of all its queue pairs", async () => {
  for (const name of ["mlx5_0", "irdma0", "siw0"]) {
    using device = openDevice(name);
    const pd = device.createProtectionDomain();
    const cq = device.createCompletionQueue();
    const qps = Array.from({ length: 9 }, () => pd.createQueuePair({ cq }));
    for (const qp of qps) {
      qp.connect(qp.endpoint);
      qp.postReceive(qp.prepareReceiveList({ count: 128 }));
      qp.postSend(qp.prepareSendList({ opcode: "send", count: 128 }));
    }
    strict.settle();
    assert.equal((await succeed(cq, 9 * 256)).length, 9 * 256);
  }
});

test("a completion queue doubles, reuses the room of closed queue pairs, and counts a shared queue once", () => {
  using device = openDevice("bnxt_re0");
  const pd = device.createProtectionDomain();
  const cq = device.createCompletionQueue();
  const srq = pd.createSharedReceiveQueue({ depth: 1000 });
  const resizes = strict.calls("ibv_resize_cq");
  for (let round = 0; round < 3; round++) {
    const qps = Array.from({ length: 100 }, () => pd.createQueuePair({ cq, srq, sendDepth: 30 }));
    for (const qp of qps) qp.close();
  }
  assert.deepEqual([cq.depth, strict.calls("ibv_resize_cq") - resizes], [4120, 3]);
  const exact = device.createCompletionQueue({ depth: 4 });
  pd.createQueuePair({ cq: exact });
  assert.equal(exact.depth, 4);
});

test("a queue pair for which its completion queue cannot grow is refused", () => {
  using device = openDevice("siw0");
  const pd = device.createProtectionDomain();
  const cq = device.createCompletionQueue();
  pd.createQueuePair({ cq, sendDepth: 3000 });
  const live = strict.live().qp;
  assert.throws(
    () => pd.createQueuePair({ cq, sendDepth: 3000 }),
    rdmaError("EOPNOTSUPP", /would need 6256/),
  );
  assert.equal(strict.live().qp, live);
  assert.ok(pd.createQueuePair({ cq }).isOpen);
});

test("wall-clock stamps hold for a completion that is polled late, and when the card's clock cannot be read", async () => {
  for (const readable of [true, false]) {
    using _ = strict.fail("ibv_query_rt_values_ex", "EOPNOTSUPP", readable ? 0 : 1);
    using side = openSide({ cq: { timestamps: "wall-clock" } });
    const { qp, cq, region: { remote } } = side;
    const write = qp.prepareSend({ opcode: "write", remote });
    qp.connect(qp.endpoint);
    // Without the card's clock, stamps are as late as the first poll was.
    let slack = 1;
    for (const delay of readable ? [100] : [0, 100]) {
      const before = Date.now();
      qp.postSend(write);
      strict.settle();
      const after = Date.now();
      if (delay > 0) await sleep(delay);
      assert.equal(cq.poll(), 1);
      if (delay === 0) slack += 1 + Date.now() - before;
      const stamp = Number(cq.timestamp(0) / 1_000_000n);
      assert.ok(before - 1 <= stamp && stamp <= after + slack, `${before} ${stamp} ${after}`);
    }
  }
});
