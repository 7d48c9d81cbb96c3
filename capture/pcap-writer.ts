// The pcap file format with nanosecond stamps: a header, and then a header and the bytes of each packet.
import type * as fs from "node:fs";
import { Errno, systemError } from "../ffi/runtime/errno.ts";
import { checkInstance, describe } from "../util/check.ts";
import { boolean, integer, oneOf, optional, pick, readOptions, type ShapeOf } from "../util/options.ts";
import { Capture } from "./capture.ts";
import { ERF_HEADER, toErf } from "./erf.ts";
import { FILE_LINKS, type LinkType, MAX_SNAP_LENGTH } from "./link-type.ts";
import type { Packet } from "./packet.ts";

/** What a pcap file's header says of its packets. A capture has both. */
export interface PcapFormat {
  /** What the packets start with. `"erf"` also takes InfiniBand packets. */
  readonly linkType: LinkType;
  /** The most bytes that are written of one packet. The default is 262,144. */
  readonly snapLength?: number;
  /** Whether InfiniBand packets are saved as ERF records, without which Wireshark does not open them. The default is true. */
  readonly erf?: boolean;
}

const FORMAT = {
  linkType: oneOf(...Object.keys(FILE_LINKS) as LinkType[]),
  snapLength: optional(integer(1, MAX_SNAP_LENGTH), MAX_SNAP_LENGTH),
  erf: optional(boolean, true),
} satisfies ShapeOf<PcapFormat>;

/** Loaded on first use, since it adds about 8 ms to Deno's start. */
function files(): typeof fs {
  return process.getBuiltinModule("node:fs");
}

const NANOSECOND_MAGIC = 0xa1b23c4d;
const FILE_HEADER = 24;
const RECORD_HEADER = 16;
const BUFFER_SIZE = 2 * MAX_SNAP_LENGTH;

const CAUSES = {
  ENOSPC: "the disk is full. Free some space, or capture less with a filter or a snap length",
  EDQUOT: "the disk quota is used up. Free some space, or capture less with a filter or a snap length",
};

function fileError(error: unknown, operation: string, path: string): unknown {
  const number = Errno[(error as { code?: string }).code as keyof typeof Errno];
  if (number === undefined) return error;
  return systemError(number, { operation, action: `write ${describe(path)}`, causes: CAUSES });
}

/**
 * Writes packets in the pcap format with nanosecond stamps (`pcap_dump`). It needs no libpcap.
 *
 * @example
 * ```ts
 * import { openCapture, PcapWriter } from "rdmakit";
 *
 * using capture = openCapture();
 * using file = new PcapWriter("roce.pcap", capture);
 * await capture.loop((packet) => file.write(packet), { count: 1000 });
 * ```
 */
export class PcapWriter implements Disposable {
  readonly #destination: string | ((bytes: Uint8Array<ArrayBuffer>) => void);
  readonly #linkType: LinkType;
  readonly #snapLength: number;
  readonly #bytes = new Uint8Array(BUFFER_SIZE);
  readonly #view = new DataView(this.#bytes.buffer);
  #fd = -1;
  #used = 0;
  #fileSize = 0;
  #closed = false;

  /**
   * Creates or empties the file at a path, and writes the header. A function in place of the path is given the
   * output in pieces, which end between packets and are its to keep.
   */
  constructor(destination: string | ((bytes: Uint8Array<ArrayBuffer>) => void), format: PcapFormat) {
    if (typeof destination !== "string" && typeof destination !== "function") {
      throw new TypeError(`destination must be a path or a function, not ${describe(destination)}`);
    }
    const given = format instanceof Capture ? pick(FORMAT, format) : format;
    const { linkType, snapLength, erf } = readOptions("PcapWriter", FORMAT, given);
    const wraps = erf && linkType === "infiniband";
    this.#destination = destination;
    this.#linkType = wraps ? "erf" : linkType;
    this.#snapLength = wraps ? Math.min(snapLength + ERF_HEADER, MAX_SNAP_LENGTH) : snapLength;
    try {
      if (typeof destination === "string") this.#fd = files().openSync(destination, "w");
    } catch (error) {
      throw fileError(error, "open", destination as string);
    }
    const view = this.#view;
    view.setUint32(0, NANOSECOND_MAGIC, true);
    view.setUint16(4, 2, true);
    view.setUint16(6, 4, true);
    view.setUint32(16, this.#snapLength, true);
    view.setUint32(20, FILE_LINKS[this.#linkType], true);
    this.#used = FILE_HEADER;
    this.flush();
  }

  /** False once it has been closed, by `close` or by a failed write. */
  get isOpen(): boolean {
    return !this.#closed;
  }

  /** Adds a packet. It reaches the destination when the buffer is full, or on `flush` or `close`. */
  write(packet: Packet): void {
    this.#assertOpen();
    if (packet?.linkType === "infiniband" && this.#linkType === "erf") return this.write(toErf(packet));
    if (packet?.linkType !== this.#linkType) {
      throw new TypeError(`This file takes ${this.#linkType} packets, not ${describe(packet?.linkType)}`);
    }
    const bytes = checkInstance<Uint8Array>("bytes", packet.bytes, Uint8Array);
    const captured = Math.min(bytes.length, this.#snapLength);
    if (this.#used + RECORD_HEADER + captured > BUFFER_SIZE) this.flush();
    const view = this.#view;
    const at = this.#used;
    view.setUint32(at, packet.seconds, true);
    view.setUint32(at + 4, packet.nanoseconds, true);
    view.setUint32(at + 8, captured, true);
    view.setUint32(at + 12, Math.max(packet.length, captured), true);
    this.#bytes.set(captured === bytes.length ? bytes : bytes.subarray(0, captured), at + RECORD_HEADER);
    this.#used += RECORD_HEADER + captured;
  }

  /** Passes on what is buffered. A failure, such as a full disk, closes the file after its last whole packet. */
  flush(): void {
    this.#assertOpen();
    const used = this.#used;
    const destination = this.#destination;
    this.#used = 0;
    if (used === 0) return;
    if (typeof destination === "function") return destination(this.#bytes.slice(0, used));
    try {
      for (let done = 0; done < used;) done += files().writeSync(this.#fd, this.#bytes, done, used - done);
      this.#fileSize += used;
    } catch (error) {
      this.#abandon();
      throw fileError(error, "write", destination);
    }
  }

  /** Flushes and closes. Closing twice is fine. */
  close(): void {
    if (this.#closed) return;
    this.flush();
    this.#closed = true;
    try {
      if (this.#fd >= 0) files().closeSync(this.#fd);
    } catch (error) {
      throw fileError(error, "close", this.#destination as string);
    }
  }

  /** The same as {@link PcapWriter.close}, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }

  #assertOpen(): void {
    if (this.#closed) throw new TypeError("This pcap writer is closed");
  }

  /** Closes the file after a write that may have taken a part of the buffer. */
  #abandon(): void {
    this.#closed = true;
    const { closeSync, ftruncateSync } = files();
    for (const step of [() => ftruncateSync(this.#fd, this.#lastBoundary()), () => closeSync(this.#fd)]) {
      try {
        step();
      } catch {
        // A pipe or a device cannot be cut, and the failed write is the error to report.
      }
    }
  }

  /** Where the file's last whole packet ends. The file is asked, since Deno hides how far a failed write got. */
  #lastBoundary(): number {
    const written = files().fstatSync(this.#fd).size - this.#fileSize;
    let whole = 0;
    while (this.#fileSize > 0 && whole + RECORD_HEADER <= written) {
      const end = whole + RECORD_HEADER + this.#view.getUint32(whole + 8, true);
      if (end > written) break;
      whole = end;
    }
    return this.#fileSize + whole;
  }
}
