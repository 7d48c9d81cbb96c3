// RDMAKIT_TEST_SEEDS=FIRST-LAST runs other seeds.

import assert from "node:assert/strict";
import process from "node:process";
import { test } from "node:test";
import { abridged, deviceName, inLab } from "../support/environment.ts";
import { output } from "../support/process.ts";
import { fuzz, type Tally } from "../support/verbs_fuzz.ts";

const [first, last] = (process.env.RDMAKIT_TEST_SEEDS ?? (abridged ? "1-1" : "1-2")).split("-").map(Number);

// On a user's card other programs change the counts, and multicast and raw packets would reach their network.
test(
  "calls in any order, with any arguments, leave the kernel's counts as they were",
  { skip: !inLab && "it needs a software device in the lab" },
  async () => {
    const resources = () => output("rdma", ["resource", "show", deviceName!]);
    const before = await resources();
    const tally: Tally = {};
    assert.match(before, /pd \d+ cq \d+ qp \d+/);
    for (let seed = first; seed <= last; seed++) {
      await fuzz(
        { seed, steps: 600, devices: [deviceName] },
        tally,
      );
    }
    assert.equal(await resources(), before);
    for (const name of ["connectPair", "postSend", "postReceive", "close"]) assert.ok(tally[name] > 0, name);
  },
);
