// What npm test and npm run test:platforms share: their options, and running each job in its place.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { type Command, Option } from "commander";
import { integerBetween } from "../cli/options.ts";
import { isSimulated } from "../lab/mod.ts";
import { shareOfProcessors } from "../lab/run.ts";
import { buildFixtures } from "./fixtures.ts";
import { runInLab } from "./guests.ts";
import { type Run, runNatively } from "./native.ts";
import { type Job, labOf, type Place, type Selection } from "./plan.ts";
import type { Report } from "./report.ts";
import { RUNTIMES, stopSignal } from "./tasks.ts";

/** Gives the jobs that can run. A test that asks for a broken fixture fails by itself. */
function withFixtures(jobs: Job[], report: Report, all: boolean): Job[] {
  const failures = buildFixtures();
  for (const [name, complaint] of failures) {
    const needed = all || (name === "strict" && jobs.some(({ place }) => place === "standin"));
    if (needed) report.addStep(`build of the fixture ${name}`, complaint, 0);
  }
  return failures.has("strict") ? jobs.filter(({ place }) => place !== "standin") : jobs;
}

/** Runs jobs, `lanes` of the native tests and one-host labs at once. With `all`, any broken fixture is a failure. */
export async function runJobs(planned: Job[], run: Run, { lanes = 1, all = false } = {}): Promise<void> {
  const jobs = withFixtures(planned, run.report, all);
  const at = (place: Place): Job[] => jobs.filter((job) => job.place === place);
  const native = jobs.filter(({ place }) => labOf(place) === undefined);
  const byRuntime = RUNTIMES.map((name) => at("lab").filter((job) => job.runtime === name));
  const boots = [...lanes === 1 ? [at("lab")] : byRuntime, at("siw")];
  // Emulated processors that share a core spend much of it waiting for each other.
  const cpus = lanes === 1 ? undefined : shareOfProcessors(lanes);
  // A simulated card has ports of its own, and the tests of the package take none, so each can run beside the rest.
  const { rest = [], simulated = [], packed = [] } = Object.groupBy(
    native,
    ({ group, place }) => group === "package" ? "packed" : isSimulated(place) ? "simulated" : "rest",
  );
  const queue = [
    ...[rest, simulated].map((part) => () => runNatively(part, run)),
    ...boots.map((part) => () => runInLab(part, run, cpus)),
    () => runNatively(packed, run),
  ];
  const outcomes = await Promise.allSettled(Array.from({ length: lanes }, async () => {
    while (queue.length > 0) await queue.shift()?.();
  }));
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  // Two hosts keep two cores busy by themselves.
  for (const pairs of [at("pair"), at("rails"), at("siwpair")]) await runInLab(pairs, run);
}

/** Gives `body` a run with a temporary folder. Then prints the summary, and gives the exit code. */
export async function withRun(
  selection: Selection,
  report: Report,
  body: (run: Run) => Promise<void>,
): Promise<number> {
  const folder = mkdtempSync(join(tmpdir(), "rdmakit-test-"));
  try {
    await body({ selection, report, folder });
    return report.finish();
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Adds the options that narrow a run. `timeout` is the default limit on a file, in seconds. */
export function addSelection(program: Command, timeout: number): Command {
  return program
    .addOption(new Option("--runtime <name>", "only this runtime").choices(RUNTIMES))
    .option("--on <group>", "only this group, such as standin, mlx5, efa, lab or siw")
    .option("--whole", "have guests run all that they can, on both runtimes")
    .option("--filter <text>", "only tests whose name holds this text")
    .option("--timeout <seconds>", "limit on each file", integerBetween(1, 86_400), timeout)
    .option("--slow <ms>", "name the tests that take longer", integerBetween(0, 86_400_000));
}

/** Parses the command line, and makes what `main` gives the exit code. */
export async function exitWith<Flags extends Selection>(
  program: Command,
  main: (args: string[], flags: Flags) => Promise<number>,
): Promise<void> {
  program.parse(process.argv.slice(2), { from: "user" });
  try {
    process.exitCode = await main(program.args, program.opts<Flags>());
  } catch (error) {
    console.error((error as Error).message);
    process.exitCode = stopSignal().aborted ? 130 : 2;
  }
}
