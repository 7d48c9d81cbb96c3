import { eventError } from "../cm/errors.ts";
import type { CmEvent, CmPeerParameters } from "../cm/event.ts";
import type { CmId } from "../cm/id.ts";
import type { CmAcceptParameters } from "../cm/parameters.ts";
import { abortable } from "../util/abort.ts";
import { connectionError, peerGone } from "../util/error.ts";
import type { Waiter } from "../util/waiter.ts";
import type { MemoryRegion } from "../verbs/memory/region.ts";
import type { RemoteRegion } from "../verbs/memory/remote-region.ts";
import { appendKey, splitKey } from "./confirmation-key.ts";
import type { Settings } from "./options.ts";
import type { CloseInfo, QueueDriver, QueueListener } from "./queue/driver.ts";
import { noteRemoval } from "./shared.ts";

/** A peer may disconnect as soon as it has our last message, ahead of that message's completion. */
const LAST_COMPLETION_WAIT_MS = 100;

/** @internal An event's private data, and on iWARP the confirmation key that may follow it. */
export function partPrivateData({ id, privateData }: CmEvent): ReturnType<typeof splitKey> {
  return id.transport === "iwarp" ? splitKey(privateData) : { data: privateData };
}

/** @internal Takes a driver's queue pair through the connection manager's steps, and follows its events after. */
export class Handshake implements QueueListener {
  readonly #id: CmId;
  readonly #driver: QueueDriver;
  readonly #settings: Settings;
  readonly #iwarp: boolean;
  #pending: Waiter<Uint8Array<ArrayBuffer>> | undefined;
  /** On iWARP, the byte that the peer reads to learn that its earlier work requests have arrived. */
  #byte: MemoryRegion | undefined;
  /** Whether a connect has had no event yet. */
  #unanswered = false;
  /** Set once the peer has disconnected. */
  #lastCompletion: ReturnType<typeof setTimeout> | undefined;

  constructor(id: CmId, driver: QueueDriver, settings: Settings) {
    this.#id = id;
    this.#driver = driver;
    this.#settings = settings;
    this.#iwarp = id.transport === "iwarp";
    driver.listeners.add(this);
    id.observe((event) => this.#guarded(() => this.#onEvent(event)), (error) => driver.fail(error));
  }

  /** Asks for a connection. Resolves to the private data of the acceptance. */
  connect(privateData: Uint8Array, signal: AbortSignal): Promise<Uint8Array<ArrayBuffer>> {
    this.#id.connect({
      ...this.#parameters(undefined),
      privateData: this.#iwarp ? this.#offerKey(privateData, "connect") : privateData,
    });
    this.#unanswered = true;
    return this.#established(signal);
  }

  /** Accepts the request that `event` has brought. */
  async accept(privateData: Uint8Array, event: CmEvent, signal: AbortSignal): Promise<void> {
    const { key } = partPrivateData(event);
    const parameters = {
      ...this.#parameters(event.parameters),
      privateData: key === undefined ? privateData : this.#offerKey(privateData, "accept"),
    };
    this.#confirmWith(key, parameters);
    this.#bringUp(parameters);
    this.#id.accept(parameters);
    await this.#established(signal);
  }

  onEarlyData(): void {
    this.#guarded(() => this.#pending && this.#id.notify());
  }

  /** Runs `release`, which destroys the queue pair, as soon as that would not block. */
  afterAnswer(release: () => void): void {
    if (!this.#unanswered || !this.#driver.qp.pd.device.quirks.connectBlocksDestroy) return release();
    this.#id.setRef(false);
    this.#id.observe(release, release);
  }

  onFlush(): boolean {
    // iWARP flushes the queue pair when the peer refuses or disconnects, and tells afterwards.
    if (this.#iwarp && (this.#unanswered || this.#pending !== undefined)) return true;
    if (this.#iwarp || this.#lastCompletion !== undefined) this.#driver.end(undefined);
    else this.#id.channel.fetch(Infinity);
    return false;
  }

  onEnd({ error }: CloseInfo): void {
    clearTimeout(this.#lastCompletion);
    this.#unanswered = false;
    this.#pending?.reject(
      error ?? connectionError("ECANCELED", "The connection's domain was closed during the handshake"),
    );
    this.#pending = undefined;
    // Destroying the id rejects or disconnects, whichever is due, and answers a peer that has disconnected.
    this.#id.close();
    this.#byte?.close();
  }

  #offerKey(privateData: Uint8Array, step: "connect" | "accept"): Uint8Array {
    // It is also where our own confirmations land.
    this.#byte = this.#driver.qp.pd.allocate(1, { remoteRead: true, readTarget: true });
    return appendKey(privateData, this.#byte.remote, this.#id.privateDataLimits[step]);
  }

  #confirmWith(remote: RemoteRegion | undefined, { initiatorDepth }: CmAcceptParameters): void {
    if (initiatorDepth !== 0) {
      this.#driver.sends.confirmWithReads(remote && this.#byte && { local: this.#byte, remote });
    }
  }

  #parameters(peer: CmPeerParameters | undefined): CmAcceptParameters {
    const { qp } = this.#driver;
    const { limits } = qp.pd.device;
    // Confirmations are reads, whether or not the user wants any.
    const readDepth = Math.max(this.#settings.readDepth, qp.pd.device.quirks.completesEarly ? 1 : 0);
    const initiatorDepth = Math.min(readDepth, limits.readDepth, peer?.initiatorDepth ?? Infinity);
    const responderResources = Math.min(
      readDepth,
      limits.responderDepth,
      peer?.responderResources ?? Infinity,
    );
    this.#driver.readDepth = Math.min(initiatorDepth, this.#settings.readDepth);
    return {
      qpNumber: qp.qpNumber,
      srq: qp.srq !== undefined,
      initiatorDepth,
      responderResources,
    };
  }

  #bringUp({ initiatorDepth, responderResources }: CmAcceptParameters): void {
    const { ackTimeout, serviceLevel } = this.#settings;
    this.#id.bringUp(this.#driver.qp, { initiatorDepth, responderResources, ackTimeout, serviceLevel });
  }

  #established(signal: AbortSignal): Promise<Uint8Array<ArrayBuffer>> {
    this.#id.setRef(true);
    return abortable(signal, (resolve, reject) => {
      this.#pending = { resolve, reject };
      return () => this.#pending = undefined;
    });
  }

  #succeed(privateData: Uint8Array<ArrayBuffer>): void {
    if (this.#pending === undefined) return;
    this.#id.setRef(false);
    this.#pending.resolve(privateData);
    this.#pending = undefined;
  }

  #onEvent(event: CmEvent): void {
    const answers = this.#unanswered;
    this.#unanswered = false;
    switch (event.type) {
      case "CONNECT_RESPONSE":
        if (this.#driver.closeInfo !== undefined) return;
        this.#bringUp(this.#parameters(event.parameters));
        this.#id.establish();
        return this.#succeed(event.privateData);
      case "ESTABLISHED": {
        const { data, key } = partPrivateData(event);
        if (answers && this.#iwarp) this.#confirmWith(key, this.#parameters(event.parameters));
        return this.#succeed(data);
      }
      case "DISCONNECTED":
        // If the handshake's last message was lost, messages may have come all the same.
        this.#succeed(new Uint8Array(0));
        return this.#onDisconnect();
      case "DEVICE_REMOVAL":
        this.#driver.fail(eventError(event, this.#id.remoteAddr));
        return noteRemoval(this.#driver.qp.pd.device);
      case "REJECTED":
        // The kernel rejects for a peer that has accepted, and goes before the handshake's last message reaches it.
        if (this.#pending === undefined) return this.#onDisconnect();
        return this.#driver.fail(eventError(event, this.#id.remoteAddr));
      case "UNREACHABLE":
      case "CONNECT_ERROR":
        return this.#driver.fail(eventError(event, this.#id.remoteAddr));
    }
  }

  #onDisconnect(): void {
    const driver = this.#driver;
    if (driver.closeInfo !== undefined) return;
    if (driver.sends.posted.length === 0) return driver.end(undefined);
    driver.drain(peerGone);
    this.#lastCompletion = setTimeout(() => driver.end(undefined), LAST_COMPLETION_WAIT_MS);
  }

  #guarded(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.#driver.fail(error);
    }
  }
}
