import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { listCaptureDevices } from "../../capture/mod.ts";
import { describeDevices, diagnose, readCounters, watchCounters } from "../../diagnostics/mod.ts";
import { readGids, readInfo, readPort } from "../../diagnostics/sysfs.ts";
import { deviceName as device, inLab, onCard, onIwarp } from "../support/environment.ts";
import { faultsOf } from "../support/findings.ts";

test("the doctor finds that RDMA works, and ends with a transfer", async () => {
  const diagnosis = await diagnose({ device, timeout: 60_000 });
  assert.deepEqual([diagnosis.ok, diagnosis.findings.at(-1)!.id], [true, "transfer"]);
  // The simulated card runs with this machine's limit on locked memory.
  if (!onCard) assert.deepEqual(faultsOf(diagnosis).filter((id) => inLab || id !== "low-locked-memory"), []);
});

test("sysfs and libibverbs describe a device alike", () => {
  const [{ name, guid, transport, ports: [port] }] = describeDevices({ device });
  assert.deepEqual(readInfo(name), { name, guid, transport });
  assert.deepEqual(readGids(name, 1), port.gids);
  const { number, state, linkLayer, lid } = readPort(name, 1);
  assert.deepEqual([number, state, linkLayer, lid], [port.number, port.state, port.linkLayer, port.lid]);
  if (inLab) {
    assert.deepEqual([port.interface, port.defaultGidIndex, port.mtu], ["eth0", onIwarp ? 0 : 1, 4096]);
  }
});

test("a software device is captured through its interface", {
  skip: !inLab && "it needs a software device in the lab",
}, () => {
  const [port] = listCaptureDevices();
  assert.deepEqual([port.name, port.via, port.interface], [`${device}:1`, "netdev", "eth0"]);
});

test("a watch sees the packets of a transfer", {
  skip: (!inLab || onIwarp) && "only Soft-RoCE counts its packets",
}, async () => {
  const sent = ({ name }: { name: string }) => name === "sent_pkts";
  const samples = watchCounters({ device, interval: 100 });
  await diagnose({ device, timeout: 60_000 });
  // The kernel caches counters for a few milliseconds, so the packets may show one sample late.
  const moved = [(await samples.next()).value, (await samples.next()).value];
  await samples.return!();
  assert.ok(moved[0].counters.find(sent).change + moved[1].counters.find(sent).change >= 6n);
  const file = readFileSync(`/sys/class/infiniband/${device}/ports/1/hw_counters/sent_pkts`, "utf8");
  assert.equal(readCounters({ device }).find(sent)!.value, BigInt(file));
});
