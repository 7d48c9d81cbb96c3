import { type Address, formatAddress } from "../cm/address.ts";
import type { CmEvent } from "../cm/event.ts";
import { checkPrivateData } from "../cm/parameters.ts";
import type { WaitOptions } from "../util/abort.ts";
import { withDeadline } from "../util/deadline.ts";
import { connectionError } from "../util/error.ts";
import { readOptions, type ShapeOf, unchecked } from "../util/options.ts";
import type { Device } from "../verbs/device/device.ts";
import type { ProtectionDomain } from "../verbs/memory/protection-domain.ts";
import { Connection } from "./connection.ts";
import { createQueues, type Domain, domainFor } from "./create-queues.ts";
import { Handshake, partPrivateData } from "./handshake.ts";
import { explainNetworkChanges } from "./network-change.ts";
import { borrowedDomain, CONNECTION, type ConnectionOptions } from "./options.ts";
import type { QueueDriver } from "./queue/driver.ts";
import { sharedDevice } from "./shared.ts";
import { TARGET } from "./target.ts";

/** Options of {@link ConnectionRequest.accept}. What is left out comes from the listener's options. */
export interface AcceptOptions extends ConnectionOptions, WaitOptions {
  /** Up to 196 bytes for the peer. */
  privateData?: ArrayBufferView;
}

const ACCEPT = {
  ...CONNECTION,
  signal: TARGET.signal,
  privateData: unchecked<AcceptOptions["privateData"]>(),
} satisfies ShapeOf<AcceptOptions>;

/** By now even a C peer has given up, so a request that nobody answered is dropped. */
const EXPIRY_MS = 120_000;

/**
 * A peer's connection request. Accept it or reject it; closing one that has had neither rejects it.
 *
 * @example
 * ```ts
 * import { listen } from "rdmakit";
 *
 * using listener = listen({ port: 7471 });
 * const request = (await listener.next())!;
 * const region = request.pd.allocate(1 << 20, { remoteRead: true, remoteWrite: true });
 * await using connection = await request.accept({ privateData: region.remote.toBytes() });
 * await connection.closed;
 * ```
 */
export class ConnectionRequest implements Disposable {
  /** The address that the peer connected to. */
  readonly localAddr: Address;
  /** The peer's address. */
  readonly remoteAddr: Address;
  /** What the peer sent along. InfiniBand and RoCE pad it with zeros to 56 bytes. */
  readonly privateData: Uint8Array<ArrayBuffer>;
  readonly #event: CmEvent;
  readonly #deviceName: string;
  readonly #defaults: ConnectionOptions;
  readonly #expiry: ReturnType<typeof setTimeout>;
  #domain: Domain | undefined;
  #state: "open" | "answered" | "expired" = "open";

  /** @internal */
  constructor(event: CmEvent, defaults: ConnectionOptions) {
    this.localAddr = event.id.localAddr as Address;
    this.remoteAddr = event.id.remoteAddr as Address;
    this.privateData = partPrivateData(event).data;
    this.#event = event;
    this.#deviceName = event.id.deviceName as string;
    this.#defaults = defaults;
    this.#expiry = setTimeout(() => this.#drop("expired"), EXPIRY_MS).unref();
  }

  /**
   * The card that it came in on. Unless it is a borrowed protection domain's, all connections share it and `close`
   * leaves it open.
   */
  get device(): Device {
    const borrowed = this.#defaults.pd?.device;
    return borrowed?.name === this.#deviceName ? borrowed : sharedDevice(this.#deviceName);
  }

  /** The protection domain that the connection will have, so that memory can be offered with the acceptance. */
  get pd(): ProtectionDomain {
    if (this.#domain === undefined) this.#assertOpen();
    return (this.#domain ??= domainFor(this.#event.id, this.#defaults.pd)).pd;
  }

  /** Whether it can still be accepted or rejected. */
  get isOpen(): boolean {
    return this.#state === "open";
  }

  /** Accepts it, and resolves once the peer has confirmed. If this rejects, the request is closed. */
  async accept(options: AcceptOptions = {}): Promise<Connection> {
    this.#assertOpen();
    const { id } = this.#event;
    const { localAddr, remoteAddr, privateData } = this;
    let driver: QueueDriver | undefined;
    try {
      const given = Object.entries(options).filter(([, value]) => value !== undefined);
      const settings = readOptions("accept", ACCEPT, { ...this.#defaults, ...Object.fromEntries(given) });
      const { timeout, signal } = settings;
      const data = checkPrivateData(options.privateData, "accept", id.privateDataLimits);
      const assembled = driver = createQueues(id, this.#choose(borrowedDomain(settings)), { settings });
      explainNetworkChanges(driver, { localAddr, remoteAddr });
      this.#answer("answered");
      const message = `Cannot accept ${formatAddress(remoteAddr)}: it did not confirm in ${timeout} ms`;
      await withDeadline(
        { timeout, signal, operation: "rdma_accept", message },
        (signal) => new Handshake(id, assembled, settings).accept(data, this.#event, signal),
      );
      return new Connection(driver, settings, { id, localAddr, remoteAddr, privateData });
    } catch (error) {
      driver?.close();
      this.close();
      throw error;
    }
  }

  /** Turns it down, with up to 148 bytes for the peer's `error.privateData`. */
  reject(options: { privateData?: ArrayBufferView } = {}): void {
    this.#assertOpen();
    this.#event.id.reject(options);
    this.close();
  }

  /** Rejects it, unless it has been answered. */
  close(): void {
    if (this.#state === "open") this.#drop("answered");
  }

  /** The same as {@link ConnectionRequest.close}, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }

  #choose(borrowed: ProtectionDomain | undefined): Domain {
    if (this.#domain !== undefined && borrowed !== undefined && borrowed !== this.#domain.pd) {
      throw new TypeError("request.pd is in use already, so accept cannot take another domain");
    }
    return this.#domain ??= domainFor(this.#event.id, borrowed);
  }

  #answer(state: "answered" | "expired"): void {
    this.#state = state;
    clearTimeout(this.#expiry);
  }

  #drop(state: "answered" | "expired"): void {
    this.#answer(state);
    this.#event.id.close();
    if (this.#domain?.owned) this.#domain.pd.close();
  }

  #assertOpen(): void {
    if (this.#state === "answered") throw new TypeError("This request has been answered already");
    if (this.#state === "expired") {
      throw connectionError("ETIMEDOUT", "The request went unanswered for two minutes");
    }
  }
}
