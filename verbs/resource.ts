import { countLocked } from "./memory/locked.ts";

/**
 * Something native with one owner. Closing it closes its children first, closing twice is fine, and any other use
 * after that throws a TypeError. It stays open until it or its parent is closed: the collector never closes it.
 */
export abstract class Resource implements Disposable {
  /** @internal Called when its last child has gone. */
  declare onEmpty?: () => void;
  readonly #noun: string;
  #parents: readonly Resource[] = [];
  #children: Set<Resource> | undefined;
  #closed = false;
  #handle: number;
  #lockedBytes = 0;

  /** @internal */
  constructor(noun: string, handle: number, parents: readonly Resource[]) {
    this.#noun = noun;
    this.#handle = handle;
    this.moveTo(parents);
  }

  /** Whether it can still be used: neither it nor a parent has been closed. */
  get isOpen(): boolean {
    return !this.#closed;
  }

  /** The address of the C object, for use with `rdmakit/ffi`. */
  get handle(): number {
    this.assertOpen();
    return this.#handle;
  }

  /** Releases it, after everything that depends on it. */
  close(): void {
    if (this.#closed) return;
    const itself = (): void => {
      // A child may have closed this resource in turn.
      if (this.#closed) return;
      this.#closed = true;
      try {
        this.release(this.#handle);
      } finally {
        this.setLockedBytes(0);
        this.moveTo([]);
      }
    };
    closeAll([...this.children(), { close: itself }]);
  }

  /** The same as {@link Resource.close}, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }

  /** @internal */
  assertOpen(): void {
    if (this.#closed) throw new TypeError(`This ${this.#noun} is closed`);
  }

  /** @internal */
  get hasChildren(): boolean {
    return Boolean(this.#children?.size);
  }

  /** @internal The children in the order in which to close them: the youngest first. */
  children(): Resource[] {
    return [...this.#children ?? []].reverse();
  }

  /** @internal Changes which resources this one depends on. */
  moveTo(parents: readonly Resource[]): void {
    for (const parent of this.#parents) {
      if (parent.#children?.delete(this) && !parent.hasChildren) parent.onEmpty?.();
    }
    this.#parents = parents;
    for (const parent of parents) (parent.#children ??= new Set()).add(this);
  }

  /** @internal States what it pins until it closes. */
  protected setLockedBytes(bytes: number): void {
    countLocked(bytes - this.#lockedBytes);
    this.#lockedBytes = bytes;
  }

  /** @internal Frees the native object. The children are closed by now. */
  protected abstract release(handle: number): void;
}

/** @internal A resource with no native object. It runs a function just before any parent is released. */
export class Dependant extends Resource {
  readonly #onClose: () => void;

  constructor(parents: readonly Resource[], onClose: () => void) {
    super("dependant", 0, parents);
    this.#onClose = onClose;
  }

  protected release(): void {
    this.#onClose();
  }
}

/** @internal Closes each, even after one has failed, and then throws the first failure. */
export function closeAll(parts: { close(): void }[]): void {
  const failures: unknown[] = [];
  for (const part of parts) {
    try {
      part.close();
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}
