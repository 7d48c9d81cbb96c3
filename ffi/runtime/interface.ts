/** The machine types that a runtime passes to C. `ptr` takes a {@link Pinned}; the 64-bit ones are BigInts. */
export type NativeType = "u8" | "u16" | "i32" | "u32" | "i64" | "u64" | "ptr";

/** The parameters and the result of a C function, in machine types. */
export interface NativeSignature {
  parameters: readonly NativeType[];
  result: NativeType | "void";
}

/** An address in the form that this runtime passes fastest. Make it once and keep it. */
export interface Pinned {
  readonly pinned: unique symbol;
}

/** A C function as the runtime calls it, with no conversion or check. */
export type NativeFunction = (...values: (number | bigint | Pinned)[]) => number | bigint | undefined;

/** A bound function pointer. `fast` is false where the runtime had to fall back to a slow way. */
export type Callable = { call: NativeFunction; fast: boolean };

/** All that rdmakit needs from a runtime. A further runtime is one more implementation of this. */
export interface Runtime {
  readonly name: "deno" | "bun";
  readonly version: string;
  /** Binds a symbol that the library is known to have. The library stays open for good. */
  symbol(library: string, name: string, signature: NativeSignature): NativeFunction;
  functionAt(address: number, signature: NativeSignature): Callable;
  pin(address: number): Pinned;
  /** The address of the first byte of a view that is not empty. */
  addressOf(view: Uint8Array): number;
  /** Native memory as an ArrayBuffer, without a copy. `length` is from 1 to `maxBufferLength`. */
  wrap(address: number, length: number): ArrayBuffer;
  readonly maxBufferLength: number;
  /** Whether this thread is a Worker, which can end long before its process does. */
  readonly inWorker: boolean;
  /** Runs `poll(pollfd, 1, -1)` on another thread, one call at a time. */
  pollInBackground(pollfd: number): Promise<void>;
  /** Says whether the call that is under way keeps the process alive. */
  refBackgroundPoll(referenced: boolean): void;
  /** While immediates follow each other, the event loop looks for I/O once in so many turns. */
  readonly turnsPerIo: number;
}
