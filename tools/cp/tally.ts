import type { Entry } from "./format.ts";

/** What a copy has done so far. */
export class Tally {
  /** The files that were sent. */
  files = 0;
  folders = 0;
  links = 0;
  bytes = 0;
  /** The files that the receiver had already. */
  skipped = 0;
  /** The bytes of those, and of the drafts that were continued. */
  keptBytes = 0;
  /** The files and folders of the receiver's that keep a mode which is not the source's. */
  stricter = 0;
  /** The bytes of all files, or 0 if the sender has no terminal to show them on. */
  total = 0;

  /** Counts an entry for which nothing has to be sent. */
  countSettled(entry: Entry): void {
    if (entry.type === "folder") this.folders++;
    if (entry.type === "link") this.links++;
    if (entry.type !== "file") return;
    this.skipped++;
    this.keptBytes += entry.size;
  }
}
