import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { encodeJson } from "../../tools/cp/format.ts";
import { address } from "../support/environment.ts";
import { run, scriptCommand } from "../support/process.ts";
import { assertSameBytes } from "../support/sockets.ts";
import { bash, begin, cp, env, listen, newFolder, noise, snapshot } from "./support.ts";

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
  fs.chmodSync(tree, 0o555);
  // Root would write to a folder whatever its mode.
  const shell = process.getuid() === 0 ? 'exec setpriv --bounding-set=-dac_override "$@"' : undefined;
  await using listener = await listen(to, ["--once", "--json"], { shell });
  const sent = await cp(["--json", `${tree}/`, join(from, "large"), listener.host]);
  for (const { code, stdout, stderr } of [sent, await listener.finished]) {
    assert.equal(code, 0, stderr);
    const { files, folders, links, bytes, bytesPerSecond } = JSON.parse(stdout);
    assert.deepEqual([files, folders, links, bytes], [41, 3, 1, large.length + 780 * 999]);
    assert.ok(bytesPerSecond > 0);
  }
  assert.ok(JSON.parse(sent.stdout).rails[0].bytes > large.length);
  assert.deepEqual(snapshot(to), snapshot(from));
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

const named = (type, name, more = {}) => ({ type, name, mode: 0o755, mtime: 0, ...more });
const file = (name) => named("file", name, { size: 3 });
const END = { type: "end" };
const NEW = Buffer.from("\0\0\0\x03new\0\0\0\0");

async function offer(listener, ...entries) {
  await using sender = await begin(listener);
  await sender.part("list", encodeJson(entries));
  for (const { type } of entries) if (type === "file") await sender.part("data", NEW);
  await sender.part("finish");
}

for (const force of [false, true]) {
  test(`no name or link leads out of the folder, ${force ? "even with" : "and nothing is replaced without"} --force`, async () => {
    const outside = newFolder(), to = join(outside, "in"), kept = join(outside, "kept");
    fs.mkdirSync(to);
    fs.writeFileSync(kept, "old");
    fs.writeFileSync(join(to, "there"), "old");
    fs.symlinkSync(kept, join(to, "pointer"));
    const stamp = () => bash(outside, "stat -c '%a %y' . kept; cat kept");
    const before = stamp();
    await using listener = await listen(to, force ? ["--force"] : []);
    for (const name of ["../kept", 7]) {
      await assert.rejects(offer(listener, file(name)), /not valid: name/);
    }
    await assert.rejects(offer(listener, named("folder", ".."), file("kept"), END), /not valid: name/);
    await assert.rejects(offer(listener, END), /had not begun/);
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
    assert.equal(fs.readFileSync(join(to, "there"), "utf8"), force ? "new" : "old");
    assert.deepEqual(fs.readdirSync(to).sort(), ["d", "first", "pointer", "second", "there", "twice", "up"]);
    assert.deepEqual(fs.readdirSync(outside).sort(), ["in", "kept"]);
    assert.deepEqual(stamp(), before);
    assert.ok(!listener.stderr.includes("\x1b"));
  });
}

test("a sender that has died or stopped makes way, and its file gets no name", async () => {
  await Promise.all(["gone", "stopped"].map(async (how) => {
    const to = newFolder();
    await using listener = await listen(to);
    await using sender = await begin(listener);
    await sender.part("list", encodeJson([file("half")]));
    await sender.part("data", NEW.subarray(0, 7));
    assert.match(fs.readdirSync(to).join(), /^\.rdmakit-.*\.part$/);
    if (how === "gone") sender.peer.close();
    await offer(listener, file("next"));
    await listener.waitFor(`The sender has ${how}`);
    assert.deepEqual(fs.readdirSync(to), ["next"]);
    if (how === "stopped") await assert.rejects(sender.part("finish"), /given the copy up/);
  }));
});

test("after a receiver is killed, the same command goes on and leaves no draft", async () => {
  const from = newFolder(), to = newFolder(), long = noise(3_000_000);
  fs.writeFileSync(join(from, "long"), long);
  await using killed = await listen(to);
  await using sender = await begin(killed);
  await sender.part("list", encodeJson([file("short"), named("file", "long", { size: long.length })]));
  await sender.part("data", NEW);
  for (let at = 0; at < 2 ** 21; at += 2 ** 14) {
    await sender.part("data", Buffer.concat([Buffer.from([0, 0, 0x40, 0]), long.subarray(at, at + 2 ** 14)]));
  }
  killed.kill("SIGKILL");
  await killed.finished;
  await assert.rejects(sender.part("finish"), /receiver has stopped/);
  await using listener = await listen(to);
  assert.match((await cp([join(from, "long"), listener.host])).stdout, /Copied 1 file, .* 2 MiB were there/);
  assert.deepEqual(snapshot(to), snapshot(from));
  assert.match((await cp([join(from, "long"), listener.host])).stdout, /Skipped 1 file /);
  listener.kill("SIGINT");
  assert.equal((await listener.finished).code, 130);
});

test("names on the command line are bytes, and rsync's -rh copies", async () => {
  const from = newFolder(), to = newFolder();
  bash(from, "echo latin > $'caf\\xe9'; echo twin > $'caf\\xef\\xbf\\xbd'");
  await using listener = await listen(to, ["--once"]);
  const command = scriptCommand("cli/main.ts", ["cp", "-rh"]);
  const { code, stderr } = await run("sh", ["-c", `"$@" * ${listener.host}`, "sh", ...command], {
    env,
    cwd: from,
  });
  assert.equal(code, 0, stderr);
  assert.deepEqual(snapshot(to), snapshot(from));
});

test("cp names what is wrong with its command line", async () => {
  const scratch = newFolder();
  await Promise.all([
    [[scratch], 2, /then a host/],
    [[scratch, `${address}:/tmp`], 2, /receiver chooses the folder/],
    [["--force", scratch, address], 2, /receiver's choice/],
    [[scratch, scratch, address], 2, /Two sources/],
    [[`${address}:/file`, scratch], 2, /only sends/],
    [[scratch, `me@${address}`], 2, /Leave the user out/],
    [["/dev/null", address], 1, /not a file, a folder or a link/],
    [["--listen", join(scratch, "missing/in")], 1, /missing\/in: ENOENT/],
    [["--listen", "/dev/null"], 1, /null: EEXIST/],
  ].map(async ([args, expected, message]) => {
    const { code, stderr } = await cp([...args]);
    assert.match(stderr, message);
    assert.equal(code, expected);
  }));
});

test("a receiver makes its folder and its secret, and only the command that it prints gets in", async () => {
  const file = join(newFolder(), "file"), to = join(newFolder(), "made");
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
  // Many files take another way than one.
  await Promise.all([1, 100].map(async (count) => {
    const from = newFolder(), to = newFolder(), log = join(newFolder(), "log");
    for (let i = 0; i < count; i++) fs.writeFileSync(join(from, `${i}`), "contents");
    const shell = `exec strace -fy --seccomp-bpf -o ${log} -e trace=fsync,syncfs,link,linkat "$@"`;
    await using listener = await listen(to, ["--once"], { shell });
    assert.equal((await cp([`${from}/.`, listener.host])).code, 0);
    const calls = fs.readFileSync(log, "utf8").split("\n").filter((line) => line.includes(to));
    const letters = calls.map((line) =>
      /link/.test(line) ? "n" : /syncfs/.test(line) ? "a" : /part>/.test(line) ? "f" : "d"
    );
    assert.match(letters.join(""), new RegExp(`^(a|f{${count}})n{${count}}d$`));
    await listener.finished;
  }));
});

test("another version is refused with both named", async () => {
  await using listener = await listen(newFolder());
  await using sender = await begin(listener);
  const answer = await sender.peer.request(encodeJson({ version: 3 }));
  assert.match(new TextDecoder().decode(answer), /version 2 .* sender 3/);
});
