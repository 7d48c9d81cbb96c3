// What holds for every connection. It runs on wrapped queue pairs of the stand-in, and through the real
// connection manager.

import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { RemoteRegion } from "../../verbs/mod.ts";
import { declareRequestTests } from "../connection/suites/requests.ts";
import { isPending, reasonOf, receiveBytes } from "./connections.ts";
import { collectGarbage, needs, notInGuests, onIwarp } from "./environment.ts";
import { assertBytes, pattern, perform, rangeError, rdmaError, succeed, typeError } from "./verbs.ts";

const ONE_BUFFER = { receives: { count: 1, size: 64 } };

export function declareConnectionTests(open, { many }) {
  declareRequestTests(open);

  test("messages of every length up to the buffer's arrive whole, with their immediate data", async () => {
    using pair = await open();
    const { a, b } = pair,
      own = a.pd.allocate(8192),
      immediate = a.pd.device.capabilities.immediate ? 0xfedc_ba98 : undefined;
    for (const length of [0, 1, 64, 65, 1000, 8192]) {
      own.bytes.set(pattern(length, 1));
      await a.send(pattern(length, 2));
      await a.send(own.bytes.subarray(0, length), { immediate, copy: false });
      using first = await b.receive(), second = await b.receive();
      assert.deepEqual([first.kind, first.length, first.immediate], ["send", length, undefined]);
      assert.equal(second.immediate, immediate);
      assertBytes(first.bytes, pattern(length, 2));
      assertBytes(second.bytes, pattern(length, 1));
    }
    await b.send(new DataView(Uint8Array.of(1, 2, 3, 4).buffer, 1, 2));
    assertBytes(await receiveBytes(a), Uint8Array.of(2, 3));
  });

  test("writes and reads move exactly their bytes, in place or through a pool far smaller than they are", async () => {
    using pair = await open({ copyPoolSize: 16384 });
    const { a, memory, remote } = pair, length = 100_001;
    for (const [seed, bytes] of [new Uint8Array(length), a.pd.allocate(length).bytes].entries()) {
      bytes.set(pattern(length, seed));
      await a.write(bytes, remote.slice(3));
      assertBytes(memory.view(3, length), pattern(length, seed));
      assert.deepEqual([memory.bytes[2], memory.bytes[length + 3]], [0, 0]);
      await a.read(bytes.fill(0).subarray(1), remote.slice(4));
      assertBytes(bytes, pattern(length, seed).fill(0, 0, 1));
    }
  });

  test(
    "a write with immediate data is announced with its whole length, even if it was copied",
    needs("immediate data"),
    async () => {
      using pair = await open({ copyPoolSize: 4096 });
      for (const length of [0, 3000, 20_000]) {
        await pair.a.write(pattern(length, length), pair.remote, { immediate: 7 });
        using notice = await pair.b.receive();
        assert.deepEqual([notice.kind, notice.length, notice.immediate, notice.bytes.length], [
          "write",
          length,
          7,
          0,
        ]);
        assertBytes(pair.memory.view(0, length), pattern(length, length));
      }
    },
  );

  test("a message longer than the copy pool still goes out as one, in its turn", notInGuests, async () => {
    using pair = await open({ copyPoolSize: 256 });
    const lengths = [200, 5000, 6000, 10];
    await Promise.all(lengths.map((length) => pair.a.send(pattern(length, length))));
    for (const length of lengths) assertBytes(await receiveBytes(pair.b), pattern(length, length));
  });

  test("atomics give the value before, with all 64 bits", needs("atomics"), async () => {
    using pair = await open();
    const { a } = pair, word = pair.remote.slice(8), big = 2n ** 63n + 5n;
    assert.equal(await a.fetchAdd(word, big), 0n);
    assert.equal(await a.compareSwap(word, 1n, 9n), big);
    assert.equal(await a.compareSwap(word, big, 9n), big);
    const before = await Promise.all(Array.from({ length: 40 }, () => a.fetchAdd(word, 1n)));
    assert.deepEqual(before, before.map((_, i) => 9n + BigInt(i)));
    assert.equal(new BigUint64Array(pair.memory.buffer)[1], 49n);
  });

  test("a fence makes a request carry what an earlier read brought", async () => {
    using pair = await open();
    const { a, b, memory, remote } = pair;
    for (const [seed, bytes] of [new Uint8Array(32), a.pd.allocate(32).bytes].entries()) {
      memory.bytes.set(pattern(32, seed));
      await Promise.all([a.read(bytes, remote), a.send(bytes, { fence: true })]);
      assertBytes(await receiveBytes(b), pattern(32, seed));
    }
  });

  test(`${many} sends pass through a queue of 16 in call order`, async () => {
    using pair = await open({ sendDepth: 16 }, onIwarp ? { receives: { count: many, size: 4 } } : {});
    const sends = Array.from({ length: many }, (_, i) => pair.a.send(Uint32Array.of(i)));
    assert.equal(pair.a.queued, many);
    let next = 0;
    for await (using message of pair.b.messages()) {
      assert.equal(new Uint32Array(message.bytes.slice().buffer)[0], next);
      if (++next === many) break;
    }
    await Promise.all(sends);
    assert.equal(pair.a.queued, 0);
  });

  test(
    "among many like writes, a wrong key fails its own and the later ones, and all settle in order",
    needs("retries", notInGuests),
    async () => {
      using pair = await open();
      const { a, memory, remote } = pair, local = a.pd.allocate(64), order = [];
      const wrongKey = new RemoteRegion({ ...remote, rkey: (remote.rkey ^ 0xff00) >>> 0 });
      local.bytes.set(pattern(64));
      const writes = Array.from({ length: 20 }, (_, i) => {
        const target = (i === 12 ? wrongKey : remote).slice(64 * i);
        return a.write(local.view(0, i + 1), target, i === 19 ? {} : undefined);
      });
      const outcomes = await Promise.all(
        writes.map((write, i) => write.then(() => void order.push(i), (error) => order.push(i) && error)),
      );
      assert.deepEqual(order, writes.map((_, i) => i));
      assert.deepEqual(outcomes.slice(0, 12), Array(12).fill(undefined));
      for (let i = 0; i < 12; i++) assertBytes(memory.view(64 * i, i + 1), pattern(64).subarray(0, i + 1));
      assert.match(outcomes[12].message, /^A write of 13 bytes/);
      for (const later of outcomes.slice(13)) assert.equal(later.cause, outcomes[12]);
    },
  );

  test(
    "a message keeps its bytes for a slow consumer, and its disposal lets the next one in",
    needs("retries", notInGuests),
    async () => {
      using pair = await open({}, ONE_BUFFER);
      await pair.a.send(pattern(64, 1));
      const held = await pair.b.receive(), second = pair.a.send(pattern(64, 2));
      await sleep(50);
      assert.ok(await isPending(second));
      assertBytes(held.bytes, pattern(64, 1));
      held.close();
      held.close();
      assert.throws(() => held.bytes, typeError(/closed/));
      await second;
      assertBytes(await receiveBytes(pair.b), pattern(64, 2));
    },
  );

  test("an aborted receive rejects with the reason and loses no message", notInGuests, async () => {
    using pair = await open();
    const controller = new AbortController(), { signal } = controller;
    const aborted = reasonOf(pair.b.receive({ signal })), sent = pair.a.send(pattern(9));
    controller.abort("enough");
    assert.equal(await aborted, "enough");
    await sent;
    assert.equal(await reasonOf(pair.b.receive({ signal })), "enough");
    assertBytes(await receiveBytes(pair.b), pattern(9));
  });

  test("an abort withdraws a request that is not posted, and the others go on", notInGuests, async () => {
    using pair = await open();
    const controller = new AbortController(), kept = new AbortController().signal;
    const sends = [kept, controller.signal, kept].map((signal, i) => pair.a.send(pattern(5, i), { signal }));
    controller.abort("no");
    assert.equal(await reasonOf(sends[1]), "no");
    await Promise.all([sends[0], sends[2]]);
    for (const i of [0, 2]) assertBytes(await receiveBytes(pair.b), pattern(5, i));
    assert.equal(getEventListeners(kept, "abort").length, 0);
  });

  test(
    "aborting a posted request fails the connection, and all under that signal get its reason",
    needs("retries"),
    async () => {
      using pair = await open({}, { receives: { count: 0 } });
      const controller = new AbortController(), { signal } = controller;
      const reasons = [{ signal }, {}, { signal }].map((options) =>
        reasonOf(pair.a.send(pattern(9), options))
      );
      await nextTurn();
      controller.abort("late");
      const [first, other, third] = await Promise.all(reasons), { error } = await pair.a.closed;
      assert.deepEqual([first, third, error.code, error.cause], ["late", "late", "ECONNABORTED", "late"]);
      assert.equal(other.cause, error);
    },
  );

  test("the card leaves an aborted read's buffer alone from the rejection on", async () => {
    using pair = await open();
    pair.memory.bytes.fill(1);
    const controller = new AbortController(),
      { signal } = controller,
      { bytes } = pair.a.pd.allocate(1 << 20);
    const reads = [bytes, new Uint8Array(1 << 20)].map((into) => pair.a.read(into, pair.remote, { signal }));
    await nextTurn();
    controller.abort();
    await Promise.allSettled(reads);
    bytes.fill(0);
    collectGarbage();
    await sleep(30);
    assert.equal(bytes.indexOf(1), -1);
  });

  test("a region that is closed while it is busy serves its request first", notInGuests, async () => {
    using pair = await open();
    const region = pair.a.pd.allocate(50_000), { bytes } = region;
    bytes.set(pattern(50_000));
    const written = pair.a.write(bytes, pair.remote);
    region.close();
    await written;
    assertBytes(pair.memory.view(0, 50_000), pattern(50_000));
    assert.equal(bytes.length, 0);
    await assert.rejects(pair.a.send(bytes), typeError(/detached/));
  });

  test("a mistake rejects its own promise and leaves the connection working", notInGuests, async () => {
    using pair = await open();
    const { a, b, remote } = pair, bytes = pattern(16);
    await assert.rejects(a.send("text"), typeError(/TextEncoder/));
    await assert.rejects(a.send(bytes, { copy: false }), typeError(/copy is false/));
    await assert.rejects(
      a.send(pair.memory.view(0, 8), { copy: false }),
      typeError(/this connection's domain/),
    );
    await assert.rejects(
      a.send(bytes, { immediate: 2 ** 32 }),
      onIwarp ? rdmaError("EOPNOTSUPP") : rangeError(/immediate/),
    );
    await assert.rejects(a.send(bytes, { signal: {} }), typeError(/signal/));
    await assert.rejects(a.write(bytes, remote.slice(0, 15)), rangeError(/do not fit/));
    await assert.rejects(a.write(bytes, remote.toJSON()), typeError(/RemoteRegion/));
    await assert.rejects(a.read(bytes, remote, { immediate: 1 }), typeError(/immediate/));
    await assert.rejects(
      a.fetchAdd(remote.slice(4), 1n),
      onIwarp ? rdmaError("EOPNOTSUPP") : rangeError(/multiple of 8/),
    );
    await assert.rejects(a.fetchAdd(remote, 1), typeError(/BigInt/));
    const moved = pattern(16), late = a.send(moved);
    moved.buffer.transfer();
    await assert.rejects(late, typeError(/transferred/));
    await a.send(bytes);
    assertBytes(await receiveBytes(b), bytes);
  });

  test("a wrong key fails its request, the later ones by cause, and the peer", needs("retries"), async () => {
    using pair = await open();
    const { a, b, remote } = pair,
      wrong = new RemoteRegion({ address: remote.address, length: 8, rkey: 0x7654_3200 });
    await b.send(pattern(3));
    const good = a.write(pattern(8), remote);
    const reasons = [a.write(pattern(8), wrong), a.write(pattern(8), remote.slice(8))].map(reasonOf);
    await good;
    const [first, second] = await Promise.all(reasons);
    assert.equal(first.code, "REM_ACCESS_ERR");
    assert.match(first.message, /A write of 8 bytes.*key is wrong/);
    assert.equal(second.cause, first);
    assert.equal((await a.closed).error, first);
    assert.equal((await reasonOf(a.send(pattern(1)))).cause, first);
    assertBytes(await receiveBytes(a), pattern(3));
    assert.equal(await reasonOf(a.receive()), first);
    assert.match((await b.closed).error.message, /wrong key/);
    assertBytes(pair.memory.view(0, 16), Uint8Array.of(...pattern(8), ...new Uint8Array(8)));
  });

  test("a message longer than the peer's buffers tells both ends so", needs("retries"), async () => {
    using pair = await open({}, ONE_BUFFER);
    const error = await reasonOf(pair.a.send(pattern(65)));
    assert.match(error.message, /REM_(INV_REQ|OP)_ERR.*receive buffer/);
    // A close at once puts the disconnect in a race with the receiver's own completion.
    pair.a.close();
    await assert.rejects(pair.b.receive(), rdmaError("LOC_LEN_ERR", /64 bytes. Raise receives.size/));
  });

  test(
    "close settles everything at once, and what follows is refused",
    needs("retries", notInGuests),
    async () => {
      using pair = await open({ sendDepth: 2 }, { receives: { count: 0 } });
      const { a } = pair, sends = [1, 2, 3].map(() => reasonOf(a.send(pattern(9)))), receive = a.receive();
      await nextTurn();
      assert.equal(a.queued, 1);
      a.close();
      a.close();
      for (const error of await Promise.all(sends)) assert.equal(error.code, "ECANCELED");
      assert.deepEqual([await receive, await a.closed], [null, {}]);
      for (const late of [() => a.send(pattern(1)), () => a.receive(), () => a.fetchAdd(pair.remote, 1n)]) {
        await assert.rejects(late, typeError(/closed/));
      }
      await a.shutdown();
    },
  );

  test("await using lets pending requests finish, and takes no new ones", notInGuests, async () => {
    using pair = await open({ sendDepth: 4 });
    const sends = Array.from({ length: 20 }, (_, i) => pair.a.send(pattern(99, i)));
    const disposed = pair.a[Symbol.asyncDispose]();
    await assert.rejects(pair.a.send(pattern(1)), typeError(/shutting down/));
    await Promise.all([...sends, disposed, pair.a.shutdown()]);
    assert.deepEqual(await pair.a.closed, {});
    for (let i = 0; i < 20; i++) assertBytes(await receiveBytes(pair.b), pattern(99, i));
  });

  test("a shutdown gives up at its deadline, or at its signal", needs("retries", notInGuests), async () => {
    using slow = await open({}, { receives: { count: 0 } });
    const stuck = reasonOf(slow.a.send(pattern(1)));
    await slow.a.shutdown({ timeout: 20 });
    assert.deepEqual([(await stuck).code, (await slow.a.closed).error.code], ["ETIMEDOUT", "ETIMEDOUT"]);

    using other = await open({}, { receives: { count: 0 } });
    const cut = reasonOf(other.a.send(pattern(1))), controller = new AbortController();
    const shutdown = reasonOf(other.a.shutdown({ signal: controller.signal }));
    controller.abort("stop");
    assert.deepEqual([await shutdown, (await cut).code], ["stop", "ECONNABORTED"]);
  });

  test("detach hands the queue pair and its completions to level 1", async () => {
    using pair = await open({ receives: { count: 0 }, ownQueue: true });
    const { a, b } = pair, busy = a.send(pattern(1));
    assert.throws(() => a.detach(), typeError(/pending/));
    await busy;
    await receiveBytes(b);
    const waiting = reasonOf(a.receive()), qp = a.detach(), region = a.pd.allocate(16);
    assert.match((await waiting).message, /detached/);
    await assert.rejects(a.send(pattern(1)), typeError(/detached/));
    qp.postReceive(qp.prepareReceive({ local: region, id: 5 }));
    await b.send(pattern(16));
    assert.equal((await succeed(qp.cq))[0].id, 5);
    await perform({ qp, cq: qp.cq }, { opcode: "send", local: region });
    assertBytes(await receiveBytes(b), pattern(16));
    a.close();
    assert.ok(!qp.isOpen);
  });

  test("no wake-up is lost in ping-pongs that pause at random", async () => {
    using pair = await open();
    const { a, b } = pair;
    const echo = (async () => {
      for await (using message of b.messages()) await b.send(message.bytes);
    })().catch((error) => assert.equal(error.code, "ECANCELED"));
    for (let i = 0; i < many / 10; i++) {
      if (i % 3 === 0) await sleep(i % 2);
      for (let spin = i * 7919 % 1500; i % 3 === 1 && spin > 0; spin--) await null;
      await a.send(pattern(40, i));
      assertBytes(await receiveBytes(a), pattern(40, i));
    }
    b.close();
    await echo;
  });

  test("a connection without reads says so instead of failing", notInGuests, async () => {
    using pair = await open({ readDepth: 0 }, {}, { readDepth: 0 });
    await assert.rejects(pair.a.read(new Uint8Array(8), pair.remote), rdmaError("EOPNOTSUPP", /readDepth/));
    await pair.a.write(pattern(8), pair.remote);
    assertBytes(pair.memory.view(0, 8), pattern(8));
  });
}
