// Calls level 1 in random order, with good arguments and bad. Each call must return or throw one of the three
// documented kinds of error. Addresses only ever name queue pairs of this process.

import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import * as rdma from "../../verbs/mod.ts";
import { collectGarbage } from "./environment.ts";

// deno-lint-ignore no-explicit-any
type Anything = any;

const NUMBERS = [
  NaN,
  -1,
  -0,
  0.5,
  1.5,
  Infinity,
  0,
  2 ** 31,
  2 ** 32,
  2 ** 32 + 1,
  2 ** 53,
  -(2 ** 31),
  1e300,
];
const OTHERS = [undefined, null, "1", "", 1n, true, {}, [], () => {}, Symbol("x"), new Uint8Array(3)];
const STATES = ["reset", "init", "rtr", "rts", "sqd", "error"];

export interface FuzzOptions {
  seed: number;
  steps: number;
  /** The devices to open. */
  devices: (string | undefined)[];
  /** Runs between steps with a source of random numbers, to disturb the device. */
  disturb?(random: () => number): void;
}

/** How often each call went through. */
export type Tally = Record<string, number>;

class World {
  readonly objects: Anything[] = [];
  /** Everything that is closed only by hand. */
  readonly roots: Disposable[] = [];
  /** Freeing a transferred buffer while it is registered is the one thing that the rules forbid. */
  readonly transferred: ArrayBuffer[] = [];
  readonly waits: Promise<unknown>[] = [];
  readonly failures: unknown[] = [];
  /** The queue of each prepared request. */
  readonly owners = new WeakMap<object, Anything>();
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x9e37_79b1) | 1;
  }

  random = (): number => {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  };

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  one<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.random() * choices.length)];
  }

  /** Usually `good`. */
  spoil(good: unknown): Anything {
    return this.chance(0.95) ? good : this.one(this.one([NUMBERS, NUMBERS, OTHERS, this.objects]));
  }

  number(...good: number[]): Anything {
    return this.spoil(this.one(good));
  }

  maybe(value: unknown, probability = 0.25): Anything {
    return this.chance(probability) ? value : undefined;
  }

  /** Usually an open object that fits, and otherwise any of that type. */
  pick(type: Anything, fits: (object: Anything) => boolean = () => true): Anything {
    const all = this.objects.filter((object) => object instanceof type);
    const good = all.filter((object) => (this.owners.get(object) ?? object).isOpen !== false && fits(object));
    return this.one(good.length > 0 && this.chance(0.93) ? good : all);
  }

  /** The same, as an argument. */
  give(type: Anything, fits?: (object: Anything) => boolean): Anything {
    return this.spoil(this.pick(type, fits));
  }

  keep<T>(object: T): T {
    this.objects.push(object);
    return object;
  }

  watch(promise: Promise<unknown>): void {
    this.waits.push(promise.catch((error) => isDocumented(error) || this.failures.push(error)));
  }
}

function isDocumented(error: unknown): boolean {
  return error instanceof rdma.RdmaError || error instanceof TypeError || error instanceof RangeError ||
    (error as Error)?.name === "AbortError";
}

function actionsOf(w: World, { devices }: FuzzOptions, tally: Tally): Record<string, () => unknown> {
  const { Device, ProtectionDomain: Pd, CompletionQueue: Cq, QueuePair: Qp, MemoryRegion: Region } = rdma;
  const { SharedReceiveQueue: Srq, SendRequest, SendList, ReceiveRequest, ReceiveList } = rdma;
  const of = (pd: unknown) => (object: Anything) => object.pd === pd;
  const small = () => w.number(0, 0, 8, 8, 16, 40, 64, 1000, 4096, 4097);
  const access = () => {
    const remote = w.chance(0.8);
    const flag = (probability: number) => w.maybe(true, probability);
    const rare = { windows: flag(0.5), onDemand: flag(0.05), relaxedOrdering: flag(0.1) };
    return w.spoil({
      remoteRead: remote,
      remoteWrite: remote,
      remoteAtomic: remote,
      localWrite: w.chance(0.95),
      ...rare,
    });
  };
  const segment = (pd: unknown) => ({
    region: w.give(Region, of(pd)),
    offset: w.maybe(small()),
    length: w.maybe(small(), 0.8),
  });
  const local = (pd: unknown) => w.chance(0.1) ? [segment(pd), segment(pd)] : w.spoil(segment(pd));
  const to = (pd: unknown) => ({
    address: w.give(rdma.AddressHandle, of(pd)),
    qpNumber: w.spoil(w.pick(Qp, isUd)?.qpNumber),
  });
  const isUd = (qp: Anything) => qp.type === "ud";
  const peers = new WeakMap<object, Anything>();
  const keys: number[] = [];
  const prepared = (owner: Anything, request: object) => w.owners.set(w.keep(request), owner);
  const sender = () => w.pick(Qp, (qp) => peers.has(qp) || isUd(qp) || qp.type === "raw");
  const receiver = () => w.chance(0.2) ? w.pick(Srq) : w.pick(Qp, (qp) => qp.srq === undefined);
  const index = () => w.number(0, 0, 1, 3);

  function sendOptions(qp: Anything): Anything {
    const opcodes = ["send", "send", "write", "write", "read", "fetchAdd", "compareSwap", "invalidate"];
    const opcode = qp.type === "rc" || w.chance(0.1) ? w.one(opcodes) : "send";
    const common = {
      opcode: w.spoil(opcode),
      id: w.number(0, 7, 2 ** 40),
      signalled: w.chance(0.8),
      fence: w.chance(0.1),
    };
    if (opcode === "invalidate") return { ...common, invalidate: w.spoil(w.one(keys)) };
    const remote = opcode === "send" ? undefined : w.spoil(w.pick(Region, of(peers.get(qp)?.pd))?.remote);
    if (opcode !== "send" && opcode !== "write") {
      return { ...common, remote, local: { ...segment(qp.pd), length: w.number(8) } };
    }
    const extras = {
      inline: w.chance(0.2),
      solicited: w.chance(0.2),
      immediate: w.maybe(w.number(1, 2 ** 32 - 1)),
    };
    const rare = { invalidate: w.maybe(w.one(keys), 0.03), to: w.maybe(to(qp.pd), isUd(qp) ? 0.9 : 0.02) };
    return { ...common, ...extras, ...rare, remote, local: w.maybe(local(qp.pd), 0.9) };
  }

  function createQueuePair(pd: Anything, type: string): Anything {
    const cq = () => w.give(Cq, (cq) => cq.device === pd.device);
    const depth = () => w.number(4, 16, 16, 64);
    const rare = {
      receiveCq: w.maybe(cq()),
      srq: w.maybe(w.give(Srq, of(pd)), 0.1),
      inlineSize: w.maybe(small()),
    };
    const sizes = {
      sendDepth: depth(),
      receiveDepth: depth(),
      sendSegments: w.number(2),
      receiveSegments: 2,
    };
    return w.keep(
      pd.createQueuePair({
        type: w.spoil(type),
        cq: cq(),
        ...sizes,
        ...rare,
        readDepth: w.maybe(index(), 0.1),
      }),
    );
  }

  function connect(qp: Anything, peer: Anything): void {
    const fields = { psn: w.spoil(peer.endpoint.psn), mtu: w.spoil(peer.endpoint.mtu) };
    qp.connect(w.spoil({ ...peer.endpoint, ...fields }), {
      ackTimeout: 8,
      rnrRetryCount: w.number(1, 7),
      retryCount: 1,
    });
    peers.set(qp, peer);
  }

  function post(single: Anything, list: Anything, method: string): void {
    const request = w.pick(w.chance(0.6) ? single : list);
    const owner = w.chance(0.95) ? w.owners.get(request) : w.pick(Qp);
    owner[method](w.spoil(request), w.maybe(index()));
  }

  function patch(): void {
    const request = w.pick(w.one([SendRequest, SendList, ReceiveRequest, ReceiveList]));
    const at = "count" in request ? [index()] : [];
    const word = () => w.spoil(w.one([1n, -1n, 2n ** 64n]));
    w.one([
      () => request.setLocal(...at, small(), small()),
      () => request.setLocal(...at, small(), small()),
      () => request.setSegment(...at, index(), small(), small()),
      () => request.setRemote(...at, small()),
      () => at.length > 0 ? request.setId(...at, small()) : request.id = small(),
      () => request.setSignalled(...at, w.spoil(true)),
      () => request.setImmediate(...at, small()),
      () => request.setAdd(...at, word()),
      () => request.setCompareSwap(...at, word(), word()),
      () => request.setDestination(...at, w.spoil(to(w.owners.get(request).pd))),
    ])();
  }

  function poll(): void {
    const cq = w.pick(Cq);
    const count = cq.poll(w.maybe(index()));
    // deno-fmt-ignore
    const readers = ["id", "status", "check", "length", "opcode", "immediate", "invalidatedKey", "qpNumber",
      "sourceQpNumber", "sourceLid", "hasRoutingHeader", "timestamp"];
    for (let i = 0; i < count; i++) if (cq.status(i) === 0) tally[`completed ${cq.opcode(i)}`] = 1;
    if (count > 0 || w.chance(0.1)) cq[w.one(readers)](index());
  }

  function source(): unknown {
    return w.one([
      () => w.give(rdma.Memory),
      () => w.keep(new ArrayBuffer(8192)),
      () => w.pick(ArrayBuffer),
      () => w.pick(Uint8Array),
      () => new Uint8Array(new SharedArrayBuffer(9000), 8),
      () => new ArrayBuffer(8, { maxByteLength: 16 }),
    ])();
  }

  return {
    openDevice: () => w.roots.push(w.keep(rdma.openDevice(w.spoil(w.one(devices)) ?? devices[0]))),
    allocateMemory: () => w.roots.push(w.keep(rdma.allocateMemory(w.one([8192, 8192, NaN, 0, 2 ** 52])))),
    createProtectionDomain: () => w.keep(w.pick(Device).createProtectionDomain()),
    createCompletionQueue() {
      const options = {
        depth: w.number(2, 64, 256),
        batch: w.number(1, 2, 32),
        timestamps: w.maybe("device", 0.1),
      };
      w.keep(w.pick(Device).createCompletionQueue(w.spoil(options)));
    },
    allocate: () => w.keep(w.pick(Pd).allocate(w.one([8192, 8192, 8192, 100, 0.5, -1, 2 ** 53]), access())),
    register: () => w.keep(w.pick(Pd).register(source(), access())),
    createSharedReceiveQueue: () =>
      w.keep(w.pick(Pd).createSharedReceiveQueue({ depth: w.number(16), segments: w.number(1, 2) })),
    createReceivePool: () =>
      w.keep(w.pick(Pd).createReceivePool({ count: w.one([4, 0, NaN]), size: w.one([0, 64, -1]) })),
    createQueuePair: () => createQueuePair(w.pick(Pd), w.one(["rc", "uc", "ud", "ud", "raw"])),
    connectPair() {
      const type = w.one(["rc", "rc", "rc", "uc"]);
      const pd = w.pick(Pd);
      const a = createQueuePair(pd, type);
      const b = createQueuePair(w.pick(Pd, ({ device }) => device.name === pd.device.name), type);
      connect(a, b);
      connect(b, a);
    },
    connect: () => connect(w.pick(Qp), w.pick(Qp)),
    modify() {
      const extra = w.maybe(
        w.one([{ minRnrTimer: small() }, { sendPsn: small() }, { access: access() }, {
          notifyDrained: true,
        }]),
      );
      w.pick(Qp).modify(w.spoil({ state: w.spoil(w.one(STATES)), ...extra }));
    },
    query: () =>
      w.one([
        () => w.pick(Qp).query(),
        () => w.pick(Srq).limit,
        () => w.pick(Device).gid({ gidIndex: index() }),
      ])(),
    createAddressHandle: () =>
      w.keep(w.pick(Pd).createAddressHandle({ ...w.pick(Qp).endpoint, tos: w.number(0) })),
    createAddressHandleFromCompletion() {
      const cq = w.pick(Cq);
      const pd = w.pick(Pd, ({ device }) => device === cq.device);
      w.keep(
        pd.createAddressHandleFromCompletion({
          cq,
          index: index(),
          header: w.spoil(w.pick(Region, of(pd)).bytes),
        }),
      );
    },
    attachMulticast: () =>
      w.keep(w.pick(Qp, isUd).attachMulticast({ gid: w.spoil("239.1.2.3"), lid: w.number(0xc001) })),
    createFlow: () =>
      w.keep(
        w.pick(Qp, (qp) => qp.type === "raw").createFlow({ udp: { source: small() }, priority: index() }),
      ),
    createMemoryWindow: () => w.keep(w.pick(Pd).createMemoryWindow({ type: w.number(1, 2) })),
    bindWindow() {
      const window = w.pick(rdma.MemoryWindow);
      const qp = w.pick(Qp, (qp) => qp.pd === window.pd && peers.has(qp));
      const { rkey } = qp.bindWindow(w.spoil(window), { ...segment(qp.pd), ...access() });
      // On Linux 6.1, Soft-RoCE panics the kernel when a window that is not bound is invalidated.
      keys.push(qp.pd.device.hardware.software ? 0 : rkey);
    },
    prepareSend() {
      const qp = sender();
      const options = sendOptions(qp);
      prepared(
        qp,
        w.chance(0.6) ? qp.prepareSend(options) : qp.prepareSendList({ ...options, count: w.number(4) }),
      );
    },
    prepareReceive() {
      const queue = receiver();
      const options = {
        local: w.maybe({ ...segment(queue.pd), length: undefined }, 0.9),
        count: w.number(4),
      };
      prepared(queue, w.chance(0.6) ? queue.prepareReceive(options) : queue.prepareReceiveList(options));
    },
    postSend: () => post(SendRequest, SendList, "postSend"),
    postReceive: () => post(ReceiveRequest, ReceiveList, "postReceive"),
    patch,
    poll,
    wait() {
      const controller = w.keep(new AbortController());
      w.watch(w.pick(Cq).wait({ signal: w.spoil(controller.signal), solicited: w.chance(0.2) }));
    },
    events: () =>
      w.watch(w.pick(Device).events({ signal: w.maybe(w.keep(new AbortController()).signal) }).next()),
    abort: () => w.pick(AbortController).abort(),
    arm: () => w.one([() => w.pick(Cq).arm(), () => w.pick(Srq).armLimit(index())])(),
    resize: () => w.pick(Cq).resize(w.number(1, 128)),
    view: () => w.keep(w.pick(w.one([Region, rdma.Memory])).view(small(), small())),
    prefetch: () => w.pick(Region).prefetch(small(), small()),
    touch: () => w.pick(Uint8Array).fill(w.random() * 256),
    transfer() {
      const buffer = w.chance(0.5) ? w.pick(ArrayBuffer) : w.pick(Region).buffer;
      w.transferred.push(w.keep(new Uint8Array(buffer.transfer())).buffer);
    },
    close() {
      const object = w.one(w.objects.filter((object) => "isOpen" in object));
      // Closing what everything hangs from too often would leave little to call.
      if (!(object instanceof Device || object instanceof Pd) || w.chance(0.3)) object.close();
    },
    forget: () => w.objects.splice(Math.floor(w.random() * w.objects.length), 1),
  };
}

const SET_UP = [
  "openDevice",
  "createProtectionDomain",
  "createCompletionQueue",
  "allocate",
  "allocate",
  "connectPair",
];
const WEIGHTS: Tally = {
  prepareSend: 6,
  prepareReceive: 4,
  postSend: 12,
  postReceive: 8,
  patch: 8,
  poll: 8,
  allocate: 3,
  connectPair: 3,
  close: 3,
  bindWindow: 2,
};

/** Runs one seed, closes what it opened, and adds the calls that went through to `tally`. */
export async function fuzz(options: FuzzOptions, tally: Tally = {}): Promise<Tally> {
  const world = new World(options.seed);
  const actions = actionsOf(world, options, tally);
  const names = Object.keys(actions).flatMap((name) => Array<string>(WEIGHTS[name] ?? 1).fill(name));
  // Few devices and domains, so that objects which belong together meet.
  const isRare = (name: string) => name === "openDevice" || name === "createProtectionDomain";
  try {
    for (let step = 0; step < options.steps; step++) {
      const name = step < 2 * SET_UP.length ? SET_UP[step % SET_UP.length] : world.one(names);
      if (step >= 2 * SET_UP.length && isRare(name) && world.chance(0.7)) continue;
      try {
        actions[name]();
        tally[name] = (tally[name] ?? 0) + 1;
      } catch (error) {
        // Only what level 0 made can keep a resource from closing.
        const failed = name === "close" && error instanceof rdma.RdmaError;
        if (failed || !isDocumented(error)) {
          throw new Error(`Seed ${options.seed}, step ${step}: ${name}`, { cause: error });
        }
      }
      options.disturb?.(world.random);
      if (world.chance(0.05)) await nextTurn();
      if (world.chance(0.002)) collectGarbage();
    }
  } finally {
    while (world.roots.length > 0) {
      world.roots.splice(Math.floor(world.random() * world.roots.length), 1)[0][Symbol.dispose]();
    }
  }
  await Promise.all(world.waits);
  assert.deepEqual(world.failures, [], `seed ${options.seed}`);
  for (const buffer of world.transferred) if (!buffer.detached) new Uint8Array(buffer).fill(1);
  return tally;
}
