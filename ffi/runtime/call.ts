import { callSavingErrno } from "./errno.ts";
import { addressOf, keepAlive } from "./memory.ts";
import { runtime } from "./current.ts";
import type { Callable, NativeFunction, NativeSignature, NativeType } from "./interface.ts";
import { type Scalar, Struct } from "./struct.ts";

/** What a C pointer parameter takes: an address, null, a struct, or a buffer or view for its first byte. */
export type Pointer = number | null | Struct | ArrayBufferLike | ArrayBufferView;

/** The parameter types and the result type of a C function. A `size` result is signed, like `ssize_t`. */
export type Signature = readonly [parameters: readonly Scalar[], result: Scalar | "void"];

type Value<T> = T extends "void" ? void : T extends "u64" | "be64" ? bigint : number;
type Arguments<P> = { -readonly [I in keyof P]: P[I] extends "pointer" ? Pointer : Value<P[I]> };

/** The JavaScript function for a signature. */
export type Bound<S extends Signature> = (...values: Arguments<S[0]> & unknown[]) => Value<S[1]>;

const MACHINE_TYPES: Partial<Record<Scalar | "void", NativeType>> = {
  be16: "u16",
  be32: "u32",
  be64: "u64",
  pointer: "i64",
  size: "i64",
};

/** A signature in the types that the runtime knows. */
export function toNativeSignature([parameters, result]: Signature): NativeSignature {
  const lower = (type: Scalar | "void"): NativeType => MACHINE_TYPES[type] ?? type as NativeType;
  return { parameters: parameters.map(lower), result: lower(result) };
}

/** The address that a pointer argument stands for. */
export function toAddress(value: Pointer): number {
  if (value === null) return 0;
  if (typeof value === "number" && Number.isSafeInteger(value)) return value;
  if (value instanceof Struct) return value.address;
  if (typeof value === "object" && "byteLength" in value) return addressOf(value);
  throw new TypeError(`A pointer must be an address, null, a struct or a buffer, not ${String(value)}`);
}

/** Converts a 32-bit value between host and network byte order. */
export function swap32(value: number): number {
  return ((value << 24) | ((value & 0xff00) << 8) | ((value >>> 8) & 0xff00) | (value >>> 24)) >>> 0;
}

function swapIfBigEndian(type: Scalar | "void", value: unknown): unknown {
  if (type === "be16") return swap32(value as number) >>> 16;
  if (type === "be32") return swap32(value as number);
  if (type !== "be64") return value;
  const view = new DataView(new ArrayBuffer(8));
  view.setBigUint64(0, value as bigint);
  return view.getBigUint64(0, true);
}

function toMachine(type: Scalar, value: unknown): number | bigint {
  if (type === "pointer") return BigInt(toAddress(value as Pointer));
  const wide = type === "u64" || type === "be64";
  if (wide ? typeof value !== "bigint" : !Number.isSafeInteger(value)) {
    throw new TypeError(`A C ${type} must be ${wide ? "a BigInt" : "an integer"}, not ${String(value)}`);
  }
  return type === "size" ? BigInt(value as number) : swapIfBigEndian(type, value) as number | bigint;
}

/** Calls C with JavaScript values. This is the convenient path; `data-path.ts` is the fast one. */
export function invoke(call: NativeFunction, [parameters, result]: Signature, values: unknown[]): unknown {
  const returned = callSavingErrno(call, parameters.map((type, i) => toMachine(type, values[i])));
  keepAlive(values);
  return result === "pointer" || result === "size" ? Number(returned) : swapIfBigEndian(result, returned);
}

const callables = new Map<string, Callable>();

/** The one callable for a function pointer. V8 is 30 times slower at a call site that has seen two of them. */
export function callableAt(address: number, signature: NativeSignature): Callable {
  const key = `${address} ${signature.parameters} ${signature.result}`;
  const callable = callables.get(key) ?? runtime().functionAt(address, signature);
  callables.set(key, callable);
  return callable;
}

/** Calls the function at `address` with JavaScript values. */
export function invokeAt(address: number, signature: Signature, values: unknown[]): unknown {
  return invoke(callableAt(address, toNativeSignature(signature)).call, signature, values);
}
