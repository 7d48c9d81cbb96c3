import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { allocateMemory, type MemoryRegion } from "../../../verbs/mod.ts";
import { collectGarbage, runtime } from "../../support/environment.ts";
import {
  ALL_ACCESS,
  assertBytes,
  openPair,
  openSide,
  pattern,
  perform,
  rangeError,
  rdmaError,
  succeed,
  take,
  typeError,
} from "../../support/verbs.ts";
import { testWith } from "../../support/verbs_suite.ts";

const WRITABLE = { remoteWrite: true };

testWith(
  ["rc"],
  "the card writes straight into a buffer, a shared buffer or a view of any kind",
  async () => {
    using pair = openPair();
    const { a, b } = pair;
    const sources = [
      new ArrayBuffer(64),
      new SharedArrayBuffer(64),
      new Uint8Array(16),
      new Uint8Array(new SharedArrayBuffer(9000), 4090, 64),
      new Float64Array(new ArrayBuffer(128), 24, 8),
      new DataView(new ArrayBuffer(128), 3, 64),
      Buffer.alloc(100).subarray(30, 94),
      new WebAssembly.Memory({ initial: 1 }).buffer,
    ];
    for (const [seed, source] of sources.entries()) {
      using region = b.pd.register(source, WRITABLE);
      const length = Math.min(64, source.byteLength);
      a.bytes.set(pattern(length, seed));
      await perform(a, { opcode: "write", local: { region: a.region, length }, remote: region.remote });
      const [buffer, offset] = ArrayBuffer.isView(source) ? [source.buffer, source.byteOffset] : [source, 0];
      const expected = new Uint8Array(buffer.byteLength);
      expected.set(pattern(length, seed), offset);
      assertBytes(new Uint8Array(buffer), expected);
      assertBytes(region.view(1, length - 1), pattern(length, seed).subarray(1));
      assert.ok(region.buffer === buffer && region.length === source.byteLength);
    }
  },
);

testWith([], "memory that could move or is not there is refused", () => {
  using side = openSide();
  const { pd } = side;
  const detached = new ArrayBuffer(8);
  detached.transfer();
  const resizable = new ArrayBuffer(8, { maxByteLength: 16 });
  for (
    const source of [resizable, new Uint8Array(resizable), new SharedArrayBuffer(8, { maxByteLength: 16 })]
  ) {
    assert.throws(() => pd.register(source), typeError(/resizable/));
  }
  assert.throws(() => pd.register(detached), typeError(/detached/));
  assert.throws(() => pd.register(new Uint8Array(0)), rangeError(/empty/));
  assert.throws(() => pd.register([1] as never), typeError(/not an Array/));
  assert.throws(() => pd.allocate(0), RangeError);
  assert.throws(() => pd.allocate(8, { localWrite: false, remoteWrite: true }), typeError(/need localWrite/));
  assert.throws(() => pd.registerAddress(4096, 4096), rdmaError("EFAULT", /not mapped/));
});

testWith(["rc"], "one allocation serves several contexts, and closing it closes their regions", async () => {
  using pair = openPair();
  const { a, b } = pair;
  using memory = allocateMemory(8192);
  assert.equal(memory.handle % 4096, 0);
  const whole = a.pd.register(memory);
  const half = b.pd.register(memory.view(4096, 4096), WRITABLE);
  memory.bytes.set(pattern(4096));
  await perform(a, { opcode: "write", local: { region: whole, length: 4096 }, remote: half.remote });
  assertBytes(whole.view(4096, 4096), pattern(4096));
  whole.close();
  assert.equal(memory.bytes[0], pattern(1)[0]);
  memory.close();
  assert.equal(half.isOpen, false);
});

testWith(["rc"], "foreign memory carries data but has no bytes", async () => {
  using memory = allocateMemory(4096);
  using pair = openPair();
  const { a, b } = pair;
  const foreign = a.pd.registerAddress(memory.handle + 100, 200);
  memory.bytes.set(pattern(200), 100);
  await perform(a, { opcode: "write", local: foreign, remote: b.region.remote });
  assertBytes(b.bytes.subarray(0, 200), pattern(200));
  assert.throws(() => foreign.bytes, typeError(/foreign/));
  assert.throws(
    () => a.qp.prepareSend({ opcode: "send", local: foreign, inline: true }),
    typeError(/Foreign/),
  );
});

testWith(
  ["rc", "onDemandPaging"],
  "an on-demand region carries data, with or without a prefetch",
  async () => {
    using pair = openPair();
    const { a, b } = pair;
    const region = b.pd.allocate(1 << 26, { onDemand: true, remoteWrite: true });
    region.prefetch(0, 16384);
    assert.throws(() => b.region.prefetch(0, 1), typeError(/onDemand/));
    a.bytes.set(pattern(16384));
    for (const offset of [0, 1 << 25]) {
      await perform(a, { opcode: "write", local: a.region, remote: region.remote.slice(offset) });
      assertBytes(region.view(offset, 16384), a.bytes);
    }
  },
);

testWith([], "a view that is kept past close is empty, and cannot reach the next allocation", () => {
  using side = openSide();
  const region = side.pd.allocate(8192);
  const { bytes, buffer } = region;
  const data = new DataView(buffer);
  bytes.fill(9);
  region.close();
  const next = side.pd.allocate(8192);
  bytes[0] = 1;
  assert.deepEqual([bytes.length, bytes[0]], [0, undefined]);
  assert.throws(() => data.getUint8(0), TypeError);
  assert.throws(() => region.bytes, typeError(/region is closed/));
  assertBytes(next.bytes, new Uint8Array(8192));
});

testWith(
  [],
  "allocated memory that was transferred away reads as zeros after close, and is never used again",
  () => {
    using side = openSide();
    const region = side.pd.allocate(8192);
    region.bytes.fill(9);
    const escaped = new Uint8Array((region.buffer as ArrayBuffer).transfer());
    assert.throws(() => region.bytes, typeError(/transferred/));
    region.close();
    assertBytes(escaped, new Uint8Array(8192));
    const next = side.pd.allocate(8192);
    escaped.fill(5);
    assertBytes(next.bytes, new Uint8Array(8192));
  },
);

testWith([], "a registered buffer cannot be transferred, and a WebAssembly memory still grows", () => {
  using side = openSide();
  for (const length of [32, 65536]) {
    const buffer = new ArrayBuffer(length);
    side.pd.register(new Uint8Array(buffer, 8));
    assert.throws(() => structuredClone(buffer, { transfer: [buffer] }));
    if (runtime === "deno") assert.throws(() => buffer.transfer(), TypeError);
    assert.equal(buffer.byteLength, length);
  }
  const memory = new WebAssembly.Memory({ initial: 1 });
  side.pd.register(memory.buffer).close();
  assert.equal(memory.grow(1), 1);
});

testWith(["rc"], "a registered buffer that was transferred stops its requests", async () => {
  using pair = openPair();
  const { a, b } = pair;
  const buffer = new ArrayBuffer(32);
  const local = a.pd.register(buffer, { transferable: true });
  const write = a.qp.prepareSend({ opcode: "write", local, remote: b.region.remote, inline: true });
  a.qp.postSend(write);
  await succeed(a.cq);
  structuredClone(buffer, { transfer: [buffer] });
  assert.throws(() => a.qp.postSend(write), typeError(/transferred while it was registered/));
  assert.throws(() => local.bytes, typeError(/transferred/));
  local.close();
});

testWith(["rc"], "the collector frees nothing that the card still uses", async () => {
  using pair = openPair();
  const { a, b } = pair;
  let weak: WeakRef<MemoryRegion>;
  (() => {
    const region = b.pd.register(new ArrayBuffer(4096));
    b.qp.postReceive(b.qp.prepareReceive({ local: region }));
    weak = new WeakRef(region);
  })();
  await nextTurn();
  collectGarbage();
  const bystanders = Array.from({ length: 100 }, () => new Uint8Array(4096));
  a.bytes.set(pattern(4096));
  await perform(a, { opcode: "send", local: { region: a.region, length: 4096 } });
  await succeed(b.cq);
  assertBytes(weak!.deref()!.bytes, pattern(4096));
  for (const bytes of bystanders) assertBytes(bytes, new Uint8Array(4096));
});

testWith(
  ["rc"],
  "a region that closes under a posted receive fails it, and the next owner sees nothing",
  async () => {
    using pair = openPair();
    const { a, b } = pair;
    const region = b.pd.allocate(4096);
    b.qp.postReceive(b.qp.prepareReceive({ local: region }));
    region.close();
    const next = b.pd.allocate(4096, ALL_ACCESS);
    a.bytes.fill(1);
    a.qp.postSend(a.qp.prepareSend({ opcode: "send", local: { region: a.region, length: 4096 } }));
    assert.ok((await take(b.cq))[0].error);
    assertBytes(next.bytes, new Uint8Array(4096));
  },
);
