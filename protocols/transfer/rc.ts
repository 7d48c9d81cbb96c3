// The client's end of a rail over two RC connections. Each batch is one prepared list with one completion.
import type { IpAddress } from "../../cm/mod.ts";
import { connect } from "../../connection/mod.ts";
import { RdmaError } from "../../util/error.ts";
import type { MemoryRegion, QueuePair, RemoteRegion, SendList, SendRequest } from "../../verbs/mod.ts";
import { CHALLENGE_SIZE } from "../kit/secret.ts";
import type { Limits, Span } from "./blocks.ts";
import { CONTROL_QUEUES } from "./control.ts";
import { type Batch, DataQueue, type DataQueueListener, type Work } from "./data-queue.ts";
import { BATCH_SLICES, decodeAnswer, SEND_DEPTH } from "./format.ts";
import { type Attempt, type DataPath, serverRefuses } from "./rail-connection.ts";

interface Prepared {
  local: MemoryRegion;
  remote: RemoteRegion;
  list: SendList;
}

class RcQueue<W extends Work> extends DataQueue<W> {
  readonly #qp: QueuePair;
  readonly #lists: Partial<Record<Work["opcode"], Prepared>> = {};
  readonly #readBehindWrite: boolean;
  /**
   * Where a write completes before its bytes are in memory, a notice through another queue pair could overtake them. So
   * a read of the last byte follows each batch, and lands here.
   */
  readonly #scratch: MemoryRegion | undefined;
  #readBack: SendRequest | undefined;
  #readBackOf: RemoteRegion | undefined;
  #reaping = false;

  constructor(qp: QueuePair, listener: DataQueueListener<W>) {
    const { name, capabilities, limits } = qp.pd.device;
    // Any slot may hold a read, of which some cards take fewer.
    super(name, listener, Math.min(SEND_DEPTH, limits.postedReads));
    this.#qp = qp;
    this.#readBehindWrite = capabilities.readBehindWrite;
    if (!capabilities.writesPlacedAtCompletion) this.#scratch = qp.pd.allocate(1, { readTarget: true });
  }

  override hasRoom(opcode: Work["opcode"]): boolean {
    return super.hasRoom(opcode) && (this.#readBehindWrite || opcode === "write" || this.writes === 0);
  }

  refusalOf({ local }: W): Error | undefined {
    const region = local.on(this.#qp.pd);
    return region instanceof Error ? region : undefined;
  }

  override close(): Batch<W>[] {
    this.#scratch?.close();
    return super.close();
  }

  protected cut(work: W, span: Span, remote: RemoteRegion, limits: Limits): number {
    const list = this.#listFor(work.opcode, work.local.on(this.#qp.pd) as MemoryRegion, remote);
    return work.blocks.cut(span, list, limits);
  }

  protected send({ work, slices }: Batch<W>): void {
    const { list, remote } = this.#lists[work.opcode] as Prepared;
    this.#qp.postSend(list, slices === BATCH_SLICES ? undefined : slices);
    if (work.opcode === "write" && this.#scratch) this.#postReadBack(remote, work.blocks.remoteEnd - 1);
    if (!this.#reaping) this.#reap();
  }

  #listFor(opcode: Work["opcode"], local: MemoryRegion, remote: RemoteRegion): SendList {
    const prepared = this.#lists[opcode] ??= {
      local,
      remote,
      list: this.#qp.prepareSendList({
        opcode,
        count: BATCH_SLICES,
        local: { region: local, length: 1 },
        remote,
        signalled: opcode === "read" || this.#scratch === undefined ? "last" : false,
      }),
    };
    if (prepared.local !== local) prepared.list.setLocalRegion(local);
    prepared.local = local;
    if (prepared.remote !== remote) prepared.list.setRemoteRegion(remote);
    prepared.remote = remote;
    return prepared.list;
  }

  #postReadBack(remote: RemoteRegion, offset: number): void {
    const request = this.#readBack ??= this.#qp.prepareSend({ opcode: "read", local: this.#scratch, remote });
    if (remote !== this.#readBackOf) request.setRemoteRegion(remote);
    this.#readBackOf = remote;
    request.setRemote(offset);
    this.#qp.postSend(request);
  }

  async #reap(): Promise<void> {
    const { cq } = this.#qp;
    const { posted } = this;
    this.#reaping = true;
    try {
      while (posted.length > 0) {
        await cq.wait();
        const count = cq.poll();
        const now = performance.now();
        for (let i = 0; i < count; i++) {
          cq.check(i);
          this.complete(posted[0], now);
        }
        this.listener.onRoom();
      }
    } catch (error) {
      this.listener.onFailure(error);
    }
    this.#reaping = false;
  }
}

/** Puts the server's reason in place of a bare rejection. */
function explain(error: unknown): never {
  if (!(error instanceof RdmaError) || !error.privateData?.some((byte) => byte !== 0)) throw error;
  const answer = decodeAnswer("fence", error.privateData);
  throw "code" in answer ? serverRefuses(answer, error) : error;
}

function withScope({ hostname, scopeId }: IpAddress): string {
  return scopeId ? `${hostname}%${scopeId}` : hostname;
}

export async function openRc(attempt: Attempt): Promise<DataPath> {
  const { target, opened } = attempt;
  const control = opened.use(
    await connect({ ...target, ...CONTROL_QUEUES, privateData: attempt.greeting("control") }).catch(explain),
  );
  await attempt.proof.exchange(control, control.privateData.subarray(0, CHALLENGE_SIZE), target.signal);
  await attempt.sayHello(control);
  const device = control.pd.device.name;
  const data = opened.use(
    await connect({
      ...target,
      hostname: withScope(control.remoteAddr as IpAddress),
      localAddress: withScope(control.localAddr as IpAddress),
      pd: attempt.cards.domain(device),
      receives: { count: 0 },
      sendDepth: SEND_DEPTH,
      ownQueue: true,
      keepAlive: false,
      privateData: attempt.greeting("data"),
    }).catch(explain),
  );
  const { localAddr, remoteAddr } = data as { localAddr: IpAddress; remoteAddr: IpAddress };
  const openQueue: DataPath["openQueue"] = (listener) => new RcQueue(data.detach(), listener);
  return { transport: "rdma", device, localAddr, remoteAddr, openQueue };
}
