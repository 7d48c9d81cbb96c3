// The examples of several processes, on two simulated cards.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { listenTransfer } from "../../protocols/transfer/mod.ts";
import { address } from "../support/environment.ts";
import { startScript } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { secret } from "./rig.ts";
import { noise } from "./support.ts";

const env = { RDMAKIT_SECRET: secret }, folder = mkdtempSync(join(tmpdir(), "rdmakit-broadcast-"));
after(() => rmSync(folder, { recursive: true }));

function startRank(rank, ports) {
  const args = [String(rank), join(folder, `file-${rank}`), ...ports.map((port) => `${address}:${port}`)];
  return startScript("examples/broadcast_file.ts", args, { env });
}

test("a mapped file reaches three other ranks", async () => {
  const bytes = noise(3_000_001);
  writeFileSync(join(folder, "file-0"), bytes);
  const ranks = [0, 1, 2, 3].map((rank) => startRank(rank, [7610, 7611, 7612, 7613]).finished);
  for (const { code, stderr } of await Promise.all(ranks)) assert.equal(code, 0, stderr);
  for (const rank of [1, 2, 3]) assertSameBytes(readFileSync(join(folder, `file-${rank}`)), bytes);
});

test("a broadcast whose other rank goes away fails, and says so", async () => {
  writeFileSync(join(folder, "file-0"), noise(100));
  const asked = Promise.withResolvers();
  using absent = listenTransfer({ port: 7621, secret, onRequest: ({ bytes }) => (asked.resolve(), bytes) });
  await using root = startRank(0, [7620, 7621]);
  await Promise.race([asked.promise, root.finished]);
  absent.close();
  const { code, stderr } = await root.finished;
  assert.equal(code, 1);
  assert.match(stderr, /Rank 1 has gone/);
});

test("three clients get the right values from a cache that has too few slots", async () => {
  const start = (...args) => startScript("examples/leased_cache.ts", args, { env });
  await using server = start("serve", "7630");
  await server.waitFor("Serving");
  await Promise.all([0, 1, 2].map(async (client) => {
    const keys = Array.from({ length: 30 }, (_, i) => `key ${(i >> 1) % 10 + 3 * client}`);
    const { code, stdout, stderr } = await start("get", "7630", address, ...keys).finished;
    assert.equal(code, 0, stderr);
    assert.equal(stdout, keys.map((key) => `The value of ${key}\n`).join(""));
  }));
});
