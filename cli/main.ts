// The rdmakit command. It picks one subcommand, loads only that, and turns every failure into one line.

import process from "node:process";
import { Command, CommanderError } from "commander";
import { interrupt, Interrupted, interruption } from "./interrupt.ts";
import { addExamples, UsageError } from "./options.ts";
import { note } from "./output.ts";
import { commandFor } from "./spellings.ts";
import { Subcommand } from "./subcommand.ts";
import { VERSION } from "./version.ts";

interface Entry {
  summary: string;
  load(): Promise<{ define(command: Command): void }>;
}

const COMMANDS: Record<string, Entry> = {
  devices: { summary: "List cards, ports and GIDs", load: () => import("./devices.ts") },
  doctor: { summary: "Find out why RDMA does not work here", load: () => import("./doctor.ts") },
  counters: { summary: "Show port and hardware counters", load: () => import("./counters.ts") },
  ping: { summary: "Time verified round trips to a peer", load: () => import("./ping.ts") },
  cat: { summary: "Copy standard input and output over RDMA", load: () => import("./cat.ts") },
  cp: { summary: "Copy files and folders over every card", load: () => import("./cp.ts") },
  sniff: { summary: "Capture RDMA packets", load: () => import("./sniff.ts") },
  bench: { summary: "Measure latency and bandwidth", load: () => import("./bench.ts") },
  fabric: { summary: "Find the bad host in a cluster", load: () => import("./fabric.ts") },
  lab: { summary: "Run a command on RDMA without a card", load: () => import("./lab.ts") },
};

/** Reports an error, unless it needs no words, and gives the exit code for it. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  // Node's own waits wrap a signal's reason in an error of theirs.
  const stopped = error instanceof Error && error.name === "AbortError" ? interruption() : undefined;
  if (stopped !== undefined) return stopped.exitCode;
  if (isClosedPipe(error)) return 0;
  note(error instanceof Error ? error.message : String(error));
  if (process.env.RDMAKIT_DEBUG) console.error(error);
  return error instanceof UsageError ? 2 : 1;
}

/** A peer that has gone can give EPIPE too, but as an RdmaError, and that is a failure. */
function isClosedPipe(error: unknown): boolean {
  return error instanceof Error && error.name !== "RdmaError" && "code" in error && error.code === "EPIPE";
}

async function main(args: string[]): Promise<void> {
  const program = new Command("rdmakit")
    .description("RDMA for Deno and Bun")
    .version(VERSION)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: (text) => note(text.replace(/^error: /, "")) });
  addExamples(program, "rdmakit doctor", "rdmakit lab -- ibv_devinfo", "rdmakit ping --help");
  program.createCommand = (name) => new Subcommand(name);
  const at = args[0] === "help" ? 1 : 0;
  const chosen = args[at]?.toLowerCase();
  const ours = commandFor(chosen ?? "");
  const later = args.find((word) => Object.hasOwn(COMMANDS, word));
  if (Object.hasOwn(COMMANDS, chosen)) args = args.with(at, chosen);
  else if (ours !== undefined) throw new UsageError(`unknown command '${args[at]}'. Use "rdmakit ${ours}"`);
  else if (at === 1 && /^[^-]/.test(chosen ?? "")) throw new UsageError(`unknown command '${args[at]}'`);
  else if (later !== undefined && /^(?!(-h|--help|-V|--version|--)$)-/.test(args[0])) {
    throw new UsageError(
      `unknown option '${args[0]}'. Options go after the command, as in "rdmakit ${later} ${args[0]}"`,
    );
  }
  for (const [name, { summary, load }] of Object.entries(COMMANDS)) {
    const command = program.command(name).summary(summary).description(summary);
    if (name === chosen || name === later) (await load()).define(command);
  }
  await program.parseAsync(args, { from: "user" });
}

for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: Error) => {
    const closed = isClosedPipe(error);
    if (!closed && stream === process.stdout) note(`Cannot write the output: ${error.message}`);
    interrupt(new Interrupted("a closed output", closed ? 0 : 1));
  });
}
process.on("uncaughtException", (error: unknown) => process.exit(report(error)));
process.on("unhandledRejection", (error: unknown) => process.exit(report(error)));
// Deno can crash if it ends by itself while its compiler is still at work, which would spoil the exit code.
process.once("beforeExit", () => process.exit());

main(process.argv.slice(2)).catch((error: unknown) => {
  process.exitCode = report(error);
});
