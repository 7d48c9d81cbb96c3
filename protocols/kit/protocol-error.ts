import { RdmaError } from "../../util/error.ts";
import { RemoteRegion } from "../../verbs/mod.ts";

/** @internal The error for a peer that does not keep to the protocol. `what` continues "The peer ...". */
export function protocolError(protocol: string, what: string): RdmaError {
  return new RdmaError(`The peer ${what}. Check that it speaks the ${protocol} protocol`, {
    code: "EPROTO",
    operation: protocol,
  });
}

/** @internal Memory that a peer offers, unless it runs past the end of the address space. */
export function offeredRegion(
  protocol: "rsockets" | "BeeGFS",
  fields: { address: bigint; rkey: number; length: number },
): RemoteRegion {
  if (fields.address + BigInt(fields.length) <= 2n ** 64n) return new RemoteRegion(fields);
  throw protocolError(
    protocol,
    `offered ${fields.length} bytes at 0x${fields.address.toString(16)}, beyond 64 bits`,
  );
}
