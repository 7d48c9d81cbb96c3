// A file on its way. It has a name of its own until it is whole and on the disk.

import * as fs from "node:fs";
import { hostname } from "node:os";
import process from "node:process";
import { crc32 } from "node:zlib";
import * as files from "./files.ts";
import type { Path } from "./files.ts";
import { CHUNK_SIZE, type FileEntry } from "./format.ts";

/** The hash of the file's name, that of the receiver's host, its process id, and a count. */
const DRAFT_NAME = /^\.rdmakit-([0-9a-f]+)-([0-9a-f]+)-([1-9]\d{0,8})-\d+\.part$/;
const HOST = hashOf(hostname());
let drafts = 0;
let chunk: Uint8Array | undefined;

export function hashOf(name: string): string {
  return crc32(name).toString(16);
}

/** No two receivers write to one draft, even where they share a file system. */
export function newDraftName(name: Path): Path {
  return `.rdmakit-${hashOf(name)}-${HOST}-${process.pid}-${drafts++}.part`;
}

/** If `name` is a draft's, the hash of its file's name. */
export function draftHash(name: Path): string | undefined {
  return DRAFT_NAME.exec(name)?.[1];
}

/** What is known of the receiver that made a draft. This process makes one copy at a time. */
export function writerOf(name: Path): "gone" | "running" | "elsewhere" {
  const [, , host, pid] = DRAFT_NAME.exec(name) ?? [];
  if (host !== HOST) return "elsewhere";
  if (Number(pid) === process.pid) return "gone";
  try {
    process.kill(Number(pid), 0);
    return "running";
  } catch (error) {
    return files.codeOf(error) === "ESRCH" ? "gone" : "running";
  }
}

export class Draft {
  readonly path: Path;
  /** Where the file belongs. */
  readonly target: Path;
  readonly device: number;
  /** The whole chunks that it has from an earlier copy. */
  inherited = 0;
  /** The bytes that are known to be the file's. */
  length = 0;
  readonly #entry: FileEntry;
  #fd: number | undefined;
  #isComparing = false;

  constructor(folder: { path: Path; device: number }, entry: FileEntry) {
    this.path = `${folder.path}/${newDraftName(entry.name)}`;
    this.target = `${folder.path}/${entry.name}`;
    this.device = folder.device;
    this.#entry = entry;
  }

  /** Takes over the draft of an earlier copy, if it is worth that and can be nobody else's file too. */
  inherit(path: Path): void {
    const stats = files.lstat(path);
    if (this.inherited > 0 || !stats?.isFile() || stats.nlink > 1 || stats.uid !== process.geteuid?.()) {
      return;
    }
    this.inherited = Math.floor(Math.min(stats.size, this.#entry.size) / CHUNK_SIZE);
    if (this.inherited === 0) return;
    files.name("rename", path, this.path);
    files.chmod(this.path, 0o600);
    this.#isComparing = true;
  }

  /** Keeps the next inherited chunk, if it has this checksum and all before it had theirs. */
  compare(checksum: number): boolean {
    if (!this.#isComparing) return false;
    chunk ??= new Uint8Array(CHUNK_SIZE);
    const count = fs.readSync(this.#open(), chunk, 0, CHUNK_SIZE, this.length);
    if (count === CHUNK_SIZE && crc32(chunk) === checksum) this.length += CHUNK_SIZE;
    else this.#endComparing();
    return this.#isComparing;
  }

  write(bytes: Uint8Array): void {
    const fd = this.#open();
    this.#endComparing();
    for (let done = 0; done < bytes.length;) {
      done += fs.writeSync(fd, bytes, done, bytes.length - done, this.length + done);
    }
    this.length += bytes.length;
  }

  /** Gives it the source's mode and time. */
  complete(): void {
    const fd = this.#open();
    const { mode, mtime } = this.#entry;
    this.#endComparing();
    fs.fchmodSync(fd, mode);
    files.setTime(this.path, mtime);
    // The batch could not open it to sync it.
    if ((mode & 0o400) === 0) fs.fsyncSync(fd);
    this.#close();
  }

  /** Gives it its name. A hard link fails if that has been taken meanwhile, where a rename would replace it. */
  publish(force: boolean): void {
    if (!force) {
      try {
        files.name("link", this.path, this.target);
        return files.remove(this.path);
      } catch {
        // Either that has happened, or the file system has no hard links.
        assertReplaceable(files.lstat(this.target), false);
      }
    }
    files.name("rename", this.path, this.target);
  }

  /** Removes it, unless `mayKeep` is set and another try could go on from it. */
  abandon(mayKeep: boolean): void {
    try {
      this.#close();
    } finally {
      if (!mayKeep || (this.length < CHUNK_SIZE && !this.#isComparing)) files.remove(this.path);
    }
  }

  #open(): number {
    const { O_RDWR, O_NOFOLLOW } = fs.constants;
    this.#fd ??= this.inherited > 0 ? files.open(this.path, O_RDWR | O_NOFOLLOW) : files.create(this.path);
    return this.#fd;
  }

  #endComparing(): void {
    if (this.#isComparing) fs.ftruncateSync(this.#open(), this.length);
    this.#isComparing = false;
  }

  #close(): void {
    const fd = this.#fd;
    this.#fd = undefined;
    if (fd !== undefined) fs.closeSync(fd);
  }
}

/** Throws unless what is `there` may make way. */
export function assertReplaceable(there: fs.Stats | undefined, force: boolean): void {
  if (there?.isDirectory()) throw new Error("a folder has that name, and even --force replaces no folder");
  if (there !== undefined && !force) {
    throw new Error("it exists and differs. Give the receiver --force to replace it");
  }
}
