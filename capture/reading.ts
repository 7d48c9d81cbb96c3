import { Pollable } from "../ffi/event-loop/reactor.ts";
import { abortable } from "../util/abort.ts";

/** @internal What a reading needs of its capture. */
export interface Steps {
  /** Delivers a few packets, and says what to do next. */
  step(): "again" | "wait" | "done";
  wait(signal: AbortSignal): Promise<void>;
  /** Hears at once that the reading is over, however it ended. */
  finish(): void;
}

/** @internal One pending call that takes packets. It runs in the reactor, which yields to timers and I/O. */
export class Reading extends Pollable {
  readonly done: Promise<void>;
  readonly #steps: Steps;
  #waits: AbortController | undefined;
  #resolve!: () => void;
  #reject!: (reason: unknown) => void;
  #over = false;

  /** The signal must not have been aborted. */
  constructor(steps: Steps, signal: AbortSignal | undefined) {
    super();
    this.#steps = steps;
    this.done = abortable<void>(signal, (resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
      return () => this.#end();
    });
    this.wake();
  }

  poll(): boolean {
    const next = this.#steps.step();
    if (next === "done") this.stop();
    else if (!this.#over) this[next === "wait" ? "sleep" : "wake"]();
    return next === "again";
  }

  /** Ends it without an error, even while it sleeps. */
  stop(): void {
    this.#end();
    this.#resolve();
  }

  sleep(): void {
    this.stopped = true;
    this.#waits ??= new AbortController();
    this.#steps.wait(this.#waits.signal).then(() => this.#over || this.wake(), (error) => this.fail(error));
  }

  fail(error: unknown): void {
    this.#end();
    this.#reject(error);
  }

  #end(): void {
    if (this.#over) return;
    this.#over = this.stopped = true;
    // Any reason will do, and the default one costs a stack trace.
    this.#waits?.abort(null);
    this.#steps.finish();
  }
}
