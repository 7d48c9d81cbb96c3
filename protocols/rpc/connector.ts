import { abortable } from "../../util/abort.ts";
import { sleep, withDeadline } from "../../util/deadline.ts";
import { connectionError, peerGone, RdmaError } from "../../util/error.ts";
import { Fifo } from "../../util/fifo.ts";
import { ignore } from "../../util/waiter.ts";
import { Caller, type CallerOwner, rejectCall } from "./caller.ts";
import type { ClientCall } from "./client-call.ts";
import type { Transport } from "./transport.ts";

/** The pause between two tries to connect doubles from the first of these to the second. */
const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 200;
/** Another try would meet the same. */
const LASTING_FAULTS = ["EACCES", "EPROTO"];

/** @internal */
export interface ConnectorOptions {
  /** The server, as a message names it. */
  target: string;
  /** The milliseconds that connecting may take, and that a call waits for a server. */
  timeout: number;
  dial(signal: AbortSignal): Promise<Transport>;
  onSettled(call: ClientCall): void;
}

/** @internal Finds a connection for each of a client's calls: the one that it has, or a new one when that takes no more. */
export class Connector implements CallerOwner {
  readonly waiting = new Fifo<ClientCall>();
  readonly onSettled: (call: ClientCall) => void;
  /** The newest connection, which may have ended. */
  caller!: Caller;
  private readonly options: ConnectorOptions;
  /** All that have not ended. Those of servers that are shutting down still finish their calls. */
  private readonly callers = new Set<Caller>();
  private readonly closing = new AbortController();
  private holds = 0;
  private redialling = false;
  private welcomed = ignore;
  /** Rejects the calls that have found no server in time, with what the last try met. */
  private expiry: ReturnType<typeof setTimeout> | undefined;
  private failure: unknown;

  constructor(options: ConnectorOptions) {
    this.options = options;
    this.onSettled = options.onSettled;
  }

  /** Counts a wait that keeps the process alive, or its end. */
  hold(change: number): void {
    this.holds += change;
    if (this.holds === 0 || this.holds === change) this.review();
  }

  /** With `alone`, no other call is likely to travel with it. */
  send(call: ClientCall, alone: boolean): void {
    const { caller } = this;
    if (this.waiting.length > 0 || !caller.offer(call)) this.resend(call);
    else if (alone) caller.transport.flush();
    else caller.transport.flushSoon();
  }

  resend(call: ClientCall): void {
    this.waiting.push(call);
    if (this.caller.isOpen) return this.caller.transport.flushSoon();
    call.strandedAt = performance.now();
    this.redial();
  }

  abort(call: ClientCall, reason: unknown): void {
    if (call.over) return;
    if (call.caller !== undefined) return call.caller.fail(call, reason);
    this.waiting.remove(call);
    rejectCall(call, reason, this);
  }

  close(reason: unknown): void {
    this.closing.abort(reason);
    for (const caller of this.callers) caller.end(reason);
    this.failWaiting(reason);
  }

  onWelcome(caller: Caller): void {
    this.caller = caller;
    this.review();
    this.welcomed();
  }

  onGoaway(): void {
    this.redial();
  }

  async connect(signal: AbortSignal | undefined): Promise<void> {
    const { timeout, dial } = this.options;
    await withDeadline(
      { timeout, signal, operation: "connect", message: this.noAnswer },
      async (deadline) => {
        const caller = new Caller(await dial(deadline), this);
        const message =
          "The server turned the connection down. It is shutting down, or has reached maxClients";
        await abortable<void>(deadline, (resolve, reject) => {
          this.welcomed = resolve;
          this.callers.add(caller);
          caller.transport.connection.closed.then(({ error = peerGone() }) => {
            reject(connectionError("ECONNREFUSED", message, error));
            this.callers.delete(caller);
            caller.end(error);
            if (caller === this.caller) this.redial();
          });
          caller.transport.start(caller);
        }).catch((error) => {
          caller.end(error);
          throw error;
        });
      },
    );
  }

  private get noAnswer(): string {
    return `Cannot connect to ${this.options.target}: no answer in ${this.options.timeout} ms. ` +
      "Check that the host is up, that both ends have the same transport, and that it works between the two";
  }

  private get isStranded(): boolean {
    return this.waiting.length > 0 && !this.caller.isOpen;
  }

  /** Connects for as long as calls wait for that. */
  private async redial(): Promise<void> {
    if (this.redialling || !this.isStranded) return;
    const { signal } = this.closing;
    this.redialling = true;
    this.failure = undefined;
    this.expire(performance.now());
    for (let pause = FIRST_PAUSE_MS; this.isStranded; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      try {
        await this.connect(signal);
      } catch (error) {
        this.failure = error;
        if (!(error instanceof RdmaError) || LASTING_FAULTS.includes(error.code)) this.failWaiting(error);
      }
      // A server's many clients should not all come back at one moment.
      if (this.isStranded) await sleep(pause * (0.5 + Math.random()), signal).catch(ignore);
    }
    clearTimeout(this.expiry);
    this.redialling = false;
  }

  /** Calls that were waiting when the connection was lost count from `lostAt`. */
  private expire(lostAt: number): void {
    const { waiting, options: { timeout } } = this;
    const leftOf = ({ strandedAt = 0 }: ClientCall): number =>
      Math.max(strandedAt, lostAt) + timeout - performance.now();
    while (this.isStranded && leftOf(waiting.first as ClientCall) <= 0) {
      rejectCall(
        waiting.shift() as ClientCall,
        this.failure ?? connectionError("ETIMEDOUT", this.noAnswer),
        this,
      );
    }
    const left = waiting.first === undefined ? timeout : leftOf(waiting.first);
    this.expiry = setTimeout(() => this.expire(lostAt), Math.max(1, left));
  }

  private failWaiting(reason: unknown): void {
    for (const call of this.waiting.clear()) rejectCall(call, reason, this);
  }

  private review(): void {
    for (const { transport: { connection } } of this.callers) {
      if (this.holds > 0) connection.ref();
      else connection.unref();
    }
  }
}
