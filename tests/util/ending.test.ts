import assert from "node:assert/strict";
import { test } from "node:test";
import { drainAndClose } from "../../util/closable.ts";
import { StallTimer } from "../../util/stall.ts";

/** What happens, in order, in a shutdown. */
async function stepsOf(options, drain) {
  const steps = [];
  await drainAndClose({ close: () => steps.push("close") }, options, {
    drain,
    cut: ({ code }) => steps.push(code),
  })
    .catch((error) => steps.push(error.name ?? error));
  return steps;
}

test("a shutdown closes however it ends, unless it has a bad option", async () => {
  const never = () => new Promise(() => {});
  assert.deepEqual(await stepsOf({}, () => undefined), ["close"]);
  assert.deepEqual(await stepsOf({ timeout: 1 }, never), ["ETIMEDOUT", "close"]);
  assert.deepEqual(await stepsOf({ signal: AbortSignal.abort("stop") }, never), [
    "ECONNABORTED",
    "close",
    "stop",
  ]);
  assert.deepEqual(await stepsOf({}, () => Promise.reject("lost")), ["close", "lost"]);
  assert.deepEqual(await stepsOf({ timeOut: 1 }, never), ["TypeError"]);
});

test("a stall is counted in ticks without progress, so a pause of our own is not one", async () => {
  const alive = setInterval(() => {}, 1000), stalled = Promise.withResolvers();
  let ticks = 0;
  const timer = new StallTimer({
    timeout: 8,
    onTick() {
      if (++ticks === 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);
      if (ticks === 3) timer.progress();
    },
    onStall: (waited) => stalled.resolve([ticks, waited]),
  });
  timer.start();
  assert.deepEqual(await stalled.promise, [7, 8]);
  clearInterval(alive);
});
