// Gets files and folders onto the disk, many at a time.

import { execFile } from "node:child_process";
import * as fs from "node:fs";
import { promisify } from "node:util";
import * as files from "./files.ts";
import type { Path } from "./files.ts";

/** From this many files on, syncing the whole file system is quicker than syncing each. */
const MANY = 64;
const MAX_OPEN = 32;
/** The file systems on which syncfs is as good as every fsync: ext4, XFS, Btrfs, tmpfs and overlayfs. FUSE is not one. */
const LOCAL = [0xef53, 0x58465342, 0x9123683e, 0x01021994, 0x794c7630];

/** A file or a folder. A failure is about `target`, if it has one. */
export interface Stored {
  path: Path;
  target?: Path;
  device: number;
}

/** No runtime has syncfs, and through FFI it would block the event loop. */
async function syncFileSystem(path: Path): Promise<boolean> {
  try {
    const text = files.textOf(path);
    if (text === undefined || !LOCAL.includes(fs.statfsSync(text).type)) return false;
    await promisify(execFile)("sync", ["-f", "--", text]);
    return true;
  } catch {
    // Syncing each file finds the one that is at fault, and needs no other program.
    return false;
  }
}

async function syncOne({ path, target = path }: Stored): Promise<void> {
  let fd: number | undefined;
  try {
    fd = files.open(path, fs.constants.O_RDONLY);
    await promisify(fs.fsync)(fd);
  } catch (error) {
    // A mode may keep us out, and some file systems cannot sync a folder.
    const isExcused = fd === undefined
      ? files.codeOf(error) === "EACCES"
      : files.codeOf(error) === "EINVAL" && target === path;
    if (!isExcused) throw files.failure("store", target, error);
  } finally {
    if (fd !== undefined) fs.closeSync(fd);
  }
}

/** Resolves once all of `items` are on the disk. Most will be on the file system of `root`. */
export async function sync(items: Stored[], root: Stored): Promise<void> {
  const elsewhere = items.filter(({ device }) => device !== root.device);
  const isSynced = items.length - elsewhere.length >= MANY && await syncFileSystem(root.path);
  const queue = (isSynced ? elsewhere : items).values();
  await Promise.all(Array.from({ length: MAX_OPEN }, async () => {
    for (const item of queue) await syncOne(item);
  }));
}

/** Makes the receiver's folder unless it is there. Its parent must be, so that a missing mount is not filled. */
export async function makeFolder(path: Path): Promise<void> {
  const isNew = files.naming("store", path, () => {
    if (files.unless(["ENOENT"], () => files.stat(path))?.isDirectory()) return false;
    files.mkdir(path, 0o777);
    return true;
  });
  if (isNew) await syncOne({ path: `${path}/..`, device: 0 });
}
