// rdmakit lab --provider mlx5, as a user runs it.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { after, test } from "node:test";
import { findProgram } from "../../tools/common/programs.ts";
import { freePort } from "../../tools/common/tcp.ts";
import { gone, run, scriptCommand, startCli } from "../support/process.ts";
import { saveReadmeProgram } from "../support/readme.ts";

const scratch = mkdtempSync(join(tmpdir(), "rdmakit-"));
after(() => rmSync(scratch, { recursive: true }));

function lab(words: string[], options = {}) {
  return startCli(["lab", "--quiet", "--provider", "mlx5", ...words], options);
}

test("the README's programs run, and so does a second lab that holds the same port", async () => {
  await using other = lab(["--", "stdbuf", "-oL", "rping", "-s", "-d", "-p", "7471"]);
  await other.waitFor("rdma_listen");
  for (const index of [0, 1]) {
    const command = scriptCommand(saveReadmeProgram(scratch, index), [], { permissions: ["--allow-ffi"] });
    const { code, stdout, stderr } = await lab(["--", ...command]).finished;
    assert.deepEqual([code, stdout, stderr], [0, "hello\n", ""]);
  }
  other.kill("SIGINT");
  assert.equal((await other.finished).code, 130);
});

test("the README's first program runs on TCP, with no card and no FFI", async () => {
  const script = saveReadmeProgram(scratch);
  writeFileSync(script, readFileSync(script, "utf8").replaceAll("7471", String(await freePort())));
  const [program, ...args] = scriptCommand(script, [], { permissions: ["--allow-net", "--allow-env"] });
  const { code, stdout, stderr } = await run(program, args, { env: { RDMAKIT_TRANSPORT: "tcp" } });
  assert.deepEqual([code, stdout, stderr], [0, "hello\n", ""]);
});

test("a command gets its folder, variables and a device, and gives back streams, results and exit code", async () => {
  const [results, temporary] = [join(scratch, "results"), mkdtempSync(join(scratch, "tmp-"))];
  const script =
    `echo $RDMAKIT_LAB_PROVIDER $RDMAKIT_LAB_DEVICE $RDMAKIT_LAB_ADDRESS $RDMAKIT_LAB_HOSTS $GIVEN $KEPT $RDMAKIT_SECRET $PWD
    cat; printf '%s' "$1" >&2; ibv_devices > "$RDMAKIT_LAB_RESULTS/devices"; exit 7`;
  const words = ["--results", results, "-e", "GIVEN=yes", "--", "sh", "-c", script, "sh", "it's $a *"];
  const options = {
    cwd: scratch,
    env: { KEPT: "no", RDMAKIT_SECRET: "ours", TMPDIR: temporary },
    input: "unread",
  };
  const { code, stdout, stderr } = await lab(words, options).finished;
  assert.deepEqual([code, stdout, stderr], [7, `mlx5 mlx5_0 192.0.2.1 1 yes ours ${scratch}\n`, "it's $a *"]);
  assert.match(readFileSync(join(results, "devices"), "utf8"), /mlx5_0\s+505400fffe000001/);
  assert.deepEqual(readdirSync(temporary).filter((name) => name.startsWith("rdmakit")), []);
});

test("a TCP server on the lab's address gets loopback", async () => {
  const script = join(scratch, "tcp.mjs");
  // It only binds. If the card were at fault, connecting could reach a real host with that address.
  writeFileSync(
    script,
    `import { createServer } from "node:net";
    const server = createServer().listen(0, "192.0.2.1", () => (console.log(server.address().address), server.close()));`,
  );
  assert.equal((await lab(["--", ...scriptCommand(script)]).finished).stdout, "127.0.0.1\n");
});

test("the time limit, the command's end and a killed launcher each leave nothing running", async () => {
  const leave = "sleep 100 & echo $!";
  const late = await lab(["--timeout", "1s", "--", "sh", "-c", `${leave}; wait`]).finished;
  assert.equal(late.code, 124);
  assert.match(late.stderr, /time limit of 1 s/);
  const early = await lab(["--", "sh", "-c", `${leave}; kill -TERM $$`]).finished;
  assert.equal(early.code, 143);
  await using launcher = lab(["--", "sh", "-c", `${leave}; wait`], { env: { TMPDIR: scratch } });
  await launcher.waitFor("\n");
  launcher.kill("SIGKILL");
  await Promise.all([late, early, launcher].map(({ stdout }) => gone(stdout)));
});

test("flags that would have no effect, and an unknown command, are refused by name", async () => {
  const refusals = {
    "--hosts 2": /mlx5 does not take --hosts: .* one host/,
    "--cpus 1": /mlx5 does not take --cpus: .* no virtual machine/,
    "--accel tcg": /mlx5 does not take --accel/,
    "--cards 3": /--cards.* 1 to 2/,
    "-e ABSENT": /ABSENT is not set/,
    "-e A=1 -e A=2": /A already has another value/,
  };
  await Promise.all(
    Object.entries(refusals).map(async ([line, message]) => {
      const { code, stderr } = await lab([...line.split(" "), "--", "true"]).finished;
      assert.equal(code, 2);
      assert.match(stderr, message);
    }),
  );
  const { code, stderr } = await lab(["--", "no-such-command"]).finished;
  assert.deepEqual([code, stderr], [127, "no-such-command: command not found\n"]);
});

test("a missing header gives the packages to install, and leaves nothing in the cache", async () => {
  const folder = mkdtempSync(join(scratch, "bin-"));
  const cache = join(folder, "rdmakit/lab");
  writeFileSync(join(folder, "cc"), `#!/bin/sh\nexec ${findProgram("cc")} -nostdinc -I ${folder} "$@"\n`, {
    mode: 0o755,
  });
  const env = { PATH: `${folder}:${process.env.PATH}`, XDG_CACHE_HOME: folder };
  const { code, stderr } = await lab(["--", "true"], { env }).finished;
  assert.equal(code, 1);
  assert.match(
    stderr,
    /Cannot build the simulated card: \S+\.h is missing.*apt-get install gcc libc6-dev libibverbs-dev/,
  );
  assert.deepEqual(existsSync(cache) ? readdirSync(cache) : [], []);
});
