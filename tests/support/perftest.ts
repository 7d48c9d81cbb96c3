// Runs `rdmakit bench --perftest` in the test's own process, against the command that it prints.
import assert from "node:assert/strict";
import { test as it } from "node:test";
import { type PerftestOptions, PerftestSession, type Result, SWEEP } from "../../bench/mod.ts";
import type { Role } from "../../bench/slots.ts";
import { address, deviceName } from "./environment.ts";
import type { Child } from "./process.ts";
import { freePort, stock } from "./stock_peers.ts";

const COUNT = 20;

export { SWEEP };

/** `role` is ours. `edit` stands for a user who types something else than what was printed. */
export async function meet(role: Role, options: PerftestOptions, edit = (command: string) => command) {
  const cm = options.cm || deviceName?.startsWith("siw"), host = cm ? address : "127.0.0.1";
  const started = Promise.withResolvers<Child>(), results: Result[] = [], said: string[] = [];
  const session = new PerftestSession({
    device: deviceName,
    warmUp: 0,
    count: COUNT,
    port: await freePort(),
    ...role === "client" ? { hostname: host } : { bind: host },
    ...options,
    onCommand: (command) => started.resolve(stock(edit(command).replace(" ", ` -d ${deviceName} `))),
    onStatus: (text) => said.push(text),
  });
  const ended = (async () => {
    for await (const result of session.run()) results.push(result);
  })();
  const child = await Promise.race([started.promise, ended.then(() => started.promise)]);
  return { child, ended, results, said, session, [Symbol.asyncDispose]: () => child[Symbol.asyncDispose]() };
}

/** Runs a test to its end, and checks what both ends say of it. Resolves to perftest's rows. */
export async function agree(role: Role, test: string, options: PerftestOptions = {}): Promise<number[][]> {
  await using run = await meet(role, { tests: [test], ...options });
  await run.ended.catch(async (cause) => {
    run.child.kill("SIGKILL");
    const { stdout, stderr } = await run.child.finished;
    throw new Error(`${cause.message}\nperftest said:\n${stdout}${stderr}`, { cause });
  });
  const { results, said } = run, { code, stdout, stderr } = await run.child.finished;
  const { count = COUNT, queuePairs = 1, transport, sizes } = options, latency = test.endsWith("-lat");
  assert.equal(code, 0, stdout + stderr);
  assert.equal(run.session.report.peer?.runtime, "perftest");

  const rows = stdout.split("\n").filter((line) => /^ *\d+\s+\d+\s/.test(line))
    .map((line) => line.trim().split(/\s+/).map(Number));
  const mtu = Number(/Mtu\s*: (\d+)/.exec(stdout)![1]), most = transport === "ud" ? mtu : Infinity;
  const usual = test.startsWith("atomic") ? 8 : latency ? 2 : Math.min(65536, most);
  const all = (sizes ?? [usual]).filter((size) => size <= most);
  const atServer = /^send|write-lat/.test(test) ? all : latency ? [] : all.slice(-1);
  const [ours, theirs] = role === "client" ? [all, atServer] : [atServer, all];
  assert.deepEqual(rows.map(([size]) => size), theirs, stdout);
  // On a busy machine perftest may fail to time its clock. It then says so, and has no figure.
  const untimed = /Correlation coefficient/.test(stderr);
  if (!(untimed && /no figure/.test(said[0]))) assert.deepEqual(results.map(({ size }) => size), ours);
  for (const { value, lost = 0 } of results) {
    assert.ok(value > 0 && value < Infinity && lost === 0, `${value}`);
  }
  for (const row of rows) {
    assert.equal(row[1], count * (test === "send-bw" || !latency ? queuePairs : 1), stdout);
    assert.ok(untimed || (row[4] > 0 && row[4] < Infinity), stdout);
  }
  if (!latency && test !== "send-bw" && results.length > 0) {
    // One end prints what the other has measured, in millions of messages a second with six decimals.
    const { value, size } = results.at(-1)!;
    assert.ok(Math.abs(rows.at(-1)![4] - value * 2 ** 20 / size / 1e6) < 1e-6, `${value}\n${stdout}`);
  }
  return rows;
}

const EIGHT = ["send", "write", "read", "atomic"].flatMap((verb) => [`${verb}-lat`, `${verb}-bw`]);

/** Declares a test for each role of each of perftest's programs that `names` matches. */
export function testBothRoles(names: RegExp, options: PerftestOptions): void {
  const settings = JSON.stringify(options, (_, value) => value === SWEEP ? "all" : value);
  for (const name of EIGHT.filter((name) => names.test(name))) {
    for (const role of ["client", "server"] as const) {
      it(`the ${role} of ${name} with ${settings}`, { timeout: 120_000 }, async () => {
        await agree(role, name, options);
      });
    }
  }
}

/** Runs one of our ends with no stock program, and resolves to its results. */
export function runOurs(options: PerftestOptions): Promise<Result[]> {
  const bind = options.hostname === undefined ? "127.0.0.1" : undefined;
  return Array.fromAsync(new PerftestSession({ warmUp: 0, count: 5, bind, ...options }).run());
}
