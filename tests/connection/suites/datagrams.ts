import assert from "node:assert/strict";
import { test } from "node:test";
import { listenDatagram } from "../../../connection/mod.ts";
import { openDevice } from "../../../verbs/mod.ts";
import { reasonOf, receiveBytes } from "../../support/connections.ts";
import {
  address,
  address6,
  deviceName,
  inLab,
  needs,
  needsKernel,
  onlyInLab,
} from "../../support/environment.ts";
import { assertBytes, pattern, rangeError, rdmaError, typeError } from "../../support/verbs.ts";

const open = (options = {}) => listenDatagram({ hostname: address, ...options });

for (const hostname of inLab ? [address, address6] : [address]) {
  test(
    `datagrams up to maxPayload arrive exactly at ${hostname}, and from is the way back`,
    needs("datagrams", needsKernel),
    async () => {
      using a = open({ hostname }), b = open({ hostname });
      const senders = new Set();
      for (const length of [0, 1, 100, a.maxPayload]) {
        await a.send(pattern(length, 1), b.addr, { immediate: length });
        using datagram = await b.receive();
        assert.deepEqual([datagram.immediate, String(datagram.from)], [length, `${hostname}#${a.qpNumber}`]);
        assertBytes(datagram.bytes, pattern(length, 1));
        senders.add(datagram.from);
        await b.send(datagram.bytes, datagram.from);
        using answer = await a.receive();
        assertBytes(answer.bytes, pattern(length, 1));
        assert.equal(answer.from, await a.resolve(b.addr));
      }
      assert.equal(senders.size, 1);
    },
  );
}

test(
  "a datagram socket refuses what it cannot send, and goes on",
  needs("datagrams", needsKernel),
  async () => {
    using a = open(), b = open();
    const peer = await a.resolve(b.addr), gone = open();
    gone.close();
    await assert.rejects(a.send(pattern(a.maxPayload + 1), peer), rangeError(/datagram/));
    await assert.rejects(a.send(pattern(1), "host"), typeError(/hostname, port/));
    await assert.rejects(b.send(pattern(1), peer), typeError(/another datagram socket/));
    await assert.rejects(a.send(pattern(1), gone.addr), rdmaError("ECONNREFUSED", /nobody listens/));
    await assert.rejects(gone.send(pattern(1), peer), typeError(/datagram socket is closed/));
    assert.throws(() => open({ port: a.addr.port }), rdmaError("EADDRINUSE"));
    assert.throws(() => open({ hostname: "127.0.0.1" }), rdmaError("ENODEV", /loopback/));
    await a.send(pattern(2), peer);
    assertBytes(await receiveBytes(b), pattern(2));
  },
);

test(
  "a shutdown waits for sends that are still being looked up, and a close cancels them",
  needs("datagrams", needsKernel),
  async () => {
    using a = open(), b = open(), c = open();
    await Promise.all([a.send(pattern(5, 1), b.addr), a.send(pattern(5, 2), b.addr), a.shutdown()]);
    for (const seed of [1, 2]) assertBytes(await receiveBytes(b), pattern(5, seed));
    const cancelled = reasonOf(c.send(pattern(1), b.addr)), waiting = c.receive();
    c.close();
    assert.deepEqual([(await cancelled).code, await waiting], ["ECANCELED", null]);
  },
);

test("closing a borrowed domain closes its datagram socket", needs("datagrams", needsKernel), async () => {
  using device = openDevice(deviceName), b = open();
  const a = open({ pd: device.createProtectionDomain() }), peer = await a.resolve(b.addr);
  await a.send(pattern(4), peer);
  const cancelled = reasonOf(a.send(pattern(1), peer));
  a.pd.close();
  assert.equal((await cancelled).code, "ECANCELED");
  assertBytes(await receiveBytes(b), pattern(4));
});

test(
  "a group's members get its datagrams until they leave",
  needs("datagrams", onlyInLab),
  async () => {
    using sender = listenDatagram(), stays = open(), leaves = open();
    const group = await sender.joinMulticast("239.1.1.1", { sendOnly: true });
    await stays.joinMulticast("239.1.1.1");
    const membership = await leaves.joinMulticast("239.1.1.1");
    await sender.send(pattern(50, 1), group);
    for (const member of [stays, leaves]) {
      using datagram = await member.receive();
      assertBytes(datagram.bytes, pattern(50, 1));
      assert.equal(String(datagram.from), `${address}#${sender.qpNumber}`);
    }
    membership.close();
    await sender.send(pattern(50, 2), group);
    assertBytes(await receiveBytes(stays), pattern(50, 2));
    await sender.send(pattern(50, 3), leaves.addr);
    assertBytes(await receiveBytes(leaves), pattern(50, 3));
    await assert.rejects(leaves.send(pattern(1), membership), typeError(/closed/));
    await assert.rejects(sender.joinMulticast(address), { message: /multicast/ });
  },
);
