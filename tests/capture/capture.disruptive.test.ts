import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { test } from "node:test";
import { listCaptureDevices, openCapture, openCaptureFile, PcapWriter } from "../../capture/mod.ts";
import { libc } from "../../ffi/runtime/library.ts";
import { deviceName, interfaceName, requireLab } from "../support/environment.ts";
import { numbered, scratch } from "../support/frames.ts";
import { output, run } from "../support/process.ts";

requireLab();

test("Soft-RoCE is listed with its interface, and says that it cannot sniff via verbs", () => {
  assert.deepEqual(listCaptureDevices(), [
    { name: `${deviceName}:1`, linkType: "ethernet", via: "netdev", interface: interfaceName, active: true },
  ]);
  assert.throws(() => openCapture({ via: "verbs" }), {
    code: "EOPNOTSUPP",
    message: /cannot sniff.*"netdev"/,
  });
});

test("without CAP_NET_RAW the error says what is missing", () => {
  const [capget, capset] = ["capget", "capset"].map((name) => libc.bind(name, ["pointer", "pointer"], "i32"));
  // Version 3 for this thread, and two sets of effective, permitted and inheritable bits.
  const header = Uint32Array.of(0x20080522, 0);
  const sets = new Uint32Array(6);
  const NET_RAW = 1 << 13;
  assert.equal(capget(header, sets), 0);
  assert.equal(capset(header, sets.with(0, sets[0] & ~NET_RAW)), 0);
  try {
    assert.throws(openCapture, { code: "EPERM", message: /the interface of \w+:1: that needs CAP_NET_RAW/ });
  } finally {
    capset(header, sets);
  }
});

test("an abort wakes an idle interface, and its removal ends the capture with an error", async () => {
  await output("sh", ["-c", "ip link add cap0 up type dummy && rdma link add rxecap type rxe netdev cap0"]);
  try {
    using capture = openCapture({ device: "rxecap", slots: 8 });
    await assert.rejects(capture.next({ signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
    const failing = assert.rejects(capture.next(), { code: "ENODEV", message: /cap0.*disappeared/ });
    await output("ip", ["link", "set", "cap0", "down"]);
    assert.throws(() => openCapture({ device: "rxecap" }), { code: "ENETDOWN" });
    await output("sh", ["-c", "rdma link del rxecap && ip link del cap0"]);
    await failing;
  } finally {
    await run("sh", ["-c", "rdma link del rxecap; ip link del cap0"]);
  }
});

test("a disk that fills up leaves a file of whole packets", async () => {
  using folder = scratch();
  const disk = folder.path("disk");
  const bytes = numbered(1, { payload: 1000 });
  mkdirSync(disk);
  await output("mount", ["-t", "tmpfs", "-o", "size=64k", "none", disk]);
  try {
    const writer = new PcapWriter(`${disk}/out`, { linkType: "ethernet" });
    for (let i = 0; i < 100; i++) {
      writer.write({ linkType: "ethernet", seconds: i, nanoseconds: 0, length: bytes.length, bytes });
    }
    assert.throws(() => writer.close(), { code: "ENOSPC", message: /the disk is full/ });
    using capture = openCaptureFile(`${disk}/out`);
    const count = await capture.loop((packet) => assert.deepEqual(packet.bytes, bytes));
    assert.equal(count, Math.floor((65536 - 24) / (16 + bytes.length)));
  } finally {
    await output("umount", [disk]);
  }
});
