import assert from "node:assert/strict";
import { test } from "node:test";
import { run, scriptCommand } from "../support/process.ts";
import { freePort } from "../support/stock_peers.ts";

/** The fork launcher starts each host's proxy on this machine. */
async function mpirun(hosts: string, args: string[] = [], env = {}) {
  const fabric = scriptCommand("cli/main.ts", [
    "fabric",
    "--json",
    "--port",
    String(await freePort()),
    ...args,
  ]);
  const launcher = `-launcher fork -rmk user -localhost 127.0.0.1 -hosts ${hosts} -n 4`.split(" ");
  return await run("mpirun.mpich", [...launcher, ...fabric], { env });
}

function assertMeasured({ stdout, stderr }) {
  assert.match(stdout, /^{/, stderr);
  const { ranks, links, suspects } = JSON.parse(stdout);
  assert.deepEqual(ranks.map(({ rank }) => rank), [0, 1, 2, 3]);
  assert.equal(
    links.filter(({ sent, lost, bandwidth }) => sent > 0 && lost === 0 && bandwidth > 0).length,
    12,
  );
  // On one machine, a process can really be slower than the others.
  assert.deepEqual(suspects.filter(({ kind }) => kind !== "slow"), []);
}

test("on one host it needs no option, even inside a Slurm job", async () => {
  const env = { SLURM_PROCID: "0", SLURM_STEP_NUM_TASKS: "4", SLURM_STEP_NODELIST: "127.0.0.[2-3]" };
  assertMeasured(await mpirun("127.0.0.1:4", [], env));
});

test("on two hosts it asks for --first-host at once, and runs with it", async () => {
  const hosts = "127.0.0.1:2,127.0.0.2:2", refused = await mpirun(hosts);
  assert.deepEqual([refused.code, refused.stderr.match(/--first-host/g).length], [2, 4]);
  assertMeasured(await mpirun(hosts, ["--first-host", "127.0.0.1"]));
});
