// Runs our side of one test of `--overhead` for some seconds, in processes that have the flags given:
//
//   deno run -A bench/overhead/profile.ts mlx5 echo --cpu-prof --cpu-prof-md
//   bun bench/overhead/profile.ts null queued-100000 --cpu-prof-md
import process from "node:process";
import { findCase, PROVIDERS } from "./cases.ts";
import type { Order } from "./child.ts";
import { openLauncher, scriptCommand } from "./processes.ts";

const [wanted, test, ...flags] = process.argv.slice(2);
const provider = PROVIDERS.find((name) => name === wanted);
if (provider === undefined || findCase(provider, test ?? "") === undefined) {
  console.error(`Usage: profile.ts ${PROVIDERS.join("|")} TEST [the runtime's flags]`);
  process.exit(2);
}
await using launcher = await openLauncher(provider);
const order: Order = { provider, test, turns: 64, alone: true, flags };
process.stdout.write(await launcher.run([...scriptCommand("child", flags), JSON.stringify(order)]));
