// File calls for paths that are not UTF-8, which Deno's node:fs cannot name. A path has one character for each byte.
import { errno, errnoName, errnoText } from "../runtime/errno.ts";
import { HOST } from "../runtime/host.ts";
import { libc } from "../runtime/library.ts";
import { wrapMemory } from "../runtime/memory.ts";
import * as c from "./functions.ts";

/** Bun's node:fs takes such paths as Buffers, and times before 1970 too. */
export const IS_NEEDED: boolean = HOST.versions.deno !== undefined;

const O_CREAT_EXCL_WRONLY = 0o301;
const O_PATH = 0o10000000;
const AT_FDCWD = -100;
const AT_SYMLINK_NOFOLLOW = 0x100;
const UTIME_OMIT = (1n << 30n) - 2n;
const PATH_MAX = 4096;
const DIRENT_LENGTH_OFFSET = 16;
const DIRENT_NAME_OFFSET = 19;

const functions = {
  open: libc.bind("open", ["pointer", "i32", "u32"], "i32"),
  mkdir: libc.bind("mkdir", ["pointer", "u32"], "i32"),
  unlink: libc.bind("unlink", ["pointer"], "i32"),
  link: libc.bind("link", ["pointer", "pointer"], "i32"),
  symlink: libc.bind("symlink", ["pointer", "pointer"], "i32"),
  rename: libc.bind("rename", ["pointer", "pointer"], "i32"),
  readlink: libc.bind("readlink", ["pointer", "pointer", "size"], "size"),
  utimensat: libc.bind("utimensat", ["i32", "pointer", "pointer", "i32"], "i32"),
};

/** Every call begins here. The error has no code, or a missing permission would pass for a file's. */
function toC(path: string): Uint8Array {
  try {
    libc.load();
  } catch (cause) {
    const what = "a name that is not UTF-8, or a time before 1970,";
    throw new Error(`${what} takes Linux and --allow-ffi on Deno. Give that, or use Bun`, { cause });
  }
  const bytes = new Uint8Array(new ArrayBuffer(path.length + 1));
  for (let i = 0; i < path.length; i++) bytes[i] = path.charCodeAt(i);
  return bytes;
}

/** An error like those of node:fs. */
function lastError(): Error {
  const code = errnoName(errno());
  return Object.assign(new Error(`${code}: ${errnoText(errno())}`), { code });
}

function check(result: number): number {
  if (result < 0) throw lastError();
  return result;
}

/** Gives `use` a path in /proc to the same file. `noFollow` is `O_NOFOLLOW` or 0. */
export function withAlias<T>(path: string, noFollow: number, use: (alias: string) => T): T {
  const fd = check(functions.open(toC(path), O_PATH | c.O_CLOEXEC | noFollow, 0));
  try {
    return use(`/proc/self/fd/${fd}`);
  } finally {
    c.close(fd);
  }
}

/** Makes an empty file, which must not exist. */
export function create(path: string, mode: number): void {
  c.close(check(functions.open(toC(path), O_CREAT_EXCL_WRONLY | c.O_CLOEXEC, mode)));
}

export function mkdir(path: string, mode: number): void {
  check(functions.mkdir(toC(path), mode));
}

export function unlink(path: string): void {
  check(functions.unlink(toC(path)));
}

/** One of the calls that give something a new name. */
export function name(call: "link" | "symlink" | "rename", from: string, to: string): void {
  check(functions[call](toC(from), toC(to)));
}

export function readlink(path: string): string {
  const target = new Uint8Array(new ArrayBuffer(PATH_MAX));
  return String.fromCharCode(...target.subarray(0, check(functions.readlink(toC(path), target, PATH_MAX))));
}

export function readdir(path: string): string[] {
  const directory = c.opendir(toC(path));
  if (directory === 0) throw lastError();
  try {
    const names: string[] = [];
    for (let entry = c.readdir(directory); entry !== 0; entry = c.readdir(directory)) {
      const [length] = new Uint16Array(wrapMemory(entry + DIRENT_LENGTH_OFFSET, 2));
      const bytes = new Uint8Array(wrapMemory(entry + DIRENT_NAME_OFFSET, length - DIRENT_NAME_OFFSET));
      names.push(String.fromCharCode(...bytes.subarray(0, bytes.indexOf(0))));
    }
    if (errno() !== 0) throw lastError();
    return names.filter((each) => each !== "." && each !== "..");
  } finally {
    c.closedir(directory);
  }
}

/** Sets the modification time, in milliseconds, and follows no link. */
export function setTime(path: string, mtime: number): void {
  const seconds = Math.floor(mtime / 1000);
  const times = new BigInt64Array(new ArrayBuffer(32));
  times.set([0n, UTIME_OMIT, BigInt(seconds), BigInt(Math.floor((mtime - seconds * 1000) * 1e6))]);
  check(functions.utimensat(AT_FDCWD, toC(path), times, AT_SYMLINK_NOFOLLOW));
}
