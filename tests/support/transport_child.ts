// Echoes through each client and server of the adapters, and prints what carried it. The argument is the transport.
import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import process from "node:process";
import { buffer, text } from "node:stream/consumers";
import { Agent, createServer, fetch, serve } from "../../adapters/http/mod.ts";
import net from "../../adapters/net/mod.ts";

const transport = process.argv[2];
const bytes = Buffer.from(Uint32Array.from({ length: 500_000 }, (_, i) => i).buffer);

await using echo = net.createServer({ transport }, (socket) => socket.pipe(socket)).listen(0);
await once(echo, "listening");
const client = net.connect({ port: echo.address().port, transport }).end(bytes);
assert.ok(bytes.equals(await buffer(client)));

await using web = serve({ port: 0, transport }, ({ body }) => new Response(body));
const response = await fetch(`http://localhost:${web.addr.port}/`, { method: "PUT", body: bytes, transport });
assert.ok(bytes.equals(await response.bytes()));

const node = createServer({ transport }, ({ socket }, response) => response.end(socket.transport)).listen(0);
const [answer] = await once(get({ port: node.address().port, agent: new Agent({ transport }) }), "response");
console.log(client.transport, response.transport, await text(answer));
node.close();
