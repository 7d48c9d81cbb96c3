import assert from "node:assert/strict";
import process from "node:process";
import { test } from "node:test";
import { capture, startProgram } from "../../tools/common/programs.ts";
import { gone } from "../support/process.ts";

const shell = (script: string, options = {}) => startProgram(["sh", "-c", script], options);

test("a program's ending has its code and all of its output, and what it left running is killed", async () => {
  const { code, stdout, stderr } = await shell("sleep 100 & echo $! >&2; head -c 3000000 /dev/zero; exit 3")
    .ended;
  assert.deepEqual([code, stdout.length], [3, 3_000_000]);
  await gone(stderr);
});

test("a time limit, kill, a signal and a reader that throws each end the whole group", async () => {
  const controller = new AbortController();
  const failure = new Error("Enough");
  const ways = [(program) => program.kill(), () => controller.abort(failure), () => Promise.reject(failure)];
  const outcomes = [];
  for (const [index, stop] of ways.entries()) {
    let pid = "";
    const program = shell("sleep 100 & echo $!; wait", {
      signal: index === 1 ? controller.signal : undefined,
      onOutput(_, bytes) {
        pid = String(bytes);
        return stop(program);
      },
    });
    outcomes.push(await program.ended.then(({ code, killedBy }) => `${code} ${killedBy}`, (error) => error));
    await gone(pid);
  }
  assert.deepEqual(outcomes, ["137 SIGKILL", failure, failure]);
  await assert.rejects(
    capture("sleep", ["100"], { timeout: 50 }),
    /^Error: sleep did not end within 0.05 s$/,
  );
});

test("a program that closes its output runs to its end", async () => {
  assert.equal((await shell("exec > /dev/null 2>&1; sleep 0.2; exit 5").ended).code, 5);
});

test("a process that leaves the group and keeps the output open is not waited for", async () => {
  const { code, stdout } = await shell("(setsid sh -c 'echo $$; exec sleep 100' &) | head -n 1").ended;
  process.kill(Number(stdout), "SIGKILL");
  assert.equal(code, 0);
});

test("a missing program or folder is an error", async () => {
  await assert.rejects(capture("no-such-program", []), /no-such-program: command not found/);
  await assert.rejects(capture("true", [], { cwd: "/no/such/folder" }));
});
