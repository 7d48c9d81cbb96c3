// Draws a survey as SVG heat maps, three to a rail. A bad host is a dark row or column, and a bad pair a dark cell.
import { element, MARGIN, RED, svg, text } from "../../tools/common/svg.ts";
import { type LinkResult, rounded } from "../../tools/fabric/links.ts";
import type { RailResult, Survey } from "../../tools/fabric/survey.ts";
import type { Suspect } from "../../tools/fabric/suspects.ts";
import { describeSuspect, verdict } from "./table.ts";

/** Above this many ranks, a cell stands for several and shows the worst of their links. */
const MAX_CELLS = 64;
const MAX_SUSPECTS = 10;
const SIDE = 320;
const LABELS = 130;
const GAP = 24;
const LINE = 18;
const PANEL = { width: LABELS + SIDE + GAP, height: 30 + SIDE + LABELS + 50 };

/** From good to bad, and darker at each step, for print and for those who do not see the colours. */
const SHADES = ["#fff7d6", "#fdd27a", "#f7943c", "#dc4a26", "#99101f"];
const FAILED = "#1a1a2e";
const UNMEASURED = "#dde1e6";

interface Measure {
  title: string;
  /** Null if it was not measured. */
  of(link: LinkResult): number | null;
  /** Where each shade but the first begins. They are tied to the rail's good links, so a healthy map is pale. */
  steps: number[];
}

function measuresOf({ norm }: RailResult): Measure[] {
  return [
    {
      title: "loss (%)",
      of: ({ sent, lostSmall, lostFull }) => sent === 0 ? null : 50 * (lostSmall + lostFull) / sent,
      steps: [0, 0.1, 1, 10],
    },
    {
      title: "latency (µs)",
      of: (link) => link.latency,
      steps: [1.5, 2, 3, 10].map((n) => n * norm.latency),
    },
    {
      title: "bandwidth (MiB/s)",
      of: (link) => link.bandwidth,
      steps: [0.85, 0.7, 0.5, 0.25].map((n) => n * norm.bandwidth),
    },
  ];
}

function shorten(words: string, length: number): string {
  const characters = [...words];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : words;
}

/** The hosts of a cluster differ at the end of their first label. */
function shortHostname(hostname: string): string {
  const characters = [...hostname.replace(/\.[a-z].*/i, "")];
  return characters.length > 12 ? `…${characters.slice(-11).join("")}` : characters.join("");
}

/** How ranks map to cells. */
interface Grid {
  cells: number;
  ranksPerCell: number;
}

/** For each cell, 0 if it has no link, and otherwise 1 more than its shade. Failure is the shade after the last. */
function shadeCells(rail: RailResult, { of, steps }: Measure, { cells, ranksPerCell }: Grid): Uint8Array {
  const shades = new Uint8Array(cells * cells);
  const sign = Math.sign(steps[1] - steps[0]);
  for (const link of rail.links) {
    const value = of(link);
    const cell = Math.floor(link.from / ranksPerCell) * cells + Math.floor(link.to / ranksPerCell);
    const failure = link.failed === link.attempts ? SHADES.length : -1;
    const shade = value === null ? failure : steps.filter((step) => sign * value > sign * step).length;
    shades[cell] = Math.max(shades[cell], shade + 1);
  }
  return shades;
}

function drawCells(shades: Uint8Array, cells: number): string {
  const paths = [UNMEASURED, ...SHADES, FAILED].map((fill) => ({ fill, d: "" }));
  const side = cells > 32 ? 1 : 0.96;
  shades.forEach((shade, i) =>
    paths[shade].d += `M${i % cells} ${Math.floor(i / cells)}h${side}v${side}h-${side}z`
  );
  return element(
    "g",
    { "transform": `scale(${SIDE / cells})`, "shape-rendering": "crispEdges" },
    paths.filter(({ d }) => d !== "").map((path) => element("path", path)).join(""),
  );
}

/** Names as many rows and columns as there is room for, those of suspects first. */
function drawLabels(survey: Survey, accused: number[], { cells, ranksPerCell }: Grid): string {
  const placed: number[] = [];
  const firsts = Array.from({ length: cells }, (_, cell) => cell * ranksPerCell);
  return [...accused, ...firsts].map((rank, index) => {
    const at = (Math.floor(rank / ranksPerCell) + 0.5) * SIDE / cells + 4;
    if (placed.some((other) => Math.abs(other - at) < 13)) return "";
    placed.push(at);
    const name = `${shortHostname(survey.ranks[rank]?.hello.hostname ?? "missing")} (${rank})`;
    const style = {
      "text-anchor": "end",
      "font-size": 11,
      "fill": index < accused.length ? RED : "#444",
    };
    return text(name, { x: -5, y: at, ...style }) +
      text(name, { transform: `translate(${at.toFixed(1)} ${SIDE + 5}) rotate(-90)`, ...style });
  }).join("");
}

function drawScale({ steps }: Measure): string {
  const width = SIDE / SHADES.length;
  const y = SIDE + LABELS - 4;
  return [
    ...SHADES.map((fill, i) => element("rect", { x: i * width, y, width, height: 10, fill })),
    ...steps.map((step, i) =>
      text(String(rounded(step)), { "x": (i + 1) * width, "y": y + 24, "text-anchor": "middle" })
    ),
  ].join("");
}

export function plot(survey: Survey, suspects: readonly Suspect[]): string {
  const size = survey.ranks.length;
  const ranksPerCell = Math.ceil(size / MAX_CELLS);
  const grid = { ranksPerCell, cells: Math.ceil(size / ranksPerCell) };
  const title = `rdmakit fabric: ${size} ranks. ${verdict(survey, suspects)}`;
  const lines = suspects.slice(0, MAX_SUSPECTS).map((suspect) =>
    shorten(describeSuspect(survey, suspect), 190)
  );
  if (suspects.length > MAX_SUSPECTS) lines.push(`and ${suspects.length - MAX_SUSPECTS} more`);
  const key = "Rows send and columns receive. Darker is worse, black failed, and grey was not measured." +
    (ranksPerCell > 1
      ? ` A cell is the worst link between ${ranksPerCell} senders and ${ranksPerCell} receivers.`
      : "");
  const top = 64 + LINE * lines.length;
  const panels = survey.rails.flatMap((rail, row) => {
    const accused = suspects.filter((suspect) => (suspect.rail ?? row) === row)
      .flatMap(({ rank, peer }) => peer === undefined ? [rank] : [rank, peer]);
    const labels = drawLabels(survey, [...new Set(accused)], grid);
    return measuresOf(rail).map((measure, column) => {
      const measured = rail.links.sorted(measure.of).length > 0;
      const heading = `${shorten(rail.name, 20)} ${measure.title}${measured ? "" : ": not measured"}`;
      return element(
        "g",
        {
          transform: `translate(${MARGIN + column * PANEL.width + LABELS} ${top + row * PANEL.height + 30})`,
        },
        text(heading, { "y": -10, "font-size": 14, "font-weight": "bold" }) +
          drawCells(shadeCells(rail, measure, grid), grid.cells) + labels +
          (measured ? drawScale(measure) : ""),
      );
    });
  });
  const width = 3 * PANEL.width + 2 * MARGIN;
  const height = top + survey.rails.length * PANEL.height;
  return svg(title, { width, height }, [
    text(key, { x: MARGIN, y: 48, fill: "#444" }),
    ...lines.map((line, i) => text(line, { x: MARGIN, y: 68 + LINE * i, fill: RED })),
    ...panels,
  ]);
}
