// Programs that the tests of rdmakit/rpc run in a process of their own.

import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { openDevice } from "../../mod.ts";
import { connectRpc, listenRpc } from "../../protocols/rpc/mod.ts";
import { address } from "../support/environment.ts";
import { assertEchoes, MIB, serving } from "./support.ts";

const PROGRAMS = {
  /** Nothing but the server keeps it alive. */
  serve(port) {
    const server = listenRpc({ port: Number(port) }, {
      echo: (body) => body,
      get: () => new Uint8Array(200 * MIB).fill(1),
      hold: () => new Promise(() => console.log("holding")),
    });
    console.log(`port ${server.addr.port}.`);
  },
  /** Nothing but a pending call keeps it alive. */
  async forgetful() {
    const server = listenRpc({ port: 0 }, {
      later: (body) => sleep(150, body, { ref: false }),
      async *endless(body) {
        for (;;) yield await sleep(150, body, { ref: false });
      },
    });
    server.unref();
    const client = await connectRpc({ hostname: address, port: server.addr.port });
    client.call("later", Uint8Array.of(7)).then(async (reply) => {
      const { value } = await client.stream("endless", reply).next();
      console.log(`got ${value[0]}`);
    });
  },
  /** It takes on all the clients that locked memory has room for. */
  async full() {
    using rig = await serving();
    const clients = [rig.client];
    await assertEchoes(rig.client, 20 * MIB);
    try {
      for (;;) clients.push(await rig.dial());
    } catch {
      await Promise.all(
        clients.flatMap((client) => [200_000, 9000, 64].map((size) => assertEchoes(client, size))),
      );
    }
    console.log(`${clients.length} clients`);
  },
  /** The rest of the program takes all the locked memory. */
  async crowded() {
    using rig = await serving();
    using device = openDevice();
    const pd = device.createProtectionDomain();
    try {
      for (;;) pd.allocate(4096);
    } catch (error) {
      console.log(error.code);
    }
    await assertEchoes(rig.client, MIB);
    console.log("passed");
  },
};

await PROGRAMS[process.argv[2]](process.argv[3]);
