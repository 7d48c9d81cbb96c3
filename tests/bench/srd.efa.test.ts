// `rdmakit bench` on EFA, where SRD is the default transport.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openSession } from "../../bench/mod.ts";
import { runOverhead } from "../../bench/overhead/mod.ts";
import { openDevice } from "../../mod.ts";
import { bytesMoved, measure } from "../support/bench.ts";
import { runtime } from "../support/environment.ts";
import { agree } from "../support/perftest.ts";

const SLOW = { timeout: 120_000 };

test(
  "the default tests are those that the device has, and their bytes arrive in any order",
  SLOW,
  async () => {
    using device = openDevice();
    const verbs = ["send", ...device.capabilities.writes ? ["write"] : [], "read"];
    await using session = await openSession();
    const results = await measure(session, {});
    assert.deepEqual(
      results.map(({ test }) => test),
      ["lat", "bw"].flatMap((kind) => verbs.map((verb) => `${verb}-${kind}`)),
    );
    results.push(
      ...await measure(session, {
        tests: ["send-bw", "read-bw"],
        sizes: [100],
        list: 8,
        queuePairs: 2,
        count: 64,
        events: true,
      }),
    );
    for (const result of results) {
      assert.deepEqual(
        [result.settings.transport, result.verifiedBytes],
        ["srd", bytesMoved(result)],
        result.test,
      );
    }
    await assert.rejects(
      measure(session, { tests: ["send-bw"], sizes: [9000] }),
      /one packet, which is 8928 bytes/,
    );
    await assert.rejects(measure(session, { tests: ["atomic-lat"] }), /no atomic/);
  },
);

test("perftest reads from us and we from it, and sends go both ways", SLOW, async () => {
  for (const role of ["client", "server"] as const) {
    await agree(role, "read-bw", { transport: "srd" });
    await agree(role, "send-lat", { transport: "srd" });
  }
});

// A loop throws if it finds wrong bytes.
test(
  "both sides of the rows of --overhead run",
  { ...SLOW, skip: runtime === "deno" && "once is enough" },
  async () => {
    const results = await Array.fromAsync(runOverhead("efa", { processes: 1, turns: 1 }));
    assert.deepEqual(results.filter(({ ratio }) => ratio! > 0).map(({ test }) => test), [
      "srd-single",
      "srd-list",
    ]);
  },
);
