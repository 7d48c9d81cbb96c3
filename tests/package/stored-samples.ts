// Has today's code write one of each thing that users store. It runs on the strict stand-in and beside a script that
// plays perftest, so the figures mean nothing.

import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import process from "node:process";
import { fixture, root } from "../support/environment.ts";
import { scratchFolder } from "../support/package.ts";
import { runtimePath } from "../support/process.ts";

/** The options of `rdmakit bench --json` for each sample report. */
const REPORTS = {
  "bench": "--test send-lat,send-bw --transport ud --size 64 --count 8 --warm-up 0 --verify",
  "bench-compare": "--test write-bw --size 64 --count 64 --warm-up 0 --compare --runs 2",
  // The C tool fails, and then the run does, since the stand-in has no IP address.
  "bench-failed": "--test read-lat,promise-rate --count 8 --warm-up 0 --compare --runs 1",
  "bench-overhead": "--overhead --test single --runs 1",
};

const PERFTEST = {
  ib_write_bw: "echo Max inline data: 220; echo 64 64 1 1 1",
  ib_read_lat: "echo out of order >&2; exit 1",
};

/** One is on Ethernet, where an endpoint's address is its GID, and one on InfiniBand, where it is its LID. */
const CARDS = ["mlx5_0", "mlx4_0"];

/** Every byte differs, and neither the address nor the length fits in 32 bits. */
export const REGION = { address: 0xfedc_ba98_7654_3210n, length: 0x01_2345_6789, rkey: 0x89ab_cdef };

/** The samples, by name. */
export function writeSamples(): Record<string, unknown> {
  const tools = scratchFolder();
  for (const [name, script] of Object.entries(PERFTEST)) {
    writeFileSync(join(tools, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  const env = {
    ...process.env,
    LD_LIBRARY_PATH: fixture("strict"),
    PATH: tools + delimiter + process.env.PATH,
  };
  function printed(...args: string[]): Record<string, unknown> {
    const options = { cwd: root, env, encoding: "utf8", timeout: 120_000 } as const;
    const { stdout, stderr } = spawnSync(runtimePath("deno"), args, options);
    if (!stdout) throw new Error(`deno ${args.join(" ")} printed nothing:\n${stderr}`);
    return JSON.parse(stdout);
  }
  const program = `import { openDevice, RemoteRegion } from "./mod.ts";
    const endpoints = {};
    for (const name of ${JSON.stringify(CARDS)}) {
      using device = openDevice(name);
      const cq = device.createCompletionQueue();
      endpoints[name] = device.createProtectionDomain().createQueuePair({ cq }).endpoint;
    }
    const region = new RemoteRegion({ address: ${REGION.address}n, length: ${REGION.length}, rkey: ${REGION.rkey} });
    console.log(JSON.stringify({ endpoints, region, "region-bytes": region.toBytes().toHex() }));`;
  const reports = Object.entries(REPORTS).map(([name, options]) => [
    name,
    printed("run", "-A", "cli/main.ts", "bench", "--json", ...options.split(" ")),
  ]);
  return { ...printed("eval", program), ...Object.fromEntries(reports) };
}
