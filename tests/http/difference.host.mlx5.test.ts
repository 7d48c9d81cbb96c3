// Random requests and responses go through the runtime's pair, ours, and each one's half against the other.
// A fifth way has serve pass them on with the runtime's fetch. All must give what the standard does.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import tcp from "node:net";
import { test } from "node:test";
import { brotliCompressSync, constants, crc32, deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import * as ours from "../../adapters/http/mod.ts";
import net from "../../adapters/net/mod.ts";
import { address, runtime, whole } from "../support/environment.ts";
import { listening, pattern } from "../support/sockets.ts";
import { freePort } from "../support/stock_peers.ts";
import "../support/transport.ts";

const LOOPBACK = "127.0.0.1";
const letters = (size) => "abcdefghijklmnopqrstuvwxyz".repeat(size / 26 + 1).slice(0, size);
const words = (size) => size < 2 ? letters(size) : `é${letters(size - 2)}`;

function inParts(bytes) {
  let at = 0;
  return new ReadableStream({
    pull(controller) {
      if (at >= bytes.length) return controller.close();
      const end = 3 * at + 5;
      controller.enqueue(new Uint8Array(bytes.subarray(at, end)));
      at = end;
    },
  });
}

function form(size) {
  const data = new FormData();
  data.set("a", words(size));
  return data;
}

/** Each kind of body: how it is made, what arrives, the type that it implies, and whether it has a length. */
const BODIES = {
  none: { make: () => null, bytes: () => "" },
  string: { make: words, bytes: words, type: "text/plain", sized: true },
  bytes: { make: pattern, bytes: pattern, sized: true },
  buffer: { make: (size) => pattern(size).buffer, bytes: pattern, sized: true },
  view: { make: (size) => new DataView(pattern(size + 9, 244).buffer, 7, size), bytes: pattern, sized: true },
  blob: {
    make: (size) => new Blob([pattern(size)], { type: "image/png" }),
    bytes: pattern,
    type: "image/png",
    sized: true,
  },
  query: {
    make: (size) => new URLSearchParams({ a: letters(size) }),
    bytes: (size) => `a=${letters(size)}`,
    type: "application/x-www-form-urlencoded",
    sized: true,
  },
  form: { make: form, bytes: words, type: "multipart/form-data", sized: true },
  stream: { make: (size) => inParts(pattern(size)), bytes: pattern },
};

const ENCODINGS = {
  gzip: gzipSync,
  deflate: deflateSync,
  br: (bytes) => brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } }),
};

/** The ways to say the same to fetch. */
const FORMS = {
  options: (url, init) => [url, init],
  url: (url, init) => [new URL(url), { ...init, headers: new Headers(init.headers) }],
  request: (url, init) => [new Request(url, init)],
  asOptions: (url, init) => [url, new Request("http://example.invalid/", init)],
  overridden: (
    url,
    init,
  ) => [new Request(url, { ...init, headers: { "x-a": "old" } }), { headers: init.headers }],
};

const value = fc.oneof(
  fc.stringMatching(/^[!-~]([ -~]{0,20}[!-~])?$/),
  fc.constantFrom("caf\xe9", "\xc3\xa9\xff", "a, b", "x".repeat(1000)),
);
const fieldsOf = (...names) => fc.array(fc.tuple(fc.constantFrom(...names), value), { maxLength: 5 });
const body = fc.record({
  kind: fc.constantFrom(...Object.keys(BODIES)),
  size: fc.oneof(fc.integer({ min: 1, max: 100 }), fc.constantFrom(0, 16_385, 65_536, 65_537, 600_000)),
});
const sometimes = (...choices) => fc.oneof(fc.constant(undefined), fc.constantFrom(...choices));
const scenarios = fc.record({
  form: fc.constantFrom(...Object.keys(FORMS)),
  method: fc.constantFrom("GET", "HEAD", "POST", "post", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY"),
  path: fc.constantFrom("/", "//a//b", "/a%20b?c=d&e=%ff", "/é?é#part", "/a/../b"),
  fields: fieldsOf("x-a", "X-A", "x-b", "authorization"),
  sent: body,
  redirect: sometimes(301, 302, 303, 307, 308),
  status: fc.constantFrom(200, 200, 201, 204, 205, 206, 299, 304, 404, 500, 599),
  replyFields: fieldsOf("x-a", "X-A", "set-cookie", "Set-Cookie"),
  reply: body,
  encoding: sometimes(...Object.keys(ENCODINGS)),
}).map((scenario) => {
  const { method, status, redirect, sent, reply } = scenario;
  const none = { kind: "none", size: 0 };
  const bodiless = [204, 205, 304].includes(status);
  const keeps = !["GET", "HEAD", "OPTIONS"].includes(method) && !(redirect && sent.kind === "stream");
  const encoding = bodiless || reply.kind !== "bytes" ? undefined : scenario.encoding;
  // New headers would take a form's boundary away.
  const form = scenario.form === "overridden" && sent.kind === "form" ? "request" : scenario.form;
  return { ...scenario, form, sent: keeps ? sent : none, reply: bodiless ? none : reply, encoding };
});

const digest = (bytes) => `${Buffer.byteLength(bytes)} bytes, CRC ${crc32(bytes)}`;
const typeOf = (headers) => headers.get("content-type")?.split(";")[0];
const testFields = (headers) => [...headers].filter(([name]) => /^(x-|set-cookie|authorization)/.test(name));

async function contentOf(message) {
  const isForm = typeOf(message.headers) === "multipart/form-data" && message.body !== null;
  return digest(isForm ? (await message.formData()).get("a") : await message.bytes());
}

/** What the standard says that the handler and the caller see. What it leaves open is left out. */
function expected({ method, path, fields, sent, redirect, status, replyFields, reply, encoding, form }) {
  method = method.toUpperCase();
  const toGet = redirect === 303 ? method !== "HEAD" : redirect <= 302 && method === "POST";
  const request = BODIES[toGet ? "none" : sent.kind];
  const response = BODIES[reply.kind];
  const url = new URL(`http://host${path}`);
  const all = {
    method: toGet ? "GET" : method,
    path: url.pathname + url.search,
    fields: testFields(new Headers(fields)),
    content: digest(request.bytes(sent.size)),
    // New headers take the place of the one that the Request's body gave.
    type: form === "overridden" || sent.size === 0 ? undefined : request.type,
    sized: sent.size === 0 ? undefined : request.sized,
    status,
    redirected: redirect !== undefined,
    replyPath: url.pathname + url.search,
    replyFields: testFields(new Headers(replyFields)),
    replyContent: digest(method === "HEAD" ? "" : response.bytes(reply.size)),
    replyType: reply.size === 0 ? undefined : response.type,
    replySized: encoding === undefined ? response.sized : undefined,
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
}

let current;
let seen;

async function handler(request) {
  const { redirect, path, status, replyFields, reply, encoding } = current;
  const { pathname, search } = new URL(request.url);
  const { method, headers } = request;
  seen = { method, path: pathname + search, fields: testFields(headers), type: typeOf(headers) };
  seen.sized = headers.has("content-length");
  if (pathname === "/moved") {
    await request.bytes();
    return new Response("moved", {
      status: redirect,
      headers: { location: new URL(current.origin + path).href },
    });
  }
  seen.content = await contentOf(request);
  const made = BODIES[reply.kind].make(reply.size);
  if (encoding === undefined) return new Response(made, { status, headers: replyFields });
  return new Response(ENCODINGS[encoding](made), {
    status,
    headers: [...replyFields, ["content-encoding", encoding]],
  });
}

async function observe(fetch, origin, { form, method, path, fields, sent, redirect }) {
  const init = { method, headers: fields, body: BODIES[sent.kind].make(sent.size), duplex: "half" };
  const response = await fetch(...FORMS[form](origin + (redirect ? "/moved" : path), init));
  const { status, redirected, headers } = response;
  const url = new URL(response.url);
  return {
    status,
    redirected,
    replyPath: url.pathname + url.search,
    replyFields: testFields(headers),
    replyType: typeOf(headers),
    replySized: headers.has("content-length"),
    replyContent: method === "HEAD" ? digest(await response.bytes()) : await contentOf(response),
    ...seen,
  };
}

/** What is not compared, because a part of the runtime departs from the standard there. */
function departures({ form, path, sent, reply, encoding }, { ownClient, ownServer, gateway }) {
  const departs = runtime === "bun"
    ? {
      path: ownClient && path.startsWith("//"),
      type: sent.kind === "string" && (ownClient || form === "request" || form === "asOptions"),
    }
    : {
      sized: ownClient && form === "asOptions",
      replySized: ownServer && (reply.kind === "blob" || reply.kind === "form"),
      replyContent: ownClient && encoding === "deflate",
    };
  // A gateway streams what it passes on, and its client decodes what the runtime has not.
  if (gateway) Object.assign(departs, { sized: true, replySized: true, replyContent: false });
  return Object.keys(departs).filter((name) => departs[name]);
}

function relay(from, connect, sockets) {
  return from.createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    const other = connect();
    for (const [one, two] of [[socket, other], [other, socket]]) {
      sockets.push(one);
      one.on("error", () => two.destroy()).pipe(two);
    }
  });
}

test(
  "every kind of request and response means what it does to the runtime",
  { timeout: 600_000 },
  async () => {
    const [port, relayPort] = [await freePort(), await freePort()];
    const options = { hostname: LOOPBACK, port };
    const own = runtime === "bun"
      ? Bun.serve({ ...options, fetch: handler })
      : Deno.serve({ ...options, onListen() {} }, handler);
    using server = ours.serve({ port: 0 }, handler);
    // It passes on the runtime's Request and Response as they are.
    using gateway = ours.serve({ port: 0 }, (request) => {
      const url = request.url.replace(/\/\/[^/]*/, `//${LOOPBACK}:${port}`);
      return fetch(new Request(url, request), { redirect: "manual" });
    });
    const sockets = [];
    const toOurs = relay(
      tcp,
      () => net.connect({ port: server.addr.port, host: address, allowHalfOpen: true }),
      sockets,
    );
    const toOwn = relay(
      net,
      () => tcp.connect({ port, host: LOOPBACK, allowHalfOpen: true, noDelay: true }),
      sockets,
    );
    await once(toOurs.listen(relayPort, LOOPBACK), "listening");
    const routes = [
      { ownClient: true, ownServer: true, origin: `http://${LOOPBACK}:${port}` },
      { ownClient: false, ownServer: false, origin: `http://${address}:${server.addr.port}` },
      { ownClient: true, ownServer: false, origin: `http://${LOOPBACK}:${relayPort}` },
      { ownClient: false, ownServer: true, origin: `http://${address}:${await listening(toOwn)}` },
      { ownClient: true, ownServer: true, gateway: true, origin: `http://${address}:${gateway.addr.port}` },
    ];
    try {
      const property = fc.asyncProperty(scenarios, async (scenario) => {
        for (const route of routes) {
          current = { ...scenario, origin: route.origin };
          // Deno makes a stream of such a body, which cannot be sent again.
          if (
            runtime === "deno" && route.ownClient && scenario.form === "asOptions" && scenario.redirect
          ) continue;
          const wanted = expected(scenario);
          for (const name of departures(scenario, route)) delete wanted[name];
          const got = await observe(
            route.ownClient && !route.gateway ? fetch : ours.fetch,
            route.origin,
            scenario,
          );
          const compared = Object.fromEntries(Object.keys(wanted).map((name) => [name, got[name]]));
          assert.deepEqual({ route, ...compared }, { route, ...wanted });
        }
      });
      await fc.assert(property, { seed: 22, numRuns: whole ? 600 : 100 });
    } finally {
      for (const socket of sockets) socket.destroy();
      toOurs.close();
      toOwn.close();
      await (own.stop?.(true) ?? own.shutdown());
    }
  },
);
