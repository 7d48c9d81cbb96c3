// A request or a response that arrives: its head, and its body from the parser to the reader.
import { ignore } from "../../util/waiter.ts";

/** Each chunk costs some hundred bytes, however short it is. */
const MAX_CHUNKS = 256;

/** @internal The chunks as one. */
export function join(chunks: Uint8Array[], length: number): Uint8Array<ArrayBuffer> {
  if (chunks.length === 1) return chunks[0] as Uint8Array<ArrayBuffer>;
  const bytes = new Uint8Array(length);
  let at = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, at);
    at += chunk.length;
  }
  return bytes;
}

/** @internal What the first line and the headers say. */
export interface Head {
  /** Such as 11 for HTTP/1.1. */
  version: number;
  /** Names and values in turn, as they came. */
  fields: string[];
  /** Of a request. Undefined is one that HTTP does not have. */
  method: string | undefined;
  target: string;
  /** Of a response. */
  status: number;
  statusText: string;
  /** Whether another message may follow on the connection. */
  keepAlive: boolean;
}

/** @internal It holds the body itself, since a stream that fails would drop what it has queued. */
export class Message {
  readonly head: Head;
  /** Whether all of the body has arrived. */
  complete = false;
  /** The bytes of the body that have arrived, and those of them that wait for the reader. */
  received = 0;
  buffered = 0;
  /** Hears that the reader has taken all that there was, or wants no more. */
  onRoom: () => void = ignore;
  #chunks: Uint8Array[] = [];
  #failure: { error: unknown } | undefined;
  #dropped = false;
  #stream: ReadableStream<Uint8Array> | undefined;
  /** Undefined before the stream is made, and once it has ended in any way. */
  #controller: ReadableByteStreamController | undefined;
  #wanted = false;

  constructor(head: Head) {
    this.head = head;
  }

  /** Whether somebody is reading the body. */
  get hasReader(): boolean {
    return this.#controller !== undefined && this.#stream?.locked === true;
  }

  /** The value of a header, whose name is given in lower case. Repeated ones are joined. */
  field(name: string): string | undefined {
    const { fields } = this.head;
    let value: string | undefined;
    for (let i = 0; i < fields.length; i += 2) {
      if (fields[i].length !== name.length || fields[i].toLowerCase() !== name) continue;
      value = value === undefined ? fields[i + 1] : `${value}, ${fields[i + 1]}`;
    }
    return value;
  }

  /** Both runtimes append in half the time that their constructors take for a list. */
  copyFieldsTo(headers: Headers): void {
    const { fields } = this.head;
    for (let i = 0; i < fields.length; i += 2) headers.append(fields[i], fields[i + 1]);
  }

  /** Takes a part of the body, which is then its own. */
  push(chunk: Uint8Array): void {
    this.received += chunk.length;
    if (this.#dropped) return;
    this.buffered += chunk.length;
    if (this.#chunks.push(chunk) === MAX_CHUNKS) this.#chunks = [join(this.#chunks, this.buffered)];
  }

  /** Says that the rest will never come. The reader gets the error after what has arrived. */
  fail(error: unknown): void {
    if (this.complete) return;
    this.#failure ??= { error };
    this.deliver();
  }

  /** Throws away what has arrived and what will. A reader gets the error at once. */
  drop(error?: unknown): void {
    this.#controller?.error(error);
    this.#controller = undefined;
    this.#dropped = true;
    this.#chunks = [];
    this.buffered = 0;
    this.onRoom();
  }

  /** The bytes if they have all arrived, since a stream costs several times as much, and otherwise a stream. */
  body(onCancel?: () => void): Uint8Array<ArrayBuffer> | ReadableStream<Uint8Array> {
    return this.complete ? this.#take() : this.stream(onCancel);
  }

  stream(onCancel: () => void = ignore): ReadableStream<Uint8Array> {
    this.#stream = new ReadableStream({
      type: "bytes",
      start: (controller) => {
        this.#controller = controller;
      },
      pull: () => {
        this.#wanted = true;
        this.deliver();
      },
      cancel: () => {
        this.#controller = undefined;
        onCancel();
        this.drop();
      },
    });
    return this.#stream;
  }

  /** Gives a reader that waits what there is. */
  deliver(): void {
    const controller = this.#controller;
    if (controller === undefined || !this.#wanted) return;
    if (this.buffered > 0) {
      this.#wanted = false;
      const bytes = this.#take();
      // A stream takes a chunk's whole buffer away, so that must hold nothing else.
      controller.enqueue(bytes.buffer.byteLength === bytes.length ? bytes : new Uint8Array(bytes));
      this.onRoom();
    } else if (this.complete) this.#close(controller);
    else if (this.#failure !== undefined) this.drop(this.#failure.error);
  }

  #take(): Uint8Array<ArrayBuffer> {
    const bytes = join(this.#chunks, this.buffered);
    this.#chunks = [];
    this.buffered = 0;
    return bytes;
  }

  #close(controller: ReadableByteStreamController): void {
    this.#controller = undefined;
    try {
      controller.close();
      controller.byobRequest?.respond(0);
    } catch {
      // The end fell inside an element of the reader's view, and the reader has been told.
    }
  }
}
