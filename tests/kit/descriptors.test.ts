import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { scriptCommand, start } from "../support/process.ts";

test("a TCP listener that has had no descriptor for a client serves again once there are some", async () => {
  const command = ["--nofile=200", ...scriptCommand("tests/kit/starved.ts", [], {})];
  await using server = start("prlimit", command, { openInput: true, timeout: 30_000 });
  await server.waitFor(/full: .*\./);
  const ports = server.stdout.match(/\d+/g).map(Number);
  const dial = (port) => connect(port, "127.0.0.1");
  const early = ports.map((port) => dial(port).on("error", () => {}).resume());
  await Promise.all(early.map((socket) => once(socket, "connect")));
  // Nothing outside the server shows that it has tried to accept.
  await sleep(200);
  server.process.stdin.end();
  await server.waitFor("freed");
  assert.deepEqual(await Promise.all(ports.map((port) => text(dial(port)))), ["hello", "hello"]);
  for (const socket of early) socket.destroy();
});
