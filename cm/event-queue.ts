// Hands an id's events to whoever waits for them. It knows nothing of C.
import { abortable } from "../util/abort.ts";
import { Inbox } from "../util/inbox.ts";
import type { Waiter } from "../util/waiter.ts";
import type { CmEvent, Delivery } from "./event.ts";

/** A command that waits for its own answer. */
interface Command extends Waiter<CmEvent> {
  wants(delivery: Delivery): boolean;
}

/** @internal Takes an id's events as they come. */
export interface Observer {
  listener(event: CmEvent): void;
  /** Called if the channel can no longer fetch events. */
  onFailure?(error: Error): void;
}

/** @internal The events of one id that nobody has taken, and those who wait for one. */
export class EventQueue {
  /** Whether anything waits, which keeps the process alive. */
  waiting = false;
  readonly #onWaiting: (waiting: boolean) => void;
  readonly #events = new Inbox<CmEvent>(() => this.#review());
  readonly #commands = new Set<Command>();
  #observer: Observer | undefined;
  #observerWaits = false;

  /** `onWaiting` hears whenever the first wait begins or the last one ends. */
  constructor(onWaiting: (waiting: boolean) => void) {
    this.#onWaiting = onWaiting;
  }

  get queued(): number {
    return this.#events.size;
  }

  /** Waits for the answer to a command. A removed device answers them all, and is also passed on. */
  expect(wants: Command["wants"], signal: AbortSignal | undefined): Promise<CmEvent> {
    return abortable(signal, (resolve, reject) => {
      const command = { wants, resolve, reject };
      this.#commands.add(command);
      this.#review();
      return () => void this.#take(command);
    });
  }

  /** The oldest event, as soon as there is one. */
  next(signal: AbortSignal | undefined): Promise<CmEvent> {
    if (this.#observer !== undefined) throw new TypeError("The events of this id already have a consumer");
    return this.#events.take(signal) as Promise<CmEvent>;
  }

  deliver(delivery: Delivery): void {
    const { event } = delivery;
    if (event.type === "DEVICE_REMOVAL") {
      this.#commands.forEach((command) => this.#take(command).resolve(event));
    }
    const asker = [...this.#commands].find((command) => command.wants(delivery));
    if (asker !== undefined) return this.#take(asker).resolve(event);
    this.#events.push(event);
    this.observe(this.#observer);
  }

  observe(observer: Observer | undefined): void {
    this.#observer = observer;
    // The listener may close the id or give way to another observer.
    while (this.#observer !== undefined && this.queued > 0) this.#observer.listener(this.#events.shift()!);
  }

  setRef(referenced: boolean): void {
    this.#observerWaits = referenced;
    this.#review();
  }

  /** Rejects every wait and tells the observer. */
  fail(error: Error): void {
    for (const command of this.#commands) this.#take(command).reject(error);
    this.#events.interrupt(error);
    this.setRef(false);
    this.#observer?.onFailure?.(error);
  }

  /** Rejects every wait, and returns the events that nobody took. */
  close(error: () => Error): CmEvent[] {
    this.#observer = undefined;
    if (this.waiting) this.fail(error());
    return this.#events.clear();
  }

  #take(command: Command): Command {
    this.#commands.delete(command);
    this.#review();
    return command;
  }

  #review(): void {
    const waiting = this.#observerWaits || this.#commands.size > 0 || this.#events.waiting;
    if (waiting === this.waiting) return;
    this.waiting = waiting;
    this.#onWaiting(waiting);
  }
}
