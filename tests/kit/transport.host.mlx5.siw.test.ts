// The choice of transport, under a protocol that only proves a secret and echoes one message.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect as connectTcp } from "node:net";
import process from "node:process";
import { test } from "node:test";
import { connect } from "../../mod.ts";
import { CHALLENGE_SIZE, Proof } from "../../protocols/kit/secret.ts";
import { TcpConnection } from "../../protocols/kit/tcp-connection.ts";
import { dialTcp } from "../../protocols/kit/tcp.ts";
import { dialOver, listenOver, transport } from "../../protocols/kit/transport.ts";
import { onIwarp, place } from "../support/environment.ts";

const hasCard = place !== "host";
const needsCard = { skip: !hasCard && "it needs a card" };
const needsPortsApart = { skip: needsCard.skip || (onIwarp && "iWARP's ports are TCP's") };
const drop = ({ connection }) => connection.close();

async function prove(connection, way, role, secret, signal) {
  try {
    const proof = new Proof("test", role, secret);
    connection.send(proof.challenge);
    const greeting = await connection.receive({ signal });
    assert.equal(greeting?.bytes.length, CHALLENGE_SIZE);
    await proof.exchange(connection, greeting.bytes.slice(), signal);
    return { connection, way };
  } catch (error) {
    connection.close();
    throw error;
  }
}

function serve(transport, { secret, ...options } = {}) {
  const listener = listenOver({ port: 0, transport, ...options }, {
    rdma: async (request, signal) => prove(await request.accept(), "rdma", "server", secret, signal),
    tcp: (socket, signal, gate) =>
      gate.pass(signal, (signal) => prove(new TcpConnection(socket), "tcp", "server", secret, signal)),
    drop,
    greets: true,
  });
  (async () => {
    for await (const { connection } of listener) {
      connection.receive().then((message) => message && connection.send(message.bytes))
        .then(() => connection.receive()).catch(() => {}).finally(() => connection.close());
    }
  })();
  return listener;
}

async function reach(transport, { addr: { port } }, { secret, tried = [], rdma } = {}) {
  const target = { hostname: "localhost", port };
  const { connection, way } = await dialOver({ ...target, transport }, {
    async rdma(signal) {
      tried.push("rdma");
      await rdma?.(signal);
      return prove(await connect({ ...target, signal }), "rdma", "client", secret, signal);
    },
    async tcp(signal) {
      tried.push("tcp");
      return prove(new TcpConnection(await dialTcp({ ...target, signal })), "tcp", "client", secret, signal);
    },
    drop,
  });
  using _ = connection;
  await connection.send(Uint8Array.of(1, 2, 3));
  assert.deepEqual([...(await connection.receive()).bytes], [1, 2, 3]);
  return way;
}

test("the variable gives the default, however it is typed, and the option overrides it", () => {
  try {
    for (const [typed, meant] of [["", "rdma"], ["tcp", "tcp"], [" Auto\r", "auto"]]) {
      process.env.RDMAKIT_TRANSPORT = typed;
      assert.equal(transport(undefined, "transport"), meant);
      assert.equal(transport("rdma", "transport"), "rdma");
    }
    process.env.RDMAKIT_TRANSPORT = "udp";
    assert.throws(() => transport(undefined, "transport"), /RDMAKIT_TRANSPORT must be one of/);
  } finally {
    delete process.env.RDMAKIT_TRANSPORT;
  }
});

test("a TCP listener has its port at once, refuses one that is taken, and frees it", async () => {
  for (const hostname of [undefined, "127.0.0.1", "localhost"]) {
    using listener = serve("tcp", { hostname, secret: "a" });
    const { port } = listener.addr;
    assert.equal(await reach("tcp", listener, { secret: "a" }), "tcp");
    assert.throws(() => serve("tcp", { hostname, port }), { name: "RdmaError", code: "EADDRINUSE" });
    listener.close();
    using again = serve("tcp", { hostname, port });
    assert.equal(await reach("tcp", again), "tcp");
    again.close();
    await assert.rejects(reach("tcp", again), { name: "RdmaError", code: "ECONNREFUSED" });
  }
});

test("without a card, the error names the option", { skip: hasCard && "it has a card" }, async () => {
  assert.throws(() => serve("rdma"), /transport: "tcp" or "auto"/);
  await assert.rejects(reach("rdma", { addr: { port: 7471 } }), /transport: "tcp" or "auto"/);
});

test("auto uses RDMA where both ends have it", async () => {
  using listener = serve("auto");
  assert.equal(await reach("auto", listener), hasCard ? "rdma" : "tcp");
  if (!onIwarp) assert.equal(await reach("tcp", listener), "tcp");
});

test("auto remembers a peer that has only TCP, until that refuses", async () => {
  using listener = serve("tcp");
  const tried = [];
  for (let i = 0; i < 2; i++) assert.equal(await reach("auto", listener, { tried }), "tcp");
  assert.deepEqual(tried, ["rdma", "tcp", "tcp"]);
  listener.close();
  if (!hasCard || onIwarp) return;
  using restarted = serve("rdma", { port: listener.addr.port });
  assert.equal(await reach("auto", restarted), "rdma");
});

test("auto does not wait out a peer that is silent on RDMA", async () => {
  using listener = serve("tcp");
  let aborted;
  const rdma = (signal) => aborted = once(signal, "abort").then(() => signal.throwIfAborted());
  assert.equal(await reach("auto", listener, { rdma }), "tcp");
  await assert.rejects(aborted, { name: "AbortError" });
});

test("a listener has no TCP port unless it was asked for", needsPortsApart, async () => {
  using listener = serve("rdma");
  await assert.rejects(reach("tcp", listener), { code: "ECONNREFUSED" });
});

test("auto refuses a port that another program has on either transport", needsPortsApart, async () => {
  for (const way of ["tcp", "rdma"]) {
    using other = serve(way);
    assert.equal(await reach(way, other), way);
    assert.throws(() => serve("auto", { port: other.addr.port }), { code: "EADDRINUSE" });
  }
});

test("a wrong secret or allow's refusal is no reason to try the other transport", needsCard, async () => {
  for (const options of [{ secret: "a" }, { secret: "b", allow: () => false }]) {
    using listener = serve("auto", options);
    const tried = [];
    await assert.rejects(reach("auto", listener, { secret: "b", tried }), { code: "EACCES" });
    assert.deepEqual(tried, ["rdma"]);
  }
});

test("on TCP, allow sees the plain address, and each refusal is EACCES", async () => {
  const seen = [];
  using denying = serve("tcp", { family: "ipv4", allow: (address) => void seen.push(address.hostname) });
  await assert.rejects(reach("tcp", denying), { code: "EACCES", message: /allow/ });
  assert.deepEqual(seen, ["127.0.0.1"]);
  using listener = serve("tcp", { secret: "a" });
  await assert.rejects(reach("tcp", listener, { secret: "b" }), {
    code: "EACCES",
    message: /another secret/,
  });
  await assert.rejects(reach("tcp", listener), { code: "EACCES", message: /has none/ });
});

test("on TCP, more silent clients than the backlog do not keep the rightful one waiting", async () => {
  const errors = [];
  using listener = serve("tcp", { secret: "a", timeout: 60_000, onError: (error) => errors.push(error) });
  const silent = Array.from({ length: 300 }, () => connectTcp(listener.addr.port, "127.0.0.1"));
  using stack = new DisposableStack();
  stack.defer(() => silent.forEach((socket) => socket.destroy()));
  await Promise.all(silent.map((socket) => once(socket.on("error", () => {}), "connect")));
  assert.equal(await reach("tcp", listener, { secret: "a" }), "tcp");
  assert.deepEqual(errors, [], "it got in only when others had been pushed out");
});
