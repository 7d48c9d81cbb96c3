// npm run build [FOLDER]: compiles the npm package into dist/. npm also runs it to pack, and to install from git.
// It needs only Node, tsc and Rolldown, because the scripts that unpack Deno and Bun may have been blocked.

import { spawnSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import process from "node:process";
import { installModules, ROOT } from "./setup.mjs";

const TSC = join(ROOT, "node_modules/typescript/bin/tsc");
const ENTRIES = Object.values(JSON.parse(readFileSync(join(ROOT, "deno.json"), "utf8")).exports);

function tsc(...args) {
  const launcher = process.versions.deno ? ["run", "-A"] : [];
  const { status, stdout, stderr } = spawnSync(process.execPath, [...launcher, TSC, ...args], {
    cwd: ROOT,
    encoding: "utf8",
  });
  if (status !== 0) throw new Error(`tsc failed:\n${stdout.replace(/^\/.*\.ts\n/gm, "")}${stderr}`);
  return stdout;
}

function filesUnder(folder) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesUnder(join(folder, entry.name)) : [join(folder, entry.name)]
  );
}

/** With its constructor stripped, a class would seem to have a public one that takes no arguments. */
function hideConstructors(declarations, source) {
  const classes = source.split(/^(?=(?:export )?(?:abstract )?class )/m).slice(1);
  const hidden = classes.filter((text) => /@internal(?:(?!\*\/)[^])*\*\/\s*constructor\(/.test(text))
    .map((text) => /class (\w+)/.exec(text)[1]);
  return declarations.replace(
    /^(?:export )?declare (?:abstract )?class (\w+).*\{$/gm,
    (head, name) => hidden.includes(name) ? `${head}\n    protected constructor();` : head,
  );
}

function finishDeclarations(folder) {
  const files = filesUnder(folder).filter((file) => file.endsWith(".d.ts"));
  for (const file of files) {
    const source = readFileSync(join(ROOT, relative(folder, file).replace(/\.d\.ts$/, ".ts")), "utf8");
    // tsc rewrites the extensions of imports only in JavaScript.
    const text = readFileSync(file, "utf8").replace(/("\.\.?\/[^"]+)\.ts"/g, '$1.js"');
    writeFileSync(file, hideConstructors(text, source));
  }
  // Stripping checks nothing, so this finds a public signature that names an internal type.
  const check = ["--ignoreConfig", "--noEmit", "--listFiles", "--module", "nodenext", "--lib", "esnext"];
  const entries = ENTRIES.map((entry) => join(folder, entry.replace(/\.ts$/, ".d.ts")));
  const reached = tsc(...check, "--types", "node", ...entries).split("\n");
  for (const file of files) if (!reached.includes(file)) rmSync(file);
}

async function build(folder) {
  tsc("--project", "scripts/tsconfig.build.json", "--outDir", folder);
  finishDeclarations(folder);
  const tools = ["bench", "cli", "lab"].flatMap((name) => filesUnder(join(ROOT, name)));
  // Imported late, because the packages may only just have been installed.
  const { bundleAll } = await import("./bundle.mjs");
  await bundleAll(
    folder,
    ENTRIES.map((entry) => join(ROOT, entry)),
    tools.filter((file) => file.endsWith(".ts")),
  );
  for (const file of tools) {
    if (/\.(c|h|py)$/.test(file)) cpSync(file, join(folder, relative(ROOT, file)));
  }
}

/**
 * package.json sends Bun to the `mod.js` beside each `mod.ts`. Where there is none, because scripts were blocked, Bun
 * takes the TypeScript of the same name.
 */
function writeBunEntries() {
  for (const entry of ENTRIES.map((source) => source.replace(/\.ts$/, ".js"))) {
    const built = `"./${relative(dirname(entry), join("dist", entry))}"`;
    const hasDefault = /^export default /m.test(
      readFileSync(join(ROOT, entry.replace(/\.js$/, ".ts")), "utf8"),
    );
    writeFileSync(
      join(ROOT, entry),
      `export * from ${built};\n${hasDefault ? `export { default } from ${built};\n` : ""}`,
    );
  }
}

const { npm_lifecycle_event: event, npm_command: command } = process.env;
const installing = event === "preprepare";
const [major, minor] = process.versions.node.split(".").map(Number);

try {
  if (major < 20 || (major === 20 && minor < 19) || major === 21 || (major === 22 && minor < 12)) {
    // Debian 12's Node is too old for Rolldown. Our own Deno serves, unless its install script was blocked.
    const deno = ["run", "-A", ...process.argv.slice(1)];
    const { status } = spawnSync(join(ROOT, "node_modules/deno/deno"), deno, { stdio: "inherit" });
    if (status !== null) process.exit(status);
    console.error(
      `Cannot build rdmakit's npm package with Node ${process.versions.node}: its bundler needs 20.19, or 22.12 and ` +
        "later. Use a newer Node, allow install scripts, or install a packed file",
    );
    // A checkout runs without the package.
    process.exit(command === "ci" ? 0 : 1);
  }
  // An install that left out the development packages has asked for no compiler.
  if (!existsSync(TSC) && installing) process.exit(0);
  if (!existsSync(TSC)) installModules();
  if (process.argv[2] === undefined) rmSync(join(ROOT, "dist"), { recursive: true, force: true });
  await build(resolve(process.argv[2] ?? join(ROOT, "dist")));
  if (process.argv[2] === undefined) writeBunEntries();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
