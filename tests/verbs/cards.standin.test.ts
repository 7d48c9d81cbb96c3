// What cards do and Soft-RoCE does not.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openSession } from "../../bench/mod.ts";
import { readable } from "../../ffi/event-loop/watch.ts";
import { enableForkSupport, openDevice } from "../../verbs/mod.ts";
import { measure } from "../support/bench.ts";
import { PROFILES, strict } from "../support/strict.ts";
import {
  assertBytes,
  destination,
  openPair,
  openSide,
  pattern,
  perform,
  postReceive,
  rangeError,
  rdmaError,
  succeed,
  take,
  typeError,
} from "../support/verbs.ts";

const INLINE = {
  mlx5_0: 512,
  mlx5_1: 512,
  mlx4_0: 256,
  irdma0: 48,
  bnxt_re0: 96,
  siw0: 64,
  efa_0: 32,
  erdma0: 96,
  mana_0: 0,
  cxgb4_0: 64,
  irdma1: 48,
};

for (const device of PROFILES) {
  test(`${device}: the defaults carry a message, inline up to the size that the card granted`, async () => {
    const before = strict.live();
    {
      const type = device === "efa_0" ? "ud" : "rc";
      const header = type === "ud" ? 40 : 0;
      using pair = openPair({ device, qp: { type, inlineSize: 1000 } });
      const { a, b } = pair;
      const to = type === "ud" ? destination(a, b) : undefined;
      assert.equal(a.qp.inlineSize, INLINE[device]);
      for (const [length, inline] of [[a.qp.inlineSize, true], [1024, false]] as const) {
        a.bytes.set(pattern(length, length));
        postReceive(b);
        await perform(a, { opcode: "send", local: { region: a.region, length }, inline, to });
        assert.equal((await succeed(b.cq))[0].length, header + length);
        assertBytes(b.region.view(header, length), pattern(length, length));
      }
    }
    assert.deepEqual(strict.live(), before);
  });
}

test("a send slot is free only once a later completion has been polled", async () => {
  using pair = openPair({ qp: { sendDepth: 5 } });
  const { a, b } = pair;
  const full = rdmaError("ENOMEM", /full with its 8 requests.*has been polled/);
  assert.equal(a.qp.sendDepth, 8);
  const list = a.qp.prepareSendList({
    opcode: "write",
    remote: b.region.remote,
    count: 8,
    signalled: "last",
  });
  a.qp.postSend(list);
  strict.settle();
  assert.throws(() => a.qp.postSend(list, 1), full);
  assert.equal(a.cq.poll(), 1);
  a.qp.postSend(list);
  assert.equal((await succeed(a.cq))[0].id, 7);
});

test("the card reads the memory after the post, but the request as it was posted", () => {
  using pair = openPair();
  using _ = strict.pause();
  const { a, b } = pair;
  const write = a.qp.prepareSend({
    opcode: "write",
    local: { region: a.region, length: 1 },
    remote: b.region.remote,
  });
  a.qp.postSend(write);
  write.setLocal(1, 1);
  write.setRemote(1);
  a.qp.postSend(write);
  a.bytes.set([5, 6]);
  strict.settle();
  assert.deepEqual([...b.region.view(0, 3)], [5, 6, 0]);
});

test("a region that closes before the card has read it fails the request, and sends nothing", () => {
  using pair = openPair();
  using _ = strict.pause();
  const { a, b } = pair;
  const local = a.pd.allocate(4096);
  a.qp.postSend(a.qp.prepareSend({ opcode: "write", local, remote: b.region.remote }));
  local.close();
  a.pd.allocate(4096).bytes.fill(1);
  strict.settle();
  assert.equal(a.cq.poll(), 1);
  assert.throws(() => a.cq.check(0), rdmaError("LOC_PROT_ERR", /Keep a region open/));
  assert.equal(b.bytes[0], 0);
});

for (const [device, left] of [["mlx5_0", 0], ["irdma0", 2]] as const) {
  test(`${device}: a queue works on after a closed queue pair has left ${left} completions in it`, async () => {
    using pair = openPair({ device });
    const { a, b } = pair;
    a.qp.postSend(a.qp.prepareSendList({ opcode: "write", remote: b.region.remote, count: 2 }));
    strict.settle();
    a.qp.close();
    assert.equal(a.cq.poll(), left);
    const qp = a.pd.createQueuePair({ cq: a.cq });
    qp.connect(qp.endpoint);
    assert.equal(
      (await perform({ qp, cq: a.cq }, { opcode: "write", remote: a.region.remote })).qpNumber,
      qp.qpNumber,
    );
  });
}

for (const timestamps of [undefined, "device"] as const) {
  test(`unsignalled requests complete when flushed, and no garbage shows (timestamps: ${timestamps})`, async () => {
    using pair = openPair({ cq: { timestamps } });
    const { qp, cq } = pair.a;
    qp.postSend(qp.prepareSendList({ opcode: "send", count: 2, id: 4, signalled: false }));
    qp.modify({ state: "error" });
    for (const [i, { error, ...rest }] of (await take(cq, 2)).entries()) {
      assert.match(
        error!.message,
        new RegExp(`^Request ${4 + i} failed \\(WR_FLUSH_ERR, vendor error 0x85\\)`),
      );
      const blank = {
        opcode: undefined,
        immediate: undefined,
        invalidatedKey: undefined,
        length: 0,
        sourceQpNumber: 0,
      };
      assert.deepEqual(rest, { id: 4 + i, qpNumber: qp.qpNumber, ...blank });
    }
    assert.deepEqual([cq.sourceLid(0), cq.hasRoutingHeader(0)], [0, false]);
  });
}

test("a transport that the card lacks gives a named error", () => {
  for (
    const [name, type] of [["irdma0", "uc"], ["bnxt_re0", "uc"], ["efa_0", "rc"], ["siw0", "ud"]] as const
  ) {
    const words = new RegExp(`${name} does not support ${type.toUpperCase()} queue pairs`);
    assert.throws(() => openSide({ device: name, qp: { type } }), rdmaError("EOPNOTSUPP", words));
  }
});

test("iWARP has flags and named errors for immediate data and atomics, and reads into one segment", () => {
  using side = openSide({ device: "siw0", qp: { sendSegments: 2 } });
  const { device, qp, region: local } = side;
  const { remote } = local;
  assert.deepEqual([device.transport, device.capabilities.immediate, device.capabilities.atomics], [
    "iwarp",
    false,
    false,
  ]);
  assert.throws(
    () => qp.prepareSend({ opcode: "send", immediate: 1 }),
    rdmaError("EOPNOTSUPP", /immediate data/),
  );
  assert.throws(
    () => qp.prepareSend({ opcode: "fetchAdd", local, remote }),
    rdmaError("EOPNOTSUPP", /atomic/),
  );
  assert.throws(
    () => qp.prepareSend({ opcode: "read", local: [local, local], remote }),
    rangeError(/at most 1/),
  );
  using _ = strict.fail("ibv_modify_qp", "EINVAL", 2);
  assert.throws(() => qp.connect(qp.endpoint), rdmaError("EINVAL", /only through the connection manager/));
});

test("EFA refuses unsignalled sends by name, before they are posted", () => {
  using side = openSide({ device: "efa_0", qp: { type: "ud" } });
  const { qp } = side;
  const refusal = rdmaError("EOPNOTSUPP", /unsignalled/);
  assert.throws(() => qp.prepareSend({ opcode: "send", signalled: false }), refusal);
  assert.throws(() => qp.prepareSendList({ opcode: "send", count: 2, signalled: "last" }), refusal);
  assert.throws(() => qp.prepareSend({ opcode: "send" }).setSignalled(false), refusal);
});

test("EFA is queried for what it has, and says what to use in place of RC", () => {
  using side = openSide({ device: "efa_0", qp: { type: "ud", queueKey: 77 } });
  const { state, port, queueKey, sendPsn } = side.qp.query();
  assert.deepEqual([state, port, queueKey, sendPsn], ["rts", 1, 77, side.qp.endpoint.psn]);
  assert.throws(() => side.pd.createQueuePair({ cq: side.cq }), rdmaError("EOPNOTSUPP", /"srd" or "ud"/));
});

test("a queue without events is waited for by timer, and through its descriptor", async () => {
  using pair = openPair({ device: "efa_0", qp: { type: "ud" } });
  const { a, b } = pair;
  const send = a.qp.prepareSend({ opcode: "send", immediate: 9, to: destination(a, b) });
  postReceive(b);
  const arrival = succeed(b.cq);
  await sleep(50);
  a.qp.postSend(send);
  assert.equal((await arrival)[0].immediate, 9);

  await sleep(20);
  const polls = strict.calls("ibv_poll_cq");
  await sleep(20);
  assert.equal(strict.calls("ibv_poll_cq"), polls, "it polls with nobody waiting");

  postReceive(b);
  a.qp.postSend(send);
  do {
    b.cq.arm();
    await readable(b.cq.fd, { signal: AbortSignal.timeout(10_000) });
  } while (b.cq.poll() === 0);
  assert.equal(b.cq.immediate(0), 9);
});

test("a request that is patched to no bytes and back never has an empty segment", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const send = a.qp.prepareSend({ opcode: "send", local: a.region });
  const receive = b.qp.prepareReceive({ local: b.region });
  for (const length of [0, 0, 5, 0, 5]) {
    for (const request of [send, receive]) request.setLocal(1, length);
    b.qp.postReceive(receive);
    a.qp.postSend(send);
    assert.equal((await succeed(b.cq))[0].length, length);
  }
});

for (
  const [first, second, mtu, depth] of [["mlx5_1", "mlx4_0", 2048, 4], ["mlx5_0", "irdma0", 1024, 8]] as const
) {
  test(`${first} and ${second} differ in MTU and read depth, and still move 64 KiB each way`, async () => {
    using pair = openPair({ device: first, size: 65536, b: { device: second } });
    const { a, b } = pair;
    assert.deepEqual([a.qp.query().mtu, a.qp.query().readDepth], [mtu, depth]);
    assert.ok(a.region.lkey >= 2 ** 31 && a.region.rkey >= 2 ** 31);
    b.bytes.set(pattern(65536));
    await perform(b, { opcode: "write", local: b.region, remote: a.region.remote });
    assertBytes(a.bytes, pattern(65536));
    b.bytes.set(pattern(65536, 1));
    const reads = a.qp.prepareSendList({
      opcode: "read",
      local: a.region,
      remote: b.region.remote,
      count: 16,
    });
    for (let i = 0; i < 16; i++) {
      reads.setLocal(i, 4096 * i, 4096);
      reads.setRemote(i, 4096 * i);
    }
    a.qp.postSend(reads);
    await succeed(a.cq, 16);
    assertBytes(a.bytes, pattern(65536, 1));
  });
}

test("InfiniBand goes by LID on the first active port, with no routing header", async () => {
  using pair = openPair({ device: "mlx5_1", qp: { type: "ud" }, b: { device: "mlx4_0" } });
  const { a, b } = pair;
  const { lid } = a.qp.endpoint;
  assert.deepEqual([a.qp.port, lid, a.device.port().linkLayer], [2, 0x202, "infiniband"]);
  assert.throws(
    () => a.pd.createAddressHandle({ gid: b.qp.endpoint.gid }),
    typeError(/needs the peer's lid/),
  );
  for (const side of [a, b]) postReceive(side);
  await perform(a, { opcode: "send", to: destination(a, b) });
  await succeed(b.cq);
  assert.deepEqual([b.cq.sourceLid(0), b.cq.hasRoutingHeader(0)], [lid, false]);
  const address = b.pd.createAddressHandleFromCompletion({ cq: b.cq, index: 0, header: b.bytes });
  await perform(b, { opcode: "send", immediate: 3, to: { address, qpNumber: a.qp.qpNumber } });
  assert.equal((await succeed(a.cq))[0].immediate, 3);
});

test("errnos of either sign give one code, and siw's 0 for a half-posted list is a failure", async () => {
  for (const device of ["irdma0", "siw0"]) {
    using pair = openPair({ device, qp: { sendDepth: 6 } });
    const { a, b } = pair;
    const list = a.qp.prepareSendList({ opcode: "write", remote: b.region.remote, count: 4 });
    a.qp.postSend(list);
    assert.throws(() => a.qp.postSend(list), {
      ...rdmaError("ENOMEM", /after 2 of the list.*full/),
      posted: 2,
    });
    assert.throws(() => a.qp.postSend(list), { ...rdmaError("ENOMEM"), posted: 0 });
    assert.deepEqual((await succeed(a.cq, 6)).map(({ id }) => id), [0, 1, 2, 3, 0, 1]);
    using _ = strict.fail("ibv_post_recv", "EINVAL");
    assert.throws(() => postReceive(a), { ...rdmaError("EINVAL"), operation: "ibv_post_recv" });
    using __ = strict.fail("ibv_query_pkey", "EINVAL");
    assert.throws(() => a.device.pkey(0), rdmaError("EINVAL"));
  }
});

test("the GID is chosen from a table with gaps and RoCE v1 entries", () => {
  using device = openDevice("mlx5_0");
  assert.deepEqual(device.gids().map(({ index }) => index), [0, 1, 4, 5, 8, 9]);
  assert.deepEqual([device.gid().index, device.gid({ family: "ipv6" }).index], [5, 9]);
  assert.throws(
    () => device.gid({ gidIndex: 2 }),
    rdmaError("EADDRNOTAVAIL", /slot 2 is empty.* 0, 1, 4, 5, 8, 9/),
  );
});

test("a RoCE v1 GID that cannot reach the peer times out with both GIDs named", () => {
  const words =
    /from GID ::ffff:192\.0\.2\.1 \(index 4, roce-v1\) to GID ::ffff:192\.0\.2\.4: .*RoCE version/;
  const options = { device: "mlx5_0", qp: { gidIndex: 4 }, b: { device: "irdma0", qp: {} } };
  assert.throws(() => openPair(options), rdmaError("ETIMEDOUT", words));
});

test("the default device is the first that opens and has an active port", () => {
  using _ = strict.listDevices(["mlx5_0", "irdma0", "bnxt_re0"]);
  try {
    strict.portEvent("irdma0", "PORT_ERR");
    strict.fail("ibv_open_device", "EACCES");
    using device = openDevice();
    assert.equal(device.name, "bnxt_re0");
    for (const name of ["mlx5_0", "bnxt_re0"] as const) strict.portEvent(name, "PORT_ERR");
    assert.throws(() => openDevice(), rdmaError("ENETDOWN", /no port of mlx5_0, irdma0, bnxt_re0 is active/));
  } finally {
    strict.reset();
  }
});

test("each step of setting a queue pair up queries its port once", () => {
  for (const device of ["mlx5_0", "mlx5_1"]) {
    using side = openSide({ device });
    const { pd, cq, qp, qp: { endpoint, port } } = side;
    const steps = [
      () => pd.createQueuePair({ cq, port, gidIndex: 0 }),
      () => qp.endpoint,
      () => qp.connect(endpoint),
      () => pd.createAddressHandle({ ...endpoint, port }),
    ];
    for (const step of steps) {
      const before = strict.calls("ibv_query_port");
      step();
      assert.equal(strict.calls("ibv_query_port") - before, 1, String(step));
    }
  }
});

test("a misspelt option is refused, with the nearest real one", () => {
  using side = openSide();
  const { device, pd, cq, qp, region } = side;
  const raw = pd.createQueuePair({ type: "raw", cq });
  const calls = {
    hugePages: () => pd.allocate(1, { hugepages: true }),
    remoteWrite: () => pd.register(side.bytes, { remotewrite: true }),
    receiveDepth: () => pd.createQueuePair({ cq, recvDepth: 1 }),
    segments: () => pd.createSharedReceiveQueue({ segment: 1 }),
    maxBacklog: () => pd.createReceivePool({ maxbacklog: 1 }),
    timestamps: () => device.createCompletionQueue({ timestamp: "device" }),
    gidIndex: () => device.gid({ gidindex: 1 }),
    retryCount: () => qp.connect(qp.endpoint, { retrycount: 1 }),
    hopLimit: () => pd.createAddressHandle({ ...qp.endpoint, hoplimit: 1 }),
    signalled: () => qp.prepareSend({ opcode: "send", signaled: false }),
    offset: () => qp.prepareReceive({ local: { region, ofset: 8 } }),
    destination: () => raw.createFlow({ udp: { destinaton: 9000 } }),
  };
  for (const [name, call] of Object.entries(calls)) {
    assert.throws(call, { name: "TypeError", message: new RegExp(`Did you mean "${name}"`) });
  }
});

test("a default completion queue holds every completion of all its queue pairs", async () => {
  for (const name of ["mlx5_0", "irdma0", "siw0"]) {
    using device = openDevice(name);
    const pd = device.createProtectionDomain();
    const cq = device.createCompletionQueue();
    const qps = Array.from({ length: 9 }, () => pd.createQueuePair({ cq }));
    for (const qp of qps) {
      qp.connect(qp.endpoint);
      qp.postReceive(qp.prepareReceiveList({ count: 128 }));
      qp.postSend(qp.prepareSendList({ opcode: "send", count: 128 }));
    }
    strict.settle();
    assert.equal((await succeed(cq, 9 * 256)).length, 9 * 256);
  }
});

test("a completion queue doubles, reuses the room of closed queue pairs, and counts a shared queue once", () => {
  using device = openDevice("bnxt_re0");
  const pd = device.createProtectionDomain();
  const cq = device.createCompletionQueue();
  const srq = pd.createSharedReceiveQueue({ depth: 1000 });
  const resizes = strict.calls("ibv_resize_cq");
  for (let round = 0; round < 3; round++) {
    const qps = Array.from({ length: 100 }, () => pd.createQueuePair({ cq, srq, sendDepth: 30 }));
    for (const qp of qps) qp.close();
  }
  assert.deepEqual([cq.depth, strict.calls("ibv_resize_cq") - resizes], [4120, 3]);
  const exact = device.createCompletionQueue({ depth: 4 });
  pd.createQueuePair({ cq: exact });
  assert.equal(exact.depth, 4);
});

test("a queue pair for which its completion queue cannot grow is refused", () => {
  using device = openDevice("siw0");
  const pd = device.createProtectionDomain();
  const cq = device.createCompletionQueue();
  pd.createQueuePair({ cq, sendDepth: 3000 });
  const live = strict.live().qp;
  assert.throws(
    () => pd.createQueuePair({ cq, sendDepth: 3000 }),
    rdmaError("EOPNOTSUPP", /would need 6256/),
  );
  assert.equal(strict.live().qp, live);
  assert.ok(pd.createQueuePair({ cq }).isOpen);
});

test("wall-clock stamps hold for a completion that is polled late, and when the card's clock cannot be read", async () => {
  for (const readable of [true, false]) {
    using _ = strict.fail("ibv_query_rt_values_ex", "EOPNOTSUPP", readable ? 0 : 1);
    using side = openSide({ cq: { timestamps: "wall-clock" } });
    const { qp, cq, region: { remote } } = side;
    const write = qp.prepareSend({ opcode: "write", remote });
    qp.connect(qp.endpoint);
    for (const delay of readable ? [100] : [0, 100]) {
      const before = Date.now();
      qp.postSend(write);
      strict.settle();
      const after = Date.now();
      if (delay > 0) await sleep(delay);
      assert.equal(cq.poll(), 1);
      const stamp = Number(cq.timestamp(0) / 1_000_000n);
      assert.ok(before - 1 <= stamp && stamp <= after + (readable ? 1 : 50), `${before} ${stamp} ${after}`);
    }
  }
});

test(
  "both ends of a benchmark register with relaxed ordering where perftest does",
  { timeout: 60_000 },
  async () => {
    await using session = await openSession();
    for (
      const [name, regions] of Object.entries({ "write-lat": 0, "write-bw": 2, "send-lat": 2, "read-bw": 2 })
    ) {
      const before = strict.relaxedRegions();
      await measure(session, { tests: [name] });
      assert.equal(strict.relaxedRegions() - before, regions, name);
    }
  },
);

test("fork support is turned on only where the kernel needs it", () => {
  const calls = strict.calls("ibv_fork_init");
  openDevice().close();
  assert.deepEqual([enableForkSupport(), strict.calls("ibv_fork_init")], ["unneeded", calls]);
  using _ = strict.setForkStatus("disabled");
  openDevice().close();
  assert.deepEqual([strict.calls("ibv_fork_init"), enableForkSupport()], [calls + 1, "enabled"]);
});

test("whichever set-up call fails, the error has its code and nothing is left behind", () => {
  const before = strict.live();
  // deno-fmt-ignore
  const verbs = ["ibv_get_device_list", "ibv_open_device", "ibv_query_device_ex", "ibv_query_port", "ibv_alloc_pd",
    "ibv_create_comp_channel", "ibv_create_cq", "ibv_create_qp", "ibv_modify_qp", "ibv_reg_mr"] as const;
  for (const verb of verbs) {
    using _ = strict.fail(verb, "EBADF");
    assert.throws(() => openSide({ device: "mlx5_0" }), rdmaError("EBADF"), verb);
    assert.deepEqual(strict.live(), before, verb);
  }
});
