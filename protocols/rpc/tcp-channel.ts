// Tuned: frames over a TCP connection. The `rpc:tcp` rows of `rdmakit bench --overhead` measure it.
import { bufferGone } from "../../util/bytes.ts";
import type { TcpConnection } from "../kit/tcp-connection.ts";
import { Cursor, NO_BYTES } from "./body.ts";
import { encodeHead, encodePiece, type Frame, frameSize } from "./format.ts";
import type { Terms } from "./greeting.ts";
import { StreamReader } from "./stream-reader.ts";
import { Transport, type TransportUser } from "./transport.ts";

/** It holds a round body and its frame's header. */
const BUFFER_SIZE = 260 * 1024;
/** Up to this many bytes are copied for the socket, so that the buffer is free whatever that does with them. */
const MOST_COPIED = 2048;
/** A shorter piece is copied even if it is lent, since that is quicker than a write of its own. */
const LEAST_IN_PLACE = 128 * 1024;
const MOST_IN_PLACE = 1 << 20;
/** A quick reader never lets the socket fill, so the event loop gets a turn after this many bytes. */
const TURN = 5 * 256 * 1024;

/** A thread's channels fill one buffer in turn, so a quiet one has none. A socket may keep it until it has room. */
let buffer = NO_BYTES;
let spare: Uint8Array | undefined;
let filler: TcpChannel | undefined;
let filled = 0;

/** @internal Packs the frames of one tick into few writes, and takes none while the socket has not got rid of the last. */
export class TcpChannel extends Transport {
  readonly name = "tcp";
  declare readonly connection: TcpConnection;
  private readonly reader = new StreamReader();
  /** The bytes that have been written since the event loop last had a turn. */
  private burst = 0;

  constructor(connection: TcpConnection, terms: Terms) {
    super(terms);
    this.connection = connection;
  }

  start(user: TransportUser): void {
    this.user = user;
    this.connection.stream((chunk) => this.receive(chunk));
  }

  write(frame: Frame): boolean {
    if (filler !== this || filled + frameSize(frame) > BUFFER_SIZE) filler?.flush();
    if (!this.connection.isOpen || !this.hasRoom()) return false;
    if (buffer === NO_BYTES) {
      buffer = spare ?? new Uint8Array(BUFFER_SIZE);
      spare = undefined;
    }
    filler = this;
    if (frame.inPlace && frame.left >= LEAST_IN_PLACE && this.writeInPlace(frame)) return true;
    filled = encodePiece(frame, buffer, filled, BUFFER_SIZE);
    return true;
  }

  flush(): void {
    if (filler !== this) return;
    const whole = buffer;
    const length = filled;
    filler = undefined;
    filled = 0;
    if (length === 0 || !this.connection.isOpen) return;
    if (length <= MOST_COPIED) return void this.send(Buffer.from(whole.subarray(0, length)), this.onSent);
    const isKept: boolean = this.send(whole.subarray(0, length), () => {
      if (isKept) spare = whole;
      this.onRoom();
    });
    if (isKept) buffer = NO_BYTES;
  }

  /** Has the socket take a piece from where it lies. False if it is to be copied. */
  private writeInPlace(frame: Frame): boolean {
    const cursor = frame.cursor ?? new Cursor(frame.body);
    const piece = cursor.peek(Math.min(MOST_IN_PLACE, frame.left));
    if (piece.length < LEAST_IN_PLACE) return false;
    filled = encodeHead(frame, buffer, filled, piece.length);
    this.flush();
    const { promise, resolve } = Promise.withResolvers<void>();
    const isKept = this.send(piece, () => {
      if (this.borrowing === promise) this.borrowing = undefined;
      // What followed would be taken for the rest of it.
      if (piece.length === 0) this.connection.fail(bufferGone());
      resolve();
      this.onRoom();
    });
    if (isKept) this.borrowing = promise;
    cursor.skip(piece.length);
    frame.cursor = cursor;
    frame.left -= piece.length;
    return true;
  }

  /** True if the socket keeps the bytes until it calls back. A write fails only with its connection. */
  private send(bytes: Uint8Array, onSent: () => void): boolean {
    const { socket } = this.connection;
    socket.write(bytes, onSent);
    if (this.burst < TURN && this.burst + bytes.length >= TURN) setImmediate(this.onTurn);
    this.burst += bytes.length;
    return socket.writableLength > 0;
  }

  private hasRoom(): boolean {
    const isFull = this.connection.socket.writableLength > MOST_COPIED;
    this.starved ||= isFull;
    return !isFull && this.burst < TURN;
  }

  private readonly onSent = (): void => this.onRoom();

  private readonly onTurn = (): void => {
    this.burst = 0;
    this.flushSoon();
  };

  private receive(chunk: Uint8Array): void {
    const { reader, connection } = this;
    this.flushing = true;
    this.burst = 0;
    reader.feed(chunk);
    while (connection.isOpen && reader.next()) this.user.onFrame(reader);
    if (connection.isOpen) this.resume();
  }
}
