// Who may connect to a call server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, listen } from "../../mod.ts";
import { encodeGreeting } from "../../protocols/rpc/greeting.ts";
import { connectRpc } from "../../protocols/rpc/mod.ts";
import { acceptNext, reasonOf } from "../support/connections.ts";
import { abridged, address, inLab } from "../support/environment.ts";
import { until } from "../support/process.ts";
import { assertEchoes, bytesOf, callFrame, GREETING, KIB, noise, serving } from "./support.ts";

const secret = "correct horse";
const SMALL = { receives: { count: 8, size: 2048 }, sendDepth: 4, copyPoolSize: 4096 };

/** All that a server sends before it ends the connection. */
async function heardOn(connection) {
  const messages = [];
  try {
    for await (using message of connection.messages()) messages.push([...message.bytes]);
  } catch {
    // It may end as a failure.
  }
  connection.close();
  return messages;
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
  using relay = listen({ port: 0 });
  const dial = () => reasonOf(connectRpc({ hostname: address, port: relay.addr.port, secret }));
  async function take(connection) {
    using message = await connection.receive();
    return message.bytes.slice();
  }

  const first = dial(), request = await relay.next(), greeting = request.privateData.slice(0, 32);
  using toServer = await connect({ ...target, privateData: greeting, receives: { count: 8, size: 6144 } });
  const answer = toServer.privateData.slice(0, 32);
  using toClient = await request.accept({ privateData: answer });
  const clientProof = await take(toClient);
  await toServer.send(clientProof);
  const serverProof = await take(toServer);
  assert.equal(serverProof.length, 32);
  for (const connection of [toClient, toServer]) connection.close();
  await first;
  await until(() => rig.server.load.clients === 1, "the recorded client to leave");

  const again = await connect({ ...target, privateData: greeting }), heard = heardOn(again);
  await again.send(clientProof);
  await again.send(Uint8Array.of(8, 0, ...bytesOf([callFrame(0, "count")]))).catch(() => {});
  assert.deepEqual([await heard, ran, rig.server.load.clients], [[[0]], 0, 1]);

  const second = dial();
  using impostor = await acceptNext(relay, { privateData: answer });
  await take(impostor);
  await impostor.send(serverProof);
  assert.equal((await second).code, "EACCES");
});

test("clients that connect and say nothing get no place, and do not keep a rightful one out", async () => {
  using rig = await serving({}, { secret, maxClients: 2, timeout: inLab ? 60_000 : 4000 }, { secret });
  const privateData = encodeGreeting({ ...GREETING, challenge: noise(16) });
  const target = { hostname: address, port: rig.server.addr.port, privateData, timeout: 60_000, ...SMALL };
  const silent = [];
  while (silent.length < (abridged ? 10 : 100)) {
    const connecting = connect(target);
    silent.push(connecting.then(heardOn, () => []));
    // Those beyond the server's places are not answered until others have been pushed out.
    await (silent.length <= 8 ? connecting : Promise.race([connecting.catch(() => {}), sleep(5)]));
  }
  assert.equal(rig.server.load.clients, 1);
  await assertEchoes(await rig.dial({ secret, timeout: 60_000 }), 100 * KIB);
  rig.server.close();
  assert.deepEqual((await Promise.all(silent)).flat(), []);
});
