// The `node:test` that tests get: it fails a test that is skipped with no reason. Neither runtime's report has the
// reason, so the runner cannot check afterwards. Bun preloads this file, and on Deno `scopes` in deno.json leads here.

import process from "node:process";
import type { TestFn, TestOptions } from "node:test";

const builtIn = process.getBuiltinModule("node:test");
const register = builtIn.test;

export const { after, afterEach, before, beforeEach, mock } = builtIn;

export function test(name: string, options: TestOptions | TestFn, body?: TestFn): Promise<void> {
  if (typeof options === "function") return register(name, options);
  if (!options.skip || typeof options.skip === "string") return register(name, options, body);
  return register(name, () => {
    throw new Error('This test is skipped with no reason. Write { skip: condition && "the reason" }');
  });
}

// Bun reads a built-in module's exports at its first import, which is yet to come.
if (process.versions.bun) Object.assign(builtIn, { test });
