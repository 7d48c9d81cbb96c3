import { FormatError } from "../../util/options.ts";

function parse(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** Finds one JSON value a line in text that arrives in pieces. Empty lines are signs of life, and give none. */
export class JsonLines {
  /** The line that has not ended yet. */
  partial = "";
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** A line that is not JSON gives undefined. */
  *push(piece: string): Generator<unknown> {
    for (const [index, part] of piece.split("\n").entries()) {
      if (index > 0 && this.partial !== "") yield parse(this.partial);
      this.partial = index > 0 ? part : this.partial + part;
      if (this.partial.length > this.#limit) {
        throw new FormatError(`sent a line of more than ${this.#limit} characters`);
      }
    }
  }
}
