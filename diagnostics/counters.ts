import { listDirectory, readSystemFile } from "../ffi/libc/system.ts";
import type { WaitOptions } from "../util/abort.ts";
import { checkSignal } from "../util/check.ts";
import { MAX_DELAY, sleep } from "../util/deadline.ts";
import { instance, integer, optional, readOptions } from "../util/options.ts";
import { kernelDevices } from "../verbs/device/diagnosis.ts";
import { checkDeviceName, type DeviceFilter, FILTER } from "./devices.ts";
import { compareNames, devicePath, portNumbers } from "./sysfs.ts";

/** One of the kernel's counters. */
export interface Counter {
  /** The device that it belongs to. */
  readonly device: string;
  /** Its port. Undefined if it counts for the whole device. */
  readonly port?: number;
  /** `"port"` for those that InfiniBand defines (`counters` in sysfs), `"hardware"` for the driver's own (`hw_counters`). */
  readonly group: "port" | "hardware";
  /** The kernel's name for it, such as `"port_xmit_data"`. */
  readonly name: string;
  /** Its exact value. Undefined if the kernel gave no number. */
  readonly value?: bigint;
  /** Set if it counts bytes. The kernel's data counters count 4-byte words, and have been converted. */
  readonly unit?: "bytes";
  /** Set if it has stopped at the most that it can hold, so that the true count may be higher. */
  readonly saturated?: true;
  /** What the kernel gave in place of a number, such as `"N/A (no PMA)"`, or `"unreadable"`. */
  readonly text?: string;
}

/** A counter with how it moved in one interval. */
export interface CounterRate extends Counter {
  /** How much it grew. Undefined if it is new, has no value or was reset. Negative only for a gauge. */
  readonly change?: bigint;
  /** The change in a second. */
  readonly perSecond?: number;
}

/** One step of {@link watchCounters}. */
export interface CounterSample {
  /** When it was read. */
  readonly time: Date;
  /** The measured time since the reading before. */
  readonly seconds: number;
  /** Every counter, whether or not it moved. */
  readonly counters: readonly CounterRate[];
}

/** Options of {@link watchCounters}. */
export interface WatchCountersOptions extends DeviceFilter, WaitOptions {
  /** Milliseconds between readings. The default is 1,000. */
  interval?: number;
}

type Place = Pick<Counter, "device" | "port" | "group">;

/** Where two folders have a counter, the later has the wider one. `counters_ext` is from Mellanox's older OFED. */
const FOLDERS = { port: ["counters", "counters_ext"], hardware: ["hw_counters"] } as const;
const COUNTS_WORDS = ["port_xmit_data", "port_rcv_data"];

/** The bits of InfiniBand's narrow counters, which stop when full. A card may have wider ones of data and packets. */
const WIDTHS: [names: RegExp, bits: bigint][] = [
  [/^(local_link_integrity|excessive_buffer_overrun)_errors$/, 4n],
  [/^link_(downed|error_recovery)$|_constraint_errors$/, 8n],
  [/^symbol_error$|_(errors|discards|dropped)$/, 16n],
  [/^port_(xmit|rcv)_(data|packets|wait)$/, 32n],
];

function isFull(name: string, count: bigint): boolean {
  const bits = WIDTHS.find(([names]) => names.test(name))?.[1];
  return bits !== undefined && count === 2n ** bits - 1n;
}

/** @internal Whether it counts faults, losses or retries, going by the words that drivers use for those. */
export function isErrorCounter({ name }: Counter): boolean {
  return /err|drop|discard|downed|retr|timeout|nak|rnr|out_of_|duplicate|invalid|fail|crc/i.test(name);
}

/** @internal Whether it is one of the drivers' counts of live objects, which go down as well as up. */
export function isGauge({ group, name }: Counter): boolean {
  return group === "hardware" && /^(active|watermark)_/.test(name);
}

/** The name that a counter of `counters_ext` has in `counters`. */
function usualName(file: string): string {
  return file.replace(/_64$/, "").replace(/^port_(?=(uni|multi)cast_)/, "");
}

function readCounter(place: Place, name: string, path: string): Counter {
  const text = readSystemFile(path) || "unreadable";
  if (!/^(\d+|0x[\da-f]+)$/i.test(text)) return { ...place, name, text };
  const words = place.group === "port" && COUNTS_WORDS.includes(name);
  const value = BigInt(text) * (words ? 4n : 1n);
  const bytes = words || /(^|_)bytes$|Octets$/.test(name);
  const full = place.group === "port" && isFull(name, BigInt(text));
  return { ...place, name, value, ...bytes && { unit: "bytes" }, ...full && { saturated: true } };
}

function readGroup(place: Place): Counter[] {
  const { device, port, group } = place;
  const counters = new Map<string, Counter>();
  for (const [index, part] of FOLDERS[group].entries()) {
    const folder = devicePath(device, ...port === undefined ? [] : ["ports", port], part);
    // lifespan is a setting: how long the kernel caches the others.
    for (const file of (listDirectory(folder) ?? []).filter((name) => name !== "lifespan")) {
      const name = index === 0 ? file : usualName(file);
      const counter = readCounter(place, name, `${folder}/${file}`);
      if (counter.value !== undefined || !counters.has(name)) counters.set(name, counter);
    }
  }
  return [...counters.values()];
}

/**
 * The counters of every device and port, from sysfs. They cover all processes, and reading them needs neither
 * libibverbs nor the right to open the device. This is what `rdmakit counters` prints.
 */
export function readCounters(options: DeviceFilter = {}): Counter[] {
  const names = kernelDevices().sort(compareNames);
  const { device: only } = readOptions("readCounters", FILTER, options);
  checkDeviceName(only, names);
  return (only === undefined ? names : [only]).flatMap((device) => [
    ...readGroup({ device, group: "hardware" }),
    ...portNumbers(device).flatMap((port) => [
      ...readGroup({ device, port, group: "port" }),
      ...readGroup({ device, port, group: "hardware" }),
    ]),
  ]);
}

/** @internal Sets each counter of `after` against the same one of `before`. */
export function withRates(
  before: readonly Counter[],
  after: readonly Counter[],
  seconds: number,
): CounterRate[] {
  const key = ({ device, port, group, name }: Counter): string => `${device}/${port}/${group}/${name}`;
  const earlier = new Map(before.map((counter) => [key(counter), counter.value]));
  return after.map((counter) => {
    const old = earlier.get(key(counter));
    if (old === undefined || counter.value === undefined) return counter;
    // Subtracting first keeps a small change in a large counter exact.
    const change = counter.value - old;
    return change < 0n && !isGauge(counter)
      ? counter
      : { ...counter, change, perSecond: Number(change) / seconds };
  });
}

/**
 * Reads the counters at once, and then yields them with their rates after every interval, until the loop is left or
 * `signal` aborts. Devices may come and go meanwhile, except the one that `device` names.
 *
 * @example
 * ```ts
 * import { watchCounters } from "rdmakit";
 *
 * for await (const { counters } of watchCounters({ device: "mlx5_0" })) {
 *   for (const { name, perSecond } of counters) if (perSecond) console.log(name, perSecond);
 * }
 * ```
 */
export function watchCounters(options: WatchCountersOptions = {}): AsyncIterableIterator<CounterSample> {
  const shape = {
    ...FILTER,
    interval: optional(integer(1, MAX_DELAY), 1000),
    signal: optional(instance(AbortSignal)),
  };
  const { device, interval, signal } = readOptions("watchCounters", shape, options);
  checkSignal(signal);
  let then = performance.now();
  let before = readCounters({ device });
  async function* samples(): AsyncGenerator<CounterSample> {
    while (true) {
      const wait = Math.max(1, Math.ceil(then + interval - performance.now()));
      await sleep(wait, signal);
      const now = performance.now();
      const time = new Date();
      const after = readCounters({ device });
      const seconds = (now - then) / 1000;
      const counters = withRates(before, after, seconds);
      [then, before] = [now, after];
      yield { time, seconds, counters };
    }
  }
  return samples();
}
