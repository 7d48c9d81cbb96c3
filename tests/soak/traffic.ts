// One host's traffic during one round. For each kind it both listens and dials: one steady flow that lasts the
// whole round, so that a fault always hits a stream in the middle, and brief ones, so that it hits handshakes too.

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { RdmaError } from "../../mod.ts";
import { Flow, givenUp } from "./flow.ts";
import { Random } from "./random.ts";
import { type Kind, KINDS, onTcp, type Session, type Transport, TRANSPORTS } from "./transports.ts";

export type Ports = Record<Kind, number>;

export interface Peer {
  hostname: string;
  ports: Ports;
}

/** What became of one end of a flow. */
export interface Outcome {
  kind: Kind;
  steady: boolean;
  /** The bytes that arrived and were checked. */
  bytes: number;
  /** The number of the outgoing direction, if the library said that the peer has all of it. */
  delivered?: number;
  /** The number of the incoming direction, if all of it arrived. */
  received?: number;
  failure?: { code: string; message: string };
}

export class Traffic {
  readonly ports: Ports;
  readonly #random: Random;
  readonly #listeners: ReturnType<Transport["listen"]>[] = [];
  readonly #abandon = new AbortController();
  readonly #stopDialling = new AbortController();
  readonly #steady: Flow[] = [];
  readonly #pending = new Map<Promise<unknown>, { name: string; steady: boolean }>();
  readonly #dialled: Promise<unknown>[] = [];
  readonly #outcomes: Outcome[] = [];
  #finishing = false;

  constructor(seed: number) {
    this.#random = new Random(seed);
    setMaxListeners(1000, this.#abandon.signal);
    try {
      for (const kind of KINDS) this.#listeners.push(this.#listen(kind));
    } catch (error) {
      for (const listener of this.#listeners) listener.close();
      throw error;
    }
    this.ports = Object.fromEntries(KINDS.map((kind, i) => [kind, this.#listeners[i].port])) as Ports;
  }

  /** The flows that have failed so far. */
  get failures(): number {
    return this.#outcomes.filter(({ failure }) => failure !== undefined).length;
  }

  /** Opens the steady flows, and resolves once frames arrive on those of both hosts. */
  async begin(peer: Peer): Promise<void> {
    for (const kind of KINDS) {
      this.#dialled.push(this.#dial(peer, kind, { steady: true, enough: () => this.#finishing }));
    }
    while (this.#steady.filter(({ incoming }) => incoming.frames > 0).length < 2 * KINDS.length) {
      const [early] = this.#outcomes;
      if (early !== undefined) throw new Error(`A flow ended before the fault: ${JSON.stringify(early)}`);
      await sleep(20);
    }
  }

  /** Opens and closes brief flows until `finish`. */
  churn(peer: Peer): void {
    const lane = async (kind: Kind, random: Random): Promise<void> => {
      while (!this.#finishing) {
        await this.brief(peer, kind, random.between(0, 6), this.#stopDialling.signal);
        await sleep(random.between(10, 200));
      }
    };
    for (const kind of KINDS) this.#dialled.push(lane(kind, this.#random.fork()));
  }

  /** Runs one flow that ends after that many frames. */
  brief(peer: Peer, kind: Kind, frames: number, signal?: AbortSignal): Promise<Outcome> {
    return this.#dial(peer, kind, { steady: false, enough: (flow) => flow.framesSent >= frames, signal });
  }

  /** Resolves once every steady flow on RDMA has ended of its own accord. */
  async cut(): Promise<void> {
    await Promise.all([...this.#pending].filter(([, { steady }]) => steady).map(([task]) => task));
  }

  /** Aborts every call that waits, through its signal. */
  abandon(): void {
    this.#abandon.abort(givenUp());
  }

  /** Ends the flows that this host dialled. `hurry` aborts handshakes, whose lost packets take seconds to be resent. */
  async finish(hurry: boolean): Promise<void> {
    this.#finishing = true;
    if (hurry) this.#stopDialling.abort(givenUp());
    await Promise.all(this.#dialled);
  }

  /** Stops listening and waits for all that is left. */
  async close(): Promise<Outcome[]> {
    for (const listener of this.#listeners) listener.close();
    while (this.#pending.size > 0) await Promise.all(this.#pending.keys());
    return this.#outcomes;
  }

  /** What has not settled. */
  pending(): string[] {
    return [...this.#pending.values()].map(({ name }) => name);
  }

  #listen(kind: Kind): ReturnType<Transport["listen"]> {
    const listener = TRANSPORTS[kind].listen();
    const random = this.#random.fork();
    let accepted = 0;
    const accepting = listener.run((opening) => {
      const flow = new Flow(random.fork(), this.#abandon.signal, ({ incoming }) => incoming.whole);
      const steady = accepted++ === 0;
      this.#track(
        `accepted ${kind}`,
        steady && !onTcp(kind),
        this.#run(opening, flow, { kind, steady }),
      );
    });
    const failed = (error: unknown): void => {
      if (!(error instanceof RdmaError)) throw error;
      this.#outcomes.push({
        kind,
        steady: false,
        bytes: 0,
        failure: { code: error.code, message: error.message },
      });
    };
    this.#track(`${kind} listener`, false, accepting.catch(failed));
    return listener;
  }

  #dial(
    { hostname, ports }: Peer,
    kind: Kind,
    { steady, enough, signal }: { steady: boolean; enough(flow: Flow): boolean; signal?: AbortSignal },
  ): Promise<Outcome> {
    const flow = new Flow(this.#random.fork(), this.#abandon.signal, enough);
    const opening = TRANSPORTS[kind].dial({ hostname, port: ports[kind], signal });
    return this.#track(
      `dialled ${kind}`,
      steady && !onTcp(kind),
      this.#run(opening, flow, { kind, steady }),
    );
  }

  async #run(opening: Promise<Session>, flow: Flow, role: { kind: Kind; steady: boolean }): Promise<Outcome> {
    if (role.steady) this.#steady.push(flow);
    await flow.all([opening.then((session) => session(flow))]);
    const { incoming, failure } = flow;
    const outcome = {
      ...role,
      bytes: incoming.bytes,
      delivered: flow.delivered ? flow.id : undefined,
      received: incoming.whole ? incoming.flow : undefined,
      failure: failure && { code: failure.code, message: failure.message },
    };
    this.#outcomes.push(outcome);
    return outcome;
  }

  #track<T>(name: string, steady: boolean, task: Promise<T>): Promise<T> {
    this.#pending.set(task, { name: steady ? `steady ${name}` : name, steady });
    // A task rejects only when a check fails. That is left unhandled, and so ends the process.
    task.then(() => this.#pending.delete(task));
    return task;
  }
}
