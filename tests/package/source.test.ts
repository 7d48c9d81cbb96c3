import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import manifest from "../../deno.json" with { type: "json" };
import { fixture, root } from "../support/environment.ts";
import { copyCheckout, scratchFolder, writeFiles } from "../support/package.ts";
import { output, runtimePath } from "../support/process.ts";

const read = (...path: string[]) => readFileSync(join(...path), "utf8");

const scratch = scratchFolder();
const copy = copyCheckout(join(scratch, "copy"));
const deno = runtimePath("deno");

/** Sends a message on the stand-in, with a copy of the source that has no node_modules, and an empty cache. */
async function transferFrom(base: string, ...flags: string[]) {
  const cwd = writeFiles(join(scratch, "user"), {
    "main.ts": `import { Connection, openDevice } from "${base}/mod.ts";
      import { ibv_sge } from "${base}/ffi/mod.ts";
      using device = openDevice();
      const pd = device.createProtectionDomain();
      const [a, b] = [0, 1].map(() => pd.createQueuePair({ type: "rc", cq: device.createCompletionQueue() }));
      a.connect(b.endpoint);
      b.connect(a.endpoint);
      using sender = Connection.from(a), receiver = Connection.from(b);
      await sender.send(new TextEncoder().encode("hello"));
      console.log(new TextDecoder().decode((await receiver.receive())?.bytes), ibv_sge.size);`,
  });
  const env = { LD_LIBRARY_PATH: fixture("strict"), DENO_DIR: join(scratch, "cache") };
  const args = ["run", "--no-prompt", "--no-npm", "--allow-ffi", ...flags, "main.ts"];
  assert.equal(await output(deno, args, { cwd, env }), "hello 16\n");
}

test("Deno imports mod.ts by path with no node_modules", async () => {
  await transferFrom(pathToFileURL(copy).href);
});

test("Deno imports mod.ts by URL with no node_modules", async () => {
  const server = createServer(async (request, response) => {
    const source = await readFile(join(copy, request.url!)).catch(() => undefined);
    response.writeHead(source ? 200 : 404, { "content-type": "application/typescript" }).end(source);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as { port: number }).port}`;
  try {
    await transferFrom(`http://${host}`, `--allow-import=${host}`);
  } finally {
    server.close();
  }
});

test("inside the checkout, both runtimes resolve the package's name to the source", async () => {
  const program = 'for (const name of ["rdmakit", "rdmakit/ffi"]) console.log(import.meta.resolve(name));';
  // A build that is lying about must not win.
  writeFiles(copy, { "examples/where.ts": program, "dist/mod.js": "", "dist/ffi/mod.js": "", "mod.js": "" });
  const expected = `${pathToFileURL(copy)}/mod.ts\n${pathToFileURL(copy)}/ffi/mod.ts\n`;
  for (const runtime of ["deno", "bun"] as const) {
    assert.equal(await output(runtimePath(runtime), ["run", "examples/where.ts"], { cwd: copy }), expected);
  }
});

test("deno publish --dry-run passes", async () => {
  await output(deno, ["publish", "--dry-run", "--allow-dirty"], { cwd: root });
});

test("deno doc --lint passes", async () => {
  await output(deno, ["doc", "--lint", ...Object.values(manifest.imports)], { cwd: root });
});

test("the API reference has each module under its name, with examples and without internal members", async () => {
  const folder = join(scratch, "api");
  await output(deno, ["run", "-A", "scripts/docs.ts", folder], { cwd: root });
  for (const name of Object.keys(manifest.imports)) {
    assert.ok(read(folder, "index.html").includes(`${name}/index.html"`), name);
    assert.ok(existsSync(join(folder, name, "index.html")), name);
  }
  const page = read(folder, "rdmakit/~/Device.html");
  assert.match(page, /Example 1[^]*createProtectionDomain/);
  assert.doesNotMatch(page, /callSites/);
});
