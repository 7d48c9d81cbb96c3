// A server's process of `--overhead`: prints its addresses as JSON, and serves until its input ends.
import process from "node:process";
import { serve } from "./service.ts";

console.log(JSON.stringify(await serve(JSON.parse(process.argv[2]))));
process.stdin.resume().on("end", () => process.exit());
