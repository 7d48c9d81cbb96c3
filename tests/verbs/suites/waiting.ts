import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { readable } from "../../../ffi/mod.ts";
import { onSimulatedCard, onStandIn } from "../../support/environment.ts";
import { until } from "../../support/process.ts";
import {
  openPair,
  openSide,
  perform,
  rdmaError,
  type Side,
  succeed,
  typeError,
} from "../../support/verbs.ts";
import { testWith } from "../../support/verbs_suite.ts";

const OVERRUN = rdmaError("CQ_ERR", /overflowed its \d+ entries.*depth/);

function postEmptyReceives({ qp }: Side, count: number): void {
  qp.postReceive(qp.prepareReceiveList({ count }));
}

testWith(["rc"], "a wait that has gone to sleep wakes for every waiter, and leaves no listener", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const { signal } = new AbortController();
  postEmptyReceives(b, 1);
  let woken = 0;
  const waits = [b.cq.wait({ signal }), b.cq.wait()].map((wait) => wait.then(() => woken++));
  await sleep(100);
  assert.equal(woken, 0);
  await perform(a, { opcode: "send" });
  await Promise.all(waits);
  assert.equal(b.cq.poll(), 1);
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

testWith(["rc"], "an aborted wait rejects with the reason and loses nothing", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const controller = new AbortController();
  const { signal } = controller;
  postEmptyReceives(b, 1);
  const wait = b.cq.wait({ signal });
  await sleep(20);
  controller.abort(new Error("enough"));
  await assert.rejects(wait, /enough/);
  await assert.rejects(b.cq.wait({ signal }), /enough/);
  await assert.rejects(b.cq.wait({ signal: {} as never }), typeError(/signal must be an AbortSignal/));
  await perform(a, { opcode: "send" });
  assert.equal((await succeed(b.cq))[0].opcode, "receive");
});

testWith([], "closing the queue rejects its waits", async () => {
  using side = openSide();
  const wait = side.cq.wait();
  await sleep(20);
  side.device.close();
  await assert.rejects(wait, rdmaError("ECANCELED"));
  await assert.rejects(side.cq.wait(), typeError(/closed/));
});

testWith(["rc"], "a solicited wait sleeps through ordinary messages", async () => {
  using pair = openPair();
  const { a, b } = pair;
  postEmptyReceives(b, 2);
  let woken = false;
  const wait = b.cq.wait({ solicited: true }).then(() => woken = true);
  await sleep(20);
  await perform(a, { opcode: "send" });
  await sleep(50);
  assert.equal(woken, false);
  await perform(a, { opcode: "send", solicited: true });
  await wait;
  assert.equal(b.cq.poll(), 2);
});

testWith(["rc"], "no wake-up is lost in a jittered ping-pong with no timer to fall back on", async () => {
  using pair = openPair();
  const rounds = onStandIn || onSimulatedCard ? 3000 : 80;
  let seed = 1;
  async function play({ qp, cq, region }: Side, serves: boolean): Promise<void> {
    const counts = new Uint32Array(region.buffer);
    const local = { region, offset: 4, length: 4 };
    const receive = qp.prepareReceive({ local: { region, length: 4 } });
    const send = qp.prepareSend({ opcode: "send", local, inline: true });
    qp.postReceive(receive);
    if (serves) qp.postSend(send);
    for (let round = 0; round < rounds;) {
      await cq.wait();
      assert.equal(cq.poll(1), 1);
      cq.check(0);
      if (cq.opcode(0) !== "receive") continue;
      assert.equal(counts[0], 2 * round++ + Number(serves));
      qp.postReceive(receive);
      // The answer comes before, while or after the other end goes from spinning to sleep.
      seed = seed * 48271 % 2147483647;
      if (seed % 16 === 0) await sleep(1);
      else for (let turns = seed % 1200; turns > 0; turns--) await null;
      counts[1] = counts[0] + 1;
      if (!serves || round < rounds) qp.postSend(send);
    }
  }
  await Promise.all([play(pair.b, false), play(pair.a, true)]);
});

testWith(["rc"], "more than a batch and then silence: every wait resolves until all is drained", async () => {
  using pair = openPair({ cq: { batch: 8 } });
  const { a, b } = pair;
  postEmptyReceives(b, 100);
  const first = b.cq.wait();
  await sleep(20);
  a.qp.postSend(a.qp.prepareSendList({ opcode: "send", count: 100, signalled: "last" }));
  await Promise.all([succeed(a.cq), first]);
  assert.deepEqual((await succeed(b.cq, 100)).map(({ id }) => id), [...Array(100).keys()]);
});

testWith(["rc"], "timers keep firing while a loop of waits never has to sleep", async () => {
  using pair = openPair();
  const { a, b } = pair;
  await nextTurn();
  a.qp.postSend(a.qp.prepareSend({ opcode: "write", remote: b.region.remote }));
  let ticks = 0;
  const timer = setInterval(() => ticks++, 1);
  try {
    // The completion is never polled, so each wait is ready at once. A starved timer would let the count run out.
    for (let waits = 0; ticks < 20 && waits < 20_000_000; waits++) await a.cq.wait();
  } finally {
    clearInterval(timer);
  }
  assert.ok(ticks >= 20);
});

testWith(["rc"], "arm and fd serve an event loop of one's own, even after a wait has slept", async () => {
  using pair = openPair();
  const { a, b } = pair;
  postEmptyReceives(b, 2);
  await assert.rejects(b.cq.wait({ signal: AbortSignal.timeout(100) }), { name: "TimeoutError" });
  for (let id = 0; id < 2; id++) {
    b.cq.arm();
    assert.equal(b.cq.poll(), 0);
    await Promise.all([readable(b.cq.fd), perform(a, { opcode: "send" })]);
    assert.deepEqual([b.cq.poll(), b.cq.id(0)], [1, id]);
  }
});

/** Has more writes complete than the queue holds, and nobody polls meanwhile. */
async function overrun({ a, b }: { a: Side; b: Side }): Promise<void> {
  const events = a.device.events({ signal: AbortSignal.timeout(30_000) });
  a.qp.postSend(a.qp.prepareSendList({ opcode: "write", remote: b.region.remote, count: 100 }));
  for await (const { type, resource } of events) if (type === "CQ_ERR" && resource === a.cq) return;
}

testWith(
  ["rc"],
  "a completion queue overrun is an event, and ends a loop of waits with an error",
  async () => {
    using pair = openPair({ cq: { depth: 4 } });
    await overrun(pair);
    await assert.rejects(async () => {
      for (;; pair.a.cq.poll()) await pair.a.cq.wait();
    }, OVERRUN);
  },
);

for (const style of ["spin", "wait"]) {
  testWith(["rc"], `an overrun ends a ${style} loop although nobody listens for events`, async () => {
    using pair = openPair({ cq: { depth: 4 } });
    const { a, b } = pair;
    postEmptyReceives(a, 100);
    b.qp.postSend(b.qp.prepareSendList({ opcode: "send", count: a.cq.depth + 2, signalled: "last" }));
    await until(() => a.qp.state === "error", "the overrun");
    await assert.rejects(async () => {
      for (;; a.cq.poll()) if (style === "wait") await a.cq.wait();
    }, OVERRUN);
  });
}

testWith(["rc"], "a throw inside using, after events that nobody read, closes everything", async () => {
  let cq;
  await assert.rejects(async () => {
    using pair = openPair({ b: { cq: { depth: 1 } } });
    const { a, b } = pair;
    cq = b.cq;
    postEmptyReceives(b, 20);
    const wait = b.cq.wait();
    await sleep(20);
    await Promise.all([perform(a, { opcode: "send" }), wait]);
    b.cq.arm();
    a.qp.postSend(a.qp.prepareSendList({ opcode: "send", count: 10, signalled: "last" }));
    await until(() => b.qp.state === "error", "the overrun");
    throw new Error("the user's own");
  }, /^Error: the user's own$/);
  assert.equal(cq!.isOpen, false);
});

testWith(["rc", "timestamps"], "completions carry the card's clock or the wall clock", async () => {
  for (const timestamps of ["device", "wall-clock"] as const) {
    using pair = openPair({ cq: { timestamps } });
    const { a, b } = pair;
    const stamps = [];
    b.qp.postReceive(b.qp.prepareReceiveList({ local: b.region, count: 2, id: 2 ** 40 }));
    const before = BigInt(Date.now() - 1000) * 1_000_000n;
    for (let i = 0; i < 2; i++) {
      a.bytes[9] = i + 1;
      await perform(a, { opcode: "send", local: { region: a.region, length: 10 }, immediate: i });
      const [{ id, length, immediate, qpNumber }] = await succeed(b.cq);
      assert.deepEqual([id, length, immediate, qpNumber, b.bytes[9]], [
        2 ** 40 + i,
        10,
        i,
        b.qp.qpNumber,
        i + 1,
      ]);
      stamps.push(b.cq.timestamp(0));
    }
    assert.ok(stamps[0] > 0n && stamps[1] > stamps[0]);
    if (timestamps === "device") assert.ok(b.device.hardware.clockKhz > 0);
    else assert.ok(stamps[0] > before && stamps[1] < BigInt(Date.now() + 1000) * 1_000_000n);
  }
});
