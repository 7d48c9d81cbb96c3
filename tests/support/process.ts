// Runs other processes from a test. Each has a time limit and none outlives the test file.

import { type ChildProcess, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { root, type Runtime, runtime } from "./environment.ts";

export interface RunOptions {
  /** Added to this process's variables. Undefined removes one. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** All of standard input. */
  input?: string | Uint8Array;
  /** Leaves standard input open, as `child.process.stdin`. */
  openInput?: boolean;
  /** Milliseconds until the process is killed and `finished` rejects. 90 s by default. */
  timeout?: number;
}

export interface ScriptOptions extends RunOptions {
  /** By default, the one that runs the test. */
  runtime?: Runtime;
  /** Deno's permission flags. By default, `-A`. */
  permissions?: string[];
}

export interface Outcome {
  /** Null if a signal ended the process. */
  code: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
  stdoutBytes: Uint8Array;
}

const running = new Set<Child>();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

/** A running process. `await using` kills it if it is still there. */
export class Child {
  readonly process: ChildProcess;
  /** Resolves when it has ended, however it did. Rejects if it could not start or ran out of time. */
  readonly finished: Promise<Outcome>;
  readonly #name: string;
  readonly #stdout: Buffer[] = [];
  readonly #stderr: Buffer[] = [];

  constructor(program: string, args: string[], options: RunOptions) {
    const { timeout = 90_000 } = options;
    const variables = Object.entries({ ...process.env, NO_COLOR: "1", ...options.env });
    // Deno adds its own variables back to any that it is given, so only env(1) can remove one.
    const removals = variables.flatMap(([name, value]) => value === undefined ? ["-u", name] : []);
    const env = Object.fromEntries(variables.filter(([, value]) => value !== undefined));
    const command = [...(removals.length > 0 ? ["/usr/bin/env", ...removals] : []), program, ...args];
    this.#name = [program, ...args].join(" ");
    const child = this.process = spawn(command[0], command.slice(1), { env, cwd: options.cwd });
    running.add(this);
    child.stdout?.on("data", (chunk) => this.#stdout.push(chunk));
    child.stderr?.on("data", (chunk) => this.#stderr.push(chunk));
    // A process may end without reading its input.
    child.stdin?.on("error", () => {});
    if (options.input !== undefined) child.stdin?.write(options.input);
    if (!options.openInput) child.stdin?.end();

    let timer: ReturnType<typeof setTimeout>;
    this.finished = new Promise<Outcome>((resolve, reject) => {
      timer = setTimeout(() => {
        this.kill("SIGKILL");
        reject(this.#failure(`did not end within ${timeout} ms`));
      }, timeout);
      child.on("error", reject);
      child.on("close", (code, signal) => {
        const stdoutBytes = new Uint8Array(Buffer.concat(this.#stdout));
        resolve({ code, signal, stdout: this.stdout, stderr: this.stderr, stdoutBytes });
      });
    }).finally(() => {
      clearTimeout(timer);
      running.delete(this);
    });
    this.finished.catch(() => {});
  }

  get pid(): number {
    return this.process.pid!;
  }

  /** What it has written so far. */
  get stdout(): string {
    return Buffer.concat(this.#stdout).toString();
  }

  get stderr(): string {
    return Buffer.concat(this.#stderr).toString();
  }

  /** Waits until either stream holds `pattern`. A C program needs `stdbuf -oL` to show its output early. */
  async waitFor(pattern: string | RegExp): Promise<void> {
    const holds = (text: string) => typeof pattern === "string" ? text.includes(pattern) : pattern.test(text);
    while (!holds(this.stdout) && !holds(this.stderr)) {
      if (!running.has(this)) {
        await this.finished;
        throw this.#failure(`ended without printing ${pattern}`);
      }
      await sleep(25);
    }
  }

  kill(signal: NodeJS.Signals = "SIGTERM"): void {
    const { pid, exitCode, signalCode } = this.process;
    if (pid === undefined || exitCode !== null || signalCode !== null) return;
    try {
      // Not ChildProcess.kill, which on Deno takes any signal, even SIGSTOP, for the end of the process.
      process.kill(pid, signal);
    } catch (error) {
      if ((error as { code?: string }).code !== "ESRCH") throw error;
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.kill("SIGKILL");
    await this.finished.catch(() => {});
  }

  #failure(what: string): Error {
    return new Error(`${this.#name} ${what}\nstdout: ${this.stdout.slice(-2000)}\nstderr: ${this.stderr}`);
  }
}

/** The pinned build of a runtime. */
export function runtimePath(name: Runtime = runtime): string {
  return join(root, "node_modules/.bin", name);
}

/** The command line that runs a script, given relative to the checkout. */
export function scriptCommand(script: string, args: string[] = [], options: ScriptOptions = {}): string[] {
  const { runtime: name = runtime, permissions = ["-A"] } = options;
  const flags = name === "deno" ? ["--no-prompt", "--v8-flags=--expose-gc", ...permissions] : [];
  return [runtimePath(name), "run", ...flags, resolve(root, script), ...args];
}

/** Starts any program. */
export function start(program: string, args: string[] = [], options: RunOptions = {}): Child {
  return new Child(program, args, options);
}

/** Starts a script, given relative to the checkout. */
export function startScript(script: string, args: string[] = [], options: ScriptOptions = {}): Child {
  const [program, ...rest] = scriptCommand(script, args, options);
  return start(program, rest, options);
}

/** Starts the `rdmakit` command. */
export function startCli(args: string[], options: ScriptOptions = {}): Child {
  return startScript("cli/main.ts", args, options);
}

/** Runs any program to its end. The caller checks the exit code. */
export function run(program: string, args: string[] = [], options: RunOptions = {}): Promise<Outcome> {
  return start(program, args, options).finished;
}

/** Runs a script to its end. */
export function runScript(
  script: string,
  args: string[] = [],
  options: ScriptOptions = {},
): Promise<Outcome> {
  return startScript(script, args, options).finished;
}

/** Runs the `rdmakit` command to its end. */
export function runCli(args: string[], options: ScriptOptions = {}): Promise<Outcome> {
  return startCli(args, options).finished;
}

/** Runs a program that must succeed, and gives its standard output. */
export async function output(
  program: string,
  args: string[] = [],
  options: RunOptions = {},
): Promise<string> {
  const { code, signal, stdout, stderr } = await run(program, args, options);
  if (code !== 0) {
    throw new Error(`${program} ${args.join(" ")} ended with ${signal ?? code}\n${stdout}${stderr}`);
  }
  return stdout;
}

/** Polls until `condition` holds, and throws `what` it was waiting for if that takes too long. */
export async function until(
  condition: () => boolean | Promise<boolean>,
  what: string,
  timeout = 60_000,
): Promise<void> {
  const deadline = performance.now() + timeout;
  while (!await condition()) {
    if (performance.now() > deadline) throw new Error(`Waited ${timeout} ms in vain for ${what}`);
    await sleep(50);
  }
}

/** Waits until the process whose id a program printed has ended. */
export function gone(pid: string): Promise<void> {
  if (!/^\d+\s*$/.test(pid)) throw new Error(`"${pid}" is not a process id`);
  const running = () => {
    try {
      return !/\) Z /.test(readFileSync(`/proc/${pid.trim()}/stat`, "utf8"));
    } catch {
      return false;
    }
  };
  return until(() => !running(), `process ${pid} to end`, 10_000);
}
