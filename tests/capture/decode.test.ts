import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { formatPacketAsJson } from "../../capture/decode/format.ts";
import { decodePacket, formatPacket, PcapWriter } from "../../capture/mod.ts";
import * as f from "../support/frames.ts";

const LINK_TYPES = ["ethernet", "infiniband", "linux-sll", "linux-sll2", "erf", "ip"];
const SEED = { seed: 4791, numRuns: 2000 };

const packet = (bytes, linkType = "ethernet", length = bytes.length) => ({
  linkType,
  bytes,
  length,
  seconds: 1_700_000_000,
  nanoseconds: 42,
});
const line = (...args) => formatPacket(packet(...args)).replace(/^\d\d:\d\d:20\.000000042 /, "");
const tail = (inner) => line(f.roce(inner)).replace("192.0.2.1 > 192.0.2.2 RoCEv2 ", "");

const write = f.transport(
  { opcode: 0x0a, ack: true },
  f.reth(0xfedc_ba98_7654_3210n, 0x8000_0001, 8),
  f.zeros(8),
);
const WRITE = "RC_WRITE_ONLY qp 17 psn 1000 addr 0xfedcba9876543210 rkey 0x80000001 len 8 payload 8 ack-req";
const v4 = f.ipv4(f.udp(write));

const CARRIERS = [
  ["ethernet", f.roce(write), "192.0.2.1 > 192.0.2.2 RoCEv2"],
  ["ethernet", f.ethernet(0x86dd, f.ipv6(f.udp(write), 17)), "fd00::1 > fd00::2 RoCEv2"],
  ["ethernet", f.ethernet(0x8100, [0x60, 5, 8, 0], v4), "192.0.2.1 > 192.0.2.2 vlan 5 RoCEv2"],
  ["ethernet", f.ethernet(0x88a8, [0, 7, 0x81, 0, 0, 5, 8, 0], v4), "192.0.2.1 > 192.0.2.2 vlan 7 RoCEv2"],
  ["ethernet", f.ethernet(0x0800, v4, f.zeros(4)), "192.0.2.1 > 192.0.2.2 RoCEv2"],
  ["ethernet", f.ethernet(0x8915, f.ipv6(write)), "fd00::1 > fd00::2 RoCEv1"],
  ["infiniband", f.infiniband(write), "lid 5 > lid 9 IB"],
  ["infiniband", f.infiniband(f.ipv6(write), true), "fd00::1 > fd00::2 IB"],
  ["erf", f.bytesOf(f.zeros(8), [21], f.zeros(7), f.infiniband(write)), "lid 5 > lid 9 IB"],
  ["erf", f.bytesOf(f.zeros(8), [0x82], f.zeros(17), f.roce(write)), "192.0.2.1 > 192.0.2.2 RoCEv2"],
  ["linux-sll", f.bytesOf(f.zeros(14), [8, 0], v4), "192.0.2.1 > 192.0.2.2 RoCEv2"],
  ["linux-sll2", f.bytesOf([8, 0], f.zeros(18), v4), "192.0.2.1 > 192.0.2.2 RoCEv2"],
  ["ip", v4, "192.0.2.1 > 192.0.2.2 RoCEv2"],
  ["ip", f.ipv6(f.udp(write), 17), "fd00::1 > fd00::2 RoCEv2"],
];

test("a write reads the same under every link and network header", () => {
  for (const [linkType, bytes, start] of CARRIERS) assert.equal(line(bytes, linkType), `${start} ${WRITE}`);
});

test("each extended header is put into words", () => {
  const atomic = f.bytesOf(f.be(0x1000, 8), f.be(7, 4), f.be(5, 8), f.be(3, 8));
  for (
    const [bth, rest, expected] of [
      [
        { opcode: 0x05, flags: 0xb0 },
        [0, 0, 0, 9, 1, 0, 0, 0],
        "RC_SEND_ONLY_IMM # imm 0x9 payload 1 solicited",
      ],
      [{ opcode: 0x17 }, [0, 0, 1, 0], "RC_SEND_ONLY_INV # invalidate 0x100"],
      [{ opcode: 0x0c }, f.reth(16n, 2, 4096), "RC_READ_REQUEST # addr 0x10 rkey 0x2 len 4096"],
      [{ opcode: 0x10 }, [31, 0, 0, 3, 1, 2, 3, 4], "RC_READ_RESPONSE_ONLY # ACK msn 3 payload 4"],
      [{ opcode: 0x11 }, [31, 0, 0, 3], "RC_ACK # msn 3"],
      [{ opcode: 0x11 }, [0x60, 0, 0, 3], "RC_ACK # NAK (PSN sequence error) msn 3"],
      [{ opcode: 0x11 }, [0x62, 0, 0, 3], "RC_ACK # NAK (remote access error) msn 3"],
      [{ opcode: 0x11 }, [0x2c, 0, 0, 3], "RC_ACK # RNR NAK (receiver not ready, retry in 0.64 ms) msn 3"],
      [{ opcode: 0x11 }, [0x20, 0, 0, 3], "RC_ACK # RNR NAK (receiver not ready, retry in 655.36 ms) msn 3"],
      [{ opcode: 0x11 }, [0x3f, 0, 0, 3], "RC_ACK # RNR NAK (receiver not ready, retry in 491.52 ms) msn 3"],
      [{ opcode: 0x12 }, [0, 0, 0, 3, ...f.be(77, 8)], "RC_ATOMIC_ACK # msn 3 original 77"],
      [{ opcode: 0x13 }, atomic, "RC_COMPARE_SWAP # addr 0x1000 rkey 0x7 len 8 compare 3 swap 5"],
      [{ opcode: 0x14 }, atomic, "RC_FETCH_ADD # addr 0x1000 rkey 0x7 len 8 add 5"],
      [{ opcode: 0x64 }, [0, 0, 0, 6, 0, 0, 0, 18], "UD_SEND_ONLY # from qp 18 qkey 0x6"],
      [{ opcode: 0xac }, [0, 0, 0, 9, ...f.reth(16n, 2, 4)], "XRC_READ_REQUEST # addr 0x10 rkey 0x2 len 4"],
      [{ opcode: 0x51 }, [0, 0, 0, 9, 31, 0, 0, 3], "RD_ACK # msn 3"],
      [{ opcode: 0x81, marks: 0x40 }, f.zeros(16), "CNP # BECN"],
      [{ opcode: 0x24, marks: 0x80 }, [], "UC_SEND_ONLY # FECN"],
      [{ opcode: 0xc7 }, f.zeros(8), "OPCODE_0xc7 #"],
    ]
  ) assert.equal(tail(f.transport(bth, rest)), expected.replace("#", "qp 17 psn 1000"));
  assert.match(line(f.ethernet(0x0800, f.ipv4(f.udp(write), { tos: 3 }))), /ack-req ECN-CE$/);
});

test("the connection manager's messages are named, with the reason for a refusal", () => {
  const names = ["REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP", "SIDR_REQ", "SIDR_REP", "LAP", "APR"];
  const decoded = names.map((_, i) =>
    decodePacket(packet(f.roce(f.mad({ attribute: 0x10 + i })))).management
  );
  assert.deepEqual(decoded.map(({ message }) => message), names);
  assert.equal(
    tail(f.mad({ attribute: 0x12 }, [0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 28])),
    "UD_SEND_ONLY qp 1 psn 1000 CM REJ (rejected by the application) id 0x00000001 peer-id 0x00000002",
  );
  assert.match(tail(f.mad({ group: 3, method: 0x81, attribute: 0x35 })), / SA GetResp attribute 0x0035$/);
});

test("other traffic is named and not taken for RDMA", () => {
  assert.equal(line(f.ethernet(0x0806, f.zeros(28))), "02:00:00:00:00:01 > 02:00:00:00:00:02 ARP length 42");
  assert.equal(
    line(f.ethernet(0x0800, f.ipv4(f.udp([], 53)))),
    "192.0.2.1 > 192.0.2.2 UDP port 53 length 42",
  );
  assert.match(line(f.ethernet(0x0800, f.ipv4(f.zeros(20), { protocol: 6 }))), / TCP length 54$/);
});

test("a packet that was cut says where, and one that was wrong on the wire says how", () => {
  const whole = f.roce(write);
  assert.match(
    line(whole.subarray(0, 60), "ethernet", 82),
    /psn 1000 ack-req \[truncated: cut in its RETH\]$/,
  );
  assert.match(
    line(whole.subarray(0, 72), "ethernet", 82),
    /len 8 .*\[truncated: 72 of 82 bytes captured\]$/,
  );
  assert.match(line(whole.subarray(0, 60)), /\[malformed: the length in its IPv4 header is wrong\]$/);
  assert.match(tail(f.transport({ opcode: 0x0a })), /\[malformed: too short for its RETH\]$/);
  assert.match(tail(f.transport({ opcode: 4, flags: 0x30 })), /\[malformed: too short for its padding/);
  assert.equal(line(f.zeros(0)), "length 0 [malformed: too short for its Ethernet header]");
});

test("every cut of a good packet is truncated, and what is decoded of it is right", () => {
  for (const [linkType, bytes] of [...CARRIERS, ["ethernet", f.roce(f.mad({ attribute: 0x10 }))]]) {
    const whole = decodePacket({ linkType, bytes });
    assert.equal(whole.problem, undefined);
    for (let kept = 0; kept < bytes.length; kept++) {
      const cut = decodePacket({ linkType, bytes: bytes.subarray(0, kept), length: bytes.length });
      assert.equal(cut.problem?.kind, "truncated");
      for (const key of ["opcode", "qpNumber", "psn", "remote", "payloadLength"]) {
        if (key in cut) assert.deepEqual(cut[key], whole[key]);
      }
    }
  }
});

test("no bytes make printing throw, spill onto a second line or show a value that was not there", () => {
  const damaged = fc.tuple(
    fc.constantFrom(...CARRIERS, ["ethernet", f.roce(f.mad({ attribute: 0x10 }))]),
    fc.array(fc.tuple(fc.nat(100), fc.nat(255)), { maxLength: 4 }),
    fc.nat(400),
  ).map(([[linkType, good], edits, kept]) => {
    const bytes = good.slice();
    for (const [at, value] of edits) bytes[at] = value;
    return packet(bytes.subarray(0, kept), linkType, good.length);
  });
  const noise = fc.record({
    linkType: fc.constantFrom(...LINK_TYPES),
    bytes: fc.uint8Array({ maxLength: 120, size: "max" }),
    length: fc.nat(200),
    seconds: fc.maxSafeInteger(),
    nanoseconds: fc.nat(999_999_999),
  });
  fc.assert(
    fc.property(fc.oneof(damaged, noise), (sample) => {
      const text = formatPacket(sample);
      assert.doesNotMatch(text, /\n|undefined|NaN/);
      assert.doesNotMatch(formatPacketAsJson(sample), /\n|null/);
      // What an ERF record has lost may be only its padding.
      const { length, capturedLength } = JSON.parse(formatPacketAsJson(sample));
      const cut = sample.linkType === "erf" ? capturedLength < length : sample.bytes.length < sample.length;
      if (cut) assert.match(text, /\[(truncated|malformed): /);
    }),
    SEED,
  );
});

test("JSON has the time in nanoseconds and 64-bit values in hexadecimal", () => {
  const record = JSON.parse(formatPacketAsJson(packet(f.roce(write))));
  assert.equal(record.time, "2023-11-14T22:13:20.000000042Z");
  assert.deepEqual(record.remote, { address: "0xfedcba9876543210", rkey: 0x8000_0001, length: 8 });
  assert.deepEqual([record.protocol, record.opcode, record.qpNumber, record.psn], ["roce-v2", 10, 17, 1000]);
});

test("tshark finds the same fields under the RC, UC and UD opcodes, on RoCE v1, RoCE v2 and InfiniBand", async () => {
  using folder = f.scratch();
  const range = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);
  // Not RD, whose extended headers tshark 4.0 looks for 8 bytes later than the kernel's rxe_opcode.c puts them.
  const opcodes = [[0, 20], [22, 23], [32, 43], [100, 101]].flatMap(([a, b]) => range(a, b));
  const inners = opcodes.map((opcode) =>
    f.transport({ opcode, qp: 0x10203 + opcode, psn: 0xfff000 + opcode }, f.zeros(64).map((_, i) => i + 1))
  );
  const fields = {
    "bth.opcode": (d) => d.opcode,
    "bth.destqp": (d) => d.qpNumber,
    "bth.psn": (d) => d.psn,
    "reth.va": (d) => d.remote?.address,
    "reth.r_key": (d) => d.remote?.rkey,
    "reth.dmalen": (d) => d.atomic ? undefined : d.remote?.length,
    "aeth.msn": (d) => d.ack?.msn,
    "atomiceth.swapdt": (d) => d.atomic?.swap ?? d.atomic?.add,
    "atomicacketh.origremdt": (d) => d.atomic?.original,
    "deth.srcqp": (d) => d.sourceQpNumber,
  };
  const samples = [
    ["ethernet", "ethernet", [
      ...inners.map(f.roce),
      ...inners.map((inner) => f.ethernet(0x8915, f.ipv6(inner))),
    ]],
    [
      "infiniband",
      "erf",
      inners.flatMap((inner) => [f.infiniband(inner), f.infiniband(f.ipv6(inner), true)]),
    ],
  ];
  for (const [linkType, savedAs, frames] of samples) {
    const path = folder.path("out");
    const writer = new PcapWriter(path, { linkType: savedAs });
    for (const bytes of frames) writer.write(packet(bytes, linkType));
    writer.close();
    const rows = await f.tshark(path, Object.keys(fields).map((name) => `infiniband.${name}`));
    assert.deepEqual(
      frames.map((bytes) =>
        Object.values(fields).map((get) => String(get(decodePacket({ linkType, bytes })) ?? ""))
      ),
      rows.map((row) => row.map((text) => text && String(BigInt(text)))),
    );
  }
});

test("what is not a packet is refused", () => {
  assert.throws(() => decodePacket({ linkType: "wifi", bytes: f.zeros(1) }), /linkType must be one of/);
  assert.throws(() => decodePacket({ linkType: "ip", bytes: [1] }), /bytes must be a Uint8Array/);
});
