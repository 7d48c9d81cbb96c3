// Programs that must exit by themselves, or must not. The arguments are a name and, for a client, a port.
import process from "node:process";
import { fetch } from "../../adapters/http/mod.ts";
import net from "../../adapters/net/mod.ts";
import { address } from "./environment.ts";
import { pattern } from "./sockets.ts";

const [name, port] = process.argv.slice(2);

await {
  unref() {
    net.createServer().unref().listen(0, address);
    net.connect(port, address).unref().on("connect", () => console.log("connected")).resume();
  },
  ref: () => net.connect(port, address).unref().ref().on("data", (chunk) => console.log(`${chunk}`)),
  throws() {
    process.on("uncaughtException", ({ message }) => console.log(message));
    const socket = net.connect(port, address).on("data", (chunk) => {
      socket.write("next");
      throw new Error(`${chunk}`);
    });
  },
  exit() {
    const socket = net.connect(port, address, () => socket.write(pattern(200_000), () => process.exit()));
  },
  close() {
    const socket = net.connect(port, address, () => {
      for (let i = 0; i < 20; i++) socket.write(pattern(10_000, i * 10_000));
      socket.destroy();
      process.exit();
    });
  },
  fetch: async () => console.log(await (await fetch(`http://${address}:${port}/`)).text()),
}[name]();
