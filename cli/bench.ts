// rdmakit bench: latency and bandwidth, beside the C tools if asked.
import { writeFileSync } from "node:fs";
import process from "node:process";
import { isMainThread } from "node:worker_threads";
import type { Command } from "commander";
import {
  ANY_CARD,
  DEFAULT_PORT,
  openSession,
  PerftestSession,
  planJobs,
  planRun,
  plot,
  type Report,
  type Result,
  type RunOptions,
  serve,
  SettingsError,
  SWEEP,
} from "../bench/mod.ts";
import { overheadReport, runOverhead } from "../bench/overhead/mod.ts";
import { plotRatios } from "../bench/overhead/plot.ts";
import { addBenchOptions, type BenchFlags } from "./bench-options.ts";
import { formatReport } from "./bench-table.ts";
import {
  type Address,
  checkHost,
  formatSize,
  interruptSignal,
  printJson,
  ProgressLine,
  UsageError,
} from "./options.ts";
import { say } from "./output.ts";
import { checkPlotFile } from "./plot-file.ts";
import { readSecret } from "./secret.ts";

/** Collects the results, and prints those that there are however the run ends. */
async function collect(
  report: Report,
  results: AsyncIterable<Result>,
  { options, progress }: { options: BenchFlags; progress: ProgressLine },
): Promise<void> {
  try {
    for await (const result of results) report.results.push(result);
  } catch (error) {
    report.error = (error as Error).message;
    throw error;
  } finally {
    progress.clear();
    // A server of perftest's may end well with no figure, and a script still gets its JSON.
    if (options.json && (report.results.length > 0 || report.error === undefined)) printJson(report);
    if (report.results.length > 0) {
      if (!options.json) process.stdout.write(formatReport(report, options.reportGbits));
      if (options.plot !== undefined) {
        writeFileSync(options.plot, (options.overhead ? plotRatios : plot)(report));
      }
    }
  }
  const failed = report.results.find(({ baselineError }) => baselineError !== undefined);
  if (failed !== undefined) throw new Error(`Cannot compare ${failed.test}: ${failed.baselineError}`);
}

async function listen(options: BenchFlags): Promise<void> {
  await serve({
    ...options,
    port: options.port ?? DEFAULT_PORT,
    secret: readSecret(options),
    signal: interruptSignal(),
    onListening: (port, device) => say(`Listening on port ${port} with ${device}`),
    onStatus: say,
  });
}

async function overhead(options: BenchFlags): Promise<void> {
  const { provider = "null", twoProviders, test: tests } = options;
  const progress = new ProgressLine();
  const results = runOverhead(provider, {
    tests,
    processes: options.runs,
    twoProviders,
    signal: interruptSignal(),
    onProgress: (test, number, all) =>
      progress.update(process.stderr.isTTY ? `${test}: process ${number} of ${all}` : `Measuring ${test}`),
  });
  await collect(overheadReport(provider), results, { options, progress });
}

function runOptions(flags: BenchFlags, progress: ProgressLine): BenchFlags & RunOptions {
  return {
    ...flags,
    tests: flags.test,
    sizes: flags.sweep ? SWEEP : flags.size,
    signal: interruptSignal(),
    onProgress({ test, size }, stage): void {
      const what = size === 0 ? test : `${test}, ${formatSize(size)}`;
      // A log gets one line for each test.
      progress.update(process.stderr.isTTY ? `${what}: ${stage}` : `Measuring ${what}`);
    },
  };
}

async function measure(host: Address | undefined, flags: BenchFlags): Promise<void> {
  const progress = new ProgressLine();
  const options = runOptions(flags, progress);
  planJobs(options, ANY_CARD);
  if (host === undefined && (flags.port ?? flags.secretFile) !== undefined) {
    throw new UsageError(`${flags.port === undefined ? "--secret-file" : "--port"} needs a host or --listen`);
  }
  const server = host && { hostname: host.hostname, port: host.port ?? flags.port ?? DEFAULT_PORT };
  await using session = await openSession({ ...options, server, secret: host && readSecret(flags) });
  await collect(session.report(), session.run(options), { options, progress });
}

async function perftest(host: Address | undefined, flags: BenchFlags): Promise<void> {
  if (host === undefined && !flags.listen) {
    throw new UsageError("--perftest needs either the host where perftest listens, or --listen");
  }
  const progress = new ProgressLine();
  const options = {
    ...runOptions(flags, progress),
    hostname: host?.hostname,
    port: host?.port ?? flags.port,
  };
  const { passive, test } = planRun(options, flags.listen ? "server" : "client", ANY_CARD);
  if (passive && flags.warmUp) {
    throw new UsageError(`The server of ${flags.test} runs no loop, so it does not take --warm-up`);
  }
  if (passive && test.kind === "latency" && flags.plot !== undefined) {
    throw new UsageError(`The server of ${flags.test} gets no figure to plot. Make this end the client`);
  }
  function onStatus(text: string): void {
    progress.clear();
    say(text);
  }
  // The command has a line to itself, so that it can be copied.
  const where = host === undefined ? "Listening. On the client" : `On ${host.hostname}`;
  const onCommand = (command: string): void => onStatus(`${where}, run:\n  ${command}`);
  const session = new PerftestSession({ ...options, onCommand, onStatus });
  await collect(session.report, session.run(), { options, progress });
}

async function bench(host: Address | undefined, options: BenchFlags): Promise<void> {
  // bench/thread.ts starts the command itself where it is one file.
  if (!isMainThread) return void await import("../bench/worker.ts");
  checkHost(host);
  if (options.plot !== undefined) checkPlotFile(options.plot);
  try {
    if (options.perftest) await perftest(host, options);
    else if (options.listen) await listen(options);
    else if (options.overhead) await overhead(options);
    else await measure(host, options);
  } catch (error) {
    throw error instanceof SettingsError ? new UsageError(error.message) : error;
  }
}

/** Sets the command up. */
export function define(command: Command): void {
  addBenchOptions(command);
  command.action(bench);
}
