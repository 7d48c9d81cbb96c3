import { spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { constants as system } from "node:os";
import { delimiter, resolve } from "node:path";
import process from "node:process";
import type { Readable } from "node:stream";
import { onAbort } from "../../util/abort.ts";
import { MAX_DELAY } from "../../util/deadline.ts";

/** Administrators' tools live here, and an ordinary user's PATH leaves them out. */
export const SYSTEM_PATH: readonly string[] = ["/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/** The path of a program, or undefined if it is not installed. */
export function findProgram(name: string): string | undefined {
  for (const folder of [...(process.env.PATH ?? "").split(delimiter), ...SYSTEM_PATH]) {
    if (folder === "") continue;
    const path = resolve(folder, name);
    try {
      accessSync(path, constants.X_OK);
      if (statSync(path).isFile()) return path;
    } catch {
      // Not in this folder.
    }
  }
  return undefined;
}

/** The path of a program, or an error that names the Debian package that has it. */
export function requireProgram(name: string, debianPackage: string): string {
  const path = findProgram(name);
  if (path !== undefined) return path;
  throw new Error(
    `Cannot start the lab: ${name} is missing. Install it with "apt-get install ${debianPackage}"`,
  );
}

/** How a slow step reports and is stopped. */
export interface Activity {
  signal?: AbortSignal;
  progress(message: string): void;
}

export interface ProgramOptions {
  cwd?: string;
  /** All of its variables. By default this process's. */
  env?: NodeJS.ProcessEnv;
  /** Milliseconds until it is killed. By default, and with 0, there is no limit. */
  timeout?: number;
  /** Kills it. `ended` then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Takes the output, which is then not kept. No more is delivered until a returned promise settles. */
  onOutput?(stream: "stdout" | "stderr", bytes: Buffer): unknown;
}

export interface Ending {
  /** As a shell gives it: 127 if there is no such program, and 128 more than the number of a fatal signal. */
  code: number;
  /** That signal's name. */
  killedBy?: string;
  timedOut: boolean;
  stdout: Buffer;
  /** Its last 64 KiB. */
  stderr: string;
}

export interface Program {
  /** Settles once it has gone and its output has been read. A program that fails does not make it reject. */
  ended: Promise<Ending>;
  /** Kills it and all that it started. */
  kill(): void;
}

const KEPT_CHARACTERS = 65_536;
/** How long a process that has left the program's group may keep its output open, in milliseconds. */
const STRAGGLER_GRACE = 500;

/**
 * Becomes the program, beside a guard that kills the process group once our end of standard input closes. That
 * happens however this process ends.
 */
const GUARDED = `exec 3<&0 < /dev/null
( (read -r _ <&3; kill -KILL 0) > /dev/null 2>&1 & )
command -v "$1" > /dev/null || { printf '%s: command not found\\n' "$1" >&2; exit 127; }
exec "$@" 3<&-`;

/** Reads a stream to its end, or until it has been silent for a while after `exited`. */
async function drain(
  source: Readable,
  exited: Promise<unknown>,
  take: (bytes: Buffer) => unknown,
): Promise<void> {
  const chunks: AsyncIterator<Buffer> = source[Symbol.asyncIterator]();
  let hasExited = false;
  let startGrace: (() => void) | undefined;
  Promise.allSettled([exited]).then(() => {
    hasExited = true;
    startGrace?.();
  });
  while (true) {
    let grace: ReturnType<typeof setTimeout> | undefined;
    const next = await new Promise<IteratorResult<Buffer> | undefined>((resolve, reject) => {
      chunks.next().then(resolve, reject);
      startGrace = () => grace = setTimeout(resolve, STRAGGLER_GRACE, undefined);
      if (hasExited) startGrace();
    });
    startGrace = undefined;
    clearTimeout(grace);
    if (next === undefined || next.done) return;
    await take(next.value);
  }
}

/**
 * Starts a program in a process group of its own, with empty standard input. The group is killed when the program
 * ends, and when this process does.
 */
export function startProgram(command: readonly string[], options: ProgramOptions = {}): Program {
  const { cwd, env, timeout = 0, signal, onOutput } = options;
  signal?.throwIfAborted();
  const child = spawn("/bin/sh", ["-c", GUARDED, "sh", ...command], { cwd, env, detached: true });
  const stdout: Buffer[] = [];
  let stderr = "";
  let running = true;
  let timedOut = false;
  let delivered: Promise<unknown> = Promise.resolve();

  function kill(): void {
    try {
      if (running && child.pid !== undefined) process.kill(-child.pid, "SIGKILL");
    } catch {
      // The group has ended.
    }
  }

  function expire(): void {
    timedOut = true;
    kill();
  }

  function take(stream: "stdout" | "stderr", bytes: Buffer): Promise<unknown> {
    if (onOutput !== undefined) delivered = delivered.then(() => onOutput(stream, bytes));
    else if (stream === "stdout") stdout.push(bytes);
    else stderr = `${stderr}${bytes}`.slice(-KEPT_CHARACTERS);
    return delivered;
  }

  const limit = timeout > 0 && timeout <= MAX_DELAY ? setTimeout(expire, timeout) : undefined;
  const unlisten = onAbort(signal, kill);
  const exited = new Promise<Pick<Ending, "code" | "killedBy">>((resolve, reject) => {
    child.once("error", reject);
    child.once(
      "exit",
      (code, name) => resolve(name ? { code: 128 + system.signals[name], killedBy: name } : { code: code! }),
    );
  }).finally(() => {
    clearTimeout(limit);
    unlisten();
    kill();
    running = false;
  });

  async function finish(): Promise<Ending> {
    try {
      const streams = ["stdout", "stderr"] as const;
      await Promise.all(streams.map((name) => drain(child[name], exited, (bytes) => take(name, bytes))));
    } catch (error) {
      kill();
      throw error;
    } finally {
      // A program may close its output and go on, and closing its input would kill it.
      await exited.finally(() => child.stdio.forEach((stream) => stream?.destroy()));
    }
    signal?.throwIfAborted();
    return { ...await exited, timedOut, stdout: Buffer.concat(stdout), stderr };
  }

  return { ended: finish(), kill };
}

export interface CaptureOptions extends Omit<ProgramOptions, "onOutput"> {
  /** Makes the message of a failure from the standard error. By default it is the last line. */
  summarize?(complaint: string): string;
}

/** Runs a program to its end, in the C locale, and gives its standard output. A failure quotes its last complaint. */
export async function capture(
  program: string,
  args: string[],
  options: CaptureOptions = {},
): Promise<Buffer> {
  const { env = process.env, summarize = lastLine } = options;
  const ending = await startProgram([program, ...args], { ...options, env: { ...env, LC_ALL: "C" } }).ended;
  if (ending.code === 0) return ending.stdout;
  if (ending.timedOut) throw new Error(`${program} did not end within ${options.timeout! / 1000} s`);
  throw new Error(
    summarize(ending.stderr) || `${program} ended with ${ending.killedBy ?? `exit code ${ending.code}`}`,
  );
}

/** The last line of a log that says anything. */
export function lastLine(text: string): string {
  return text.trim().split("\n").at(-1)?.trim() ?? "";
}

/** One word for a POSIX shell, whatever it holds. */
export function shellQuote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
