import process from "node:process";
import type { Tally } from "../tools/cp/tally.ts";
import { formatSize, jsonText, note, plural, ProgressLine } from "./output.ts";

const BAR_WIDTH = 24;

/** Times a copy, and shows a bar on a terminal. */
export class Progress implements Disposable {
  readonly #tally: Tally;
  readonly #line = new ProgressLine(() => this.#bar());
  readonly #start = performance.now();

  constructor(tally: Tally) {
    this.#tally = tally;
  }

  /** Prints the result, as one line of JSON if there are `fields` to add to that. */
  report(where: string, fields: object | false | undefined): void {
    this.#line.clear();
    const { total: _, ...counts } = this.#tally;
    const { bytes, skipped, keptBytes, stricter } = counts;
    const { seconds, bytesPerSecond } = this.#pace();
    const things = (["file", "folder", "link"] as const).filter((noun) => counts[`${noun}s`] > 0)
      .map((noun) => `${plural(counts[`${noun}s`], noun)}, `).join("");
    const pace = `in ${seconds.toFixed(2)} s, ${formatSize(bytesPerSecond)}/s`;
    let text = `Copied ${things}${formatSize(bytes)} ${where} ${pace}`;
    if (skipped > 0) text += `. Skipped ${plural(skipped, "file")} of the same size and time`;
    if (keptBytes > 0) text += `. ${formatSize(keptBytes)} were there already`;
    process.stdout.write(fields ? jsonText({ ...counts, seconds, bytesPerSecond, ...fields }) : `${text}\n`);
    if (stricter > 0) {
      note(`The receiver loosens no mode, so it kept its own on ${stricter} files or folders`);
    }
  }

  [Symbol.dispose](): void {
    this.#line[Symbol.dispose]();
  }

  #pace(): { seconds: number; bytesPerSecond: number } {
    const seconds = (performance.now() - this.#start) / 1000;
    return { seconds, bytesPerSecond: Math.round(this.#tally.bytes / seconds) };
  }

  #bar(): string {
    const { total, bytes, keptBytes } = this.#tally;
    const done = bytes + keptBytes;
    const pace = `${formatSize(this.#pace().bytesPerSecond)}/s`;
    if (total === 0) return `${formatSize(done)}  ${pace}`;
    const share = Math.min(1, done / total);
    const bar = "#".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, ".");
    return `[${bar}] ${Math.floor(100 * share)}%  ${formatSize(done)} of ${formatSize(total)}  ${pace}`;
  }
}
