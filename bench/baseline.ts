// One run of a C tool between the two stations.
import { setTimeout as sleep } from "node:timers/promises";
import { type Ending, startProgram } from "../tools/common/programs.ts";
import { TESTS } from "./catalogue.ts";
import type { Job } from "./job.ts";
import type { Pair } from "./session.ts";
import { complaintOf, inlineMismatch, readFigure, toolCommand, type ToolRun } from "./tools.ts";

/** The C tool failed, which leaves our own figure standing. */
export class BaselineError extends Error {
  override name = "BaselineError";
}

/** What one run of the tool gave. */
export interface Baseline {
  value: number;
  command: string;
  note?: string;
}

/** How long the tool's server may take to listen. Nothing tells when it does, so the client tries until then. */
const LISTEN_MS = 15_000;
const REFUSED =
  /Couldn't connect|Connection refused|Connection reset|rpoll:|Unexpected CM event|Unable to (open|init)/i;

/** perftest times its clock against the system's, and prints no figure if it was disturbed meanwhile. */
const DISTURBED = /Correlation coefficient/;
const ATTEMPTS = 4;

async function runClient(command: string[], timeout: number, signal: AbortSignal): Promise<Ending> {
  for (const deadline = performance.now() + LISTEN_MS;;) {
    await sleep(100, undefined, { signal });
    const ending = await startProgram(command, { timeout, signal }).ended;
    const refused = ending.code !== 0 && REFUSED.test(ending.stderr + ending.stdout);
    if (!refused || performance.now() > deadline) return ending;
  }
}

/** Runs the tool. `expected` is the milliseconds that the same work took us, from which its time limit follows. */
export async function runBaseline(
  { client, server, host, signal }: Pair,
  job: Job,
  { expected, ...run }: ToolRun & { expected: number },
): Promise<Baseline> {
  const { tool } = TESTS[job.test];
  const timeout = 30_000 + 20 * expected;
  const target = tool === "rstream" || job.cm ? server.machine.address ?? host : host;
  for (let attempt = 1;; attempt++) {
    const port = await server.startTool(run);
    const command = toolCommand(job, run, { card: client.card, port, host: target });
    const ending = await runClient(command, timeout, signal);
    const output = String(ending.stdout);
    const complaint = complaintOf(ending);
    const serverComplaint = await server.stopTool();
    const value = readFigure(job, output);
    if (value !== undefined) {
      return { value, command: command.join(" "), note: inlineMismatch(job, run, output) };
    }
    if (attempt < ATTEMPTS && DISTURBED.test(complaint + serverComplaint)) continue;
    const words = [complaint, serverComplaint && `Its server said: ${serverComplaint}`].filter(Boolean);
    const what = ending.killedBy === undefined ? "gave no figure" : "did not finish";
    throw new BaselineError(
      `"${command.join(" ")}" ${what}${words.length > 0 ? ": " : ""}${words.join(". ")}`,
    );
  }
}
