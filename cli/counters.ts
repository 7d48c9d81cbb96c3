import process from "node:process";
import { type Command, Option } from "commander";
import {
  type CounterRate,
  type CounterSample,
  readCounters,
  watchCounters,
} from "../diagnostics/counters.ts";
import { formatPrometheus } from "../diagnostics/prometheus.ts";
import {
  addExamples,
  addSharedOptions,
  durationUpTo,
  integerBetween,
  type SharedOptions,
} from "./options.ts";
import { formatSize, formatTable, jsonText, printJson, writeOutput } from "./output.ts";

interface Options extends SharedOptions {
  watch?: boolean;
  interval?: number;
  count?: number;
  all?: boolean;
  prometheus?: boolean;
}

function formatRate({ perSecond, unit, value, saturated }: CounterRate): string {
  if (saturated) return "unknown";
  if (perSecond === undefined) return value === undefined ? "" : "new or reset";
  if (unit === "bytes") return `${formatSize(perSecond)}/s`;
  return `${Math.abs(perSecond) >= 100 ? Math.round(perSecond) : Number(perSecond.toPrecision(3))}/s`;
}

/** Every row names its device and port, so that grep leaves whole facts. */
export function formatCounters(counters: readonly CounterRate[], rates: boolean): string {
  const rows = counters.map((counter) => [
    counter.device,
    counter.port ?? "-",
    counter.group,
    counter.unit === "bytes" && !counter.name.endsWith("bytes") ? `${counter.name} (bytes)` : counter.name,
    counter.saturated ? `${counter.value} (saturated)` : counter.value ?? counter.text ?? "",
    ...rates ? [formatRate(counter)] : [],
  ]);
  const heading = ["DEVICE", "PORT", "GROUP", "COUNTER", "VALUE", ...rates ? ["RATE"] : []];
  return formatTable([heading, ...rows], { right: [4, 5] });
}

function formatSample(sample: CounterSample, { json, all }: Options): string {
  if (json) return jsonText(sample);
  const shown = sample.counters.filter(({ value, change, saturated }) =>
    all || saturated || (value !== undefined && change !== 0n)
  );
  const time = sample.time.toISOString();
  return shown.length === 0 ? `${time}  no counter moved\n` : `${time}\n${formatCounters(shown, true)}\n`;
}

/** Those of a whole device count for each of its ports. */
function onPort(counters: readonly CounterRate[], { ibPort }: Options): CounterRate[] {
  return counters.filter(({ port }) => ibPort === undefined || ibPort === (port ?? ibPort));
}

async function watch(options: Options): Promise<void> {
  const { device, interval = 1000, count = Infinity } = options;
  let printed = 0;
  for await (const sample of watchCounters({ device, interval })) {
    await writeOutput(formatSample({ ...sample, counters: onPort(sample.counters, options) }, options));
    if (++printed === count) break;
  }
}

async function run(options: Options): Promise<void> {
  const { device, ibPort, json, prometheus } = options;
  const all = readCounters({ device });
  const counters = onPort(all, options);
  if (ibPort !== undefined && all.length > 0 && !all.some(({ port }) => port === ibPort)) {
    throw new Error(`There are no counters of a port ${ibPort}. "rdmakit devices" lists the ports`);
  }
  if (counters.length === 0) {
    if (json && !options.watch) printJson(counters);
    throw new Error(
      device === undefined
        ? 'There is no RDMA device with counters. "rdmakit doctor" checks this host'
        : `The driver of ${device} keeps no counters`,
    );
  }
  if (options.watch) await watch(options);
  else if (json) printJson(counters);
  else process.stdout.write(prometheus ? formatPrometheus(counters) : formatCounters(counters, false));
}

export function define(command: Command): void {
  const ofWatch = (flags: string, text: string): Option => new Option(flags, text).implies({ watch: true });
  command.description(
    "Show the port and hardware counters of every card. Data counters are in bytes, and every digit is exact.",
  );
  addSharedOptions(command, "device", "ibPort")
    .option("-w, --watch", "keep printing the counters that move, with their rates")
    .addOption(ofWatch("--interval <time>", "watch, this often (default: 1s)").argParser(durationUpTo()))
    .addOption(ofWatch("-c, --count <n>", "watch, and stop after this many").argParser(integerBetween(1)))
    .option("--all", "when watching, also print the counters that stand still")
    .addOption(
      new Option("--prometheus", "print Prometheus' text format")
        .conflicts(["json", "count", "interval", "watch"]),
    );
  addSharedOptions(command, "json").action(run);
  addExamples(
    command,
    "rdmakit counters",
    "rdmakit counters --device mlx5_0 --watch --interval 500ms --count 10",
    "rdmakit counters --prometheus > rdma.prom",
  );
}
