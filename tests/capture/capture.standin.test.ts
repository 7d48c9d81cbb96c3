import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { afterEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { listCaptureDevices, openCapture } from "../../capture/mod.ts";
import { isReadable } from "../../ffi/verbs/data-path.ts";
import { readable } from "../../ffi/mod.ts";
import { numbered, zeros } from "../support/frames.ts";
import { until } from "../support/process.ts";
import { strict } from "../support/strict.ts";

afterEach(() => {
  strict.reset();
  assert.deepEqual(Object.entries(strict.live()).filter(([, count]) => count > 0), []);
});

const open = (options = {}) => openCapture({ device: "mlx5_0", slots: 16, ...options });
const inject = (...indexes) => indexes.map((index) => strict.injectFrame("mlx5_0", numbered(index)));
const range = (count, first = 0) => Array.from({ length: count }, (_, i) => first + i);
const timeOf = ({ seconds, nanoseconds }) => BigInt(seconds) * 1_000_000_000n + BigInt(nanoseconds);

function drain(capture) {
  const frames = [];
  while (capture.dispatch((packet) => frames.push(packet.bytes.slice())) > 0);
  return frames;
}

/** Starts a read and waits until it has armed the queue, and so sleeps. */
async function asleep(start) {
  const armings = strict.calls("ibv_req_notify_cq");
  const pending = start();
  await until(() => strict.calls("ibv_req_notify_cq") > armings, "the capture to sleep");
  return { pending };
}

for (
  const [card, port, linkType] of [["mlx5_0", 1, "ethernet"], ["mlx5_1", 2, "infiniband"], [
    "mlx4_0",
    1,
    "infiniband",
  ]]
) {
  test(`${linkType} frames on ${card} arrive byte for byte over many turns of the ring`, async () => {
    for (const slots of [1, 7, 64]) {
      using capture = openCapture({ device: `${card}:${port}`, slots });
      assert.equal(capture.linkType, linkType);
      const total = 30 * slots;
      let sent = 0;
      let seen = 0;
      const reading = capture.loop((packet) => {
        const expected = numbered(seen++, { linkType });
        // The card fills every slot that it has, which must not include this one.
        while (sent < total && strict.injectFrame(card, numbered(sent, { linkType }), port) === 1) sent++;
        assert.deepEqual([packet.linkType, packet.length, packet.bytes], [
          linkType,
          expected.length,
          expected,
        ]);
      }, { count: total });
      const feeder = setInterval(() => {
        if (sent < total) sent += strict.injectFrame(card, numbered(sent, { linkType }), port);
      }, 1);
      assert.equal(await reading.finally(() => clearInterval(feeder)), total);
      assert.deepEqual(capture.statistics(), {
        received: total,
        filteredOut: 0,
        failed: 0,
        dropped: "unknown",
      });
    }
  });
}

test("every receive is posted before the flow is attached", () => {
  using _failure = strict.fail("ibv_create_flow", "ENOMEM");
  assert.throws(() => open({ slots: 100 }), { code: "ENOMEM" });
  assert.equal(strict.requests().receives, 100);
});

test("the ring holds as many packets as it has slots, and they are polled and reposted in batches", () => {
  using capture = open({ slots: 256, timestamps: "host" });
  assert.deepEqual(inject(...range(257)), [...Array(256).fill(1), 0]);
  const posts = strict.calls("ibv_post_recv");
  assert.deepEqual(drain(capture), range(256).map((i) => numbered(i)));
  assert.equal(strict.calls("ibv_post_recv") - posts, 4);
  assert.ok(strict.calls("ibv_poll_cq") <= 6);
});

test("a packet limit leaves the rest for the next read, and next gives a copy", async () => {
  using capture = open({ slots: 8 });
  inject(0, 1, 2, 3, 4);
  assert.equal(await capture.loop(() => {}, { count: 0 }), 0);
  assert.equal(await capture.loop(() => {}, { count: 3 }), 3);
  const copy = await capture.next();
  assert.deepEqual(drain(capture), [numbered(4)]);
  inject(...range(8, 10));
  assert.deepEqual(copy.bytes, numbered(3));
});

test("the snap length cuts the bytes but not the length, and the filter sees them all", async () => {
  using capture = open({ snapLength: 30, filter: "udp dst port 4791 and udp[19] = 2" });
  inject(1, 2, 3);
  assert.deepEqual(drain(capture), [numbered(2).slice(0, 30)]);
  inject(2);
  assert.equal((await capture.next()).length, numbered(2).length);
  assert.deepEqual(capture.statistics(), { received: 4, filteredOut: 2, failed: 0, dropped: "unknown" });
});

test("on InfiniBand a filter takes byte offsets, and the error for a protocol says so", () => {
  using capture = openCapture({ device: "mlx4_0", filter: "link[19] = 2 and len > 20" });
  const frames = range(4).map((i) => numbered(i, { linkType: "infiniband" }));
  for (const frame of frames) strict.injectFrame("mlx4_0", frame);
  assert.deepEqual(drain(capture), [frames[2]]);
  assert.throws(
    () => openCapture({ device: "mlx4_0", filter: "udp prot" }),
    /On InfiniBand, libpcap knows only/,
  );
});

test("a failed completion is counted and its slot is used again", () => {
  using capture = open({ slots: 4 });
  for (let round = 0; round < 10; round++) {
    assert.deepEqual([strict.injectError("mlx5_0"), strict.injectFrame("mlx5_0", zeros(10_001))], [1, 1]);
    assert.deepEqual(inject(1, 2), [1, 1]);
    assert.deepEqual(drain(capture), [numbered(1), numbered(2)]);
  }
  assert.deepEqual(capture.statistics(), { received: 20, filteredOut: 0, failed: 20, dropped: "unknown" });
});

test("a failure that stops the queue pair costs one count, and the whole ring comes back", () => {
  for (const card of ["mlx5_0", "mlx4_0"]) {
    using capture = openCapture({ device: card, slots: 8 });
    for (let round = 0; round < 3; round++) {
      for (const i of range(round)) strict.injectFrame(card, numbered(i));
      strict.injectError(card, { fatal: true });
      strict.settle();
      assert.equal(drain(capture).length, round);
      for (const i of range(8)) assert.equal(strict.injectFrame(card, numbered(i)), 1);
      assert.deepEqual(drain(capture), range(8).map((i) => numbered(i)));
    }
    assert.equal(capture.statistics().failed, 3);
  }
});

test("a card that dies ends a sleeping read with an error, and every later one", async () => {
  using capture = open();
  const { pending } = await asleep(() => capture.next());
  strict.deviceFatal("mlx5_0");
  await assert.rejects(pending, { code: "ENODEV" });
  await assert.rejects(capture.next(), { code: "ENODEV" });
});

test("a packet, an abort, a break and closing each wake an idle capture", async () => {
  using capture = open();
  const woken = await asleep(() => capture.next());
  inject(1);
  assert.deepEqual((await woken.pending).bytes, numbered(1));

  const controller = new AbortController();
  const reason = new Error("enough");
  const aborted = await asleep(() => capture.loop(() => {}, { signal: controller.signal }));
  await assert.rejects(capture.next(), /being read already/);
  controller.abort(reason);
  inject(2);
  await assert.rejects(aborted.pending, (error) => error === reason);
  assert.deepEqual((await capture.next()).bytes, numbered(2));

  const broken = await asleep(() => capture.next());
  capture.breakLoop();
  assert.equal(await broken.pending, null);

  const closed = await asleep(() => capture.packets().next());
  capture.close();
  assert.equal((await closed.pending).done, true);
  assert.equal(capture.statistics().received, 2);
});

test("a break, an abort or a throw in the callback stops at that packet and loses none", async () => {
  using capture = open();
  inject(0, 1, 2, 3);
  assert.equal(await capture.loop(() => capture.breakLoop()), 1);
  const controller = new AbortController();
  await assert.rejects(capture.loop(() => controller.abort(), { signal: controller.signal }), {
    name: "AbortError",
  });
  await assert.rejects(capture.loop(() => capture.dispatch(() => {})), /being read already/);
  assert.deepEqual(drain(capture), [numbered(3)]);
});

test("the packets of the iterator may be kept while the ring is reused", async () => {
  using capture = open({ slots: 4 });
  const kept = [];
  let sent = inject(0)[0];
  let seen = 0;
  for await (const packet of capture) {
    await sleep(0);
    while (inject(sent)[0] === 1) sent++;
    kept.push(packet);
    if (++seen === 100) capture.breakLoop();
  }
  assert.deepEqual(kept.map(({ bytes }) => bytes), Array.from({ length: 100 }, (_, i) => numbered(i)));
  assert.ok(capture.isOpen);
});

test("a packet that outlives its callback says so", async () => {
  using capture = open();
  inject(0);
  let kept;
  await capture.loop((packet) => kept = packet.bytes && packet, { count: 1 });
  for (const name of ["bytes", "length", "seconds", "nanoseconds"]) {
    assert.throws(() => kept[name], /copy\(\)/);
  }
});

test("timers run during a flood, in the loop and in the iterator", async () => {
  using capture = open();
  const frame = numbered(0);
  const refill = () => strict.injectFrame("mlx5_0", frame);
  inject(...range(16));
  setTimeout(() => capture.breakLoop(), 5);
  assert.ok(await capture.loop(() => [refill(), refill()]) > 0);
  await assert.rejects(async () => {
    for await (const _ of capture.packets({ signal: AbortSignal.timeout(5) })) [refill(), refill()];
  }, { name: "TimeoutError" });
});

test("the descriptor is readable for a new packet and for one that a limit left, and otherwise quiet", async () => {
  using capture = open();
  const { pending } = await asleep(() => capture.next());
  inject(0);
  await pending;
  const { fd } = capture;
  assert.equal(capture.dispatch(() => {}), 0);
  assert.equal(isReadable(fd), false);
  inject(1, 2);
  await readable(fd);
  assert.equal(capture.dispatch(() => {}, 1), 1);
  assert.equal(isReadable(fd), true);
  assert.deepEqual(drain(capture), [numbered(2)]);
  assert.equal(isReadable(fd), false);
});

test("stamps come from the card's clock where it has one, and else once a batch from the host", () => {
  function stamps(card, options, expected) {
    const before = BigInt(Date.now() - 1000) * 1_000_000n;
    const times = [];
    using capture = openCapture({ device: card, ...options });
    assert.equal(capture.origin.timestamps, expected);
    const start = performance.now();
    strict.injectFrame(card, numbered(0));
    const first = performance.now();
    while (performance.now() < first + 5);
    strict.injectFrame(card, numbered(1));
    const most = performance.now() - start;
    capture.dispatch((packet) => times.push(timeOf(packet)));
    assert.ok(times[0] > before && times[0] < BigInt(Date.now() + 1000) * 1_000_000n);
    const gap = Number(times[1] - times[0]) / 1e6;
    assert.ok(expected === "host" ? gap === 0 : gap > 4.9 && gap < most + 0.1, `${gap} ms apart`);
  }
  stamps("mlx5_0", {}, "card");
  strict.fail("ibv_create_cq_ex", "EOPNOTSUPP");
  stamps("mlx5_0", {}, "host");
  stamps("mlx5_0", { timestamps: "host" }, "host");
  stamps("mlx4_0", {}, "host");
});

test("a failure at any step of opening leaves nothing behind", () => {
  const steps = [
    "open_device",
    "query_port",
    "create_comp_channel",
    "create_cq",
    "alloc_pd",
    "reg_mr",
    "create_qp",
  ];
  const later = [["modify_qp", 1], ["modify_qp", 2], ["post_recv", 1], ["post_recv", 3], ["create_flow", 1]];
  const cycle = () => {
    using capture = open();
    return capture.fd;
  };
  cycle();
  const descriptors = readdirSync("/proc/self/fd").length;
  for (const [verb, nth] of [...steps.map((step) => [step, 1]), ...later]) {
    using _failure = strict.fail(`ibv_${verb}`, "EBUSY", nth);
    assert.throws(() => open({ timestamps: "host" }), { name: "RdmaError", code: "EBUSY" }, verb);
    assert.equal(strict.live().context, 0, verb);
  }
  assert.throws(() => open({ filter: "udp prot" }), { operation: "pcap_compile" });
  cycle();
  assert.equal(readdirSync("/proc/self/fd").length, descriptors);
});

test("each reason for not capturing has its own words", () => {
  for (
    const [options, code, message] of [
      [{ device: "mlx9_9" }, "ENODEV", /no such device\. This host has mlx5_0, /],
      [{ device: "mlx5_1:3" }, "ENODEV", /mlx5_1:3: there is no such port\. mlx5_1 has ports 1 to 2/],
      [{ device: "mlx5_0:x" }, "ENODEV", /no such port\. mlx5_0 has only port 1/],
      [{ device: "irdma0" }, "EOPNOTSUPP", /irdma0 cannot sniff, since it has no raw packet queue pairs/],
      [{ device: "bnxt_re0" }, "EOPNOTSUPP", /bnxt_re0 cannot sniff, since it has no sniffer flows/],
      [{ device: "siw0", via: "verbs" }, "EOPNOTSUPP", /Capture via "netdev" instead/],
      [{ device: "mlx4_0", via: "netdev" }, "ENODEV", /it has no Ethernet interface/],
    ]
  ) assert.throws(() => openCapture(options), { code, message });
  strict.fail("ibv_create_qp", "EPERM");
  assert.throws(open, { code: "EPERM", message: /needs CAP_NET_RAW/ });
  for (const slots of [0, 1.5, 40_000, 2 ** 20]) assert.throws(() => open({ slots }), RangeError);
  assert.throws(() => open({ snapLength: -1 }), RangeError);
  for (const options of ["mlx5_0", { via: "tap" }, { filter: 1 }]) {
    assert.throws(() => openCapture(options), TypeError);
  }
});

test("every port is listed, a name alone means port 1, and no name means the first active port", () => {
  strict.listDevices(["mlx5_1", "siw0"]);
  assert.deepEqual(
    listCaptureDevices().map(({ name, linkType, via, active }) => [name, linkType, via, active]),
    [
      ["mlx5_1:1", "infiniband", "verbs", false],
      ["mlx5_1:2", "infiniband", "verbs", true],
      ["siw0:1", "ethernet", "netdev", true],
    ],
  );
  for (
    const [device, name] of [["mlx5_1", "mlx5_1:1"], ["mlx5_1:", "mlx5_1:1"], ["mlx5_1:0", "mlx5_1:1"], [
      undefined,
      "mlx5_1:2",
    ]]
  ) {
    using capture = openCapture({ device });
    assert.equal(capture.origin.name, name);
  }
});
