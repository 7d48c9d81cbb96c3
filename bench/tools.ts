// The command lines that make perftest and rstream do a job's work, and the reading of what they print.
import type { Ending } from "../tools/common/programs.ts";
import { boolean, type Checked, integer } from "../util/options.ts";
import { TESTS } from "./catalogue.ts";
import { type Job, LIMITS } from "./job.ts";
import type { Card } from "./machine.ts";

/** What a run of a C tool needs beside the job. */
export const TOOL_RUN = {
  count: integer(1, LIMITS.toolCount),
  /** The inline size that both cards granted us. */
  inline: integer(0, LIMITS.inline),
  /** For promise-rate: posts lists as long as the writes in flight, which is what merging comes to. */
  listed: boolean,
};

export type ToolRun = Checked<typeof TOOL_RUN>;

/** Where a tool runs. */
export interface ToolPlace {
  card: Card;
  port: number;
  /** The server, if this is the client. */
  host?: string;
}

/** perftest refuses fewer iterations. */
export const LEAST_COUNT = 5;

function rstream(job: Job, { count }: ToolRun, { card, port, host }: ToolPlace): (string | number)[] {
  const [iterations, transfers] = TESTS[job.test].kind === "latency" ? [count, 1] : [1, count];
  const where = host !== undefined ? ["-s", host] : card.address !== undefined ? ["-b", card.address] : [];
  return ["-S", job.size, "-I", iterations, "-C", transfers, "-p", port, ...where];
}

function perftest(job: Job, run: ToolRun, { card, port, host }: ToolPlace): (string | number)[] {
  const { family, kind, verb } = TESTS[job.test];
  const list = run.listed ? job.depth : job.list;
  const count = Math.ceil(Math.max(LEAST_COUNT, run.count) / list) * list;
  // -F lets it run under a frequency governor, and -N spares it a search for the peak that takes quadratic time.
  const args = ["-F", "-d", card.device, "-i", card.port, "-p", port, "-n", count];
  if (kind !== "latency") args.push("-N");
  if (verb !== "atomic") args.push("-s", job.size);
  if (job.cm) args.push("-R");
  else if (card.toolGidIndex !== undefined) args.push("-x", card.toolGidIndex);
  if (job.tos !== 0) args.push(job.cm ? `--tos=${job.tos}` : `--tclass=${job.tos}`);
  if (list > 1) args.push("-l", list);
  if (family === "verbs") {
    args.push("-c", job.transport.toUpperCase());
    if (verb === "send" || verb === "write") args.push("-I", run.inline);
    else if (kind === "bandwidth" && job.transport === "rc") args.push("-o", job.readDepth);
    if (kind === "bandwidth") args.push("-t", job.depth, "-Q", job.signalEvery, "-q", job.queuePairs);
    // ib_write_bw has no events.
    if (job.events && verb !== "write") args.push("-e");
  } else if (job.depth > 128) args.push("-t", job.depth);
  return host === undefined ? args : [...args, host];
}

/** The command line of either end. */
export function toolCommand(job: Job, run: ToolRun, place: ToolPlace): string[] {
  const { tool } = TESTS[job.test];
  if (tool === undefined) throw new Error(`No C tool does the work of ${job.test}`);
  return [tool, ...(tool === "rstream" ? rstream : perftest)(job, run, place).map(String)];
}

/** A tool's figure in the test's unit, or undefined if it printed none. */
export function readFigure(job: Job, output: string): number | undefined {
  const { tool, kind } = TESTS[job.test];
  const rows = output.split("\n").map((line) => line.trim().split(/\s+/));
  let perSecond: number;
  if (tool === "rstream") {
    const microseconds = Number(rows.find((row) => row[0] === "custom")?.at(-1));
    if (kind === "latency") return positive(microseconds);
    perSecond = 1e6 / microseconds;
  } else {
    const row = rows.findLast((row) => row[0] === String(job.size) && row.length >= 5)?.map(Number) ?? [];
    if (kind === "latency") return positive(row[4]);
    // It prints MB/s, which are MiB/s, with two decimals and Mpps with six. The size decides which has more digits.
    perSecond = job.size > 10_000 ? row[3] * 2 ** 20 / job.size : row[4] * 1e6;
  }
  return positive(kind === "rate" ? perSecond : perSecond * job.size / 2 ** 20);
}

/** The end of what a tool wrote to standard error, on one line. */
export function complaintOf({ stderr }: Ending): string {
  return stderr.trim().replace(/\s+/g, " ").slice(-300);
}

/** Says so if perftest did not send inline where we did, or the other way round. */
export function inlineMismatch(job: Job, run: ToolRun, output: string): string | undefined {
  const theirs = Number(/Max inline data\s*:\s*(\d+)/.exec(output)?.[1] ?? run.inline);
  if (TESTS[job.test].family !== "verbs" || job.size <= theirs === job.size <= run.inline) return undefined;
  return `perftest chose an inline size of ${theirs}, not ${run.inline}. Give --inline ${theirs} for equal work`;
}

/** Says how to get a tool. */
export function installAdvice(tool: string): string {
  const debian = tool === "rstream" ? "rdmacm-utils" : "perftest";
  const fedora = tool === "rstream" ? "librdmacm-utils" : "perftest";
  return `Install it with "apt install ${debian}" or "dnf install ${fedora}", or leave out --compare`;
}

function positive(value: number | undefined): number | undefined {
  return value !== undefined && Number.isFinite(value) && value > 0 ? value : undefined;
}
