// Both ends of a data connection over TCP. The server's program does what its card would: it checks and serves batches.
import { Buffer } from "node:buffer";
import { peerGone } from "../../../util/error.ts";
import { RemoteRegion } from "../../../verbs/mod.ts";
import type { HostBytes } from "../../kit/host-bytes.ts";
import type { TcpConnection } from "../../kit/tcp-connection.ts";
import type { Limits, Span } from "../blocks.ts";
import { type Batch, DataQueue, type DataQueueListener, type Work } from "../data-queue.ts";
import * as format from "../format.ts";
import type { Loans } from "../loans.ts";
import type { DataEnd } from "../server-rail.ts";
import { Slices, Stream } from "./stream.ts";

/** The answer to a batch of writes. */
const PLACED = Uint8Array.of(0);

export class TcpQueue<W extends Work> extends DataQueue<W> {
  readonly #connection: TcpConnection;
  readonly #stream: Stream;
  readonly #answer = new Uint8Array(PLACED.length);
  /** The batch that was cut last: its key, and the offset and length of each slice at either end. */
  #key = 0;
  #local: number[] = [];
  #remote: number[] = [];

  constructor(connection: TcpConnection, listener: DataQueueListener<W>) {
    super(`the TCP connection to ${connection.remoteAddr.hostname}`, listener);
    this.#connection = connection;
    this.#stream = new Stream(connection);
    this.#stream.start();
    connection.unref();
    connection.closed.then(({ error }) => listener.onFailure(error ?? peerGone()));
  }

  refusalOf({ local, opcode }: W): Error | undefined {
    const bytes = local.forProcessor(opcode === "read");
    return bytes instanceof Error ? bytes : undefined;
  }

  setLocal(_index: number, offset: number, length: number): void {
    this.#local.push(offset, length);
  }

  setRemote(index: number, offset: number): void {
    this.#remote.push(offset, this.#local[2 * index + 1]);
  }

  protected cut({ blocks }: W, span: Span, remote: RemoteRegion, limits: Limits): number {
    this.#key = remote.rkey;
    this.#local = [];
    this.#remote = [];
    return blocks.cut(span, this, limits);
  }

  protected send(batch: Batch<W>): void {
    const { opcode, local } = batch.work;
    const slices = new Slices(local.bytes as HostBytes, this.#local);
    const request = Slices.of(format.encodeBatch(opcode, this.#key, this.#remote));
    this.#stream.send(request, opcode === "write" ? slices : undefined);
    if (this.posted.length === 1) this.#connection.ref();
    this.#stream.expect(opcode === "read" ? slices : Slices.of(this.#answer), () => {
      this.complete(batch, performance.now());
      this.listener.onRoom();
      if (this.posted.length === 0) this.#connection.unref();
    });
  }
}

/** Serves a client's batches. One that a card would refuse fails the connection, as it does a queue pair. */
export function serveBatches(connection: TcpConnection, loans: Loans): DataEnd {
  const stream = new Stream(connection);
  const head = Buffer.alloc(format.BATCH_HEAD);

  function onHead(): void {
    const { opcode, key, count } = format.decodeBatchHead(head);
    const table = Buffer.allocUnsafe(count * format.SLICE_SIZE);
    if (stream.unsent > format.SEND_DEPTH) throw format.protocolError("has too many batches unanswered");
    stream.expect(Slices.of(table), () => {
      const memory = loans.reach(key, opcode);
      const slices = new Slices(memory, format.decodeSlices(table, memory.length));
      if (opcode === "read") stream.send(slices);
      else stream.expect(slices, () => stream.send(Slices.of(PLACED)));
      stream.expect(Slices.of(head), onHead);
    });
  }

  stream.expect(Slices.of(head), onHead);
  stream.start();
  return {
    keyFor(registration): RemoteRegion {
      const { length } = registration.requireBytes();
      return new RemoteRegion({ address: 0n, rkey: loans.unusedKey(), length });
    },
    closed: connection.closed,
    close: () => connection.close(),
  };
}
