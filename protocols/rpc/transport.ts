// All that the two ends of a connection ask of what carries their frames.
import type { Connection } from "../../connection/mod.ts";
import type { TransportName } from "../kit/transport.ts";
import type { Frame, FrameReader } from "./format.ts";

/** @internal The end that stands on a transport. */
export interface TransportUser {
  /** Handles the reader's frame, whose bytes last until it returns. What it throws ends the connection. */
  onFrame(frame: FrameReader): void;
  /** Writes the frames that have waited, for as long as the transport takes them. A flush follows. */
  drain(): void;
}

/** @internal Carries frames in order, between two ends that have greeted and admitted each other. */
export interface Transport {
  readonly name: TransportName;
  readonly connection: Pick<
    Connection,
    "localAddr" | "remoteAddr" | "isOpen" | "closed" | "ref" | "unref" | "fail" | "shutdown" | "close"
  >;
  /** What the greetings have settled: the unanswered calls that the client may have, and the longest body. */
  readonly calls: number;
  readonly maxMessageSize: number;
  start(user: TransportUser): void;
  /** Takes a frame's next piece with `encodePiece`. False if it has to wait for `drain`. Follow it with a flush. */
  write(frame: Frame): boolean;
  /** Sends what has been written. */
  flush(): void;
  /** Drains and flushes after the code that is ready to run, whose frames can then travel together. */
  flushSoon(): void;
  /** Calls back, perhaps at once, when it has let go of every body that was written in place so far. */
  afterLettingGo(callback: () => void): void;
}
