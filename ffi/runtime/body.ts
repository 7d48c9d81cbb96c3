// The web's API shows every body as a stream, which may never end. Only the runtime knows which are finite.
import { HOST } from "./host.ts";

type Test = (message: Request | Response) => boolean;

/** How Bun prints a body that it holds. */
const ENDS_IN_BLOB = /\n {2}(Blob|File) \(.*(\n {4}.*)*(\n {2}\})?\n\}$/;

function onDeno(): Test {
  const keys = [Request, Response].map(({ prototype }) =>
    Object.getOwnPropertySymbols(prototype).find(({ description }) => description === "body") ?? Symbol()
  );
  return (message) => {
    const key = keys[message instanceof Request ? 0 : 1];
    const body = (message as unknown as Record<symbol, { source?: unknown } | null>)[key];
    return (body?.source ?? null) !== null;
  };
}

function onBun(): Test {
  const { inspect } = (globalThis as unknown as { Bun: { inspect(value: unknown): string } }).Bun;
  const jsc = process.getBuiltinModule("bun:jsc") as { estimateShallowMemoryUsageOf(value: unknown): number };
  const sizeOf = jsc.estimateShallowMemoryUsageOf;
  const empty = sizeOf(new Response());
  return (message) => {
    // The size counts a string or a buffer, and is twenty times as quick to ask for. It misses a Blob.
    const texts = message instanceof Response ? message.url.length + message.statusText.length : Infinity;
    return sizeOf(message) > empty + 3 * texts ||
      ENDS_IN_BLOB.test(inspect(message));
  };
}

let test: Test | undefined;

/** Whether the body is a string, a buffer or the like, so that `bytes()` has it at once. In doubt it says no. */
export function hasBodyInMemory(message: Request | Response): boolean {
  test ??= HOST.versions.bun === undefined ? onDeno() : onBun();
  return test(message);
}
