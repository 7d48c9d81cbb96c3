import type { ReceiveRing } from "./receive-ring.ts";

/** @internal The slot of a message that holds no receive buffer. */
export const NO_SLOT = -1;

const NO_BYTES = new Uint8Array(0);

/** @internal What a completion tells of a message. */
export interface ReceiveCompletion {
  kind: Message["kind"];
  length: number;
  immediate: number | undefined;
  slot: number;
  /** The bytes, where they had to be copied out of the buffer. */
  copy: Uint8Array<ArrayBuffer> | undefined;
}

/**
 * Something that a peer sent. It holds one of the receive buffers until it is disposed, and a peer whose messages
 * hold them all has to wait. So declare it with `using`.
 */
export class Message implements Disposable {
  /** A send, or the news of a write with immediate data, whose bytes are in the region that it wrote to. */
  readonly kind: "send" | "write";
  /** The number of bytes sent or written. */
  readonly length: number;
  /** The 32 bits that came with it, if any. */
  readonly immediate: number | undefined;
  readonly #slot: number;
  #ring: ReceiveRing | undefined;
  #bytes: Uint8Array<ArrayBuffer> | undefined;

  /** @internal */
  constructor(ring: ReceiveRing, completion: ReceiveCompletion) {
    this.kind = completion.kind;
    this.length = completion.length;
    this.immediate = completion.immediate;
    this.#slot = completion.slot;
    this.#ring = ring;
    this.#bytes = completion.kind === "write" ? NO_BYTES : completion.copy;
  }

  /** Whether it has not been closed. */
  get isOpen(): boolean {
    return this.#ring !== undefined;
  }

  /** The bytes of a send, in place. They are valid until the message or its connection closes; `slice` keeps them. */
  get bytes(): Uint8Array<ArrayBuffer> {
    if (this.#ring === undefined) throw new TypeError("This message is closed");
    return this.#bytes ??= this.#ring.view(this.#slot, this.length);
  }

  /** Gives its buffer back for the next message, as soon as no request has its bytes. */
  close(): void {
    const ring = this.#ring;
    this.#ring = this.#bytes = undefined;
    if (this.#slot !== NO_SLOT) ring?.repost(this.#slot);
  }

  /** The same as {@link Message.close}, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }
}
