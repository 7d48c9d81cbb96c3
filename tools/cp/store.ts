// Turns the parts of a copy into files. A file gets its name only after a sync, since another try would skip one whose
// size and time had outlived a crash without its bytes. Syncs are made in batches, while the next batch is written.

import { Buffer } from "node:buffer";
import { closeSync } from "node:fs";
import { Fifo } from "../../util/fifo.ts";
import { FormatError, readMessage } from "../../util/options.ts";
import { ignore } from "../../util/waiter.ts";
import { sync } from "./disk.ts";
import { Draft, newDraftName } from "./draft.ts";
import * as files from "./files.ts";
import { Folder } from "./folder.ts";
import * as format from "./format.ts";
import { Interruption, type Part, type RingReader } from "./ring-reader.ts";
import type { Tally } from "./tally.ts";

export interface StoreOptions {
  folder: files.Path;
  force: boolean;
}

/** A batch is synced once it has this much. If the one before is still at it, the sender waits at eight times the items. */
const BATCH_ITEMS = 1024;
const BATCH_BYTES = 2 ** 28;

/** For what is cleaned up after a failure, which is the one to report. */
function attempt(step: () => void): void {
  try {
    step();
  } catch {
    // The next try meets it again.
  }
}

export class Store {
  readonly #ring: RingReader;
  readonly #options: StoreOptions;
  readonly #tally: Tally;
  /** The folders that the list is in, the receiver's own first. */
  readonly #stack: Folder[] = [];
  /** The files that wait for their bytes, and behind them the folders that they are in. */
  readonly #waiting = new Fifo<Draft | Folder>();
  /** Those that wait for a sync. */
  #batch: (Draft | Folder)[] = [];
  #batchBytes = 0;
  #committing: Promise<void> | undefined;
  /** The folders whose names and times wait for the next sync. */
  #finished: Folder[] = [];
  #marker: files.Path | undefined;

  constructor(ring: RingReader, options: StoreOptions, tally: Tally) {
    this.#ring = ring;
    this.#options = options;
    this.#tally = tally;
  }

  /** Resolves once all is on the disk. If it rejects, the files that were whole have their names. */
  async fill(): Promise<void> {
    const { folder, force } = this.#options;
    this.#stack.push(files.naming("store", folder, () => new Folder(folder, { force, tally: this.#tally })));
    try {
      while (true) {
        const part = await this.#ring.take();
        this.#removeMarker();
        if (part.kind === "finish") return part.answer(await this.#finish());
        const result = this.#serve(part);
        await this.#pace();
        part.answer(result);
      }
    } catch (error) {
      await this.#giveUp(error instanceof Interruption);
      throw error;
    }
  }

  #serve({ kind, bytes }: Part): object | undefined {
    if (kind === "data") return void this.#write(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
    const message = format.decodeJson(bytes);
    if (kind === "start") return this.#start(readMessage(format.START, message).total);
    if (kind === "list") return { has: format.readList(message).map((entry) => this.#add(entry)) };
    const { checksum } = readMessage(format.COMPARE, message);
    const draft = this.#nextDraft();
    const agrees = files.naming("store", draft.target, () => draft.compare(checksum));
    if (agrees) this.#tally.keptBytes += format.CHUNK_SIZE;
    return { agrees };
  }

  /** The sender looks for the marker among its sources. Paths and device numbers would differ from host to host. */
  #start(total: number): object {
    this.#tally.total = total;
    const marker = newDraftName("");
    this.#marker = `${this.#stack[0].path}/${marker}`;
    // A copy may need to write only to folders further down.
    attempt(() => closeSync(files.create(this.#marker!)));
    return { marker };
  }

  #removeMarker(): void {
    if (this.#marker !== undefined) attempt(() => files.remove(this.#marker!));
    this.#marker = undefined;
  }

  /** Gives the chunks that are here of a file, or `HAS_ALL`. */
  #add(entry: format.Entry): number {
    if (this.#waiting.length > 2 * format.MAX_LIST) throw new FormatError("lists files without sending them");
    const folder = this.#stack.at(-1)!;
    if (entry.type === "end") {
      if (this.#stack.length === 1) throw new FormatError("ended a folder that it had not begun");
      this.#waiting.push(this.#stack.pop()!);
      this.#passFolders();
      return format.HAS_ALL;
    }
    const draft = files.naming("store", `${folder.path}/${entry.name}`, () => {
      if (entry.type === "file") return folder.addFile(entry);
      if (entry.type === "link") folder.addLink(entry);
      else this.#stack.push(folder.enter(entry));
    });
    if (draft === undefined) this.#tally.countSettled(entry);
    else this.#waiting.push(draft);
    return draft?.inherited ?? format.HAS_ALL;
  }

  #nextDraft(): Draft {
    const draft = this.#waiting.first;
    if (draft instanceof Draft) return draft;
    throw new FormatError("sent a file that it had not listed");
  }

  #write(pieces: Buffer): void {
    for (const piece of format.splitPieces(pieces)) {
      const draft = this.#nextDraft();
      files.naming("store", draft.target, () => piece.length > 0 ? draft.write(piece) : draft.complete());
      this.#tally.bytes += piece.length;
      if (piece.length > 0) continue;
      this.#batch.push(this.#waiting.shift()!);
      this.#batchBytes += draft.length;
      this.#passFolders();
    }
  }

  #passFolders(): void {
    while (this.#waiting.first instanceof Folder) this.#batch.push(this.#waiting.shift()!);
  }

  async #pace(): Promise<void> {
    if (this.#batch.length >= 8 * BATCH_ITEMS) await this.#committing;
    if (this.#committing !== undefined) return;
    if (this.#batch.length < BATCH_ITEMS && this.#batchBytes < BATCH_BYTES) return;
    this.#committing = this.#commit().then(() => void (this.#committing = undefined));
    this.#committing.catch((error) => this.#ring.interrupt(error));
  }

  /** Syncs the batch, and then names its files and finishes its folders. */
  async #commit(): Promise<void> {
    const batch = this.#batch.splice(0);
    this.#batchBytes = 0;
    let done = 0;
    try {
      await sync(
        [...batch.filter((item) => item instanceof Draft), ...this.#finished.splice(0)],
        this.#stack[0],
      );
      for (const item of batch) {
        if (item instanceof Draft) {
          files.naming("store", item.target, () => item.publish(this.#options.force));
          this.#tally.files++;
        } else this.#finishFolder(item);
        done++;
      }
    } finally {
      this.#abandon(batch.slice(done), false);
    }
  }

  #finishFolder(folder: Folder): void {
    files.naming("store", folder.path, () => {
      folder.sweep();
      folder.finish();
    });
    this.#finished.push(folder);
  }

  async #finish(): Promise<object> {
    if (this.#waiting.length > 0 || this.#stack.length > 1) {
      throw new FormatError("finished before its last file");
    }
    await this.#committing;
    this.#batch.push(this.#stack[0]);
    await this.#commit();
    await sync(this.#finished, this.#stack[0]);
    return { stricter: this.#tally.stricter };
  }

  async #giveUp(mayResume: boolean): Promise<void> {
    this.#removeMarker();
    await this.#committing?.catch(ignore);
    await this.#commit().catch(ignore);
    // A failure of the disk, such as a full one, is the first file's. The others have only what they inherited.
    if (!mayResume && this.#waiting.length > 0) this.#abandon([this.#waiting.shift()!], false);
    this.#abandon([...this.#waiting.clear(), ...this.#stack.toReversed()], true);
  }

  #abandon(items: (Draft | Folder)[], mayKeep: boolean): void {
    for (const item of items) attempt(() => item instanceof Draft ? item.abandon(mayKeep) : item.finish());
  }
}
