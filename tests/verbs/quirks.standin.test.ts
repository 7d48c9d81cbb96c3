// The quirks of the iWARP providers and of MANA. cards.standin.test.ts has EFA's, and that of a half-posted list.

import assert from "node:assert/strict";
import { test } from "node:test";
import { resolveOptions } from "../../connection/options.ts";
import { QueueDriver } from "../../connection/queue/driver.ts";
import { Connection, openDevice } from "../../mod.ts";
import { isPending } from "../support/connections.ts";
import { IBV_ACCESS_REMOTE_WRITE } from "../../ffi/mod.ts";
import { PROFILES, strict } from "../support/strict.ts";
import {
  assertBytes,
  openPair,
  openSide,
  pattern,
  perform,
  postReceive,
  rdmaError,
  succeed,
} from "../support/verbs.ts";

test("only Soft-iWARP is a software device", () => {
  const software = PROFILES.filter((name) => {
    using device = openDevice(name);
    return device.hardware.software;
  });
  assert.deepEqual(software, ["siw0"]);
});

test("only on iWARP does readTarget let a peer write", () => {
  const writable = PROFILES.filter((name) => {
    using device = openDevice(name);
    return device.createProtectionDomain().allocate(8, { readTarget: true }).access & IBV_ACCESS_REMOTE_WRITE;
  });
  assert.deepEqual(writable, ["siw0", "erdma0", "cxgb4_0", "irdma1"]);
});

test("erdma carries immediate data, although it speaks iWARP", async () => {
  using pair = openPair({ device: "erdma0" });
  postReceive(pair.b);
  await perform(pair.a, { opcode: "send", immediate: 77 });
  assert.equal((await succeed(pair.b.cq))[0].immediate, 77);
});

for (const device of ["cxgb4_0", "irdma1"]) {
  test(`${device}: a write carries immediate data, and a send with it is refused`, async () => {
    using pair = openPair({ device });
    const { a, b } = pair;
    a.bytes.set(pattern(100));
    postReceive(b);
    const local = { region: a.region, length: 100 };
    await perform(a, { opcode: "write", local, remote: b.region.remote, immediate: 77 });
    assert.equal((await succeed(b.cq))[0].immediate, 77);
    assertBytes(b.region.view(0, 100), pattern(100));
    assert.throws(
      () => a.qp.prepareSend({ opcode: "send", immediate: 1 }),
      rdmaError("EOPNOTSUPP", /a send/),
    );
  });
}

test("Chelsio would ignore the fence of a write, so that is refused, and a fenced send is not", async () => {
  using pair = openPair({ device: "cxgb4_0" });
  const { a, b } = pair;
  const local = { region: a.region, length: 100 };
  const remote = b.region.remote.slice(1000);
  const write = () => a.qp.prepareSend({ opcode: "write", local, remote, fence: true });
  assert.throws(write, rdmaError("EOPNOTSUPP", /fence on a write.*fencedWrites/));
  b.bytes.set(pattern(100), 1000);
  postReceive(b);
  using _ = strict.pause();
  a.qp.postSend(a.qp.prepareSend({ opcode: "read", local, remote }));
  a.qp.postSend(a.qp.prepareSend({ opcode: "send", local, fence: true }));
  strict.settle();
  await succeed(a.cq, 2);
  assertBytes(b.region.view(0, 100), pattern(100));
});

test("Chelsio's refusal of a post to a failed queue pair is explained", () => {
  using pair = openPair({ device: "cxgb4_0" });
  pair.a.qp.modify({ state: "error" });
  assert.throws(() => postReceive(pair.a), rdmaError("EINVAL", /failed or its connection is closing/));
});

test("MANA takes as many reads as its limits say, and the refusal of one more names that limit", async () => {
  using pair = openPair({ device: "mana_0", qp: { sendDepth: 256 } });
  const { a, b } = pair;
  const read = { opcode: "read", local: { region: a.region, length: 8 }, remote: b.region.remote };
  const count = a.device.limits.postedReads;
  using _ = strict.pause();
  a.qp.postSend(a.qp.prepareSendList({ ...read, count }));
  assert.throws(() => a.qp.postSend(a.qp.prepareSend(read)), rdmaError("EINVAL", /128 reads.*postedReads/));
  strict.settle();
  await succeed(a.cq, count);
});

test("MANA cannot be queried, so a queue pair answers with what it was last given", async () => {
  using pair = openPair({ device: "mana_0", connect: { ackTimeout: 9 } });
  const { a, b } = pair;
  a.qp.modify({ minRnrTimer: 3 });
  const { state, ackTimeout, minRnrTimer, remoteQpNumber, path } = a.qp.query();
  assert.deepEqual([a.qp.state, state, ackTimeout, minRnrTimer], ["rts", "rts", 9, 3]);
  assert.deepEqual([remoteQpNumber, path.gid], [b.qp.qpNumber, b.qp.endpoint.gid]);
  using sender = Connection.from(a.qp);
  using receiver = Connection.from(b.qp);
  await sender.send(pattern(100));
  using message = await receiver.receive();
  assertBytes(message.bytes, pattern(100));
});

for (const device of ["siw0", "erdma0"]) {
  test(`${device}: what the query leaves as garbage is not passed on`, () => {
    using side = openSide({ device });
    const { qp } = side;
    assert.equal(qp.state, "init");
    qp.connect(qp.endpoint);
    const { state, mtu, sendPsn, port } = qp.query();
    assert.deepEqual([state, mtu, sendPsn, port], ["rts", 1024, 0, 1]);
  });
}

test("a message that is too long is called so, though siw blames the request", async () => {
  using pair = openPair({ device: "siw0" });
  using receiver = Connection.from(pair.b.qp, { receives: { count: 1, size: 8 } });
  pair.a.qp.postSend(pair.a.qp.prepareSend({ opcode: "send", local: { region: pair.a.region, length: 9 } }));
  await assert.rejects(receiver.receive(), rdmaError("LOC_LEN_ERR", /Raise receives.size/));
});

test("a connection on a pool closes without waiting for an event that siw never raises", async () => {
  using side = openSide({ device: "siw0" });
  const pool = side.pd.createReceivePool({ count: 2, size: 8 });
  const settings = resolveOptions({ receives: pool });
  const qp = side.pd.createQueuePair({ cq: side.device.createCompletionQueue(), srq: pool.srq });
  qp.connect(side.qp.endpoint);
  const connection = new Connection(new QueueDriver(qp, { settings, owned: [] }), settings);
  connection.close();
  assert.equal(qp.isOpen, false);
  assert.equal(await isPending(connection.closed), false);
});
