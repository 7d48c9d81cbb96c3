import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import * as f from "../support/frames.ts";
import { run, runCli, scriptCommand, startCli } from "../support/process.ts";

const PACKETS = [0, 1, 2].map((i) => ({
  seconds: 3600 + i,
  nanoseconds: 5,
  bytes: f.numbered(i, { payload: 8 }),
}));
const FILE = f.pcapFile(PACKETS);
const lineOf = (i) =>
  `01:00:0${i}.000000005 192.0.2.1 > 192.0.2.2 RoCEv2 RC_SEND_ONLY qp 17 psn ${i} payload 8\n`;
const env = { TZ: "UTC" };

test("--read prints a line for each packet that passes the filter, up to the count", async () => {
  using folder = f.scratch();
  const args = ["sniff", "--read", folder.save(FILE), "--count", "1", "udp[19]", "!=", "0"];
  const { code, stdout, stderr } = await runCli(args, { env });
  assert.deepEqual([code, stdout], [0, lineOf(1)]);
  assert.match(stderr, /\n1 packet captured: 2 received, 1 filtered out\n$/);
});

test("--json prints one object a line", async () => {
  const { stdout } = await runCli(["sniff", "--read", "-", "--json"], { input: f.pcapngFile(PACKETS) });
  assert.deepEqual(stdout.trimEnd().split("\n").map((line) => JSON.parse(line).psn), [0, 1, 2]);
});

test("--write - turns pcapng into pcap on standard output", async () => {
  const { code, stdoutBytes } = await runCli(["sniff", "-r", "-", "-w", "-"], {
    input: f.pcapngFile(PACKETS),
  });
  assert.deepEqual([code, stdoutBytes], [0, FILE]);
});

test("InfiniBand is saved as ERF, which tshark reads to the nanosecond", async () => {
  using folder = f.scratch();
  const packets = [1, 999_999_999].map((nanoseconds, i) => ({
    seconds: 3600,
    nanoseconds,
    bytes: f.numbered(i, { linkType: "infiniband", payload: 64 }),
  }));
  const input = f.pcapFile(packets, { link: 247 }), args = ["sniff", "-r", "-", "-w", "-"];
  const path = folder.save((await runCli(args, { input })).stdoutBytes);
  assert.deepEqual(await f.tshark(path, ["frame.time_epoch", "frame.len", "infiniband.bth.psn"]), [
    ["3600.000000001", "90", "0"],
    ["3600.999999999", "90", "1"],
  ]);
  assert.match(
    (await runCli(["sniff", "-r", path])).stdout,
    /lid 5 > lid 9 IB RC_SEND_ONLY qp 17 psn 1 payload 64\n$/,
  );
  await runCli(["sniff", "-r", "-", "-w", folder.path("saved")], { input });
  assert.deepEqual(readFileSync(folder.path("saved")), readFileSync(path));
  assert.deepEqual((await runCli([...args, "--no-erf"], { input })).stdoutBytes, input);
});

test("a packet from a pipe is printed before the next one comes, and Ctrl-C ends the wait", async () => {
  const input = f.pcapFile(PACKETS.slice(0, 1));
  await using child = startCli(["sniff", "--read", "-"], { env, input, openInput: true });
  await child.waitFor(lineOf(0));
  child.kill("SIGINT");
  assert.equal((await child.finished).stdout, lineOf(0));
});

test("a file that is cut short gives its packets, one line of error and exit code 1", async () => {
  using folder = f.scratch();
  const { code, stdout, stderr } = await runCli(["sniff", "-r", folder.save(FILE.subarray(0, -5))], { env });
  assert.deepEqual([code, stdout], [1, lineOf(0) + lineOf(1)]);
  assert.match(stderr, /\nrdmakit: Cannot read ".*": the file is cut short .*\n$/);
});

test("a mistake in the command line exits with 2 and touches no file", async () => {
  using folder = f.scratch();
  const path = folder.save(FILE);
  for (
    const [args, message] of [
      [["-w", folder.path("out"), "udp", "prot"], /Cannot compile the filter "udp prot": syntax error/],
      [["-w", path], /would overwrite/],
      [["--via", "verbs"], /does not take --via/],
    ]
  ) {
    const { code, stderr } = await runCli(["sniff", "-r", path, ...args]);
    assert.equal(code, 2);
    assert.match(stderr, message);
  }
  assert.deepEqual([existsSync(folder.path("out")), new Uint8Array(readFileSync(path))], [false, FILE]);
});

test("a full disk is an error, for a file and for standard output", async () => {
  using folder = f.scratch();
  const args = ["sniff", "-r", folder.save(FILE), "-w"];
  const file = await runCli([...args, "/dev/full"]);
  assert.deepEqual([file.code, /the disk is full/.test(file.stderr)], [1, true]);
  const piped = await run("sh", [
    "-c",
    '"$@" > /dev/full',
    "sh",
    ...scriptCommand("cli/main.ts", [...args, "-"]),
  ]);
  assert.deepEqual([piped.code, /Cannot write the output: .*no space left/i.test(piped.stderr)], [1, true]);
});

test("a missing libpcap is named, with the way to install it", async () => {
  using folder = f.scratch();
  for (const name of ["libpcap.so.1", "libpcap.so.0.8"]) folder.save("", name);
  const options = { env: { LD_LIBRARY_PATH: folder.path(".") } };
  const { code, stderr } = await runCli(["sniff", "-r", folder.save(FILE)], options);
  assert.equal(code, 1);
  assert.match(stderr, /^rdmakit: Cannot load libpcap\.so\.1 .*apt install libpcap0\.8.*\n$/);
});
