// Who may connect to a transfer server. Every client here dials a server of the same test.
import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, Connection, ConnectionRequest, listen } from "../../mod.ts";
import * as format from "../../protocols/transfer/format.ts";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";
import { abridged, notInGuests } from "../support/environment.ts";
import { until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { address, needsRc, secret, simulated, simulatedRc, target } from "./rig.ts";
import { noise, whole } from "./support.ts";

const SMALL = { receives: { count: 2, size: 512 }, sendDepth: 4, copyPoolSize: 4096, timeout: 60_000 };

function serve(options) {
  const errors = [];
  const server = listenTransfer({
    port: 0,
    timeout: 60_000,
    onError: ({ code }) => errors.push(code),
    ...options,
  });
  return Object.assign(server, { errors, published: server.publish("kv", noise(64)) });
}

async function assertServed(peer) {
  using local = peer.register(new Uint8Array(64)), kv = await peer.open("kv");
  await kv.read(local, whole(64));
  assertSameBytes(local.bytes, noise(64));
}

const dial = (server, privateData) =>
  connect({ ...SMALL, hostname: address, port: server.addr.port, privateData });
const greeting = (fields) =>
  format.encodeGreeting({
    version: format.VERSION,
    role: "control",
    card: 0,
    rail: format.newId(),
    challenge: new Uint8Array(16),
    ...fields,
  });

test("a server needs a secret or an allow", simulated, () => {
  assert.throws(() => listenTransfer({ port: 0, secret: undefined }), /TypeError: .*a secret or an allow/);
  assert.throws(() => listenTransfer({ port: 0, secret: "" }), RangeError);
});

test("a wrong secret, none, and one that the server lacks give EACCES", async () => {
  using guarded = serve({ secret, maxRails: 1 }), open = serve({ allow: () => true });
  for (
    const [server, given, message] of [
      [guarded, "another", /another secret/],
      [guarded, undefined, /server has a secret and the client has none/],
      [open, secret, /client has a secret and the server has none/],
    ]
  ) await assert.rejects(connectTransfer({ ...target(server), secret: given }), { code: "EACCES", message });
  await until(() => guarded.errors.length === 2, "both refusals");
  assert.deepEqual([...guarded.errors, ...open.errors], ["EACCES", "EACCES", "EACCES"]);
  using first = await connectTransfer(target(guarded));
  using second = await connectTransfer({ ...target(open), secret: undefined });
  await Promise.all([first, second].map(assertServed));
});

test("allow keeps a client out although it knows the secret", notInGuests, async () => {
  const asked = new Set();
  let answer = false;
  using server = serve({ secret, allow: ({ hostname }) => asked.add(hostname) && answer });
  await assert.rejects(connectTransfer(target(server)), { code: "EACCES", message: /allow/ });
  answer = true;
  using peer = await connectTransfer(target(server));
  await assertServed(peer);
  assert.deepEqual([...asked], [address]);
});

test(
  "a recorded greeting and proof get nothing, and do the rail no harm",
  needsRc(notInGuests),
  async (t) => {
    using server = serve({ secret });
    const { accept } = ConnectionRequest.prototype,
      { send } = Connection.prototype,
      greetings = [],
      sent = [];
    const restore = () => {
      ConnectionRequest.prototype.accept = accept;
      Connection.prototype.send = send;
    };
    t.after(restore);
    ConnectionRequest.prototype.accept = function (options) {
      greetings.push(this.privateData.slice(0, 40));
      return accept.call(this, options);
    };
    Connection.prototype.send = function (bytes) {
      sent.push(Uint8Array.from(bytes));
      return send.call(this, bytes);
    };
    using peer = await connectTransfer(target(server));
    restore();
    const [{ localAddr }] = peer.rails;
    assert.ok([...greetings, ...sent].every((bytes) => !new TextDecoder().decode(bytes).includes(secret)));

    using again = await dial(server, greetings[0]);
    await again.send(sent[0]);
    const answers = await Array.fromAsync(again.messages(), ({ bytes }) => [...bytes]);
    assert.deepEqual(answers, [[0]]);
    await assert.rejects(dial(server, greetings[1]), { code: "ECONNREFUSED" });
    await assertServed(peer);
    assert.deepEqual(peer.rails[0].localAddr, localAddr);
  },
);

test(
  "a client that has proved nothing gets no data connection, and no answer",
  needsRc(notInGuests),
  async () => {
    using server = serve({ secret });
    const fields = { rail: format.newId(), challenge: noise(16) };
    using stranger = await dial(server, greeting(fields));
    await assert.rejects(dial(server, greeting({ ...fields, role: "data" })), { code: "ECONNREFUSED" });
    await stranger.send(format.encodeMessage({ type: "key", publication: server.published.id }));
    assert.deepEqual(await Array.fromAsync(stranger.messages(), ({ bytes }) => [...bytes]), [[0]]);
    assert.equal(server.published.holders, 0);
  },
);

test(
  "a hundred clients that say nothing take no place, and the rightful one is served",
  needsRc({ skip: abridged && "it takes a guest half a minute, so it runs there with --whole" }),
  async () => {
    using server = serve({ secret, maxRails: 1, timeout: simulated.skip ? 15_000 : 5000 });
    let connected = 0, gone = 0, heard = 0;
    const silent = Array.from({ length: 100 }, async () => {
      using connection = await dial(server, greeting({ challenge: noise(16) }));
      connected++;
      if (await connection.receive() !== null) heard++;
    }).map((client) => client.catch(() => gone++));
    await until(() => connected + gone >= 64, "the silent clients");
    using peer = await connectTransfer(target(server));
    await assertServed(peer);
    server.close();
    await Promise.all(silent);
    assert.equal(heard, 0);
    assert.ok(connected > 1 && !server.errors.includes("ENOBUFS"), `${connected}: ${server.errors}`);
  },
);

test("strangers, other versions and too many rails are refused by name", simulatedRc, async () => {
  using server = serve({ allow: () => true, maxRails: 1 });
  const at = { hostname: address, port: server.addr.port };
  await assert.rejects(connect(at), { code: "ECONNREFUSED" });
  await assert.rejects(
    dial(server, greeting({ version: 1 }).subarray(0, 24)),
    ({ privateData }) => /version 2, and the client 1/.test(format.decodeAnswer("fence", privateData).reason),
  );
  using stranger = await dial(server, greeting());
  await assert.rejects(connectTransfer(at), { code: "ENOBUFS", message: /maxRails/ });
  await stranger.send(Uint8Array.of(1, 2, 3));
  await stranger.closed;
  (await connectTransfer(at)).close();
  assert.deepEqual(server.errors.sort(), ["ENOBUFS", "EPROTO", "EPROTO", "EPROTO"]);
  using silent = listen({ port: 0 });
  const accepted = silent.next().then((request) => request.accept());
  await assert.rejects(connectTransfer({ ...at, port: silent.addr.port, timeout: 200 }), {
    code: "ETIMEDOUT",
    message: /listenTransfer/,
  });
  (await accepted).close();
});
