// Transfers over two simulated EFA cards. On Debian 12 writes travel as packets: "npm run test:platforms -- efa" has
// the card's own.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { allocateMemory, CompletionQueue } from "../../mod.ts";
import * as format from "../../protocols/transfer/format.ts";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { cp, listen, newFolder, snapshot } from "../cp/support.ts";
import { cardWith, cutLink } from "../support/cards.ts";
import { until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { efaWrites as writes, secret, SIZE } from "./rig.ts";
import { noise, whole } from "./support.ts";

const asPackets = { skip: writes && "this libefa writes" };

function serve(options = {}) {
  const server = listenTransfer({ hostname: "127.0.0.1", port: 0, secret, ...options }),
    bytes = noise(SIZE, 9);
  server.publish("kv", bytes, { write: true });
  return Object.assign(server, { bytes });
}

const dial = (server, options = {}) =>
  connectTransfer({ hostname: "localhost", port: server.addr.port, secret, ...options });
const states = (peer) => peer.rails.map(({ transport, device, up }) => [transport, device, up]);

/** A rail joins in once its key has come, and a call can be over before that. */
async function useBoth(peer, call) {
  const before = peer.rails;
  await until(async () => {
    await call();
    return peer.rails.every(({ bytes }, i) => bytes > before[i].bytes);
  }, "bytes on both rails");
}

test("each card is paired with the server's in its position, and carries reads and writes", async () => {
  const heard = [];
  using server = serve({ onRail: ({ transport, device }) => heard.push([transport, device]) });
  using peer = await dial(server);
  const local = peer.register(new Uint8Array(SIZE)), kv = await peer.open("kv");
  await useBoth(peer, () => kv.read(local, whole(SIZE)));
  assertSameBytes(local.bytes, noise(SIZE, 9));
  local.bytes.set(noise(SIZE));
  await useBoth(peer, () => kv.write(local, whole(SIZE)));
  assertSameBytes(server.bytes, noise(SIZE));
  assert.deepEqual(states(peer), [["rdma", "efa_0", true], ["rdma", "efa_1", true]]);
  using second = await dial(server, { devices: ["efa_1"] });
  assert.deepEqual(states(second), [["rdma", "efa_1", true], ["rdma", "efa_0", false]]);
  assert.deepEqual(heard, [["rdma", "efa_0"], ["rdma", "efa_1"], ["rdma", "efa_1"]]);
});

test("the TCP port moves no data unless it is asked to, and EFA is not taken for granted", async () => {
  using server = serve(), plain = serve({ transport: "tcp" }), both = serve({ transport: "auto" });
  await assert.rejects(dial(server, { transport: "tcp" }), { code: "EPROTONOSUPPORT", message: /"auto"/ });
  await assert.rejects(dial(plain), { code: "ENODEV", message: /no EFA.*transport/ });
  using _first = cutLink("efa_0");
  await assert.rejects(dial(server), { code: "RETRY_EXC_ERR", message: /security group/ });
  using peer = await dial(both, { transport: "auto" });
  assert.deepEqual(states(peer), [["tcp", "", true]]);
});

test("a write and its notice wait until the server has counted its bytes", async (t) => {
  using server = serve({ devices: ["efa_0"] });
  const { wait } = CompletionQueue.prototype, counting = Promise.withResolvers();
  t.after(() => CompletionQueue.prototype.wait = wait);
  // The server's queue is the first to wait. The simulated card works when the client polls.
  let servers, isHeld = false, notices = 0, isWritten = false;
  CompletionQueue.prototype.wait = async function (options) {
    servers ??= this;
    await wait.call(this, options);
    if (this === servers && isHeld) await counting.promise;
  };
  using peer = await dial(server, { rails: [] });
  const local = peer.register(noise(4096)), kv = await peer.open("kv");
  server.notices().next().then(() => notices++);
  isHeld = true;
  const writing = kv.write(local, whole(4096), { notice: Uint8Array.of(1) }).then(() => isWritten = true);
  const into = peer.register(new Uint8Array(8));
  await kv.read(into, [{ localOffset: 0, remoteOffset: 8192, length: 8 }]);
  assertSameBytes(into.bytes, server.bytes.subarray(8192, 8200));
  await sleep(50);
  assert.deepEqual([isWritten, notices], [false, 0]);
  counting.resolve();
  await writing;
  assertSameBytes(server.bytes.subarray(0, 4096), local.bytes);
  assert.equal(notices, 1);
});

for (const opcode of ["read", "write"]) {
  const survives = opcode === "read" || !writes;
  test(`a ${opcode} ${survives ? "survives" : "fails with"} a rail, which stays down until it works`, async () => {
    using server = serve(), peer = await dial(server);
    const local = peer.register(new Uint8Array(SIZE)), kv = await peer.open("kv");
    await useBoth(peer, () => kv.read(local, whole(SIZE)));
    local.bytes.set(noise(SIZE));
    using cut = cutLink("efa_1");
    const call = () => kv[opcode](local, whole(SIZE), opcode === "write" ? { notice: Uint8Array.of(1) } : {});
    if (!survives) await assert.rejects(call(), { code: "RETRY_EXC_ERR", message: /may still land/ });
    await call();
    await sleep(100);
    for (const bytes of [local.bytes, server.bytes]) {
      assertSameBytes(bytes, noise(SIZE, opcode === "read" ? 9 : 1));
    }
    assert.deepEqual(peer.rails.map(({ up }) => up), [true, false]);
    cut.restore();
    await useBoth(peer, () => kv[opcode](local, whole(SIZE)));
    server.close();
    assert.equal((await Array.fromAsync(server.notices())).length, opcode === "write" ? 1 : 0);
  });
}

test("the server checks each packet's block, key and length", asPackets, async (t) => {
  const errors = [], { set } = Uint8Array.prototype;
  t.after(() => delete Uint8Array.prototype.set);
  using server = serve({ onError: ({ message }) => errors.push(message) }),
    peer = await dial(server, { rails: [] });
  const local = peer.register(new Uint8Array(8)), kv = await peer.open("kv");
  const faults = [[6, /at offset \d+ of/], [2, /key/], [15, /another length/]];
  for (const [at, message] of faults) {
    // A packet's head is copied to its slot.
    Uint8Array.prototype.set = function (bytes, offset) {
      if (bytes.length === format.PACKET_HEAD && bytes[0] === 1 && bytes[1] === 1) bytes[at] ^= 0x40;
      set.call(this, bytes, offset);
    };
    errors.length = 0;
    await assert.rejects(kv.write(local, whole(8)));
    assert.match(errors[0], message);
  }
  assertSameBytes(server.bytes, noise(SIZE, 9));
});

test("foreign memory is read, and is written only where the card can", async () => {
  using memory = allocateMemory(4096), server = serve(), peer = await dial(server);
  const foreign = { address: memory.handle, length: 4096 }, local = peer.register(new Uint8Array(4096));
  memory.bytes.set(noise(4096));
  server.publish("fixed", foreign);
  await (await peer.open("fixed")).read(local, whole(4096));
  assertSameBytes(local.bytes, noise(4096));
  await (await peer.open("kv")).write(peer.register(foreign), whole(4096));
  assertSameBytes(server.bytes.subarray(0, 4096), noise(4096));
  const publish = () => server.publish("gpu", foreign, { write: true });
  if (!writes) return assert.throws(publish, { code: "EOPNOTSUPP", message: /writes/ });
  publish();
  local.bytes.fill(3);
  await (await peer.open("gpu")).write(local, whole(4096));
  assertSameBytes(memory.bytes, local.bytes);
});

test("a card that cannot read is refused by name, or passed over", async () => {
  using card = await cardWith({ provider: "efa", traits: ["sends-only"] });
  assert.match((await card.run("tests/transfer/without-card.ts", ["rdma", "efa_0"])).stderr, /need reads/);
  assert.equal((await card.run("tests/transfer/without-card.ts", ["auto", "efa_0"])).stdout, "tcp\n");
});

test("cp copies over both cards, with no option", async () => {
  const from = newFolder(), to = newFolder();
  writeFileSync(join(from, "large"), noise(20_000_003));
  writeFileSync(join(from, "small"), "1");
  await using listener = await listen(to, ["--once", "--bind", "127.0.0.1"]);
  const { code, stdout, stderr } = await cp([`${from}/.`, listener.host]);
  assert.deepEqual([code, (await listener.finished).code], [0, 0], stderr);
  assert.match(stdout, /Copied 2 files.* (2 rails|efa_0.*efa_1)/);
  assert.deepEqual(snapshot(to), snapshot(from));
});
