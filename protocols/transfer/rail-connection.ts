// One life of a rail: its control connection and what carries its data.
import type { IpAddress } from "../../cm/mod.ts";
import type { ConnectOptions } from "../../connection/mod.ts";
import { unlessAborted } from "../../util/abort.ts";
import { withDeadline } from "../../util/deadline.ts";
import { peerGone, type RdmaError } from "../../util/error.ts";
import type { Target } from "../kit/options.ts";
import { Proof } from "../kit/secret.ts";
import type { TransportName } from "../kit/transport.ts";
import type { Cards } from "./cards.ts";
import { Control, type ControlConnection } from "./control.ts";
import type { DataQueue, DataQueueListener, Work } from "./data-queue.ts";
import * as format from "./format.ts";

/** @internal */
export type DialOptions = Target & Pick<ConnectOptions, "serviceLevel"> & {
  timeout: number;
  secret?: string;
};

/** @internal What carries a rail's data. */
export interface DataPath {
  readonly transport: TransportName;
  readonly device: string;
  readonly localAddr: IpAddress;
  readonly remoteAddr: IpAddress;
  /** Call it once. */
  openQueue<W extends Work>(listener: DataQueueListener<W>): DataQueue<W>;
}

/** @internal One way to open a rail: over RC, TCP or EFA. It calls `sayHello` once it has proved the secret. */
export type Way = (attempt: Attempt) => Promise<DataPath>;

/** @internal */
export interface RailConnection extends DataPath {
  readonly id: string;
  readonly way: Way;
  readonly control: Control;
  readonly hello: format.Answer<"hello">;
  close(): void;
}

/** @internal */
export function serverRefuses({ code, reason }: format.Refusal, cause?: unknown): RdmaError {
  return format.transferError(code, code === "EACCES" ? reason : `The server refuses: ${reason}`, cause);
}

/** @internal What every way has in common while it opens a rail. */
export class Attempt {
  readonly id: string = format.newId();
  /** It closes with the rail, or when the attempt fails. */
  readonly opened: DisposableStack = new DisposableStack();
  readonly target: Omit<DialOptions, "secret">;
  readonly cards: Pick<Cards, "domain">;
  readonly proof: Proof;
  declare control: Control;
  declare hello: format.Answer<"hello">;

  constructor({ secret, ...target }: DialOptions, cards: Pick<Cards, "domain">) {
    this.target = target;
    this.cards = cards;
    this.proof = new Proof("transfer", "client", secret);
  }

  greeting(role: format.Greeting["role"], card = 0): Uint8Array {
    const { challenge } = this.proof;
    return format.encodeGreeting({ version: format.VERSION, role, card, rail: this.id, challenge });
  }

  async sayHello(connection: ControlConnection): Promise<void> {
    this.control = this.opened.adopt(new Control(connection), (control) => control.close());
    this.hello = await this.ask("hello", {});
  }

  async ask<T extends "hello" | "attach">(type: T, fields: format.Fields<T>): Promise<format.Answer<T>> {
    const { connection } = this.control;
    const { signal } = this.target;
    const asked = Promise.race([this.control.ask(type, fields), connection.closed.then(() => null)]);
    const answer = await unlessAborted(signal, () => asked);
    signal?.throwIfAborted();
    if (answer === null) throw connection.closeInfo?.error ?? peerGone();
    if ("code" in answer) throw serverRefuses(answer);
    return answer;
  }
}

/** @internal */
export function dialRail(
  way: Way,
  options: DialOptions,
  cards: Pick<Cards, "domain">,
): Promise<RailConnection> {
  const { hostname, port, timeout, signal } = options;
  const message = `Cannot connect to ${hostname} port ${port}: no answer in ${timeout} ms. Check that the ` +
    "host is up, that the transport works between the two, and that listenTransfer is what listens there";
  return withDeadline({ timeout, signal, operation: "transfer", message }, async (signal) => {
    const attempt = new Attempt({ ...options, signal }, cards);
    using opened = attempt.opened;
    const path = await way(attempt);
    signal.throwIfAborted();
    const { id, control, hello } = attempt;
    const all = opened.move();
    return { ...path, id, way, control, hello, close: () => all.dispose() };
  });
}
