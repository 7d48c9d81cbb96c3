import process from "node:process";
import { type Command, InvalidArgumentError, Option } from "commander";
import {
  isSimulated,
  type LabOptions,
  type LabOutput,
  MAX_CARDS,
  MAX_HOSTS,
  PROVIDERS,
  runLab,
} from "../lab/mod.ts";
import {
  addExamples,
  addModes,
  integerBetween,
  interruptSignal,
  parseDuration,
  ProgressLine,
  sizeBetween,
  writeOutput,
} from "./options.ts";
import { note } from "./output.ts";

interface Flags
  extends
    Pick<LabOptions, "provider" | "hosts" | "cards" | "cpus" | "memory" | "kernel" | "results" | "env"> {
  timeout: number;
  accel: LabOptions["accelerator"];
  label?: boolean;
  quiet?: boolean;
}

const COMMON = "command --hosts --cards --env --timeout --results --label --quiet";
const NATIVE = { takes: COMMON, why: "the simulated card runs in no virtual machine" };
const MODES = {
  "--provider=mlx5": NATIVE,
  "--provider=efa": NATIVE,
  "": { takes: `${COMMON} --provider --cpus --memory --kernel --accel` },
};

/** Defines `rdmakit lab`. */
export function define(command: Command): void {
  command
    .description(
      "Run a command on Soft-RoCE or Soft-iWARP in throw-away virtual machines. They see this machine's files, " +
        "change none outside the results folder, and reach only each other. " +
        "With --provider mlx5 or efa, run it natively on a simulated ConnectX or AWS EFA.",
    )
    .usage("[options] -- <command...>")
    .argument("<command...>", "what every host runs; $RDMAKIT_LAB_HOST tells them apart")
    .addOption(
      new Option(
        "--provider <name>",
        "rxe is Soft-RoCE, siw Soft-iWARP, and mlx5 and efa are simulated cards",
      )
        .choices(PROVIDERS).default("rxe"),
    )
    .option("--hosts <n>", "number of hosts", integerBetween(1, MAX_HOSTS), 1)
    .option("--cards <n>", "devices per host", integerBetween(1, MAX_CARDS), 1)
    .option("--cpus <n>", "processors per host (default: a share of this machine's)", integerBetween(1, 64))
    .option("--memory <size>", "memory per host (default: 2G)", sizeBetween(256 * 2 ** 20))
    .option("-e, --env <name[=value]>", "set or pass on a variable; may be repeated", addVariable)
    .addOption(
      new Option("--timeout <time>", "limit on the command; 0 for none")
        .argParser(parseDuration).default(30 * 60_000, "30m"),
    )
    .option("--results <folder>", "folder that the hosts can write to, as $RDMAKIT_LAB_RESULTS")
    .option("--kernel <kernel>", "a .deb file, a linux-image package, a vmlinuz file or an unpacked folder")
    .addOption(
      new Option("--accel <kind>", "tcg is emulation").choices(["auto", "kvm", "tcg"]).default("auto"),
    )
    .option("--label", "start each line of output with its host's number")
    .option("-q, --quiet", "show no progress")
    .passThroughOptions()
    .action(run);
  addModes(command, MODES);
  addExamples(
    command,
    "rdmakit lab -- ibv_devinfo",
    "rdmakit lab --provider mlx5 -- bun test",
    "rdmakit lab --timeout 5m -- deno test --allow-ffi --no-check",
    `rdmakit lab --hosts 2 --label -- sh -c 'echo $RDMAKIT_LAB_ADDRESS sees $RDMAKIT_LAB_PEER'`,
  );
}

function addVariable(text: string, variables: Record<string, string> = {}): Record<string, string> {
  const match = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(text);
  if (match === null) throw new InvalidArgumentError("Expected NAME or NAME=VALUE.");
  const [, name, value = process.env[name]] = match;
  if (value === undefined) {
    throw new InvalidArgumentError(`${name} is not set. Leave it out, or give it a value.`);
  }
  if (Object.hasOwn(variables, name) && variables[name] !== value) {
    throw new InvalidArgumentError(`${name} already has another value.`);
  }
  return { ...variables, [name]: value };
}

async function run(command: string[], flags: Flags, lab: Command): Promise<void> {
  if (isSimulated(flags.provider) && flags.hosts !== 1) {
    lab.error(`--provider ${flags.provider} does not take --hosts: the simulated card has one host`);
  }
  const progress = new ProgressLine();
  const lines = flags.hosts === 1 && !flags.label ? undefined : new LineMerger(flags.label ?? false);
  const result = await runLab(command, {
    ...flags,
    accelerator: flags.accel,
    signal: interruptSignal(),
    onOutput: (output) => lines ? lines.write(output) : writeOutput(output.bytes, process[output.stream]),
    onProgress(message: string | undefined): void {
      if (message === undefined) progress.clear();
      else if (!flags.quiet) progress.update(message);
    },
  }).finally(() => {
    progress.clear();
    return lines?.flush();
  });
  const stopped = `stopped host ${result.unfinished.join(", ")}`;
  if (result.timedOut) {
    note(`The time limit of ${flags.timeout / 1000} s ${stopped}. Raise it with --timeout`);
  } else if (result.unfinished.length > 0) note(`A failure on another host ${stopped}`);
  if (result.results !== undefined && flags.results === undefined) note(`Results are in ${result.results}`);
  process.exitCode = result.exitCode;
}

/** Passes on whole lines, so that hosts do not write into each other's. */
class LineMerger {
  readonly #label: boolean;
  /** Unfinished lines, as Latin-1 so that any bytes survive. */
  readonly #rest = new Map<string, { source: LabOutput; text: string }>();

  constructor(label: boolean) {
    this.#label = label;
  }

  async write(source: LabOutput): Promise<void> {
    const key = `${source.host} ${source.stream}`;
    const text = (this.#rest.get(key)?.text ?? "") + Buffer.from(source.bytes).toString("latin1");
    const end = text.lastIndexOf("\n") + 1;
    this.#rest.set(key, { source, text: text.slice(end) });
    await this.#print(source, text.slice(0, end));
  }

  async flush(): Promise<void> {
    for (const { source, text } of this.#rest.values()) {
      await this.#print(source, this.#label && text !== "" ? `${text}\n` : text);
    }
  }

  async #print({ host, stream }: LabOutput, text: string): Promise<void> {
    if (text === "") return;
    const labelled = this.#label ? text.replace(/[^\n]*\n/g, `[${host}] $&`) : text;
    await writeOutput(Buffer.from(labelled, "latin1"), process[stream]);
  }
}
