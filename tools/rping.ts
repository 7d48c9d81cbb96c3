// The protocol of rdma-core's rping. In one round the client names a source buffer, which the server reads, and then
// a sink buffer, to which the server writes the text back. The server answers each step with a message.

import type { Connection, ConnectionOptions } from "../connection/mod.ts";
import { RdmaError } from "../util/error.ts";
import { type MemoryRegion, RemoteRegion, type WaitOptions } from "../verbs/mod.ts";

export const RPING_PORT = 7174;
/** The sizes that rping takes. The least holds the text's heading. */
export const MIN_SIZE = 23;
export const MAX_SIZE = 65535;

/** Address, key and length, big-endian. Every message has this length. */
const DESCRIPTOR_LENGTH = 16;
const FIRST_CHARACTER = 65;
const CHARACTERS = 58;

/** One request is under way at a time, so the queues are small. */
export const RPING_QUEUES: ConnectionOptions = {
  receives: { count: 4, size: 64 },
  sendDepth: 8,
  copyPoolSize: 1024,
  readDepth: 1,
};

function violation(message: string): RdmaError {
  return new RdmaError(message, { code: "EPROTO", operation: "ping" });
}

export function encodeDescriptor({ address, rkey, length }: RemoteRegion): Uint8Array {
  const view = new DataView(new ArrayBuffer(DESCRIPTOR_LENGTH));
  view.setBigUint64(0, address);
  view.setUint32(8, rkey);
  view.setUint32(12, length);
  return new Uint8Array(view.buffer);
}

export function decodeDescriptor(bytes: Uint8Array): RemoteRegion {
  if (bytes.length !== DESCRIPTOR_LENGTH) {
    throw violation(`The peer is no ping client: it sent ${bytes.length} bytes, not ${DESCRIPTOR_LENGTH}`);
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const address = view.getBigUint64(0);
  const length = view.getUint32(12);
  if (length < 1 || length > MAX_SIZE || address + BigInt(length) >= 2n ** 64n) {
    throw violation(
      `The peer named ${length} bytes at 0x${address.toString(16)}. A ping has 1 to ${MAX_SIZE}`,
    );
  }
  return new RemoteRegion({ address, rkey: view.getUint32(8), length });
}

/** Fills `bytes` with the text of a round. Its only zero is the last byte. */
export function fillText(bytes: Uint8Array, round: number): void {
  const { written } = new TextEncoder().encodeInto(`rdma-ping-${round}: `, bytes);
  for (let i = written; i < bytes.length; i++) {
    bytes[i] = FIRST_CHARACTER + (round + i - written) % CHARACTERS;
  }
  bytes[bytes.length - 1] = 0;
}

/** The client's end. Its buffers close with the connection. */
export class PingClient {
  readonly #connection: Connection;
  readonly #source: MemoryRegion;
  readonly #sink: MemoryRegion;

  constructor(connection: Connection, size: number) {
    this.#connection = connection;
    this.#source = connection.pd.allocate(size, { remoteRead: true });
    this.#sink = connection.pd.allocate(size, { remoteWrite: true });
  }

  /** Runs one round and gives its milliseconds. It throws if the text came back changed. */
  async ping(round: number, options: WaitOptions = {}): Promise<number> {
    const sent = this.#source.bytes;
    const returned = this.#sink.bytes;
    fillText(sent, round);
    returned.fill(0xff);
    const start = performance.now();
    await this.#offer(this.#source, options);
    await this.#offer(this.#sink, options);
    const time = performance.now() - start;
    const wrong = sent.findIndex((byte, i) => byte !== returned[i]);
    if (wrong < 0) return time;
    throw new RdmaError(
      `Ping ${round} came back changed: byte ${wrong} is ${returned[wrong]}, not ${sent[wrong]}`,
      { code: "EBADMSG", operation: "ping" },
    );
  }

  async #offer(region: MemoryRegion, options: WaitOptions): Promise<void> {
    await this.#connection.send(encodeDescriptor(region.remote), options);
    using answer = await this.#connection.receive(options);
    if (answer === null) {
      const message = "The server closed the connection. If it is rping, its -S must be at least our --size";
      throw new RdmaError(message, { code: "ECONNRESET", operation: "ping" });
    }
    if (answer.length !== DESCRIPTOR_LENGTH) {
      throw violation(`The peer is no ping server: it sent ${answer.length} bytes, not ${DESCRIPTOR_LENGTH}`);
    }
  }
}

async function nextDescriptor(connection: Connection, options: WaitOptions): Promise<RemoteRegion | null> {
  using message = await connection.receive(options);
  return message && decodeDescriptor(message.bytes);
}

/** Answers one client until it leaves, and gives the number of its rounds. */
export async function answerPings(connection: Connection, options: WaitOptions = {}): Promise<number> {
  const { bytes } = connection.pd.allocate(MAX_SIZE, { readTarget: true });
  const done = new Uint8Array(DESCRIPTOR_LENGTH);
  let rounds = 0;
  try {
    while (true) {
      const source = await nextDescriptor(connection, options);
      if (source === null) break;
      const text = bytes.subarray(0, source.length);
      await connection.read(text, source, options);
      await connection.send(done, options);
      const sink = await nextDescriptor(connection, options);
      if (sink === null) break;
      const length = Math.min(text.indexOf(0) + 1 || text.length, sink.length);
      await connection.write(text.subarray(0, length), sink, options);
      rounds++;
      await connection.send(done, options);
    }
  } catch (error) {
    // A client may leave at any point.
    if (!(error instanceof RdmaError && error.code === "ECONNRESET")) throw error;
  }
  return rounds;
}
