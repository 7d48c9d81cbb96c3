import assert from "node:assert/strict";
import { test } from "node:test";
import { address } from "../support/environment.ts";
import { scriptCommand, start, startCli } from "../support/process.ts";

/** `shell` is a line in which "$@" is the listening command. */
async function listenIn(shell, options) {
  const command = scriptCommand("cli/main.ts", ["cat", "--listen", "--port", "0"]);
  const child = start("sh", ["-c", shell, "sh", ...command], options);
  await child.waitFor(/Listening on .*\n/);
  return Object.assign(child, { host: `${address}:${/:(\d+)\n/.exec(child.stderr)[1]}` });
}

test("two cats exchange their input, and exit with 0", async () => {
  await using listener = await listenIn('exec "$@"', { input: "down" });
  const ends = [await startCli(["cat", listener.host], { input: "up" }).finished, await listener.finished];
  assert.deepEqual(ends.map(({ code, stdout }) => [code, stdout]), [[0, "down"], [0, "up"]]);
});

test("the sender fails when the receiver cannot write", async () => {
  await using listener = await listenIn('exec "$@" > /dev/full', { input: "hello" });
  const sender = startCli(["cat", listener.host], { input: "short" });
  assert.deepEqual([(await sender.finished).code, (await listener.finished).code], [1, 1]);
});

test("the sender fails when the receiver's card has everything, but its reader leaves", async () => {
  // The input is more than a pipe holds, and less than the socket does. The receiver's own direction has ended.
  await using listener = await listenIn('"$@" | sleep 2', { input: "hello" });
  const { code, stdout, stderr } = await startCli(["cat", listener.host], { input: "x".repeat(300_000) })
    .finished;
  assert.deepEqual([code, stdout], [1, "hello"], stderr);
});
