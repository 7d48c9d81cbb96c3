// What an agent can be told to do, on its main thread or in a Worker.

import assert from "node:assert/strict";
import { closeSync, openSync, readdirSync, readFileSync } from "node:fs";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { RdmaError } from "../../mod.ts";
import { address, collectGarbage } from "../support/environment.ts";
import { restarts } from "./calls.ts";
import { type Outcome, type Peer, type Ports, Traffic } from "./traffic.ts";
import { KINDS, onTcp } from "./transports.ts";

/** Sizes are in bytes. */
export interface Usage {
  heap: number;
  mapped: number;
  resident: number;
}

/** The cycles that run at once. */
const LANES = 6;

let traffic: Traffic;

/** Opens descriptors until there are no more. */
function hoard(held: number[]): number[] {
  try {
    for (;;) held.push(openSync("/dev/null", "r"));
  } catch (error) {
    assert.match(String(error), /too many open files|EMFILE/i);
    return held;
  }
}

function release(held: number[]): void {
  for (const fd of held) closeSync(fd);
}

/** Runs a flow of each kind to this process itself, and gives the first failure. */
async function talkToSelf(seed: number): Promise<Outcome["failure"]> {
  try {
    traffic = new Traffic(seed);
  } catch (error) {
    if (!(error instanceof RdmaError)) throw error;
    return { code: error.code, message: error.message };
  }
  // A runtime with no descriptor leaves a TCP client in the backlog, where each would wait out its time limit.
  for (const kind of KINDS) {
    if (!onTcp(kind)) await traffic.brief({ hostname: address, ports: traffic.ports }, kind, 1);
  }
  return (await traffic.close()).find(({ failure }) => failure)?.failure;
}

export const commands = {
  listen(seed: number): Ports {
    return (traffic = new Traffic(seed)).ports;
  },
  begin: (peer: Peer): Promise<void> => traffic.begin(peer),
  churn: (peer: Peer): void => traffic.churn(peer),
  restart: (): void => restarts.forEach((restart) => restart()),
  cut: (): Promise<void> => traffic.cut(),
  abandon: (): void => traffic.abandon(),
  finish: (hurry: boolean): Promise<void> => traffic.finish(hurry),
  close: (): Promise<Outcome[]> => traffic.close(),
  pending: (): string[] => traffic.pending(),

  /** Connects, sends a frame each way and closes, `count` times, taking the kinds in turn. */
  async cycle(peer: Peer, count: number): Promise<void> {
    let next = 0;
    await Promise.all(Array.from({ length: LANES }, async () => {
      while (next < count) {
        const { kind, failure } = await traffic.brief(peer, KINDS[next++ % KINDS.length], 0);
        assert(failure === undefined, `A ${kind} failed on a sound network: ${failure?.message}`);
      }
    }));
  },

  async collect(times: number, pause: number): Promise<void> {
    for (let i = 0; i < times; i++) {
      collectGarbage();
      await sleep(pause);
    }
  },

  /** Takes every descriptor that comes free but `spare`, and then those too until a flow has failed. */
  async exhaust(spare: number, duration: number): Promise<void> {
    const held: number[] = [];
    const failures = traffic.failures;
    for (let steps = 0; steps * 50 < duration || traffic.failures === failures; steps++) {
      release(hoard(held).splice(0, steps * 50 < duration ? spare : 0));
      await sleep(50);
    }
    release(held);
  },

  /** Makes the first use of the library with no descriptor to spare, then with one, and so on until it works. */
  async starve(seed: number): Promise<Outcome["failure"][]> {
    const held = hoard([]);
    const failures = [];
    for (let failure; (failure = await talkToSelf(seed)) !== undefined; release(held.splice(0, 1))) {
      assert(failures.push(failure) < 50, `The library has not recovered: ${failure.message}`);
    }
    release(held);
    return failures;
  },

  descriptors: (): number => readdirSync("/proc/self/fd").length,

  async usage(): Promise<Usage> {
    // Finalizers run between collections, and allocators return pages a little later.
    await commands.collect(4, 250);
    const status = readFileSync("/proc/self/status", "utf8");
    const field = (name: string): number => 1024 * Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1]);
    const heap = process.memoryUsage().heapUsed;
    return { heap, mapped: field("VmSize"), resident: field("RssAnon") };
  },
};

export interface Call {
  id: number;
  name: string;
  args: unknown[];
  /** Whether it is for the agent's Worker. */
  inWorker?: boolean;
}

export interface Answer {
  id: number;
  result: unknown;
}

export async function perform(table: object, { id, name, args }: Call): Promise<Answer> {
  return { id, result: await (table as Record<string, (...args: unknown[]) => unknown>)[name](...args) };
}
