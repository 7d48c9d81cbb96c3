// What the two ends of a rail over EFA have in common: an SRD queue pair that knows one other.
import type { CompletionQueue, Destination, ProtectionDomain, QueuePair } from "../../../verbs/mod.ts";
import { SEND_DEPTH, type SrdAddress } from "../format.ts";

/** The id of every receive is at least this, and that of every other request is less. */
export const FIRST_RECEIVE = SEND_DEPTH;

export class SrdEnd implements Disposable {
  readonly pd: ProtectionDomain;
  readonly cq: CompletionQueue;
  readonly qp: QueuePair;
  declare to: Destination;
  /** Whether both ends can write. If not, a write travels as packets that the server copies. */
  declare writes: boolean;
  /** It closes after the queue pair. */
  readonly owned: DisposableStack = new DisposableStack();

  constructor(pd: ProtectionDomain) {
    this.pd = pd;
    this.cq = this.owned.use(pd.device.createCompletionQueue({ depth: 4 * SEND_DEPTH }));
    try {
      const depths = { sendDepth: SEND_DEPTH, receiveDepth: SEND_DEPTH, sendSegments: 2 };
      this.qp = pd.createQueuePair({ type: "srd", cq: this.cq, ...depths });
    } catch (error) {
      this.owned.dispose();
      throw error;
    }
  }

  get address(): SrdAddress {
    const { gid, qpNumber } = this.qp.endpoint;
    return { gid, qpNumber, queueKey: this.qp.queueKey, writes: this.pd.device.capabilities.writes };
  }

  /** The server needs the handle too, since a card answers only those that it has one for. */
  meet({ gid, qpNumber, queueKey, writes }: SrdAddress): void {
    this.to = { address: this.owned.use(this.pd.createAddressHandle({ gid })), qpNumber, queueKey };
    this.writes = writes && this.pd.device.capabilities.writes;
  }

  [Symbol.dispose](): void {
    this.qp.close();
    this.owned.dispose();
  }
}
