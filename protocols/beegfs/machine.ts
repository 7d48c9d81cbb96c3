// BeeGFS's flow control, without I/O.
//
// Nothing on the wire tells a credit from data: a message is a credit if its receiver has no sends left. So both sides
// must count alike, and a message counts when it is taken, not when it arrives.
import { Fifo } from "../../util/fifo.ts";
import { protocolError } from "../kit/protocol-error.ts";

/** @internal A message in a receive buffer. Closing it posts the buffer again. */
export interface Received {
  readonly bytes: Uint8Array;
  readonly length: number;
  close(): void;
}

/** @internal The card as the machine sees it. */
export interface BeegfsWire {
  send(bytes: Uint8Array): void;
  /** Sends any one byte. */
  sendCredit(): void;
}

/** @internal One side of a BeeGFS socket. Its methods throw if the peer has broken the protocol. */
export class BeegfsMachine {
  /** The messages that may be sent before a credit is needed. */
  sendsLeft: number;
  /** The messages that may be taken before a credit is owed. */
  receivesLeft: number;
  readonly #full: number;
  readonly #bufferSize: number;
  readonly #wire: BeegfsWire;
  readonly #arrived = new Fifo<Received>();
  /** The message that is partly read, and how far. */
  #current: Received | undefined;
  #offset = 0;

  constructor({ bufferCount, bufferSize }: { bufferCount: number; bufferSize: number }, wire: BeegfsWire) {
    this.sendsLeft = this.receivesLeft = this.#full = bufferCount - 1;
    this.#bufferSize = bufferSize;
    this.#wire = wire;
  }

  arrive(message: Received): void {
    this.#arrived.push(message);
  }

  /** Whether `read` would get something. It takes a credit that is due. */
  hasData(): boolean {
    return this.#current !== undefined || (this.#takeCredit() && this.#arrived.length > 0);
  }

  /** Copies from one message at most, and returns the count. 0 means that there is no data yet. */
  read(buffer: Uint8Array): number {
    if (!this.hasData()) return 0;
    this.#current ??= this.#take();
    const message = this.#current;
    if (message.length === 0) throw protocolError("BeeGFS", "sent an empty message");
    const count = Math.min(buffer.length, message.length - this.#offset);
    buffer.set(message.bytes.subarray(this.#offset, this.#offset + count));
    this.#offset += count;
    if (this.#offset === message.length) {
      this.#current = undefined;
      this.#offset = 0;
      message.close();
    }
    return count;
  }

  /** Sends from `offset` on as far as the credit goes, and returns the new offset. */
  send(bytes: Uint8Array, offset: number): number {
    while (offset < bytes.length && this.#takeCredit()) {
      if (this.hasData()) {
        throw protocolError("BeeGFS", "sent data before it had read all of ours, out of its turn");
      }
      const part = bytes.subarray(offset, offset + this.#bufferSize);
      offset += part.length;
      this.#countSend();
      this.#wire.send(part);
    }
    return offset;
  }

  /** Takes a credit if one is due and there. Says whether the next message, in or out, is data. */
  #takeCredit(): boolean {
    if (this.sendsLeft > 0) return true;
    if (this.#arrived.length === 0) return false;
    const credit = this.#take();
    if (credit.length !== 1) {
      throw protocolError("BeeGFS", `sent ${credit.length} bytes where a credit of 1 was due`);
    }
    credit.close();
    return true;
  }

  #take(): Received {
    this.sendsLeft = this.#full;
    if (--this.receivesLeft === 0) {
      this.#countSend();
      this.#wire.sendCredit();
    }
    return this.#arrived.shift() as Received;
  }

  #countSend(): void {
    this.receivesLeft = this.#full;
    this.sendsLeft--;
  }
}
