import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Valkey } from "iovalkey";
import { listen, RemoteRegion } from "../../mod.ts";
import { Connector, createConnector } from "../../protocols/valkey/mod.ts";
import { address, address6 } from "../support/environment.ts";
import { runScript, until } from "../support/process.ts";
import { assertSameBytes, pattern } from "../support/sockets.ts";
import { assertUnbroken, CLIENTS, clientSuite, next, open } from "./clients.ts";
import { acceptAll, announcement, scriptedServer } from "./scripted-server.ts";

clientSuite(scriptedServer);

const once = { retryStrategy: null };
const NOWHERE = new RemoteRegion({ address: 0n, rkey: 0, length: 0 });

test("a server that misbehaves gives one clear error, and its connection is closed", async () => {
  const offer = (connection, changes = {}) =>
    connection.send(
      announcement({ ...connection.pd.allocate(4096, { remoteWrite: true }).remote, ...changes }),
    );
  const scripts = [
    ["ETIMEDOUT", /announced no buffer in 1000 ms/, async () => {}],
    ["ECONNRESET", /hung up at once/, async (peer) => (await peer.receive(), peer.close())],
    ["EPROTO", /buffer of 4294967295 bytes/, (peer) => offer(peer, { length: 2 ** 32 - 1 })],
    ["EPROTO", /before the last was full/, (peer) => Promise.all([offer(peer), offer(peer)])],
    ["EPROTO", /message of 5 bytes/, (peer) => peer.send(Buffer.from("hello"))],
    ["EPROTO", /over 32 bytes/, (peer) => peer.send(new Uint8Array(33))],
    ["EPROTO", /2147483648 bytes/, (peer) => peer.write(new Uint8Array(0), NOWHERE, { immediate: 2 ** 31 })],
    ["REM_ACCESS_ERR", /write/, (peer) => offer(peer, { address: 4096n })],
  ];
  for (const [code, message, script] of scripts) {
    await using server = acceptAll((peer) => script(peer).catch(() => {}));
    const connectTimeout = code === "ETIMEDOUT" ? 1000 : 0;
    using client = open(Valkey, { port: server.port, connectTimeout, ...once });
    await assert.rejects(client.ping(), /Connection is closed/);
    assert.deepEqual(client.errors.map((error) => error.code), [code]);
    assert.match(client.errors[0].message, message);
    await server.connections[0].closed;
  }
});

test("a rejection names maxclients, since a full server can cause one", async () => {
  using listener = listen({ port: 0 });
  using client = open(Valkey, { port: listener.addr.port, ...once });
  const failed = assert.rejects(client.ping(), /Connection is closed/);
  (await listener.next()).reject();
  await failed;
  assert.deepEqual(client.errors.map(({ code }) => code), ["ECONNREFUSED"]);
  assert.match(client.errors[0].message, /maxclients/);
});

test("commands that wait behind a stalled server fail when it dies", async () => {
  for (const Client of Object.values(CLIENTS)) {
    await using server = scriptedServer();
    using client = open(Client, { port: server.port, ...once });
    await client.ping();
    server.stall();
    const results = Promise.allSettled([client.set("key", Buffer.alloc(500_000)), client.ping()]);
    await sleep(20);
    await server[Symbol.asyncDispose]();
    assert.deepEqual((await results).map(({ status }) => status), ["rejected", "rejected"]);
    assert.ok(client.stream.destroyed);
  }
});

test("an idle client notices a server that falls silent without a disconnect, and comes back", async () => {
  await using server = scriptedServer();
  const impatient = createConnector({ ackTimeout: 12 });
  using client = open(Valkey, { port: server.port, Connector: impatient, keepAlive: 50 });
  await client.ping();
  await sleep(20);
  server.connections[0].detach().modify({ state: "error" });
  await until(() => client.connections === 2, "a new connection", 10_000);
  assert.deepEqual(client.errors.map((error) => error.code), ["RETRY_EXC_ERR"]);
  assert.equal(await client.ping(), "PONG");
});

test("disconnect() ends an attempt, and gives up on a stalled server", async () => {
  await using server = scriptedServer();
  using early = open(Valkey, { port: server.port });
  early.disconnect();
  await next(early, "end");
  assert.deepEqual([early.errors, early.connections], [[], 0]);

  using client = open(Valkey, { port: server.port, disconnectTimeout: 50 });
  await client.ping();
  server.stall();
  const unanswered = assert.rejects(client.ping(), /Connection is closed/);
  client.disconnect();
  await unanswered;
  await server.connections.at(-1).closed;
});

test("a paused reader holds the server back, and then gets everything", async () => {
  await using server = scriptedServer();
  using client = open(Valkey, { port: server.port });
  const value = Buffer.from(pattern(2_000_000));
  await client.set("key", value);
  client.stream.pause();
  const reply = client.getBuffer("key");
  await until(() => client.stream.readableLength > 0, "the first bytes");
  await sleep(200);
  assert.ok(client.stream.readableLength <= 256 * 1024);
  client.stream.resume();
  assertSameBytes(await reply, value);
});

test("IPv6, a URL, duplicate() and createConnector work", async () => {
  await using server = scriptedServer(0, "::");
  const { port } = server;
  using six = open(Valkey, {
    host: address6,
    port,
    Connector: createConnector({ localAddress: address6, tos: 104 }),
  });
  await six.set("key", "value");
  assert.equal(six.stream.localAddress, address6);
  assertUnbroken(six);
  const original = new Valkey(`redis://${address}:${port}`, { Connector, lazyConnect: true });
  const copy = original.duplicate();
  assert.equal(await copy.get("key"), "value");
  await copy.quit();
});

test("options that RDMA cannot honour are refused at once", () => {
  assert.throws(() => createConnector({ tos: 999 }), /tos must be/);
  assert.throws(() => createConnector({ tls: {} }), /no option "tls"/);
  for (const Client of Object.values(CLIENTS)) {
    for (
      const [name, value] of Object.entries({ tls: {}, path: "/run/valkey", sentinels: [{}], port: 70_000 })
    ) {
      assert.throws(() => new Client({ host: address, Connector, [name]: value }), new RegExp(name));
    }
  }
});

test("a program exits after quit() or unref(), and what a listener throws is uncaught", async () => {
  await using server = scriptedServer();
  for (const [ending, code] of [["quit", 0], ["unref", 0], ["throw", 1]]) {
    const outcome = await runScript("tests/valkey/child.ts", [`${server.port}`, ending], { timeout: 30_000 });
    assert.deepEqual([outcome.code, outcome.stdout], [code, "PONG\n"], outcome.stderr);
    if (ending === "throw") assert.match(outcome.stderr, /from a listener/);
  }
});
