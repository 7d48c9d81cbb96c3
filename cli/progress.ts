import process from "node:process";
import { clearInterval, setInterval } from "node:timers";
import { formatSize, ProgressLine } from "./output.ts";

const INTERVAL_MS = 250, BAR_WIDTH = 24;

/** Counts a copy, and shows a bar on a terminal. */
export class Progress implements Disposable {
  readonly counts = { files: 0, folders: 0, links: 0, bytes: 0 };
  total: number;
  readonly #line = new ProgressLine();
  readonly #start = performance.now();
  readonly #timer = process.stderr.isTTY ? setInterval(() => this.#show(), INTERVAL_MS) : undefined;
  #end: number | undefined;

  constructor(total = 0) {
    this.total = total;
  }

  /** Prints the result, as one line of JSON if there are `fields` to add to that. */
  report(where: string, fields: object | false | undefined): void {
    this[Symbol.dispose]();
    const { counts } = this, { seconds, bytesPerSecond } = this.#pace();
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
    this.#end ??= performance.now();
    clearInterval(this.#timer);
    this.#line.clear();
  }

  #pace(): { seconds: number; bytesPerSecond: number } {
    const seconds = ((this.#end ?? performance.now()) - this.#start) / 1000;
    return { seconds, bytesPerSecond: Math.round(this.counts.bytes / seconds) };
  }

  #show(): void {
    const { bytes } = this.counts, share = this.total > 0 ? Math.min(1, bytes / this.total) : 0;
    const bar = "#".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, ".");
    const sizes = `${formatSize(bytes)} of ${formatSize(this.total)}`;
    this.#line.update(
      `[${bar}] ${Math.floor(100 * share)}%  ${sizes}  ${formatSize(this.#pace().bytesPerSecond)}/s`,
    );
  }
}
