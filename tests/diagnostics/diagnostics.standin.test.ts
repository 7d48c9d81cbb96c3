import assert from "node:assert/strict";
import { test } from "node:test";
import { bindError, eventError, setUpError } from "../../cm/errors.ts";
import { listenOnAll } from "../../connection/port.ts";
import { Errno } from "../../ffi/runtime/errno.ts";
import { describeDevices, diagnose } from "../../diagnostics/mod.ts";
import { openDevice } from "../../verbs/mod.ts";
import { fixture } from "../support/environment.ts";
import { expectFinding, faultsOf } from "../support/findings.ts";
import { runCli } from "../support/process.ts";
import { PROFILES, strict } from "../support/strict.ts";

test("every card is described, and the default is what openDevice and a queue pair choose", () => {
  for (const order of [PROFILES, PROFILES.slice(1), PROFILES.toReversed()]) {
    using _ = strict.listDevices(order);
    const devices = describeDevices();
    assert.deepEqual(devices.filter(({ problem }) => !problem).map(({ name }) => name), order.toSorted());
    using device = openDevice();
    const chosen = devices.filter((each) => each.default);
    assert.deepEqual(chosen.map(({ name }) => name), [device.name]);
    const port = chosen[0].ports.find(({ number }) => number === chosen[0].defaultPort)!;
    assert.deepEqual([port.number, port.defaultGidIndex], [device.port().number, device.gid().index]);
  }
});

test("naming a device does not make it the default", () => {
  const marks = ["mlx5_0", "irdma0"].map((device) => describeDevices({ device }).map((each) => each.default));
  assert.deepEqual(marks, [[true], [false]]);
});

test("devices marks one device, one port and one GID", async () => {
  const { code, stdout } = await runCli(["devices"]);
  assert.equal(code, 0);
  const marked = stdout.split("\n").filter((line) => line.startsWith("*")).slice(0, -1);
  assert.deepEqual(marked.map((line) => line.split(/ {2,}/).slice(0, 3).join("|").split(",")[0]), [
    "* mlx5_0|GUID 0200:00ff:fe00:0001",
    "*|port 1|active",
    "*|GID 5|::ffff:192.0.2.1",
  ]);
  for (const name of PROFILES) assert.match(stdout, new RegExp(`^. ${name} `, "m"));
  assert.match(stdout, /port 2 {2}active, InfiniBand, 100 Gbit\/s, MTU 4096, LID 514/);
});

for (const device of PROFILES.filter((name) => !["siw0", "erdma0", "cxgb4_0", "irdma1"].includes(name))) {
  test(`the doctor's transfer passes on ${device} and leaves nothing open`, async () => {
    const live = strict.live();
    const { sends } = strict.requests();
    const diagnosis = await diagnose({ device });
    assert.deepEqual([diagnosis.ok, diagnosis.device, diagnosis.findings.at(-1)!.id], [
      true,
      device,
      "transfer",
    ]);
    assert.equal(strict.requests().sends - sends, device === "efa_0" ? 1 : 3);
    assert.deepEqual(strict.live(), live);
  });
}

test("the doctor says that EFA has only datagrams, and advises no module that would not help", async () => {
  assert.ok(!faultsOf(await diagnose({ device: "mlx5_0" })).includes("datagrams-only"));
  const env = { STRICT_DEVICES: "efa_0", LD_LIBRARY_PATH: `${fixture("strict")}:${fixture("rdmacm")}` };
  const diagnosis = JSON.parse((await runCli(["doctor", "--json"], { env })).stdout);
  const { message } = expectFinding(diagnosis, "datagrams-only", { severity: "warning" });
  assert.match(message, /efa_0 .*EFA.*transfer.*connect, listen.*transport: "auto"/);
  assert.deepEqual(diagnosis.findings.filter(({ id }) => /cm|connection-manager/.test(id)), []);
  assert.match(
    (await runCli(["doctor"], { env })).stdout,
    /\nOnly datagrams work on efa_0/,
  );
});

test("on a host with only EFA, the connection manager's errors say why it finds no device", () => {
  const address = { family: "ipv4", hostname: "192.0.2.7", port: 7471 };
  const messages = () => [
    setUpError(Errno.ENODEV, { operation: "rdma_create_event_channel", action: "open" }).message,
    bindError(Errno.ENODEV, address).message,
    eventError({ type: "ADDR_ERROR", status: -Errno.ENODEV }, address).message,
  ];
  for (const message of messages()) assert.doesNotMatch(message, /EFA/);
  using _ = strict.listDevices(["efa_0"]);
  for (const message of messages()) assert.match(message, /efa_0 .*EFA.*transport: "auto"/);
});

test("on a host with only EFA, listening on every address is refused, though the kernel would allow it", () => {
  using _ = strict.listDevices(["efa_0"]);
  assert.throws(() => listenOnAll(undefined, { port: 0 }), {
    code: "ENODEV",
    message: /^Cannot listen: efa_0 .*transport: "auto"/,
  });
});

test("an iWARP card without an address is not said to work", async () => {
  const { code, stdout } = await runCli(["doctor", "--device", "siw0"]);
  assert.equal(code, 0);
  assert.match(stdout, /iWARP .*\[transfer-not-tried\]/);
  assert.match(stdout, /no transfer has proved it/);
});

test("a card that fails to open is a warning while another works, and an error when it is named", async () => {
  using _first = strict.fail("ibv_open_device", "EIO");
  const diagnosis = await diagnose();
  assert.deepEqual(expectFinding(diagnosis, "device-unusable", { severity: "warning" }).devices, ["mlx5_0"]);
  assert.deepEqual([diagnosis.ok, diagnosis.device], [true, "mlx5_1"]);
  using _second = strict.fail("ibv_open_device", "EIO");
  expectFinding(await diagnose({ device: "mlx5_0" }), "device-unusable", {
    severity: "error",
    command: /dmesg/,
  });
});

test("a port that is down is an error only if it is the one under test", async () => {
  expectFinding(await diagnose({ device: "mlx5_1" }), "port-down", { severity: "warning" });
  const diagnosis = await diagnose({ device: "mlx5_1", port: 1 });
  expectFinding(diagnosis, "port-down", { severity: "error", command: /ibstat mlx5_1 1/ });
});

test("a device, port or GID that does not exist is a finding", async () => {
  expectFinding(await diagnose({ device: "mlx5_9" }), "no-such-device", { severity: "error" });
  expectFinding(await diagnose({ device: "mlx5_0", port: 2 }), "no-such-device", { severity: "error" });
  const { message } = expectFinding(await diagnose({ gidIndex: 2 }), "no-gid", { severity: "error" });
  assert.match(message, /0, 1, 4, 5, 8, 9/);
});

test("a RoCE v1 GID is a warning that names the v2 slot of the same address", async () => {
  assert.ok(!faultsOf(await diagnose()).includes("roce-v1"));
  expectFinding(await diagnose({ gidIndex: 4 }), "roce-v1", {
    severity: "warning",
    command: /--gid-index 5$/,
  });
});

test("a card that completes nothing fails the transfer at the time limit", async () => {
  const live = strict.live();
  using _ = strict.pause();
  const { message } = expectFinding(await diagnose({ timeout: 50 }), "transfer-failed", {
    severity: "error",
  });
  assert.match(message, /within 50 ms/);
  assert.deepEqual(strict.live(), live);
});

test("an abort during the transfer rejects with its reason", async () => {
  const live = strict.live();
  const controller = new AbortController();
  const reason = new Error("stop");
  using _ = strict.pause();
  const pending = diagnose({ signal: controller.signal });
  controller.abort(reason);
  await assert.rejects(pending, (error) => error === reason);
  assert.deepEqual(strict.live(), live);
});

test("an InfiniBand port needs IPoIB for connections, and RoCE does not", async () => {
  expectFinding(await diagnose({ device: "mlx4_0" }), "no-ipoib", {
    severity: "warning",
    command: /ib_ipoib/,
  });
  for (const device of ["mlx5_0", "efa_0"]) {
    assert.ok(!faultsOf(await diagnose({ device })).includes("no-ipoib"));
  }
});

test("a limited member in slot 0 is a warning that names a full one, of its partition if there is one", async () => {
  const cases = [[[0x7fff, 0x8005, 0, 0xffff], /pkeyIndex: 3/], [[0x7fff, 0x8000, 0x8005], /pkeyIndex: 2/], [[
    0x7fff,
  ], /No slot/]];
  for (const [keys, advice] of cases) {
    using _ = strict.setPkeys("mlx4_0", keys);
    const diagnosis = await diagnose({ device: "mlx4_0" });
    assert.match(expectFinding(diagnosis, "limited-partition", { severity: "warning" }).message, advice);
  }
  assert.ok(!faultsOf(await diagnose({ device: "mlx4_0" })).includes("limited-partition"));
});
