// A call's blocks as one run of bytes, from which slices are cut. No I/O.
//
// Tuned: a block is three numbers in one array, and costs no object. `transfer-blocks` measures it.
import { checkInteger, describe } from "../../util/check.ts";

/** A run of bytes to move. */
export interface Block {
  /** Where it starts in the local memory. */
  localOffset: number;
  /** Where it starts in the server's. */
  remoteOffset: number;
  /** Its length in bytes. */
  length: number;
}

/** @internal `bytes` bytes of a list, from `skip` bytes into block `index`. */
export interface Span {
  index: number;
  skip: number;
  bytes: number;
}

/** @internal The most that a batch may have. */
export interface Limits {
  slices: number;
  bytes: number;
  /** The bytes of one slice. */
  longest: number;
}

/** @internal Where slices go, such as a prepared list of work requests. */
export interface SliceSink {
  setLocal(index: number, offset: number, length: number): void;
  setRemote(index: number, offset: number): void;
}

function refuse(block: Block, index: number, sizes: { local: number; remote: number }): never {
  const name = `blocks[${index}]`;
  if (typeof block !== "object" || block === null) {
    throw new TypeError(`${name} must be { localOffset, remoteOffset, length }, not ${describe(block)}`);
  }
  const [local, remote, length] = (["localOffset", "remoteOffset", "length"] as const).map((field) =>
    checkInteger(`${name}.${field}`, block[field], 0, Number.MAX_SAFE_INTEGER)
  );
  const side = length > sizes.local - local ? "local" : "remote";
  const what = `${name} has ${length} bytes at offset ${side === "local" ? local : remote}`;
  throw new RangeError(`${what}, which do not fit in the ${sizes[side]} bytes of the ${side} memory`);
}

/** The array of an earlier long list. Fresh pages would cost more than filling them does. */
let spare: WeakRef<Float64Array> | undefined;
const WORTH_KEEPING = 4096;

function numbersFor(length: number): Float64Array {
  const kept = length < WORTH_KEEPING ? undefined : spare?.deref();
  if (kept === undefined || kept.length < length) return new Float64Array(length);
  spare = undefined;
  return kept;
}

/** @internal A checked copy of a call's blocks, with adjacent ones joined and empty ones left out. */
export class BlockList {
  readonly bytes: number;
  /** Where the last slice ended in the server's memory. */
  remoteEnd = 0;
  readonly #numbers: Float64Array;

  constructor(blocks: readonly Block[], sizes: { local: number; remote: number }) {
    if (!Array.isArray(blocks)) throw new TypeError(`blocks must be an array, not ${describe(blocks)}`);
    const count = blocks.length;
    const numbers = numbersFor(3 * count);
    const { local, remote } = sizes;
    let at = 0;
    let bytes = 0;
    let localEnd = -1;
    let remoteEnd = -1;
    for (let index = 0; index < count; index++) {
      const block: Block = blocks[index];
      if (block === null || block === undefined) refuse(block, index, sizes);
      const { localOffset, remoteOffset, length } = block;
      if (
        !(Number.isInteger(localOffset) && Number.isInteger(remoteOffset) && Number.isInteger(length) &&
          localOffset >= 0 && remoteOffset >= 0 && length >= 0 &&
          length <= local - localOffset && length <= remote - remoteOffset)
      ) refuse(block, index, sizes);
      if (length === 0) continue;
      if (localOffset === localEnd && remoteOffset === remoteEnd) numbers[at - 1] += length;
      else {
        numbers[at++] = localOffset;
        numbers[at++] = remoteOffset;
        numbers[at++] = length;
      }
      localEnd = localOffset + length;
      remoteEnd = remoteOffset + length;
      bytes += length;
    }
    this.#numbers = numbers;
    this.bytes = bytes;
  }

  /** Nothing may be cut afterwards. */
  release(): void {
    if (this.#numbers.length >= WORTH_KEEPING) spare = new WeakRef(this.#numbers);
  }

  /** Moves the front of `span` into `sink`, as at most `slices` slices of `bytes` in all. Returns how many it took. */
  cut(span: Span, sink: SliceSink, limits: Limits): number {
    const numbers = this.#numbers;
    const { slices, longest } = limits;
    const wanted = Math.min(span.bytes, limits.bytes);
    let at = 3 * span.index;
    let { skip } = span;
    let left = wanted;
    let count = 0;
    let remoteEnd = 0;
    for (; left > 0 && count < slices; count++) {
      const rest = numbers[at + 2] - skip;
      const most = left < longest ? left : longest;
      const length = (rest < most ? rest : most) | 0;
      const remote = numbers[at + 1] + skip;
      sink.setLocal(count, numbers[at] + skip, length);
      sink.setRemote(count, remote);
      remoteEnd = remote + length;
      left -= length;
      if (length < rest) skip += length;
      else {
        skip = 0;
        at += 3;
      }
    }
    span.index = at / 3;
    span.skip = skip;
    span.bytes -= wanted - left;
    this.remoteEnd = remoteEnd;
    return count;
  }
}
