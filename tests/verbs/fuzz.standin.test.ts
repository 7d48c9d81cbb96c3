// RDMAKIT_TEST_SEEDS=FIRST-LAST runs other seeds.

import assert from "node:assert/strict";
import process from "node:process";
import { test } from "node:test";
import { whole } from "../support/environment.ts";
import { PROFILES, strict } from "../support/strict.ts";
import { fuzz, type Tally } from "../support/verbs_fuzz.ts";

const [first, last] = (process.env.RDMAKIT_TEST_SEEDS ?? (whole ? "1-50" : "1-20")).split("-").map(Number);

// deno-fmt-ignore
const FAILING = ["ibv_alloc_pd", "ibv_reg_mr", "ibv_create_comp_channel", "ibv_create_cq", "ibv_create_qp",
  "ibv_modify_qp", "ibv_query_qp", "ibv_query_port", "ibv_create_srq", "ibv_post_send", "ibv_post_recv",
  "ibv_post_srq_recv", "ibv_poll_cq", "ibv_req_notify_cq", "ibv_get_cq_event", "ibv_create_ah", "ibv_alloc_mw"] as const;

/** A run is worth little unless these also went through. Most calls fail, so it takes further seeds until they have. */
// deno-fmt-ignore
const WANTED = ["createFlow", "attachMulticast", "transfer", "prefetch", "resize", "modify", "patch", "close",
  ...["send", "receive", "write", "read", "fetchAdd", "compareSwap", "bindWindow"].map((name) => `completed ${name}`)];

test("calls in any order, with any arguments, on cards that fail, never crash or leak", async () => {
  const before = strict.live();
  const tally: Tally = {};
  const missing = () => WANTED.filter((name) => !tally[name]);
  for (let seed = first; seed <= last || (seed <= last + 100 && missing().length > 0); seed++) {
    const devices = ["mlx5_0", PROFILES[seed % PROFILES.length]] as const;
    // The card works only when it is told to, so that a seed gives the same order of events.
    strict.pause();
    const disturb = (random: () => number): void => {
      const roll = random();
      if (roll < 0.3) strict.settle();
      else if (roll < 0.31) strict.fail(FAILING[Math.floor(random() * FAILING.length)], "EIO");
      else if (roll < 0.312) strict.portEvent(devices[0], "GID_CHANGE");
      else if (roll < 0.3122) strict.deviceFatal(devices[1]);
    };
    await fuzz({ seed, steps: 1500, devices: [...devices], disturb }, tally).finally(strict.reset);
    assert.deepEqual(strict.live(), before, `seed ${seed}`);
  }
  assert.deepEqual(missing(), []);
});
