// What the ranks say on their control channels. Rank 0 asks, and each other rank answers.
import { parseIp } from "../../util/ip-text.ts";
import * as is from "../../util/options.ts";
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

const ip = is.where<string>(
  "an IP address",
  (value) => typeof value === "string" && value.length <= 45 && !!parseIp(value),
);
const mtu = is.oneOf<number>(256, 512, 1024, 2048, 4096);
const datagrams = is.integer(0, LIMITS.count);
const sentence = is.printableText(600);

const card = is.record({
  device: is.printableText(64),
  port: is.integer(1, 255),
  mtu,
  subnet: is.optional(is.printableText(64), null),
});
const finding = is.record({
  id: is.printableText(64),
  severity: is.oneOf("warning", "error"),
  message: sentence,
  remedies: is.list(sentence, LIMITS.remedies),
});
const counter = is.record({
  card: is.integer(0, LIMITS.cards - 1),
  name: is.printableText(64),
  value: is.matching(/^\d{1,20}$/),
  saturated: is.boolean,
});
const address = is.record({
  region: (value) => RemoteRegion.fromJSON(value).toJSON(),
  queuePairs: is.optional(
    is.record({
      reliable: checkEndpoint,
      datagram: is.integer(0, 0xff_ffff),
      queueKey: is.integer(0, 0x7fff_ffff),
    }),
    null,
  ),
  listener: is.optional(is.record({ hostname: ip, port: is.integer(1, 0xffff) }), null),
});

const MESSAGES = {
  hello: {
    rank: is.integer(0, LIMITS.ranks - 1),
    size: is.integer(2, LIMITS.ranks),
    hostname: is.printableText(255),
    findings: is.list(finding, LIMITS.findings),
    cards: is.list(card, LIMITS.cards),
  },
  open: {
    card: is.integer(0, LIMITS.cards - 1),
    listen: is.boolean,
    count: datagrams,
    duration: is.real(0, LIMITS.duration),
  },
  opened: { address },
  connect: { address },
  connected: {},
  measure: {},
  measured: {
    sent: datagrams,
    latency: is.optional(is.real(1e-3, 1e12), null),
    bandwidth: is.optional(is.real(1e-9, 1e12), null),
    steadiness: is.real(0, 1),
    error: is.optional(sentence, null),
  },
  close: {},
  closed: { small: datagrams, full: datagrams },
  count: {},
  counted: { counters: is.list(counter, LIMITS.counters) },
  failed: { error: sentence },
} satisfies Record<string, is.Shape>;

type Type = keyof typeof MESSAGES;

export type Message<T extends Type = Type> = { [K in T]: { type: K } & is.Checked<typeof MESSAGES[K]> }[T];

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
    throw new is.FormatError("sent a message of no known type");
  }
  return { type, ...is.readMessage<is.Shape>(MESSAGES[type as Type], value) } as Message;
}
