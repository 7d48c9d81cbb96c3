const lenders = new WeakSet<ArrayBufferLike>();

/** @internal Whether `bytes` lie in a receive buffer that has been lent from. */
export function isLent(bytes: Uint8Array): boolean {
  return lenders.has(bytes.buffer);
}

/**
 * Received bytes, lent in place. The peer cannot use their part of the receive buffer until the loan is disposed, so
 * declare it with `using`.
 */
export class SocketLoan implements Disposable {
  /** @internal Where in the stream it starts. */
  readonly position: number;
  readonly #onClose: (loan: SocketLoan) => void;
  #bytes: Uint8Array<ArrayBuffer> | undefined;

  /** @internal */
  constructor(bytes: Uint8Array<ArrayBuffer>, position: number, onClose: (loan: SocketLoan) => void) {
    lenders.add(bytes.buffer);
    this.position = position;
    this.#bytes = bytes;
    this.#onClose = onClose;
  }

  /** At least one byte. They are valid until the loan or its socket closes; `slice` keeps them. */
  get bytes(): Uint8Array<ArrayBuffer> {
    if (this.#bytes === undefined) throw new TypeError("This loan or its socket is closed");
    return this.#bytes;
  }

  /** Whether it has not been closed. */
  get isOpen(): boolean {
    return this.#bytes !== undefined;
  }

  /** Gives the bytes back. */
  close(): void {
    if (this.#bytes === undefined) return;
    this.#bytes = undefined;
    this.#onClose(this);
  }

  /** The same as {@link SocketLoan.close}, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }
}
