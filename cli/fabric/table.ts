// The report for a terminal. Its length does not grow with the cluster.
import { quantile, rounded, totalLoss } from "../../tools/fabric/links.ts";
import type { RailResult, RankResult, Survey } from "../../tools/fabric/survey.ts";
import type { Suspect } from "../../tools/fabric/suspects.ts";
import { type Cell, formatTable } from "../output.ts";

const MAX_SUSPECTS = 20;
const MAX_COUNTERS = 5;

function typicalAndWorst(sorted: Float32Array, worst: 0 | 1): string {
  return sorted.length === 0
    ? "-"
    : [0.5, worst].map((share) => rounded(quantile(sorted, share))).join(" / ");
}

function railRow({ name, cards, mtu, links }: RailResult): Cell[] {
  const { sent, lost } = totalLoss(links);
  const { size } = cards;
  return [
    name,
    size,
    links.length < size * (size - 1) ? `${links.length} of ${size * (size - 1)}` : links.length,
    mtu,
    sent === 0 ? "not measured" : `${lost} of ${sent}`,
    typicalAndWorst(links.sorted(({ latency }) => latency), 1),
    typicalAndWorst(links.sorted(({ bandwidth }) => bandwidth), 0),
  ];
}

function risenCounters(result: RankResult | undefined): string[] {
  return (result?.counters ?? []).flatMap(({ device, port, name, before, after, saturated }) => {
    if (saturated) return [`${device}:${port} ${name} saturated`];
    const change = BigInt(after ?? before) - BigInt(before);
    return change > 0n ? [`${device}:${port} ${name} +${change}`] : [];
  });
}

function some(items: string[], most: number): string {
  return items.slice(0, most).join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");
}

function nameRank({ ranks }: Survey, rank: number): string {
  return ranks[rank] === undefined ? `rank ${rank}` : `${ranks[rank].hello.hostname} (rank ${rank})`;
}

export function describeSuspect(survey: Survey, { rank, rail, reason }: Suspect): string {
  const where = rail !== undefined && survey.rails.length > 1 ? ` on ${survey.rails[rail].name}` : "";
  return `${nameRank(survey, rank)}${where} ${reason}`;
}

/** The count of suspects, as a heading. */
export function verdict({ complete }: Survey, { length }: readonly Suspect[]): string {
  const count = `${length || "No"} suspect${length === 1 ? "" : "s"}`;
  return complete ? count : `${count} so far, but the check was interrupted`;
}

function describeFinding({ id, message, remedies }: RankResult["hello"]["findings"][number]): string[] {
  return [`doctor: ${message} [${id}]`, ...remedies.map((remedy) => `  $ ${remedy}`)];
}

/** Which links fail under this fault is a matter of chance, so its hosts are named whoever the suspects are. */
function sharedSubnets(survey: Survey): string[] {
  const findings = survey.ranks.map((result) =>
    result?.hello.findings.find(({ id }) => id === "shared-subnet")
  );
  const hosts = findings.flatMap((finding, rank) => finding ? nameRank(survey, rank) : []);
  const first = findings.find(Boolean);
  return first === undefined ? [] : [
    `Cards share a subnet on ${some(hosts, MAX_COUNTERS)}, which can make their links fail:`,
    ...describeFinding(first).map((line) => `  ${line}`),
  ];
}

function evidence(result: RankResult | undefined, { kind }: Suspect): string[] {
  const counters = risenCounters(result);
  const showsDoctor = kind === "broken" || kind === "no-card" || kind === "unreachable";
  const findings = (showsDoctor && result?.hello.findings || []).filter(({ id }) =>
    id !== "transfer-not-tried" && id !== "shared-subnet"
  );
  return [
    ...findings.flatMap(describeFinding),
    ...counters.length > 0 ? [`counters: ${some(counters, MAX_COUNTERS)}`] : [],
  ];
}

function sharedHost({ ranks }: Survey): string[] {
  const names = ranks.flatMap((result) => result?.hello.hostname ?? []).sort();
  const shared = names.find((name, i) => name === names[i + 1]);
  return shared === undefined
    ? []
    : [`Several ranks run on ${shared}, and may slow each other. Start one on each host.`];
}

/** A row for each rail, and then the suspects. */
export function formatReport(survey: Survey, suspects: readonly Suspect[]): string {
  const heading = ["RAIL", "RANKS", "LINKS", "MTU", "LOST", "µs MEDIAN / WORST", "MiB/s MEDIAN / WORST"];
  const rows = survey.rails.map(railRow);
  const accused = new Set(suspects.map(({ rank }) => rank));
  const others = survey.ranks.flatMap((result, rank) =>
    !accused.has(rank) && risenCounters(result).length > 0 ? [nameRank(survey, rank)] : []
  );
  const lines = [
    ...rows.length > 0 ? [formatTable([heading, ...rows], { right: [1, 2, 3, 4, 5, 6] })] : [],
    `${verdict(survey, suspects)}${suspects.length > 0 ? ":" : "."}`,
    ...suspects.slice(0, MAX_SUSPECTS).flatMap((suspect) => [
      `  ${describeSuspect(survey, suspect)}`,
      ...evidence(survey.ranks[suspect.rank], suspect).map((line) => `    ${line}`),
    ]),
    ...suspects.length > MAX_SUSPECTS
      ? [`  and ${suspects.length - MAX_SUSPECTS} more, which --json lists`]
      : [],
    ...others.length > 0
      ? [`Error counters rose or are saturated on ${some(others, MAX_COUNTERS)}. --json has them.`]
      : [],
    ...sharedSubnets(survey),
    ...sharedHost(survey),
  ];
  return `${lines.join("\n")}\n`;
}
