// The results of `rdmakit bench` for people.
import { caveat, describeReport, type Report, type Result, TESTS } from "../bench/mod.ts";
import { formatSize, formatTable } from "./output.ts";

function isOverhead({ results }: Report): boolean {
  return results.some(({ against }) => against !== undefined);
}

/** Three digits or more, without an exponent. A value for Gbit/s is given in MiB/s. */
export function figure(value: number, unit: string): string {
  if (unit === "ns" && Math.abs(value) >= 10_000) return figure(value / 1000, "us");
  if (unit === "Gbit/s") value *= 2 ** 20 / 125e6;
  const size = Math.abs(value);
  const decimals = size >= 100 ? 0 : size >= 10 ? 1 : size >= 1 ? 2 : size >= 0.1 ? 3 : 4;
  return `${value.toFixed(decimals)} ${unit}`;
}

function comparison(
  { baseline, ratio, spread }: Pick<Result, "baseline" | "ratio" | "spread">,
  unit: string,
): string[] {
  if (baseline === null || ratio === null) return ["", "", ""];
  const range = spread === undefined || spread[0] === spread[1]
    ? ""
    : spread.map((end) => end.toFixed(2)).join("-");
  return [figure(baseline, unit), ratio.toFixed(2), range];
}

function label({ test, size, settings }: Result): string[] {
  const transport = settings === undefined || settings.transport === "rc" ? "" : ` (${settings.transport})`;
  return [test + transport, size === 0 ? "" : formatSize(size)];
}

function latencyRows(results: Result[]): string[][] {
  return [
    ["test", "size", "min", "median", "mean", "p99", "p99.9", "max", "C", "ratio", "spread"],
    ...results.map((result) => {
      const { latency, unit, test, value } = result;
      // The column that is compared shows the figure that the ratio comes from.
      const shown = { ...latency, [TESTS[test].family === "socket" ? "mean" : "median"]: value };
      const times = [shown.min, shown.median, shown.mean, shown.p99, shown.p999, shown.max];
      return [
        ...label(result),
        ...times.map((time) => figure(time ?? value, unit)),
        ...comparison(result, unit),
      ];
    }),
  ];
}

function otherRows(results: Result[], gbits: boolean): string[][] {
  return [
    ["test", "size", "rdmakit", "messages", "C", "ratio", "spread"],
    ...results.flatMap((result) => {
      const { value, unit, size, listed, settings } = result;
      const rate = unit === "MiB/s" ? figure(value * 2 ** 20 / size, "op/s") : "";
      const shown = gbits && unit === "MiB/s" ? "Gbit/s" : unit;
      const row = [...label(result), figure(value, shown), rate, ...comparison(result, shown)];
      if (listed === undefined) return [row];
      return [row, [`  C with -l ${settings?.depth}`, "", "", "", ...comparison(listed, shown)]];
    }),
  ];
}

/** What is added to a baseline, or with a minus sign saved. */
export function signed(value: number, unit: string): string {
  return `${value < 0 ? "" : "+"}${figure(value, unit)}`;
}

function overheadRows(results: Result[]): string[][] {
  return [
    ["test", "rdmakit", "against", "baseline", "ratio", "added", "over our own"],
    ...results.flatMap((result) => {
      const { test, unit, value, baseline, against = "", reference, serverCpu, pyverbs } = result;
      const { others = pyverbs === undefined ? {} : { pyverbs } } = result;
      const row = (name: string, time: number, base: number, against: string): string[] => [
        name,
        figure(time, unit),
        against,
        figure(base, unit),
        (time / base).toFixed(2),
        signed(time - base, unit),
      ];
      const plainer = results.find((other) => other.test === reference);
      const overOwn = plainer ? `${(value / plainer.value).toFixed(2)} x ${reference}` : "";
      return [
        [...row(test, value, baseline as number, against), overOwn],
        ...serverCpu ? [[...row("  server's CPU", serverCpu.value, serverCpu.baseline, against), ""]] : [],
        ...Object.entries(others).map(([name, time]) => [...row("", value, time, name), ""]),
      ];
    }),
  ];
}

/** Lays rows out without the columns that only the heading has. */
function table(rows: string[][]): string {
  if (rows.length === 1) return "";
  const used = rows[0].map((_, column) => rows.slice(1).some((row) => row[column] !== ""));
  const kept = rows.map((row) => row.filter((_, column) => used[column]));
  return formatTable(kept, { right: kept[0].map((_, column) => column).slice(1) });
}

function notes(report: Report): string {
  const { results } = report;
  const warning = caveat(report);
  const lines = results.flatMap(({ test, size, note, lost }) => [
    ...note === undefined ? [] : [`${test}: ${note}.`],
    ...lost ? [`${test} at ${formatSize(size)} lost ${lost} messages, which its figure leaves out.`] : [],
  ]);
  const verified = results.reduce((sum, { verifiedBytes = 0 }) => sum + verifiedBytes, 0);
  if (verified > 0) lines.push(`Verified ${formatSize(verified)}.`);
  if (results.some(({ test, latency }) => latency !== undefined && TESTS[test].trips === 2)) {
    lines.push("The latency of a ping-pong is half of its round trip.");
  }
  if (isOverhead(report)) lines.push("The ratio is our figure over the baseline's, so lower is better.");
  else if (results.some(({ ratio }) => ratio !== null)) {
    lines.push("The ratio is our time over C's, so lower is better.");
  }
  if (warning !== undefined) lines.push(warning);
  return [...new Set(lines)].map((line) => `${line}\n`).join("");
}

/** A heading, a table for latencies, one for the rest, and notes. */
export function formatReport(report: Report, gbits = false): string {
  const { results } = report;
  const tables = isOverhead(report) ? [overheadRows(results)] : [
    latencyRows(results.filter(({ latency }) => latency !== undefined)),
    otherRows(results.filter(({ latency }) => latency === undefined), gbits),
  ];
  return [
    `${describeReport(report)}${report.simulated ? " (simulated)" : report.emulated ? " (emulated)" : ""}\n`,
    ...tables.map(table),
    notes(report),
  ].filter((part) => part !== "").join("\n");
}
