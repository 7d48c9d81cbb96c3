// The shape of `rdmakit bench --json`. docs/guides/bench.md describes it.
import type { Job } from "./job.ts";
import type { Machine } from "./machine.ts";
import type { Distribution } from "./statistics.ts";

/** Our runs beside a C tool's. */
export interface Comparison {
  /** The median of the tool's runs. */
  baseline: number;
  /** Our time over the tool's for the same work, so lower is better. */
  ratio: number;
  /** The least and the greatest ratio of one of our runs to the tool's run that followed it. */
  spread: [number, number];
  baselineRuns: number[];
  /** The tool's command line on the client. */
  command: string;
}

/** One test at one size. */
export interface Result extends Partial<Omit<Comparison, "baseline" | "ratio">> {
  test: string;
  size: number;
  unit: string;
  /** The median of `runs`. */
  value: number;
  baseline: number | null;
  ratio: number | null;
  /** For promise-rate: perftest posting lists. */
  listed?: Comparison;
  /** Of all runs together. */
  latency?: Distribution;
  runs?: number[];
  /** The operations of the first run, on each queue pair. */
  count?: number;
  lost?: number;
  verifiedBytes?: number;
  note?: string;
  /** Why the C tool gave no figure. */
  baselineError?: string;
  settings?: Omit<Job, "test" | "size">;
  /** With `--overhead`: `value` less `baseline`. */
  added?: number;
  /** With `--overhead`: what the baseline is. */
  against?: string;
  /** With `--overhead`: a plainer test of ours that this one is also read against. */
  reference?: string;
  /** With `--overhead`, for spaced requests: the nanoseconds for which the server ran for each. */
  serverCpu?: { value: number; baseline: number };
  /** With `--overhead`: the figures of other programs that do the same work, by name. */
  others?: Record<string, number>;
  /** For `single` on the simulated card: pyverbs's figure, where it is installed. */
  pyverbs?: number;
}

/** A whole run. */
export interface Report {
  version: 1;
  runtime: string;
  runtimeVersion: string;
  device: string;
  /** Whether either end has a software device or runs in the lab. */
  emulated: boolean;
  /** Whether either end has the lab's simulated card. */
  simulated?: boolean;
  /** The other end, if it is another process. perftest counts as a runtime, and does not name its device. */
  peer?: { host: string; runtime: string; runtimeVersion: string; device?: string };
  results: Result[];
  /** What ended the run early. */
  error?: string;
}

/** A report that has no results yet. */
export function emptyReport(here: Machine, far: Machine = here): Report {
  const { runtime, runtimeVersion, device } = here;
  const emulated = here.emulated || far.emulated;
  const simulated = here.simulated || far.simulated;
  return { version: 1, runtime, runtimeVersion, device, emulated, simulated, peer: undefined, results: [] };
}

/** Says what was measured, in one line. */
export function describeReport({ runtime, runtimeVersion, device, peer }: Report): string {
  const here = `${runtime} ${runtimeVersion} on ${device === "null" ? "the null device" : device}`;
  if (peer !== undefined) {
    const card = peer.device === undefined ? "" : ` on ${peer.device}`;
    return `${here} to ${peer.runtime} ${peer.runtimeVersion}${card} at ${peer.host}`;
  }
  return device === "null" ? here : `${here}, both ends on this machine`;
}

/** What every table and plot says of a run that had no real card. */
export function caveat({ emulated, simulated }: Pick<Report, "emulated" | "simulated">): string | undefined {
  if (simulated) {
    return "Simulated card: the real provider, but no silicon, PCIe or wire. These are not a card's times.";
  }
  return emulated
    ? "Emulated: these figures are not a real card's. Only the ratios to C carry meaning."
    : undefined;
}
