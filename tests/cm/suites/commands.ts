import assert from "node:assert/strict";
import { test } from "node:test";
import { createCmChannel } from "../../../cm/mod.ts";
import * as c from "../../../ffi/mod.ts";
import { parseIpv6 } from "../../../util/ip-text.ts";
import { address, deviceName, needsKernel } from "../../support/environment.ts";
import { Card, fill } from "../../support/level0.ts";
import {
  anywhere,
  assertWrites,
  connectBoth,
  counting,
  dial,
  expect,
  here,
  listen,
  route,
  softRoce,
} from "./ids.ts";

test("commands out of turn, and bad arguments, never reach C", needsKernel, async () => {
  using channel = createCmChannel();
  const commands = {
    resolveRoute: [],
    connect: [{ qpNumber: 1 }],
    accept: [{ qpNumber: 1 }],
    reject: [],
    establish: [],
    bringUp: [null],
    disconnect: [],
    notify: [],
    initialAttributes: ["init"],
    joinMulticast: [{ ...here, hostname: "239.1.1.1" }],
    leaveMulticast: [{ ...here, hostname: "239.1.1.1" }],
    migrate: [null],
  };
  const wildcard = channel.createId({ portSpace: "udp" });
  wildcard.bind(anywhere);
  const closed = channel.createId();
  closed.close();
  closed.close();
  for (const id of [channel.createId(), wildcard, listen(channel, anywhere), closed]) {
    for (const [name, values] of Object.entries(commands)) {
      await assert.rejects(async () => await id[name](...values), TypeError, name);
    }
  }
  for (const name of ["handle", "localAddr", "remoteAddr", "route", "deviceName"]) {
    assert.throws(() => closed[name], /is closed/);
  }
  const id = await route(channel, { ...here, port: 1 });
  assert.throws(() => id.connect(), /qpNumber must be a number/);
  assert.throws(() => id.initialAttributes("rtr"), /needs a CONNECT_REQUEST or CONNECT_RESPONSE/);
  assert.throws(() => id.connect({ qpNumber: 1, retryCount: 8 }), RangeError);
  assert.throws(() => id.connect({ qpNumber: 1, privateData: "text" }), TypeError);
  assert.throws(() => id.connect({ qpNumber: 1, initiatorDepth: 254 }), /above the device's limit/);
  for (const length of [57, 300]) {
    assert.throws(() => id.connect({ qpNumber: 1, privateData: counting(length) }), /at most 56/);
  }
  assert.throws(() => id.setOptions({ toss: 1 }), /no option "toss"/);
  assert.throws(() => channel.createId({ portSpace: "sctp" }), TypeError);
});

test("options take effect", softRoce, async () => {
  using card = new Card(deviceName);
  using channel = createCmChannel();
  const [first, second] = [channel.createId(), channel.createId()];
  for (const id of [first, second]) {
    id.setOptions({ reuseAddress: true });
    id.bind({ ...here, port: first.localAddr?.port ?? 0 });
  }
  assert.throws(() => first.listen(), { code: "EADDRINUSE", message: /reuseAddress/ });

  const only = listen(channel, { family: "ipv6", hostname: "::", port: 0 }, { ipv6Only: true });
  await expect((await dial(channel, card, { ...here, port: only.localAddr.port })).id, "REJECTED");
  const both = listen(channel, { family: "ipv6", hostname: "::", port: 0 }, { ipv6Only: false });
  const id = await route(channel, { ...here, port: both.localAddr.port }, { tos: 0x68, ackTimeout: 11 });
  assert.equal(id.route.paths[0].tos, 0x68);
  id.connect({ qpNumber: card.createQp(c.IBV_QPT_RC).qp_num });
  (await expect(both, "CONNECT_REQUEST")).id.accept({ qpNumber: card.createQp(c.IBV_QPT_RC).qp_num });
  await expect(id, "CONNECT_RESPONSE");
  assert.equal(id.initialAttributes("rts").attributes.timeout, 11);
});

test("a path of the caller's replaces route resolution", softRoce, async () => {
  using channel = createCmChannel();
  const id = channel.createId();
  await id.resolveAddress({ ...here, port: 1 }, { from: here });
  const gid = { raw: parseIpv6(id.route.sourceGid) };
  const record = fill(new c.ibv_path_data(), {
    path: { sgid: gid, dgid: gid, pkey: 0xffff, mtu: c.IBV_MTU_512, reversible_numpath: 0x81 },
  });
  assert.throws(() => id.setOptions({ path: [record] }), { code: "EINVAL", message: /flags are GMP/ });
  record.flags = c.IBV_PATH_FLAG_GMP | c.IBV_PATH_FLAG_PRIMARY | c.IBV_PATH_FLAG_BIDIRECTIONAL;
  id.setOptions({ path: [record] });
  await expect(id, "ROUTE_RESOLVED");
  const [{ mtu, sourceGid }] = id.route.paths;
  assert.deepEqual([mtu, sourceGid], [512, `::ffff:${address}`]);
});

test("an abort loses no event, and closing settles every wait", async () => {
  using channel = createCmChannel();
  const id = channel.createId();
  const controller = new AbortController();
  const waits = [id.nextEvent(controller), id.resolveAddress({ ...here, port: 1 }, controller)];
  controller.abort(new Error("enough"));
  await Promise.all(waits.map((wait) => assert.rejects(wait, /enough/)));
  await expect(id, "ADDR_RESOLVED");

  const [next, routing, all] = [id.nextEvent(), id.resolveRoute(), Array.fromAsync(id.events())];
  channel.close();
  await Promise.all([next, routing].map((wait) => assert.rejects(wait, { code: "ECANCELED" })));
  assert.deepEqual([await all, id.isOpen], [[], false]);
  assert.throws(() => channel.createId(), /is closed/);
});

test("a migrated id takes its wait and its events along, and outlives its first channel", async () => {
  using card = new Card(deviceName);
  using first = createCmChannel();
  using second = createCmChannel();
  const [listener, id] = [listen(first), first.createId()];
  const resolving = id.resolveAddress(listener.localAddr);
  id.migrate(second);
  listener.migrate(second);
  first.close();
  await resolving;
  const { client, server } = await connectBoth(second, card, listener);
  await assertWrites(card, client.qp);
  assert.deepEqual([id.channel, server.id.channel].map((channel) => channel === second), [true, true]);
  second.close();
  assert.ok(!id.isOpen && !listener.isOpen);
});
