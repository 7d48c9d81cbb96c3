// The tests, the settings that each takes, and the defaults that they share with perftest and rstream.

/** The transports that the verbs tests can run over. */
export const TRANSPORTS = ["rc", "uc", "ud", "srd"] as const;

/** One of them. */
export type Transport = typeof TRANSPORTS[number];

/** Whether a transport resends what is lost, and holds a sender back until there is a receive. */
export function isReliable(transport: Transport): boolean {
  return transport === "rc" || transport === "srd";
}

/** What a test's figure is. */
export type Kind = "latency" | "bandwidth" | "rate";

/** The layer of the library that a test measures. */
export type Family = "verbs" | "promise" | "socket" | "rpc" | "transfer" | "connect" | "register";

/** The settings that only some tests have, with their flags. */
export const SETTINGS = {
  sizes: "--size",
  depth: "--depth",
  list: "--list",
  inline: "--inline",
  signalEvery: "--signal-every",
  queuePairs: "--queue-pairs",
  workers: "--workers",
  events: "--events",
  verify: "--verify",
  compare: "--compare",
  cm: "--cm",
  tos: "--tos",
} as const;

/** One of them. */
export type SettingName = keyof typeof SETTINGS;

/** One test. */
export interface Test {
  family: Family;
  kind: Kind;
  verb?: "send" | "write" | "read" | "atomic";
  transports: readonly Transport[];
  /** The default sizes in bytes. */
  sizes: readonly number[];
  takes: readonly SettingName[];
  /** The default number of operations. */
  count: number;
  /** The default number of loops that each await one operation at a time, if it has several. */
  depth?: number;
  /** The trips in one timed operation. A ping-pong has two, and reports half of the round trip. */
  trips: 1 | 2;
  /** The C program that does the same work. */
  tool?: string;
}

const CARRIERS = {
  send: TRANSPORTS,
  write: ["rc", "uc", "srd"],
  read: ["rc", "srd"],
  atomic: ["rc"],
} as const;

/** What a test takes if it moves bytes, with a C tool beside it. All but the verbs tests always use `cm`. */
const USUAL: readonly SettingName[] = ["sizes", "verify", "compare", "cm", "tos"];
const STREAMS: readonly SettingName[] = ["depth", "list", "signalEvery", "queuePairs", "workers"];

function verbs(verb: keyof typeof CARRIERS, kind: "latency" | "bandwidth"): Test {
  const latency = kind === "latency";
  const pushes = verb === "send" || verb === "write";
  const takes = USUAL.filter((name) => name !== "sizes" || verb !== "atomic");
  return {
    family: "verbs",
    kind,
    verb,
    transports: CARRIERS[verb],
    sizes: [verb === "atomic" ? 8 : latency ? 2 : 65536],
    takes: takes.concat("events", pushes ? "inline" : [], latency ? [] : STREAMS),
    count: verb === "write" && !latency ? 5000 : 1000,
    trips: latency && pushes ? 2 : 1,
    tool: `ib_${verb}_${latency ? "lat" : "bw"}`,
  };
}

const OVER_RC = { transports: ["rc"], trips: 1, takes: USUAL } as const;
const PING_PONG = { ...verbs("send", "latency"), ...OVER_RC, trips: 2 } as const;
const FETCH = { ...verbs("read", "bandwidth"), sizes: [1 << 20], takes: USUAL.concat("workers") };
const RATE = { ...OVER_RC, kind: "rate", sizes: [64], count: 64_000, depth: 64 } as const;
const LOOPS = USUAL.concat("depth", "workers");
const SOCKET = { ...OVER_RC, family: "socket", trips: 2, tool: "rstream" } as const;

/** Every test by name. */
export const TESTS: Readonly<Record<string, Test>> = {
  "send-lat": verbs("send", "latency"),
  "write-lat": verbs("write", "latency"),
  "read-lat": verbs("read", "latency"),
  "atomic-lat": verbs("atomic", "latency"),
  "send-bw": verbs("send", "bandwidth"),
  "write-bw": verbs("write", "bandwidth"),
  "read-bw": verbs("read", "bandwidth"),
  "atomic-bw": verbs("atomic", "bandwidth"),
  "promise-lat": { ...PING_PONG, family: "promise" },
  "promise-rate": { ...RATE, family: "promise", verb: "write", takes: LOOPS, tool: "ib_write_bw" },
  "socket-lat": { ...SOCKET, kind: "latency", sizes: [64], count: 10_000 },
  "socket-bw": { ...SOCKET, kind: "bandwidth", sizes: [65536], count: 5000, takes: USUAL.concat("workers") },
  "rpc-echo": { ...PING_PONG, family: "rpc", sizes: [64] },
  "rpc-rate": { ...RATE, family: "rpc", verb: "send", takes: LOOPS.filter((name) => name !== "compare") },
  "rpc-bw": { ...FETCH, family: "rpc", depth: 4, takes: LOOPS },
  "transfer-bw": { ...FETCH, family: "transfer" },
  "connect-rate": {
    ...OVER_RC,
    family: "connect",
    kind: "rate",
    sizes: [0],
    count: 200,
    takes: ["cm", "tos"],
  },
  "register": {
    ...OVER_RC,
    transports: ["rc", "srd"],
    family: "register",
    kind: "latency",
    sizes: [1 << 12, 1 << 16, 1 << 20, 1 << 22],
    count: 1000,
    takes: ["sizes"],
  },
};

/** The tests of a plain `rdmakit bench`. */
export const DEFAULT_TESTS: readonly string[] = [
  "send-lat",
  "write-lat",
  "read-lat",
  "send-bw",
  "write-bw",
  "read-bw",
];

/** The unit of each kind of figure. */
export const UNITS: Readonly<Record<Kind, string>> = { latency: "us", bandwidth: "MiB/s", rate: "op/s" };
