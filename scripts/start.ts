// npm start: with a card, the benchmark beside perftest on both runtimes. Without one, a short table from the
// simulated card and then one verified benchmark on Soft-RoCE.

import process from "node:process";
import { caveat, type Result } from "../bench/mod.ts";
import { overheadReport } from "../bench/overhead/mod.ts";
import { figure, signed } from "../cli/bench-table.ts";
import { formatTable, ProgressLine } from "../cli/output.ts";
import { capture, shellQuote } from "../tools/common/programs.ts";
import { hasDevice } from "./setup.mjs";
import {
  runInForeground,
  type Runtime,
  RUNTIMES,
  scriptCommand,
  stopSignal,
  warmDenoCache,
} from "./tasks.ts";

/** The rows of the short table, which the README shows. */
const ROWS: Record<string, string> = {
  "single": "Post a write and poll",
  "promise-1": "Await a write",
  "echo": "Message round trip",
  "socket-echo": "Socket round trip",
  "node-stream-echo": "Node stream round trip",
  "http": "node:http request",
};

function rdmakit(runtime: Runtime, ...args: string[]): string[] {
  return scriptCommand(runtime, "cli/main.ts", args);
}

function benchOnBoth(...args: string[]): string[] {
  const steps = RUNTIMES.map((runtime) => rdmakit(runtime, "bench", ...args).map(shellQuote).join(" "));
  return ["sh", "-c", steps.join(" && echo && ")];
}

function runInLab(command: string[]): Promise<number> {
  warmDenoCache(["cli/main.ts", "bench/worker.ts"]);
  return runInForeground(rdmakit("deno", "lab", "--", ...command));
}

async function shortTable(): Promise<string> {
  using progress = new ProgressLine();
  const heading = ["64 bytes", "against"];
  const columns: Result[][] = [];
  const tests = Object.keys(ROWS).join(",");
  for (const runtime of RUNTIMES) {
    progress.update(`Measuring ${runtime} on the simulated card`);
    const bench = ["bench", "--overhead", "--provider", "mlx5", "--test", tests, "--runs", "1", "--json"];
    const [program, ...args] = rdmakit(runtime, ...bench);
    columns.push(JSON.parse(String(await capture(program, args, { signal: stopSignal() }))).results);
    heading.push(runtime, "ratio", "added");
  }
  const cells = (
    { value, ratio, added = 0, unit }: Result,
  ): string[] => [figure(value, unit), (ratio as number).toFixed(2), signed(added, unit)];
  const rows = columns[0].map((
    { test, against = "" },
    i,
  ) => [ROWS[test], against.split(" ")[0], ...columns.flatMap((results) => cells(results[i]))]);
  return formatTable([heading, ...rows], { right: [...heading.keys()].slice(2) });
}

async function start(args: string[]): Promise<number> {
  if (hasDevice()) return await runInForeground(benchOnBoth("--compare", ...args));
  if (args.length > 0) {
    console.error(
      "This machine has no RDMA device, so the benchmark runs on Soft-RoCE in a virtual machine.",
    );
    return await runInLab(benchOnBoth("--compare", ...args));
  }
  console.log(
    "This machine has no RDMA device. First, rdmakit's own cost at native speed; a lower ratio is better.\n",
  );
  console.log(`${await shortTable()}\n${caveat(overheadReport("mlx5"))}\n`);
  console.log("Next, a real kernel's RDMA: Soft-RoCE in a virtual machine, with every byte checked.\n");
  return await runInLab(rdmakit("bun", "bench", "--test", "write-bw", "--verify"));
}

try {
  process.exitCode = await start(process.argv.slice(2));
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = stopSignal().aborted ? 130 : 1;
}
