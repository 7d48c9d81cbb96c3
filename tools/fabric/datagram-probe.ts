// Counts loss with unreliable datagrams, since a reliable connection resends what is lost and says nothing.
import { randomInt } from "node:crypto";
import type { GidOptions } from "../../verbs/device/device.ts";
import type { ProtectionDomain } from "../../verbs/memory/protection-domain.ts";
import type { MemoryRegion } from "../../verbs/memory/region.ts";
import { type RouteOptions, ROUTING_HEADER_LENGTH } from "../../verbs/queue-pair/address-handle.ts";
import type { QueuePair } from "../../verbs/queue-pair/queue-pair.ts";
import { complete } from "../../diagnostics/loopback.ts";
import type { ProbeAddress } from "./format.ts";

const SMALL = 64;
const MAX_MTU = 4096;

/** Few enough for any switch's or kernel's queue. Half are small and half are full. */
const BURST = 16;

export class DatagramProbe implements Disposable {
  readonly qp: QueuePair;
  readonly #region: MemoryRegion;
  readonly #count: number;
  readonly #route: GidOptions & RouteOptions;

  /** `count` datagrams of each size will go each way. */
  constructor(pd: ProtectionDomain, count: number, route: GidOptions & RouteOptions) {
    const { device } = pd;
    const { port, gidIndex } = route;
    const receiveDepth = Math.max(1, 2 * count);
    this.#count = count;
    this.#route = route;
    this.#region = pd.allocate(2 * MAX_MTU + ROUTING_HEADER_LENGTH);
    using stack = new DisposableStack();
    this.qp = pd.createQueuePair({
      type: "ud",
      cq: stack.use(device.createCompletionQueue({ depth: BURST })),
      receiveCq: stack.use(device.createCompletionQueue({ depth: receiveDepth })),
      sendDepth: BURST,
      receiveDepth,
      // A late datagram of an earlier pair may find the same queue pair number, but not the same key.
      queueKey: randomInt(1, 2 ** 31),
      port,
      gidIndex,
    });
    // Every datagram has a receive waiting, so a busy receiver loses none. Only lengths count, so they share a buffer.
    const receive = this.qp.prepareReceive({ local: { region: this.#region, offset: MAX_MTU } });
    for (let i = 0; i < receiveDepth; i++) this.qp.postReceive(receive);
    stack.move();
  }

  /** Sends all of them in bursts, with `pace` between two, and gives how many there were of each size. */
  async send(
    { reliable, datagram: qpNumber, queueKey }: NonNullable<ProbeAddress["queuePairs"]>,
    { pace, signal }: { pace(): Promise<void>; signal: AbortSignal },
  ): Promise<number> {
    const { qp } = this;
    const region = this.#region;
    const address = qp.pd.createAddressHandle({ gid: reliable.gid, lid: reliable.lid, ...this.#route });
    const requests = [SMALL, Math.min(qp.maxMessageLength, reliable.mtu)].map((length) =>
      qp.prepareSend({ opcode: "send", local: { region, length }, to: { address, qpNumber, queueKey } })
    );
    for (let left = 2 * this.#count; left > 0; left -= BURST) {
      const burst = Math.min(left, BURST);
      for (let i = 0; i < burst; i++) qp.postSend(requests[i % 2]);
      await complete(qp.cq, burst, signal);
      await pace();
    }
    return this.#count;
  }

  /** How many have arrived. */
  arrived(): { small: number; full: number } {
    const cq = this.qp.receiveCq;
    const counts = { small: 0, full: 0 };
    for (let polled = cq.poll(); polled > 0; polled = cq.poll()) {
      for (let i = 0; i < polled; i++) {
        cq.check(i);
        counts[cq.length(i) === ROUTING_HEADER_LENGTH + SMALL ? "small" : "full"]++;
      }
    }
    return { small: Math.min(counts.small, this.#count), full: Math.min(counts.full, this.#count) };
  }

  [Symbol.dispose](): void {
    this.qp.cq.close();
    this.qp.receiveCq.close();
  }
}
