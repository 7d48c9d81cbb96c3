// One call on the transport that is named, by a program that reads no variable or file.

import { Buffer } from "node:buffer";
import process from "node:process";
import { connectRpc, inPlace, listenRpc } from "../../protocols/rpc/mod.ts";

const options = { transport: process.argv[2], secret: "portable" };
const body = new Uint8Array(3 << 20).map((_, i) => i % 251);
await using server = listenRpc({ port: 0, ...options }, { echo: (body) => inPlace(body) });
await using client = await connectRpc({ hostname: "localhost", port: server.addr.port, ...options });
console.log(client.transport, Buffer.compare(await client.call("echo", body), body));
