// The clients of a workload, which use its server in the way that a shape describes.
import { Buffer } from "node:buffer";
import { availableParallelism } from "node:os";
import process from "node:process";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { median } from "../statistics.ts";
import { baselines } from "./c.ts";
import { BODIES, type Figures, type Loop, makeBodies, wrongBytes } from "./loop.ts";
import { serve, type ServerProcess, type Service, startServer } from "./service.ts";
import { WORKLOADS } from "./workloads/mod.ts";
import type { Client } from "./workloads/workload.ts";

/** A run takes about this long, so that collections and yields are in it. */
const RUN_MS = 10;

/** A run with gaps or a load takes this long, which is many of the scheduler's slices. */
const LONG_RUN_MS = 100;

/** Spaced requests come too slowly to get their code compiled, so this much time without gaps goes first. */
const WARM_UP_MS = 500;

const keepCoresBusy = baselines.bind("keep_cores_busy", ["i32"], "void");

const neverNotified = new Int32Array(new SharedArrayBuffer(4));

/** Lets the event loop finish its work, and then sleeps more exactly than a timer can. */
async function pause(milliseconds: number): Promise<void> {
  const until = performance.now() + milliseconds;
  await setImmediate();
  Atomics.wait(neverNotified, 0, 0, until - performance.now());
}

/** Makes one request after another. Each has another reply, of whose pieces it checks both ends. */
export class Caller {
  /** Whether it checks every byte. */
  thorough = false;
  readonly #requests: Uint8Array[];
  readonly #replies: Uint8Array[];
  #number = 0;
  #received = 0;

  constructor(requests: Uint8Array[], replies: Uint8Array[], first: number) {
    this.#requests = requests;
    this.#replies = replies;
    this.#number = first % BODIES;
    this.#received = replies[0].length;
  }

  call(client: Client): Promise<unknown> {
    this.checkLength();
    this.#number = (this.#number + 1) % BODIES;
    this.#received = 0;
    return client.request(this.#requests[this.#number], this.#take);
  }

  checkLength(): void {
    if (this.#received !== this.#replies[0].length) throw wrongBytes();
  }

  readonly #take = (piece: Uint8Array): boolean => {
    const expected = this.#replies[this.#number];
    const start = this.#received;
    const end = start + piece.length;
    if (piece[0] !== expected[start] || piece[piece.length - 1] !== expected[end - 1]) throw wrongBytes();
    if (this.thorough && Buffer.compare(piece, expected.subarray(start, end)) !== 0) throw wrongBytes();
    this.#received = end;
    return end === expected.length;
  };
}

/** Connects one client after another, so that no listener's backlog overflows. */
async function connectAll(count: number, connect: (index: number) => Client | Promise<Client>) {
  const clients: Client[] = [];
  while (clients.length < count) clients.push(await connect(clients.length));
  return clients;
}

function reconnecting(connect: () => Client | Promise<Client>): Client {
  return {
    async request(body, take): Promise<void> {
      const client = await connect();
      await client.request(body, take);
      await client.close();
    },
    close() {},
  };
}

/** Starts one side of a test. */
export async function traffic(service: Service): Promise<Loop> {
  const { workload, network, shape } = service;
  // A server's process inherits it.
  if (shape.tcp) process.env.RDMAKIT_TRANSPORT = "tcp";
  const server = shape.oneThread ? undefined : await startServer(service);
  const addresses = server?.addresses ?? await serve(service);
  const requests = makeBodies(shape.upload);
  const replies = makeBodies(shape.size);
  const callers = Array.from({ length: shape.atOnce ? shape.clients : 1 }, (_, i) => {
    return new Caller(requests, replies, i);
  });
  const connect = (index: number): Client | Promise<Client> =>
    WORKLOADS[workload][network].connect(addresses[index % addresses.length], shape);
  let clients: Client[] = [];

  /** Every client makes that many requests. */
  async function inTurn(rounds: number): Promise<void> {
    for (let i = 0; i < rounds * clients.length; i++) await callers[0].call(clients[i % clients.length]);
  }

  function atOnce(rounds: number): Promise<unknown> {
    return Promise.all(callers.map(async (caller, i) => {
      for (let round = 0; round < rounds; round++) await caller.call(clients[i]);
    }));
  }

  const exchange = shape.atOnce ? atOnce : inTurn;
  const leastRounds = shape.atOnce ? 4 : 1;
  let rounds = leastRounds;

  /** A short run does not count, since the quickest of many would be a matter of luck. */
  async function timeRun(): Promise<Figures> {
    const wanted = shape.loaded ? LONG_RUN_MS : RUN_MS;
    while (true) {
      const start = performance.now();
      await exchange(rounds);
      const elapsed = performance.now() - start;
      const value = elapsed * 1e6 / rounds / clients.length;
      rounds = Math.max(leastRounds, Math.ceil(rounds * Math.min(4, wanted / elapsed)));
      if (elapsed >= wanted / 2) return { value };
    }
  }

  let spaced = 0;

  async function timeSpaced(): Promise<Figures> {
    const latencies: number[] = [];
    const before = server?.cpuTime() ?? 0;
    while (latencies.length < LONG_RUN_MS / Math.max(1, shape.gap)) {
      const start = performance.now();
      await callers[0].call(clients[spaced++ % clients.length]);
      latencies.push((performance.now() - start) * 1e6);
      await pause(shape.gap);
    }
    return { value: median(latencies), serverCpu: server && (server.cpuTime() - before) / latencies.length };
  }

  /** What the server grows by, once its code has been loaded and compiled for a first client. */
  async function weigh({ residentBytes }: ServerProcess): Promise<Figures> {
    const first = await connect(0);
    for (let i = 0; i < 2000; i++) await callers[0].call(first);
    const before = residentBytes();
    clients = await connectAll(shape.clients, connect);
    await exchange(1);
    await sleep(LONG_RUN_MS);
    // A collection can give back more than the connections take.
    return { value: Math.max(1, (residentBytes() - before) / shape.clients / 1024) };
  }

  async function verify(): Promise<void> {
    callers[0].thorough = true;
    await callers[0].call(clients[0]);
    callers[0].thorough = false;
    for (const caller of callers) caller.checkLength();
  }

  if (shape.memory) return { measure: () => weigh(server as ServerProcess), verify };
  clients = await connectAll(shape.clients, shape.connect ? (i) => reconnecting(() => connect(i)) : connect);
  const until = performance.now() + (shape.gap > 0 || shape.loaded ? WARM_UP_MS : 0);
  do await exchange(1); while (performance.now() < until);
  return {
    measure(): Promise<Figures> {
      if (shape.loaded) keepCoresBusy(availableParallelism());
      return shape.gap > 0 ? timeSpaced() : timeRun();
    },
    verify,
  };
}
