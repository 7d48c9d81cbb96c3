import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { batchLimit, checkBatch, checkJob, LIMITS, SettingsError } from "../../bench/job.ts";
import { MACHINE } from "../../bench/machine.ts";
import { ANY_CARD, type BenchOptions, planJobs, SWEEP } from "../../bench/plan.ts";
import { plot } from "../../bench/plot.ts";
import type { Report, Result } from "../../bench/result.ts";
import { Slots } from "../../bench/slots.ts";
import { compareRuns, histogramOf, summarize } from "../../bench/statistics.ts";
import { inlineMismatch, readFigure, toolCommand } from "../../bench/tools.ts";
import { parseSizes } from "../../cli/bench-options.ts";
import { formatReport } from "../../cli/bench-table.ts";
import { readMessage } from "../../util/options.ts";
import { runCli } from "../support/process.ts";

const SEEDED = { seed: 7, numRuns: 100 };

function jobOf(name: string, wishes: BenchOptions = {}, card = {}) {
  return planJobs({ tests: [name], ...wishes }, { ...ANY_CARD, ...card })[0];
}

function near(actual: number | undefined, expected: number) {
  assert.ok(Math.abs(actual! / expected - 1) < 1e-3, `${actual} is not ${expected}`);
}

test("the defaults are perftest's", () => {
  const rows = planJobs({}, ANY_CARD).map((
    job,
  ) => [job.test, job.size, job.depth, job.inline, job.signalEvery]);
  assert.deepEqual(rows, [
    ["send-lat", 2, 1, 236, 1],
    ["write-lat", 2, 1, 220, 1],
    ["read-lat", 2, 1, 0, 1],
    ["send-bw", 65536, 128, 0, 1],
    ["write-bw", 65536, 128, 0, 1],
    ["read-bw", 65536, 128, 0, 1],
  ]);
  assert.equal(jobOf("write-bw", { sizes: [8192] }).signalEvery, 100);
  assert.equal(jobOf("write-bw", { sizes: [64], depth: 16 }).signalEvery, 16);
  assert.equal(jobOf("write-bw", { list: 32 }).signalEvery, 32);
  assert.equal(jobOf("send-lat", { transport: "ud" }).inline, 188);
  assert.equal(jobOf("send-lat", {}, { emulated: true }).inline, 0);
  assert.equal(jobOf("send-bw", { sizes: [64] }, { unsignalled: false }).signalEvery, 1);
  assert.equal(jobOf("atomic-bw").size, 8);
});

test("a plan keeps to what the transport and the cards have", () => {
  const names = (wishes: BenchOptions, card = {}) =>
    planJobs(wishes, { ...ANY_CARD, ...card }).map(({ test }) => test);
  assert.deepEqual(names({ transport: "ud" }), ["send-lat", "send-bw"]);
  assert.deepEqual(names({ transport: "uc", tests: ["all"] }), [
    "send-lat",
    "write-lat",
    "send-bw",
    "write-bw",
  ]);
  assert.ok(!names({ tests: ["all"] }, { atomics: false }).includes("atomic-lat"));
  assert.throws(() => names({ tests: ["atomic-lat"] }, { atomics: false }), /no atomic operations/);
  assert.equal(jobOf("send-bw", { transport: "ud" }, { mtu: 1024 }).size, 1024);
  assert.equal(jobOf("read-bw", {}, { iwarp: true }).cm, true);
});

test("settings that do not go together are refused with the reason", () => {
  for (
    const [name, wishes, message] of [
      ["constructor", {}, /no test "constructor"/],
      ["read-bw", { transport: "uc" }, /does not exist over UC/],
      ["send-bw", { transport: "ud", sizes: [8192] }, /at most one packet/],
      ["send-bw", { transport: "ud", cm: true }, /only RC/],
      ["write-lat", { events: true }, /watches memory/],
      ["write-bw", { list: 64, depth: 32 }, /does not fit/],
      ["write-bw", { signalEvery: 200 }, /fills up/],
      ["write-bw", { list: 10, signalEvery: 4 }, /must be a multiple/],
      ["write-bw", { queuePairs: 600, workers: 2 }, /limit of 1024/],
      ["write-bw", { sizes: [2 ** 28], queuePairs: 3 }, /1536 MiB of buffers/],
      ["write-bw", { compare: true, verify: true }, /different work/],
      ["write-bw", { compare: true, workers: 2 }, /one thread/],
      ["send-bw", { transport: "ud", sizes: [64, 8192] }, /at most one packet/],
      ["write-bw", { count: 10, list: 4 }, /multiple of --list/],
      ["send-lat", { queuePairs: 2 }, /--queue-pairs means nothing to send-lat/],
      ["read-bw", { inline: 8 }, /--inline means nothing/],
      ["atomic-bw", { sizes: [64] }, /--size means nothing/],
      ["socket-lat", { events: true }, /--events means nothing/],
      ["transfer-bw", { depth: 2 }, /--depth means nothing/],
      ["rpc-rate", { compare: true }, /--compare means nothing/],
      ["connect-rate", { verify: true }, /--verify means nothing/],
      ["register", { tos: 8 }, /--tos means nothing/],
    ] as [string, BenchOptions, RegExp][]
  ) {
    assert.throws(
      () => jobOf(name, wishes),
      (error) => error instanceof SettingsError && message.test(error.message),
    );
  }
});

test("a setting goes to the tests that take it, and one that asks for what is done anyway is accepted", () => {
  const jobs = planJobs({ tests: ["send-lat", "read-bw", "rpc-rate"], depth: 9, inline: 7 }, ANY_CARD);
  assert.deepEqual(jobs.map(({ depth, inline }) => [depth, inline]), [[1, 7], [9, 0], [9, 0]]);
  assert.equal(jobOf("atomic-lat", { sizes: [8], queuePairs: 1, inline: 0 }).size, 8);
  assert.equal(planJobs({ tests: ["send-bw"], transport: "ud", sizes: SWEEP }, ANY_CARD).length, 12);
});

test("whatever a client puts in a setting is refused or within the limits", () => {
  const job = jobOf("write-bw"), fields = fc.constantFrom(...Object.keys(job));
  fc.assert(
    fc.property(fields, fc.oneof(fc.jsonValue(), fc.integer()), (field, value) => {
      let checked;
      try {
        checked = checkJob({ ...job, [field]: value, stray: 1 });
      } catch (error) {
        return assert.ok(error instanceof SettingsError);
      }
      assert.deepEqual(Object.keys(checked), Object.keys(job));
      assert.equal(typeof value, typeof job[field as keyof typeof job]);
      assert.ok(
        new Slots(checked).length * checked.workers <= LIMITS.memory && checked.depth <= LIMITS.depth,
      );
    }),
    { ...SEEDED, numRuns: 1000 },
  );
  for (const count of [0, 1.5, "8", LIMITS.batch + 1]) {
    assert.throws(() => checkBatch(job, count), /count must/);
  }
  assert.throws(() => checkBatch(jobOf("write-bw", { list: 4 }), 6), /multiple of the list/);
});

test("a server's address must be an address, since it goes on a command line", () => {
  const machine = {
    ...ANY_CARD,
    simulated: false,
    runtime: "bun",
    runtimeVersion: "1",
    device: "a",
    tools: [],
  };
  assert.equal(readMessage(MACHINE, { ...machine, address: "192.0.2.1" }).address, "192.0.2.1");
  assert.throws(() => readMessage(MACHINE, { ...machine, address: "--help" }), /must be an IP address/);
});

test("verification passes what was sent, and finds any one wrong byte", () => {
  const shape = fc.record({
    size: fc.integer({ min: 1, max: 300 }),
    queuePairs: fc.integer({ min: 1, max: 3 }),
    list: fc.integer({ min: 1, max: 9 }),
    first: fc.nat(10_000),
    pick: fc.nat(),
  });
  fc.assert(
    fc.property(shape, ({ size, queuePairs, list, first, pick }) => {
      const job = jobOf("write-bw", { sizes: [size], queuePairs, list, verify: true }),
        slots = new Slots(job);
      const bytes = new Uint8Array(slots.length), span = { first, count: 2 * list };
      assert.ok(batchLimit(job) >= list && batchLimit(job) <= slots.count && batchLimit(job) % list === 0);
      slots.fill(bytes, "client", span);
      bytes.copyWithin(slots.length / 2, 0, slots.length / 2);
      assert.equal(slots.check(bytes, "client", span), size * queuePairs * span.count);
      const message = first + pick % span.count;
      bytes[slots.incoming(pick % queuePairs, message) + pick % size] ^= 1;
      assert.throws(
        () => slots.check(bytes, "client", span),
        new RegExp(`byte ${pick % size} of message ${message} `),
      );
    }),
    SEEDED,
  );
});

test("a wrong atomic result is found", () => {
  const slots = new Slots(jobOf("atomic-bw", { verify: true })), bytes = new Uint8Array(slots.length);
  bytes[slots.incoming(0, 1)] = 1;
  assert.equal(slots.checkSums(bytes, { first: 0, count: 2 }), 16);
  assert.throws(() => slots.checkSums(bytes, { first: 0, count: 3 }), /addition 2 on queue pair 0 fetched 0/);
});

test("latencies are halved for a ping-pong and ranked", () => {
  const stamps = new Float64Array(1001);
  for (let i = 1; i <= 1000; i++) stamps[i] = stamps[i - 1] + 2 * (i * 7 % 1000 + 1) / 1000;
  const found = summarize(histogramOf(stamps, 2));
  const expected = { min: 1, median: 500, mean: 500.5, p99: 990, p999: 999, max: 1000 };
  for (const [name, value] of Object.entries(expected)) near(found[name as keyof typeof found], value);
});

test("the ratio is our time over the baseline's, for latency and bandwidth alike", () => {
  assert.deepEqual(compareRuns([4, 2, 9], [2, 2, 3], false), { baseline: 2, ratio: 2, spread: [1, 3] });
  assert.deepEqual(compareRuns([50, 100], [100, 200], true), { baseline: 150, ratio: 2, spread: [2, 2] });
});

test("the C tools are given the same settings", () => {
  const place = {
    card: { device: "mlx5_0", port: 2, toolGidIndex: 3, address: "192.0.2.1" },
    port: 9,
    host: "peer",
  };
  const line = (name: string, wishes: BenchOptions, run = {}) =>
    toolCommand(jobOf(name, wishes), { count: 100, inline: 0, listed: false, ...run }, place).join(" ")
      .replace(" -F -d mlx5_0 -i 2 -p 9", "");
  assert.equal(
    line("send-lat", { events: true }, { inline: 96 }),
    "ib_send_lat -n 100 -s 2 -x 3 -c RC -I 96 -e peer",
  );
  assert.equal(
    line("read-bw", { list: 10, queuePairs: 4, depth: 20, cm: true, tos: 8 }),
    "ib_read_bw -n 100 -N -s 65536 -R --tos=8 -l 10 -c RC -o 16 -t 20 -Q 10 -q 4 peer",
  );
  assert.equal(line("promise-rate", {}), "ib_write_bw -n 100 -N -s 64 -x 3 peer");
  assert.equal(line("promise-rate", {}, { listed: true }), "ib_write_bw -n 128 -N -s 64 -x 3 -l 64 peer");
  assert.equal(line("socket-lat", {}), "rstream -S 64 -I 100 -C 1 -p 9 -s peer");
  assert.equal(line("socket-bw", {}), "rstream -S 65536 -I 1 -C 100 -p 9 -s peer");
});

test("the C tools' figures are read in our units", () => {
  const latency =
    " Max inline data : 0[B]\n #bytes #iterations t_min[usec]\n 2  1000  19.08  6078.17  22.59 \t 168.84  578.92  3150.24  6078.17\n";
  assert.equal(readFigure(jobOf("send-lat"), latency), 22.59);
  near(readFigure(jobOf("write-bw"), " 65536  300  0.00  56.12  \t\t 0.000898\n---\n"), 56.12);
  near(readFigure(jobOf("promise-rate"), " 64  6400  0.00  1.42  0.023226\n"), 23226);
  near(readFigure(jobOf("write-bw", { sizes: [64] }), " 64  6400  0.00  1.42  0.023226\n"), 1.4176);
  assert.equal(
    readFigure(jobOf("socket-lat"), "name bytes\ncustom 64 1 1k 125k 0.59s 0.00 293.73\n"),
    293.73,
  );
  near(readFigure(jobOf("socket-bw"), "custom 64k 1k 1 125m 2.00s 0.52 1000.00\n"), 62.5);
  for (const output of ["", " 2 1000 inf inf inf inf\n"]) {
    assert.equal(readFigure(jobOf("send-lat"), output), undefined);
  }
  const mismatch = (inline: number) =>
    inlineMismatch(jobOf("send-lat"), { count: 5, inline, listed: false }, latency);
  assert.match(mismatch(236)!, /--inline 0/);
  assert.equal(mismatch(1), undefined);
});

test("sizes come as lists and doubling ranges", () => {
  assert.deepEqual(parseSizes("3,1k..5k,2k"), [3, 1024, 2048, 4096]);
  for (const text of ["", "0", "8..4", "1..2..4", "1G"]) assert.throws(() => parseSizes(text), /Expected/);
});

function reportOf(results: Result[], emulated: boolean): Report {
  return { version: 1, runtime: "bun", runtimeVersion: "1.5.0", device: "a<b", emulated, results };
}

test("the table gives every figure its unit, and says when it is emulated", () => {
  const latency = { min: 1, median: 1.5, mean: 2, p99: 30, p999: 400, max: 5000 };
  const results: Result[] = [
    {
      test: "send-lat",
      size: 2,
      unit: "us",
      value: 1.5,
      baseline: 1.2,
      ratio: 1.25,
      spread: [1.1, 1.3],
      latency,
    },
    { test: "write-bw", size: 65536, unit: "MiB/s", value: 100, baseline: null, ratio: null },
  ];
  const lines = formatReport(reportOf(results, true)).split("\n").map((line) => line.replace(/ +/g, " "));
  assert.ok(
    lines.includes("send-lat 2 B 1.00 us 1.50 us 2.00 us 30.0 us 400 us 5000 us 1.20 us 1.25 1.10-1.30"),
  );
  assert.ok(lines.includes("write-bw 64 KiB 100 MiB/s 1600 op/s"));
  assert.match(formatReport(reportOf(results, true), true), /64 KiB +0\.839 Gbit\/s +1600 op/);
  assert.match(lines[0], /\(emulated\)$/);
  assert.doesNotMatch(formatReport(reportOf(results, false)), /emulated/i);
});

test("a table and a plot of the simulated card say so", () => {
  const result = { test: "write-bw", size: 64, unit: "MiB/s", value: 2, baseline: 1, ratio: 0.5 };
  const report = { ...reportOf([result], true), simulated: true };
  assert.match(formatReport(report), /\(simulated\)\n[^]*Simulated card/);
  assert.match(plot(report), /Simulated card[^]*two processes/);
});

test("the table of --overhead has the added time, pyverbs, and a form over the plain write", () => {
  const row = (test: string, value: number, baseline: number, more = {}) => ({
    test,
    size: 64,
    unit: "ns",
    value,
    baseline,
    ratio: value / baseline,
    against: "C",
    ...more,
  });
  const lines = formatReport(reportOf([
    row("single", 60, 50, { pyverbs: 1000 }),
    row("promise-sliced", 500, 50, { reference: "promise-1" }),
    row("promise-1", 200, 50),
    row("http", 1000, 4000, { serverCpu: { value: 30_000, baseline: 15_000 } }),
  ], false)).replace(/ +/g, " ").split("\n");
  assert.deepEqual(lines.slice(3, 9), [
    "single 60.0 ns C 50.0 ns 1.20 +10.0 ns",
    " 60.0 ns pyverbs 1000 ns 0.06 -940 ns",
    "promise-sliced 500 ns C 50.0 ns 10.00 +450 ns 2.50 x promise-1",
    "promise-1 200 ns C 50.0 ns 4.00 +150 ns",
    "http 1000 ns C 4000 ns 0.25 -3000 ns",
    " server's CPU 30.0 us C 15.0 us 2.00 +15.0 us",
  ]);
});

test("the plot has a marker inside its panel for every figure, and says when it is emulated", () => {
  const figure = fc.double({ min: 1e-3, max: 1e9, noNaN: true });
  const row = fc.record({
    size: fc.integer({ min: 0, max: 2 ** 28 }),
    value: figure,
    baseline: fc.option(figure),
  });
  fc.assert(
    fc.property(fc.array(row, { minLength: 1 }), fc.boolean(), (rows, emulated) => {
      const svg = plot(
        reportOf(rows.map((row) => ({ ...row, test: "read-lat", unit: "us", ratio: null })), emulated),
      );
      const markers = [...svg.slice(svg.indexOf("<g ")).matchAll(/<circle cx="(.*?)" cy="(.*?)"/g)];
      assert.equal(markers.length, rows.length + rows.filter(({ baseline }) => baseline !== null).length);
      for (const [, x, y] of markers) assert.ok(+x >= 62 && +x <= 338 && +y >= 36 && +y <= 220, `${x}, ${y}`);
      assert.equal(svg.includes("Emulated"), emulated);
      assert.doesNotMatch(svg, /NaN|Infinity|a<b/);
    }),
    SEEDED,
  );
});

test("a bad command line is one line and exit code 2, with no device needed", async () => {
  for (
    const [args, message] of [
      ["--test nope", /no test "nope"/],
      ["--size 0", /Expected a size/],
      ["--count 5 --duration 1s", /cannot be used with/],
      ["--listen --size 64", /--listen does not take --size/],
      ["--overhead --test send-lat", /--overhead has no test/],
      ["--overhead --test echo", /"echo" needs --provider mlx5/],
      ["--overhead --provider mlx5 -t net:gap=1", /no parameter "gap=1"/],
      ["--overhead --provider mlx5 -t net:clients=99999", /above the limit/],
      ["--overhead --provider rxe", /null, mlx5/],
      ["--overhead --provider mlx5 --two-providers", /only on the null device/],
      ["--provider mlx5", /--provider needs --overhead/],
      ["-t read-lat -t atomic-lat --list 4", /--list means nothing to read-lat, atomic-lat/],
      ["--secret-file x", /needs a host or --listen/],
      ["--perftest -t read-lat --verify 127.0.0.1", /does not take --verify: perftest/],
      ["--perftest -t read-lat", /either the host/],
      ["--perftest -t read-lat --listen --plot a.svg", /no figure to plot/],
      ["--plot /nonexistent/a.svg", /Cannot write/],
    ] as const
  ) {
    const { code, stdout, stderr } = await runCli(["bench", ...args.split(" ")]);
    assert.deepEqual([code, stdout, stderr.split("\n").length], [2, "", 2], stderr);
    assert.match(stderr, message);
  }
});
