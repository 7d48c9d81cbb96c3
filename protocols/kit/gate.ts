import { abortable, onAbort } from "../../util/abort.ts";
import { withDeadline } from "../../util/deadline.ts";
import { connectionError } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import { StallTimer } from "../../util/stall.ts";
import { allowance } from "./budget.ts";
import { MAX_ARRIVALS } from "./tcp.ts";

/** About what a client locks before it has proved anything. */
const PLACE_SIZE = 128 * 1024;
/** The handshakes that a listener runs at once over RDMA by default. Each is to have had its turn in half of the time limit. */
const BACKLOG = 128;
/** Soft-iWARP gives up on an unanswered request after this long, whatever the time limit is. */
const LONGEST_WAIT_MS = 10_000;

/**
 * @internal Bounds the clients of one server that have yet to prove the secret, in number and in time. Those that say
 * nothing are pushed out by those that wait, so a listener's backlog of them only delays a rightful client.
 */
export class Gate {
  readonly #timeout: number;
  readonly #waiting = new Fifo<() => void>();
  /** A client that has had this many milliseconds loses its place if another waits for one. */
  readonly #grace: number;
  #free: number;

  /** `timeout` is the milliseconds that a client gets in all. Clients on TCP lock no memory. */
  constructor(timeout: number, locksMemory = true) {
    this.#timeout = timeout;
    const backlog = locksMemory ? BACKLOG : MAX_ARRIVALS;
    const most = backlog / 2 * PLACE_SIZE;
    const bytes = locksMemory ? allowance({ least: 8 * PLACE_SIZE, most, parts: 4 }) : most;
    this.#free = Math.floor(bytes / PLACE_SIZE);
    this.#grace = Math.min(timeout, LONGEST_WAIT_MS) / 2 * this.#free / backlog;
  }

  /** Runs `admit` when there is a place. It accepts the client and has it prove the secret, and must obey its signal. */
  pass<T>(signal: AbortSignal | undefined, admit: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const timeout = this.#timeout;
    const message = `The client did not greet, or prove the secret, in ${timeout} ms`;
    return withDeadline({ timeout, signal, operation: "accept", message }, async (deadline) => {
      await this.#enter(deadline);
      const controller = new AbortController();
      const unlisten = onAbort(deadline, (reason) => controller.abort(reason));
      const grace: StallTimer = new StallTimer({
        timeout: this.#grace,
        onStall: () => {
          if (this.#waiting.length === 0) return void grace.start();
          controller.abort(
            connectionError("ETIMEDOUT", "The client kept others waiting for its greeting or its proof"),
          );
        },
      }).start();
      try {
        return await admit(controller.signal);
      } finally {
        grace.stop();
        unlisten();
        this.#leave();
      }
    });
  }

  #enter(signal: AbortSignal): Promise<void> {
    return abortable(signal, (resolve) => {
      if (this.#free === 0) {
        this.#waiting.push(resolve);
        return () => this.#waiting.remove(resolve);
      }
      this.#free--;
      resolve();
    });
  }

  #leave(): void {
    const next = this.#waiting.shift();
    if (next === undefined) this.#free++;
    else next();
  }
}
