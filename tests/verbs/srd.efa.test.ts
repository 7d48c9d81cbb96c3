// Level 1 on the real libefa. Debian 12's cannot write: "npm run test:platforms -- efa" runs this on one that can.

import assert from "node:assert/strict";
import process from "node:process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openDevice, RemoteRegion } from "../../mod.ts";
import { cutLink } from "../support/cards.ts";
import { runtime, secondCard } from "../support/environment.ts";
import {
  assertBytes,
  bytesPerRequest,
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

const { writes } = (() => {
  using device = openDevice();
  return device.capabilities;
})();
const needsWrites = { skip: !writes && "this libefa cannot write" };

/** Two SRD queue pairs on two devices. `to` leads from `a` to `b`, which has a handle for `a`. */
function openSrd(qp = {}, size = 1 << 18) {
  const pair = openPair({ size, qp: { type: "srd", ...qp }, b: { device: secondCard!.deviceName } });
  return { ...pair, to: destination(pair.a, pair.b), back: destination(pair.b, pair.a) };
}

async function failure({ qp, cq }, options) {
  qp.postSend(qp.prepareSend(options));
  const [{ error }] = await take(cq);
  return [error?.code, cq.vendorError(0)];
}

test("an EFA tells what it has, and a queue pair is ready with a key of its own", () => {
  using pair = openSrd({ inlineSize: 512 });
  const { device, pd, cq, qp } = pair.a;
  const { rc, srd, reads, writeImmediate, unsignalled } = device.capabilities;
  assert.deepEqual([rc, srd, reads, writeImmediate, unsignalled], [false, true, true, writes, false]);
  if (process.env.RDMAKIT_TEST_RDMA_CORE) assert.ok(writes);
  assert.deepEqual([device.limits.rdmaLength, qp.maxMessageLength, qp.inlineSize], [2 ** 30, 8928, 32]);
  assert.deepEqual([qp.state, qp.query().queueKey], ["rts", qp.endpoint.queueKey]);
  assert.notEqual(qp.queueKey, pair.b.qp.queueKey);
  assert.ok(qp.queueKey < 2 ** 31);
  assert.throws(() => pd.createQueuePair({ cq }), rdmaError("EOPNOTSUPP", /"srd" or "ud"/));
  assert.throws(() => qp.connect(pair.b.qp.endpoint), typeError(/Only an RC or UC/));
});

test("sends carry their bytes and immediate data, gathered, inline or empty, with no header", async () => {
  using pair = openSrd({ sendSegments: 2, receiveSegments: 2 });
  const { a, b, to } = pair;
  const { region } = a;
  a.bytes.set(pattern(8928));
  const halves = [{ region, length: 100 }, { region, offset: 100, length: 8828 }];
  for (
    const [length, options] of [[8928, { local: halves }], [32, {
      local: { region, length: 32 },
      inline: true,
    }], [0, {}]]
  ) {
    b.bytes.fill(0);
    const local = [{ region: b.region, length: 10 }, { region: b.region, offset: 10, length: 9000 }];
    b.qp.postReceive(b.qp.prepareReceive(length === 0 ? {} : { local }));
    await perform(a, { opcode: "send", immediate: 0xfedc_ba98, to, ...options });
    const [got] = await succeed(b.cq);
    assert.deepEqual([got.opcode, got.length, got.immediate, got.sourceQpNumber], [
      "receive",
      length,
      0xfedc_ba98,
      a.qp.qpNumber,
    ]);
    assertBytes(b.bytes.subarray(0, length), pattern(length));
  }
});

test("a send and a receive of several segments may have no bytes in any", async () => {
  using pair = openSrd({ sendSegments: 2, receiveSegments: 2 });
  const { a, b, to } = pair;
  const empty = (region) => [{ region, length: 0 }, { region, length: 0 }];
  b.qp.postReceive(b.qp.prepareReceive({ local: empty(b.region) }));
  await perform(a, { opcode: "send", local: empty(a.region), immediate: 5, to });
  const [{ length, immediate }] = await succeed(b.cq);
  assert.deepEqual([length, immediate], [0, 5]);
});

test("lists of reads complete out of order, lap after lap, each with its own id, peer and bytes", async () => {
  using pair = openSrd({ sendDepth: 64 });
  const { a, b, to } = pair;
  const list = a.qp.prepareSendList({
    opcode: "read",
    local: a.region,
    remote: b.region.remote,
    to,
    count: 50,
  });
  for (let lap = 0; lap < 6; lap++) {
    const count = 50 - lap;
    b.bytes.set(pattern(50 * 1000, lap));
    const ids = Array.from({ length: count }, (_, i) => 2 ** 40 * lap + i);
    for (const [i, id] of ids.entries()) {
      list.setId(i, id);
      list.setLocal(i, i * 1000, 1000);
      list.setRemote(i, i * 1000);
    }
    a.qp.postSend(list, lap === 0 ? undefined : count);
    const completed = (await succeed(a.cq, count)).map(({ id }) => id);
    assert.notDeepEqual(completed, ids);
    assert.deepEqual(completed.sort((x, y) => x - y), ids);
    assertBytes(a.bytes.subarray(0, count * 1000), pattern(count * 1000, lap));
  }
  list.setDestination(1, { ...to, qpNumber: 999 });
  a.qp.postSend(list, 3);
  assert.deepEqual((await take(a.cq, 3)).filter(({ error }) => error).map(({ id }) => id % 2 ** 40), [1]);
});

test("patching, posting and polling reads allocates nothing", {
  skip: runtime === "deno" && "Deno takes addresses as BigInts",
}, () => {
  using pair = openSrd();
  const { a: { qp, cq, region }, b, to } = pair;
  const list = qp.prepareSendList({
    opcode: "read",
    local: { region, length: 8 },
    remote: b.region.remote,
    to,
    count: 64,
  });
  const bytes = bytesPerRequest(8192, () => {
    for (let i = 0; i < 8192; i++) {
      list.setRemote(i & 63, i);
      if ((i & 63) < 63) continue;
      qp.postSend(list);
      for (let left = 64; left > 0;) left -= cq.poll();
    }
  });
  assert.ok(bytes < 2, `${bytes} bytes for each`);
});

test("a read reaches an address with all 64 bits, and may be empty", async () => {
  using pair = openSrd();
  const { a, b, to } = pair;
  const high = RemoteRegion.fromJSON({
    ...b.region.remote.toJSON(),
    address: `0x${(2n ** 63n + BigInt(b.region.address)).toString(16)}`,
  });
  assert.deepEqual(
    await failure(a, { opcode: "read", local: { region: a.region, length: 8 }, remote: high, to }),
    ["REM_ACCESS_ERR", 7],
  );
  await perform(a, { opcode: "read", remote: b.region.remote, to });
});

test(
  "a write lands, and with immediate data uses up a receive that tells its whole length",
  needsWrites,
  async () => {
    using pair = openSrd();
    const { a, b, to } = pair;
    const local = { region: a.region, length: 200_000 };
    for (const immediate of [undefined, 0x8000_0001]) {
      a.bytes.set(pattern(200_000, immediate ? 1 : 2));
      if (immediate) b.qp.postReceive(b.qp.prepareReceive({ id: 5 }));
      assert.equal(
        (await perform(a, { opcode: "write", local, remote: b.region.remote, to, immediate })).opcode,
        "write",
      );
      assertBytes(b.bytes.subarray(0, 200_000), a.bytes.subarray(0, 200_000));
    }
    const [got] = await succeed(b.cq);
    assert.deepEqual([got.id, got.opcode, got.length, got.immediate], [
      5,
      "receiveWrite",
      200_000,
      0x8000_0001,
    ]);
  },
);

test("without writes, both the right and the request are refused by name", {
  skip: writes && "this libefa writes",
}, () => {
  using pair = openSrd();
  const { a, b, to } = pair;
  const refusal = rdmaError("EOPNOTSUPP", /capabilities\.writes/);
  assert.throws(() => a.pd.allocate(64, { remoteWrite: true }), refusal);
  assert.throws(() => a.qp.prepareSend({ opcode: "write", remote: b.region.remote, to }), refusal);
});

test("what SRD lacks is refused before it is posted", () => {
  using pair = openSrd({ sendSegments: 2 });
  const { a: { qp, region, pd, cq }, b, to } = pair;
  const local = { region, length: 8 };
  const read = { opcode: "read", local, remote: b.region.remote, to };
  const post = (options) => () => qp.postSend(qp.prepareSend(options));
  assert.throws(post({ ...read, fence: true }), typeError(/does not take fence/));
  assert.throws(post({ ...read, signalled: false }), rdmaError("EOPNOTSUPP"));
  assert.throws(post({ ...read, local: [local, local] }), rangeError(/segments/));
  assert.throws(post({ ...read, opcode: "fetchAdd" }), typeError(/SRD queue pair cannot/));
  assert.throws(post({ ...read, to: undefined }), typeError(/needs a destination/));
  assert.throws(post({ ...read, to: { ...to, queueKey: undefined } }), typeError(/queueKey/));
  assert.throws(
    post({ opcode: "send", local: { region, length: 8929 }, to }),
    rangeError(/longer than 8928/),
  );
  assert.throws(
    () => qp.postReceive(qp.prepareReceive({ local: { region, length: 65536 } })),
    rangeError(/65535/),
  );
  assert.throws(() => pd.createQueuePair({ type: "ud", cq, rnrRetryCount: 1 }), typeError(/is for SRD/));
  assert.throws(() => qp.modify({ state: "reset" }), typeError(/Create another/));
  const request = qp.prepareSend(read);
  qp.postSend(request);
  to.address.close();
  assert.throws(() => qp.postSend(request), typeError(/address handle is closed/));
});

test("a queue pair that asks for no receives and no segments does not crash libefa", async () => {
  using pair = openSrd({ receiveDepth: 0, receiveSegments: 0, sendSegments: 0 });
  pair.b.qp.postReceive(pair.b.qp.prepareReceive());
  await perform(pair.a, { opcode: "send", immediate: 3, to: pair.to });
  assert.equal((await succeed(pair.b.cq))[0].immediate, 3);
});

test("a list of reads that does not fit goes in not at all", async () => {
  using pair = openSrd({ sendDepth: 32 });
  const { a, b, to } = pair;
  const list = a.qp.prepareSendList({
    opcode: "read",
    local: a.region,
    remote: b.region.remote,
    to,
    count: 20,
  });
  a.qp.postSend(list);
  assert.throws(() => a.qp.postSend(list), { code: "ENOMEM", posted: 0 });
  a.qp.postSend(list, 12);
  await succeed(a.cq, 32);
  assert.equal(a.cq.poll(), 0);
});

test("a failure has one code with every libefa, and fails one request", async () => {
  using pair = openSrd({ rnrRetryCount: 0 });
  const { a, b, to, back } = pair;
  const local = { region: a.region, length: 100 };
  const read = { opcode: "read", local, remote: b.region.remote, to };
  const send = { opcode: "send", local, to };
  assert.deepEqual(await failure(a, { ...read, remote: b.pd.allocate(100).remote }), ["REM_ACCESS_ERR", 7]);
  assert.deepEqual(await failure(a, { ...send, to: { ...to, queueKey: to.queueKey ^ 1 } }), [
    "RETRY_EXC_ERR",
    9,
  ]);
  assert.deepEqual(await failure(a, send), ["RNR_RETRY_EXC_ERR", 10]);
  postReceive(b, { length: 99 });
  assert.deepEqual(await failure(a, send), ["REM_INV_REQ_ERR", 11]);
  const address = a.pd.createAddressHandle({ gid: "fe80::99" });
  assert.deepEqual(await failure(a, { ...read, to: { ...to, address } }), ["RETRY_EXC_ERR", 15]);
  {
    using _ = cutLink(b.device.name);
    assert.deepEqual(await failure(a, read), ["RETRY_EXC_ERR", 13]);
  }
  b.bytes.set(pattern(100));
  await perform(a, read);
  assertBytes(a.bytes.subarray(0, 100), pattern(100));
  back.address.close();
  await assert.rejects(perform(a, read), rdmaError("REM_OP_ERR", /no address handle/));
  b.qp.close();
  assert.deepEqual(await failure(a, read), ["RETRY_EXC_ERR", 9]);
});

test("a send waits for a receive, others overtake it, and a sleeping wait hears of it", async () => {
  using pair = openSrd();
  const { a, b, to } = pair;
  a.qp.postSend(a.qp.prepareSend({ opcode: "send", id: 1, to }));
  assert.equal((await perform(a, { opcode: "read", id: 2, remote: b.region.remote, to })).id, 2);
  const both = Promise.all([succeed(a.cq), succeed(b.cq)]);
  await sleep(30);
  postReceive(b, { id: 3 });
  assert.deepEqual((await both).flat().map(({ id }) => id), [1, 3]);
});

for (const alone of [false, true]) {
  test(`a closed queue pair's completions reach neither a poll nor its successor${alone ? ", if it was its queue's last" : ""}`, async () => {
    using pair = openSrd();
    const { a, b, to } = pair;
    const read = { opcode: "read", local: { region: a.region, length: 64 }, remote: b.region.remote, to };
    const other = alone ? undefined : a.pd.createQueuePair({ type: "srd", cq: a.cq });
    for (const qp of [a.qp, other]) {
      qp?.postSend(qp.prepareSendList({ ...read, count: 40, id: qp === other ? 100 : 0 }));
    }
    await sleep(50);
    a.qp.close();
    const successors = [0, 1].map(() => a.pd.createQueuePair({ type: "srd", cq: a.cq }));
    assert.ok(successors.some(({ qpNumber }) => qpNumber === a.qp.qpNumber));
    if (other) assert.ok((await succeed(a.cq, 40)).every(({ id }) => id >= 100));
    for (const qp of successors) assert.equal((await perform({ qp, cq: a.cq }, { ...read, id: 7 })).id, 7);
    assert.equal(a.cq.poll(), 0);
  });
}

test("UD works, with room for a header that names no sender", async () => {
  using a = openSide({ qp: { type: "ud" } });
  using b = openSide({ qp: { type: "ud" } });
  a.bytes.set(pattern(500));
  postReceive(b);
  await perform(a, { opcode: "send", local: { region: a.region, length: 500 }, to: destination(a, b) });
  assert.equal((await succeed(b.cq))[0].length, 540);
  assertBytes(b.bytes.subarray(40, 540), pattern(500));
  const from = { cq: b.cq, index: 0, header: b.bytes };
  assert.throws(
    () => b.pd.createAddressHandleFromCompletion(from),
    rdmaError("EOPNOTSUPP", /no routing header/),
  );
});
