// The option `allow` of listeners, at both ends.
import type { Address } from "../cm/address.ts";
import type { CmId } from "../cm/id.ts";
import { RdmaError, toFailure } from "../util/error.ts";
import { ignore } from "../util/waiter.ts";
import { warnOnce } from "../util/warning.ts";

/** @internal What goes with the rejection, by which a client tells it from a port that nobody has. */
export const DENIAL: Uint8Array = new TextEncoder().encode("rdmakit: not allowed");

/** @internal A throw or a promise is a refusal. */
export function isAllowed<A extends Address>(remoteAddr: A, allow: (remoteAddr: A) => unknown): boolean {
  try {
    const answer = allow(remoteAddr);
    if (!(answer instanceof Promise)) return Boolean(answer);
    answer.catch(ignore);
    throw new TypeError("It must return a boolean, not a promise");
  } catch (error) {
    const message = `A listener has refused a peer because its allow failed. ${toFailure(error).message}`;
    warnOnce("RDMAKIT_ALLOW_FAILED", message);
    return false;
  }
}

/** @internal Whether `allow` admits the peer of a connection request. If not, the request is rejected and closed. */
export function screen(id: CmId, allow: (remoteAddr: Address) => unknown): boolean {
  if (isAllowed(id.remoteAddr as Address, allow)) return true;
  try {
    id.reject({ privateData: DENIAL });
  } catch {
    // The peer has given up already.
  }
  id.close();
  return false;
}

/** @internal The error for a client that `allow` has kept out, in place of a plain rejection. */
export function explainDenial(error: unknown, target: string): unknown {
  return error instanceof RdmaError && isDenial(error.privateData) ? denial(target, error.operation) : error;
}

/** @internal A rejection's private data may be padded. */
export function isDenial(bytes: Uint8Array | undefined): boolean {
  return DENIAL.every((byte, i) => bytes?.[i] === byte);
}

/** @internal */
export function denial(target: string, operation: string): RdmaError {
  return new RdmaError(
    `Cannot connect to ${target}: the listener's allow does not admit this host's address`,
    { code: "EACCES", operation },
  );
}
