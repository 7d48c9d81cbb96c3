import assert from "node:assert/strict";
import { test } from "node:test";
import { openSession, TESTS } from "../../bench/mod.ts";
import { bytesMoved, measure } from "../support/bench.ts";
import { abridged, deviceName, inLab, onIwarp, onSimulatedCard } from "../support/environment.ts";

/** The simulated card runs them all, and the other families have suites of their own in guests. */
const IN_GUESTS = ["send-lat", "atomic-bw", "promise-rate", "connect-rate"];

// One session serves all, since starting its Workers takes seconds under emulation.
test(
  "every test moves the right bytes, and perftest and rstream give figures",
  { timeout: 170_000 },
  async () => {
    await using session = await openSession({ device: deviceName });
    const known = inLab || onSimulatedCard, whole = known && !abridged && !onIwarp;
    if (known) assert.equal(session.report().emulated, true);

    const all = await measure(session, {
      tests: abridged ? IN_GUESTS : ["all"],
      sizes: [3000],
      count: 5,
    });
    if (whole) assert.deepEqual(all.map(({ test }) => test), Object.keys(TESTS));
    const variants = [
      ...await measure(session, {
        tests: ["send-lat", "read-bw"],
        cm: true,
        events: true,
        queuePairs: 2,
        list: 4,
      }),
      ...whole ? await measure(session, { tests: ["write-bw"], transport: "uc" }) : [],
      ...whole ? await measure(session, { transport: "ud" }) : [],
    ];
    for (const result of [...all, ...variants]) {
      const movesData = result.test !== "connect-rate" && result.test !== "register";
      assert.equal(result.verifiedBytes, movesData ? bytesMoved(result) : undefined, result.test);
      assert.ok(result.value > 0 && Number.isFinite(result.value), result.test);
    }

    const tests = abridged ? ["write-bw"] : ["read-lat", "write-bw", "socket-bw"];
    for (const result of await measure(session, { tests, verify: false, compare: true, runs: 1 })) {
      const { test, value, baseline, ratio, command, baselineError } = result;
      assert.equal(baselineError, undefined);
      assert.equal(command?.split(" ")[0], TESTS[test].tool);
      assert.equal(ratio, test === "read-lat" ? value / baseline! : baseline! / value);
    }
  },
);
