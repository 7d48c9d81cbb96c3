import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { POLLIN } from "../../ffi/libc/functions.ts";
import { libc } from "../../ffi/runtime/library.ts";
import { connectBeegfs, hasRdmaDevices, listenBeegfs } from "../../protocols/mod.ts";
import { RemoteRegion } from "../../verbs/mod.ts";
import { abridged, address, address6, fixture, notInGuests } from "../support/environment.ts";
import { start, until } from "../support/process.ts";
import { assertSameBytes, pattern } from "../support/sockets.ts";

const SMALL = { bufferCount: 3, bufferSize: 4096 };
/** Single bytes that could pass for credits, and turns that end before, on and after a credit. */
const SCRIPT = [1, 1, 8192, 1, 12_288, 8192, 4097, 100_000, 1, 12_288, 70_000, 5];

function poll(fd, timeout) {
  const entry = new Int32Array(new ArrayBuffer(8));
  entry.set([fd, POLLIN]);
  return libc.bind("poll", ["pointer", "size", "i32"], "i32")(entry, 1, timeout) === 1;
}

function cClient(listener, args) {
  return start(fixture("beegfs-peer"), ["client", "-a", address, "-p", `${listener.addr.port}`, ...args]);
}

async function cServer(args) {
  const child = start(fixture("beegfs-peer"), ["server", "-a", address, "-p", "0", ...args]);
  await child.waitFor(/listening \d+\n/);
  return Object.assign(child, { target: { hostname: address, port: Number(/\d+/.exec(child.stdout)[0]) } });
}

async function assertDone(child) {
  const { code, stderr } = await child.finished;
  assert.equal(code, 0, stderr);
}

async function receive(socket, length) {
  const bytes = new Uint8Array(length);
  await socket.receiveExactly(bytes);
  return bytes;
}

async function play(socket, script, server) {
  for (const [k, length] of script.entries()) {
    if (k % 2 === Number(server)) await socket.send(pattern(length, 7 * k));
    else assertSameBytes(await receive(socket, length), pattern(length, 7 * k));
  }
}

async function beegfsPair(options = {}, hostname = address) {
  using listener = listenBeegfs({ ...options, hostname, port: 0 });
  const client = await connectBeegfs({ ...SMALL, ...options, hostname, port: listener.addr.port });
  const server = await listener.accept();
  return { client, server, [Symbol.dispose]: () => [client, server].forEach((socket) => socket.close()) };
}

test("a host with a device says so", () => assert.equal(hasRdmaDevices(), true));

for (const [bufferCount, bufferSize] of abridged ? [[4, 4096]] : [[3, 4096], [4, 4096], [70, 8192]]) {
  const script = bufferCount === 70 ? [1_200_000, 69 * 8192, 1, 1] : SCRIPT;

  test(`we take turns with the C server over ${bufferCount} buffers`, async () => {
    await using peer = await cServer(["-l", script.join()]);
    await using socket = await connectBeegfs({ ...peer.target, bufferCount, bufferSize });
    await play(socket, script, false);
    await socket.checkConnection();
    await socket.shutdown();
    await assertDone(peer);
  });

  test(`we take turns with the C client over ${bufferCount} buffers`, async () => {
    using listener = listenBeegfs({ hostname: address, port: 0 });
    await using peer = cClient(listener, [
      "-l",
      "-n",
      `${bufferCount}`,
      "-b",
      `${bufferSize}`,
      script.join(),
    ]);
    using socket = await listener.accept();
    assert.deepEqual([socket.bufferCount, socket.bufferSize], [bufferCount, bufferSize]);
    await play(socket, script, true);
    await assert.rejects(socket.receive(new Uint8Array(1)), { code: "ECONNRESET" });
    assert.equal(socket.valid, false);
    await assertDone(peer);
  });
}

test("we read and write the C peer's memory", async () => {
  await using peer = await cServer(["-x", "100000", "1,1"]);
  await using socket = await connectBeegfs({ ...peer.target, ...SMALL });
  const view = new DataView((await receive(socket, 20)).buffer), bytes = new Uint8Array(100_000);
  const remote = new RemoteRegion({
    address: view.getBigUint64(0, true),
    length: bytes.length,
    rkey: view.getUint32(16, true),
  });
  await socket.read(bytes, remote);
  assertSameBytes(bytes, pattern(100_000));
  await socket.write(pattern(100_000, 7), remote);
  await play(socket, [1, 1], false);
  await socket.shutdown();
  await assertDone(peer);
});

test("the C peer reads and writes our memory", async () => {
  using listener = listenBeegfs({ hostname: address, port: 0 });
  await using peer = cClient(listener, ["-r", "1,1"]);
  using socket = await listener.accept();
  const region = socket.pd.allocate(50_000, { remoteRead: true, remoteWrite: true });
  const view = new DataView(new ArrayBuffer(20));
  region.bytes.set(pattern(50_000));
  view.setBigUint64(0, region.remote.address, true);
  view.setBigUint64(8, 50_000n, true);
  view.setUint32(16, region.rkey, true);
  await socket.send(view);
  await play(socket, [1, 1], true);
  assertSameBytes(region.bytes, pattern(50_000, 7));
  await assertDone(peer);
});

test("a bad greeting is refused with its reason, and the listener goes on", notInGuests, async () => {
  const errors = [];
  using listener = listenBeegfs({
    hostname: address,
    port: 0,
    maxBufferBytes: 2 ** 20,
    onError: (e) => errors.push(e),
  });
  for (
    const [flags, reason] of [
      ["-f magic", /magic/],
      ["-f version", /version 2/],
      ["-f counts -n 2", /2 buffers/],
      ["-f counts -n 65536 -b 65536", /65536 buffers of 65536/],
      ["-n 3 -b 400000", /1 MiB in all/],
    ]
  ) {
    assert.equal((await cClient(listener, flags.split(" ")).finished).code, 3);
    assert.equal(errors[0].code, "EPROTO");
    assert.match(errors.shift().message, reason);
  }
  await using peer = cClient(listener, ["5,5"]);
  using socket = await listener.accept();
  await play(socket, [5, 5], true);
  await assertDone(peer);
});

test("by default a client gets BeeGFS's usual buffers, and not its largest", notInGuests, async () => {
  const errors = [];
  using listener = listenBeegfs({ hostname: address, port: 0, onError: (error) => errors.push(error) });
  const target = { hostname: address, port: listener.addr.port };
  await assert.rejects(connectBeegfs({ ...target, bufferSize: 2 ** 20 }), { code: "ECONNREFUSED" });
  assert.match(errors[0].message, /70 buffers of 1048576 bytes.*maxBufferBytes/);
  using client = await connectBeegfs(target);
  using server = await listener.accept();
  await Promise.all([play(client, [5, 5], false), play(server, [5, 5], true)]);
});

test("a server with a bad greeting or a bad credit fails the client", notInGuests, async () => {
  for (const [flags, message] of [["-f magic", /magic/], ["-f counts -n 5", /answered with 5 buffers/]]) {
    await using peer = await cServer(flags.split(" "));
    await assert.rejects(connectBeegfs(peer.target), { code: "EPROTO", message });
  }
  await using peer = await cServer(["-f", "credit", "50000,1"]);
  using socket = await connectBeegfs({ ...peer.target, ...SMALL });
  await assert.rejects(socket.send(pattern(50_000)), { code: "EPROTO", message: /2 bytes where a credit/ });
  assert.equal(socket.valid, false);
});

test("a peer that is killed ends a receive with an error", async () => {
  await using peer = await cServer([]);
  using socket = await connectBeegfs(peer.target);
  peer.kill("SIGKILL");
  await assert.rejects(socket.receive(new Uint8Array(1)), { code: "ECONNRESET" });
  await assert.rejects(socket.checkConnection(), { code: "ECONNRESET" });
  assert.throws(() => socket.hasData(), { code: "ECONNRESET" });
});

test("a long receive checks on the peer, and fails when the check does", async () => {
  using pair = await beegfsPair({ timeouts: { poll: 10 } });
  await assert.rejects(pair.client.receive(new Uint8Array(1), { timeout: 60 }), { code: "ETIMEDOUT" });
  assert.equal(pair.client.valid, true);
  pair.server.pd.children().find((child) => child.length === 8).close();
  await assert.rejects(
    pair.client.receive(new Uint8Array(1)),
    ({ code }) => /REM_ACCESS_ERR|ECONNRESET/.test(code),
  );
});

test(
  "a receive gets one message at most, and a send out of turn throws without harm",
  notInGuests,
  async () => {
    using pair = await beegfsPair({ tos: 32, serviceLevel: 1 }, address6);
    const { client, server } = pair, buffer = new Uint8Array(9000);
    assert.equal(server.hasData(), false);
    await client.send(new Uint8Array(0));
    await client.send(pattern(5000));
    await server.waitForData();
    assert.equal(server.hasData(), true);
    assert.equal(await server.receive(buffer), 4096);
    await server.waitForData();
    await assert.rejects(server.send(pattern(1)), { name: "TypeError", message: /half duplex/ });
    assert.equal(await server.receive(buffer.subarray(4096)), 904);
    assertSameBytes(buffer.subarray(0, 5000), pattern(5000));
    await server.send(pattern(1, 9));
    assertSameBytes(await receive(client, 1), pattern(1, 9));
  },
);

test("the completion descriptor turns readable for a message while the event loop is held", async () => {
  await using peer = await cServer(["1,1"]);
  using socket = await connectBeegfs(peer.target);
  peer.kill("SIGSTOP");
  await socket.send(pattern(1));
  assert.equal(socket.hasData(), false);
  assert.equal(poll(socket.completionFd, 0), false);
  peer.kill("SIGCONT");
  assert.equal(poll(socket.completionFd, 30_000), true);
  assert.equal(socket.hasData(), true);
});

test(
  "a send that gets no credit fails at the flow-control time-out or at the shutdown's",
  notInGuests,
  async () => {
    using first = await beegfsPair();
    first.client.setTimeouts({ flowControl: 30, poll: -1 });
    assert.deepEqual(first.client.timeouts, { connect: 9000, flowControl: 30, poll: 7500 });
    await assert.rejects(first.client.send(pattern(20_000)), {
      code: "ETIMEDOUT",
      message: /no data for 30 ms/,
    });
    using second = await beegfsPair();
    const sending = assert.rejects(second.client.send(pattern(20_000)), { code: "ETIMEDOUT" });
    await assert.rejects(second.client.send(pattern(1)), /Another send/);
    await second.client.shutdown({ timeout: 30 });
    await sending;
  },
);

test("shutdown lets a send finish, and close cancels a receive", notInGuests, async () => {
  using pair = await beegfsPair();
  const ending = [pair.client.send(pattern(50_000)), pair.client.shutdown()];
  await sleep(10);
  assertSameBytes(await receive(pair.server, 50_000), pattern(50_000));
  await Promise.all(ending);
  using other = await beegfsPair();
  const receiving = assert.rejects(other.server.receive(new Uint8Array(1)), { code: "ECANCELED" });
  other.server.close();
  await receiving;
  await assert.rejects(other.server.send(pattern(1)), /socket is closed/);
});

test("the filter and the rejection rate pick the clients, who wait for accept", notInGuests, async () => {
  const filter = ({ bufferCount, remoteAddr }) => bufferCount === 3 && remoteAddr.hostname === address;
  using listener = listenBeegfs({ hostname: address, port: 0, filter });
  using sockets = new DisposableStack();
  const attempt = (bufferCount) =>
    connectBeegfs({ hostname: address, port: listener.addr.port, bufferCount })
      .then((socket) => sockets.use(socket) && "ok", ({ code }) => code);
  assert.deepEqual([await attempt(4), await attempt(3)], ["ECONNREFUSED", "ok"]);
  listener.rejectionRate = 3;
  assert.deepEqual([await attempt(3), await attempt(3), await attempt(3)], [
    "ECONNREFUSED",
    "ECONNREFUSED",
    "ok",
  ]);
  await until(() => listener.pending === 2, "both sockets");
  assert.equal(sockets.use(await listener.accept()).connectionManagerFd, listener.connectionManagerFd);
  assert.equal(listener.valid, true);
  listener.close();
  assert.equal(listener.valid, false);
});
