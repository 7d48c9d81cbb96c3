// Numbers, sizes and times as people type them. What can be read in two ways is refused, or the reading is stated.

import { InvalidArgumentError } from "commander";
import { note } from "./output.ts";

const GROUPED = /^[1-9]\d{0,2}([,._'\s])\d{3}(?:\1\d{3})*$/;

/** Reads digits with thousands separators or a decimal mark. `whole` says that no fraction can be meant. */
function readNumber(text: string, whole: boolean): number {
  const [, separator] = GROUPED.exec(text) ?? [];
  if (separator === undefined) return /^(\d*[.,])?\d+$/.test(text) ? Number(text.replace(",", ".")) : NaN;
  const groups = text.split(separator);
  const joined = groups.join("");
  if (/[, ]/.test(separator) && groups.every((group) => group[0] !== "0" && isPowerOfTwo(Number(group)))) {
    throw new InvalidArgumentError(
      `Expected one number, but this looks like a list. If it is one, write ${joined}.`,
    );
  }
  if (groups.length > 2 || !".,".includes(separator) || (separator === "," && whole)) return Number(joined);
  if (separator === "." && !whole) return Number(text);
  throw new InvalidArgumentError(
    `Expected ${joined} or ${Number(groups.join("."))}: "${separator}" may mark thousands or decimals.`,
  );
}

function readInteger(text: string): number {
  if (/^(-?\d+|0x[\da-f]+)$/i.test(text)) return Number(text);
  return GROUPED.test(text) ? readNumber(text, true) : NaN;
}

/** Parts the digits from the letters that follow them. */
function splitUnit(text: string): [digits: string, unit: string] {
  const unit = /[a-z]*$/i.exec(text)![0];
  return [text.slice(0, text.length - unit.length).trim(), unit];
}

/** Parses a byte count: `4096`, `64k`, `64KiB`, `1.5M`. As in perftest, every unit is a power of 1024. */
export function parseSize(typed: string): number {
  const text = typed.trim();
  const [digits, unit] = splitUnit(text);
  const match = /^(?:([kmgt])i?)?(?:b|bytes?)?$/i.exec(unit);
  const power = " kmgt".indexOf((match?.[1] ?? " ").toLowerCase());
  const size = /^0x/i.test(text)
    ? readInteger(text)
    : match === null
    ? NaN
    : readNumber(digits, power === 0) * 1024 ** power;
  if (!Number.isSafeInteger(size)) {
    throw new InvalidArgumentError("Expected a whole number of bytes, such as 4096, 64k or 1MiB.");
  }
  if (/^[KMGT]i?b$/.test(unit)) note(`${text} is read as ${size} bytes. No size is in bits`);
  return size;
}

export function sizeBetween(min: number, max: number = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const size = parseSize(text);
    if (size >= min && size <= max) return size;
    throw new InvalidArgumentError(`Expected a size ${describeRange(min, max)} bytes.`);
  };
}

function isPowerOfTwo(value: number): boolean {
  return Number.isInteger(Math.log2(value));
}

/** Splits sizes at their commas, unless those may be part of a number: `1,048,576`, `65,536`, `1,5M`. */
export function splitSizes(text: string): string[] {
  const parts = text.split(",").map((part) => part.trim());
  const refuse = (digits: string): never => {
    throw new InvalidArgumentError(
      `Expected commas only between sizes. For one size write ${digits}, and for several give each a unit, ` +
        "as in 1B,500B.",
    );
  };
  // Nobody starts a size of its own with a zero.
  if (parts.slice(1).some((part) => /^0\d/.test(part))) {
    return GROUPED.test(text.trim()) ? [text] : refuse("it without commas");
  }
  for (const end of text.split("..")) {
    const [digits, unit] = splitUnit(end.trim());
    if (unit !== "" && /^\d,[27]?5$/.test(digits)) refuse(digits.replace(",", ".") + unit);
    if (GROUPED.exec(digits)?.[1] !== ",") continue;
    const groups = digits.split(",").map(Number);
    const joined = Number(groups.join(""));
    if (groups.every(isPowerOfTwo)) continue;
    if (groups[0] < 10 || joined % 1024 === 0 || isPowerOfTwo(joined + 1)) refuse(joined + unit);
    note(`${end} is read as ${groups.length} sizes. For one size write ${joined}${unit}`);
  }
  return parts;
}

/** A parser of whole numbers from `min` to `max`, in decimal or with `0x`. */
export function integerBetween(min: number, max: number = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = readInteger(text.trim());
    if (value >= min && value <= max) return value + 0;
    throw new InvalidArgumentError(`Expected a whole number ${describeRange(min, max)}.`);
  };
}

function describeRange(min: number, max: number): string {
  return max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
}

const TIME_UNITS: [spellings: RegExp, milliseconds: number][] = [
  [/^(ms|msecs?)$/i, 1],
  [/^(s|secs?|seconds?|)$/i, 1000],
  [/^(m|mins?|minutes?)$/i, 60_000],
  [/^(h|hrs?|hours?)$/i, 3_600_000],
];

/** Parses `250ms`, `1.5s`, `10m` or `2h` into milliseconds. A bare number is seconds. */
export function parseDuration(text: string): number {
  const [digits, unit] = splitUnit(text.trim());
  const duration = readNumber(digits, false) * (TIME_UNITS.find(([name]) => name.test(unit))?.[1] ?? NaN);
  if (Number.isNaN(duration)) throw new InvalidArgumentError("Expected a time, such as 250ms, 30s or 10m.");
  // A timer given more than this fires at once.
  if (duration >= 2 ** 31) throw new InvalidArgumentError("Expected a time of at most 596h.");
  return duration;
}

/** A parser of times from 1 to `max` milliseconds, which it rounds. */
export function durationUpTo(max: number = Infinity): (text: string) => number {
  return (text) => {
    const duration = parseDuration(text);
    if (duration >= 1 && duration <= max) return Math.round(duration);
    const bound = duration < 1 ? "least 1ms" : `most ${max / 1000}s. A bare number is seconds`;
    throw new InvalidArgumentError(`Expected a time of at ${bound}.`);
  };
}
