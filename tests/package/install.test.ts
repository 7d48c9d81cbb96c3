import assert from "node:assert/strict";
import { existsSync, globSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { VERSION } from "../../cli/version.ts";
import manifest from "../../deno.json" with { type: "json" };
import { root, type Runtime, whole } from "../support/environment.ts";
import { copyCheckout, scratchFolder, writeFiles } from "../support/package.ts";
import { output, run, runtimePath, start } from "../support/process.ts";

const read = (...path: string[]) => readFileSync(join(...path), "utf8");

const RUNTIMES = ["deno", "bun"] as const;
const BENCH = "bench --json --test write-bw --size 4k --count 100 --warm-up 10ms --verify";
const ENTRIES = manifest.exports;
const scratch = scratchFolder();
const programs = Object.fromEntries(
  ["transfer", "subpaths"].map((name) => [`${name}.ts`, read(root, `tests/support/package_${name}.ts`)]),
);

function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T>;
  return () => made ??= make();
}

function npm(cwd: string, ...args: string[]) {
  return output("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd, timeout: 240_000 });
}

function linkModules(folder: string, ...names: string[]) {
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  for (const name of names) symlinkSync(join(root, "node_modules", name), join(folder, "node_modules", name));
}

/** Where npm knows the flag, it refuses a package that has an install script. */
async function install(name: string, what: string) {
  const folder = writeFiles(join(scratch, name), { "package.json": { type: "module" } });
  await npm(folder, "install", "--strict-allow-scripts", what);
  return writeFiles(folder, programs);
}

/** A PATH with these runtimes and readlink, and so without Node. */
function pathWith(...runtimes: Runtime[]) {
  const folder = join(scratch, `path-${runtimes.join("-")}`);
  if (existsSync(folder)) return folder;
  mkdirSync(folder);
  symlinkSync("/bin/readlink", join(folder, "readlink"));
  for (const name of runtimes) symlinkSync(runtimePath(name), join(folder, name));
  return folder;
}

const packedFile = once(async () => {
  const source = copyCheckout(join(scratch, "source"));
  // The build gets neither Deno nor Bun, as when their install scripts are blocked.
  linkModules(source, "typescript", "@types", "rolldown", "commander");
  await npm(source, "pack");
  return join(source, `rdmakit-${VERSION}.tgz`);
});

const packed = once(async () => install("packed", await packedFile()));

const fromGit = once(async () => {
  const cwd = copyCheckout(join(scratch, "repository"));
  const settings = ["user.name=Test", "user.email=test@example.invalid", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], ["commit", "--message=Everything"]]) {
    await output("git", [...settings.flatMap((setting) => ["-c", setting]), ...args], { cwd });
  }
  return install("git", `git+file://${cwd}`);
});

const command = (folder: string) => join(folder, "node_modules/.bin/rdmakit");

test("the manifests and the command agree on the version", () => {
  for (const name of ["package.json", "deno.json"]) {
    assert.equal(JSON.parse(read(root, name)).version, VERSION);
  }
});

test("the packed file and a git URL install the same files, and no tests", async () => {
  const [a, b] = (await Promise.all([packed(), fromGit()])).map((to) => join(to, "node_modules/rdmakit"));
  assert.equal(await output("diff", ["--recursive", a, b]), "");
  for (const name of ["dist/mod.js", "dist/mod.d.ts", "dist/ffi/mod.js", "LICENSE"]) {
    assert.ok(existsSync(join(a, name)), name);
  }
  for (const name of ["tests", "scripts", "deno.json"]) assert.ok(!existsSync(join(a, name)), name);
});

for (const runtime of RUNTIMES) {
  test(`the command runs with ${runtime} alone, whatever the project's settings`, async () => {
    const cwd = writeFiles(join(scratch, "project"), {
      "bunfig.toml": 'preload = ["./absent.ts"]',
      "deno.json": "not JSON",
      ".env": "RDMAKIT_DEBUG=1",
    });
    const options = { cwd, env: { PATH: pathWith(runtime) } };
    assert.equal(await output(command(await packed()), ["--version"], options), `${VERSION}\n`);
    const { code, stderr } = await run(command(await packed()), ["help", "no such"], options);
    assert.deepEqual({ code, stderr }, { code: 2, stderr: "rdmakit: unknown command 'no such'\n" });
  });

  test(`the command becomes ${runtime}, and so gets signals`, async () => {
    const fifo = join(scratch, `fifo-${runtime}`);
    await output("mkfifo", [fifo]);
    const env = { PATH: pathWith(...RUNTIMES), RDMAKIT_RUNTIME: runtime };
    await using child = start(command(await packed()), ["sniff", "--read", fifo], { env });
    // Opening a FIFO waits for the other end, so this returns once the command is running.
    await using holder = start("sh", ["-c", 'exec 3> "$0"; echo open; exec sleep 60', fifo]);
    await holder.waitFor("open");
    assert.equal(readFileSync(`/proc/${child.pid}/cmdline`, "utf8").split("\0")[0], runtime);
    child.kill("SIGTERM");
    const { code, signal } = await child.finished;
    assert.ok(code === 143 || signal === "SIGTERM", `ended with ${signal ?? code}`);
  });
}

for (const [runtime, ...flags] of [["deno", "run", "-A"], ["bun"]] as const) {
  test(`on the installed simulated card, each subpath of both installs moves bytes on ${runtime}`, async () => {
    const env = { PATH: `${pathWith(runtime)}:${process.env.PATH}`, RDMAKIT_RUNTIME: runtime };
    const script = Object.keys(programs).map((name) => [runtime, ...flags, name].join(" ")).join(" && ");
    await Promise.all([await packed(), await fromGit()].map(async (cwd) => {
      const args = ["lab", "--provider", "mlx5", "--", "sh", "-c", script];
      const [first, ...names] = (await output(command(cwd), args, { cwd, env })).trimEnd().split("\n");
      assert.equal(first, `${runtime} moved 65536 bytes`);
      assert.deepEqual([".", "ffi", ...names].sort(), Object.keys(ENTRIES).map((path) => join(path)).sort());
    }));
  });

  test(`the installed benchmark starts its Workers on ${runtime}`, async () => {
    const cwd = await packed();
    const env = { PATH: `${pathWith(runtime)}:${process.env.PATH}`, RDMAKIT_RUNTIME: runtime };
    const args = [
      "lab",
      "--provider",
      "mlx5",
      "-e",
      "RDMAKIT_RUNTIME",
      "--",
      command(cwd),
      ...BENCH.split(" "),
    ];
    const report = JSON.parse(await output(command(cwd), args, { cwd, env }));
    assert.equal(report.runtime, runtime);
    assert.ok(report.results[0].verifiedBytes > 0);
  });

  test(`${runtime} runs the bundle, which keeps the names in its exports and its stack traces`, async () => {
    const program = `const names = {};
      for (const path of ${JSON.stringify(Object.keys(ENTRIES))}) {
        const values = Object.entries(await import("rdmakit" + path.slice(1)));
        names[path] = Object.fromEntries(values.map(([key, value]) => [key, value?.name]));
      }
      try {
        (await import("rdmakit")).openDevice("absent");
      } catch ({ stack }) {
        console.log(JSON.stringify({ names, stack }));
      }`;
    const args = [runtime === "deno" ? "eval" : "--eval", program];
    const [source, bundle] = await Promise.all(
      [root, await packed()].map(async (cwd) =>
        JSON.parse(await output(runtimePath(runtime), args, { cwd }))
      ),
    );
    assert.equal(source.names["./net"].Socket, "Socket");
    assert.deepEqual(bundle.names, source.names);
    assert.match(bundle.stack, /^RdmaError: [^]*at new Device \(.*rdmakit\/dist\/library\/verbs\.js:\d+/);
  });
}

test("a subpath loads no other that it does not stand on", async () => {
  const dist = join(await packed(), "node_modules/rdmakit/dist");
  /** The bundler names each source file in a comment. */
  function sourcesOf(entry: string): string[] {
    const files = new Set([join(dist, entry.replace(/ts$/, "js"))]);
    for (const file of files) {
      for (const [, to] of read(file).matchAll(/^(?:im|ex)port .*"(\..*)";$/gm)) {
        files.add(join(dirname(file), to));
      }
    }
    return [...files].flatMap((file) => read(file).match(/(?<=^\/\/(#region)? )\S+\.ts$/gm) ?? []);
  }
  const own = Object.values(ENTRIES).map((entry) => dirname(join(entry))).filter((folder) =>
    folder.includes("/")
  );
  const apart = ["verbs", "capture", "diagnostics", "protocols/rsockets", ...own];
  const loaded = Object.entries(ENTRIES).map(([name, entry]) => {
    const sources = sourcesOf(entry);
    return [name, apart.filter((folder) => sources.some((file) => file.startsWith(`${folder}/`))).join(" ")];
  });
  assert.deepEqual(Object.fromEntries(loaded), {
    ".": "verbs capture diagnostics protocols/rsockets",
    "./ffi": "",
    "./valkey": "verbs protocols/valkey",
    "./rpc": "verbs protocols/rpc",
    "./transfer": "verbs protocols/transfer",
    "./net": "verbs protocols/rsockets adapters/net",
    "./http": "verbs protocols/rsockets adapters/net adapters/http",
  });
});

test("without a runtime the command says what to install", async () => {
  const { code, stderr } = await run(command(await packed()), [], { env: { PATH: pathWith() } });
  assert.equal(code, 1);
  assert.match(stderr, /^rdmakit: Neither deno nor bun is on the PATH.*\n$/);
});

test("each runtime can also start the command as a script", async () => {
  const cwd = await packed();
  for (const [runtime, ...args] of [["deno", "run", "-A", "npm:rdmakit"], ["bun", command(cwd)]] as const) {
    assert.equal(await output(runtimePath(runtime), [...args, "--version"], { cwd }), `${VERSION}\n`);
  }
});

test("a copy that was never built works on Bun, and on Deno says why not", async () => {
  const cwd = join(scratch, "unbuilt");
  await output("cp", ["-a", await packed(), cwd]);
  const built = ["dist", ...Object.values(ENTRIES).map((entry) => entry.replace(/ts$/, "js"))];
  for (const name of built) rmSync(join(cwd, "node_modules/rdmakit", name), { recursive: true });
  const program = 'import { openDevice } from "rdmakit"; console.log(typeof openDevice)';
  assert.equal(await output(runtimePath("bun"), ["--eval", program], { cwd }), "function\n");
  assert.equal(await output(command(cwd), ["--version"], { env: { PATH: pathWith("bun") } }), `${VERSION}\n`);
  const { code, stderr } = await run(command(cwd), ["--version"], { env: { PATH: pathWith("deno") } });
  assert.equal(code, 1);
  assert.match(stderr, /scripts blocked/);
});

test("a global install compiles and runs the overhead benchmark from any folder", async () => {
  const prefix = join(scratch, "global");
  await npm(scratch, "install", "--global", `--prefix=${prefix}`, await packedFile());
  for (const runtime of RUNTIMES) {
    const env = { PATH: `${pathWith(runtime)}:${process.env.PATH}`, RDMAKIT_RUNTIME: runtime };
    const args = ["bench", "--overhead", "--json", "--test", "single", "--runs", "1"];
    const { results } = JSON.parse(await output(join(prefix, "bin/rdmakit"), args, { cwd: "/", env }));
    assert.ok(results[0].value > 0 && results[0].baseline > 0);
  }
});

test("a consumer type-checks with deno check, and with tsc and bun-types", async () => {
  const cwd = join(scratch, "typed");
  await output("cp", ["-a", await packed(), cwd]);
  const uses = await Promise.all(
    Object.keys(manifest.imports).map(async (name, index) => {
      const values = Object.keys(await import(name)).map((key) => `module${index}.${key}`);
      return `import * as module${index} from "${name}"; console.log(${values});`;
    }),
  );
  writeFiles(cwd, {
    // Each value that exists at run time is declared.
    "values.ts": uses.join("\n"),
    "misuse.ts": `import { Device, openDevice } from "rdmakit";
      import { ibv_sge } from "rdmakit/ffi";
      // @ts-expect-error The types are real.
      new ibv_sge().length = "1";
      // @ts-expect-error Internal members are gone.
      openDevice().assertOpen();
      // @ts-expect-error So are internal constructors.
      new Device();`,
    "bun.ts": `import { openDevice } from "rdmakit";
      await Bun.write("out", openDevice().createProtectionDomain().allocate(8).bytes);`,
  });
  await output(runtimePath("deno"), ["check", "transfer.ts", "subpaths.ts", "misuse.ts", "values.ts"], {
    cwd,
  });
  linkModules(cwd, "bun-types");
  const flags = "--noEmit --strict --target esnext --lib esnext --module preserve --types bun-types".split(
    " ",
  );
  const files = ["transfer.ts", "misuse.ts", "bun.ts"];
  await output(join(root, "node_modules/.bin/tsc"), [...flags, "--skipLibCheck", ...files], { cwd });
});

test("every name of ours in the list of C names is declared", async () => {
  const dist = join(await packed(), "node_modules/rdmakit/dist");
  const declarations = globSync("**/*.d.ts", { cwd: dist }).map((file) => read(dist, file)).join("\n");
  const known = new Set(declarations.replace(/\/\*[^]*?\*\//g, "").match(/\w+/g));
  const rows = read(root, "docs/reference/c-names.md").matchAll(/^- [^:]*:(.*(?:\n {2}.*)*)/gm);
  const code = [...rows].flatMap(([, ours]) => ours.match(/`[^`]+`/g) ?? []).join(" ");
  // What stands before a dot is a variable, and a lone word in brackets is an argument.
  const names = code.replace(/\w+\.|\([\w, ]*\)/g, "").match(/[A-Za-z]\w*/g) ?? [];
  assert.ok(names.length > 100);
  assert.deepEqual(names.filter((name) => !known.has(name) && name !== "true"), []);
});

const onlyIfWhole = { skip: !whole && "it boots a guest of its own" };

test("the installed lab moves bytes for both installs and a compiled program", onlyIfWhole, async () => {
  const [cwd, git] = [await packed(), await fromGit()];
  const compiled = join(scratch, "compiled");
  await output(runtimePath("bun"), ["build", "--compile", "transfer.ts", "--outfile", compiled], { cwd });
  const steps = [
    `cd '${git}'`,
    "deno run --allow-ffi --allow-env=RDMAKIT_LAB_ADDRESS transfer.ts",
    `cd '${cwd}'`,
    "bun transfer.ts",
  ];
  const script = ["set -e", ...steps, "cd /", compiled];
  const env = { PATH: `${pathWith(...RUNTIMES)}:${process.env.PATH}`, RDMAKIT_RUNTIME: "deno" };
  const kernel = process.env.RDMAKIT_TEST_KERNEL;
  const args = [
    "lab",
    "--cpus",
    "1",
    ...kernel ? ["--kernel", kernel] : [],
    "--",
    "sh",
    "-c",
    script.join("\n"),
  ];
  const lines = (await output(command(cwd), args, { cwd, env, timeout: 280_000 })).trimEnd().split("\n");

  const moved = [...RUNTIMES, "bun"].map((name) => `${name} moved 65536 bytes`);
  assert.deepEqual(lines, moved);
});
