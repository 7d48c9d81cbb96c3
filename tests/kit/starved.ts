// A server of each kind on TCP, which has no descriptor to spare until its input ends.
import { closeSync, openSync } from "node:fs";
import { once } from "node:events";
import { createServer } from "node:net";
import process from "node:process";
import net from "../../adapters/net/mod.ts";
import { listenOn } from "../../tools/common/tcp.ts";

const greet = (socket) => socket.end("hello");
const ours = net.createServer({ transport: "tcp" }, greet).listen(0, "127.0.0.1");
await once(ours, "listening");
const ports = [ours.address().port, await listenOn(createServer(greet), { hostname: "127.0.0.1", port: 0 })];
const ended = once(process.stdin.resume(), "end");
console.log("starting");

const held = [];
try {
  for (;;) held.push(openSync("/dev/null", "r"));
} catch {
  console.log(`full: ${ports}.`);
}
await ended;
held.forEach((fd) => closeSync(fd));
console.log("freed");
