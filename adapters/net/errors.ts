// Errors with the codes and fields that programs written for node:net look at.
import { constants } from "node:os";
import { RdmaError } from "../../util/error.ts";

/** @internal Gives a failure `syscall` and `errno`, and an errno's name in place of a completion status. */
export function toSystemError(error: unknown, syscall: string, fields?: object): Error {
  if (!(error instanceof RdmaError)) return error as Error;
  const { message, operation } = error;
  const code = error.code === "RETRY_EXC_ERR"
    ? "ETIMEDOUT"
    : error.code.endsWith("_ERR")
    ? "ECONNRESET"
    : error.code;
  const errno = (constants.errno as Record<string, number | undefined>)[code];
  const named = code === error.code ? error : new RdmaError(message, { code, operation, cause: error });
  return Object.assign(named, { errno: errno && -errno, syscall }, fields);
}
