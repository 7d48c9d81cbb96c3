import { NO_BYTES } from "./body.ts";
import { DATA, FrameReader, HEADER, violation } from "./format.ts";

/** A frame with a body of up to this length is given whole, as an `ERROR` must be. */
const MOST_GATHERED = 1024;

/**
 * @internal Steps through the frames of a byte stream. A long one that is cut between chunks is not gathered, but given
 * as its sender could have cut it: the start, and then `DATA` frames.
 */
export class StreamReader extends FrameReader {
  /** The bytes of the last frame's body that are in chunks to come. */
  private owed = 0;

  /** Takes the next chunk, once `next` has given all that it could. */
  feed(chunk: Uint8Array): void {
    const rest = this.bytes.length - this.end;
    // A Buffer's `slice` would not copy.
    if (rest === 0) return this.open(new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.length), 0);
    const joined = new Uint8Array(rest + chunk.length);
    joined.set(this.bytes.subarray(this.end));
    joined.set(chunk, rest);
    this.open(joined, 0);
  }

  override next(): boolean {
    const { bytes, end: at } = this;
    if (at === bytes.length) return this.wait(NO_BYTES);
    if (this.owed > 0) {
      this.type = DATA;
      this.nameAt = this.detailAt = this.bodyAt = at;
      this.size = this.owed;
    } else {
      if (at + HEADER > bytes.length) return this.wait(bytes.slice(at));
      this.readHeader(at);
      if (this.bodyAt - at > 2 * MOST_GATHERED) throw violation("sent a frame with too long a detail");
      if (this.bodyAt + Math.min(this.size, MOST_GATHERED) > bytes.length) return this.wait(bytes.slice(at));
    }
    this.end = Math.min(bytes.length, this.bodyAt + this.size);
    this.owed = this.bodyAt + this.size - this.end;
    this.size -= this.owed;
    return true;
  }

  /** Lets go of the chunk, but for the start of a frame. */
  private wait(rest: Uint8Array): false {
    this.open(rest, 0);
    return false;
  }
}
