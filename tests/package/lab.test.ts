import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import fc from "fast-check";
import { runLab } from "../../lab/mod.ts";
import { shellQuote } from "../../tools/common/programs.ts";
import { output, runCli, startCli, until } from "../support/process.ts";

const scratch = mkdtempSync(join(tmpdir(), "rdmakit-"));
after(() => rmSync(scratch, { recursive: true }));

/** Long enough for the first run on a machine, which downloads a kernel. */
const timeout = 280_000;

/** The names hold what QEMU's options and the shell would trip over. */
function folder(name: string) {
  const path = join(scratch, `${name}, it's odd`);
  mkdirSync(path);
  return path;
}

function childrenOf(pid: number) {
  return readdirSync("/proc").filter((name) => /^\d+$/.test(name) && status(name)?.[1] === String(pid));
}

/** State, parent and so on; undefined once the process is gone. */
function status(pid: string) {
  try {
    return readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)!.split(" ");
  } catch {
    return undefined;
  }
}

test("a command gets its folder, variables and a device, and gives back streams, results and exit code", async () => {
  const [cwd, results] = [folder("work"), folder("results")];
  const data = randomBytes(300_000);
  writeFileSync(join(cwd, "data"), data);
  const script = `cat data; echo "$1|$GIVEN|$PASSED|$PRIVATE" > /dev/stderr
    ibv_devices > "$RDMAKIT_LAB_RESULTS/devices"; ls /sys/class/net > "$RDMAKIT_LAB_RESULTS/net"
    echo changed > data; touch new; sleep 1000 & exit 42`;
  const flags = ["--quiet", "--results", results, "--env", "GIVEN=a 'b'\n$c", "--env", "PASSED"];
  const { code, stdoutBytes, stderr } = await runCli([
    "lab",
    ...flags,
    "--",
    "sh",
    "-c",
    script,
    "sh",
    "--help",
  ], {
    cwd,
    runtime: "bun",
    env: { PASSED: "on", PRIVATE: "kept back" },
    timeout,
  });
  assert.equal(stderr, "--help|a 'b'\n$c|on|\n");
  assert.equal(code, 42);
  const hash = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");
  assert.equal(hash(stdoutBytes), hash(data));
  assert.match(readFileSync(join(results, "devices"), "utf8"), /rxe0/);
  assert.equal(readFileSync(join(results, "net"), "utf8"), "eth0\nlo\n");
  assert.equal(hash(readFileSync(join(cwd, "data"))), hash(data));
  assert.ok(!existsSync(join(cwd, "new")));
});

test("the time limit stops a command that hangs", async () => {
  const { code, stderr } = await runCli(["lab", "--cpus", "1", "--timeout", "100ms", "--", "sleep", "1000"], {
    timeout,
  });
  assert.match(stderr, /Booting 1 host.*\nrdmakit: The time limit of 0\.1 s stopped host 0\./);
  assert.equal(code, 124);
});

test("three hosts reach each other and say so as they run, and Ctrl-C leaves no process or file", async () => {
  const TMPDIR = folder("interrupted");
  const script = `busybox ping -c 1 $RDMAKIT_LAB_PEER > /dev/null || exit
    echo $RDMAKIT_LAB_HOST reached $RDMAKIT_LAB_PEER; sleep 1000`;
  const flags = ["--quiet", "--hosts", "3", "--label", "--memory", "512M"];
  await using lab = startCli(["lab", ...flags, "sh", "-c", script], {
    env: { TMPDIR },
    runtime: "bun",
    timeout,
  });
  for (const host of [0, 1, 2]) {
    await lab.waitFor(`[${host}] ${host} reached 192.0.2.${(host + 1) % 3 + 1}\n`);
  }
  const guests = childrenOf(lab.pid);
  assert.equal(guests.length, 3);
  lab.kill("SIGINT");
  const { code, stderr } = await lab.finished;
  assert.deepEqual({ code, stderr }, { code: 130, stderr: "" });
  assert.deepEqual(guests.filter(status), []);
  assert.deepEqual(readdirSync(TMPDIR).filter((name) => name.startsWith("rdmakit")), []);
});

test("a launcher that is killed outright takes its guest with it", async () => {
  await using lab = startCli(["lab", "sleep", "1000"], { env: { TMPDIR: folder("killed") }, timeout });
  await lab.waitFor("Booting");
  const isQemu = (pid: string) => readFileSync(`/proc/${pid}/comm`, "utf8").startsWith("qemu");
  await until(() => childrenOf(lab.pid).some(isQemu), "QEMU to start");
  const [guest] = childrenOf(lab.pid);
  lab.kill("SIGKILL");
  await until(() => (status(guest)?.[0] ?? "Z") === "Z", "QEMU to end");
});

test("a kernel that cannot be used is named, with what is wrong", async () => {
  const kernel = folder("kernel");
  const attempt = (choice: string) => runLab(["true"], { kernel: choice });
  await assert.rejects(attempt(join(kernel, "absent")), /absent: there is no such file/);
  await assert.rejects(attempt(kernel), /give a \.deb file/);
  mkdirSync(join(kernel, "boot"));
  writeFileSync(join(kernel, "boot/vmlinuz-1.0"), "");
  await assert.rejects(attempt(kernel), /modules\.dep is missing\. Make it with "depmod/);
  mkdirSync(join(kernel, "lib/modules/1.0"), { recursive: true });
  writeFileSync(join(kernel, "lib/modules/1.0/modules.dep"), "");
  await assert.rejects(attempt(join(kernel, "boot/vmlinuz-1.0")), /Linux 1\.0: it has no virtio_pci module/);
});

test("any word survives the guest's shell", async () => {
  const unit = fc.constantFrom(..."'\"\\$`!*?~#&;| \n\ta=é");
  const words = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 300 });
  const printed = await output("sh", ["-c", `printf '%s\\0' ${words.map(shellQuote).join(" ")}`]);
  assert.deepEqual(printed.split("\0").slice(0, -1), words);
});
