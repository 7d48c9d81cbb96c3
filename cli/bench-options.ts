// The command line of `rdmakit bench`.
import { type Command, InvalidArgumentError, Option } from "commander";
import {
  DEFAULT_PORT,
  DEFAULT_TESTS,
  LIMITS,
  PACE,
  PATIENCE_MS,
  PERFTEST_PORT,
  type RunOptions,
  TESTS,
  TRANSPORTS,
} from "../bench/mod.ts";
import { OVERHEAD_TESTS, PARAMETERS, type Provider, PROVIDERS } from "../bench/overhead/mod.ts";
import { splitSizes } from "./numbers.ts";
import {
  addExamples,
  addModes,
  addSharedOptions,
  integerBetween,
  listOption,
  parseAddress,
  parseDuration,
  type SharedOptions,
  sizeBetween,
} from "./options.ts";

/** The values of the options. */
export interface BenchFlags
  extends SharedOptions, Omit<RunOptions, "tests" | "sizes" | "signal" | "onProgress"> {
  test?: string[];
  size?: number[];
  sweep?: boolean;
  plot?: string;
  listen?: boolean;
  once?: boolean;
  overhead?: boolean;
  provider?: Provider;
  twoProviders?: boolean;
  perftest?: boolean;
  timeout?: number;
  reportGbits?: boolean;
}

const CARD = "--device --ib-port --gid-index --bind";

/** The catalogue says which tests take which of these. */
const TEST = "--test --size --sweep --transport --count --warm-up --depth --list --inline --signal-every " +
  `--queue-pairs --events --cm --tos --json --plot --report-gbits --port ${CARD}`;

const NEEDS_COUNT = "both ends must know the number of operations. Give --count";
const NOT_WITH_PERFTEST = {
  "--duration": NEEDS_COUNT,
  "--max-time": NEEDS_COUNT,
  "--runs": "perftest ends after one run",
  "--workers": "perftest has one thread. Give --queue-pairs",
  "--verify": "perftest neither sets nor checks its data",
  "--compare": "perftest is the other end already",
  "--secret-file": "perftest has no secret",
};

const MODES = {
  "--perftest --listen": { takes: `${TEST} --timeout --once`, why: NOT_WITH_PERFTEST },
  "--perftest": { takes: `${TEST} --timeout host`, why: NOT_WITH_PERFTEST },
  "--listen": {
    takes: `${CARD} --port --secret-file --once`,
    why: "the client chooses the settings and prints the results",
  },
  "--overhead": {
    takes: "--provider --two-providers --test --runs --compare --json --plot",
    why: "it runs its own loops on a device of its own",
  },
  "": {
    takes: `${TEST} host --secret-file --duration --max-time --runs --workers --verify --compare`,
    why: { "--provider": 'for the other tests use "rdmakit lab --provider mlx5 -- rdmakit bench"' },
  },
};

/** Parses sizes and doubling ranges, such as `64,1k..1M`. */
export function parseSizes(text: string): number[] {
  const sizes = splitSizes(text).flatMap((part) => {
    const [from, to = from, extra] = part.split("..").map((end) => sizeBetween(1, LIMITS.size)(end));
    if (to < from || extra !== undefined) {
      throw new InvalidArgumentError("Expected a rising range, such as 2..8M.");
    }
    return Array.from({ length: Math.floor(Math.log2(to / from)) + 1 }, (_, i) => from * 2 ** i);
  });
  return [...new Set(sizes)];
}

/** Parses names of tests, which may be those of perftest's programs. */
function parseTests(text: string): string[] {
  return text.split(",").map((name) => name.trim().toLowerCase().replaceAll("_", "-").replace(/^ib-/, ""));
}

function time(flags: string, description: string): Option {
  return new Option(flags, description).argParser((text) => {
    const duration = parseDuration(text);
    if (duration > 0) return duration;
    throw new InvalidArgumentError("Expected a time above zero.");
  });
}

function count(flags: string, description: string, max?: number): Option {
  return new Option(flags, description).argParser(integerBetween(1, max));
}

function wrap(names: readonly string[]): string {
  return names.join(", ").replace(/(.{1,76})(?: |$)/g, "  $1\n");
}

/** Declares the argument, the options and the help. */
export function addBenchOptions(command: Command): void {
  const options = [
    listOption("-t, --test <names>", "tests to run, with commas between them, or all", parseTests),
    listOption("-s, --size <sizes>", "such as 64,4k or 2..1M (default: 2 for -lat, 64k for -bw)", parseSizes),
    new Option("-a, --sweep", "the same as --size 2..8M").conflicts("size"),
    new Option("-c, --transport <type>", "type of queue pair (default: rc, and srd on EFA)").choices(
      TRANSPORTS,
    ),
    count(
      "-n, --count <n>",
      "operations in a run, on each queue pair (default: perftest's, within --max-time)",
    ),
    time("-D, --duration <time>", "time of a run, in place of a count").conflicts("count"),
    time("--max-time <time>", `cuts the default count to about this time (default: ${PACE.maxTime / 1000}s)`)
      .conflicts(["count", "duration"]),
    new Option("--warm-up <time>", `untimed work before each test (default: ${PACE.warmUp / 1000}s)`)
      .argParser(parseDuration),
    count(
      "-r, --runs <n>",
      `runs of each test (default: 1, ${PACE.comparedRuns} with --compare or --overhead)`,
      1000,
    ),
    count(
      "--depth <n>",
      "requests in flight on each queue pair (default: 128, 64 for -rate tests, 4 for rpc-bw)",
      LIMITS.depth,
    ),
    count("-l, --list <n>", "requests in each post (default: 1)", LIMITS.list),
    new Option("-I, --inline <size>", "send messages up to this size inline (default: as perftest)")
      .argParser(sizeBetween(0, LIMITS.inline)),
    count(
      "-Q, --signal-every <n>",
      "signal one request in n (default: 100, or 1 above 8k)",
      LIMITS.signalEvery,
    ),
    count("-q, --queue-pairs <n>", "queue pairs of each Worker (default: 1)", LIMITS.queuePairs),
    count("-w, --workers <n>", "Workers at each end (default: 1)", LIMITS.workers),
    new Option("-e, --events", "wait for completions on the event loop instead of spinning"),
    new Option("-R, --cm", "connect through the connection manager, as iWARP always does"),
    new Option("--verify", "check every byte that arrives"),
    new Option("--compare", "run perftest or rstream in turn with each run, and report the ratio"),
    new Option(
      "--report-gbits",
      "print Gbit/s and not MiB/s; with --perftest, give it at both ends or neither",
    ),
    new Option("--plot <file>", "draw the results as SVG: against size, or with --overhead the ratios"),
    new Option("--listen", `serve clients on TCP port ${DEFAULT_PORT}; they choose the settings`),
    new Option("--once", "with --listen: exit after the first client"),
    new Option("--perftest", `be one end of ib_write_bw or its like, on port ${PERFTEST_PORT}`),
    time(
      "--timeout <time>",
      `with --perftest: how long that may be silent (default: ${PATIENCE_MS / 1000}s)`,
    ),
    new Option("--overhead", "measure the library's own cost against C and TCP, with no card"),
    new Option("--provider <name>", "with --overhead: the null device (default), or a simulated card")
      .choices(PROVIDERS),
    new Option("--two-providers", "with --overhead: use two devices whose providers differ"),
    count("-i, --ib-port <n>", "port of the device (default: the first active one)", 255),
  ];
  command.argument(
    "[host]",
    "a machine that runs rdmakit bench --listen (default: both ends here)",
    parseAddress,
  );
  for (const option of options) command.addOption(option);
  addSharedOptions(command, "device", "gidIndex", "bind", "port", "tos", "secretFile", "json");
  addModes(command, MODES);
  const others = Object.keys(TESTS).filter((name) => !DEFAULT_TESTS.includes(name));
  command.addHelpText(
    "after",
    `\nDefault tests:\n${wrap(DEFAULT_TESTS)}Other tests:\n${wrap(others)}Tests of --overhead:\n${
      wrap(OVERHEAD_TESTS.null)
    }Tests of --overhead --provider mlx5:\n${wrap(OVERHEAD_TESTS.mlx5)}With --provider efa: ${
      OVERHEAD_TESTS.efa.join(", ")
    }\nFrom net on they take parameters, as in rpc:clients=64:at-once:\n${wrap(PARAMETERS)}`
      .trimEnd(),
  );
  addExamples(
    command,
    "rdmakit bench --compare",
    "rdmakit bench --listen",
    "rdmakit bench 192.0.2.1 --test write-lat,write-bw --sweep --compare --plot write.svg",
    "rdmakit bench --test write-bw --size 64 --list 64 --workers 4 --duration 10s",
    "rdmakit bench --perftest --test write-bw 192.0.2.1",
    "rdmakit bench --overhead --provider mlx5",
  );
}
