// The quirks of the iWARP providers, of EFA and of MANA.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { resolveOptions } from "../../connection/options.ts";
import { QueueDriver } from "../../connection/queue/driver.ts";
import { Connection, openDevice } from "../../mod.ts";
import { isPending } from "../support/connections.ts";
import { IBV_ACCESS_REMOTE_WRITE, readable } from "../../ffi/mod.ts";
import { PROFILES, strict } from "../support/strict.ts";
import {
  assertBytes,
  destination,
  openPair,
  openSide,
  pattern,
  perform,
  postReceive,
  rangeError,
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

test("a transport that the card lacks gives a named error", () => {
  for (
    const [name, type] of [["irdma0", "uc"], ["bnxt_re0", "uc"], ["efa_0", "rc"], ["siw0", "ud"]] as const
  ) {
    const words = new RegExp(`${name} does not support ${type.toUpperCase()} queue pairs`);
    assert.throws(() => openSide({ device: name, qp: { type } }), rdmaError("EOPNOTSUPP", words));
  }
});

test("iWARP has flags and named errors for immediate data and atomics, and reads into one segment", () => {
  using side = openSide({ device: "siw0", qp: { sendSegments: 2 } });
  const { device, qp, region: local } = side;
  const { remote } = local;
  assert.deepEqual([device.transport, device.capabilities.immediate, device.capabilities.atomics], [
    "iwarp",
    false,
    false,
  ]);
  assert.throws(
    () => qp.prepareSend({ opcode: "send", immediate: 1 }),
    rdmaError("EOPNOTSUPP", /immediate data/),
  );
  assert.throws(
    () => qp.prepareSend({ opcode: "fetchAdd", local, remote }),
    rdmaError("EOPNOTSUPP", /atomic/),
  );
  assert.throws(
    () => qp.prepareSend({ opcode: "read", local: [local, local], remote }),
    rangeError(/at most 1/),
  );
  using _ = strict.fail("ibv_modify_qp", "EINVAL", 2);
  assert.throws(() => qp.connect(qp.endpoint), rdmaError("EINVAL", /only through the connection manager/));
});

test("EFA refuses unsignalled sends by name, before they are posted", () => {
  using side = openSide({ device: "efa_0", qp: { type: "ud" } });
  const { qp } = side;
  const refusal = rdmaError("EOPNOTSUPP", /unsignalled/);
  assert.throws(() => qp.prepareSend({ opcode: "send", signalled: false }), refusal);
  assert.throws(() => qp.prepareSendList({ opcode: "send", count: 2, signalled: "last" }), refusal);
  assert.throws(() => qp.prepareSend({ opcode: "send" }).setSignalled(false), refusal);
});

test("EFA is queried for what it has, and says what to use in place of RC", () => {
  using side = openSide({ device: "efa_0", qp: { type: "ud", queueKey: 77 } });
  const { state, port, queueKey, sendPsn } = side.qp.query();
  assert.deepEqual([state, port, queueKey, sendPsn], ["rts", 1, 77, side.qp.endpoint.psn]);
  assert.throws(() => side.pd.createQueuePair({ cq: side.cq }), rdmaError("EOPNOTSUPP", /"srd" or "ud"/));
});

test("a queue without events is waited for by timer, and through its descriptor", async () => {
  using pair = openPair({ device: "efa_0", qp: { type: "ud" } });
  const { a, b } = pair;
  const send = a.qp.prepareSend({ opcode: "send", immediate: 9, to: destination(a, b) });
  postReceive(b);
  const arrival = succeed(b.cq);
  await sleep(50);
  a.qp.postSend(send);
  assert.equal((await arrival)[0].immediate, 9);

  await sleep(20);
  const polls = strict.calls("ibv_poll_cq");
  await sleep(20);
  assert.equal(strict.calls("ibv_poll_cq"), polls, "it polls with nobody waiting");

  postReceive(b);
  a.qp.postSend(send);
  do {
    b.cq.arm();
    await readable(b.cq.fd, { signal: AbortSignal.timeout(10_000) });
  } while (b.cq.poll() === 0);
  assert.equal(b.cq.immediate(0), 9);
});

test("errnos of either sign give one code, and siw's 0 for a half-posted list is a failure", async () => {
  for (const device of ["irdma0", "siw0"]) {
    using pair = openPair({ device, qp: { sendDepth: 6 } });
    const { a, b } = pair;
    const list = a.qp.prepareSendList({ opcode: "write", remote: b.region.remote, count: 4 });
    a.qp.postSend(list);
    assert.throws(() => a.qp.postSend(list), {
      ...rdmaError("ENOMEM", /after 2 of the list.*full/),
      posted: 2,
    });
    assert.throws(() => a.qp.postSend(list), { ...rdmaError("ENOMEM"), posted: 0 });
    assert.deepEqual((await succeed(a.cq, 6)).map(({ id }) => id), [0, 1, 2, 3, 0, 1]);
    using _ = strict.fail("ibv_post_recv", "EINVAL");
    assert.throws(() => postReceive(a), { ...rdmaError("EINVAL"), operation: "ibv_post_recv" });
    using __ = strict.fail("ibv_query_pkey", "EINVAL");
    assert.throws(() => a.device.pkey(0), rdmaError("EINVAL"));
  }
});
