// Command lines as people type them: each means what the clean one does, or is refused or noted with the cause.

import assert from "node:assert/strict";
import process from "node:process";
import { test } from "node:test";
import { Command, CommanderError } from "commander";
import fc from "fast-check";
import { parseSizes } from "../../cli/bench-options.ts";
import { addModes, integerBetween, listOption, parseSize, UsageError } from "../../cli/options.ts";
import { commandFor, COMMON, SPELLINGS } from "../../cli/spellings.ts";
import { Subcommand } from "../../cli/subcommand.ts";

const NAMES = ["devices", "doctor", "counters", "ping", "cat", "cp", "sniff", "bench", "fabric", "lab"];
const modules = Object.fromEntries(
  await Promise.all(NAMES.map(async (name) => [name, await import(`../../cli/${name}.ts`)])),
);

function make(name: string, Kind = Subcommand) {
  const command = new Kind(name).exitOverride().configureOutput({ outputError() {} });
  modules[name].define(command);
  return command.action(() => {});
}

/** Parses without running. `~` is a space within a word. */
function parse(line: string, Kind = Subcommand) {
  const [name, ...words] = line.split(" ").map((word) => word.replaceAll("~", " "));
  const command = make(name, Kind), { write } = process.stderr;
  let notes = "";
  process.stderr.write = (text) => Boolean(notes += text);
  try {
    command.parse(words, { from: "user" });
    return { options: command.opts(), operands: command.processedArgs, notes };
  } catch (error) {
    if (error instanceof CommanderError || error instanceof UsageError) {
      return { refusal: error.message, notes };
    }
    throw error;
  } finally {
    process.stderr.write = write;
  }
}

test("other tools' spellings, letter case and separators mean what the clean line does", () => {
  for (
    const [typed, clean] of [
      [
        "bench --ib-dev=a -x 3 --iters=5 --connection=RC --tclass=106 -F",
        "bench -d a -g 3 -n 5 -c rc --tos 106",
      ],
      [
        "bench --tx-depth 8 --post_list 4 --cq-mod 2 --qp 2 --inline_size 9 --rdma_cm --all",
        "bench --depth 8 -l 4 -Q 2 -q 2 -I 9 -R -a",
      ],
      ["bench -Fax3 --CPU-freq", "bench -a -g 3"],
      ["bench --Test ib_write_bw,~SEND_LAT", "bench -t write-bw,send-lat"],
      ["bench --size 1,048,576 -n 1,000", "bench -s 1M -n 1000"],
      ["bench --size 1.048.576 -n 1~000~000", "bench -s 1M -n 1000000"],
      ["bench --size 4,096 -D 1,5~SEC", "bench -s 4k -D 1500ms"],
      ["bench --size 0x40,~4kb", "bench -s 64,4k"],
      ["bench -device a \u2013size 64 \u2014json \u2013n 5", "bench -d a -s 64 --json -n 5"],
      ["bench h:7 -p 7 -n 5 --count 5", "bench h:7 -p 7 -n 5"],
      ["ping -C 3 -S 1,024 -I 192.0.2.2 -Q 4 -vV h\r", "ping -c 3 -s 1k --bind 192.0.2.2 --tos 4 h"],
      ["ping -i 0,2 -s 1,5k h", "ping -i 200ms -s 1536 h"],
      ["cat -Nlp 7 -s 192.0.2.2", "cat --listen --port 7 --bind 192.0.2.2"],
      ["fabric --world_size 2 --master_addr h -D 1 -x 3", "fabric --size 2 --first-host h --duration 1 -g 3"],
      ["cp -r -P 7 a h", "cp -p 7 a h"],
      ["sniff -nn -i a -s0 -write x -c=5 udp", "sniff -d a -s 0 -w x -c 5 udp"],
      ["sniff --via NetDev", "sniff --via netdev"],
      ["devices --ib-dev a -i 2", "devices -d a --ib-port 2"],
      ["counters -x -C a -P 2", "counters -d a --ib-port 2"],
      ["lab --Provider SIW -e A=1 -e B=2 ls -m --ALL", "lab --provider siw -e A=1 -e B=2 -- ls -m --ALL"],
    ]
  ) {
    const expected = parse(clean, Command);
    assert.deepEqual([expected.refusal, expected.notes], [undefined, ""], clean);
    assert.deepEqual(parse(typed), expected, typed);
  }
});

test("NAME:PORT names a port in every command", () => {
  for (const name of ["devices", "doctor", "counters", "ping", "cat", "cp", "bench", "fabric"]) {
    for (const words of ["mlx5_0:2", "mlx5_0/2", "mlx5_0:2 --ib-port 2"]) {
      assert.deepEqual(parse(`${name} -d ${words}`).options, { device: "mlx5_0", ibPort: 2 }, name);
    }
    assert.match(parse(`${name} -d mlx5_0:2 --ib-port 1`).refusal, /Two ports/);
    assert.match(parse(`${name} -d mlx5_0:0`).refusal, /1 to 255/);
  }
});

test("what is ambiguous or foreign is refused with the cause", () => {
  for (
    const [line, cause] of [
      ["bench -s 65,536", /write 65536/],
      ["bench -s 2..65,535", /write 65535/],
      ["bench -s 1,500", /write 1500/],
      ["bench -s 64,1,024", /without commas/],
      ["bench -s 1,5M", /write 1\.5M/],
      ["bench -s 64~128", /like a list/],
      ["ping -s 32,128 h", /like a list/],
      ["bench -s 4.000", /4000 or 4:/],
      ["bench -n 1.000", /1000 or 1:/],
      ["bench -D 1,500", /1500 or 1\.5:/],
      ["ping -s 1,500k h", /1500 or 1\.5:/],
      ["bench -t 128", /--depth/],
      ["bench -l", /--listen/],
      ["bench --report_hist", /--json has every/],
      ["bench --tx-dep 4", /in full: --tx-depth/],
      ["cp -rP a h", /-P is --port/],
      ["bench -c XRC", /rc, uc, ud/],
      ["bench 192.0.2.010", /leading zeros/],
      ["bench --json=false", /takes no value/],
      ["bench --plot --json", /--json is another option/],
      ["bench -Z", /rdmakit bench --help/],
      ["ping 192.0.2", /four numbers/],
      ["ping h 7174", /'7174'.*--port/],
      ["ping -s -a 192.0.2.1", /--listen/],
      ["ping -c -a 192.0.2.1", /rdmakit ping HOST/],
      ["doctor mlx5_0", /'mlx5_0'.*--device/],
      ["doctor -d ", /argument missing/],
      ["fabric node1", /launcher/],
      ["fabric --first-host h:1 -p 2", /Two ports/],
      ["cp -rp a h", /-p is --port/],
      ["sniff -w -c 5", /-c is another option/],
      ["sniff -vv", /--json/],
      ["bench -n 5 --iters 6", /"-n 5" and "--iters 6" are both given/],
      ["bench h:1 -p 2", /Two ports/],
      ["ping h:1 -p 2", /Two ports/],
      ["ping -l -c 2", /--listen does not take --count/],
      ["ping h --once", /--once needs --listen/],
      ["sniff --no-erf", /--no-erf needs --write$/],
      ["sniff --list -c 1", /--list does not take --count/],
      ["sniff -r a --slots 4", /--read does not take --slots/],
      ["sniff -w a --json", /--write does not take --json/],
    ]
  ) assert.match(parse(line).refusal ?? "accepted", cause, line);
});

test("what keeps a meaning that may not be meant gets one note", () => {
  for (
    const [line, meaning, said] of [
      ["lab --memory 1Gb ls", { memory: 2 ** 30 }, /1073741824 bytes/],
      ["bench -s 100,200", { size: [100, 200] }, /2 sizes.*100200/],
      ["bench -r 512", { runs: 512 }, /-r is --runs/],
    ]
  ) {
    const { options, notes } = parse(line);
    for (const [name, value] of Object.entries(meaning)) {
      assert.deepEqual(options[name], value, line);
    }
    assert.match(notes, /^rdmakit: .*\n$/, line);
    assert.match(notes, said);
  }
});

test("a number with any separator between its thousands is taken whole or refused", () => {
  const separator = fc.constantFrom(",", ".", "_", "'", " ", "\u00a0", "\u202f");
  fc.assert(
    fc.property(fc.integer({ min: 1000 }), separator, (value, separator) => {
      const text = value.toLocaleString("en-US").replaceAll(",", separator);
      for (const read of [parseSize, integerBetween(0)]) {
        if (separator === "." && value < 1e6) assert.throws(() => read(text), /thousands or decimals/);
        else assert.equal(read(text), value);
      }
    }),
    { seed: 7471, numRuns: 500 },
  );
  for (let size = 1024; size <= 2 ** 28; size *= 2) {
    const { options, refusal } = parse(`bench -s ${size.toLocaleString("en-US")}`);
    if (refusal === undefined) assert.deepEqual(options.size, [size]);
  }
  assert.deepEqual(parseSizes("1,8,64,128,4k"), [1, 8, 64, 128, 4096]);
  assert.deepEqual(parseSizes("64,128,256"), [64, 128, 256]);
});

test("the tables name only options that we have, and hide none", () => {
  const flagsOf = (name) => make(name).options.flatMap(({ short, long }) => [short, long]);
  const all = NAMES.flatMap(flagsOf);
  for (const [name, { same = {}, needless = "", advice = {}, clashes = {} }] of Object.entries(SPELLINGS)) {
    const own = flagsOf(name), theirs = [needless, ...Object.values(same)].join(" ").split(" ");
    assert.deepEqual(
      [...Object.keys(same), ...Object.keys(clashes).filter((flag) => !theirs.includes(flag))].filter((
        flag,
      ) => !own.includes(flag)),
      [],
    );
    assert.deepEqual(theirs.filter((flag) => own.includes(flag)), [], name);
    const named = Object.values(advice).join(" ").match(/--[a-z-]+/g) ?? [];
    assert.deepEqual(named.filter((flag) => !all.includes(flag)), [], name);
  }
  assert.deepEqual(Object.keys(COMMON.same).filter((flag) => !all.includes(flag)), []);
  assert.deepEqual(["ib_read_lat", "ibstat", "lab"].map(commandFor), [
    "bench --test read-lat",
    "devices",
    undefined,
  ]);
});

test("a list adds up, and a mode takes only its own flags", () => {
  function run(line) {
    const command = new Subcommand("x").exitOverride().configureOutput({ outputError() {} })
      .argument("[host]").addOption(listOption("-t, --test <names>", "tests", (text) => text.split(",")))
      .option("--listen").option("--once").option("--provider <name>", "", "rxe").action(() => {});
    addModes(command, {
      "--provider=mlx5": { takes: "", why: "it has no hosts" },
      "--listen": { takes: "--once" },
      "": { takes: "host --test --provider" },
    });
    return command.parse(line.split(" "), { from: "user" }).opts();
  }
  assert.deepEqual(run("h -t a,b -t c --test a --provider siw").test, ["a", "b", "c"]);
  assert.equal(run("--listen --once").once, true);
  assert.throws(() => run("--once"), /: --once needs --listen$/);
  assert.throws(() => run("--listen h"), /: --listen does not take a host$/);
  assert.throws(
    () => run("--provider mlx5 -t a"),
    /: --provider mlx5 does not take --test: it has no hosts$/,
  );
});
