// Against a real Valkey server. `npm run test:platforms` builds it, and names it in RDMAKIT_TEST_VALKEY.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import process from "node:process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Valkey } from "iovalkey";
import { address, notInGuests, onSimulatedCard } from "../support/environment.ts";
import { scriptCommand, start, until } from "../support/process.ts";
import { assertSameBytes, pattern } from "../support/sockets.ts";
import { assertUnbroken, clientSuite, open, SERVER_BUFFER } from "../valkey/clients.ts";

const program = process.env.RDMAKIT_TEST_VALKEY ?? assert.fail('Run this with "npm run test:platforms"');

async function startServer(port = randomInt(10_000, 30_000), changes = {}) {
  const settings = {
    "port": 0,
    "rdma-bind": address,
    "rdma-port": port,
    "rdma-rx-size": SERVER_BUFFER,
    "protected-mode": "no",
    "enable-debug-command": "yes",
    "save": "",
    ...changes,
  };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, `${value}`]);
  const child = start(program, args, { timeout: 200_000 });
  await child.waitFor("Ready to accept connections");
  return {
    port,
    async stall(client) {
      // A stopped process could be holding the simulated card's lock.
      if (!onSimulatedCard) return child.kill("SIGSTOP");
      // These go in one write, so the server polls no more once it has logged.
      client.pipeline([["call", "debug", "log", "stalling"], ["call", "debug", "sleep", 1.5]]).exec();
      await child.waitFor("stalling");
    },
    wake: () => child.kill("SIGCONT"),
    [Symbol.asyncDispose]: () => child[Symbol.asyncDispose](),
  };
}

clientSuite(startServer);

test("values around and beyond the default buffer of 1 MiB, a transaction and a password", async () => {
  await using server = await startServer(undefined, { "rdma-rx-size": 2 ** 20, "requirepass": "sesame" });
  using client = open(Valkey, { port: server.port, password: "sesame" });
  for (const length of [2 ** 20 - 1, 2 ** 20, 2 ** 20 + 1, 10_000_000]) {
    const value = Buffer.from(pattern(length, length));
    await client.set("key", value);
    assertSameBytes(await client.getBuffer("key"), value);
  }
  assert.deepEqual(await client.multi().incr("n").incr("n").exec(), [[null, 1], [null, 2]]);
  assertUnbroken(client);
});

test("commands behind a slow one and behind a blocking one lose nothing", async () => {
  await using server = await startServer();
  using client = open(Valkey, { port: server.port });
  for (const slow of [["debug", "sleep", 2], ["blpop", "nothing", 2]]) {
    await client.del("n");
    let waiting = true;
    const counts = [], done = client.call(...slow).finally(() => waiting = false);
    while (waiting) {
      counts.push(client.incr("n"));
      await sleep(0);
    }
    await done;
    assert.deepEqual(await Promise.all(counts), counts.map((_, i) => i + 1));
  }
  assertUnbroken(client);
});

test("a subscriber whose thread is busy misses nothing", notInGuests, async () => {
  await using server = await startServer();
  using subscriber = open(Valkey, { port: server.port });
  let heard = 0;
  await subscriber.on("message", () => heard++).subscribe("c");
  // The shortest messages, each in a write of its own, take the most receives. A child sends while this thread waits.
  const [command, ...args] = scriptCommand("tests/valkey/child.ts", [`${server.port}`, "publish"]);
  const { status, signal, stderr } = spawnSync(command, args, { timeout: 150_000 });
  assert.equal(status, 0, `${signal}: ${stderr}`);
  await until(() => heard === 6000 || subscriber.connections > 1, "the messages");
  assertUnbroken(subscriber);
});

test("an idle connection outlasts both sides' keep-alives, and one that the server kills comes back", async () => {
  await using server = await startServer();
  using client = open(Valkey, { port: server.port, keepAlive: 200 });
  const id = await client.client("ID");
  await sleep(3500);
  assertUnbroken(client);
  using other = open(Valkey, { port: server.port });
  assert.equal(await other.client("KILL", "ID", id), 1);
  await until(() => client.connections === 2, "a new connection");
  assert.notEqual(await client.client("ID"), id);
});

test("a full server's refusal names maxclients, and the client gets in later", async () => {
  await using server = await startServer(undefined, { maxclients: 1 });
  using first = open(Valkey, { port: server.port });
  await first.ping();
  using second = open(Valkey, { port: server.port, maxRetriesPerRequest: null });
  await until(() => second.errors.length > 0, "a refusal");
  assert.match(second.errors[0].message, /maxclients/);
  await first.quit();
  assert.equal(await second.ping(), "PONG");
});
