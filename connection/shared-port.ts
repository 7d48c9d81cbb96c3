// reusePort. The kernel gives a port to one id, so the listeners of all threads share that id and its channel, and
// none owns them. Whichever thread wakes first fetches the requests and deals them out, and each listener moves its
// own to its thread's channel. The last to leave destroys the id.
import type { Address } from "../cm/address.ts";
import { CmChannel, createCmChannel } from "../cm/channel.ts";
import type { CmPeerParameters } from "../cm/event.ts";
import { CmId } from "../cm/id.ts";
import { Watch } from "../ffi/event-loop/watch.ts";
import { Bell } from "../ffi/libc/bell.ts";
import { isThreadAlive, SharedState, threadId } from "../ffi/libc/shared-state.ts";
import { RdmaError, toFailure } from "../util/error.ts";
import { isolate } from "../util/waiter.ts";
import type { ListenOptions } from "./listener.ts";
import { listeningAddress } from "./local-address.ts";
import { listenOnAll, observeAll, type Port, type PortListener } from "./port.ts";
import { holdShared, sharedChannel } from "./shared.ts";

/** A connection request that has been fetched, and is still on the port's channel. */
interface Request {
  id: number;
  privateData: number[];
  parameters: CmPeerParameters | undefined;
}

interface Member {
  thread: number;
  /** An eventfd that turns readable when it has connection requests to collect. */
  bell: number;
  backlog: number;
  requests: Request[];
}

/** One port, as all threads see it. The numbers are native handles and descriptors. */
interface Group {
  /** What else, beside the port, listeners must agree on. */
  key: string;
  addr: Address;
  channel: number;
  ids: number[];
  /** The next in turn comes first. */
  members: Member[];
  failure?: Pick<RdmaError, "message" | "code" | "operation">;
  /** A thread was terminated with an event that it may not have acknowledged, so destroying an id could block. */
  unsafe?: boolean;
}

/** How soon a thread that has dealt out requests looks whether their listener is still there to collect them. */
const RECHECK_MS = 250;

/** It ends in the version of the format, since two releases can be in one process. */
const STATE_NAME = "rdmakit-ports-1";

let groups: SharedState<Group[]> | undefined;
/** This thread's views, by their channel. */
const views = new Map<number, GroupView>();

function updateAll<R>(change: (all: Group[]) => R): R {
  return (groups ??= new SharedState<Group[]>(STATE_NAME, [])).update((all, interrupted) => {
    for (const group of all) group.unsafe ||= interrupted;
    return change(all);
  });
}

function borrowId(channel: CmChannel, handle: number, state: "listening" | "requested"): CmId {
  return new CmId(channel, handle, { portSpace: "tcp", state });
}

/** One thread's use of a group's channel and ids. Closing it leaves them as they are, unless it has them back. */
class GroupView extends CmChannel {
  readonly members = new Set<SharedPort>();
  readonly #ids: CmId[];
  /** Set while it fetches. */
  #group: Group | undefined;
  #recheck: ReturnType<typeof setTimeout> | undefined;

  constructor({ channel, ids }: Group) {
    super(channel);
    this.#ids = ids.map((id) => borrowId(this, id, "listening"));
    observeAll(this.#ids, {
      onRequest: ({ id, privateData, parameters }) =>
        this.#deal(this.#group as Group, { id: id.disown(), privateData: [...privateData], parameters }),
      onEnd: (error) => this.#onFailure(toFailure(error)),
    });
    views.set(channel, this);
  }

  groupIn(all: Group[]): Group {
    return all.find(({ channel }) => channel === this.handle) as Group;
  }

  override fetch(limit: number): void {
    updateAll((all) => {
      const group = this.#group = this.groupIn(all);
      this.dismiss(group);
      super.fetch(limit);
      this.#group = undefined;
      clearTimeout(this.#recheck);
      if (group.members.every(({ requests }) => requests.length === 0)) return;
      this.#recheck = setTimeout(() => this.fetch(0), RECHECK_MS).unref();
    });
  }

  /** Takes out the listeners whose thread has ended, and the one with this bell. The others get their requests. */
  dismiss(group: Group, bell?: number): void {
    const gone = group.members.filter((member) => member.bell === bell || !isThreadAlive(member.thread));
    group.members = group.members.filter((member) => !gone.includes(member));
    for (const member of gone) {
      new Bell(member.bell).close();
      for (const request of member.requests) this.#deal(group, request);
    }
  }

  /** Ends this thread's part, and with no listener left frees the port. */
  leave(all: Group[]): void {
    const group = this.groupIn(all);
    const last = group.members.length === 0 && !group.unsafe;
    views.delete(this.handle);
    clearTimeout(this.#recheck);
    if (last) all.splice(all.indexOf(group), 1);
    else for (const id of this.#ids) id.disown();
    if (last) this.close();
    else this.disown();
  }

  #deal(group: Group, request: Request): void {
    const index = group.members.findIndex(({ requests, backlog }) => requests.length < backlog);
    if (index < 0) return borrowId(this, request.id, "requested").close();
    const [member] = group.members.splice(index, 1);
    group.members.push(member);
    if (member.requests.push(request) === 1) new Bell(member.bell).ring();
  }

  #onFailure(error: RdmaError): void {
    // Outside a fetch it is this thread's own waiting that has failed.
    if (this.#group === undefined) return this.members.forEach((member) => member.listener.onEnd(error));
    this.#group.failure = { message: error.message, code: error.code, operation: error.operation };
    for (const { bell } of this.#group.members) new Bell(bell).ring();
  }
}

function createGroup(key: string, options: ListenOptions): Group {
  using channel = createCmChannel();
  const ids = listenOnAll(channel, options);
  const addr = ids[0].localAddr as Address;
  return { key, addr, ids: ids.map((id) => id.disown()), channel: channel.disown(), members: [] };
}

/** @internal Frees the ports whose listeners have all ended without closing. */
export function freeAbandonedPorts(): void {
  updateAll((all) => {
    for (const group of all.filter(({ members }) => !members.some(({ thread }) => isThreadAlive(thread)))) {
      const view = new GroupView(group);
      view.dismiss(group);
      view.leave(all);
    }
  });
}

function closeAllPorts(): void {
  for (const view of [...views.values()]) for (const member of [...view.members]) member.listener.onEnd();
}

/** @internal One listener's part in a port that it shares. */
export class SharedPort implements Port {
  readonly addr: Address;
  readonly fd: number;
  readonly listener: PortListener;
  readonly #view: GroupView;
  readonly #watch: Watch;
  /** Keeps a Worker's channel and card open between connections. */
  readonly #shared: Disposable;

  constructor(options: ListenOptions, listener: PortListener) {
    const { port, family, device, backlog = 1024, hostname = family === "ipv4" ? "0.0.0.0" : "::" } = options;
    const { hostname: host, scopeId } = listeningAddress(hostname, port, family);
    const key = JSON.stringify([host, scopeId, host === "::" ? family : undefined, device]);
    const thread = threadId();
    freeAbandonedPorts();
    using undo = new DisposableStack();
    this.#shared = undo.use(holdShared());
    this.fd = undo.use(Bell.create()).fd;
    this.#watch = undo.adopt(
      new Watch(this.fd, (error) => error === undefined ? this.#collect() : listener.onEnd(error)),
      (watch) => watch.close(),
    );
    [this.#view, this.addr] = updateAll((all) => {
      let group = all.find((each) =>
        each.key === key && each.addr.port === port && each.failure === undefined
      );
      if (group === undefined) all.push(group = createGroup(key, options));
      group.members.unshift({ thread, bell: this.fd, backlog, requests: [] });
      return [views.get(group.channel) ?? new GroupView(group), group.addr];
    });
    undo.move();
    this.listener = listener;
    this.#view.members.add(this);
    if (!process.listeners("exit").includes(closeAllPorts)) process.prependListener("exit", closeAllPorts);
  }

  setRef(referenced: boolean): void {
    this.#watch.setRef(referenced);
  }

  close(): void {
    const view = this.#view;
    if (!view.members.delete(this)) return;
    this.#watch.close();
    updateAll((all) => {
      view.dismiss(view.groupIn(all), this.fd);
      if (view.members.size === 0) view.leave(all);
    });
    this.#shared[Symbol.dispose]();
  }

  #collect(): void {
    new Bell(this.fd).silence();
    const { requests, failure } = updateAll((all) => {
      const { members, failure } = this.#view.groupIn(all);
      return { requests: members.find(({ bell }) => bell === this.fd)?.requests.splice(0) ?? [], failure };
    });
    for (const request of requests) isolate(() => this.#take(request));
    if (failure !== undefined) this.listener.onEnd(new RdmaError(failure.message, failure));
  }

  #take({ id: handle, privateData, parameters }: Request): void {
    const id = borrowId(this.#view, handle, "requested");
    try {
      id.migrate(sharedChannel());
    } catch {
      // Its card has gone.
      return id.close();
    }
    this.listener.onRequest({
      type: "CONNECT_REQUEST",
      id,
      status: 0,
      privateData: Uint8Array.from(privateData),
      parameters,
    });
  }
}
