import { violation } from "./format.ts";

/** An end's receive buffers. Few are enough, since the frames that wait for one share it. */
export const RECEIVES = 8;

/**
 * One end's flow control. A credit stands for a receive buffer of the peer, and every message spends one. The last is
 * kept for a message that only returns credits, so that two ends which have both run out can still tell each other.
 */
export class Credits {
  private held = 0;
  /** The buffers that have been posted since the peer was last told. */
  private owed = 0;

  /** A server gets its credits with the client's first message, since on iWARP it may not send before that. */
  constructor(role: "client" | "server") {
    this.held = role === "client" ? RECEIVES : 0;
    this.owed = this.held;
  }

  /** Whether a message with contents may go. */
  get maySend(): boolean {
    return this.held > 1;
  }

  /** Whether a message should go even without any. It takes two or more, so such messages die out. */
  get mustReturn(): boolean {
    return this.held > 0 && 2 * this.owed >= RECEIVES;
  }

  /** Counts a message that goes, and gives the credits that it returns. */
  spend(): number {
    const { owed } = this;
    this.held--;
    this.owed = 0;
    return owed;
  }

  /** Counts a message that came with these credits, once its buffer is posted again. */
  receive(returned: number): void {
    this.owed++;
    this.held += returned;
    if (this.owed > RECEIVES) throw violation("sent a message without a credit");
    if (this.held > RECEIVES) throw violation("returned more credits than it had");
  }
}
