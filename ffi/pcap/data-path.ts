// Tuned: the calls that capture makes for each packet or batch. `capture` of `rdmakit bench --overhead` measures
// the clock; the others follow the same pattern.
import { callableAt } from "../runtime/call.ts";
import { libc, type Library } from "../runtime/library.ts";
import { addressOf, pin, wrapMemory } from "../runtime/memory.ts";
import { libpcap, pcap_pkthdr } from "./functions.ts";
import type { NativeType, Pinned } from "../runtime/interface.ts";
import { loadWide } from "../verbs/words.ts";

const CLOCK_REALTIME = 0;
const HEADER = {
  seconds: pcap_pkthdr.offsetOf("ts.tv_sec") / 4,
  fraction: pcap_pkthdr.offsetOf("ts.tv_usec") / 4,
  captured: pcap_pkthdr.offsetOf("caplen") / 4,
  length: pcap_pkthdr.offsetOf("len") / 4,
};

type Call = (first: Pinned, second: Pinned, third: Pinned) => number;

function fastCall<F = Call>(library: Library, name: string, parameters: NativeType[]): F {
  return callableAt(library.lookUp(name), { parameters, result: "i32" }).call as F;
}

/** A time since 1970 as two numbers, since a BigInt would be an allocation. */
export interface Time {
  seconds: number;
  nanoseconds: number;
}

const timespec = new Int32Array(new ArrayBuffer(16));
let clock: { read: (id: number, into: Pinned) => number; into: Pinned } | undefined;

/** Reads the time of day (`clock_gettime`). Unlike `performance.now`, it follows corrections of the clock. */
export function readTimeOfDay(time: Time): void {
  clock ??= { read: fastCall(libc, "clock_gettime", ["i32", "ptr"]), into: pin(addressOf(timespec)) };
  clock.read(CLOCK_REALTIME, clock.into);
  time.seconds = loadWide(timespec, 0);
  time.nanoseconds = timespec[2];
}

/** Binds `pcap_offline_filter` to a compiled program, which must outlive the result. */
export function bindFilter(program: number): (bytes: Pinned, captured: number, length: number) => boolean {
  const run = fastCall(libpcap, "pcap_offline_filter", ["ptr", "ptr", "ptr"]);
  const header = new Int32Array(new ArrayBuffer(pcap_pkthdr.size));
  const programAt = pin(program);
  const headerAt = pin(addressOf(header));
  return (bytes, captured, length) => {
    header[HEADER.captured] = captured;
    header[HEADER.length] = length;
    return run(programAt, headerAt, bytes) !== 0;
  };
}

/** Reads a handle's packets into a buffer, because a view of libpcap's own memory would dangle after closing. */
export class PacketReader implements Time {
  seconds = 0;
  /** Microseconds on a handle that has no better precision. */
  nanoseconds = 0;
  captured = 0;
  length = 0;
  readonly buffer: ArrayBuffer;
  readonly #next = fastCall(libpcap, "pcap_next_ex", ["ptr", "ptr", "ptr"]);
  readonly #copy = fastCall(libc, "memcpy", ["ptr", "ptr", "ptr"]);
  /** Where libpcap puts the addresses of the header and of the bytes. */
  readonly #results = new Int32Array(new ArrayBuffer(16));
  readonly #headerResult = pin(addressOf(this.#results));
  readonly #bytesResult = pin(addressOf(this.#results) + 8);
  readonly #handle: Pinned;
  readonly #into: Pinned;
  #header = new Int32Array(0);
  #headerAddress = 0;

  constructor(handle: number, capacity: number) {
    this.buffer = new ArrayBuffer(capacity);
    this.#handle = pin(handle);
    this.#into = pin(addressOf(this.buffer));
  }

  /** Returns what `pcap_next_ex` does: 1 for a packet, 0 for none yet, or a `PCAP_ERROR` code. */
  read(): number {
    if (this.buffer.byteLength === 0) throw new TypeError("The buffer behind packet.bytes was transferred");
    const result = this.#next(this.#handle, this.#headerResult, this.#bytesResult);
    if (result !== 1) return result;
    const address = loadWide(this.#results, 0);
    if (address !== this.#headerAddress) this.#header = new Int32Array(wrapMemory(address, pcap_pkthdr.size));
    this.#headerAddress = address;
    const header = this.#header;
    const seconds = loadWide(header, HEADER.seconds);
    // Before 1.11 libpcap takes a file's seconds as signed, which would end time in 2038.
    this.seconds = seconds < 0 ? header[HEADER.seconds] >>> 0 : seconds;
    this.nanoseconds = header[HEADER.fraction] >>> 0;
    this.length = header[HEADER.length] >>> 0;
    this.captured = Math.min(header[HEADER.captured] >>> 0, this.buffer.byteLength);
    this.#copy(this.#into, pin(loadWide(this.#results, 2)), pin(this.captured));
    return 1;
  }
}
