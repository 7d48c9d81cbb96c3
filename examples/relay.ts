// Passes each RDMA connection on to a TCP server, so that one that knows nothing of RDMA can be reached over it.
//
//   deno run --allow-ffi --allow-net examples/relay.ts RDMA_PORT TCP_PORT CLIENTS [TCP_HOST]
//
// CLIENTS has the addresses and networks that may connect, such as 192.0.2.7,198.51.100.0/24. The server takes each of
// them for this host.
import { BlockList, connect, isIPv6 } from "node:net";
import process from "node:process";
import { createServer } from "../adapters/net/mod.ts";

const [rdmaPort, tcpPort, clients, host = "127.0.0.1"] = process.argv.slice(2);
if (clients === undefined) throw new TypeError("Give RDMA_PORT, TCP_PORT and the addresses of the clients");

const admitted = new BlockList();
for (const [address, bits] of clients.split(",").map((network) => network.trim().split("/"))) {
  const family = isIPv6(address) ? "ipv6" : "ipv4";
  if (bits === undefined) admitted.addAddress(address, family);
  else admitted.addSubnet(address, parseInt(bits), family);
}

const server = createServer({
  allowHalfOpen: true,
  allow: ({ hostname, family }) => admitted.check(hostname, family),
}, (client) => {
  const upstream = connect({ host, port: Number(tcpPort), allowHalfOpen: true, noDelay: true });
  client.pipe(upstream).pipe(client);
  // Each direction ends by itself. Only a failure has to be passed on.
  client.on("error", () => upstream.resetAndDestroy());
  upstream.on("error", () => client.resetAndDestroy());
});
server.listen(rdmaPort, () => console.log(`Listening on port ${server.address()?.port}`));
