// One process of `--overhead`: prints the figures of the baseline and of us, as JSON.
// Each test has a process to itself, because what a compiler learns from one loop changes its code for the next.
import process from "node:process";
import { openDevice } from "../../mod.ts";
import { median } from "../statistics.ts";
import { type Case, findCase, type Provider } from "./cases.ts";
import type { Figures, Loop } from "./loop.ts";
import { mixed } from "./verbs.ts";

/** The one argument, as JSON. */
export interface Order {
  provider: Provider;
  test: string;
  twoProviders?: boolean;
  /** The turns of each side. */
  turns: number;
  /** Leaves the baseline out, for a profiler. */
  alone?: boolean;
  /** The runtime's flags for a server's process. */
  flags?: string[];
}

const order: Order = JSON.parse(process.argv[2]);
const { provider, test, twoProviders } = order;
const { ours, baseline, requests, turnMs, typical, turns = order.turns } = findCase(
  provider,
  test,
) as Case;
// Opened first, so that the provider under test gets the second and slower lane.
const distraction = twoProviders ? mixed(openDevice("null0")) : undefined;
const device = openDevice(provider !== "null" ? `${provider}_0` : twoProviders ? "null1" : "null0");

async function runOnce(loop: Loop): Promise<Figures> {
  if (loop.measure !== undefined) return await loop.measure();
  const start = performance.now();
  await loop.run?.(requests);
  return { value: (performance.now() - start) * 1e6 / requests };
}

async function takeTurn(loop: Loop, runs: Figures[]): Promise<void> {
  const until = performance.now() + turnMs;
  do {
    distraction?.run?.(requests);
    runs.push(await runOnce(loop));
    // The null device moves no bytes.
    if (provider !== "null") await loop.verify?.();
  } while (performance.now() < until);
}

/** The quickest run needs no warm-up before it. */
function summarize(runs: Figures[]): Figures {
  const values = runs.map(({ value }) => value);
  const cpuTimes = runs.flatMap(({ serverCpu }) => serverCpu ?? []);
  return {
    value: typical ? median(values) : Math.min(...values),
    serverCpu: cpuTimes.length > 0 ? median(cpuTimes) : undefined,
  };
}

const loops = [await ours(device), ...order.alone ? [] : [await baseline.prepare(device)]];
const runs = loops.map((): Figures[] => []);
// The sides take turns, so that both meet the same moods of the machine.
for (let turn = 0; turn < turns; turn++) {
  for (const [side, loop] of loops.entries()) await takeTurn(loop, runs[side]);
}
// The servers are still waiting for their next request.
process.stdout.write(`${JSON.stringify(runs.map(summarize))}\n`, () => process.exit());
