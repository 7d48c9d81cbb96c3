// The client's end of a rail's control connection. The server answers in order, but for requests to its program, which have
// a tag and a window of their own so that a slow program holds up no key.
import type { Connection } from "../../connection/mod.ts";
import type { WaitOptions } from "../../util/abort.ts";
import { Fifo } from "../../util/fifo.ts";
import { ignore } from "../../util/waiter.ts";
import * as format from "./format.ts";

/**
 * The queues of both ends. One buffer is for a recall. iWARP ends a connection whose message finds none, so there is
 * also one to spare.
 */
export const CONTROL_QUEUES = {
  receives: { count: 2 * format.MAX_REQUESTS + 2, size: format.MAX_MESSAGE },
  sendDepth: 4 * format.MAX_REQUESTS,
  copyPoolSize: 4 * format.MAX_MESSAGE,
} as const;

export interface ControlMessage {
  readonly bytes: Uint8Array;
  close(): void;
}

type Common =
  | "localAddr"
  | "remoteAddr"
  | "isOpen"
  | "closed"
  | "closeInfo"
  | "ref"
  | "unref"
  | "fail"
  | "close";

/** What either end needs of a control connection, over RDMA or TCP. */
export interface ControlConnection extends Pick<Connection, Common>, Partial<Pick<Connection, "poll">> {
  send(bytes: Uint8Array): Promise<unknown>;
  receive(options?: WaitOptions): Promise<ControlMessage | null>;
  onMessage(handler: (message: ControlMessage) => void): void;
  shutdown(options: { timeout: number }): Promise<void>;
}

interface Question {
  type: format.RequestType;
  fields: object;
  body: Uint8Array | undefined;
  resolve(answer: unknown): void;
}

export class Control {
  readonly connection: ControlConnection;
  /** Hears of each publication whose key the server wants back. */
  onRecall: (publication: string) => void = ignore;
  readonly #unsent = new Fifo<Question>();
  readonly #unanswered = new Fifo<Question>();
  readonly #untagged = new Fifo<Question>();
  readonly #tagged = new Map<number, Question>();
  #tags = 0;

  constructor(connection: ControlConnection) {
    this.connection = connection;
    connection.unref();
    connection.onMessage((message) => {
      const answer = format.decodeAnswer(this.#unanswered.first?.type, message.bytes);
      message.close();
      if ("recall" in answer) {
        this.ask("recalled", {});
        return answer.recall.forEach(this.onRecall);
      }
      if ("tag" in answer) {
        this.#tagged.get(answer.tag)?.resolve(answer.reply);
        this.#tagged.delete(answer.tag);
      } else this.#unanswered.shift()?.resolve(answer);
      // Its buffer is posted again by then.
      queueMicrotask(() => this.#send());
    });
  }

  /** Resolves to null if the connection ends first. */
  ask<T extends format.RequestType>(
    type: T,
    fields: Omit<format.Fields<T>, "tag">,
    body?: Uint8Array,
  ): Promise<format.Answer<T> | format.Refusal | null> {
    if (!this.connection.isOpen) return Promise.resolve(null);
    return new Promise((resolve) => {
      (type === "request" ? this.#untagged : this.#unsent).push({ type, fields, body, resolve });
      this.#send();
    });
  }

  close(): void {
    // An answer that has arrived still counts.
    if (this.connection.isOpen) this.connection.poll?.();
    this.connection.close();
    const unsent = [...this.#unsent.clear(), ...this.#untagged.clear()];
    for (const question of [...this.#unanswered.clear(), ...this.#tagged.values(), ...unsent]) {
      question.resolve(null);
    }
  }

  #send(): void {
    const { connection } = this;
    if (!connection.isOpen) return;
    while (this.#unsent.length > 0 && this.#unanswered.length < format.MAX_REQUESTS) {
      this.#unanswered.push(this.#post(this.#unsent));
    }
    while (this.#untagged.length > 0 && this.#tagged.size < format.MAX_REQUESTS) {
      const tag = this.#tags++;
      this.#tagged.set(tag, this.#post(this.#untagged, tag));
    }
    if (this.#unanswered.length + this.#tagged.size > 0) connection.ref();
    else connection.unref();
  }

  #post(from: Fifo<Question>, tag?: number): Question {
    const question = from.shift() as Question;
    const message = format.encodeMessage({ type: question.type, tag, ...question.fields }, question.body);
    this.connection.send(message).catch((error) => this.connection.fail(error));
    return question;
  }
}
