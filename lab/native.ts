// Runs a lab's command as a process of this machine, on a simulated card.
import { startProgram } from "../tools/common/programs.ts";
import type { SimulatedProvider } from "./network.ts";
import type { LabResult, SettledOptions } from "./run.ts";
import { simulatedCard } from "./simulated-card.ts";

/** Runs a command on a fresh simulated card, and kills whatever it leaves running. */
export async function runNatively(
  command: readonly string[],
  options: SettledOptions & { provider: SimulatedProvider },
): Promise<LabResult> {
  const { provider, cards, signal, timeout, env, results, onOutput, onProgress: progress } = options;
  using card = await simulatedCard({ provider, cards, signal, progress, preload: env.LD_PRELOAD ?? "" });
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
