import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { close, eventfd, O_CLOEXEC, O_NONBLOCK, read, write } from "../../ffi/libc/functions.ts";
import { readable } from "../../ffi/mod.ts";
import { Watch } from "../../ffi/event-loop/watch.ts";
import { root, runtime } from "../support/environment.ts";
import { runScript, until } from "../support/process.ts";

class Bell {
  fd = eventfd(0, O_CLOEXEC | O_NONBLOCK);
  ring = () => assert.equal(write(this.fd, BigUint64Array.of(1n), 8), 8);
  clear = () => read(this.fd, new ArrayBuffer(8), 8);
  [Symbol.dispose] = () => close(this.fd);
}

test("readable wakes once there is something to read, and leaves it unread", async () => {
  using bell = new Bell();
  const woke = readable(bell.fd).then(() => "woke");
  assert.equal(await Promise.race([woke, sleep(30, "asleep")]), "asleep");
  bell.ring();
  await woke;
  await readable(bell.fd);
  assert.equal(bell.clear(), 8);
});

test("no wake-up is lost, whether it comes before or after the wait begins", async () => {
  using bell = new Bell();
  for (let i = 0; i < 1500; i++) {
    if (i % 3 === 0) bell.ring();
    const woke = readable(bell.fd);
    if (i % 3 === 1) bell.ring();
    if (i % 3 === 2) setImmediate(bell.ring);
    await woke;
    assert.equal(bell.clear(), 8);
  }
});

test("an abort rejects with its reason and frees the descriptor for another wait", async () => {
  using bell = new Bell();
  const [first, second] = [new AbortController(), new AbortController()];
  const aborted = readable(bell.fd, first);
  await assert.rejects(readable(bell.fd), /already has a waiter/);
  first.abort(new Error("enough"));
  await assert.rejects(aborted, /enough/);
  await assert.rejects(readable(bell.fd, first), /enough/);
  bell.ring();
  await readable(bell.fd, second);
  assert.equal(getEventListeners(second.signal, "abort").length, 0);
});

test("a descriptor that is not open is an error", () => assert.rejects(readable(99_999), { code: "EBADF" }));

test("of 1000 descriptors, exactly those that are ready wake", async () => {
  using stack = new DisposableStack();
  const bells = Array.from({ length: 1000 }, () => stack.use(new Bell()));
  const woken = [];
  const waits = bells.map(({ fd }, i) => readable(fd).then(() => woken.push(i)));
  bells[777].ring();
  await waits[777];
  assert.deepEqual(woken, [777]);
  for (const bell of bells) bell.ring();
  await Promise.all(waits);
  assert.equal(new Set(woken).size, 1000);
});

test("a watch that nobody holds is still served", async () => {
  using bell = new Bell();
  let heard = 0;
  const watch = new Watch(bell.fd, () => heard += bell.clear());
  bell.ring();
  await until(() => heard === 8, "the listener");
  watch.close();
});

test("a wait keeps the process alive, and it exits by itself after the last", async () => {
  const { code, stdout, stderr } = await runScript("tests/support/ffi_child.ts", ["waits"], {
    permissions: ["--allow-ffi"],
  });
  assert.deepEqual([code, stdout], [0, '"aborted"'], stderr);
});

test(
  "without Deno's private API it is the same",
  { skip: runtime !== "deno" && "it is about Deno" },
  async () => {
    const { code, stdout, stderr } = await runScript("tests/support/ffi_child.ts", ["waits", "public"], {
      permissions: ["--allow-ffi"],
    });
    assert.deepEqual([code, stdout], [0, '"aborted"'], stderr);
  },
);

test("a Worker waits by itself, beside the main thread, and then exits", async () => {
  using theirs = new Bell();
  using ours = new Bell();
  const own = readable(ours.fd);
  const worker = new Worker(`${root}/tests/support/ffi_worker.ts`, { workerData: theirs.fd });
  const exited = once(worker, "exit");
  assert.deepEqual(await once(worker, "message"), ["waiting"]);
  theirs.ring();
  assert.deepEqual(await once(worker, "message"), ["woke"]);
  assert.deepEqual(await exited, [0]);
  ours.ring();
  await own;
});
