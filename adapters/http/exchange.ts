// One request at a server: from its message to the handler, and from the handler's Response to the socket.
import { isUtf8 } from "node:buffer";
import { STATUS_CODES } from "node:http";
import type { IpAddress } from "../../cm/mod.ts";
import { describe } from "../../util/check.ts";
import { withTrueEncoding } from "./decode.ts";
import type { HttpSocket } from "./http-socket.ts";
import type { Message } from "./message.ts";
import { checkText, Fields, OutgoingStream, takeBody } from "./outgoing.ts";

const HOST = /^[^\s/\\?#@]+$/;
const NOTHING = new Uint8Array(0);
/** Bun gives a string its type only in its own server, and lets nobody else tell a string from bytes. */
const HIDES_TEXT = !new Response("text").headers.has("content-type");

let date = "";
let dateSecond = 0;

function currentDate(): string {
  const second = Math.floor(Date.now() / 1000);
  if (second !== dateSecond) date = new Date(1000 * second).toUTCString();
  dateSecond = second;
  return date;
}

/** @internal The whole response to a request that is refused. */
export function refusal(status: number): string {
  const fields = `date: ${currentDate()}\r\nconnection: close\r\ncontent-length: 0\r\n`;
  return `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${fields}\r\n`;
}

/** @internal What a handler's throw becomes by default. */
export function internalError(error: unknown): Response {
  console.error(error);
  return new Response("Internal Server Error", { status: 500 });
}

function urlOf(message: Message, { hostname, family, port }: IpAddress): string {
  const { target, version } = message.head;
  const given = message.field("host");
  const host = given || `${family === "ipv6" ? `[${hostname}]` : hostname}:${port}`;
  // Such a host could pass a path of its own off as the request's. Two hosts fail here too.
  if (!HOST.test(host) || (given === undefined && version === 11)) {
    throw new TypeError("There is no one host");
  }
  if (target.startsWith("/")) return `http://${host}${target}`;
  if (target === "*") return `http://${host}/*`;
  if (/^https?:\/\//i.test(target)) return target;
  throw new TypeError("The target is no URL of HTTP");
}

function checkResponse(response: unknown): void {
  if (!(response instanceof Response) || response.type === "error") {
    throw new TypeError(`A handler must return a Response, not ${describe(response)}`);
  }
  if (response.status >= 200) return;
  throw new TypeError(
    `serve cannot send the status ${response.status}, since it has no upgrade. ` +
      'For WebSockets, give createServer of "rdmakit/http" to the package ws',
  );
}

/** @internal */
export class Exchange {
  /** Held, since a signal that only follows another may be collected with its listeners. */
  readonly request: Request;
  /** How much of the response has been written. */
  state: "nothing" | "part" | "all" = "nothing";
  /** Whether the connection ends after it. */
  isLast: boolean;
  readonly #message: Message;
  readonly #socket: HttpSocket;
  readonly #controller = new AbortController();
  #stream: OutgoingStream | undefined;
  #aborted = false;

  /** It throws if no Request can stand for the message, or if a proxy might frame it in another way. */
  constructor(message: Message, socket: HttpSocket, localAddr: IpAddress) {
    const { method, version, keepAlive } = message.head;
    const coding = message.field("transfer-encoding");
    if (version !== 11 && version !== 10) throw new TypeError("The version is not 1");
    if (coding !== undefined && (version === 10 || coding.toLowerCase() !== "chunked")) {
      throw new TypeError("The body has a coding other than chunks");
    }
    if (method === undefined || method === "CONNECT" || method === "TRACE") {
      throw new TypeError("The method is forbidden");
    }
    const url = urlOf(message, localAddr);
    const { signal } = this.#controller;
    const hasBody = method !== "GET" && method !== "HEAD" && (message.received > 0 || !message.complete);
    const init = hasBody
      ? { method, signal, body: message.body(), duplex: "half" as const }
      : { method, signal };
    if (!hasBody && !message.complete) message.drop();
    this.request = new Request(url, init);
    message.copyFieldsTo(this.request.headers);
    this.isLast = !keepAlive;
    this.#message = message;
    this.#socket = socket;
  }

  get aborted(): boolean {
    return this.#aborted;
  }

  /** Tells the handler that the client has gone. */
  abort(): void {
    if (this.#aborted || this.state === "all") return;
    this.#aborted = true;
    this.#controller.abort();
    this.#stream?.cancel(this.#controller.signal.reason);
  }

  /** Writes the response. If that throws while `state` is still "nothing", another can take its place. */
  async respond(response: Response): Promise<void> {
    checkResponse(response);
    if (response.type === "basic") response = await withTrueEncoding(response);
    const { status } = response;
    const reason = checkText("statusText", response.statusText) || (STATUS_CODES[status] ?? "");
    const fields = new Fields(response.headers);
    const body = await takeBody(response, fields.length);
    const stream = body instanceof OutgoingStream ? body : undefined;
    const bytes = body instanceof OutgoingStream ? undefined : body;
    const { method, version } = this.#message.head;
    const silent = method === "HEAD" || status === 204 || status === 205 || status === 304;

    let length = stream === undefined ? bytes?.length ?? 0 : fields.length;
    if (status === 204 || status === 205) length = status === 205 ? 0 : undefined;
    else if (silent) length = fields.length ?? (status === 304 ? undefined : bytes?.length);
    const framing = length ?? (version === 11 ? "chunked" : "close");
    this.isLast ||= fields.closes || (framing === "close" && !silent);

    fields.suggest("date", currentDate());
    if (HIDES_TEXT && bytes !== undefined && !fields.has("content-type") && isUtf8(bytes)) {
      fields.suggest("content-type", "text/plain;charset=UTF-8");
    }
    let head = `HTTP/1.1 ${status} ${reason}\r\n${fields.lines}`;
    if (length !== undefined) head += `content-length: ${length}\r\n`;
    else if (framing === "chunked" && !silent) head += "transfer-encoding: chunked\r\n";
    if (this.isLast || version === 10) head += `connection: ${this.isLast ? "close" : "keep-alive"}\r\n`;

    this.#stream = stream;
    if (silent || this.#aborted) stream?.cancel(this.#controller.signal.reason);
    this.state = "part";
    this.#socket.writeText(`${head}\r\n`);
    const sent = stream === undefined || silent
      ? this.#socket.write(silent ? NOTHING : bytes ?? NOTHING)
      : stream.sendTo(this.#socket, framing).catch((error) => {
        stream.cancel(error);
        throw error;
      });
    if (sent === true || await sent) this.state = "all";
  }
}
