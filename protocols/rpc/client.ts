import type { IpAddress } from "../../cm/mod.ts";
import type { Payload } from "../../connection/mod.ts";
import { onAbort, type WaitOptions } from "../../util/abort.ts";
import { toBytes } from "../../util/bytes.ts";
import { checkSignal, describe } from "../../util/check.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { connectionError } from "../../util/error.ts";
import { readOptions, type Shape, unchecked } from "../../util/options.ts";
import { promiseFor } from "../../util/waiter.ts";
import type { TransportName } from "../kit/transport.ts";
import { NO_BYTES, toViews } from "./body.ts";
import { ClientCall } from "./client-call.ts";
import { Connector } from "./connector.ts";
import { CALL, encodeMetadata, encodeName, type Metadata } from "./format.ts";
import type { Handlers, MethodName, Reply } from "./handlers.ts";
import { dial } from "./handshake.ts";
import { clientSettings, type ConnectRpcOptions } from "./options.ts";
import { ReplyStream } from "./reply-stream.ts";
import type { Transport } from "./transport.ts";

const NAMES_KEPT = 256;

const STREAM_OPTIONS = { signal: unchecked(), metadata: unchecked() };
const CALL_OPTIONS = { ...STREAM_OPTIONS, into: unchecked() };

/** Refuses what `readOptions` would, and makes no object unless it does. */
function checkNames(call: string, shape: Shape, options: object | undefined): void {
  if (options === undefined) return;
  if (typeof options !== "object") readOptions(call, shape, options);
  for (const name in options) if (!(name in shape)) readOptions(call, shape, options);
}

/** Options of {@link RpcClient.stream}. */
export interface StreamOptions extends WaitOptions {
  /** A few strings for the handler, such as a trace's id. As JSON they may have 1 KiB. */
  metadata?: Metadata;
}

/** Options of {@link RpcClient.call}. */
export interface CallOptions<T extends ArrayBufferLike = ArrayBufferLike> extends StreamOptions {
  /** Where the reply goes. The call resolves to a view of its start, or rejects with `EMSGSIZE` if it is too short. */
  into?: ArrayBufferView<T>;
}

/**
 * Makes calls to a server that has the handlers `H`, and connects again when that restarts. Only awaited replies keep
 * the process alive.
 */
export class RpcClient<H = Handlers> extends Closable {
  readonly #connector: Connector;
  readonly #names = new Map<string, Uint8Array>();
  #pending = 0;
  #open = true;
  #idle: PromiseWithResolvers<void> | undefined;

  /** @internal */
  constructor(target: string, timeout: number, dial: (signal: AbortSignal) => Promise<Transport>) {
    super();
    this.#connector = new Connector({ target, timeout, dial, onSettled: (call) => this.#onSettled(call) });
  }

  /** This end's address on the newest connection. */
  get localAddr(): IpAddress {
    return this.#connector.caller.transport.connection.localAddr as IpAddress;
  }

  /** The server's address on the newest connection. */
  get remoteAddr(): IpAddress {
    return this.#connector.caller.transport.connection.remoteAddr as IpAddress;
  }

  /** What carries the newest connection. */
  get transport(): TransportName {
    return this.#connector.caller.transport.name;
  }

  /** Whether it takes calls: it has not been closed or shut down. */
  get isOpen(): boolean {
    return this.#open;
  }

  /** Whether it has a connection for new calls now. Without one, the next call connects. */
  get isConnected(): boolean {
    return this.#connector.caller.isOpen;
  }

  /**
   * Calls a method, and resolves to a reply that the caller owns. The body and `into` are borrowed until it settles.
   * A call never runs twice, but one that rejects may have run.
   */
  call<T extends ArrayBufferLike = ArrayBuffer>(
    method: MethodName<H, Reply>,
    body: Payload = NO_BYTES,
    options?: CallOptions<T>,
  ): Promise<Uint8Array<NoInfer<T>>> {
    let call: ClientCall;
    try {
      checkNames("call", CALL_OPTIONS, options);
      call = this.#prepare(method, body, options);
      if (options?.into !== undefined) call.into = toBytes("into", options.into);
      checkSignal(options?.signal);
    } catch (error) {
      return Promise.reject(error);
    }
    const reply = promiseFor(call);
    this.#connector.hold(1);
    this.#start(call, options?.signal);
    return reply as Promise<Uint8Array<T>>;
  }

  /** Calls a method that streams its reply. The body is borrowed until the first part has come. */
  stream(
    method: MethodName<H, AsyncIterable<Reply>>,
    body: Payload = NO_BYTES,
    options?: StreamOptions,
  ): ReplyStream {
    checkNames("stream", STREAM_OPTIONS, options);
    const connector = this.#connector;
    const signal = options?.signal;
    return new ReplyStream(this.#prepare(method, body, options), signal, {
      start: (call) => {
        this.#assertOpen();
        this.#start(call, signal);
      },
      abort: (call, reason) => connector.abort(call, reason),
      hold: (change) => connector.hold(change),
    });
  }

  /** Takes no more calls, lets the pending ones finish for up to 5 s, and then closes. */
  shutdown(options?: ShutdownOptions): Promise<void> {
    return drainAndClose(this, options, {
      drain: () => {
        this.#open = false;
        if (this.#pending > 0) this.#idle ??= Promise.withResolvers();
        return this.#idle?.promise;
      },
    });
  }

  /** Closes at once. Pending calls reject with `ECANCELED`. */
  close(): void {
    this.#open = false;
    this.#connector.close(connectionError("ECANCELED", "The client was closed before the call completed"));
  }

  /** @internal */
  async connect(signal?: AbortSignal): Promise<this> {
    await this.#connector.connect(signal);
    return this;
  }

  #assertOpen(): void {
    if (!this.#open) throw new TypeError("This client is closed");
  }

  #prepare(method: string, body: Payload, options: StreamOptions | undefined): ClientCall {
    this.#assertOpen();
    const call = new ClientCall(this.#names.get(method) ?? this.#learn(method), toViews("body", body));
    if (options?.metadata !== undefined) call.detail = encodeMetadata(options.metadata);
    return call;
  }

  #learn(method: string): Uint8Array {
    if (typeof method !== "string") throw new TypeError(`method must be a string, not ${describe(method)}`);
    const name = encodeName("A method's name", method);
    if (this.#names.size === NAMES_KEPT) this.#names.clear();
    this.#names.set(method, name);
    return name;
  }

  #start(call: ClientCall, signal: AbortSignal | undefined): void {
    if (signal !== undefined) {
      call.unlisten = onAbort(signal, (reason) => this.#connector.abort(call, reason));
    }
    this.#pending++;
    this.#connector.send(call, this.#pending === 1);
  }

  #onSettled(call: ClientCall): void {
    call.unlisten();
    if (call.type === CALL) this.#connector.hold(-1);
    this.#pending--;
    if (this.#pending === 0) this.#idle?.resolve();
  }
}

/**
 * Connects to {@link listenRpc}. With `typeof handlers` as its type argument, the compiler checks methods' names.
 *
 * @example
 * ```ts
 * import { connectRpc } from "rdmakit/rpc";
 *
 * await using client = await connectRpc({ hostname: "192.0.2.1", port: 7000 });
 * const reply = await client.call("reverse", Uint8Array.of(1, 2, 3), { signal: AbortSignal.timeout(1000) });
 * ```
 */
export async function connectRpc<H = Handlers>(options: ConnectRpcOptions): Promise<RpcClient<H>> {
  const settings = clientSettings(options);
  const target = `${settings.hostname} port ${settings.port}`;
  const client = new RpcClient<H>(target, settings.timeout, (signal) => dial(settings, signal));
  return await client.connect(settings.signal);
}
