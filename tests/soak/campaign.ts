// Runs rounds in step with the other host, and judges them.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { hostIndex, peerAddress, requireLab } from "../support/environment.ts";
import { exchange } from "../support/pair.ts";
import { Agent, HANG_MS } from "./agent.ts";
import type { Usage } from "./commands.ts";
import { type Fault, type FaultName, FAULTS, renewDevice } from "./faults.ts";
import { Random } from "./random.ts";
import type { Outcome, Peer } from "./traffic.ts";
import { KINDS, onTcp } from "./transports.ts";

export interface Round {
  fault: FaultName;
  seed: number;
  /** The index of the host that is hit. */
  victim: number;
  /** For how many milliseconds a fault that passes lasts. */
  duration: number;
}

export interface Sample extends Usage {
  holdings: Record<string, number>;
}

/** The cycles of one call, which must be well within the time that counts as a hang. */
const CYCLES_AT_ONCE = 100;

/** Waits for the other host, which reports its own agent's hang sooner. */
export function meet<T>(name: string, value?: T): Promise<T> {
  return exchange<T>(name, value, 2 * HANG_MS);
}

function judge(fault: Fault, own: Outcome[], theirs: Outcome[] | null): void {
  for (const { kind, steady, failure } of own) {
    const mayFail = steady ? fault.steady !== "survive" : fault.harsh;
    assert(mayFail || !failure, `A ${steady ? "steady" : "brief"} ${kind} failed: ${failure?.message}`);
    const mustFail = steady && fault.steady === "cut" && (!onTcp(kind) || fault.victim === "killed");
    assert(!mustFail || failure, `A ${kind} that was cut reported no failure`);
  }
  if (theirs === null) return;
  const arrived = new Set(own.map(({ received }) => received));
  for (const { kind, delivered } of theirs) {
    assert(
      delivered === undefined || arrived.has(delivered),
      `A ${kind} lost bytes that it called delivered`,
    );
  }
}

function summarize(outcomes: Outcome[]): string {
  const megabytes = outcomes.reduce((sum, { bytes }) => sum + bytes, 0) / 1e6;
  const failures = Object.groupBy(outcomes.flatMap(({ failure }) => failure?.code ?? []), (code) => code);
  const counts = Object.entries(failures).map(([code, all]) => `, ${all?.length} ${code}`);
  return `${outcomes.length} flows, ${megabytes.toFixed(1)} MB${counts.join("")}`;
}

export class Campaign {
  #agent: Agent | undefined;

  constructor() {
    requireLab();
  }

  /** Runs traffic through one fault, and gives a line about it. */
  async round({ fault: name, seed, victim: victimIndex, duration }: Round): Promise<string> {
    const random = new Random(seed);
    const fault: Fault = FAULTS[name](random);
    const victim = victimIndex === hostIndex;
    const fate = victim ? fault.victim : undefined;
    const peerDies = !victim && this.#isFatal(fault);
    if (fate === "starved") await this.#starve(seed);
    const agent = this.#agent ??= new Agent();
    if (fate === "worker") {
      await agent.call("startWorker");
      agent.inWorker = true;
    }
    const peer = await this.#listen(agent, seed, name);
    await agent.call("begin", peer);
    await meet(`${name} begun`);
    await agent.call("churn", peer);
    await sleep(random.between(0, duration / 4));
    await fault.inject({ agent, victim, duration });
    await meet(`${name} over`);

    const alive = !(victim && this.#isFatal(fault));
    if (fate === "killed") this.#agent = undefined;
    if (alive) await agent.call("finish", fault.harsh);
    // The same listeners must serve again once the fault has passed.
    if (alive && !peerDies && !fault.spoilsDevice) await agent.call("cycle", peer, KINDS.length);
    await meet(`${name} finished`);
    const outcomes = alive ? await agent.call("close") : null;
    const theirs = await meet(`${name} closed`, outcomes);
    if (outcomes !== null) {
      judge(fault, outcomes, theirs);
      const holdings = await agent.holdings();
      assert.deepEqual(holdings, agent.baseline ??= holdings, "The round left descriptors or kernel objects");
    } else agent.baseline = undefined;
    if (fault.spoilsDevice) {
      await this.retire();
      await renewDevice();
    }
    const title = `${name}${fault.detail === undefined ? "" : ` (${fault.detail})`}`;
    return `${title}: ${outcomes === null ? "this end was ended" : summarize(outcomes)}`;
  }

  /** Runs connect-and-close cycles, half of them dialled by each host, and measures the agent after them. */
  async cycles(count: number, seed: number): Promise<Sample> {
    const agent = this.#agent ??= new Agent({ steadyMemory: true });
    for (let left = count / 2; left > 0; left -= CYCLES_AT_ONCE) {
      const peer = await this.#listen(agent, seed + left, "cycles");
      await agent.call("cycle", peer, Math.min(left, CYCLES_AT_ONCE));
      await meet("cycles finished");
      const outcomes = await agent.call("close");
      assert.deepEqual(outcomes.filter(({ failure }) => failure), []);
      assert.equal(outcomes.length, 2 * Math.min(left, CYCLES_AT_ONCE));
      // V8 and malloc keep what the most garbage so far has needed, so a long run must pile up no more than a short one.
      await agent.call("collect", 2, 50);
    }
    return { ...await agent.call("usage"), holdings: await agent.holdings() };
  }

  /** Has the agent exit, which it must do cleanly. The next round gets a new one. */
  async retire(): Promise<void> {
    await this.#agent?.retire();
    this.#agent = undefined;
  }

  /** Gets rid of an agent that has failed. */
  async reset(): Promise<void> {
    await this.#agent?.kill();
    this.#agent = undefined;
  }

  #isFatal({ victim }: Fault): boolean {
    return victim === "killed" || victim === "worker";
  }

  async #listen(agent: Agent, seed: number, name: string): Promise<Peer> {
    const ports = await agent.call("listen", 2 * seed + hostIndex);
    return { hostname: peerAddress, ports: await meet(`${name} ports`, ports) };
  }

  async #starve(seed: number): Promise<void> {
    await this.retire();
    const failures = await (this.#agent = new Agent()).call("starve", seed);
    assert(failures.length > 0, "The library needed no descriptor");
  }
}
