import type { NativeFunction, NativeSignature, Pinned, Runtime } from "./interface.ts";
import { createPollWorker } from "./poll-worker.ts";

interface Definition {
  args: readonly string[];
  returns: string;
}

/** The part of `bun:ffi` in use. Declared here because Deno's checker and bundler cannot resolve the module. */
interface BunFfi {
  dlopen(name: string, symbols: Record<string, Definition>): { symbols: Record<string, NativeFunction> };
  CFunction(definition: Definition & { ptr: number }): NativeFunction;
  ptr(view: Uint8Array): number;
  toArrayBuffer(address: number, offset: number, length: number): ArrayBuffer;
}

const POLL =
  `require("bun:ffi").dlopen("libc.so.6", { poll: { args: ["u64", "u64", "i32"], returns: "i32" } })`;

function define({ parameters, result }: NativeSignature): Definition {
  return { args: parameters, returns: result };
}

/** The Bun implementation of the runtime interface. */
export function createBunRuntime(version: string): Runtime {
  const ffi = process.getBuiltinModule("bun:ffi") as unknown as BunFfi;
  // Held so that the collector can never close a library under a symbol in use.
  const libraries: unknown[] = [];
  return {
    name: "bun",
    version,
    symbol(library, name, signature) {
      const opened = ffi.dlopen(library, { [name]: define(signature) });
      libraries.push(opened);
      return opened.symbols[name];
    },
    functionAt: (address, signature) => ({
      call: ffi.CFunction({ ptr: address, ...define(signature) }),
      fast: true,
    }),
    pin: (address) => address as unknown as Pinned,
    addressOf: (view) => ffi.ptr(view),
    wrap: (address, length) => ffi.toArrayBuffer(address, 0, length),
    maxBufferLength: 2 ** 32,
    inWorker: !(globalThis as unknown as { Bun: { isMainThread: boolean } }).Bun.isMainThread,
    turnsPerIo: 1,
    // Bun has no non-blocking FFI calls.
    ...createPollWorker(POLL),
  };
}
