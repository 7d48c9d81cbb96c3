// One end of a pair. It measures with RDMA writes, in which the other end's program has no part.
import type { IpAddress } from "../../cm/address.ts";
import { connect, Connection, listen } from "../../connection/mod.ts";
import { onAbort, unlessAborted } from "../../util/abort.ts";
import type { Device } from "../../verbs/device/device.ts";
import type { MemoryRegion } from "../../verbs/memory/region.ts";
import { RemoteRegion } from "../../verbs/memory/remote-region.ts";
import type { QueuePair } from "../../verbs/queue-pair/queue-pair.ts";
import { BLOCK, compare, fill } from "../../diagnostics/loopback.ts";
import { DatagramProbe } from "./datagram-probe.ts";
import type { Message, ProbeAddress } from "./format.ts";
import { quantile, UNMEASURED } from "./links.ts";

/** Where a probe sends from. */
export interface Origin {
  device: Device;
  port: number;
  /** The card's IP address, which only iWARP needs. */
  hostname?: string;
  gidIndex?: number;
  tos?: number;
}

const WRITE_SIZE = 256 * 1024;
const MIN_PINGS = 20;
const MAX_PINGS = 100;
const SEND_DEPTH = 64;
const QUEUES = { receives: { count: 0 }, sendDepth: SEND_DEPTH };

/** After this many milliseconds datagrams go out unpaced, since each lost packet holds the pacing up. */
const PACING_LIMIT = 2000;

/** The region holds the bytes to write, room for the peer's, and room to read some back. */
const TARGET = WRITE_SIZE;
const ECHO = 2 * WRITE_SIZE;

const pattern = new Uint8Array(WRITE_SIZE);

async function time(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return Math.max(1e-4, performance.now() - start);
}

/** Its queue pairs and memory last for one pair, so no key or packet of one peer is good with the next. */
export class Probe implements Disposable {
  readonly address: ProbeAddress;
  readonly #origin: Origin;
  readonly #duration: number;
  readonly #region: MemoryRegion;
  readonly #stack: DisposableStack;
  /** iWARP has no datagrams, and cannot be connected by hand. InfiniBand without IP can be in no other way. */
  readonly #byHand: { qp: QueuePair; datagrams: DatagramProbe } | undefined;
  readonly #accepted: Promise<Connection> | undefined;
  #peer: { connection: Connection; address: ProbeAddress } | undefined;

  constructor(origin: Origin, { count, duration, listen: listens }: Message<"open">) {
    const { device, port, hostname, gidIndex, tos } = origin;
    this.#origin = origin;
    this.#duration = duration;
    using stack = new DisposableStack();
    const pd = stack.use(device.createProtectionDomain());
    this.#region = pd.allocate(ECHO + BLOCK, { remoteRead: true, remoteWrite: true, readTarget: true });
    if (pattern[0] === 0) fill(pattern);
    this.#region.bytes.set(pattern);
    this.address = {
      region: this.#region.remote.slice(TARGET, WRITE_SIZE).toJSON(),
      queuePairs: null,
      listener: null,
    };
    if (device.transport !== "iwarp") {
      const cq = stack.use(device.createCompletionQueue({ depth: 2 * SEND_DEPTH }));
      const qp = pd.createQueuePair({ cq, sendDepth: SEND_DEPTH, receiveDepth: 1, port, gidIndex });
      const datagrams = stack.use(new DatagramProbe(pd, count, { port, gidIndex, tos }));
      const { qpNumber: datagram, queueKey } = datagrams.qp;
      this.#byHand = { qp, datagrams };
      this.address.queuePairs = { reliable: qp.endpoint, datagram, queueKey };
    } else if (hostname === undefined) {
      throw new Error(
        `iWARP connects only by IP address, and ${device.name} has none that is not link-local`,
      );
    } else if (listens) {
      const listener = stack.use(listen({ hostname, port: 0, pd, tos, ...QUEUES }));
      const { signal } = stack.adopt(new AbortController(), (closing) => closing.abort());
      this.#accepted = listener.next({ signal }).then((request) => request!.accept({ signal }));
      this.#accepted.catch(() => {});
      stack.defer(() => void this.#accepted?.then((connection) => connection.close(), () => {}));
      this.address.listener = { hostname, port: (listener.addr as IpAddress).port };
    }
    this.#stack = stack.move();
  }

  async connect(address: ProbeAddress, signal: AbortSignal): Promise<void> {
    this.#peer = { connection: this.#stack.use(await this.#reach(address, signal)), address };
  }

  /** Measures the way to the peer. What it has found before a failure still counts. */
  async measure(signal: AbortSignal): Promise<Message<"measured">> {
    if (this.#peer === undefined) throw new Error("Rank 0 asked for a measurement before connecting");
    const { connection, address } = this.#peer;
    const remote = RemoteRegion.fromJSON(address.region);
    const result: Message<"measured"> = { type: "measured", ...UNMEASURED };
    async function attempt(work: () => Promise<unknown>): Promise<void> {
      await work().catch((error: Error) => result.error ??= (signal.reason ?? error).message);
    }
    const write = (length: number): Promise<void> => connection.writeAt(this.#region, 0, length, remote, 0);
    // Closing ends every wait, at less cost to the times than a signal on each request.
    this.#stack.defer(onAbort(signal, () => connection.close()));

    await attempt(async () => {
      result.latency = await this.#latency(() => write(8));
    });
    await attempt(async () => {
      if (this.#byHand === undefined || address.queuePairs === null) return;
      // A write is answered once the datagrams before it are through, so none is lost to a queue that we filled.
      const until = performance.now() + PACING_LIMIT;
      const pace = async (): Promise<void> => {
        if (connection.isOpen && performance.now() < until) await attempt(() => write(8));
      };
      result.sent = await this.#byHand.datagrams.send(address.queuePairs, { pace, signal });
    });
    await attempt(async () => {
      const figures = await this.#bandwidth(() => write(WRITE_SIZE));
      await connection.readAt(this.#region, ECHO, BLOCK, remote, WRITE_SIZE - BLOCK);
      compare("write", pattern.subarray(-BLOCK), this.#region.view(ECHO, BLOCK));
      Object.assign(result, figures);
    });
    return result;
  }

  /** The peer's datagrams that have arrived. */
  arrived(): { small: number; full: number } {
    return this.#byHand?.datagrams.arrived() ?? { small: 0, full: 0 };
  }

  [Symbol.dispose](): void {
    this.#stack.dispose();
  }

  #reach({ queuePairs, listener }: ProbeAddress, signal: AbortSignal): Promise<Connection> | Connection {
    const { hostname: localAddress, tos } = this.#origin;
    const accepted = this.#accepted;
    if (accepted !== undefined) return unlessAborted(signal, () => accepted);
    if (this.#byHand !== undefined && queuePairs !== null) {
      this.#byHand.qp.connect(queuePairs.reliable, { tos });
      return Connection.from(this.#byHand.qp, QUEUES);
    }
    if (this.#byHand !== undefined || listener === null) {
      throw new Error("Only one of the two cards is iWARP");
    }
    return connect({ ...listener, localAddress, pd: this.#region.pd, tos, signal, ...QUEUES });
  }

  /** The quickest round trip. Whatever else the machine does can only add to one. */
  async #latency(ping: () => Promise<void>): Promise<number> {
    const until = performance.now() + this.#duration;
    let best = Infinity;
    for (let i = 0; i < MAX_PINGS && (i < MIN_PINGS || performance.now() < until); i++) {
      best = Math.min(best, await time(ping));
    }
    return 1000 * best;
  }

  /** The rate of the best batch of writes. A batch is long enough to fill the pipe, and short enough to miss noise. */
  async #bandwidth(write: () => Promise<void>): Promise<{ bandwidth: number; steadiness: number }> {
    const until = performance.now() + this.#duration;
    const enough = Math.min(this.#duration / 20, 20);
    let writes = 1;
    let times: number[] = [];
    while (times.length < 3 || performance.now() < until) {
      const elapsed = await time(() => Promise.all(Array.from({ length: writes }, write)));
      if (elapsed < enough / 2 && performance.now() < until) {
        writes *= 2;
        times = [];
      } else times.push(elapsed);
    }
    const [best] = times.sort((a, b) => a - b);
    return {
      bandwidth: writes * WRITE_SIZE / 2 ** 20 / (best / 1000),
      steadiness: best / quantile(times, 0.5),
    };
  }
}
