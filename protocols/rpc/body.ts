// Bodies as users give them.
import type { Payload } from "../../connection/mod.ts";
import { bufferGone, toBytes } from "../../util/bytes.ts";

/** One view, or a list that counts as joined. */
export type Views = Uint8Array | readonly Uint8Array[];

export const NO_BYTES: Uint8Array = new Uint8Array(0);

export function toViews(name: string, body: Payload): Views {
  return Array.isArray(body) ? Array.from(body, (view) => toBytes(name, view)) : toBytes(name, body);
}

export function listOf(views: Views): readonly Uint8Array[] {
  return views instanceof Uint8Array ? [views] : views;
}

export function lengthOf(views: Views): number {
  return views instanceof Uint8Array ? views.length : views.reduce((sum, view) => sum + view.length, 0);
}

/** Walks a body that goes in pieces. */
export class Cursor {
  readonly #views: readonly Uint8Array[];
  #index = 0;
  #offset = 0;

  constructor(views: Views) {
    this.#views = listOf(views);
  }

  /** The bytes that have not been passed. */
  rest(): Uint8Array[] {
    const rest = this.#views.slice(this.#index);
    return this.#offset === 0 ? rest : rest.with(0, rest[0].subarray(this.#offset));
  }

  /** At least one of the next bytes, and at most `limit`. It throws if a buffer has been transferred. */
  peek(limit: number): Uint8Array {
    for (; this.#index < this.#views.length; this.#index++) {
      const view = this.#views[this.#index];
      if (this.#offset < view.length) return view.subarray(this.#offset, this.#offset + limit);
      this.#offset = 0;
    }
    throw bufferGone();
  }

  /** Passes what `peek` gave. */
  skip(length: number): void {
    this.#offset += length;
  }

  /** Passes the next bytes, and copies them to `target` from `at` up to `end`. */
  copy(target: Uint8Array, at: number, end: number): void {
    while (at < end) {
      const run = this.peek(end - at);
      target.set(run, at);
      this.skip(run.length);
      at += run.length;
    }
  }
}
