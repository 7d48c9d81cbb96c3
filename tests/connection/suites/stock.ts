// rdma-core's programs at the other end, in both roles.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answerPings, fillText, PingClient, RPING_QUEUES } from "../../../tools/rping.ts";
import { connect, listen, listenDatagram } from "../../../connection/mod.ts";
import { acceptNext, connectedPair, receiveBytes } from "../../support/connections.ts";
import { address, needs, needsKernel, onlyInLab } from "../../support/environment.ts";
import { onceListening, stock, succeeded } from "../../support/stock_peers.ts";
import { assertBytes, pattern, rdmaError } from "../../support/verbs.ts";

const reach = (port, options = {}) => onceListening(() => connect({ hostname: address, port, ...options }));
const ten = (step) => Promise.all(Array.from({ length: 10 }, step));

async function receiveTen(end) {
  for (const bytes of await ten(() => receiveBytes(end))) assert.equal(bytes.length, 100);
}

test("rping -V verifies what our server writes back", async () => {
  using listener = listen({ port: 0, ...RPING_QUEUES });
  await using client = stock(`rping -c -V -C 5 -S 65535 -a ${address} -p ${listener.addr.port}`);
  using connection = await acceptNext(listener);
  assert.equal(await answerPings(connection), 5);
  assert.doesNotMatch(await succeeded(client), /mismatch/);
});

test("rping's server reads our text, and we verify what it writes back", async () => {
  await using server = stock(`rping -s -v -V -S 100 -a ${address} -p 17174`);
  using connection = await reach(17174, RPING_QUEUES);
  const client = new PingClient(connection, 100), text = new Uint8Array(100);
  for (let round = 0; round < 3; round++) await client.ping(round);
  connection.close();
  fillText(text, 2);
  assert.ok((await succeeded(server)).includes(new TextDecoder().decode(text.subarray(0, 99))));
});

test("a ping client notices a server that writes nothing back, and a server a client that is none", async () => {
  using pair = await connectedPair();
  const sends = [1, 2].map(() => pair.b.send(new Uint8Array(16)));
  await assert.rejects(new PingClient(pair.a, 64).ping(0), rdmaError("EBADMSG", /byte 0/));
  await Promise.all([...sends, pair.b.send(pattern(15))]);
  await assert.rejects(answerPings(pair.a), rdmaError("EPROTO", /15 bytes/));
});

test("rdma_client and rdma_server each swap 16 bytes with us", async () => {
  using listener = listen({ port: 0 });
  await using client = stock(`rdma_client -s ${address} -p ${listener.addr.port}`);
  await using server = stock(`rdma_server -s ${address} -p 17471`);
  using accepted = await acceptNext(listener);
  assertBytes(await receiveBytes(accepted), new Uint8Array(16));
  await accepted.send(pattern(16));
  assert.equal(await accepted.receive(), null);
  using dialled = await reach(17471);
  await dialled.send(pattern(16));
  assertBytes(await receiveBytes(dialled), new Uint8Array(16));
  for (const child of [client, server]) assert.match(await succeeded(child), /end 0/);
});

test("ucmatose's client, which never retries, completes over three connections", async () => {
  using listener = listen({ port: 0 });
  await using client = stock(`ucmatose -c 3 -s ${address} -p ${listener.addr.port}`);
  const ends = await Promise.all([1, 2, 3].map(() => acceptNext(listener)));
  await Promise.all(ends.map((end) => ten(() => end.send(pattern(100)))));
  await Promise.all(ends.map(receiveTen));
  for (const end of ends) end.close();
  assert.match(await succeeded(client), /test complete\nreturn status 0/);
});

test("ucmatose's server, which sends first, completes over three connections", async () => {
  await using server = stock(`ucmatose -c 3 -b ${address} -p 17472`);
  const ends = [await reach(17472), await reach(17472), await reach(17472)];
  await Promise.all(ends.map(receiveTen));
  await Promise.all(ends.map((end) => ten(() => end.send(pattern(100)))));
  for (const end of ends) assert.deepEqual(await end.closed, {});
  for (const end of ends) end.close();
  assert.match(await succeeded(server), /test complete\nreturn status 0/);
});

test(
  "udaddy's client finds our datagram socket and gets its answers",
  needs("datagrams", needsKernel),
  async () => {
    using socket = listenDatagram({ hostname: address, port: 7174 });
    await using client = stock(`udaddy -s ${address}`);
    for (const datagram of await ten(() => socket.receive())) {
      assert.deepEqual([datagram.length, datagram.immediate], [100, datagram.from.qpNumber]);
      await socket.send(datagram.bytes, datagram.from);
    }
    assert.match(await succeeded(client), /test complete\nreturn status 0/);
  },
);

test("udaddy's server is found by its port and answers", needs("datagrams", needsKernel), async () => {
  await using server = stock(`udaddy -b ${address}`);
  using socket = listenDatagram({ hostname: address });
  const peer = await onceListening(() => socket.resolve({ hostname: address, port: 7174 }));
  await ten(() => socket.send(pattern(100), peer, { immediate: socket.qpNumber }));
  for (const { from, length } of await ten(() => socket.receive())) {
    assert.ok(from === peer && length === 100);
  }
  assert.match(await succeeded(server), /test complete\nreturn status 0/);
});

test(
  "mckey's sender reaches us, and we reach its receiver",
  needs("datagrams", onlyInLab),
  async () => {
    using socket = listenDatagram({ hostname: address });
    await socket.joinMulticast("239.1.1.2");
    await using sender = stock(`mckey -s -m 239.1.1.2 -b ${address}`);
    await using receiver = stock(`mckey -m 239.1.1.3 -b ${address}`);
    const group = await socket.joinMulticast("239.1.1.3", { sendOnly: true });
    await receiver.waitFor("receiving data transfers");
    await ten(() => socket.send(pattern(100), group));
    for (const { from, length, immediate } of await ten(() => socket.receive())) {
      assert.deepEqual([length, immediate], [100, from.qpNumber]);
    }
    for (const child of [sender, receiver]) {
      assert.match(await succeeded(child), /test complete\nreturn status 0/);
    }
  },
);

test("a killed peer process looks like a disconnect", async () => {
  await using server = stock(`rdma_server -s ${address} -p 17473`);
  using connection = await reach(17473);
  const waiting = connection.receive();
  server.kill("SIGKILL");
  assert.deepEqual([await waiting, await connection.closed], [null, {}]);
  await assert.rejects(connection.send(pattern(1)), rdmaError("ECONNRESET", /process has ended/));
});
