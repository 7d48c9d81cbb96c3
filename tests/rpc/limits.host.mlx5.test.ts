// A server's limits, and each end against a peer that the test plays by hand.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ProtectionDomain, RemoteRegion } from "../../mod.ts";
import { RESIZE, SLOTS, WRITTEN } from "../../protocols/rpc/channel.ts";
import * as format from "../../protocols/rpc/format.ts";
import { encodeGreeting } from "../../protocols/rpc/greeting.ts";
import { connectRpc, inPlace, listenRpc } from "../../protocols/rpc/mod.ts";
import { registeredBytes } from "../../verbs/memory/locked.ts";
import { cutLink } from "../support/cards.ts";
import { reasonOf } from "../support/connections.ts";
import { address } from "../support/environment.ts";
import { until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { callFrame, dialByHand, GREETING, listenByHand, needsCard, onTcp, piece } from "./support.ts";
import { assertEchoes, held, KIB, MIB, noise, serving } from "./support.ts";

const { bareFrame, CALL, DATA, WELCOME, READY, REPLY, END } = format;
const words = (...numbers) => new Uint8Array(Uint32Array.from(numbers.toReversed()).buffer).reverse();

/** Two round trips, after which the server has seen all that was sent before. */
async function settle(client) {
  for (let i = 0; i < 2; i++) await assertEchoes(client);
}

test("a client that floods waits at its own limit, and another does not", async () => {
  const { calls, handler } = held();
  using rig = await serving({ hold: handler }, { maxCallsPerClient: 4 });
  const other = await rig.dial(), bodies = Array.from({ length: 1000 }, (_, i) => noise(i));
  const replies = Promise.all(bodies.map((body) => rig.client.call("hold", body)));
  await until(() => calls.length === 4, "four handlers");
  await settle(other);
  assert.equal(calls.length, 4);
  for (let done = 0; done < 1000; await assertEchoes(other)) {
    assert.ok(calls.length <= 4);
    for (const { body, resolve } of calls.splice(0)) done++, resolve(body);
  }
  (await replies).forEach((reply, i) => assertSameBytes(reply, bodies[i]));
});

test("long bodies wait for room, one client's and all clients', while short calls pass", async () => {
  const { calls, handler } = held(), body = noise(400 * KIB);
  using rig = await serving({ hold: handler }, { maxBytes: 1300 * KIB, maxBytesPerClient: MIB });
  const other = await rig.dial(), replies = [];
  for (const [client, running] of [[rig.client, 2], [other, 3]]) {
    for (let i = 0; i < 4; i++) replies.push(client.call("hold", body));
    await until(() => calls.length === running, "the handlers");
    await settle(client);
    assert.deepEqual(rig.server.load, { clients: 2, calls: running, bytes: running * body.length });
  }
  for (let done = 0; done < 8; await assertEchoes(other)) {
    assert.ok(rig.server.load.bytes <= 1300 * KIB);
    for (const { body, resolve } of calls.splice(0)) done++, resolve(body);
  }
  for (const reply of await Promise.all(replies)) assertSameBytes(reply, body);
});

test("all clients' calls are bounded, also those of clients that have gone, and a waiting one can be aborted", async () => {
  const { calls, handler } = held(), controller = new AbortController();
  using rig = await serving({ hold: handler }, { maxCalls: 2, maxCallsPerClient: 3 });
  const leaver = await rig.dial(), lost = [leaver.call("hold"), leaver.call("hold")].map(reasonOf);
  await until(() => calls.length === 2, "two handlers");
  leaver.close();
  await Promise.all(lost);
  await until(() => calls[1].signal.aborted, "the signals");
  const doomed = reasonOf(rig.client.call("hold", [], { signal: controller.signal }));
  const waiting = rig.client.call("hold", Uint8Array.of(9));
  const sync = () => assert.rejects(rig.client.call("none"), { code: "ENOSYS" });
  await sync();
  controller.abort("stop");
  assert.equal(await doomed, "stop");
  await sync();
  assert.equal(calls.length, 2);
  calls[0].resolve();
  await until(() => calls.length === 3, "the waiting call");
  calls[2].resolve(calls[2].body);
  assertSameBytes(await waiting, Uint8Array.of(9));
});

test("short bodies beyond the allowance wait to be asked for", async () => {
  const { calls, handler } = held(), bodies = Array.from({ length: 40 }, () => noise(64 * KIB));
  using rig = await serving({ hold: handler });
  const replies = Promise.all(bodies.map((body) => rig.client.call("hold", body)));
  await until(() => calls.length === 40, "every handler");
  assert.equal(rig.server.load.bytes, 24 * 64 * KIB);
  for (const { body, resolve } of calls) resolve(body);
  (await replies).forEach((reply, i) => assertSameBytes(reply, bodies[i]));
});

test("asynchronous handlers start only when there is room for their replies, from the first call on", async () => {
  let unsent = 0, most = 0;
  using rig = await serving({
    async get() {
      await null;
      await new Promise(setImmediate);
      most = Math.max(most, unsent += 2 * MIB);
      return inPlace(new Uint8Array(2 * MIB), () => unsent -= 2 * MIB);
    },
  }, { maxBytes: 16 * MIB });
  const clients = [rig.client];
  while (clients.length < 5) clients.push(await rig.dial());
  const into = new Uint8Array(2 * MIB);
  await Promise.all(Array.from({ length: 200 }, (_, i) => clients[i % 5].call("get", [], { into })));
  assert.ok(most >= 4 * MIB && most <= 16 * MIB, `${most} bytes of replies at once`);
});

test("replies that are longer than expected are taken up to twice the limit", async () => {
  const { calls, handler } = held(), long = noise(3 * MIB);
  using rig = await serving({ hold: (body, context) => body.length ? handler(body, context) : body }, {
    maxBytes: 12 * MIB,
  });
  await rig.client.call("hold");
  const replies = Promise.allSettled(Array.from({ length: 20 }, () => rig.client.call("hold", noise(1))));
  await until(() => calls.length === 20, "every handler");
  for (const { resolve } of calls) resolve(long);
  const outcomes = await replies;
  for (const { value } of outcomes.slice(0, 8)) assertSameBytes(value, long);
  assert.equal(outcomes.at(-1).reason.code, "ENOMEM");
});

test("a client that takes no replies stops only its own calls", async () => {
  let made = 0;
  using rig = await serving({ get: () => (made++, new Uint8Array(3 * MIB)) }, { maxBytes: 16 * MIB });
  using staller = await dialByHand(rig.server);
  await staller.send(...Array.from({ length: 100 }, (_, id) => callFrame(id, "get")));
  await staller.next(REPLY);
  staller.stopReading();
  await assertEchoes(rig.client, 4 * MIB);
  // The kernel's buffers take a few more.
  assert.ok(made <= (onTcp ? 20 : 1), `${made} replies were made`);
});

test("a client that takes no replies is disconnected, and what was lent for them comes back", async () => {
  const page = noise(MIB);
  let lent = 0;
  using rig = await serving({ get: () => (lent++, inPlace(page, () => lent--)) }, { stallTimeout: 200 });
  using staller = await dialByHand(rig.server);
  staller.stopReading();
  // One at a time, so that the reply which sticks is the last.
  for (let id = 0; id < 100 && lent + rig.errors.length === 0; id++) {
    await staller.send(callFrame(id, "get"));
    await settle(rig.client);
  }
  await until(() => rig.errors.length > 0 && lent === 0, "the report and the page");
  assert.match(rig.errors[0].message, /a reply waiting/);
});

test("a client that stalls in the middle of a body is disconnected, and one that waits for a handler is not", async () => {
  const { calls, handler } = held();
  using rig = await serving({ hold: handler }, { stallTimeout: 200 });
  const patient = rig.client.call("hold");
  using staller = await dialByHand(rig.server);
  await staller.send(callFrame(0, "echo", MIB));
  await staller.connection.closed;
  await until(() => rig.errors.length > 0, "the report");
  assert.match(rig.errors[0].message, /stallTimeout/);
  assert.deepEqual(rig.server.load, { clients: 1, calls: 1, bytes: 0 });
  calls[0].resolve();
  await patient;
});

test("a server lets go of a client whose host has died", needsCard, async () => {
  const { calls, handler } = held();
  using rig = await serving({ hold: handler }, { keepAlive: 20, ackTimeout: 10 }, { keepAlive: false });
  rig.client.call("hold").catch(() => {});
  await until(() => calls.length === 1, "the handler");
  await settle(rig.client);
  await sleep(50);
  using _cut = cutLink("mlx5_0");
  rig.client.close();
  await until(() => rig.server.load.clients === 0, "the server to notice");
  assert.deepEqual([rig.errors[0].code, calls[0].signal.aborted], ["RETRY_EXC_ERR", true]);
});

test(
  "steady calls register nothing, and a connection that falls quiet gives its memory back",
  needsCard,
  async () => {
    const file = noise(6 * MIB), into = new Uint8Array(file.length), before = registeredBytes();
    using rig = await serving({ get: () => inPlace(file), fresh: () => inPlace(noise(MIB)) });
    const quiet = registeredBytes(), { allocate, register } = ProtectionDomain.prototype, registered = [];
    assert.ok(quiet - before <= 2 * 128 * KIB, `both ends lock ${quiet - before} bytes`);
    using stack = new DisposableStack();
    stack.defer(() => Object.assign(ProtectionDomain.prototype, { allocate, register }));
    for (const original of [allocate, register]) {
      ProtectionDomain.prototype[original.name] = function (source, access) {
        registered.push({ source, access });
        return original.call(this, source, access);
      };
    }
    async function rounds(count) {
      for (let i = 0; i < count; i++) {
        for (const size of [MIB, 70_000, 9000]) await assertEchoes(rig.client, size);
        await rig.client.call("fresh");
        file.reverse();
        assertSameBytes(await rig.client.call("get", [], { into }), file);
      }
    }
    await rounds(3);
    const sources = registered.splice(0).filter(({ source }) => source instanceof Uint8Array);
    assert.deepEqual(sources.map(({ source }) => source.buffer === file.buffer), [true, true]);
    assert.ok(sources.every(({ access }) => !access.remoteRead && !access.remoteWrite));
    await rounds(3);
    assert.equal(registered.length, 0);
    await until(() => registeredBytes() === quiet, "the memory to be given back");
    await assertEchoes(rig.client, MIB);
  },
);

test("a few bodies of middling size lock nothing more, and many get slots", needsCard, async () => {
  using rig = await serving();
  await assertEchoes(rig.client);
  const quiet = registeredBytes();
  for (let i = 0; i < 3; i++) await assertEchoes(rig.client, 100 * KIB);
  assert.equal(registeredBytes(), quiet);
  for (let i = 0; i < 12; i++) await assertEchoes(rig.client, 100 * KIB);
  assert.ok(registeredBytes() > quiet + 2 * MIB);
});

test(
  "a client can write only its own slots, until it gives them back, and read nothing",
  needsCard,
  async () => {
    using rig = await serving();
    const byte = new Uint8Array(1);
    const beside = (slots, offset) => new RemoteRegion({ ...slots, address: slots.address + BigInt(offset) });
    const misuses = [
      ({ connection }, slots) => connection.write(byte, beside(slots, -1)),
      ({ connection }, slots) => connection.write(byte, beside(slots, slots.length)),
      ({ connection }, slots) => connection.read(byte, slots),
      async (peer, slots) => {
        await peer.post(0, RESIZE, words(0));
        assert.equal((await peer.message(SLOTS)).length, 0);
        await peer.connection.write(byte, slots);
      },
      async (_, slots) => {
        using stranger = await dialByHand(rig.server);
        await stranger.connection.write(byte, slots);
      },
    ];
    for (const misuse of misuses) {
      using peer = await dialByHand(rig.server);
      await peer.post(0, RESIZE, words(2 ** 32 - 1));
      const slots = RemoteRegion.fromBytes(await peer.message(SLOTS));
      assert.equal(slots.length, 8 * 260 * KIB);
      await peer.connection.write(byte, slots);
      await assert.rejects(misuse(peer, slots), { code: "REM_ACCESS_ERR" });
    }
    await assertEchoes(rig.client, MIB);
  },
);

test("a client that breaks the protocol loses its own connection", async () => {
  using rig = await serving({ hold: held().handler }, { maxCallsPerClient: 40, maxMessageSize: MIB });
  const frames = (...list) => (peer) => peer.send(...list);
  const mistakes = [
    [/used id 40/, frames(callFrame(40, "echo"))],
    [/two calls at once/, frames(callFrame(0, "hold"), callFrame(0, "hold"))],
    [/not due/, frames(callFrame(0, "hold"), piece(DATA, 0, noise(1)))],
    [/not due/, frames(callFrame(0, "hold", noise(5), 6), piece(DATA, 0, noise(2)))],
    [/longer than its body/, frames(callFrame(0, "hold", noise(5), 4))],
    [/metadata/, frames({ ...callFrame(0, "echo"), detail: new TextEncoder().encode('{"a":1}') })],
    [/more of a stream/, frames(callFrame(0, "hold"), bareFrame(format.MORE, 0, 1))],
    [/type 10/, frames(bareFrame(REPLY, 0))],
    [/allowance/, frames(callFrame(0, "hold", noise(1), MIB), callFrame(1, "hold", noise(1)))],
  ];
  const ofRdma = [
    [/outside its slots/, (peer) => peer.post(0, WRITTEN, words(0, 0))],
    [/kind 3/, (peer) => peer.post(0, SLOTS)],
    [/kind 9/, (peer) => peer.post(0, 9)],
    [/more credits/, (peer) => peer.post(9, 0)],
  ];
  const ofTcp = [[/too long a detail/, frames({ ...callFrame(0, "echo"), detail: noise(3000) })]];
  for (const [message, mistake] of [...mistakes, ...onTcp ? ofTcp : ofRdma]) {
    using peer = await dialByHand(rig.server);
    await mistake(peer).catch(() => {});
    await until(() => rig.errors.length > 0, `the report ${message}`);
    assert.match(rig.errors.pop().message, message);
    await peer.connection.closed;
  }
  using greedy = await dialByHand(rig.server);
  await greedy.send(callFrame(0, "echo", 2 ** 32 - 1));
  assert.equal((await greedy.next(format.ERROR)).error().code, "EMSGSIZE");
  await assertEchoes(rig.client, MIB);
});

test("a server that breaks the protocol fails the call, and writes nothing beside the reply", async () => {
  using listener = listenByHand(encodeGreeting({ ...GREETING, calls: 4 }));
  const mistakes = [
    ["EPROTO", bareFrame(REPLY, 3)],
    ["EPROTO", bareFrame(END, 0)],
    ["EPROTO", bareFrame(CALL, 0)],
    ["EPROTO", bareFrame(READY, 0)],
    ["EPROTO", bareFrame(format.PART, 0)],
    ["EPROTO", bareFrame(REPLY, 0, 10), bareFrame(format.GOAWAY, 0, 0)],
    ["EPROTO", bareFrame(WELCOME, 0)],
    ["EPROTO", piece(DATA, 0, noise(10))],
    ["EPROTO", bareFrame(REPLY, 0, 10), piece(DATA, 0, noise(11))],
    ["EPROTO", bareFrame(REPLY, 0, 10), bareFrame(REPLY, 0)],
    ["EMSGSIZE", piece(REPLY, 0, noise(10), 2 ** 32 - 1)],
  ];
  for (const [code, ...frames] of mistakes) {
    const into = new Uint8Array(100).fill(1);
    const dialling = connectRpc(listener.target);
    using peer = await listener.accept();
    await peer.send(bareFrame(WELCOME, 0));
    using client = await dialling;
    const call = reasonOf(client.call("any", [], { into }));
    await peer.next(CALL);
    await peer.send(...frames).catch(() => {});
    assert.equal((await call).code, code, JSON.stringify(frames));
    assert.ok(into.every((byte) => byte === 1));
  }
});

test("a full server, another protocol and bad arguments each say so", async () => {
  using rig = await serving({}, { maxClients: 2 });
  await assert.rejects(dialByHand(rig.server, noise(20)));
  const second = await rig.dial();
  await assert.rejects(rig.dial(), { code: "ECONNREFUSED", message: /maxClients/ });
  assert.deepEqual(rig.errors.map(({ code }) => code), ["EPROTO", "ENOBUFS"]);
  second.close();
  await until(() => rig.server.load.clients === 1, "the place to be free");
  await assertEchoes(await rig.dial());

  const older = encodeGreeting(GREETING).fill(1, 4, 5), target = { hostname: address, port: 1 };
  for (const [greeting, message] of [[noise(9), /rdmakit\/rpc/], [older, /version 1, and this end has 2/]]) {
    using listener = listenByHand(greeting);
    const accepted = listener.accept().then(({ connection }) => connection.close(), () => {});
    await assert.rejects(connectRpc(listener.target), { code: "EPROTO", message });
    listener[Symbol.dispose]();
    await accepted;
  }
  for (const handlers of [undefined, () => {}, { echo: 1 }]) {
    assert.throws(() => listenRpc({ port: 0 }, handlers), TypeError);
  }
  assert.throws(() => listenRpc({ port: 0, secrets: "x" }, { echo() {} }), /Did you mean "secret"/);
  await assert.rejects(connectRpc({ ...target, host: address }), /Did you mean "hostname"/);
  await assert.rejects(rig.client.call("echo", [], { timeout: 5 }), /no option "timeout"/);
  await assert.rejects(rig.client.call("echo", [], 5), TypeError);
  assert.throws(() => rig.client.stream("echo", [], { into: noise(1) }), /no option "into"/);
});

test("clients that arrive together take no more places than there are", async () => {
  using rig = await serving({}, { maxClients: 3 });
  const outcomes = await Promise.allSettled(Array.from({ length: 10 }, () => rig.dial()));
  const refusals = outcomes.filter(({ reason }) => reason).map(({ reason }) => reason);
  assert.deepEqual(refusals.map(({ code }) => code), Array(8).fill("ECONNREFUSED"));
  assert.ok(refusals.every(({ message }) => message.includes("maxClients")));
});

test("a handler may close its own server", async () => {
  using rig = await serving({ quit: () => rig.server.close() });
  const errors = await Promise.all(
    ["quit", "quit", "quit"].map((method) => reasonOf(rig.client.call(method))),
  );
  assert.deepEqual(errors.map(({ name }) => name), Array(3).fill("RdmaError"));
  assert.deepEqual([rig.server.load, rig.errors], [{ clients: 0, calls: 0, bytes: 0 }, []]);
});

test("a buffer that is transferred while its call waits fails that call alone", async () => {
  using rig = await serving({}, { maxCallsPerClient: 1 });
  const bodies = [noise(10), noise(10), noise(MIB), noise(10)];
  const calls = Promise.allSettled(bodies.map((body) => rig.client.call("echo", body)));
  for (const { buffer } of bodies.slice(1, 3)) buffer.transfer();
  const [first, second, third, last] = await calls;
  assert.ok(second.reason instanceof TypeError && third.reason instanceof TypeError);
  assertSameBytes(first.value, bodies[0]);
  assertSameBytes(last.value, bodies[3]);
});

test("a shutdown that runs out of time, or is aborted, closes all the same", async () => {
  const { calls, handler } = held();
  using rig = await serving({ hold: handler });
  const other = await rig.dial(), lost = [rig.client.call("hold"), other.call("hold")].map(reasonOf);
  await until(() => calls.length === 2, "two handlers");
  await assert.rejects(other.shutdown({ signal: AbortSignal.timeout(10) }), { name: "TimeoutError" });
  await rig.server.shutdown({ timeout: 10 });
  assert.deepEqual((await Promise.all(lost)).map(({ code }) => code), ["ECONNRESET", "ECANCELED"]);
  assert.ok(calls.every(({ signal }) => signal.aborted));
});
