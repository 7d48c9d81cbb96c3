// The parts of rdmakit/rpc that need no device.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import fc from "fast-check";
import { Account, Admission } from "../../protocols/rpc/admission.ts";
import { Credits, RECEIVES } from "../../protocols/rpc/credits.ts";
import * as format from "../../protocols/rpc/format.ts";
import { decodeGreeting, encodeGreeting } from "../../protocols/rpc/greeting.ts";
import { clientSettings, serverSettings } from "../../protocols/rpc/options.ts";
import { StreamReader } from "../../protocols/rpc/stream-reader.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { bytesOf, callFrame, GREETING, MIB, noise, piece } from "./support.ts";

const SEEDED = { seed: 15, numRuns: 300 };
const hex = (bytes) => Buffer.from(bytes).toString("hex");

test("version 2 has the bytes that the manual gives", () => {
  const greeting = { ...GREETING, calls: 256, bufferSize: 6144 };
  assert.equal(hex(encodeGreeting(greeting)), "72525043020001000000180010000000" + "00".repeat(16));
  const call = { ...callFrame(258, "hi", Uint8Array.of(255), 9), detail: Uint8Array.of(7) };
  assert.equal(hex(bytesOf([call])), "01020102" + "00000009" + "00000001" + "0001" + "6869" + "07" + "ff");
  const types = "CALL STREAM MORE CANCEL DATA WELCOME GOAWAY READY PART REPLY ERROR END".split(" ");
  types.forEach((type, i) => assert.equal(format[type], i + 1));
});

test("a greeting reads back through padding, and another version or size is refused", () => {
  const greetings = fc.record({
    calls: fc.nat(0xffff),
    bufferSize: fc.integer({ min: 2048, max: MIB }),
    maxMessageSize: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
    challenge: fc.uint8Array({ minLength: 16, maxLength: 16 }),
  }, { noNullPrototype: true });
  fc.assert(
    fc.property(greetings, (greeting) => {
      const padded = Buffer.concat([encodeGreeting(greeting)], 56);
      assert.deepEqual(decodeGreeting(padded), greeting);
      assert.throws(() => decodeGreeting(padded.subarray(0, 31)), { code: "EPROTO" });
      assert.throws(() => decodeGreeting(padded.fill(1, 4, 5)), /version 1, and this end has 2/);
      for (const bufferSize of [2047, MIB + 1]) {
        assert.throws(() => decodeGreeting(encodeGreeting({ ...greeting, bufferSize })), { code: "EPROTO" });
      }
    }),
    SEEDED,
  );
});

test("a frame reads back as it was written, in pieces that fit", () => {
  const sizes = fc.array(fc.oneof(fc.nat(50), fc.nat(9000)));
  const method = fc.string({ unit: "binary", maxLength: 60 });
  fc.assert(
    fc.property(
      fc.nat(0xffff),
      method,
      sizes,
      fc.integer({ min: 2000, max: 9000 }),
      (id, name, sizes, room) => {
        const views = sizes.map(noise), whole = Buffer.concat(views), pieces = [];
        const frame = { ...callFrame(id, name, whole), body: views.length === 1 ? views[0] : views };
        const reader = new format.FrameReader();
        do {
          const bytes = new Uint8Array(room + 5), isFirst = pieces.length === 0;
          reader.open(bytes.subarray(0, format.encodePiece(frame, bytes, 3, room + 3)), 3);
          assert.ok(reader.next() && bytes.at(-2) === 0);
          assert.deepEqual(
            [reader.type, reader.id, reader.name(), reader.hasName(frame.name), reader.length],
            [isFirst ? format.CALL : format.DATA, id, isFirst ? name : "", isFirst || !name, whole.length],
          );
          pieces.push(reader.copy());
          assert.equal(reader.next(), false);
        } while (frame.left > 0);
        assertSameBytes(Buffer.concat(pieces), whole);
      },
    ),
    SEEDED,
  );
});

test("any bytes are frames that lie within them, or EPROTO", () => {
  const bytes = fc.array(fc.oneof({ weight: 9, arbitrary: fc.constant(0) }, fc.nat(10), fc.nat(255)), {
    size: "medium",
  });
  fc.assert(
    fc.property(bytes, (given) => {
      const reader = new format.FrameReader();
      try {
        for (reader.open(Uint8Array.from(given), 0); reader.next();) {
          assert.ok(reader.body().length === reader.size && reader.size <= reader.length);
          assert.doesNotMatch(Object.values(reader.error()).join(), /\p{Cc}/u);
        }
      } catch (error) {
        assert.equal(error.code, "EPROTO", error);
      }
    }),
    { ...SEEDED, numRuns: 3000 },
  );
});

test("frames read back from a stream that is cut anywhere, and short ones whole", () => {
  const sizes = fc.array(fc.oneof(fc.nat(3), fc.nat(1100), fc.nat(9000)), { minLength: 1 });
  const cuts = fc.array(fc.oneof(fc.integer({ min: 1, max: 20 }), fc.integer({ min: 1, max: 5000 })), {
    minLength: 1,
  });
  fc.assert(
    fc.property(sizes, cuts, (sizes, cuts) => {
      const bodies = sizes.map(noise), reader = new StreamReader(), pieces = [];
      const bytes = bytesOf(
        bodies.map((body, id) => id % 2 ? callFrame(id, "name", body) : piece(format.REPLY, id, body)),
      );
      for (let at = 0, i = 0; at < bytes.length; i++) {
        const chunk = Buffer.from(bytes.subarray(at, at += cuts[i % cuts.length]));
        for (reader.feed(chunk); reader.next();) {
          const { id, type, size, length } = reader, isFirst = id === pieces.length;
          assert.deepEqual(
            [type, reader.name(), length],
            [
              isFirst ? id % 2 ? format.CALL : format.REPLY : format.DATA,
              isFirst && id % 2 ? "name" : "",
              sizes[id],
            ],
          );
          assert.ok(size >= (isFirst ? Math.min(length, 1000) : 1));
          (pieces[id] ??= []).push(reader.copy());
        }
        chunk.fill(0);
      }
      bodies.forEach((body, id) => assertSameBytes(Buffer.concat(pieces[id]), body));
    }),
    SEEDED,
  );
});

test("in any order of events no message lacks a buffer, all get through, and the ends fall silent", () => {
  const steps = fc.array(fc.tuple(fc.nat(1), fc.boolean()), { size: "large" });
  fc.assert(
    fc.property(fc.tuple(fc.nat(60), fc.nat(60)), steps, (counts, schedule) => {
      const ends = ["client", "server"].map((role, i) => ({
        credits: new Credits(role),
        left: counts[i],
        inbox: [],
      }));
      function send(i) {
        const end = ends[i], frames = end.left > 0 && end.credits.maySend;
        if (!frames && !end.credits.mustReturn) return false;
        if (frames) end.left--;
        assert.ok(ends[1 - i].inbox.push(end.credits.spend()) <= RECEIVES, "a message found no buffer");
        return true;
      }
      const receive = (i) =>
        ends[i].inbox.length > 0 && (ends[i].credits.receive(ends[i].inbox.shift()), true);
      assert.equal(send(1), false, "the server spoke first");
      for (const [i, sends] of schedule) sends ? send(i) : receive(i);
      for (let left = 2000; send(0) || send(1) || receive(0) || receive(1);) {
        assert.ok(left-- > 0, "credits go round for ever");
      }
      assert.deepEqual(ends.map(({ left }) => left), [0, 0]);
    }),
    SEEDED,
  );
});

test("a peer cannot invent credits, or send without one", () => {
  assert.throws(() => new Credits("server").receive(RECEIVES + 1), { code: "EPROTO" });
  const credits = new Credits("server");
  for (let i = 0; i < RECEIVES; i++) credits.receive(0);
  assert.throws(() => credits.receive(0), { code: "EPROTO" });
});

test("both ends probe an idle peer by default", () => {
  const ends = [serverSettings({ port: 0 }), clientSettings({ hostname: "localhost", port: 1 })];
  assert.deepEqual(ends.map(({ keepAlive }) => keepAlive), [5000, 5000]);
});

test("calls start within the limits, and none waits for a client that never finishes", () => {
  const limits = { maxCalls: 6, maxBytes: 25, maxBytesPerClient: 10 }, CALLS_PER_CLIENT = 4;
  const steps = fc.record({
    kind: fc.constantFrom("call", "call", "reply", "end"),
    client: fc.nat(3),
    size: fc.oneof(fc.constant(0), fc.nat(10)),
  });
  fc.assert(
    fc.property(fc.array(steps, { size: "large" }), (schedule) => {
      const admission = new Admission(limits),
        sum = (calls) => calls.reduce((total, { bytes }) => total + bytes, 0);
      const running = ({ calls }) => calls.filter(({ admitted }) => admitted);
      const clients = Array.from({ length: 4 }, (_, i) => ({
        calls: [],
        account: new Account((call) => {
          assert.ok(!call.started && clients[i].calls.includes(call));
          call.started = true;
          assert.ok(clients.flatMap(running).length <= limits.maxCalls);
          // A long call does not wait for the short ones that have passed it.
          const held = (client) => sum(running(client).filter(({ passing }) => call.bytes === 0 || !passing));
          assert.ok(held(clients[i]) <= limits.maxBytesPerClient);
          assert.ok(clients.reduce((total, each) => total + Math.min(10, held(each)), 0) <= limits.maxBytes);
        }),
      }));
      const end = ({ account, calls }, call) =>
        admission.leave(account, calls.splice(calls.indexOf(call), 1)[0]);
      function finish(some) {
        for (let client; (client = some.find((each) => running(each).length > 0));) {
          end(client, running(client)[0]);
        }
        assert.deepEqual(
          some.flatMap(({ calls }) => calls),
          [],
        );
      }
      for (const { kind, client: index, size } of schedule) {
        const client = clients[index], { account, calls } = client, call = calls[size % calls.length];
        if (kind === "call" && calls.length < CALLS_PER_CLIENT) {
          calls.push({ bytes: size, admitted: false });
          admission.enter(account, calls.at(-1));
        } else if (kind === "reply" && call?.admitted) admission.resize(account, call, 3 * size);
        else if (kind === "end" && call !== undefined) end(client, call);
      }
      finish(clients.slice(1));
      finish(clients);
      assert.deepEqual([admission.calls, admission.bytes], [0, 0]);
    }),
    SEEDED,
  );
});

test("limits that are left out follow those that are given", () => {
  function limits(options) {
    const settings = serverSettings({ port: 0, ...options });
    const sizes = [settings.maxMessageSize, settings.maxBytesPerClient, settings.maxBytes];
    return [settings.maxCallsPerClient, settings.maxCalls, ...sizes.map((size) => size / MIB)];
  }
  assert.deepEqual(limits({}), [256, 4096, 256, 512, 2048]);
  assert.deepEqual(limits({ maxCalls: 8, maxBytes: 64 * MIB }), [2, 8, 16, 16, 64]);
  assert.deepEqual(limits({ maxCallsPerClient: 2000, maxMessageSize: 1024 * MIB }), [
    2000,
    8000,
    1024,
    2048,
    8192,
  ]);
  assert.throws(() => limits({ maxMessageSize: 2 * MIB, maxBytesPerClient: MIB }), RangeError);
  assert.throws(() => limits({ maxCalls: "8" }), TypeError);
});
