// HTTP, calls and transfers together, each in a process of its own.
import "../support/transport.ts";
import assert from "node:assert/strict";
import { test } from "node:test";
import { fetch } from "../../adapters/http/mod.ts";
import { startScript, until } from "../support/process.ts";
import { freePort } from "../support/stock_peers.ts";

const page = (number) => `Page ${number}`.padEnd(16_384, ` ${number}`);

test("no request fails or is wrong while the back end and then the store restart", async () => {
  const ports = { store: await freePort(), back: await freePort(), front: await freePort() };
  const behind = { store: [], back: ["localhost", ports.store], front: ["localhost", ports.back] };
  const tiers = {};
  await using children = new AsyncDisposableStack();
  async function start(role) {
    const args = [role, ports[role], ...behind[role]].map(String);
    const env = { RDMAKIT_SECRET: "open sesame" };
    tiers[role] = children.use(startScript("examples/three_tiers.ts", args, { env }));
    await tiers[role].waitFor("is ready");
  }
  async function stop(role) {
    tiers[role].kill("SIGTERM");
    const { code, stderr } = await tiers[role].finished;
    assert.deepEqual({ role, code, stderr }, { role, code: 0, stderr: "" });
  }
  for (const role of ["store", "back", "front"]) await start(role);

  let answered = 0, loaded = true;
  async function ask(count) {
    for (let first = 0; loaded; first = (first + 7) % 200, answered++) {
      const response = await fetch(`http://localhost:${ports.front}/?first=${first}&count=${count}`);
      const expected = Array.from({ length: count }, (_, i) => page(first + i)).join("");
      assert.ok(await response.text() === expected, `${count} pages from ${first}`);
    }
  }
  function someAnswers() {
    const enough = answered + 20;
    return until(() => answered >= enough || !loaded, "answers");
  }
  async function restart() {
    for (const role of ["back", "store"]) {
      await someAnswers();
      await stop(role);
      await start(role);
    }
    await someAnswers();
  }
  await Promise.all([ask(1), ask(5), ask(40), restart()].map((task) => task.finally(() => loaded = false)));
  for (const role of ["front", "back", "store"]) await stop(role);
});
