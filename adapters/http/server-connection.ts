// A server's end of one connection: its requests in turn, its limits and its end.
import { MAX_DELAY } from "../../util/deadline.ts";
import { connectionError } from "../../util/error.ts";
import { StallTimer } from "../../util/stall.ts";
import { ignore } from "../../util/waiter.ts";
import { type AnySocket, transportOf } from "../net/transport.ts";
import { Exchange, internalError, refusal } from "./exchange.ts";
import { HttpSocket } from "./http-socket.ts";
import type { Message } from "./message.ts";
import { HEAD_OVERFLOW, Parser } from "./parser.ts";
import type { ServeInfo } from "./serve.ts";

const LIMITS = ["headersTimeout", "requestTimeout", "keepAliveTimeout", "sendTimeout"] as const;

/** What the client is waited for, by the name of the limit. */
type Wait = typeof LIMITS[number];

/** @internal The options of `serve` that a connection needs. */
export interface ServerSettings extends Record<Wait, number> {
  fetch(request: Request, info: ServeInfo): Response | Promise<Response>;
  onError(error: unknown): Response | Promise<Response>;
  maxHeaderSize: number;
  maxRequestBodySize: number;
  connectionsCheckingInterval: number | undefined;
}

/** @internal */
export class ServerConnection {
  readonly #socket: AnySocket;
  readonly #settings: ServerSettings;
  readonly #onClose: () => void;
  readonly #parser: Parser;
  readonly #http: HttpSocket;
  readonly #receiving: StallTimer;
  readonly #sending: StallTimer;
  #wait: Wait | undefined = "headersTimeout";
  #exchange: Exchange | undefined;
  #draining = false;
  #ended = false;

  constructor(socket: AnySocket, settings: ServerSettings, onClose: () => void) {
    const { stream } = socket;
    const shortest = Math.min(...LIMITS.map((name) => settings[name] || Infinity));
    const tick = settings.connectionsCheckingInterval ?? Math.min(1000, Math.ceil(shortest / 4));
    this.#socket = socket;
    this.#settings = settings;
    this.#onClose = onClose;
    this.#parser = new Parser("REQUEST", settings.maxHeaderSize);
    this.#http = new HttpSocket(socket, this.#parser, () => this.#advance());
    this.#receiving = new StallTimer({
      tick,
      timeout: () => (this.#wait && settings[this.#wait]) || Infinity,
      onTick: () => {
        if (stream.undelivered === 0) return;
        this.#sending.start();
        // A connection that holds the end of a response is not idle.
        if (this.#wait === "keepAliveTimeout") this.#receiving.progress();
      },
      onStall: () => {
        if (this.#wait === "keepAliveTimeout") this.#end();
        else this.#refuse(408, connectionError("ETIMEDOUT", `The request took longer than ${this.#wait}`));
      },
    }).start();
    this.#sending = new StallTimer({
      tick,
      timeout: settings.sendTimeout || Infinity,
      isWaiting: () => stream.undelivered > 0,
      onStall: () => this.close(),
    });
    stream.onProgress = () => this.#sending.progress();
  }

  /** Ends it after the request that is under way, if there is one. */
  drain(): void {
    this.#draining = true;
    if (this.#exchange !== undefined) this.#exchange.isLast = true;
    this.#advance();
  }

  /** Resets it, so that the part of a response cannot pass for the whole. */
  close(): void {
    this.#socket.abort();
    this.#end();
  }

  /** Does whatever has become possible. */
  #advance(): void {
    const http = this.#http;
    while (!this.#ended) {
      const { message, end } = http;
      const exchange = this.#exchange;
      if (message === undefined) return this.#awaitRequest();
      if (end !== undefined && !message.complete) return this.#refuse(400, end);
      const { maxRequestBodySize } = this.#settings;
      const announced = exchange === undefined && !message.complete ? message.field("content-length") : 0;
      if (message.received > maxRequestBodySize || Number(announced) > maxRequestBodySize) {
        const error = connectionError(
          "EMSGSIZE",
          `The body has more than maxRequestBodySize, ${maxRequestBodySize} bytes`,
        );
        message.drop(error);
        return this.#refuse(413, error);
      }
      if (exchange === undefined) {
        this.#start(message);
        continue;
      }
      if (http.peerEnded) exchange.abort();
      if (exchange.state !== "all") return this.#awaitResponse(message);
      if (!message.complete && !message.hasReader) {
        message.drop(new TypeError("The response has been sent, so the request's body is gone"));
      }
      if (exchange.isLast && (message.complete || !message.hasReader)) return this.#end();
      if (!message.complete) return;
      this.#exchange = undefined;
      this.#await("keepAliveTimeout");
      http.shift();
    }
  }

  #awaitRequest(): void {
    const { error, inHead } = this.#parser;
    if (error !== undefined) this.#refuse(error.code === HEAD_OVERFLOW ? 431 : 400, error);
    else if (this.#http.end !== undefined || this.#draining) this.#end();
    else if (inHead) this.#await("headersTimeout");
  }

  #awaitResponse({ complete }: Message): void {
    if (!complete) this.#await("requestTimeout");
    else if (!this.#socket.isOpen) this.close();
    // A client that has only ended its direction may still want an answer.
    else this.#await(this.#http.peerEnded ? "keepAliveTimeout" : undefined);
  }

  #await(wait: Wait | undefined): void {
    if (wait !== this.#wait) this.#receiving.progress();
    this.#wait = wait;
  }

  #start(message: Message): void {
    try {
      this.#exchange = new Exchange(message, this.#http, this.#socket.localAddr);
    } catch (error) {
      return this.#refuse(400, error);
    }
    if (
      !message.complete && message.head.version === 11 &&
      /^100-continue$/i.test(message.field("expect") ?? "")
    ) {
      this.#http.writeText("HTTP/1.1 100 Continue\r\n\r\n");
    }
    this.#answer(this.#exchange);
  }

  async #answer(exchange: Exchange): Promise<void> {
    const { fetch, onError } = this.#settings;
    const info = { remoteAddr: this.#socket.remoteAddr, transport: transportOf(this.#socket) };
    let answer = (): Response | Promise<Response> => fetch(exchange.request, info);
    for (let failures = 0; exchange.state === "nothing" && failures < 3; failures++) {
      try {
        await exchange.respond(await answer());
      } catch (error) {
        if (exchange.aborted) break;
        if (exchange.state !== "nothing") console.error(error);
        const recover = failures === 0 ? onError : internalError;
        answer = () => recover(error);
      }
    }
    if (this.#ended) return;
    if (exchange.state === "all") this.#advance();
    else this.close();
  }

  /** Ends it over a request that cannot be served. */
  #refuse(status: number, reason: unknown): void {
    const state = this.#exchange?.state ?? "nothing";
    this.#http.message?.fail(reason);
    if (state === "part") return this.close();
    if (state === "nothing") this.#http.writeText(refusal(status));
    this.#end();
  }

  /** Closes once the client has all that was written. Only `sendTimeout` limits that. */
  #end(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#receiving.stop();
    this.#sending.start();
    this.#socket.shutdown({ timeout: MAX_DELAY }).catch(ignore).then(() => {
      this.#sending.stop();
      this.#onClose();
    });
    this.#http.message?.fail(
      connectionError("ECONNRESET", "The connection ended before the whole body had come"),
    );
    this.#exchange?.abort();
  }
}
