import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { openSession } from "../../bench/mod.ts";
import { bytesMoved, startServer } from "../support/bench.ts";
import { runtime } from "../support/environment.ts";
import { scratchFolder } from "../support/package.ts";
import { output, run, runCli, runtimePath } from "../support/process.ts";

test("plain bench moves its bytes on the simulated card, and its JSON and plot say that it is one", async () => {
  const plot = join(scratchFolder(), "plot.svg");
  const args = "bench --test send-lat,write-bw,socket-lat --warm-up 0 --count 8 --verify --json --plot".split(
    " ",
  );
  const { code, stdout, stderr } = await runCli([...args, plot]);
  assert.equal(code, 0, stderr);
  const { emulated, simulated, results } = JSON.parse(stdout);
  assert.deepEqual([emulated, simulated, results[0].settings.inline], [true, true, 236]);
  assert.deepEqual(results.map(({ verifiedBytes }) => verifiedBytes), results.map(bytesMoved));
  assert.match(readFileSync(plot, "utf8"), /Simulated card/);
});

test("a comparison with perftest on the simulated card says that it is uneven", async () => {
  const { code, stdout, stderr } = await runCli(
    "bench -t write-bw --warm-up 0 -n 8 --compare -r 1".split(" "),
  );
  assert.equal(code, 0, stderr);
  assert.match(stdout, /write-bw: the ratio flatters us[^]*Simulated card/);
});

test("a server with a secret serves only a client that knows it", async () => {
  await using server = await startServer({ secret: "right" });
  for (const secret of ["wrong", undefined]) {
    await assert.rejects(openSession({ server: server.address, secret }), { code: "EACCES" });
  }
  const args =
    `bench 127.0.0.1:${server.address.port} -t read-bw -t write-bw -n 8 --warm-up 0 --verify --json`;
  const { code, stdout, stderr } = await runCli(args.split(" "), { env: { RDMAKIT_SECRET: "right" } });
  assert.equal(code, 0, stderr);
  const verified = JSON.parse(stdout).results.map(({ test, verifiedBytes }) => [test, verifiedBytes]);
  assert.deepEqual(verified, [["read-bw", 8 << 16], ["write-bw", 8 << 16]]);
  assert.equal(server.log.filter((line) => line.endsWith(" connected")).length, 1);
});

test("a client's --bind must be an address of its card", async () => {
  await assert.rejects(openSession({ bind: "127.0.0.1" }), /is not an address of mlx5_0/);
});

const onBun = { skip: runtime !== "bun" && "only Bun compiles the command" };

test("the command measures after it has been compiled into one executable", onBun, async () => {
  const cwd = scratchFolder(), program = join(cwd, "rdmakit");
  await output(runtimePath("bun"), ["build", "--compile", resolve("cli/main.ts"), "--outfile", program], {
    cwd,
  });
  const args = "bench -t write-bw -w 2 --warm-up 0 -n 8 --verify --json".split(" ");
  const { results: [result] } = JSON.parse(await output(program, args, { cwd }));
  assert.equal(result.verifiedBytes, bytesMoved(result));
  assert.match((await run(program, ["bench", "--overhead"], { cwd })).stderr, /compiled executable/);
});
