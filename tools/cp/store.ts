// Turns the byte stream into files. A name is one component, and it is only ever joined to a path that was seen to be
// a folder and no link. Nothing here replaces a folder, so no record can lead out of the first.

import { Buffer } from "node:buffer";
import * as fs from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname, join } from "node:path";
import { decodeJson, type Entry, MIN_SLOT_SIZE, readEntry } from "./format.ts";
import type { Part, RingReader } from "./ring-reader.ts";
import type { Tally } from "./tally.ts";

export interface StoreOptions {
  folder: string;
  force: boolean;
}

type Of<T extends Entry["type"]> = Entry & { type: T };

/** The files that may be waiting for the disk while the next is written. */
const MAX_SYNCING = 16;

function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? "";
}

/** A negative number would be taken for the present time. */
function timeOf({ mtime }: { mtime: number }): number | Date {
  return mtime < 0 ? new Date(mtime) : mtime / 1000;
}

function draftBeside(path: string): string {
  return join(dirname(path), `.rdmakit-${crypto.randomUUID()}.part`);
}

async function naming(path: string, step: () => Promise<void> | void): Promise<void> {
  try {
    await step();
  } catch (cause) {
    // The runtimes end their message with the call and the path, which may be a draft's.
    const reason = (cause as Error).message.replace(/, \w+ '.*/s, "");
    throw new Error(`Cannot store ${path}: ${reason}`, { cause });
  }
}

const EXISTS = "it exists. Give the receiver --force to replace it";

export class Store {
  readonly #ring: RingReader;
  readonly #folder: string;
  readonly #force: boolean;
  readonly #tally: Tally;
  readonly #syncing: Promise<void>[] = [];
  #part: Part | undefined;

  constructor(ring: RingReader, { folder, force }: StoreOptions, tally: Tally) {
    this.#ring = ring;
    this.#folder = folder;
    this.#force = force;
    this.#tally = tally;
  }

  /** Resolves once all is on the disk. If it rejects, no draft is left. */
  async fill(): Promise<void> {
    try {
      await this.#fill(fs.realpathSync(this.#folder), undefined);
      this.#part?.answer();
    } finally {
      await Promise.allSettled(this.#syncing);
    }
  }

  /** From 1 to `most` bytes of the stream, which are valid until the next call. */
  async #next(most: number): Promise<Uint8Array> {
    while (!this.#part?.bytes.length) {
      this.#part?.answer();
      this.#part = await this.#ring.take();
    }
    const { bytes } = this.#part;
    this.#part.bytes = bytes.subarray(most);
    return bytes.subarray(0, most);
  }

  async #take(length: number): Promise<Buffer> {
    const bytes = Buffer.alloc(length);
    for (let done = 0; done < length;) {
      const part = await this.#next(length - done);
      bytes.set(part, done);
      done += part.length;
    }
    return bytes;
  }

  async #nextEntry(): Promise<Entry> {
    const length = (await this.#take(4)).readUInt32BE();
    return readEntry(decodeJson(await this.#take(length > MIN_SLOT_SIZE ? 0 : length)));
  }

  /** `own` has the mode and time to give the folder afterwards. */
  async #fill(folder: string, own: Of<"folder"> | undefined): Promise<void> {
    for (let next; (next = await this.#nextEntry()).type !== "end";) {
      const entry = next;
      if (entry.type === "total") {
        this.#tally.total = entry.size;
        continue;
      }
      const path = join(folder, entry.name);
      let made = false;
      await naming(path, async () => {
        if (entry.type === "folder") made = this.#makeFolder(path);
        else if (entry.type === "file") await this.#writeFile(path, entry);
        else this.#makeLink(path, entry);
      });
      if (entry.type === "folder") await this.#fill(path, made || this.#force ? entry : undefined);
      this.#tally[`${entry.type}s`]++;
      await this.#drain(MAX_SYNCING);
    }
    await this.#drain(0);
    await naming(folder, async () => {
      await using handle = await open(folder);
      if (own !== undefined) {
        fs.utimesSync(folder, new Date(), timeOf(own));
        fs.chmodSync(folder, own.mode);
      }
      // Some file systems cannot sync a folder.
      await handle.sync().catch((error) => codeOf(error) === "EINVAL" || Promise.reject(error));
    });
  }

  async #drain(most: number): Promise<void> {
    while (this.#syncing.length > most) await this.#syncing.shift();
  }

  #assertFree(path: string): void {
    const there = fs.lstatSync(path, { throwIfNoEntry: false });
    if (there?.isDirectory()) throw new Error("a folder has that name, and even --force replaces no folder");
    if (there !== undefined && !this.#force) throw new Error(EXISTS);
  }

  /** False if it was there. */
  #makeFolder(path: string): boolean {
    if (fs.lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) return false;
    this.#assertFree(path);
    if (this.#force) removeFile(path);
    fs.mkdirSync(path, 0o700);
    return true;
  }

  #makeLink(path: string, entry: Of<"link">): void {
    this.#assertFree(path);
    if (this.#force) removeFile(path);
    fs.symlinkSync(entry.target, path);
    fs.lutimesSync(path, new Date(), timeOf(entry));
  }

  async #writeFile(path: string, entry: Of<"file">): Promise<void> {
    this.#assertFree(path);
    const draft = draftBeside(path);
    await using undo = new AsyncDisposableStack();
    const file = await open(draft, "wx", 0o600);
    undo.defer(() => removeFile(draft));
    undo.use(file);
    await this.#copyInto(file, entry.size);
    const later = undo.move();
    const synced = naming(path, async () => {
      await using _ = later;
      fs.fchmodSync(file.fd, entry.mode);
      fs.futimesSync(file.fd, new Date(), timeOf(entry));
      await file.sync();
      await file.close();
      this.#name(draft, path);
    });
    // It is awaited in its turn.
    synced.catch(() => {});
    this.#syncing.push(synced);
  }

  async #copyInto(file: FileHandle, size: number): Promise<void> {
    for (let left = size; left > 0;) {
      const part = await this.#next(left);
      for (let done = 0; done < part.length;) {
        done += (await file.write(part, done, part.length - done)).bytesWritten;
      }
      left -= part.length;
      this.#tally.bytes += part.length;
    }
  }

  /** A hard link fails if the name has been taken meanwhile, where a rename would replace it. */
  #name(draft: string, path: string): void {
    if (!this.#force) {
      try {
        return fs.linkSync(draft, path);
      } catch {
        // Either that has happened, or the file system has no hard links.
        this.#assertFree(path);
      }
    }
    fs.renameSync(draft, path);
  }
}

function removeFile(path: string): void {
  if (fs.lstatSync(path, { throwIfNoEntry: false }) !== undefined) fs.unlinkSync(path);
}
