// Runs checks and test files on this machine.

import { join } from "node:path";
import process from "node:process";
import { isSimulated, type LabOptions, simulatedCard } from "../lab/mod.ts";
import { startProgram } from "../tools/common/programs.ts";
import { type Job, jobCommand, jobVariables, type Selection } from "./plan.ts";
import type { Attempt, Report } from "./report.ts";
import { ROOT, stopSignal } from "./tasks.ts";

/** What every job of a run shares. */
export interface Run {
  selection: Selection;
  report: Report;
  /** A temporary folder. */
  folder: string;
  /** Variables for every job, in guests too. */
  env?: Record<string, string>;
  /** What guests boot in place of this machine's own files. */
  system?: LabOptions["system"];
}

interface ExecuteOptions {
  env?: Record<string, string>;
  /** In seconds. */
  timeout: number;
  live?: boolean;
}

/** Runs a command in the checkout, and says what went wrong with it, if anything did. */
export async function execute(command: string[], options: ExecuteOptions): Promise<Omit<Attempt, "report">> {
  const chunks: Buffer[] = [];
  const { code, killedBy, timedOut } = await startProgram(command, {
    cwd: ROOT,
    env: { ...process.env, ...options.env },
    timeout: options.timeout * 1000,
    signal: stopSignal(),
    onOutput: (_, bytes) => options.live ? process.stdout.write(bytes) : chunks.push(bytes),
  }).ended;
  const problem = timedOut ? `stopped after ${options.timeout} s` : killedBy ?? `exit code ${code}`;
  return { problem: code === 0 ? undefined : problem, output: Buffer.concat(chunks).toString() };
}

/** Runs jobs one after another, since they share this machine's ports. */
export async function runNatively(jobs: Job[], run: Run): Promise<void> {
  const { selection, report, folder } = run;
  for (const [index, job] of jobs.entries()) {
    const start = performance.now();
    const path = join(folder, `${job.group}-${index}.xml`);
    const cards = job.group === "mlx5rails" || job.group === "efa" ? 2 : 1;
    const provider = job.place;
    using card = isSimulated(provider)
      ? await simulatedCard({ provider, cards, executes: "poll" })
      : undefined;
    // Whatever a test leaves in its temporary folder goes with the run's.
    const env = { ...run.env, ...card?.env, ...jobVariables(job, selection), TMPDIR: folder };
    const options = { env, timeout: selection.timeout, live: report.live };
    const attempt = await execute(jobCommand(job, selection, path), options);
    report.addJob(job, [{ ...attempt, report: path }], performance.now() - start);
  }
}
