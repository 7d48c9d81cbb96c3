import { abortable, onAbort } from "./abort.ts";
import { checkSignal } from "./check.ts";
import { RdmaError } from "./error.ts";

/** @internal The longest that a timer can wait. */
export const MAX_DELAY = 2 ** 31 - 1;

/** @internal Resolves after some milliseconds, or rejects with the signal's reason. */
export function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return abortable(signal, (resolve) => {
    const timer = setTimeout(resolve, milliseconds);
    return () => clearTimeout(timer);
  });
}

/** @internal Runs `work` with a signal that follows the caller's, and aborts with `ETIMEDOUT` after `timeout`. */
export async function withDeadline<T>(
  { timeout, signal, operation, message }: {
    timeout: number;
    signal?: AbortSignal;
    operation: string;
    /** A function is called only once the time is up. */
    message: string | (() => string);
  },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  checkSignal(signal);
  const controller = new AbortController();
  const timer = setTimeout(() => {
    const text = typeof message === "string" ? message : message();
    controller.abort(new RdmaError(text, { code: "ETIMEDOUT", operation }));
  }, timeout);
  const unlisten = onAbort(signal, (reason) => controller.abort(reason));
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    unlisten();
  }
}
