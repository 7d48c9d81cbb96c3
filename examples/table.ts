// A server exposes one table to many clients through a shared domain and a shared receive pool. Each client reads
// rows and increments a counter without the server's program, and then reports by message. One more client floods
// the server and never takes its answers, which holds up nobody. Both sides run here, in one process.
//
//   deno run --allow-ffi examples/table.ts ADDRESS [CLIENTS] [DEVICE]
//   bun examples/table.ts ADDRESS [CLIENTS] [DEVICE]
import process from "node:process";
import {
  connect,
  type Connection,
  type ConnectionRequest,
  listen,
  openDevice,
  RemoteRegion,
} from "../mod.ts";

const [hostname, clientsText = "200", deviceName] = process.argv.slice(2);
if (hostname === undefined) {
  throw new Error('Give the address of an RDMA interface. "rdmakit devices" lists them');
}
const CLIENTS = Number(clientsText);
const LOOKUPS = 5;
const ROWS = 1024;

// The table is 64-bit words: the counter, and then the square of each row's number.
using device = openDevice(deviceName);
const pd = device.createProtectionDomain();
const table = pd.allocate(8 * (1 + ROWS), { remoteRead: true, remoteAtomic: true });
const words = new BigUint64Array(table.buffer, 0, 1 + ROWS);
for (let row = 0; row < ROWS; row++) words[1 + row] = BigInt(row * row);

// All clients share 64 buffers, where each would otherwise have its own.
const receives = pd.createReceivePool({ count: 64, size: 256 });
using listener = listen({ hostname, port: 0, receives, sendDepth: 4, timeout: 60_000 });

async function serve(request: ConnectionRequest): Promise<void> {
  using connection = await request.accept({ privateData: table.remote.toBytes() });
  for await (using report of connection.messages()) {
    try {
      await connection.send(report.bytes);
    } catch {
      // Its client has left or does not answer, which ends only this connection.
      return;
    }
  }
}

async function acceptAll(): Promise<void> {
  for await (const request of listener) serve(request).catch(console.error);
}

function join(): Promise<Connection> {
  const queues = { receives: { count: 1, size: 256 }, sendDepth: 4, copyPoolSize: 1024 };
  return connect({ hostname, port: listener.addr.port, timeout: 60_000, ...queues });
}

async function work(connection: Connection, client: number): Promise<void> {
  const remote = RemoteRegion.fromBytes(connection.privateData);
  const value = new BigUint64Array(1);
  for (let i = 0; i < LOOKUPS; i++) {
    const row = (client * LOOKUPS + i) % ROWS;
    await connection.read(value, remote.slice(8 * (1 + row)));
    if (value[0] !== BigInt(row * row)) throw new Error(`Row ${row} holds ${value[0]}`);
    await connection.fetchAdd(remote, 1n);
  }
  await connection.send(Uint32Array.of(client));
  using answer = await connection.receive();
  if (answer?.bytes[0] !== client % 256) throw new Error(`Client ${client} got the wrong answer`);
}

acceptAll().catch(console.error);
const clients = await Promise.all(Array.from({ length: CLIENTS }, join));

// It sends more messages than the pool has buffers, while the server's handler is stuck on its second answer.
using stalled = await join();
await Promise.all(Array.from({ length: 100 }, () => stalled.send(new Uint8Array(256))));

await Promise.all(clients.map(work));
console.log(`${CLIENTS} clients made ${LOOKUPS} look-ups each, and the counter is ${words[0]}`);
for (const client of clients) client.close();
