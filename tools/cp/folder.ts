// A folder that a copy stores in, and the rules for what is there already. A name is one component, and it is only ever
// joined to a path that was seen to be a folder and no link. Nothing replaces a folder, so no entry leads out of the first.

import { assertReplaceable, Draft, draftHash, hashOf, writerOf } from "./draft.ts";
import * as files from "./files.ts";
import type { Path } from "./files.ts";
import { CHUNK_SIZE, type FileEntry, type LinkEntry, type Named } from "./format.ts";
import type { Tally } from "./tally.ts";

const PERMISSIONS = 0o777;
const OWNER = 0o700;
const STICKY_OR_SET_GROUP = 0o3000;
/** What we may not do to another user's file. */
const NOT_OURS = ["EPERM", "EACCES"];

/** What all folders of a copy share. */
export interface Rules {
  force: boolean;
  tally: Tally;
}

export class Folder {
  readonly path: Path;
  readonly device: number;
  readonly #rules: Rules;
  readonly #isNew: boolean;
  /** The drafts of earlier copies, by the hash of their file's name. */
  readonly #leftovers: Map<string | undefined, Path[]>;
  /** What it ends with. The receiver's own folder stays as it is. */
  #final: { mode: number; mtime: number } | undefined;

  constructor(path: Path, rules: Rules, isNew = false) {
    this.path = path;
    this.device = files.stat(path).dev;
    this.#rules = rules;
    this.#isNew = isNew;
    const names = isNew ? [] : files.unless(NOT_OURS, () => files.roughNames(path)) ?? [];
    this.#leftovers = Map.groupBy(names.filter(draftHash), draftHash);
  }

  /** Makes a folder in this one, or merges into one. It has its mode at once, so an interruption leaves that right. */
  enter({ name, mode: wanted, mtime }: Named): Folder {
    const path = this.#pathFor(name);
    const there = files.lstat(path);
    const isNew = !there?.isDirectory();
    if (isNew) {
      assertReplaceable(there, this.#rules.force);
      if (there !== undefined) files.remove(path);
      files.mkdir(path, wanted | OWNER);
    }
    const own = files.stat(path).mode;
    const mode = wanted & (isNew ? PERMISSIONS : own) & PERMISSIONS | (wanted | own) & STICKY_OR_SET_GROUP;
    // A source that its owner cannot write to has to be filled all the same.
    const isSet = this.#setMode(path, own, mode | OWNER & ~wanted);
    if (!isSet || (mode ^ wanted) & PERMISSIONS) this.#rules.tally.stricter++;
    const folder = new Folder(path, this.#rules, isNew);
    folder.#final = { mode, mtime };
    return folder;
  }

  addLink({ name, target, mtime }: LinkEntry): void {
    const path = this.#pathFor(name);
    const there = files.lstat(path);
    if (!there?.isSymbolicLink() || files.readlink(path) !== target) {
      assertReplaceable(there, this.#rules.force);
      if (there !== undefined) files.remove(path);
      files.name("symlink", target, path);
    }
    files.unless(NOT_OURS, () => files.setTime(path, mtime));
  }

  /** The draft to fill, or undefined if the file is here already. */
  addFile(entry: FileEntry): Draft | undefined {
    const path = this.#pathFor(entry.name);
    const there = this.#isNew ? undefined : files.lstat(path);
    // Deno has times only to the millisecond.
    const isSame = there?.isFile() && there.size === entry.size && Math.abs(there.mtimeMs - entry.mtime) < 1;
    if (there !== undefined && isSame) {
      const mode = this.#rules.force ? entry.mode : entry.mode & there.mode;
      if (!this.#setMode(path, there.mode, mode) || mode !== entry.mode) this.#rules.tally.stricter++;
    } else assertReplaceable(there, this.#rules.force);
    const draft = isSame ? undefined : new Draft(this, entry);
    for (const name of this.#takeLeftovers(entry.name)) {
      if (writerOf(name) === "running") continue;
      draft?.inherit(`${this.path}/${name}`);
      files.unless(NOT_OURS, () => files.remove(`${this.path}/${name}`));
    }
    return draft;
  }

  /** Removes the drafts that nothing will continue. A long one in the receiver's own folder waits for its sender. */
  sweep(): void {
    for (const name of [...this.#leftovers.values()].flat().filter((name) => writerOf(name) === "gone")) {
      const path = `${this.path}/${name}`;
      const stats = files.lstat(path);
      if (stats?.isFile() && (this.#final !== undefined || stats.size < CHUNK_SIZE)) {
        files.unless(NOT_OURS, () => files.remove(path));
      }
    }
  }

  /** Gives it its time and mode, after which nothing is stored in it. */
  finish(): void {
    if (this.#final === undefined) return;
    const { mode, mtime } = this.#final;
    files.unless(NOT_OURS, () => files.setTime(this.path, mtime));
    this.#setMode(this.path, files.stat(this.path).mode, mode);
  }

  /** A source may hold a file that is named like a draft, which is then no leftover. */
  #pathFor(name: Path): Path {
    const alike = this.#leftovers.size > 0 ? this.#leftovers.get(draftHash(name)) : undefined;
    if (alike?.includes(name)) alike.splice(alike.indexOf(name), 1);
    return `${this.path}/${name}`;
  }

  #takeLeftovers(name: Path): Path[] {
    return this.#leftovers.size > 0 ? this.#leftovers.get(hashOf(name))?.splice(0) ?? [] : [];
  }

  /** False if it is another user's. */
  #setMode(path: Path, now: number, mode: number): boolean {
    if ((now & 0o7777) === mode) return true;
    return files.unless(NOT_OURS, () => {
      files.chmod(path, mode);
      return true;
    }) ?? false;
  }
}
