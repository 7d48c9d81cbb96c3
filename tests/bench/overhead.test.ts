import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { makeBodies, verifier } from "../../bench/overhead/loop.ts";
import { OVERHEAD_TESTS, runOverhead } from "../../bench/overhead/mod.ts";
import { Caller } from "../../bench/overhead/traffic.ts";
import { WORKLOADS } from "../../bench/overhead/workloads/mod.ts";
import { findProgram } from "../../tools/common/programs.ts";
import { runtime, whole } from "../support/environment.ts";
import { scratchFolder } from "../support/package.ts";
import { runCli } from "../support/process.ts";

async function overhead(args: string) {
  const { code, stdout, stderr } = await runCli(`bench --overhead --runs 1 --json ${args}`.split(" "));
  assert.equal(code, 0, stderr);
  const report = JSON.parse(stdout);
  for (const { test, unit, value, baseline, ratio, added } of report.results) {
    assert.ok(value > 0 && baseline > 0, test);
    assert.deepEqual([unit, ratio, added], ["ns", value / baseline, value - baseline], test);
  }
  return { ...report, tests: report.results.map(({ test }) => test) };
}

test("--overhead reports on the null device", async () => {
  const { version, device, emulated, tests } = await overhead(
    "--test empty-poll,capture-batched --two-providers",
  );
  assert.deepEqual([version, device, emulated, tests], [1, "null", false, ["empty-poll", "capture-batched"]]);
});

test("--overhead on the simulated card says where it ran, and has pyverbs beside single", async () => {
  const file = join(scratchFolder(), "ratios.svg");
  const { device, emulated, simulated, tests, results } = await overhead(
    `--provider mlx5 --test single --plot ${file}`,
  );
  assert.match(
    readFileSync(file, "utf8"),
    new RegExp(`Simulated card[^]*>single<[^]*>${results[0].ratio.toFixed(2)}<`),
  );
  assert.deepEqual([device, emulated, simulated, tests], ["mlx5_0", true, true, ["single"]]);
  assert.ok(results[0].pyverbs > 0, "single has no figure of pyverbs");
});

// A loop throws if it finds wrong bytes.
test("both sides of every other row, and of every parameter, run on the simulated card", async () => {
  const shaped = {
    net: "net:clients=3:at-once:upload=70k:size=200k",
    rpc: "rpc:gap=200us:one-thread",
    fetch: "fetch:clients=2:upload=1k",
    http: "http:connect:loaded",
  };
  const tests = OVERHEAD_TESTS.mlx5.filter((name) => name !== "single")
    .map((name) => shaped[name] ?? (name in WORKLOADS ? `${name}:one-thread` : name))
    .concat("rpc:tcp:size=1m", "transfer:tcp")
    // Each row takes a process, so the runtimes share them out.
    .filter((_, i) => whole || i % 2 === Number(runtime === "bun"));
  const results = await Array.fromAsync(runOverhead("mlx5", { tests, processes: 1, turns: 1 }));
  assert.deepEqual(
    results.filter(({ value, baseline }) => value > 0 && baseline! > 0).map(({ test }) => test),
    tests,
  );
});

test("a server's process is timed and weighed, with C and any stock tools beside a call", async () => {
  const tests = ["net:gap=1ms", "net:memory:clients=50", "rpc"];
  const [spaced, memory, call] = await Array.fromAsync(
    runOverhead("mlx5", { tests, processes: 1, turns: 1 }),
  );
  assert.ok(spaced.serverCpu.value > 1000 && spaced.serverCpu.baseline > 1000);
  assert.deepEqual([memory.unit, memory.value > 4], ["KiB", true]);
  const peers = { "C echo": "cc", "UCX messages": "ucx_perftest", "libfabric msg": "fi_pingpong" };
  assert.deepEqual(
    Object.keys(call.others),
    Object.keys(peers).filter((name) => findProgram(peers[name])),
    call.note,
  );
});

test("a caller refuses a reply that is stale, short, long or has a wrong byte", async () => {
  const replies = makeBodies(1000);
  async function call(change) {
    const caller = new Caller(makeBodies(64), replies, 0);
    caller.thorough = true;
    await caller.call({ request: (body, take) => change(replies[body[63]]).forEach(take) });
    caller.checkLength();
  }
  await call((reply) => [reply.subarray(0, 7), reply.subarray(7)]);
  const changes = [() => [replies[0]], (r) => [r.subarray(0, 999)], (r) => [r, r], (r) => [r.with(500, 255)]];
  for (const change of changes) await assert.rejects(call(change), /not those that were sent/);
});

test("a run of writes fails its check unless every byte has moved in that very run", () => {
  const source = new Uint8Array(1000), target = new Uint8Array(1000), verify = verifier(source, target);
  assert.throws(verify, /not those that were sent/);
  target.set(source);
  verify();
  for (const stale of [0, 250, 999]) {
    const before = target[stale];
    target.set(source);
    target[stale] = before;
    assert.throws(verify, /not those that were sent/);
    target.set(source);
    verify();
  }
});
