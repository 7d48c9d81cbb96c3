// The base transport header (BTH) and the extended headers that each opcode brings.
import { decodeManagement } from "./management.ts";
import type { DecodedAck, DecodedPacket } from "./decoded.ts";
import { type HeaderReader, hex } from "./header-reader.ts";

/** The checksum that ends every packet. */
const ICRC = 4;

const NAK_REASONS = [
  "PSN sequence error",
  "invalid request",
  "remote access error",
  "remote operational error",
  "invalid RD request",
];

function readAck(syndrome: number, msn: number): DecodedAck {
  const code = syndrome & 31;
  const kind = (["ack", "rnr-nak", "reserved", "nak"] as const)[(syndrome >> 5) & 3];
  if (kind === "nak") return { kind, msn, reason: NAK_REASONS[code] ?? `code ${code}` };
  if (kind !== "rnr-nak") return { kind, msn };
  // In units of 10 microseconds the timer runs 1, 2, 3, 4, 6, 8, 12 and so on, and code 0 stands for code 32.
  const step = code || 32;
  const units = step === 1 ? 1 : (2 + step % 2) * 2 ** ((step >> 1) - 1);
  return { kind, msn, reason: "receiver not ready", delay: units / 100 };
}

interface Header {
  name: string;
  size: number;
  read?(reader: HeaderReader): void;
}

const RDETH: Header = { name: "RDETH", size: 4 };
const XRCETH: Header = { name: "XRCETH", size: 4 };
const FETH: Header = { name: "FETH", size: 4 };
const DETH: Header = {
  name: "DETH",
  size: 8,
  read: (r) => Object.assign(r.result, { queueKey: r.u32(0), sourceQpNumber: r.u24(5) }),
};
const RETH: Header = {
  name: "RETH",
  size: 16,
  read: (r) => r.result.remote = { address: r.u64(0), rkey: r.u32(8), length: r.u32(12) },
};
const AETH: Header = { name: "AETH", size: 4, read: (r) => r.result.ack = readAck(r.u8(0), r.u24(1)) };
const IMMEDIATE: Header = { name: "immediate data", size: 4, read: (r) => r.result.immediate = r.u32(0) };
const IETH: Header = { name: "IETH", size: 4, read: (r) => r.result.invalidateKey = r.u32(0) };
const ORIGINAL: Header = {
  name: "AtomicAckETH",
  size: 8,
  read: (r) => r.result.atomic = { original: r.u64(0) },
};
const COMPARE_SWAP = atomicHeader((r) => ({ compare: r.u64(20), swap: r.u64(12) }));
const FETCH_ADD = atomicHeader((r) => ({ add: r.u64(12) }));

function atomicHeader(operands: (reader: HeaderReader) => DecodedPacket["atomic"]): Header {
  function read(reader: HeaderReader): void {
    reader.result.remote = { address: reader.u64(0), rkey: reader.u32(8), length: 8 };
    reader.result.atomic = operands(reader);
  }
  return { name: "AtomicETH", size: 28, read };
}

/** By the opcode's lower five bits. */
const OPERATIONS: Record<number, [name: string, ...headers: Header[]]> = {
  0x00: ["SEND_FIRST"],
  0x01: ["SEND_MIDDLE"],
  0x02: ["SEND_LAST"],
  0x03: ["SEND_LAST_IMM", IMMEDIATE],
  0x04: ["SEND_ONLY"],
  0x05: ["SEND_ONLY_IMM", IMMEDIATE],
  0x06: ["WRITE_FIRST", RETH],
  0x07: ["WRITE_MIDDLE"],
  0x08: ["WRITE_LAST"],
  0x09: ["WRITE_LAST_IMM", IMMEDIATE],
  0x0a: ["WRITE_ONLY", RETH],
  0x0b: ["WRITE_ONLY_IMM", RETH, IMMEDIATE],
  0x0c: ["READ_REQUEST", RETH],
  0x0d: ["READ_RESPONSE_FIRST", AETH],
  0x0e: ["READ_RESPONSE_MIDDLE"],
  0x0f: ["READ_RESPONSE_LAST", AETH],
  0x10: ["READ_RESPONSE_ONLY", AETH],
  0x11: ["ACK", AETH],
  0x12: ["ATOMIC_ACK", AETH, ORIGINAL],
  0x13: ["COMPARE_SWAP", COMPARE_SWAP],
  0x14: ["FETCH_ADD", FETCH_ADD],
  0x15: ["RESYNC"],
  0x16: ["SEND_LAST_INV", IETH],
  0x17: ["SEND_ONLY_INV", IETH],
  0x1c: ["FLUSH", FETH, RETH],
  0x1d: ["ATOMIC_WRITE", RETH],
};

interface Transport {
  name: string;
  has(operation: number): boolean;
  /** The headers that come first in a request and in a response. */
  request?: Header[];
  response?: Header[];
}

/** By the opcode's upper three bits. */
const TRANSPORTS: Record<number, Transport> = {
  0: { name: "RC", has: (operation) => operation !== 0x15 },
  1: { name: "UC", has: (operation) => operation <= 0x0b },
  2: { name: "RD", has: (operation) => operation <= 0x15, request: [RDETH, DETH], response: [RDETH] },
  3: { name: "UD", has: (operation) => operation === 0x04 || operation === 0x05, request: [DETH] },
  5: { name: "XRC", has: (operation) => operation !== 0x15, request: [XRCETH] },
};

function layoutOf(opcode: number): { name: string; headers?: Header[] } {
  // InfiniBand and RoCE v2 each have an opcode for the congestion notification packet.
  if (opcode === 0x80 || opcode === 0x81) return { name: "CNP" };
  const transport = TRANSPORTS[opcode >> 5];
  const operation = opcode & 31;
  if (!transport?.has(operation) || !(operation in OPERATIONS)) return { name: `OPCODE_${hex(opcode, 2)}` };
  const [name, ...headers] = OPERATIONS[operation];
  const first = operation >= 0x0d && operation <= 0x12 ? transport.response : transport.request;
  return { name: `${transport.name}_${name}`, headers: [...first ?? [], ...headers] };
}

const layouts: ReturnType<typeof layoutOf>[] = [];

/** @internal */
export function decodeTransport(reader: HeaderReader): void {
  if (!reader.enter("BTH", 12)) return;
  const { result } = reader;
  const opcode = reader.u8(0);
  const padding = (reader.u8(1) >> 4) & 3;
  layouts[opcode] ??= layoutOf(opcode);
  const { name, headers } = layouts[opcode];
  result.opcode = opcode;
  result.opcodeName = name;
  result.qpNumber = reader.u24(5);
  result.psn = reader.u24(9);
  result.pkey = reader.u16(2);
  result.ackRequest = reader.u8(8) >= 0x80;
  result.solicited = reader.u8(1) >= 0x80;
  if ((reader.u8(4) & 0x80) !== 0) (result.congestion ??= []).push("fecn");
  if ((reader.u8(4) & 0x40) !== 0) (result.congestion ??= []).push("becn");
  if (headers === undefined) return;
  for (const { name, size, read } of headers) {
    if (!reader.enter(name, size)) return;
    read?.(reader);
  }
  if (reader.remaining < padding + ICRC) return void reader.malformed("too short for its padding and ICRC");
  result.payloadLength = reader.remaining - padding - ICRC;
  if (name === "UD_SEND_ONLY" && result.qpNumber <= 1) decodeManagement(reader);
}
