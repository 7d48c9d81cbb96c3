import { Pollable } from "../../ffi/event-loop/reactor.ts";
import { Watch } from "../../ffi/event-loop/watch.ts";
import type { CompletionQueue } from "./completion-queue.ts";

/** @internal The one consumer of a completion queue. It polls, spins briefly, arms the queue, polls again and sleeps. */
export abstract class Poller extends Pollable {
  declare protected readonly cq: CompletionQueue;
  /** Whether only solicited completions end the sleep. */
  protected solicited = false;
  #watch: Watch | undefined;

  constructor(cq: CompletionQueue) {
    super();
    this.cq = cq;
  }

  /** Whether its sleep keeps the process alive. */
  protected abstract get referenced(): boolean;

  sleep(): void {
    this.stopped = true;
    this.cq.device.asyncEvents.listen();
    this.#watch ??= new Watch(this.cq.fd, (error) => this.#onReadable(error));
    this.cq.requestEvent(this.solicited);
    // What completed before the arming raises no event.
    if (this.poll()) this.wake();
    this.#watch?.setRef(this.referenced);
  }

  /** Takes note that `referenced` may have changed. While it spins, that can wait. */
  review(): void {
    if (this.stopped) this.#watch?.setRef(this.referenced);
  }

  /** Hears that a completion has ended its sleep. */
  protected onEvent(): void {
    this.wake();
  }

  /** Stops until the next `wake`. */
  protected stop(): void {
    this.stopped = true;
    this.review();
  }

  /** Stops, and leaves the queue's channel to others. */
  protected unwatch(): void {
    this.stopped = true;
    this.#watch?.close();
    this.#watch = undefined;
  }

  #onReadable(error: unknown): void {
    try {
      if (error !== undefined) throw error;
      this.cq.takeEvents();
      this.onEvent();
    } catch (failure) {
      this.unwatch();
      this.fail(failure);
    }
  }
}
