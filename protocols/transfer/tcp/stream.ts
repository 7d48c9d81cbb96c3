// Moves slices of memory into and out of a TCP connection. It knows no format.
import { Buffer } from "node:buffer";
import { Fifo } from "../../../util/fifo.ts";
import type { HostBytes } from "../../kit/host-bytes.ts";
import type { TcpConnection } from "../../kit/tcp-connection.ts";
import { protocolError } from "../format.ts";

/** Shorter slices are gathered, since a write costs more than copying them does. */
const LONG = 2 ** 15;
const GATHERED = 2 ** 17;

/** Memory that may be gone at any time. Its `view` then throws, which fails the connection. */
export type Reachable = Pick<HostBytes, "view"> & Partial<Pick<HostBytes, "countBorrower">>;

/** Slices of one memory, which are used up from the front. None is empty. */
export class Slices {
  readonly memory: Reachable;
  readonly #numbers: number[];
  #at = 0;

  /** `numbers` has the offset and the length of each. */
  constructor(memory: Reachable, numbers: number[]) {
    this.memory = memory;
    this.#numbers = numbers;
  }

  static of(bytes: Uint8Array): Slices {
    const view = (offset: number, length: number): Uint8Array =>
      length === bytes.length ? bytes : bytes.subarray(offset, offset + length);
    return new Slices({ view }, [0, bytes.length]);
  }

  /** What is left of the first slice, or 0 at the end. */
  get next(): number {
    return this.#at < this.#numbers.length ? this.#numbers[this.#at + 1] : 0;
  }

  take(length: number): Uint8Array {
    const numbers = this.#numbers;
    const view = this.memory.view(numbers[this.#at], length);
    numbers[this.#at] += length;
    if ((numbers[this.#at + 1] -= length) === 0) this.#at += 2;
    return view;
  }
}

export class Stream {
  readonly #connection: TcpConnection;
  readonly #expected = new Fifo<{ slices: Slices; then(): void }>();
  readonly #unsent = new Fifo<Slices>();
  #gathered: Uint8Array | undefined;
  /** The socket gets one piece at a time, so that memory which is taken away meanwhile is not sent. */
  #isWriting = false;
  #borrowed: Reachable | undefined;

  /** It takes the connection's bytes from `start` on. */
  constructor(connection: TcpConnection) {
    this.#connection = connection;
    connection.closed.then(this.#onWritten);
  }

  /** How many calls of `send` the socket has yet to take whole. */
  get unsent(): number {
    return this.#unsent.length;
  }

  start(): void {
    this.#connection.stream((chunk) => this.#take(chunk));
  }

  /** Fills these slices after those that are expected already. What `then` throws fails the connection. */
  expect(slices: Slices, then: () => void): void {
    this.#expected.push({ slices, then });
  }

  send(first: Slices, second?: Slices): void {
    this.#unsent.push(first);
    if (second !== undefined) this.#unsent.push(second);
    if (!this.#isWriting) this.#write();
  }

  #take(chunk: Uint8Array): void {
    for (let at = 0; at < chunk.length && this.#connection.isOpen;) {
      const { first } = this.#expected;
      if (first === undefined) throw protocolError("sent bytes that nobody asked for");
      const length = Math.min(first.slices.next, chunk.length - at);
      first.slices.take(length).set(length === chunk.length ? chunk : chunk.subarray(at, at + length));
      at += length;
      if (first.slices.next > 0) continue;
      this.#expected.shift();
      first.then();
    }
  }

  readonly #onWritten = (): void => {
    this.#borrowed?.countBorrower?.(-1);
    this.#borrowed = undefined;
    this.#isWriting = false;
    this.#write();
  };

  #write(): void {
    const { first } = this.#unsent;
    const connection = this.#connection;
    if (first === undefined || !connection.isOpen) return;
    try {
      const piece = first.next < LONG ? this.#gather() : this.#borrow(first);
      this.#isWriting = true;
      connection.socket.write(piece, this.#onWritten);
    } catch (error) {
      connection.fail(error);
    }
  }

  #borrow(slices: Slices): Uint8Array {
    const piece = this.#takeSlice(slices);
    this.#borrowed = slices.memory;
    slices.memory.countBorrower?.(1);
    return piece;
  }

  #gather(): Uint8Array {
    const gathered = this.#gathered ??= Buffer.allocUnsafeSlow(GATHERED);
    let filled = 0;
    for (let slices = this.#unsent.first; slices !== undefined; slices = this.#unsent.first) {
      const { next } = slices;
      if (next >= LONG || filled + next > GATHERED) break;
      gathered.set(this.#takeSlice(slices), filled);
      filled += next;
    }
    return new Uint8Array(gathered.buffer, 0, filled);
  }

  #takeSlice(slices: Slices): Uint8Array {
    const piece = slices.take(slices.next);
    if (slices.next === 0) this.#unsent.shift();
    return piece;
  }
}
