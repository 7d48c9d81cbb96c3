import assert from "node:assert/strict";
import { parseOptions } from "../../examples/pingpong/command.ts";
import { type Kind, type Options, pingpong } from "../../examples/pingpong/pingpong.ts";
import { openDevice } from "../../verbs/mod.ts";
import { abridged, deviceName } from "../support/environment.ts";
import { type Child, start, startScript, until } from "../support/process.ts";
import { freePort, isListening } from "../support/stock_peers.ts";
import { assertBytes } from "../support/verbs.ts";
import { testWith } from "../support/verbs_suite.ts";

const HOST = "127.0.0.1";
const NEEDS = { rc: ["rc"], uc: ["uc"], ud: ["ud"], srq: ["rc", "sharedReceiveQueues"] } as const;

async function commandLine(iterations: number): Promise<string[]> {
  using device = openDevice(deviceName);
  return [
    "-d",
    device.name,
    "-g",
    `${device.gid().index}`,
    "-n",
    `${iterations}`,
    "-p",
    `${await freePort()}`,
  ];
}

async function assertCompleted(child: Child, { size, iterations }: Options): Promise<void> {
  const { code, stdout, stderr } = await child.finished;
  assert.equal(code, 0, stderr);
  assert.match(stdout, new RegExp(`^${2 * size * iterations} bytes in .*\n${iterations} iters in `, "m"));
}

for (const kind of Object.keys(NEEDS) as Kind[]) {
  for (const role of ["client", "server"]) {
    testWith(
      [...NEEDS[kind]],
      `${kind}_pingpong completes against the stock program as ${role}`,
      async () => {
        const args = await commandLine(kind === "rc" ? 100 : 32);
        const options = parseOptions(kind, args)!;
        // With -e the stock program sleeps instead of taking the processor from us. RC meets its default too.
        const stockArgs = kind === "rc" ? args : [...args, "-e"];
        const listening = Promise.withResolvers<number>();
        const server = role === "server"
          ? pingpong(kind, { ...options, onListening: listening.resolve })
          : undefined;
        if (server) await Promise.race([listening.promise, server]);
        await using stock = start(`ibv_${kind}_pingpong`, server ? [...stockArgs, HOST] : stockArgs);
        if (!server) await until(() => isListening(options.port), "the stock server");
        const { bytes, last } = await (server ?? pingpong(kind, { ...options, host: HOST }));
        await assertCompleted(stock, options);
        assert.equal(bytes, 2 * options.size * options.iterations);
        // A stock program sends from the buffer that it receives into, so it ends up returning our bytes.
        assertBytes(last, new Uint8Array(options.size).fill(0x7b));
      },
    );
  }
}

const SCRIPTS = {
  rc: "examples/rc_pingpong.ts",
  uc: "examples/uc_pingpong.ts",
  ud: "examples/ud_pingpong.ts",
  srq: "examples/srq_pingpong.ts",
} as const;

// Each starts a runtime, which takes seconds in a guest.
for (const kind of (abridged ? [] : Object.keys(SCRIPTS)) as Kind[]) {
  testWith([...NEEDS[kind]], `${SCRIPTS[kind]} runs with only FFI and network permission`, async () => {
    const args = [...await commandLine(32), "-s", "1000"];
    const options = parseOptions(kind, args)!;
    await using stock = start(`ibv_${kind}_pingpong`, [...args, "-e"]);
    await until(() => isListening(options.port), "the stock server");
    const permissions = ["--allow-ffi", "--allow-net"];
    await using ours = startScript(SCRIPTS[kind], [...args, HOST], { permissions });
    await Promise.all([assertCompleted(ours, options), assertCompleted(stock, options)]);
  });
}
