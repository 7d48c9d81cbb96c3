// The quirks of the iWARP providers. cards.standin.test.ts has EFA's, and that of a half-posted list.

import assert from "node:assert/strict";
import { test } from "node:test";
import { resolveOptions } from "../../connection/options.ts";
import { QueueDriver } from "../../connection/queue/driver.ts";
import { Connection, openDevice } from "../../mod.ts";
import { isPending } from "../support/connections.ts";
import { IBV_ACCESS_REMOTE_WRITE } from "../../ffi/mod.ts";
import { PROFILES } from "../support/strict.ts";
import { openPair, openSide, perform, postReceive, rdmaError, succeed } from "../support/verbs.ts";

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
  assert.deepEqual(writable, ["siw0", "erdma0"]);
});

test("erdma carries immediate data, although it speaks iWARP", async () => {
  using pair = openPair({ device: "erdma0" });
  postReceive(pair.b);
  await perform(pair.a, { opcode: "send", immediate: 77 });
  assert.equal((await succeed(pair.b.cq))[0].immediate, 77);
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
