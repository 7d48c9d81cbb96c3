// What a server's user writes, and how a call finds it.
import type { IpAddress } from "../../cm/mod.ts";
import type { Payload } from "../../connection/mod.ts";
import { describe } from "../../util/check.ts";
import { callback, optional, text } from "../../util/options.ts";
import type { TransportName } from "../kit/transport.ts";
import { Forecast } from "./forecast.ts";
import { encodeName, type FrameReader, type Metadata } from "./format.ts";

/** What a handler knows of its call beside the body. */
export interface CallContext {
  /** Aborts when the caller gives up or the connection ends. */
  readonly signal: AbortSignal;
  /** The client's address. */
  readonly remoteAddr: IpAddress;
  /** What the call has come over. */
  readonly transport: TransportName;
  /** What the caller gave as `metadata`. */
  readonly metadata: Metadata;
}

/** What {@link inPlace} makes. */
export class InPlace {
  /** @internal */
  readonly bytes: Payload;
  /** @internal */
  readonly onGone: (() => void) | undefined;

  /** @internal */
  constructor(bytes: Payload, onGone: (() => void) | undefined) {
    this.bytes = bytes;
    this.onGone = onGone;
  }
}

/** A reply that is sent from where it lies. The bytes are borrowed until `onGone` runs, however the call ends. */
export function inPlace(bytes: Payload, onGone?: () => void): InPlace {
  return new InPlace(bytes, optional(callback<() => void>())(onGone, "onGone"));
}

/** What a handler answers with. Bytes are copied as it returns, and nothing is an empty reply. */
export type Reply = Payload | InPlace | void;

/** A reply, or the parts of one that streams. */
export type Outcome = Reply | AsyncIterable<Reply>;

/** Answers a call, in parts if it is an async generator. `body` is its own, but what it returns of that is not copied. */
export type Handler = (body: Uint8Array<ArrayBuffer>, context: CallContext) => Outcome | PromiseLike<Outcome>;

/** A server's methods, by name. Only the object's own properties count. */
export type Handlers = Readonly<Record<string, Handler>>;

/** The methods of `H` that can answer with a `T`. One that only throws counts as answering with nothing. */
export type MethodName<H, T> = {
  [K in keyof H & string]: H[K] extends (...given: never[]) => infer R
    ? [Extract<[Awaited<R>] extends [never] ? void : Awaited<R>, T>] extends [never] ? never : K
    : never;
}[keyof H & string];

/** What a handler throws to tell its caller why. The call rejects with `EREMOTE`, this message, and `remoteCode`. */
export class RpcError extends Error {
  /** A word of your own, such as `"NOT_FOUND"`, of up to 255 bytes. */
  readonly code: string;

  /** The caller gets the first 1,000 bytes of the message, and not the cause. */
  constructor(code: string, message: string = code, options?: ErrorOptions) {
    super(message, options);
    encodeName("An error's code", text(1)(code, "code"));
    this.name = "RpcError";
    this.code = code;
  }
}

/** The signal is made on first use, since it costs more than the rest of a call. */
export class Context implements CallContext {
  readonly remoteAddr: IpAddress;
  readonly transport: TransportName;
  readonly metadata: Metadata;
  #controller: AbortController | undefined;

  constructor(remoteAddr: IpAddress, transport: TransportName, metadata: Metadata) {
    this.remoteAddr = remoteAddr;
    this.transport = transport;
    this.metadata = metadata;
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  static abort(context: Context, reason: unknown): void {
    (context.#controller ??= new AbortController()).abort(reason);
  }
}

/** @internal */
export interface Method {
  title: string;
  name: Uint8Array;
  handler: Handler;
  forecast: Forecast;
}

/** @internal */
export class Methods {
  readonly #byName = new Map<string, Method>();
  #last: Method | undefined;

  constructor(handlers: Handlers, maxBytesPerClient: number) {
    const entries = typeof handlers === "object" && handlers !== null ? Object.entries(handlers) : [];
    if (entries.length === 0) {
      throw new TypeError(`handlers must be an object with functions of its own, not ${describe(handlers)}`);
    }
    for (const [method, handler] of entries) {
      const title = `The handler of ${describe(method)}`;
      this.#byName.set(method, {
        title,
        name: encodeName("A method's name", method),
        handler: callback<Handler>()(handler, title).bind(handlers),
        forecast: new Forecast(maxBytesPerClient),
      });
    }
  }

  find(frame: FrameReader): Method | undefined {
    if (this.#last === undefined || !frame.hasName(this.#last.name)) {
      this.#last = this.#byName.get(frame.name());
    }
    return this.#last;
  }
}
