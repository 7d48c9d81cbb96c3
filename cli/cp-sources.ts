// The paths on the command line of `rdmakit cp`, which mean what they do to cp.

import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import * as files from "../tools/cp/files.ts";
import type { Path } from "../tools/cp/files.ts";
import type { Sources } from "../tools/cp/sources.ts";
import { UsageError } from "./options.ts";
import { note } from "./output.ts";

/** The runtimes put U+FFFD in place of an argument's bytes that are not UTF-8, but the kernel still has them. */
export function pathsOf(words: string[]): Path[] {
  let typed: Path[] | undefined;
  return words.map((word) => {
    if (!word.includes("\ufffd")) return files.pathOf(word);
    typed ??= readFileSync("/proc/self/cmdline", "latin1").split("\0");
    const index = typed.findIndex((path) => Buffer.from(path, "latin1").toString() === word);
    return index < 0 ? files.pathOf(word) : typed.splice(index, 1)[0];
  });
}

function checkSource(path: Path): void {
  if (/^[^/]+:/.test(path) && files.lstat(path) === undefined) {
    throw new UsageError(
      `There is no ${
        files.show(path)
      } here, and cp only sends. To fetch, run "rdmakit cp --listen" here and send from there`,
    );
  }
  files.naming("copy", path, () => files.stat(path));
}

/** Names each source by its last component. `data/.` stands for what is in `data`, which is then among `opened`. */
export function sourcesOf(paths: Path[]): { sources: Sources; opened: Path[] } {
  const sources: Sources = new Map();
  const opened: Path[] = [];
  function add(name: Path, path: Path, isNamed: boolean): void {
    if (sources.has(name)) throw new UsageError(`Two sources are called ${files.show(name)}`);
    sources.set(name, { path, isNamed });
  }
  for (const path of paths) {
    const name = path.split("/").findLast((component) => component !== "");
    if (name === undefined) throw new UsageError(`"${path}" has no name to copy it under`);
    checkSource(path);
    if (name === "." || name === "..") {
      opened.push(path);
      for (const child of files.naming("copy", path, () => files.readdir(path))) {
        add(child, `${path}/${child}`, false);
      }
    } else add(name, path.replace(/\/+$/, ""), true);
  }
  const slashed = paths.find((path) => path.endsWith("/") && !opened.includes(path));
  if (slashed !== undefined) {
    const shown = files.show(slashed);
    note(
      `${shown} is copied under its own name, as by cp. For only what is in it, as by rsync, write "${shown}."`,
    );
  }
  return { sources, opened };
}
