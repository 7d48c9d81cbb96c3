// The option `transport` of rdmakit/net and rdmakit/http. The other suites of the group `host` run over TCP as a whole.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import tcp from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, fetch, serve } from "../../adapters/http/mod.ts";
import net from "../../adapters/net/mod.ts";
import { place } from "../support/environment.ts";
import { runScript } from "../support/process.ts";
import { assertSameBytes, pattern } from "../support/sockets.ts";

const hasCard = place !== "host";
const best = hasCard ? "rdma" : "tcp";
const NO_CARD = { timeout: 60_000, skip: hasCard && "it needs no card" };

async function portOf(server) {
  await once(server.listen(0), "listening");
  return server.address().port;
}

test("tcp and auto need neither FFI nor libibverbs, and rdma's error names the option", NO_CARD, async () => {
  using folder = mkdtempDisposableSync(join(tmpdir(), "rdmakit-"));
  for (const name of ["libibverbs.so.1", "librdmacm.so.1"]) writeFileSync(join(folder.path, name), "");
  const run = (transport, ...permissions) =>
    runScript("tests/support/transport_child.ts", [transport], {
      env: { LD_LIBRARY_PATH: folder.path },
      permissions: ["--allow-net", ...permissions],
    });
  for (const { stdout, stderr } of await Promise.all([run("tcp"), run("auto"), run("auto", "--allow-ffi")])) {
    assert.equal(stdout, "tcp tcp tcp\n", stderr);
  }
  assert.match((await run("rdma", "--allow-ffi")).stderr, /Cannot load lib[^]*transport: "tcp" or "auto"/);
});

test("on tcp, the peer may be the runtime's own client or server", NO_CARD, async () => {
  const bytes = pattern(3_000_000);
  for (const [listening, dialling] of [[net, tcp], [tcp, net]]) {
    const options = { transport: "tcp", allowHalfOpen: true };
    await using server = listening.createServer(options, (socket) => socket.pipe(socket));
    const client = dialling.connect({ ...options, host: "127.0.0.1", port: await portOf(server) });
    assertSameBytes(await buffer(client.end(bytes)), bytes);
  }
});

test("an auto server takes each kind of client, and both ends tell what carries it", async () => {
  await using server = net.createServer({ transport: "auto" }, (socket) => socket.end(socket.transport));
  await using web = serve({ port: 0, transport: "auto" }, (_, { transport }) => new Response(transport));
  const port = await portOf(server);
  for (const [transport, chosen] of [["auto", best], ["tcp", "tcp"], [best, best]]) {
    const client = new net.Socket({ transport });
    assert.equal(client.transport, undefined);
    assert.deepEqual([await text(client.connect(port)), client.transport], [chosen, chosen]);
    const response = await fetch(`http://localhost:${web.addr.port}/`, { transport });
    assert.deepEqual([await response.clone().text(), response.clone().transport], [chosen, chosen]);
  }
});

test("an auto client reaches a server that has only TCP, with what it wrote meanwhile", async () => {
  await using server = tcp.createServer((socket) => socket.pipe(socket));
  const client = net.connect({ port: await portOf(server), transport: "auto" }).end("early");
  assert.deepEqual([await text(client), client.transport], ["early", "tcp"]);
});

test("allow is asked once, whatever the transport", async () => {
  let asked = 0;
  const allow = () => (asked++, false);
  await using server = net.createServer({ transport: "auto", allow }, assert.fail);
  const port = await portOf(server);
  await assert.rejects(text(net.connect({ port, transport: "auto" })), {
    code: hasCard ? "EACCES" : "ECONNRESET",
  });
  assert.equal(asked, 1);
});

test("a transport that is misspelt, or given beside an agent, is refused", NO_CARD, async () => {
  const refusal = { name: "TypeError", message: /transport must be one of/ };
  assert.throws(() => serve({ port: 0, transport: "TCP" }, assert.fail), refusal);
  await assert.rejects(once(net.createServer({ transport: "udp" }).listen(0), "listening"), refusal);
  await assert.rejects(once(net.connect({ port: 1, transport: "udp" }), "connect"), refusal);
  await assert.rejects(fetch("http://localhost:1/", { transport: "udp" }), refusal);
  await assert.rejects(fetch("http://localhost:1/", { transport: "tcp", agent: new Agent() }), /new Agent/);
});

test("on tcp, a reader that pauses loses nothing, until sendTimeout", NO_CARD, async () => {
  const bytes = pattern(32 << 20);
  for (const sendTimeout of [0, 40]) {
    const options = { port: 0, transport: "tcp", keepAliveTimeout: 20, closeTimeout: 20, sendTimeout };
    await using server = serve(options, () => new Response(bytes));
    const response = await fetch(`http://localhost:${server.addr.port}/`, { transport: "tcp" });
    if (sendTimeout === 0) assertSameBytes(await sleep(200).then(() => response.bytes()), bytes);
    else await assert.rejects(server.shutdown().then(() => response.bytes()), /ECONNRESET/);
  }
});
