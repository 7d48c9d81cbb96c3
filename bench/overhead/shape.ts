// How a server is used. A test's name spells it out, as in `rpc:clients=64:at-once:size=4k`.

/** The parameters of a test between a server and its clients. */
export interface Shape {
  /** The connections, which take turns unless `atOnce` is set. */
  clients: number;
  /** The bytes of a reply. */
  size: number;
  /** The bytes of a request. */
  upload: number;
  /** The milliseconds from a reply to the next request. */
  gap: number;
  /** Every client always has a request under way. */
  atOnce: boolean;
  /** The server is in the clients' thread, and not in a process of its own. */
  oneThread: boolean;
  /** A busy loop runs on every core. */
  loaded: boolean;
  /** Each request has a new connection. */
  connect: boolean;
  /** The figure is the server's memory for each quiet connection. */
  memory: boolean;
  /** Our side has the transport `"tcp"`. */
  tcp: boolean;
}

const BYTES = { "": 1, "k": 2 ** 10, "m": 2 ** 20 };

const NUMBERS: Record<string, { units: Record<string, number>; most: number }> = {
  clients: { units: { "": 1 }, most: 10_000 },
  size: { units: BYTES, most: 2 ** 27 },
  upload: { units: BYTES, most: 2 ** 27 },
  gap: { units: { us: 1e-3, ms: 1 }, most: 1000 },
};

const SWITCHES = new Map([
  ["at-once", "atOnce"],
  ["one-thread", "oneThread"],
  ["loaded", "loaded"],
  ["connect", "connect"],
  ["memory", "memory"],
  ["tcp", "tcp"],
]);

/** The parameters as they are typed. */
export const PARAMETERS: readonly string[] = [
  "clients=64",
  "size=4k",
  "upload=1m",
  "gap=200us",
  ...SWITCHES.keys(),
];

function parseParameter(word: string): [string, number | boolean] {
  const name = SWITCHES.get(word);
  if (name !== undefined) return [name, true];
  const [, key, digits, unit] = /^(clients|size|upload|gap)=(\d+)([a-z]*)$/.exec(word) ?? [];
  const value = Number(digits) * NUMBERS[key]?.units[unit];
  if (value > NUMBERS[key]?.most) throw new RangeError(`${word} is above the limit of ${NUMBERS[key].most}`);
  if (value > 0) return [key, value];
  throw new RangeError(`There is no parameter "${word}". Write them like ${PARAMETERS.join(", ")}`);
}

/** Reads what follows the workload in a test's name. */
export function parseShape(words: string[]): Shape {
  const shape: Shape = {
    clients: words.includes("memory") ? 200 : 1,
    size: 64,
    upload: 64,
    gap: 0,
    atOnce: false,
    oneThread: false,
    loaded: false,
    connect: false,
    memory: false,
    tcp: false,
    ...Object.fromEntries(words.map(parseParameter)),
  };
  if (shape.gap > 0 && shape.atOnce) throw new RangeError("Requests with a gap cannot be at-once");
  if (shape.memory && (shape.oneThread || shape.connect)) {
    throw new RangeError("memory needs a server of its own, and connections that stay");
  }
  return shape;
}
