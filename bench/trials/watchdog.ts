// Ends a loop that would otherwise wait for ever. A spinning Worker hears no messages, so it is told through memory.
import { StallTimer } from "../../util/stall.ts";

/** The words that a station shares with its Workers. */
export const FLAG = { stop: 0, peerDone: 1, arrived: 2, count: 3 } as const;

/** How long an end waits with nothing completing. */
export const PATIENCE_MS = 20_000;

/** How long a receiver on UC or UD waits for stragglers, once the sender has finished. */
const STRAGGLER_MS = 1000;

/** Watches one end of one job. */
export class Watchdog {
  /** Loops raise it whenever they get on. */
  progress = 0;
  readonly #flags: Int32Array;
  readonly #reliable: boolean;
  readonly #patience: number;
  #seen = -1;
  #since = 0;

  constructor(flags: Int32Array, reliable: boolean, patience: number = PATIENCE_MS) {
    this.#patience = patience;
    this.#flags = flags;
    this.#reliable = reliable;
  }

  /** Starts the patience afresh. */
  reset(): void {
    this.progress = 0;
    this.#seen = -1;
  }

  /** For a loop that spins, and so has no timers. It returns true if what is missing must count as lost. */
  check(): boolean {
    const now = performance.now();
    if (this.#hasProgressed()) this.#since = now;
    if (now - this.#since < this.#timeout()) return false;
    if (this.#awaitsStragglers()) return true;
    throw this.#stalled();
  }

  /** Waits until `workers` Workers are here, so that they all start together. */
  meet(workers: number): void {
    Atomics.add(this.#flags, FLAG.arrived, 1);
    Atomics.notify(this.#flags, FLAG.arrived);
    for (let here; (here = Atomics.load(this.#flags, FLAG.arrived)) < workers; this.check()) {
      Atomics.wait(this.#flags, FLAG.arrived, here, 100);
    }
  }

  /** Watches while `work` waits on the event loop. Its signal aborts when the rest is lost. */
  during<T>(work: (lost: AbortSignal) => Promise<T>): Promise<T> {
    const lost = new AbortController();
    const { promise: failure, reject } = Promise.withResolvers<never>();
    const timer: StallTimer = new StallTimer({
      tick: 250,
      timeout: () => this.#timeout(),
      onTick: () => void Promise.try(() => this.#hasProgressed() && timer.progress()).catch(reject),
      onStall: () => {
        if (this.#awaitsStragglers()) lost.abort();
        else reject(this.#stalled());
        timer.start();
      },
    });
    timer.start();
    return Promise.race([work(lost.signal), failure]).finally(() => timer.stop());
  }

  /** Throws if the run has been stopped. */
  #hasProgressed(): boolean {
    if (Atomics.load(this.#flags, FLAG.stop) !== 0) throw new Error("The run was stopped");
    const progressed = this.progress !== this.#seen;
    this.#seen = this.progress;
    return progressed;
  }

  #awaitsStragglers(): boolean {
    return !this.#reliable && Atomics.load(this.#flags, FLAG.peerDone) !== 0;
  }

  #timeout(): number {
    return this.#awaitsStragglers() ? STRAGGLER_MS : this.#patience;
  }

  #stalled(): Error {
    const cause = this.#reliable ? "The peer has stopped" : "A message was lost, and UC and UD do not resend";
    const remedy = 'or RDMA does not get through: try "rdmakit ping"';
    return new Error(`Nothing has arrived for ${this.#patience / 1000} s. ${cause}, ${remedy}`);
  }
}
