// One operation at a time, as in perftest's ib_*_lat: every request is signalled, and its completion is polled
// before the next is posted. The clock is read after each post, while the message is on its way.
import type { CompletionQueue, QueuePair, ReceiveRequest, SendRequest } from "../../mod.ts";
import type { Role, Slots, Span } from "../slots.ts";
import { BUSY, checkLength, DONE, IDLE, type Loop, type Rig, type Step } from "./loop.ts";

const SEND = 0;
const RECEIVE = 1;
const NO_STAMPS: Float64Array = new Float64Array(0);

/** What the three latency loops share: posting message after message from the ring of slots. */
class Sender {
  readonly cq: CompletionQueue;
  readonly qp: QueuePair;
  readonly slots: Slots;
  readonly request: SendRequest;
  readonly size: number = 0;
  stamps = NO_STAMPS;
  /** The number of the batch's first message. */
  first = 0;
  count = 0;
  posted = 0;
  completed = 0;

  constructor(rig: Rig) {
    this.cq = rig.cq;
    this.qp = rig.qps[0];
    this.slots = rig.slots;
    this.size = rig.job.size;
    this.request = this.qp.prepareSend({ ...rig.request(0), id: SEND });
  }

  begin({ first, count }: Span, stamps: Float64Array): void {
    this.stamps = stamps;
    this.first = first;
    this.count = count;
    this.posted = this.completed = 0;
  }

  post(): Step {
    this.qp.postSend(this.request);
    if (this.posted < this.stamps.length) this.stamps[this.posted] = performance.now();
    this.posted++;
    return BUSY;
  }

  reap(): Step {
    if (this.cq.poll() === 0) return IDLE;
    this.cq.check(0);
    this.completed++;
    return BUSY;
  }
}

/** read-lat and atomic-lat: the client asks, and the server's card answers. */
export class Fetch extends Sender implements Loop {
  readonly #moves: boolean;

  constructor(rig: Rig) {
    super(rig);
    this.#moves = rig.request(0).opcode === "read";
  }

  step(): Step {
    if (this.completed < this.posted && this.reap() === IDLE) return IDLE;
    if (this.posted === this.count) return DONE;
    const { slots, request } = this;
    const message = this.first + this.posted;
    if (slots.mask !== 0) {
      request.setLocal(slots.incoming(0, message), this.size);
      if (this.#moves) request.setRemote(slots.within(message));
    }
    return this.post();
  }
}

/** send-lat: each end answers a message with a message. */
export class SendPingPong extends Sender implements Loop {
  readonly #rig: Rig;
  readonly #receive: ReceiveRequest;
  /** The messages that this end sends before it has received as many. */
  readonly #lead: number = 0;
  /** The number of the message that the next receive is for. */
  #next = 0;
  #received = 0;
  #reposted = 0;

  constructor(rig: Rig, role: Role) {
    super(rig);
    const { count, length } = rig.receives;
    this.#rig = rig;
    this.#receive = this.qp.prepareReceive({ local: { region: rig.region, length }, id: RECEIVE });
    this.#lead = role === "client" ? 1 : 0;
    while (this.#next < count) this.#postReceive();
  }

  override begin(span: Span, stamps: Float64Array): void {
    super.begin(span, stamps);
    this.#received = this.#reposted = 0;
  }

  step(): Step {
    const { cq } = this;
    const polled = cq.poll();
    for (let i = 0; i < polled; i++) {
      cq.check(i);
      if (cq.id(i) === SEND) this.completed++;
      else if (this.#received++ === 0) checkLength(this.#rig, i);
    }
    const { posted, count } = this;
    const received = this.#received;
    if (posted === this.completed && posted < received + this.#lead && posted < count) {
      if (this.slots.mask !== 0) {
        this.request.setLocal(this.slots.outgoing(0, this.first + posted), this.size);
      }
      this.post();
    } else if (polled === 0) return IDLE;
    for (; this.#reposted < received; this.#reposted++) this.#postReceive();
    return this.completed === count && received === count ? DONE : BUSY;
  }

  #postReceive(): void {
    this.#receive.setLocal(this.slots.incoming(0, this.#next++), this.#rig.receives.length);
    this.qp.postReceive(this.#receive);
  }
}

/** write-lat: each end watches the last byte of its slot, and answers a write with a write. */
export class WritePingPong extends Sender implements Loop {
  readonly #bytes: Uint8Array;
  readonly #lead: number = 0;
  /**
   * Marks repeat after so many messages. With 255 a mark is never 0, which fresh memory holds, and never what the
   * slot held before, since a ring's length is a power of two. perftest has one slot, and counts through 0.
   */
  readonly #period: number = 0;
  #received = 0;
  /** The byte to watch, and the value that it will get. */
  #watched = 0;
  #mark = 0;

  constructor(rig: Rig, role: Role) {
    super(rig);
    this.#bytes = rig.region.bytes;
    this.#lead = role === (rig.stock ? "server" : "client") ? 1 : 0;
    this.#period = rig.stock ? 256 : 255;
  }

  override begin(span: Span, stamps: Float64Array): void {
    super.begin(span, stamps);
    this.#received = 0;
    this.#watch();
  }

  step(): Step {
    if (this.completed < this.posted) return this.reap();
    const { posted, count, slots, size } = this;
    if (this.#received + this.#lead <= posted || posted === count) {
      if (this.#received === count) return DONE;
      // Bun hoists a plain load out of the loop, and would never see the card's store.
      if (Atomics.load(this.#bytes, this.#watched) !== this.#mark) return IDLE;
      this.#received++;
      this.#watch();
      if (posted === count) return DONE;
    }
    const message = this.first + posted;
    const at = slots.outgoing(0, message);
    this.#bytes[at + size - 1] = this.#markOf(message);
    if (slots.mask !== 0) {
      this.request.setLocal(at, size);
      this.request.setRemote(slots.within(message));
    }
    return this.post();
  }

  #watch(): void {
    const message = this.first + this.#received;
    this.#watched = this.slots.incoming(0, message) + this.size - 1;
    this.#mark = this.#markOf(message);
  }

  #markOf(message: number): number {
    return (message % this.#period + 1) & 0xff;
  }
}
