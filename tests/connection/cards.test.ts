// Cards and limits that take a process of their own, on simulated cards.
import assert from "node:assert/strict";
import { test } from "node:test";
import { cardWith } from "../support/cards.ts";
import { runScript, startScript } from "../support/process.ts";

const CHILD = "tests/support/network_child.ts", MIB = 2 ** 20;

test("every way to an id on a card without a GUID gives ENODEV, and none a crash", async () => {
  using card = await cardWith({ traits: ["no-guid"] });
  const { code, stdout, stderr } = await card.run(CHILD, ["no-guid"]);
  assert.match(stdout, /^(ENODEV .*GUID is 0.*\n){5}$/, stderr);
  assert.equal(code, 0);
});

test("a listener with 2 MiB of locked memory serves 32 sockets, and warns once when it runs out", async () => {
  using card = await cardWith({ lockedMemory: 2 * MIB });
  await using server = card.start(CHILD, ["sockets"]);
  await server.waitFor("listening");
  const { count, code } = JSON.parse((await runScript(CHILD, ["dial"], { env: card.env })).stdout);
  assert.ok(count >= 32, `${count} were served`);
  assert.equal(code, "ECONNREFUSED");
  await server.waitFor(/port 7471 is refusing.*locked-memory limit is 2 MiB/);
});

test("a client with 2 MiB of locked memory opens 32 sockets, and is told when it runs out", async () => {
  using card = await cardWith({ lockedMemory: 2 * MIB });
  await using server = startScript(CHILD, ["sockets"], { env: card.env });
  await server.waitFor("listening");
  const { count, code, message } = JSON.parse((await card.run(CHILD, ["dial"])).stdout);
  assert.ok(count >= 32, `${count} were opened`);
  assert.match(`${code} ${message}`, /^ENOMEM .*locked-memory limit is 2 MiB/);
});
