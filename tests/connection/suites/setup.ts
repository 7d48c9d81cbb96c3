// Connecting, listening, domains, pools and endings: what needs the connection manager.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { CmId } from "../../../cm/id.ts";
import { connect, listen } from "../../../connection/mod.ts";
import { openDevice, RemoteRegion } from "../../../verbs/mod.ts";
import { acceptNext, connectedPair, dial, reasonOf, receiveBytes } from "../../support/connections.ts";
import {
  abridged,
  address,
  address6,
  deviceName,
  needs,
  notInGuests,
  onCard,
  onIwarp,
  onlyInLab,
} from "../../support/environment.ts";
import { assertBytes, pattern, rangeError, rdmaError, typeError } from "../../support/verbs.ts";

const to = (listener) => ({ hostname: address, port: listener.addr.port });
const padded = (bytes, length) => onIwarp ? bytes : Uint8Array.from({ length }, (_, i) => bytes[i] ?? 0);

test("private data and addresses reach both ends, over IPv4 and IPv6", async () => {
  using listener = listen({ port: 0 });
  for (const hostname of onCard ? [address] : [address, address6]) {
    let offered;
    const privateData = (pd) => (offered = pd.allocate(8, { remoteWrite: true })).remote.toBytes();
    const connecting = connect({ ...to(listener), hostname, privateData, tos: 32 });
    const request = await listener.next();
    assert.deepEqual([request.remoteAddr.hostname, request.privateData.length], [
      hostname,
      onIwarp ? 20 : 56,
    ]);
    assert.equal(request.pd.device, request.device);
    using server = await request.accept({ privateData: pattern(190) }), client = await connecting;
    assertBytes(client.privateData, padded(pattern(190), 196));
    assert.deepEqual([client.localAddr, client.remoteAddr], [server.remoteAddr, server.localAddr]);
    await server.write(pattern(8), RemoteRegion.fromBytes(request.privateData));
    assertBytes(offered.bytes, pattern(8));
    assert.throws(() => request.reject(), typeError(/answered/));
  }
});

test("too much private data gives the limit", notInGuests, async () => {
  using listener = listen({ port: 0 });
  const [opening, reply, rejection] = onIwarp ? [251, 251, 251] : [56, 196, 148],
    over = (limit) => rangeError(new RegExp(limit));
  for (const length of [opening + 1, 300]) {
    await assert.rejects(connect({ ...to(listener), privateData: pattern(length) }), over(opening));
  }
  const refused = reasonOf(connect(to(listener))), request = await listener.next();
  assert.throws(() => request.reject({ privateData: pattern(rejection + 1) }), over(rejection));
  await assert.rejects(request.accept({ privateData: pattern(reply + 1) }), over(reply));
  assert.equal((await refused).code, "ECONNREFUSED");
});

test(
  "the read depths are the lower offer, and a late receive costs 0.64 ms rather than 655",
  needs("retries"),
  async () => {
    using pair = await connectedPair({ readDepth: 8, ackTimeout: 15, ownQueue: true }, {
      readDepth: 2,
      ownQueue: true,
    });
    const [a, b] = [pair.a, pair.b].map((end) => end.detach().query());
    assert.deepEqual([a.readDepth, b.readDepth, a.minRnrTimer, b.minRnrTimer], [2, 2, 12, 12]);
    assert.deepEqual([a.rnrRetryCount, b.rnrRetryCount, a.ackTimeout, b.ackTimeout], [7, 7, 15, 17]);
  },
);

test("a detached connection still hears of the peer's end", async () => {
  using pair = await connectedPair({ ownQueue: true });
  assert.throws(() => pair.b.detach(), /ownQueue: true/);
  assert.throws(() => pair.b.completionFd, /ownQueue: true/);
  const qp = pair.a.detach();
  pair.b.close();
  assert.deepEqual(await pair.a.closed, {});
  assert.equal(qp.state, "error");
});

// Under emulation each one costs tens of milliseconds.
const CONNECTIONS = abridged ? 50 : 500;

test(`${CONNECTIONS} connections on which both ends send at once lose nothing`, async () => {
  using device = openDevice(deviceName);
  const pd = device.createProtectionDomain(), { bytes } = pd.allocate(1000);
  bytes.set(pattern(1000));
  const options = { receives: pd.createReceivePool({ count: 64, size: 8 }), sendDepth: 1, timeout: 60_000 };
  using listener = listen({ port: 0, ...options });
  for (let first = 0; first < CONNECTIONS; first += 25) {
    const greet = async (opening) => {
      const end = await opening, index = end.privateData[0];
      const [, got] = await Promise.all([end.send(bytes.subarray(index, index + 8)), receiveBytes(end)]);
      assertBytes(got, bytes.subarray(index, index + 8));
      return end;
    };
    const accept = async () => {
      const request = await listener.next();
      return await request.accept({ privateData: request.privateData });
    };
    const ends = Array.from({ length: 25 }, (_, i) => [
      greet(connect({ ...to(listener), ...options, privateData: Uint8Array.of(first + i) })),
      greet(accept()),
    ]);
    for (const end of await Promise.all(ends.flat())) end.close();
  }
});

test("each connection has a domain of its own, whose keys no other peer can use", async () => {
  using listener = listen({ port: 0 });
  const [first, second] = [await dial(listener), await dial(listener)];
  const secret = first[1].pd.allocate(8, { remoteRead: true }), into = new Uint8Array(8);
  secret.bytes.set(pattern(8));
  await assert.rejects(
    second[0].read(into, secret.remote),
    onIwarp ? { message: /key/ } : rdmaError("REM_ACCESS_ERR"),
  );
  await first[0].read(into, secret.remote);
  assertBytes(into, pattern(8));
  for (const end of [...first, ...second]) end.close();
  assert.ok(!secret.isOpen && !first[0].pd.isOpen);
});

test("a borrowed domain outlives its connections, and closing it closes them", notInGuests, async () => {
  using device = openDevice(deviceName);
  const pd = device.createProtectionDomain();
  using listener = listen({ port: 0, pd });
  for (const end of await dial(listener, { pd })) end.close();
  const [client, server] = await dial(listener, { pd }), { bytes } = pd.allocate(8);
  bytes.set(pattern(8));
  await client.send(bytes, { copy: false });
  assertBytes(await receiveBytes(server), pattern(8));
  const receives = device.createProtectionDomain().createReceivePool();
  await assert.rejects(connect({ ...to(listener), pd, receives }), typeError(/another protection domain/));
  pd.close();
  assert.deepEqual(await Promise.all([client.closed, server.closed]), [{}, {}]);
});

test("a pool survives a message that is too long for it", async () => {
  using device = openDevice(deviceName);
  using listener = listen({
    port: 0,
    receives: device.createProtectionDomain().createReceivePool({ count: 1, size: 8 }),
  });
  for (const length of [9, 9, 8]) {
    const ends = await dial(listener);
    using client = ends[0], server = ends[1];
    const [sent, got] = await Promise.allSettled([client.send(pattern(length)), receiveBytes(server)]);
    if (length === 8) assertBytes(got.value, pattern(8));
    else assert.match(`${sent.status} ${got.reason.message}`, /^rejected .*Raise receives.size/);
  }
});

test(
  "a peer's close ends receives after the last message, and requests with ECONNRESET",
  needs("retries"),
  async () => {
    using pair = await connectedPair({ receives: { count: 0 } });
    const stuck = reasonOf(pair.b.send(pattern(1)));
    await pair.a.send(pattern(5));
    pair.a.close();
    assert.deepEqual([await pair.b.closed, (await stuck).code], [{}, "ECONNRESET"]);
    assertBytes(await receiveBytes(pair.b), pattern(5));
    assert.equal(await pair.b.receive(), null);
    await assert.rejects(pair.b.send(pattern(1)), rdmaError("ECONNRESET", /peer has closed/));
  },
);

test("accepted connections outlive their listener, which rejects the rest and frees its port", async () => {
  const listener = listen({ port: 0 }), ends = await dial(listener);
  using client = ends[0], server = ends[1];
  const waiting = [connect(to(listener)), connect(to(listener))].map(reasonOf), taken = await listener.next();
  listener.close();
  taken.close();
  for (const error of await Promise.all(waiting)) assert.equal(error.code, "ECONNREFUSED");
  await assert.rejects(listener.next(), typeError(/closed/));
  await client.send(pattern(3));
  assertBytes(await receiveBytes(server), pattern(3));
  const again = listen({ port: listener.addr.port }), next = again.next();
  again.close();
  assert.equal(await next, null);
});

test("requests beyond the backlog are rejected, and an aborted wait loses none", notInGuests, async () => {
  using listener = listen({ port: 0, backlog: 1 });
  await assert.rejects(listener.next({ signal: AbortSignal.timeout(1) }), { name: "TimeoutError" });
  const both = [connect(to(listener)), connect(to(listener))];
  assert.equal((await reasonOf(Promise.race(both))).code, "ECONNREFUSED");
  using server = await acceptNext(listener), client = await Promise.any(both);
  await client.send(pattern(3));
  assertBytes(await receiveBytes(server), pattern(3));
});

test("no listener, a rejection and a port in use each say so", async () => {
  using listener = listen({ port: 0 });
  const rejected = reasonOf(connect(to(listener)));
  (await listener.next()).reject({ privateData: pattern(10) });
  const error = await rejected;
  assert.match(`${error.code} ${error.message}`, /^ECONNREFUSED .*rejected/);
  assertBytes(error.privateData, padded(pattern(10), 148));
  for (const hostname of [undefined, address]) {
    assert.throws(() => listen({ hostname, port: listener.addr.port }), rdmaError("EADDRINUSE", /in use/));
  }
  listener.close();
  await assert.rejects(connect(to(listener)), rdmaError("ECONNREFUSED", /nobody listens/));
});

test(
  "loopback is this host to dial, cannot be listened on, and an unknown name says so",
  onlyInLab,
  async () => {
    for (const hostname of ["127.0.0.1", "::1"]) {
      await assert.rejects(connect({ hostname, port: 7471 }), rdmaError("ECONNREFUSED", /nobody listens/));
      assert.throws(() => listen({ hostname, port: 0 }), rdmaError("ENODEV", /loopback/));
    }
    // No name server is asked about a name with an empty label.
    await assert.rejects(
      connect({ hostname: "no..where", port: 7471 }),
      rdmaError("ENOTFOUND", /no\.\.where/),
    );
  },
);

test("a connect that times out or is aborted leaves a request that cannot be accepted", async () => {
  using listener = listen({ port: 0 });
  const silent = connect({ ...to(listener), timeout: 300 });
  await assert.rejects(silent, rdmaError("ETIMEDOUT", /no answer in 300 ms/));
  using other = listen({ port: 0 });
  const controller = new AbortController(),
    aborted = reasonOf(connect({ ...to(other), signal: controller.signal }));
  const request = await other.next(), { pd } = request;
  controller.abort("enough");
  assert.equal(await aborted, "enough");
  await sleep(20);
  // Soft-iWARP cannot withdraw a request, so its client hangs up at the answer.
  if (onIwarp) {
    using late = await request.accept();
    await late.closed;
  } else await assert.rejects(request.accept({ timeout: 2000 }), { name: "RdmaError" });
  assert.ok(!pd.isOpen);
});

test(
  "bad options are refused by name, and one above a card's limit gives the limit",
  notInGuests,
  async () => {
    using listener = listen({ port: 0 }), device = openDevice(deviceName);
    const { queueDepth } = device.limits, limit = new RegExp(`${queueDepth}`);
    const bad = {
      port: 0,
      sendDepth: 0,
      keepAlive: -1,
      timeout: 0,
      readDepth: 255,
      receives: 5,
      pd: {},
      hostname: "",
    };
    for (const [name, value] of Object.entries(bad)) {
      await assert.rejects(connect({ ...to(listener), [name]: value }), { message: new RegExp(name) });
    }
    await assert.rejects(connect({ ...to(listener), sendDepth: queueDepth + 1 }), { message: limit });
    await assert.rejects(connect({ ...to(listener), receives: { count: queueDepth + 1, size: 1 } }), {
      message: limit,
    });
  },
);

test("a server that goes before the handshake's last message reaches it has disconnected, not refused", {
  skip: onIwarp && "iWARP's handshake has no third message",
}, async () => {
  using listener = listen({ port: 0 });
  using stack = new DisposableStack();
  const { establish } = CmId.prototype;
  stack.defer(() => CmId.prototype.establish = establish);
  CmId.prototype.establish = () => {};
  const leaving = new AbortController();
  const accepting = listener.next().then((request) => reasonOf(request.accept({ signal: leaving.signal })));
  using connection = await connect(to(listener));
  const waiting = connection.receive();
  leaving.abort();
  assert.equal(await accepting, leaving.signal.reason);
  assert.deepEqual([await waiting, await connection.closed], [null, {}]);
});
