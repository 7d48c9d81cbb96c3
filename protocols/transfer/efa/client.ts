// The client's end of a rail over EFA. Slices complete in any order, and a write only once the server has counted it.
import type { MemoryRegion, ReceiveRequest, RemoteRegion, SendList } from "../../../verbs/mod.ts";
import type { Limits, Span } from "../blocks.ts";
import { efaPosition } from "../cards.ts";
import { type Batch, DataQueue, type DataQueueListener, type Work } from "../data-queue.ts";
import * as format from "../format.ts";
import type { Way } from "../rail-connection.ts";
import { meetOverTcp } from "../tcp/dial.ts";
import { FIRST_RECEIVE, SrdEnd } from "./srd-end.ts";

const { BATCH_SLICES, PACKET_HEAD, SEND_DEPTH } = format;

/** A batch on its way. */
interface Flight<W> {
  batch: Batch<W>;
  /** One for each slice. The first is the batch's tag. */
  slots: number[];
  uncompleted: number;
  isCounted: boolean;
}

interface Prepared {
  local: MemoryRegion;
  remote: RemoteRegion;
  list: SendList;
}

class SrdQueue<W extends Work> extends DataQueue<W> {
  readonly #end: SrdEnd;
  readonly #receive: ReceiveRequest;
  /** Where writes travel as packets, this has the head of each slot's. */
  readonly #heads: MemoryRegion | undefined;
  readonly #free = Array.from({ length: SEND_DEPTH }, (_, slot) => slot);
  /** By tag. */
  readonly #flights = new Map<number, Flight<W>>();
  readonly #lists: Partial<Record<Work["opcode"], Prepared>> = {};
  /** The slots of the batch that was cut last. */
  #slots: number[] = [];
  #reaping = false;

  constructor(end: SrdEnd, listener: DataQueueListener<W>) {
    super(end.pd.device.name, listener);
    this.#end = end;
    this.#receive = end.qp.prepareReceive({ id: FIRST_RECEIVE });
    if (!end.writes) this.#heads = end.owned.use(end.pd.allocate(SEND_DEPTH * PACKET_HEAD));
  }

  /** Nothing says that destroying a queue pair stops the writes that EFA has begun. It does stop the server's copying. */
  override get canBeFenced(): boolean {
    return !this.#end.writes;
  }

  refusalOf({ local }: W): Error | undefined {
    const region = local.on(this.#end.pd);
    return region instanceof Error ? region : undefined;
  }

  protected cut(work: W, span: Span, remote: RemoteRegion, limits: Limits): number {
    const heads = work.opcode === "write" ? this.#heads : undefined;
    const list = this.#listFor(work, remote, heads);
    const free = this.#free;
    let length = 0;
    const count = heads === undefined ? work.blocks.cut(span, list, limits) : work.blocks.cut(span, {
      setLocal: (index, offset, bytes) => list.setSegment(index, 1, offset, length = bytes),
      setRemote(index, offset): void {
        const at = free[index] * PACKET_HEAD;
        heads.bytes.set(format.encodeBatch("write", remote.rkey, [offset, length]), at);
        list.setSegment(index, 0, at, PACKET_HEAD);
      },
    }, { ...limits, longest: format.PACKET_BYTES });
    this.#slots = free.splice(0, count);
    return count;
  }

  protected send(batch: Batch<W>): void {
    const { work: { opcode }, slices, bytes } = batch;
    const { qp } = this.#end;
    const { list } = this.#lists[opcode] as Prepared;
    const slots = this.#slots;
    const [tag] = slots;
    this.#flights.set(tag, { batch, slots, uncompleted: slices, isCounted: opcode === "read" });
    for (let i = 0; i < slices; i++) {
      list.setId(i, tag);
      if (opcode === "write") list.setImmediate(i, format.encodeTally(tag, bytes));
    }
    if (opcode === "write") qp.postReceive(this.#receive);
    qp.postSend(list, slices);
    if (!this.#reaping) this.#reap();
  }

  #listFor({ opcode, local: memory }: W, remote: RemoteRegion, heads: MemoryRegion | undefined): SendList {
    const { pd, qp, to } = this.#end;
    const local = memory.on(pd) as MemoryRegion;
    const known = this.#lists[opcode];
    if (known?.local === local && known.remote === remote) return known.list;
    const first = { region: local, length: 1 };
    const common = { to, count: BATCH_SLICES, immediate: opcode === "write" ? 0 : undefined };
    const list = heads !== undefined
      ? qp.prepareSendList({ ...common, opcode: "send", local: [{ region: heads, length: 1 }, first] })
      : known?.list ?? qp.prepareSendList({ ...common, opcode, local: first, remote });
    if (list === known?.list) {
      list.setLocalRegion(local);
      list.setRemoteRegion(remote);
    }
    this.#lists[opcode] = { local, remote, list };
    return list;
  }

  async #reap(): Promise<void> {
    const { cq } = this.#end;
    this.#reaping = true;
    try {
      while (this.posted.length > 0) {
        await cq.wait();
        const count = cq.poll();
        for (let i = 0; i < count; i++) {
          cq.check(i);
          const isCount = cq.id(i) === FIRST_RECEIVE;
          this.#advance(isCount ? cq.immediate(i) : cq.id(i), isCount);
        }
        this.listener.onRoom();
      }
    } catch (error) {
      this.listener.onFailure(error);
    }
    this.#reaping = false;
  }

  #advance(tag: number | undefined, isCount: boolean): void {
    const flight = this.#flights.get(tag as number);
    if (flight === undefined || (isCount && flight.isCounted)) {
      throw format.protocolError("counted a batch that nobody wrote");
    }
    if (isCount) flight.isCounted = true;
    else flight.uncompleted--;
    if (flight.uncompleted > 0 || !flight.isCounted) return;
    this.#flights.delete(flight.slots[0]);
    this.#free.push(...flight.slots);
    this.complete(flight.batch, performance.now());
  }
}

/** TCP proves nothing about the cards, which a security group may keep apart. So the server counts an empty batch. */
async function probe({ cq, qp, to }: SrdEnd, signal: AbortSignal | undefined): Promise<void> {
  qp.postReceive(qp.prepareReceive({ id: FIRST_RECEIVE }));
  qp.postSend(qp.prepareSend({ opcode: "send", immediate: format.encodeTally(0, 0), to }));
  for (let left = 2; left > 0;) {
    await cq.wait({ signal });
    for (let i = cq.poll() - 1; i >= 0; i--, left--) cq.check(i);
  }
}

/** The way through an EFA card: that of the route, or else `usual`. */
export function overEfa(usual: string): Way {
  return async (attempt) => {
    const { device = usual, signal } = attempt.target;
    const { localAddr, remoteAddr } = await meetOverTcp(
      attempt,
      attempt.greeting("efa", efaPosition(device)),
    );
    const end = attempt.opened.use(new SrdEnd(attempt.cards.domain(device)));
    end.meet(await attempt.ask("attach", end.address));
    await probe(end, signal);
    return {
      transport: "rdma",
      device,
      localAddr,
      remoteAddr,
      openQueue: (listener) => new SrdQueue(end, listener),
    };
  };
}
