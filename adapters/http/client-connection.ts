// A client's end of one connection: one request at a time, and whether another may follow.
import type { TransportName } from "../../protocols/kit/transport.ts";
import { onAbort } from "../../util/abort.ts";
import { connectionError } from "../../util/error.ts";
import { StallTimer } from "../../util/stall.ts";
import { ignore, type Waiter } from "../../util/waiter.ts";
import { type AnySocket, transportOf } from "../net/transport.ts";
import { HttpSocket } from "./http-socket.ts";
import type { Message } from "./message.ts";
import { OutgoingStream } from "./outgoing.ts";
import { Parser } from "./parser.ts";

const MAX_HEAD = 256 * 1024;
const IDEMPOTENT = ["GET", "HEAD", "OPTIONS", "PUT", "DELETE"];

/** @internal What a failure of `fetch` is. */
export function failure(what: unknown): TypeError {
  if (what instanceof Error) return new TypeError(`fetch failed: ${what.message}`, { cause: what });
  return new TypeError(`fetch failed: ${what}`);
}

/** @internal A request as it is sent. Bytes and a Blob can be sent again, and a stream cannot. */
export interface OutgoingRequest {
  method: string;
  head: string;
  body: Uint8Array | Blob | OutgoingStream | undefined;
  /** The Content-Length in the head. Without one, a body goes in chunks. */
  length: number | undefined;
  /** Whether the head asks for the connection to end. */
  isLast: boolean;
  signal: AbortSignal | undefined;
}

/** @internal A response whose body may still be arriving. */
export interface IncomingResponse {
  message: Message;
  transport: TransportName;
  /** Gives up the rest of the body, and with it the connection. */
  cancel(): void;
}

/** @internal What a connection asks of its pool. */
export interface ConnectionOwner {
  idleTimeout: number;
  onFree(connection: ClientConnection): void;
  /** The socket has its memory until `closed` resolves. */
  onEnd(connection: ClientConnection, closed: Promise<void>): void;
}

/** A request that is under way. */
interface Call extends Waiter<IncomingResponse | undefined> {
  request: OutgoingRequest;
  /** Whether it may go again on another connection, if this one ends now. */
  mayRetry: boolean;
  sent: boolean;
  upload: OutgoingStream | undefined;
  response: Message | undefined;
  unlisten(): void;
}

/** @internal */
export class ClientConnection {
  readonly #socket: AnySocket;
  readonly #owner: ConnectionOwner;
  readonly #parser = new Parser("RESPONSE", MAX_HEAD);
  readonly #http: HttpSocket;
  readonly #idle: StallTimer;
  #call: Call | undefined;
  #used = false;
  #ended = false;

  constructor(socket: AnySocket, owner: ConnectionOwner) {
    this.#socket = socket;
    this.#owner = owner;
    this.#http = new HttpSocket(socket, this.#parser, () => this.#advance());
    this.#idle = new StallTimer({
      timeout: owner.idleTimeout,
      isWaiting: () => this.#call === undefined,
      onStall: () => this.end(),
    });
  }

  /** One try. Undefined means that the connection was stale, and that it is safe to try another. */
  send(request: OutgoingRequest): Promise<IncomingResponse | undefined> {
    return new Promise((resolve, reject) => {
      if (this.#ended) {
        return this.#used ? resolve(undefined) : reject(failure(this.#http.end ?? closedEarly()));
      }
      const mayRetry = this.#used;
      const call: Call = {
        request,
        resolve,
        reject,
        mayRetry,
        sent: false,
        upload: undefined,
        response: undefined,
        unlisten: ignore,
      };
      this.#call = call;
      this.#used = true;
      this.#socket.ref();
      this.#parser.bodiless = request.method === "HEAD";
      call.unlisten = onAbort(request.signal, (reason) => {
        call.response?.drop(reason);
        this.#fail(reason);
      });
      if (!this.#ended) this.#write(call).catch((error) => this.#call === call && this.#fail(failure(error)));
    });
  }

  /** Closes it, and fails the request that is under way. */
  end(): void {
    if (this.#call !== undefined) {
      return this.#fail(failure(connectionError("ECONNRESET", "The agent was destroyed")));
    }
    if (this.#ended) return;
    this.#ended = true;
    this.#idle.stop();
    this.#owner.onEnd(this, this.#socket.shutdown().catch(ignore));
  }

  async #write(call: Call): Promise<void> {
    const { method, head, body, length } = call.request;
    if (call.mayRetry && (body instanceof OutgoingStream || !IDEMPOTENT.includes(method))) {
      // What cannot be repeated waits for a round trip, behind which any earlier close has arrived.
      if (!await this.#socket.stream.isIdle()) return this.#fail(failure(closedEarly()), true);
      if (this.#ended) return;
      call.mayRetry = false;
    }
    this.#http.writeText(head);
    if (body === undefined || body instanceof Uint8Array) {
      const written = body === undefined || this.#http.write(body);
      call.sent = written === true || await written;
    } else {
      call.upload = body instanceof Blob ? new OutgoingStream(body.stream()) : body;
      call.sent = await call.upload.sendTo(this.#http, length ?? "chunked");
    }
    // A server that stops reading may well have answered, so a write that fails is no error.
    if (call.response?.complete) this.#advance();
  }

  /** Does whatever has become possible. */
  #advance(): void {
    const http = this.#http;
    const call = this.#call;
    if (call === undefined) return void (this.#isQuiet || this.end());
    if (http.message !== undefined || this.#parser.inHead) call.mayRetry = false;
    while (http.message !== undefined && http.message.head.status < 200) {
      const { status } = http.message.head;
      if (status < 100 || status === 101) {
        return this.#fail(failure(`the server answered with the status ${status}`));
      }
      http.shift();
    }
    const { message, end } = http;
    if (message !== undefined && call.response === undefined) {
      call.response = message;
      const cancel = (): unknown => this.#call === call && this.#fail(undefined);
      call.resolve({ message, transport: transportOf(this.#socket), cancel });
    }
    if (!message?.complete) {
      if (end !== undefined) this.#fail(failure(end), this.#parser.error === undefined);
    } else if (call.sent) this.#finish(call, message);
    // A server that accepts an upload may read on after its answer.
    else if (message.head.status >= 300 || http.peerEnded) this.#fail(undefined);
  }

  /** Whether the server is there, and has sent nothing that was not asked for. */
  get #isQuiet(): boolean {
    const { peerEnded, end, message } = this.#http;
    return !peerEnded && end === undefined && message === undefined && !this.#parser.inHead;
  }

  #finish(call: Call, { head }: Message): void {
    call.unlisten();
    this.#call = undefined;
    this.#http.shift();
    if (call.request.isLast || !head.keepAlive || !this.#isQuiet) return this.end();
    this.#socket.unref();
    this.#idle.start().progress();
    this.#owner.onFree(this);
  }

  /** Resets the connection. `stale` says that the server's leaving is the cause. */
  #fail(reason: unknown, stale = false): void {
    const call = this.#call;
    if (call === undefined) return;
    this.#call = undefined;
    call.unlisten();
    call.upload?.cancel(reason);
    call.response?.fail(reason);
    if (stale && call.mayRetry) call.resolve(undefined);
    else call.reject(reason);
    this.#socket.abort();
    this.end();
  }
}

function closedEarly(): Error {
  return connectionError("ECONNRESET", "The server closed the connection without a response");
}
