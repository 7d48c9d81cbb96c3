// Takes programs out of the README and the manual, so that tests run the very code that people read.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./environment.ts";
import { checkoutFiles } from "./package.ts";

const read = (name: string) => readFileSync(join(root, name), "utf8");

/** A block of code: its indentation, its language and its text. */
export const FENCE = /^( *)```(\w*).*\n([^]*?)^\1```$/gm;

/** Every page of the manual. */
export function manualPages(): string[] {
  return ["README.md", "CHANGELOG.md", ...checkoutFiles("docs", ".md")];
}

/** The TypeScript blocks in a page's text, each with the line of its fence. */
export function programsIn(page: string, whole: string): { page: string; line: number; text: string }[] {
  return [...whole.matchAll(FENCE)].filter((match) => /^(ts|typescript)$/.test(match[2]))
    .map((match) => ({ page, line: whole.slice(0, match.index).split("\n").length, text: match[3] }));
}

/** Those of some pages of the manual. */
export function manualPrograms(pages = manualPages()) {
  return pages.flatMap((page) => programsIn(page, read(page)));
}

/** A page's TypeScript blocks, importing this checkout. */
function programsOf(page: string): string[] {
  const { imports } = JSON.parse(read("deno.json"));
  return manualPrograms([page]).map(({ text }) =>
    text.replace(/"(rdmakit[^"]*)"/g, (_, name) => JSON.stringify(join(root, imports[name])))
  );
}

/** The name that a block's first line gives it, as in `// format.ts`. */
export function fileNameOf(program: string): string | undefined {
  return /^\/\/ (\w+\.ts)\n/.exec(program)?.[1];
}

/** Saves one of the README's programs in `folder`, and gives its path. */
export function saveReadmeProgram(folder: string, index = 0): string {
  const script = join(folder, "hello.ts");
  writeFileSync(script, programsOf("README.md")[index]);
  return script;
}

/** Saves the blocks of a page in `folder`, each under its own name. */
export function saveGuideFiles(folder: string, page: string): void {
  for (const program of programsOf(page)) writeFileSync(join(folder, fileNameOf(program)!), program);
}
