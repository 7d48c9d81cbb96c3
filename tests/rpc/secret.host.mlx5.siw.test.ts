// Who may connect to a call server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, listen } from "../../mod.ts";
import { TcpConnection } from "../../protocols/kit/tcp-connection.ts";
import { listenOver } from "../../protocols/kit/transport.ts";
import { encodeGreeting } from "../../protocols/rpc/greeting.ts";
import { connectRpc, listenRpc } from "../../protocols/rpc/mod.ts";
import { reasonOf } from "../support/connections.ts";
import { abridged, address, inLab } from "../support/environment.ts";
import { until } from "../support/process.ts";
import { assertEchoes, bytesOf, callFrame, GREETING, KIB, noise, onTcp, serving } from "./support.ts";

const secret = "correct horse";
const natively = { skip: inLab && "it runs on the simulated card" };
const SMALL = { receives: { count: 8, size: 2048 }, sendDepth: 4, copyPoolSize: 4096 };

/** All that a server sends before it ends the connection. */
async function heardOn(connection) {
  const messages = [];
  try {
    if (onTcp) {
      for (let message; (message = await connection.receive());) messages.push([...message.bytes]);
    } else for await (using message of connection.messages()) messages.push([...message.bytes]);
  } catch {
    // It may end as a failure.
  }
  connection.close();
  return messages;
}

/** Connects, and passes the greetings. */
async function greet(target) {
  if (!onTcp) return await connect(target);
  const connection = await TcpConnection.dial(target);
  connection.send(target.privateData);
  return Object.assign(connection, { privateData: (await connection.receive())?.bytes });
}

test("a client is refused with a wrong secret, with none, or with one that the server lacks", async () => {
  using guarded = await serving({}, { secret }, { secret });
  using open = await serving();
  await assert.rejects(guarded.dial({ secret: "wrong" }), { code: "EACCES", message: /another secret/ });
  await assert.rejects(guarded.dial({}), { code: "EACCES", message: /server has a secret/ });
  await assert.rejects(open.dial({ secret }), { code: "EACCES", message: /server has none/ });
  await until(() => guarded.errors.length === 2, "the reports");
  assert.deepEqual([...guarded.errors, ...open.errors].map(({ code }) => code), Array(3).fill("EACCES"));
  assert.deepEqual([guarded.server.load.clients, open.server.load.clients], [1, 1]);
  await assertEchoes(guarded.client, 100 * KIB);
});

test("allow is asked about each client", async () => {
  const asked = [];
  using rig = await serving({}, { allow: ({ hostname }) => asked.push(hostname) === 1 });
  await assert.rejects(rig.dial(), { code: "EACCES" });
  assert.deepEqual([asked, rig.server.load.clients], [[address, address], 1]);
  await assertEchoes(rig.client);
});

test("a recorded greeting and proof admit nobody, at either end", async () => {
  let ran = 0;
  using rig = await serving({ count: () => void ran++ }, { secret }, { secret });
  const target = { hostname: address, port: rig.server.addr.port, ...SMALL };
  using relay = onTcp
    ? listenOver({ port: 0, transport: "tcp" }, {
      tcp: (socket) => Promise.resolve(new TcpConnection(socket)),
    })
    : listen({ port: 0 });
  const dial = () => reasonOf(connectRpc({ hostname: address, port: relay.addr.port, secret }));
  async function take(connection) {
    const message = await connection.receive(), bytes = message.bytes.slice();
    message.close?.();
    return bytes;
  }

  async function nextRequest() {
    if (!onTcp) return await relay.next();
    const connection = await relay.accept();
    const accept = ({ privateData }) => (connection.send(privateData), connection);
    return { privateData: await take(connection), accept };
  }

  const first = dial(), request = await nextRequest(), greeting = request.privateData.slice(0, 32);
  using toServer = await greet({ ...target, privateData: greeting, receives: { count: 8, size: 6144 } });
  const answer = toServer.privateData.slice(0, 32);
  using toClient = await request.accept({ privateData: answer });
  const clientProof = await take(toClient);
  await toServer.send(clientProof);
  const serverProof = await take(toServer);
  assert.equal(serverProof.length, 32);
  for (const connection of [toClient, toServer]) connection.close();
  await first;
  await until(() => rig.server.load.clients === 1, "the recorded client to leave");

  const again = await greet({ ...target, privateData: greeting }), heard = heardOn(again);
  await again.send(clientProof);
  const call = bytesOf([callFrame(0, "count")]);
  if (onTcp) again.socket.write(call);
  else await again.send(Uint8Array.of(8, 0, ...call)).catch(() => {});
  assert.deepEqual([await heard, ran, rig.server.load.clients], [[[0]], 0, 1]);

  for (const reflects of [false, true]) {
    const second = dial();
    using impostor = await (await nextRequest()).accept({ privateData: answer });
    const proof = await take(impostor);
    await impostor.send(reflects ? proof : serverProof);
    assert.equal((await second).code, "EACCES");
  }
});

test("clients that connect and say nothing get no place, and do not keep a rightful one out", async () => {
  using rig = await serving({}, { secret, maxClients: 2, timeout: inLab ? 60_000 : 4000 }, { secret });
  const privateData = encodeGreeting({ ...GREETING, challenge: noise(16) });
  const target = { hostname: address, port: rig.server.addr.port, privateData, timeout: 60_000, ...SMALL };
  const silent = [];
  while (silent.length < (abridged ? 10 : 100)) {
    // On TCP a client can hold back even its greeting.
    const connecting = onTcp && silent.length % 2 ? TcpConnection.dial(target) : greet(target);
    silent.push(connecting.then(heardOn, () => []));
    // Those beyond the server's places are not answered until others have been pushed out.
    await (silent.length <= 8 ? connecting : Promise.race([connecting.catch(() => {}), sleep(5)]));
  }
  assert.equal(rig.server.load.clients, 1);
  await assertEchoes(await rig.dial({ secret, timeout: 60_000 }), 100 * KIB);
  rig.server.close();
  assert.deepEqual((await Promise.all(silent)).flat(), []);
});

test("a client that proves nothing is dropped when its time is up", natively, async () => {
  const errors = [];
  using server = listenRpc({ port: 0, secret, timeout: 500, onError: (error) => errors.push(error) }, {
    echo() {},
  });
  const privateData = encodeGreeting({ ...GREETING, challenge: noise(16) });
  const heard = await greet({ hostname: address, port: server.addr.port, privateData, ...SMALL }).then(
    heardOn,
    () => [],
  );
  await until(() => errors.length > 0, "the report");
  assert.deepEqual([heard, errors[0].code], [[], "ETIMEDOUT"]);
});
