// Draws a report of `--overhead` as SVG: a bar for each ratio, which grows either way from the baseline's 1.
import { element, MARGIN, text } from "../../tools/common/svg.ts";
import { OURS, page } from "../plot.ts";
import type { Report } from "../result.ts";

const WIDTH = 858;
const LEFT = 420;
const RIGHT = WIDTH - 50;
const TOP = 84;
const ROW = 20;

export function plotRatios(report: Report): string {
  const { results } = report;
  const powers = results.map(({ ratio }) => Math.log2(ratio as number));
  const low = Math.floor(Math.min(0, ...powers)) - 1;
  const high = Math.ceil(Math.max(1, ...powers));
  const x = (power: number): number => LEFT + (RIGHT - LEFT) * (power - low) / (high - low);
  const bottom = TOP + ROW * results.length;
  const centred = { "text-anchor": "middle", "fill": "#444" };
  const grid = Array.from({ length: high - low }, (_, i) => low + 1 + i).flatMap((power) => [
    element("line", {
      x1: x(power),
      x2: x(power),
      y1: TOP,
      y2: bottom,
      stroke: power === 0 ? "#666" : "#ddd",
    }),
    text(power < 0 ? `1/${2 ** -power}` : `${2 ** power}`, { x: x(power), y: bottom + 16, ...centred }),
  ]);
  const bars = results.flatMap(({ test, against = "", ratio }, i) => {
    const y = TOP + ROW * i;
    const end = x(powers[i]);
    const slower = powers[i] >= 0;
    const bar = { x: Math.min(end, x(0)), y: y + 4, width: Math.abs(end - x(0)), height: ROW - 8 };
    return [
      text(test, { x: MARGIN, y: y + 14 }),
      text(against, { x: LEFT - 150, y: y + 14, fill: "#444" }),
      element("rect", { ...bar, fill: OURS.colour }),
      text((ratio as number).toFixed(2), {
        "x": end + (slower ? 5 : -5),
        "y": y + 14,
        "text-anchor": slower ? "start" : "end",
      }),
    ];
  });
  return page(report, { width: WIDTH, height: bottom + 46 }, [
    text("test", { "x": MARGIN, "y": TOP - 6, "font-weight": "bold" }),
    text("against", { "x": LEFT - 150, "y": TOP - 6, "font-weight": "bold" }),
    ...grid,
    ...bars,
    text("our figure over the baseline's: lower is better", {
      x: (LEFT + RIGHT) / 2,
      y: bottom + 34,
      ...centred,
    }),
  ]);
}
