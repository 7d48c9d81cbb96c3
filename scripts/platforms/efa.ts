import { newerRdmaCore } from "./conda.ts";
import type { Step } from "./step.ts";

/** Debian 12's libefa cannot write. */
export const efa: Step = {
  about: "the tests of the simulated EFA with rdma-core 65, which has writes",
  tests: ["tests"],
  groups: ["efa"],
  prepare: async (activity) => ({ env: await newerRdmaCore(activity) }),
};
