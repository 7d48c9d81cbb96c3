// Draws a report as SVG: one panel for each test, with size along a logarithmic axis.
import { element, MARGIN, RED, svg, text } from "../tools/common/svg.ts";
import { TESTS } from "./catalogue.ts";
import { caveat, describeReport, type Report, type Result } from "./result.ts";

const PANEL = { width: 360, height: 270, left: 62, right: 22, top: 36, bottom: 50 };

/** Told apart by dash and marker too, for print and for those who do not see the colours. */
export const OURS = { colour: "#0b62c4", dash: "none", fill: "#0b62c4" };
const THEIRS = { colour: "#c85a00", dash: "6 4", fill: "white" };

const QUANTITIES: Record<string, string> = {
  "us": "latency (µs)",
  "MiB/s": "bandwidth (MiB/s)",
  "op/s": "rate (op/s)",
};

/** Maps values to a fraction of the axis. */
interface Axis {
  ticks: number[];
  at(value: number): number;
}

function sizeLabel(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toPrecision(4))}${["", "K", "M", "G"][power]}`;
}

function valueLabel(value: number): string {
  const [divisor, suffix] = value >= 1e6 ? [1e6, "M"] : value >= 1e4 ? [1e3, "k"] : [1, ""];
  return `${Number((value / divisor).toPrecision(3))}${suffix}`;
}

function sizeAxis(sizes: number[]): Axis {
  const log = (size: number): number => Math.log2(Math.max(1, size));
  const low = log(sizes[0]);
  const span = log(sizes[sizes.length - 1]) - low;
  const at = (size: number): number => span === 0 ? 0.5 : 0.04 + 0.92 * (log(size) - low) / span;
  const ticks = [sizes[0]];
  for (const size of sizes) if (at(size) - at(ticks[ticks.length - 1]) > 0.12) ticks.push(size);
  return { ticks, at };
}

/** Linear from zero, unless the values are too far apart for the small ones to show. */
function valueAxis(values: number[]): Axis {
  const least = Math.min(...values);
  const most = Math.max(...values);
  if (most > 20 * least) {
    const low = Math.floor(Math.log10(least));
    const span = Math.ceil(Math.log10(most)) - low;
    const ticks = Array.from({ length: span + 1 }, (_, i) => 10 ** (low + i));
    return { ticks, at: (value) => (Math.log10(value) - low) / span };
  }
  const decade = 10 ** Math.floor(Math.log10(most / 5));
  const step = decade * ([1, 2, 5].find((factor) => factor * decade * 5 >= most) ?? 10);
  const steps = Math.ceil(1.02 * most / step);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, i) => i * step),
    at: (value) => value / (steps * step),
  };
}

function series(points: [number, number][], { colour, dash, fill }: typeof OURS, radius: number): string {
  const path = points.map((point) => point.map((value) => value.toFixed(1)).join(",")).join(" ");
  const line = {
    points: path,
    "fill": "none",
    "stroke": colour,
    "stroke-width": 2,
    "stroke-dasharray": dash,
  };
  const markers = points.map(([cx, cy]) =>
    element("circle", { cx, cy, "r": radius, fill, "stroke": colour, "stroke-width": 1.5 })
  );
  return (points.length > 1 ? element("polyline", line) : "") + markers.join("");
}

function panel(rows: Result[]): string {
  const { test, unit, settings } = rows[0];
  const compared = rows.filter(({ baseline }) => baseline !== null);
  const left = PANEL.left;
  const right = PANEL.width - PANEL.right;
  const top = PANEL.top;
  const bottom = PANEL.height - PANEL.bottom;
  const sizes = sizeAxis(rows.map(({ size }) => size));
  const values = valueAxis(rows.flatMap(({ value, baseline }) => [value, baseline ?? value]));
  const x = (size: number): number => left + sizes.at(size) * (right - left);
  const y = (value: number): number => bottom - values.at(value) * (bottom - top);
  const transport = settings === undefined || settings.transport === "rc"
    ? ""
    : ` over ${settings.transport.toUpperCase()}`;
  const tool = compared.length > 0 ? TESTS[test]?.tool ?? "" : "";
  const centred = { "text-anchor": "middle", "fill": "#444" };
  return [
    text(test + transport, { "x": left, "y": top - 12, "font-size": 14, "font-weight": "bold" }),
    tool && text(tool, { "x": right, "y": top - 12, "text-anchor": "end", "fill": THEIRS.colour }),
    ...values.ticks.flatMap((tick) => [
      element("line", { x1: left, x2: right, y1: y(tick), y2: y(tick), stroke: "#ddd" }),
      text(valueLabel(tick), { "x": left - 6, "y": y(tick) + 4, "text-anchor": "end", "fill": "#444" }),
    ]),
    ...sizes.ticks.flatMap((tick) => [
      element("line", { x1: x(tick), x2: x(tick), y1: bottom, y2: bottom + 4, stroke: "#666" }),
      text(sizeLabel(tick), { x: x(tick), y: bottom + 17, ...centred }),
    ]),
    element("line", { x1: left, x2: right, y1: bottom, y2: bottom, stroke: "#666" }),
    text("size (bytes)", { x: (left + right) / 2, y: bottom + 35, ...centred }),
    text(QUANTITIES[unit] ?? unit, {
      transform: `translate(14 ${(top + bottom) / 2}) rotate(-90)`,
      ...centred,
    }),
    series(compared.map(({ size, baseline }) => [x(size), y(baseline as number)]), THEIRS, 4),
    series(rows.map(({ size, value }) => [x(size), y(value)]), OURS, 2.5),
  ].join("");
}

function legend(theirs: string | undefined, y: number): string {
  const entry = (label: string, x: number, style: typeof OURS, radius: number): string =>
    series([[x, y - 4], [x + 34, y - 4]], style, radius) + text(label, { x: x + 44, y });
  return entry("rdmakit", MARGIN + 4, OURS, 2.5) + (theirs ? entry(theirs, MARGIN + 124, THEIRS, 4) : "");
}

/** The report as a picture. Tests of one unit share rows. */
export function plot(report: Report): string {
  const results = report.results.toSorted((a, b) => a.size - b.size);
  const names = [...new Set(report.results.map(({ test }) => test))];
  const tests = names.map((name) => results.filter(({ test }) => test === name));
  const groups = [...Map.groupBy(tests, (rows) => rows[0].unit).values()];
  const columns = Math.min(4, Math.max(2, ...groups.map((group) => group.length)));
  const heading = caveat(report) ? 84 : 64;
  const panels: string[] = [];
  let cell = 0;
  for (const group of groups) {
    if (cell % columns + group.length > columns) cell = Math.ceil(cell / columns) * columns;
    for (const rows of group) {
      const x = MARGIN + cell % columns * PANEL.width;
      const y = heading + Math.floor(cell++ / columns) * PANEL.height;
      panels.push(element("g", { transform: `translate(${x} ${y})` }, panel(rows)));
    }
  }
  const width = columns * PANEL.width + 2 * MARGIN;
  const height = heading + Math.ceil(cell / columns) * PANEL.height + MARGIN;
  const theirs = report.simulated ? "C, in two processes, between which the simulated card is slower" : "C";
  const key = legend(results.some(({ baseline }) => baseline !== null) ? theirs : undefined, heading - 10);
  return page(report, { width, height }, [key, ...panels]);
}

/** A whole picture, whose heading says what was measured and whether the card was real. */
export function page(report: Report, size: { width: number; height: number }, parts: string[]): string {
  const warning = caveat(report);
  return svg(`rdmakit bench: ${describeReport(report)}`, size, [
    warning ? text(warning, { "x": MARGIN, "y": 49, "font-size": 13, "fill": RED }) : "",
    ...parts,
  ]);
}
