import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { allocateMemory } from "../../mod.ts";
import { connectRpc, inPlace, listenRpc, RpcError } from "../../protocols/rpc/mod.ts";
import { reasonOf } from "../support/connections.ts";
import { abridged, address, inLab } from "../support/environment.ts";
import { until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { assertEchoes, held, KIB, MIB, noise, onTcp, serving, transport } from "./support.ts";

/** Unlike `notInGuests`, it spares Soft-iWARP too. */
const onlyIfWhole = { skip: abridged && "it runs on the simulated card" };
const LONG = abridged ? MIB + 1 : 24 * MIB + 1;

test("bodies of every size come back whole, many at once", async () => {
  using rig = await serving({}, { bufferSize: 4096 });
  const nearTheLimit = Array.from({ length: 10 }, (_, i) => 4072 + i);
  const sizes = [0, 1, 64, ...nearTheLimit, 9000, MIB / 2 + 1, LONG, ...Array(abridged ? 30 : 300).fill(64)];
  await Promise.all(sizes.map((size) => assertEchoes(rig.client, size)));
  await until(() => rig.server.load.calls === 0, "the server to let go");
  assert.deepEqual(rig.server.load, { clients: 1, calls: 0, bytes: 0 });
  assert.deepEqual(rig.errors, []);
});

test("a list of views counts as joined, in both directions", onlyIfWhole, async () => {
  const header = new Uint32Array([1, 2]);
  using rig = await serving({ wrap: async (body) => [header, body, new Uint8Array(0), await header] });
  const resizable = new Uint8Array(new ArrayBuffer(70_000, { maxByteLength: MIB })).fill(7);
  const shared = new Uint8Array(new SharedArrayBuffer(70_000)).fill(9);
  const crumbs = Array.from({ length: 2000 }, (_, i) => new Uint8Array(i % 90).fill(i));
  for (
    const views of [[], [noise(3), noise(5)], [noise(3), noise(200 * KIB), ...crumbs, resizable, shared]]
  ) {
    const ends = new Uint8Array(header.buffer);
    assertSameBytes(await rig.client.call("wrap", views), Buffer.concat([ends, ...views, ends]));
  }
});

test("a reply lands in `into`, and nowhere beside it", onlyIfWhole, async () => {
  using rig = await serving();
  using memory = allocateMemory(MIB);
  for (const size of [0, 100, 300 * KIB]) {
    const body = noise(size), into = memory.bytes.fill(1).subarray(5, 400 * KIB);
    const reply = await rig.client.call("echo", body, { into });
    assert.ok(reply.buffer === memory.buffer && reply.byteOffset === 5);
    assertSameBytes(memory.bytes, Buffer.concat([Buffer.alloc(5, 1), body, Buffer.alloc(MIB - 5 - size, 1)]));
    if (size > 0) {
      await assert.rejects(rig.client.call("echo", body, { into: into.subarray(0, size - 1) }), {
        code: "EMSGSIZE",
      });
    }
  }
  await assertEchoes(rig.client);
});

test("a throw, an unknown method and a body that is too long fail only their call", onlyIfWhole, async () => {
  using rig = await serving({
    throws: () => assert.fail("/private/path"),
    tells() {
      throw new RpcError("NOT_FOUND", "no such \x1b[2Jpage");
    },
    rejects: () => Promise.reject("text"),
    wordy: () => Promise.reject(new RpcError("LONG", "é".repeat(MIB))),
    wrong: () => "text",
    huge: () => new Uint8Array(MIB + 1),
    nothing() {},
  }, { maxMessageSize: MIB });
  const { client } = rig, { port } = client.localAddr;
  for (const body of [noise(1), noise(100 * KIB)]) {
    await assert.rejects(client.call("tells", body), {
      name: "RdmaError",
      code: "EREMOTE",
      remoteCode: "NOT_FOUND",
      message: "no such \ufffd[2Jpage",
    });
    await assert.rejects(client.call("wordy", body), { code: "EREMOTE", message: "é".repeat(500) });
    for (const [method, cause] of [["throws", /private/], ["rejects", /"text"/], ["wrong", /TextEncoder/]]) {
      const error = await reasonOf(client.call(method, body));
      assert.deepEqual([error.code, error.remoteCode, rig.errors.length], ["EREMOTE", undefined, 1]);
      assert.doesNotMatch(error.message, cause);
      assert.match(rig.errors.pop().message, cause);
    }
    await assert.rejects(client.call("huge", body), { code: "EMSGSIZE", message: /reply.*maxMessageSize/ });
    for (const method of ["ech", "", "toString", "__proto__"]) {
      await assert.rejects(client.call(method, body), { code: "ENOSYS" });
    }
  }
  await assert.rejects(client.call("echo", new Uint8Array(MIB + 1)), { code: "EMSGSIZE" });
  await assert.rejects(client.call("echo", "text"), TypeError);
  await assert.rejects(client.call(7), TypeError);
  await assert.rejects(client.call("x".repeat(256)), RangeError);
  await assert.rejects(client.call("echo", [], { signal: {} }), TypeError);
  assert.equal((await client.call("nothing")).length, 0);
  await assertEchoes(client, MIB);
  assert.equal(client.localAddr.port, port);
});

test("without onError a throw goes to the log, unless it is the handler's abort", onlyIfWhole, async () => {
  const { error } = console, logged = [], thrown = new Error("private");
  using stack = new DisposableStack();
  stack.defer(() => console.error = error);
  console.error = (...values) => logged.push(values);
  using rig = await serving({
    throws: () => Promise.reject(thrown),
    waits: (_, { signal }) => sleep(60_000, undefined, { signal }),
  }, { onError: undefined });
  const controller = new AbortController();
  const waiting = reasonOf(rig.client.call("waits", [], { signal: controller.signal }));
  await assert.rejects(rig.client.call("throws"), { code: "EREMOTE" });
  controller.abort();
  await waiting;
  await until(() => rig.server.load.calls === 0, "the handler's end");
  assert.deepEqual(logged, [['The handler of "throws" has failed:', thrown]]);
});

test("a handler sees its client, and may use one buffer for replies of any length", onlyIfWhole, async () => {
  const scratch = Buffer.alloc(2 * MIB), sizes = [1500, 9000, 200_000, 2 * MIB];
  const ports = new Set();
  function fill([value], { remoteAddr, transport: used }) {
    assert.equal(used, transport);
    ports.add(remoteAddr.port);
    return scratch.subarray(0, sizes[value % 4]).fill(value);
  }
  // deno-lint-ignore require-await
  using rig = await serving({ fill, promised: async (...given) => fill(...given) });
  const clients = [rig.client, await rig.dial()];
  for (const methods of [["fill"], ["promised"], ["fill", "promised"]]) {
    await Promise.all(Array.from({ length: 40 }, async (_, i) => {
      const reply = await clients[i % 3 & 1].call(methods[i % 5 % methods.length], Uint8Array.of(i));
      assertSameBytes(reply, Buffer.alloc(sizes[i % 4], i));
    }));
  }
  assert.deepEqual(ports, new Set(clients.map(({ localAddr }) => localAddr.port)));
  assert.deepEqual([rig.client.transport, rig.server.transport], [transport, transport]);
});

test("a reply in place is given back once, when it has gone or its call has ended", async () => {
  const { calls, handler } = held(), long = noise(abridged ? 2 * MIB : 8 * MIB), page = long.slice();
  let lent = 0;
  function lend(bytes) {
    lent++;
    page.set(long);
    return inPlace(bytes, () => (lent--, page.fill(0)));
  }
  using rig = await serving({
    get: (body) => lend(page.subarray(0, body.length || Infinity)),
    twice: () => lend([page, page]),
    hold: handler,
  }, { maxMessageSize: long.length });
  const { client } = rig, givenBack = () => until(() => lent === 0, "the page");
  for (const size of [10, 0, 0]) {
    assertSameBytes(await client.call("get", noise(size)), long.subarray(0, size || Infinity));
    await givenBack();
  }
  await assert.rejects(client.call("twice"), { code: "EMSGSIZE" });
  await givenBack();
  await assert.rejects(client.call("get", [], { into: new Uint8Array(1) }), { code: "EMSGSIZE" });
  await givenBack();
  const lost = Promise.allSettled([client.call("hold"), client.call("get")]);
  await client.call("echo");
  rig.server.close();
  calls[0].resolve(lend(page));
  await lost;
  await givenBack();
});

test("short calls pass a long one in either direction", onlyIfWhole, async () => {
  const long = new Uint8Array(inLab ? 8 * MIB : 32 * MIB);
  using rig = await serving({ put() {}, get: () => long });
  for (const start of [() => rig.client.call("put", long), () => rig.client.call("get")]) {
    let done = false, passed = 0;
    const call = start().finally(() => done = true);
    for (; !done; passed++) await assertEchoes(rig.client);
    await call;
    // A megabyte may go ahead of the call, and another ahead of its reply. On TCP, so may what the kernel holds.
    assert.ok(passed >= (onTcp ? 2 : long.length / (2 * MIB) - 1), `only ${passed} passed`);
  }
});

test("an abort reaches the handler, and leaves the other calls alone", onlyIfWhole, async () => {
  const { calls, handler } = held(), controller = new AbortController(), into = new Uint8Array(8);
  using rig = await serving({ hold: handler });
  const doomed = rig.client.call("hold", noise(1), { signal: controller.signal, into });
  const other = rig.client.call("hold", noise(1));
  await until(() => calls.length === 2, "both handlers");
  controller.abort("enough");
  assert.equal(await reasonOf(doomed), "enough");
  await until(() => calls[0].signal.aborted, "the handler's signal");
  assert.equal(calls[1].signal.aborted, false);
  for (const { resolve } of calls) resolve(Uint8Array.of(5));
  assertSameBytes(await other, Uint8Array.of(5));
  assertSameBytes(into, new Uint8Array(8));
  assert.equal(await reasonOf(rig.client.call("hold", [], { signal: controller.signal })), "enough");
  assert.equal(calls.length, 2);
});

test("after an abort in the middle of a body, nothing touches the caller's buffers", async () => {
  const long = new Uint8Array(8 * MIB).fill(1);
  let ran = 0;
  using rig = await serving({ get: () => long, put: () => void ran++ });
  const { client, server } = rig, { port } = client.localAddr, into = new Uint8Array(long.length);
  for (let turns = 0; turns < (abridged ? 1 : 8); turns++) {
    const getting = new AbortController(), options = { into: into.fill(0), signal: getting.signal };
    const get = client.call("get", [], options).catch((reason) => (into.fill(2), reason));
    while (into[0] === 0) await client.call("echo");
    for (let i = 0; i < turns; i++) await null;
    getting.abort("stop");
    assert.equal(await get, "stop");
    await assertEchoes(client);
    assertSameBytes(into, Buffer.alloc(into.length, 2));
  }
  const putting = new AbortController();
  const put = reasonOf(client.call("put", long, { signal: putting.signal }));
  for (let i = 0; i < 2; i++) await client.call("echo");
  putting.abort("stop");
  assert.equal(await put, "stop");
  await assertEchoes(client, 200 * KIB);
  await until(() => server.load.calls === 0, "the server to let go");
  assert.deepEqual([ran, server.load.bytes, client.localAddr.port, rig.errors], [0, 0, port, []]);
});

test("aborts at any moment leave every other call right", onlyIfWhole, async () => {
  using rig = await serving({ later: (body) => sleep(body.length % 3, body) }, {
    maxCallsPerClient: 5,
    bufferSize: 2048,
  });
  let aborted = 0;
  await Promise.all(Array.from({ length: 12 }, async (_, lane) => {
    for (let i = 0; i < (inLab ? 3 : 60); i++) {
      const body = noise([10, 1900, 5000, 70_001, 300_002][(lane + i) % 5]),
        controller = new AbortController();
      if (lane === 0) queueMicrotask(() => controller.abort("stop"));
      else if (lane % 2 === 0) sleep(i % 7).then(() => controller.abort("stop"));
      await rig.client.call(i % 2 ? "echo" : "later", body, { signal: controller.signal }).then(
        (reply) => assertSameBytes(reply, body),
        (reason) => (aborted++, assert.equal(reason, "stop")),
      );
    }
  }));
  await until(() => rig.server.load.calls + rig.server.load.bytes === 0, "the server to let go");
  assert.ok(aborted > 0);
  assert.deepEqual(rig.errors, []);
});

test("calls in flight reject when the server goes, and the next one connects again", async () => {
  const { calls, handler } = held();
  using rig = await serving({ hold: handler, get: () => new Uint8Array(64 * MIB) });
  const { client, server } = rig, { port } = server.addr;
  const lost = [client.call("hold"), client.call("get")].map(reasonOf);
  await client.call("echo");
  server.close();
  for (const error of await Promise.all(lost)) assert.equal(error.name, "RdmaError");
  assert.ok(calls[0].signal.aborted && !client.isConnected);
  using _again = listenRpc({ port }, { hold: handler, echo: (body) => body });
  await Promise.all([assertEchoes(client), assertEchoes(client, 200 * KIB)]);
  assert.equal(calls.length, 1);
});

test("a shutdown of either end lets calls finish, and a close does not", onlyIfWhole, async () => {
  const { calls, handler } = held(), reply = noise(200 * KIB);
  using rig = await serving({ hold: handler });
  const [second, third] = [await rig.dial(), await rig.dial()];
  const kept = [rig.client.call("hold"), second.call("hold")];
  await until(() => calls.length === 2, "two handlers");
  const dropped = reasonOf(third.call("hold"));
  await until(() => calls.length === 3, "the third");
  third.close();
  assert.equal((await dropped).code, "ECANCELED");
  await until(() => calls[2].signal.aborted, "the handler's signal");
  const endings = [second.shutdown({ timeout: 60_000 }), rig.server.shutdown({ timeout: 60_000 })];
  assert.deepEqual([rig.client, second, third, rig.server].map(({ isOpen }) => isOpen), [
    true,
    false,
    false,
    false,
  ]);
  await assert.rejects(second.call("echo"), TypeError);
  for (const { resolve } of calls) resolve(reply);
  for (const bytes of await Promise.all(kept)) assertSameBytes(bytes, reply);
  await Promise.all(endings);
  await assert.rejects(connectRpc({ hostname: address, port: rig.server.addr.port }), {
    code: "ECONNREFUSED",
  });
});
