// The library's own cost, against C or TCP in the same process, on a device that needs no hardware.
import { runtime } from "../../ffi/runtime/current.ts";
import type { Report, Result } from "../result.ts";
import { SettingsError } from "../job.ts";
import { median } from "../statistics.ts";
import { findCase, fixedTests, listTests, type Provider, PROVIDERS } from "./cases.ts";
import type { Order } from "./child.ts";
import type { Figures } from "./loop.ts";
import { type Launcher, openLauncher, scriptCommand } from "./processes.ts";
import { WORKLOADS } from "./workloads/mod.ts";

export { type Provider, PROVIDERS } from "./cases.ts";
export { PARAMETERS } from "./shape.ts";

/** Options of {@link runOverhead}. */
export interface OverheadOptions {
  /** Their names, among which `"all"` stands for more than the default. */
  tests?: readonly string[];
  /** The processes for each test, of which the best counts for us and for the baseline alike. The default is 3. */
  processes?: number;
  /** Keeps a second null device busy between the timed calls, as on a host with two makes of card. */
  twoProviders?: boolean;
  /** The turns that each side takes in a process. The default is 8. */
  turns?: number;
  signal?: AbortSignal;
  onProgress?(test: string, process: number, processes: number): void;
}

/** The names of each provider's tests, without parameters. */
export const OVERHEAD_TESTS: Record<Provider, readonly string[]> = {
  null: fixedTests("null"),
  mlx5: [...fixedTests("mlx5"), ...Object.keys(WORKLOADS)],
  efa: fixedTests("efa"),
};

/** A report that has no results yet. */
export function overheadReport(provider: Provider): Report {
  const { name, version } = runtime();
  const simulated = provider !== "null";
  const device = simulated ? `${provider}_0` : "null";
  return {
    version: 1,
    runtime: name,
    runtimeVersion: version,
    device,
    emulated: simulated,
    simulated,
    results: [],
  };
}

function checkTest(provider: Provider, test: string): void {
  try {
    if (OVERHEAD_TESTS[provider].includes(test) || findCase(provider, test) !== undefined) return;
  } catch (cause) {
    throw new SettingsError(`${test}: ${(cause as Error).message}`, { cause });
  }
  const other = PROVIDERS.find((name) =>
    name !== provider && OVERHEAD_TESTS[name].includes(test.split(":")[0])
  );
  throw new SettingsError(
    other === undefined
      ? `--overhead has no test "${test}". Choose from ${OVERHEAD_TESTS[provider].join(", ")}`
      : `The test "${test}" needs --provider ${other}`,
  );
}

async function measure(launcher: Launcher, order: Order, options: OverheadOptions): Promise<Result> {
  const { provider, test } = order;
  const { processes = 3, onProgress } = options;
  const row = findCase(provider, test);
  const command = [...scriptCommand(row === undefined ? test : "child"), JSON.stringify(order)];
  const runs: Figures[][] = [];
  const others: Record<string, number> = {};
  let note: string | undefined;
  while (runs.length < processes) {
    onProgress?.(test, runs.length + 1, processes);
    runs.push(JSON.parse(await launcher.run(command)));
    for (const [name, peer] of Object.entries(row?.peers ?? {})) {
      const time = await peer(launcher, order.turns).catch((error: Error) => {
        options.signal?.throwIfAborted();
        note = `${name} gave no figure: ${error.message}`;
      });
      if (time !== undefined) others[name] = Math.min(time, others[name] ?? time);
    }
  }
  function compare(field: keyof Figures): { value: number; baseline: number } {
    const [value, baseline] = [0, 1].map((side) => {
      const values = runs.map((sides) => sides[side][field] as number);
      return row?.typical ? median(values) : Math.min(...values);
    });
    return { value, baseline };
  }
  const { value, baseline } = compare("value");
  const figures = { value, baseline, ratio: value / baseline, added: value - baseline };
  if (row === undefined) return { test, size: 0, unit: "ms", ...figures, against: "bare start" };
  return {
    test,
    size: row.size,
    unit: row.unit ?? "ns",
    ...figures,
    against: row.baseline.name,
    reference: row.reference,
    serverCpu: runs[0][0].serverCpu === undefined ? undefined : compare("serverCpu"),
    others: row.peers && others,
    pyverbs: others.pyverbs,
    note,
  };
}

/** Runs the tests one by one. A failure names its test. */
export async function* runOverhead(
  provider: Provider,
  options: OverheadOptions = {},
): AsyncGenerator<Result> {
  const { twoProviders, turns = 8, signal } = options;
  const tests = options.tests?.flatMap((name) => name === "all" ? listTests(provider, true) : name) ??
    listTests(provider, false);
  for (const test of tests) checkTest(provider, test);
  if (twoProviders && provider !== "null") {
    throw new SettingsError("--two-providers runs only on the null device");
  }
  await using launcher = await openLauncher(provider, signal);
  for (const test of new Set(tests)) {
    yield await measure(launcher, { provider, test, twoProviders, turns }, options).catch((cause: Error) => {
      signal?.throwIfAborted();
      throw new Error(`${test} failed: ${cause.message}`, { cause });
    });
  }
}
