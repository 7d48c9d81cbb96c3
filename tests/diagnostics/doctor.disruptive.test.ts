// Causes each of the doctor's findings on Soft-RoCE, and undoes it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import process from "node:process";
import { mock, test } from "node:test";
import { Command } from "commander";
import { define as counters } from "../../cli/counters.ts";
import { define as devices } from "../../cli/devices.ts";
import { silenceAdvice } from "../../cm/errors.ts";
import { libc } from "../../ffi/runtime/library.ts";
import {
  describeDevices,
  diagnose,
  formatPrometheus,
  readCounters,
  watchCounters,
} from "../../diagnostics/mod.ts";
import { findSharedSubnets } from "../../verbs/device/shared-subnets.ts";
import { requireLab, runtime } from "../support/environment.ts";
import { expectFinding, faultsOf } from "../support/findings.ts";
import { run, scriptCommand, until } from "../support/process.ts";

requireLab();

const timeout = 60_000;

function sh(script: string): void {
  execFileSync("/bin/sh", ["-ec", script], { timeout });
}

function change(script: string, undo: string): Disposable {
  sh(script);
  return { [Symbol.dispose]: () => sh(undo) };
}

function hide(path: string): Disposable {
  renameSync(path, `${path}.hidden`);
  return { [Symbol.dispose]: () => renameSync(`${path}.hidden`, path) };
}

/** Mounts a folder with these files over `target`. A name that ends in a slash is a folder. */
function cover(target: string, files: Record<string, string>, links: Record<string, string> = {}) {
  const folder = mkdtempSync(join(tmpdir(), "rdmakit-"));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(`${folder}/${name}x`), { recursive: true });
    if (!name.endsWith("/")) writeFileSync(join(folder, name), `${text}\n`);
  }
  for (const [name, path] of Object.entries(links)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    symlinkSync(realpathSync(path), join(folder, name));
  }
  const mount = change(`mount -n --bind ${folder} ${target}`, `umount -n ${target}`);
  return {
    [Symbol.dispose]() {
      mount[Symbol.dispose]();
      rmSync(folder, { recursive: true });
    },
  };
}

/** What a command prints. It runs in this process, because starting another takes seconds here. */
async function printed(define: (command: Command) => void, ...args: string[]): Promise<string> {
  let text = "";
  const write = mock.method(process.stdout, "write", (chunk: string, done?: () => void) => {
    text += chunk;
    done?.();
    return true;
  });
  try {
    const command = new Command().exitOverride();
    define(command);
    await command.parseAsync(args, { from: "user" });
    return text;
  } finally {
    write.mock.restore();
  }
}

/** Takes CAP_IPC_LOCK out of this thread's effective set, so that the locked-memory limit binds root too. */
function dropIpcLock(): Disposable {
  const [capget, capset] = ["capget", "capset"].map((name) => libc.bind(name, ["pointer", "pointer"], "i32"));
  const header = new Uint32Array(new ArrayBuffer(8));
  const sets = new Uint32Array(new ArrayBuffer(24));
  header[0] = 0x20080522;
  assert.equal(capget(header, sets), 0);
  const toggle = () => {
    sets[0] ^= 1 << 14;
    assert.equal(capset(header, sets), 0);
  };
  toggle();
  return { [Symbol.dispose]: toggle };
}

/** The doctor in a process of its own, for what a process finds out only once. */
async function doctorUnder(...wrapper: string[]) {
  const command = scriptCommand("cli/main.ts", ["doctor", "--json", "--timeout", "60"]);
  const { code, stdout, stderr } = await run(wrapper[0], [...wrapper.slice(1), ...command]);
  assert.match(stdout, /^\{/, stderr);
  const diagnosis = JSON.parse(stdout);
  assert.equal(code, diagnosis.ok ? 0 : 1);
  return diagnosis;
}

test("an interface in the card's subnet is a warning, which the command that it gives mends", async () => {
  using _ = change(
    "ip link add doctor1 type dummy; ip address add 192.0.2.101/24 dev doctor1; ip link set doctor1 up",
    "ip link delete doctor1; cd /proc/sys/net/ipv4/conf/all; echo 0 > arp_ignore; echo 0 > arp_announce",
  );
  const { message, devices, remedies } = expectFinding(await diagnose(), "shared-subnet", {
    severity: "warning",
  });
  assert.match(message, /eth0 and doctor1/);
  assert.deepEqual(devices, ["rxe0"]);
  assert.match(silenceAdvice(), /eth0 and doctor1 share a subnet here.*arp_ignore=1/);
  // The machine may lack sysctl.
  for (const [, name, value] of remedies[0].command.matchAll(/(\S+)=(\d)/g)) {
    writeFileSync(`/proc/sys/${name.replaceAll(".", "/")}`, value);
  }
  assert.deepEqual(findSharedSubnets(), []);
});

test("a kernel without RDMA, without a card and without a card's driver give three findings", async () => {
  // libibverbs asks the kernel over netlink, so only a missing node keeps it from listing the device.
  using _node = hide("/dev/infiniband/uverbs0");
  {
    using _ = cover("/sys/class", {}, { "net/eth0": "/sys/class/net/eth0" });
    const command = /rdma link add rxe0 type rxe netdev eth0\nrdmakit lab/;
    expectFinding(await diagnose(), "no-kernel-support", { severity: "error", command });
  }
  using _cards = cover("/sys/class/infiniband", {});
  expectFinding(await diagnose(), "no-card", { severity: "error", command: /rdmakit lab/ });
  using _drivers = cover("/sys/bus/pci/drivers", { "mlx5_core/0000:3b:00.0/": "", "ice/bind": "" });
  expectFinding(await diagnose(), "no-driver", {
    severity: "error",
    command: /^modprobe mlx5_ib\nmodprobe rdma_rxe/,
  });
});

test("a missing device node and a missing uverbs module give two findings", async () => {
  using _node = hide("/dev/infiniband/uverbs0");
  const command = /--device \/dev\/infiniband\/uverbs0/;
  expectFinding(await diagnose(), "no-device-node", { severity: "error", command });
  using _module = cover("/sys/class/infiniband_verbs", {});
  expectFinding(await diagnose(), "no-uverbs-module", { severity: "error", command: /modprobe ib_uverbs/ });
});

test("a missing provider is named", async () => {
  const script = 'mount -n -t tmpfs none /etc/libibverbs.d; exec "$@"';
  const diagnosis = await doctorUnder("unshare", "--mount", "sh", "-ec", script, "sh");
  expectFinding(diagnosis, "no-provider", { severity: "error", command: /apt install ibverbs-providers/ });
});

test("a device that may not be opened is still described", async () => {
  const node = "/dev/infiniband/uverbs0";
  using _ = change(`mount -n --bind -o nodev ${node} ${node}`, `umount -n ${node}`);
  expectFinding(await diagnose(), "device-denied", { severity: "error", command: /chmod a\+rw .*uverbs0/ });
  const [{ problem, ports: [port], default: isDefault }] = describeDevices();
  assert.deepEqual([problem?.id, isDefault, port.state, port.interface], [
    "device-denied",
    false,
    "active",
    "eth0",
  ]);
  assert.equal(port.gids[1].gid, "::ffff:192.0.2.1");
});

test("the connection manager's node and module are checked", async () => {
  const node = "/dev/infiniband/rdma_cm";
  expectFinding(await diagnose({ timeout }), "connection-manager", { severity: "ok" });
  {
    using _ = change(`mount -n --bind -o nodev ${node} ${node}`, `umount -n ${node}`);
    expectFinding(await diagnose({ timeout }), "cm-denied", { severity: "warning", command: /chmod/ });
  }
  using _node = hide(node);
  expectFinding(await diagnose({ timeout }), "no-cm-node", {
    severity: "warning",
    command: /--device .*rdma_cm/,
  });
  {
    // A plain file opens, but librdmacm sees that it is not the device.
    writeFileSync(node, "");
    using _ = { [Symbol.dispose]: () => rmSync(node) };
    expectFinding(await diagnose({ timeout }), "cm-unusable", { severity: "warning" });
  }
  using _module = cover("/sys/class/misc", {});
  expectFinding(await diagnose({ timeout }), "no-cm-module", {
    severity: "warning",
    command: /modprobe rdma_ucm/,
  });
});

test("a process with a low limit, another network namespace and no /proc/self/fd gets a warning for each", async () => {
  const script = 'mount -n -t tmpfs none /proc/$$/fd; ulimit -l 256; exec "$@"';
  const diagnosis = await doctorUnder(
    ...["unshare", "--mount", "--net", "sh", "-ec", script, "sh"],
    ...["setpriv", "--bounding-set", "-ipc_lock"],
  );
  const command = /ulimit -l unlimited/;
  assert.match(
    expectFinding(diagnosis, "low-locked-memory", { severity: "warning", command }).message,
    /256 KiB/,
  );
  expectFinding(diagnosis, "interface-hidden", { severity: "warning", command: /--network host/ });
  if (runtime === "deno") expectFinding(diagnosis, "slow-calls", { severity: "warning", command: /proc/ });
  else expectFinding(diagnosis, "fast-calls", { severity: "ok" });
  expectFinding(diagnosis, "transfer", { severity: "ok" });
});

test("a transfer that the locked-memory limit stops says so", async () => {
  const limit = `prlimit --pid ${process.pid} --memlock`;
  using _limit = change(`${limit}=4096:`, `${limit}=unlimited:`);
  const lifted = expectFinding(await diagnose({ timeout }), "locked-memory", { severity: "ok" });
  assert.match(lifted.message, /CAP_IPC_LOCK/);
  using _capability = dropIpcLock();
  const diagnosis = await diagnose({ timeout });
  expectFinding(diagnosis, "low-locked-memory", { severity: "warning" });
  const { message } = expectFinding(diagnosis, "transfer-failed", {
    severity: "error",
    command: /ulimit -l/,
  });
  assert.match(message, /limit is 4 KiB/);
});

test("the suggested commands take a second card from down to sound", async () => {
  using _ = change(
    "ip link add doctor0 type dummy; rdma link add rxe1 type rxe netdev doctor0",
    "rdma link delete rxe1; ip link delete doctor0",
  );
  const examine = () => diagnose({ device: "rxe1", timeout });
  const port = () => describeDevices({ device: "rxe1" })[0].ports[0];
  const whole = await diagnose({ timeout });
  assert.deepEqual(expectFinding(whole, "port-down", { severity: "warning" }).devices, ["rxe1"]);
  assert.deepEqual([whole.ok, whole.device], [true, "rxe0"]);

  sh(expectFinding(await examine(), "port-down", { severity: "error" }).remedies[0].command);
  await until(() => port().state === "active" && port().gids.length > 0, "the port");
  const up = await examine();
  const address = expectFinding(up, "no-ip-address", { severity: "warning" }).remedies[0].command;
  const mtu = expectFinding(up, "small-mtu", { severity: "warning" }).remedies[0].command;
  sh(`${address.replace("ADDRESS/PREFIX", "198.51.100.1/24")}; ${mtu}`);
  await until(
    () => port().mtu === 4096 && port().gids.some(({ family }) => family === "ipv4"),
    "the address",
  );
  assert.deepEqual(faultsOf(await examine()), []);
  expectFinding(await diagnose({ device: "rxe1", gidIndex: 9 }), "no-gid", { severity: "error" });
});

test("in a container that sees eight cards and was given one, all are listed and RDMA works", async () => {
  const numbers = [1, 2, 3, 4, 5, 6, 10];
  const files: Record<string, string> = {};
  for (const n of numbers) {
    const card = {
      "node_guid": `b859:9f03:00d4:000${n % 10}`,
      "node_type": "1: CA",
      "fw_ver": "28.39.1002",
      "device/numa_node": String(n >> 2),
      "device/uevent": `DRIVER=mlx5_core\nPCI_SLOT_NAME=0000:${n + 10}:00.0`,
      "device/net/ib0/dev_port": "0",
      "ports/1/state": "4: ACTIVE",
      "ports/1/link_layer": "InfiniBand",
      "ports/1/lid": "0x1a",
      "ports/1/rate": "400 Gb/sec (4X NDR)",
      "ports/1/gids/0": "fe80:0000:0000:0000:b859:9f03:00d4:0001",
      "ports/1/gids/1": "fe80:0000:0000:0000:0000:0000:0000:0000",
    };
    for (const [name, text] of Object.entries(card)) files[`infiniband/mlx5_${n}/${name}`] = text;
    files[`infiniband_verbs/uverbs${n}/ibdev`] = `mlx5_${n}`;
  }
  const real = [
    "infiniband/rxe0",
    "infiniband_verbs/uverbs0",
    "infiniband_verbs/abi_version",
    "misc/rdma_cm",
  ];
  using _ = cover("/sys/class", files, Object.fromEntries(real.map((name) => [name, `/sys/class/${name}`])));

  const diagnosis = await diagnose({ timeout });
  assert.deepEqual([diagnosis.ok, faultsOf(diagnosis)], [true, ["no-device-node"]]);
  const names = numbers.map((n) => `mlx5_${n}`);
  assert.deepEqual(expectFinding(diagnosis, "no-device-node", { severity: "warning" }).devices, names);

  const stdout = await printed(devices);
  assert.deepEqual(stdout.match(/^. \w+(?= {2}GUID)/gm), [...names.map((name) => `  ${name}`), "* rxe0"]);
  assert.equal(
    stdout.split("\n\n")[3],
    [
      "  mlx5_4  GUID b859:9f03:00d4:0004, PCI 0000:14:00.0, NUMA node 1, driver mlx5_core, firmware 28.39.1002",
      "    unavailable: /dev/infiniband/uverbs4 is missing [no-device-node]",
      "    port 1  active, InfiniBand, 400 Gbit/s, LID 26, interface ib0",
      "      GID 0  fe80::b859:9f03:d4:1",
    ].join("\n"),
  );
});

test("counters turn words into bytes, keep text, and stay exact above 2^53", async () => {
  using _ = cover("/sys/class/infiniband", {
    "mlx5_0/ports/1/counters/port_xmit_data": "18446744073709551615",
    "mlx5_0/ports/1/counters/symbol_error": "N/A (no PMA)",
    "mlx5_0/ports/1/counters/unreadable/": "",
    "mlx5_0/ports/1/hw_counters/lifespan": "12",
    "mlx5_0/hw_counters/rx_bytes": "9007199254740993",
  });
  assert.deepEqual(
    readCounters().map(({ port, name, value, text, unit }) => [port, name, value ?? text, unit]),
    [
      [undefined, "rx_bytes", 9007199254740993n, "bytes"],
      [1, "port_xmit_data", 73786976294838206460n, "bytes"],
      [1, "symbol_error", "N/A (no PMA)", undefined],
      [1, "unreadable", "unreadable", undefined],
    ],
  );
  assert.match(
    formatPrometheus(readCounters()),
    /^rdma_hw_rx_bytes_total\{device="mlx5_0"\} 9007199254740993$/m,
  );

  const table = await printed(counters);
  const json = await printed(counters, "--count", "2", "--interval", "10ms", "--json");
  assert.match(await printed(counters, "--count", "1", "--interval", "1ms"), /^\S+Z {2}no counter moved\n$/);
  assert.match(await printed(counters, "--count", "1", "--interval", "1ms", "--all"), /206460 +0 B\/s$/m);
  assert.match(table, /^mlx5_0 +1 +port +port_xmit_data \(bytes\) +73786976294838206460$/m);
  const lines = json.trimEnd().split("\n").map((line) => JSON.parse(line).counters[1]);
  assert.deepEqual(
    lines.map(({ value, change }) => [value, change]),
    Array(2).fill(["73786976294838206460", "0"]),
  );

  const file = "/sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data";
  writeFileSync(file, "9007199254740993");
  const samples = watchCounters({ interval: 1 });
  writeFileSync(file, "9007199254740994");
  for await (const { counters: [, data], seconds } of samples) {
    assert.deepEqual([data.change, data.perSecond], [4n, 4 / seconds]);
    break;
  }
});
