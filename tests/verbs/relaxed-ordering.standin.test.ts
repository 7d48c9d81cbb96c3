import assert from "node:assert/strict";
import { test } from "node:test";
import { openSession } from "../../bench/mod.ts";
import { measure } from "../support/bench.ts";
import { strict } from "../support/strict.ts";

test(
  "both ends of a benchmark register with relaxed ordering where perftest does",
  { timeout: 60_000 },
  async () => {
    await using session = await openSession();
    for (
      const [name, regions] of Object.entries({ "write-lat": 0, "write-bw": 2, "send-lat": 2, "read-bw": 2 })
    ) {
      const before = strict.relaxedRegions();
      await measure(session, { tests: [name] });
      assert.equal(strict.relaxedRegions() - before, regions, name);
    }
  },
);
