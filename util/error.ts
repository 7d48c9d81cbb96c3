/** The codes that programs most often tell apart. Any other errno or completion status can occur too. */
// deno-fmt-ignore
export type RdmaErrorCode =
  | "EACCES" | "EADDRINUSE" | "EADDRNOTAVAIL" | "ECANCELED" | "ECONNABORTED" | "ECONNREFUSED" | "ECONNRESET"
  | "EHOSTUNREACH" | "EINVAL" | "EIO" | "ENETDOWN" | "ENOBUFS" | "ENODEV" | "ENOMEM" | "ENOTFOUND" | "EOPNOTSUPP"
  | "EMSGSIZE" | "ENOSYS" | "EPIPE" | "EPROTO" | "EREMOTE" | "ETIMEDOUT"
  | "EXDEV" | "CQ_ERR" | "LOC_LEN_ERR" | "LOC_PROT_ERR" | "QP_ACCESS_ERR"
  | "REM_ACCESS_ERR" | "REM_INV_REQ_ERR" | "REM_OP_ERR" | "RETRY_EXC_ERR" | "RNR_RETRY_EXC_ERR" | "WR_FLUSH_ERR"
  // deno-lint-ignore ban-types
  | (string & {});

/** Details that an {@link RdmaError} carries beside its message. */
export interface RdmaErrorOptions {
  /** The errno or completion status by name. */
  code: RdmaErrorCode;
  /** The C function or step that failed. */
  operation: string;
  /** The failure behind this one. */
  cause?: unknown;
  /** How many work requests of a list went in before the failure. */
  posted?: number;
  /** What the peer sent with its rejection. */
  privateData?: Uint8Array;
  /** The code that the peer's handler gave. */
  remoteCode?: string;
}

/**
 * A failure of the library, the card or the peer. Misuse is a TypeError or a RangeError instead.
 *
 * @example
 * ```ts
 * import { connect, RdmaError } from "rdmakit";
 *
 * try {
 *   await using connection = await connect({ hostname: "192.0.2.1", port: 7471 });
 * } catch (error) {
 *   if (!(error instanceof RdmaError && error.code === "ECONNREFUSED")) throw error;
 *   console.log("Nobody listens there yet");
 * }
 * ```
 */
export class RdmaError extends Error {
  /** The errno or completion status by name, such as `"ENOMEM"` or `"RETRY_EXC_ERR"`. */
  readonly code: RdmaErrorCode;
  /** The C function or step that failed, such as `"ibv_reg_mr"`. */
  readonly operation: string;
  /** After a failed post, how many work requests went in. They will complete; the rest will not. */
  declare readonly posted?: number;
  /** After a rejected connection, what the peer sent with its rejection. */
  declare readonly privateData?: Uint8Array<ArrayBuffer>;
  /** After `EREMOTE`, the code of the `RpcError` that the handler threw. */
  declare readonly remoteCode?: string;

  /** The message names the cause and, where there is one, the remedy. */
  constructor(message: string, options: RdmaErrorOptions) {
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    this.name = "RdmaError";
    this.code = options.code;
    this.operation = options.operation;
    if (options.posted !== undefined) this.posted = options.posted;
    if (options.privateData !== undefined) this.privateData = options.privateData.slice();
    if (options.remoteCode !== undefined) this.remoteCode = options.remoteCode;
  }
}

/** @internal An error of the connection as a whole. */
export function connectionError(code: RdmaErrorCode, message: string, cause?: unknown): RdmaError {
  return new RdmaError(message, { code, operation: "connection", cause });
}

/** @internal Whatever was thrown inside the connection, as the reason for its end. */
export function toFailure(error: unknown): RdmaError {
  if (error instanceof RdmaError) return error;
  return connectionError("EIO", error instanceof Error ? error.message : String(error), error);
}

/** @internal The error of a work request that the peer's disconnecting cut short or came before. */
export function peerGone(): RdmaError {
  return connectionError("ECONNRESET", "The peer has closed the connection, or its process has ended");
}
