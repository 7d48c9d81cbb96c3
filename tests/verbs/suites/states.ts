import assert from "node:assert/strict";
import {
  ALL_ACCESS,
  assertBytes,
  openPair,
  openSide,
  pattern,
  perform,
  postReceive,
  rangeError,
  rdmaError,
  take,
  typeError,
} from "../../support/verbs.ts";
import { can, testWith } from "../../support/verbs_suite.ts";

testWith(["rc"], "a queue pair comes up step by step, and query gives back what was set", async () => {
  using pair = openPair({ connect: false });
  const { a, b } = pair;
  const peer = b.qp.endpoint;
  a.qp.modify({ state: "reset" });
  assert.throws(() => postReceive(a), typeError(/has been reset/));
  const access = { ...ALL_ACCESS, remoteAtomic: false };
  const init = { port: a.qp.port, pkeyIndex: 0, access };
  const rtr = {
    mtu: 512,
    remoteQpNumber: peer.qpNumber,
    receivePsn: peer.psn,
    responderDepth: 2,
    minRnrTimer: 9,
  };
  const rts = { sendPsn: 0xff_fffe, ackTimeout: 15, retryCount: 6, rnrRetryCount: 5, readDepth: 2 };
  a.qp.modify({ state: "init", ...init });
  a.qp.modify({ state: "rtr", path: { gid: peer.gid, lid: peer.lid, tos: 32 }, ...rtr });
  assert.equal(a.qp.state, "rtr");
  assert.throws(
    () => a.qp.postSend(a.qp.prepareSend({ opcode: "send" })),
    typeError(/state rtr and cannot send/),
  );
  a.qp.modify({ state: "rts", ...rts });
  const queried = a.qp.query();
  assert.deepEqual(queried, { ...queried, state: "rts", ...init, ...rtr, ...rts });
  if (can.ethernet) assert.equal(queried.path.gid, peer.gid);

  b.qp.connect({ ...a.qp.endpoint, psn: rts.sendPsn, mtu: 512, readDepth: 2 });
  a.bytes.set(pattern(a.bytes.length));
  await perform(a, { opcode: "write", local: a.region, remote: b.region.remote });
  assertBytes(b.bytes, a.bytes);
});

testWith(["rc"], "a refused change names the missing and the forbidden attributes", () => {
  using side = openSide();
  const { qp } = side;
  assert.throws(() => qp.modify({ state: "rtr", mtu: 1024, receivePsn: 1, sendPsn: 2, queueKey: 3 }), {
    name: "TypeError",
    message: "Cannot move this RC queue pair from init to rtr: " +
      "missing path, remoteQpNumber, responderDepth, minRnrTimer; forbidden sendPsn, queueKey",
  });
  assert.throws(() => qp.modify({ state: "rts" }), typeError(/from init to rts. The way up is/));
  assert.throws(
    () => qp.modify({ timeout: 1 } as never),
    typeError(/attribute must be one of .*"ackTimeout"/),
  );
  assert.throws(() => qp.modify({ state: "rtr", mtu: 1500 }), rangeError(/mtu must be one of/));
  assert.equal(qp.state, "init");
});

testWith(["rc"], "connect takes the smaller MTU and read depth", () => {
  using pair = openPair({ connect: false, b: { qp: { readDepth: 2 } } });
  const { a, b } = pair;
  a.qp.connect({ ...b.qp.endpoint, mtu: 256 });
  b.qp.connect(a.qp.endpoint);
  const { mtu, readDepth, responderDepth } = a.qp.query();
  assert.deepEqual([mtu, readDepth, responderDepth, b.qp.query().readDepth], [256, 2, 2, 2]);
});

testWith(["rc"], "a bad endpoint or option leaves the queue pair ready for a good one", async () => {
  using pair = openPair({ connect: false });
  const { a, b } = pair;
  const good = b.qp.endpoint;
  assert.throws(() => a.qp.postSend(a.qp.prepareSend({ opcode: "send" })), typeError(/Call connect first/));
  assert.throws(() => a.qp.connect(JSON.stringify(good) as never), typeError(/JSON.parse/));
  assert.throws(() => a.qp.connect({ ...good, gid: "::", lid: 0 }), typeError(/needs the peer's [gl]id/));
  assert.throws(() => a.qp.connect(good, { retryCount: 8 }), rangeError(/retryCount/));
  a.qp.connect(good);
  b.qp.connect(a.qp.endpoint);
  assert.throws(() => a.qp.connect(good), typeError(/connected already/));
  a.bytes[0] = 42;
  await perform(a, { opcode: "write", local: a.region, remote: b.region.remote });
  assert.equal(b.bytes[0], 42);
});

testWith(["rc", "ethernet"], "a failed move to RTR names both GIDs", () => {
  using side = openSide({ qp: { family: "ipv4" } });
  const own = side.qp.endpoint;
  // The kernel refuses ends of two families by itself, so nothing is sent.
  const gid = side.device.gid().family === "ipv4" ? "fd00::1" : "::ffff:192.0.2.1";
  assert.throws(() => side.qp.connect({ ...own, gid }), (error: Error) => {
    assert.equal(error.name, "RdmaError");
    assert.match(
      error.message,
      new RegExp(`to rtr, from GID ${own.gid} \\(index \\d+, roce-v2\\) to GID ${gid}: .*gidIndex`),
    );
    return true;
  });
  assert.equal(side.qp.state, "init");
});

testWith(
  ["rc"],
  "the error state flushes receives, and after a reset the queue pair connects again",
  async () => {
    using pair = openPair();
    const { a, b } = pair;
    const write = a.qp.prepareSend({ opcode: "write", local: a.region, remote: b.region.remote });
    a.qp.postReceive(a.qp.prepareReceiveList({ count: 3, id: 5 }));
    a.qp.modify({ state: "error" });
    const flushed = (await take(a.cq, 3)).map((
      { id, error, opcode, length },
    ) => [id, error?.code, opcode, length]);
    assert.deepEqual(flushed, [5, 6, 7].map((id) => [id, "WR_FLUSH_ERR", undefined, 0]));
    for (const { qp } of [a, b]) qp.modify({ state: "reset" });
    assert.throws(() => a.qp.postSend(write), typeError(/has been reset/));
    a.qp.connect(b.qp.endpoint);
    b.qp.connect(a.qp.endpoint);
    a.bytes.set(pattern(100));
    a.qp.postSend(write);
    assert.equal((await take(a.cq))[0].error, undefined);
    assertBytes(b.bytes, a.bytes);
  },
);

testWith(["rc"], "device events end with the device, or with their signal's reason", async () => {
  using side = openSide();
  const controller = new AbortController();
  const aborted = side.device.events({ signal: controller.signal }).next();
  const open = side.device.events().next();
  controller.abort(new Error("enough"));
  await assert.rejects(aborted, /enough/);
  side.device.close();
  assert.deepEqual(await open, { done: true, value: undefined });
});

testWith(["rc"], "a request after the queue pair has failed is flushed", async () => {
  using pair = openPair();
  pair.a.qp.modify({ state: "error" });
  await assert.rejects(perform(pair.a, { opcode: "send" }), rdmaError("WR_FLUSH_ERR", /first failure/));
});
