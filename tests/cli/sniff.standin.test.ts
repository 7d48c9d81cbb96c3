import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import process from "node:process";
import { test } from "node:test";
import { scratch } from "../support/frames.ts";
import { runCli, startCli } from "../support/process.ts";

test("Ctrl-C ends an idle capture with a whole file and the statistics, without libpcap", async () => {
  using folder = scratch();
  for (const name of ["libpcap.so.1", "libpcap.so.0.8"]) folder.save("", name);
  const env = { LD_LIBRARY_PATH: `${folder.path(".")}:${process.env.LD_LIBRARY_PATH}` };
  await using child = startCli(["sniff", "mlx5_1", "--write", folder.path("out")], { env });
  await child.waitFor("Capturing");
  child.kill("SIGINT");
  const { code, stdout, stderr } = await child.finished;
  assert.deepEqual([code, stdout, stderr.split("\n")], [0, "", [
    "Capturing on mlx5_1:1 via verbs: infiniband, snap length 10000, card timestamps. The port is not active",
    "0 packets captured: 0 received, 0 filtered out, 0 failed, dropped unknown",
    "",
  ]]);
  const file = readFileSync(folder.path("out"));
  assert.deepEqual([file.length, file.readUInt32LE(20)], [24, 197]);
});

test("the first word is a device unless a filter can start with it", async () => {
  for (
    const [args, expected, message] of [
      [["nosuch", "udp"], 1, /Cannot open "nosuch": there is no such device/],
      [["mlx5_0:2"], 1, /no such port/],
      [["udp", "prot"], 2, /the filter "udp prot"/],
      [["mlx5_0", "prot 1"], 2, /the filter "prot 1"/],
      [["--device", "mlx5_0", "prot"], 2, /the filter "prot"/],
    ]
  ) {
    const { code, stderr } = await runCli(["sniff", ...args]);
    assert.equal(code, expected);
    assert.match(stderr, message);
  }
});

test("--list shows each port", async () => {
  const { stdout } = await runCli(["sniff", "--list"]);
  assert.match(stdout, /^mlx5_1:2 +infiniband +verbs +- +active$/m);
});
