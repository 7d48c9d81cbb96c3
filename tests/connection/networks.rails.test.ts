// Two hosts with two cards each: the choice of a card, and networks that differ or change.
import assert from "node:assert/strict";
import { test } from "node:test";
import { survey } from "../../bench/machine.ts";
import { openSession, serve } from "../../bench/mod.ts";
import { connect, listen, openDevice, RemoteRegion } from "../../mod.ts";
import { acceptNext, receiveBytes } from "../support/connections.ts";
import { disturb, sh } from "../support/disturb.ts";
import { deviceName, hostIndex, interfaceName, peerAddress, secondCard } from "../support/environment.ts";
import { barrier, exchange, isServer } from "../support/pair.ts";
import { assertBytes, pattern, rdmaError } from "../support/verbs.ts";

const timeout = 60_000;

/** A connection from this host to the other, and the other's to this one. */
async function bothWays(name, options = {}) {
  using listener = listen({ port: 0, timeout, ...options.listen });
  const port = await exchange(name, listener.addr.port);
  const ends = [connect({ hostname: peerAddress, port, timeout, ...options.connect }), acceptNext(listener)];
  return await Promise.allSettled(ends);
}

test("each card can have a listener of its own on one port, and a client goes through the one it names", async () => {
  const cards = [{ deviceName, peerAddress }, secondCard];
  using first = listen({ port: 7480, device: deviceName }),
    second = listen({ port: 7480, device: secondCard.deviceName });
  await barrier("cards listen");
  for (const [i, { deviceName: device, peerAddress: hostname }] of cards.entries()) {
    const ends = await Promise.all([
      connect({ hostname, port: 7480, device, timeout }),
      acceptNext([first, second][i]),
    ]);
    using client = ends[0], server = ends[1];
    assert.deepEqual(ends.map(({ pd }) => pd.device.name), [device, device]);
    await client.send(pattern(7, i));
    assertBytes(await receiveBytes(server), pattern(7, i));
    await barrier("card used");
  }
});

test("with unequal MTUs the smaller client carries 64 KiB, and the larger is refused by name", async () => {
  const link = `ip link set ${interfaceName} mtu`;
  await using _mtu = await disturb(`${link} ${isServer ? 1500 : 9000}`, `${link} 9000`);
  const [dialled, accepted] = await bothWays("mtu");
  const [working, refused] = isServer ? [dialled, accepted] : [accepted, dialled];
  using end = working.value;
  assert.equal(refused.reason?.code, isServer ? "EMSGSIZE" : "ECONNREFUSED");
  assert.match(refused.reason.message, /MTU is 4096 bytes.*only 1024/);
  const table = end.pd.allocate(65536, { remoteRead: true }), into = new Uint8Array(65536);
  table.bytes.set(pattern(65536, hostIndex));
  await end.read(into, RemoteRegion.fromJSON(await exchange("mtu table", table.remote)));
  assertBytes(into, pattern(65536, 1 - hostIndex));
  await barrier("mtu read");
});

test("a connection outlives a flush of the neighbours and the loss of its route, and names a changed neighbour", async () => {
  for (const change of ["neighbour", "route"]) {
    const ends = (await bothWays(change, { connect: { ackTimeout: 15 } })).map(({ value }) => value);
    using client = ends[0], server = ends[1];
    await sh(`ip neighbour flush dev ${interfaceName}`);
    await client.send(pattern(3));
    assertBytes(await receiveBytes(server), pattern(3));
    await barrier(`${change} ready`);
    if (!isServer && change === "neighbour") {
      const entry = `${peerAddress} dev ${interfaceName}`;
      await using _entry = await disturb(
        `ip neighbour replace ${entry} nud reachable lladdr 02:00:00:00:00:99`,
        `ip neighbour delete ${entry}`,
      );
      await assert.rejects(client.receive(), rdmaError("ENETRESET", /Ethernet address.*has changed/));
    } else if (!isServer) {
      const route = `${peerAddress.replace(/\d+$/, "0")}/24 dev ${interfaceName}`;
      await using _route = await disturb(`ip route delete ${route}`, `ip route add ${route}`);
      // With no route, the kernel takes a peer to be on the link.
      await client.send(pattern(3));
    }
    await barrier(`${change} done`);
  }
});

test("the benchmark takes card and GID from the address that is bound, or else from the one that is dialled", async () => {
  const hostname = secondCard.peerAddress6, stop = new AbortController(), listening = Promise.withResolvers();
  const serving = isServer && serve({ port: 0, signal: stop.signal, onListening: listening.resolve });
  const port = await exchange("bench port", isServer ? await listening.promise : 0);
  try {
    if (isServer) return;
    await using session = await openSession({ server: { hostname, port } });
    const { device, peer } = session.report();
    assert.deepEqual([device, peer.device], [secondCard.deviceName, secondCard.deviceName]);
  } finally {
    await barrier("bench done").finally(() => stop.abort());
    await serving;
  }
  const { card } = survey({ bind: secondCard.address6 });
  using device = openDevice(card.device);
  assert.deepEqual([device.gid({ port: card.port, gidIndex: card.gidIndex }).gid, card.address], [
    secondCard.address6,
    secondCard.address6,
  ]);
});
