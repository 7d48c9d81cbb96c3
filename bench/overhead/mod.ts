// The library's own cost, against C or TCP in the same process, on a device that needs no hardware.
import { runtime } from "../../ffi/runtime/current.ts";
import type { Report, Result } from "../result.ts";
import { CASES, type Provider } from "./cases.ts";
import type { Order } from "./child.ts";
import { beside, type Launcher, openLauncher, scriptCommand } from "./processes.ts";

export { type Provider, PROVIDERS } from "./cases.ts";

/** Options of {@link runOverhead}. */
export interface OverheadOptions {
  /** The default is all of the provider's {@link OVERHEAD_TESTS}. */
  tests?: readonly string[];
  /** The processes for each test, of which the best counts for us and for the baseline alike. The default is 7. */
  processes?: number;
  /** Keeps a second null device busy between the timed calls, as on a host with two makes of card. */
  twoProviders?: boolean;
  /** The turns that each side takes in a process. The default is 8. */
  turns?: number;
  signal?: AbortSignal;
  onProgress?(test: string, process: number, processes: number): void;
}

/** The names of each provider's tests. */
export const OVERHEAD_TESTS: Record<Provider, readonly string[]> = {
  null: [...Object.keys(CASES.null), "start-up"],
  mlx5: Object.keys(CASES.mlx5),
};

/** Debian installs pyverbs for its own Python, which need not be the first on the PATH. */
const PYTHONS = ["python3", "/usr/bin/python3"];

/** A report that has no results yet. */
export function overheadReport(provider: Provider): Report {
  const { name, version } = runtime();
  const simulated = provider === "mlx5";
  const device = simulated ? "mlx5_0" : "null";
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

async function findPyverbs(launcher: Launcher): Promise<string[] | undefined> {
  for (const python of PYTHONS) {
    const found = await launcher.run([python, "-c", "import pyverbs.qp"]).then(() => true, () => false);
    if (found) return [python, beside("./single.py"), "mlx5_0"];
  }
  return undefined;
}

async function measure(launcher: Launcher, order: Order, options: OverheadOptions): Promise<Result> {
  const { provider, test } = order;
  const { processes = 7, onProgress } = options;
  const command = [...scriptCommand(test === "start-up" ? test : "child"), JSON.stringify(order)];
  const python = provider === "mlx5" && test === "single" ? await findPyverbs(launcher) : undefined;
  let value = Infinity;
  let baseline = Infinity;
  let pyverbs = Infinity;
  for (let done = 0; done < processes; done++) {
    onProgress?.(test, done + 1, processes);
    const times: { value: number; baseline: number } = JSON.parse(await launcher.run(command));
    value = Math.min(value, times.value);
    baseline = Math.min(baseline, times.baseline);
    if (python !== undefined) pyverbs = Math.min(pyverbs, Number(await launcher.run(python)));
  }
  const figures = { value, baseline, ratio: value / baseline, added: value - baseline };
  if (test === "start-up") return { test, size: 0, unit: "ms", ...figures, against: "bare start" };
  const { size, baseline: { name }, reference } = CASES[provider][test];
  return { test, size, unit: "ns", ...figures, against: name, reference, pyverbs: python && pyverbs };
}

/** Runs the tests one by one. A failure names its test. */
export async function* runOverhead(
  provider: Provider,
  options: OverheadOptions = {},
): AsyncGenerator<Result> {
  const { tests = OVERHEAD_TESTS[provider], twoProviders, turns, signal } = options;
  await using launcher = await openLauncher(provider, signal);
  for (const test of tests) {
    yield await measure(launcher, { provider, test, twoProviders, turns }, options).catch((cause: Error) => {
      signal?.throwIfAborted();
      throw new Error(`${test} failed: ${cause.message}`, { cause });
    });
  }
}
