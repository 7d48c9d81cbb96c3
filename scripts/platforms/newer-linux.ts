import { platform } from "../../lab/platform.ts";
import { runJobs } from "../runner.ts";
import { newerRdmaCore } from "./conda.ts";
import type { Step } from "./step.ts";

/** The suites that meet a real kernel, with both the kernel and the libraries years newer than Debian 12's. */
export const newerLinux: Step = {
  about: "the main suites on Linux 6.12 with rdma-core 65",
  tests: [
    "tests/platforms/versions.lab.test.ts",
    ...["ffi", "verbs", "cm", "connection", "rsockets", "beegfs", "diagnostics"].map((name) =>
      `tests/${name}`
    ),
  ],
  groups: ["host", "lab"],
  // Of the native tests, these hold our declarations to the headers.
  run: (jobs, run) =>
    runJobs(jobs.filter(({ group, file }) => group === "lab" || file.startsWith("tests/ffi/")), run),
  async prepare(activity) {
    const RDMAKIT_TEST_KERNEL = platform().kernelPackage.replace("image-", "image-6.12-");
    return { env: { RDMAKIT_TEST_KERNEL, ...await newerRdmaCore(activity) } };
  },
};
