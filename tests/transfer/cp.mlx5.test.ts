import assert from "node:assert/strict";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { crc32 } from "node:zlib";
import { encodeEntry, encodeNumbers } from "../../tools/cp/format.ts";
import { RingWriter } from "../../tools/cp/ring-writer.ts";
import { connectTransfer } from "../../protocols/transfer/mod.ts";
import { address } from "../support/environment.ts";
import { runCli, scriptCommand, start, startCli, until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { noise } from "./support.ts";

const scratch = fs.mkdtempSync(join(tmpdir(), "rdmakit-cp-"));
after(() => fs.rmSync(scratch, { recursive: true, force: true }));
const newFolder = () => fs.mkdtempSync(join(scratch, "f"));

/** `shell` is a line in which "$@" is the command. */
function startIn(shell, args) {
  return start("sh", ["-c", shell, "sh", ...scriptCommand("cli/main.ts", args)]);
}

async function portOf(child) {
  await child.waitFor(/Listening on .*\n/);
  return Number(/:(\d+)\n/.exec(child.stderr)[1]);
}

async function receiver(folder, flags = [], shell = 'exec "$@"') {
  const child = startIn(shell, ["cp", "--listen", folder, "--port", "0", ...flags]),
    port = await portOf(child);
  return Object.assign(child, { port, host: `${address}:${port}` });
}

function snapshot(path) {
  const stats = fs.lstatSync(path),
    content = stats.isSymbolicLink()
      ? fs.readlinkSync(path)
      : stats.isFile()
      ? crc32(fs.readFileSync(path))
      : fs.readdirSync(path).sort().map((name) => [name, snapshot(join(path, name))]);
  return { mode: stats.mode, mtime: Math.round(stats.mtimeMs / 1000), content };
}

test("a tree and a file larger than the ring arrive with their modes and times", async () => {
  const from = newFolder(), to = newFolder(), tree = join(from, "tree"), large = noise(20_000_003);
  fs.mkdirSync(join(tree, "empty"), { recursive: true });
  fs.mkdirSync(join(tree, "ü b\n"), 0o750);
  for (let i = 0; i < 40; i++) {
    fs.writeFileSync(join(tree, "ü b\n", `${i}`), noise(i * 999, i), { mode: 0o700 + i });
  }
  fs.symlinkSync("../nowhere", join(tree, "link"));
  fs.writeFileSync(join(from, "large"), large, { mode: 0o444 });
  for (const path of ["large", "tree", "tree/empty", "tree/ü b\n"]) fs.utimesSync(join(from, path), 1e9, 1e9);
  await using listener = await receiver(to, ["--once", "--json"]);
  const sent = await runCli(["cp", "--json", `${tree}/`, join(from, "large"), listener.host]);
  for (const { code, stdout, stderr } of [sent, await listener.finished]) {
    assert.equal(code, 0, stderr);
    const { files, folders, links, bytes, bytesPerSecond } = JSON.parse(stdout);
    assert.deepEqual([files, folders, links, bytes], [41, 3, 1, large.length + 780 * 999]);
    assert.ok(bytesPerSecond > 0);
  }
  assert.ok(JSON.parse(sent.stdout).rails[0].bytes > large.length);
  assert.deepEqual(snapshot(to).content, snapshot(from).content);
  assertSameBytes(fs.readFileSync(join(to, "large")), large);
});

test("a receiver that cannot store the last bytes fails both ends, and leaves nothing", async () => {
  const file = join(newFolder(), "file"), to = newFolder();
  fs.writeFileSync(file, noise(2 ** 22 + 10));
  // Past this limit a write fails, as on a full disk.
  await using listener = await receiver(to, ["--once"], `trap '' XFSZ; exec prlimit --fsize=${2 ** 22} "$@"`);
  for (const { code, stderr } of [await runCli(["cp", file, listener.host]), await listener.finished]) {
    assert.equal(code, 1);
    assert.match(stderr, /Cannot store .*\/file: .*too large/i);
  }
  assert.deepEqual(fs.readdirSync(to), []);
});

const named = (type, name, more = {}) => encodeEntry({ type, name, mode: 0o755, mtime: 0, ...more });
const file = (
  name,
  more = {},
  checksum = crc32("new"),
) => [named("file", name, { size: 3, ...more }), Buffer.from("new"), encodeNumbers(checksum)];
const END = encodeEntry({ type: "end" });

/** A sender of the test's own. */
async function offer({ port }, ...parts) {
  await using peer = await connectTransfer({ hostname: address, port });
  await using ring = await RingWriter.open(peer, AbortSignal.timeout(30_000));
  await ring.write(Buffer.concat([...parts.flat(), END]));
  await ring.finish();
}

for (const force of [false, true]) {
  test(`no name or link leads out of the folder, ${force ? "even with" : "and nothing is replaced without"} --force`, async () => {
    const outside = newFolder(), to = join(outside, "in"), kept = join(outside, "kept");
    fs.mkdirSync(to);
    fs.writeFileSync(kept, "old");
    fs.writeFileSync(join(to, "there"), "old");
    fs.symlinkSync(kept, join(to, "pointer"));
    const before = snapshot(kept);
    await using listener = await receiver(to, force ? ["--force"] : []);
    for (const name of ["../kept", kept, "..", ".", "a/b", "", "a\0", 7]) {
      await assert.rejects(offer(listener, file(name)), /not a name in the folder|not valid/);
    }
    await assert.rejects(offer(listener, named("folder", ".."), file("kept"), END), /not a name/);
    await assert.rejects(offer(listener, encodeNumbers(2 ** 31)), /not valid/);
    await assert.rejects(offer(listener, file("bad\x1b[2J", {}, 1)), /bad\?\[2J: its checksum/);
    await assert.rejects(
      offer(listener, named("folder", "d"), END, named("link", "d", { target: ".." })),
      /replaces no folder/,
    );
    for (
      const parts of [
        [named("link", "up", { target: ".." }), named("folder", "up"), file("kept"), END],
        [file("pointer")],
        [file("there")],
        [file("twice"), file("twice")],
      ]
    ) {
      await (force
        ? offer(listener, ...parts)
        : assert.rejects(offer(listener, ...parts), /exists.*--force/));
    }
    await Promise.all([offer(listener, file("setuid", { mode: 0o4755 })), offer(listener, file("second"))]);
    assert.equal(fs.statSync(join(to, "setuid")).mode & 0o7777, 0o755);
    assert.equal(fs.readFileSync(join(to, "there"), "utf8"), force ? "new" : "old");
    assert.deepEqual(fs.readdirSync(to).sort(), ["d", "pointer", "second", "setuid", "there", "twice", "up"]);
    assert.deepEqual(fs.readdirSync(outside).sort(), ["in", "kept"]);
    assert.deepEqual(snapshot(kept), before);
    assert.ok(!listener.stderr.includes("\x1b"));
  });
}

test("a file has no name until it is whole, and its draft goes when either end stops", async () => {
  await Promise.all(["sender", "receiver"].map(async (stops) => {
    const to = newFolder();
    await using listener = await receiver(to, ["--once"]);
    await using peer = await connectTransfer({ hostname: address, port: listener.port });
    await using ring = await RingWriter.open(peer, new AbortController().signal);
    await ring.write(named("file", "half", { size: 2 ** 22 }));
    await ring.write(noise(2 ** 21));
    await until(() => fs.readdirSync(to).length > 0, "the draft");
    assert.match(fs.readdirSync(to).join(), /^\.rdmakit-.*\.part$/);
    if (stops === "sender") peer.close();
    else listener.kill("SIGINT");
    assert.equal((await listener.finished).code, stops === "sender" ? 1 : 130);
    if (stops === "receiver") await assert.rejects(ring.finish(), /receiver/);
    assert.deepEqual(fs.readdirSync(to), []);
  }));
});

test("cp names what is wrong with its command line", async () => {
  await Promise.all([
    [[scratch], 2, /then a host/],
    [[scratch, `${address}:/tmp`], 2, /receiver chooses the folder/],
    [["--force", scratch, address], 2, /receiver's choice/],
    [["a/x", "b/x", address], 2, /Two sources/],
    [["/dev/null", address], 1, /not a file, a folder or a link/],
    [["--listen", join(scratch, "missing")], 1, /not a folder/],
  ].map(async ([args, expected, message]) => {
    const { code, stderr } = await runCli(["cp", ...args]);
    assert.match(stderr, message);
    assert.equal(code, expected);
  }));
});

test("cat fails at the sender too when the receiver cannot write", async () => {
  await using listener = startIn('exec "$@" > /dev/full', ["cat", "--listen", "--port", "0"]);
  const sender = startCli(["cat", `${address}:${await portOf(listener)}`], { input: "short" });
  assert.deepEqual([(await sender.finished).code, (await listener.finished).code], [1, 1]);
});
