// Walks the sources and turns them into the byte stream.

import { lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { encodeEntry, encodeNumbers, type Entry } from "./format.ts";
import type { Tally } from "./tally.ts";
import type { RingWriter } from "./ring-writer.ts";

/** The path of each source, by the name that it will have. */
export type Sources = Map<string, string>;

function statusOf(path: string): Stats {
  const stats = path.includes("\ufffd") ? lstatSync(path, { throwIfNoEntry: false }) : lstatSync(path);
  if (stats !== undefined) return stats;
  throw new Error(`Cannot copy ${path}: its name is not UTF-8. Pack it with tar`);
}

function* walk(path: string, name: string): Generator<[Entry, string]> {
  const stats = statusOf(path), named = { name, mode: stats.mode & 0o777, mtime: stats.mtimeMs };
  if (stats.isFile()) yield [{ type: "file", ...named, size: stats.size }, path];
  else if (stats.isSymbolicLink()) yield [{ type: "link", ...named, target: readlinkSync(path) }, path];
  else if (stats.isDirectory()) {
    yield [{ type: "folder", ...named }, path];
    for (const child of readdirSync(path)) yield* walk(join(path, child), child);
    yield [{ type: "end" }, path];
  } else throw new Error(`Cannot copy ${path}: it is not a file, a folder or a link`);
}

function* entriesOf(sources: Sources): Generator<[Entry, string]> {
  for (const [name, path] of sources) yield* walk(path, name);
}

/** The bytes of all files. It throws for what cannot be copied, before anything is. */
export function measure(sources: Sources): number {
  return entriesOf(sources).reduce((sum, [entry]) => sum + (entry.type === "file" ? entry.size : 0), 0);
}

async function sendFile(
  [{ size, mtime }, path]: [Entry & { type: "file" }, string],
  ring: RingWriter,
  progress: Tally,
): Promise<void> {
  await using file = await open(path);
  const changed = (): Error => new Error(`Cannot copy ${path}: it changed while it was being read`);
  let checksum = 0;
  for (let done = 0; done < size;) {
    const room = await ring.room();
    const { bytesRead } = await file.read(room, 0, Math.min(room.length, size - done), null);
    if (bytesRead === 0) throw changed();
    checksum = crc32(room.subarray(0, bytesRead), checksum);
    ring.advance(bytesRead);
    done += bytesRead;
    progress.counts.bytes += bytesRead;
  }
  const now = lstatSync(path);
  if (now.size !== size || now.mtimeMs !== mtime) throw changed();
  await ring.write(encodeNumbers(checksum));
}

/** Resolves once the receiver has stored everything. */
export async function send(sources: Sources, ring: RingWriter, progress: Tally): Promise<void> {
  await ring.write(encodeEntry({ type: "total", size: progress.total }));
  for (const [entry, path] of entriesOf(sources)) {
    await ring.write(encodeEntry(entry));
    if (entry.type === "file") await sendFile([entry, path], ring, progress);
    if ("name" in entry) progress.counts[`${entry.type}s`]++;
  }
  await ring.write(encodeEntry({ type: "end" }));
  await ring.finish();
}
