// What the sender has to copy.

import type { Stats } from "node:fs";
import * as files from "./files.ts";
import type { Path } from "./files.ts";
import type { Entry } from "./format.ts";

/** The path of each source, by the name that it will have. Links among them are followed, unless `isNamed` is false. */
export type Sources = Map<Path, { path: Path; isNamed: boolean }>;

/** An entry, and where it was found. */
export interface Found {
  entry: Entry;
  path: Path;
  inode: number;
}

function describe(path: Path, name: Path, stats: Stats | undefined): Entry {
  if (stats === undefined) throw new Error("it was removed during the copy");
  const named = { name, mode: stats.mode & 0o7777, mtime: stats.mtimeMs };
  if (stats.isFile()) return { type: "file", ...named, size: stats.size };
  if (stats.isSymbolicLink()) return { type: "link", ...named, target: files.readlink(path) };
  if (stats.isDirectory()) return { type: "folder", ...named };
  throw new Error("it is not a file, a folder or a link");
}

function* walkFrom(
  path: Path,
  name: Path,
  { follow, skipFiles }: { follow: boolean; skipFiles: boolean },
): Generator<Found> {
  const found = files.naming("copy", path, () => {
    const stats = follow ? files.stat(path) : files.lstat(path);
    return { entry: describe(path, name, stats), path, inode: stats?.ino ?? 0 };
  });
  yield found;
  if (found.entry.type !== "folder") return;
  for (const child of files.naming("copy", path, () => files.readdir(path, skipFiles))) {
    yield* walkFrom(`${path}/${child}`, child, { follow: false, skipFiles });
  }
  yield { ...found, entry: { type: "end" } };
}

export function* walk(sources: Sources, skipFiles = false): Generator<Found> {
  for (const [name, { path, isNamed }] of sources) {
    yield* walkFrom(path, name, { follow: isNamed, skipFiles });
  }
}

/**
 * The paths of all folders, and with `measure` the bytes of all files, which takes a stat of each. It throws for what cannot be
 * copied, before anything is.
 */
export function survey(sources: Sources, measure = false): { bytes: number; folders: Path[] } {
  let bytes = 0;
  const folders: Path[] = [];
  for (const { entry, path } of walk(sources, !measure)) {
    if (entry.type === "file" && measure) bytes += entry.size;
    if (entry.type === "folder") folders.push(path);
  }
  return { bytes, folders };
}
