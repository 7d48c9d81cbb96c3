// A whole program, which must end by itself.

import process from "node:process";
import { Valkey } from "iovalkey";
import { Connector } from "rdmakit/valkey";
import { address } from "../support/environment.ts";

const [port, ending] = process.argv.slice(2);
const valkey = new Valkey({ host: address, port: Number(port), Connector });
console.log(await valkey.ping());
for (let i = 0; ending === "publish" && i < 6000; i++) await valkey.publish("c", "");
if (ending === "quit" || ending === "publish") await valkey.quit();
// Deno can crash if it ends by itself while its compiler is still at work.
if (ending === "publish") process.exit();
if (ending === "unref") valkey.stream.unref();
if (ending === "throw") {
  valkey.stream.on("data", () => {
    throw new Error("from a listener");
  });
  valkey.ping();
}
