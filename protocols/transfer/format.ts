// The wire format of rdmakit/transfer, as docs/reference/wire-transfer.md describes it.
import { Buffer } from "node:buffer";
import { describe } from "../../util/check.ts";
import { RdmaError } from "../../util/error.ts";
import { parseIp } from "../../util/ip-text.ts";
import { printable } from "../../util/text.ts";
import { RemoteRegion } from "../../verbs/mod.ts";
import { protocolError as errorOfProtocol } from "../kit/protocol-error.ts";

export const VERSION = 1;
/** The bytes of a name in UTF-8, and of a notice. */
export const MAX_NAME = 255, MAX_NOTICE = 4096;
/** The size of a control connection's receive buffers, and the requests that a client may have unanswered on it. */
export const MAX_MESSAGE = 4608, MAX_REQUESTS = 8;
export const MAX_ADDRESSES = 32;

const MAGIC = "RKTX", ROLES = ["control", "data"] as const;
const MAX_REASON = 500;

/** The private data of a connection request. */
export interface Greeting {
  version: number;
  role: typeof ROLES[number];
  rail: string;
}

/** An address of the server. Those with the same `link` are on one port of one card. */
export interface ServerAddress {
  hostname: string;
  link: number;
}

/** For each type of request, its fields and those of its answer. */
export interface Exchanges {
  hello: [Record<never, never>, { server: string; addresses: ServerAddress[] }];
  open: [{ name: string }, { publication: string; length: number; write: boolean }];
  key: [{ publication: string }, { region: RemoteRegion }];
  release: [{ publication: string }, Record<never, never>];
  fence: [{ rail: string }, Record<never, never>];
  notice: [{ publication: string; client: string; sequence: number }, Record<never, never>];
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

/** Returns a field's value, or throws if it is not valid. */
type Reader = (value: unknown) => unknown;

function where(holds: (value: unknown) => boolean): Reader {
  return (value) => {
    if (holds(value)) return value;
    throw new TypeError("Not valid");
  };
}

const id = where((value) => typeof value === "string" && /^[0-9a-f]{32}$/.test(value));
const count = where((value) => Number.isSafeInteger(value) && value as number >= 0);
const hostname = where((value) => typeof value === "string" && parseIp(value) !== undefined);
const fewEnough = where((value) => Array.isArray(value) && value.length <= MAX_ADDRESSES);
const addresses: Reader = (value) =>
  (fewEnough(value) as unknown[]).map((each) => readFields(each, { hostname, link: count }));

const READERS: { [T in RequestType]: [Record<keyof Fields<T>, Reader>, Record<keyof Answer<T>, Reader>] } = {
  hello: [{}, { server: id, addresses }],
  open: [{ name: where(isName) }, {
    publication: id,
    length: count,
    write: where((value) => typeof value === "boolean"),
  }],
  key: [{ publication: id }, { region: (value) => RemoteRegion.fromJSON(value) }],
  release: [{ publication: id }, {}],
  fence: [{ rail: id }, {}],
  notice: [{ publication: id, client: id, sequence: count }, {}],
};

const REFUSAL: Record<keyof Refusal, Reader> = {
  code: where((value) => typeof value === "string" && /^[A-Z_]{1,32}$/.test(value)),
  reason: (value) => printable(value as string, " "),
};

function readFields<T>(header: unknown, readers: Record<string, Reader>): T {
  const entries = Object.entries(readers).map(([name, read]) => {
    try {
      return [name, read((header as Record<string, unknown>)[name])];
    } catch {
      throw protocolError(`sent a message without a valid "${name}"`);
    }
  });
  return Object.fromEntries(entries);
}

export function transferError(code: string, message: string, cause?: unknown): RdmaError {
  return new RdmaError(message, { code, operation: "transfer", cause });
}

/** `what` continues "The peer ...". */
export function protocolError(what: string): RdmaError {
  return errorOfProtocol("transfer", what);
}

function isName(value: unknown): boolean {
  return typeof value === "string" && value !== "" && Buffer.byteLength(value) <= MAX_NAME;
}

export function checkName(name: string): string {
  if (isName(name)) return name;
  if (typeof name !== "string") throw new TypeError(`name must be a string, not ${describe(name)}`);
  throw new RangeError(`A name must have from 1 to ${MAX_NAME} bytes, not ${Buffer.byteLength(name)}`);
}

/** 128 random bits, which name a server, a client, a rail or a publication. */
export function newId(): string {
  return Buffer.from(crypto.getRandomValues(new Uint8Array(16))).toString("hex");
}

export function encodeGreeting({ version, role, rail }: Greeting): Uint8Array {
  const head = Uint8Array.of(version, ROLES.indexOf(role), 0, 0);
  return Buffer.concat([Buffer.from(MAGIC), head, Buffer.from(rail, "hex")]);
}

/** Undefined if it is another protocol's. */
export function decodeGreeting(privateData: Uint8Array): Greeting | undefined {
  const bytes = Buffer.from(privateData), role = ROLES[bytes[5]];
  if (bytes.length < 24 || bytes.toString("latin1", 0, 4) !== MAGIC || role === undefined) return undefined;
  return { version: bytes[4], role, rail: bytes.toString("hex", 8, 24) };
}

export function encodeMessage(header: object, body: Uint8Array = new Uint8Array(0)): Uint8Array {
  const json = Buffer.from(JSON.stringify(header));
  return Buffer.concat([Uint8Array.of(json.length >> 8, json.length), json, body]);
}

function decodeMessage(bytes: Uint8Array): { header: Record<string, unknown>; body: Uint8Array } {
  const end = 2 + (bytes[0] << 8 | bytes[1]);
  try {
    const header = JSON.parse(new TextDecoder().decode(bytes.subarray(2, end)));
    if (end <= bytes.length && typeof header === "object" && header !== null) {
      return { header, body: new Uint8Array(bytes.subarray(end)) };
    }
  } catch {
    // It is refused below.
  }
  throw protocolError("sent a message without a header");
}

/** The body is a copy. A type of a later release gives no request. */
export function decodeRequest(bytes: Uint8Array): { request: Request | undefined; body: Uint8Array } {
  const { header, body } = decodeMessage(bytes), type = header.type as RequestType;
  if (body.length > MAX_NOTICE) throw protocolError(`sent a notice of more than ${MAX_NOTICE} bytes`);
  if (typeof type !== "string" || !Object.hasOwn(READERS, type)) return { request: undefined, body };
  return { request: { ...readFields<Request>(header, READERS[type][0]), type } as Request, body };
}

export function encodeRefusal({ code, reason }: Refusal): Uint8Array {
  return encodeMessage({ code, reason: reason.slice(0, MAX_REASON) });
}

export function decodeAnswer<T extends RequestType>(type: T, bytes: Uint8Array): Answer<T> | Refusal {
  const { header } = decodeMessage(bytes);
  return readFields(header, "code" in header ? REFUSAL : READERS[type][1]);
}
