// The keys that the client of one rail holds. Where no card checks its reads and writes, this does. No I/O.
import type { HostBytes } from "../kit/host-bytes.ts";
import { protocolError } from "./format.ts";
import type { Publication } from "./publication.ts";

/** @internal */
export class Loans {
  readonly #keys = new Map<Publication, number>();
  readonly #byKey = new Map<number, Publication>();
  #lastKey = 0;
  /** The one whose bytes a socket is sending in place. */
  #sending: Publication | undefined;

  get publications(): Iterable<Publication> {
    return this.#keys.keys();
  }

  add(publication: Publication, key: number): void {
    this.delete(publication);
    this.#keys.set(publication, key);
    this.#byKey.set(key, publication);
  }

  delete(publication: Publication): void {
    const key = this.#keys.get(publication) as number;
    this.#keys.delete(publication);
    if (this.#byKey.get(key) === publication) this.#byKey.delete(key);
  }

  /** Only a reset stops a socket, which would otherwise send what the memory holds after its withdrawal. */
  assertUnused(publication: Publication): void {
    if (this.#sending === publication) throw protocolError("gave a key back that was in use");
  }

  unusedKey(): number {
    do this.#lastKey = (this.#lastKey + 1) >>> 0; while (this.#byKey.has(this.#lastKey));
    return this.#lastKey;
  }

  /** The memory behind a key, for as long as the client holds that. */
  reach(key: number, opcode: "read" | "write"): Pick<HostBytes, "length" | "view" | "countBorrower"> {
    const publication = this.#byKey.get(key);
    const bytes = publication?.registration.bytes;
    if (bytes === undefined) throw protocolError("used a key that it does not hold");
    if (opcode === "write" && !publication?.writable) throw protocolError("wrote to read-only memory");
    return {
      length: bytes.length,
      view: (offset, length) => {
        if (this.#byKey.get(key) !== publication) throw protocolError("gave a key back that was in use");
        return bytes.view(offset, length);
      },
      countBorrower: (change) => {
        this.#sending = change > 0 ? publication : undefined;
        bytes.countBorrower(change);
      },
    };
  }
}
