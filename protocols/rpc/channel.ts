// Tuned: frames over an RDMA connection. The `rpc` rows of `rdmakit bench --overhead` measure it.
import type { Connection, ConnectionOptions, Message } from "../../connection/mod.ts";
import { StallTimer } from "../../util/stall.ts";
import { ignore } from "../../util/waiter.ts";
import { type Access, type MemoryRegion, RdmaError, RemoteRegion } from "../../verbs/mod.ts";
import { allowance } from "../kit/budget.ts";
import { Cursor, NO_BYTES } from "./body.ts";
import { Credits, RECEIVES } from "./credits.ts";
import {
  encodeHead,
  encodePiece,
  type Frame,
  FrameReader,
  frameSize,
  loadWord,
  storeWord,
  violation,
} from "./format.ts";
import type { Terms } from "./greeting.ts";
import { SourceCache } from "./source-cache.ts";
import { Transport, type TransportUser } from "./transport.ts";

/** A message starts with the credits that it returns, and its kind. */
const HEADER = 2;
export const FRAMES = 0;
export const WRITTEN = 1;
export const RESIZE = 2;
export const SLOTS = 3;

const SENDS = 4;
/** The sizes that slots are asked for in. Each holds a round body and its frame's header. */
const SLOT_SIZES = [20 * 1024, 68 * 1024, 260 * 1024];
const LARGEST_SLOT = Math.max(...SLOT_SIZES);
/** Slots are given back when no frame has needed them for this long. */
const IDLE_MS = 2000;
/** A shorter piece is copied even from memory that is registered, since that is quicker than a write of its own. */
const LEAST_IN_PLACE = 32 * 1024;

export function queuesFor(bufferSize: number): ConnectionOptions {
  return { receives: { count: RECEIVES, size: bufferSize }, sendDepth: 3 * SENDS, copyPoolSize: 4096 };
}

/** The largest size up to `size` of which the budget has `count`. It is 0 rather than too small to be worth it. */
function affordable(size: number, count: number): number {
  const share = Math.floor(allowance({ least: 0, most: count * size, parts: 16 }) / count / 64) * 64;
  return share < SLOT_SIZES[0] ? 0 : share;
}

/**
 * @internal Packs the frames of one tick into few messages, and sends each only when the peer has a buffer for it. The
 * buffers are small. For longer frames it asks the peer for slots, one beside each buffer, and writes to those. It can
 * do without them, so a connection that has been made is never short of locked memory.
 */
export class Channel extends Transport {
  readonly name = "rdma";
  declare readonly connection: Connection;
  private readonly bufferSize: number = 0;
  declare private readonly credits: Credits;
  private readonly reader = new FrameReader();
  /** The send buffers that it always has, and those that it fills, which are larger while the peer has slots. */
  declare private readonly small: MemoryRegion;
  declare private readonly smallBytes: Uint8Array;
  declare private region: MemoryRegion;
  declare private bytes: Uint8Array;
  private capacity = 0;
  /** The buffer that is being filled, its bytes so far, and the buffers before it that the card has. */
  private current = 0;
  private filled = HEADER;
  private sending = 0;
  /** The peer's slots and the next of them, and our own. */
  private peerSlots: RemoteRegion | undefined;
  private nextSlot = 0;
  private ownSlots: MemoryRegion | undefined;
  /** The size of slot that was last asked for, and how far that has got. */
  private wanted = 0;
  private resizing: "no" | "due" | "asked" = "no";
  /** The bytes that have gone without slots to fit them since then, and the longest frame of those. */
  private cramped = 0;
  private longest = 0;
  private owesSlots = false;
  private sources: SourceCache | undefined;
  private readonly idle = new StallTimer({ timeout: IDLE_MS, onStall: () => this.resize(0) });

  constructor(connection: Connection, terms: Terms, role: "client" | "server") {
    super(terms);
    this.connection = connection;
    this.bufferSize = terms.bufferSize;
    this.credits = new Credits(role);
    this.small = connection.pd.allocate(SENDS * this.bufferSize);
    this.smallBytes = this.small.bytes;
    this.fill(this.small);
  }

  start(user: TransportUser): void {
    this.user = user;
    this.connection.onMessage((message) => this.receive(message));
    this.connection.closed.then(() => {
      this.idle.stop();
      this.sources?.close();
    });
    this.flush();
  }

  write(frame: Frame): boolean {
    const size = frameSize(frame);
    if (!this.connection.isOpen) return false;
    if (HEADER + size > this.bufferSize) this.demand(HEADER + size);
    if (this.filled + size > this.capacity && this.filled > HEADER) this.send();
    if (!this.negotiate() || !this.maySend()) return false;
    if (frame.inPlace && this.region !== this.small && this.writeInPlace(frame)) return true;
    const start = this.current * this.capacity;
    this.filled = encodePiece(frame, this.bytes, start + this.filled, start + this.capacity) - start;
    return true;
  }

  flush(): void {
    if (!this.connection.isOpen) return;
    this.negotiate();
    if (this.filled > HEADER || (this.credits.mustReturn && this.hasBuffer())) this.send();
  }

  /** Ends the current message with a piece that the card takes from where it lies. False if it is to be copied. */
  private writeInPlace(frame: Frame): boolean {
    const room = this.capacity - this.filled - (frameSize(frame) - frame.left);
    if (Math.min(room, frame.left) < LEAST_IN_PLACE) return false;
    const cursor = frame.cursor ?? new Cursor(frame.body);
    const piece = cursor.peek(Math.min(room, frame.left));
    this.sources ??= new SourceCache(this.connection.pd, LARGEST_SLOT);
    const source = piece.length < LEAST_IN_PLACE ? undefined : this.sources.find(piece);
    if (source === undefined) return false;
    const start = this.current * this.capacity;
    this.filled = encodeHead(frame, this.bytes, start + this.filled, piece.length) - start;
    const at = this.slotOffset + this.filled - HEADER;
    const settle = (): void => {
      if (this.borrowing === written) this.borrowing = undefined;
    };
    const written: Promise<void> = this.connection
      .writeAt(source.region, source.offset, piece.length, this.peerSlots as RemoteRegion, at)
      .then(settle, settle);
    this.borrowing = written;
    this.sendThroughSlot(piece.length);
    cursor.skip(piece.length);
    frame.cursor = cursor;
    frame.left -= piece.length;
    return true;
  }

  /** Sends the current buffer, even with no frame in it. */
  private send(): void {
    if (this.filled > this.bufferSize) this.sendThroughSlot(0);
    else this.post(FRAMES, this.region, this.bytes, this.filled);
  }

  private get slotOffset(): number {
    return this.nextSlot * ((this.peerSlots as RemoteRegion).length / RECEIVES);
  }

  /** `written` bytes follow those of the current buffer, and have been written already. */
  private sendThroughSlot(written: number): void {
    const { slotOffset } = this;
    const length = this.filled - HEADER;
    const start = this.current * this.capacity + HEADER;
    const notice = this.current * this.bufferSize + HEADER;
    this.nextSlot = (this.nextSlot + 1) % RECEIVES;
    this.connection.writeAt(this.region, start, length, this.peerSlots as RemoteRegion, slotOffset).catch(
      ignore,
    );
    storeWord(this.smallBytes, notice, slotOffset);
    storeWord(this.smallBytes, notice + 4, length + written);
    this.post(WRITTEN, this.small, this.smallBytes, HEADER + 8);
  }

  private post(kind: number, region: MemoryRegion, bytes: Uint8Array, length: number): void {
    const start = this.current * (region === this.small ? this.bufferSize : this.capacity);
    bytes[start] = this.credits.spend();
    bytes[start + 1] = kind;
    this.current = (this.current + 1) % SENDS;
    this.filled = HEADER;
    this.sending++;
    // A request fails only with its connection, whose end the user hears of.
    this.connection.sendAt(region, start, length).then(this.onSent, ignore);
  }

  private hasBuffer(): boolean {
    this.starved ||= this.sending === SENDS;
    return this.sending < SENDS;
  }

  private maySend(): boolean {
    return this.hasBuffer() && this.credits.maySend;
  }

  private readonly onSent = (): void => {
    this.sending--;
    this.onRoom();
  };

  private receive(message: Message): void {
    const { reader } = this;
    const { bytes } = message;
    if (bytes.length < HEADER) throw violation("sent part of a message's header");
    const returned = bytes[0];
    this.flushing = true;
    if (bytes[1] === FRAMES) reader.open(bytes, HEADER);
    else reader.open(this.onNotice(bytes[1], bytes.subarray(HEADER)), 0);
    // A frame's handler may close the connection, and its memory with it, which then reads as empty.
    while (reader.next()) this.user.onFrame(reader);
    message.close();
    this.credits.receive(returned);
    if (this.connection.isOpen) this.resume();
  }

  /** Handles a message that has no frames in itself, and returns those that it points to. */
  private onNotice(kind: number, words: Uint8Array): Uint8Array {
    if (kind === WRITTEN && words.length === 8) {
      const offset = loadWord(words, 0);
      const length = loadWord(words, 4);
      if (offset + length > (this.ownSlots?.length ?? -1)) throw violation("named bytes outside its slots");
      return (this.ownSlots as MemoryRegion).bytes.subarray(offset, offset + length);
    }
    if (kind === RESIZE && words.length === 4) {
      this.ownSlots?.close();
      const size = affordable(Math.min(loadWord(words, 0), LARGEST_SLOT), RECEIVES);
      this.ownSlots = this.allocate(RECEIVES * size, { remoteWrite: true });
      this.owesSlots = true;
    } else if (kind === SLOTS && this.resizing === "asked") this.onSlots(words);
    else throw violation(`sent a message of kind ${kind} that was malformed or not due`);
    return NO_BYTES;
  }

  private onSlots(words: Uint8Array): void {
    this.resizing = "no";
    if (words.length === 0) return;
    const slots = slotsIn(words);
    const size = affordable(Math.min(slots.length / RECEIVES, this.wanted), SENDS);
    const region = size > this.bufferSize ? this.allocate(SENDS * size, {}) : undefined;
    if (region === undefined) return;
    if (this.filled > HEADER) this.send();
    this.peerSlots = slots;
    this.fill(region);
  }

  /** Hears of a frame that does not fit in a small buffer. */
  private demand(size: number): void {
    // Slots that were refused or cut down count as idle, so that they are asked for anew.
    if (this.capacity === this.wanted) this.idle.progress();
    if (size <= this.wanted || this.wanted === LARGEST_SLOT || this.bufferSize >= LARGEST_SLOT) return;
    this.longest = Math.max(this.longest, size);
    const fitting = SLOT_SIZES.find((slot) => slot >= this.longest) ?? LARGEST_SLOT;
    // Slots cost milliseconds and megabytes, which a few bodies of middling size do not repay.
    if (this.cramped + size >= SENDS * fitting) this.resize(fitting);
    else this.cramped += Math.min(size, this.capacity);
  }

  private resize(size: number): void {
    if (size > 0 || this.resizing === "asked") this.idle.start();
    if (this.resizing === "asked") return;
    this.wanted = size;
    this.cramped = 0;
    this.longest = 0;
    this.resizing = "due";
    this.flushSoon();
  }

  /** Sends what is due about slots, ahead of further frames. False if it has to wait. */
  private negotiate(): boolean {
    if (!this.owesSlots && this.resizing !== "due") return true;
    if (this.filled > HEADER) this.send();
    if (!this.maySend()) return false;
    const at = this.current * this.bufferSize + HEADER;
    if (this.owesSlots) {
      const slots = this.ownSlots?.remote.toBytes() ?? NO_BYTES;
      this.smallBytes.set(slots, at);
      this.post(SLOTS, this.small, this.smallBytes, HEADER + slots.length);
      this.owesSlots = false;
    } else {
      if (this.region !== this.small) this.region.close();
      this.fill(this.small);
      storeWord(this.smallBytes, at, affordable(this.wanted, SENDS));
      this.post(RESIZE, this.small, this.smallBytes, HEADER + 4);
      this.resizing = "asked";
    }
    return this.negotiate();
  }

  private fill(region: MemoryRegion): void {
    this.region = region;
    this.bytes = region.bytes;
    this.capacity = region.length / SENDS | 0;
  }

  /** The rest of the process may have locked what the budget counts as spare. */
  private allocate(length: number, access: Access): MemoryRegion | undefined {
    try {
      return length > 0 && this.connection.isOpen ? this.connection.pd.allocate(length, access) : undefined;
    } catch (error) {
      if (error instanceof RdmaError) return undefined;
      throw error;
    }
  }
}

function slotsIn(bytes: Uint8Array): RemoteRegion {
  try {
    const slots = RemoteRegion.fromBytes(bytes);
    if (slots.length % RECEIVES === 0 && slots.length <= RECEIVES * LARGEST_SLOT) return slots;
  } catch {
    // It is too short, or runs past the end of the address space.
  }
  throw violation("offered malformed slots");
}
