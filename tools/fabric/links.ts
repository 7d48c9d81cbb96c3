// What has been measured on one rail. A thousand hosts have a million links, so they are kept as plain numbers.
import type { Pair } from "./schedule.ts";

/** One measurement of one direction. */
export interface Sample {
  /** The datagrams of each size. 0 if loss was not measured. */
  sent: number;
  lostSmall: number;
  lostFull: number;
  /** The quickest round trip, in microseconds. */
  latency: number | null;
  /** The best rate, in MiB/s. */
  bandwidth: number | null;
  /** The typical rate as a share of the best. It is near 1 on a quiet machine. */
  steadiness: number;
  error: string | null;
}

/** All the measurements of one direction: counts are summed, figures are the best, and the error is the last. */
export interface LinkResult extends Sample {
  from: number;
  to: number;
  attempts: number;
  /** The attempts that lost a datagram. */
  lossy: number;
  /** The attempts that ended in an error. */
  failed: number;
}

export const UNMEASURED = { sent: 0, latency: null, bandwidth: null, steadiness: 0, error: null };

const FIELDS = 12;
const LINKS_PER_CHUNK = 4096;

/** Errors name addresses, so nearly each can differ. Only so many are kept in their own words. */
const MAX_ERRORS = 4096;

/** The links of a rail. Those of a pair are neighbours, so the reverse of link `i` is `i ^ 1`. */
export class Links {
  length = 0;
  readonly #chunks: Float32Array[] = [];
  readonly #errors: (string | null)[] = [null, "It failed, like many others"];

  /** Adds both directions of a pair, and gives the index of the first. */
  add([a, b]: Pair): number {
    if (this.length % LINKS_PER_CHUNK === 0) this.#chunks.push(new Float32Array(FIELDS * LINKS_PER_CHUNK));
    this.#write(this.length++, [a, b]);
    this.#write(this.length++, [b, a]);
    return this.length - 2;
  }

  at(index: number): LinkResult {
    const row = this.#chunks[Math.floor(index / LINKS_PER_CHUNK)];
    const at = index % LINKS_PER_CHUNK * FIELDS;
    return {
      from: row[at],
      to: row[at + 1],
      attempts: row[at + 2],
      lossy: row[at + 3],
      failed: row[at + 4],
      sent: row[at + 5],
      lostSmall: row[at + 6],
      lostFull: row[at + 7],
      latency: row[at + 8] || null,
      bandwidth: row[at + 9] || null,
      steadiness: row[at + 10],
      error: this.#errors[row[at + 11]],
    };
  }

  record(index: number, sample: Sample): void {
    const link = this.at(index);
    const latency = Math.min(link.latency ?? Infinity, sample.latency ?? Infinity);
    this.#write(index, [
      link.from,
      link.to,
      link.attempts + 1,
      link.lossy + Number(sample.lostSmall + sample.lostFull > 0),
      link.failed + Number(sample.error !== null),
      link.sent + sample.sent,
      link.lostSmall + sample.lostSmall,
      link.lostFull + sample.lostFull,
      latency === Infinity ? 0 : latency,
      Math.max(link.bandwidth ?? 0, sample.bandwidth ?? 0),
      link.bandwidth === null ? sample.steadiness : link.steadiness,
      this.#indexOf(sample.error ?? link.error),
    ]);
  }

  *[Symbol.iterator](): Generator<LinkResult> {
    for (let index = 0; index < this.length; index++) yield this.at(index);
  }

  /** The values of one figure in rising order, without the links that lack it. */
  sorted(figure: (link: LinkResult) => number | null): Float32Array {
    const values = new Float32Array(this.length);
    let count = 0;
    for (const link of this) {
      const value = figure(link);
      if (value !== null) values[count++] = value;
    }
    return values.subarray(0, count).sort();
  }

  #write(index: number, values: number[]): void {
    this.#chunks[Math.floor(index / LINKS_PER_CHUNK)].set(values, index % LINKS_PER_CHUNK * FIELDS);
  }

  #indexOf(error: string | null): number {
    const known = this.#errors.indexOf(error);
    return known >= 0 ? known : this.#errors.length < MAX_ERRORS ? this.#errors.push(error) - 1 : 1;
  }
}

/** The value that `share` of some sorted values lie below. NaN if there are none. */
export function quantile(sorted: ArrayLike<number>, share: number): number {
  return sorted[Math.round(share * (sorted.length - 1))] ?? NaN;
}

/** A measured figure to the digits that mean something. */
export function rounded(value: number, digits: number = 3): number {
  return Number(value.toPrecision(digits));
}

/** The datagrams that some links carried, of both sizes. */
export function totalLoss(links: Iterable<LinkResult>): { sent: number; lost: number } {
  const total = { sent: 0, lost: 0 };
  for (const { sent, lostSmall, lostFull } of links) {
    total.sent += 2 * sent;
    total.lost += lostSmall + lostFull;
  }
  return total;
}
