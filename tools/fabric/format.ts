// What the ranks say to each other over TCP: one JSON object a line. Rank 0 asks, and each other rank answers.
import { parseIp } from "../../util/ip-text.ts";
import { FormatError, JsonLines } from "../common/json-lines.ts";
import { printable } from "../../util/text.ts";

/** The first message of a rank names this version, and rank 0 refuses any other. */
export const VERSION = 1;

/** The most that a message may hold. `line` is in characters, and `duration` in milliseconds. */
export const LIMITS = {
  line: 2 ** 18,
  ranks: 16_384,
  cards: 32,
  findings: 16,
  remedies: 4,
  counters: 1024,
  count: 4096,
  duration: 10_000,
} as const;

/** Gives a checked copy of a value, or throws. */
type Check<T> = (value: unknown, name: string) => T;
type Fields = Record<string, Check<unknown>>;
type Checked<F extends Fields> = { [K in keyof F]: ReturnType<F[K]> };

function where<T>(isValid: (value: unknown) => boolean): Check<T> {
  return (value, name) => {
    if (isValid(value)) return value as T;
    throw new FormatError(`sent a message whose "${name}" is not valid`);
  };
}

function real(min: number, max: number): Check<number> {
  return where((value) => typeof value === "number" && value >= min && value <= max);
}

function integer(min: number, max: number): Check<number> {
  return where((value) => Number.isInteger(value) && Number(value) >= min && Number(value) <= max);
}

function matching(pattern: RegExp): Check<string> {
  return where((value) => typeof value === "string" && pattern.test(value));
}

function oneOf<const T>(...choices: T[]): Check<T> {
  return where((value) => choices.includes(value as T));
}

/** Cuts text short, and makes it safe to print. */
function text(length: number): Check<string> {
  const string = where<string>((value) => typeof value === "string");
  return (value, name) => printable(string(value, name).slice(0, length), "\ufffd");
}

function nullable<T>(check: Check<T>): Check<T | null> {
  return (value, name) => value === null ? null : check(value, name);
}

function list<T>(check: Check<T>, most: number): Check<T[]> {
  const array = where<unknown[]>((value) => Array.isArray(value) && value.length <= most);
  return (value, name) => array(value, name).map((item) => check(item, name));
}

const object = where<Record<string, unknown>>((value) => typeof value === "object" && value !== null);

/** Fields that it does not know are dropped, so a later release may add some. */
function record<F extends Fields>(fields: F): Check<Checked<F>> {
  const entries = Object.entries(fields);
  return (value, name) => {
    const given = object(value, name), copy: Record<string, unknown> = {};
    for (const [key, check] of entries) copy[key] = check(given[key], key);
    return copy as Checked<F>;
  };
}

const ip = where<string>((value) => typeof value === "string" && value.length <= 45 && !!parseIp(value));
const mtu = oneOf<number>(256, 512, 1024, 2048, 4096), flag = oneOf<boolean>(true, false);
const uint24 = integer(0, 0xff_ffff), datagrams = integer(0, LIMITS.count), sentence = text(600);

const card = record({ device: text(64), port: integer(1, 255), mtu, subnet: nullable(text(64)) });
const finding = record({
  id: text(64),
  severity: oneOf("warning", "error"),
  message: sentence,
  remedies: list(sentence, LIMITS.remedies),
});
const counter = record({
  card: integer(0, LIMITS.cards - 1),
  name: text(64),
  value: matching(/^\d{1,20}$/),
  saturated: flag,
});
const address = record({
  region: record({
    version: oneOf(1),
    address: matching(/^0x[0-9a-f]{1,16}$/),
    rkey: integer(0, 0xffff_ffff),
    length: integer(0, 2 ** 30),
  }),
  queuePairs: nullable(record({
    reliable: record({
      version: oneOf(1),
      lid: integer(0, 0xffff),
      gid: ip,
      qpNumber: uint24,
      psn: uint24,
      mtu,
      readDepth: integer(0, 255),
    }),
    datagram: uint24,
    queueKey: integer(0, 0x7fff_ffff),
  })),
  listener: nullable(record({ hostname: ip, port: integer(1, 0xffff) })),
});

const MESSAGES = {
  hello: {
    version: oneOf(VERSION),
    rank: integer(0, LIMITS.ranks - 1),
    size: integer(2, LIMITS.ranks),
    hostname: text(255),
    findings: list(finding, LIMITS.findings),
    cards: list(card, LIMITS.cards),
  },
  open: {
    card: integer(0, LIMITS.cards - 1),
    listen: flag,
    count: datagrams,
    duration: real(0, LIMITS.duration),
  },
  opened: { address },
  connect: { address },
  connected: {},
  measure: {},
  measured: {
    sent: datagrams,
    latency: nullable(real(1e-3, 1e12)),
    bandwidth: nullable(real(1e-9, 1e12)),
    steadiness: real(0, 1),
    error: nullable(sentence),
  },
  close: {},
  closed: { small: datagrams, full: datagrams },
  count: {},
  counted: { counters: list(counter, LIMITS.counters) },
  failed: { error: sentence },
  end: { error: nullable(sentence) },
} satisfies Record<string, Fields>;

const CHECKS = new Map(Object.entries(MESSAGES).map(([type, fields]) => [type, record<Fields>(fields)]));

type Type = keyof typeof MESSAGES;

/** A message of one of the given types. */
export type Message<T extends Type = Type> = { [K in T]: { type: K } & Checked<typeof MESSAGES[K]> }[T];

/** What rank 0 may ask, and the answer to each. Any may be answered with `failed` instead. */
export const ANSWERS = {
  open: "opened",
  connect: "connected",
  measure: "measured",
  close: "closed",
  count: "counted",
} as const;

/** One of rank 0's questions. */
export type Request = Message<keyof typeof ANSWERS>;

/** An active port of a card. */
export type Card = ReturnType<typeof card>;

/** How to reach one end of a pair: by its queue pairs, or on iWARP through its listener. */
export type ProbeAddress = ReturnType<typeof address>;

/** A checked copy of a message, whose text is safe to print. */
export function checkMessage(value: unknown): Message {
  const { type, version } = Object(value), check = CHECKS.get(type);
  if (check === undefined) throw new FormatError('does not speak "rdmakit fabric"');
  if (type === "hello" && Number.isInteger(version) && version !== VERSION) {
    throw new FormatError(
      `speaks version ${version} of the protocol, not ${VERSION}. Install the same rdmakit on every host`,
    );
  }
  return { type, ...check(value, "message") } as Message;
}

/** A message as a line. */
export function encode(message: Message): string {
  return `${JSON.stringify(checkMessage(message))}\n`;
}

/** Finds the messages in text that arrives in pieces. */
export class Decoder {
  readonly #lines = new JsonLines(LIMITS.line);

  *push(piece: string): Generator<Message> {
    for (const value of this.#lines.push(piece)) yield checkMessage(value);
  }
}
