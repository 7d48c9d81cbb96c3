// Streams, metadata and restarts.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inPlace, listenRpc, RpcError } from "../../protocols/rpc/mod.ts";
import { unlessAborted } from "../../util/abort.ts";
import { reasonOf } from "../support/connections.ts";
import { abridged, inLab } from "../support/environment.ts";
import { until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { assertEchoes, held, KIB, MIB, noise, serving } from "./support.ts";

const onlyIfWhole = { skip: abridged && "it runs on the simulated card" };

test("streams deliver every part as it was, though their handlers reuse buffers", async () => {
  const sizes = [0, 5, 7000, 70_000, 300_000, abridged ? 1 : 3 * MIB], shared = Buffer.alloc(3 * MIB);
  const count = inLab ? 6 : 30;
  using rig = await serving({
    async *copied([first]) {
      for (let i = 0; i < count; i++) yield shared.subarray(0, sizes[i % 6]).fill(first + i);
    },
    async *lent([first]) {
      const own = Buffer.alloc(3 * MIB);
      for (let i = 0; i < count; i++) yield inPlace(own.subarray(0, sizes[i % 6]).fill(first + i));
    },
  });
  await Promise.all(["copied", "copied", "lent", "copied"].map(async (method, n) => {
    const parts = await Array.fromAsync(rig.client.stream(method, Uint8Array.of(50 * n)));
    assert.equal(parts.length, count);
    parts.forEach((part, i) => assertSameBytes(part, Buffer.alloc(sizes[i % 6], 50 * n + i)));
  }));
  await until(() => rig.server.load.calls + rig.server.load.bytes === 0, "the server to let go");
  assert.deepEqual(rig.errors, []);
});

test("a stream goes at its reader's pace, and holds up no other call", onlyIfWhole, async () => {
  let made = 0;
  using rig = await serving({
    async *endless(body) {
      for (;;) yield (made++, body);
    },
  }, { stallTimeout: 100_000 });
  for (const [size, ahead] of [[1, 64], [MIB, 2]]) {
    made = 0;
    const stream = rig.client.stream("endless", noise(size));
    for (let taken = 1; taken <= 2 * ahead + 1; taken++) {
      assert.equal((await stream.next()).value.length, size);
      for (let i = 0; i < 2; i++) await assertEchoes(rig.client);
      assert.ok(made <= taken + ahead, `${made} parts were made, and ${taken} taken`);
    }
    await stream.return();
    await until(() => rig.server.load.calls === 0, "the stream's end");
  }
});

test("more streams than fit in the limit can be read in turn, beside long calls", onlyIfWhole, async () => {
  const part = noise(MIB);
  using rig = await serving({
    async *endless() {
      for (;;) yield part;
    },
  }, { maxBytes: 8 * MIB });
  const streams = Array.from({ length: 6 }, () => rig.client.stream("endless"));
  const signal = AbortSignal.timeout(60_000);
  for (let round = 0; round < 3; round++) {
    for (const stream of streams) {
      assertSameBytes((await unlessAborted(signal, () => stream.next())).value, part);
    }
    await assertEchoes(rig.client, MIB);
    assert.ok(rig.server.load.bytes <= 2 * MIB);
  }
});

test("a generator is ended when its caller leaves, aborts or goes, at any point", onlyIfWhole, async () => {
  let running = 0;
  using rig = await serving({
    async *scan([mode], { signal }) {
      running++;
      try {
        yield Uint8Array.of(1);
        if (mode === 0) await sleep(60_000, undefined, { signal });
        for (;;) yield new Uint8Array(mode === 1 ? 1 : 3 * MIB);
      } finally {
        running--;
      }
    },
  });
  const endings = [
    [undefined, ({ stream }) => stream.return()],
    ["stop", ({ controller }) => controller.abort("stop")],
    ["ECANCELED", ({ client }) => client.close()],
  ];
  for (const mode of [0, 1, 2]) {
    for (const [reason, end] of endings) {
      const client = await rig.dial(), controller = new AbortController();
      const stream = client.stream("scan", Uint8Array.of(mode), { signal: controller.signal });
      await stream.next();
      await assertEchoes(client);
      const rest = Array.fromAsync(stream).then(() => undefined, (error) => error.code ?? error);
      end({ stream, controller, client });
      assert.equal(await rest, reason);
      await until(() => running + rig.server.load.calls === 0, "the generator's end");
    }
  }
  assert.deepEqual(rig.errors.filter(({ name }) => name !== "RdmaError"), []);
});

test("a stream that is cut gives what has arrived, and then rejects", onlyIfWhole, async () => {
  const { calls, handler } = held();
  let ended = 0;
  using rig = await serving({
    async *scan([mode], context) {
      try {
        yield Uint8Array.of(7);
        if (mode === 0) throw new RpcError("GONE");
        if (mode === 1) throw new Error("private");
        yield mode === 2 ? new Uint8Array(MIB + 1) : mode === 3 ? "text" : await handler([], context);
      } finally {
        ended++;
      }
    },
  }, { maxMessageSize: MIB });
  await assert.rejects(rig.client.call("scan"), { code: "EINVAL", message: /stream/ });
  assert.deepEqual(await Array.fromAsync(rig.client.stream("echo", Uint8Array.of(3))), [Uint8Array.of(3)]);
  await assert.rejects(rig.client.stream("none").next(), { code: "ENOSYS" });
  const errors = [{ remoteCode: "GONE" }, { code: "EREMOTE" }, { code: "EMSGSIZE" }, { code: "EREMOTE" }];
  for (const [mode, error] of [...errors, { name: "RdmaError" }].entries()) {
    const stream = rig.client.stream("scan", Uint8Array.of(mode));
    assert.deepEqual((await stream.next()).value, Uint8Array.of(7));
    if (mode === 4) rig.server.close();
    await assert.rejects(stream.next(), error);
  }
  for (const { resolve } of calls) resolve();
  await until(() => ended === 5, "every generator's end");
  assert.deepEqual(rig.errors.map(({ name }) => name), ["Error", "TypeError"]);
});

test("metadata reaches the handler of its call alone, within its limit", onlyIfWhole, async () => {
  const tell = (_, { metadata }) => new TextEncoder().encode(JSON.stringify(metadata));
  const name = "n".repeat(255), parse = (bytes) => JSON.parse(new TextDecoder().decode(bytes));
  using rig = await serving({
    [name]: tell,
    async *scan(body, context) {
      yield tell(body, context);
    },
  }, { bufferSize: 2048 });
  const longest = { k: "x".repeat(1016) };
  for (const metadata of [{ trace: 'é\n"', gone: undefined }, undefined, {}, longest]) {
    const sent = JSON.parse(JSON.stringify(metadata ?? {}));
    for (const size of [0, 5000, 100 * KIB]) {
      assert.deepEqual(parse(await rig.client.call(name, noise(size), { metadata })), sent);
    }
    assert.deepEqual(parse((await rig.client.stream("scan", [], { metadata }).next()).value), sent);
  }
  await assert.rejects(rig.client.call(name, [], { metadata: { ...longest, a: "" } }), RangeError);
  for (const metadata of ["text", { n: 1 }, new Map([["a", "b"]]), ["a"]]) {
    await assert.rejects(rig.client.call(name, [], { metadata }), TypeError);
  }
});

test("restarts fail no call, and none runs twice", async () => {
  const runs = [], sizes = [8, 8, 8, 9000, inLab ? 8 : 100_000];
  let made = 0, busy = true;
  const handlers = {
    async work(body) {
      const number = new DataView(body.buffer).getUint32(0);
      runs[number] = (runs[number] ?? 0) + 1;
      if (number % 3 === 0) await sleep(number % 5);
      return body;
    },
  };
  const options = { maxCalls: 40, maxCallsPerClient: 16 };
  using rig = await serving(handlers, options, { timeout: 60_000 });
  const clients = [rig.client];
  while (clients.length < (inLab ? 2 : 8)) clients.push(await rig.dial());
  const callers = Promise.all(Array.from({ length: inLab ? 20 : 240 }, async (_, lane) => {
    while (busy) {
      const body = noise(sizes[lane % 5]);
      new DataView(body.buffer).setUint32(0, made++);
      assertSameBytes(await clients[lane % clients.length].call("work", body), body);
    }
  }));
  using servers = new DisposableStack();
  servers.defer(() => busy = false);
  let { server } = rig;
  for (let round = 0; round < (inLab ? 2 : 6); round++) {
    const before = made, isServing = () => made > before + 20 && server.load.clients === clients.length;
    await Promise.race([callers, until(isServing, "the callers")]);
    const drained = server.shutdown({ timeout: 60_000 });
    // Every other time, there is no server for a while.
    if (round % 2 === 1) await drained.then(() => sleep(30));
    server = servers.use(listenRpc({ port: server.addr.port, ...options }, handlers));
    await drained;
  }
  busy = false;
  await callers;
  assert.deepEqual([...runs], Array(made).fill(1));
});

test("a slow call finishes on the old server, while new ones go to its successor", onlyIfWhole, async () => {
  const { calls, handler } = held();
  using rig = await serving({ hold: handler }, { maxCalls: 1, maxCallsPerClient: 4 });
  const slow = rig.client.call("hold"), queued = rig.client.call("hold");
  await assert.rejects(rig.client.call("none"), { code: "ENOSYS" });
  const drained = rig.server.shutdown({ timeout: 60_000 });
  using _next = listenRpc({ port: rig.server.addr.port }, { hold: () => Uint8Array.of(2) });
  assert.deepEqual(await Promise.all([queued, rig.client.call("hold")]), Array(2).fill(Uint8Array.of(2)));
  calls[0].resolve(Uint8Array.of(1));
  assert.deepEqual([await slow, calls.length], [Uint8Array.of(1), 1]);
  await drained;
});

test(
  "a call that finds no server waits for its own time, its signal, a close or a lasting refusal",
  onlyIfWhole,
  async () => {
    using rig = await serving();
    const hasty = await rig.dial({ timeout: inLab ? 10_000 : 1000 }),
      closed = await rig.dial({ timeout: 60_000 });
    const patient = await rig.dial({ timeout: 60_000 }), controller = new AbortController();
    await rig.server.shutdown();
    const outcomes = [
      closed.call("echo"),
      patient.call("echo", [], { signal: controller.signal }),
      patient.call("echo"),
    ]
      .map(reasonOf);
    await assert.rejects(hasty.call("echo"), { code: "ECONNREFUSED" });
    closed.close();
    controller.abort("stop");
    using _next = listenRpc({ port: rig.server.addr.port, secret: "new" }, { echo() {} });
    assert.deepEqual((await Promise.all(outcomes)).map((error) => error.code ?? error), [
      "ECANCELED",
      "stop",
      "EACCES",
    ]);
  },
);

test("an upload gets its turn among downloads that fill the server", async () => {
  const file = noise(128 * KIB),
    limits = { maxBytes: MIB / 2, maxBytesPerClient: MIB / 4, stallTimeout: 100_000 };
  using rig = await serving({ get: () => file, put() {} }, limits);
  const readers = [await rig.dial(), await rig.dial(), await rig.dial()];
  let downloads = 0, stored = false;
  const lanes = Array.from({ length: 9 }, async (_, lane) => {
    for (; !stored && downloads < 500; downloads++) {
      assertSameBytes(await readers[lane % 3].call("get"), file);
    }
  });
  await until(() => downloads > 3, "the downloads");
  const before = downloads;
  await rig.client.call("put", noise(MIB / 4));
  stored = true;
  assert.ok(downloads - before < 100, `${downloads - before} later calls were served first`);
  await Promise.all(lanes);
});
