import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { ibv_context, ibv_device, ibv_mr, ibv_qp, ibv_send_wr } from "../../../ffi/mod.ts";
import { enableForkSupport, listDevices, openDevice } from "../../../verbs/mod.ts";
import { deviceName } from "../../support/environment.ts";
import {
  assertBytes,
  openPair,
  openSide,
  pattern,
  perform,
  rangeError,
  rdmaError,
  typeError,
} from "../../support/verbs.ts";
import { can, testWith } from "../../support/verbs_suite.ts";

test("the default device is a listed one with an active port", () => {
  using device = openDevice();
  const { name, guid, transport } = device;
  assert.deepEqual(listDevices().find((info) => info.name === name), { name, guid, transport });
  assert.match(guid, /^([0-9a-f]{4}:){3}[0-9a-f]{4}$/);
  const port = device.port();
  assert.equal(port.state, "active");
  assert.ok([256, 512, 1024, 2048, 4096].includes(port.mtu) && port.mtu <= port.maxMtu);
  assert.deepEqual(device.ports()[port.number - 1], port);
  assert.equal(device.pkey(0) & 0x7fff, 0x7fff);
  assert.equal(device.fastCalls, true);
});

test("an unknown device's error lists the ones there are", () => {
  assert.throws(() => openDevice("nothing0"), rdmaError("ENODEV", new RegExp(listDevices()[0].name)));
  assert.throws(() => openDevice(0 as never), typeError(/name must be a string/));
});

testWith(
  ["ethernet", "rc"],
  "the default GID is a routable RoCE v2 one, and an empty slot names the used ones",
  () => {
    using device = openDevice(deviceName);
    const gids = device.gids();
    const chosen = device.gid();
    assert.deepEqual([chosen.type, chosen.linkLocal], ["roce-v2", false]);
    for (const gid of gids) assert.deepEqual(device.gid({ gidIndex: gid.index }), gid);
    const used = gids.map((gid) => gid.index);
    const gidIndex = [...used, -1].map((index) => index + 1).find((index) => !used.includes(index));
    assert.throws(() => device.gid({ gidIndex }), rdmaError("EADDRNOTAVAIL", new RegExp(used.join(", "))));
  },
);

test("one more than each limit gives the limit", () => {
  using device = openDevice(deviceName);
  const { limits } = device;
  const type = can.ud ? "ud" : "rc";
  const pd = device.createProtectionDomain();
  const cq = device.createCompletionQueue();
  const cases: [number, (value: number) => unknown][] = [
    [limits.completionDepth, (depth) => device.createCompletionQueue({ depth })],
    [limits.completionDepth, (depth) => cq.resize(depth)],
    [limits.completionVectors - 1, (vector) => device.createCompletionQueue({ vector })],
    [limits.queueDepth, (sendDepth) => pd.createQueuePair({ type, cq, sendDepth })],
    [limits.queueDepth, (receiveDepth) => pd.createQueuePair({ type, cq, receiveDepth })],
    [limits.segments, (sendSegments) => pd.createQueuePair({ type, cq, sendSegments })],
    [limits.segments, (receiveSegments) => pd.createQueuePair({ type, cq, receiveSegments })],
    [Math.min(limits.readDepth, limits.responderDepth), (readDepth) => pd.createQueuePair({ cq, readDepth })],
    [device.ports().length, (port) => pd.createQueuePair({ type, cq, port })],
    [device.port().gidSlots - 1, (gidIndex) => pd.createQueuePair({ type, cq, gidIndex })],
  ];
  if (can.sharedReceiveQueues) {
    cases.push([limits.sharedReceiveDepth, (depth) => pd.createSharedReceiveQueue({ depth })]);
    cases.push([limits.sharedReceiveSegments, (segments) => pd.createSharedReceiveQueue({ segments })]);
  }
  for (const [limit, attempt] of cases) {
    const words = new RegExp(`is ${limit + 1}, but ${device.name} allows at most ${limit}$`);
    assert.throws(() => attempt(limit + 1), rangeError(words));
  }
});

test("a feature that the device lacks gives a named error, and one that it has works", () => {
  using device = openDevice(deviceName);
  const pd = device.createProtectionDomain();
  const features = {
    timestamps: () => device.createCompletionQueue({ timestamps: "device" }),
    onDemandPaging: () => pd.allocate(4096, { onDemand: true }),
    sharedReceiveQueues: () => pd.createSharedReceiveQueue(),
    windowsType1: () => pd.createMemoryWindow({ type: 1 }),
    windowsType2: () => pd.createMemoryWindow({ type: 2 }),
  };
  for (const [name, use] of Object.entries(features)) {
    if (device.capabilities[name as keyof typeof features]) assert.equal(use().isOpen, true);
    else assert.throws(use, rdmaError("EOPNOTSUPP", new RegExp(`capabilities.${name}`)));
  }
});

testWith(["rc"], "every handle is the C object that level 0 expects", () => {
  using side = openSide();
  const { device, pd, cq, qp, region } = side;
  assert.equal(ibv_device.at(ibv_context.at(device.handle).device).name, device.name);
  const raw = ibv_qp.at(qp.handle);
  assert.deepEqual([raw.qp_num, raw.pd, raw.send_cq], [qp.qpNumber, pd.handle, cq.handle]);
  assert.equal(ibv_mr.at(region.handle).rkey, region.rkey);
  const write = qp.prepareSend({ opcode: "write", local: region, remote: region.remote, id: 2 ** 40 + 1 });
  const request = ibv_send_wr.at(write.handle);
  assert.deepEqual([request.wr_id, request.wr.rdma.remote_addr], [2n ** 40n + 1n, region.remote.address]);
});

testWith(["rc"], "registered memory still carries data after a child process has run", async () => {
  using pair = openPair();
  const { a, b } = pair;
  assert.notEqual(enableForkSupport(), "unavailable");
  assert.equal(spawnSync("true").status, 0);
  a.bytes.set(pattern(a.bytes.length));
  await perform(a, { opcode: "write", local: a.region, remote: b.region.remote });
  assertBytes(b.bytes, pattern(a.bytes.length));
});
