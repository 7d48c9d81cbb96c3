// The connection manager on iWARP, whose handshake, limits and ports are not those of InfiniBand and RoCE.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { eventError } from "../../cm/errors.ts";
import { createCmChannel, listen, openDevice } from "../../mod.ts";
import { dial, reasonOf, receiveBytes } from "../support/connections.ts";
import { address, address6, deviceName, interfaceName } from "../support/environment.ts";
import { runCli, startCli, until } from "../support/process.ts";
import { isListening, stock, succeeded } from "../support/stock_peers.ts";
import { assertBytes, pattern, rangeError, rdmaError } from "../support/verbs.ts";
import * as ids from "./suites/ids.ts";

function queuePairs(device) {
  const pd = device.createProtectionDomain();
  const cq = device.createCompletionQueue();
  return [0, 1].map(() => pd.createQueuePair({ cq }));
}

test("ids connect with 251 bytes each way, unpadded, and a write follows", async () => {
  using device = openDevice(deviceName);
  using channel = createCmChannel();
  const [near, far] = queuePairs(device);
  const { pd, cq } = near;
  const listener = ids.listen(channel);
  const client = await ids.route(channel, listener.localAddr);
  assert.deepEqual([client.transport, client.route.paths], ["iwarp", []]);
  assert.throws(
    () => client.connect({ qpNumber: near.qpNumber, privateData: pattern(252) }),
    rangeError(/at most 251/),
  );
  client.connect({ qpNumber: near.qpNumber, privateData: pattern(251, 1) });
  const { id: server, privateData } = await ids.expect(listener, "CONNECT_REQUEST");
  assertBytes(privateData, pattern(251, 1));
  server.bringUp(far);
  server.accept({ qpNumber: far.qpNumber, privateData: pattern(251, 2) });
  assertBytes((await ids.expect(client, "ESTABLISHED")).privateData, pattern(251, 2));
  await ids.expect(server, "ESTABLISHED");

  const [table, local] = [pd.allocate(200, { remoteWrite: true }), pd.allocate(200)];
  local.bytes.set(pattern(200, 3));
  near.postSend(near.prepareSend({ opcode: "write", local, remote: table.remote }));
  await until(() => cq.poll() > 0, "the write's completion");
  await until(() => table.bytes[199] === local.bytes[199], "the write's last byte");
  assertBytes(table.bytes, pattern(200, 3));
  client.close();
  near.close();
  await ids.expect(server, "DISCONNECTED");
});

test("a rejection carries 251 bytes, and no listener is a refusal without any", async () => {
  using device = openDevice(deviceName);
  using channel = createCmChannel();
  const listener = ids.listen(channel);
  const to = listener.localAddr;
  async function refusal({ qpNumber }) {
    const client = await ids.route(channel, to);
    client.connect({ qpNumber });
    throw eventError(await ids.expect(client, "REJECTED"), to);
  }
  const [first, second] = queuePairs(device);
  const rejected = reasonOf(refusal(first));
  (await ids.expect(listener, "CONNECT_REQUEST")).id.reject({ privateData: pattern(251) });
  assertBytes((await rejected).privateData, pattern(251));
  listener.close();
  await assert.rejects(refusal(second), rdmaError("ECONNREFUSED", /nobody listens/));
});

test("a listener takes both families, on every card or on a named one", async () => {
  for (const device of [undefined, deviceName]) {
    using listener = listen({ port: 0, device });
    for (const hostname of [address, address6]) {
      const ends = await dial(listener, { hostname, device });
      using client = ends[0];
      using server = ends[1];
      assert.equal(server.remoteAddr.hostname, hostname);
      await client.send(pattern(5));
      assertBytes(await receiveBytes(server), pattern(5));
    }
  }
});

test("a port that TCP has says so", async () => {
  const server = createServer();
  await once(server.listen(0, address), "listening");
  try {
    assert.throws(() => listen({ port: server.address().port }), rdmaError("EADDRINUSE", /ports are TCP's/));
  } finally {
    server.close();
  }
});

test("rdmakit devices shows the interface and the addresses, which no GID is", async () => {
  assert.match(
    (await runCli(["devices"])).stdout,
    new RegExp(`interface ${interfaceName}[^]*address +${address} `),
  );
});

test("rdmakit ping is either end of rping", async () => {
  await using ours = startCli(["ping", "--listen", "--once", "--device", deviceName, "--port", "17175"]);
  await using theirs = stock(`rping -s -V -S 1000 -a ${address} -p 17176`);
  await ours.waitFor("Listening");
  await using client = stock(`rping -c -V -C 3 -S 1000 -a ${address} -p 17175`);
  assert.doesNotMatch(await succeeded(client), /mismatch/);
  assert.match((await ours.finished).stdout, /3 answered/);
  await until(() => isListening(17176), "rping to listen");
  const { stdout, stderr } = await runCli(
    `ping ${address}:17176 -c 3 -i 0 -s 1000 -d ${deviceName}`.split(" "),
  );
  assert.match(stdout, /3 sent, 3 verified/, stderr);
  await succeeded(theirs);
});
