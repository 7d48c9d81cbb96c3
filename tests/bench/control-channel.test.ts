import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ControlChannel, listenForPeers } from "../../tools/common/control-channel.ts";
import { dial } from "../../tools/common/tcp.ts";
import { until } from "../support/process.ts";

const OPTIONS = { protocol: "rdmakit test", timeout: 30_000, secret: "open sesame" };
const same = (value) => value;

async function startServer(options = {}) {
  const peers = [], log = [], hostname = "127.0.0.1";
  const listener = await listenForPeers({
    ...OPTIONS,
    ...options,
    hostname,
    port: 0,
    peers: 1,
    readHello: same,
    onPeer: (channel, hello) => peers.push({ channel, hello }),
    onStatus: (text) => log.push(text),
  });
  const open = () => dial({ hostname, port: listener.port });
  async function join(options = {}, socket = undefined) {
    const channel = new ControlChannel(socket ?? await open(), { ...OPTIONS, ...options });
    const before = peers.length;
    await channel.greet("client");
    channel.send({ name: "rightful" });
    await until(() => peers.length > before, "the hello");
    return channel;
  }
  function dispose() {
    listener[Symbol.dispose]();
    for (const { channel } of peers) channel.close("is done with");
  }
  return { peers, log, open, join, [Symbol.dispose]: dispose };
}

test("a wrong secret, none, and one that the server lacks are refused at both ends", async () => {
  using guarded = await startServer(), open = await startServer({ secret: undefined });
  await assert.rejects(guarded.join({ secret: "other" }), { code: "EACCES", message: /another secret/ });
  await assert.rejects(guarded.join({ secret: undefined }), { code: "EACCES", message: /client has none/ });
  await assert.rejects(open.join(), { code: "EACCES", message: /server has none/ });
  await until(() => guarded.log.length + open.log.length === 3, "the servers' complaints");
  assert.deepEqual([guarded.peers, open.peers], [[], []]);
});

test("the secret does not travel, and a recorded greeting is no good again", async () => {
  using server = await startServer();
  const socket = await server.open(), write = socket.write.bind(socket);
  let recorded = "";
  socket.write = (text) => (recorded += text, write(text));
  await server.join({}, socket);
  assert.doesNotMatch(recorded, /sesame/);
  const again = await server.open();
  again.resume().write(recorded);
  await once(again, "close");
  await until(() => server.log.length > 0, "the server's complaint");
  assert.deepEqual([server.peers.length, /another secret/.test(server.log[0])], [1, true]);
});

test("a hundred connections that say nothing are pushed out, and keep no rightful peer out", async () => {
  using server = await startServer();
  for (let i = 0; i < 100; i++) (await server.open()).resume();
  await server.join();
  assert.deepEqual(server.peers.map(({ hello }) => hello), [{ name: "rightful" }]);
  assert.equal(server.log.filter((line) => /said nothing/.test(line)).length, 36);
});

test("signs of life keep a wait open, unless it has a limit, and silence ends it", async () => {
  using server = await startServer({ timeout: 1000 });
  const lively = await server.join({ timeout: 1000 });
  await server.join({ timeout: 1000, quiet: true });
  const [first, second] = server.peers.map(({ channel }) => channel), waiting = first.receive(same);
  assert.deepEqual([await second.receive(same), second.ending], [null, "was silent for 1 s"]);
  await sleep(300);
  lively.send({ late: true });
  assert.deepEqual(await waiting, { late: true });
  assert.deepEqual([await first.receive(same, 1), /silent/.test(first.ending)], [null, true]);
});

test("a peer's last words arrive as text, and one that floods is cut off", async () => {
  using server = await startServer();
  const dismissed = await server.join(), flooding = await server.join();
  server.peers[0].channel.dismiss("Go\x1b[2J");
  assert.deepEqual([await dismissed.receive(same), dismissed.ending], [null, "says: Go\ufffd[2J"]);
  for (let i = 0; i < 20; i++) flooding.send({});
  assert.deepEqual([await flooding.receive(same), flooding.farewell], [null, "Your end spoke out of turn"]);
});
