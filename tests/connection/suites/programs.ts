// The command and the examples, as processes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answerPings } from "../../../tools/rping.ts";
import { listen } from "../../../connection/mod.ts";
import { acceptNext } from "../../support/connections.ts";
import { address, deviceName, needs, needsKernel, notInGuests } from "../../support/environment.ts";
import { runScript, startCli } from "../../support/process.ts";
import { stock, succeeded } from "../../support/stock_peers.ts";

test("rdmakit ping prints times until Ctrl-C, and with --listen answers rping -V", notInGuests, async () => {
  using listener = listen({ port: 0 });
  await using client = startCli(["ping", `${address}:${listener.addr.port}`, "--size", "1k", "-i", "20ms"]);
  await using server = startCli(["ping", "--listen", "--once", "--port", "17175", "--bind", address]);
  using connection = await acceptNext(listener);
  const answered = answerPings(connection);
  await client.waitFor(/1024 bytes from \S+: seq=3 time=\d+\.\d{3} ms\n/);
  client.kill("SIGINT");
  const [, verified] = /\d+ sent, (\d+) verified\nrtt min\/avg\/max\/mdev = [\d./]+ ms\n$/.exec(
    await succeeded(client),
  );
  assert.ok(await answered >= Number(verified));

  await server.waitFor("Listening on");
  assert.doesNotMatch(await succeeded(stock(`rping -c -V -C 4 -a ${address} -p 17175`)), /mismatch/);
  assert.match(await succeeded(server), /: 4 answered\n/);
});

test(
  "200 clients of the table example count exactly, beside one that is stalled",
  needs("atomics", notInGuests),
  async () => {
    const options = { permissions: ["--allow-ffi"] };
    const { code, stdout, stderr } = await runScript(
      "examples/table.ts",
      [address, "200", deviceName],
      options,
    );
    assert.deepEqual([code, stderr], [0, ""]);
    assert.equal(stdout, "200 clients made 5 look-ups each, and the counter is 1000\n");
  },
);

test(
  "idle connections, listeners and datagram sockets let the process end",
  needs("datagrams", needsKernel),
  async () => {
    const { code, stdout, stderr } = await runScript("tests/support/connection_child.ts", ["idle"]);
    assert.deepEqual([code, stdout], [0, "received 7\n"], stderr);
  },
);
