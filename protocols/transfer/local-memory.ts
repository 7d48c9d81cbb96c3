// A client's own memory, which every peer of its thread can use.
import { checkSpan } from "../../util/check.ts";
import type { Access } from "../../verbs/mod.ts";
import { transferError } from "./format.ts";
import { type MemorySource, type PlacementOptions, Registration } from "./registration.ts";
import type { TransferSession } from "./session.ts";

/** Options of `peer.register`. */
export interface RegisterOptions extends PlacementOptions, Pick<Access, "localWrite"> {}

/** A registration, and how many local memories each peer uses it through. */
interface Shared {
  registration: Registration;
  users: Map<TransferSession, number>;
}

/** What is registered now, by buffer and then by range and options, so that registering it again pins nothing. */
const registered = new WeakMap<object, Map<string, Shared>>();

function rangeOf(source: object): unknown[] {
  const { byteOffset, byteLength, fd, offset, address, length } = source as Record<string, unknown>;
  return [byteOffset ?? offset ?? 0, byteLength ?? length, fd, address];
}

/** Memory of this process that every peer can use. It is pinned while any peer that has used it is open. */
export class LocalMemory implements Disposable {
  /** Its length in bytes. */
  readonly length: number;
  readonly #sessions = new Set<TransferSession>();
  readonly #shared: Shared;
  readonly #siblings: Map<string, Shared>;
  readonly #key: string;
  #closed = false;

  /** @internal */
  constructor(session: TransferSession, source: MemorySource, options: RegisterOptions) {
    const registration = new Registration(source, { ...options, readTarget: options.localWrite });
    const buffer = ArrayBuffer.isView(source) ? source.buffer : source;
    this.#siblings = registered.get(buffer) ?? new Map();
    this.#key = `${rangeOf(source)} ${JSON.stringify(options)}`;
    this.#shared = this.#siblings.get(this.#key) ?? { registration, users: new Map() };
    const { registration: shared } = this.#shared;
    const { rails } = session;
    this.length = (rails.transport === "tcp" ? shared.requireBytes() : shared.pin(rails.domains)).length;
    registered.set(buffer, this.#siblings.set(this.#key, this.#shared));
    this.registrationFor(session);
  }

  /** Whether it can still be used: neither it nor the memory behind it has been closed. */
  get isOpen(): boolean {
    return !this.#closed && this.#shared.registration.bytes?.isOpen !== false;
  }

  /** The memory itself, if it has bytes in JavaScript. On Bun it throws above 4 GiB: use {@link LocalMemory.view}. */
  get bytes(): Uint8Array {
    return this.view(0, this.length);
  }

  /** A part of the memory, without a copy. */
  view(offset: number, length: number): Uint8Array {
    const { bytes } = this.#shared.registration;
    if (!this.isOpen) throw new TypeError("This local memory is closed");
    if (bytes === undefined) throw new TypeError("This is foreign memory, which has no bytes in JavaScript");
    checkSpan(offset, length, this.length, "the local memory");
    return bytes.view(offset, length);
  }

  /** @internal */
  registrationFor(session: TransferSession): Registration {
    if (this.#closed) throw new TypeError("This local memory is closed");
    const { registration, users } = this.#shared;
    if (this.#sessions.has(session)) return registration;
    this.#sessions.add(session);
    session.memories.add(this);
    users.set(session, (users.get(session) ?? 0) + 1);
    return registration;
  }

  /** @internal No card may have a work request of that peer for it. */
  leave(session: TransferSession): void {
    if (!this.#sessions.delete(session)) return;
    session.memories.delete(this);
    const { registration, users } = this.#shared;
    const others = users.get(session) as number - 1;
    if (others > 0) return void users.set(session, others);
    users.delete(session);
    if (users.size > 0) return registration.unpin(session.rails.cards.unshared);
    registration.unpin();
    if (this.#siblings.get(this.#key) === this.#shared) this.#siblings.delete(this.#key);
  }

  /** Takes it from the cards, and leaves it allocated. Calls that use it reject with `ECANCELED`. */
  close(): void {
    this.#closed = true;
    for (const session of this.#sessions) {
      session.scheduler.cancel(
        this,
        () => transferError("ECANCELED", "The local memory was closed during the call"),
      );
      this.leave(session);
    }
  }

  /** The same as {@link LocalMemory.close}, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }
}
