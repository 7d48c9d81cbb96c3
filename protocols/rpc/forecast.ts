import { MAX_SHORT } from "./format.ts";

/** What a reply is taken for before a method's first. The guess halves at each step, so handlers may wait for each other. */
const FIRST_GUESS = 4 << 20;
const STEP_MS = 100;

/** @internal Expects a method's replies to be like its last ones, so that room is set aside before its handler runs. */
export class Forecast {
  /** The longest of its recent replies, or 0 if they were short. */
  bytes = 0;
  private known = false;
  /** Until the first reply: the calls that may still start, those that the next step adds, and those that wait. */
  private room: number;
  private step: number;
  private readonly waiting = new Set<() => void>();
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(maxBytesPerClient: number) {
    this.room = this.step = Math.ceil(maxBytesPerClient / FIRST_GUESS);
  }

  /** Whether a call may go on now. If not, it must `wait`. */
  take(): boolean {
    if (this.known) return true;
    if (this.room === 0) return false;
    this.room--;
    return true;
  }

  /** Runs `resume` when a call may go on. Returns the function that stops waiting. */
  wait(resume: () => void): () => void {
    this.waiting.add(resume);
    this.timer ??= setTimeout(() => this.widen(), STEP_MS).unref();
    return () => this.waiting.delete(resume);
  }

  learn(length: number): void {
    const bytes = Math.max(length, this.bytes - (this.bytes >>> 4));
    this.bytes = bytes > MAX_SHORT ? bytes : 0;
    // Not at once, since the next handler may reuse the buffer of a reply that has yet to be copied.
    if (!this.known) queueMicrotask(() => this.widen());
    this.known = true;
  }

  private widen(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.room += this.step;
    this.step *= 2;
    for (const resume of this.waiting) {
      if (!this.take()) return void this.wait(resume);
      this.waiting.delete(resume);
      resume();
    }
  }
}
