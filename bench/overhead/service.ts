// The server of a workload, in this thread or in a process of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import process from "node:process";
import { cardAddress } from "./echoes.ts";
import { makeBodies } from "./loop.ts";
import { scriptCommand } from "./processes.ts";
import type { Shape } from "./shape.ts";
import { WORKLOADS } from "./workloads/mod.ts";
import type { Address } from "./workloads/workload.ts";

/** One side of a test. */
export interface Service {
  workload: string;
  network: "rdma" | "tcp";
  shape: Shape;
}

/** Listens in this thread. */
export async function serve({ workload, network, shape }: Service): Promise<Address[]> {
  const { pooled, [network]: program } = WORKLOADS[workload];
  const hostname = network === "rdma" && !shape.tcp ? cardAddress() : "127.0.0.1";
  const replies = makeBodies(shape.size);
  const addresses: Address[] = [];
  while (addresses.length < (pooled && !shape.atOnce ? shape.clients : 1)) {
    addresses.push({ hostname, port: await program.serve(hostname, (last) => replies[last], shape) });
  }
  return addresses;
}

/** A server's process, which is watched from outside so that measuring costs it nothing. */
export interface ServerProcess {
  addresses: Address[];
  /** The nanoseconds for which its threads have run. */
  cpuTime(): number;
  residentBytes(): number;
}

/** Starts a process that listens until this one ends. */
export async function startServer(service: Service): Promise<ServerProcess> {
  // The flags are those of child.ts's order, so that a profiler sees the server too.
  const [program, ...args] = scriptCommand("server", JSON.parse(process.argv[2]).flags);
  const child = spawn(program, [...args, JSON.stringify(service)], { stdio: ["pipe", "pipe", "inherit"] });
  // The server has said why, and the clients might wait for ever.
  child.on("exit", () => process.exit(1));
  const [line] = await once(createInterface(child.stdout), "line");
  const read = (name: string): string => readFileSync(`/proc/${child.pid}/${name}`, "utf8");
  const threads = new Map<string, number>();
  return {
    addresses: JSON.parse(line),
    cpuTime(): number {
      for (const id of readdirSync(`/proc/${child.pid}/task`)) {
        try {
          threads.set(id, parseInt(read(`task/${id}/schedstat`)));
        } catch {
          // The thread has just ended, and keeps its last reading.
        }
      }
      return threads.values().reduce((sum, time) => sum + time, 0);
    },
    residentBytes: () => 1024 * Number(/VmRSS:\s*(\d+)/.exec(read("status"))?.[1]),
  };
}
