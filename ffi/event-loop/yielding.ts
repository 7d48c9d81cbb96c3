// Tuned: when a spinning thread gives its core up. `net` and `net:loaded` of `rdmakit bench --overhead` measure it.
//
// A thread that is woken often lands on its waker's core, and cannot answer while that spins. But a yield to any other
// thread loses a whole time slice. So a spin yields early while that brings work, and not at all after losses.
import { sched_yield } from "../libc/functions.ts";

/** The empty rounds before a yield, unless the last has paid. A peer on another core answers sooner. */
const LATE = 256;
/** A yield that takes this long went to a stranger. Compilers cause a few, so it takes a run of them to pause. */
const LOSS_MS = 0.5;
const MOST_LOSSES = 6;
const PAUSE_MS = 50;

const state = { from: 0, start: 0, losses: 0, pausedUntil: 0 };

/** @internal Yields if that is likely to pay after so many empty rounds. If true, tell `noteYield` of the next round. */
export function mayYield(idle: number): boolean {
  if (idle < state.from) return false;
  state.start = performance.now();
  if (state.start < state.pausedUntil) return false;
  sched_yield();
  return true;
}

/** @internal */
export function noteYield(foundWork: boolean): void {
  const now = performance.now();
  state.from = foundWork ? 0 : LATE;
  if (now - state.start <= LOSS_MS) {
    if (foundWork) state.losses = 0;
  } else if (++state.losses === MOST_LOSSES) {
    state.losses = MOST_LOSSES / 2;
    state.pausedUntil = now + PAUSE_MS;
  }
}
