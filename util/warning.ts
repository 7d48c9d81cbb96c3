// What a program should hear of, though no call of its own fails.
import { describe } from "./check.ts";
import { nearestName } from "./text.ts";

const said = new Set<string>();
/** Every option name that a call has known or warned of. */
const judged = new Set<string>();

/** @internal Emits a process warning, unless this thread has emitted one with the same key. */
export function warnOnce(code: string, message: string, key: string = code): void {
  if (said.has(key)) return;
  said.add(key);
  process.emitWarning(message, { type: "RdmaWarning", code });
}

export { nearestName };

/**
 * @internal Warns of the options that a set-up call will ignore. The compiler checks that `names` is complete. A name
 * is judged once, by the first call that meets it, so a layer that calls this first may pass its options down whole.
 */
export function warnOfUnknownOptions<T extends object, const N extends keyof T & string>(
  call: string,
  options: T,
  names: readonly N[],
): void {
  for (const name in options) {
    if (judged.has(name) || options[name] === undefined) continue;
    judged.add(name);
    if ((names as readonly string[]).includes(name)) continue;
    const nearest = nearestName(name, names);
    const advice = nearest === undefined
      ? `Its options are ${names.join(", ")}`
      : `Did you mean "${nearest}"?`;
    warnOnce(
      "RDMAKIT_UNKNOWN_OPTION",
      `${call} has no option ${describe(name)}, and ignores it. ${advice}`,
      name,
    );
  }
}
