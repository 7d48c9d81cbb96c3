// What Wireshark's tools write is read as tshark reads it, or refused with a command that mends it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { formatPacketAsJson } from "../../capture/decode/format.ts";
import { decodePacket, openCaptureFile, PcapWriter } from "../../capture/mod.ts";
import * as f from "../support/frames.ts";
import { output } from "../support/process.ts";

const folder = f.scratch();
after(() => folder[Symbol.dispose]());

function capture(name: string, linkType: string, snapLength: number, payloads: number[]): string {
  using writer = new PcapWriter(folder.path(name), { linkType, snapLength });
  for (const [i, payload] of payloads.entries()) {
    const inner = linkType === "erf" ? "infiniband" : linkType;
    const bytes = f.numbered(i, { linkType: inner, payload });
    writer.write({
      linkType: inner,
      seconds: 1.7e9 + i,
      nanoseconds: 123_456_789,
      length: bytes.length,
      bytes,
    });
  }
  return folder.path(name);
}

const small = capture("small", "ethernet", 10_000, [0, 100, 4096]);
const large = capture("large", "ethernet", 262_144, [8, 20_000]);
const ibdump = capture("ibdump", "erf", 262_144, [0, 100]);

let files = 0;
async function make(program: "editcap" | "mergecap", flags: string, ...inputs: string[]): Promise<string> {
  const path = folder.path(`made-${files++}`);
  const rest = program === "editcap" ? [...inputs, path] : ["-w", path, ...inputs];
  await output(program, [...flags.split(" ").filter(Boolean), ...rest]);
  return path;
}

async function read(path: string): Promise<string[][]> {
  using file = openCaptureFile(path);
  const rows = [];
  for await (const packet of file) {
    const { length, capturedLength, psn = "" } = JSON.parse(formatPacketAsJson(packet));
    const time = `${packet.seconds}.${String(packet.nanoseconds).padStart(9, "0")}`;
    rows.push([time, length, capturedLength, psn].map(String));
  }
  return rows;
}

/** tshark takes long to start, so it reads all the files as one. */
async function assertReadAlike(paths: string[]): Promise<void> {
  const fields = ["frame.time_epoch", "frame.len", "frame.cap_len", "infiniband.bth.psn"];
  const expected = await f.tshark(await make("mergecap", "-a", ...paths), fields);
  assert.deepEqual((await Promise.all(paths.map(read))).flat(), expected);
}

/** Runs the command that the refusal of a file names. */
async function mend(path: string, code = "EBADMSG"): Promise<string> {
  const error = await read(path).then(() => assert.fail("it was read"), (error) => error);
  assert.equal(error.code, code);
  const command = /"((?:editcap|tshark) .*?)"/.exec(error.message)![1];
  const mended = `${path}.mended`;
  await output("sh", ["-c", command.replace("FILE", '"$1"').replace("NEW", '"$2"'), "sh", path, mended]);
  return mended;
}

test("converted, cut and merged files give tshark's times and lengths", async () => {
  await assertReadAlike(
    await Promise.all([
      make("editcap", "-F modpcap", small),
      make("editcap", "-s 60 -a 1:comment", small),
      make("editcap", "-C 14 -L -T rawip", small),
      make("editcap", "-C 14 -L -T rawip4", small),
      make("mergecap", "-I none", small, small),
    ]),
  );
});

test("an ERF packet has the time and length of its record, without header, extension or padding", async () => {
  const packet = f.numbered(5, { linkType: "infiniband", payload: 4 });
  const frame = f.numbered(6, { payload: 4 });
  const record = (type: number, wire: number, body: Uint8Array) => ({
    seconds: 1,
    nanoseconds: 0,
    bytes: f.bytesOf(
      [0, 0, 0, 0x80, 9, 0, 0, 0, type, 4],
      f.be(16 + body.length, 2),
      [0, 0],
      f.be(wire, 2),
      body,
    ),
  });
  const unusual = folder.save(f.pcapFile([
    record(21, packet.length, f.bytesOf(packet, f.zeros(2))),
    record(0x80 | 21, packet.length, f.bytesOf([0x81], f.zeros(7), [1], f.zeros(7), packet)),
    ...[11, 16, 20].map((type) => record(type, frame.length, f.bytesOf(f.zeros(2), frame))),
    record(22, frame.length - 14, frame.subarray(14)),
    record(2, frame.length, f.bytesOf(f.zeros(2), frame)),
  ], { link: 197 }));
  await assertReadAlike([
    ibdump,
    unusual,
    await make("editcap", "-F pcap", ibdump),
    await make("editcap", "-s 40", ibdump),
  ]);
});

test("RDMA is found in tunnels and in a switch's mirrored packets, even those that it has cut", async () => {
  const frame = f.numbered(7, { payload: 200 });
  const ip = frame.subarray(14);
  const { bytesOf, zeros, be } = f;
  const inUdp = (port, ...parts) => f.ethernet(0x0800, f.ipv4(f.udp(bytesOf(...parts), port)));
  const inIp = (protocol, ...parts) => f.ethernet(0x0800, f.ipv4(bytesOf(...parts), { protocol }));
  const vxlan = (inner) => inUdp(4789, [8, 0, 0, 0, 0, 0, 1, 0], inner);
  const carriers = [
    ["VXLAN", vxlan(frame)],
    ["Geneve", inUdp(6081, [1, 0, 0x65, 0x58, 0, 0, 1, 0], zeros(4), vxlan(frame))],
    ["ERSPAN", inIp(47, be(0x88be, 4), frame)],
    ["ERSPAN", inIp(47, be(0x1000_88be, 4), zeros(4), [0x10], zeros(7), frame.subarray(0, 80))],
    ["ERSPAN", inIp(47, be(0x1000_22eb, 4), zeros(4), [0x20], zeros(10), [1], zeros(8), frame)],
    ["GRE", inIp(47, be(0x2000_6558, 4), zeros(4), frame)],
    ["IP", inIp(4, ip)],
    [undefined, f.ethernet(0x8847, [0, 1, 0, 64, 0, 2, 1, 64], ip)],
    [undefined, f.ethernet(0x86dd, f.ipv6(bytesOf([17, 0, 1, 4], zeros(4), ip.subarray(20)), 0))],
  ];
  const decode = (bytes) => decodePacket({ linkType: "ethernet", bytes });
  for (const [name, bytes] of carriers) {
    const { tunnel, psn, payloadLength, content } = decode(bytes);
    assert.deepEqual([tunnel, psn, payloadLength, content], [name, 7, 200, undefined]);
    for (let size = 0; size < bytes.length; size++) {
      const cut = decodePacket({
        linkType: "ethernet",
        bytes: bytes.subarray(0, size),
        length: bytes.length,
      });
      assert.deepEqual([cut.problem.kind, cut.psn ?? 7], ["truncated", 7]);
    }
  }
  await assertReadAlike([
    folder.save(f.pcapFile(carriers.map(([, bytes]) => ({ seconds: 1, nanoseconds: 0, bytes }))), "tunnels"),
  ]);
  assert.equal(decode(vxlan(f.ethernet(0x0806, zeros(28)))).content, "UDP port 4789");
  const nested = Array.from({ length: 5 }).reduce(vxlan, frame);
  assert.equal(decode(nested).protocol, "other");
});

test("a link type that is not decoded names a command too", async () => {
  const bytes = f.bytesOf([2, 0, 0, 0], f.numbered(7, { payload: 0 }).subarray(14));
  const loopback = folder.save(f.pcapFile([{ seconds: 1, nanoseconds: 0, bytes }], { link: 0 }), "loopback");
  assert.deepEqual(await read(await mend(loopback, "EPROTONOSUPPORT")), [["1.000000000", "44", "44", "7"]]);
});

test("what libpcap cannot read names a command, after which all of it is read", async () => {
  const merged = await mend(await make("mergecap", "-a", small, large));
  assert.deepEqual(await read(merged), [...await read(small), ...await read(large)]);
  assert.deepEqual(
    await read(await mend(folder.save(gzipSync(readFileSync(small)), "gzip"))),
    await read(small),
  );
  const microseconds = await read(await make("editcap", "-F pcap", small));
  for (const format of ["snoop", "nokiapcap"]) {
    assert.deepEqual(await read(await mend(await make("editcap", `-F ${format}`, small))), microseconds);
  }
  assert.deepEqual(await read(await mend(await make("mergecap", "", small, ibdump))), await read(small));
});
