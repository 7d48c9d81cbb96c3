// Imports point to earlier folders only, and a protocol stands only on the public names, util/ and the kit.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { root } from "../support/environment.ts";

const ORDER = [
  "util",
  "ffi",
  "verbs",
  "cm",
  "connection",
  "protocols/kit",
  "protocols",
  "adapters",
  "capture diagnostics",
  "mod.ts",
  "tools",
  "lab bench",
  "cli",
];

const placeOf = (path) => path.startsWith("protocols/kit/") ? "protocols/kit" : path.split("/")[0];
const rankOf = (path) => ORDER.findIndex((row) => row.split(" ").includes(placeOf(path)));

const imports = ORDER.flatMap((row) => row.split(" ")).filter((place) => place !== "protocols/kit")
  .flatMap((place) =>
    place.endsWith(".ts")
      ? place
      : readdirSync(join(root, place), { recursive: true }).map((name) => `${place}/${name}`)
  )
  .filter((file) => file.endsWith(".ts"))
  .flatMap((file) => {
    const code = readFileSync(join(root, file), "utf8").replace(/^\s*(\/?\*|\/\/).*/gm, "");
    return [...code.matchAll(/(import type [^;]*)?(?:from |import ?\(?)"([^"\s]+)"/g)].map((
      [, type, name],
    ) => ({
      file,
      typeOnly: type !== undefined,
      target: name.startsWith(".") ? join(dirname(file), name) : name,
      local: name.startsWith("."),
    }));
  });

function assertNone(isWrong) {
  assert.ok(imports.length > 500);
  assert.deepEqual(imports.filter(isWrong).map(({ file, target }) => `${file} imports ${target}`), []);
}

test("imports point to earlier folders only", () => {
  assertNone(({ file, target, local }) => local && (rankOf(target) < 0 || rankOf(target) > rankOf(file)));
});

test("a protocol uses only its own files, the public names, util/ and the kit", () => {
  const shared = /^(util\/|protocols\/kit\/|(verbs|cm|connection)\/mod\.ts$)/;
  assertNone(({ file, target, local }) => {
    const [folder] = /^protocols\/(?!kit\/)[^/]+\//.exec(file) ?? [];
    return folder !== undefined && local && !target.startsWith(folder) && !shared.test(target);
  });
});

test("the root imports no node: module, since each adds milliseconds to every start", () => {
  const files = new Set(["mod.ts", "ffi/mod.ts"]);
  for (const file of files) {
    for (const each of imports) if (each.file === file && each.local) files.add(each.target);
  }
  assertNone(({ file, target, typeOnly }) => files.has(file) && target.startsWith("node:") && !typeOnly);
});

test("the library imports no package", () => {
  assertNone(({ file, target, local }) =>
    rankOf(file) <= rankOf("mod.ts") && !local && !target.startsWith("node:")
  );
});
