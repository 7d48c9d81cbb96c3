// The doctor on simulated cards that have a fault.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { cardWith } from "../support/cards.ts";
import { expectFinding, faultsOf } from "../support/findings.ts";

async function doctor(card) {
  return JSON.parse((await card.run("cli/main.ts", ["doctor", "--json"])).stdout);
}

test("a GUID of 0 and an address daemon are named, and the doctor asks neither for anything", async () => {
  using card = await cardWith({ traits: ["no-guid"] });
  const silent = createServer((socket) => socket.resume());
  await once(silent.listen(card.ibacmPath), "listening");
  const diagnosis = await doctor(card).finally(() => silent.close());
  assert.deepEqual(
    expectFinding(diagnosis, "no-guid", { severity: "warning", command: /vf N mac[^]*unbind/ }).devices,
    ["mlx5_0"],
  );
  expectFinding(diagnosis, "address-daemon", { severity: "warning", command: /ibacm\.socket/ });
  expectFinding(diagnosis, "transfer", { severity: "ok" });
});

test("as many connections and sockets fit as the doctor says, and the next names the remedies", async () => {
  using card = await cardWith({ lockedMemory: 8 << 20 });
  const diagnosis = await doctor(card);
  assert.deepEqual(faultsOf(diagnosis), ["low-locked-memory"]);
  const { message } = expectFinding(diagnosis, "low-locked-memory", { severity: "warning" });
  const [, ...said] = /(\d+) connections \((\d+) if .* (\d+) quiet sockets/.exec(message)!;
  for (const [i, kind] of ["busy", "idle", "sockets"].entries()) {
    const { count, message } = JSON.parse(
      (await card.run("tests/support/card_child.ts", ["fill", kind])).stdout,
    );
    // The shared completion queues grow in steps, so the cost of one end is an average.
    assert.ok(Math.abs(count - Number(said[i])) <= 4, `${count} ${kind} fit, and it said ${said[i]}`);
    // A socket listener reports its own lack as a warning, and its client sees the refusal.
    if (kind !== "sockets") assert.match(message, /limit is 8 MiB.*ulimit.*receives.*receive pool/);
  }
});
