// What the other suites, which run on either transport, leave: choosing one, and what TCP alone has.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { DATA, REPLY } from "../../protocols/rpc/format.ts";
import { connectRpc, inPlace, listenRpc } from "../../protocols/rpc/mod.ts";
import { runScript, until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import {
  assertEchoes,
  callFrame,
  dialByHand,
  KIB,
  MIB,
  needsCard,
  noise,
  onTcp,
  serving,
} from "./support.ts";

const withoutCard = { skip: !onTcp && "it runs where there is no device" };
const handlers = { tell: (_, { transport }) => Buffer.from(transport) };

async function reach({ addr: { port } }, options) {
  using client = await connectRpc({ hostname: "localhost", port, ...options });
  assert.equal(String(Buffer.from(await client.call("tell"))), client.transport);
  return client.transport;
}

test("auto takes RDMA where both ends have it, and a refusal is final", needsCard, async () => {
  const refused = [], onError = (error) => refused.push(error.code), secret = "right";
  using both = listenRpc({ port: 0, transport: "auto", secret, onError }, handlers);
  using tcp = listenRpc({ port: 0, transport: "tcp" }, handlers);
  using rdma = listenRpc({ port: 0 }, handlers);
  for (const transport of ["rdma", "tcp"]) assert.equal(await reach(both, { transport, secret }), transport);
  await assert.rejects(reach(both, { transport: "auto" }), { code: "EACCES" });
  assert.deepEqual(refused, ["EACCES"]);
  assert.equal(await reach(rdma, { transport: "auto" }), "rdma");
  assert.equal(await reach(tcp, { transport: "auto" }), "tcp");
  await assert.rejects(reach(tcp, {}), { code: "ECONNREFUSED" });
});

test("an auto client follows its server to the other transport", needsCard, async () => {
  using first = listenRpc({ port: 0, transport: "tcp" }, handlers);
  const { port } = first.addr;
  using client = await connectRpc({ hostname: "localhost", port, transport: "auto" });
  await first.shutdown();
  using _second = listenRpc({ port }, handlers);
  assert.deepEqual([String(Buffer.from(await client.call("tell"))), client.transport], ["rdma", "rdma"]);
});

test(
  "calls need neither FFI nor libibverbs, and without them RDMA names the option",
  withoutCard,
  async () => {
    using stack = new DisposableStack();
    const folder = stack.adopt(
      mkdtempSync(join(tmpdir(), "rpc-")),
      (path) => rmSync(path, { recursive: true }),
    );
    for (const name of ["libibverbs.so.1", "librdmacm.so.1"]) writeFileSync(join(folder, name), "");
    const run = (transport, permissions) =>
      runScript("tests/rpc/portable.ts", [transport], { env: { LD_LIBRARY_PATH: folder }, permissions });
    for (const given of [["tcp", ["--allow-net"]], ["auto", ["--allow-net"]], ["auto"]]) {
      const { code, stdout, stderr } = await run(...given);
      assert.deepEqual([code, stdout, stderr], [0, "tcp 0\n", ""]);
    }
    assert.match((await run("rdma")).stderr, /transport: "tcp"/);
  },
);

test("a TCP port is listened on by the time that its number is known", withoutCard, () => {
  using server = listenRpc({ port: 0 }, handlers);
  assert.equal(spawnSync("bash", ["-c", `: </dev/tcp/127.0.0.1/${server.addr.port}`]).status, 0);
});

test("a client that resets its socket has left, as one on RDMA whose process ends", withoutCard, async () => {
  using rig = await serving();
  using leaver = await dialByHand(rig.server);
  leaver.connection.socket.resetAndDestroy();
  await until(() => rig.server.load.clients === 1, "the server to let go");
  assert.deepEqual(rig.errors, []);
});

test("connections that share a thread's buffers never get each other's bytes", withoutCard, async () => {
  const file = noise(MIB), REPLIES = 12;
  function lent() {
    const page = file.slice();
    return inPlace(page, () => page.fill(0));
  }
  using rig = await serving({ copied: () => file, lent });
  const clients = await Promise.all(Array.from({ length: 20 }, () => rig.dial()));
  // Their sockets fill, and keep what they were last given while the others go on.
  const stallers = [await dialByHand(rig.server), await dialByHand(rig.server)];
  for (const [i, staller] of stallers.entries()) {
    staller.stopReading();
    await staller.send(...Array.from({ length: REPLIES }, (_, id) => callFrame(id, i ? "lent" : "copied")));
  }
  for (const size of [10, 3000, 300 * KIB, MIB, 10]) {
    await Promise.all(clients.map((client) => assertEchoes(client, size)));
  }
  for (using staller of stallers) {
    const received = Array(REPLIES).fill(0);
    staller.connection.socket.resume();
    while (received.some((length) => length < MIB)) {
      const frame = await staller.next(REPLY, DATA), at = received[frame.id];
      assertSameBytes(frame.body(), file.subarray(at, received[frame.id] += frame.size));
    }
  }
});
