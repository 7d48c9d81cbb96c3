// The server's end of a rail: a control connection whose requests it answers, and a queue pair that only its card serves.
import type { IpAddress } from "../../cm/mod.ts";
import type { Connection, ConnectionRequest } from "../../connection/mod.ts";
import { Fifo } from "../../util/fifo.ts";
import { ignore } from "../../util/waiter.ts";
import type { ProtectionDomain } from "../../verbs/mod.ts";
import * as format from "./format.ts";
import type { KeyHolder, Publication } from "./publication.ts";

/** How long the last answer gets to reach the client. */
export const LAST_ANSWER_MS = 1000;

export class ServerRail implements KeyHolder {
  readonly held: Set<Publication> = new Set();
  readonly remoteAddr: IpAddress;
  readonly #control: Connection;
  readonly #closing = new AbortController();
  readonly #onClose: (gone: Promise<void>) => void;
  readonly #recalls = new Fifo<string>();
  /** The client has a buffer for one recall. */
  #mayRecall = true;
  #attaching: Promise<unknown> | undefined;
  #data: Connection | undefined;

  constructor(control: Connection, onClose: (gone: Promise<void>) => void) {
    this.remoteAddr = control.remoteAddr as IpAddress;
    this.#control = control;
    this.#onClose = onClose;
  }

  get pd(): ProtectionDomain {
    return (this.#data as Connection).pd;
  }

  /** Whether a request can be its data connection, which has no proof of its own. */
  expects({ remoteAddr }: ConnectionRequest): boolean {
    return this.#attaching === undefined && remoteAddr.hostname === this.remoteAddr.hostname;
  }

  async attach(request: ConnectionRequest, pd: ProtectionDomain): Promise<void> {
    const { signal } = this.#closing;
    const options = { pd, receives: { count: 0 }, sendDepth: 4, keepAlive: false, signal };
    const accepted = request.accept(options).then((data) => {
      this.#data = data;
      if (signal.aborted) data.close();
      else data.closed.then(() => this.close());
    });
    this.#attaching = accepted.catch(() => this.close());
    await accepted;
  }

  /** One request at a time, so a client that floods or does not listen holds only its own buffers. */
  async serve(
    answer: (request: format.Request | undefined, body: Uint8Array<ArrayBuffer>) => object,
  ): Promise<void> {
    let handling = 0;
    for await (const message of this.#control.messages()) {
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

  close(): void {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    this.#data?.close();
    for (const publication of this.held) publication.takeBack(this);
    // A program that closes as soon as it has a notice must not leave the sender in doubt.
    this.#onClose(this.#control.shutdown({ timeout: LAST_ANSWER_MS }));
  }
}
