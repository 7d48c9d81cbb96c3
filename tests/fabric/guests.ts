// Runs the command on the hosts of a lab, several times in one boot.

import assert from "node:assert/strict";
import type { LabOptions } from "../../lab/mod.ts";
import type { Runtime } from "../support/environment.ts";
import { runOnHosts } from "../support/lab.ts";
import { output, scriptCommand } from "../support/process.ts";

/** The command line of `rdmakit fabric`, for a shell. */
export function fabricCommand(runtime: Runtime): string {
  return scriptCommand("cli/main.ts", ["fabric"], { runtime }).map((word) => `'${word}'`).join(" ");
}

/** One run. `before` and `after` are shell commands for the host with the number `host`. */
export interface Scene {
  host?: number;
  before?: string;
  after?: string;
  args?: string;
}

/** Gives rank 0's report of each scene, with its exit code as `code`. Even hosts run Bun, and odd ones Deno. */
export async function play(scenes: Record<string, Scene>, options: LabOptions) {
  const [onEven, onOdd] = [fabricCommand("bun"), fabricCommand("deno")];
  const common = "--rank $RDMAKIT_LAB_HOST --size $RDMAKIT_LAB_HOSTS --first-host host0 --json --count 300";
  const steps = Object.values(scenes).map(({ host = 0, before = ":", after = ":", args = "" }, index) => `
    if [ $RDMAKIT_LAB_HOST = ${host} ]; then ${before}; fi
    fabric ${common} --port ${7000 + index} ${args} && echo "exit 0" || failed $?
    if [ $RDMAKIT_LAB_HOST = ${host} ]; then ${after}; fi`);
  // Only rank 0 may fail. Another ends the lab, whose error has what every host said.
  const script = `set -e
    failed() { echo "exit $1"; [ $RDMAKIT_LAB_HOST = 0 ]; }
    fabric() { if [ $((RDMAKIT_LAB_HOST % 2)) = 0 ]; then ${onEven} "$@"; else ${onOdd} "$@"; fi; }
    ${steps.join("")}`;
  // Guests then find the source transpiled.
  await output("sh", ["-c", `${onOdd} --help`]);
  const [first, ...others] = await runOnHosts(script, options);
  for (const said of others) assert.equal(said, "exit 0\n".repeat(steps.length));
  const reports = [...first.matchAll(/([^]*?)^exit (\d+)$/gm)]
    .map(([, json, code]) => ({ ...JSON.parse(json), code: Number(code) }));
  return Object.fromEntries(Object.keys(scenes).map((name, i) => [name, reports[i]]));
}

/** A scene in which one host's interface has `tc netem` with these settings. */
export function netem(host: number, settings: string, link = "eth0"): Scene {
  const before = `tc qdisc add dev ${link} root netem ${settings}`;
  return { host, before, after: `tc qdisc del dev ${link} root` };
}

/** As {@link netem}, for only the RoCE packets that `match`. */
export function someRoce(host: number, match: string, settings: string): Scene {
  const before = `tc qdisc add dev eth0 root handle 1: prio bands 4
    tc qdisc add dev eth0 parent 1:4 netem ${settings}
    tc filter add dev eth0 parent 1: protocol ip u32 match ip protocol 17 0xff match ${match} flowid 1:4`;
  return { host, before, after: "tc qdisc del dev eth0 root" };
}

/** The suspects of a report, each as its rank, kind and scope, and its peer if it has one. */
export function accused({ suspects }): string[] {
  return suspects.map(({ rank, kind, scope, peer }) => [rank, kind, scope, peer ?? []].flat().join(" "));
}

/** Holds the suspects and the exit code of each scene against those expected. */
export function assertAccused(reports, expected: Record<string, string[]>): void {
  const names = Object.keys(reports), said = names.map((name) => [name, accused(reports[name])]);
  const details = names.map((name) => JSON.stringify([name, reports[name].suspects, reports[name].links]));
  assert.deepEqual(Object.fromEntries(said), expected, details.join("\n"));
  for (const name of names) assert.equal(reports[name].code, expected[name].length > 0 ? 1 : 0, name);
}
