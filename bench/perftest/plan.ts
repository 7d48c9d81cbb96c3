// What one run against perftest can be, and the command line that makes perftest its other end.
import { type Test, TESTS } from "../catalogue.ts";
import { batchLimit, type Job, SettingsError } from "../job.ts";
import { type BenchOptions, type Common, planJobs, SWEEP } from "../plan.ts";
import type { Role } from "../slots.ts";
import { LEAST_COUNT } from "../tools.ts";

/** The port on which perftest listens, with TCP or the connection manager. */
export const PERFTEST_PORT = 18515;

/** The tests that perftest has. */
const NAMES = Object.keys(TESTS).filter((name) => TESTS[name].family === "verbs");

/** One run. */
export interface Plan {
  test: Test;
  /** One for each size, the smallest first. */
  jobs: Job[];
  count: number;
  sweep: boolean;
  /** Whether this end only lends its memory. */
  passive: boolean;
  gbits: boolean;
}

/** Throws a SettingsError for options that perftest cannot follow, or that would have no effect. */
export function planRun(options: BenchOptions & { reportGbits?: boolean }, role: Role, common: Common): Plan {
  const { tests = [], sizes = [] } = options;
  const [name] = tests;
  const sweep = String(sizes) === String(SWEEP);
  if (tests.length !== 1 || !NAMES.includes(name)) {
    throw new SettingsError(
      `Each program of perftest runs one test, so --perftest needs --test with one of ${NAMES.join(", ")}`,
    );
  }
  if (sizes.length > 1 && !sweep) {
    throw new SettingsError("perftest runs one size or all of --sweep, and no other list of sizes");
  }
  const test = TESTS[name];
  const passive = role === "server" && test.verb !== "send" && test.trips === 1;
  if (common.iwarp && name === "send-bw") {
    throw new SettingsError(
      "On iWARP ib_send_bw waits for credits, which rdmakit does not give or take. Use write-bw",
    );
  }
  if (passive && options.events) {
    throw new SettingsError(`The server of ${name} has no completions, so it does not take --events`);
  }
  const jobs = planJobs(options, common);
  const [job] = jobs;
  const { count = Math.ceil(test.count / job.list) * job.list } = options;
  const most = batchLimit(job);
  if (count < LEAST_COUNT || count > most) {
    throw new SettingsError(`With --perftest, the --count of ${name} must be from ${LEAST_COUNT} to ${most}`);
  }
  return { test, jobs, count, sweep, passive, gbits: options.reportGbits ?? false };
}

/** What the other end has to know of this one. */
export interface LocalEnd {
  port: number;
  /** This end's name, if it is the server. */
  host?: string;
  /** Whether this end uses a GID that perftest would not: one of IPv6, or any on InfiniBand. */
  gid?: "ipv6" | "infiniband";
}

/** The other end's command line. It leaves the choice of card to that end. */
export function otherCommand(plan: Plan, options: BenchOptions, { port, host, gid }: LocalEnd): string {
  const { test, jobs: [job], count, sweep } = plan;
  // -F keeps it from warning of a frequency governor at each size.
  const words = [test.tool, "-F", "-n", count];
  if (test.takes.includes("sizes")) words.push(...sweep ? ["-a"] : ["-s", job.size]);
  if (job.transport !== "rc") words.push("-c", job.transport.toUpperCase());
  if (job.queuePairs > 1) words.push("-q", job.queuePairs);
  if (options.depth !== undefined || job.list > 1) words.push("-t", job.depth);
  if (job.list > 1) words.push("-l", job.list);
  if (test.kind === "bandwidth" && options.signalEvery !== undefined) words.push("-Q", job.signalEvery);
  if (options.inline !== undefined) words.push("-I", job.inline);
  if (job.cm) words.push("-R");
  else if (gid !== undefined) words.push(gid === "ipv6" ? "--ipv6" : "-x 0");
  if (job.tos !== 0) words.push(`--${job.cm ? "tos" : "tclass"}=${job.tos}`);
  if (plan.gbits) words.push("--report_gbits");
  if (port !== PERFTEST_PORT) words.push("-p", port);
  return [...words, ...host === undefined ? [] : [host]].join(" ");
}
