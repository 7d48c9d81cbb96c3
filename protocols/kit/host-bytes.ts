import { checkSpan } from "../../util/check.ts";
import { backings, Memory } from "../../verbs/memory/memory.ts";
import { checkRegistrable } from "../../verbs/memory/registration.ts";

/** @internal What `pd.register` takes, for the processor to read and write. Its owner may close it at any time. */
export class HostBytes {
  readonly length: number;
  readonly #source: Memory | Uint8Array;
  readonly #memory: Memory | undefined;

  constructor(given: Memory | ArrayBufferLike | ArrayBufferView) {
    const source = given instanceof Memory ? given : checkRegistrable(given);
    this.length = source.length;
    this.#source = source;
    this.#memory = source instanceof Memory ? source : backings.get(source.buffer)?.memory;
    this.assertOpen();
  }

  get isOpen(): boolean {
    return this.#source.length !== 0 && this.#memory?.isOpen !== false;
  }

  assertOpen(): void {
    if (!this.isOpen) throw new TypeError("This memory is closed");
  }

  view(offset: number, length: number): Uint8Array {
    const source = this.#source;
    this.assertOpen();
    if (source instanceof Memory) return source.view(offset, length);
    checkSpan(offset, length, this.length, "the memory");
    return source.subarray(offset, offset + length);
  }

  /** Counts a socket in or out that has a view of it. Until the last is out, closing gives its pages to no other memory. */
  countBorrower(change: 1 | -1): void {
    this.#memory?.countRegistration(change);
  }
}
