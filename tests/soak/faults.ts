// The faults. Both hosts make the same one from the same seed, and one of them is its victim.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { deviceName, interfaceName, secondCard } from "../support/environment.ts";
import { barrier } from "../support/pair.ts";
import { output, until } from "../support/process.ts";
import { type Agent, HANG_MS } from "./agent.ts";
import type { Random } from "./random.ts";

export interface Stage {
  agent: Agent;
  victim: boolean;
  /** For how many milliseconds a fault that passes should last. */
  duration: number;
}

export interface Fault {
  detail?: string;
  /** What must become of the steady flows. */
  steady: "survive" | "cut" | "either";
  /** Whether brief flows may fail. Where they may not, no flow at all may. */
  harsh: boolean;
  /** What is done to the victim's agent, beside `inject`. */
  victim?: "killed" | "worker" | "starved";
  /** Whether the device has to be made anew afterwards. */
  spoilsDevice?: boolean;
  /** Injects it while the traffic runs, and undoes it. */
  inject(stage: Stage): Promise<void>;
}

const INTERFACES = secondCard === undefined ? [interfaceName] : [interfaceName, secondCard.interfaceName];

/** Longer than a transfer takes to give a rail up. */
const RAIL_OUTAGE_MS = 7000;

async function withNetem(rule: string, meanwhile: () => Promise<void>, names = INTERFACES): Promise<void> {
  for (const name of names) {
    await output("tc", ["qdisc", "add", "dev", name, "root", "netem", ...rule.split(" ")]);
  }
  try {
    await meanwhile();
  } finally {
    for (const name of names) await output("tc", ["qdisc", "del", "dev", name, "root"]);
  }
}

/** Netem shapes what leaves a host, so both hosts apply it. */
function netem(detail: string): Fault {
  return {
    detail,
    steady: "survive",
    harsh: true,
    inject: ({ duration }) => withNetem(detail, () => sleep(duration)),
  };
}

async function untilCut(agent: Agent): Promise<void> {
  await agent.call("cut");
  await barrier("cut", 2 * HANG_MS);
}

/** Makes the Soft-RoCE device anew. Nothing may have it open. */
export async function renewDevice(): Promise<void> {
  await output("rdma", ["link", "delete", deviceName!]);
  await output("rdma", ["link", "add", deviceName!, "type", "rxe", "netdev", interfaceName]);
  const lastGid = `/sys/class/infiniband/${deviceName}/ports/1/gids/2`;
  await until(() => /[1-9a-f]/.test(readFileSync(lastGid, "utf8")), "the device's addresses");
}

export const FAULTS = {
  "first-use": () => ({
    steady: "survive",
    harsh: false,
    victim: "starved",
    inject: () => Promise.resolve(),
  }),

  loss: (random) => netem(`loss ${random.between(1, 5)}%`),

  delay: (random) => netem(`delay ${random.between(5, 60)}ms`),

  reordering: (random) => netem(`delay ${random.between(2, 10)}ms reorder ${random.between(5, 30)}%`),

  // A break somewhere along the path. Resending bridges a short one, unless the machine draws it out.
  flap(random) {
    const pause = random.between(20, 600);
    return {
      detail: `${pause} ms`,
      steady: "either",
      harsh: true,
      inject: async ({ victim }) => void (victim && await withNetem("loss 100%", () => sleep(pause))),
    };
  },

  outage: () => ({
    steady: "cut",
    harsh: true,
    inject: ({ agent, victim }) => victim ? withNetem("loss 100%", () => untilCut(agent)) : untilCut(agent),
  }),

  // Only transfers use the second card, and they must carry on over the first.
  rail: () => ({
    steady: "survive",
    harsh: true,
    inject: async ({ victim, duration }) =>
      void (victim &&
        await withNetem("loss 100%", () => sleep(RAIL_OUTAGE_MS + duration), INTERFACES.slice(1))),
  }),

  stop: () => ({
    steady: "survive",
    harsh: false,
    async inject({ agent, victim, duration }) {
      if (!victim) return;
      agent.signal("SIGSTOP");
      await sleep(duration);
      agent.signal("SIGCONT");
    },
  }),

  collection(random) {
    const pause = random.between(1, 50);
    return {
      detail: `every ${pause} ms`,
      steady: "survive",
      harsh: false,
      inject: ({ agent, duration }) => agent.call("collect", Math.ceil(duration / 400), pause),
    };
  },

  descriptors(random) {
    const spare = random.between(0, 2);
    return {
      detail: `${spare} spare`,
      steady: "survive",
      harsh: true,
      inject: async ({ agent, victim, duration }) =>
        void (victim && await agent.call("exhaust", spare, duration)),
    };
  },

  // Only servers of calls restart, since only they promise to lose nothing by it.
  restart: () => ({
    steady: "survive",
    harsh: true,
    async inject({ agent, victim, duration }) {
      for (let i = 0; victim && i < 3; i++) {
        await agent.call("restart");
        await sleep(duration / 2);
      }
    },
  }),

  kill: () => ({
    steady: "cut",
    harsh: true,
    victim: "killed",
    inject: ({ agent, victim }) => victim ? agent.kill() : agent.call("cut"),
  }),

  // The Worker's queue pairs live on and answer probes, so only a signal can end the peer's waits.
  worker: () => ({
    steady: "cut",
    harsh: true,
    victim: "worker",
    async inject({ agent, victim, duration }) {
      if (victim) {
        agent.inWorker = false;
        await agent.call("terminateWorker");
        // The peer is still writing to the Worker's memory.
        await agent.call("collect", 2, duration / 4);
      }
      await barrier("terminated");
      if (!victim) await agent.call("abandon");
    },
  }),

  // On Linux 6.1 a Soft-RoCE device makes no more connections once its interface has been down during a handshake.
  link: () => ({
    steady: "cut",
    harsh: true,
    spoilsDevice: true,
    async inject({ agent, victim }) {
      // A wire drops what goes to a host that is down. QEMU keeps it, and the sender's kernel then waits for it.
      if (!victim) {
        return await withNetem("loss 100%", async () => {
          await barrier("wire dead");
          await untilCut(agent);
          await barrier("link up");
        });
      }
      await barrier("wire dead");
      await output("ip", ["link", "set", interfaceName, "down"]);
      try {
        await untilCut(agent);
      } finally {
        await output("ip", ["link", "set", interfaceName, "up"]);
      }
      await barrier("link up");
    },
  }),
} satisfies Record<string, (random: Random) => Fault>;

export type FaultName = keyof typeof FAULTS;
export const FAULT_NAMES = (Object.keys(FAULTS) as FaultName[]).filter((name) =>
  !["rail", "restart"].includes(name) || secondCard
);
