// rdma-core's example programs as peers.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { fixture } from "./environment.ts";
import { start, until } from "./process.ts";

function lingering() {
  return {
    LD_PRELOAD: [`${fixture("linger")}/liblinger.so`, process.env.LD_PRELOAD].filter(Boolean).join(":"),
  };
}

/** Starts a stock program with its output unbuffered. */
export function stock(line: string) {
  // mckey's sender would end before its sends have left, so it is held until `succeeded`.
  const openInput = line.startsWith("mckey -s");
  const env = openInput || line.startsWith("rping") ? lingering() : {};
  return start("stdbuf", ["-oL", ...line.split(" ")], { timeout: 60_000, openInput, env });
}

/** The output of a stock program that must end well. */
export async function succeeded(child): Promise<string> {
  child.process.stdin.end();
  const { code, signal, stdout, stderr } = await child.finished;
  assert.ok(code === 0, `It ended with ${signal ?? code}: ${stdout}${stderr}`);
  return stdout + stderr;
}

/** Repeats an attempt until the server listens, which the stock programs do not announce. */
export async function onceListening<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 0;; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (error.code !== "ECONNREFUSED" || tries === 300) throw error;
      await sleep(100);
    }
  }
}

/** A TCP port for programs that meet over one. Runs on the simulated card share this machine's. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Whether a TCP port has a listener. */
export function isListening(port: number): boolean {
  const entry = new RegExp(`:${port.toString(16).padStart(4, "0")} 0+:0000 0A`, "i");
  return ["tcp", "tcp6"].some((name) => entry.test(readFileSync(`/proc/net/${name}`, "utf8")));
}

/** Runs a program that meets its peer over TCP, as server and as client, and gives the client's output. */
export async function meet(line: string, [listens, dials] = ["-p", "-p"]): Promise<string> {
  const port = await freePort();
  await using server = stock(`${line} ${listens} ${port}`);
  await until(() => isListening(port), "the server");
  const text = await succeeded(stock(`${line} ${dials} ${port} 127.0.0.1`));
  await succeeded(server);
  return text;
}
