// A sniffer flow on a raw packet queue pair, which fills a ring of receive slots.
//
// Tuned: `advance` and `#refill`. `capture` of `rdmakit bench --overhead` measures them.
import { IBV_WC_WR_FLUSH_ERR } from "../../ffi/mod.ts";
import { RdmaError } from "../../util/error.ts";
import type { CompletionQueue, Device, MemoryRegion, Port, QueuePair, ReceiveList } from "../../verbs/mod.ts";
import type { LinkType } from "../link-type.ts";
import { Cursor } from "../packet.ts";
import { createStampedQueue, type RingClock } from "./clocks.ts";
import type { CaptureOrigin, LiveSettings, Source } from "./source.ts";

/** With slots of 10,000 bytes this stays under 8 MiB, the usual limit on locked memory. */
const DEFAULT_SLOTS = 512;
const MAX_BATCH = 64;
/** What stands in place of a packet's length, so that one comparison finds all that is unusual. */
const END = -1;
const FAILED = -2;
const FLUSHED = -3;

/** Rewords a refusal of the queue pair or the flow, which is how a card says that it cannot sniff. */
function explain(error: unknown, device: Device, name: string): unknown {
  if (!(error instanceof RdmaError) || !["ibv_create_qp", "ibv_create_flow"].includes(error.operation)) {
    return error;
  }
  const { code, operation } = error;
  const fail = (cause: string, as = code): RdmaError =>
    new RdmaError(`Cannot capture on ${name}: ${cause}`, { code: as, operation, cause: error });
  if (code === "EPERM" || code === "EACCES") return fail(NEEDS_NET_RAW, "EPERM");
  if (!["EOPNOTSUPP", "EINVAL", "ENOSYS"].includes(code)) return error;
  const lack = operation === "ibv_create_qp" ? "raw packet queue pairs" : "sniffer flows";
  const remedy = device.hardware.software
    ? 'Capture via "netdev" instead'
    : "Capture on a mirror port of the switch, or with the card maker's own tool";
  return fail(`${device.name} cannot sniff, since it has no ${lack}. ${remedy}`, "EOPNOTSUPP");
}

/** @internal */
export const NEEDS_NET_RAW =
  'that needs CAP_NET_RAW. Run as root, or with "--cap-add NET_RAW" in a container';

/** @internal It owns the device once it is made. */
export class VerbsSource implements Source {
  readonly origin: CaptureOrigin;
  readonly linkType: LinkType;
  readonly snapLength: number;
  readonly handle: number;
  declare readonly packet: Cursor;
  readonly ended = false;
  failed = 0;
  readonly #device: Device;
  readonly #port: number;
  readonly #cq: CompletionQueue;
  readonly #clock: RingClock;
  readonly #region: MemoryRegion<ArrayBuffer>;
  readonly #slots: number;
  readonly #size: number = 0;
  readonly #batch: number;
  #qp!: QueuePair;
  /** Entry `i` gives back the slot of the batch's completion `i`. */
  #reposts!: ReceiveList;
  /** The slot and the length of each completion of the batch. */
  readonly #ids = new Int32Array(MAX_BATCH);
  readonly #lengths = new Int32Array(MAX_BATCH + 1).fill(END);
  #index = 0;
  /** Whether the present queue pair has completed anything but flushes. */
  #worked = false;

  constructor(device: Device, port: Port, settings: LiveSettings & { timestamps: "auto" | "host" }) {
    const { name, snapLength, slotSize: size } = settings;
    const most = Math.min(device.limits.queueDepth, device.limits.completionDepth);
    const count = device.checkLimit("slots", settings.slots ?? Math.min(DEFAULT_SLOTS, most), 1, most);
    // A batch is out of the card's reach while it is being read, so it stays a small part of the ring.
    const batch = Math.max(1, Math.min(MAX_BATCH, count >> 2));
    const { cq, clock } = createStampedQueue(device, { depth: count, batch }, settings.timestamps);
    this.#region = device.createProtectionDomain().allocate(count * size);
    this.origin = { via: "verbs", name, timestamps: clock.kind, active: port.state === "active" };
    this.linkType = port.linkLayer;
    this.snapLength = snapLength;
    this.handle = device.handle;
    this.packet = new Cursor({ buffer: this.#region.buffer, count, size }, clock, this);
    this.#device = device;
    this.#port = port.number;
    this.#cq = cq;
    this.#clock = clock;
    this.#slots = count;
    this.#size = size;
    this.#batch = batch;
    this.#attach();
  }

  get fd(): number {
    return this.#cq.fd;
  }

  advance(): boolean {
    const index = this.#index;
    const length = this.#lengths[index];
    if (length < 0) return this.#advanceWithCare();
    this.#index = index + 1;
    this.packet.moveTo(index, this.#ids[index], length, length);
    return true;
  }

  wait(signal: AbortSignal): Promise<void> {
    return this.#cq.wait({ signal });
  }

  arm(): void {
    this.#cq.arm();
  }

  /** A card counts what found no receive for the whole port, if at all, and not for one queue pair. */
  dropped(): "unknown" {
    return "unknown";
  }

  close(): void {
    this.#device.close();
  }

  /** Steps over failed completions and the end of a batch. */
  #advanceWithCare(): boolean {
    for (let length; (length = this.#lengths[this.#index]) < 0;) {
      if (length === FLUSHED) this.#replaceQueuePair();
      else if (length === FAILED) {
        this.failed++;
        this.#index++;
      } else if (!this.#refill()) return false;
    }
    return this.advance();
  }

  /** Gives the last batch back to the card with one call, and fetches the next. */
  #refill(): boolean {
    const cq = this.#cq;
    const reposts = this.#reposts;
    const ids = this.#ids;
    const lengths = this.#lengths;
    const used = this.#index;
    const size = this.#size;
    if (used > 0) {
      this.#worked = true;
      this.#qp.postReceive(reposts, used === this.#batch ? undefined : used);
    }
    this.#index = 0;
    const count = cq.poll();
    for (let index = 0; index < count; index++) {
      const slot = cq.id(index);
      ids[index] = slot;
      const status = cq.status(index);
      if (status === 0) lengths[index] = Math.min(cq.length(index), size);
      else lengths[index] = status === IBV_WC_WR_FLUSH_ERR ? FLUSHED : FAILED;
      reposts.setId(index, slot);
      reposts.setLocal(index, slot * size, size);
    }
    lengths[count] = END;
    if (count > 0) this.#clock.stamp(count);
    return count > 0;
  }

  /** The flow comes last, so that its first packet finds a receive. */
  #attach(): void {
    const region = this.#region;
    const size = this.#size;
    try {
      const qp = region.pd.createQueuePair({
        type: "raw",
        port: this.#port,
        cq: this.#cq,
        sendDepth: 0,
        sendSegments: 0,
        receiveDepth: this.#slots,
      });
      this.#qp = qp;
      const list = qp.prepareReceiveList({
        count: this.#batch,
        local: { region, length: size },
      });
      this.#reposts = list;
      for (let first = 0; first < this.#slots; first += this.#batch) {
        const count = Math.min(this.#batch, this.#slots - first);
        for (let i = 0; i < count; i++) {
          list.setId(i, first + i);
          list.setLocal(i, (first + i) * size, size);
        }
        qp.postReceive(list, count);
      }
      qp.createFlow({ type: "sniffer" });
    } catch (error) {
      throw explain(error, this.#device, this.origin.name);
    }
  }

  /** On most cards one failed receive stops the queue pair, which then flushes every slot that it is given. */
  #replaceQueuePair(): void {
    this.#device.asyncEvents.check();
    if (this.#device.asyncEvents.failure !== undefined) throw this.#device.asyncEvents.failure;
    if (!this.#worked && this.#index === 0) {
      throw new RdmaError(
        `Cannot capture on ${this.origin.name}: the card stops the sniffer as soon as it starts. Look at "dmesg"`,
        { code: "WR_FLUSH_ERR", operation: "ibv_poll_cq" },
      );
    }
    this.#index = 0;
    this.#lengths[0] = END;
    this.#worked = false;
    this.#qp.close();
    while (this.#cq.poll() > 0);
    this.#attach();
  }
}
