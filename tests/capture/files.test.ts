import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { openCaptureFile, PcapWriter } from "../../capture/mod.ts";
import * as pcap from "../../ffi/pcap/functions.ts";
import * as f from "../support/frames.ts";
import { output } from "../support/process.ts";

const PACKETS = Array.from({ length: 200 }, (_, i) => {
  const bytes = f.numbered(i);
  // The later ones lie beyond 2038.
  return {
    linkType: "ethernet",
    seconds: 2 ** 31 - 100 + i,
    nanoseconds: 999_999_999 - i,
    length: bytes.length,
    bytes,
  };
});

async function readAll(path, options = {}, packets = []) {
  using capture = openCaptureFile(path, options);
  for await (const packet of capture) packets.push(packet.copy());
  return packets;
}

test("the C compiler agrees with the layouts and constants of libpcap", async () => {
  const claims = Object.entries(pcap).flatMap(([name, value]) => {
    if (typeof value === "number") return [`${name} == ${value}`];
    if (value.layout === undefined) return [];
    const members = (layout, prefix) =>
      Object.entries(layout).flatMap(([key, type]) =>
        typeof type === "string" ? [[prefix + key, type]] : members(type, `${prefix}${key}.`)
      );
    return [
      `sizeof(struct ${name}) == ${value.size}`,
      ...members(value.layout, "").flatMap(([path, type]) => [
        `offsetof(struct ${name}, ${path}) == ${value.offsetOf(path)}`,
        `sizeof(((struct ${name} *)0)->${path}) == ${type === "u32" ? 4 : 8}`,
      ]),
    ];
  });
  assert.ok(claims.includes("offsetof(struct pcap_pkthdr, ts.tv_usec) == 8"));
  const input = "#include <stddef.h>\n#include <pcap.h>\n" +
    claims.map((claim) => `_Static_assert(${claim}, "${claim}");\n`).join("");
  await output("gcc", ["-fsyntax-only", "-xc", "-"], { input });
});

for (const [format, build] of [["pcap", f.pcapFile], ["pcapng", f.pcapngFile]]) {
  test(`${format} is read in both byte orders and both resolutions`, async () => {
    using folder = f.scratch();
    for (const [big, nano] of [[false, false], [false, true], [true, false], [true, true]]) {
      const expected = PACKETS.map((p) => ({ ...p, nanoseconds: nano ? p.nanoseconds : 999_999_000 }));
      assert.deepEqual(await readAll(folder.save(build(PACKETS, { big, nano }))), expected);
    }
  });

  test(`${format} that is cut anywhere gives its whole packets and then says so`, async () => {
    using folder = f.scratch();
    const some = PACKETS.slice(0, 2);
    const whole = build(some);
    const ends = [0, 1, 2].map((count) => build(some.slice(0, count)).length);
    const descriptors = readdirSync("/proc/self/fd").length;
    for (let size = 0; size < whole.length; size++) {
      const packets = [];
      const reading = readAll(folder.save(whole.subarray(0, size)), {}, packets);
      if (ends.includes(size)) await reading;
      else await assert.rejects(reading, { code: "EBADMSG", message: /cut short|not a pcap|no Interface/ });
      assert.deepEqual(packets, some.slice(0, size >= ends[1] ? 1 : 0));
    }
    assert.ok(readdirSync("/proc/self/fd").length < descriptors + 10);
  });
}

test("a file that is missing, a folder, text or of another link type has its own error", () => {
  using folder = f.scratch();
  assert.throws(() => openCaptureFile(folder.path("none")), {
    code: "ENOENT",
    message: /none": no such file/,
  });
  assert.throws(() => openCaptureFile(folder.path(".")), { code: "EISDIR" });
  assert.throws(() => openCaptureFile(folder.save("some text, and more of it")), /not a pcap or pcapng file/);
  assert.throws(() => openCaptureFile(folder.save(f.pcapFile([], { link: 105 }))), /link type is 105/);
});

test("a filter sees the bytes beyond the snap length, and what it refuses is counted", async () => {
  using folder = f.scratch();
  using capture = openCaptureFile(folder.save(f.pcapFile(PACKETS)), {
    filter: "udp[19] & 3 = 0",
    snapLength: 20,
  });
  const packets = [];
  assert.equal(await capture.loop((packet) => packets.push(packet.copy())), 50);
  const expected = PACKETS.filter((_, i) => i % 4 === 0).map((p) => ({ ...p, bytes: p.bytes.slice(0, 20) }));
  assert.deepEqual(packets, expected);
  assert.deepEqual(capture.statistics(), { received: 200, filteredOut: 150, failed: 0, dropped: "unknown" });
  assert.equal(capture.ended, true);
  assert.equal(await capture.next(), null);
});

test("a bad filter is refused with libpcap's reason, and the one before it stays", async () => {
  using folder = f.scratch();
  using capture = openCaptureFile(folder.save(f.pcapFile(PACKETS)), { filter: "udp[19] = 7" });
  assert.throws(() => capture.setFilter("udp prot 1"), {
    code: "EINVAL",
    message: /"udp prot 1": syntax error/,
  });
  assert.deepEqual(await capture.next(), PACKETS[7]);
  capture.setFilter("");
  assert.deepEqual(await capture.next(), PACKETS[8]);
});

test("a view that is kept past closing is still safe to read", async () => {
  using folder = f.scratch();
  const capture = openCaptureFile(folder.save(f.pcapFile(PACKETS)));
  let kept;
  const calls = await capture.loop((packet) => {
    kept = packet.bytes;
    capture.close();
  });
  assert.equal(calls, 1);
  assert.deepEqual(kept, PACKETS[0].bytes);
  await assert.rejects(capture.next(), /This capture is closed/);
});

test("the writer's bytes are a nanosecond pcap file, for a path and for a function", () => {
  using folder = f.scratch();
  const many = Array.from({ length: 6 }, () => PACKETS).flat();
  const pieces = [];
  for (const destination of [folder.path("out"), (bytes) => pieces.push(bytes)]) {
    using writer = new PcapWriter(destination, { linkType: "ethernet", snapLength: 65535 });
    for (const packet of many) writer.write(packet);
  }
  const expected = Buffer.from(f.pcapFile(many));
  assert.ok(expected.equals(readFileSync(folder.path("out"))));
  assert.ok(pieces.length > 2 && expected.equals(Buffer.concat(pieces)));
});

test("InfiniBand is saved as ERF, with room for the record's header", async () => {
  using folder = f.scratch();
  const packet = { ...PACKETS[1], linkType: "infiniband" };
  using writer = new PcapWriter(folder.path("out"), { linkType: "infiniband", snapLength: 64 });
  writer.write(packet);
  writer.flush();
  const [{ linkType, bytes }] = await readAll(folder.path("out"));
  assert.deepEqual([linkType, bytes.slice(16)], ["erf", packet.bytes.slice(0, 64)]);
});

test("every link type comes back from a file, cut to the file's snap length", async () => {
  using folder = f.scratch();
  for (const linkType of ["ethernet", "infiniband", "linux-sll", "linux-sll2", "erf", "ip"]) {
    const packet = { ...PACKETS[1], linkType };
    const writer = new PcapWriter(folder.path("out"), { linkType, snapLength: 64, erf: false });
    writer.write(packet);
    assert.throws(() => writer.write({ ...packet, linkType: "wifi" }), TypeError);
    writer.close();
    assert.throws(() => writer.write(packet), /closed/);
    assert.deepEqual(await readAll(folder.path("out")), [{ ...packet, bytes: packet.bytes.slice(0, 64) }]);
  }
});

test("a full disk and a missing folder each have their own error", () => {
  const format = { linkType: "ethernet" };
  using folder = f.scratch();
  assert.throws(() => new PcapWriter("/dev/full", format), { code: "ENOSPC", message: /the disk is full/ });
  assert.throws(() => new PcapWriter(folder.path("no/out"), format), { name: "RdmaError", code: "ENOENT" });
});
