import { type Bound, invoke, type Signature, toNativeSignature } from "./call.ts";
import { RdmaError } from "../../util/error.ts";
import { cString, readString } from "./memory.ts";
import { runtime } from "./current.ts";
import type { NativeFunction } from "./interface.ts";

const RTLD_DEFAULT = 0;
const RTLD_NOW = 2;
const RTLD_NOLOAD = 4;

function lazily<const S extends Signature>(resolve: () => NativeFunction, signature: S): Bound<S> {
  let call: NativeFunction | undefined;
  return ((...values: unknown[]) => {
    call ??= resolve();
    return invoke(call, signature, values);
  }) as Bound<S>;
}

function loader<const S extends Signature>(name: string, ...signature: S): Bound<S> {
  return lazily(() => runtime().symbol("libdl.so.2", name, toNativeSignature(signature)), signature);
}

const dlopen = loader("dlopen", ["pointer", "i32"], "pointer");
const dlsym = loader("dlsym", ["pointer", "pointer"], "pointer");
const dlerror = loader("dlerror", [], "pointer");

/** A shared library that opens on first use and is never closed, because a call after closing would crash. */
export class Library {
  readonly #names: readonly string[];
  readonly #remedy: string;
  #opened: { name: string; handle: number } | undefined;

  /** The first of `names` that loads is used. `remedy` says how to install the library. */
  constructor(names: readonly string[], remedy: string) {
    this.#names = names;
    this.#remedy = remedy;
  }

  /** Loads the library and returns the name that worked. Throws `ELIBACC` with the remedy if none does. */
  load(): string {
    return this.#open().name;
  }

  /** Whether something in this process has loaded it, as libibverbs does the providers. */
  get isLoaded(): boolean {
    return this.#names.some((name) => dlopen(cString(name), RTLD_NOW | RTLD_NOLOAD) !== 0);
  }

  /** The address of a symbol, or 0 if this version of the library lacks it. */
  lookUp(name: string): number {
    return dlsym(this.#open().handle, cString(name));
  }

  /** Declares a function. A missing library or symbol is reported by the first call. */
  bind<const S extends Signature>(name: string, ...signature: S): Bound<S> {
    return lazily(() => {
      if (this.lookUp(name) === 0) throw this.lacks(name);
      return runtime().symbol(this.load(), name, toNativeSignature(signature));
    }, signature);
  }

  /** Declares a function that a library in `LD_PRELOAD` may replace, as it does for rdma-core's own calls. */
  bindReplaceable<const S extends Signature>(name: string, ...signature: S): Bound<S> {
    return lazily(() => {
      const address = dlsym(RTLD_DEFAULT, cString(name));
      const native = toNativeSignature(signature);
      return address === this.lookUp(name)
        ? runtime().symbol(this.load(), name, native)
        : runtime().functionAt(address, native).call;
    }, signature);
  }

  /** The error for a function that this version of the library does not have. */
  lacks(name: string): RdmaError {
    return new RdmaError(
      `Cannot call ${name}: the installed ${this.load()} lacks it. Install a newer version`,
      {
        code: "ENOSYS",
        operation: name,
      },
    );
  }

  #open(): { name: string; handle: number } {
    if (this.#opened !== undefined) return this.#opened;
    // Binding dlerror later would clear the message that it is meant to fetch.
    dlerror();
    let reason = "";
    for (const name of this.#names) {
      const handle = dlopen(cString(name), RTLD_NOW);
      if (handle !== 0) return this.#opened = { name, handle };
      const message = dlerror();
      if (message !== 0) reason ||= ` (${readString(message)})`;
    }
    throw new RdmaError(`Cannot load ${this.#names[0]}${reason}. ${this.#remedy}`, {
      code: "ELIBACC",
      operation: "dlopen",
    });
  }
}

/** The verbs library of rdma-core. */
export const libibverbs: Library = new Library(
  ["libibverbs.so.1"],
  'Install it with "apt install libibverbs1 ibverbs-providers" or "dnf install libibverbs"',
);

/** The connection manager library of rdma-core. */
export const librdmacm: Library = new Library(
  ["librdmacm.so.1"],
  'Install it with "apt install librdmacm1" or "dnf install librdmacm"',
);

/** The C library. */
export const libc: Library = new Library(["libc.so.6"], "rdmakit needs a system with glibc");
