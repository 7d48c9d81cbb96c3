// Errors with the codes and fields that programs written for node:net look at.
import { constants } from "node:os";
import { RdmaError } from "../../util/error.ts";

/** @internal Gives a failure `syscall`, `errno` and the start of Node's message, and an errno's name in place of a completion status. */
export function toSystemError(
  error: unknown,
  syscall: string,
  fields?: { address?: string; port?: number; hostname?: string },
): Error {
  if (!(error instanceof RdmaError)) return error as Error;
  const { message, operation, privateData } = error;
  const code = error.code === "RETRY_EXC_ERR"
    ? "ETIMEDOUT"
    : error.code.endsWith("_ERR")
    ? "ECONNRESET"
    : error.code;
  const errno = (constants.errno as Record<string, number | undefined>)[code];
  const place = fields === undefined ? "" : ` ${fields.hostname ?? `${fields.address}:${fields.port}`}`;
  const cause = code === error.code ? error.cause : error;
  const named = new RdmaError(`${syscall} ${code}${place}: ${message}`, {
    code,
    operation,
    cause,
    privateData,
  });
  return Object.assign(named, { errno: errno && -errno, syscall }, fields);
}
