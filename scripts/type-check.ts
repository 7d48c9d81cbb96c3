// Type-checks files as Deno would, with the native compiler, which takes a tenth of the time of `deno check`.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import manifest from "../deno.json" with { type: "json" };
import { capture, startProgram } from "../tools/common/programs.ts";
import { ROOT, tool } from "./tasks.ts";

const COMPILER_OPTIONS = {
  target: "esnext",
  module: "preserve",
  moduleDetection: "force",
  lib: ["esnext"],
  types: ["node"],
  typeRoots: [join(ROOT, "node_modules/@types")],
  paths: Object.fromEntries(
    Object.entries(manifest.imports).map(([name, path]) => [name, [join(ROOT, path)]]),
  ),
  strict: true,
  noImplicitOverride: true,
  allowImportingTsExtensions: true,
  allowJs: true,
  skipLibCheck: true,
  noEmit: true,
};

/** Gives the compiler's complaints, or undefined if it has none. The files' paths are absolute. */
export async function typeCheck(files: string[]): Promise<string | undefined> {
  const folder = mkdtempSync(join(tmpdir(), "rdmakit-types-"));
  try {
    writeFileSync(join(folder, "deno.d.ts"), await capture(tool("deno"), ["types"]));
    const project = { compilerOptions: COMPILER_OPTIONS, files: ["deno.d.ts", ...files] };
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(project));
    const command = [tool("deno"), "run", "-A", tool("tsc"), "--project", folder];
    const { code, stdout, stderr } = await startProgram(command, { cwd: ROOT }).ended;
    return code === 0 ? undefined : `${stdout}${stderr}`;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
