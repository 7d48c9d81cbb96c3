import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Connection, openDevice } from "../../mod.ts";
import { DataQueue } from "../../protocols/transfer/data-queue.ts";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { deviceMemory } from "../support/cards.ts";
import { abridged, deviceName, onEfa } from "../support/environment.ts";
import { startScript, until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import "./admission.ts";
import "./peers.ts";
import "./tcp.ts";
import {
  address,
  Control,
  efaWrites,
  onRc,
  onTcp,
  secret,
  setUp,
  simulated,
  simulatedRc,
  SIZE,
  target,
} from "./rig.ts";
import { noise, reversed, whole } from "./support.ts";

test("scattered blocks are read and written, and nothing between them", async () => {
  using rig = await setUp({ rails: 2 });
  const { theirs, local, kv, peer } = rig, count = abridged ? 200 : onEfa ? 5000 : 100_000;
  const blocks = reversed(count, 40).map((block, i) => ({ ...block, length: i % 40 }));
  blocks.push({ localOffset: SIZE / 2, remoteOffset: SIZE / 2 + 1, length: SIZE / 2 - 1 });
  const total = blocks.reduce((sum, { length }) => sum + length, 0);
  for (const [opcode, from, to, seed] of [["read", theirs, local, 1], ["write", local, theirs, 2]]) {
    from.bytes.set(noise(SIZE, seed));
    const expected = to.bytes.slice(), progress = [];
    for (const { localOffset, remoteOffset, length } of blocks) {
      const [start, at] = opcode === "read" ? [remoteOffset, localOffset] : [localOffset, remoteOffset];
      expected.set(from.view(start, length), at);
    }
    await kv[opcode](local, blocks, { onProgress: (...told) => progress.push(told) });
    assertSameBytes(to.bytes, expected);
    assert.deepEqual(progress.at(-1), [total, total]);
    assert.ok(progress.length > 1 && progress.length < count / 10);
  }
  assert.equal(kv.length, SIZE);
  // A rail joins in once its key has come, and short calls can be over before that.
  const rails = () => peer.rails.slice(0, 2);
  let calls = 2;
  for (; calls < 50 && rails().some(({ bytes }) => bytes === 0); calls++) await kv.read(local, blocks);
  assert.deepEqual(
    rails().map(({ transport, device, up, bytes }) => [transport, device, up, bytes > 0]),
    Array(2).fill(onTcp ? ["tcp", "", true, true] : ["rdma", deviceName, true, true]),
  );
  assert.equal(peer.rails[0].bytes + peer.rails[1].bytes, calls * total);
});

test("reads and writes at once each get their bytes, and each notice follows its data", async () => {
  using rig = await setUp({ rails: 2 });
  const { server, theirs, local, kv } = rig, count = abridged ? 16 : 512, length = SIZE / count;
  const [up, down] = [noise(SIZE, 1), noise(SIZE, 2)],
    part = (bytes, i) => bytes.subarray(i * length, (i + 1) * length);
  local.bytes.set(up);
  theirs.bytes.set(down);
  const calls = Array.from({ length: count }, (_, i) => {
    const blocks = [{ localOffset: i * length, remoteOffset: i * length, length }];
    if (i % 2 === 0) return kv.write(local, blocks, { notice: Uint32Array.of(i) });
    return kv.read(local, blocks).then(() => assertSameBytes(part(local.bytes, i), part(down, i)));
  });
  const seen = new Set();
  for await (const { name, bytes } of server.notices()) {
    const [i] = new Uint32Array(bytes.buffer);
    assert.equal(name, "kv");
    assertSameBytes(part(theirs.bytes, i), part(up, i));
    if (seen.add(i).size === count / 2) break;
  }
  await Promise.all(calls);
});

test(
  "a write resolves only once a read has pushed its bytes out of the server's card",
  simulatedRc,
  async () => {
    using rig = await setUp();
    const { theirs, local, kv, queuePairs: [{ cq }] } = rig, { check } = cq;
    // The simulated card places a write at once. A real one is only sure to have done so when a later read completes.
    let placed = theirs.bytes.slice();
    cq.check = function (i) {
      if (this.opcode(i) === "read") placed = theirs.bytes.slice();
      return check.call(this, i);
    };
    local.bytes.set(noise(SIZE));
    await kv.write(local, whole(SIZE));
    assertSameBytes(placed, local.bytes);
  },
);

test("a rail's batches start small, and grow while it keeps up", simulated, async () => {
  using rig = await setUp();
  const batches = [];
  for (let calls = 0; calls < 50 && !batches.some((bytes) => bytes >= 2 ** 20); calls++) {
    let before = 0;
    await rig.kv.read(rig.local, whole(SIZE), {
      onProgress(bytes) {
        batches.push(bytes - before);
        before = bytes;
      },
    });
  }
  assert.equal(batches[0], 2 ** 16);
  assert.ok(Math.max(...batches) >= 2 ** 20);
});

test("a card that takes few reads at a time is given no more", simulatedRc, async (t) => {
  const { detach } = Connection.prototype;
  t.after(() => Connection.prototype.detach = detach);
  Connection.prototype.detach = function () {
    const { device } = this.pd;
    Object.defineProperty(device, "limits", { value: { ...device.limits, postedReads: 128 } });
    return detach.call(this);
  };
  using rig = await setUp();
  const { theirs, local, kv, queuePairs: [qp] } = rig, { postSend } = qp;
  let posted = 0, most = 0;
  qp.postSend = (list, count = 63) => {
    posted += count;
    return postSend.call(qp, list, count);
  };
  theirs.bytes.set(noise(SIZE));
  let arrived = 0;
  await kv.read(local, reversed(1000, 8), {
    onProgress(bytes) {
      most = Math.max(most, posted - arrived);
      arrived = bytes / 8;
    },
  });
  assert.equal(most, 126);
  assertSameBytes(local.view(0, 8), theirs.view(999 * 8, 8));
});

test("bad calls are refused before anything moves", simulated, async () => {
  using rig = await setUp({ size: 4096 });
  const { server, peer, theirs, local, kv } = rig, good = whole(10)[0];
  local.bytes.fill(1);
  const small = peer.register(new Uint8Array(100).fill(1));
  for (
    const [memory, block, error] of [
      [small, { ...good, localOffset: 91 }, /RangeError: blocks\[1\].*100 bytes of the local/],
      [local, { ...good, remoteOffset: 4087 }, /RangeError: blocks\[1\].*4096 bytes of the remote/],
      [local, { ...good, length: -1 }, /RangeError: blocks\[1\].length/],
      [local, { ...good, localOffset: 0.5 }, /RangeError: blocks\[1\].localOffset/],
      [local, { localOffset: 0, length: 1 }, /TypeError: blocks\[1\].remoteOffset/],
      [local, null, /TypeError: blocks\[1\] must be/],
      [local.bytes, good, /TypeError: local must be a LocalMemory/],
    ]
  ) await assert.rejects(kv.write(memory, [good, block]), error);
  await assert.rejects(kv.write(local, [good], { notice: new Uint8Array(4097) }), RangeError);
  await assert.rejects(kv.write(local, [good], { signal: AbortSignal.abort() }), { name: "AbortError" });
  await assert.rejects(peer.open("other"), { code: "ENOENT" });
  await assert.rejects(peer.open("é".repeat(128)), RangeError);
  assert.throws(() => server.publish("kv", theirs), { code: "EEXIST" });
  assert.throws(() => peer.register("text"), TypeError);
  server.publish("fixed", theirs);
  await assert.rejects((await peer.open("fixed")).write(local, [good]), { code: "EACCES" });
  assertSameBytes(theirs.bytes, new Uint8Array(4096));
  assert.equal(peer.rails[0].bytes, 0);
});

test("a withdrawn name gives ESTALE, spares what took its place, and holds up no other call", async () => {
  using rig = await setUp();
  const { server, published, theirs, peer, local, kv } = rig, other = noise(SIZE, 3);
  server.publish("other", other);
  const into = peer.register(new Uint8Array(SIZE)),
    reading = (await peer.open("other")).read(into, whole(SIZE));
  published.close();
  server.publish("kv", theirs, { write: true });
  local.bytes.fill(7);
  if (efaWrites) await assert.rejects(kv.write(local, whole(100)), /may still land/);
  await assert.rejects(kv.write(local, whole(100)), { code: "ESTALE" });
  await assert.rejects(kv.write(local, [], { notice: new Uint8Array(0) }), { code: "ESTALE" });
  await reading;
  assertSameBytes(into.bytes, other);
  assert.equal(theirs.bytes[0], 0);
  await (await peer.open("kv")).write(local, whole(100));
  assert.equal(theirs.bytes[99], 7);
});

test("memory that is closed while published is withdrawn", simulated, async () => {
  using rig = await setUp();
  rig.theirs.close();
  await assert.rejects(rig.kv.read(rig.local, whole(100)), { code: "ESTALE" });
  await assert.rejects(rig.peer.open("kv"), { code: "ENOENT" });
});

test("a name that every client has closed is withdrawn without a reset", simulated, async () => {
  using rig = await setUp();
  assert.equal(rig.published.holders, 1);
  const reading = rig.kv.read(rig.local, whole(SIZE));
  rig.kv.close();
  await reading;
  await until(() => rig.published.holders === 0, "the release");
  rig.published.close();
  await assert.rejects(rig.peer.open("kv"), { code: "ENOENT" });
  assert.equal(rig.lives.length, 1);
});

test("calls fail while the server is gone, and after its restart give ESTALE until the name is opened again", async () => {
  using rig = await setUp({ size: 4096 });
  const { server, theirs, peer, local, kv } = rig;
  server.close();
  await assert.rejects(kv.read(local, whole(100)), { code: "ECONNREFUSED", message: /Every rail/ });
  await using again = listenTransfer({ port: server.addr.port, secret });
  again.publish("kv", theirs);
  theirs.bytes.fill(5);
  await assert.rejects(kv.read(local, whole(100)), { code: "ESTALE" });
  assert.equal(local.bytes[0], 0);
  await (await peer.open("kv")).read(local, whole(100));
  assert.equal(local.bytes[99], 5);
});

for (const rails of [1, 2]) {
  test(
    `a call survives the failure of the first of ${rails} rails, which comes back`,
    efaWrites ? { skip: "EFA's own writes fail with their rail" } : simulated,
    async () => {
      using rig = await setUp({ rails });
      const { server, theirs, peer, local, kv, queuePairs, lives } = rig;
      local.bytes.set(noise(SIZE));
      const onProgress = () =>
        onRc
          ? queuePairs[0].isOpen && queuePairs[0].modify({ state: "error" })
          : lives[0].control.connection.close();
      await kv.write(local, whole(SIZE), { onProgress, notice: Uint8Array.of(1) });
      assertSameBytes(theirs.bytes, local.bytes);
      await until(() => peer.rails[0].up, "the rail");
      assert.equal(lives.length, rails + 1);
      server.close();
      assert.equal((await Array.fromAsync(server.notices())).length, 1);
    },
  );
}

test("a silent rail is given up, and a write that it delivers late never lands", simulatedRc, async (t) => {
  using rig = await setUp({ rails: 2, railTimeout: 300 });
  const { theirs, local, kv, peer, queuePairs: [qp] } = rig, { close } = Connection.prototype, held = [];
  // The path is dead: the server hears neither of the writes nor that the client has hung up.
  qp.postSend = (...request) => held.push(request);
  const unheard = [], dead = peer.rails[0].remoteAddr.port;
  Connection.prototype.close = function () {
    if (this.remoteAddr.port === dead && unheard.length < 2) unheard.push(this);
    else close.call(this);
  };
  t.after(() => {
    Connection.prototype.close = close;
    for (const connection of unheard) connection.close();
  });
  local.bytes.fill(1);
  await kv.write(local, whole(SIZE));
  assertSameBytes(theirs.bytes, local.bytes);
  theirs.bytes.fill(0);
  delete qp.postSend;
  qp.postSend(...held[0]);
  await sleep(50);
  assertSameBytes(theirs.bytes, new Uint8Array(SIZE));
});

test("a notice whose answer is lost is delivered once", simulated, async (t) => {
  using rig = await setUp({ rails: 2 });
  const { send } = Control.prototype;
  t.after(() => Control.prototype.send = send);
  let notices = 0;
  Control.prototype.send = function (bytes) {
    if (String(bytes).includes('"notice"')) notices++;
    else if (notices === 1 && String(bytes).endsWith("{}")) this.close();
    return send.call(this, bytes);
  };
  await rig.kv.write(rig.local, whole(1), { notice: Uint8Array.of(9) });
  rig.server.close();
  assert.equal(notices, 2);
  assert.deepEqual((await Array.fromAsync(rig.server.notices())).map(({ bytes }) => [...bytes]), [[9]]);
});

test("a server that closes at a notice leaves its sender in no doubt", async () => {
  using rig = await setUp({ size: 4096 });
  const writing = rig.kv.write(rig.local, whole(1), { notice: new Uint8Array(4096) });
  await rig.server.notices().next();
  rig.server.close();
  await writing;
});

test("writes wait while the server's program is behind with its notices", simulated, async () => {
  using rig = await setUp({ size: 4096 });
  const notify = (i, signal) => rig.kv.write(rig.local, [], { notice: Uint16Array.of(i), signal });
  for (let i = 0; i < 1024; i++) await notify(i);
  await assert.rejects(notify(9999, AbortSignal.timeout(50)), { name: "TimeoutError" });
  const last = notify(1024), notices = rig.server.notices();
  for (let i = 0; i <= 1024; i++) {
    assert.equal(new Uint16Array((await notices.next()).value.bytes.buffer)[0], i);
  }
  await last;
});

test("after an abort or a close nothing more arrives, and other calls go on", simulated, async () => {
  for (const how of ["abort", "throw", "local", "peer"]) {
    using rig = await setUp();
    const { theirs, peer, kv } = rig, controller = new AbortController(), bytes = new Uint8Array(SIZE);
    const local = peer.register(bytes);
    theirs.bytes.fill(1);
    const [onProgress, error] = {
      abort: [() => controller.abort(), { name: "AbortError" }],
      throw: [() => JSON.parse(""), SyntaxError],
      local: [() => local.close(), { code: "ECANCELED" }],
      peer: [() => peer.close(), { code: "ECANCELED" }],
    }[how];
    const ended = assert.rejects(
      kv.read(local, whole(SIZE), { signal: controller.signal, onProgress }),
      error,
    );
    const other = kv.read(rig.local, whole(SIZE)).then(
      () => assertSameBytes(rig.local.bytes, theirs.bytes),
      ({ code }) => code,
    );
    await ended;
    assert.equal(bytes.at(-1), 0);
    bytes.fill(0);
    assert.equal(await other, how === "peer" ? "ECANCELED" : undefined);
    await sleep(10);
    assertSameBytes(bytes, new Uint8Array(SIZE));
  }
});

for (const end of ["peer", "server", "published"]) {
  test(
    `"await using" on the ${end} lets calls under way finish, and takes no more`,
    end === "server" ? {} : simulated,
    async () => {
      using rig = await setUp();
      const { server, theirs, local, kv } = rig, bytes = noise(SIZE), other = new Uint8Array(SIZE);
      const from = rig.peer.register(bytes);
      const writing = kv.write(from, whole(SIZE), { notice: Uint8Array.of(3) });
      const ending = rig[end][Symbol.asyncDispose]();
      assert.equal(rig[end].isOpen, false);
      if (end === "published") server.publish("kv", other);
      await Promise.all([writing, ending]);
      assertSameBytes(theirs.bytes, bytes);
      assert.deepEqual([...(await server.notices().next()).value.bytes], [3]);
      await assert.rejects(kv.read(local, whole(1)), end === "peer" ? TypeError : { code: "ESTALE" });
      assert.equal(rig.lives.length, 1);
      if (end !== "published") return;
      local.bytes.fill(1);
      await (await rig.peer.open("kv")).read(local, whole(SIZE));
      assertSameBytes(local.bytes, other);
    },
  );
}

test("each request gets its reply, slow ones hold up no key, and a shutdown waits for them", async () => {
  const slow = Promise.withResolvers(), errors = [];
  let handled = 0;
  using rig = await setUp({
    size: 4096,
    onError: ({ name }) => errors.push(name),
    onRequest({ bytes }) {
      if (bytes.length === 0) return "not bytes";
      handled++;
      return bytes.length === 1 ? slow.promise.then(() => bytes) : bytes.reverse();
    },
  });
  const { server, peer } = rig, bodies = Array.from({ length: 20 }, (_, i) => noise(4096 - i, i));
  const replies = await Promise.all(bodies.map((body) => peer.request(body)));
  assert.deepEqual(replies, bodies.map((body) => body.toReversed()));
  await assert.rejects(peer.request(new Uint8Array(0)), { code: "EREMOTE" });
  await assert.rejects(peer.request(new Uint8Array(4097)), RangeError);
  assert.deepEqual(errors, ["TypeError"]);

  const waiting = [0, 1, 2, 3].map((i) => peer.request(Uint8Array.of(i)));
  await until(() => handled === 24, "the slow requests");
  await rig.published.withdraw({ timeout: 60_000 });
  const ending = server.shutdown({ timeout: 60_000 });
  await assert.rejects(peer.open("kv"), { code: "ECONNREFUSED", message: /shutting down/ });
  await sleep(20);
  slow.resolve();
  assert.deepEqual((await Promise.all(waiting)).map(([i]) => i), [0, 1, 2, 3]);
  await ending;
  assert.equal(rig.lives.length, 1);
});

test("a shutdown cuts the calls that miss its deadline", simulated, async (t) => {
  using rig = await setUp();
  const { post } = DataQueue.prototype;
  t.after(() => DataQueue.prototype.post = post);
  DataQueue.prototype.post = () => {};
  const cut = assert.rejects(rig.kv.read(rig.local, whole(1)), { code: "ETIMEDOUT", message: /shutdown/ });
  await rig.peer.shutdown({ timeout: 20 });
  await cut;
});

test("an option that is unknown or of the wrong kind is refused", simulated, async () => {
  using rig = await setUp({ size: 4096 });
  assert.throws(() => listenTransfer({ port: 0, secret, host: address }), /Did you mean "hostname"/);
  assert.throws(() => listenTransfer({ port: 0, secret, reusePort: true }), /no option "reusePort"/);
  assert.throws(() => rig.server.publish("x", rig.theirs, { write: "false" }), /write must be a boolean/);
  assert.throws(() => rig.peer.register(rig.theirs, { remoteRead: true }), /no option "remoteRead"/);
  await assert.rejects(
    connectTransfer({ ...target(rig.server), rails: [{ host: address }] }),
    /no option "host"/,
  );
});

test("dma-bufs and bare addresses work on both sides", simulatedRc, async () => {
  using device = openDevice(deviceName);
  const pd = device.createProtectionDomain(), size = 300_000, plain = pd.allocate(size);
  using theirs = deviceMemory(pd, size), ours = deviceMemory(pd, size);
  await using server = listenTransfer({ port: 0, secret });
  server.publish("gpu", { fd: theirs.fd, length: size }, { write: true });
  server.publish("address", { address: plain.address, length: size }, { write: true });
  await using peer = await connectTransfer(target(server));
  const local = peer.register({ fd: ours.fd, length: size }), gpu = await peer.open("gpu");
  assert.throws(() => local.bytes, /no bytes/);
  // Short ones are those that a provider would copy itself.
  for (const [seed, length] of [1, 32, 64, size].entries()) {
    theirs.write(noise(size, seed));
    await gpu.read(local, whole(length));
    assertSameBytes(ours.read(0, length), noise(length, seed));
    ours.write(noise(size, seed + 10));
    await gpu.write(local, whole(length));
    assertSameBytes(theirs.read(0, length), noise(length, seed + 10));
  }
  await (await peer.open("address")).write(local, whole(size));
  assertSameBytes(plain.bytes, ours.read());
  theirs.write(noise(size, 20));
  await gpu.read(peer.register({ address: plain.address, length: size }), whole(size));
  assertSameBytes(plain.bytes, noise(size, 20));
});

test("the example's pages are fetched by a second process, which exits by itself", simulated, async () => {
  const start = (...args) => startScript("examples/page_cache.ts", args, { env: { RDMAKIT_SECRET: secret } });
  await using server = start("serve", "7601");
  await server.waitFor("Serving");
  const { code, stdout, stderr } = await start("fetch", "7601", address, "7", "1000", "3").finished;
  assert.equal(code, 0, stderr);
  assert.match(stdout, /^This is page 7\nThis is page 1000\nThis is page 3\n/);
});
