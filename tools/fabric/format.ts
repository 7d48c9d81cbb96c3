// What the ranks say on their control channels. Rank 0 asks, and each other rank answers.
import { parseIp } from "../../util/ip-text.ts";
import {
  boolean,
  type Checked,
  FormatError,
  integer,
  list,
  matching,
  oneOf,
  optional,
  printableText as text,
  readMessage,
  real,
  record,
  type Shape,
  where,
} from "../../util/options.ts";
import { RemoteRegion } from "../../verbs/memory/remote-region.ts";
import { checkEndpoint } from "../../verbs/queue-pair/endpoint.ts";

export const PROTOCOL = "rdmakit fabric";

/** The most that a message may hold. `duration` is in milliseconds. */
export const LIMITS = {
  ranks: 16_384,
  cards: 32,
  findings: 16,
  remedies: 4,
  counters: 1024,
  count: 4096,
  duration: 10_000,
} as const;

const ip = where<string>(
  "an IP address",
  (value) => typeof value === "string" && value.length <= 45 && !!parseIp(value),
);
const mtu = oneOf<number>(256, 512, 1024, 2048, 4096);
const datagrams = integer(0, LIMITS.count);
const sentence = text(600);

const card = record({ device: text(64), port: integer(1, 255), mtu, subnet: optional(text(64), null) });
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
  saturated: boolean,
});
const address = record({
  region: (value) => RemoteRegion.fromJSON(value).toJSON(),
  queuePairs: optional(
    record({ reliable: checkEndpoint, datagram: integer(0, 0xff_ffff), queueKey: integer(0, 0x7fff_ffff) }),
    null,
  ),
  listener: optional(record({ hostname: ip, port: integer(1, 0xffff) }), null),
});

const MESSAGES = {
  hello: {
    rank: integer(0, LIMITS.ranks - 1),
    size: integer(2, LIMITS.ranks),
    hostname: text(255),
    findings: list(finding, LIMITS.findings),
    cards: list(card, LIMITS.cards),
  },
  open: {
    card: integer(0, LIMITS.cards - 1),
    listen: boolean,
    count: datagrams,
    duration: real(0, LIMITS.duration),
  },
  opened: { address },
  connect: { address },
  connected: {},
  measure: {},
  measured: {
    sent: datagrams,
    latency: optional(real(1e-3, 1e12), null),
    bandwidth: optional(real(1e-9, 1e12), null),
    steadiness: real(0, 1),
    error: optional(sentence, null),
  },
  close: {},
  closed: { small: datagrams, full: datagrams },
  count: {},
  counted: { counters: list(counter, LIMITS.counters) },
  failed: { error: sentence },
} satisfies Record<string, Shape>;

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
  const { type } = Object(value);
  if (typeof type !== "string" || !Object.hasOwn(MESSAGES, type)) {
    throw new FormatError("sent a message of no known type");
  }
  return { type, ...readMessage<Shape>(MESSAGES[type as Type], value) } as Message;
}
