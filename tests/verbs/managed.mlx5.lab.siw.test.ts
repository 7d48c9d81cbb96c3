// Level 1 on queue pairs that the connection manager has connected, which is the only way on iWARP.

import assert from "node:assert/strict";
import { test } from "node:test";
import { connect as dial, createCmChannel, listen, openDevice } from "../../mod.ts";
import { address, deviceName } from "../support/environment.ts";
import {
  assertBytes,
  openPair,
  pattern,
  perform,
  postReceive,
  type Side,
  succeed,
  typeError,
} from "../support/verbs.ts";

/** Connects `a` to `b`. Closing the result disconnects them. */
async function connect({ a, b }: { a: Side; b: Side }) {
  const channel = createCmChannel();
  const listener = channel.createId();
  const id = channel.createId();
  const wait = { signal: AbortSignal.timeout(30_000) };
  listener.bind({ family: "ipv4", hostname: address, port: 0 });
  listener.listen();
  await id.resolveAddress(listener.localAddr!);
  await id.resolveRoute();
  id.connect({ qpNumber: a.qp.qpNumber });
  const { id: accepted } = await listener.nextEvent(wait);
  accepted.bringUp(b.qp);
  accepted.accept({ qpNumber: b.qp.qpNumber });
  if ((await id.nextEvent(wait)).type === "CONNECT_RESPONSE") {
    id.bringUp(a.qp);
    id.establish();
  }
  assert.equal((await accepted.nextEvent(wait)).type, "ESTABLISHED");
  return channel;
}

test("both ends send, write and read, and are ready to", async () => {
  using pair = openPair({ connect: false });
  for (const side of [pair.a, pair.b]) postReceive(side);
  assert.equal(pair.a.qp.state, "init");
  using _ = await connect(pair);
  for (const [seed, [from, to]] of [[pair.a, pair.b], [pair.b, pair.a]].entries()) {
    const bytes = pattern(3000, seed);
    const local = { region: from.region, offset: 4096, length: 3000 };
    const remote = to.region.remote.slice(8192);
    from.bytes.set(bytes, 4096);
    await perform(from, { opcode: "send", local });
    assert.equal((await succeed(to.cq))[0].length, 3000);
    await perform(from, { opcode: "write", local, remote });
    await perform(from, { opcode: "read", local: { ...local, offset: 12288 }, remote });
    for (const copy of [to.region.view(0, 3000), to.region.view(8192, 3000), from.region.view(12288, 3000)]) {
      assertBytes(copy, bytes);
    }
    assert.deepEqual([from.qp.state, from.qp.query().state], ["rts", "rts"]);
  }
});

test("a send that is refused because it came too early never goes out", async () => {
  using pair = openPair({ connect: false });
  const { a, b } = pair;
  const send = (length: number) =>
    a.qp.postSend(a.qp.prepareSend({ opcode: "send", local: { region: a.region, length } }));
  for (const _ of [0, 1]) postReceive(b);
  assert.throws(() => send(1), typeError(/cannot send yet/));
  using _ = await connect(pair);
  send(2);
  assert.equal((await succeed(b.cq))[0].length, 2);
});

test("one device holds more queues than Soft-iWARP's provider can map by itself", () => {
  using device = openDevice(deviceName);
  const pd = device.createProtectionDomain();
  const make = () =>
    pd.createQueuePair({ cq: device.createCompletionQueue({ depth: 2 }), sendDepth: 1, receiveDepth: 1 });
  assert.equal(new Set(Array.from({ length: 60 }, () => make().qpNumber)).size, 60);
});

test("localhost and its like mean this host's card", async () => {
  using listener = listen({ hostname: address, port: 0 });
  for (const hostname of ["localhost", "127.0.0.1", "::1", "0.0.0.0"]) {
    const accepted = listener.next().then((request) => request.accept());
    using client = await dial({ hostname, port: listener.addr.port });
    using server = await accepted;
    assert.equal(client.remoteAddr.hostname, address);
    await client.send(pattern(100));
    using message = await server.receive();
    assertBytes(message.bytes, pattern(100));
  }
});
