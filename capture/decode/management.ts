// Management datagrams, which go to queue pairs 0 and 1, and the connection manager's messages among them.
import type { DecodedManagement } from "./decoded.ts";
import { type HeaderReader, hex } from "./header-reader.ts";

const CM_CLASS = 0x07;

const CLASSES: Record<number, string> = {
  0x01: "SM",
  0x03: "SA",
  0x04: "PERF",
  [CM_CLASS]: "CM",
  0x21: "CC",
  0x81: "SM",
};

const METHODS: Record<number, string> = {
  0x01: "Get",
  0x02: "Set",
  0x03: "Send",
  0x05: "Trap",
  0x06: "Report",
  0x07: "TrapRepress",
  0x12: "GetTable",
  0x15: "Delete",
  0x81: "GetResp",
  0x86: "ReportResp",
  0x92: "GetTableResp",
  0x95: "DeleteResp",
};

const REJECTIONS: Record<number, string> = {
  1: "no queue pair available",
  3: "no resources",
  4: "timeout",
  5: "unsupported request",
  6: "invalid communication id",
  8: "no listener",
  9: "invalid transport type",
  10: "stale connection",
  12: "invalid GID",
  13: "invalid LID",
  26: "invalid MTU",
  27: "too few responder resources",
  28: "rejected by the application",
};

const LOOKUP_REFUSALS: Record<number, string> = {
  1: "no listener",
  2: "rejected by the application",
  3: "no queue pair available",
  4: "redirected",
};

type Fields = Partial<DecodedManagement>;

function ids(reader: HeaderReader): Fields {
  return { localId: reader.u32(0), remoteId: reader.u32(4) };
}

/** librdmacm's service ids are 0x0000000001, a byte for the port space, and the port. */
function request(reader: HeaderReader): Fields {
  const hasPort = reader.u32(8) === 0 && reader.u8(12) === 1;
  return { localId: reader.u32(0), ...hasPort && { port: reader.u16(14) } };
}

function lookupReply(reader: HeaderReader): Fields {
  const status = reader.u8(4);
  const remoteId = reader.u32(0);
  if (status === 0) return { remoteId, qpNumber: reader.u24(8) };
  return { remoteId, reason: LOOKUP_REFUSALS[status] ?? `status ${status}` };
}

/** By attribute id: the name, the bytes that are read of the message, and its fields. */
const MESSAGES: Record<number, [name: string, size: number, read: (reader: HeaderReader) => Fields]> = {
  0x10: ["REQ", 48, (r) => ({ ...request(r), qpNumber: r.u24(32), psn: r.u24(44) })],
  0x11: ["MRA", 8, ids],
  0x12: ["REJ", 12, (r) => ({ ...ids(r), reason: REJECTIONS[r.u16(10)] ?? `reason ${r.u16(10)}` })],
  0x13: ["REP", 24, (r) => ({ ...ids(r), qpNumber: r.u24(12), psn: r.u24(20) })],
  0x14: ["RTU", 8, ids],
  0x15: ["DREQ", 12, (r) => ({ ...ids(r), qpNumber: r.u24(8) })],
  0x16: ["DREP", 8, ids],
  0x17: ["SIDR_REQ", 16, request],
  0x18: ["SIDR_REP", 12, lookupReply],
  0x19: ["LAP", 8, ids],
  0x1a: ["APR", 8, ids],
};

/** @internal */
export function decodeManagement(reader: HeaderReader): void {
  if (!reader.enter("MAD header", 24)) return;
  const group = reader.u8(1);
  const method = reader.u8(3);
  const attribute = reader.u16(16);
  const [name, size, read] = (group === CM_CLASS ? MESSAGES[attribute] : undefined) ?? [];
  const management = {
    class: CLASSES[group] ?? hex(group, 2),
    message: name ?? METHODS[method] ?? hex(method, 2),
    attribute,
  };
  reader.result.management = management;
  if (read !== undefined && reader.enter("CM message", size ?? 0)) Object.assign(management, read(reader));
}
