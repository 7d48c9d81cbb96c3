// Descriptors on the event loop. All of a thread's descriptors share one epoll set, and one background poll() on that
// set runs while it has any. Every RDMA call, and so every errno, stays on the JavaScript thread.
import { abortable } from "../../util/abort.ts";
import { RdmaError, toFailure } from "../../util/error.ts";
import { isolate } from "../../util/waiter.ts";
import * as c from "../libc/functions.ts";
import { runtime } from "../runtime/current.ts";
import { errno, systemError } from "../runtime/errno.ts";
import { wrapMemory } from "../runtime/memory.ts";
import { HOST } from "../runtime/host.ts";

// struct epoll_event is packed on x86-64 only. Both are in 32-bit words.
const EVENT_WORDS = HOST.arch === "x64" ? 3 : 4;
const DATA_WORD = EVENT_WORDS - 2;
const BATCH = 64;

const watches = new Map<number, Watch>();
const events = new Int32Array(new ArrayBuffer(BATCH * EVENT_WORDS * 4));
const change = new Int32Array(new ArrayBuffer(EVENT_WORDS * 4));
const counter = new BigUint64Array(new ArrayBuffer(8));
/** Native and never freed: the background call outlives a terminated Worker, and the kernel then still writes here. */
let pollfd = 0;
let epoll = -1;
let waker = -1;
let references = 0;
let polling = false;
let reviewing = false;

function check(result: number, operation: string): number {
  if (result < 0) throw systemError(errno(), { operation, action: "watch a descriptor" });
  return result;
}

function control(operation: number, fd: number, flags: number): number {
  change[0] = flags;
  change[DATA_WORD] = fd;
  return c.epoll_ctl(epoll, operation, fd, change);
}

function createSet(): void {
  if (epoll < 0) epoll = check(c.epoll_create1(c.O_CLOEXEC), "epoll_create1");
  if (waker >= 0) return;
  waker = check(c.eventfd(0, c.O_CLOEXEC | c.O_NONBLOCK), "eventfd");
  check(control(c.EPOLL_CTL_ADD, waker, c.EPOLLIN), "epoll_ctl");
  pollfd ||= c.calloc(1, 8);
  new Int32Array(wrapMemory(pollfd, 8)).set([epoll, c.POLLIN]);
}

function dispatch(): void {
  const count = c.epoll_wait(epoll, events, BATCH, 0);
  for (let i = 0; i < count; i++) {
    const fd = events[i * EVENT_WORDS + DATA_WORD];
    if (fd === waker) c.read(waker, counter, 8);
    else isolate(() => watches.get(fd)?.notify());
  }
}

/** Once the last watch has gone, so that a Worker which has finished leaves nothing open. */
function closeSet(): void {
  for (const fd of [epoll, waker]) if (fd >= 0) c.close(fd);
  epoll = -1;
  waker = -1;
}

async function pollWhileWatched(): Promise<void> {
  polling = true;
  try {
    while (watches.size > 0) {
      const ready = runtime().pollInBackground(pollfd);
      runtime().refBackgroundPoll(references > 0);
      await ready;
      dispatch();
      // Starting the next call takes longer than delivering what has woken this one.
      await new Promise((resolve) => process.nextTick(resolve));
    }
  } catch (cause) {
    const message = `Cannot wait for events: ${toFailure(cause).message}`;
    const error = new RdmaError(message, { code: "EIO", operation: "poll", cause });
    for (const watch of [...watches.values()]) watch.notify(error);
  }
  polling = false;
  if (watches.size === 0) closeSet();
}

/** Runs a microtask after the last change, so that a reference which is dropped and taken again costs nothing. */
function review(): void {
  reviewing = false;
  if (!polling) return void pollWhileWatched();
  runtime().refBackgroundPoll(references > 0 || watches.size === 0);
  if (watches.size > 0) return;
  counter[0] = 1n;
  c.write(waker, counter, 8);
}

function scheduleReview(): void {
  if (!reviewing) Promise.resolve().then(review);
  reviewing = true;
}

/** Calls a listener whenever a descriptor is readable. The listener must read it dry or close the watch. */
export class Watch {
  readonly #fd: number;
  readonly #listener: (error?: RdmaError) => void;
  #referenced = false;
  #closed = false;

  /** The listener gets an error if waiting itself fails. Close the watch before the descriptor. */
  constructor(fd: number, listener: (error?: RdmaError) => void) {
    createSet();
    if (watches.has(fd)) throw new TypeError(`Descriptor ${fd} already has a waiter`);
    check(control(c.EPOLL_CTL_ADD, fd, c.EPOLLIN), "epoll_ctl");
    this.#fd = fd;
    this.#listener = listener;
    watches.set(fd, this);
    scheduleReview();
  }

  /** Says whether it keeps the process alive, which at first it does not. It is served as promptly either way. */
  setRef(referenced: boolean): void {
    if (referenced === this.#referenced || this.#closed) return;
    this.#referenced = referenced;
    references += referenced ? 1 : -1;
    scheduleReview();
  }

  /** Runs the listener. */
  notify(error?: RdmaError): void {
    if (error === undefined || this.#referenced) this.#listener(error);
  }

  close(): void {
    if (this.#closed) return;
    this.setRef(false);
    this.#closed = true;
    control(c.EPOLL_CTL_DEL, this.#fd, 0);
    watches.delete(this.#fd);
    scheduleReview();
  }
}

/**
 * Resolves once `fd` is readable, without reading it. A descriptor can have one waiter at a time.
 *
 * @example
 * ```ts
 * import { ibv_comp_channel, readable } from "rdmakit/ffi";
 *
 * // Resolves once `ibv_get_cq_event` would not block.
 * function completionEvent(channel: number): Promise<void> {
 *   return readable(ibv_comp_channel.at(channel).fd);
 * }
 * ```
 */
export function readable(fd: number, options: { signal?: AbortSignal } = {}): Promise<void> {
  return abortable(options.signal, (resolve, reject) => {
    const watch = new Watch(fd, (error) => {
      watch.close();
      if (error === undefined) resolve();
      else reject(error);
    });
    watch.setRef(true);
    return () => watch.close();
  });
}
