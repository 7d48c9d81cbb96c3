import { spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import process from "node:process";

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

/** Options of {@linkcode capture}. */
export interface CaptureOptions {
  cwd?: string;
  input?: Uint8Array;
  signal?: AbortSignal;
  /** Makes the message of a failure from the standard error. By default it is the last line. */
  summarize?(complaint: string): string;
}

/** Runs a program to its end and gives its standard output. A failure quotes its last complaint. */
export function capture(program: string, args: string[], options: CaptureOptions = {}): Promise<Buffer> {
  const { cwd, input, signal, summarize = lastLine } = options;
  return new Promise((fulfil, reject) => {
    signal?.throwIfAborted();
    const child = spawn(program, args, { cwd, env: { ...process.env, LC_ALL: "C" } });
    const stop = (): void => void child.kill("SIGTERM");
    signal?.addEventListener("abort", stop);
    const output: Buffer[] = [];
    let complaint = "";
    child.stdout.on("data", (chunk: Buffer) => output.push(chunk));
    child.stderr.on("data", (chunk: Buffer) => complaint += chunk);
    // A program that stops reading early explains itself through its exit code.
    child.stdin.on("error", () => {});
    child.stdin.end(input);
    child.on("error", reject);
    child.on("close", (code: number | null) => {
      signal?.removeEventListener("abort", stop);
      if (signal?.aborted) reject(signal.reason);
      else if (code === 0) fulfil(Buffer.concat(output));
      else reject(new Error(summarize(complaint) || `${program} failed`));
    });
  });
}

/** The last line of a log that says anything. */
export function lastLine(text: string): string {
  return text.trim().split("\n").at(-1)?.trim() ?? "";
}

/** One word for a POSIX shell, whatever it holds. */
export function shellQuote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
