// What cards do and Soft-RoCE does not.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PROFILES, strict } from "../support/strict.ts";
import {
  assertBytes,
  destination,
  openPair,
  pattern,
  perform,
  postReceive,
  rdmaError,
  succeed,
  typeError,
} from "../support/verbs.ts";

const INLINE = {
  mlx5_0: 512,
  mlx5_1: 512,
  mlx4_0: 256,
  irdma0: 48,
  bnxt_re0: 96,
  siw0: 64,
  efa_0: 32,
  erdma0: 96,
  mana_0: 0,
  cxgb4_0: 64,
  irdma1: 48,
};

for (const device of PROFILES) {
  test(`${device}: the defaults carry a message, inline up to the size that the card granted`, async () => {
    const before = strict.live();
    {
      const type = device === "efa_0" ? "ud" : "rc";
      const header = type === "ud" ? 40 : 0;
      using pair = openPair({ device, qp: { type, inlineSize: 1000 } });
      const { a, b } = pair;
      const to = type === "ud" ? destination(a, b) : undefined;
      assert.equal(a.qp.inlineSize, INLINE[device]);
      for (const [length, inline] of [[a.qp.inlineSize, true], [1024, false]] as const) {
        a.bytes.set(pattern(length, length));
        postReceive(b);
        await perform(a, { opcode: "send", local: { region: a.region, length }, inline, to });
        assert.equal((await succeed(b.cq))[0].length, header + length);
        assertBytes(b.region.view(header, length), pattern(length, length));
      }
    }
    assert.deepEqual(strict.live(), before);
  });
}

test("a send slot is free only once a later completion has been polled", async () => {
  using pair = openPair({ qp: { sendDepth: 5 } });
  const { a, b } = pair;
  const full = rdmaError("ENOMEM", /full with its 8 requests.*has been polled/);
  assert.equal(a.qp.sendDepth, 8);
  const list = a.qp.prepareSendList({
    opcode: "write",
    remote: b.region.remote,
    count: 8,
    signalled: "last",
  });
  a.qp.postSend(list);
  strict.settle();
  assert.throws(() => a.qp.postSend(list, 1), full);
  assert.equal(a.cq.poll(), 1);
  a.qp.postSend(list);
  assert.equal((await succeed(a.cq))[0].id, 7);
});

test("the card reads the memory after the post, but the request as it was posted", () => {
  using pair = openPair();
  using _ = strict.pause();
  const { a, b } = pair;
  const write = a.qp.prepareSend({
    opcode: "write",
    local: { region: a.region, length: 1 },
    remote: b.region.remote,
  });
  a.qp.postSend(write);
  write.setLocal(1, 1);
  write.setRemote(1);
  a.qp.postSend(write);
  a.bytes.set([5, 6]);
  strict.settle();
  assert.deepEqual([...b.region.view(0, 3)], [5, 6, 0]);
});

test("a region that closes before the card has read it fails the request, and sends nothing", () => {
  using pair = openPair();
  using _ = strict.pause();
  const { a, b } = pair;
  const local = a.pd.allocate(4096);
  a.qp.postSend(a.qp.prepareSend({ opcode: "write", local, remote: b.region.remote }));
  local.close();
  a.pd.allocate(4096).bytes.fill(1);
  strict.settle();
  assert.equal(a.cq.poll(), 1);
  assert.throws(() => a.cq.check(0), rdmaError("LOC_PROT_ERR", /Keep a region open/));
  assert.equal(b.bytes[0], 0);
});

test("a request that is patched to no bytes and back never has an empty segment", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const send = a.qp.prepareSend({ opcode: "send", local: a.region });
  const receive = b.qp.prepareReceive({ local: b.region });
  for (const length of [0, 0, 5, 0, 5]) {
    for (const request of [send, receive]) request.setLocal(1, length);
    b.qp.postReceive(receive);
    a.qp.postSend(send);
    assert.equal((await succeed(b.cq))[0].length, length);
  }
});

for (
  const [first, second, mtu, depth] of [["mlx5_1", "mlx4_0", 2048, 4], ["mlx5_0", "irdma0", 1024, 8]] as const
) {
  test(`${first} and ${second} differ in MTU and read depth, and still move 64 KiB each way`, async () => {
    using pair = openPair({ device: first, size: 65536, b: { device: second } });
    const { a, b } = pair;
    assert.deepEqual([a.qp.query().mtu, a.qp.query().readDepth], [mtu, depth]);
    assert.ok(a.region.lkey >= 2 ** 31 && a.region.rkey >= 2 ** 31);
    b.bytes.set(pattern(65536));
    await perform(b, { opcode: "write", local: b.region, remote: a.region.remote });
    assertBytes(a.bytes, pattern(65536));
    b.bytes.set(pattern(65536, 1));
    const reads = a.qp.prepareSendList({
      opcode: "read",
      local: a.region,
      remote: b.region.remote,
      count: 16,
    });
    for (let i = 0; i < 16; i++) {
      reads.setLocal(i, 4096 * i, 4096);
      reads.setRemote(i, 4096 * i);
    }
    a.qp.postSend(reads);
    await succeed(a.cq, 16);
    assertBytes(a.bytes, pattern(65536, 1));
  });
}

test("InfiniBand goes by LID on the first active port, with no routing header", async () => {
  using pair = openPair({ device: "mlx5_1", qp: { type: "ud" }, b: { device: "mlx4_0" } });
  const { a, b } = pair;
  const { lid } = a.qp.endpoint;
  assert.deepEqual([a.qp.port, lid, a.device.port().linkLayer], [2, 0x202, "infiniband"]);
  assert.throws(
    () => a.pd.createAddressHandle({ gid: b.qp.endpoint.gid }),
    typeError(/needs the peer's lid/),
  );
  for (const side of [a, b]) postReceive(side);
  await perform(a, { opcode: "send", to: destination(a, b) });
  await succeed(b.cq);
  assert.deepEqual([b.cq.sourceLid(0), b.cq.hasRoutingHeader(0)], [lid, false]);
  const address = b.pd.createAddressHandleFromCompletion({ cq: b.cq, index: 0, header: b.bytes });
  await perform(b, { opcode: "send", immediate: 3, to: { address, qpNumber: a.qp.qpNumber } });
  assert.equal((await succeed(a.cq))[0].immediate, 3);
});
