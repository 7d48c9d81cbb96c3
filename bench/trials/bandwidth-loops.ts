// Full queues, as in perftest's ib_*_bw: top every queue pair up to its depth, poll once, and go round again.
import type { CompletionQueue, QueuePair, ReceiveRequest, SendList, SendRequest } from "../../mod.ts";
import type { Slots, Span } from "../slots.ts";
import { BUSY, checkLength, DONE, IDLE, type Loop, type Rig, type Step } from "./loop.ts";

/** One sending queue pair. Its completions have its index as their id. */
class Lane {
  posted = 0;
  completed = 0;
  /** Where its ring starts. */
  readonly #local: number = 0;
  /** How far apart the peer's slots are. An atomic stays on one word, and a send names none. */
  readonly #remoteStride: number = 0;
  readonly #qp: QueuePair;
  readonly #rig: Rig;
  readonly #single: SendRequest | undefined;
  readonly #list: SendList | undefined;
  #slot = 0;
  #unsignalled = 0;

  constructor(rig: Rig, index: number) {
    const { job, slots } = rig;
    const options = rig.request(index);
    const { opcode } = options;
    const outgoing = slots.outgoing(index, 0);
    const incoming = slots.incoming(index, 0);
    this.#rig = rig;
    this.#qp = rig.qps[index];
    this.#local = opcode === "send" || opcode === "write" ? outgoing : incoming;
    this.#remoteStride = opcode === "write" || opcode === "read" ? slots.stride : 0;
    if (job.list === 1) {
      this.#single = this.#qp.prepareSend({ ...options, id: index });
      return;
    }
    const list = this.#qp.prepareSendList({ ...options, count: job.list });
    this.#list = list;
    for (let i = 0; i < job.list; i++) {
      list.setId(i, index);
      list.setSignalled(i, (i + 1) % job.signalEvery === 0);
    }
  }

  /** Posts as many of the batch's `count` requests as there is room for. */
  topUp(count: number): void {
    const end = Math.min(count, this.completed + this.#rig.job.depth);
    const single = this.#single;
    const list = this.#list;
    if (single !== undefined) {
      while (this.posted < end) this.#postSingle(single, this.posted + 1 === count);
    } else if (list !== undefined) {
      while (this.posted + list.count <= end) this.#postList(list);
    }
  }

  #postSingle(request: SendRequest, last: boolean): void {
    const { job, slots } = this.#rig;
    const slot = this.#slot;
    this.#slot = (slot + 1) & slots.mask;
    request.setLocal(this.#local + slot * slots.stride, job.size);
    if (this.#remoteStride !== 0) request.setRemote(slot * this.#remoteStride);
    if (job.signalEvery > 1) {
      const signalled = ++this.#unsignalled === job.signalEvery || last;
      if (signalled) this.#unsignalled = 0;
      request.setSignalled(signalled);
    }
    this.#qp.postSend(request);
    this.posted++;
  }

  #postList(list: SendList): void {
    const { job: { size, list: length }, slots: { stride, mask } } = this.#rig;
    const local = this.#local;
    const remoteStride = this.#remoteStride;
    let slot = this.#slot;
    for (let i = 0; i < length; i++, slot = (slot + 1) & mask) {
      list.setLocal(i, local + slot * stride, size);
      if (remoteStride !== 0) list.setRemote(i, slot * remoteStride);
    }
    this.#slot = slot;
    this.#qp.postSend(list);
    this.posted += length;
  }
}

/** The client of every bandwidth test. */
export class Stream implements Loop {
  readonly #cq: CompletionQueue;
  readonly #lanes: Lane[];
  readonly #signalEvery: number = 0;
  #count = 0;
  #unfinished = 0;

  constructor(rig: Rig) {
    this.#cq = rig.cq;
    this.#lanes = rig.qps.map((_, index) => new Lane(rig, index));
    this.#signalEvery = rig.job.signalEvery;
  }

  begin({ count }: Span): void {
    this.#count = count;
    this.#unfinished = this.#lanes.length;
    for (const lane of this.#lanes) {
      lane.posted = lane.completed = 0;
      lane.topUp(count);
    }
  }

  step(): Step {
    const cq = this.#cq;
    const count = this.#count;
    const polled = cq.poll();
    if (polled === 0) return IDLE;
    for (let i = 0; i < polled; i++) {
      cq.check(i);
      const lane = this.#lanes[cq.id(i)];
      lane.completed += this.#signalEvery;
      if (lane.completed >= count) this.#unfinished--;
      else lane.topUp(count);
    }
    return this.#unfinished === 0 ? DONE : BUSY;
  }
}

/** The server of send-bw: it posts a receive for each one that is used up. */
export class Sink implements Loop {
  readonly #rig: Rig;
  readonly #cq: CompletionQueue;
  readonly #qps: QueuePair[];
  readonly #slots: Slots;
  readonly #length: number = 0;
  readonly #receives: ReceiveRequest[];
  /** For each queue pair, the number of the message that its next receive is for. */
  readonly #next: Int32Array;
  #missing = 0;
  #started = false;
  #stamps: Float64Array = new Float64Array(0);

  constructor(rig: Rig) {
    const { cq, qps, slots, region, receives: { count, length } } = rig;
    this.#rig = rig;
    this.#cq = cq;
    this.#qps = qps;
    this.#slots = slots;
    this.#length = length;
    this.#receives = qps.map((qp, id) => qp.prepareReceive({ local: { region, length }, id }));
    this.#next = new Int32Array(qps.length);
    for (let lane = 0; lane < qps.length; lane++) {
      for (let i = 0; i < count; i++) this.#post(lane);
    }
  }

  begin({ count }: Span, stamps: Float64Array): void {
    this.#missing = count * this.#qps.length;
    this.#started = false;
    this.#stamps = stamps;
  }

  step(): Step {
    const cq = this.#cq;
    const polled = cq.poll();
    if (polled === 0) return IDLE;
    if (!this.#started) this.#start();
    for (let i = 0; i < polled; i++) {
      cq.check(i);
      this.#post(cq.id(i));
    }
    if (this.#stamps.length > 0) this.#stamps[1] = performance.now();
    return (this.#missing -= polled) > 0 ? BUSY : DONE;
  }

  missing(): number {
    return Math.max(0, this.#missing);
  }

  #start(): void {
    this.#started = true;
    this.#cq.check(0);
    checkLength(this.#rig, 0);
    if (this.#stamps.length > 0) this.#stamps[0] = performance.now();
  }

  #post(lane: number): void {
    const receive = this.#receives[lane];
    receive.setLocal(this.#slots.incoming(lane, this.#next[lane]++), this.#length);
    this.#qps[lane].postReceive(receive);
  }
}
