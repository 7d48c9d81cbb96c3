// Walks the sources and turns them into the byte stream.

import { lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { encodeEntry, type Entry } from "./format.ts";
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
  const stats = statusOf(path);
  const named = { name, mode: stats.mode & 0o777, mtime: stats.mtimeMs };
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

/** Fills one part after another. */
class PartFiller {
  readonly #ring: RingWriter;
  #slot: Uint8Array = new Uint8Array(0);
  #filled = 0;

  constructor(ring: RingWriter) {
    this.#ring = ring;
  }

  /** The rest of the present slot, which is never empty. Say how much of it was used with `advance`. */
  async room(): Promise<Uint8Array> {
    if (this.#filled === this.#slot.length) {
      if (this.#filled > 0) this.flush("data");
      this.#slot = await this.#ring.slot();
      this.#filled = 0;
    }
    return this.#slot.subarray(this.#filled);
  }

  advance(length: number): void {
    this.#filled += length;
  }

  async write(bytes: Uint8Array): Promise<void> {
    for (let done = 0; done < bytes.length;) {
      const room = await this.room();
      const part = bytes.subarray(done, done + room.length);
      room.set(part);
      done += part.length;
      this.advance(part.length);
    }
  }

  flush(kind: "data" | "finish"): Promise<unknown> {
    return this.#ring.send(kind, this.#filled);
  }
}

async function sendFile(
  { size, mtime }: Entry & { type: "file" },
  path: string,
  parts: PartFiller,
  tally: Tally,
): Promise<void> {
  await using file = await open(path);
  const changed = (): Error => new Error(`Cannot copy ${path}: it changed while it was being read`);
  for (let done = 0; done < size;) {
    const room = await parts.room();
    const { bytesRead } = await file.read(room, 0, Math.min(room.length, size - done), null);
    if (bytesRead === 0) throw changed();
    parts.advance(bytesRead);
    done += bytesRead;
    tally.bytes += bytesRead;
  }
  const now = lstatSync(path);
  if (now.size !== size || now.mtimeMs !== mtime) throw changed();
}

/** Resolves once the receiver has stored everything. */
export async function send(sources: Sources, ring: RingWriter, tally: Tally): Promise<void> {
  const parts = new PartFiller(ring);
  await parts.write(encodeEntry({ type: "total", size: tally.total }));
  for (const [entry, path] of entriesOf(sources)) {
    await parts.write(encodeEntry(entry));
    if (entry.type === "file") await sendFile(entry, path, parts, tally);
    if ("name" in entry) tally[`${entry.type}s`]++;
  }
  await parts.write(encodeEntry({ type: "end" }));
  await parts.flush("finish");
}
