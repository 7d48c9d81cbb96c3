// What wakes those who sleep on a completion queue.
import { setNonBlocking } from "../../ffi/libc/system.ts";
import { Timer } from "../../ffi/libc/timer.ts";
import * as c from "../../ffi/mod.ts";
import {
  checkCreated,
  checkReleased,
  checkResult,
  Errno,
  errno,
  systemError,
} from "../../ffi/runtime/errno.ts";

/** @internal A descriptor that is readable when a completion queue is worth polling. */
export interface CompletionChannel {
  readonly fd: number;
  /** The `ibv_comp_channel` to create the queue with, or 0. */
  readonly handle: number;
  /** Has the queue's next completion make the descriptor readable. */
  arm(cq: number, solicited: boolean): void;
  /** Empties the descriptor, and says whether it held anything. */
  take(cq: number): boolean;
  close(): void;
}

const ACTION = "wait for a completion";

/** Outputs of `ibv_get_cq_event`. Neither is news, but it reads the first one back, so they cannot share memory. */
const EVENT_QUEUE = new ArrayBuffer(8);
const EVENT_CONTEXT = new ArrayBuffer(8);

/** @internal The card's events (`ibv_comp_channel`). */
export class EventChannel implements CompletionChannel {
  readonly fd: number;
  readonly handle: number;

  constructor(context: number, action: string) {
    this.handle = checkCreated(c.ibv_create_comp_channel(context), {
      operation: "ibv_create_comp_channel",
      action,
    });
    this.fd = c.ibv_comp_channel.at(this.handle).fd;
    setNonBlocking(this.fd);
  }

  arm(cq: number, solicited: boolean): void {
    checkResult(c.ibv_req_notify_cq(cq, solicited ? 1 : 0), {
      operation: "ibv_req_notify_cq",
      action: ACTION,
    });
  }

  take(cq: number): boolean {
    let events = 0;
    while (c.ibv_get_cq_event(this.handle, EVENT_QUEUE, EVENT_CONTEXT) === 0) events++;
    const code = errno();
    if (events > 0) c.ibv_ack_cq_events(cq, events);
    if (code === Errno.EAGAIN || code === Errno.EINTR) return events > 0;
    throw systemError(code, { operation: "ibv_get_cq_event", action: ACTION });
  }

  close(): void {
    checkReleased(c.ibv_destroy_comp_channel(this.handle), "ibv_destroy_comp_channel");
  }
}

/** @internal For a card that raises no events, as some EFA devices do not. Every arming fires after a millisecond. */
export class TimerChannel extends Timer implements CompletionChannel {
  readonly handle = 0;

  constructor(action: string) {
    super(1_000_000, action);
  }

  arm(): void {
    this.start();
  }
}
