// What a copy leaves behind, with both ends in this process.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { bash, copyHere, newFolder, noise, snapshot } from "./support.ts";

const MIB = 2 ** 20;
const source = join(newFolder(), "noise");
fs.writeFileSync(source, noise(24 * MIB));

const quote = (bytes) =>
  `$'${bytes.replace(/[^]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`)}'`;
const text = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 3 });
const UNITS = [
  "a",
  "B",
  " ",
  "\n",
  "\\",
  '"',
  "-",
  "*",
  "\xe9",
  "\xc3\xa9",
  "\xef\xbf\xbd",
  "\xef\xbb\xbf",
  "\xff",
];
const time = fc.constantFrom(
  "0",
  "-0.5",
  "-86400",
  "1700000000.123",
  "1700000000.007654321",
  "4102444800.999",
);
const { node } = fc.letrec((tie) => ({
  node: fc.oneof(
    { maxDepth: 3 },
    fc.record({
      time,
      mode: fc.constantFrom(0o644, 0o400, 0o755, 0o666, 0o1600),
      size: fc.constantFrom(0, 1, 4092, 70_001, 1_500_000),
    }),
    fc.record({ time, target: text(...UNITS, "/", "..", "/./") }),
    fc.record({
      time,
      mode: fc.constantFrom(0o755, 0o700, 0o555, 0o1777, 0o750),
      children: fc.uniqueArray(fc.tuple(text(...UNITS), tie("node")), {
        selector: ([name]) => name,
        maxLength: 5,
      }),
    }),
  ),
}));

function* linesToMake(path, { time, mode, size, target, children }, skip = { bytes: 0 }) {
  const name = quote(path);
  if (target !== undefined) yield `ln -s -- ${quote(target)} ${name}`;
  else if (children === undefined) {
    yield `dd status=none iflag=skip_bytes,count_bytes bs=1M if=${source} skip=${++skip
      .bytes} count=${size} of=${name}`;
  } else {
    yield `mkdir ${name}`;
    for (const [child, each] of children) yield* linesToMake(`${path}/${child}`, each, skip);
  }
  if (mode !== undefined) yield `chmod ${mode.toString(8)} ${name}`;
  yield `touch -h -d @${time} ${name}`;
}

test("random trees end as cp -a leaves them, however the tries before were stopped", async () => {
  const stop = fc.record({
    end: fc.constantFrom("sender", "receiver"),
    after: fc.integer({ min: 1, max: 8 }),
  });
  const trees = fc.array(node, { minLength: 3, maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(trees, fc.array(stop, { maxLength: 2 }), fc.boolean(), async (nodes, stops, force) => {
      const from = newFolder(), to = newFolder(), expected = newFolder();
      bash(
        from,
        [...nodes.flatMap((each, i) => [...linesToMake(`./${i}\xe9`, each)]), `cp -a . ${expected}`].join(
          "\n",
        ),
      );
      for (const stop of stops) await copyHere([`${from}/.`], to, { force, stop });
      assert.equal((await copyHere([`${from}/.`], to, { force })).error, undefined);
      assert.deepEqual(snapshot(to), snapshot(expected));
      const again = await copyHere([`${from}/.`], to, { force });
      assert.deepEqual([again.error, again.files, again.bytes, again.stricter], [undefined, 0, 0, 0]);
      assert.deepEqual(snapshot(to), snapshot(expected));
    }),
    { seed: 7473, numRuns: 8, endOnFailure: true },
  );
});

test("more files than a batch holds arrive, and a second try sends only what is missing", async () => {
  const from = newFolder(), to = newFolder();
  for (let i = 0; i < 1500; i++) {
    if (i < 7) fs.mkdirSync(join(from, `${i}`));
    fs.writeFileSync(join(from, `${i % 7}/${i}`), `${i}`);
  }
  assert.equal((await copyHere([`${from}/.`], to)).files, 1500);
  fs.rmSync(join(to, "0/0"));
  const { files, skipped } = await copyHere([`${from}/.`], to);
  assert.deepEqual([files, skipped, snapshot(to)], [1, 1499, snapshot(from)]);
});

test("a long file goes on from as much of its draft as agrees with it", async () => {
  for (const damaged of [undefined, 0, MIB + 5]) {
    const to = newFolder();
    assert.match((await copyHere([source], to, { stop: { end: "sender", after: 12 } })).error, /Stopped/);
    const [draft, other] = fs.readdirSync(to).map((name) => join(to, name));
    const bytes = fs.readFileSync(draft);
    assert.deepEqual([bytes.length > 2 * MIB, draft.endsWith(".part"), other], [true, true, undefined]);
    if (damaged !== undefined) bytes[damaged]++;
    fs.writeFileSync(draft, bytes);
    const second = await copyHere([source], to);
    const kept = Math.floor((damaged ?? bytes.length) / MIB) * MIB;
    assert.deepEqual([second.error, second.keptBytes, second.bytes], [undefined, kept, 24 * MIB - kept]);
    assert.deepEqual(snapshot(to), snapshot(join(source, "..")));
  }
});

test("no draft is left of a file that has since shrunk or gone", async () => {
  for (const change of ["truncate -s 1500000 data/long", "truncate -s 5 data/long", "rm data/long"]) {
    const from = newFolder(), to = newFolder();
    bash(from, `mkdir data; cp ${source} data/long`);
    await copyHere([`${from}/data`], to, { stop: { end: "receiver", after: 12 } });
    assert.equal(fs.readdirSync(join(to, "data")).length, 1);
    bash(from, change);
    await copyHere([`${from}/data`], to);
    assert.deepEqual(snapshot(to), snapshot(from), change);
  }
});

test("what differs is replaced only with --force", async () => {
  for (
    const change of [
      "echo NEW > file; touch -d @1 file",
      "echo longer > file; touch -d @5 file",
      "ln -sfn b link",
    ]
  ) {
    const from = newFolder(), to = newFolder();
    bash(from, `echo old > file; touch -d @5 file; ln -s a link; cp -a . ${to}; ${change}`);
    const before = snapshot(to);
    assert.match((await copyHere([`${from}/.`], to)).error, /exists and differs.*--force/);
    assert.deepEqual(snapshot(to), before);
    await copyHere([`${from}/.`], to, { force: true });
    assert.deepEqual(snapshot(to), snapshot(from));
  }
});

test("the receiver loosens none of its folders, and makes no set-ID program", async () => {
  for (const force of [false, true]) {
    const from = newFolder(), to = newFolder();
    bash(
      from,
      `mkdir a b c d e; touch f g; chmod 777 a; chmod 755 b c; chmod 700 d; chmod 3775 e; chmod 6755 f g; cp -a g ${to}`,
    );
    bash(to, "mkdir a b c d; chmod 1777 a; chmod 2755 b; chmod 700 c; chmod 755 d; chmod 600 g");
    const { stricter } = await copyHere([`${from}/.`], to, { force });
    assert.equal(bash(to, "stat -c %a * | xargs"), `1777 2755 700 700 3775 755 ${force ? 755 : 600}\n`);
    assert.equal(stricter, force ? 1 : 2);
  }
});

test("a file is what reading it gives, and one that changes meanwhile is not stored", async () => {
  const from = newFolder(), to = newFolder();
  const paths = ["/proc/version", "/sys/class/net/lo/mtu"];
  assert.equal((await copyHere(paths, to)).error, undefined);
  assert.equal(bash(to, "cat version mtu"), bash(to, `cat ${paths.join(" ")}`));
  for (const change of [(path) => fs.appendFileSync(path, "more"), (path) => fs.truncateSync(path, 9)]) {
    fs.writeFileSync(join(from, "log"), noise(100_000));
    const onPart = (kind) => kind === "list" && change(join(from, "log"));
    assert.match((await copyHere([join(from, "log")], to, { onPart })).error, /log: it changed/);
    assert.deepEqual(fs.readdirSync(to).sort(), ["mtu", "version"]);
  }
});

test("a path means what it does to the kernel, at both ends", async () => {
  const folder = newFolder();
  bash(
    folder,
    "mkdir -p runs/7 runs/in in; ln -s runs/7 latest; echo wanted > runs/config; echo other > config",
  );
  await copyHere([`${folder}/latest/../config`, `${folder}/latest`], `${folder}/latest/../in`);
  assert.equal(bash(folder, "ls in; cat runs/in/config; stat -c %F runs/in/latest"), "wanted\ndirectory\n");
});

test("a source that holds the receiver's folder is refused before anything is stored", async () => {
  const from = newFolder();
  bash(from, "mkdir -p a/in; echo 1 > file");
  for (const path of [from, `${from}/a/in/.`]) {
    assert.match((await copyHere([path], `${from}/a/in`)).error, /into itself/);
    assert.deepEqual(fs.readdirSync(`${from}/a/in`), []);
  }
});
