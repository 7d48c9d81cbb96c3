import { writeFileSync } from "node:fs";
import process from "node:process";
import type { Command } from "commander";
import { follow } from "../tools/fabric/follow.ts";
import { LIMITS } from "../tools/fabric/format.ts";
import { lead } from "../tools/fabric/lead.ts";
import type { Survey } from "../tools/fabric/survey.ts";
import { findSuspects } from "../tools/fabric/suspects.ts";
import { formatJson } from "./fabric/json.ts";
import { findPlace, parseRank, parseRanks, type Place } from "./fabric/place.ts";
import { plot } from "./fabric/plot.ts";
import { formatReport } from "./fabric/table.ts";
import { interruptSignal } from "./interrupt.ts";
import {
  addExamples,
  addSharedOptions,
  durationUpTo,
  integerBetween,
  parseAddress,
  parseHostname,
  type SharedOptions,
  UsageError,
} from "./options.ts";
import { note, ProgressLine, writeOutput } from "./output.ts";
import { checkPlotFile } from "./plot-file.ts";
import { readSecret } from "./secret.ts";

interface Options extends SharedOptions, Partial<Place> {
  rounds?: number;
  count?: number;
  duration?: number;
  timeout?: number;
  plot?: string;
}

const DEFAULT_PORT = 18517;

async function report(survey: Survey, options: Options): Promise<void> {
  const suspects = findSuspects(survey);
  if (suspects.length > 0) process.exitCode = 1;
  for (const piece of options.json ? formatJson(survey, suspects) : [formatReport(survey, suspects)]) {
    await writeOutput(piece);
  }
  if (options.plot !== undefined) writeFileSync(options.plot, plot(survey, suspects));
}

async function run(options: Options): Promise<void> {
  const { rank, size, firstHost } = findPlace(options, process.env, { warn: note });
  const { count = 500, duration = 100, timeout = 60_000 } = options;
  const port = firstHost?.port ?? options.port ?? DEFAULT_PORT;
  if (port === 0) throw new UsageError("The ranks must agree on a port, so it cannot be 0");
  if (timeout < 1000) throw new UsageError("--timeout must be at least 1s");
  const secret = readSecret(options);
  const signal = interruptSignal();
  const settings = { ...options, rank, size, port, count, duration, timeout, secret, signal };
  if (rank > 0) return await follow({ ...settings, firstHost: firstHost!.hostname });

  if (options.plot !== undefined) checkPlotFile(options.plot);
  // Only an address will do: a host's own name often resolves to loopback, on that host alone.
  const loopback = /^(127\.[\d.]+|::1)$/.exec(firstHost?.hostname ?? "")?.[0];
  using progress = new ProgressLine();
  const onProgress = (message: string): void => progress.update(message);
  const survey = await lead({ ...settings, bind: options.bind ?? loopback, onProgress });
  progress.clear();
  await report(survey, options);
  signal.throwIfAborted();
}

export function define(command: Command): void {
  command
    .description(
      "Measure loss, latency and bandwidth between every two hosts, and name the suspects. Start one process " +
        `on each host, with srun, mpirun or torchrun. They meet on TCP port ${DEFAULT_PORT} of the first host. ` +
        "Rank 0 prints, and its exit code is 1 if there is a suspect.",
    )
    .option("--rank <n>", "this process, from 0 (default: the launcher's)", parseRank)
    .option("--size <n>", "the number of ranks (default: the launcher's)", parseRanks)
    .option("--first-host <host>", "where rank 0 runs (default: the launcher's)", parseAddress)
    .option("--rounds <n>", "a sample, in which each host meets this many others", integerBetween(1))
    .option(
      "-c, --count <n>",
      "datagrams of each size on a link (default: 500)",
      integerBetween(10, LIMITS.count),
    )
    .option("--duration <time>", "of the writes on a link (default: 100ms)", durationUpTo(LIMITS.duration))
    .option("--timeout <time>", "for a rank to come or to answer (default: 60s)", durationUpTo(86_400_000))
    .option("--bind <address>", "of rank 0's TCP listener only. --device picks a card", parseHostname)
    .option("--plot <file>", "draw heat maps as SVG");
  addSharedOptions(command, "port", "device", "ibPort", "gidIndex", "tos", "secretFile", "json").action(run);
  addExamples(
    command,
    "srun -N64 rdmakit fabric --plot fabric.svg",
    "mpirun -H node1,node2,node3 rdmakit fabric --first-host node1",
    "rdmakit fabric --rank 1 --size 3 --first-host node1",
  );
}
