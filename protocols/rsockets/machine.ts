// The rsockets stream protocol, without I/O.
//
// Each side owns a receive buffer, a ring that the other writes into, half of it (a window) at a time. A word follows every write and
// gives its length. A reader that has emptied a half offers it again, by writing its address into the writer's table.
import { Fifo } from "../../util/fifo.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import { protocolError } from "../kit/protocol-error.ts";
import * as format from "./format.ts";

const { DATA, CREDIT, IOMAP, CONTROL, DISCONNECT, WRITE_CLOSED, ENTRY_SIZE, ENTRY_COUNT, VALUE_BITS } =
  format;

/** @internal The card as the machine sees it. Each request is answered by one `completed`, in order. */
export interface Wire {
  /** `offset` counts from the start of the send buffer, and reaches into the offers. */
  write(
    offset: number,
    length: number,
    remote: RemoteRegion,
    remoteOffset: number,
    immediate: number | undefined,
  ): void;
  send(bytes: Uint8Array): void;
}

/** @internal The memory of one side. The peer can write to the first two. */
export interface Buffers {
  /** Its length is even. */
  receiveBuffer: Uint8Array;
  table: Uint8Array;
  /** Written bytes, from `put` until the peer has them. */
  sendBuffer: Uint8Array;
  /** The windows that we offer, on their way out. It is as long as the table, and follows the send buffer. */
  offers: Uint8Array;
  /** The ring as the peer reaches it. */
  remoteBuffer: RemoteRegion;
}

/** @internal */
export interface MachineParts {
  buffers: Buffers;
  own: format.PrivateData;
  peer: format.PrivateData;
  wire: Wire;
  /** Whether a word is a send of its own, since iWARP has no immediate data. */
  iwarp: boolean;
}

const MAX_SEGMENT = 65536;
const MAX_SEGMENTS_IN_FLIGHT = 24;
/** While the card is this busy, a short segment waits for a completion and grows meanwhile. */
const SHORT_SEGMENT = 4096, MAX_SHORT_IN_FLIGHT = 4;
const MAX_CREDITS_IN_FLIGHT = 4;

/** What a completion stands for, where it is not a segment of that many bytes. */
const FIRST_OF_TWO = 0, A_CREDIT = -1, A_CONTROL = -2;

/** @internal One side of a stream. Positions count bytes from the start of the stream. */
export class StreamMachine {
  /** Whether the peer has sent its last byte. */
  peerEnded = false;
  /** Whether the peer has also stopped reading. */
  peerLeft = false;
  peerReceipt: "promised" | "given" | undefined;
  /** The position up to which bytes have been taken from the ring. */
  taken = 0;
  readonly #buffers: Buffers;
  readonly #table: DataView;
  readonly #offers: DataView;
  readonly #own: format.PrivateData;
  readonly #peer: format.PrivateData;
  readonly #wire: Wire;
  readonly #iwarp: boolean;
  readonly #half: number;
  readonly #inFlight: Fifo<number> = new Fifo();

  #received = 0;
  #freed = 0;
  #offered: number;
  #messagesIn = 0;
  /** `#messagesIn` as of the last credit. */
  #credited = 0;
  #creditsInFlight = 0;
  #reading = true;

  #written = 0;
  #posted = 0;
  #delivered = 0;
  #segmentsInFlight = 0;
  /** The data messages that the peer will still take, and those sent so far modulo 2^16. */
  #sendsLeft: number;
  #messagesOut = 0;
  readonly #windows: RemoteRegion[];
  #windowUsed = 0;
  #nextEntry = 1;
  #writing = true;
  #lastControl: number | undefined;
  #controlsInFlight = 0;

  constructor({ buffers, own, peer, wire, iwarp }: MachineParts) {
    const { table, offers, receiveBuffer } = buffers;
    this.#buffers = buffers;
    this.#table = new DataView(table.buffer, table.byteOffset, table.length);
    this.#offers = new DataView(offers.buffer, offers.byteOffset, offers.length);
    this.#own = own;
    this.#peer = peer;
    this.#wire = wire;
    this.#iwarp = iwarp;
    this.#offered = this.#half = receiveBuffer.length / 2;
    this.#sendsLeft = peer.credits;
    this.#windows = [peer.window];
  }

  /** The bytes that have arrived and are not taken yet. */
  get unread(): number {
    return this.#received - this.taken;
  }

  /** The written bytes that wait for the peer to make room. */
  get unsent(): number {
    return this.#written - this.#posted;
  }

  /** The written bytes that the peer's card has not confirmed. */
  get undelivered(): number {
    return this.#written - this.#delivered;
  }

  /** The bytes that `put` would take. */
  get room(): number {
    return this.#buffers.sendBuffer.length - this.undelivered;
  }

  /** A message counts as consumed on arrival, since nothing is kept for it but its bytes in the ring. */
  get creditIsDue(): boolean {
    if (this.peerEnded || this.#creditsInFlight === MAX_CREDITS_IN_FLIGHT) return false;
    return this.#windowIsFree() || 2 * (this.#messagesIn - this.#credited) >= this.#own.credits;
  }

  /** Whether the word that ends our direction has been posted. */
  get endPosted(): boolean {
    return this.#lastControl !== undefined;
  }

  /** Whether the peer has that word, and any that followed. */
  get endDelivered(): boolean {
    return this.#lastControl !== undefined && this.#controlsInFlight === 0;
  }

  /** Handles a word from the peer, and throws if it breaks the protocol. */
  notify(word: number): void {
    const operation = word >>> VALUE_BITS;
    const value = word & (1 << VALUE_BITS) - 1;
    if (operation === DATA) this.#onData(value);
    else if (operation === CREDIT) this.#onCredit(value);
    else if (operation === CONTROL) {
      // librdmacm passes over control values that it does not know, which leaves room for new ones.
      this.peerLeft ||= value === DISCONNECT;
      this.peerEnded ||= value === DISCONNECT || value === WRITE_CLOSED;
      if (value === format.RECEIPT_PROMISED) this.peerReceipt = "promised";
      if (value === format.RECEIPT) this.peerReceipt = "given";
    } else if (operation !== IOMAP) {
      throw protocolError("rsockets", `sent the unknown operation ${operation}`);
    }
  }

  /** Handles a word that came as a send, as on iWARP. Such a word is in its sender's byte order. */
  notifyBySend(bytes: Uint8Array): void {
    if (bytes.length !== 4) {
      throw protocolError("rsockets", `sent a notification of ${bytes.length} bytes instead of 4`);
    }
    this.notify(new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, !this.#peer.bigEndian));
  }

  /** Handles the completion of the oldest request. */
  completed(): void {
    const what = this.#inFlight.shift() as number;
    if (what > 0) {
      this.#delivered += what;
      this.#segmentsInFlight--;
    } else if (what === A_CREDIT) this.#creditsInFlight--;
    else if (what === A_CONTROL) this.#controlsInFlight--;
  }

  /** Takes up to `limit` unread bytes that lie together. They stay as they are until `free` passes them. */
  take(limit: number): Uint8Array {
    const { receiveBuffer } = this.#buffers, size = 2 * this.#half, start = this.taken % size;
    const length = Math.min(limit, this.unread, size - start);
    this.taken += length;
    return receiveBuffer.subarray(start, start + length);
  }

  /** Lets the peer overwrite all that is before `position`. */
  free(position: number): void {
    this.#freed = position;
  }

  /** Copies as much of `bytes` from `offset` on as there is room for, and returns how much that was. */
  put(bytes: Uint8Array, offset: number): number {
    const { sendBuffer } = this.#buffers;
    const count = Math.min(bytes.length - offset, this.room);
    const start = this.#written % sendBuffer.length, first = Math.min(count, sendBuffer.length - start);
    sendBuffer.set(first === bytes.length ? bytes : bytes.subarray(offset, offset + first), start);
    if (first < count) sendBuffer.set(bytes.subarray(offset + first, offset + count));
    this.#written += count;
    return count;
  }

  /** Ends our direction after what has been put. */
  endWriting(): void {
    this.#writing = false;
  }

  /** Has the end of our direction tell the peer to stop as well. */
  endReading(): void {
    this.#reading = false;
  }

  /** Posts all that is due and allowed. */
  flush(): void {
    if (this.peerLeft || this.#lastControl === DISCONNECT) return;
    while (this.#posted < this.#written && this.#postSegment());
    while (this.creditIsDue) this.#postCredit();
    // A peer that has both ends disconnects, and so does one that has failed. We cannot tell the two apart,
    // so the end waits until nothing can be lost any more.
    if (this.#writing || this.undelivered > 0) return;
    if (this.#lastControl === undefined) {
      this.#postControl(this.#reading && !this.peerEnded ? WRITE_CLOSED : DISCONNECT);
    } else if (!this.#reading && !this.peerEnded) this.#postControl(DISCONNECT);
  }

  #onData(count: number): void {
    if (this.peerEnded) throw protocolError("rsockets", "sent data after the end of its stream");
    const room = Math.min(this.#offered - this.#received, this.#half - this.#received % this.#half);
    if (count === 0 || count > room) {
      throw protocolError("rsockets", `announced ${count} bytes where its window had room for ${room}`);
    }
    if (++this.#messagesIn - this.#credited > this.#own.credits) {
      throw protocolError(
        "rsockets",
        `sent more than the ${this.#own.credits} messages that it had credit for`,
      );
    }
    this.#received += count;
  }

  #onCredit(limit: number): void {
    const sendsLeft = (limit - this.#messagesOut) & 0xffff;
    if (sendsLeft > this.#peer.credits) {
      throw protocolError(
        "rsockets",
        `gave credit for ${sendsLeft} messages, and its queue has ${this.#peer.credits}`,
      );
    }
    this.#sendsLeft = sendsLeft;
    while (this.#windows.length < ENTRY_COUNT) {
      const at = this.#nextEntry * ENTRY_SIZE,
        window = format.loadWindow(this.#table, at, this.#own.bigEndian);
      if (window === undefined) return;
      // The peer writes this entry again only after we have filled the window.
      this.#table.setUint32(at + ENTRY_SIZE - 4, 0);
      this.#windows.push(window);
      this.#nextEntry ^= 1;
    }
  }

  #postSegment(): boolean {
    const { sendBuffer } = this.#buffers, window = this.#windows[0], { unsent } = this;
    const limit = unsent < SHORT_SEGMENT ? MAX_SHORT_IN_FLIGHT : MAX_SEGMENTS_IN_FLIGHT;
    if (window === undefined || this.#sendsLeft === 0 || this.#segmentsInFlight >= limit) return false;
    const start = this.#posted % sendBuffer.length;
    const length = Math.min(unsent, sendBuffer.length - start, window.length - this.#windowUsed, MAX_SEGMENT);
    this.#post(start, length, window, this.#windowUsed, format.toWord(DATA, length));
    if ((this.#windowUsed += length) === window.length) {
      this.#windows.shift();
      this.#windowUsed = 0;
    }
    this.#posted += length;
    this.#sendsLeft--;
    this.#messagesOut = (this.#messagesOut + 1) & 0xffff;
    this.#segmentsInFlight++;
    this.#inFlight.push(length);
    return true;
  }

  #windowIsFree(): boolean {
    return this.#offered - this.#freed <= this.#half;
  }

  #postCredit(): void {
    const word = format.toWord(CREDIT, (this.#messagesIn + this.#own.credits) & 0xffff);
    this.#credited = this.#messagesIn;
    this.#creditsInFlight++;
    if (this.#windowIsFree()) {
      const { sendBuffer, remoteBuffer } = this.#buffers, half = this.#half;
      const index = this.#offered / half % ENTRY_COUNT, at = index * ENTRY_SIZE;
      const window = remoteBuffer.slice(index * half, half);
      format.storeEntry(this.#offers, at, { ...window, bigEndian: this.#peer.bigEndian });
      this.#offered += half;
      this.#post(sendBuffer.length + at, ENTRY_SIZE, this.#peer.table, at, word);
    } else this.#post(0, 0, this.#peer.table, 0, word);
    this.#inFlight.push(A_CREDIT);
  }

  #postControl(value: number): void {
    this.#lastControl = value;
    this.signal(value);
  }

  /** Posts a control word. */
  signal(value: number): void {
    this.#controlsInFlight++;
    this.#post(0, 0, this.#peer.table, 0, format.toWord(CONTROL, value));
    this.#inFlight.push(A_CONTROL);
  }

  #post(offset: number, length: number, remote: RemoteRegion, remoteOffset: number, word: number): void {
    if (!this.#iwarp) return this.#wire.write(offset, length, remote, remoteOffset, word);
    if (length > 0) {
      this.#wire.write(offset, length, remote, remoteOffset, undefined);
      this.#inFlight.push(FIRST_OF_TWO);
    }
    const message = new Uint8Array(4);
    new DataView(message.buffer).setUint32(0, word, !this.#own.bigEndian);
    this.#wire.send(message);
  }
}
