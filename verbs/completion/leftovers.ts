// For a provider with the quirk `keepsStaleCompletions`. Its poll fails at a completion of a queue pair that has gone,
// or books it to the next one with that number. So when one closes, all completions are taken out, and the good ones
// wait here.
import * as c from "../../ffi/mod.ts";
import { Errno } from "../../ffi/runtime/errno.ts";
import { COMPLETION } from "../../ffi/verbs/words.ts";
import type { QueuePair } from "../queue-pair/queue-pair.ts";

/** @internal The completions that were taken out of a queue before a poll asked for them. */
export class Leftovers {
  #entries: Int32Array[] = [];

  get isEmpty(): boolean {
    return this.#entries.length === 0;
  }

  /** Empties the card's queue. */
  collect(cq: number): void {
    while (true) {
      const entry = new Int32Array(new ArrayBuffer(c.ibv_wc.size));
      const count = c.ibv_poll_cq(cq, 1, entry);
      if (count === 1) this.#entries.push(entry);
      else if (count !== -Errno.EINVAL) return;
    }
  }

  /** Moves the oldest into the entries of `words` from one index up to another, and returns their number. */
  fill(words: Int32Array, from: number, to: number): number {
    const taken = this.#entries.splice(0, to - from);
    taken.forEach((entry, index) => words.set(entry, (from + index) * COMPLETION.words));
    return taken.length;
  }
}

/** @internal `ibv_destroy_qp`, after which its completion queues hold nothing of it. */
export function destroyAndSweep({ pd, cq, receiveCq }: QueuePair, handle: number): number {
  // The provider does not look into a queue that no queue pair uses.
  const init = Object.assign(new c.ibv_qp_init_attr(), { send_cq: cq.handle, recv_cq: receiveCq.handle });
  init.qp_type = c.IBV_QPT_UD;
  Object.assign(init.cap, { max_send_wr: 1, max_recv_wr: 1, max_send_sge: 1, max_recv_sge: 1 });
  const keeper = c.ibv_create_qp(pd.handle, init);
  const result = c.ibv_destroy_qp(handle);
  for (const queue of new Set([cq, receiveCq])) queue.sweep();
  if (keeper !== 0) c.ibv_destroy_qp(keeper);
  return result;
}
