// The arguments of `fetch`, as the request that goes out. A `Request` is not made of them, since on Deno that alone
// would take a fifth of the time.
import { Buffer } from "node:buffer";
import { checkSignal, describe } from "../../util/check.ts";
import { oneOf } from "../../util/options.ts";
import { failure, type OutgoingRequest } from "./client-connection.ts";
import { checkText, Fields, OutgoingStream, takeBody } from "./outgoing.ts";

/** @internal A request as it goes to one URL. A redirect changes it. */
export interface Hop {
  url: URL;
  method: string;
  headers: Headers | undefined;
  body: OutgoingRequest["body"];
  /** The Content-Type that the body implies. */
  type: string | undefined;
  redirect: RequestRedirect;
  signal: AbortSignal | undefined;
}

const USUAL_METHODS = ["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS", "PATCH"];
const FORBIDDEN_METHODS = ["CONNECT", "TRACE", "TRACK"];
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const BODY_HEADERS = [
  "content-encoding",
  "content-language",
  "content-length",
  "content-location",
  "content-type",
];
const ORIGIN_HEADERS = ["authorization", "proxy-authorization", "cookie", "host"];
/** Options of Deno and Bun that say where a request may go. */
const ROUTES = ["unix", "proxy", "client"];
const encoder = new TextEncoder();
const redirectMode = oneOf<RequestRedirect>("follow", "manual", "error");

function toMethod(given: string): string {
  if (USUAL_METHODS.includes(given)) return given;
  const upper = `${given}`.toUpperCase();
  if (!TOKEN.test(given) || FORBIDDEN_METHODS.includes(upper)) {
    throw new TypeError(`The method cannot be ${describe(given)}`);
  }
  return USUAL_METHODS.includes(upper) ? upper : given;
}

/** Sets the body. One that could change later is taken before this returns. */
function setBody(hop: Hop, given: unknown): Promise<void> | void {
  if (typeof given === "string") {
    hop.body = encoder.encode(given);
    hop.type = "text/plain;charset=UTF-8";
  } else if (given instanceof Uint8Array) hop.body = new Uint8Array(given);
  else if (given instanceof Blob && given.size > 0) {
    hop.body = given;
    hop.type = given.type || undefined;
  } else if (given instanceof ReadableStream) hop.body = new OutgoingStream(given);
  else {
    // A file of Bun's that is missing has the size 0, and must fail here, before it passes for an empty one.
    const wrapped = new Response(given as BodyInit);
    hop.type = wrapped.headers.get("content-type") ?? undefined;
    const streams = typeof given === "function" || Symbol.asyncIterator in Object(given);
    if (streams) return setBody(hop, wrapped.body);
    return wrapped.bytes().then((bytes) => void (hop.body = bytes));
  }
}

/** @internal Reads the options one by one, since they may be a Request, whose members a spread does not see. */
export async function toHop(input: string | URL | Request, options: RequestInit): Promise<Hop> {
  const base = input instanceof Request ? input : undefined;
  const headers = options.headers ?? base?.headers;
  const hop: Hop = {
    url: new URL(base?.url ?? input as string),
    method: toMethod(options.method ?? base?.method ?? "GET"),
    headers: headers === undefined ? undefined : new Headers(headers),
    body: undefined,
    type: undefined,
    redirect: redirectMode(options.redirect ?? base?.redirect ?? "follow", "redirect"),
    signal: (options.signal === undefined ? base?.signal : options.signal) ?? undefined,
  };
  checkSignal(hop.signal);
  for (const name of ROUTES) {
    if ((options as Record<string, unknown>)[name]) {
      throw new TypeError(`This fetch has no option "${name}"`);
    }
  }
  if (options.integrity || base?.integrity) throw new TypeError("This fetch cannot check integrity");

  const given = options instanceof Request ? undefined : options.body;
  if (given !== undefined && given !== null) {
    const pending = setBody(hop, given);
    if (pending !== undefined) await pending;
  } else if (options instanceof Request || base !== undefined) {
    const { length } = new Fields(hop.headers);
    if (options instanceof Request) hop.body = await takeBody(options, length);
    if (base !== undefined) hop.body ??= await takeBody(base, length);
  }
  if (hop.body !== undefined && (hop.method === "GET" || hop.method === "HEAD")) {
    throw new TypeError(`A request with the method ${hop.method} cannot have a body`);
  }
  return hop;
}

/** @internal */
export function toOutgoing(hop: Hop, keepAlive: boolean): OutgoingRequest {
  const { url, method, body, signal } = hop;
  if (url.protocol !== "http:") throw failure(`only http: URLs are supported, not ${describe(url.protocol)}`);
  const fields = new Fields(hop.headers);
  fields.suggest("accept", "*/*");
  if (hop.type !== undefined) fields.suggest("content-type", checkText("content-type", hop.type));
  if (url.username !== "" || url.password !== "") {
    const credentials = Buffer.from(unescape(`${url.username}:${url.password}`), "latin1");
    fields.suggest("authorization", `Basic ${credentials.toString("base64")}`);
  }
  let length = method === "POST" || method === "PUT" || method === "PATCH" ? 0 : undefined;
  if (body instanceof OutgoingStream) length = fields.length;
  // A Blob of Bun's that stands for a pipe has no finite size.
  else if (body instanceof Blob) length = Number.isSafeInteger(body.size) ? body.size : undefined;
  else if (body !== undefined) length = body.length;
  const isLast = fields.closes || !keepAlive;

  let head = `${method} ${url.pathname}${url.search} HTTP/1.1\r\n`;
  if (!fields.has("host")) head += `host: ${url.host}\r\n`;
  head += fields.lines;
  if (length !== undefined) head += `content-length: ${length}\r\n`;
  else if (body !== undefined) head += "transfer-encoding: chunked\r\n";
  head += isLast ? "connection: close\r\n\r\n" : "\r\n";
  return { method, head, body, length, isLast, signal };
}

/** @internal Turns `hop` into the request that a redirect asks for. */
export function follow(hop: Hop, status: number, location: string): void {
  const { method, headers } = hop;
  // Servers send a path's UTF-8 as it is, and the parser has read that as Latin-1.
  const escaped = location.replace(
    /[\x80-\xff]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  const url = URL.parse(escaped, hop.url.href);
  if (url === null) throw failure(`the server redirects to ${describe(location)}, which is no URL`);
  if (status === 303 ? method !== "HEAD" : status <= 302 && method === "POST") {
    if (hop.body instanceof OutgoingStream) hop.body.cancel();
    hop.method = "GET";
    hop.body = undefined;
    hop.type = undefined;
    for (const name of BODY_HEADERS) headers?.delete(name);
  }
  if (hop.body instanceof OutgoingStream) {
    throw failure("the server redirects, but a stream cannot be sent twice");
  }
  if (url.origin !== hop.url.origin) ORIGIN_HEADERS.forEach((name) => headers?.delete(name));
  hop.url = url;
}
