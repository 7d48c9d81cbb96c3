// Listens, and takes one sender at a time. Each gets a ring of its own.

import type { IpAddress } from "../../cm/mod.ts";
import {
  listenTransfer,
  type ListenTransferOptions,
  type TransferServer,
} from "../../protocols/transfer/mod.ts";
import { onAbort } from "../../util/abort.ts";
import { sleep } from "../../util/deadline.ts";
import { Inbox } from "../../util/inbox.ts";
import { FormatError, readMessage } from "../../util/options.ts";
import { printable } from "../../util/text.ts";
import * as format from "./format.ts";
import { Interruption, RingReader } from "./ring-reader.ts";
import { Store, type StoreOptions } from "./store.ts";
import { Tally } from "./tally.ts";

/** A rail carries few requests at once, so after this long the answer is "later", and a `leave` gets through. */
const HOLD_MS = 200;

export interface IncomingCopy {
  from: string;
  tally: Tally;
  /** Resolves at its end, to why it failed if it did. */
  failure: Promise<string | undefined>;
}

function hold(answer: format.Answer | Promise<format.Answer>): Promise<format.Answer> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, HOLD_MS, { later: true });
    Promise.resolve(answer).then(resolve).finally(() => clearTimeout(timer));
  });
}

function describeFailure(error: unknown): string {
  const { message } = error as Error;
  return printable(error instanceof FormatError ? `The sender ${message}` : message);
}

export class Receiver implements AsyncDisposable {
  readonly #server: TransferServer;
  readonly #slotSize: number;
  readonly #senders = new Inbox<{ ring: RingReader; from: string }>();
  #current: RingReader | undefined;

  constructor(options: ListenTransferOptions) {
    this.#server = listenTransfer({
      ...options,
      onRequest: async ({ bytes, remoteAddr }) => {
        const answer = this.#answer(format.decodeJson(bytes), remoteAddr)
          .catch((error) => format.refusal(describeFailure(error)));
        return format.encodeJson(await hold(answer));
      },
    });
    this.#slotSize = format.affordableSlotSize(options);
    // No notice is expected, so this waits for the server to lose its card.
    this.#server.notices().next().catch((error) => this.#senders.end(error));
  }

  get addr(): IpAddress {
    return this.#server.addr;
  }

  /** One copy after another. Nobody is let in before the next is asked for. */
  async *copies(options: StoreOptions, signal: AbortSignal): AsyncGenerator<IncomingCopy> {
    for await (const { ring, from } of this.#senders.iterate(signal)) {
      const tally = new Tally();
      const failure = this.#receive(ring, new Store(ring, options, tally), signal);
      yield { from, tally, failure };
      await failure;
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#server.shutdown();
  }

  async #receive(ring: RingReader, store: Store, signal: AbortSignal): Promise<string | undefined> {
    await using _ = ring;
    const unlisten = onAbort(signal, () => ring.interrupt(new Interruption("The receiver was stopped")));
    const failure = await store.fill().then(() => undefined, describeFailure);
    unlisten();
    await ring.conclude(failure);
    this.#current = undefined;
    return failure;
  }

  async #answer(request: unknown, from: IpAddress): Promise<format.Answer> {
    const { version } = readMessage({ version: format.REQUEST.version }, request);
    if (version !== format.VERSION) {
      return format.refusal(`It speaks version ${format.VERSION} of rdmakit cp, and the sender ${version}`);
    }
    const { type, copy } = readMessage(format.REQUEST, request);
    const ring = this.#current?.copy === copy ? this.#current : undefined;
    if (type === "part") {
      return await ring?.onPart(readMessage(format.PART, request)) ??
        format.refusal("It has given the copy up");
    }
    if (type === "leave") ring?.leave("The sender has given up");
    if (type === "leave" || ring !== undefined) return {};
    if (!this.#senders.waiting) {
      if (this.#current !== undefined) this.#current.contested = true;
      await sleep(HOLD_MS);
      return { later: true };
    }
    this.#current = new RingReader(this.#server, copy, this.#slotSize);
    this.#senders.push({ ring: this.#current, from: from.hostname });
    return {};
  }
}
