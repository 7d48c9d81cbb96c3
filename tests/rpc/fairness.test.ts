// The two ends of calls over a transport in memory, on which a seed decides what happens next.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { RpcClient } from "../../protocols/rpc/client.ts";
import * as format from "../../protocols/rpc/format.ts";
import { serverSettings } from "../../protocols/rpc/options.ts";
import { Service } from "../../protocols/rpc/service.ts";
import { Session } from "../../protocols/rpc/session.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { bytesOf, callFrame, KIB, MIB, noise, piece } from "./support.ts";

const FILE = noise(MIB);
const turn = () => new Promise(setImmediate);

/** One direction, which has room for `room` pieces of 64 KiB until they are delivered. */
function transport(room = 2) {
  const closed = Promise.withResolvers(), buffer = new Uint8Array(64 * KIB);
  const connection = {
    isOpen: true,
    closed: closed.promise,
    ref() {},
    unref() {},
    close: () => connection.fail(),
    fail: (error) => (connection.isOpen = false, connection.error ??= error, closed.resolve({ error })),
  };
  const self = {
    connection,
    calls: 16,
    maxMessageSize: MIB,
    sent: [],
    start: (user) => self.user = user,
    write: (frame) =>
      self.sent.length < room &&
      self.sent.push(buffer.slice(0, format.encodePiece(frame, buffer, 0, buffer.length))) > 0,
    flush() {},
    flushSoon: () => queueMicrotask(() => self.user.drain()),
    afterLettingGo: (callback) => callback(),
    receive(bytes) {
      const reader = new format.FrameReader();
      for (reader.open(bytes, 0); reader.next();) self.user.onFrame(reader);
      self.user.drain();
    },
  };
  return self;
}

/** What each kind of client does over and over. A body's first byte is the reply's length in units of 4 KiB. */
const KINDS = {
  short: (client) => client.call("get", Uint8Array.of(1)),
  download: async (client) =>
    assertSameBytes(await client.call("later", Uint8Array.of(64)), FILE.subarray(0, MIB / 4)),
  // Its replies are too short to be expected, and add up to more than its share.
  middling: (client) => client.call("some", Uint8Array.of(16)),
  upload: (client) => client.call("put", FILE),
  async stream(client) {
    assert.equal((await Array.fromAsync(client.stream("scan", Uint8Array.of(32)))).length, 3);
  },
};

test("among mixed clients, one of which has stopped, every call gets its turn and the limits hold", async () => {
  const kinds = fc.array(fc.constantFrom(...Object.keys(KINDS)), { minLength: 1, maxLength: 2 });
  const property = fc.asyncProperty(
    fc.array(kinds, { minLength: 2, maxLength: 5 }),
    fc.nat(),
    async (mix, seed) => {
      const random = (count) => (seed = (seed * 48271 + 1) % 2147483647) % count;
      const get = ([units]) => FILE.subarray(0, 4 * KIB * units), handlers = [], wires = [];
      const settings = serverSettings({ port: 0, maxBytes: 2 * MIB, maxBytesPerClient: MIB, maxCalls: 40 });
      const service = new Service(settings, {
        get,
        some: get,
        later: (body) => new Promise((resolve) => handlers.push(() => resolve(get(body)))),
        put: (body) => assertSameBytes(body, FILE),
        async *scan(body) {
          for (let i = 0; i < 3; i++) yield get(body);
        },
      });
      const sessions = [];
      function dial() {
        const [up, down] = [transport(), transport()];
        sessions.push(new Session(down, service));
        sessions.at(-1).start();
        wires.push([up, down], [down, up]);
        return up;
      }
      async function runUntil(isDone) {
        for (let steps = 0; !isDone(); steps++) {
          const ready = wires.filter(([from]) => from.sent.length > 0), choice = random(ready.length + 1);
          if (choice === ready.length) handlers.shift()?.();
          else {
            const [from, to] = ready[choice];
            to.receive(from.sent.shift());
            from.user.drain();
          }
          await turn();
          assert.ok(service.admission.calls <= 40 && service.admission.bytes <= 4 * MIB);
          assert.ok(steps < 5000, "a call is still waiting");
        }
      }
      async function finish(promise) {
        let done = false;
        promise.finally(() => done = true).catch(() => {});
        await runUntil(() => done);
        return promise;
      }
      using stack = new DisposableStack();
      stack.defer(() => sessions.forEach((session) => session.end()));
      const connect = async () => stack.use(await finish(new RpcClient("", 60_000, dial).connect()));

      const stopped = await connect();
      for (const kind of Object.values(KINDS)) await finish(kind(stopped));
      for (let i = 0; i < 8; i++) KINDS.short(stopped).catch(() => {});
      wires.length = 0;
      for (const bytes of [bytesOf([callFrame(15, "put", MIB / 2)])]) sessions[0].transport.receive(bytes);

      let busy = true;
      const clients = [], lanes = [];
      while (clients.length <= mix.length) clients.push(await connect());
      async function repeat(client, kind) {
        while (busy) await KINDS[kind](client);
      }
      mix.forEach((own, i) => {
        for (const kind of own) {
          for (let n = kind === "upload" ? 1 : 7; n > 0; n--) lanes.push(repeat(clients[i], kind));
        }
      });
      // Both a client that does nothing else and a busy one must get each kind through.
      for (const client of [clients.at(-1), clients[0]]) {
        await finish(Promise.all([KINDS.upload(client), KINDS.short(client)]));
      }
      busy = false;
      await finish(Promise.all(lanes));
      for (const session of sessions) session.end();
      assert.deepEqual([service.admission.calls, service.admission.bytes], [0, 0]);
    },
  );
  const starving = [Array(5).fill(["middling", "middling"]), 1];
  await fc.assert(property, { seed: 23, numRuns: 8, endOnFailure: true, examples: [starving] });
});

/** Has the test run every interval, in place of the clock. */
function manualIntervals() {
  const { setInterval, clearInterval } = globalThis, timers = new Set();
  globalThis.setInterval = (tick) => {
    const timer = { tick, unref: () => timer };
    timers.add(timer);
    return timer;
  };
  globalThis.clearInterval = (timer) => timers.delete(timer);
  return {
    tick: () => [...timers].forEach(({ tick }) => tick()),
    [Symbol.dispose]: () => Object.assign(globalThis, { setInterval, clearInterval }),
  };
}

test("a client is dropped for whatever it owes, however busy it is otherwise, and a slow one is not", () => {
  const data = (id, size) => piece(format.DATA, id, FILE.subarray(0, size), MIB);
  // What it leaves undone, what it does instead at each tick, and what would have been enough.
  const debts = {
    body: [callFrame(0, "put", MIB), [], [data(0, 2000)]],
    trickle: [callFrame(0, "put", MIB), [data(0, 1)], [data(0, 2000)]],
    unasked: [callFrame(0, "put", noise(10), 60_000), [], [data(0, 2000)]],
    reply: [callFrame(0, "get"), [], []],
  };
  const chatter = fc.array(fc.constantFrom("call", "upload", "cancel"), { minLength: 12, maxLength: 12 });
  fc.assert(
    fc.property(fc.constantFrom(...Object.keys(debts)), fc.boolean(), chatter, (debt, pays, others) => {
      using clock = manualIntervals();
      const service = new Service(serverSettings({ port: 0, stallTimeout: 4000 }), {
        put() {},
        get: () => FILE,
      });
      const wire = transport(1), session = new Session(wire, service), [first, instead, enough] = debts[debt];
      const take = () => (wire.sent.shift(), session.drain());
      wire.flushSoon = () => {};
      session.start();
      for (const frame of [callFrame(1, "put"), first]) {
        wire.receive(bytesOf([frame]));
        take();
        take();
      }
      for (const other of others) {
        const frames = other === "upload"
          ? [callFrame(1, "put", noise(2000), 4000), data(1, 2000)]
          : [callFrame(1, "put"), ...other === "cancel" ? [format.bareFrame(format.CANCEL, 2)] : []];
        wire.receive(bytesOf([...frames, ...pays ? enough : instead]));
        // It takes the short reply, and a piece of the long one only if it pays.
        for (let i = pays ? 2 : 1; i > 0; i--) take();
        clock.tick();
      }
      assert.equal(wire.connection.error?.code, pays ? undefined : "ETIMEDOUT");
      session.end();
    }),
    { seed: 23, numRuns: 60 },
  );
});

test("a long reply moves even while short ones could take all the room", () => {
  const service = new Service(serverSettings({ port: 0 }), { put() {}, get: () => FILE });
  const wire = transport(1), session = new Session(wire, service), reader = new format.FrameReader();
  session.start();
  wire.receive(bytesOf([callFrame(0, "get"), ...[1, 2, 3].map((id) => callFrame(id, "put"))]));
  for (let received = 0, pieces = 0; received < FILE.length; pieces++) {
    assert.ok(pieces < 5000, "the long reply is still waiting");
    reader.open(wire.sent.shift(), 0);
    reader.next();
    received += reader.size;
    wire.receive(bytesOf(reader.id > 0 ? [callFrame(reader.id, "put")] : []));
  }
  session.end();
});
