import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";
import { connect, listen, openCapture } from "../../mod.ts";
import { address, deviceName, interfaceName, peerAddress } from "../support/environment.ts";
import { barrier, exchange, isServer } from "../support/pair.ts";
import { pattern } from "../support/verbs.ts";

test("a capture on Soft-iWARP finds the interface, and sees a message inside TCP", async () => {
  using capture = openCapture({ device: deviceName });
  assert.deepEqual([capture.origin.via, capture.origin.interface], ["netdev", interfaceName]);
  using listener = listen({ hostname: address, port: 0 });
  const port = await exchange("capture's port", listener.addr.port);
  const message = pattern(200);
  using connection =
    await (isServer ? (await listener.next())!.accept() : connect({ hostname: peerAddress, port }));
  if (!isServer) await connection.send(message);
  for await (const { bytes } of capture.packets({ signal: AbortSignal.timeout(30_000) })) {
    if (Buffer.from(bytes).includes(Buffer.from(message))) break;
  }
  await barrier("captured");
});
