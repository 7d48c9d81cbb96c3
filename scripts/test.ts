// npm test: the checks, then each test file in the place that its group names.

import { globSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { addExamples, integerBetween } from "../cli/options.ts";
import { execute } from "./native.ts";
import { planJobs, type Selection } from "./plan.ts";
import { Report } from "./report.ts";
import { addSelection, exitWith, runJobs, withRun } from "./runner.ts";
import { ROOT, tool } from "./tasks.ts";
import { typeCheck } from "./type-check.ts";

async function complaintOf(...args: string[]): Promise<string | undefined> {
  const { problem, output } = await execute([tool("deno"), ...args], { timeout: 300 });
  return problem && output;
}

async function runChecks(report: Report): Promise<void> {
  const sources = globSync(["*.ts", "!(tests|node_modules|dist)/**/*.ts"], { cwd: ROOT });
  const checks = {
    format: () => complaintOf("fmt", "--check"),
    lint: () => complaintOf("lint"),
    types: () => typeCheck(sources.map((file) => join(ROOT, file))),
  };
  for (const [name, check] of Object.entries(checks)) {
    const start = performance.now();
    report.addStep(`check of ${name}`, await check(), performance.now() - start);
  }
}

function main(
  paths: string[],
  selection: Selection & { jobs?: number; slow?: number },
): Promise<number> {
  const jobs = planJobs(paths, selection);
  const everything = paths.length === 0 && selection.filter === undefined && selection.device === undefined;
  const live = paths.length > 0 && paths.every((path) => path.endsWith(".ts"));
  const lanes = selection.jobs ?? (paths.length > 0 || availableParallelism() === 1 ? 1 : 3);
  return withRun(selection, new Report(live, selection.slow), async (run) => {
    if (everything) await runChecks(run.report);
    await runJobs(jobs, run, { lanes, all: everything });
  });
}

const program = addSelection(new Command("npm test --"), 300)
  .argument("[paths...]", "test files or folders; without any, the checks and every test")
  .option("--device <name>", "run the harmless groups on this card, not in the lab")
  .option("--jobs <n>", "how many of the native tests and the labs run at once", integerBetween(1, 3));
addExamples(program, "npm test -- tests/verbs --runtime bun --on standin");
await exitWith(program, main);
