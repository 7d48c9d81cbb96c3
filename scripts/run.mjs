// The entry of every task: sets the machine up, then hands over to scripts/TASK.ts on the pinned Deno.
// It is plain JavaScript because a fresh clone has only Node, of any age, or only Deno or Bun.

import { spawn } from "node:child_process";
import { constants } from "node:os";
import { delimiter, join } from "node:path";
import process from "node:process";
import { hasDevice, installModules, installPackages, PACKAGES, ROOT } from "./setup.mjs";

const [task, ...args] = process.argv.slice(2);
const needs = {
  setup: () => PACKAGES.test,
  test: () => PACKAGES.test,
  start: () => hasDevice() ? PACKAGES.bench : [...PACKAGES.bench, ...PACKAGES.lab, ...PACKAGES.simulatedCard],
  platforms: () => PACKAGES.test,
  soak: () => [...PACKAGES.rdma, ...PACKAGES.lab],
  docs: () => [],
};

try {
  if (!Object.hasOwn(needs, task)) throw new Error(`The tasks are ${Object.keys(needs).join(", ")}`);
  installPackages(needs[task]());
  installModules();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}

if (task !== "setup") {
  const tools = join(ROOT, "node_modules/.bin");
  const env = { ...process.env, PATH: tools + delimiter + process.env.PATH, DENO_NO_UPDATE_CHECK: "1" };
  // Tests and benchmarks choose these themselves.
  for (const name of ["RDMAKIT_TRANSPORT", "RDMAKIT_SECRET"]) delete env[name];
  const command = ["run", "-A", join(ROOT, "scripts", `${task}.ts`), ...args];
  const child = spawn(join(tools, "deno"), command, { cwd: ROOT, env, stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}
