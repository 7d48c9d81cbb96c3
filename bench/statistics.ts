/** Latencies in microseconds. */
export interface Distribution {
  min: number;
  median: number;
  mean: number;
  p99: number;
  p999: number;
  max: number;
}

/** Counts by bucket. Buckets are 0.01% wide, so memory stays bounded however long a test runs. */
export type Histogram = Map<number, number>;

const BUCKETS_PER_E = 10_000;

/** A coarse clock can give two readings that are the same. */
const SHORTEST = 1e-3;

/** The histogram of the intervals between readings of a clock in milliseconds, each divided by `trips`. */
export function histogramOf(stamps: Float64Array, trips: number): Histogram {
  const histogram: Histogram = new Map();
  for (let i = 1; i < stamps.length; i++) {
    const microseconds = Math.max(SHORTEST, (stamps[i] - stamps[i - 1]) * 1000 / trips);
    const bucket = Math.round(Math.log(microseconds) * BUCKETS_PER_E);
    histogram.set(bucket, (histogram.get(bucket) ?? 0) + 1);
  }
  return histogram;
}

/** Adds one histogram to another. */
export function merge(into: Histogram, from: Histogram): void {
  for (const [bucket, count] of from) into.set(bucket, (into.get(bucket) ?? 0) + count);
}

/** Percentiles by nearest rank. The histogram must not be empty. */
export function summarize(histogram: Histogram): Distribution {
  const rows = [...histogram].sort(([a], [b]) => a - b)
    .map(([bucket, count]) => ({ value: Math.exp(bucket / BUCKETS_PER_E), count }));
  const total = rows.reduce((sum, { count }) => sum + count, 0);
  function rank(thousandths: number): number {
    let left = Math.ceil(total * thousandths / 1000);
    return (rows.find(({ count }) => (left -= count) <= 0) ?? rows[0]).value;
  }
  const mean = rows.reduce((sum, { value, count }) => sum + value * count, 0) / total;
  return { min: rank(0), median: rank(500), mean, p99: rank(990), p999: rank(999), max: rank(1000) };
}

/** The middle value, or the mean of the two in the middle. */
export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** Our time over the baseline's: that of the medians, and the least and the most of the runs taken in pairs. */
export function compareRuns(
  ours: readonly number[],
  theirs: readonly number[],
  higherIsFaster: boolean,
): { baseline: number; ratio: number; spread: [number, number] } {
  const over = (a: number, b: number): number => higherIsFaster ? b / a : a / b;
  const ratios = ours.map((value, run) => over(value, theirs[run]));
  const baseline = median(theirs);
  return {
    baseline,
    ratio: over(median(ours), baseline),
    spread: [Math.min(...ratios), Math.max(...ratios)],
  };
}
