// The short version of `npm run soak`: each fault that needs no second card once, from a fixed seed.

import { after, test } from "node:test";
import { abridged } from "../support/environment.ts";
import { Campaign } from "./campaign.ts";
import { FAULT_NAMES, type FaultName } from "./faults.ts";

const CLAIMS: Partial<Record<FaultName, string>> = {
  "first-use": "a first use without descriptors fails cleanly, and works once there are enough",
  loss: "traffic survives packet loss",
  delay: "traffic survives delay",
  reordering: "traffic survives reordering",
  flap: "no byte is wrong after a short break of the path",
  outage: "every flow fails in a long break, and the same listeners serve afterwards",
  stop: "traffic waits for a stopped peer",
  collection: "traffic survives forced garbage collection",
  descriptors: "open flows survive exhausted descriptors, and new ones work afterwards",
  kill: "every flow to a killed peer fails",
  worker: "a terminated Worker crashes nothing, and its peer's waits can be aborted",
  link: "every flow fails when the interface goes down, and the processes then exit by themselves",
};

/** The others need `--whole`. */
const ALWAYS: FaultName[] = ["loss", "outage", "kill"];

const campaign = new Campaign();
after(() => campaign.reset());

for (const [index, fault] of FAULT_NAMES.entries()) {
  const skip = abridged && !ALWAYS.includes(fault) && "it needs --whole";
  test(CLAIMS[fault], { timeout: 240_000, skip }, async () => {
    try {
      await campaign.round({ fault, seed: index, victim: index % 2, duration: 400 });
    } catch (error) {
      await campaign.reset();
      throw error;
    }
  });
}
