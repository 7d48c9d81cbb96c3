import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as here from "../support/environment.ts";
import { barrier, isServer } from "../support/pair.ts";
import { startCli } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { env, newFolder, noise } from "./support.ts";

const SIZE = 2 ** 23;

test("cp copies a file over both rails", async () => {
  const folder = newFolder();
  const file = join(folder, "file");
  if (!isServer) writeFileSync(file, noise(SIZE, 6));
  await using listener = isServer ? startCli(["cp", "--listen", folder, "--once"], { env }) : undefined;
  await listener?.waitFor("Listening");
  await barrier("cp listens", 120_000);
  const { code, stdout, stderr } =
    await (listener ?? startCli(["cp", "--json", file, here.peerAddress], { env }))
      .finished;
  assert.equal(code, 0, stderr);
  if (isServer) assertSameBytes(readFileSync(file), noise(SIZE, 6));
  else assert.deepEqual(JSON.parse(stdout).rails.map(({ bytes }) => bytes > 0), [true, true]);
});
