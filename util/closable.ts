import { unlessAborted, type WaitOptions } from "./abort.ts";
import { MAX_DELAY, withDeadline } from "./deadline.ts";
import { connectionError, type RdmaError } from "./error.ts";
import { instance, integer, optional, readOptions } from "./options.ts";
import { ignore } from "./waiter.ts";

/** Options of a `shutdown`. */
export interface ShutdownOptions extends WaitOptions {
  /** The milliseconds that pending work gets. The default is 5,000, unless the method says otherwise. */
  timeout?: number;
}

/** A connection, socket, client or server. It ends at once with `using`, and in good order with `await using`. */
export abstract class Closable implements Disposable, AsyncDisposable {
  /** Whether it can still be used. */
  abstract readonly isOpen: boolean;

  /** Ends it at once. Closing twice is fine. */
  abstract close(): void;

  /** Lets what is under way finish, and then closes. */
  abstract shutdown(options?: ShutdownOptions): Promise<void>;

  /** The same as `close`, for `using`. */
  [Symbol.dispose](): void {
    this.close();
  }

  /** The same as `shutdown`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.shutdown();
  }
}

/** @internal The steps of a shutdown. */
export interface Drain {
  /** Stops taking work, and settles when the rest is done. It returns undefined if nothing is under way. */
  drain(): Promise<unknown> | undefined;
  /** Hears, before the close, that the time is up or the signal has aborted. If it throws, the shutdown rejects. */
  cut?(reason: RdmaError): void;
  /** The default of the option. */
  timeout?: number;
}

const SHUTDOWN = { timeout: optional(integer(0, MAX_DELAY)), signal: optional(instance(AbortSignal)) };

/** @internal Closes `end` once it has drained, the time is up or the signal aborts. Only a bad option leaves it open. */
export async function drainAndClose(
  end: { close(): void },
  options: ShutdownOptions | undefined,
  { drain, cut = ignore, timeout: usual = 5000 }: Drain,
): Promise<void> {
  const { timeout = usual, signal } = readOptions("shutdown", SHUTDOWN, options);
  const message =
    `Work was still pending ${timeout} ms after the shutdown began. The peer may not be receiving`;
  let deadline: AbortSignal | undefined;
  try {
    signal?.throwIfAborted();
    const drained = drain();
    if (drained === undefined) return;
    await withDeadline({ timeout, signal, operation: "shutdown", message }, (either) => {
      deadline = either;
      return unlessAborted(either, () => drained);
    });
  } catch (error) {
    if (signal?.aborted) cut(connectionError("ECONNABORTED", "The shutdown was aborted", error));
    else if (deadline?.aborted) return cut(deadline.reason);
    throw error;
  } finally {
    end.close();
  }
}
