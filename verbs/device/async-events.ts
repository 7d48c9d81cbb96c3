import { Watch } from "../../ffi/event-loop/watch.ts";
import { setNonBlocking } from "../../ffi/libc/system.ts";
import * as c from "../../ffi/mod.ts";
import { Errno, errno } from "../../ffi/runtime/errno.ts";
import { isReadable } from "../../ffi/verbs/data-path.ts";
import { onAbort } from "../../util/abort.ts";
import { checkSignal } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import { Inbox } from "../../util/inbox.ts";
import type { Resource } from "../resource.ts";

/** The kinds of `enum ibv_event_type`, without their `IBV_EVENT_` prefix. */
export type DeviceEventType =
  | "CQ_ERR"
  | "QP_FATAL"
  | "QP_REQ_ERR"
  | "QP_ACCESS_ERR"
  | "COMM_EST"
  | "SQ_DRAINED"
  | "PATH_MIG"
  | "PATH_MIG_ERR"
  | "DEVICE_FATAL"
  | "PORT_ACTIVE"
  | "PORT_ERR"
  | "LID_CHANGE"
  | "PKEY_CHANGE"
  | "SM_CHANGE"
  | "SRQ_ERR"
  | "SRQ_LIMIT_REACHED"
  | "QP_LAST_WQE_REACHED"
  | "CLIENT_REREGISTER"
  | "GID_CHANGE"
  | "WQ_FATAL"
  | "UNKNOWN";

/** Something that happened on a device apart from a completion. It is already acknowledged. */
export interface DeviceEvent {
  /** What happened. */
  readonly type: DeviceEventType;
  /** The port, for an event of a port. */
  readonly port?: number;
  /** The queue pair, completion queue or shared receive queue, for an event of one of those. */
  readonly resource?: Resource;
}

/** @internal A resource that hears of its own events, and of the device's death. */
export interface Notifiable extends Resource {
  onEvent(type: DeviceEventType): void;
}

// deno-fmt-ignore
const TYPES: DeviceEventType[] = [
  "CQ_ERR", "QP_FATAL", "QP_REQ_ERR", "QP_ACCESS_ERR", "COMM_EST", "SQ_DRAINED", "PATH_MIG", "PATH_MIG_ERR",
  "DEVICE_FATAL", "PORT_ACTIVE", "PORT_ERR", "LID_CHANGE", "PKEY_CHANGE", "SM_CHANGE", "SRQ_ERR", "SRQ_LIMIT_REACHED",
  "QP_LAST_WQE_REACHED", "CLIENT_REREGISTER", "GID_CHANGE", "WQ_FATAL",
];

/** How many events an iterator that is not being read keeps. */
const BACKLOG = 4096;

/** @internal Fetches and acknowledges a context's asynchronous events, and passes them on. */
export class AsyncEvents {
  readonly targets: Map<number, Notifiable> = new Map();
  /** Each is called when any port goes down. */
  readonly onPortDown: Set<() => void> = new Set();
  /** Counts the changes to its GID tables that have been fetched. */
  gidChanges = 0;
  /** Set once the device is gone. */
  failure: RdmaError | undefined;
  readonly #context: number;
  readonly #name: string;
  /** -1 if it has none, and once the device has closed or failed. */
  #fd: number;
  /** Each iterator's events, and what takes its listener off its signal. */
  readonly #inboxes = new Map<Inbox<DeviceEvent>, () => void>();
  #watch: Watch | undefined;

  constructor(context: number, name: string) {
    this.#context = context;
    this.#name = name;
    this.#fd = c.ibv_context.at(context).async_fd;
    if (this.#fd >= 0) setNonBlocking(this.#fd);
  }

  /** From now on events arrive by themselves, without keeping the process alive. */
  listen(): void {
    if (this.#fd < 0) return;
    this.#watch ??= new Watch(this.#fd, (error) => error === undefined ? this.check() : this.#endAll(error));
  }

  /** Handles the events that are waiting. It allocates nothing if there are none. */
  check(): void {
    while (this.#fd >= 0 && isReadable(this.#fd) && this.#fetch());
  }

  subscribe(signal: AbortSignal | undefined): AsyncIterableIterator<DeviceEvent> {
    checkSignal(signal);
    this.listen();
    const review = (): void => this.#watch?.setRef([...this.#inboxes.keys()].some((inbox) => inbox.waiting));
    const inbox = new Inbox<DeviceEvent>(review);
    const leave = (): void => {
      this.#inboxes.get(inbox)?.();
      this.#inboxes.delete(inbox);
      inbox.end(signal?.reason);
      review();
    };
    if (this.failure === undefined) this.#inboxes.set(inbox, onAbort(signal, leave));
    else inbox.end();
    return inbox.iterate(signal, leave);
  }

  close(): void {
    this.#fd = -1;
    this.#watch?.close();
    this.#endAll();
  }

  #endAll(error?: RdmaError): void {
    for (const [inbox, unlisten] of this.#inboxes) {
      unlisten();
      inbox.end(error);
    }
    this.#inboxes.clear();
    this.#watch?.setRef(false);
  }

  #fetch(): boolean {
    const raw = new c.ibv_async_event();
    if (c.ibv_get_async_event(this.#context, raw) !== 0) {
      if (errno() !== Errno.EAGAIN && errno() !== Errno.EINTR) this.declareDead();
      return false;
    }
    const type = TYPES[raw.event_type] ?? "UNKNOWN";
    const { qp: address, port_num: port } = raw.element;
    // Destroying an object blocks for as long as one of its events is unacknowledged.
    c.ibv_ack_async_event(raw);
    if (type === "PORT_ERR") this.onPortDown.forEach((listener) => listener());
    if (type === "GID_CHANGE") this.gidChanges++;
    if (type === "DEVICE_FATAL") this.declareDead();
    else if (/^PORT_|_CHANGE$|^CLIENT_/.test(type)) this.#publish({ type, port });
    else {
      const resource = this.targets.get(address);
      this.#publish({ type, resource });
      resource?.onEvent(type);
    }
    return true;
  }

  #publish(event: DeviceEvent): void {
    for (const inbox of this.#inboxes.keys()) if (inbox.size < BACKLOG) inbox.push(event);
  }

  /** Fails all that waits on the device. */
  declareDead(): void {
    if (this.failure !== undefined) return;
    this.failure = new RdmaError(
      `${this.#name} has failed or was removed. Close it and open a working device`,
      {
        code: "ENODEV",
        operation: "ibv_get_async_event",
      },
    );
    this.#publish({ type: "DEVICE_FATAL" });
    this.close();
    for (const target of [...this.targets.values()]) if (target.isOpen) target.onEvent("DEVICE_FATAL");
  }
}
