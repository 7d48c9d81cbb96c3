// The server's end of a rail over EFA. The card serves reads. This counts the bytes of each batch of writes as they
// land, and then tells the client.
import { Buffer } from "node:buffer";
import type { CloseInfo } from "../../../connection/mod.ts";
import { toFailure } from "../../../util/error.ts";
import type { MemoryRegion, ProtectionDomain, RemoteRegion } from "../../../verbs/mod.ts";
import * as format from "../format.ts";
import type { Loans } from "../loans.ts";
import type { Registration } from "../registration.ts";
import type { DataEnd } from "../server-rail.ts";
import { FIRST_RECEIVE, SrdEnd } from "./srd-end.ts";

const { PACKET_HEAD, SEND_DEPTH } = format;
const PACKET = PACKET_HEAD + format.PACKET_BYTES;
/** The client's card sends a packet again until one of these is free. */
const PACKET_BUFFERS = 32;

export class SrdTarget implements DataEnd {
  readonly address: format.SrdAddress;
  readonly closed: Promise<CloseInfo>;
  readonly #end: SrdEnd;
  readonly #loans: Loans;
  readonly #buffers: MemoryRegion | undefined;

  constructor(pd: ProtectionDomain, client: format.SrdAddress, loans: Loans) {
    using opened = new DisposableStack();
    const end = this.#end = opened.use(new SrdEnd(pd));
    end.meet(client);
    this.address = end.address;
    this.#loans = loans;
    if (!end.writes) this.#buffers = end.owned.use(pd.allocate(PACKET_BUFFERS * PACKET));
    opened.move();
    this.closed = this.#count().catch((error) => ({ error: toFailure(error) }));
  }

  keyFor(registration: Registration): RemoteRegion {
    if (!this.#end.writes && registration.takesWrites && registration.bytes === undefined) {
      const message =
        "Only a card can write to foreign memory, and on EFA that needs rdma-core 46 at both ends";
      throw format.transferError("EOPNOTSUPP", message);
    }
    return registration.keyOn(this.#end.pd);
  }

  close(): void {
    this.#end[Symbol.dispose]();
  }

  async #count(): Promise<never> {
    const { cq, qp, to } = this.#end;
    const region = this.#buffers;
    const receive = qp.prepareReceive({ local: region && { region, length: PACKET } });
    const answer = qp.prepareSend({ opcode: "send", immediate: 0, to });
    /** The bytes that have landed, by tag. */
    const landed = new Uint32Array(SEND_DEPTH);

    function expect(buffer: number): void {
      receive.id = FIRST_RECEIVE + buffer;
      if (region !== undefined) receive.setLocal(buffer * PACKET, PACKET);
      qp.postReceive(receive);
    }

    for (let buffer = 0; buffer < (region === undefined ? SEND_DEPTH : PACKET_BUFFERS); buffer++) {
      expect(buffer);
    }
    while (true) {
      await cq.wait();
      for (let i = cq.poll() - 1; i >= 0; i--) {
        cq.check(i);
        const buffer = cq.id(i) - FIRST_RECEIVE;
        if (buffer < 0) continue;
        const { tag, bytes } = format.decodeTally(cq.immediate(i) ?? 0);
        landed[tag] += this.#place(buffer, cq.length(i));
        expect(buffer);
        if (landed[tag] > bytes) throw format.protocolError("wrote more than it announced");
        if (landed[tag] < bytes) continue;
        landed[tag] = 0;
        answer.setImmediate(tag);
        qp.postSend(answer);
      }
    }
  }

  /** Returns the bytes that are now in the published memory. The card has placed those of a write. */
  #place(buffer: number, length: number): number {
    if (this.#buffers === undefined || length === 0) return length;
    const { bytes } = this.#buffers;
    const packet = Buffer.from(bytes.buffer, bytes.byteOffset + buffer * PACKET, PACKET);
    const memory = this.#loans.reach(format.decodeBatchHead(packet).key, "write");
    const [offset, size] = format.decodeSlices(
      packet.subarray(format.BATCH_HEAD, PACKET_HEAD),
      memory.length,
    );
    if (PACKET_HEAD + size !== length) {
      throw format.protocolError("sent a packet of another length than it says");
    }
    memory.view(offset, size).set(packet.subarray(PACKET_HEAD, length));
    return size;
  }
}
