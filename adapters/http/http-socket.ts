// Tuned: it parses on the socket's ring, and a head that fits takes no promise. The `serve` tests of
// `rdmakit bench --overhead` measure it.
import { Buffer } from "node:buffer";
import { connectionError } from "../../util/error.ts";
import { ignore } from "../../util/waiter.ts";
import { toSystemError } from "../net/errors.ts";
import type { AnySocket } from "../net/transport.ts";
import type { Message } from "./message.ts";
import type { Parser } from "./parser.ts";

/** A body that fits here frees its connection even if nobody reads it. */
const READ_AHEAD = 64 * 1024;
const MAX_READ = 256 * 1024;
/** A piece this long is seldom the last of its poll. */
const LONG_PIECE = 16 * 1024;

const encoder = new TextEncoder();
const scratch = new Uint8Array(new ArrayBuffer(4096));

/** @internal What both ends do with a socket: read messages at the pace of their readers, and write. */
export class HttpSocket {
  /** Whether the peer has ended its direction or gone. What it sent before may still be unread. */
  peerEnded = false;
  /** Why no more will be read, once all that came before has been. */
  end: Error | undefined;
  readonly #socket: AnySocket;
  readonly #parser: Parser;
  readonly #onChange: () => void;
  #reading = false;

  /** `onChange` hears of whatever arrives, and never during a call of ours. */
  constructor(socket: AnySocket, parser: Parser, onChange: () => void) {
    this.#socket = socket;
    this.#parser = parser;
    this.#onChange = onChange;
    // A socket that is not read, behind a body that is not, would never notice.
    socket.stream.onGone = () => {
      this.peerEnded = true;
      queueMicrotask(onChange);
    };
    this.#read();
  }

  /** The oldest message that is not done with. */
  get message(): Message | undefined {
    return this.#parser.messages.first;
  }

  /** Goes on to the next message. */
  shift(): void {
    const message = this.#parser.messages.shift() as Message;
    // Its reader may keep it for long, and should not keep the connection with it.
    message.onRoom = ignore;
    this.#read();
  }

  /** Writes Latin-1. If that fails, so will the next `write`. */
  writeText(text: string): void {
    const { stream } = this.#socket;
    const { read, written } = encoder.encodeInto(text, scratch);
    // Deno makes a Buffer of Latin-1 byte by byte, and nearly every head is ASCII.
    if (read === text.length && written === read && stream.tryWrite(scratch.subarray(0, written))) return;
    stream.write(Buffer.from(text, "latin1"), undefined).catch(ignore);
  }

  /** Says, once there was room for all, whether the peer still takes bytes. Reading finds out why it does not. */
  write(bytes: Uint8Array): true | Promise<boolean> {
    const { stream } = this.#socket;
    return stream.tryWrite(bytes) || stream.write(bytes, undefined).then(() => true, (error) => {
      // The bytes were taken away while they waited, of which reading would never hear.
      if (stream.isOpen && error instanceof TypeError) throw error;
      return false;
    });
  }

  readonly #read = (): void => {
    const { messages } = this.#parser;
    const message = messages.first;
    if (this.#reading || this.end !== undefined || messages.length > 1) return;
    if (message !== undefined && !message.complete && message.buffered > READ_AHEAD) {
      message.onRoom = this.#read;
      return;
    }
    this.#reading = true;
    this.#socket.stream.read(this.#parseIfShort, undefined).then(this.#onRead, this.#onError);
  };

  /** A long piece waits for those that came with it, so that a body is whole at once and is not copied together. */
  readonly #parseIfShort = (): boolean => this.#socket.stream.unread < LONG_PIECE && this.#parse();

  readonly #parse = (): boolean => {
    const { stream } = this.#socket;
    for (let left = MAX_READ; left > 0 && stream.unread > 0;) {
      const bytes = stream.take(left);
      left -= bytes.length;
      this.#parser.feed(bytes);
    }
    return true;
  };

  readonly #onRead = (parsed: boolean | null): void => {
    const parser = this.#parser;
    if (parsed === false) {
      return void this.#socket.stream.read(this.#parse, undefined).then(this.#onRead, this.#onError);
    }
    if (parsed === null) {
      parser.finish();
      return this.#onError(
        connectionError("ECONNRESET", "The peer closed the connection before its message had ended"),
      );
    }
    if (parser.error !== undefined) return this.#stop(parser.error);
    const { message } = this;
    // The owner comes first, so that a body past its limit reaches no reader.
    this.#onChange();
    this.#reading = false;
    message?.deliver();
    this.#read();
  };

  readonly #onError = (error: unknown): void => {
    this.peerEnded = true;
    this.#stop(toSystemError(error, "read"));
  };

  #stop(reason: Error): void {
    const { message } = this;
    this.end = reason;
    this.#onChange();
    message?.deliver();
  }
}
