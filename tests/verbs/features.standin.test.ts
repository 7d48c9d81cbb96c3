// The parts of level 1 that Soft-RoCE lacks.

import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as libc from "../../ffi/libc/functions.ts";
import { libc as library } from "../../ffi/runtime/library.ts";
import { cString, wrapMemory } from "../../ffi/mod.ts";
import { allocateMemory, type FlowRule } from "../../verbs/mod.ts";
import { runtime } from "../support/environment.ts";
import { strict } from "../support/strict.ts";
import {
  ALL_ACCESS,
  assertBytes,
  openPair,
  openSide,
  pattern,
  perform,
  postReceive,
  rangeError,
  rdmaError,
  succeed,
  typeError,
} from "../support/verbs.ts";

const RAW = { device: "mlx5_0", qp: { type: "raw" } } as const;
const GIB = 2 ** 30;

function frameOf(...parts: string[]): Uint8Array {
  return Uint8Array.from(Buffer.from(parts.join("").replaceAll(" ", ""), "hex"));
}

const MACS = "020000000002 020000000001";
/** VLAN 5, from 192.0.2.1:1000 to 198.51.100.7:4791. */
const UDP4 = frameOf(
  MACS,
  "8100 2005 0800",
  "4500 0020 0000 0000 4011 0000 c0000201 c6336407",
  "03e8 12b7 000c 0000 01020304",
);
/** From [fd00::1]:1000 to [fd00:1::2]:80. */
const TCP6 = frameOf(
  MACS,
  "86dd",
  "60000000 0004 06 40",
  `fd00${"0".repeat(27)}1`,
  `fd000001${"0".repeat(23)}2`,
  "03e8 0050",
);

test("a flow rule takes exactly the frames that match all of its parts", async () => {
  using side = openSide(RAW);
  const cases: [FlowRule, ...Uint8Array[]][] = [
    [{ ethernet: { destination: "02:00:00:00:00:02", source: "02-00-00-00-00-01" } }, UDP4, TCP6],
    [{ ethernet: { destination: "02:00:00:00:00:01" } }],
    [{ ethernet: { etherType: 0x86dd } }, TCP6],
    [{ ethernet: { vlan: 5 } }, UDP4],
    [{ ipv4: { source: "192.0.2.1", destination: "198.51.100.99/25" }, udp: { destination: 4791 } }, UDP4],
    [{ ipv4: { destination: "198.51.100.128/25" } }],
    [{ ipv4: {}, udp: { source: 4791 } }],
    [{ ipv6: { source: "fd00::1", destination: "fd00::/31" }, tcp: { source: 1000, destination: 80 } }, TCP6],
    [{ ipv6: { destination: "fd00::/32" } }],
    [{ type: "sniffer" }, UDP4, TCP6],
    [{ type: "all-default" }, UDP4, TCP6],
    [{ type: "multicast-default" }],
  ];
  side.qp.postReceive(side.qp.prepareReceiveList({ local: side.region, count: 32 }));
  for (const [rule, ...matches] of cases) {
    using _ = side.qp.createFlow(rule);
    for (const frame of [UDP4, TCP6]) {
      assert.equal(
        strict.injectFrame("mlx5_0", frame),
        Number(matches.includes(frame)),
        JSON.stringify(rule),
      );
      if (matches.includes(frame)) {
        assertBytes(side.region.view(0, (await succeed(side.cq))[0].length), frame);
      }
    }
  }
  assert.equal(strict.injectFrame("mlx5_0", UDP4), 0);
});

test("a raw queue pair sends frames, and rules go by priority, drop and pass on", async () => {
  using a = openSide(RAW);
  using b = openSide(RAW);
  b.qp.createFlow({ priority: 2, udp: {} });
  b.qp.postReceive(b.qp.prepareReceiveList({ local: b.region, count: 4 }));
  a.bytes.set(UDP4);
  await perform(a, { opcode: "send", local: { region: a.region, length: UDP4.length } });
  assertBytes(b.region.view(0, (await succeed(b.cq))[0].length), UDP4);
  a.qp.postReceive(a.qp.prepareReceiveList({ local: a.region, count: 4 }));
  for (const [rule, copies] of [[{ drop: true }, 0], [{}, 1], [{ passOn: true }, 2]] as const) {
    using _ = a.qp.createFlow({ priority: 1, udp: {}, ...rule });
    assert.equal(strict.injectFrame("mlx5_0", UDP4), copies);
  }
});

test("a bad flow rule is refused by name", () => {
  using side = openSide(RAW);
  using connected = openSide();
  using other = openSide({ ...RAW, device: "bnxt_re0" });
  const { qp } = side;
  assert.throws(() => qp.createFlow({ ethernet: { source: "02:00" } }), typeError(/not a MAC address/));
  assert.throws(() => qp.createFlow({ ipv4: { source: "fd00::1" } }), typeError(/not an IPv4 address/));
  assert.throws(() => qp.createFlow({ ipv4: { source: "192.0.2.0/33" } }), rangeError(/prefix length/));
  assert.throws(() => qp.createFlow({ tcp: {}, udp: {} }), typeError(/both tcp and udp/));
  assert.throws(() => qp.createFlow({ type: "sniffer", udp: {} }), typeError(/takes no parts/));
  assert.throws(() => connected.qp.createFlow({}), typeError(/Only a raw or UD/));
  assert.throws(
    () => other.qp.createFlow({ type: "sniffer" }),
    rdmaError("EOPNOTSUPP", /bnxt_re0 does not support/),
  );
  using _ = strict.fail("ibv_create_qp", "EPERM");
  assert.throws(() => openSide(RAW), rdmaError("EPERM", /CAP_NET_RAW/));
});

const GROUPS = [
  { device: "mlx5_0", family: "ipv4", gid: "239.1.2.3", lid: 0 },
  { device: "mlx5_0", family: "ipv6", gid: "ff0e::1234", lid: 0 },
  { device: "mlx4_0", family: "ipv6", gid: "ff12::1234", lid: 0xc001 },
] as const;

for (const { device, family, ...group } of GROUPS) {
  test(`a datagram to ${group.gid} on ${device} reaches the attached, who can answer it`, async () => {
    const options = { device, qp: { type: "ud", family } } as const;
    using a = openSide(options);
    using b = openSide(options);
    using c = openSide(options);
    const [first, twin] = [b, b].map(({ qp }) => qp.attachMulticast(group));
    c.qp.attachMulticast(group).close();
    first.close();
    for (const side of [a, b, b, c]) postReceive(side, { offset: 1000 });
    a.bytes.set(pattern(30));
    const to = { address: a.pd.createAddressHandle(group), qpNumber: 0xff_ffff };
    await perform(a, { opcode: "send", local: { region: a.region, length: 30 }, to });
    const [{ sourceQpNumber: qpNumber }] = await succeed(b.cq);
    assertBytes(b.region.view(1040, 30), pattern(30));

    const address = b.pd.createAddressHandleFromCompletion({
      cq: b.cq,
      index: 0,
      header: b.region.view(1000, 40),
    });
    await perform(b, { opcode: "send", immediate: 1, to: { address, qpNumber } });
    assert.equal((await succeed(a.cq))[0].immediate, 1);
    twin.close();
    await perform(a, { opcode: "send", to });
    assert.deepEqual([b.cq.poll(), c.cq.poll()], [0, 0]);
  });
}

test("a region above 4 GiB carries data at any offset, at both ends", async () => {
  using pair = openPair();
  const { a, b } = pair;
  // Only the pages that are touched exist.
  const local = a.pd.allocate(4 * GIB + 65536);
  const target = b.pd.allocate(4 * GIB + 65536, ALL_ACCESS);
  const write = a.qp.prepareSend({ opcode: "write", local, remote: target.remote });
  assert.throws(() => a.qp.postSend(write), rangeError(/2 GiB or more/));
  for (const [seed, offset] of [0, 2 * GIB - 50, 4 * GIB - 50, 4 * GIB + 65436, 200].entries()) {
    local.view(offset, 100).set(pattern(100, seed));
    write.setLocal(offset, 100);
    write.setRemote(offset);
    a.qp.postSend(write);
    await succeed(a.cq);
    assertBytes(target.view(offset, 100), pattern(100, seed));
  }
  if (runtime === "bun") assert.throws(() => target.bytes, rangeError(/Use view/));
  else assert.equal(target.bytes[4 * GIB + 65436], pattern(1, 3)[0]);
  const views = [target.view(0, 8), target.view(4 * GIB, 8)];
  target.close();
  assert.deepEqual(views.map(({ length }) => length), [0, 0]);
});

test("a small region that straddles a 4 GiB boundary of the address space works on both sides of it", async () => {
  using memory = allocateMemory(4 * GIB + 16384);
  using pair = openPair();
  const { a, b } = pair;
  const start = Math.ceil((memory.handle + 4096) / 2 ** 32) * 2 ** 32 - 4096 - memory.handle;
  const local = a.pd.register(memory.view(start, 8192));
  const target = b.pd.register(memory.view(start, 8192), ALL_ACCESS);
  assert.equal((local.address + 4096) % 2 ** 32, 0);
  const write = a.qp.prepareSend({ opcode: "write", local, remote: target.remote });
  for (
    const [seed, [from, to]] of [[0, 200], [4096, 400], [600, 5000], [4090, 800], [6000, 4090], [0, 200]]
      .entries()
  ) {
    local.bytes.set(pattern(16, seed), from);
    write.setLocal(from, 16);
    write.setRemote(to);
    a.qp.postSend(write);
    await succeed(a.cq);
    assertBytes(target.view(to, 16), pattern(16, seed));
  }
});

test("a request that has crossed a 4 GiB boundary at one end comes back after a change of the other's region", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const local = a.pd.allocate(4 * GIB + 4096);
  const target = b.pd.allocate(4 * GIB + 4096, ALL_ACCESS);
  for (const [seed, end] of ["local", "remote"].entries()) {
    const write = a.qp.prepareSend({
      opcode: "write",
      local: { region: local, length: 16 },
      remote: target.remote,
    });
    if (end === "local") {
      write.setLocal(4 * GIB, 16);
      write.setRemoteRegion(target.remote);
      write.setLocal(0, 16);
    } else {
      write.setRemote(4 * GIB);
      write.setLocalRegion(local);
      write.setRemote(0);
    }
    local.view(0, 16).set(pattern(16, seed));
    a.qp.postSend(write);
    await succeed(a.cq);
    assertBytes(target.view(0, 16), pattern(16, seed));
  }
});

test("a dma-buf makes a region without bytes that peers can write and read", async () => {
  const fd = library.bind("memfd_create", ["pointer", "u32"], "i32")(cString("dmabuf"), 0);
  assert.equal(library.bind("ftruncate", ["i32", "size"], "i32")(fd, 65536), 0);
  const MAP_SHARED = 1;
  const contents = wrapMemory(libc.mmap(null, 65536, libc.PROT_READ, MAP_SHARED, fd, 0), 65536);
  using pair = openPair();
  using plain = openSide({ device: "mlx4_0" });
  const { a, b } = pair;
  const region = b.pd.registerDmabuf({ fd, offset: 4100, length: 20000 }, ALL_ACCESS);
  assert.throws(
    () => plain.pd.registerDmabuf({ fd, length: 1 }),
    rdmaError("EOPNOTSUPP", /that kind of memory/),
  );
  libc.close(fd);
  assert.throws(() => region.bytes, typeError(/foreign/));
  a.bytes.set(pattern(16384));
  await perform(a, { opcode: "write", local: a.region, remote: region.remote.slice(10) });
  assertBytes(new Uint8Array(contents, 4110, 16384), pattern(16384));
  await perform(b, { opcode: "write", local: { region, offset: 11, length: 100 }, remote: a.region.remote });
  assertBytes(a.region.view(0, 100), pattern(101).subarray(1));
});

test("every iterator gets each event, with its port or resource", async () => {
  using pair = openPair({ device: "mlx5_1" });
  const { a, b } = pair;
  const iterators = [b.device.events(), b.device.events()];
  strict.portEvent("mlx5_1", "LID_CHANGE", 2);
  b.qp.modify({ state: "sqd", notifyDrained: true });
  b.qp.modify({ state: "rts" });
  await assert.rejects(perform(a, { opcode: "write", local: a.region, remote: b.pd.allocate(16384).remote }));
  for (const iterator of iterators) {
    const seen = [];
    for await (const { type, port, resource } of iterator) {
      if (seen.push([type, port, resource === b.qp]) === 3) break;
    }
    assert.deepEqual(seen, [["LID_CHANGE", 2, false], ["SQ_DRAINED", undefined, true], [
      "QP_ACCESS_ERR",
      undefined,
      true,
    ]]);
  }
});

test("an iterator of events that the device's closing ends leaves no listener on its signal", async () => {
  using side = openSide();
  const { signal } = new AbortController();
  const events = Array.fromAsync(side.device.events({ signal }));
  side.device.close();
  assert.deepEqual(await events, []);
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

test("a device that is closed while it hands out an event is not asked for another", () => {
  using pair = openPair({ device: "mlx5_1" });
  const { device, qp } = pair.b;
  qp.onEvent = () => device.close();
  qp.modify({ state: "sqd", notifyDrained: true });
  strict.settle();
  const calls = strict.calls("ibv_get_async_event");
  device.asyncEvents.check();
  assert.deepEqual([device.isOpen, strict.calls("ibv_get_async_event") - calls], [false, 1]);
});

test("a UD queue pair whose send has failed can be moved back to rts", async () => {
  using side = openSide({ qp: { type: "ud" } });
  const { qp, pd } = side;
  const to = { address: pd.createAddressHandle(qp.endpoint), qpNumber: qp.qpNumber };
  {
    using _ = strict.pause();
    using local = pd.allocate(8);
    qp.postSend(qp.prepareSend({ opcode: "send", local, to }));
  }
  await assert.rejects(succeed(side.cq), rdmaError("LOC_PROT_ERR"));
  assert.equal(qp.state, "sqe");
  qp.modify({ state: "rts" });
  assert.equal((await perform(side, { opcode: "send", to })).opcode, "send");
});

test("a card that dies ends waits, spin loops and events, and can still be closed", async () => {
  const before = strict.live();
  {
    using sleeper = openSide({ device: "irdma0" });
    using spinner = openSide({ device: "irdma0" });
    const gone = rdmaError("ENODEV", /irdma0 has failed or was removed/);
    const wait = sleeper.cq.wait();
    const events = Array.fromAsync(sleeper.device.events());
    await sleep(20);
    strict.deviceFatal("irdma0");
    assert.throws(() => {
      while (spinner.cq.poll() === 0);
    }, gone);
    await assert.rejects(wait, gone);
    assert.deepEqual(await events, [{ type: "DEVICE_FATAL" }]);
  }
  assert.deepEqual(strict.live(), before);
});

test("a provider's failure to poll or to arm is an error, not a count", async () => {
  using side = openSide();
  using _ = strict.fail("ibv_poll_cq", "EIO");
  assert.throws(() => side.cq.poll(), rdmaError("EIO", /dmesg/));
  using __ = strict.fail("ibv_req_notify_cq", "EINVAL");
  await assert.rejects(side.cq.wait(), rdmaError("EINVAL"));
});

test("a completion that arrives between the last poll and the arming is not slept through", async () => {
  using pair = openPair();
  using _ = strict.pause();
  const { a, b } = pair;
  const write = a.qp.prepareSend({ opcode: "write", remote: b.region.remote });
  const arm = a.cq.requestEvent;
  a.cq.requestEvent = (solicited) => {
    strict.settle();
    arm.call(a.cq, solicited);
  };
  a.qp.postSend(write);
  assert.equal((await succeed(a.cq))[0].opcode, "write");
});
