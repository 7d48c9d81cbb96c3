// Two simulated devices, and a link that is cut.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, listen } from "../../mod.ts";
import { cutLink } from "../support/cards.ts";
import * as first from "../support/environment.ts";
import { output } from "../support/process.ts";
import { assertBytes, pattern, rdmaError } from "../support/verbs.ts";

const second = first.secondCard!;

async function dial(listener, hostname: string) {
  const accepting = listener.next().then((request) => request.accept({ keepAlive: false, ackTimeout: 10 }));
  return await Promise.all([connect({ hostname, port: listener.addr.port, ackTimeout: 10 }), accepting]);
}

async function assertCarries([client, server]) {
  await client.send(pattern(1000));
  assertBytes((await server.receive()).bytes, pattern(1000));
}

test("each address leads to its own device, and neither device reaches the other's network", async () => {
  assert.deepEqual([second.deviceName, second.address], ["mlx5_1", "198.51.100.1"]);
  for (const card of [first, second]) {
    for (const hostname of [card.address, card.address6]) {
      using listener = listen({ hostname, port: 0 });
      const ends = await dial(listener, hostname);
      await assertCarries(ends);
      assert.deepEqual(ends.map((end) => end.pd.device.name), [card.deviceName, card.deviceName]);
      for (const end of ends) end.close();
    }
  }
  const across = connect({ hostname: second.address, localAddress: first.address, port: 7000 });
  await assert.rejects(across, rdmaError("EHOSTUNREACH"));
});

test("a cut link loses requests, disconnects and new connections, and spares the other", async () => {
  using listener = listen({ port: 0 });
  const spared = await dial(listener, first.address);
  const [client, server] = await dial(listener, second.address);
  using cut = cutLink(second.deviceName);
  await assert.rejects(client.send(pattern(8)), rdmaError("RETRY_EXC_ERR"));
  client.close();
  await assert.rejects(
    connect({ hostname: second.address, port: listener.addr.port }),
    rdmaError("ETIMEDOUT"),
  );
  await assertCarries(spared);
  await sleep(50);
  assert.equal(server.closeInfo, undefined);

  cut.restore();
  await assert.rejects(server.send(pattern(8)), rdmaError("RETRY_EXC_ERR"));
  const again = await dial(listener, second.address);
  await assertCarries(again);
  for (const end of [server, ...spared, ...again]) end.close();
});

test("a request outlasts a cut that is shorter than its retries", async () => {
  using listener = listen({ port: 0 });
  const accepting = listener.next().then((request) => request.accept());
  using client = await connect({ hostname: second.address, port: listener.addr.port, ackTimeout: 17 });
  using server = await accepting;
  using cut = cutLink(second.deviceName);
  const carried = assertCarries([client, server]);
  assert.equal(await Promise.race([carried, sleep(50, "waiting")]), "waiting");
  cut.restore();
  await carried;
});

test("libc opens the files of the devices at the kernel's paths", async () => {
  assert.equal(await output("cat", ["/sys/class/infiniband_verbs/uverbs1/ibdev"]), "mlx5_1\n");
});
