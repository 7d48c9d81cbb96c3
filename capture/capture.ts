import type { WaitOptions } from "../util/abort.ts";
import { checkSignal } from "../util/check.ts";
import * as is from "../util/options.ts";
import { Resource } from "../verbs/resource.ts";
import type { LinkType } from "./link-type.ts";
import type { Packet, PacketView } from "./packet.ts";
import { Reading } from "./reading.ts";
import { Selectable } from "./selectable.ts";
import { createFilter, type Filter } from "./source/filter.ts";
import type { CaptureOrigin, Source } from "./source/source.ts";

/** What has happened to the packets so far. */
export interface CaptureStatistics {
  /** The packets that were taken from the ring or the file, whether or not they passed the filter. */
  readonly received: number;
  /** Those of them that the filter refused. */
  readonly filteredOut: number;
  /** The packets that the card reported as errors, such as those longer than a slot. */
  readonly failed: number;
  /** The packets that found the ring full. Only the kernel can tell, so a card and a file give `"unknown"`. */
  readonly dropped: number | "unknown";
}

/** Options of {@link Capture.loop}. */
export interface CaptureLoopOptions extends WaitOptions {
  /** Stops after this many packets have passed the filter. The default is no limit. */
  count?: number;
}

type Callback = (packet: PacketView) => void;

/** The packets that are looked at between two chances for other work. */
const PER_TURN = 64;
/** The packets that one `dispatch` looks at, so that it returns even under a flood. */
const PER_DISPATCH = 1024;

const checkCallback = is.callback<Callback>();
const checkCount: is.Check<number> = (count, name) =>
  count === undefined || count === Infinity ? Infinity : is.integer(0)(count, name);
const LOOP = { count: checkCount, signal: is.optional(is.instance(AbortSignal)) };

/**
 * Packets from a device or a file, for one reader at a time. Its `handle` is the `ibv_context` or the `pcap_t`.
 * Closing it ends a pending read as {@link Capture.breakLoop} does.
 */
export class Capture extends Resource implements AsyncIterable<PacketView> {
  /** Where its packets come from. */
  readonly origin: CaptureOrigin;
  /** What they start with. */
  readonly linkType: LinkType;
  /** The most bytes that it reports of one packet. */
  readonly snapLength: number;
  readonly #source: Source;
  #filter: Filter | undefined;
  #selectable: Selectable | undefined;
  #reading: Reading | undefined;
  #delivering = false;
  /** Whether the source had nothing when it was last asked. */
  #drained = false;
  /** Goes up to stop whoever is reading. */
  #breaks = 0;
  #failure: { error: unknown } | undefined;
  #received = 0;
  #filteredOut = 0;
  #droppedAtClose: number | "unknown" = "unknown";

  /** @internal */
  constructor(source: Source, filter: Filter | undefined) {
    super("capture", source.handle, []);
    this.origin = Object.freeze(source.origin);
    this.linkType = source.linkType;
    this.snapLength = source.snapLength;
    this.#source = source;
    this.#filter = filter;
  }

  /**
   * A descriptor for an event loop of your own (`pcap_get_selectable_fd`). It is readable whenever
   * {@link Capture.dispatch} may have something to do. Never read or close it.
   */
  get fd(): number {
    this.assertOpen();
    return (this.#selectable ??= new Selectable(this.#source.fd)).fd;
  }

  /** Whether a file has been read to its end. A device has no end. */
  get ended(): boolean {
    return this.#source.ended;
  }

  /** Replaces the filter with a tcpdump expression (`pcap_setfilter`). An empty one passes everything. */
  setFilter(expression: string): void {
    this.assertOpen();
    const filter = createFilter(is.text()(expression, "filter"), this.linkType);
    this.#filter?.close();
    this.#filter = filter;
  }

  /**
   * Calls `callback` with each packet (`pcap_loop`), until the count, the end of the file or
   * {@link Capture.breakLoop}. Resolves to the number of calls. What the callback throws rejects it.
   */
  async loop(callback: (packet: PacketView) => void, options: CaptureLoopOptions = {}): Promise<number> {
    checkCallback(callback, "callback");
    const { count } = is.readOptions("loop", LOOP, options);
    const source = this.#source;
    this.#assertIdle();
    checkSignal(options.signal);
    const breaks = this.#breaks;
    let calls = 0;
    this.#reading = new Reading({
      step: () => {
        calls += this.#deliver(callback, count - calls, PER_TURN);
        if (calls === count || source.ended || this.#breaks !== breaks) return "done";
        return this.#drained ? "wait" : "again";
      },
      wait: (signal) => source.wait(signal),
      finish: () => {
        // An abort from within the callback must stop the batch too.
        if (this.#delivering) this.#breaks++;
        this.#reading = undefined;
        this.#selectable?.raise(true);
      },
    }, options.signal);
    await this.#reading.done;
    return calls;
  }

  /**
   * The non-blocking mode (`pcap_dispatch`): calls `callback` with packets that are there already, at most `count`,
   * and returns their number. It may leave some for the next call, and {@link Capture.fd} then stays readable.
   */
  dispatch(callback: (packet: PacketView) => void, count?: number): number {
    checkCallback(callback, "callback");
    const limit = checkCount(count, "count");
    this.#assertIdle();
    let quiet = false;
    try {
      // What arrives after the arming raises an event, and what came before it is taken below.
      if (this.#selectable !== undefined) this.#source.arm();
      const calls = this.#deliver(callback, limit, PER_DISPATCH);
      quiet = this.#drained && !this.#source.ended;
      return calls;
    } finally {
      this.#selectable?.raise(!quiet);
    }
  }

  /** The next packet as a copy (`pcap_next_ex`), or null at the end of a file or after a break. */
  async next(options: WaitOptions = {}): Promise<Packet<ArrayBuffer> | null> {
    let copy: Packet<ArrayBuffer> | null = null;
    await this.loop((packet) => copy = packet.copy(), { count: 1, signal: options.signal });
    return copy;
  }

  /** The packets as copies, until the end of the file or a break. Leaving the loop leaves the capture open. */
  packets(options: WaitOptions = {}): AsyncIterableIterator<PacketView> {
    this.assertOpen();
    return this.#iterate(options.signal, this.#breaks);
  }

  /** The same as {@link Capture.packets}. */
  [Symbol.asyncIterator](): AsyncIterableIterator<PacketView> {
    return this.packets();
  }

  /** Ends the present read after the present packet, even an idle one (`pcap_breakloop`). Later reads go on. */
  breakLoop(): void {
    this.#breaks++;
    // From within the callback it is left to the loop, so that the callback can still throw.
    if (!this.#delivering) this.#reading?.stop();
  }

  /** The counts so far (`pcap_stats`). They can be read after closing too. */
  statistics(): CaptureStatistics {
    return {
      received: this.#received,
      filteredOut: this.#filteredOut,
      failed: this.#source.failed,
      dropped: this.isOpen ? this.#source.dropped() : this.#droppedAtClose,
    };
  }

  /** @internal */
  protected release(): void {
    this.breakLoop();
    this.#droppedAtClose = this.#source.dropped();
    this.#filter?.close();
    this.#selectable?.close();
    this.#filter = this.#selectable = undefined;
    this.#source.close();
  }

  #assertIdle(): void {
    this.assertOpen();
    if (this.#reading !== undefined || this.#delivering) {
      throw new TypeError("This capture is being read already");
    }
  }

  async *#iterate(signal: AbortSignal | undefined, breaks: number): AsyncIterableIterator<PacketView> {
    let packet: Packet<ArrayBuffer>;
    const keep = (view: PacketView): void => void (packet = view.copy());
    for (let turn = 0; this.#breaks === breaks; turn = (turn + 1) % PER_TURN) {
      checkSignal(signal);
      // Most packets skip the reactor, but not all, or a busy capture would starve timers.
      const found = (turn > 0 && this.dispatch(keep, 1)) || await this.loop(keep, { count: 1, signal });
      if (found === 0 || this.#breaks !== breaks) return;
      const kept = packet!;
      yield { ...kept, copy: () => ({ ...kept, bytes: kept.bytes.slice() }) };
    }
  }

  /** Tuned: the loop that `capture` of `rdmakit bench --overhead` measures. Returns the number of calls. */
  #deliver(callback: Callback, count: number, budget: number): number {
    if (this.#failure !== undefined) throw this.#failure.error;
    const source = this.#source;
    const { packet } = source;
    const breaks = this.#breaks;
    const most = Math.min(count, budget) | 0;
    let calls = 0;
    let inCallback = false;
    this.#drained = false;
    this.#delivering = true;
    try {
      for (let seen = 0; seen < budget && calls < most && this.#breaks === breaks; seen++) {
        if (!source.advance()) {
          this.#drained = true;
          break;
        }
        this.#received++;
        if (this.#filter !== undefined && !packet.passes(this.#filter.run)) this.#filteredOut++;
        else {
          calls++;
          inCallback = true;
          callback(packet);
          inCallback = false;
        }
      }
      return calls;
    } catch (error) {
      // A source that has failed is in no known state, so it is never asked again.
      if (!inCallback) this.#failure = { error };
      throw error;
    } finally {
      packet.expire();
      this.#delivering = false;
    }
  }
}
