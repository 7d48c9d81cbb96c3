// The wire format of rdmakit/transfer, as docs/reference/wire-transfer.md describes it.
import { Buffer } from "node:buffer";
import { toBytes } from "../../util/bytes.ts";
import { checkInteger, describe } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import { parseIp } from "../../util/ip-text.ts";
import * as is from "../../util/options.ts";
import { RemoteRegion } from "../../verbs/mod.ts";
import { protocolError as errorOfProtocol } from "../kit/protocol-error.ts";
import { CHALLENGE_SIZE } from "../kit/secret.ts";

export const VERSION = 2;
/** In bytes of UTF-8. */
export const MAX_NAME = 255;
/** The bytes of a notice, and of a request to the server's program or its reply. */
const MAX_BODY = 4096;
/** The size of a control connection's receive buffers. */
export const MAX_MESSAGE = 4608;
/** The requests that a client may have unanswered on one rail. As many again may be with the server's program. */
export const MAX_REQUESTS = 4;
export const MAX_ADDRESSES = 32;
export const MAX_PORT_NAME = 32;
/** The publications in one recall or release. */
export const MAX_IDS = 100;
/** The slices that a rail may have in flight. */
export const SEND_DEPTH = 256;
/** With the read behind it, a batch takes a quarter of the send queue. */
export const BATCH_SLICES = 63;
/** The bytes that begin a batch over TCP, and those of each slice in it. */
export const BATCH_HEAD = 6;
export const SLICE_SIZE = 10;
/** Where EFA cannot write, each slice is a packet: a batch of one slice, and up to this many bytes. */
export const PACKET_HEAD = BATCH_HEAD + SLICE_SIZE;
export const PACKET_BYTES = 8192;

const MAGIC = "RKTX";
const ROLES = ["control", "data", "efa"] as const;
const OPCODES = ["read", "write"] as const;
const MAX_REASON = 500;

/** The private data of a connection request, or the first message over TCP. */
export interface Greeting {
  version: number;
  role: typeof ROLES[number];
  /** The position of the client's EFA card among its others. */
  card: number;
  rail: string;
  challenge: Uint8Array;
}

/** An address of the server. `port` names its card and the port there, as in "mlx5_1/1". */
export interface ServerAddress {
  hostname: string;
  port: string;
}

/** One end of a rail over EFA, and whether its card and library can write. */
export interface SrdAddress {
  gid: string;
  qpNumber: number;
  queueKey: number;
  writes: boolean;
}

type Empty = Record<never, never>;

/** For each type of request, its fields and those of its answer. */
interface Exchanges {
  hello: [Empty, { server: string; addresses: ServerAddress[] }];
  attach: [SrdAddress, SrdAddress];
  open: [{ name: string }, { publication: string; length: number; write: boolean }];
  key: [{ publication: string }, { region: RemoteRegion }];
  release: [{ publications: string[] }, Empty];
  recalled: [Empty, Empty];
  leave: [Empty, Empty];
  fence: [{ rail: string }, Empty];
  notice: [{ publication: string; client: string; sequence: number }, Empty];
  request: [{ tag: number }, { bytes: Uint8Array<ArrayBuffer> }];
}

export type RequestType = keyof Exchanges;
export type Fields<T extends RequestType> = Exchanges[T][0];
export type Answer<T extends RequestType> = Exchanges[T][1];
export type Request = { [T in RequestType]: { type: T } & Fields<T> }[RequestType];

/** The answer to a request that the server turns down. */
export interface Refusal {
  code: string;
  reason: string;
}

const id = is.matching(/^[0-9a-f]{32}$/);
const ids = is.list(id, MAX_IDS);
const count = is.integer(0);
const hostname = is.where<string>("an IP address", (value) => typeof value === "string" && !!parseIp(value));
const addresses = is.list<ServerAddress>(
  is.record({ hostname, port: is.text(1, MAX_PORT_NAME) }),
  MAX_ADDRESSES,
);

const SRD_ADDRESS = {
  gid: is.where<string>(
    "a GID",
    (value) => typeof value === "string" && value.includes(":") && !!parseIp(value),
  ),
  qpNumber: is.integer(0, 0xff_ffff),
  queueKey: is.integer(0, 0x7fff_ffff),
  writes: is.boolean,
};

const EXCHANGES: { [T in RequestType]: [is.ShapeOf<Fields<T>>, is.ShapeOf<Answer<T>>] } = {
  hello: [{}, { server: id, addresses }],
  attach: [SRD_ADDRESS, SRD_ADDRESS],
  open: [{ name: checkName }, { publication: id, length: count, write: is.boolean }],
  key: [{ publication: id }, { region: (value) => RemoteRegion.fromJSON(value) }],
  release: [{ publications: ids }, {}],
  recalled: [{}, {}],
  leave: [{}, {}],
  fence: [{ rail: id }, {}],
  notice: [{ publication: id, client: id, sequence: count }, {}],
  request: [{ tag: count }, { bytes: is.unchecked() }],
};
const REFUSAL = { code: is.matching(/^[A-Z_]{1,32}$/), reason: is.printableText(MAX_REASON) };

export const STALE: Refusal = {
  code: "ESTALE",
  reason: "it was withdrawn, or the server has restarted. Open it again",
};
export const SHUTTING_DOWN: Refusal = {
  code: "ECONNREFUSED",
  reason: "the server is shutting down. Open it again once the server is back",
};
export const READ_ONLY: Refusal = {
  code: "EACCES",
  reason: "it is read-only. Publish it with { write: true }",
};

export const RAIL_ENDED: Refusal = { code: "ECONNRESET", reason: "the rail has ended" };
export const ONLY_EFA: Refusal = {
  code: "EPROTONOSUPPORT",
  reason: 'it moves data only over EFA. Give it transport: "auto" for clients that have none',
};
export const NO_EFA: Refusal = { code: "ENODEV", reason: "it uses no EFA card" };
/** In the order of their numbers, from 1. */
const TCP_REFUSALS = [RAIL_ENDED, ONLY_EFA, NO_EFA];

export function transferError(code: string, message: string, cause?: unknown): RdmaError {
  return new RdmaError(message, { code, operation: "transfer", cause });
}

export function refusalError(name: string, { code, reason }: Refusal): RdmaError {
  return transferError(code, `Cannot reach ${describe(name)}: ${reason}`);
}

/** `what` continues "The peer ...". */
export function protocolError(what: string): RdmaError {
  return errorOfProtocol("transfer", what);
}

export function checkName(name: unknown): string {
  const length = Buffer.byteLength(is.text()(name, "name"));
  if (length > 0 && length <= MAX_NAME) return name as string;
  throw new RangeError(`A name must have from 1 to ${MAX_NAME} bytes, not ${length}`);
}

/** A copy of what goes behind a header. */
export function checkBody(name: string, view: unknown): Uint8Array<ArrayBuffer> {
  const bytes = toBytes(name, view);
  checkInteger(`The length of the ${name}`, bytes.length, 0, MAX_BODY);
  return new Uint8Array(bytes);
}

/** 128 random bits, which name a server, a client, a rail or a publication. */
export function newId(): string {
  return Buffer.from(crypto.getRandomValues(new Uint8Array(16))).toString("hex");
}

export function encodeGreeting({ version, role, card, rail, challenge }: Greeting): Uint8Array {
  const head = Uint8Array.of(version, ROLES.indexOf(role), card, 0);
  return Buffer.concat([Buffer.from(MAGIC), head, Buffer.from(rail, "hex"), challenge]);
}

/** Undefined if it is another protocol's. */
export function decodeGreeting(privateData: Uint8Array): Greeting | undefined {
  const bytes = Buffer.concat([privateData], 24 + CHALLENGE_SIZE);
  const role = ROLES[bytes[5]];
  if (bytes.toString("latin1", 0, 4) !== MAGIC || role === undefined) return undefined;
  const challenge = new Uint8Array(bytes.subarray(24));
  return { version: bytes[4], role, card: bytes[6], rail: bytes.toString("hex", 8, 24), challenge };
}

export function encodeMessage(header: object, body: Uint8Array = new Uint8Array(0)): Uint8Array {
  const json = Buffer.from(JSON.stringify(header));
  return Buffer.concat([Uint8Array.of(json.length >> 8, json.length), json, body]);
}

export function encodeAnswer(answer: Answer<RequestType> | Refusal, tag?: number): Uint8Array {
  if ("code" in answer) return encodeMessage({ tag, ...answer, reason: answer.reason.slice(0, MAX_REASON) });
  return "bytes" in answer ? encodeMessage({ tag }, answer.bytes) : encodeMessage(answer);
}

function decodeMessage(bytes: Uint8Array): { header: Record<string, unknown>; body: Uint8Array } {
  const end = 2 + (bytes[0] << 8 | bytes[1]);
  try {
    const header = JSON.parse(new TextDecoder().decode(bytes.subarray(2, end)));
    if (end <= bytes.length && typeof header === "object" && header !== null) {
      return { header, body: bytes.subarray(end) };
    }
  } catch {
    // It is refused below.
  }
  throw protocolError("sent a message without a header");
}

function readHeader<S extends is.Shape>(shape: S, header: unknown): is.Checked<S> {
  try {
    return is.readMessage(shape, header);
  } catch (error) {
    throw error instanceof is.FormatError ? protocolError(error.message) : error;
  }
}

export function versionRefusal(server: number, client: number): Refusal {
  return { code: "EPROTO", reason: `the server speaks version ${server}, and the client ${client}` };
}

/** A server's answer to a greeting over TCP. A refusal that has no number is that of the version. */
export function encodeWelcome(answer: Uint8Array | Refusal): Uint8Array {
  if (!("code" in answer)) return Uint8Array.of(VERSION, 0, ...answer);
  return Uint8Array.of(VERSION, 1 + TCP_REFUSALS.indexOf(answer), ...new Uint8Array(CHALLENGE_SIZE));
}

/** The server's challenge, or its refusal. */
export function decodeWelcome(bytes: Uint8Array): Uint8Array | Refusal {
  const [version, status] = bytes;
  if (bytes.length !== 2 + CHALLENGE_SIZE) throw protocolError("did not answer the greeting");
  if (version !== VERSION) return versionRefusal(version, VERSION);
  if (status > TCP_REFUSALS.length) throw protocolError("refused for an unknown reason");
  return status === 0 ? bytes.subarray(2) : TCP_REFUSALS[status - 1];
}

/** `slices` has the offset and the length of each. */
export function encodeBatch(opcode: typeof OPCODES[number], key: number, slices: number[]): Uint8Array {
  const bytes = Buffer.allocUnsafe(BATCH_HEAD + slices.length / 2 * SLICE_SIZE);
  bytes[0] = OPCODES.indexOf(opcode);
  bytes[1] = slices.length / 2;
  let at = bytes.writeUInt32BE(key, 2);
  for (let i = 0; i < slices.length; i += 2) {
    at = bytes.writeUInt32BE(slices[i + 1], bytes.writeUIntBE(slices[i], at, 6));
  }
  return bytes;
}

export function decodeBatchHead(
  head: Buffer,
): { opcode: typeof OPCODES[number]; count: number; key: number } {
  const opcode = OPCODES[head[0]];
  const count = head[1];
  if (opcode === undefined || count === 0 || count > BATCH_SLICES) throw protocolError("sent no batch");
  return { opcode, count, key: head.readUInt32BE(2) };
}

/** The offset and the length of each slice, if all are within `size` bytes. */
export function decodeSlices(table: Buffer, size: number): number[] {
  const slices: number[] = [];
  for (let at = 0; at < table.length; at += SLICE_SIZE) {
    const offset = table.readUIntBE(at, 6);
    const length = table.readUInt32BE(at + 6);
    if (length === 0 || offset + length > size) {
      throw protocolError(`asked for ${length} bytes at offset ${offset} of ${size}`);
    }
    slices.push(offset, length);
  }
  return slices;
}

/** The immediate data of each slice of a write over EFA: the tag of its batch, and all the bytes of that. */
export function encodeTally(tag: number, bytes: number): number {
  return tag * 2 ** 24 + bytes;
}

export function decodeTally(immediate: number): { tag: number; bytes: number } {
  return { tag: immediate >>> 24, bytes: immediate & 0xff_ffff };
}

/** The body is a copy. A type of a later release gives no request. */
export function decodeRequest(bytes: Uint8Array): { request?: Request; body: Uint8Array<ArrayBuffer> } {
  const { header, body } = decodeMessage(bytes);
  if (body.length > MAX_BODY) throw protocolError(`sent a body of more than ${MAX_BODY} bytes`);
  const type = header.type as RequestType;
  const isKnown = typeof type === "string" && Object.hasOwn(EXCHANGES, type);
  const request = isKnown ? { ...readHeader(EXCHANGES[type][0], header), type } as Request : undefined;
  return { request, body: new Uint8Array(body) };
}

/** What a server sends: a recall, its program's reply, or the answer to the oldest other request, which has this type. */
export function decodeAnswer<T extends RequestType>(
  type: T | undefined,
  bytes: Uint8Array,
): Answer<T> | Refusal | { recall: string[] } | { tag: number; reply: Answer<"request"> | Refusal } {
  const { header, body } = decodeMessage(bytes);
  if ("recall" in header) return readHeader({ recall: ids }, header);
  const refusal = "code" in header ? readHeader(REFUSAL, header) : undefined;
  if ("tag" in header) {
    return { ...readHeader({ tag: count }, header), reply: refusal ?? { bytes: new Uint8Array(body) } };
  }
  if (type === undefined) throw protocolError("answered a request that nobody made");
  return refusal ?? readHeader(EXCHANGES[type][1], header);
}
