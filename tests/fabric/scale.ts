// The manual's figure. The real command is rank 0, and this process answers it over TCP as all the other ranks.
// Usage: RUNTIME tests/fabric/scale.ts RANKS [OPTION...]

import { readFileSync } from "node:fs";
import { spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { ControlChannel } from "../../tools/common/control-channel.ts";
import { dial } from "../../tools/common/tcp.ts";
import { checkMessage, PROTOCOL } from "../../tools/fabric/format.ts";
import { scriptCommand, until } from "../support/process.ts";
import { freePort, isListening } from "../support/stock_peers.ts";
import { type Cluster, madeUpCard, madeUpRank } from "./made-up.ts";

const size = Number(process.argv[2]), port = await freePort();
const [lossy, slow, odd, a, b] = [0.1, 0.3, 0.5, 0.7, 0.9].map((share) => Math.floor(share * size));
const cluster: Cluster = {
  size,
  hello: (rank) => rank === odd && { cards: [madeUpCard(0, 1024)] },
  wire: (from, to) => ({
    loss: from === lossy ? 0.02 : Math.random() < 1e-4 ? 0.002 : 0,
    speed: (from === slow || to === slow ? 0.5 : 1) * (Math.random() < 1e-4 ? 0.4 : 1 - 0.05 * Math.random()),
    ...from === a && to === b && { loss: 0.05 },
  }),
};

const place = ["--rank", "0", "--size", String(size), "--first-host", `127.0.0.1:${port}`];
const [program, ...args] = scriptCommand("cli/main.ts", ["fabric", ...place, ...process.argv.slice(3)]);
const start = performance.now(), first = spawn(program, args, { stdio: "inherit" });
await until(() => isListening(port), "rank 0");
async function play(rank: number) {
  const { hello, answer } = madeUpRank(rank, cluster);
  const socket = await dial({ hostname: "127.0.0.1", port });
  const channel = new ControlChannel(socket, { protocol: PROTOCOL, timeout: 60_000, quiet: true });
  await channel.greet("client");
  channel.send(hello);
  for (let request; (request = await channel.receive(checkMessage));) channel.send(answer(request));
}
for (let rank = 1; rank < size; rank++) play(rank);

let peak = 0, ticks = 0;
const timer = setInterval(() => {
  const read = (name: string) => readFileSync(`/proc/${first.pid}/${name}`, "utf8");
  peak = Number(/VmHWM:\s*(\d+)/.exec(read("status"))?.[1] ?? peak);
  ticks = read("stat").split(" ").slice(13, 15).reduce((sum, field) => sum + Number(field), 0);
}, 50).unref();
await once(first, "exit");
clearInterval(timer);
const seconds = Math.round((performance.now() - start) / 1000);
console.error(`Planted: loss on ${lossy}, ${slow} slow, an odd MTU on ${odd}, and loss from ${a} to ${b}`);
console.error(
  `Rank 0 took ${seconds} s, ${ticks / 100} s of processor time and ${Math.round(peak / 1024)} MiB`,
);
