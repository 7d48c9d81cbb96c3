// Lists the sources to the receiver, and sends what it lacks. Files are read synchronously: a trip to the thread pool
// costs more than a small file does, and the cards go on meanwhile.

import { Buffer } from "node:buffer";
import * as fs from "node:fs";
import { crc32 } from "node:zlib";
import { ignore } from "../../util/waiter.ts";
import * as files from "./files.ts";
import * as format from "./format.ts";
import type { RingWriter } from "./ring-writer.ts";
import { type Found, type Sources, walk } from "./sources.ts";
import type { Tally } from "./tally.ts";

const { CHUNK_SIZE, PIECE_HEADER } = format;
/** Some files of /proc and /sys give nothing but to one read that is long enough. */
const LEAST_READ = 4096;

function* listsOf(sources: Sources): Generator<Found[]> {
  let list: Found[] = [];
  let bytes = 1;
  for (const found of walk(sources)) {
    const length = Buffer.byteLength(JSON.stringify(found.entry)) + 1;
    if (list.length === format.MAX_LIST || bytes + length > format.MIN_SLOT_SIZE) {
      yield list;
      list = [];
      bytes = 1;
    }
    list.push(found);
    bytes += length;
  }
  yield list;
}

class SourceFile implements Disposable {
  readonly #found: Found;
  readonly #entry: format.FileEntry;
  readonly #fd: number;

  constructor(found: Found, entry: format.FileEntry) {
    this.#found = found;
    this.#entry = entry;
    // A pipe that has taken the file's place must not block.
    this.#fd = files.naming("copy", found.path, () => files.open(found.path, fs.constants.O_NONBLOCK));
  }

  /** Reads until the file gives no more, whatever size it states. It throws if the file is not the one that was listed. */
  read(into: Uint8Array, position: number): number {
    const { size, mtime } = this.#entry;
    return files.naming("copy", this.#found.path, () => {
      const count = fs.readSync(this.#fd, into, 0, into.length, position);
      if (count > 0 && position + count <= size) return count;
      const now = fs.fstatSync(this.#fd);
      if (now.size === size && now.mtimeMs === mtime && now.ino === this.#found.inode) return count;
      throw new Error("it changed while it was being read");
    });
  }

  [Symbol.dispose](): void {
    fs.closeSync(this.#fd);
  }
}

export class Sender {
  readonly #ring: RingWriter;
  readonly #tally: Tally;
  /** The slot that is being filled with pieces of files. */
  #slot: Buffer = Buffer.alloc(0);
  #filled = 0;

  constructor(ring: RingWriter, tally: Tally) {
    this.#ring = ring;
    this.#tally = tally;
  }

  /** Resolves once the receiver has everything on its disk. `folders` are all that the sources are in or hold. */
  async send(sources: Sources, folders: files.Path[]): Promise<void> {
    const { marker } = await (await this.#post("start", { total: this.#tally.total })).result;
    const shared = folders.find((folder) => files.lstat(`${folder}/${marker}`));
    if (shared) {
      throw new Error(
        `Cannot copy ${files.show(shared)} into itself: the receiver's folder is inside the source`,
      );
    }
    // The next list goes ahead of the files of the last, so that its answer is there in time.
    let sendLast = async (): Promise<void> => {};
    for (const list of listsOf(sources)) {
      const { result } = await this.#post("list", list.map(({ entry }) => entry));
      await sendLast();
      sendLast = async () => await this.#sendFiles(list, (await result).has);
    }
    await sendLast();
    this.#tally.stricter = (await (await this.#post("finish", {})).result).stricter;
  }

  /** Resolves once the part is on its way. */
  async #post<K extends format.Kind>(
    kind: K,
    value: unknown,
  ): Promise<{ result: Promise<format.Result<K>> }> {
    this.#flush();
    const bytes = format.encodeJson(value);
    (await this.#ring.slot()).set(bytes);
    return { result: this.#ring.send(kind, bytes.length) };
  }

  #flush(): void {
    if (this.#filled > 0) this.#ring.send("data", this.#filled);
    this.#slot = this.#slot.subarray(0, 0);
    this.#filled = 0;
  }

  async #sendFiles(list: Found[], has: number[]): Promise<void> {
    if (has.length !== list.length) throw new Error("The receiver has answered another list");
    for (const [index, found] of list.entries()) {
      const { entry } = found;
      if (entry.type === "file" && has[index] !== format.HAS_ALL) {
        using file = new SourceFile(found, entry);
        await this.#sendFile(file, has[index] > 0 ? await this.#compare(file, has[index]) : 0);
        this.#tally.files++;
      } else this.#tally.countSettled(entry);
    }
  }

  /** The bytes at the start of the receiver's draft that are the file's. After one chunk that differs, none agrees. */
  async #compare(file: SourceFile, chunks: number): Promise<number> {
    const buffer = new Uint8Array(CHUNK_SIZE);
    let agreed = 0;
    let differs = false;
    let answered = Promise.resolve();
    for (let chunk = 0; chunk < chunks && !differs; chunk++) {
      const checksum = crc32(buffer.subarray(0, file.read(buffer, chunk * CHUNK_SIZE)));
      const { result } = await this.#post("compare", { checksum });
      answered = answered.then(() => result).then(({ agrees }) => {
        differs = !agrees;
        if (differs) return;
        agreed += CHUNK_SIZE;
        this.#tally.keptBytes += CHUNK_SIZE;
      });
      answered.catch(ignore);
    }
    await answered;
    return agreed;
  }

  async #sendFile(file: SourceFile, start: number): Promise<void> {
    for (let position = start;;) {
      if (this.#slot.length - this.#filled < PIECE_HEADER + LEAST_READ) {
        this.#flush();
        const { buffer, byteOffset, length } = await this.#ring.slot();
        this.#slot = Buffer.from(buffer, byteOffset, length);
      }
      const count = file.read(this.#slot.subarray(this.#filled + PIECE_HEADER), position);
      this.#slot.writeUInt32BE(count, this.#filled);
      this.#filled += PIECE_HEADER + count;
      if (count === 0) return;
      position += count;
      this.#tally.bytes += count;
    }
  }
}
