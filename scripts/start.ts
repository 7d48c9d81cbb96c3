// npm start: with a card, the benchmark beside perftest on both runtimes. Without one, a short table from the
// simulated card and then one verified benchmark on Soft-RoCE.

import process from "node:process";
import { caveat, type Result } from "../bench/mod.ts";
import { overheadReport } from "../bench/overhead/mod.ts";
import { figure } from "../cli/bench-table.ts";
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
  "net": "net, one connection",
  "net:clients=64": "net, 64 in turn",
  "net:clients=64:at-once": "net, 64 at once",
  "net:gap=1ms": "net, 1 ms apart",
  "net:connect": "Connect, ask and close",
  "net:memory": "A quiet connection",
  "rpc:clients=64": "Calls, 64 in turn",
  "rpc:size=1m": "A call that gets 1 MiB",
  "fetch": "fetch and serve",
  "single": "Write and poll, one process",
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

/** A result's rows, each with its name, its baseline's name, and one runtime's figures. */
function rowsOf({ test, against = "", unit, value, baseline, serverCpu }: Result): string[][] {
  const row = (name: string, ours: number, theirs: number): string[] => [
    name,
    against.split(" ")[0],
    figure(ours, unit),
    (ours / theirs).toFixed(2),
  ];
  const cpu = serverCpu ? [row("  the server's CPU", serverCpu.value, serverCpu.baseline)] : [];
  return [row(ROWS[test], value, baseline as number), ...cpu];
}

async function shortTable(): Promise<string> {
  using progress = new ProgressLine();
  const bench = ["bench", "--overhead", "--provider", "mlx5", "--runs", "1", "--json"];
  const table: string[][] = [];
  for (const runtime of RUNTIMES) {
    progress.update(`Measuring ${runtime} on the simulated card`);
    const [program, ...args] = rdmakit(runtime, ...bench, "--test", Object.keys(ROWS).join(","));
    const { results } = JSON.parse(String(await capture(program, args, { signal: stopSignal() })));
    const rows = [["Two processes, 64 bytes", "against", runtime, "ratio"], ...results.flatMap(rowsOf)];
    rows.forEach((row, i) => table[i] = [...table[i] ?? row.slice(0, 2), ...row.slice(2)]);
  }
  return formatTable(table, { right: [...table[0].keys()].slice(2) });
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
    "This machine has no RDMA device. First, what a server gets at native speed; a lower ratio is better.\n",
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
