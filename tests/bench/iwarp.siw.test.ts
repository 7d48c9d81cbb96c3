// On iWARP nothing waits for a receive, and a write completes before it has landed.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openSession } from "../../bench/mod.ts";
import { bytesMoved, measure } from "../support/bench.ts";
import { deviceName, requireLab } from "../support/environment.ts";
import { output } from "../support/process.ts";

test(
  "every family verifies its bytes, and so do streams over a slow wire",
  { timeout: 170_000 },
  async () => {
    requireLab();
    await using session = await openSession({ device: deviceName });
    const tests = ["send-lat", "read-bw", "promise-rate", "socket-lat"];
    const results = await measure(session, { tests, sizes: [3000], count: 5 });
    results.push(...await measure(session, { tests: ["send-bw"], sizes: [64], count: 1100 }));
    assert.equal((await measure(session, { tests: ["connect-rate"], count: 5, verify: false })).length, 1);
    await output("tc", "qdisc add dev lo root netem delay 100ms".split(" "));
    try {
      results.push(...await measure(session, { tests: ["write-bw"], sizes: [3000], count: 5 }));
    } finally {
      await output("tc", "qdisc del dev lo root".split(" "));
    }
    assert.equal(results.length, 6);
    for (const result of results) assert.equal(result.verifiedBytes, bytesMoved(result), result.test);
  },
);
