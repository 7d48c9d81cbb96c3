import assert from "node:assert/strict";
import { RdmaError, type SendOptions } from "../../../verbs/mod.ts";
import {
  assertBytes,
  openPair,
  pattern,
  rangeError,
  rdmaError,
  succeed,
  typeError,
} from "../../support/verbs.ts";
import { testWith } from "../../support/verbs_suite.ts";

testWith(["rc"], "inline too big, too many segments and a full queue give three different messages", () => {
  using pair = openPair({ qp: { sendDepth: 4 } });
  const { qp, region, device } = pair.a;
  const tooBig = qp.prepareSend({
    opcode: "send",
    local: { region, length: qp.inlineSize + 1 },
    inline: true,
  });
  assert.throws(
    () => qp.postSend(tooBig),
    rangeError(new RegExp(`longer than ${qp.inlineSize}, .*inlineSize`)),
  );
  const local = Array(device.limits.segments + 1).fill({ region, length: 1 });
  assert.throws(() => qp.prepareSend({ opcode: "send", local }), rangeError(/segments.*larger sendSegments/));
  // The peer has no receive, so nothing leaves the queue.
  const send = qp.prepareSend({ opcode: "send" });
  assert.throws(() => {
    for (let i = 0; i < 1000; i++) qp.postSend(send);
  }, { ...rdmaError("ENOMEM", /send queue is full/), operation: "ibv_post_send", posted: 0 });
});

testWith(
  ["rc"],
  "after a partial post the error says how many went in, and just those complete",
  async () => {
    using pair = openPair({ qp: { receiveDepth: 7 } });
    const { a, b } = pair;
    const list = b.qp.prepareReceiveList({ count: 5 });
    let accepted = 0;
    assert.throws(() => {
      for (; accepted < 1000; accepted += 5) b.qp.postReceive(list);
    }, (error: RdmaError) => {
      assert.match(
        error.message,
        new RegExp(`after ${error.posted} of the list went in: the receive queue is full`),
      );
      accepted += error.posted!;
      return error instanceof RdmaError && error.code === "ENOMEM" && error.posted! > 0;
    });
    b.qp.postReceive(list, 0);
    a.qp.postSend(a.qp.prepareSendList({ opcode: "send", count: accepted + 1 }));
    const ids = (await succeed(b.cq, accepted)).map(({ id }) => id);
    assert.deepEqual(ids, Array.from({ length: accepted }, (_, i) => i % 5));
    await succeed(a.cq, accepted);
    assert.deepEqual([a.cq.poll(), b.cq.poll()], [0, 0]);
  },
);

testWith(["rc"], "a refused patch leaves the request as it was", async () => {
  using pair = openPair();
  const { a, b } = pair;
  a.bytes.set(pattern(64), 8);
  const write = a.qp.prepareSend({ opcode: "write", local: a.region, remote: b.region.remote, id: 3 });
  write.setLocal(8, 64);
  write.setRemote(16);
  for (const bad of [NaN, 0.5, -1, Infinity, 2 ** 32 + 8, 2 ** 53]) {
    assert.throws(() => write.setLocal(bad, 64), RangeError);
    assert.throws(() => write.setLocal(8, bad), RangeError);
    assert.throws(() => write.setRemote(bad), RangeError);
    if (bad !== 2 ** 32 + 8) assert.throws(() => write.id = bad, RangeError);
  }
  for (const bad of ["8", 8n, undefined, null, {}] as never[]) {
    assert.throws(() => write.setLocal(bad, 64), TypeError);
    assert.throws(() => write.setRemote(bad), TypeError);
    assert.throws(() => write.id = bad, TypeError);
  }
  assert.throws(() => write.setLocal(16384 - 63, 64), rangeError(/64 bytes at offset 16321 .* 16384 bytes/));
  a.qp.postSend(write);
  assert.equal((await succeed(a.cq))[0].id, 3);
  assertBytes(b.bytes.subarray(16, 80), pattern(64));
});

testWith(["rc"], "a request that does not fit the remote region is refused by every post", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const write = a.qp.prepareSend({ opcode: "write", local: a.region, remote: b.region.remote.slice(0, 100) });
  const refusal = rangeError(/do not fit in the 100 bytes of the remote region/);
  assert.throws(() => a.qp.postSend(write), refusal);
  write.setLocal(0, 100);
  a.qp.postSend(write);
  write.setRemote(1);
  assert.throws(() => a.qp.postSend(write), refusal);
  assert.throws(() => a.qp.postSend(write), refusal);
  await succeed(a.cq);
  assert.equal(a.qp.state, "rts");
});

testWith(["rc", "atomics"], "options that do not go together are refused by name", () => {
  using pair = openPair();
  const { a: { qp, region: local, pd }, b } = pair;
  const { remote } = b.region;
  const readOnly = pd.allocate(64, { localWrite: false });
  const cases: [object, RegExp][] = [
    [{ opcode: "SEND" }, /opcode must be one of "send"/],
    [{ opcode: "write", local }, /remote must be a RemoteRegion/],
    [{ opcode: "write", local, remote: remote.toJSON() }, /remote must be a RemoteRegion, not an Object/],
    [{ opcode: "send", remote }, /does not take remote/],
    [{ opcode: "read", local, remote, inline: true }, /does not take inline/],
    [{ opcode: "send", immediate: 1, invalidate: 1 }, /not both/],
    [{ opcode: "send", local: new Uint8Array(8) }, /local must be a region/],
    [{ opcode: "send", local: b.region }, /another protection domain/],
    [{ opcode: "read", local: readOnly, remote }, /without localWrite/],
    [{ opcode: "fetchAdd", remote }, /one local segment of 8 bytes/],
    [{ opcode: "fetchAdd", local, remote, add: 1 }, /add must be a BigInt/],
  ];
  for (const [options, words] of cases) {
    assert.throws(() => qp.prepareSend(options as SendOptions), typeError(words));
  }
  const add = qp.prepareSend({ opcode: "fetchAdd", local, remote });
  add.setRemote(4);
  assert.throws(() => qp.postSend(add), rangeError(/multiple of 8/));
  add.setRemote(8);
  add.setLocal(0, 4);
  assert.throws(() => qp.postSend(add), rangeError(/must be 8, not 4/));
  assert.throws(() => add.setImmediate(1), typeError(/without immediate/));
  assert.throws(() => add.setCompareSwap(0n, 1n), typeError(/not a compareSwap/));
});

testWith(["rc"], "a request goes only to the queue that it was prepared for", () => {
  using pair = openPair();
  const { a, b } = pair;
  const send = a.qp.prepareSend({ opcode: "send" });
  const list = a.qp.prepareReceiveList({ count: 2 });
  assert.throws(() => b.qp.postSend(send), typeError(/another queue/));
  assert.throws(() => a.qp.postReceive(send), typeError(/send cannot be posted as a receive/));
  assert.throws(() => a.qp.postSend(undefined as never), typeError(/Only a prepared request/));
  assert.throws(() => a.qp.postReceive(list, 3), rangeError(/count/));
  assert.throws(() => list.setId(2, 0), rangeError(/index/));
  assert.throws(() => a.qp.prepareReceiveList({ count: a.qp.receiveDepth + 1 }), rangeError(/depth/));
});

testWith(["rc"], "poll keeps to its batch, and only the last batch can be read", async () => {
  using pair = openPair({ cq: { batch: 4 } });
  const { a, b } = pair;
  b.qp.postReceive(b.qp.prepareReceiveList({ count: 7 }));
  a.qp.postSend(a.qp.prepareSendList({ opcode: "send", count: 7 }));
  await succeed(a.cq, 7);
  const ids = [];
  while (ids.length < 7) {
    await b.cq.wait();
    const count = b.cq.poll();
    assert.ok(count >= 1 && count <= 4);
    for (let i = 0; i < count; i++) ids.push(b.cq.id(i));
    for (const bad of [count, -1, 0.5, NaN]) assert.throws(() => b.cq.id(bad), rangeError(/no completion/));
  }
  assert.deepEqual(ids, [0, 1, 2, 3, 4, 5, 6]);
  assert.equal(b.cq.poll(), 0);
  assert.throws(() => b.cq.status(0), rangeError(/last poll returned 0/));
});

testWith(["rc"], "a resized completion queue keeps what it held and takes more", async () => {
  using pair = openPair({ b: { cq: { depth: 4 } } });
  const { a, b } = pair;
  const sends = a.qp.prepareSendList({ opcode: "send", count: 40 });
  b.qp.postReceive(b.qp.prepareReceiveList({ count: 43 }));
  a.qp.postSend(sends, 3);
  await succeed(a.cq, 3);
  b.cq.resize(100);
  assert.ok(b.cq.depth >= 100);
  a.qp.postSend(sends);
  await succeed(a.cq, 40);
  assert.deepEqual((await succeed(b.cq, 43)).map(({ id }) => id), [...Array(43).keys()]);
});

testWith(
  ["rc"],
  "a prepared request changes its regions, and keeps its offsets, length and operands",
  async () => {
    using pair = openPair();
    const { a, b } = pair;
    const first = a.pd.allocate(64);
    const second = a.pd.allocate(32);
    const far = b.pd.allocate(64, { remoteWrite: true });
    const list = a.qp.prepareSendList({
      opcode: "write",
      local: first,
      remote: b.region.remote,
      count: 2,
      signalled: "last",
    });
    second.bytes.set(pattern(32));
    list.setLocal(0, 8, 8);
    list.setRemote(0, 40);
    first.close();
    list.setLocalRegion(second);
    list.setRemoteRegion(far.remote);
    assert.throws(() => a.qp.postSend(list), rangeError(/64 bytes at offset 0 do not fit in the 32 bytes/));
    list.setLocal(1, 0, 4);
    a.qp.postSend(list);
    await succeed(a.cq);
    assertBytes(far.view(40, 8), second.view(8, 8));
    assertBytes(far.view(0, 5), Uint8Array.of(...pattern(4), 0));
    list.setRemoteRegion(far.remote.slice(0, 47));
    assert.throws(() => a.qp.postSend(list), rangeError(/remote region/));
    assert.throws(() => list.setLocalRegion(far), typeError(/another protection domain/));
    const receive = a.qp.prepareReceive({ local: second });
    assert.throws(
      () => receive.setLocalRegion(a.pd.allocate(32, { localWrite: false })),
      typeError(/localWrite/),
    );
    assert.throws(() => a.qp.prepareSend({ opcode: "send" }).setRemoteRegion(far.remote), TypeError);
    if (!a.device.capabilities.atomics) return;
    const word = b.pd.allocate(8, { remoteAtomic: true });
    const add = a.qp.prepareSend({ opcode: "fetchAdd", local: second, remote: b.region.remote, add: 77n });
    add.setRemoteRegion(word.remote);
    a.qp.postSend(add);
    await succeed(a.cq);
    assert.equal(new BigUint64Array(word.buffer)[0], 77n);
  },
);
