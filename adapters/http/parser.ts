// Bytes in and messages out, with no I/O. The parsing is that of llhttp, which both runtimes have for node:http.
import process from "node:process";
import { connectionError, type RdmaError } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import { Message } from "./message.ts";

/** Callbacks are set by number. */
interface Llhttp extends Record<number, unknown> {
  initialize(kind: number, resource: undefined, maxHeaderSize: number, lenience: number): void;
  execute(bytes: Uint8Array): number | (Error & { code: string; reason: string });
  finish(): unknown;
}

type Constant =
  | "REQUEST"
  | "RESPONSE"
  | `kOn${"MessageBegin" | "Headers" | "HeadersComplete" | "Body" | "MessageComplete"}`;

const { HTTPParser, methods } = process.getBuiltinModule("_http_common") as {
  HTTPParser: Record<Constant, number> & (new () => Llhttp);
  methods: string[];
};

/** llhttp numbers this method after those of RTSP, which `methods` leaves out. */
const QUERY = 46;
const SKIP_BODY = 1;
/** Deno's `Headers` takes quadratic time to fill. */
const MAX_FIELDS = 2000;

/** @internal The code of a head that is too long. */
export const HEAD_OVERFLOW = "HPE_HEADER_OVERFLOW";

/** @internal One direction of a connection. It calls nobody, so its state never changes under its caller. */
export class Parser {
  /** Those whose head has arrived, oldest first. Only the last can be incomplete. */
  readonly messages: Fifo<Message> = new Fifo();
  /** Whether a part of a head has arrived. */
  inHead = false;
  /** Whether a response answers HEAD, and so has no body whatever it says. */
  bodiless = false;
  /** How the peer broke the format. Nothing is parsed after that. */
  error: RdmaError | undefined;
  readonly #llhttp = new HTTPParser();
  #current: Message | undefined;
  /** A long head comes in parts. */
  #fields: string[] = [];
  #target = "";

  constructor(kind: "REQUEST" | "RESPONSE", maxHeaderSize: number) {
    const llhttp = this.#llhttp;
    llhttp.initialize(HTTPParser[kind], undefined, maxHeaderSize, 0);
    llhttp[HTTPParser.kOnMessageBegin] = () => {
      this.inHead = true;
    };
    llhttp[HTTPParser.kOnHeaders] = (fields: string[], target: string) => {
      // Trailers come this way too, and must not pass for the next message's headers.
      if (!this.inHead) return;
      this.#fields.push(...fields);
      this.#target ||= target;
    };
    llhttp[HTTPParser.kOnHeadersComplete] = this.#onHead.bind(this);
    llhttp[HTTPParser.kOnBody] = (chunk: Uint8Array) => this.#current?.push(chunk);
    llhttp[HTTPParser.kOnMessageComplete] = () => {
      if (this.#current !== undefined) this.#current.complete = true;
      this.#current = undefined;
    };
  }

  /** It keeps no view of `bytes`. */
  feed(bytes: Uint8Array): void {
    while (this.error === undefined) {
      const used = this.#llhttp.execute(bytes);
      if (typeof used !== "number") return this.#fail(used.code, used.reason);
      if (used === bytes.length) return;
      // llhttp stops after a message that offers an upgrade. None is ever taken, so HTTP goes on.
      if (used === 0) return this.#fail("EPROTO", "It has left HTTP");
      bytes = bytes.subarray(used);
    }
  }

  /** Hears of the orderly end of the stream, which completes a response that has no length. */
  finish(): void {
    if (this.error === undefined) this.#llhttp.finish();
  }

  #onHead(
    major: number,
    minor: number,
    fields: string[] | undefined,
    method: number,
    target: string | undefined,
    status: number,
    statusText: string,
    _upgrade: boolean,
    keepAlive: boolean,
  ): number {
    if (fields === undefined || fields === null) {
      fields = this.#fields;
      target = this.#target;
      this.#fields = [];
      this.#target = "";
    }
    this.inHead = false;
    if (fields.length > 2 * MAX_FIELDS) this.#fail(HEAD_OVERFLOW, `There are over ${MAX_FIELDS} headers`);
    if (this.error !== undefined) return 0;
    this.#current = new Message({
      version: 10 * major + minor,
      fields,
      method: method === QUERY ? "QUERY" : methods[method],
      target: target ?? "",
      status,
      statusText,
      keepAlive,
    });
    this.messages.push(this.#current);
    return this.bodiless ? SKIP_BODY : 0;
  }

  #fail(code: string, reason: string): void {
    this.error ??= connectionError(code, `The peer's HTTP is not valid: ${reason}`);
  }
}
