import { Bell } from "../ffi/libc/bell.ts";
import * as c from "../ffi/libc/functions.ts";
import { errno, systemError } from "../ffi/runtime/errno.ts";

function check(result: number, operation: string): number {
  if (result < 0) throw systemError(errno(), { operation, action: "make the capture's descriptor" });
  return result;
}

/**
 * @internal A descriptor that is readable when a source's is, or when told to be. A completion channel alone stays
 * quiet about packets that arrived before it was armed, such as those left by a packet limit.
 */
export class Selectable {
  readonly fd: number;
  readonly #bell: Bell;
  #raised = false;

  /** `source` is -1 if there is none. It starts out readable. */
  constructor(source: number) {
    using undo = new DisposableStack();
    this.#bell = undo.use(Bell.create());
    this.fd = undo.adopt(check(c.epoll_create1(c.O_CLOEXEC), "epoll_create1"), c.close);
    // An epoll_event starts with its mask. Nobody fetches these events, so they need no data.
    const event = Int32Array.of(c.EPOLLIN, 0, 0, 0);
    for (const fd of [this.#bell.fd, source]) {
      if (fd >= 0) check(c.epoll_ctl(this.fd, c.EPOLL_CTL_ADD, fd, event), "epoll_ctl");
    }
    undo.move();
    this.raise(true);
  }

  raise(raised: boolean): void {
    if (raised === this.#raised) return;
    this.#raised = raised;
    if (raised) this.#bell.ring();
    else this.#bell.silence();
  }

  close(): void {
    c.close(this.fd);
    this.#bell.close();
  }
}
