// What the campaign sends: numbered frames with a CRC, of which the last says that it is the last.

import assert from "node:assert/strict";
import { crc32 } from "node:zlib";
import { Random } from "./random.ts";

const CRC = 0;
const FLOW = 4;
const NUMBER = 8;
const LENGTH = 12;
const LAST = 16;
export const HEADER = 20;
export const MAX_PAYLOAD = 40_000;

const source = new Random(1);
const NOISE = new Uint8Array(Uint32Array.from({ length: 1 << 15 }, () => source.word()).buffer);

/** Some bytes that are unlike the last ones. They must not be changed. */
export function noise(random: Random, length: number): Uint8Array {
  const start = random.between(0, NOISE.length - length);
  return NOISE.subarray(start, start + length);
}

export function makeFrame(flow: number, number: number, payload: Uint8Array, last: boolean): Uint8Array {
  const frame = new Uint8Array(HEADER + payload.length);
  const view = new DataView(frame.buffer);
  view.setUint32(FLOW, flow);
  view.setUint32(NUMBER, number);
  view.setUint32(LENGTH, frame.length);
  view.setUint32(LAST, Number(last));
  frame.set(payload, HEADER);
  view.setUint32(CRC, crc32(frame.subarray(FLOW)));
  return frame;
}

/** Checks one direction, in chunks of any size. It throws at a byte that is wrong, lost, repeated or misplaced. */
export class Checker {
  /** The sender's number for this direction. */
  flow: number | undefined;
  frames = 0;
  bytes = 0;
  /** Whether the last frame has come. */
  whole = false;
  readonly #header = new Uint8Array(new ArrayBuffer(HEADER));
  readonly #view = new DataView(this.#header.buffer);
  #offset = 0;
  #crc = 0;

  push(chunk: Uint8Array): void {
    while (chunk.length > 0) {
      assert(!this.whole, "Bytes came after the last frame");
      const inHeader = this.#offset < HEADER;
      const part = chunk.subarray(0, (inHeader ? HEADER : this.#view.getUint32(LENGTH)) - this.#offset);
      if (inHeader) this.#header.set(part, this.#offset);
      else this.#crc = crc32(part, this.#crc);
      this.#offset += part.length;
      chunk = chunk.subarray(part.length);
      if (this.#offset === HEADER) this.#beginFrame();
      if (this.#offset >= HEADER && this.#offset === this.#view.getUint32(LENGTH)) this.#endFrame();
    }
  }

  #beginFrame(): void {
    const view = this.#view;
    const length = view.getUint32(LENGTH);
    const fits = length >= HEADER && length <= HEADER + MAX_PAYLOAD;
    const inPlace = view.getUint32(FLOW) === (this.flow ??= view.getUint32(FLOW)) &&
      view.getUint32(NUMBER) === this.frames;
    assert(fits && inPlace, `Frame ${this.frames} has a wrong header`);
    this.#crc = crc32(this.#header.subarray(FLOW));
  }

  #endFrame(): void {
    assert(this.#crc === this.#view.getUint32(CRC), `Frame ${this.frames} has a wrong byte`);
    this.whole = this.#view.getUint32(LAST) === 1;
    this.frames++;
    this.bytes += this.#offset;
    this.#offset = 0;
  }
}
