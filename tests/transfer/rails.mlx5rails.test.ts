// Transfers over two simulated cards.
import assert from "node:assert/strict";
import { test } from "node:test";
import { allocateMemory, ProtectionDomain, RdmaError } from "../../mod.ts";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { cutLink } from "../support/cards.ts";
import * as first from "../support/environment.ts";
import { until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { secret, SIZE } from "./rig.ts";
import { noise, whole } from "./support.ts";

const cards = [first, first.secondCard!];

function serve(options = {}) {
  const server = listenTransfer({ port: 0, secret, ...options }), bytes = noise(SIZE, 9);
  return Object.assign(server, { bytes, published: server.publish("kv", bytes, { write: true }) });
}

const dial = (server, options = {}) =>
  connectTransfer({ hostname: first.address, port: server.addr.port, secret, ackTimeout: 10, ...options });
const allUp = (peer) => until(() => peer.rails.filter(({ up }) => up).length === 2, "both rails", 20_000);

/** A rail joins in once its key has come, and a call can be over before that. */
async function useBoth(peer, kv, local) {
  const before = peer.rails;
  await until(async () => {
    await kv.read(local, whole(SIZE));
    return peer.rails.every(({ bytes }, i) => bytes > before[i].bytes);
  }, "bytes on both rails");
}

test("the second rail is found and used", async () => {
  using server = serve(), peer = await dial(server);
  await allUp(peer);
  assert.deepEqual(
    peer.rails.map(({ device, localAddr, remoteAddr }) => [device, localAddr.hostname, remoteAddr.hostname]),
    cards.map(({ deviceName, address }) => [deviceName, address, address]),
  );
  const local = peer.register(new Uint8Array(SIZE));
  await useBoth(peer, await peer.open("kv"), local);
  assertSameBytes(local.bytes, server.bytes);
});

for (const [lost, opcode] of [[0, "write"], [1, "write"], [0, "read"]]) {
  test(`a ${opcode} survives the loss of rail ${lost}, which comes back`, async () => {
    using server = serve(), peer = await dial(server);
    await allUp(peer);
    const local = peer.register(new Uint8Array(SIZE)), kv = await peer.open("kv");
    await useBoth(peer, kv, local);
    local.bytes.set(noise(SIZE));
    using cut = cutLink(cards[lost].deviceName);
    await kv[opcode](local, whole(SIZE));
    for (const bytes of [local.bytes, server.bytes]) {
      assertSameBytes(bytes, noise(SIZE, opcode === "read" ? 9 : 1));
    }
    assert.deepEqual(peer.rails.map(({ up }) => up), [lost !== 0, lost !== 1]);
    cut.restore();
    await allUp(peer);
    await useBoth(peer, kv, local);
  });
}

const pinnedOn = (memory) => [...memory.regions].map(({ pd }) => pd.device.name);
const states = (peer) => peer.rails.map(({ device, up, error }) => [device, up, error?.code]);

test("onRail tells of an idle rail that is lost, and of its return", async () => {
  const events = [];
  using server = serve();
  using peer = await dial(server, {
    railTimeout: 60_000,
    keepAlive: 50,
    onRail: (rail) => events.push(rail),
  });
  await allUp(peer);
  events.length = 0;
  using cut = cutLink("mlx5_1");
  await until(() => events.length === 1, "the loss");
  cut.restore();
  await until(() => events.length === 2, "the return");
  assert.deepEqual(events.map(({ device, up }) => [device, up]), [["mlx5_1", false], ["mlx5_1", true]]);
});

test("a rail that fails at first is listed, and joins later with the memory and names that there are", async () => {
  using server = serve(), cut = cutLink("mlx5_1"), peer = await dial(server);
  await until(() => peer.rails[1].error.code === "ETIMEDOUT", "the first attempt");
  const local = peer.register(new Uint8Array(SIZE)), kv = await peer.open("kv");
  cut.restore();
  await useBoth(peer, kv, local);
  assertSameBytes(local.bytes, server.bytes);
});

test("a card that has no route to the server is listed with the reason, and pins nothing", async () => {
  using server = serve({ devices: ["mlx5_0"] }), peer = await dial(server), memory = allocateMemory(4096);
  await until(() => peer.rails[1].error.code !== "EINPROGRESS", "the guess");
  assert.deepEqual(states(peer), [["mlx5_0", true, undefined], ["mlx5_1", false, "EHOSTUNREACH"]]);
  server.publish("other", memory);
  peer.register(memory);
  assert.deepEqual(pinnedOn(memory), ["mlx5_0", "mlx5_0"]);
  await assert.rejects(dial(server, { hostname: cards[1].address }), { code: "EXDEV", message: /devices/ });
});

test("a client keeps to its devices, even if the address leads through another card", async () => {
  using server = serve(), peer = await dial(server, { devices: ["mlx5_1"] }), memory = allocateMemory(SIZE);
  assert.deepEqual(states(peer), [["mlx5_1", true, undefined], ["mlx5_0", false, "EXDEV"]]);
  await (await peer.open("kv")).read(peer.register(memory), whole(SIZE));
  assertSameBytes(memory.bytes, server.bytes);
  assert.deepEqual(pinnedOn(memory), ["mlx5_1"]);
  await assert.rejects(dial(server, { devices: ["mlx5_l"] }), { code: "ENODEV", message: /mlx5_0, mlx5_1/ });
  using narrow = serve({ devices: ["mlx5_0"] });
  await assert.rejects(dial(narrow, { devices: ["mlx5_1"] }), { code: "EHOSTUNREACH" });
});

test("a card that refuses some memory is left out for it, at either end", async (t) => {
  using server = serve(), peer = await dial(server), ours = allocateMemory(SIZE);
  await allUp(peer);
  const { register } = ProtectionDomain.prototype, theirs = noise(SIZE, 4), refused = new Set([ours, theirs]);
  t.after(() => ProtectionDomain.prototype.register = register);
  ProtectionDomain.prototype.register = function (source, access) {
    if (this.device.name === "mlx5_1" || !refused.has(source)) return register.call(this, source, access);
    throw new RdmaError("Not that kind of memory", { code: "EOPNOTSUPP", operation: "ibv_reg_mr" });
  };
  server.publish("odd", theirs);
  const [kv, odd] = await Promise.all(["kv", "odd"].map((name) => peer.open(name)));
  const local = peer.register(ours), plain = peer.register(new Uint8Array(SIZE));
  await Promise.all([kv.read(local, whole(SIZE)), odd.read(plain, whole(SIZE))]);
  assertSameBytes(ours.bytes, server.bytes);
  assertSameBytes(plain.bytes, theirs);
  assert.deepEqual(peer.rails.map(({ bytes }) => bytes), [0, 2 * SIZE]);

  const apart = peer.register(new Uint8Array(8), { devices: ["mlx5_0"] });
  await assert.rejects(odd.read(apart, whole(8)), { code: /EOPNOTSUPP|EXDEV/ });
  assert.throws(() => peer.register(ours, { devices: ["mlx5_0"] }), { code: "EOPNOTSUPP" });
  refused.clear();
  await odd.read(apart, whole(8));
  assertSameBytes(apart.bytes, noise(8, 4));
});

test("memory that one rail carries outlasts that rail's reset, and holds up no call on the other", async () => {
  using server = serve(), peer = await dial(server, { ackTimeout: 17, railTimeout: 60_000 });
  await allUp(peer);
  const [near, passing] = ["near", "passing"].map((name) =>
    server.publish(name, noise(SIZE), { devices: ["mlx5_1"] })
  );
  const [kv, handle] = await Promise.all(["kv", "near", "passing"].map((name) => peer.open(name)));
  await until(() => near.holders + passing.holders === 2, "the keys");
  const local = peer.register(new Uint8Array(SIZE)),
    other = peer.register(new Uint8Array(SIZE), { devices: ["mlx5_0"] });
  passing.close();
  await handle.read(local, whole(SIZE));
  assertSameBytes(local.bytes, noise(SIZE));

  local.bytes.fill(0);
  using cut = cutLink("mlx5_1");
  const held = Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map(() => handle.read(local, whole(SIZE))));
  await kv.read(other, whole(SIZE));
  assertSameBytes(other.bytes, server.bytes);
  assert.deepEqual([peer.rails[1].up, local.bytes.at(-1)], [true, 0]);
  cut.restore();
  await held;
  assertSameBytes(local.bytes, noise(SIZE));
});
