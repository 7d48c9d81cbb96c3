import process from "node:process";

const EXIT_CODES = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 } as const;

/** Why a command was asked to stop. Thrown out of a command, it ends the process quietly. */
export class Interrupted extends Error {
  override name = "AbortError";
  /** What a shell would report for the same cause. */
  readonly exitCode: number;

  constructor(cause: string, exitCode: number) {
    super(`Stopped by ${cause}`);
    this.exitCode = exitCode;
  }
}

let controller: AbortController | undefined;

/**
 * A signal that aborts on Ctrl-C, SIGTERM, SIGHUP or a closed output pipe. A command that asks for it takes
 * on the duty to stop; a second Ctrl-C ends the process regardless.
 */
export function interruptSignal(): AbortSignal {
  if (controller === undefined) {
    controller = new AbortController();
    for (const [name, code] of Object.entries(EXIT_CODES)) {
      process.on(name, () => {
        if (controller?.signal.aborted) process.exit(code);
        interrupt(new Interrupted(name, code));
      });
    }
  }
  return controller.signal;
}

/** Lets the running command clean up if it has asked to, and otherwise exits at once. */
export function interrupt(reason: Interrupted): void {
  if (controller === undefined) process.exit(reason.exitCode);
  controller.abort(reason);
}

export function interruption(): Interrupted | undefined {
  return controller?.signal.reason;
}
