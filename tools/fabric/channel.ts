// One TCP connection between rank 0 and another rank.
import type { Socket } from "node:net";
import { clearInterval, setInterval, setTimeout } from "node:timers";
import { Inbox } from "../../util/inbox.ts";
import { Decoder, encode, LIMITS, type Message } from "./format.ts";

/** The ending when either end has sent `end`. A rank other than 0 does that only on a signal. */
export const STOPPED = "was stopped by a signal";

/** Either end. Rank 0's end sends signs of life, since the others may wait long for their next question. */
export class Channel {
  /** Why it has ended, in words that follow the peer's name. */
  ending: string | undefined;
  readonly #socket: Socket;
  readonly #inbox = new Inbox<Message>();
  readonly #timer: ReturnType<typeof setInterval>;
  #waited = 0;
  #limit = 0;

  constructor(socket: Socket, { timeout, leads }: { timeout: number; leads: boolean }) {
    const decoder = new Decoder(), tick = Math.min(1000, timeout / 4);
    this.#socket = socket.setNoDelay(true).setEncoding("utf8");
    // Counting ticks, and not time, keeps a stall of this process from being charged to the peer.
    this.#timer = setInterval(() => {
      if (this.#inbox.waiting && (this.#waited += tick) > this.#limit) {
        this.close(`was silent for ${Number((this.#limit / 1000).toFixed(1))} s`);
      } else if (leads && socket.writableLength === 0) socket.write("\n");
    }, tick);
    socket.on("data", (piece: string) => {
      if (!leads) this.#waited = 0;
      try {
        for (const message of decoder.push(piece)) {
          if (leads && message.type === "end") return this.close(STOPPED);
          // One question is open at a time, and only `end` may come behind it.
          if (this.#inbox.size > 1) return this.close("spoke out of turn");
          this.#inbox.push(message);
        }
      } catch (error) {
        this.#refuse((error as Error).message, leads);
      }
    });
    for (const event of ["error", "end", "close"]) {
      socket.on(event, () => this.close("closed the connection"));
    }
  }

  send(message: Message): void {
    if (this.#socket.writableLength > LIMITS.line) this.close("does not read what it is sent");
    if (this.ending === undefined) this.#socket.write(encode(message));
  }

  /** The next message, or null once it has ended, which `limit` milliseconds of silence bring about. */
  receive(limit: number): Promise<Message | null> {
    this.#waited = 0;
    this.#limit = limit;
    return this.#inbox.take();
  }

  /** Tells the peer that it is over, and why if that is a failure. */
  dismiss(error: string | null): void {
    if (this.ending !== undefined) return;
    this.#end(STOPPED);
    this.#socket.end(encode({ type: "end", error }));
    // Closing at once could reset the connection before the peer has read this.
    setTimeout(() => this.#socket.destroy(), 1000).unref();
  }

  close(reason: string): void {
    this.#end(reason);
    this.#socket.destroy();
  }

  #refuse(reason: string, explain: boolean): void {
    if (!explain || this.ending !== undefined) return this.close(reason);
    this.dismiss(`This rank ${reason}`);
    this.ending = reason;
  }

  #end(reason: string): void {
    this.ending ??= reason;
    clearInterval(this.#timer);
    this.#inbox.end();
  }
}
