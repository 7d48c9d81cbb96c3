// Real ranks on the simulated card, which meet over loopback.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { follow } from "../../tools/fabric/follow.ts";
import { lead } from "../../tools/fabric/lead.ts";
import { Station } from "../../tools/fabric/station.ts";
import { findSuspects } from "../../tools/fabric/suspects.ts";
import { runCli, startCli, until } from "../support/process.ts";
import { freePort, isListening } from "../support/stock_peers.ts";
import { accused } from "./guests.ts";
import { madeUpRank } from "./made-up.ts";

/** A job whose ranks run in this process, or as commands. */
async function job(size: number, timeout = 30_000) {
  const port = await freePort(), { signal } = new AbortController();
  const common = { size, port, timeout, signal, count: 50, duration: 5, onProgress() {} };
  return {
    port,
    lead: (options = {}) => lead({ ...common, rank: 0, bind: "127.0.0.1", ...options }),
    follow: (rank: number, options = {}) => follow({ ...common, rank, firstHost: "127.0.0.1", ...options }),
    start: (rank: number, ...args: string[]) =>
      startCli(["fabric", "--port", String(port), ...args], {
        env: { RANK: String(rank), WORLD_SIZE: String(size), MASTER_ADDR: "127.0.0.1" },
      }),
    /** Sends text to rank 0, and gives all that it says until it closes. */
    async say(text: string): Promise<string> {
      await until(() => isListening(port), "rank 0");
      const socket = connect(port, "127.0.0.1").on("error", () => {});
      let said = "";
      socket.on("data", (piece) => said += piece).write(text);
      await new Promise((resolve) => socket.on("close", resolve));
      return said;
    },
  };
}

const helloOf = (rank, size, version = 2) =>
  [{ protocol: "rdmakit fabric", version, challenge: "0".repeat(32) }, madeUpRank(rank, { size }).hello]
    .map((message) => `${JSON.stringify(message)}\n`).join("");

test("the command measures every link, and a rank without RDMA reports its doctor's findings", async () => {
  const ranks = await job(4), file = join(mkdtempSync(join(tmpdir(), "fabric-")), "map.svg");
  await using first = ranks.start(0, "--json", "--duration", "20ms", "--plot", file), second = ranks.start(1);
  await Promise.all([ranks.follow(2), ranks.follow(3, { device: "mlx5_9" })]);
  const { code, stdout, stderr } = await first.finished, report = JSON.parse(stdout);
  // On one machine, a process can really be slower than the others.
  assert.deepEqual([code, accused(report).filter((each) => !each.includes("slow"))], [1, ["3 broken host"]]);
  assert.equal(report.ranks[3].findings[0].id, "no-such-device");
  assert.deepEqual(report.links.map(({ from, to }) => `${from}${to}`).sort(), [
    "01",
    "02",
    "10",
    "12",
    "20",
    "21",
  ]);
  for (const { sent, lost, latency, bandwidth, attempts } of report.links) {
    assert.deepEqual([sent, lost, latency > 0, bandwidth > 0], [1000 * attempts, 0, true, true]);
  }
  assert.match(stderr, /round 3 of 3/);
  assert.match(readFileSync(file, "utf8"), /^<svg [^]*has no working RDMA[^]*<\/svg>\n$/);
  const other = await second.finished;
  assert.deepEqual([other.code, other.stdout, other.stderr], [0, "", ""]);
});

test("ranks that never come, fall silent or answer wrongly are named, and strangers are turned away", async () => {
  const ranks = await job(5, 1000), leading = ranks.lead(), following = ranks.follow(1, { timeout: 30_000 });
  const said = await Promise.all([
    helloOf(2, 5),
    `${helloOf(3, 5)}{"type":"connected"}\n`,
    helloOf(0, 5),
    helloOf(4, 9),
    helloOf(4, 5, 3),
    "GET / HTTP/1.1\r\n",
    "",
  ].map(ranks.say));
  [/both claim to be rank 0/, /its own --port/, /speaks version 3, and not version 2/, /does not speak/]
    .forEach((refusal, i) => assert.match(said[2 + i], refusal));
  const survey = await leading, suspects = findSuspects(survey).filter(({ kind }) => kind !== "slow");
  await following;
  assert.deepEqual(accused({ suspects }), ["2 died host", "3 died host", "4 missing host"]);
  assert.match(suspects[0].reason + suspects[1].reason, /silent for 1 s.*out of turn/);
  assert.equal(survey.rails[0].links.length, 2);
});

test("with a secret, only the ranks that know it take part", async () => {
  const ranks = await job(2), leading = ranks.lead({ secret: "right" });
  for (const secret of ["wrong", undefined]) {
    await assert.rejects(ranks.follow(1, { secret }), { code: "EACCES" });
  }
  const file = join(mkdtempSync(join(tmpdir(), "fabric-")), "secret");
  writeFileSync(file, "right\r\n");
  await using second = ranks.start(1, "--secret-file", file);
  assert.equal((await leading).rails[0].links.length, 2);
  assert.equal((await second.finished).code, 0);
});

test("a rank that is killed in the middle is the only suspect", async () => {
  const ranks = await job(3);
  await using victim = ranks.start(2);
  const onProgress = (message) => message.includes("round 2") && setTimeout(() => victim.kill("SIGKILL"), 5);
  const [survey] = await Promise.all([ranks.lead({ onProgress }), ranks.follow(1)]);
  assert.deepEqual(accused({ suspects: findSuspects(survey).filter(({ kind }) => kind !== "slow") }), [
    "2 died host",
  ]);
});

test("a rank gives up on a rank 0 that never comes, falls silent or dies, but waits for one that is waiting", async () => {
  const [absent, silent, dead, waiting] = [
    await job(2, 1000),
    await job(2, 1000),
    await job(2),
    await job(3, 1000),
  ];
  const servers = [
    createServer((socket) => socket.resume()),
    createServer((socket) => socket.resume().end()),
  ];
  await Promise.all(
    [silent, dead].map(({ port }, i) => once(servers[i].listen(port, "127.0.0.1"), "listening")),
  );
  await Promise.all([
    assert.rejects(
      absent.follow(1),
      /did not find rank 0 in 1 s. Cannot reach 127.0.0.1 port \d+: ECONNREFUSED.*--first-host/,
    ),
    assert.rejects(silent.follow(1), /rank 0 at 127.0.0.1 was silent for 1 s/),
    assert.rejects(dead.follow(1), /rank 0 at 127.0.0.1 closed the connection/),
    assert.rejects(silent.lead(), /in use. Choose another with --port/),
    waiting.lead({ timeout: 1900 }),
    waiting.follow(1),
  ]).finally(() => servers.forEach((server) => server.close()));
});

test("rank 0 reports what it has when the launcher ends the job", async () => {
  const ranks = await job(2);
  await using first = ranks.start(0, "--duration", "10s");
  await using second = ranks.start(1);
  await first.waitFor("round 1");
  first.kill("SIGTERM");
  const { code, stdout } = await first.finished;
  assert.equal(code, 143);
  assert.match(stdout, /No suspects so far, but the check was interrupted/);
  assert.match((await second.finished).stderr, /^rdmakit: Rank 1 .*Rank 0 was stopped\n$/);
});

test("a station counts the datagrams that arrive and no others, and keeps nothing of a pair", async () => {
  const options = { rank: 0, size: 2, timeout: 30_000, signal: new AbortController().signal };
  using a = await Station.open(options), b = await Station.open(options);
  async function measure(change) {
    const open = { type: "open", card: 0, listen: false, count: 21, duration: 1 } as const;
    const [ours, theirs] = [(await a.answer(open)).address, (await b.answer(open)).address];
    change(theirs);
    await a.answer({ type: "connect", address: theirs });
    await b.answer({ type: "connect", address: ours });
    const { sent, error } = await a.answer({ type: "measure" });
    const { small, full } = await b.answer({ type: "close" });
    await a.answer({ type: "close" });
    return [sent, small, full, error !== null];
  }
  assert.deepEqual(await measure(() => {}), [21, 21, 21, false]);
  const descriptors = readdirSync("/proc/self/fd").length;
  assert.deepEqual(await measure(({ queuePairs }) => queuePairs.queueKey ^= 1), [21, 0, 0, false]);
  assert.deepEqual(await measure(({ region }) => region.rkey ^= 1), [21, 21, 21, true]);
  assert.ok(readdirSync("/proc/self/fd").length <= descriptors);
  assert.match((await a.answer({ type: "measure" })).error, /before "open"/);
});

test("a plot that could not be saved is refused before the wait", async () => {
  const { code, stderr } = await runCli([
    "fabric",
    "--rank",
    "0",
    "--size",
    "2",
    "--plot",
    "/nowhere/map.svg",
  ]);
  assert.equal(code, 2);
  assert.match(stderr, /Cannot write \/nowhere\/map.svg/);
});
