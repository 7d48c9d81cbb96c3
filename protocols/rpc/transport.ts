// All that the two ends of a connection ask of what carries their frames.
import type { Connection } from "../../connection/mod.ts";
import { ignore } from "../../util/waiter.ts";
import type { TransportName } from "../kit/transport.ts";
import type { Frame, FrameReader } from "./format.ts";
import type { Terms } from "./greeting.ts";

/** @internal The end that stands on a transport. */
export interface TransportUser {
  /** Handles the reader's frame, whose bytes last until it returns. What it throws ends the connection. */
  onFrame(frame: FrameReader): void;
  /** Writes the frames that have waited, for as long as the transport takes them. A flush follows. */
  drain(): void;
}

const RESOLVED = Promise.resolve();

/** @internal Carries frames in order, between two ends that have greeted and admitted each other. */
export abstract class Transport {
  abstract readonly name: TransportName;
  abstract readonly connection: Pick<
    Connection,
    "localAddr" | "remoteAddr" | "isOpen" | "closed" | "ref" | "unref" | "fail" | "shutdown" | "close"
  >;
  /** What the greetings have settled: the unanswered calls that the client may have, and the longest body. */
  readonly calls: number = 0;
  readonly maxMessageSize: number = 0;
  protected user: TransportUser = { onFrame: ignore, drain: ignore };
  /** Whether a flush is sure to come, and whether anything has had to wait for a send to finish. */
  protected flushing = false;
  protected starved = false;
  /** The newest write from a handler's memory, until it has settled. */
  protected borrowing: Promise<void> | undefined;

  constructor({ calls, maxMessageSize }: Terms) {
    this.calls = calls;
    this.maxMessageSize = maxMessageSize;
  }

  abstract start(user: TransportUser): void;

  /** Takes a frame's next piece with `encodePiece`. False if it has to wait for `drain`. Follow it with a flush. */
  abstract write(frame: Frame): boolean;

  /** Sends what has been written. */
  abstract flush(): void;

  /** Drains and flushes after the code that is ready to run, whose frames can then travel together. */
  flushSoon(): void {
    if (this.flushing) return;
    this.flushing = true;
    RESOLVED.then(this.resume);
  }

  /** Calls back, perhaps at once, when it has let go of every body that was written in place so far. */
  afterLettingGo(callback: () => void): void {
    if (this.borrowing === undefined) callback();
    else this.borrowing.then(callback);
  }

  protected readonly resume = (): void => {
    this.flushing = true;
    this.user.drain();
    this.flushing = false;
    this.flush();
  };

  /** Hears that a send has finished. */
  protected onRoom(): void {
    if (!this.starved) return;
    this.starved = false;
    this.flushSoon();
  }
}
