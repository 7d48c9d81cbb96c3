import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import { connectRpc } from "../../protocols/rpc/mod.ts";
import { cardWith } from "../support/cards.ts";
import { reasonOf } from "../support/connections.ts";
import { address, runtime } from "../support/environment.ts";
import { runScript, startScript } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { assertEchoes, MIB, needsCard } from "./support.ts";

const CHILD = "tests/rpc/child.ts";

/** On the other runtime. */
async function startServer(port = 0) {
  const child = startScript(CHILD, ["serve", String(port)], { runtime: runtime === "bun" ? "deno" : "bun" });
  await child.waitFor(/port \d+\./);
  return Object.assign(child, { port: Number(/\d+/.exec(child.stdout)[0]) });
}

test("a killed server's calls reject, and its successor sees none of them", async () => {
  await using first = await startServer();
  using client = await connectRpc({ hostname: address, port: first.port });
  await assertEchoes(client, MIB);
  const lost = reasonOf(client.call("hold"));
  await first.waitFor("holding");
  first.kill("SIGKILL");
  assert.equal((await lost).name, "RdmaError");
  await first.finished;
  await using second = await startServer(first.port);
  await assertEchoes(client, MIB);
  assert.doesNotMatch(second.stdout, /holding/);
});

test("an abort in the middle of a reply needs nothing from a server that has stopped", async () => {
  await using server = await startServer();
  using client = await connectRpc({ hostname: address, port: server.port });
  const controller = new AbortController(), into = new Uint8Array(200 * MIB), { port } = client.localAddr;
  const call = reasonOf(client.call("get", [], { into, signal: controller.signal }));
  while (into[0] === 0) await client.call("echo");
  server.kill("SIGSTOP");
  controller.abort("stop");
  assert.equal(await call, "stop");
  into.fill(2);
  server.kill("SIGCONT");
  await assertEchoes(client, MIB);
  assertSameBytes(into, Buffer.alloc(into.length, 2));
  assert.equal(client.localAddr.port, port);
});

test("an awaited reply keeps the process alive, and an idle client or a stream that was dropped does not", async () => {
  const { code, stdout, stderr } = await runScript(CHILD, ["forgetful"], { timeout: 30_000 });
  assert.deepEqual([code, stdout], [0, "got 7\n"], stderr);
});

test("every client that is admitted under 8 MiB of locked memory moves long bodies", needsCard, async () => {
  using card = await cardWith({ lockedMemory: 8 * MIB });
  const { stdout, stderr } = await card.run(CHILD, ["full"]);
  assert.ok(parseInt(stdout) >= 30, stdout + stderr);
});

test("a long body needs no locked memory beyond the connection's", needsCard, async () => {
  using card = await cardWith({ lockedMemory: 8 * MIB });
  const { stdout, stderr } = await card.run(CHILD, ["crowded"]);
  assert.equal(stdout, "ENOMEM\npassed\n", stderr);
});
