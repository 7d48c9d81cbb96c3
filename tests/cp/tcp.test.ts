// The command on a host with no card.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { runtime } from "../support/environment.ts";
import { bash, cp, env, listen, newFolder, noise, snapshot } from "./support.ts";

const TCP = ["--transport", "tcp"], LOOPBACK = ["--bind", "127.0.0.1"];
const noFfi = { permissions: ["-A", "--deny-ffi"] };

/** Where the loader finds libraries that it cannot load. */
const broken = newFolder();
for (const name of ["libibverbs.so.1", "librdmacm.so.1"]) fs.writeFileSync(join(broken, name), "");
const noLibraries = { LD_LIBRARY_PATH: broken };

for (const transport of ["tcp", "auto"]) {
  test(`the command that a receiver prints copies on ${transport}, with no FFI and no libibverbs`, async () => {
    const from = newFolder(), to = newFolder();
    fs.writeFileSync(join(from, "large"), noise(20_000_003));
    bash(from, "mkdir -m 750 é; echo 1 > é/small; ln -s nowhere link");
    const variables = { ...noLibraries, RDMAKIT_SECRET: undefined, RDMAKIT_TRANSPORT: transport };
    await using listener = await listen(to, ["--once", ...LOOPBACK], { ...noFfi, env: variables });
    const [, secret, flags, host] = /SECRET=(\w+) rdmakit cp (.*) SOURCE\.\.\. (\S+)/.exec(listener.stderr);
    const sent = await cp([...flags.split(" "), `${from}/.`, host], {
      ...noFfi,
      env: { ...noLibraries, RDMAKIT_SECRET: secret },
    });
    assert.match(sent.stdout, /Copied 2 files, .* over TCP/, sent.stderr);
    assert.deepEqual([sent.code, (await listener.finished).code], [0, 0]);
    assert.deepEqual(snapshot(to), snapshot(from));
  });
}

test("without FFI, odd names and times arrive on Bun, and on Deno either end refuses them", async () => {
  const odd = ["echo 1 > $'caf\\xe9'", "ln -s $'caf\\xe9' link", "mkdir old; touch -d @-5.5 old"];
  await Promise.all(odd.map(async (script, index) => {
    const from = newFolder(), to = newFolder();
    bash(from, script);
    await using listener = await listen(to, [...TCP, ...LOOPBACK], noFfi);
    const { code, stderr } = await cp([...TCP, `${from}/.`, listener.host], index === 1 ? {} : noFfi);
    assert.equal(code, runtime === "bun" ? 0 : 1, stderr);
    if (code === 0) assert.deepEqual(snapshot(to), snapshot(from));
    else assert.match(stderr, /Cannot (copy|store) .*--allow-ffi/);
  }));
});

test("a card's options are refused on TCP, and nothing falls back unasked", async () => {
  const words = [newFolder(), "127.0.0.1:1"];
  assert.match((await cp([...TCP, "--tos", "4", ...words])).stderr, /no effect on TCP/);
  assert.match((await cp(words, { env: { ...env, ...noLibraries } })).stderr, /RDMAKIT_TRANSPORT/);
});
