// One process with many peers and many names.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { allocateMemory } from "../../mod.ts";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { notInGuests, onIwarp } from "../support/environment.ts";
import { until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { Control, onTcp, secret, setUp, simulated, target } from "./rig.ts";
import { noise, whole } from "./support.ts";

/** Keeps the control messages that match from being sent, until `release`. */
function holdMessages(matches) {
  const { send } = Control.prototype, held = [];
  Control.prototype.send = function (bytes) {
    if (!matches(String(bytes), this)) return send.call(this, bytes);
    return new Promise((resolve) => held.push(() => resolve(this.isOpen && send.call(this, bytes))));
  };
  function release() {
    Control.prototype.send = send;
    for (const resume of held.splice(0)) resume();
  }
  return { held, release, [Symbol.dispose]: release };
}

test("memory is pinned once for all peers, out of every server's reach, and for as long as one has used it", {
  skip: onTcp && "TCP pins nothing",
}, async () => {
  using stack = new DisposableStack(), memory = allocateMemory(4096);
  const peers = [];
  for (const seed of [0, 1, 2]) {
    const server = stack.use(listenTransfer({ port: 0, secret, timeout: 60_000 }));
    server.publish("kv", noise(4096, seed));
    peers.push(stack.use(await connectTransfer(target(server))));
  }
  async function readInto(local, seed) {
    await (await peers[seed].open("kv")).read(local, whole(4096));
    assertSameBytes(memory.bytes, noise(4096, seed));
  }
  const local = peers[0].register(memory), again = peers[1].register(memory);
  await readInto(local, 0);
  await readInto(local, 1);
  await readInto(again, 1);
  // On iWARP a read lands as a write, so each server has a region in a domain of its own.
  assert.equal(new Set([...memory.regions].map(({ pd }) => pd)).size, onIwarp ? 2 : 1);
  assert.deepEqual([...memory.regions].map(({ access }) => access), onIwarp ? [3, 3] : [1]);

  again.close();
  peers[0].close();
  await readInto(local, 1);
  assert.equal(memory.regions.size, 1);
  peers[1].close();
  assert.equal(memory.regions.size, 0);
  await readInto(local, 2);
  local.close();
  assert.equal(memory.regions.size, 0);
});

test("closing local memory ends its calls on every peer, and no others", simulated, async () => {
  using first = await setUp(), second = await setUp();
  second.theirs.bytes.fill(4);
  const calls = [[first, first], [second, first], [second, second]]
    .map(([{ kv }, { local }]) => kv.read(local, whole(local.length)).catch(({ code }) => code));
  first.local.close();
  assert.deepEqual(await Promise.all(calls), ["ECANCELED", "ECANCELED", undefined]);
  assertSameBytes(second.local.bytes, second.theirs.bytes);
});

test("onRail tells both ends of a rail that goes or comes, with no call waiting", async () => {
  const ours = [], theirs = [];
  const options = { secret, timeout: 60_000, onRail: ({ up, error }) => theirs.push(error?.code ?? up) };
  using server = listenTransfer({ port: 0, ...options });
  using peer = await connectTransfer({
    ...target(server),
    onRail: ({ up, error }) => ours.push([up, error?.code]),
  });
  server.close();
  await until(() => ours.length === 1, "the loss");
  using _again = listenTransfer({ port: server.addr.port, ...options });
  await until(() => ours.length === 2, "the return");
  peer.close();
  await until(() => theirs.length === 3, "the client's end");
  assert.deepEqual(ours, [[false, "ECONNRESET"], [true, undefined]]);
  assert.deepEqual(theirs, [true, true, "ECONNRESET"]);
});

test("a client's shutdown is no error at the server", simulated, async () => {
  const heard = [];
  using rig = await setUp({ size: 4096, onRail: ({ up, error }) => heard.push([up, error]) });
  await rig.peer.shutdown();
  await until(() => heard.length === 2, "the end");
  assert.deepEqual(heard, [[true, undefined], [false, undefined]]);
});

test("withdrawing many names that a client has open resets no rail", notInGuests, async () => {
  using rig = await setUp({ size: 4096 });
  const { server, peer, local } = rig, count = simulated.skip ? 5 : 250;
  const names = Array.from({ length: count }, (_, i) => server.publish(`${i}`, noise(8, i)));
  const handles = await Promise.all(names.map(({ name }) => peer.open(name)));
  await Promise.all(names.map((published) => published.withdraw({ timeout: 60_000 })));
  for (const handle of handles) await assert.rejects(handle.read(local, whole(8)), { code: "ESTALE" });
  await rig.kv.read(local, whole(8));
  assert.equal(rig.lives.length, 1);
});

test("a withdrawal resets the holder that is late, and no other", simulated, async () => {
  using rig = await setUp({ size: 4096 });
  const { server, published, kv, local, theirs } = rig, events = [];
  using prompt = await connectTransfer({ ...target(server), onRail: (rail) => events.push(rail) });
  await prompt.open("kv");
  const deadline = new AbortController();
  let late;
  using _ = holdMessages((text, connection) =>
    connection === (late ??= connection) && text.includes('"release"')
  );
  await rig.peer.open("kv");
  const withdrawn = assert.rejects(published.withdraw({ timeout: 60_000, signal: deadline.signal }));
  await until(() => published.holders === 1, "the prompt client");
  deadline.abort();
  await withdrawn;
  await until(() => rig.lives.length === 3, "the late client's new rail");
  await assert.rejects(kv.write(local, whole(1)), { code: "ESTALE" });
  assert.deepEqual([events, theirs.regions.size], [[], 0]);
});

test(
  "after a reset the keys come back unasked, and a name that lacks one holds up no other",
  simulated,
  async () => {
    using rig = await setUp({ size: 4096 });
    const { server, published, peer, local, kv, theirs } = rig;
    const [cold, passing] = ["cold", "passing"].map((name) => server.publish(name, noise(8, 5)));
    const [handle] = await Promise.all(["cold", "passing"].map((name) => peer.open(name)));
    using slow = holdMessages((text) => text.includes(cold.id));
    passing.close();
    await until(() => published.holders === 1 && slow.held.length === 1, "the keys to be asked for");
    const other = peer.register(new Uint8Array(8)), waiting = handle.read(other, whole(8));
    theirs.bytes.fill(6);
    await kv.read(local, whole(4096), { signal: AbortSignal.timeout(20_000) });
    assertSameBytes(local.bytes, theirs.bytes);
    slow.release();
    await waiting;
    assertSameBytes(other.bytes, noise(8, 5));
  },
);

test("a name that is opened again while its release waits keeps its key", simulated, async () => {
  using rig = await setUp({ size: 4096 });
  const { server, published, peer, kv } = rig;
  const others = Array.from({ length: 1000 }, (_, i) => server.publish(`${i}`, new Uint8Array(1)));
  for (const handle of await Promise.all(others.map(({ name }) => peer.open(name)))) handle.close();
  kv.close();
  await peer.open("kv");
  await until(() => others.every(({ holders }) => holders === 0), "the releases");
  await sleep(20);
  assert.equal(published.holders, 1);
});
