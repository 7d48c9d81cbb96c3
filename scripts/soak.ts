// npm run soak: the fault campaign on two lab hosts. Host 0 runs Deno and host 1 Bun, unless --runtime names
// one for both. Other arguments go to the campaign, which bounds its own time.

import process from "node:process";
import { shellQuote } from "../tools/common/programs.ts";
import { runInForeground, type Runtime, RUNTIMES, scriptCommand, warmDenoCache } from "./tasks.ts";

const args = process.argv.slice(2);
const position = args.indexOf("--runtime");
const chosen = position < 0 ? undefined : args.splice(position, 2)[1] ?? "";
const runtimes = RUNTIMES.filter((name) => chosen === undefined || name === chosen);
if (runtimes.length === 0) {
  console.error("--runtime takes deno or bun");
  process.exit(2);
}

function campaign(runtime: Runtime): string {
  return scriptCommand(runtime, "tests/soak/main.ts", args).map(shellQuote).join(" ");
}

if (args.includes("--help")) {
  process.exit(await runInForeground(scriptCommand("deno", "tests/soak/main.ts", ["--help"])));
}

const [first, second = first] = runtimes.map(campaign);
const script = `if [ "$RDMAKIT_LAB_HOST" = 0 ]; then exec ${first}; else exec ${second}; fi`;
const lab = ["lab", "--hosts", "2", "--cards", "2", "--label", "--timeout", "12h", "--", "sh", "-c", script];
warmDenoCache(["tests/soak/main.ts", "tests/soak/agent-main.ts"]);
process.exitCode = await runInForeground(scriptCommand("deno", "cli/main.ts", lab));
