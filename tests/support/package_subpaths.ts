// A user's program that moves bytes through each subpath. The package tests copy it out of the checkout.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import process from "node:process";
import { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { allocateMemory, connectSocket, listen, NodeSocket, RdmaError, RemoteRegion } from "rdmakit";
import { fetch, serve } from "rdmakit/http";
import net from "rdmakit/net";
import { connectRpc, listenRpc } from "rdmakit/rpc";
import { connectTransfer, listenTransfer } from "rdmakit/transfer";
import { Connector } from "rdmakit/valkey";

const hostname = process.env.RDMAKIT_LAB_ADDRESS!;
const sent = Buffer.from(Uint8Array.from({ length: 100_000 }, (_, i) => i % 251));

/** Each gives back what has become of `sent`. On the way, objects of one subpath meet the classes of another. */
const trips: Record<string, () => Promise<Uint8Array>> = {
  async net() {
    assert.ok(net.Socket.prototype instanceof Duplex);
    const server = net.createServer({ allowHalfOpen: true }, (socket) => socket.pipe(socket));
    await once(server.listen(0, hostname), "listening");
    const socket = await connectSocket({ hostname, port: (server.address() as AddressInfo).port });
    const stream = socket.toNodeStream();
    for (const each of [stream, new net.Socket()]) assert.ok(each instanceof NodeSocket);
    assert.ok(stream instanceof Duplex);
    return await buffer(stream.end(sent)).finally(() => server.close());
  },

  async http() {
    await using server = serve({ hostname, port: 0 }, async (request) => new Response(await request.bytes()));
    const response = await fetch(`http://${hostname}:${server.addr.port}/`, { method: "POST", body: sent });
    return await response.bytes();
  },

  async rpc() {
    await using server = listenRpc({ hostname, port: 0 }, { echo: (body) => body });
    await using client = await connectRpc({ hostname, port: server.addr.port });
    await assert.rejects(client.call("absent", sent), RdmaError);
    return await client.call("echo", sent);
  },

  async transfer() {
    await using server = listenTransfer({ hostname, port: 0, secret: "between us" });
    using memory = allocateMemory(sent.length);
    memory.bytes.set(sent);
    using _published = server.publish("sent", memory);
    await using peer = await connectTransfer({ hostname, port: server.addr.port, secret: "between us" });
    using local = peer.register(allocateMemory(sent.length));
    await (await peer.open("sent")).read(local, [{ localOffset: 0, remoteOffset: 0, length: sent.length }]);
    return local.bytes.slice(0, sent.length);
  },

  /** The server's half of Valkey's transport: each end announces a buffer, into which the other writes. */
  async valkey() {
    using listener = listen({ hostname, port: 0 });
    const connector: { connect(): Promise<Duplex> } = new Connector({
      host: hostname,
      port: listener.addr.port,
    });
    const stream = (await connector.connect()).on("error", () => {});
    stream.write(sent);
    using server = await (await listener.next())!.accept();
    const ours = server.pd.allocate(2 * sent.length, { remoteWrite: true }), offer = Buffer.alloc(32);
    offer.writeUInt16BE(3);
    offer.writeBigUInt64BE(ours.remote.address, 16);
    offer.writeUInt32BE(ours.remote.length, 24);
    offer.writeUInt32BE(ours.remote.rkey, 28);
    await server.send(offer);
    let theirs: RemoteRegion | undefined, arrived = 0;
    while (theirs === undefined || arrived < sent.length) {
      using message = (await server.receive())!;
      const bytes = Buffer.from(message.bytes);
      if (message.kind === "write") arrived += message.immediate!;
      else if (bytes.readUInt16BE() === 3) {
        const [length, rkey] = [bytes.readUInt32BE(24), bytes.readUInt32BE(28)];
        theirs = new RemoteRegion({ address: bytes.readBigUInt64BE(16), length, rkey });
      }
    }
    await server.write(ours.bytes.subarray(0, arrived), theirs, { immediate: arrived });
    let echoed = Buffer.alloc(0);
    for await (const chunk of stream) if ((echoed = Buffer.concat([echoed, chunk])).length >= arrived) break;
    return echoed;
  },
};

for (const [name, trip] of Object.entries(trips)) {
  assert.ok(sent.equals(await trip()), name);
  console.log(name);
}
