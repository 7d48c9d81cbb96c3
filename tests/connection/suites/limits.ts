// What a provider's own limits and timers do to ordinary calls.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connectedPair, isPending, receiveBytes, wrappedPair } from "../../support/connections.ts";
import { inLab, needs, onIwarp } from "../../support/environment.ts";
import { assertSameBytes, pattern } from "../../support/sockets.ts";
import { rdmaError } from "../../support/verbs.ts";

test("a write and a read are longer than Soft-RoCE's longest message", async () => {
  using pair = await connectedPair();
  const length = 2 ** 23 + 1, { bytes } = pair.a.pd.allocate(length), expected = pattern(length);
  const far = pair.b.pd.allocate(length, { remoteRead: true, remoteWrite: true });
  bytes.set(expected);
  await pair.a.write(bytes, far.remote);
  assertSameBytes(far.bytes, expected);
  await pair.a.read(bytes.fill(0), far.remote);
  assertSameBytes(bytes, expected);
});

test(
  "a lone send outwaits all its retries for a slow receiver, and still notices a dead one",
  needs("retries"),
  async () => {
    const ackTimeout = 16, one = { receives: { count: 1, size: 8 } };
    using slow = await connectedPair({ ackTimeout, sendDepth: 1 }, one);
    using dying = wrappedPair({}, one, { connect: { ackTimeout } });
    for (const { a } of [slow, dying]) await a.send(pattern(8));
    const [waiting, lost] = [slow, dying].map(({ a }) => a.send(pattern(8, 1)));
    await sleep(12 * 0.004096 * 2 ** ackTimeout);
    assert.deepEqual([await isPending(waiting), await isPending(lost)], [true, true]);
    dying.b.close();
    for (const start of [0, 1]) assertSameBytes(await receiveBytes(slow.b), pattern(8, start));
    await Promise.all([waiting, assert.rejects(lost, rdmaError("RETRY_EXC_ERR"))]);
  },
);

test("on Soft-RoCE a read or an atomic is not posted behind a write that may yet be resent", {
  skip: (!inLab || onIwarp) && "it needs Soft-RoCE",
}, async () => {
  using pair = await connectedPair();
  const { a, remote } = pair, { bytes } = a.pd.allocate(16);
  bytes.set(pattern(8));
  const written = a.write(bytes.subarray(0, 8), remote), read = a.read(bytes.subarray(8), remote);
  const added = a.fetchAdd(remote.slice(8), 1n);
  await written;
  assert.equal(a.queued, 2);
  assert.deepEqual([await read, await added], [undefined, 0n]);
  assertSameBytes(bytes.subarray(8), pattern(8));
});
