import { RdmaError } from "../../util/error.ts";
import { ALIAS_SYMBOL, aliasPath, buildAliasLibrary } from "./alias-library.ts";
import type { NativeFunction, NativeSignature, Pinned, Runtime } from "./interface.ts";
import { HOST } from "./host.ts";
import { type BackgroundPoll, createPollWorker } from "./poll-worker.ts";

interface Definition {
  name?: string;
  type?: "pointer";
  parameters?: string[];
  result?: string;
  nonblocking?: boolean;
}

/** The part of the `Deno` global in use. Declared here so that the source also checks without Deno's types. */
interface DenoFfi {
  dlopen(path: string, symbols: Record<string, Definition>): { symbols: Record<string, unknown> };
  UnsafePointer: {
    create(address: bigint): Pinned;
    of(view: Uint8Array): Pinned;
    value(pointer: Pinned): bigint;
  };
  UnsafePointerView: { getArrayBuffer(pointer: Pinned, length: number): ArrayBuffer };
  UnsafeFnPointer: new (pointer: Pinned, definition: Definition) => { call: NativeFunction };
  internal: symbol;
}

/** No public function of Deno's lets the process exit during a non-blocking call. */
interface DenoInternals {
  [internal: symbol]: {
    core?: Partial<Record<"refOpPromise" | "unrefOpPromise", (call: Promise<void>) => void>>;
  } | undefined;
}

const MFD_CLOEXEC = 1;
const MFD_NOEXEC_SEAL = 8;

function deno(): DenoFfi & DenoInternals {
  return (globalThis as unknown as { Deno: DenoFfi & DenoInternals }).Deno;
}

function define({ parameters, result }: NativeSignature): Definition {
  const translate = (type: string): string => type === "ptr" ? "pointer" : type;
  return { parameters: parameters.map(translate), result: translate(result) };
}

function symbol(library: string, name: string, signature: NativeSignature): NativeFunction {
  return deno().dlopen(library, { [name]: define(signature) }).symbols[name] as NativeFunction;
}

/**
 * Only `dlopen` symbols get a V8 fast call, which costs about 8 ns where `UnsafeFnPointer` costs 2,200.
 * So the address is given a name in a library that exists only in memory. Undefined if that does not work.
 */
function bindAlias(address: number, signature: NativeSignature): NativeFunction | undefined {
  const libc = deno().dlopen("libc.so.6", {
    memfd_create: { parameters: ["buffer", "u32"], result: "i32" },
    write: { parameters: ["i32", "buffer", "usize"], result: "i32" },
    close: { parameters: ["i32"], result: "i32" },
  }).symbols as Record<string, (...values: (Uint8Array | number)[]) => number>;
  const name = new TextEncoder().encode("rdmakit\0");
  let fd = libc.memfd_create(name, MFD_CLOEXEC | MFD_NOEXEC_SEAL);
  // Kernels before 6.3 do not know the seal, and later ones can be set to demand it.
  if (fd < 0) fd = libc.memfd_create(name, MFD_CLOEXEC);
  if (fd < 0) return undefined;
  try {
    const image = buildAliasLibrary(address, HOST.arch);
    if (libc.write(fd, image, image.length) !== image.length) return undefined;
    const { call, target } = deno().dlopen(aliasPath(fd, address), {
      call: { name: ALIAS_SYMBOL, ...define(signature) },
      target: { name: ALIAS_SYMBOL, type: "pointer" },
    }).symbols;
    // An old loader relocates absolute symbols, and calling one would jump into the void.
    const resolved = Number(deno().UnsafePointer.value(target as Pinned));
    return resolved === address ? call as NativeFunction : undefined;
  } catch {
    return undefined;
  } finally {
    libc.close(fd);
  }
}

/** A non-blocking call where it can be unreferenced. A Worker wakes more slowly, and takes 20 MB. */
function createBackgroundPoll(): BackgroundPoll {
  const definition = { parameters: ["u64", "u64", "i32"], result: "i32" };
  const { refOpPromise, unrefOpPromise } = deno()[deno().internal]?.core ?? {};
  if (!refOpPromise || !unrefOpPromise) {
    return createPollWorker(`Deno.dlopen("libc.so.6", { poll: ${JSON.stringify(definition)} })`);
  }
  const poll = deno().dlopen("libc.so.6", { poll: { ...definition, nonblocking: true } }).symbols
    .poll as (pollfd: bigint, count: bigint, timeout: number) => Promise<void>;
  let polled: Promise<void>;
  return {
    pollInBackground: (pollfd) => polled = poll(BigInt(pollfd), 1n, -1),
    refBackgroundPoll: (referenced) => referenced ? refOpPromise(polled) : unrefOpPromise(polled),
  };
}

/** The Deno implementation of the runtime interface. */
export function createDenoRuntime(version: string): Runtime {
  const { UnsafePointer, UnsafePointerView, UnsafeFnPointer } = deno();
  const pin = (address: number): Pinned => UnsafePointer.create(BigInt(address));
  try {
    // A permission that is scoped to a path passes dlopen but not this.
    pin(1);
  } catch (cause) {
    throw new RdmaError(
      "rdmakit calls libibverbs through FFI, which this process may not use. Run Deno with --allow-ffi, without a path",
      { code: "EACCES", operation: "dlopen", cause },
    );
  }
  return {
    name: "deno",
    version,
    symbol,
    functionAt(address, signature) {
      const call = bindAlias(address, signature);
      if (call !== undefined) return { call, fast: true };
      const slow = new UnsafeFnPointer(pin(address), define(signature));
      return { call: (...values) => slow.call(...values), fast: false };
    },
    pin,
    addressOf: (view) => Number(UnsafePointer.value(UnsafePointer.of(view))),
    wrap: (address, length) => UnsafePointerView.getArrayBuffer(pin(address), length),
    maxBufferLength: Number.MAX_SAFE_INTEGER,
    get inWorker(): boolean {
      return "WorkerGlobalScope" in globalThis ||
        !process.getBuiltinModule("node:worker_threads").isMainThread;
    },
    ...createBackgroundPoll(),
    // Tokio's event interval. Sleeping on a timer or another thread instead would cost a busy machine's whole time slice.
    turnsPerIo: 61,
  };
}
