import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import fc from "fast-check";
import { ReceiveBuffer, SendBuffer } from "../../protocols/rsockets/buffers.ts";
import * as format from "../../protocols/rsockets/format.ts";
import { StreamMachine } from "../../protocols/rsockets/machine.ts";
import { RemoteRegion } from "../../verbs/memory/remote-region.ts";
import { assertSameBytes, pattern } from "../support/sockets.ts";

const { CONTROL, CREDIT, DATA, IOMAP, SKIP, toWord } = format;
const BASE = 0xffff_0000_fffff000n;

/** One end with a model of its card, in which placing, notifying and completing are separate steps. */
class End {
  requests = [];
  notices = [];
  completions = 0;
  chunks = [];
  written = 0;

  regions = new Map();
  keys = 0x8000_0001;
  time = 0;
  /** Whether the budget has memory to give. */
  granting = true;

  /** Its buffers may grow to `limit`. */
  constructor(
    { half = 64, sendBuffer = 64, credits = 4, bigEndian = false, length = 0, limit = 0, skips = true } = {},
  ) {
    const growth = limit === 0 ? undefined : {
      limit: () => limit,
      now: () => this.time,
      allocate: (length) => this.granting ? this.allocate(length) : undefined,
    };
    this.data = pattern(length, half);
    this.buffers = {
      incoming: new ReceiveBuffer([this.allocate(half), this.allocate(half)], growth),
      outgoing: new SendBuffer(this.allocate(sendBuffer), growth),
      table: this.allocate(32),
      offers: this.allocate(32),
    };
    this.least = this.locked;
    const window = this.buffers.incoming.offer();
    this.own = { bigEndian, skips, credits, table: this.buffers.table.region.remote, window };
  }

  get locked() {
    return [...this.regions.values()].reduce((sum, { length }) => sum + length, 0);
  }

  allocate(length) {
    const remote = new RemoteRegion({ address: BASE, rkey: this.keys++, length });
    const bytes = new Uint8Array(length);
    this.regions.set(remote.rkey, bytes);
    return { region: { remote, close: () => assert.ok(this.regions.delete(remote.rkey)) }, offset: 0, bytes };
  }

  connect(other, iwarp = false) {
    const wire = {
      write: ({ bytes }, from, length, remote, to, word) =>
        this.requests.push({ bytes: bytes.subarray(from, from + length), remote: remote.slice(to), word }),
      send: (bytes) => this.requests.push({ bytes }),
      onLoad: () => this.loaded = true,
    };
    const peer = format.decodePrivateData(format.encodePrivateData(other.own));
    Object.assign(this, { other, iwarp });
    return this.machine = new StreamMachine({ buffers: this.buffers, own: this.own, peer, wire, iwarp });
  }

  /** Takes the bytes only now, as a card would. */
  place() {
    if (this.requests.length === 0) return false;
    const { bytes, remote, word } = this.requests.shift(), { other } = this;
    assert.equal(this.iwarp, remote === undefined || word === undefined);
    if (remote === undefined) other.notices.push(bytes.slice());
    else {
      assert.ok(bytes.length <= remote.length);
      other.regions.get(remote.rkey).set(bytes, Number(remote.address - BASE));
      if (word !== undefined) other.notices.push(word);
    }
    return ++this.completions > 0;
  }

  notice() {
    const notice = this.notices.shift();
    if (notice !== undefined) this.machine[this.iwarp ? "notifyBySend" : "notify"](notice);
    return notice !== undefined;
  }

  complete() {
    if (this.completions === 0) return false;
    this.completions--;
    this.machine.completed();
    return true;
  }

  write(size) {
    const count = this.machine.put(this.data.subarray(0, this.written + size), this.written);
    this.written += count;
    if (this.written === this.data.length && !this.staysOpen) this.machine.endWriting();
    return count > 0;
  }

  /** Keeps the bytes in place, as a loan does, until `free`. */
  read(size) {
    if (this.machine.incoming.unread === 0) return false;
    (this.lent ??= []).push(this.machine.incoming.take(size));
    return true;
  }

  free() {
    const lent = this.lent?.splice(0) ?? [];
    for (const bytes of lent) this.chunks.push(bytes.slice());
    this.machine.incoming.free(this.machine.incoming.taken);
    return lent.length > 0;
  }

  /** As the quiet timer does, which runs only after a load. */
  shrink() {
    const before = this.requests.length;
    if (this.loaded) this.loaded = !this.machine.shrink();
    return this.requests.length > before;
  }

  wait(size) {
    this.time += size ** 2 / 10;
  }

  budget(size) {
    this.granting = size % 3 > 0;
  }

  flush() {
    const before = this.requests.length;
    this.machine.flush();
    return this.requests.length > before;
  }
}

const STEPS = ["write", "flush", "place", "notice", "complete", "read", "free"];

function settle(ends, size, steps = STEPS) {
  while (ends.flatMap((end) => steps.map((step) => end[step](size))).includes(true));
}

const side = fc.record({
  half: fc.integer({ min: 1, max: 200 }),
  sendBuffer: fc.integer({ min: 1, max: 300 }),
  credits: fc.integer({ min: 1, max: 12 }),
  bigEndian: fc.boolean(),
  length: fc.integer({ min: 0, max: 1500 }),
  limit: fc.constantFrom(0, 100, 1000, 5000),
  skips: fc.boolean(),
});
const step = fc.constantFrom(...STEPS, ...STEPS, "shrink", "wait", "budget");
const moves = fc.array(fc.tuple(fc.nat(1), step, fc.integer({ min: 1, max: 150 })), {
  maxLength: 600,
  size: "max",
});

for (const iwarp of [false, true]) {
  test(`every byte arrives once and in order under any interleaving, with words as ${iwarp ? "sends" : "immediates"}`, () => {
    fc.assert(
      fc.property(side, side, moves, fc.integer({ min: 1, max: 400 }), (a, b, moves, size) => {
        const ends = [new End(a), new End(b)];
        ends.forEach((end, i) => end.connect(ends[1 - i], iwarp));
        for (const [who, step, size] of moves) ends[who][step](size);
        settle(ends, size);
        for (const end of ends) {
          assertSameBytes(Buffer.concat(end.chunks), end.other.data);
          assert.ok(
            end.machine.peerEnded && end.machine.endDelivered && end.machine.outgoing.undelivered === 0,
          );
          end.shrink();
          assert.equal(end.locked, end.least);
        }
      }),
      { seed: 5, numRuns: 150 },
    );
  });
}

test("two ends that have gone quiet are back at their least memory, whatever came before", () => {
  fc.assert(
    fc.property(side, side, moves, fc.integer({ min: 1, max: 400 }), (a, b, moves, size) => {
      const ends = [a, b].map((options) =>
        Object.assign(new End({ ...options, skips: true }), { staysOpen: true })
      );
      ends.forEach((end, i) => end.connect(ends[1 - i]));
      for (const [who, step, size] of moves) ends[who][step](size);
      settle(ends, size);
      for (const end of ends) end.time += 1000;
      settle(ends, size, [...STEPS, "shrink"]);
      for (const end of ends) {
        assertSameBytes(Buffer.concat(end.chunks), end.other.data);
        // The peer keeps a window of the least length, even if that is not one of the first two.
        assert.ok(end.locked <= end.least + 2 * end.own.window.length);
      }
    }),
    { seed: 6, numRuns: 150 },
  );
});

/** A writer with a small send buffer, and a reader whose windows may grow. */
function growing(options) {
  const writer = Object.assign(new End({ sendBuffer: 16, length: 20_000 }), { staysOpen: true });
  const reader = new End({ limit: 2048, ...options });
  writer.connect(reader);
  reader.connect(writer);
  return [writer, reader];
}

test("windows grow while they fill quickly, and without a word from the writer shrink once they do not", () => {
  const ends = growing({ skips: false });
  const [writer, reader] = ends;
  settle(ends, 16, [...STEPS, "shrink"]);
  assert.equal(reader.locked, reader.least + 2048);
  writer.data = pattern(30_000, 64);
  settle(ends, 100, [...STEPS, "wait"]);
  assert.equal(reader.locked, reader.least);
  assertSameBytes(Buffer.concat(reader.chunks), writer.data);
});

test("a reader that is behind takes up to its limit and one window more", () => {
  const ends = growing();
  settle(ends, 16, [...STEPS.filter((step) => step !== "read")]);
  const { unread } = ends[1].machine.incoming;
  assert.ok(unread >= 2048 && unread < 3072, `${unread} bytes are unread`);
});

test("a reader that stops holds the writer at one ring and one sendBuffer", () => {
  const writer = new End({ sendBuffer: 100, length: 5000 }), reader = new End({ half: 128 });
  writer.connect(reader);
  reader.connect(writer);
  settle([writer, reader], 7, STEPS.filter((step) => step !== "read"));
  assert.deepEqual([writer.written, reader.machine.incoming.unread], [356, 256]);
});

test("the message counters wrap at 16 bits", () => {
  const writer = new End({ length: 70_000 }), reader = new End({ half: 5000, credits: 384 });
  writer.connect(reader);
  reader.connect(writer);
  settle([writer, reader], 1);
  assertSameBytes(Buffer.concat(reader.chunks), writer.data);
});

test("no write is longer than 64 KiB", () => {
  const writer = new End({ sendBuffer: 200_000, length: 200_001 });
  writer.connect(new End({ half: 300_000 }));
  writer.write(150_000);
  writer.flush();
  assert.deepEqual(writer.requests.map(({ word }) => word), [65_536, 65_536, 18_928, toWord(CREDIT, 4)]);
});

test("a word that breaks the protocol is an error that names the fault", () => {
  for (
    const [words, message] of [
      [[toWord(DATA, 65)], /65 bytes where its window had room for 64/],
      [[toWord(DATA, 64), toWord(DATA, 1)], /room for 0/],
      [[toWord(DATA, 0)], /0 bytes/],
      [[1, 1, 1, 1, 1], /more than the 4 messages/],
      [[toWord(CREDIT, 5)], /credit for 5 messages/],
      [[toWord(IOMAP, 1), toWord(CONTROL, 2), 1], /after the end/],
      [[toWord(CONTROL, SKIP), toWord(CONTROL, SKIP)], /window that it did not have/],
      [[toWord(3, 0)], /unknown operation 3/],
    ]
  ) {
    const machine = new End().connect(new End());
    for (const word of words.slice(0, -1)) machine.notify(word);
    assert.throws(() => machine.notify(words.at(-1)), { code: "EPROTO", message });
  }
  const end = new End(), machine = end.connect(new End());
  assert.throws(() => machine.notifyBySend(new Uint8Array(3)), { code: "EPROTO" });
  end.buffers.table.bytes.fill(255);
  assert.throws(() => machine.notify(toWord(CREDIT, 4)), { code: "EPROTO", message: /window of 4294967295/ });
});

test("the greeting has librdmacm's layout", () => {
  const greeting = {
    bigEndian: false,
    skips: false,
    credits: 384,
    table: new RemoteRegion({ address: 0x0102030405060708n, rkey: 0x090a0b0c, length: 32 }),
    window: new RemoteRegion({ address: 0x1112131415161718n, rkey: 0x991a1b1c, length: 65_536 }),
  };
  const hex = "0100018000000000" + "0102030405060708090a0b0c00000002" + "1112131415161718991a1b1c00010000";
  assert.equal(Buffer.from(format.encodePrivateData(greeting)).toString("hex"), hex);
  assert.deepEqual(format.decodePrivateData(Buffer.from(hex.padEnd(112, "0"), "hex")), greeting);
});

test("a damaged greeting is read or is a protocol error", () => {
  const damage = fc.array(fc.tuple(fc.nat(39), fc.nat(8), fc.constantFrom(0, 1, 128, 255)));
  fc.assert(
    fc.property(damage, fc.integer({ min: 36, max: 60 }), (edits, length) => {
      const bytes = format.encodePrivateData(new End().own);
      for (const [at, count, value] of edits) bytes.fill(value, at, at + count);
      try {
        assert.ok(format.decodePrivateData(bytes.subarray(0, length)).window.length <= format.MAX_WINDOW);
      } catch (error) {
        assert.equal(error.code, "EPROTO");
      }
    }),
    { seed: 5, numRuns: 500 },
  );
});

test("the end of a direction is posted only once the peer's card has confirmed all of its data", () => {
  const a = new End(), b = new End(), machine = a.connect(b);
  b.connect(a);
  machine.put(pattern(10, 1), 0);
  machine.endWriting();
  machine.flush();
  while (a.place());
  machine.flush();
  assert.equal(machine.endPosted, false);
  while (a.complete());
  machine.flush();
  assert.equal(machine.endPosted, true);
});
