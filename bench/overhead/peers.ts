// Other programs that do a test's work, whose times are shown beside ours where they are installed.
import { setTimeout as sleep } from "node:timers/promises";
import { findProgram, lastLine } from "../../tools/common/programs.ts";
import { freePort } from "../../tools/common/tcp.ts";
import { beside, type Launcher } from "./processes.ts";
import type { Shape } from "./shape.ts";

/** Measures once, and gives the nanoseconds of a request, or undefined if it is not installed. */
export type Peer = (launcher: Launcher, turns: number) => Promise<number | undefined>;

/** Debian installs pyverbs for its own Python, which need not be the first on the PATH. */
const PYTHONS = ["python3", "/usr/bin/python3"];

export async function pyverbs(launcher: Launcher): Promise<number | undefined> {
  for (const python of PYTHONS) {
    const found = await launcher.run([python, "-c", "import pyverbs.qp"]).then(() => true, () => false);
    if (found) return Number(await launcher.run([python, beside("./single.py"), "mlx5_0"]));
  }
}

/** A stock benchmark of two processes. */
interface Tool {
  program: string;
  /** The command lines of its server and its client. */
  commands(size: number, count: number, port: number): (string | number)[][];
  /** The place of the microseconds among the words of its last line. */
  column: number;
}

function ucx(...test: string[]): Tool {
  const start = ["env", "UCX_TLS=rc_verbs,ud_verbs", "ucx_perftest", "-p"];
  return {
    program: "ucx_perftest",
    commands: (size, count, port) => [
      [...start, port],
      [...start, port, "127.0.0.1", "-f", "-t", ...test, "-s", size, "-n", count, "-w", Math.ceil(count / 4)],
    ],
    column: 1,
  };
}

const LIBFABRIC: Tool = {
  program: "fi_pingpong",
  commands(size, count, port) {
    const start = ["fi_pingpong", "-e", "msg", "-p", "verbs", "-S", size, "-I", count];
    return [[...start, "-B", port], [...start, "-P", port, "127.0.0.1"]];
  },
  column: 6,
};

/** Nothing tells when a tool's server listens, so its client tries so often. */
const ATTEMPTS = 50;

/** The nanoseconds in which the tool moves a message one way. */
async function timeTool(launcher: Launcher, tool: Tool, size: number, turns: number): Promise<number> {
  const count = turns * Math.min(250, Math.ceil(2 ** 26 / size));
  const [server, client] = tool.commands(size, count, await freePort()).map((words) => words.map(String));
  const done = new AbortController();
  const serving = launcher.run(server, done.signal).catch(() => {});
  try {
    for (let attempt = 1;; attempt++) {
      await sleep(100);
      const output = await launcher.run(client).catch((error: Error) => {
        if (attempt === ATTEMPTS || !/refused/i.test(error.message)) throw error;
      });
      if (output === undefined) continue;
      const time = 1000 * Number(lastLine(output).split(/\s+/)[tool.column]);
      if (time > 0) return time;
      throw new Error(`${tool.program} printed no figure`);
    }
  } finally {
    done.abort();
    await serving;
  }
}

/** Messages of these sizes, one after the other. */
function moving(tool: Tool, sizes: number[]): Peer {
  return async (launcher, turns) => {
    if (findProgram(tool.program) === undefined) return undefined;
    const times = new Map<number, number>();
    for (const size of new Set(sizes)) times.set(size, await timeTool(launcher, tool, size, turns));
    return sizes.reduce((sum, size) => sum + times.get(size)!, 0);
  };
}

/** The peers of a workload that has one client, in a process of its own. */
export function peersOf(workload: string, { size, upload }: Shape): Record<string, Peer> {
  const peers: Record<string, Peer> = {};
  // Most of C's time between two processes is the simulation's own, which ours has in it too.
  if (size === 64 && upload === 64 && workload !== "transfer") {
    peers["C echo"] = async (launcher) => Number(await launcher.run([launcher.echoProgram, "mlx5_0"]));
  }
  if (workload === "transfer") peers["UCX get"] = moving(ucx("ucp_get", "-O", "1"), [size]);
  if (workload.startsWith("rpc")) peers["UCX messages"] = moving(ucx("ucp_am_lat"), [upload, size]);
  if (/^(rpc|transfer)/.test(workload)) peers["libfabric msg"] = moving(LIBFABRIC, [upload, size]);
  return peers;
}
