import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { withRates } from "../../diagnostics/counters.ts";
import { shellWord } from "../../diagnostics/finding.ts";
import { compare } from "../../diagnostics/loopback.ts";
import {
  describeDevices,
  diagnose,
  formatPrometheus,
  readCounters,
  watchCounters,
} from "../../diagnostics/mod.ts";
import { checkPort } from "../../diagnostics/port-checks.ts";
import { root } from "../support/environment.ts";
import { expectFinding } from "../support/findings.ts";
import { output, runCli } from "../support/process.ts";

const base = { device: "mlx5_0", port: 1, group: "port", name: "port_xmit_data", unit: "bytes" } as const;

/** Runs the command where the loader finds an empty file in place of a library. */
async function withBroken(library: string, args: string[]) {
  const folder = mkdtempSync(join(tmpdir(), "rdmakit-"));
  try {
    writeFileSync(join(folder, library), "");
    return await runCli(args, { env: { LD_LIBRARY_PATH: folder } });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

test("doctor works without libibverbs, and exits with 1", async () => {
  const { code, stdout, stderr } = await withBroken("libibverbs.so.1", ["doctor", "--json"]);
  assert.deepEqual({ code, stderr }, { code: 1, stderr: "" });
  const diagnosis = JSON.parse(stdout);
  expectFinding(diagnosis, "no-libibverbs", { severity: "error", command: /apt install libibverbs1/ });
  assert.equal(diagnosis.findings.at(-1).id, "transfer-not-tried");
});

test("doctor prints a fault with its id and its commands", async () => {
  const { stdout } = await withBroken("librdmacm.so.1", ["doctor"]);
  assert.match(
    stdout,
    /^warning +Cannot load librdmacm.* \[no-librdmacm\]\n +\$ apt install librdmacm1 +# /m,
  );
});

test("doctor tells Deno's user about --allow-ffi", async () => {
  const options = { runtime: "deno" as const, permissions: ["--allow-read", "--allow-env"] };
  const { code, stdout } = await runCli(["doctor", "--json"], options);
  assert.equal(code, 1);
  expectFinding(JSON.parse(stdout), "no-ffi", { severity: "error", command: /--allow-ffi/ });
});

test("a mistake in the options gets one line and exit code 2", async () => {
  const mistakes = [
    ["counters", "--prometheus", "--json"],
    ["counters", "--prometheus", "--watch"],
    ["counters", "--count", "0"],
    ["counters", "--interval", "0"],
    ["doctor", "--timeout", "0"],
    ["doctor", "--ib-port", "0"],
    ["devices", "mlx5_0"],
  ];
  for (const args of mistakes) {
    const { code, stdout, stderr } = await runCli(args);
    assert.deepEqual({ args, code, stdout }, { args, code: 2, stdout: "" });
    assert.match(stderr, /^rdmakit: .*\n$/);
  }
});

test("bad arguments are refused, and a name is never taken for a path", async () => {
  for (const read of [describeDevices, readCounters, watchCounters]) {
    assert.throws(() => read({ device: "../net" }), { name: "RdmaError", code: "ENODEV" });
    assert.throws(() => read({ device: 0 as never }), TypeError);
  }
  assert.throws(() => watchCounters({ interval: 0 }), RangeError);
  await assert.rejects(diagnose({ timeout: NaN }), RangeError);
  await assert.rejects(diagnose({ device: 0 as never }), TypeError);
  await assert.rejects(diagnose({ signal: AbortSignal.abort(new Error("stop")) }), /stop/);
});

test("an abort ends a watch with its reason", async () => {
  const controller = new AbortController();
  const reason = new Error("stop");
  const next = watchCounters({ interval: 3_600_000, signal: controller.signal }).next();
  controller.abort(reason);
  await assert.rejects(next, (error) => error === reason);
});

test("a change is exact however large the counter", () => {
  const property = fc.property(fc.bigInt(0n, 2n ** 66n), fc.nat(), (value, step) => {
    const [rate] = withRates([{ ...base, value }], [{ ...base, value: value + BigInt(step) }], 2);
    assert.deepEqual([rate.change, rate.perSecond], [BigInt(step), step / 2]);
  });
  fc.assert(property, { seed: 1 });
});

test("a counter that is new, reset or text has no rate, and a gauge may fall", () => {
  const gauge = { device: "bnxt_re0", port: 1, group: "hardware", name: "active_qps" } as const;
  const text = { ...base, name: "symbol_error", text: "N/A (no PMA)" };
  const before = [{ ...base, value: 9n }, text, { ...gauge, value: 5n }];
  const after = [{ ...base, value: 1n }, { ...base, port: 2, value: 10n }, text, { ...gauge, value: 3n }];
  assert.deepEqual(withRates(before, after, 1).map(({ change }) => change), [
    undefined,
    undefined,
    undefined,
    -2n,
  ]);
});

test("Prometheus text groups each metric, escapes labels and keeps every digit", () => {
  const hardware = { device: "a", group: "hardware" } as const;
  const text = formatPrometheus([
    { ...base, value: 2n ** 64n + 1n },
    { ...base, name: "symbol_error", text: "N/A (no PMA)" },
    { ...hardware, name: "ip4InDiscards", value: 0n },
    { ...hardware, name: "active_qps", value: 3n },
    { ...base, device: 'a"b\\c\nd', value: 4n },
  ]);
  assert.deepEqual(text.split("\n"), [
    "# HELP rdma_port_xmit_data_bytes_total The port counter port_xmit_data, in bytes.",
    "# TYPE rdma_port_xmit_data_bytes_total counter",
    'rdma_port_xmit_data_bytes_total{device="mlx5_0",port="1"} 18446744073709551617',
    'rdma_port_xmit_data_bytes_total{device="a\\"b\\\\c\\nd",port="1"} 4',
    "# HELP rdma_hw_ip4_in_discards_total The hardware counter ip4InDiscards.",
    "# TYPE rdma_hw_ip4_in_discards_total counter",
    'rdma_hw_ip4_in_discards_total{device="a"} 0',
    "# HELP rdma_hw_active_qps The hardware counter active_qps.",
    "# TYPE rdma_hw_active_qps gauge",
    'rdma_hw_active_qps{device="a"} 3',
    "",
  ]);
});

test("any names give a valid Prometheus sample whose label reads back", () => {
  const name = fc.string({ unit: fc.constantFrom(...'aZ0_-. "\\\n{}é'), minLength: 1 });
  const property = fc.property(name, name, (device, name) => {
    const lines = formatPrometheus([{ device, name, group: "hardware", value: 7n }]).split("\n");
    assert.equal(lines.length, 4);
    assert.equal(JSON.parse(/^[a-z_\d]+\{device=("(?:[^"\\]|\\["\\n])*")\} 7$/.exec(lines[2])![1]), device);
  });
  fc.assert(property, { seed: 1 });
});

test("an InfiniBand port that no subnet manager has reached says so", () => {
  const port = {
    number: 1,
    state: "init",
    linkLayer: "infiniband",
    lid: 0,
    gigabitsPerSecond: 0,
    gids: [],
  } as const;
  const device = {
    name: "mlx5_0",
    guid: "",
    transport: "infiniband",
    default: false,
    ports: [port],
  } as const;
  const findings = checkPort(device, port);
  expectFinding({ ok: false, findings }, "no-subnet-manager", { severity: "error", command: /opensm/ });
});

test("one wrong or missing byte fails the transfer", () => {
  const sent = Uint8Array.of(1, 2, 3);
  compare("send", sent, sent.slice());
  assert.throws(() => compare("send", sent, Uint8Array.of(1, 2, 4)), /byte 2 arrived wrong/);
  assert.throws(() => compare("send", sent, Uint8Array.of(1, 2)), { code: "EIO" });
  assert.throws(() => compare("send", sent, Uint8Array.of(1, 2, 3, 4)), /4 bytes arrived/);
});

test("an odd interface name stays one word of a suggested command", async () => {
  assert.equal(await output("sh", ["-c", `printf %s ${shellWord("a'b;$c")}`]), "a'b;$c");
});

test("the manual explains every id", () => {
  const ids = [...readFileSync(join(root, "diagnostics/finding.ts"), "utf8").matchAll(/^ {2}\| "(.+)"/gm)];
  const manual = readFileSync(join(root, "docs/start/troubleshooting.md"), "utf8");
  assert.ok(ids.length > 30);
  assert.deepEqual(ids.map(([, id]) => id).filter((id) => !manual.includes(`\`${id}\``)), []);
});
