// Runs a lab's command as a process of this machine, on a simulated card.
import { startProgram } from "../tools/common/programs.ts";
import type { LabOptions, LabResult, SettledOptions } from "./run.ts";
import { simulatedCard } from "./simulated-card.ts";

/** The options that describe a virtual machine, with their flags. */
const GUEST_OPTIONS = {
  cpus: "--cpus",
  memory: "--memory",
  kernel: "--kernel",
  accelerator: "--accel",
} as const;

/** Says which option the simulated card cannot follow, if there is one. */
export function unfitOption(options: LabOptions): string | undefined {
  if ((options.hosts ?? 1) !== 1) return "The simulated card has one host. Leave out --hosts or --provider";
  if ((options.cards ?? 1) !== 1) return "The simulated card comes alone. Leave out --cards or --provider";
  for (const [name, flag] of Object.entries(GUEST_OPTIONS)) {
    if ((options[name as keyof LabOptions] ?? "auto") === "auto") continue;
    return `The simulated card runs in no virtual machine. Leave out ${flag} or --provider`;
  }
  return undefined;
}

/** Runs a command on a fresh simulated card, and kills whatever it leaves running. */
export async function runNatively(
  command: readonly string[],
  options: SettledOptions,
): Promise<LabResult> {
  const { signal, timeout, env, results, onOutput, onProgress: progress } = options;
  using card = await simulatedCard({ signal, progress, preload: env.LD_PRELOAD ?? "" });
  progress?.(undefined);
  const { code, timedOut } = await startProgram(command, {
    cwd: options.cwd,
    env: { ...env, ...card.env, RDMAKIT_LAB_RESULTS: results },
    timeout,
    signal,
    onOutput: (stream, bytes) => onOutput?.({ host: 0, stream, bytes }),
  }).ended;
  return { exitCode: timedOut ? 124 : code, timedOut, unfinished: timedOut ? [0] : [] };
}
