// What the sessions of one server share.
import { describe } from "../../util/check.ts";
import { Fifo } from "../../util/fifo.ts";
import { isolate } from "../../util/waiter.ts";
import { Admission } from "./admission.ts";
import { type Handlers, Methods } from "./handlers.ts";
import type { ServerSettings } from "./options.ts";
import type { ServerCall } from "./server-call.ts";

const RESOLVED = Promise.resolve();

/** @internal */
export class Service {
  readonly settings: ServerSettings;
  readonly methods: Methods;
  readonly admission: Admission<ServerCall>;
  /** Whether handlers must wait in `paused`. */
  isPaused = false;
  readonly paused = new Fifo<() => void>();

  constructor(settings: ServerSettings, handlers: Handlers) {
    this.settings = settings;
    this.methods = new Methods(handlers, settings.maxBytesPerClient);
    this.admission = new Admission(settings);
  }

  /**
   * Runs no handler for the microtasks in which an async function that has not waited, or such a generator, gives up its
   * reply. That is then copied before the next can reuse its buffer.
   */
  pause(kind: "function" | "generator"): void {
    this.isPaused = true;
    (kind === "function" ? RESOLVED : RESOLVED.then()).then(this.#resume);
  }

  /** Tells the server's program what a handler has thrown, unless that only follows its signal. */
  report({ cancelled, context, method: { title } }: ServerCall, error: unknown): void {
    const { onError } = this.settings;
    if (cancelled && (error === context.signal.reason || (error as Error)?.name === "AbortError")) return;
    if (onError === undefined) return console.error(`${title} has failed:`, error);
    const failure = error instanceof Error
      ? error
      : new Error(`${title} threw ${describe(error)}`, { cause: error });
    isolate(() => onError(failure, context.remoteAddr));
  }

  /** Runs code of a handler's whose failure no caller is left to hear of. */
  attempt(call: ServerCall, step: () => unknown): void {
    Promise.try(step).catch((error) => this.report(call, error));
  }

  readonly #resume = (): void => {
    this.isPaused = false;
    while (!this.isPaused && this.paused.length > 0) this.paused.shift()?.();
  };
}
