// The file system, with paths as the kernel has them: bytes, which nothing here normalizes. Only on Deno, and only
// if they are not UTF-8, do they need a native call.

import { Buffer, isUtf8 } from "node:buffer";
import * as fs from "node:fs";
import * as raw from "../../ffi/libc/byte-paths.ts";
import { printable } from "../../util/text.ts";

/** A path, a name or a link's target, with one character for each of its bytes. */
export type Path = string;

const { O_NOFOLLOW } = fs.constants;
const NOT_ASCII = /[\x80-\uffff]/;

export function pathOf(text: string): Path {
  return NOT_ASCII.test(text) ? Buffer.from(text).toString("latin1") : text;
}

/** Undefined if it is not UTF-8. */
export function textOf(path: Path): string | undefined {
  if (!NOT_ASCII.test(path)) return path;
  const bytes = Buffer.from(path, "latin1");
  return isUtf8(bytes) ? bytes.toString() : undefined;
}

/** Undefined if node:fs cannot name it. */
function forFs(path: Path): string | Buffer | undefined {
  return textOf(path) ?? (raw.IS_NEEDED ? undefined : Buffer.from(path, "latin1"));
}

/** Calls a function of node:fs that follows links. With `O_NOFOLLOW` it reaches a link itself. */
function reach<T>(path: Path, use: (path: string | Buffer) => T, noFollow = 0): T {
  const name = forFs(path);
  return name === undefined ? raw.withAlias(path, noFollow, use) : use(name);
}

/** For a message. */
export function show(path: Path): string {
  return printable(
    textOf(path) ?? path.replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`),
  );
}

export function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? "";
}

/** Says which file an error is about. The runtimes end their message with the call and a path, which may be a draft's. */
export function failure(action: "copy" | "store", path: Path, cause: unknown): Error {
  return new Error(`Cannot ${action} ${show(path)}: ${(cause as Error).message.replace(/, \w+ '.*/s, "")}`, {
    cause,
  });
}

/** Runs `step`, whose failure is about `path`. */
export function naming<T>(action: "copy" | "store", path: Path, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw failure(action, path, error);
  }
}

/** Runs `step`, and gives undefined if it fails with one of `codes`. */
export function unless<T>(codes: string[], step: () => T): T | undefined {
  try {
    return step();
  } catch (error) {
    if (!codes.includes(codeOf(error))) throw error;
  }
}

export function stat(path: Path): fs.Stats {
  return reach(path, (name) => fs.statSync(name));
}

/** Undefined if there is nothing of that name. */
export function lstat(path: Path): fs.Stats | undefined {
  const name = forFs(path);
  if (name !== undefined) return fs.lstatSync(name, { throwIfNoEntry: false });
  return unless(["ENOENT"], () => reach(path, (alias) => fs.statSync(alias), O_NOFOLLOW));
}

export function open(path: Path, flags: number): number {
  const name = forFs(path);
  if (name !== undefined) return fs.openSync(name, flags);
  return reach(path, (alias) => fs.openSync(alias, flags & ~O_NOFOLLOW), flags & O_NOFOLLOW);
}

/** Opens a new file that only its owner can read. */
export function create(path: Path): number {
  const name = forFs(path);
  if (name !== undefined) return fs.openSync(name, "wx", 0o600);
  raw.create(path, 0o600);
  return open(path, fs.constants.O_WRONLY | O_NOFOLLOW);
}

export function chmod(path: Path, mode: number): void {
  reach(path, (name) => fs.chmodSync(name, mode));
}

export function mkdir(path: Path, mode: number): void {
  const name = forFs(path);
  if (name === undefined) raw.mkdir(path, mode);
  else fs.mkdirSync(name, mode);
}

/** Removes a file or a link, if it is there. */
export function remove(path: Path): void {
  const name = forFs(path);
  unless(["ENOENT"], () => name === undefined ? raw.unlink(path) : fs.unlinkSync(name));
}

/** Gives something a new name. */
export function name(call: "link" | "symlink" | "rename", from: Path, to: Path): void {
  const first = forFs(from);
  const second = forFs(to);
  if (first === undefined || second === undefined) raw.name(call, from, to);
  else fs[`${call}Sync`](first, second);
}

/** Deno puts U+FFFD in place of bytes that are not UTF-8. */
function mayBeSpoilt(path: Path): boolean {
  return raw.IS_NEEDED && path.includes("\xef\xbf\xbd");
}

/** The names in a folder. Those that are not UTF-8 may be spoilt. */
export function roughNames(path: Path): Path[] {
  return reach(path, (name) => fs.readdirSync(name, "latin1"));
}

/** With `skipFiles`, it may leave out the regular files. */
export function readdir(path: Path, skipFiles = false): Path[] {
  const entries = reach(path, (name) => fs.readdirSync(name, { encoding: "latin1", withFileTypes: true }));
  if (entries.some(({ name }) => mayBeSpoilt(name))) return raw.readdir(path);
  return entries.filter((entry) => !(skipFiles && entry.isFile())).map(({ name }) => name);
}

export function readlink(path: Path): Path {
  const name = forFs(path);
  try {
    const target = name && fs.readlinkSync(name, "buffer").toString("latin1");
    if (target !== undefined && !mayBeSpoilt(target)) return target;
  } catch (error) {
    // Deno throws for a target that is not UTF-8. Any other cause comes again.
    if (!raw.IS_NEEDED) throw error;
  }
  return raw.readlink(path);
}

/** Sets the modification time, in milliseconds, and follows no link. */
export function setTime(path: Path, mtime: number): void {
  const name = forFs(path);
  if (name === undefined || (mtime < 0 && raw.IS_NEEDED)) return raw.setTime(path, mtime);
  // Deno cuts the seconds to whole milliseconds, and would lose one where the division has rounded down.
  const seconds = (mtime % 1000 === 0 ? mtime : mtime + 0.0005) / 1000;
  // node:fs takes a negative number for the present time.
  fs.lutimesSync(name, Date.now() / 1000, mtime < 0 ? new Date(Math.floor(mtime)) : seconds);
}
