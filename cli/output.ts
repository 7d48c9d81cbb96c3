// Results go through process.stdout rather than console.log, which hides a closed pipe on both runtimes.

import process from "node:process";
import { clearInterval, setInterval } from "node:timers";
import { printable } from "../util/text.ts";

/** Writes and waits until the stream has taken it. A failure goes to the handler in main.ts, not here. */
export function writeOutput(
  data: string | Uint8Array,
  stream: NodeJS.WriteStream = process.stdout,
): Promise<void> {
  return new Promise((resolve) => {
    try {
      // The "error" event follows the callback, and the caller must not go on as if all were well before it.
      stream.write(data, (error) => error ? setImmediate(resolve) : resolve());
    } catch (error) {
      // Deno throws where the stream is a file.
      stream.emit("error", error);
      resolve();
    }
  });
}

/** Writes a line of progress to standard error. */
export function say(line: string): void {
  process.stderr.write(`${line}\n`);
}

/** Says what is wrong, in one line. It may quote what was typed. */
export function note(message: string): void {
  say(`rdmakit: ${printable(message.trim().replace(/\s*\n\s*/g, " "))}`);
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** JSON and a newline. A bigint becomes a decimal string, which keeps every digit. */
export function jsonText(value: unknown, indent = 0): string {
  return `${
    JSON.stringify(value, (_, item: unknown) => typeof item === "bigint" ? String(item) : item, indent)
  }\n`;
}

export function printJson(value: unknown): void {
  process.stdout.write(jsonText(value, 2));
}

export type Cell = string | number | bigint;

/** Lays rows out in columns, one line each. `right` has the indexes of those to align on the right. */
export function formatTable(
  rows: readonly (readonly Cell[])[],
  { right = [] }: { right?: number[] } = {},
): string {
  const texts = rows.map((row) => row.map(String));
  const widths: number[] = [];
  for (const row of texts) row.forEach((text, i) => widths[i] = Math.max(widths[i] ?? 0, text.length));
  const pad = (text: string, i: number): string =>
    right.includes(i) ? text.padStart(widths[i]) : text.padEnd(widths[i]);
  return texts.map((row) => `${row.map(pad).join("  ").trimEnd()}\n`).join("");
}

/** A byte count for people: `512 B`, `64 KiB`, `1.5 MiB`. */
export function formatSize(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let unit = 0;
  while (unit < units.length - 1 && bytes >= 1024 ** (unit + 1)) unit++;
  return `${Number((bytes / 1024 ** unit).toFixed(2))} ${units[unit]}`;
}

/** Status on standard error: one line that is rewritten on a terminal, and a line per change elsewhere. */
export class ProgressLine {
  #shown: string | undefined;
  readonly #timer: NodeJS.Timeout | undefined;

  /** On a terminal it shows what `current` gives, four times a second, until it is disposed of. */
  constructor(current?: () => string | undefined) {
    if (current && process.stderr.isTTY) this.#timer = setInterval(() => this.update(current()), 250);
  }

  /** Shows `message` in place of the last one. */
  update(message: string | undefined): void {
    if (message === undefined || message === this.#shown) return;
    this.#shown = message;
    const { stderr } = process;
    // A line that wrapped could not be erased.
    stderr.write(stderr.isTTY ? `\r\x1b[K${message.slice(0, (stderr.columns || 80) - 1)}` : `${message}\n`);
  }

  /** Erases the line. Call it before printing anything else. */
  clear(): void {
    if (this.#shown !== undefined && process.stderr.isTTY) process.stderr.write("\r\x1b[K");
    this.#shown = undefined;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    this.clear();
  }
}
