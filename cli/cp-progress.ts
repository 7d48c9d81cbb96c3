import process from "node:process";
import { clearInterval, setInterval } from "node:timers";
import type { Tally } from "../tools/cp/tally.ts";
import { formatSize, note, ProgressLine } from "./output.ts";

const INTERVAL_MS = 250;
const BAR_WIDTH = 24;

function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Times a copy, and shows a bar on a terminal. */
export class Progress implements Disposable {
  readonly #tally: Tally;
  readonly #line = new ProgressLine();
  readonly #start = performance.now();
  readonly #timer = process.stderr.isTTY ? setInterval(() => this.#show(), INTERVAL_MS) : undefined;
  #end: number | undefined;

  constructor(tally: Tally) {
    this.#tally = tally;
  }

  /** Prints the result, as one line of JSON if there are `fields` to add to that. */
  report(where: string, fields: object | false | undefined): void {
    this.stop();
    const { total: _, ...counts } = this.#tally;
    const { seconds, bytesPerSecond } = this.#pace();
    const things = (["file", "folder", "link"] as const).filter((noun) => counts[`${noun}s`] > 0)
      .map((noun) => `${plural(counts[`${noun}s`], noun)}, `).join("");
    const pace = `in ${seconds.toFixed(2)} s, ${formatSize(bytesPerSecond)}/s`;
    const kept = counts.skipped + counts.keptBytes === 0
      ? ""
      : `. Skipped ${plural(counts.skipped, "file")} of the same size and time; ${
        formatSize(counts.keptBytes)
      } were there already`;
    const line = fields
      ? JSON.stringify({ ...counts, seconds, bytesPerSecond, ...fields })
      : `Copied ${things}${formatSize(counts.bytes)} ${where} ${pace}${kept}`;
    process.stdout.write(`${line}\n`);
    if (counts.stricter > 0) {
      note(
        `The receiver kept its own mode on ${counts.stricter} of the files and folders that it had, since it loosens none`,
      );
    }
  }

  [Symbol.dispose](): void {
    this.stop();
  }

  stop(): void {
    this.#end ??= performance.now();
    clearInterval(this.#timer);
    this.#line.clear();
  }

  #pace(): { seconds: number; bytesPerSecond: number } {
    const seconds = ((this.#end ?? performance.now()) - this.#start) / 1000;
    return { seconds, bytesPerSecond: Math.round(this.#tally.bytes / seconds) };
  }

  #show(): void {
    const { total } = this.#tally;
    const done = this.#tally.bytes + this.#tally.keptBytes;
    const share = Math.min(1, done / total);
    const bar = "#".repeat(Math.floor(share * BAR_WIDTH) || 0).padEnd(BAR_WIDTH, ".");
    const amount = total === 0
      ? formatSize(done)
      : `[${bar}] ${Math.floor(100 * share)}%  ${formatSize(done)} of ${formatSize(total)}`;
    this.#line.update(`${amount}  ${formatSize(this.#pace().bytesPerSecond)}/s`);
  }
}
