// What a program should hear of, though no call of its own fails.

const said = new Set<string>();

/** @internal Emits a process warning, unless this thread has emitted one with the same key. */
export function warnOnce(code: string, message: string, key: string = code): void {
  if (said.has(key)) return;
  said.add(key);
  process.emitWarning(message, { type: "RdmaWarning", code });
}
