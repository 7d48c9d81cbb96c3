// Pairs of connections, by hand and through the connection manager, and ways to see what they leave behind.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { connect, Connection, listen } from "../../connection/mod.ts";
import { openDevice } from "../../verbs/mod.ts";
import { address, deviceName } from "./environment.ts";
import { output } from "./process.ts";
import { ALL_ACCESS } from "./verbs.ts";

function pairOf(a, b, close) {
  const memory = b.pd.allocate(1 << 20, { ...ALL_ACCESS, remoteAtomic: b.pd.device.capabilities.atomics });
  return { a, b, memory, remote: memory.remote, [Symbol.dispose]: close };
}

/** Two queue pairs that are connected by hand, each on a context of its own. */
export function queuePairs(
  { device: name = deviceName, depth = 128, connect = {}, readDepth, sendSegments, srqOf } = {},
) {
  const [first, second] = [0, 1].map((side) => {
    const device = openDevice(name), pd = device.createProtectionDomain();
    const cq = device.createCompletionQueue({ depth: 512 });
    return pd.createQueuePair({
      cq,
      sendDepth: depth,
      sendSegments,
      readDepth,
      srq: side === 1 ? srqOf?.(pd) : undefined,
    });
  });
  first.connect(second.endpoint, connect);
  second.connect(first.endpoint, connect);
  return { first, second, [Symbol.dispose]: () => [first, second].forEach((qp) => qp.pd.device.close()) };
}

/** Wrapped connections `a` and `b`. `memory` is `b`'s, and `remote` is how `a` reaches it. */
export function wrappedPair(options = {}, second = {}, hardware = {}) {
  const qps = queuePairs({ depth: options.sendDepth, ...hardware });
  // A wrapped queue pair has its own completion queue anyway, and its timers and read depth are set.
  const [a, b] = [[qps.first, options], [qps.second, second]]
    .map(([qp, { ownQueue: _, ackTimeout: __, readDepth: ___, ...rest }]) => Connection.from(qp, rest));
  return pairOf(a, b, qps[Symbol.dispose]);
}

/** Accepts a listener's next request. */
export async function acceptNext(listener, options = {}) {
  return await (await listener.next()).accept(options);
}

/** The client's and the server's end of a new connection to a listener. */
export function dial(listener, options = {}, accepting = {}) {
  const client = connect({ hostname: address, port: listener.addr.port, ...options });
  return Promise.all([client, acceptNext(listener, accepting)]);
}

/** The same as {@link wrappedPair}, through the connection manager. `a` is the client. */
export async function connectedPair(options = {}, second = {}) {
  using listener = listen({ port: 0 });
  const [a, b] = await dial(listener, options, second);
  return pairOf(a, b, () => [a, b].forEach((end) => end.close()));
}

/** A copy of the next message's bytes. */
export async function receiveBytes(connection) {
  using message = await connection.receive();
  assert.ok(message, "the connection has ended");
  return message.bytes.slice();
}

/** The reason of a promise that must reject. */
export function reasonOf(promise) {
  return promise.then((value) => assert.fail(`It resolved to ${value}`), (reason) => reason);
}

/** Whether a promise is still pending after a turn of the event loop. */
export function isPending(promise) {
  return Promise.race([promise.then(() => false, () => false), nextTurn(true)]);
}

/** How many objects of each kind the kernel holds for this process. */
export async function kernelObjects() {
  const script = 'for kind in pd cq qp mr srq cm_id; do rdma resource show $kind | sed "s/^/$kind /"; done';
  const counts = { pd: 0, cq: 0, qp: 0, mr: 0, srq: 0, cm_id: 0 };
  for (const line of (await output("sh", ["-c", script])).split("\n")) {
    // The kernel names the thread, which under Deno's test runner is not the main one.
    if (readdirSync("/proc/self/task").includes(/ pid (\d+)/.exec(line)?.[1])) counts[line.split(" ")[0]]++;
  }
  return counts;
}
