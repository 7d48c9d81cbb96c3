// A server that echoes messages and offers each client some memory, and a client that uses both.
//
//   deno run --allow-ffi examples/echo.ts --listen [PORT]
//   bun examples/echo.ts ADDRESS [PORT]
import process from "node:process";
import { connect, type ConnectionRequest, listen, RemoteRegion } from "../mod.ts";

const [hostname = "--listen", portText = "7471"] = process.argv.slice(2);
const port = Number(portText);

async function serve(request: ConnectionRequest): Promise<void> {
  // The domain is this client's alone, and the region closes with it.
  const memory = request.pd.allocate(4096, { remoteRead: true, remoteWrite: true });
  await using connection = await request.accept({ privateData: memory.remote.toBytes() });
  for await (using message of connection.messages()) await connection.send(message.bytes);
}

if (hostname === "--listen") {
  using listener = listen({ port, keepAlive: true });
  console.log(`Listening on port ${listener.addr.port}`);
  for await (const request of listener) serve(request).catch(console.error);
} else {
  const encoder = new TextEncoder();
  const decoder = new TextDecoder();
  await using connection = await connect({ hostname, port });

  await connection.send(encoder.encode("hello"));
  using reply = await connection.receive();
  console.log(`Echoed: ${decoder.decode(reply?.bytes)}`);

  // The server's program takes no part in these two.
  const memory = RemoteRegion.fromBytes(connection.privateData);
  await connection.write(encoder.encode("remote memory"), memory);
  const word = new Uint8Array(6);
  await connection.read(word, memory.slice(7));
  console.log(`Read back: ${decoder.decode(word)}`);
}
