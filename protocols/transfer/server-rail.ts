// The server's end of a rail: a control connection whose requests it answers, and what carries its data.
import type { IpAddress } from "../../cm/mod.ts";
import type { CloseInfo } from "../../connection/mod.ts";
import { Fifo } from "../../util/fifo.ts";
import { ignore } from "../../util/waiter.ts";
import type { RemoteRegion } from "../../verbs/mod.ts";
import type { ControlConnection } from "./control.ts";
import * as format from "./format.ts";
import { Loans } from "./loans.ts";
import type { KeyHolder } from "./publication.ts";
import type { Registration } from "./registration.ts";

/** How long the last answer gets to reach the client. */
export const LAST_ANSWER_MS = 1000;

/** The server's end of what carries a rail's data. Once `close` has returned, it reaches no memory. */
export interface DataEnd extends Pick<KeyHolder, "keyFor" | "close"> {
  readonly closed: Promise<CloseInfo>;
}

export class ServerRail implements KeyHolder {
  readonly loans: Loans = new Loans();
  readonly remoteAddr: IpAddress;
  /** Its card, or over TCP nothing. */
  readonly device: string;
  /** Its client has said that it is shutting down. */
  isLeaving = false;
  readonly #control: ControlConnection;
  readonly #closing = new AbortController();
  readonly #onClose: (gone: Promise<void>, error: unknown) => void;
  readonly #recalls = new Fifo<string>();
  /** The client has a buffer for one recall. */
  #mayRecall = true;
  #attaching: Promise<unknown> | undefined;
  #data: DataEnd | undefined;

  constructor(
    control: ControlConnection,
    device: string,
    onClose: (gone: Promise<void>, error: unknown) => void,
  ) {
    this.remoteAddr = control.remoteAddr as IpAddress;
    this.device = device;
    this.#control = control;
    this.#onClose = onClose;
  }

  keyFor(registration: Registration): RemoteRegion {
    return (this.#data as DataEnd).keyFor(registration);
  }

  /** Whether a connection from there can be its data connection, which has no proof of its own. */
  expects({ hostname }: IpAddress): boolean {
    return this.#attaching === undefined && hostname === this.remoteAddr.hostname;
  }

  async attach(open: (signal: AbortSignal) => Promise<DataEnd> | DataEnd): Promise<void> {
    const { signal } = this.#closing;
    const opened = Promise.try(open, signal).then((data) => {
      this.#data = data;
      if (signal.aborted) data.close();
      else data.closed.then(({ error }) => this.close(error));
    });
    this.#attaching = opened.catch(() => this.close());
    await opened;
  }

  /** One request at a time, so a client that floods or does not listen holds only its own buffers. */
  async serve(
    answer: (request: format.Request | undefined, body: Uint8Array<ArrayBuffer>) => object,
  ): Promise<void> {
    let handling = 0;
    for (let message; (message = await this.#control.receive()) !== null;) {
      const { request, body } = format.decodeRequest(message.bytes);
      message.close();
      if (request?.type === "key") {
        if (this.#attaching === undefined) {
          throw format.protocolError("asked for a key without a data connection");
        }
        // The client may be connected before we are. It gets no key until `close` can destroy its queue pair at once.
        await this.#attaching;
      }
      if (this.#closing.signal.aborted) return;
      if (request?.type !== "request") await this.#control.send(format.encodeAnswer(answer(request, body)));
      else if (++handling > format.MAX_REQUESTS) {
        throw format.protocolError("has too many requests unanswered");
      } else {
        (answer(request, body) as Promise<object>).then((reply) => {
          handling--;
          return this.#control.send(format.encodeAnswer(reply, request.tag));
        }).catch(ignore);
      }
    }
  }

  recall(publication: string): void {
    this.#recalls.push(publication);
    if (this.#mayRecall) this.sendRecalls();
  }

  /** Call it when the client has taken the last ones. */
  sendRecalls(): void {
    const length = Math.min(format.MAX_IDS, this.#recalls.length);
    this.#mayRecall = length === 0;
    const recall = Array.from({ length }, () => this.#recalls.shift());
    if (length > 0 && this.#control.isOpen) {
      this.#control.send(format.encodeMessage({ recall })).catch(ignore);
    }
  }

  close(error?: unknown): void {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    this.#data?.close();
    for (const publication of this.loans.publications) publication.takeBack(this);
    // A program that closes as soon as it has a notice must not leave the sender in doubt.
    this.#onClose(this.#control.shutdown({ timeout: LAST_ANSWER_MS }), error);
  }
}
