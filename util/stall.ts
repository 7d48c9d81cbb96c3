/** @internal What a stall timer asks and tells. */
export interface StallOptions {
  /** The milliseconds without progress that make a stall. A function is asked at each tick. */
  timeout: number | (() => number);
  /** The milliseconds between checks. The default is a quarter of `timeout`, and at most a second. */
  tick?: number;
  /** Whether the peer owes anything. If not, the timer rests until the next `start`. By default it always does. */
  isWaiting?(): boolean;
  /** Runs before each check, to take in what has arrived or to send a sign of life. */
  onTick?(): void;
  /** The timer has stopped by now. */
  onStall(waited: number): void;
}

/**
 * @internal Notices a peer that has stopped. It counts ticks and not time, so that a pause of this process is not
 * blamed on the peer. It never keeps the process alive.
 */
export class StallTimer {
  readonly #options: StallOptions;
  readonly #tick: number;
  #timer: ReturnType<typeof setInterval> | undefined;
  #waited = 0;
  #progressed = false;

  constructor(options: StallOptions) {
    this.#options = options;
    this.#tick = options.tick ?? Math.max(1, Math.min(1000, this.#timeout / 4));
  }

  /** Says that something waits. While the timer runs this does nothing, and is cheap enough for every request. */
  start(): this {
    if (this.#timer !== undefined) return this;
    this.#waited = 0;
    this.#progressed = false;
    this.#timer = setInterval(() => this.#check(), this.#tick).unref();
    return this;
  }

  /** Starts the count afresh. Call it also when a wait ends, or the next one would be charged for it. */
  progress(): void {
    this.#progressed = true;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  get #timeout(): number {
    const { timeout } = this.#options;
    return typeof timeout === "number" ? timeout : timeout();
  }

  #check(): void {
    this.#options.onTick?.();
    if (this.#timer === undefined || this.#options.isWaiting?.() === false) return this.stop();
    this.#waited = this.#progressed ? 0 : this.#waited + this.#tick;
    this.#progressed = false;
    if (this.#waited === 0 || this.#waited < this.#timeout) return;
    this.stop();
    this.#options.onStall(this.#waited);
  }
}
