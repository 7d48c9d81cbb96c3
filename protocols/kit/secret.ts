// How two ends show each other that they know a secret, as docs/reference/wire-formats.md describes it.
import { unlessAborted, type WaitOptions } from "../../util/abort.ts";
import { RdmaError } from "../../util/error.ts";
import { type Check, optional, text } from "../../util/options.ts";
import { ignore } from "../../util/waiter.ts";

/** @internal The bytes of the challenge in each end's greeting. They are zeros if it has no secret. */
export const CHALLENGE_SIZE = 16;

/** @internal The check of the option. */
export const secret: Check<string | undefined> = optional(text(1));

/** @internal What carries the two proofs: a `Connection`, or anything else that keeps messages whole. */
export interface ProofCarrier {
  send(bytes: Uint8Array): unknown;
  receive(options: WaitOptions): Promise<{ bytes: Uint8Array; close?(): void } | null>;
}

type Role = "client" | "server";

const HMAC = { name: "HMAC", hash: "SHA-256" };
/** What a server sends in place of its proof. */
const REFUSAL = Uint8Array.of(0);

/**
 * @internal One end's part in the admission of one connection. The client proves first, so that a stranger gets nothing
 * from a server with which to try guesses.
 */
export class Proof {
  /** For this end's greeting. */
  readonly challenge: Uint8Array = new Uint8Array(CHALLENGE_SIZE);
  readonly #protocol: string;
  readonly #role: Role;
  readonly #secret: string | undefined;

  /** `protocol` goes into each proof, so that one for calls is no good for transfers. */
  constructor(protocol: string, role: Role, secret: string | undefined) {
    this.#protocol = protocol;
    this.#role = role;
    this.#secret = secret;
    if (secret !== undefined) crypto.getRandomValues(this.challenge as Uint8Array<ArrayBuffer>)[0] |= 1;
  }

  /** Throws `EACCES` if only one end has a secret. A server calls it before it allocates anything. */
  screen(peerChallenge: Uint8Array): void {
    const peerHasOne = peerChallenge.some((byte) => byte !== 0);
    if (peerHasOne === (this.#secret !== undefined)) return;
    const [has, lacks] = peerHasOne ? [this.#peer, this.#role] : [this.#role, this.#peer];
    throw this.#denied(`The ${has} has a secret and the ${lacks} has none`);
  }

  /** Resolves once the peer has proved it, or at once if neither has a secret. Close the carrier if it rejects. */
  async exchange(carrier: ProofCarrier, peerChallenge: Uint8Array, signal?: AbortSignal): Promise<void> {
    this.screen(peerChallenge);
    if (this.#secret === undefined) return;
    const encoder = new TextEncoder();
    const isClient = this.#role === "client";
    const challenges = isClient
      ? [...this.challenge, ...peerChallenge]
      : [...peerChallenge, ...this.challenge];
    const claimOf = (role: Role): Uint8Array<ArrayBuffer> =>
      Uint8Array.of(...encoder.encode(`${this.#protocol} ${role}`), ...challenges);
    const key = await crypto.subtle.importKey("raw", encoder.encode(this.#secret), HMAC, false, [
      "sign",
      "verify",
    ]);
    const own = new Uint8Array(await crypto.subtle.sign(HMAC, key, claimOf(this.#role)));

    if (isClient) post(carrier, own);
    const message = await carrier.receive({ signal });
    if (message === null) {
      throw new RdmaError(`The ${this.#peer} closed the connection before it had proved the secret`, {
        code: "ECONNRESET",
        operation: this.#protocol,
      });
    }
    const theirs = Uint8Array.from(message.bytes.subarray(0, own.length + 1));
    message.close?.();
    if (await crypto.subtle.verify(HMAC, key, theirs, claimOf(this.#peer))) {
      if (!isClient) post(carrier, own);
      return;
    }
    // The refusal must be out before the connection closes, and the client need not take it.
    if (!isClient) await unlessAborted(signal, () => post(carrier, REFUSAL));
    throw this.#denied(`The ${this.#peer} has another secret`);
  }

  get #peer(): Role {
    return this.#role === "client" ? "server" : "client";
  }

  #denied(reason: string): RdmaError {
    return new RdmaError(`${reason}. Give both ends the same secret`, {
      code: "EACCES",
      operation: this.#protocol,
    });
  }
}

/** A send that fails ends the carrier, and the next use of that says why. */
function post(carrier: ProofCarrier, bytes: Uint8Array): Promise<unknown> {
  return Promise.try(() => carrier.send(bytes)).catch(ignore);
}
