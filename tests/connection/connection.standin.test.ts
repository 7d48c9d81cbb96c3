import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { QueueDriver } from "../../connection/queue/driver.ts";
import { Connection } from "../../connection/mod.ts";
import { resolveOptions } from "../../connection/options.ts";
import { ibv_dereg_mr, IBV_WC_WR_FLUSH_ERR } from "../../ffi/mod.ts";
import { openDevice, QueuePair, RemoteRegion } from "../../verbs/mod.ts";
import { declareConnectionTests } from "../support/connection_suite.ts";
import { isPending, queuePairs, reasonOf, receiveBytes, wrappedPair } from "../support/connections.ts";
import { collectGarbage } from "../support/environment.ts";
import { runScript, until } from "../support/process.ts";
import { strict } from "../support/strict.ts";
import { assertBytes, pattern, rangeError, rdmaError, typeError } from "../support/verbs.ts";

declareConnectionTests(wrappedPair, { many: 10_000 });

function leakCheck() {
  const before = strict.live();
  return { [Symbol.dispose]: () => assert.deepEqual(strict.live(), before) };
}

for (const device of ["mlx5_1", "mlx4_0", "irdma0", "bnxt_re0"]) {
  test(`${device} carries messages on both sides of its inline limit, and more reads than its depth`, async () => {
    using _ = leakCheck(), pair = wrappedPair({}, {}, { device });
    for (const length of [0, 47, 48, 49, 96, 97, 5000]) {
      await pair.a.send(pattern(length, length));
      assertBytes(await receiveBytes(pair.b), pattern(length, length));
    }
    pair.memory.bytes.set(pattern(4000));
    const into = new Uint8Array(4000), part = (i) => into.subarray(100 * i, 100 * i + 100);
    await Promise.all(Array.from({ length: 40 }, (_, i) => pair.a.read(part(i), pair.remote.slice(100 * i))));
    assertBytes(into, pattern(4000));
  });
}

test("a software device's request that is stuck since the port went down fails, and an idle pair lives on", async () => {
  using _ = leakCheck(), stuck = wrappedPair({ ackTimeout: 20 }, {}, { device: "siw0" });
  using idle = wrappedPair({}, {}, { device: "siw0" }), card = wrappedPair({}, {}, { device: "mlx5_0" });
  const pause = strict.pause();
  const [lost, late] = [stuck, card].map(({ a, remote }) => a.write(pattern(8), remote));
  await nextTurn();
  for (const device of ["mlx5_0", "siw0"]) strict.portEvent(device, "PORT_ERR");
  await assert.rejects(lost, rdmaError("ENETDOWN"));
  for (const device of ["mlx5_0", "siw0"]) strict.portEvent(device, "PORT_ACTIVE");
  pause[Symbol.dispose]();
  await Promise.all([late, idle.a.write(pattern(8), idle.remote)]);
  for (const { memory } of [card, idle]) assertBytes(memory.view(0, 8), pattern(8));
});

test("the requests of one tick are one post with one signal, and only completions free slots", async () => {
  using pair = wrappedPair({ sendDepth: 16 });
  const write = (i) => pair.a.write(Uint8Array.of(i + 1), pair.remote.slice(i));
  strict.reset();
  await Promise.all([0, 1, 2, 3, 4].map(write));
  assert.deepEqual([strict.calls("ibv_post_send"), strict.requests().sends, strict.requests().signalled], [
    1,
    5,
    1,
  ]);

  using _pause = strict.pause();
  const writes = Array.from({ length: 20 }, (_, i) => write(i));
  await sleep(5);
  assert.deepEqual([pair.a.queued, strict.requests().sends], [4, 21]);
  strict.resume();
  await Promise.all(writes);
  assertBytes(pair.memory.view(0, 20), Uint8Array.from(writes, (_, i) => i + 1));
});

test("loops that each await one write after another keep going out as one list", async () => {
  using pair = wrappedPair();
  const local = pair.a.pd.allocate(400);
  local.bytes.set(pattern(400));
  async function lane(first) {
    for (let at = first; at < 400; at += 40) await pair.a.write(local.view(at, 1), pair.remote.slice(at));
  }
  strict.reset();
  await Promise.all(Array.from({ length: 40 }, (_, i) => lane(i)));
  assert.equal(strict.calls("ibv_post_send"), 10);
  assertBytes(pair.memory.view(0, 400), pattern(400));
});

test("a shutdown in the middle of a run of like writes lets the earlier ones finish and refuses the next", async () => {
  using pair = wrappedPair();
  const local = pair.a.pd.allocate(9);
  const write = (i) => pair.a.write(local.view(i, 1).fill(i + 1), pair.remote.slice(i));
  const earlier = Array.from({ length: 8 }, (_, i) => write(i)), shutdown = pair.a.shutdown();
  await assert.rejects(write(8), typeError(/shutting down/));
  await Promise.all([...earlier, shutdown]);
  assertBytes(pair.memory.view(0, 9), Uint8Array.of(1, 2, 3, 4, 5, 6, 7, 8, 0));
});

test("a write that has to be copied keeps its turn in a run of like writes to the same place", async () => {
  using pair = wrappedPair();
  const local = pair.a.pd.allocate(12);
  const bytes = (i) => (i === 8 ? new Uint8Array(1) : local.view(i, 1)).fill(i);
  await Promise.all(Array.from({ length: 12 }, (_, i) => pair.a.write(bytes(i), pair.remote)));
  assert.equal(pair.memory.bytes[0], 11);
});

test("registered views are gathered by the card, with no copy", async () => {
  using qps = queuePairs({ sendSegments: 3 });
  const a = Connection.from(qps.first), b = Connection.from(qps.second);
  const views = [1, 2, 3].map((length) => a.pd.allocate(length).bytes.fill(length)), { mr } = strict.live();
  await a.send(views, { copy: false });
  assertBytes(await receiveBytes(b), Uint8Array.of(1, 2, 2, 3, 3, 3));
  assert.equal(strict.live().mr, mr);
  await assert.rejects(a.send([...views, views[0]], { copy: false }), rangeError(/at most 3 views/));
});

test("a view into a region is used in place, and other bytes share one bounded pool", async () => {
  using pair = wrappedPair({ copyPoolSize: 1024 });
  const { bytes } = pair.a.pd.allocate(1000), regions = strict.live().mr;
  using _pause = strict.pause();
  const inPlace = pair.a.write(bytes, pair.remote);
  await nextTurn();
  assert.equal(strict.live().mr, regions);
  const copied = [1, 2, 3, 4, 5, 6].map((i) => pair.a.write(pattern(256, i), pair.remote.slice(1000 * i)));
  await nextTurn();
  assert.deepEqual([strict.live().mr, pair.a.queued], [regions + 1, 2]);
  bytes.set(pattern(1000));
  strict.resume();
  await Promise.all([inPlace, ...copied]);
  assertBytes(pair.memory.view(0, 1000), pattern(1000));
  for (let i = 1; i <= 6; i++) assertBytes(pair.memory.view(1000 * i, 256), pattern(256, i));
});

test("an aborted read rejects only once its queue pair is gone, and promises settle without any flush", async () => {
  using pair = wrappedPair();
  pair.memory.bytes.fill(1);
  const { bytes } = pair.a.pd.allocate(4096), controller = new AbortController(), { qp } = strict.live();
  using _pause = strict.pause();
  const read = pair.a.read(bytes, pair.remote, { signal: controller.signal }).catch(() => strict.live().qp);
  const other = reasonOf(pair.a.send(pattern(1)));
  await nextTurn();
  controller.abort();
  assert.deepEqual([await read, (await other).code], [qp - 1, "ECONNABORTED"]);
  strict.settle();
  assert.equal(bytes.indexOf(1), -1);
});

test("closing the domain settles a copied read and an atomic that have completed unseen", async () => {
  using _ = leakCheck(), pair = wrappedPair(), _pause = strict.pause();
  pair.memory.bytes.set(pattern(8), 8);
  const into = new Uint8Array(8),
    done = [pair.a.read(into, pair.remote.slice(8)), pair.a.fetchAdd(pair.remote, 1n)];
  await nextTurn();
  strict.settle();
  pair.a.pd.close();
  assert.deepEqual(await Promise.all(done), [undefined, 0n]);
  assertBytes(into, pattern(8));
  assert.deepEqual(await pair.a.closed, {});
});

test("a receive that is pending at the close gets null, not a message without bytes", async () => {
  using pair = wrappedPair(), _pause = strict.pause();
  const received = pair.b.receive(), sent = pair.a.send(pattern(8));
  await nextTurn();
  strict.settle();
  pair.b.close();
  assert.equal(await received, null);
  await sent;
});

test("more than a batch of messages, and then silence, all arrive", async () => {
  using pair = wrappedPair({}, { receives: { count: 128, size: 8 } }), _pause = strict.pause();
  const received = Array.from({ length: 128 }, () => pair.b.receive());
  const sends = received.map((_, i) => pair.a.send(Uint8Array.of(i)));
  await sleep(10);
  strict.settle();
  assert.deepEqual((await Promise.all(received)).map(({ bytes }) => bytes[0]), received.map((_, i) => i));
  await Promise.all(sends);
});

test("a dead card fails what is pending with ENODEV, and everything still closes", async () => {
  using _ = leakCheck(), pair = wrappedPair({}, { receives: { count: 0 } });
  const reasons = [pair.a.send(pattern(9)), pair.a.receive()].map(reasonOf);
  await sleep(5);
  strict.deviceFatal("mlx5_0");
  for (const error of await Promise.all(reasons)) assert.equal(error.code, "ENODEV");
  assert.equal((await pair.b.closed).error.code, "ENODEV");
});

for (const verb of ["ibv_post_send", "ibv_poll_cq", "ibv_req_notify_cq", "ibv_post_recv"]) {
  test(`a failure of ${verb} fails the connection and leaves nothing pending`, async () => {
    using _ = leakCheck(), pair = wrappedPair({}, { receives: { count: 0 } });
    await pair.b.send(pattern(1));
    const message = await pair.a.receive();
    pair.b.detach();
    using _failure = strict.fail(verb, "EIO");
    const reasons = [pair.a.send(pattern(9)), pair.a.receive()].map(reasonOf);
    message.close();
    for (const error of await Promise.all(reasons)) assert.equal(error.name, "RdmaError");
    assert.equal((await pair.a.closed).error.operation, verb);
  });
}

test("a bounce buffer that cannot be registered fails its request and those behind it, and is tried again", async () => {
  using pair = wrappedPair();
  const announcement = pair.a.pd.allocate(4).bytes, written = pair.a.write(pattern(9), pair.remote);
  using _failure = strict.fail("ibv_reg_mr", "ENOMEM");
  const announced = assert.rejects(pair.a.send(announcement), rdmaError("ECANCELED", /before this one/));
  await Promise.all([assert.rejects(written, rdmaError("ENOMEM", /register 256 KiB/)), announced]);
  await pair.a.send(pattern(9, 1));
  assertBytes(await receiveBytes(pair.b), pattern(9, 1));
});

test("a deregistration that fails still lets every request settle, and fails the connection", async () => {
  using qps = queuePairs();
  const a = Connection.from(qps.first), region = a.pd.allocate(8), { handle } = region;
  const far = qps.second.pd.allocate(8, { remoteWrite: true });
  const writes = [region.bytes.fill(1), pattern(8)].map((bytes) => a.write(bytes, far.remote));
  region.close();
  using _failure = strict.fail("ibv_dereg_mr", "EBUSY");
  await Promise.all(writes);
  assertBytes(far.bytes, pattern(8));
  assert.equal((await a.closed).error.operation, "ibv_dereg_mr");
  assert.equal(ibv_dereg_mr(handle), 0);
});

test("requests that are withdrawn behind a stalled one let go of their bytes", async () => {
  using pair = wrappedPair({ sendDepth: 1 }, { receives: { count: 0 } });
  for (let i = 0; i < 200; i++) pair.a.send(pattern(1)).catch(() => {});
  const held = await Promise.all(Array.from({ length: 100 }, () => {
    const controller = new AbortController(), bytes = pattern(2000), weak = new WeakRef(bytes);
    const sent = reasonOf(pair.a.send(bytes, controller));
    controller.abort(null);
    return sent.then(() => weak);
  }));
  // Bun's collector may take a stale word on the stack for a reference.
  await until(
    () => (collectGarbage(), held.filter((weak) => weak.deref()).length < 5),
    "the bytes to be collected",
  );
});

test("an aborted long read whose pieces are stuck behind a send fails the connection in the end", async () => {
  using pair = wrappedPair({ copyPoolSize: 4096 }, { receives: { count: 0 } });
  const controller = new AbortController(), sent = reasonOf(pair.a.send(pattern(1)));
  const read = reasonOf(pair.a.read(new Uint8Array(100_000), pair.remote, controller));
  await nextTurn();
  controller.abort("stop");
  assert.deepEqual([await read, (await sent).code], ["stop", "ECONNABORTED"]);
});

test("keep-alive probes reach the card while it is idle, unseen by the peer, until they are turned off", async () => {
  using pair = wrappedPair({ keepAlive: 2 }, { receives: { count: 1, size: 8 } });
  const received = receiveBytes(pair.b);
  strict.reset();
  await until(() => strict.requests().sends >= 5, "five probes");
  assert.ok(await isPending(received));
  pair.a.setKeepAlive(false);
  await pair.a.send(pattern(4));
  assertBytes(await received, pattern(4));
  strict.reset();
  await sleep(30);
  assert.equal(strict.requests().sends, 0);
});

test("keepAlive finds that an idle connection's peer has gone", async () => {
  using pair = wrappedPair({ keepAlive: 5 }, {}, { connect: { retryCount: 0 } });
  pair.b.close();
  await assert.rejects(pair.a.receive(), rdmaError("RETRY_EXC_ERR", /keep-alive probe.*does not answer/));
});

test("without retries, a peer with no receive gives an error that explains", async () => {
  using pair = wrappedPair({}, { receives: { count: 0 } }, { connect: { rnrRetryCount: 0 } });
  await assert.rejects(pair.a.send(pattern(1)), rdmaError("RNR_RETRY_EXC_ERR", /no receive posted/));
});

test("an idle connection makes no call, even while a receive waits", async () => {
  using pair = wrappedPair();
  const received = receiveBytes(pair.b);
  do {
    strict.reset();
    await sleep(20);
  } while (strict.calls("ibv_poll_cq") > 0);
  await sleep(450);
  assert.deepEqual(["ibv_poll_cq", "ibv_req_notify_cq", "ibv_post_send"].map(strict.calls), [0, 0, 0]);
  assert.ok(await isPending(received));
  await pair.a.send(pattern(2));
  assertBytes(await received, pattern(2));
});

test("open connections let the process end, and a pending receive does not", async () => {
  const { code, stdout, stderr } = await runScript("tests/support/connection_child.ts", ["idle", "wrapped"]);
  assert.deepEqual([code, stdout], [0, "received 7\n"], stderr);
});

test("only a connected queue pair with room and a completion queue of its own is wrapped, and only once", async () => {
  using _ = leakCheck(), qps = queuePairs();
  const { first, second } = qps, { pd } = first;
  assert.throws(() => Connection.from({}), typeError(/QueuePair/));
  assert.throws(() => Connection.from(first, { sendDepth: 129 }), rangeError(/do not fit/));
  assert.throws(() => Connection.from(first, { receives: { count: 129 } }), rangeError(/do not fit/));
  const spare = pd.createQueuePair({ cq: first.cq });
  assert.throws(() => Connection.from(spare), typeError(/connected RC/));
  assert.throws(() => Connection.from(first), typeError(/to itself/));
  spare.close();
  strict.fail("ibv_reg_mr", "ENOMEM");
  assert.throws(() => Connection.from(first), rdmaError("ENOMEM"));
  const a = Connection.from(first), b = Connection.from(second), live = strict.live();
  assert.throws(() => Connection.from(first), typeError(/A connection is polling/));
  assert.throws(() => first.cq.poll(), typeError(/detach/));
  assert.deepEqual(strict.live(), live);
  await b.send(pattern(5));
  assertBytes(await receiveBytes(a), pattern(5));
  a.close();
  assert.deepEqual([first.isOpen, pd.isOpen], [false, true]);
});

/** The stand-in has no connection manager, and only that puts a connection on a pool. */
function joinPool(pool) {
  const { pd } = pool, settings = resolveOptions({ receives: pool });
  const create = (srq) => pd.createQueuePair({ cq: pd.device.createCompletionQueue({ depth: 256 }), srq });
  const near = create(undefined), far = create(pool.srq);
  near.connect(far.endpoint);
  far.connect(near.endpoint);
  return {
    far,
    client: Connection.from(near),
    server: new Connection(new QueueDriver(far, { settings, owned: [] }), settings),
  };
}

test("a pool gets all its buffers back from connections that fail or close, on a card that purges", async () => {
  using _ = leakCheck(), device = openDevice("mlx5_0");
  const pool = device.createProtectionDomain().createReceivePool({ count: 4, size: 32 });
  for (let i = 0; i < 12; i++) {
    const { client, server } = joinPool(pool);
    const sends = [32, 32, i % 2 ? 33 : 32].map((length) => client.send(pattern(length)));
    await Promise.allSettled(sends);
    server.close();
    client.close();
    await server.closed;
  }
  const { client, server } = joinPool(pool);
  using _pause = strict.pause();
  const sends = [0, 1, 2, 3].map((i) => client.send(pattern(32, i)));
  await nextTurn();
  assert.equal(strict.settle(), 0, "a send found no buffer");
  await Promise.all(sends);
  for (let i = 0; i < 4; i++) assertBytes(await receiveBytes(server), pattern(32, i));
});

test("closing a pooled connection does not wait for a card that is slow to let go of the receives", async () => {
  using _ = leakCheck(), device = openDevice("mlx5_0");
  const pool = device.createProtectionDomain().createReceivePool({ count: 4, size: 32 });
  const { server, far } = joinPool(pool), { qp } = strict.live(), { onEvent } = far;
  using _pause = strict.pause();
  far.onEvent = () => {};
  const sent = reasonOf(server.send(pattern(8)));
  await nextTurn();
  server.close();
  assert.equal(strict.live().qp, qp, "close has waited for the card");
  onEvent("QP_LAST_WQE_REACHED");
  assert.deepEqual([(await sent).code, await server.closed, strict.live().qp], ["ECANCELED", {}, qp - 1]);
});

test("on a pool, a connection that nobody reads starves no other, and ends at maxBacklog", async () => {
  using device = openDevice("mlx5_0");
  const pool = device.createProtectionDomain().createReceivePool({ count: 8, size: 256, maxBacklog: 30_000 });
  const slow = joinPool(pool), quick = joinPool(pool), ended = slow.server.closed;
  for (let i = 0; i < 40; i++) await slow.client.send(pattern(256, i));
  await quick.client.send(pattern(7));
  assertBytes(await receiveBytes(quick.server), pattern(7));
  assert.ok(await isPending(ended));
  for (let i = 40; i < 80; i++) slow.client.send(pattern(256, i)).catch(() => {});
  assert.equal((await ended).error.code, "ENOBUFS");
  for (let i = 0; i < 50; i++) assertBytes(await receiveBytes(slow.server), pattern(256, i));
  assert.throws(() => quick.server.detach(), typeError(/pool/));
  pool.close();
  assert.deepEqual(await quick.server.closed, {});
});

test("a request that was flushed ahead of a later one's failure is not taken for done", async () => {
  using pair = wrappedPair();
  const { cq } = pair.a.pd.children().find((child) => child instanceof QueuePair),
    status = cq.status.bind(cq);
  // The stand-in keeps to the specification's order, so the first completion is turned into a flush here.
  cq.status = (index) => status(index) || IBV_WC_WR_FLUSH_ERR;
  cq.successId = () => -1;
  using _paused = strict.pause();
  const first = reasonOf(pair.a.write(pattern(8), pair.remote));
  await nextTurn();
  const wrongKey = new RemoteRegion({
    address: pair.remote.address,
    rkey: (pair.remote.rkey ^ 0xff00) >>> 0,
    length: 8,
  });
  const second = reasonOf(pair.a.write(pattern(8), wrongKey));
  await nextTurn();
  strict.settle();
  assert.deepEqual([(await first).code, (await second).code], ["REM_ACCESS_ERR", "REM_ACCESS_ERR"]);
});
