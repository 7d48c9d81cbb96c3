import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { crc32 } from "node:zlib";
import { encodeEntry, encodeJson } from "../../tools/cp/format.ts";
import { address } from "../support/environment.ts";
import { until } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { begin, cp, listen, newFolder, noise } from "./support.ts";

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
  await using listener = await listen(to, ["--once", "--json"]);
  const sent = await cp(["--json", `${tree}/`, join(from, "large"), listener.host]);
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
  await using listener = await listen(to, ["--once"], {
    shell: `trap '' XFSZ; exec prlimit --fsize=${2 ** 22} "$@"`,
  });
  for (const { code, stderr } of [await cp([file, listener.host]), await listener.finished]) {
    assert.equal(code, 1);
    assert.match(stderr, /Cannot store .*\/file: .*too large/i);
  }
  assert.deepEqual(fs.readdirSync(to), []);
});

const named = (type, name, more = {}) => encodeEntry({ type, name, mode: 0o755, mtime: 0, ...more });
const file = (name, more = {}) => [named("file", name, { size: 3, ...more }), Buffer.from("new")];
const END = encodeEntry({ type: "end" });

async function offer(listener, ...parts) {
  await using sender = await begin(listener);
  await sender.part("finish", Buffer.concat([...parts.flat(), END]));
}

for (const force of [false, true]) {
  test(`no name or link leads out of the folder, ${force ? "even with" : "and nothing is replaced without"} --force`, async () => {
    const outside = newFolder(), to = join(outside, "in"), kept = join(outside, "kept");
    fs.mkdirSync(to);
    fs.writeFileSync(kept, "old");
    fs.writeFileSync(join(to, "there"), "old");
    fs.symlinkSync(kept, join(to, "pointer"));
    const before = snapshot(kept);
    await using listener = await listen(to, force ? ["--force"] : []);
    for (const name of ["../kept", kept, "..", ".", "a/b", "", "a\0", 7]) {
      await assert.rejects(offer(listener, file(name)), /not valid: name/);
    }
    await assert.rejects(offer(listener, named("folder", ".."), file("kept"), END), /not valid: name/);
    await assert.rejects(offer(listener, Buffer.alloc(4, 255)), /not valid/);
    await assert.rejects(offer(listener, file("\x1b[2J".repeat(99))), /\?\[2J.*too long/i);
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
    await Promise.all([offer(listener, file("first")), offer(listener, file("second"))]);
    await assert.rejects(offer(listener, file("setuid", { mode: 0o4755 })), /not valid: mode/);
    assert.equal(fs.readFileSync(join(to, "there"), "utf8"), force ? "new" : "old");
    assert.deepEqual(fs.readdirSync(to).sort(), ["d", "first", "pointer", "second", "there", "twice", "up"]);
    assert.deepEqual(fs.readdirSync(outside).sort(), ["in", "kept"]);
    assert.deepEqual(snapshot(kept), before);
    assert.ok(!listener.stderr.includes("\x1b"));
  });
}

test("a file has no name until it is whole, and its draft goes when either end stops", async () => {
  await Promise.all(["sender", "receiver"].map(async (stops) => {
    const to = newFolder();
    await using listener = await listen(to, ["--once"]);
    await using sender = await begin(listener);
    await sender.part("data", Buffer.concat([named("file", "half", { size: 2 ** 22 }), noise(1000)]));
    await until(() => fs.readdirSync(to).length > 0, "the draft");
    assert.match(fs.readdirSync(to).join(), /^\.rdmakit-.*\.part$/);
    if (stops === "sender") sender.peer.close();
    else {
      listener.kill("SIGINT");
      await until(() => fs.readdirSync(to).length === 0, "the draft to go");
      await assert.rejects(sender.part("finish"), /receiver was stopped/);
      await sender.disposeAsync();
    }
    assert.equal((await listener.finished).code, stops === "sender" ? 1 : 130);
    assert.deepEqual(fs.readdirSync(to), []);
  }));
});

test("cp names what is wrong with its command line", async () => {
  const scratch = newFolder();
  await Promise.all([
    [[scratch], 2, /then a host/],
    [[scratch, `${address}:/tmp`], 2, /receiver chooses the folder/],
    [["--force", scratch, address], 2, /receiver's choice/],
    [["a/x", "b/x", address], 2, /Two sources/],
    [["/dev/null", address], 1, /not a file, a folder or a link/],
    [["--listen", join(scratch, "missing")], 1, /not a folder/],
  ].map(async ([args, expected, message]) => {
    const { code, stderr } = await cp([...args]);
    assert.match(stderr, message);
    assert.equal(code, expected);
  }));
});

test("a receiver with no secret makes one, and only the command that it prints gets in", async () => {
  const file = join(newFolder(), "file"), to = newFolder();
  fs.writeFileSync(file, "contents");
  const none = { env: { RDMAKIT_SECRET: undefined } };
  await using listener = await listen(to, ["--once"], none);
  await listener.waitFor("SOURCE");
  const [, secret, host] = /^ +RDMAKIT_SECRET=([0-9a-f]{32}) rdmakit cp SOURCE\.\.\. (\S+)$/m.exec(
    listener.stderr,
  );
  const [wrong, without] = await Promise.all([cp([file, host]), cp([file, host], none)]);
  assert.deepEqual([wrong.code, without.code, fs.readdirSync(to)], [1, 2, []]);
  for (const { stderr } of [wrong, without]) assert.match(stderr, /secret/);
  fs.writeFileSync(`${file}.secret`, `\ufeff${secret}\r\n`);
  assert.equal((await cp(["--secret-file", `${file}.secret`, file, host])).code, 0);
  assert.equal(fs.readFileSync(join(to, "file"), "utf8"), "contents");
});

test("a file is on the disk before it has its name, and so is the name before the sender exits", async () => {
  const file = join(newFolder(), "file"), to = newFolder(), log = join(newFolder(), "log");
  fs.writeFileSync(file, "contents");
  const shell = `exec strace -fy --seccomp-bpf -o ${log} -e trace=fsync,link,linkat "$@"`;
  await using listener = await listen(to, ["--once"], { shell });
  assert.equal((await cp([file, listener.host])).code, 0);
  assert.match(
    fs.readFileSync(log, "utf8"),
    new RegExp(`fsync.*\\.part>[^]*link.*${to}/file"[^]*fsync.*<${to}>`),
  );
  await listener.finished;
});

test("another version is refused with both named", async () => {
  await using listener = await listen(newFolder());
  await using sender = await begin(listener);
  const answer = await sender.peer.request(encodeJson({ version: 3 }));
  assert.match(new TextDecoder().decode(answer), /version 2 .* sender 3/);
});
