// Memory under a name, and the rails that hold a key to it.
import { Closable, drainAndClose, type ShutdownOptions } from "../../util/closable.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import { newId } from "./format.ts";
import type { Loans } from "./loans.ts";
import type { PlacementOptions, Registration } from "./registration.ts";

/** Options of `server.publish`. */
export interface PublishOptions extends PlacementOptions {
  /** Lets clients write to it and send notices. By default they may only read. */
  write?: boolean;
}

/** @internal The server's end of a rail. */
export interface KeyHolder {
  readonly loans: Loans;
  /** It throws an RdmaError if this rail cannot carry the memory, and a TypeError if that has been closed. */
  keyFor(registration: Registration): RemoteRegion;
  /** Asks the client to give a key back. */
  recall(publication: string): void;
  /** Destroys its queue pair before it returns. */
  close(): void;
}

/** Memory that clients can open by name. `await using` withdraws it, and `using` closes it. */
export class Publication extends Closable {
  /** Its name. */
  readonly name: string;
  /** Its length in bytes. */
  readonly length: number;
  /** Whether clients may write to it. */
  readonly writable: boolean;
  /** @internal No later publication has it, whatever its name and server. */
  readonly id: string = newId();
  /** @internal */
  readonly registration: Registration;
  readonly #holders = new Set<KeyHolder>();
  readonly #onClose: () => void;
  /** Set once it takes no new clients. It resolves when no rail holds a key. */
  #returned: PromiseWithResolvers<void> | undefined;

  /** @internal */
  constructor(name: string, registration: Registration, options: { write: boolean; onClose(): void }) {
    super();
    this.name = name;
    this.length = registration.length;
    this.writable = options.write;
    this.registration = registration;
    this.#onClose = options.onClose;
  }

  /** Whether clients can still open it. Once they cannot, its name is free for other memory. */
  get isOpen(): boolean {
    return this.#returned === undefined;
  }

  /** How many rails hold a key to it. It falls to 0 when every client has closed it or gone. */
  get holders(): number {
    return this.#holders.size;
  }

  /**
   * Has each client finish its calls on this memory and give its keys back, and then closes. Only the rails of clients
   * that miss the deadline are reset.
   */
  withdraw(options?: ShutdownOptions): Promise<void> {
    return drainAndClose(this, options, { drain: () => this.recall() });
  }

  /** The same as {@link Publication.withdraw}. */
  shutdown(options?: ShutdownOptions): Promise<void> {
    return this.withdraw(options);
  }

  /**
   * Withdraws it at once: no client reaches the memory once this returns. A card may give the same key to other memory,
   * so the rails that still hold it are reset. Their other calls carry on after a reconnection.
   */
  close(): void {
    this.#returned ??= Promise.withResolvers();
    for (const holder of this.#holders) holder.close();
    this.#onClose();
    this.registration.unpin();
  }

  /** @internal Undefined if no rail holds a key. */
  recall(): Promise<void> | undefined {
    if (this.isOpen) { for (const holder of this.#holders) holder.recall(this.id); }
    this.#returned ??= Promise.withResolvers();
    return this.holders > 0 ? this.#returned.promise : undefined;
  }

  /** @internal A call that is under way may need another key during a withdrawal. */
  lend(holder: KeyHolder): RemoteRegion {
    const region = holder.keyFor(this.registration);
    this.#holders.add(holder);
    holder.loans.add(this, region.rkey);
    if (!this.isOpen) holder.recall(this.id);
    return region;
  }

  /** @internal */
  takeBack(holder: KeyHolder): void {
    this.#holders.delete(holder);
    holder.loans.delete(this);
    if (this.holders === 0) this.#returned?.resolve();
  }
}
