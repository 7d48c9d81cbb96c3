// State that all threads of a process share, although none has handed anything to another. Workers have nothing in
// common but the address space, so each finds the memory by its name in /proc/self/maps.
import { Errno, errno, systemError } from "../runtime/errno.ts";
import { Library } from "../runtime/library.ts";
import { cString, wrapMemory } from "../runtime/memory.ts";
import * as c from "./functions.ts";
import { pathExists, readSystemFile } from "./system.ts";

// Before glibc 2.34 these are not in libc itself.
const pthread = new Library(["libpthread.so.0", "libc.so.6"], "rdmakit needs a system with glibc");
const initAttributes = pthread.bind("pthread_mutexattr_init", ["pointer"], "i32");
const setRobust = pthread.bind("pthread_mutexattr_setrobust", ["pointer", "i32"], "i32");
const initMutex = pthread.bind("pthread_mutex_init", ["pointer", "pointer"], "i32");
const lock = pthread.bind("pthread_mutex_lock", ["pointer"], "i32");
const unlock = pthread.bind("pthread_mutex_unlock", ["pointer"], "i32");
const makeConsistent = pthread.bind("pthread_mutex_consistent", ["pointer"], "i32");

const LOCK_EX = 2;
const LOCK_UN = 8;
const MFD_CLOEXEC = 1;
const PTHREAD_MUTEX_ROBUST = 1;
const EOWNERDEAD = 130;
/**
 * The memory has the mutex, three words and two copies of the state. The words say which copy is current and how long
 * each is, so a thread that is stopped half way through an update leaves the last state whole.
 */
const WORDS_AT = 64;
const COPIES_AT = 128;
const COPY_SIZE = 32 * 2 ** 20;
const SIZE = COPIES_AT + 2 * COPY_SIZE;

function fail(operation: string): never {
  const causes = { ENOENT: "that needs /proc. Mount it" };
  throw systemError(errno(), { operation, action: "share state among threads", causes });
}

function check(result: number, operation: string): number {
  return result === -1 ? fail(operation) : result;
}

function createMemory(name: string): number {
  const fd = check(c.memfd_create(cString(name), MFD_CLOEXEC), "memfd_create");
  try {
    check(c.ftruncate(fd, SIZE), "ftruncate");
    const flags = c.MAP_PRIVATE | c.MAP_NORESERVE;
    const address = check(c.mmap(null, SIZE, c.PROT_READ | c.PROT_WRITE, flags, fd, 0), "mmap");
    const attributes = new ArrayBuffer(16);
    initAttributes(attributes);
    setRobust(attributes, PTHREAD_MUTEX_ROBUST);
    initMutex(address, attributes);
    return address;
  } finally {
    c.close(fd);
  }
}

function findMemory(name: string): number {
  // A lock on a file keeps two threads from both making it.
  const guard = check(c.open(cString("/proc/self/maps"), c.O_RDONLY | c.O_CLOEXEC), "open");
  try {
    while (c.flock(guard, LOCK_EX) !== 0) if (errno() !== Errno.EINTR) fail("flock");
    const maps = readSystemFile("/proc/self/maps") ?? fail("open");
    const line = maps.split("\n").find((each) => each.includes(`/memfd:${name} `));
    return line === undefined ? createMemory(name) : parseInt(line, 16);
  } finally {
    c.flock(guard, LOCK_UN);
    c.close(guard);
  }
}

/** A JSON value that is the same for every thread which gives this name. It lasts as long as the process. */
export class SharedState<T> {
  readonly #mutex: number;
  readonly #words: Uint32Array;
  readonly #copies: Uint8Array;
  readonly #initial: string;

  constructor(name: string, initial: T) {
    this.#mutex = findMemory(name);
    this.#words = new Uint32Array(wrapMemory(this.#mutex + WORDS_AT, 12));
    this.#copies = new Uint8Array(wrapMemory(this.#mutex + COPIES_AT, 2 * COPY_SIZE));
    this.#initial = JSON.stringify(initial);
  }

  /**
   * Runs `change` while no other thread does, and keeps what it does to the state unless it throws. `interrupted` says
   * that the last thread to come here was terminated on the way.
   */
  update<R>(change: (state: T, interrupted: boolean) => R): R {
    const interrupted = lock(this.#mutex) === EOWNERDEAD;
    try {
      if (interrupted) makeConsistent(this.#mutex);
      const words = this.#words;
      const current = words[0];
      const next = 1 - current;
      const text = new TextDecoder().decode(this.#copy(current).subarray(0, words[1 + current]));
      const state: T = JSON.parse(text || this.#initial);
      const result = change(state, interrupted);
      const json = JSON.stringify(state);
      const { read, written } = new TextEncoder().encodeInto(json, this.#copy(next));
      if (read < json.length) throw new RangeError(`The threads' shared state exceeds ${COPY_SIZE} bytes`);
      words[1 + next] = written;
      words[0] = next;
      return result;
    } finally {
      unlock(this.#mutex);
    }
  }

  #copy(index: number): Uint8Array {
    return this.#copies.subarray(index * COPY_SIZE, (index + 1) * COPY_SIZE);
  }
}

/** The kernel's number for this thread. */
export function threadId(): number {
  return parseInt(readSystemFile("/proc/thread-self/stat") ?? fail("open"));
}

/** Whether a thread of this process still runs. A Worker's thread ends with it, however it ends. */
export function isThreadAlive(id: number): boolean {
  return pathExists(`/proc/self/task/${id}`);
}
