import type { IpAddress } from "../../cm/mod.ts";
import type { Payload } from "../../connection/mod.ts";
import { onAbort, unlessAborted, type WaitOptions } from "../../util/abort.ts";
import { toBytes } from "../../util/bytes.ts";
import { checkSignal, describe } from "../../util/check.ts";
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import { withDeadline } from "../../util/deadline.ts";
import { connectionError, peerGone } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import { promiseFor } from "../../util/waiter.ts";
import { NO_BYTES, toViews } from "./body.ts";
import { Caller, type CallerOwner, ClientCall, rejectCall } from "./caller.ts";
import { encodeName } from "./format.ts";
import { dial } from "./handshake.ts";
import { type ClientSettings, clientSettings, type ConnectRpcOptions } from "./options.ts";

const NAMES_KEPT = 256;

/** Options of {@link RpcClient.call}. */
export interface CallOptions extends WaitOptions {
  /** Where the reply goes. The call resolves to a view of its start, or rejects with `EMSGSIZE` if it is too short. */
  into?: ArrayBufferView;
}

/** Makes calls to one server, and connects again after a failure. Only pending calls keep the process alive. */
export class RpcClient extends Closable {
  readonly #settings: ClientSettings;
  readonly #owner: CallerOwner = { waiting: new Fifo(), onSettled: (call) => this.#onSettled(call) };
  readonly #names = new Map<string, Uint8Array>();
  /** The newest connection, which may have ended. */
  #caller!: Caller;
  #connecting: AbortController | undefined;
  #pending = 0;
  #open = true;
  #idle: PromiseWithResolvers<void> | undefined;

  /** @internal */
  constructor(settings: ClientSettings) {
    super();
    this.#settings = settings;
  }

  /** This end's address on the newest connection. */
  get localAddr(): IpAddress {
    return this.#caller.transport.connection.localAddr as IpAddress;
  }

  /** The server's address on the newest connection. */
  get remoteAddr(): IpAddress {
    return this.#caller.transport.connection.remoteAddr as IpAddress;
  }

  /** Whether it takes calls: it has not been closed or shut down. */
  get isOpen(): boolean {
    return this.#open;
  }

  /** Whether it has a connection now. Without one, the next call connects. */
  get isConnected(): boolean {
    return this.#caller.isOpen;
  }

  /**
   * Calls a method, and resolves to a reply that the caller owns. The body and `into` are borrowed until it settles.
   * A call is never sent twice, so one that rejects may or may not have run.
   */
  call(method: string, body: Payload = NO_BYTES, options?: CallOptions): Promise<Uint8Array> {
    let call: ClientCall;
    try {
      if (!this.#open) throw new TypeError("This client is closed");
      const into = options?.into === undefined ? undefined : toBytes("into", options.into);
      call = new ClientCall(this.#names.get(method) ?? this.#learn(method), toViews("body", body), into);
      checkSignal(options?.signal);
    } catch (error) {
      return Promise.reject(error);
    }
    const reply = promiseFor(call);
    const caller = this.#caller;
    const { waiting } = this.#owner;
    if (options?.signal !== undefined) {
      call.unlisten = onAbort(options.signal, (reason) => this.#abort(call, reason));
    }
    const alone = ++this.#pending === 1;
    if (alone) caller.transport.connection.ref();
    if (waiting.length > 0 || !caller.offer(call)) {
      waiting.push(call);
      if (!caller.isOpen) this.#reconnect();
    } else if (alone) caller.transport.flush();
    else caller.transport.flushSoon();
    return reply;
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
    const reason = connectionError("ECANCELED", "The client was closed before the call completed");
    this.#open = false;
    this.#connecting?.abort(reason);
    this.#caller.end(reason);
    this.#failWaiting(reason);
  }

  /** @internal */
  async connect(signal: AbortSignal | undefined): Promise<void> {
    const { hostname, port, timeout } = this.#settings;
    const message = `Cannot connect to ${hostname} port ${port}: no answer in ${timeout} ms. ` +
      "Check that the host is up, that RDMA works between the two, and that its program accepts";
    await withDeadline({ timeout, signal, operation: "connect", message }, async (deadline) => {
      const caller = new Caller(await dial(this.#settings, deadline), this.#owner);
      const { connection } = caller.transport;
      connection.closed.then(({ error = peerGone() }) => {
        const message =
          "The server turned the connection down. It is shutting down, or has reached maxClients";
        caller.welcomed.reject(connectionError("ECONNREFUSED", message, error));
        // A server that takes connections and drops them must not be dialled for ever.
        if (caller === this.#caller && this.#connecting === undefined) this.#failWaiting(error);
        caller.end(error);
      });
      caller.welcomed.promise.catch(() => {});
      caller.transport.start(caller);
      await unlessAborted(deadline, () => caller.welcomed.promise).catch((error) => {
        caller.end(error);
        throw error;
      });
      if (!caller.isOpen) throw peerGone();
      this.#caller = caller;
      this.#connecting = undefined;
      if (this.#pending === 0) connection.unref();
      if (signal?.aborted) caller.end(signal.reason);
    });
  }

  #reconnect(): void {
    if (this.#connecting !== undefined) return;
    this.#connecting = new AbortController();
    this.connect(this.#connecting.signal).catch((error) => {
      this.#connecting = undefined;
      this.#failWaiting(error);
    });
  }

  #learn(method: string): Uint8Array {
    if (typeof method !== "string") throw new TypeError(`method must be a string, not ${describe(method)}`);
    const name = encodeName("A method's name", method);
    if (this.#names.size === NAMES_KEPT) this.#names.clear();
    this.#names.set(method, name);
    return name;
  }

  #abort(call: ClientCall, reason: unknown): void {
    if (call.caller !== undefined) return call.caller.fail(call, reason);
    this.#owner.waiting.remove(call);
    rejectCall(call, reason, this.#owner);
  }

  #failWaiting(reason: unknown): void {
    for (const call of this.#owner.waiting.clear()) rejectCall(call, reason, this.#owner);
  }

  #onSettled(call: ClientCall): void {
    call.unlisten();
    if (--this.#pending > 0) return;
    this.#caller.transport.connection.unref();
    this.#idle?.resolve();
  }
}

/**
 * Connects to {@link listenRpc}.
 *
 * @example
 * ```ts
 * import { connectRpc } from "rdmakit/rpc";
 *
 * await using client = await connectRpc({ hostname: "192.0.2.1", port: 7000 });
 * const reply = await client.call("reverse", Uint8Array.of(1, 2, 3), { signal: AbortSignal.timeout(1000) });
 * ```
 */
export async function connectRpc(options: ConnectRpcOptions): Promise<RpcClient> {
  const settings = clientSettings(options);
  const client = new RpcClient(settings);
  await client.connect(settings.signal);
  return client;
}
