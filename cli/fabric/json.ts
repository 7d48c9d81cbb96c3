import { rounded, totalLoss } from "../../tools/fabric/links.ts";
import type { Survey } from "../../tools/fabric/survey.ts";
import type { Suspect } from "../../tools/fabric/suspects.ts";

function* allLinks({ rails }: Survey): Generator<object> {
  for (const [rail, { links }] of rails.entries()) {
    for (const link of links) {
      const { from, to, lostFull, latency, bandwidth, attempts, error } = link;
      yield {
        from,
        to,
        rail,
        ...link.sent > 0 ? { ...totalLoss([link]), lostFull } : { sent: null, lost: null, lostFull: null },
        latency: latency && rounded(latency, 4),
        bandwidth: bandwidth && rounded(bandwidth, 4),
        attempts,
        error: error ?? undefined,
      };
    }
  }
}

/** The report in pieces, with an entry to a line. A million links would not fit in one string on every runtime. */
export function* formatJson(survey: Survey, suspects: readonly Suspect[]): Generator<string> {
  const lists: Record<string, Iterable<object>> = {
    suspects,
    rails: survey.rails.map(({ name, mtu, cards }) => ({ name, mtu, ranks: [...cards.keys()] })),
    ranks: survey.ranks.map((result, rank) => ({
      rank,
      hostname: result?.hello.hostname ?? null,
      cards: result?.hello.cards ?? [],
      findings: result?.hello.findings ?? [],
      counters: result?.counters ?? [],
    })),
    links: allLinks(survey),
  };
  let text = `{\n  "complete": ${survey.complete},\n  "units": {"latency":"us","bandwidth":"MiB/s"}`;
  for (const [name, entries] of Object.entries(lists)) {
    let separator = "";
    text += `,\n  "${name}": [`;
    for (const entry of entries) {
      text += `${separator}\n    ${JSON.stringify(entry)}`;
      separator = ",";
      if (text.length < 65_536) continue;
      yield text;
      text = "";
    }
    text += separator && "\n  ";
    text += "]";
  }
  yield `${text}\n}\n`;
}
