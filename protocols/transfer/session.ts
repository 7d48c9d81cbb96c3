// What a peer shares with its memory: the names that are open, and the calls and notices that are under way. No I/O.
import { unlessAborted } from "../../util/abort.ts";
import { sleep } from "../../util/deadline.ts";
import type { RdmaError } from "../../util/error.ts";
import { ignore } from "../../util/waiter.ts";
import { newId, refusalError, transferError } from "./format.ts";
import { Keys, type OpenName } from "./keys.ts";
import type { LocalMemory } from "./local-memory.ts";
import type { Rails } from "./rails.ts";
import { Scheduler } from "./scheduler.ts";

/** How long to wait for a server whose program is behind with its notices. */
const FIRST_PAUSE_MS = 1;
const LAST_PAUSE_MS = 100;

/** @internal */
export class TransferSession {
  readonly rails: Rails;
  readonly scheduler: Scheduler;
  readonly memories: Set<LocalMemory> = new Set();
  readonly #id = newId();
  /** By the id of the publication. */
  readonly #names = new Map<string, OpenName>();
  #calls = 0;
  /** Set once it takes no new calls. It resolves when the last has settled. */
  #drained: PromiseWithResolvers<void> | undefined;
  #notices = 0;
  #lastNotice: Promise<unknown> = Promise.resolve();

  constructor(rails: Rails, railTimeout: number) {
    this.rails = rails;
    this.scheduler = new Scheduler(rails, railTimeout);
    rails.listener = {
      onUp: (connection, report) => {
        connection.control.onRecall = (publication) => this.#recall(publication);
        const keys = new Keys(connection.control, (name, { refusal }) => {
          if (refusal?.code === "ESTALE") this.#recall(name.publication);
          this.scheduler.wake(name);
        });
        this.scheduler.add(connection, keys, report);
        keys.fetch(this.#names.values());
      },
      onDown: (connection, error) => this.scheduler.remove(connection, error),
    };
  }

  get isOpen(): boolean {
    return this.#drained === undefined;
  }

  assertOpen(): void {
    if (!this.isOpen) throw new TypeError("This peer is closed");
  }

  /** The caller has a handle on the result, until it calls `closeHandle`. */
  async open(name: string, signal: AbortSignal | undefined): Promise<OpenName> {
    const answer = await this.rails.ask("open", { name }, { signal });
    if ("code" in answer) throw refusalError(name, answer);
    const open = this.#names.get(answer.publication) ??
      { ...answer, name, handles: 0, calls: 0, stale: false };
    this.#names.set(open.publication, open);
    open.handles++;
    try {
      // With a key in hand, calls need nothing more of the server's program.
      const answers = this.scheduler.keys.map((keys) => keys.get(open).answered);
      if (answers.length > 0) await unlessAborted(signal, () => Promise.race(answers));
      return open;
    } catch (error) {
      this.closeHandle(open);
      throw error;
    }
  }

  closeHandle(name: OpenName): void {
    name.handles--;
    this.#review(name);
  }

  /** Counts a read or write in. Its name keeps its keys until `endCall`. */
  beginCall(name: OpenName): void {
    this.#calls++;
    name.calls++;
  }

  endCall(name: OpenName): void {
    name.calls--;
    this.#review(name);
    if (--this.#calls === 0) this.#drained?.resolve();
  }

  /** One at a time, so that the last number is all that the server needs to know a repeat. */
  notify({ name, publication }: OpenName, body: Uint8Array, signal?: AbortSignal): Promise<void> {
    const sent = this.#lastNotice.then(async () => {
      const fields = { publication, client: this.#id, sequence: ++this.#notices };
      for (let pause = FIRST_PAUSE_MS;; pause = Math.min(2 * pause, LAST_PAUSE_MS)) {
        const answer = await this.rails.ask("notice", fields, { body, signal });
        if (!("code" in answer)) return;
        if (answer.code !== "EAGAIN") throw refusalError(name, answer);
        await sleep(pause);
      }
    });
    this.#lastNotice = sent.catch(ignore);
    return unlessAborted(signal, () => sent);
  }

  async request(body: Uint8Array, signal: AbortSignal | undefined): Promise<Uint8Array<ArrayBuffer>> {
    this.#calls++;
    try {
      const answer = await this.rails.ask("request", {}, { body, signal });
      if ("code" in answer) throw transferError(answer.code, `The request has failed: ${answer.reason}`);
      return answer.bytes;
    } finally {
      if (--this.#calls === 0) this.#drained?.resolve();
    }
  }

  /** Undefined if no call is under way. */
  drain(): Promise<void> | undefined {
    this.#drained ??= Promise.withResolvers();
    return this.#calls > 0 ? this.#drained.promise : undefined;
  }

  close(reason: RdmaError): void {
    this.drain();
    this.scheduler.cancelAll(reason);
    this.rails.close(reason);
    for (const memory of this.memories) memory.leave(this);
  }

  #recall(publication: string): void {
    const name = this.#names.get(publication);
    if (name === undefined) return;
    name.stale = true;
    this.#review(name);
  }

  /** Gives the keys back once no call has them and none can come. */
  #review(name: OpenName): void {
    if (name.calls > 0 || (name.handles > 0 && !name.stale)) return;
    if (this.#names.get(name.publication) === name) this.#names.delete(name.publication);
    for (const keys of this.scheduler.keys) keys.release(name);
  }
}
