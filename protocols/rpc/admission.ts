// Which call a server takes on next, within its limits.
import { Fifo } from "../../util/fifo.ts";

export interface Limits {
  maxCalls: number;
  maxBytes: number;
  maxBytesPerClient: number;
}

/** A call, as far as the limits go. */
export interface Ticket {
  /** What it counts for: a long body, and a reply that is expected or unsent. A short call starts with 0. */
  bytes: number;
  admitted: boolean;
  /** Whether it is a short call that started while a long one waited. */
  passing: boolean;
}

/** @internal What one client holds and waits for. */
export class Account<T> {
  bytes = 0;
  /** Those of them that a long call waits for. It does not for calls that have passed it, which could go on for ever. */
  ahead = 0;
  /** Its short calls and its long ones wait apart, so that a long one holds up no short one. */
  readonly waiting: readonly [short: Fifo<T>, long: Fifo<T>] = [new Fifo(), new Fifo()];
  readonly start: (ticket: T) => void;

  constructor(start: (ticket: T) => void) {
    this.start = start;
  }
}

/** @internal Clients take turns. One that is at its own limit has no turn, so it holds up nobody. */
export class Admission<T extends Ticket> {
  calls = 0;
  /** Replies can take a client past its limit. The excess is not counted here, where it would stop the others. */
  bytes = 0;
  private bytesWithExcess = 0;
  private ahead = 0;
  private readonly limits: Limits;
  private readonly turns = [new Set<Account<T>>(), new Set<Account<T>>()] as const;
  private lastKind = 0;
  private dispatching = false;

  constructor(limits: Limits) {
    this.limits = limits;
  }

  /** Starts a call, now or when there is room. */
  enter(account: Account<T>, ticket: T): void {
    const { limits } = this;
    const kind = Math.sign(ticket.bytes);
    const free = this.calls < limits.maxCalls && this.bytes <= limits.maxBytes &&
      account.bytes <= limits.maxBytesPerClient;
    if (kind === 0 && free && !this.dispatching) return this.admit(account, ticket);
    account.waiting[kind].push(ticket);
    this.review(account);
    this.dispatch();
  }

  /** Whether a call may come to count for this much. A reply that was not expected is taken up to twice the limit. */
  mayGrow(ticket: T, bytes: number): boolean {
    return bytes <= ticket.bytes || this.bytesWithExcess + bytes - ticket.bytes <= 2 * this.limits.maxBytes;
  }

  /** Counts a reply in place of what was expected. Further calls wait for it. */
  resize(account: Account<T>, ticket: T, bytes: number): void {
    this.charge(account, ticket, bytes - ticket.bytes);
    ticket.bytes = bytes;
    this.review(account);
    this.dispatch();
  }

  /** Ends a call, whether it has started or not. */
  leave(account: Account<T>, ticket: T): void {
    const { admitted } = ticket;
    ticket.admitted = false;
    if (!admitted) account.waiting[Math.sign(ticket.bytes)].remove(ticket);
    else {
      this.calls--;
      this.charge(account, ticket, -ticket.bytes);
    }
    if (ticket.bytes > 0 || !admitted) this.review(account);
    this.dispatch();
  }

  private charge(account: Account<T>, ticket: T, bytes: number): void {
    if (bytes === 0) return;
    const most = this.limits.maxBytesPerClient;
    this.bytes += Math.min(most, account.bytes + bytes) - Math.min(most, account.bytes);
    this.bytesWithExcess += bytes;
    account.bytes += bytes;
    if (ticket.passing) return;
    this.ahead += Math.min(most, account.ahead + bytes) - Math.min(most, account.ahead);
    account.ahead += bytes;
  }

  private admit(account: Account<T>, ticket: T): void {
    ticket.admitted = true;
    ticket.passing = ticket.bytes === 0 && this.turns[1].size + account.waiting[1].length > 0;
    this.calls++;
    this.charge(account, ticket, ticket.bytes);
    if (ticket.bytes > 0 || this.dispatching) this.review(account);
    account.start(ticket);
  }

  private review(account: Account<T>): void {
    account.waiting.forEach(({ first }, kind) => {
      const held = kind === 0 ? account.bytes : account.ahead;
      const fits = first !== undefined && held + first.bytes <= this.limits.maxBytesPerClient;
      if (fits) this.turns[kind].add(account);
      else this.turns[kind].delete(account);
    });
  }

  private dispatch(): void {
    if (this.dispatching || this.turns[0].size + this.turns[1].size === 0) return;
    this.dispatching = true;
    while (this.calls < this.limits.maxCalls && (this.serve(1 - this.lastKind) || this.serve(this.lastKind)));
    this.dispatching = false;
  }

  /** The client whose turn it is keeps it until its body fits, so that shorter bodies cannot starve it. */
  private serve(kind: number): boolean {
    const [account] = this.turns[kind];
    const ticket = account?.waiting[kind].first;
    const held = kind === 0 ? this.bytes : this.ahead;
    if (ticket === undefined || held + ticket.bytes > this.limits.maxBytes) return false;
    account.waiting[kind].shift();
    this.turns[kind].delete(account);
    this.lastKind = kind;
    this.admit(account, ticket);
    return true;
  }
}
