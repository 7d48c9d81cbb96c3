// Builds packets and capture files byte by byte, without the code under test.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { output } from "./process.ts";

type Part = Uint8Array | number[];

export const bytesOf = (...parts: Part[]) => Uint8Array.from(parts.flatMap((part) => [...part]));
export const zeros = (count: number) => new Uint8Array(count);

/** A big-endian number of `size` bytes. */
export function be(value: number | bigint, size: number): number[] {
  return Array.from({ length: size }, (_, i) => Number(BigInt(value) >> BigInt(8 * (size - 1 - i)) & 0xffn));
}

/** A BTH, what follows it, and an ICRC. */
export function transport(
  { opcode, qp = 17, psn = 1000, flags = 0, marks = 0, ack = false },
  ...rest: Part[]
) {
  const bth = [opcode, flags, 0xff, 0xff, marks, ...be(qp, 3), ack ? 0x80 : 0, ...be(psn, 3)];
  return bytesOf(bth, ...rest, [0xde, 0xad, 0xbe, 0xef]);
}

export const reth = (address: bigint, rkey: number, length: number) =>
  bytesOf(be(address, 8), be(rkey, 4), be(length, 4));

/** A management datagram to queue pair 1. */
export function mad({ group = 7, method = 3, attribute }, body: Part = []) {
  const header = bytesOf([1, group, 2, method], zeros(12), be(attribute, 2), zeros(6));
  const deth = bytesOf(be(0x80010000, 4), be(1, 4));
  return transport({ opcode: 0x64, qp: 1 }, deth, header, body, zeros(232 - body.length));
}

export const udp = (inner: Part, port = 4791) =>
  bytesOf(be(49152, 2), be(port, 2), be(8 + inner.length, 2), [0, 0], inner);

export const ipv4 = (inner: Part, { protocol = 17, tos = 0 } = {}) =>
  bytesOf([0x45, tos], be(20 + inner.length, 2), [
    0,
    0,
    0x40,
    0,
    64,
    protocol,
    0,
    0,
    192,
    0,
    2,
    1,
    192,
    0,
    2,
    2,
  ], inner);

/** An IPv6 header, or with the default `next` a GRH. */
export function ipv6(inner: Part, next = 0x1b) {
  const host = (last: number) => bytesOf([0xfd], zeros(14), [last]);
  return bytesOf([0x60, 0, 0, 0], be(inner.length, 2), [next, 64], host(1), host(2), inner);
}

export const ethernet = (type: number, ...inner: Part[]) =>
  bytesOf([2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1], be(type, 2), ...inner);

export const roce = (inner: Part) => ethernet(0x0800, ipv4(udp(inner)));

/** From LID 5 to LID 9, with a VCRC. */
export const infiniband = (inner: Part, global = false) =>
  bytesOf([0, global ? 3 : 2], be(9, 2), be((8 + inner.length) / 4, 2), be(5, 2), inner, [0, 0]);

/** An Ethernet send, or an InfiniBand one, whose sequence number and payload come from `index`. */
export function numbered(index: number, { linkType = "ethernet", payload = 4 * (index * 37 % 300) } = {}) {
  const bytes = zeros(payload).map((_, i) => index + 7 * i);
  return (linkType === "ethernet" ? roce : infiniband)(transport({ opcode: 4, psn: index }, bytes));
}

export interface Saved {
  seconds: number;
  nanoseconds: number;
  bytes: Uint8Array;
  length?: number;
}

export function pcapFile(packets: Saved[], { big = false, nano = true, link = 1 } = {}) {
  const n = (value: number, size = 4) => big ? be(value, size) : be(value, size).reverse();
  const records = packets.map(({ seconds, nanoseconds, bytes, length = bytes.length }) =>
    bytesOf(
      n(seconds),
      n(nano ? nanoseconds : Math.floor(nanoseconds / 1000)),
      n(bytes.length),
      n(length),
      bytes,
    )
  );
  return bytesOf(
    n(nano ? 0xa1b23c4d : 0xa1b2c3d4),
    n(2, 2),
    n(4, 2),
    zeros(8),
    n(65535),
    n(link),
    ...records,
  );
}

export function pcapngFile(packets: Saved[], { big = false, nano = true, link = 1 } = {}) {
  const n = (value: number | bigint, size = 4) => big ? be(value, size) : be(value, size).reverse();
  function block(type: number, ...parts: Part[]) {
    const body = bytesOf(...parts);
    const size = 12 + Math.ceil(body.length / 4) * 4;
    return bytesOf(n(type), n(size), body, zeros(size - 12 - body.length), n(size));
  }
  const records = packets.map(({ seconds, nanoseconds, bytes, length = bytes.length }) => {
    const time = (BigInt(seconds) * 1_000_000_000n + BigInt(nanoseconds)) / (nano ? 1n : 1000n);
    return block(6, n(0), n(time >> 32n), n(time & 0xffffffffn), n(bytes.length), n(length), bytes);
  });
  const resolution = nano ? bytesOf(n(9, 2), n(1, 2), [9, 0, 0, 0], zeros(4)) : [];
  return bytesOf(
    block(0x0a0d0d0a, n(0x1a2b3c4d), n(1, 2), n(0, 2), n(2n ** 64n - 1n, 8)),
    block(1, n(link, 2), n(0, 2), n(65535), resolution),
    ...records,
  );
}

/** A temporary folder, for `using`. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "rdmakit-capture-"));
  return {
    path: (name: string) => join(folder, name),
    save(bytes: Uint8Array | string, name = "saved.pcap") {
      writeFileSync(join(folder, name), bytes);
      return join(folder, name);
    },
    [Symbol.dispose]: () => rmSync(folder, { recursive: true }),
  };
}

/** What tshark reads in a file: a row for each packet, with the first value of each field. */
export async function tshark(path: string, fields: string[]): Promise<string[][]> {
  const args = [
    "-n",
    "-r",
    path,
    "-T",
    "fields",
    "-E",
    "occurrence=f",
    ...fields.flatMap((name) => ["-e", name]),
  ];
  return (await output("tshark", args)).split("\n").slice(0, -1).map((line) => line.split("\t"));
}
