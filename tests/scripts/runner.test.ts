import assert from "node:assert/strict";
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { planJobs } from "../../scripts/plan.ts";
import { root, runtime } from "../support/environment.ts";
import { runScript } from "../support/process.ts";

// A copy of the runner, with tests of its own that go wrong in each way.
const project = mkdtempSync(join(tmpdir(), "rdmakit-"));
after(() => rmSync(project, { recursive: true }));
for (const name of ["scripts", "lab", "cli", "tools", "util", "package.json", "deno.json"]) {
  cpSync(join(root, name), join(project, name), { recursive: true });
}
symlinkSync(join(root, "node_modules"), join(project, "node_modules"));

async function runTests(file: string, body: string, flags: string[] = [], env = {}) {
  mkdirSync(dirname(join(project, file)), { recursive: true });
  writeFileSync(join(project, file), `import { test } from "node:test";\n${body}`);
  const args = [file, "--runtime", runtime, ...flags];
  const { code, stdout } = await runScript(join(project, "scripts/test.ts"), args, { runtime: "deno", env });
  return { code, last: stdout.trimEnd().split("\n").at(-1) };
}

const MIXED = `test("good (1)", () => {}); test("bad", () => { throw new Error("bad"); });
  test("absent", { skip: "it is not here" }, () => {});`;

test("passes and failures are counted, and skips are neither", async () => {
  assert.deepEqual(await runTests("tests/host/a.test.ts", MIXED), { code: 1, last: "1 passed, 1 failed" });
});

test("a skip that gives no reason is a failure", async () => {
  const body = `test("absent", { skip: true }, () => {}); test("present", { skip: false }, () => {});`;
  assert.deepEqual(await runTests("tests/host/f.test.ts", body), { code: 1, last: "1 passed, 1 failed" });
});

test("--filter takes plain text", async () => {
  const outcome = await runTests("tests/host/b.test.ts", MIXED, ["--filter", "good (1"]);
  assert.deepEqual(outcome, { code: 0, last: "1 passed, 0 failed" });
});

test("a crash is a failure", async () => {
  const body = `test("crash", () => { process.kill(process.pid, "SIGKILL"); });`;
  assert.deepEqual(await runTests("tests/host/c.test.ts", body), { code: 1, last: "0 passed, 1 failed" });
});

test("a hang is a failure", async () => {
  const body = `test("hang", () => { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); });`;
  const outcome = await runTests("tests/host/d.test.ts", body, ["--timeout", "1"]);
  assert.deepEqual(outcome, { code: 1, last: "0 passed, 1 failed" });
});

test("a lab that does not start is a failure", async () => {
  const env = { RDMAKIT_TEST_KERNEL: join(project, "absent") };
  const outcome = await runTests("tests/lab/e.lab.test.ts", `test("good", () => {});`, [], env);
  assert.deepEqual(outcome, { code: 1, last: "0 passed, 1 failed" });
});

test("the package group is planned once, on the runtime that was asked for", () => {
  const runtimes = (only) =>
    planJobs(["tests/package/manual.test.ts"], { runtime: only, timeout: 1 }).map((job) => job.runtime);
  assert.deepEqual([runtimes(undefined), runtimes("bun")], [["deno"], ["bun"]]);
});

test("a pair has one runtime on each host, unless one was asked for", () => {
  const hosts = (only) =>
    planJobs(["tests/rsockets/socket.pair.test.ts"], { runtime: only, timeout: 1 }).map((
      job,
    ) => [job.runtime, job.second]);
  assert.deepEqual([hosts(undefined), hosts("bun")], [[["deno", "bun"]], [["bun", "bun"]]]);
});

test("only harmless groups are planned for a card", () => {
  const selection = { device: "mlx5_0", timeout: 1 };
  const jobs = planJobs([], selection);
  assert.ok(jobs.every(({ group, place }) => place === "card" && group === "lab"));
  assert.throws(() => planJobs(["tests/soak"], selection), /may run on a card/);
});

test("the tests of npm run test:platforms are planned only when they are named", () => {
  const files = (paths) => planJobs(paths, { timeout: 1 }).filter(({ file }) => file.includes("/platforms/"));
  assert.deepEqual(files([]), []);
  assert.notDeepEqual(files(["tests/platforms"]), []);
});

test("a plain run gives a suite one runtime on each provider, and --whole leaves nothing out", () => {
  const runtimes = (jobs, places) =>
    jobs.filter(({ file, place }) => file.includes("connection.mlx5") && places.includes(place))
      .map((job) => job.runtime).sort();
  const [plain, whole] = [false, true].map((whole) => planJobs([], { whole, timeout: 1 }));
  assert.deepEqual(runtimes(plain, ["lab", "siw"]), ["bun", "deno"]);
  assert.deepEqual(runtimes(plain, ["mlx5"]), ["bun", "deno"]);
  assert.deepEqual(whole, planJobs(["tests"], { timeout: 1 }));
});
