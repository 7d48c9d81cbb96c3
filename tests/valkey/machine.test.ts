import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import fc from "fast-check";
import { decodeControl, encodeControl, MAX_BUFFER_LENGTH } from "../../protocols/valkey/format.ts";
import { MAX_WRITE, ValkeyMachine, WINDOW } from "../../protocols/valkey/machine.ts";
import { RemoteRegion } from "../../verbs/mod.ts";
import { assertSameBytes, pattern } from "../support/sockets.ts";

const EPROTO = { name: "RdmaError", code: "EPROTO" };
const region = (length, rkey = 7) => new RemoteRegion({ address: 0x1000n, rkey, length });
const announcement = (length, rkey?) => encodeControl({ type: "buffer", buffer: region(length, rkey) });

/** A machine and a model of `src/rdma.c` that echoes. Nothing moves until it is told to. */
function link(ourLength, theirLength) {
  const ours = new Uint8Array(ourLength), completions = [], travelling = [], replies = [];
  const server = { key: 1, filled: 0, seen: 0, room: 0, backlog: Buffer.alloc(0) };
  let written = 0, busy = false;
  function arrive(completion) {
    assert.ok(completions.push(completion) <= WINDOW + 8, "the server's receives were overrun");
  }
  const machine = new ValkeyMachine(region(ourLength), {
    send: (bytes) => arrive({ control: decodeControl(bytes) }),
    write(bytes, remote, last) {
      assert.ok(bytes.length > 0 && bytes.length <= MAX_WRITE);
      assert.deepEqual([remote.address, remote.rkey], [0x1000n + BigInt(server.filled), server.key]);
      assert.ok((server.filled += bytes.length) <= theirLength, "the server's buffer was overrun");
      busy &&= !last;
      arrive({ bytes });
    },
  });
  travelling.push(() => machine.onControl(announcement(theirLength, server.key)));

  function handle({ control, bytes }) {
    if (control?.type === "features") travelling.push(() => machine.onControl(encodeControl(control)));
    if (control?.type === "buffer") {
      assert.deepEqual([server.room, control.buffer.length], [0, ourLength]);
      server.room = ourLength;
    }
    if (bytes === undefined) return;
    server.backlog = Buffer.concat([server.backlog, bytes]);
    if ((server.seen += bytes.length) < theirLength) return;
    server.seen = server.filled = 0;
    const next = announcement(theirLength, ++server.key);
    travelling.push(() => machine.onControl(next));
  }
  // Each says whether it did anything.
  const moves = {
    write(length) {
      if (busy) return false;
      busy = true;
      machine.write(pattern(length, written));
      written += length;
      return true;
    },
    serve: (count) => completions.splice(0, count).map(handle).length > 0,
    reply(most) {
      const bytes = server.backlog.subarray(0, Math.min(most, server.room));
      if (bytes.length === 0) return false;
      ours.set(bytes, ourLength - server.room);
      server.room -= bytes.length;
      server.backlog = server.backlog.subarray(bytes.length);
      return travelling.push(() => machine.onData(bytes.length)) > 0;
    },
    deliver: (count) => travelling.splice(0, count).map((deliver) => deliver()).length > 0,
    take() {
      const bytes = machine.take(ours);
      return bytes !== undefined && replies.push(bytes) > 0;
    },
    flood(count) {
      while (count-- > 0 && moves.write(1));
    },
    keepalive: () => travelling.push(() => machine.onControl(encodeControl({ type: "keepalive" }))),
    probe: () => machine.confirmed || completions.length > 0 || machine.probe(),
  };
  function settle() {
    while ([moves.serve, moves.reply, moves.deliver, moves.take].filter((move) => move(Infinity)).length > 0);
  }
  function finish() {
    settle();
    machine.probe();
    settle();
    assert.ok(machine.confirmed && !busy);
    assertSameBytes(Buffer.concat(replies), pattern(written));
  }
  return { machine, moves, completions, settle, finish };
}

test("every byte comes back in order and nothing is overrun, whatever the sizes and the timing", () => {
  const length = fc.oneof(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 5000 }));
  const name = fc.constantFrom("write", "flood", "serve", "reply", "deliver", "take", "keepalive", "probe");
  const moves = fc.array(fc.tuple(name, fc.integer({ min: 1, max: 600 })), { maxLength: 60, size: "max" });
  fc.assert(
    fc.property(length, length, moves, (ourLength, theirLength, moves) => {
      const ends = link(ourLength, theirLength);
      for (const [name, count] of moves) ends.moves[name](count);
      ends.finish();
    }),
    { seed: 14, numRuns: 300 },
  );
});

test("a stalled server gets one window of writes, and the rest when it wakes", () => {
  const { moves, completions, settle, finish } = link(4096, 2 ** 20);
  settle();
  moves.flood(5000);
  assert.equal(completions.filter(({ bytes }) => bytes).length, WINDOW);
  finish();
});

test("a long write is cut at the longest piece and at the end of the server's buffer", () => {
  const { moves, completions, settle, finish } = link(2 ** 17, 100_000);
  settle();
  moves.write(350_000);
  assert.deepEqual(completions.map(({ bytes }) => bytes.length), [MAX_WRITE, 100_000 - MAX_WRITE]);
  finish();
});

test("probes still match after their 16 bits wrap", () => {
  const { moves, settle, finish } = link(4096, 4096);
  for (let round = 0; round < 350; round++) {
    settle();
    moves.flood(200);
  }
  finish();
});

test("control messages have the server's layout", () => {
  const buffer = new RemoteRegion({ address: 0x0102030405060708n, rkey: 0xa1b2c3d4, length: 0x100000 });
  for (
    const [control, hex] of [
      [{ type: "buffer", buffer }, `0003${"00".repeat(14)}010203040506070800100000a1b2c3d4`],
      [{ type: "features", selector: 0x1234 }, `00001234${"00".repeat(28)}`],
      [{ type: "keepalive" }, `0002${"00".repeat(30)}`],
    ]
  ) {
    assert.equal(Buffer.from(encodeControl(control)).toString("hex"), hex);
    assert.deepEqual(decodeControl(Buffer.from(hex, "hex")), control);
  }
});

test("any bytes decode to a message within the limits, or give EPROTO", () => {
  const plausible = fc.tuple(fc.nat(4), fc.uint8Array({ minLength: 30, maxLength: 30 }))
    .map(([opcode, rest]) => Uint8Array.of(0, opcode, ...rest));
  fc.assert(
    fc.property(fc.oneof(plausible, fc.uint8Array({ maxLength: 40, size: "max" })), (bytes) => {
      let control;
      try {
        control = decodeControl(bytes);
      } catch (error) {
        return assert.equal(error.code, "EPROTO");
      }
      assert.deepEqual(decodeControl(encodeControl(control)), control);
      if (control.buffer) assert.ok(control.buffer.length > 0 && control.buffer.length <= MAX_BUFFER_LENGTH);
    }),
    { seed: 14, numRuns: 2000 },
  );
});

test("whatever a server must not do gives EPROTO", () => {
  const answer = (selector) => encodeControl({ type: "features", selector });
  const faults = [
    [/buffer of 0 bytes/, (machine) => machine.onControl(announcement(0))],
    [/buffer of 1073741825 bytes/, (machine) => machine.onControl(announcement(MAX_BUFFER_LENGTH + 1))],
    [/beyond 64 bits/, (machine) => machine.onControl(announcement(2).fill(255, 16, 24))],
    [/before the last was full/, (machine) => machine.onControl(announcement(100))],
    [/opcode 1\b/, (machine) => machine.onControl(new Uint8Array(32).fill(1, 1, 2))],
    [/of 31 bytes/, (machine) => machine.onControl(new Uint8Array(31))],
    [/not asked/, (machine) => machine.onControl(answer(0))],
    [/not asked/, (machine) => (machine.write(pattern(1)), machine.probe(), machine.onControl(answer(2)))],
    [/4294967295 bytes where 64/, (machine) => machine.onData(2 ** 32 - 1)],
    [/1 bytes where 0/, (machine) => (machine.onData(64), machine.onData(1))],
  ];
  for (const [message, fault] of faults) {
    const { machine, settle } = link(64, 100);
    settle();
    assert.throws(() => fault(machine), { ...EPROTO, message });
  }
});

test("a write that misses the start of the buffer is an error, and not old bytes", () => {
  const ours = pattern(64);
  const machine = new ValkeyMachine(region(64), { send() {}, write() {} });
  machine.onData(64);
  assertSameBytes(machine.take(ours), pattern(64));
  ours.set(pattern(20, 64), 30);
  machine.onData(2);
  assert.equal(machine.take(ours), undefined);
  machine.onData(18);
  assert.throws(() => machine.take(ours), { ...EPROTO, message: /--io-threads 1/ });
});
