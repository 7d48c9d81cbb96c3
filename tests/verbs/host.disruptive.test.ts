import assert from "node:assert/strict";
import { chmodSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import * as c from "../../ffi/libc/functions.ts";
import { libc } from "../../ffi/runtime/library.ts";
import { allocateMemory, listDevices, openDevice } from "../../verbs/mod.ts";
import { deviceName, interfaceName, requireLab } from "../support/environment.ts";
import { output, scriptCommand, until } from "../support/process.ts";
import { assertBytes, openPair, pattern, perform, rdmaError } from "../support/verbs.ts";

const NOBODY = 65534;
const setrlimit = libc.bind("setrlimit", ["i32", "pointer"], "i32");
const seteuid = libc.bind("seteuid", ["u32"], "i32");

function shell(script: string): Promise<string> {
  requireLab();
  return output("sh", ["-ec", script]);
}

function setTo(path: string, value: number): Disposable {
  requireLab();
  const before = readFileSync(path, "utf8");
  writeFileSync(path, `${value}`);
  return { [Symbol.dispose]: () => writeFileSync(path, before) };
}

/** Root may lock any amount of memory and open any device, so this also gives up being root. */
function unprivileged({ lockable, mode }: { lockable: bigint; mode: number }): Disposable {
  requireLab();
  const node = "/dev/infiniband/uverbs0";
  const oldMode = statSync(node).mode;
  const limits = new BigUint64Array(2);
  chmodSync(node, mode);
  c.getrlimit(c.RLIMIT_MEMLOCK, limits);
  assert.equal(setrlimit(c.RLIMIT_MEMLOCK, BigUint64Array.of(lockable, limits[1])), 0);
  assert.equal(seteuid(NOBODY), 0);
  return {
    [Symbol.dispose]() {
      seteuid(0);
      setrlimit(c.RLIMIT_MEMLOCK, limits);
      chmodSync(node, oldMode);
    },
  };
}

test("registering past the locked-memory limit gives the limit, the size and the remedy", () => {
  listDevices();
  using _ = unprivileged({ lockable: 65536n, mode: 0o666 });
  using device = openDevice(deviceName);
  const pd = device.createProtectionDomain();
  assert.throws(() => pd.allocate(1 << 20), {
    code: "ENOMEM",
    operation: "ibv_reg_mr",
    message:
      /^Cannot register 1 MiB: the locked-memory limit is 64 KiB\. Raise it with "ulimit -l", or "--ulimit/,
  });
  assert.equal(pd.allocate(4096).length, 4096);
});

test("a device node that the user may not open is named", () => {
  listDevices();
  using _ = unprivileged({ lockable: 65536n, mode: 0o600 });
  assert.throws(() => openDevice(), {
    code: "EACCES",
    message: /may not open \/dev\/infiniband\/uverbs0/,
  });
});

test("a missing library, kernel module, device node and provider each get their own diagnosis", async () => {
  requireLab();
  listDevices();
  const [library] = /\/\S+\/libibverbs\.so\S*/.exec(readFileSync("/proc/self/maps", "utf8"))!;
  const command = scriptCommand("tests/support/verbs_missing.ts", [library]);
  const said = JSON.parse(await output("unshare", ["--mount", ...command]));
  assert.match(said.library, /^ELIBACC .*apt install libibverbs1/);
  assert.match(said.kernel, /^ENODEV .*no RDMA driver loaded/);
  assert.match(said.uverbs, /^ENODEV .*modprobe ib_uverbs/);
  assert.match(said.node, /^ENODEV .*\/dev\/infiniband\/uverbs0 is missing.*--device/);
  assert.match(said.provider, /^ENODEV .*no provider for rxe0.*ibverbs-providers/);
});

test("huge pages come from the kernel's pool, carry data and go back", async () => {
  const free = () => Number(/HugePages_Free:\s*(\d+)/.exec(readFileSync("/proc/meminfo", "utf8"))![1]);
  assert.throws(() => allocateMemory(4096, { hugePages: true }), rdmaError("ENOMEM", /vm.nr_hugepages/));
  using _ = setTo("/proc/sys/vm/nr_hugepages", 2);
  using pair = openPair();
  const { a, b } = pair;
  const region = b.pd.allocate(3 << 20, { hugePages: true, remoteWrite: true });
  const offset = (2 << 20) - 100;
  assert.deepEqual([region.address % (2 << 20), free()], [0, 0]);
  a.bytes.set(pattern(16384));
  await perform(a, { opcode: "write", local: a.region, remote: region.remote.slice(offset) });
  assertBytes(region.view(offset, 16384), a.bytes);
  region.close();
  assert.equal(free(), 2);
});

test("under fork support any part of huge pages registers, and children get none of them", async () => {
  using _ = setTo("/proc/sys/vm/nr_hugepages", 2);
  const [program, ...words] = scriptCommand("tests/support/verbs_child.ts", ["hugePages"]);
  const text = await output(program, words, { env: { RDMAV_FORK_SAFE: "1" } });
  assert.equal(text, "1 MiB: 7 7, kept true false\n3 MiB: 7 7, kept true false\nRDMAV_HUGEPAGES_SAFE\n");
});

test("an end with an MTU of 1500 and one with 9000 carry a write of 64 KiB", async () => {
  using pair = openPair({ connect: false, size: 65536 });
  const { a, b } = pair;
  const path = `/sys/class/net/${interfaceName}/mtu`;
  const [jumbo, ordinary] = [[a, 9000], [b, 1500]].map(([side, mtu]) => {
    using _ = setTo(path, mtu as number);
    return (side as typeof a).qp.endpoint;
  });
  assert.deepEqual([jumbo.mtu, ordinary.mtu], [4096, 1024]);
  a.qp.connect(ordinary);
  using _ = setTo(path, 1500);
  b.qp.connect(jumbo);
  a.bytes.set(pattern(65536));
  await perform(a, { opcode: "write", local: a.region, remote: b.region.remote });
  assertBytes(b.bytes, pattern(65536));
});

test("the GID is chosen past a gap that an address has left, and a port that goes down is an event", async () => {
  try {
    await shell(
      `modprobe dummy numdummies=0; ip link add gap0 up type dummy; rdma link add rxegap type rxe netdev gap0
      ip address add 198.51.100.1/32 dev gap0; ip address add 198.51.100.2/32 dev gap0`,
    );
    using device = openDevice("rxegap");
    const slotOf = (host: number) =>
      device.gids().find(({ gid }) => gid === `::ffff:198.51.100.${host}`)?.index;
    await until(() => slotOf(1) !== undefined && slotOf(2) !== undefined, "both GIDs");
    const gidIndex = slotOf(1);
    await shell("ip address delete 198.51.100.1/32 dev gap0");
    await until(() => slotOf(1) === undefined, "the gap");
    assert.deepEqual([device.gid().gid, device.gid().interface], ["::ffff:198.51.100.2", "gap0"]);
    assert.throws(() => device.gid({ gidIndex }), rdmaError("EADDRNOTAVAIL", /is empty/));

    const events = device.events({ signal: AbortSignal.timeout(30_000) });
    await shell("ip link set gap0 down");
    for await (const { type, port } of events) if (type === "PORT_ERR" && port === 1) break;
    assert.equal(device.port().state, "down");
  } finally {
    await shell("rdma link delete rxegap; ip link delete gap0");
  }
});
