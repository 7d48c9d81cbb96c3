// Gives the processes of `--overhead` their device and their C baselines.
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { runtime } from "../../ffi/runtime/current.ts";
import { simulatedCard } from "../../lab/mod.ts";
import { capture, lastLine } from "../../tools/common/programs.ts";
import { onSimulatedCard } from "../machine.ts";
import { BASELINES } from "./c.ts";
import type { Provider } from "./cases.ts";

const TIME_LIMIT_MS = 300_000;

/** Without the last three, Deno does not find the npm packages of a global install. */
const DENO_ARGUMENTS = ["run", "--allow-all", "--no-config", "--no-lock", "--node-modules-dir=manual"];

const SHARED = ["-shared", "-fPIC"];

/** Runs programs that see one provider's device. */
export interface Launcher extends AsyncDisposable {
  /** The path of c/processes.c, compiled. */
  echoProgram: string;
  /** Gives the program's standard output. */
  run(command: string[], stop?: AbortSignal): Promise<string>;
}

/** The path of a file of this folder. */
export function beside(path: string): string {
  return fileURLToPath(new URL(path, import.meta.url));
}

/** The command that runs a script of this folder, given without its extension, on this runtime. */
export function scriptCommand(name: string, flags: string[] = []): string[] {
  const launcher = runtime().name === "deno" ? DENO_ARGUMENTS : [];
  return [process.execPath, ...launcher, ...flags, beside(`./${name}${extname(import.meta.url)}`)];
}

/** The runtimes put source lines and a stack round an uncaught error's message. */
function summarize(stderr: string): string {
  return /^(?:error: Uncaught (?:\(in promise\) )?)?\w*error: (.*)/im.exec(stderr)?.[1] ?? lastLine(stderr);
}

async function compile(output: string, args: string[], signal?: AbortSignal): Promise<void> {
  try {
    await capture("cc", ["-O2", "-o", output, ...args], { signal });
  } catch (cause) {
    signal?.throwIfAborted();
    throw new Error(
      'Cannot build the C side of the benchmark, which needs a C compiler and verbs.h. Run "apt install gcc libibverbs-dev"',
      { cause },
    );
  }
}

/** Compiles it into `folder`, as libibverbs. */
export function buildNullDevice(folder: string, signal?: AbortSignal): Promise<void> {
  return compile(join(folder, "libibverbs.so.1"), [...SHARED, beside("./c/null-device.c")], signal);
}

/** Builds what the provider needs. */
export async function openLauncher(provider: Provider, signal?: AbortSignal): Promise<Launcher> {
  if (!existsSync(beside("./c"))) {
    throw new Error("--overhead needs C files that a compiled executable lacks. Run it from the package");
  }
  await using stack = new AsyncDisposableStack();
  const folder = await mkdtemp(join(tmpdir(), "rdmakit-overhead-"));
  stack.defer(() => rm(folder, { recursive: true, force: true }));
  const env: NodeJS.ProcessEnv = { ...process.env, NO_COLOR: "1", RDMAKIT_TRANSPORT: "rdma" };
  // A card that is already preloaded would add its hooks to every lock of the device under test.
  if (onSimulatedCard()) env.LD_PRELOAD = "";
  if (provider === "null") await buildNullDevice(folder, signal);
  else Object.assign(env, stack.use(await simulatedCard({ provider, signal, preload: env.LD_PRELOAD })).env);
  env.LD_LIBRARY_PATH = [folder, env.LD_LIBRARY_PATH].filter(Boolean).join(":");
  const sources = [beside("./c/loops.c"), beside("./c/messages.c")];
  if (provider === "efa") sources.push(beside("./c/srd.c"), "-l:libefa.so.1");
  const libraries = ["-pthread", `-L${folder}`, "-l:libibverbs.so.1"];
  const echoProgram = join(folder, "echo");
  await Promise.all([
    compile(join(folder, BASELINES), [...SHARED, ...sources, ...libraries], signal),
    provider === "mlx5" && compile(echoProgram, [beside("./c/processes.c"), ...libraries], signal),
  ]);
  const owned = stack.move();
  return {
    echoProgram,
    async run([program, ...args], stop): Promise<string> {
      const either = AbortSignal.any([signal ?? [], stop ?? []].flat());
      return String(await capture(program, args, { env, signal: either, summarize, timeout: TIME_LIMIT_MS }));
    },
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}
