// npm run docs [FOLDER]: builds the API reference of every export from the doc comments, by default in .build/api.

import { spawnSync } from "node:child_process";
import { globSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import process from "node:process";
import manifest from "../deno.json" with { type: "json" };
import { ROOT, tool } from "./tasks.ts";

const folder = resolve(process.argv[2] ?? join(ROOT, ".build/api"));
if (process.argv[2] === undefined) rmSync(folder, { recursive: true, force: true });

// deno doc lists members that are marked @internal, so it gets a copy in which they have a tag that it leaves out.
const copy = mkdtempSync(join(tmpdir(), "rdmakit-docs-"));
process.on("exit", () => rmSync(copy, { recursive: true }));
writeFileSync(join(copy, "package.json"), '{ "type": "module" }');
symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
const patterns = manifest.publish.include.map((name) => name.endsWith(".ts") ? name : `${name}/**/*.ts`);
for (const file of globSync(patterns, { cwd: ROOT })) {
  mkdirSync(dirname(join(copy, file)), { recursive: true });
  writeFileSync(
    join(copy, file),
    readFileSync(join(ROOT, file), "utf8").replaceAll("@internal", "@ignore"),
  );
}

// The front page lists the modules, each with the first paragraph of its comment.
const modules = Object.entries(manifest.imports);
const rows = modules.map(([name, file]) => {
  const summary = readFileSync(join(ROOT, file), "utf8").split("\n *\n")[0].slice("/**".length);
  return ` * - [\`${name}\`](${name}/index.html):${summary.replaceAll("\n *", "")}\n`;
});
writeFileSync(join(copy, "front.ts"), `/**\n${rows.join("")} *\n * @module\n */\n`);

// A module is shown under the name of its export, which is to be the one that users import.
const exports = {
  ".": "./front.ts",
  ...Object.fromEntries(modules.map(([name, file]) => [`./${name}`, file])),
};
writeFileSync(join(copy, "deno.json"), JSON.stringify({ name: manifest.name, exports }));

const args = ["doc", "--html", "--name=rdmakit", `--output=${folder}`, ...Object.values(exports)];
const { status } = spawnSync(tool("deno"), args, { cwd: copy, stdio: "inherit" });
if (status === 0) console.log(`Open ${join(folder, "index.html")}`);
process.exitCode = status ?? 1;
