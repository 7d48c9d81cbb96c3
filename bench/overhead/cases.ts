// The rows of `--overhead`. A new one is a line here, and a function that sets its loop up.
import { BLOCK, BLOCKS, transferBlocks } from "./blocks.ts";
import * as c from "./c.ts";
import * as echoes from "./echoes.ts";
import { MESSAGE, type Prepare } from "./loop.ts";
import { type Peer, peersOf, pyverbs } from "./peers.ts";
import { awaited, copied, type Form, inTurn, prepared, queued, sliced, withSignal } from "./promises.ts";
import { parseShape } from "./shape.ts";
import * as srd from "./srd.ts";
import { traffic } from "./traffic.ts";
import * as verbs from "./verbs.ts";
import * as wake from "./wake.ts";
import { WORKLOADS } from "./workloads/mod.ts";

/** What the loops can run on: the null device, or a real provider on its simulated card. */
export const PROVIDERS = ["null", "mlx5", "efa"] as const;

/** One of them. */
export type Provider = typeof PROVIDERS[number];

/** What a row is compared with, in the same process. */
interface Baseline {
  name: string;
  prepare: Prepare;
}

/** One row. */
export interface Case {
  ours: Prepare;
  baseline: Baseline;
  /** The bytes of one request. */
  size: number;
  /** The requests of one timed run. They should take milliseconds, so that collections and yields are in it. */
  requests: number;
  /** How long a side runs before the other has its turn. Code that is slow to compile needs more. */
  turnMs: number;
  /** A plainer row of ours that this one is also read against. */
  reference?: string;
  /** The default is ns. */
  unit?: string;
  /** The turns of each side in a process, if they must not be the usual number. */
  turns?: number;
  /** Whether the median run counts. The quickest would hide what the row is there to show. */
  typical?: boolean;
  /** Other programs that do the same work, by name. */
  peers?: Record<string, Peer>;
}

function row(ours: Prepare, baseline: Baseline, settings: Partial<Case> = {}): Case {
  return { ours, baseline, size: MESSAGE, requests: 32_000, turnMs: 30, ...settings };
}

function inC(name: string): Baseline {
  return { name: `C ${name}`, prepare: (device) => c.loop(device, name) };
}

function promiseForm(form: Form): Case {
  return row((device) => awaited(device, form), inC("single"), { reference: "promise-1" });
}

function srdRow(name: string, count: number): Case {
  return row((device) => srd.reads(device, count), {
    name: `C ${name}`,
    prepare: (device) => srd.readsInC(device, count),
  });
}

/** A workload over RDMA and over loopback TCP. */
function serverRow(workload: string, parameters: string[]): Case {
  const shape = parseShape(parameters);
  const { against, turnMs = 80 } = WORKLOADS[workload];
  const tcp = { name: `TCP ${against}`, prepare: () => traffic({ workload, network: "tcp", shape }) };
  const typical = shape.gap > 0 || shape.loaded;
  return row(() => traffic({ workload, network: "rdma", shape }), tcp, {
    size: Math.max(shape.size, shape.upload),
    turnMs: typical ? 0 : turnMs,
    typical,
    ...shape.memory && { unit: "KiB", turns: 1, turnMs: 0 },
    peers: parameters.every((word) => /^(size|upload)=/.test(word)) ? peersOf(workload, shape) : undefined,
  });
}

const C_ECHO = { name: "C echo", prepare: c.echo };
const TCP_ECHO = { name: "TCP echo", prepare: echoes.tcpStreams };
const CAPTURE = { size: 10_000, requests: 8000 };
const ECHO = { requests: 4000, turnMs: 50 };
const STREAM = { requests: 1000, turnMs: 80 };

const BOTH = {
  "single": row(verbs.single, inC("single")),
  "list": row(verbs.list, inC("list")),
  "empty-poll": row(verbs.emptyPoll, inC("empty-poll"), { size: 0 }),
  "promise-1": row((device) => awaited(device, prepared), inC("single")),
  "promise-64": row((device) => awaited(device, prepared, 64), inC("list")),
};

/** The rows of each provider, in the order that they run. */
const CASES: Record<Provider, Record<string, Case>> = {
  null: {
    "single": BOTH.single,
    "list": BOTH.list,
    "receive": row(verbs.receive, inC("receive")),
    "empty-poll": BOTH["empty-poll"],
    "resized": row(verbs.resized, inC("resized")),
    "promise-1": BOTH["promise-1"],
    "promise-64": BOTH["promise-64"],
    "capture": row(verbs.capture, inC("capture"), CAPTURE),
    "capture-batched": row(verbs.capture, inC("capture-batched"), CAPTURE),
    "queue-pairs-1": row((device) => verbs.manyQueuePairs(device, 1), inC("single")),
    "queue-pairs-1000": row((device) => verbs.manyQueuePairs(device, 1000), inC("queue-pairs")),
    "queued-100": row((device) => queued(device, 100), inC("list")),
    "queued-100000": row((device) => queued(device, 100_000), inC("list"), {
      requests: 200_000,
      reference: "queued-100",
    }),
  },
  mlx5: {
    ...BOTH,
    "single": { ...BOTH.single, peers: { pyverbs } },
    "promise-sliced": promiseForm(sliced),
    "promise-copied": promiseForm(copied),
    "promise-signal": promiseForm(withSignal),
    "promise-connections": promiseForm(inTurn),
    "echo": row(echoes.messages, C_ECHO, ECHO),
    "socket-echo": row(echoes.sockets, C_ECHO, ECHO),
    "rpc-echo": row(() => echoes.calls(1), C_ECHO, { ...ECHO, reference: "echo" }),
    "rpc-rate": row(() => echoes.calls(64), C_ECHO, { ...ECHO, requests: 16_000, reference: "rpc-echo" }),
    "transfer-blocks": row(transferBlocks, inC("blocks"), { size: BLOCK, requests: BLOCKS }),
    "web-stream-echo": row(echoes.webStreams, TCP_ECHO, STREAM),
    "node-stream-echo": row(echoes.nodeStreams, TCP_ECHO, STREAM),
    "wake": row(wake.ours, { name: "C wake", prepare: wake.inC }, { turnMs: 0 }),
  },
  efa: { "srd-single": srdRow("single", 1), "srd-list": srdRow("list", 64) },
};

/** The shapes that a plain run gives to net, rpc and fetch. */
const USUAL_SHAPES = ["", ":clients=64", ":clients=64:at-once:one-thread", ":gap=1ms", ":size=1m"];

/** The shapes that `all` gives them. */
const ALL_SHAPES = [
  ...["", ":one-thread", ":loaded", ":connect", ":memory"],
  ...[64, 1000].flatMap((count) =>
    ["", ":at-once", ":at-once:one-thread"].map((way) => `:clients=${count}${way}`)
  ),
  ...["200us", "1ms", "5ms"].map((gap) => `:gap=${gap}`),
  ...["4k", "64k", "256k", "1m", "64m"].map((size) => `:size=${size}`),
];

/** The tests of a provider that have no parameters. */
export function fixedTests(provider: Provider): string[] {
  return [...Object.keys(CASES[provider]), ...provider === "null" ? ["start-up"] : []];
}

/** The tests of a plain run, or of `all`. */
export function listTests(provider: Provider, all: boolean): string[] {
  if (provider !== "mlx5") return fixedTests(provider);
  const shapes = all ? ALL_SHAPES : USUAL_SHAPES;
  return [
    ...fixedTests(provider),
    ...["net", "rpc", "fetch"].flatMap((workload) => shapes.map((shape) => workload + shape)),
    ...all ? [] : [
      "net:clients=1000",
      "net:clients=64:at-once",
      "net:one-thread",
      "net:loaded",
      "net:connect",
      "net:memory",
    ],
    "rpc:size=256k",
    "rpc-in-place:size=1m",
    "transfer:size=1m",
    ...["rpc", "transfer"].flatMap((workload) => [`${workload}:tcp`, `${workload}:tcp:size=1m`]),
    "http",
  ];
}

/** A test by its name, or undefined if the provider has none. Throws a RangeError for a bad parameter. */
export function findCase(provider: Provider, test: string): Case | undefined {
  if (Object.hasOwn(CASES[provider], test)) return CASES[provider][test];
  const [workload, ...parameters] = test.split(":");
  return provider === "mlx5" && Object.hasOwn(WORKLOADS, workload)
    ? serverRow(workload, parameters)
    : undefined;
}
