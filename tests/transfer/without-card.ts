// A user's program that needs no card. It prints the transport that moved its bytes.
import assert from "node:assert/strict";
import process from "node:process";
import { allocateMemory } from "../../mod.ts";
import { connectTransfer, listenTransfer } from "../../protocols/transfer/mod.ts";

const [transport, device = "mlx5_0"] = process.argv.slice(2), devices = [device];
const common = { hostname: "127.0.0.1", secret: "known", transport, devices };
const blocks = [{ localOffset: 1, remoteOffset: 2, length: 100_000 }];
using theirs = allocateMemory(2 ** 20), ours = allocateMemory(2 ** 20);
await using server = listenTransfer({ ...common, port: 0 });
server.publish("kv", theirs, { write: true, devices });
await using peer = await connectTransfer({ ...common, port: server.addr.port });
const local = peer.register(ours), kv = await peer.open("kv");
ours.bytes.fill(7);
await kv.write(local, blocks);
assert.deepEqual([...theirs.view(100_001, 2)], [7, 0]);
theirs.bytes.fill(8);
await kv.read(local, blocks);
assert.deepEqual([...ours.view(100_000, 2)], [8, 7]);
console.log(peer.rails.map(({ transport }) => transport).join());
