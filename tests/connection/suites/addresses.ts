// How names, addresses and devices decide a connection's way, and bursts of clients.

import assert from "node:assert/strict";
import dns from "node:dns";
import { test } from "node:test";
import { connect, connectSocket, listen, listenSocket, openDevice } from "../../../mod.ts";
import { acceptNext, dial, reasonOf, receiveBytes } from "../../support/connections.ts";
import {
  abridged,
  address,
  address6,
  deviceName,
  notInGuests,
  onCard,
  onIwarp,
} from "../../support/environment.ts";
import { readExactly } from "../../support/sockets.ts";
import { assertBytes, pattern, rdmaError, typeError } from "../../support/verbs.ts";
import { warningsOf } from "../../support/warnings.ts";

const needsIpv6 = { skip: onCard && "the card may have no IPv6 address" };

/** Makes a pair of connections, moves a message, and gives the client's two addresses. */
async function reach(listener, options) {
  const ends = await dial(listener, options);
  using client = ends[0], server = ends[1];
  await client.send(pattern(9));
  assertBytes(await receiveBytes(server), pattern(9));
  return [client.localAddr.hostname, client.remoteAddr.hostname];
}

/** Has every name resolve to these addresses. */
function resolvingTo(...addresses) {
  const { lookup } = dns;
  dns.lookup = (_name, _options, done) => done(null, addresses.map((address) => ({ address })));
  return { [Symbol.dispose]: () => dns.lookup = lookup };
}

test("an IPv4 address works in the form that it has as a GID", async () => {
  const hostname = `::ffff:${address}`;
  using listener = listen({ hostname, port: 0 });
  assert.equal(listener.addr.family, "ipv4");
  assert.deepEqual(await reach(listener, { hostname, localAddress: hostname }), [address, address]);
});

test("every GID of the card can be pasted as a host name", {
  skip: onCard && "a card's GIDs need not all be reachable",
}, async () => {
  using device = openDevice(deviceName), listener = listen({ port: 0 });
  for (const { gid } of device.gids().filter(({ type }) => type === "roce-v2")) {
    const plain = gid.replace("::ffff:", "");
    assert.deepEqual(await reach(listener, { hostname: gid }), [plain, plain]);
  }
});

test("a named device has a listener on its addresses, and a client start from one", needsIpv6, async () => {
  using listener = listen({ device: deviceName, port: 0 });
  assert.equal(listener.addr.hostname, address);
  for (const hostname of [address, address6]) {
    assert.deepEqual(await reach(listener, { hostname, device: deviceName }), [hostname, hostname]);
  }
  using ipv6 = listen({ device: deviceName, family: "ipv6", port: 0 });
  assert.equal(ipv6.addr.hostname, address6);
  await assert.rejects(connect({ hostname: address, port: ipv6.addr.port }), rdmaError("ECONNREFUSED"));
});

test("a device that is not there is named, at every level", async () => {
  const to = { hostname: address, port: 7471 }, missing = rdmaError("ENODEV", /"absent0".*no such device/);
  for (const open of [connect, connectSocket]) {
    await assert.rejects(open({ ...to, device: "absent0" }), missing);
  }
  for (const open of [listen, listenSocket]) {
    assert.throws(() => open({ port: 0, device: "absent0" }), missing);
  }
  assert.throws(
    () => listen({ ...to, device: "absent0" }),
    rdmaError("EXDEV", new RegExp(`is on ${deviceName}`)),
  );
  await assert.rejects(connect({ ...to, device: 1 }), typeError(/device must be a name/));
});

test(
  "a name's next address is tried after a refusal, and the refusal reported if none works",
  needsIpv6,
  async () => {
    for (const [wrong, right] of [[address6, address], [address, address6]]) {
      using _names = resolvingTo(wrong, right), listener = listen({ hostname: right, port: 0 });
      assert.deepEqual(await reach(listener, { hostname: "both" }), [right, right]);
      listener.close();
      await assert.rejects(
        connect({ hostname: "both", port: listener.addr.port }),
        rdmaError("ECONNREFUSED"),
      );
    }
  },
);

test(
  "a name's next address is tried after silence, but not after a rejection with data",
  { skip: (onCard || abridged) && "it runs on the simulated card, and in a whole run" },
  async () => {
    using _names = resolvingTo(address6, address), silent = listen({ hostname: address6, port: 0 });
    using listener = listen({ hostname: address, port: silent.addr.port });
    assert.deepEqual(await reach(listener, { hostname: "both", timeout: 2000 }), [address, address]);
    (await silent.next()).close();
    const refused = reasonOf(connect({ hostname: "both", port: silent.addr.port }));
    (await silent.next()).reject({ privateData: pattern(3) });
    assertBytes((await refused).privateData.subarray(0, 3), pattern(3));
  },
);

test("a burst beyond the backlog is served by a socket listener that sits in accept", async () => {
  const options = { receiveBufferSize: 4096, sendBufferSize: 4096, timeout: 60_000 };
  // Soft-iWARP gives up a connect after 10 s, and a guest can take longer over 300.
  const few = abridged || onIwarp, count = few ? 12 : 300, sockets = [];
  using listener = listenSocket({ port: 0, backlog: few ? 4 : undefined, ...options });
  const serving = (async () => {
    for await (const socket of listener) sockets.push(socket), socket.write(pattern(4));
  })();
  try {
    await Promise.all(Array.from({ length: count }, async () => {
      const socket = await connectSocket({ hostname: address, port: listener.addr.port, ...options });
      sockets.push(socket);
      assertBytes(await readExactly(socket, 4), pattern(4));
    }));
  } finally {
    listener.close();
    await serving;
    for (const socket of sockets) socket.abort();
  }
});

test("a burst beyond the backlog is served by a listener that sits in next", notInGuests, async () => {
  using listener = listen({ port: 0, backlog: 2 });
  const accepted = [],
    clients = Array.from({ length: 20 }, () => connect({ hostname: address, port: listener.addr.port }));
  const serving = (async () => {
    for await (const request of listener) accepted.push(request.accept());
  })();
  const ends = await Promise.all(clients).finally(() => listener.close());
  await serving;
  assert.equal(accepted.length, 20);
  for (const end of [...ends, ...await Promise.all(accepted)]) end.close();
});

test("connectSocket says that a plain listener is not a socket", notInGuests, async () => {
  using listener = listen({ port: 0 });
  const refused = reasonOf(connectSocket({ hostname: address, port: listener.addr.port }));
  using _server = await acceptNext(listener);
  assert.match((await refused).message, /not a socket.*listenSocket/);
});

test("a misspelt option is refused with the real name, before anything listens", notInGuests, async () => {
  assert.throws(
    () => listen({ port: 0, host: address }),
    /listen has no option "host". Did you mean "hostname"/,
  );
  assert.throws(() => listen({ port: 0, receives: { cuont: 1 } }), /receives has no option "cuont".*"count"/);
  await assert.rejects(connect({ hostname: address, port: 1, keepalive: true }), /"keepalive".*"keepAlive"/);
});

test("allow keeps a client out with EACCES, also where it throws or forgets to answer at once", async () => {
  const asked = [],
    answers = [() => false, () => assert.fail("broken"), () => Promise.resolve(true), () => true];
  using listener = listen({ port: 0, allow: ({ hostname }) => (asked.push(hostname), answers.shift()()) });
  const warnings = await warningsOf(async () => {
    for (let i = 0; i < 3; i++) {
      await assert.rejects(connect({ hostname: address, port: listener.addr.port }), {
        code: "EACCES",
        message: /allow/,
      });
    }
  });
  assert.match(warnings.join(), /allow failed. broken/);
  for (const end of await dial(listener)) end.close();
  assert.deepEqual(asked, Array(4).fill(address));
});
