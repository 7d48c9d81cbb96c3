// Turns the user's options into jobs, with perftest's defaults for the rest.
import { DEFAULT_TESTS, type SettingName, SETTINGS, TESTS, type Transport } from "./catalogue.ts";
import { checkJob, type Job, SettingsError } from "./job.ts";
import type { Machine } from "./machine.ts";

/** What to measure. A setting goes to the tests that take it, and at least one must. */
export interface BenchOptions extends Partial<Omit<Job, "test" | "size" | "readDepth">> {
  /** Names from the catalogue. `"all"` stands for every test that the transport and the cards have. */
  tests?: readonly string[];
  sizes?: readonly number[];
  /** Whether to run the C tool as well. */
  compare?: boolean;
  /** The operations of one run on each queue pair. */
  count?: number;
}

/** What two ends can do together. */
export type Common = Omit<
  Machine,
  "runtime" | "runtimeVersion" | "device" | "simulated" | "address" | "tools"
>;

/** Stands in before the machines are known, so that a bad option is reported before anything starts. */
export const ANY_CARD: Common = {
  emulated: false,
  iwarp: false,
  rc: true,
  srdSend: 2 ** 31,
  reads: true,
  writes: true,
  atomics: true,
  unsignalled: true,
  mtu: 4096,
  readDepth: 16,
};

/** The sizes of `--sweep`, which are those of perftest's `--all`. */
export const SWEEP: readonly number[] = Array.from({ length: 23 }, (_, i) => 2 << i);

/** perftest signals every message that is longer than this. */
const MODERATION_LIMIT = 8192;

/** What two machines can do together. */
export function commonTo(a: Machine, b: Machine): Common {
  return {
    // perftest takes the simulated card for the real one, and so must our defaults.
    emulated: (a.emulated && !a.simulated) || (b.emulated && !b.simulated),
    iwarp: a.iwarp || b.iwarp,
    rc: a.rc && b.rc,
    srdSend: Math.min(a.srdSend, b.srdSend),
    reads: a.reads && b.reads,
    writes: a.writes && b.writes,
    atomics: a.atomics && b.atomics,
    unsignalled: a.unsignalled && b.unsignalled,
    mtu: Math.min(a.mtu, b.mtu),
    readDepth: Math.min(a.readDepth, b.readDepth),
  };
}

/** What a test needs that one of the cards lacks. */
function lackOf(name: string, common: Common): string | undefined {
  const { verb } = TESTS[name];
  if (verb === "atomic" && !common.atomics) return "atomic operations";
  if (verb === "read" && !common.reads) return "reads";
  return verb === "write" && !common.writes ? "writes, which on EFA also need rdma-core 46" : undefined;
}

function chooseTransport({ transport }: BenchOptions, { iwarp, rc, srdSend }: Common): Transport {
  if (transport === undefined) return rc ? "rc" : srdSend > 0 ? "srd" : "ud";
  if (iwarp && transport !== "rc") throw new SettingsError("iWARP has only RC");
  if (transport === "srd" && srdSend === 0) throw new SettingsError("Only EFA has SRD");
  return transport;
}

function chooseTests({ tests, transport = "rc", events }: BenchOptions, common: Common): string[] {
  const exists = (name: string): boolean =>
    TESTS[name].transports.includes(transport) && !(events && name === "write-lat") &&
    lackOf(name, common) === undefined;
  if (tests === undefined) return DEFAULT_TESTS.filter(exists);
  const names = [
    ...new Set(tests.flatMap((name) => name === "all" ? Object.keys(TESTS).filter(exists) : name)),
  ];
  for (const name of names) {
    if (!Object.hasOwn(TESTS, name)) {
      throw new SettingsError(
        `There is no test "${name}". Choose from ${Object.keys(TESTS).join(", ")} or all`,
      );
    }
    const lack = lackOf(name, common);
    if (lack !== undefined) throw new Error(`Cannot run ${name}: one of the cards has no ${lack}`);
  }
  return names;
}

function chooseSizes(
  name: string,
  { sizes, transport }: BenchOptions,
  { mtu, srdSend }: Common,
): readonly number[] {
  const test = TESTS[name];
  const most = transport === "ud" ? mtu : transport === "srd" && test.verb === "send" ? srdSend : Infinity;
  if (sizes === undefined || !test.takes.includes("sizes")) {
    return test.sizes.map((size) => Math.min(size, most));
  }
  const fitting = sizes.filter((size) => size <= most);
  // perftest's sweep ends at the MTU too.
  if (fitting.length === sizes.length || String(sizes) === String(SWEEP)) return fitting;
  throw new SettingsError(`A datagram holds at most one packet, which is ${most} bytes. Give a smaller size`);
}

function defaultInline(name: string, transport: Transport, { emulated }: Common): number {
  // perftest sends nothing inline on a device that it does not know, and it knows no software device.
  if (emulated || TESTS[name].kind !== "latency") return 0;
  if (transport === "srd") return name === "send-lat" ? 32 : 0;
  return name === "write-lat" ? 220 : transport === "ud" ? 188 : 236;
}

function jobFor(
  test: string,
  size: number,
  { options, common }: { options: BenchOptions; common: Common },
): Job {
  const { family, takes, depth: loops } = TESTS[test];
  const { transport = "rc" } = options;
  const given: BenchOptions = Object.fromEntries(takes.map((name) => [name, options[name]]));
  const { list = 1, queuePairs = 1, workers = 1, events = false, verify = false, cm = false, tos = 0 } =
    given;
  const { depth = loops ?? (takes.includes("list") ? Math.max(128, list) : 1) } = given;
  const moderation = list > 1 ? list : size > MODERATION_LIMIT ? 1 : Math.min(100, depth);
  const { signalEvery = takes.includes("signalEvery") && common.unsignalled ? moderation : 1 } = given;
  const { inline = takes.includes("inline") ? defaultInline(test, transport, common) : 0 } = given;
  const queues = { depth, list, inline, signalEvery, queuePairs, workers, readDepth: common.readDepth };
  const managed = common.iwarp || (family === "verbs" && cm);
  return checkJob({ test, transport, size, ...queues, events, verify, cm: managed, tos } satisfies Job);
}

/** Refuses a setting that no job takes, unless it asks for what one of them does anyway. */
function checkUse(options: BenchOptions, jobs: Job[]): void {
  for (const name of Object.keys(SETTINGS) as SettingName[]) {
    const isUsed = (job: Job): boolean =>
      TESTS[job.test].takes.includes(name) ||
      String(options[name]) === String({ ...job, sizes: job.size, compare: false }[name]);
    if (options[name] === undefined || jobs.some(isUsed)) continue;
    const tests = new Set(jobs.map(({ test }) => test));
    throw new SettingsError(`${SETTINGS[name]} means nothing to ${[...tests].join(", ")}`);
  }
  const { count = 0, list = 1 } = options;
  if (count % list !== 0) throw new SettingsError(`--count must be a multiple of --list, ${list}`);
}

/** The jobs in running order. Throws a SettingsError for options that cannot be met. */
export function planJobs(given: BenchOptions, common: Common): Job[] {
  const options = { ...given, transport: chooseTransport(given, common) };
  if (options.compare && options.verify) {
    throw new SettingsError("The C tools do not verify, so --compare and --verify would time different work");
  }
  if (options.compare && (options.workers ?? 1) > 1) {
    throw new SettingsError("The C tools have one thread, so --compare needs --workers 1");
  }
  const jobs = chooseTests(options, common).flatMap((name) =>
    chooseSizes(name, options, common).map((size) => jobFor(name, size, { options, common }))
  );
  checkUse(options, jobs);
  return jobs;
}
