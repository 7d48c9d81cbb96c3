// The file system, with paths as the kernel has them: bytes, which nothing here normalizes. Those that are UTF-8 go to
// node:fs, so an ordinary copy needs no native call.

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
  const text = textOf(path);
  return text === undefined ? raw.withAlias(path, 0, (alias) => fs.statSync(alias)) : fs.statSync(text);
}

/** Undefined if there is nothing of that name. */
export function lstat(path: Path): fs.Stats | undefined {
  const text = textOf(path);
  if (text !== undefined) return fs.lstatSync(text, { throwIfNoEntry: false });
  return unless(["ENOENT"], () => raw.withAlias(path, O_NOFOLLOW, (alias) => fs.statSync(alias)));
}

export function open(path: Path, flags: number): number {
  const text = textOf(path);
  if (text !== undefined) return fs.openSync(text, flags);
  return raw.withAlias(path, flags & O_NOFOLLOW, (alias) => fs.openSync(alias, flags & ~O_NOFOLLOW));
}

/** Opens a new file that only its owner can read. */
export function create(path: Path): number {
  const text = textOf(path);
  if (text !== undefined) return fs.openSync(text, "wx", 0o600);
  raw.create(path, 0o600);
  return open(path, fs.constants.O_WRONLY | O_NOFOLLOW);
}

export function chmod(path: Path, mode: number): void {
  const text = textOf(path);
  if (text === undefined) raw.withAlias(path, 0, (alias) => fs.chmodSync(alias, mode));
  else fs.chmodSync(text, mode);
}

export function mkdir(path: Path, mode: number): void {
  const text = textOf(path);
  if (text === undefined) raw.mkdir(path, mode);
  else fs.mkdirSync(text, mode);
}

/** Removes a file or a link, if it is there. */
export function remove(path: Path): void {
  const text = textOf(path);
  unless(["ENOENT"], () => text === undefined ? raw.unlink(path) : fs.unlinkSync(text));
}

/** Gives something a new name. */
export function name(call: "link" | "symlink" | "rename", from: Path, to: Path): void {
  const first = textOf(from);
  const second = textOf(to);
  if (first === undefined || second === undefined) raw.name(call, from, to);
  else fs[`${call}Sync`](first, second);
}

/** With `skipFiles`, it may leave out the regular files. */
export function readdir(path: Path, skipFiles = false): Path[] {
  const text = textOf(path);
  if (text === undefined) return raw.readdir(path);
  const names = skipFiles
    ? fs.readdirSync(text, { withFileTypes: true }).filter((each) => !each.isFile()).map(({ name }) => name)
    : fs.readdirSync(text);
  // The runtimes put U+FFFD in place of bytes that are not UTF-8.
  return names.some((each) => each.includes("\ufffd")) ? raw.readdir(path) : names.map(pathOf);
}

export function readlink(path: Path): Path {
  const text = textOf(path);
  try {
    const target = text === undefined ? undefined : fs.readlinkSync(text);
    if (target?.includes("\ufffd") === false) return pathOf(target);
  } catch {
    // Deno throws for a target that is not UTF-8. Any other cause comes again.
  }
  return raw.readlink(path);
}

/** Sets the modification time, in milliseconds, and follows no link. */
export function setTime(path: Path, mtime: number): void {
  const text = textOf(path);
  // node:fs takes a negative number for the present time, and Deno refuses such a Date.
  if (text === undefined || mtime < 0) return raw.setTime(path, mtime);
  // Deno cuts the seconds to whole milliseconds, and would lose one where the division has rounded down.
  fs.lutimesSync(text, Date.now() / 1000, (mtime % 1000 === 0 ? mtime : mtime + 0.0005) / 1000);
}
