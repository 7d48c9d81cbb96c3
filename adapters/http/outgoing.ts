// The parts of a request or a response that leaves.
import { clearImmediate, setImmediate } from "node:timers";
import { hasBodyInMemory } from "../../ffi/runtime/body.ts";
import { describe } from "../../util/check.ts";
import { ignore } from "../../util/waiter.ts";
import type { HttpSocket } from "./http-socket.ts";
import { join } from "./message.ts";

/** A stream that has this much at once, and then ends, goes out with a length. */
const READ_AHEAD = 64 * 1024;
/** What no first line or header may have. The runtimes let some of it through, and Bun even a line end. */
const NOT_TEXT = /[^\t\x20-\x7e\x80-\xff]/;

/** @internal Returns `value` if it can stand in a head. */
export function checkText(name: string, value: string): string {
  if (NOT_TEXT.test(value)) throw new TypeError(`${name} cannot be ${describe(value)} in HTTP`);
  return value;
}

/** @internal Headers as they are sent. */
export class Fields {
  /** All but those that frame the body, which are the sender's to write. */
  lines = "";
  /** The Content-Length that was given, if it is one. */
  length: number | undefined;
  /** Whether they ask for the connection to end. */
  closes = false;
  readonly #names: string[] = [];

  constructor(headers: Headers | undefined) {
    headers?.forEach((value, name) => {
      if (name === "content-length") this.length = /^\d{1,15}$/.test(value) ? Number(value) : undefined;
      else if (name === "connection") this.closes = /\bclose\b/i.test(value);
      else if (name !== "transfer-encoding") {
        this.#names.push(name);
        this.lines += `${name}: ${checkText(name, value)}\r\n`;
      }
    });
  }

  has(name: string): boolean {
    return this.#names.includes(name);
  }

  /** Adds a header unless it was given. */
  suggest(name: string, value: string): void {
    if (!this.has(name)) this.lines += `${name}: ${value}\r\n`;
  }
}

function wrongLength(length: number): TypeError {
  return new TypeError(`The body's stream does not have the ${length} bytes of its Content-Length`);
}

/** @internal A body that is sent as it comes. */
export class OutgoingStream {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  /** What `whole` has read, and the read that it has left under way. */
  #ahead: Uint8Array | undefined;
  #reading: Promise<Uint8Array | undefined> | undefined;
  #cancelled = false;

  constructor(stream: ReadableStream<Uint8Array>) {
    this.#reader = stream.getReader();
  }

  /** The body if it is short and all there at once, as when a framework has wrapped a string. Otherwise `sendTo` has it. */
  async whole(expected: number | undefined): Promise<Uint8Array | undefined> {
    const { promise: late, resolve } = Promise.withResolvers<null>();
    const timer = setImmediate(resolve, null);
    const chunks: Uint8Array[] = [];
    let length = 0;
    while (true) {
      const reading = this.#next();
      const chunk = await Promise.race([reading, late]);
      if (chunk === undefined) break;
      if (chunk === null || length + chunk.length > READ_AHEAD) {
        this.#ahead = join(chunks, length);
        this.#reading = reading;
        return undefined;
      }
      // A copy, since a source may fill one buffer again for each read.
      chunks.push(new Uint8Array(chunk));
      length += chunk.length;
    }
    clearImmediate(timer);
    if (expected !== undefined && length !== expected) throw wrongLength(expected);
    return join(chunks, length);
  }

  /** Writes it at the pace of the peer, and says whether it all went. It throws only if the stream is at fault. */
  async sendTo(socket: HttpSocket, framing: number | "chunked" | "close"): Promise<boolean> {
    const chunked = framing === "chunked";
    let sent = 0;
    for (let chunk = this.#ahead ?? await this.#next(); chunk !== undefined; chunk = await this.#next()) {
      sent += chunk.length;
      // Bytes beyond the length would be taken for the next message.
      if (typeof framing === "number" && sent > framing) throw wrongLength(framing);
      if (chunk.length === 0) continue;
      if (chunked) socket.writeText(`${chunk.length.toString(16)}\r\n`);
      if (!await socket.write(chunk)) this.cancel();
      if (this.#cancelled) return false;
      if (chunked) socket.writeText("\r\n");
    }
    if (this.#cancelled) return false;
    if (typeof framing === "number" && sent < framing) throw wrongLength(framing);
    if (chunked) socket.writeText("0\r\n\r\n");
    return true;
  }

  /** Tells the stream's source that no more is wanted. */
  cancel(reason?: unknown): void {
    this.#cancelled = true;
    this.#reader.cancel(reason).catch(ignore);
  }

  #next(): Promise<Uint8Array | undefined> {
    const reading = this.#reading ?? this.#reader.read().then(toChunk);
    this.#reading = undefined;
    return reading;
  }
}

function toChunk({ done, value }: ReadableStreamReadResult<unknown>): Uint8Array | undefined {
  if (done) return undefined;
  if (value instanceof Uint8Array) return value;
  // Bun lets a body have these.
  if (typeof value === "string") return new TextEncoder().encode(value);
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  throw new TypeError(`A chunk of a body must be a Uint8Array, not ${describe(value)}`);
}

/** @internal Takes the body, as bytes where it can. Read the headers first, or Bun loses the type of a Blob. */
export function takeBody(
  message: Request | Response,
  length: number | undefined,
): Promise<Uint8Array | OutgoingStream> | undefined {
  if (message.bodyUsed) throw new TypeError("The body has been used already");
  if (hasBodyInMemory(message)) return message.bytes();
  if (message.body === null) return undefined;
  const stream = new OutgoingStream(message.body);
  return stream.whole(length).then((bytes) => bytes ?? stream, (error) => {
    stream.cancel(error);
    throw error;
  });
}
