// What the sessions of one server share.
import type { IpAddress } from "../../cm/mod.ts";
import { describe } from "../../util/check.ts";
import { Fifo } from "../../util/fifo.ts";
import { isolate } from "../../util/waiter.ts";
import { Admission } from "./admission.ts";
import { type Handlers, Methods } from "./handlers.ts";
import type { ServerSettings } from "./options.ts";
import type { ServerCall } from "./session.ts";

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

  /** Starts no handler for one microtask, in which a promise that is resolved already gives up its reply to be copied. */
  pause(): void {
    this.isPaused = true;
    RESOLVED.then(this.#resume);
  }

  /** Tells the server's program what a handler has thrown. */
  report(title: string, error: unknown, remoteAddr: IpAddress): void {
    const { onError } = this.settings;
    if (onError === undefined) return console.error(`${title} has failed:`, error);
    const failure = error instanceof Error
      ? error
      : new Error(`${title} threw ${describe(error)}`, { cause: error });
    isolate(() => onError(failure, remoteAddr));
  }

  readonly #resume = (): void => {
    this.isPaused = false;
    while (!this.isPaused && this.paused.length > 0) this.paused.shift()?.();
  };
}
