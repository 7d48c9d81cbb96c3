import assert from "node:assert/strict";
import { existsSync, globSync, readFileSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import manifest from "../../deno.json" with { type: "json" };
import { typeCheck } from "../../scripts/type-check.ts";
import { root } from "../support/environment.ts";
import { checkoutFiles, scratchFolder, writeFiles } from "../support/package.ts";
import { runCli } from "../support/process.ts";
import { FENCE, fileNameOf, manualPages, manualPrograms, programsIn } from "../support/readme.ts";

const pages = manualPages();

const read = (path: string) => readFileSync(join(root, path), "utf8");
const prose = (page: string) => read(page).replace(FENCE, "");

/** The anchors that GitHub gives a page's headings. */
function anchors(page: string) {
  return [...prose(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading.toLowerCase().replace(/[^\p{L}\p{N}_ -]/gu, "").replaceAll(" ", "-")
  );
}

/** Checks each as a whole module, against today's code. */
async function assertCompile(programs: ReturnType<typeof manualPrograms>) {
  // The blank lines make an error's line number that of the page.
  const samples = programs.map(({ page, line, text }) => [
    `${page}/${fileNameOf(text) ?? `${line}.ts`}`,
    `${"\n".repeat(line)}${text}export {};\n`,
  ]);
  assert.ok(samples.length > 0);
  const folder = writeFiles(scratchFolder(), Object.fromEntries(samples));
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
  assert.ifError(await typeCheck(samples.map(([name]) => join(folder, name))));
}

test("every TypeScript sample type-checks as a whole module", () => assertCompile(manualPrograms()));

test("so does each of the last release's, unless the changelog has <!-- breaks VERSION PAGE:LINE -->", async () => {
  const [record] = checkoutFiles("tests/package/releases", ".md");
  const programs = [...read(record).matchAll(/^## (.*):(\d+)\n\n```ts\n([^]*?)^```$/gm)]
    .map(([, page, line, text]) => ({ name: `${page}:${line}`, page, line: Number(line), text }));
  const broken = [...read("CHANGELOG.md").matchAll(/<!--\s+breaks\s+(\S+)([^>]*)-->/g)]
    .flatMap(([, version, names]) => version === basename(record, ".md") ? names.trim().split(/\s+/) : []);
  assert.deepEqual(broken.filter((name) => !programs.some((program) => program.name === name)), []);
  await assertCompile(programs.filter(({ name }) => !broken.includes(name)));
});

test("so does every @example, and each module has some", async () => {
  const files = globSync(["*.ts", "!(tests|node_modules|dist)/**/*.ts"], { cwd: root });
  const examples = files.flatMap((page) => {
    const comments = read(page).replace(/^ *\* ?(.*)|^.*/gm, "$1");
    return programsIn(page, comments);
  });
  await assertCompile(examples);
  const text = examples.map(({ text }) => text).join("");
  assert.deepEqual(Object.keys(manifest.imports).filter((name) => !text.includes(` from "${name}";`)), []);
});

test("every relative link leads to a file, and to a heading if it names one", () => {
  const links = pages.flatMap((page) =>
    [...prose(page).replace(/`[^`]*`/g, "").matchAll(/\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)/gm)]
      .map(([, inline, defined]) => ({ page, link: inline ?? defined }))
  ).filter(({ link }) => !/^[a-z]+:/.test(link));
  assert.ok(links.length > 0);
  const broken = links.filter(({ page, link }) => {
    const [path, anchor] = link.split("#");
    const target = path === "" ? page : join(dirname(page), path);
    if (!existsSync(join(root, target))) return true;
    return anchor !== undefined && target.endsWith(".md") && !anchors(target).includes(anchor);
  });
  assert.deepEqual(broken, []);
});

test("the README leads to every page", () => {
  const readme = read("README.md");
  assert.deepEqual(pages.slice(1).filter((page) => !readme.includes(`](${page})`)), []);
});

test("every example is named by a test, or imported by one that is", () => {
  const tests = checkoutFiles("tests", ".ts").filter((path) => !path.startsWith("tests/package/"));
  const text = tests.map(read).join("\n");
  const examples = checkoutFiles("examples");
  const reached = new Set(examples.filter((path) => text.includes(path)));
  for (const path of reached) {
    for (const [, to] of read(path).matchAll(/from "(\.[^"]+)"/g)) {
      const imported = join(dirname(path), to);
      if (examples.includes(imported)) reached.add(imported);
    }
  }
  assert.deepEqual(examples.filter((path) => !reached.has(path)), []);
});

test("the page on the command has every command", async () => {
  const { stdout } = await runCli(["--help"]);
  const names = [...stdout.split("Commands:")[1].split("\n\n")[0].matchAll(/^ {2}(\w+)/gm)].map(([, n]) => n);
  assert.ok(names.includes("doctor"));
  assert.deepEqual(
    names.filter((name) => !read("docs/reference/command.md").includes(`\`rdmakit ${name}`)),
    [],
  );
});
