// The swaps of perftest's side channel. In each the client writes and the server answers with as much.
import { CACHE_LINE, CYCLE_BYTES, type Role } from "../slots.ts";
import type { SideChannel } from "./channel.ts";
import * as codec from "./codec.ts";
import { type Key, type KeyForm, MessageError, type Outcome } from "./codec.ts";

/** What the two ends agree on before they make queue pairs. */
export interface Terms {
  /** The peer's. */
  version: string;
  /** The bytes through which small messages move. */
  cycle: number;
  mtu: number;
}

/** Later builds with that version first look at ours. */
const OPTIONS_UNASKED =
  ". If it is release 26.01.5 of perftest, it sends options that no other release takes. Install another there";

/** One end's part in the swaps. */
export class Exchange {
  /** Where the talk stands and what a failure there likely means, in words that follow the failure. */
  stage =
    'before it gave its version. It is likely busy with another client, a plain "rdmakit bench", or another program';
  readonly #channel: SideChannel;
  readonly #options: { role: Role; patience: number; signal: AbortSignal };
  #form: KeyForm = "text";
  #advice = "";

  constructor(channel: SideChannel, options: { role: Role; patience: number; signal: AbortSignal }) {
    this.#channel = channel;
    this.#options = options;
  }

  async greet({ mtu, cm }: { mtu: number; cm: boolean }): Promise<Terms> {
    const version = await this.#swap(codec.encodeVersion(codec.VERSION), codec.decodeVersion);
    this.stage = `after it gave its version, ${version}. That version may not work with ${codec.VERSION}`;
    if (version === "6.28") this.#advice = OPTIONS_UNASKED;
    if (cm) this.#form = codec.structFor(version);
    const word = (name: keyof typeof codec.MOST, ours: number): Promise<number> =>
      this.#swap(codec.encodeWord(ours), (bytes) => Math.max(ours, codec.decodeWord(name, bytes)));
    const cycle = await word("page size", CYCLE_BYTES);
    await word("cache line", CACHE_LINE);
    return { version, cycle, mtu: Math.min(mtu, await this.#swap(codec.encodeMtu(mtu), codec.decodeMtu)) };
  }

  /** Swaps keys, which is also how the ends wait for each other. */
  async key(ours: Key): Promise<Key> {
    const form = this.#form;
    if (this.#options.role === "client") await this.#send(codec.encodeKey(ours, form));
    const theirs = codec.decodeKey(await this.#receive((bytes) => codec.keyLength(bytes, form)), form);
    // A client keeps as many reads in flight as its server names, even if its own card has fewer.
    const readDepth = Math.min(ours.readDepth, theirs.readDepth);
    if (this.#options.role === "server") await this.#send(codec.encodeKey({ ...ours, readDepth }, form));
    return theirs;
  }

  /** Gives the server the client's outcome. */
  async report(ours: Outcome = { size: 0, count: 0, rate: 0 }): Promise<Outcome> {
    const fields: Uint8Array[] = [];
    const serves = this.#options.role === "server";
    for (const field of codec.encodeOutcome(ours)) {
      fields.push(await this.#swap(field, (bytes) => bytes));
      // A key in place of the size must not be taken for four more fields.
      if (serves) codec.decodeInteger(fields[0]);
    }
    // What a server sends is memory that it never set.
    return serves ? codec.decodeOutcome(fields) : ours;
  }

  /** Resolves to whether the peer has spoken or gone within this time. */
  heard(milliseconds: number, signal: AbortSignal = this.#options.signal): Promise<boolean> {
    return this.#channel.until(() => this.#channel.unread.length > 0, milliseconds, signal);
  }

  /** Throws if the peer has gone and left nothing to read. */
  checkPresent(): void {
    if (this.#channel.ending !== undefined && this.#channel.unread.length === 0) throw this.failure();
  }

  /** The error for a peer that has gone or, if it has not, has done `otherwise`. */
  failure(otherwise = ""): MessageError {
    return new MessageError(`${this.#channel.ending ?? otherwise} ${this.stage}${this.#advice}`);
  }

  async #swap<T>(ours: Uint8Array, decode: (bytes: Uint8Array) => T): Promise<T> {
    if (this.#options.role === "client") await this.#send(ours);
    const theirs = await this.#receive(() => ours.length);
    // The answer goes even to a peer that we refuse, since our version tells it what we are.
    if (this.#options.role === "server") await this.#send(ours);
    return decode(theirs);
  }

  /** Over the connection manager a send waits for the peer to post a receive, which a stopped one never does. */
  async #send(bytes: Uint8Array): Promise<void> {
    let sent = false;
    this.#channel.carrier.send(bytes).then(() => {
      sent = true;
      this.#channel.add(new Uint8Array(0));
    });
    await this.#wait(() => sent);
  }

  async #receive(lengthOf: (begun: Uint8Array) => number): Promise<Uint8Array> {
    const channel = this.#channel;
    const whole = (): boolean => channel.unread.length >= lengthOf(channel.unread);
    await this.#wait(whole);
    if (!whole()) throw this.failure();
    return channel.take(lengthOf(channel.unread));
  }

  async #wait(enough: () => boolean): Promise<void> {
    if (await this.#channel.until(enough, this.#options.patience, this.#options.signal)) return;
    throw this.failure(`has been silent for ${this.#options.patience / 1000} s`);
  }
}
