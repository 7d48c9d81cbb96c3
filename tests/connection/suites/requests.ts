// Lists, parts of regions, long transfers and the members that protocols stand on. Any pair of connections will do.

import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isReadable } from "../../../ffi/verbs/data-path.ts";
import { reasonOf, receiveBytes } from "../../support/connections.ts";
import { needs, notInGuests } from "../../support/environment.ts";
import { until } from "../../support/process.ts";
import { assertSameBytes, pattern } from "../../support/sockets.ts";
import { rangeError, typeError } from "../../support/verbs.ts";

const MIB = 2 ** 20;

/** Views of `whole`, cut at these lengths. Those that `registered` picks are in a region of their own. */
function cutUp(pd, whole, lengths, registered) {
  let at = 0;
  return lengths.map((length, i) => {
    const view = registered(i) ? pd.allocate(length + 3).view(3, length) : new Uint8Array(length);
    view.set(whole.subarray(at, at += length));
    return view;
  });
}

export function declareRequestTests(open) {
  for (
    const [way, payload] of Object.entries({
      view: (bytes) => bytes,
      list: (bytes) => [bytes.subarray(0, 9), bytes.subarray(9)],
    })
  ) {
    test(
      `a message that is closed while it is being sent as a ${way} keeps its bytes`,
      needs("retries", notInGuests),
      async () => {
        const receives = { count: 4, size: 500 };
        using pair = await open({ receives }, { receives });
        using other = await open({ receives }, { receives });
        // An echo uses the buffer in place, and a relay into another domain copies it when there is room.
        for (const [out, reader] of [[pair.b, pair.a], [other.a, other.b]]) {
          const sent = Array.from({ length: 200 }, (_, i) => pair.a.send(pattern(500, i)));
          const relayed = (async () => {
            for (let i = 0; i < 200; i++) {
              using message = await pair.b.receive();
              sent.push(out.send(payload(message.bytes)));
            }
          })();
          await sleep(20);
          for (let i = 0; i < 200; i++) assertSameBytes(await receiveBytes(reader), pattern(500, i));
          await Promise.all([relayed, ...sent]);
        }
      },
    );
  }

  test(
    "a read fills a buffer that has grown meanwhile, and rejects if it has shrunk or gone",
    notInGuests,
    async () => {
      using pair = await open({ copyPoolSize: 4096 });
      const { a, memory, remote } = pair;
      const changes = [
        (buffer) => buffer.resize(buffer.byteLength + 1),
        (buffer) => buffer.resize(1),
        (buffer) => buffer.transfer(),
      ];
      const outcomes = new Set();
      for (const length of [1000, 20_000]) {
        memory.bytes.set(pattern(length));
        for (let round = 0; round < 36; round++) {
          const buffer = new ArrayBuffer(length, { maxByteLength: 2 * length }),
            view = new Uint8Array(buffer);
          let early = false;
          const read = a.read(view, remote).then(
            () => early = true,
            (error) => assert.ok(error instanceof TypeError),
          );
          for (let ticks = round / 3 | 0; ticks > 0; ticks--) await null;
          // The promise resolves a tick before `early` says so, but then the bytes are there.
          const filled = early ||
            (view[length - 1] === memory.bytes[length - 1] && view[length - 2] === memory.bytes[length - 2]);
          changes[round % 3](buffer);
          if (await read && !filled) assertSameBytes(view.subarray(0, length), pattern(length));
          outcomes.add(await read);
        }
      }
      assert.deepEqual([outcomes.size, a.isOpen], [2, true]);
    },
  );

  test("a list of views goes out as one message or one run of bytes, whatever the card can gather", async () => {
    using pair = await open({ copyPoolSize: 2048 });
    const { a, b, memory, remote } = pair;
    const shapes = [[], [0], [5, 0, 70], [1, 2, 3, 4], [900, 1, 1500, 7, 7, 7, 3000, 64, 1]];
    for (const registered of [() => true, () => false, (i) => i % 3 === 1]) {
      for (const [seed, lengths] of shapes.entries()) {
        const whole = pattern(lengths.reduce((sum, length) => sum + length, 0), seed);
        const views = cutUp(a.pd, whole, lengths, registered);
        memory.bytes.fill(0, 0, 8192);
        await Promise.all([a.write(views, remote.slice(1)), a.send(views)]);
        assertSameBytes(await receiveBytes(b), whole);
        assertSameBytes(memory.view(0, whole.length + 2), Uint8Array.of(0, ...whole, 0));
      }
    }
    await assert.rejects(a.send([pattern(1), "text"]), typeError(/TextEncoder/));
    await assert.rejects(a.read([pattern(1)], remote), typeError(/an Array/));
    await assert.rejects(a.write([pattern(8), pattern(8)], remote.slice(0, 15)), rangeError(/do not fit/));
  });

  test("sendAt, writeAt and readAt move a part of a region, and check both ends of it", async () => {
    using pair = await open();
    const { a, b, memory, remote } = pair, local = a.pd.allocate(300);
    local.bytes.set(pattern(100));
    await a.writeAt(local, 10, 90, remote, 1000);
    await a.readAt(local, 200, 90, remote, 1000);
    await a.sendAt(local, 200, 90);
    for (const bytes of [memory.view(1000, 90), await receiveBytes(b)]) {
      assertSameBytes(bytes, pattern(90, 10));
    }
    for (
      const [offset, length, to] of [[211, 90, 0], [-1, 1, 0], [0.5, 1, 0], [0, 2, remote.length - 1], [
        0,
        1,
        NaN,
      ]]
    ) {
      await assert.rejects(a.writeAt(local, offset, length, remote, to), RangeError);
    }
    await assert.rejects(a.sendAt(memory, 0, 1), typeError(/another protection domain/));
    await assert.rejects(a.sendAt(local.bytes, 0, 1), typeError(/MemoryRegion/));
    await assert.rejects(
      a.readAt(a.pd.allocate(8, { localWrite: false }), 0, 8, remote, 0),
      typeError(/localWrite/),
    );
    local.close();
    await assert.rejects(a.sendAt(local, 0, 1), typeError(/closed/));
  });

  test(
    "an abort stops a long transfer between two pieces, and the connection goes on",
    notInGuests,
    async () => {
      using pair = await open();
      const { a, b } = pair,
        length = 32 * MIB,
        far = b.pd.allocate(length, { remoteRead: true, remoteWrite: true });
      for (const bytes of [a.pd.allocate(length).bytes, new Uint8Array(length)]) {
        for (const [kind, from, to] of [["write", bytes, far.bytes], ["read", far.bytes, bytes]]) {
          from.fill(1);
          to.fill(0);
          // Of the same kind, since on Soft-RoCE a read would wait behind a write.
          const begun = a[kind](bytes.subarray(0, 1), far.remote),
            controller = new AbortController(),
            stopped = reasonOf(a[kind](bytes, far.remote, controller));
          const behind = a.send(pattern(5));
          await begun;
          controller.abort("enough");
          assert.equal(await stopped, "enough");
          const reached = to.indexOf(0);
          await behind;
          assertSameBytes(await receiveBytes(b), pattern(5));
          assert.ok(
            reached > 1 && to.indexOf(1, reached) < 0,
            `${kind} stopped at ${reached}, and then went on`,
          );
        }
      }
    },
  );

  test(
    "poll leaves the rest of a long transfer for later, however fast the card is",
    notInGuests,
    async () => {
      using pair = await open();
      const { a, b } = pair, far = b.pd.allocate(16 * MIB, { remoteWrite: true });
      const controller = new AbortController();
      const stopped = reasonOf(a.write(a.pd.allocate(far.length).bytes.fill(1), far.remote, controller));
      a.poll();
      controller.abort("enough");
      assert.equal(await stopped, "enough");
      assert.deepEqual([far.bytes[0], far.bytes.at(-1)], [1, 0]);
    },
  );

  test("a request that fails on its way takes those behind it along, and none of them arrives", async () => {
    using pair = await open();
    const { a, b, remote } = pair, moved = pattern(16), own = a.pd.allocate(4).bytes;
    const [before, failed, behind] = [
      a.send(pattern(3)),
      reasonOf(a.write(moved, remote)),
      reasonOf(a.send(own)),
    ];
    moved.buffer.transfer();
    await before;
    assert.deepEqual([(await behind).code, (await behind).cause], ["ECANCELED", await failed]);
    await a.send(pattern(9));
    for (const length of [3, 9]) assertSameBytes(await receiveBytes(b), pattern(length));
  });

  test(
    "any number of waits share one listener on their signal, and leave none",
    needs("retries", notInGuests),
    async () => {
      using pair = await open({ sendDepth: 1 }, { receives: { count: 0 } });
      const controller = new AbortController(), { signal } = controller;
      pair.a.send(pattern(1)).catch(() => {});
      const waits = Array.from(
        { length: 1000 },
        (_, i) => i % 2 ? pair.a.receive({ signal }) : pair.a.send(pattern(1), { signal }),
      );
      await sleep(5);
      assert.equal(getEventListeners(signal, "abort").length, 1);
      controller.abort("stop");
      assert.deepEqual(new Set(await Promise.all(waits.map(reasonOf))), new Set(["stop"]));
      assert.deepEqual([getEventListeners(signal, "abort").length, pair.a.queued], [0, 0]);
    },
  );

  test("onMessage gets what has arrived and what comes, and its throw fails the connection", async () => {
    using pair = await open();
    const { a, b } = pair, seen = [];
    await a.send(pattern(1));
    b.poll();
    b.onMessage((message) => {
      using _ = message;
      if (message.length === 3) throw new Error("three");
      seen.push(message.bytes.slice());
    });
    assert.deepEqual([seen, b.isOpen, b.closeInfo], [[pattern(1)], true, undefined]);
    await a.send(pattern(2));
    a.send(pattern(3)).catch(() => {});
    const { error } = await b.closed;
    assert.deepEqual([seen, error.cause.message], [[pattern(1), pattern(2)], "three"]);
    assert.deepEqual([b.isOpen, b.closeInfo], [false, { error }]);
  });

  test("a handler may close its connection with more messages behind", notInGuests, async () => {
    using pair = await open();
    const seen = [];
    pair.b.onMessage(({ bytes }) => seen.push(bytes[0]) && pair.b.close());
    for (let i = 0; i < 5; i++) pair.a.send(Uint8Array.of(i)).catch(() => {});
    assert.deepEqual([await pair.b.closed, seen], [{}, [0]]);
  });

  test("fail ends a connection with its reason, and keeps its memory", notInGuests, async () => {
    using pair = await open();
    const { b, memory } = pair, waiting = reasonOf(b.receive());
    memory.bytes[0] = 7;
    b.fail(new Error("bad frame"));
    assert.deepEqual([(await waiting).message, memory.bytes[0]], ["bad frame", 7]);
    assert.equal((await reasonOf(b.send(pattern(1)))).cause, b.closeInfo.error);
  });

  test(
    "after poll, a message makes completionFd readable, and the next poll delivers it",
    notInGuests,
    async () => {
      using pair = await open({}, { ownQueue: true });
      const { a, b } = pair, seen = [];
      b.onMessage(({ bytes }) => seen.push(bytes));
      b.poll();
      assert.equal(isReadable(b.completionFd), false);
      const sent = a.send(pattern(4));
      // The event loop must not run, or it would take the event first.
      for (const end = Date.now() + 10_000; !isReadable(b.completionFd);) {
        assert.ok(
          Date.now() < (a.poll(), end),
        );
      }
      b.poll();
      assert.deepEqual(seen, [pattern(4)]);
      await sent;
    },
  );

  test("setKeepAlive finds that the peer's queue pair has gone", needs("retries", notInGuests), async () => {
    using pair = await open({ ackTimeout: 10 }, { ownQueue: true });
    pair.b.detach().modify({ state: "error" });
    await sleep(50);
    assert.ok(pair.a.isOpen);
    pair.a.setKeepAlive(5);
    await until(() => !pair.a.isOpen, "the probe");
    assert.match((await pair.a.closed).error.message, /keep-alive probe/);
  });
}
