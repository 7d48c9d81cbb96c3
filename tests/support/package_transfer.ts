// A user's program, which the package tests copy out of the checkout. It prints what it moved.
import assert from "node:assert/strict";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, connectSocket, listen, listenSocket, RemoteRegion } from "rdmakit";
import { ibv_qp } from "rdmakit/ffi";

const hostname = process.env.RDMAKIT_LAB_ADDRESS ?? "127.0.0.1";
const sent = Uint8Array.from({ length: 65536 }, (_, i) => i % 251);

using listener = listen({ hostname, port: 0 });
const connecting = connect({ hostname, port: listener.addr.port, ownQueue: true });
const request = await listener.next();
assert.ok(request);
const region = request.pd.allocate(sent.length, { remoteWrite: true });
await using server = await request.accept({ privateData: region.remote.toBytes() });
await using client = await connecting;

// The receiver has stopped spinning by the time of the write, so the background poll must wake it.
const arriving = server.receive();
await sleep(1000);
await client.write(sent, RemoteRegion.fromBytes(client.privateData), { immediate: 7 });
using message = await arriving;
assert.equal(message?.immediate, 7);
assert.ok(region.bytes.every((value, i) => value === sent[i]));

using sockets = listenSocket({ hostname, port: 0 });
await using near = await connectSocket({ hostname, port: sockets.addr.port });
await using far = await sockets.accept();
await near.write(sent.subarray(7, 8));
const byte = new Uint8Array(1);
assert.deepEqual([await far.read(byte), byte[0]], [1, 7]);

// Both entries share one binding, and a handle of one works in the other.
const qp = client.detach();
assert.equal(ibv_qp.at(qp.handle).qp_num, qp.endpoint.qpNumber);
process.stdout.write(`${process.versions.bun ? "bun" : "deno"} moved ${message.length} bytes\n`);
