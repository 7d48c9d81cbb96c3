// The rsockets stream protocol, without I/O.
//
// Each side offers the other two blocks of memory (windows) at a time, by writing their addresses into its table. The
// other fills them in turn, and a word follows every write and gives its length. A window may be anywhere and of any
// length, which lets a buffer grow. An offer cannot be taken back, so a writer that has gone quiet gives large ones up.
import { Fifo } from "../../util/fifo.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import { protocolError } from "../kit/protocol-error.ts";
import type { Block, ReceiveBuffer, SendBuffer } from "./buffers.ts";
import * as format from "./format.ts";

const { DATA, CREDIT, IOMAP, CONTROL, DISCONNECT, WRITE_CLOSED, SKIP, ENTRY_SIZE, ENTRY_COUNT, VALUE_BITS } =
  format;

/** @internal The card as the machine sees it. Each request is answered by one `completed`, in order. */
export interface Wire {
  write(
    block: Block,
    offset: number,
    length: number,
    remote: RemoteRegion,
    remoteOffset: number,
    immediate: number | undefined,
  ): void;
  send(bytes: Uint8Array): void;
  /** Hears that more than the least memory is in use, here or at the peer. Once that stops, `shrink` is due. */
  onLoad(): void;
}

/** @internal The memory of one side. */
export interface Buffers {
  incoming: ReceiveBuffer;
  outgoing: SendBuffer;
  /** The windows that the peer offers. */
  table: Block;
  /** The windows that we offer, on their way out. */
  offers: Block;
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
const SHORT_SEGMENT = 4096;
const MAX_SHORT_IN_FLIGHT = 4;
const MAX_CREDITS_IN_FLIGHT = 4;

/** What a completion stands for, where it is not a segment of that many bytes. */
const NOTHING = 0;
const A_CREDIT = -1;
const A_CONTROL = -2;

function viewOf({ bytes }: Block): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** @internal One side of a stream. */
export class StreamMachine {
  /** Whether the peer has sent its last byte. */
  peerEnded = false;
  /** Whether the peer has also stopped reading. */
  peerLeft = false;
  peerReceipt: "promised" | "given" | undefined;
  /** Set where no completion will be seen any more. It then posts without waiting for them. */
  hurried = false;
  readonly incoming: ReceiveBuffer;
  readonly outgoing: SendBuffer;
  readonly #table: DataView;
  readonly #offers: Block;
  readonly #own: format.PrivateData;
  readonly #peer: format.PrivateData;
  readonly #wire: Wire;
  readonly #iwarp: boolean;
  readonly #inFlight: Fifo<number> = new Fifo();

  /** The entry of the peer's table that our next offer goes to. The greeting has filled the first. */
  #nextOffer = 1;
  #messagesIn = 0;
  /** `#messagesIn` as of the last credit. */
  #credited = 0;
  #creditsInFlight = 0;
  #reading = true;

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
    this.incoming = buffers.incoming;
    this.outgoing = buffers.outgoing;
    this.#table = viewOf(buffers.table);
    this.#offers = buffers.offers;
    this.#own = own;
    this.#peer = peer;
    this.#wire = wire;
    this.#iwarp = iwarp;
    this.#sendsLeft = peer.credits;
    this.#windows = [peer.window];
  }

  /** A message counts as consumed on arrival, since nothing is kept for it but its bytes in the window. */
  get creditIsDue(): boolean {
    if (this.peerEnded || this.#creditsInFlight === MAX_CREDITS_IN_FLIGHT) return false;
    return this.incoming.wantsWindow || this.#creditsAreLow;
  }

  /** Whether more may be put. */
  get isWriting(): boolean {
    return this.#writing;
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
    else if (operation === CONTROL) this.#onControl(value);
    else if (operation !== IOMAP) {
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
      this.outgoing.delivered += what;
      this.#segmentsInFlight--;
    } else if (what === A_CREDIT) this.#creditsInFlight--;
    else if (what === A_CONTROL) this.#controlsInFlight--;
  }

  /** Copies as much of `bytes` from `offset` on as there is room for, and returns how much that was. */
  put(bytes: Uint8Array, offset: number): number {
    const count = this.outgoing.put(bytes, offset);
    if (this.outgoing.isBusy) this.#wire.onLoad();
    return count;
  }

  /** Gives up the memory that our direction has grown to, at both ends. False if that must wait. */
  shrink(): boolean {
    if (this.outgoing.undelivered > 0) return false;
    this.outgoing.shrink();
    if (this.peerLeft || this.endPosted) return true;
    while (this.#windows.some((window) => this.#isGrown(window))) {
      if (this.#sendsLeft === 0) return false;
      this.#postWord(format.toWord(CONTROL, SKIP), NOTHING);
      this.#countSend(this.#windows[0].length - this.#windowUsed);
    }
    return true;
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
    while (this.outgoing.unsent > 0 && this.#postSegment());
    while (this.creditIsDue && this.#postCredit());
    // A peer that has both ends disconnects, and so does one that has failed. We cannot tell the two apart,
    // so the end waits until nothing can be lost any more.
    if (this.#writing || (this.hurried ? this.outgoing.unsent : this.outgoing.undelivered) > 0) return;
    if (this.#lastControl === undefined) {
      this.#postControl(this.#reading && !this.peerEnded ? WRITE_CLOSED : DISCONNECT);
    } else if (!this.#reading && !this.peerEnded) this.#postControl(DISCONNECT);
  }

  get #creditsAreLow(): boolean {
    return 2 * (this.#messagesIn - this.#credited) >= this.#own.credits;
  }

  #onData(count: number): void {
    this.#countMessage();
    this.incoming.arrive(count);
  }

  /** librdmacm passes over control values that it does not know, which leaves room for new ones. */
  #onControl(value: number): void {
    if (value === SKIP) {
      this.#countMessage();
      if (!this.incoming.skip()) throw protocolError("rsockets", "gave up a window that it did not have");
    } else if (value === DISCONNECT || value === WRITE_CLOSED) {
      this.peerLeft ||= value === DISCONNECT;
      this.peerEnded = true;
      while (this.incoming.skip());
      this.incoming.shrink();
    } else if (value === format.RECEIPT_PROMISED) this.peerReceipt = "promised";
    else if (value === format.RECEIPT) this.peerReceipt = "given";
  }

  #countMessage(): void {
    if (this.peerEnded) throw protocolError("rsockets", "sent data after the end of its stream");
    if (++this.#messagesIn - this.#credited > this.#own.credits) {
      throw protocolError(
        "rsockets",
        `sent more than the ${this.#own.credits} messages that it had credit for`,
      );
    }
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
      const at = this.#nextEntry * ENTRY_SIZE;
      const window = format.loadWindow(this.#table, at, this.#own.bigEndian);
      if (window === undefined) return;
      // The peer writes this entry again only after we have filled the window.
      this.#table.setUint32(at + ENTRY_SIZE - 4, 0);
      this.#windows.push(window);
      this.#nextEntry ^= 1;
      if (this.#isGrown(window)) this.#wire.onLoad();
    }
  }

  #isGrown(window: RemoteRegion): boolean {
    return this.#peer.skips && window.length > this.#peer.window.length;
  }

  #postSegment(): boolean {
    const { block, start, unsent } = this.outgoing;
    const window = this.#windows[0];
    const limit = unsent < SHORT_SEGMENT ? MAX_SHORT_IN_FLIGHT : MAX_SEGMENTS_IN_FLIGHT;
    if (window === undefined || this.#sendsLeft === 0) return false;
    if (this.#segmentsInFlight >= limit && !this.hurried) return false;
    const length = Math.min(
      unsent,
      block.bytes.length - start,
      window.length - this.#windowUsed,
      MAX_SEGMENT,
    );
    this.#post(block, start, length, window, this.#windowUsed, format.toWord(DATA, length));
    this.#inFlight.push(length);
    this.#segmentsInFlight++;
    this.outgoing.posted += length;
    this.#countSend(length);
    return true;
  }

  /** Counts a message that takes a credit, and uses up `length` bytes of the window. */
  #countSend(length: number): void {
    this.#sendsLeft--;
    this.#messagesOut = (this.#messagesOut + 1) & 0xffff;
    this.#windowUsed += length;
    if (this.#windowUsed < this.#windows[0].length) return;
    this.#windows.shift();
    this.#windowUsed = 0;
  }

  #postCredit(): boolean {
    const window = this.incoming.offer();
    if (window === undefined && !this.#creditsAreLow) return false;
    const word = format.toWord(CREDIT, (this.#messagesIn + this.#own.credits) & 0xffff);
    this.#credited = this.#messagesIn;
    this.#creditsInFlight++;
    if (window === undefined) this.#postWord(word, A_CREDIT);
    else {
      const at = this.#nextOffer * ENTRY_SIZE;
      this.#nextOffer ^= 1;
      format.storeEntry(viewOf(this.#offers), at, { ...window, bigEndian: this.#peer.bigEndian });
      this.#post(this.#offers, at, ENTRY_SIZE, this.#peer.table, at, word);
      this.#inFlight.push(A_CREDIT);
    }
    return true;
  }

  #postControl(value: number): void {
    this.#lastControl = value;
    this.signal(value);
  }

  /** Posts a control word. */
  signal(value: number): void {
    this.#controlsInFlight++;
    this.#postWord(format.toWord(CONTROL, value), A_CONTROL);
  }

  #postWord(word: number, what: number): void {
    this.#post(this.#offers, 0, 0, this.#peer.table, 0, word);
    this.#inFlight.push(what);
  }

  #post(
    block: Block,
    offset: number,
    length: number,
    remote: RemoteRegion,
    remoteOffset: number,
    word: number,
  ): void {
    if (!this.#iwarp) return this.#wire.write(block, offset, length, remote, remoteOffset, word);
    if (length > 0) {
      this.#wire.write(block, offset, length, remote, remoteOffset, undefined);
      this.#inFlight.push(NOTHING);
    }
    const message = new Uint8Array(4);
    new DataView(message.buffer).setUint32(0, word, !this.#own.bigEndian);
    this.#wire.send(message);
  }
}
