import process from "node:process";
import { clearInterval, setInterval } from "node:timers";
import type { Tally } from "../tools/cp/tally.ts";
import { formatSize, ProgressLine } from "./output.ts";

const INTERVAL_MS = 250;
const BAR_WIDTH = 24;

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
    const things = (["file", "folder", "link"] as const)
      .map((noun) => [counts[`${noun}s`], noun] as const).filter(([count]) => count > 0)
      .map(([count, noun]) => `${count} ${noun}${count === 1 ? "" : "s"}, `).join("");
    const line = fields
      ? JSON.stringify({ ...counts, seconds, bytesPerSecond, ...fields })
      : `Copied ${things}${formatSize(counts.bytes)} ${where} in ${seconds.toFixed(2)} s, ${
        formatSize(bytesPerSecond)
      }/s`;
    process.stdout.write(`${line}\n`);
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
    const { bytes, total } = this.#tally;
    const share = total > 0 ? Math.min(1, bytes / total) : 0;
    const bar = "#".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, ".");
    const sizes = `${formatSize(bytes)} of ${formatSize(total)}`;
    this.#line.update(
      `[${bar}] ${Math.floor(100 * share)}%  ${sizes}  ${formatSize(this.#pace().bytesPerSecond)}/s`,
    );
  }
}
