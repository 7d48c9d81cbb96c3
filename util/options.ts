// Options of set-up calls, and messages of peers. A shape has a check for each name, and so is also the list of names.
import { checkInstance, checkInteger, describe } from "./check.ts";
import { nearestName, printable } from "./text.ts";

/** @internal Gives the checked value, or throws a TypeError or a RangeError that has `name` in it. */
export type Check<T> = (value: unknown, name: string) => T;
/** @internal */
export type Shape = Record<string, Check<unknown>>;
/** @internal What a shape gives. */
export type Checked<S extends Shape> = { [K in keyof S]: ReturnType<S[K]> };
/** @internal With `satisfies`, has the compiler check that a shape has exactly the names of a documented interface. */
export type ShapeOf<T> = Record<keyof T, Check<unknown>>;

/** @internal A peer has broken the format. The message follows the peer's name. */
export class FormatError extends Error {}

/** @internal Any value that passes a test. `expected` continues "... must be". */
export function where<T>(expected: string, isValid: (value: unknown) => boolean): Check<T> {
  return (value, name) => {
    if (isValid(value)) return value as T;
    throw new TypeError(`${name} must be ${expected}, not ${describe(value)}`);
  };
}

/** @internal For a value that is checked where it is used. */
export function unchecked<T>(): Check<T> {
  return (value) => value as T;
}

/** @internal */
export const boolean: Check<boolean> = where("a boolean", (value) => typeof value === "boolean");

/** @internal */
export function integer(min: number, max: number = Number.MAX_SAFE_INTEGER): Check<number> {
  return (value, name) => checkInteger(name, value, min, max);
}

/** @internal */
export function real(min: number, max: number): Check<number> {
  const isValid = (value: unknown): boolean => typeof value === "number" && value >= min && value <= max;
  return where(`a number from ${min} to ${max}`, isValid);
}

const string = where<string>("a string", (value) => typeof value === "string");

/** @internal A string of `min` to `max` characters. */
export function text(min = 0, max = Infinity): Check<string> {
  return (value, name) => {
    const { length } = string(value, name);
    if (length >= min && length <= max) return value as string;
    const bound = length < min ? `at least ${min}` : `at most ${max}`;
    throw new RangeError(`${name} must have a length of ${bound}, not ${length}`);
  };
}

/** @internal A peer's words, cut short and made safe to print. */
export function printableText(max: number): Check<string> {
  return (value, name) => printable(string(value, name).slice(0, max), "\ufffd");
}

/** @internal */
export function matching(pattern: RegExp): Check<string> {
  return where(`text that matches ${pattern}`, (value) => typeof value === "string" && pattern.test(value));
}

/** @internal */
export function oneOf<const T>(...choices: T[]): Check<T> {
  return where(`one of ${choices.map(describe).join(", ")}`, (value) => choices.includes(value as T));
}

/** @internal */
export function callback<F>(): Check<F> {
  return where("a function", (value) => typeof value === "function");
}

/** @internal An instance of a class, which must be open if it can be closed. */
export function instance<T extends object>(type: { prototype: T; name: string }): Check<T> {
  return (value, name) => checkInstance<T>(name, value, type);
}

/** @internal */
export function list<T>(check: Check<T>, most = Infinity): Check<T[]> {
  return (value, name) => {
    if (!Array.isArray(value)) throw new TypeError(`${name} must be an array, not ${describe(value)}`);
    if (value.length > most) throw new RangeError(`${name} has ${value.length} items, and may have ${most}`);
    return Array.from(value, (item) => check(item, name));
  };
}

/** @internal A value that may be left out, or be null, and is then `otherwise`. */
export function optional<T>(check: Check<T>): Check<T | undefined>;
/** @internal */
export function optional<T, D extends T | null>(check: Check<T>, otherwise: D): Check<T | D>;
export function optional<T>(check: Check<T>, otherwise?: T): Check<T | undefined> {
  return (value, name) => value === undefined || value === null ? otherwise : check(value, name);
}

const object = where<Record<string, unknown>>(
  "an object",
  (value) => typeof value === "object" && value !== null && !Array.isArray(value),
);

/** @internal An object, of which names that the shape lacks are dropped. Nested options use `readOptions` instead. */
export function record<S extends Shape>(shape: S): Check<Checked<S>> {
  return (value, name) => {
    const given = object(value, name);
    const checked: Record<string, unknown> = {};
    for (const key in shape) checked[key] = shape[key](given[key], key);
    return checked as Checked<S>;
  };
}

/** @internal Checks the options of a set-up call, and fills in the defaults. An unknown name is a TypeError. */
export function readOptions<S extends Shape>(call: string, shape: S, given: unknown = {}): Checked<S> {
  const subject = `The options of ${call}`;
  for (const [name, value] of Object.entries(object(given, subject))) {
    if (value === undefined || Object.hasOwn(shape, name)) continue;
    const names = Object.keys(shape);
    const nearest = nearestName(name, names);
    const advice = nearest === undefined
      ? `Its options are ${names.join(", ")}`
      : `Did you mean "${nearest}"?`;
    throw new TypeError(`${call} has no option ${describe(name)}. ${advice}`);
  }
  return record(shape)(given, subject);
}

/** @internal Checks what a peer has sent, as parsed from JSON. It throws a {@link FormatError} that is safe to print. */
export function readMessage<S extends Shape>(shape: S, value: unknown): Checked<S> {
  try {
    return record(shape)(value, "it");
  } catch (error) {
    if (!(error instanceof TypeError || error instanceof RangeError)) throw error;
    throw new FormatError(`sent a message that is not valid: ${printable(error.message.slice(0, 200))}`);
  }
}

/** @internal Those of `values` that a shape names and that are given, to pass down to the call that has that shape. */
export function pick<S extends object, T extends object>(shape: S, values: T): Pick<T, keyof S & keyof T> {
  const entries = Object.entries(values).filter(([name, value]) =>
    value !== undefined && Object.hasOwn(shape, name)
  );
  return Object.fromEntries(entries) as Pick<T, keyof S & keyof T>;
}
