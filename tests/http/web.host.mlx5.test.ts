// serve and fetch, against each other.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { Agent as NodeAgent } from "node:http";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync, constants, deflateSync, gzipSync } from "node:zlib";
import { Agent, fetch } from "../../adapters/http/mod.ts";
import { address, address6, runtime } from "../support/environment.ts";
import { causedBy, encode, logged, never, raw, start, test, textOf } from "../support/http.ts";
import { until } from "../support/process.ts";
import { assertSameBytes, pattern } from "../support/sockets.ts";
import { notOnTcp, onTcp } from "../support/transport.ts";

/** A body without end, which counts what is taken from it. */
function endless() {
  const cancelled = Promise.withResolvers(), source = { taken: 0, cancelled: cancelled.promise };
  source.stream = new ReadableStream({
    pull(controller) {
      controller.enqueue(pattern(65536, source.taken));
      source.taken += 65536;
    },
    cancel: cancelled.resolve,
  });
  return source;
}

async function assertStalls(source) {
  for (let before = -1; before !== source.taken; await sleep(100)) {
    before = source.taken;
    assert.ok(before < (onTcp ? 32 : 4) << 20, `${before} bytes were taken, and nobody reads them`);
  }
}

test("a request and its response keep their parts", async () => {
  await using server = start(async (request, { remoteAddr }) => {
    const { method, url } = request, headers = [["set-cookie", "a=1"], ["set-cookie", "b=2"]];
    const seen = [method, url, request.headers.get("x-a"), await request.text(), remoteAddr.hostname];
    return Response.json(seen, { status: 201, statusText: "Made", headers });
  });
  for (const [host, hostname] of [[address, address], [`[${address6}]`, address6]]) {
    const url = `http://${host}:${server.addr.port}//a%20b?c=d`;
    const options = { method: "PUT", headers: { "x-a": "1" }, body: "héllo" };
    for (const response of [await fetch(`${url}#part`, options), await fetch(new Request(url, options))]) {
      assert.deepEqual([response.status, response.statusText, response.clone().url], [201, "Made", url]);
      assert.deepEqual(response.headers.getSetCookie(), ["a=1", "b=2"]);
      const length = Number(response.headers.get("content-length")), body = await response.bytes();
      assert.equal(length, body.length);
      assert.deepEqual(JSON.parse(new TextDecoder().decode(body)), ["PUT", url, "1", "héllo", hostname]);
    }
  }
});

test("every kind of body goes there and back", async () => {
  await using server = start(({ body, headers }) =>
    new Response(body, { headers: { "content-type": headers.get("content-type") ?? "none" } })
  );
  const post = (body) => fetch(server.url, { method: "POST", body }), bytes = pattern(3_000_000);
  const parts = new ReadableStream({
    start(controller) {
      for (let at = 0; at < bytes.length; at += 70_000) controller.enqueue(bytes.slice(at, at + 70_000));
      controller.close();
    },
  });
  for (const body of [bytes, bytes.buffer, new Blob([bytes]), parts]) {
    assertSameBytes(await (await post(body)).bytes(), bytes);
  }
  assert.equal((await post(new Blob(["a"], { type: "image/png" }))).headers.get("content-type"), "image/png");
  const form = new FormData();
  form.set("a", "b c");
  for (const body of [form, new URLSearchParams({ a: "b c" })]) {
    assert.equal((await (await post(body)).formData()).get("a"), "b c");
  }
  for (const body of [undefined, ""]) assert.equal(await (await post(body)).text(), "");
});

test("HEAD, 204 and 304 have no body, and keep the connection", async () => {
  const ports = new Set(), source = endless();
  await using server = start(({ url }, { remoteAddr }) => {
    const status = Number(url.split("/")[3]);
    ports.add(remoteAddr.port);
    return status ? new Response(null, { status }) : new Response(url.endsWith("s") ? source.stream : "four");
  });
  const head = await fetch(server.url, { method: "HEAD" });
  assert.deepEqual([head.body, head.headers.get("content-length")], [null, "4"]);
  for (const status of [204, 304]) assert.equal((await fetch(`${server.url}/${status}`)).status, status);
  await fetch(server.url);
  await sleep(10);
  assert.equal(await textOf(server.url), "four");
  assert.equal(await textOf(server.url, { method: "POST" }), "four");
  assert.equal(ports.size, 1);
  await fetch(`${server.url}/endless`, { method: "HEAD" });
  await source.cancelled;
});

test("both bodies stream at once, chunk by chunk", async () => {
  await using server = start(({ body }) => new Response(body));
  const { readable, writable } = new TransformStream(), writer = writable.getWriter();
  const reader = (await fetch(server.url, { method: "POST", body: readable })).body.getReader();
  for (const word of ["one", "two"]) {
    await writer.write(encode(word));
    assert.deepEqual((await reader.read()).value, encode(word));
  }
  await writer.close();
  assert.ok((await reader.read()).done);
});

test("a stream follows other requests on their connection, in a pool of one", async () => {
  await using server = start(({ body }) => new Response(body));
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  const long = "x".repeat(500_000), bodies = ["bytes", new Blob([long]), "more"];
  const post = (body) => textOf(server.url, { agent, method: "POST", body });
  const answers = [await post(bodies[0]), ...await Promise.all(bodies.slice(1).map(post))];
  assert.ok(answers.join() === `bytes,${long},more`);
});

test("a response waits for its reader, and is cancelled when the client goes", async () => {
  const source = endless();
  let signal;
  await using server = start((request) => ({ signal } = request, new Response(source.stream)));
  const reader = (await fetch(server.url)).body.getReader();
  await assertStalls(source);
  for (let read = 0; read < 8 << 20;) {
    const { value } = await reader.read();
    assertSameBytes(value, pattern(value.length, read));
    read += value.length;
  }
  assert.equal(signal.aborted, false);
  await reader.cancel();
  await source.cancelled;
  assert.equal(signal.aborted, true);
});

test("an upload waits for the handler, and an abort ends it on both sides", async () => {
  const source = endless(), arrived = Promise.withResolvers(), controller = new AbortController();
  await using server = start((request) => (arrived.resolve(request), never()));
  const sent = fetch(server.url, { method: "POST", body: source.stream, signal: controller.signal });
  const request = await arrived.promise;
  await assertStalls(source);
  controller.abort("enough");
  await assert.rejects(sent, (reason) => reason === "enough");
  assert.equal(await source.cancelled, "enough");
  await until(() => request.signal.aborted, "the handler's signal", 5000);
  await assert.rejects(request.bytes(), { code: "ECONNRESET" });
}, notOnTcp("a TCP socket that is not read hears of no reset"));

test("a signal ends a request at every stage", async () => {
  const signals = [];
  await using server = start(({ url, signal }) => {
    signals.push(signal);
    return url.endsWith("body")
      ? new Response(new ReadableStream())
      : url.endsWith("ok")
      ? new Response("ok")
      : never();
  });
  await assert.rejects(fetch(server.url, { signal: AbortSignal.abort() }), { name: "AbortError" });
  for (const stage of ["connecting", "waiting", "body"]) {
    const controller = new AbortController(), { signal } = controller, before = signals.length;
    let pending = fetch(new Request(`${server.url}/${stage}`, { signal }));
    if (stage === "connecting") await new Promise(process.nextTick);
    if (stage === "waiting") await until(() => signals.length > before, "the request");
    if (stage === "body") pending = (await pending).text();
    controller.abort();
    await assert.rejects(pending, { name: "AbortError" });
  }
  await until(() => signals.every(({ aborted }) => aborted), "the handlers' signals", 5000);

  // A signal that aborts afterwards must leave the connection to its next request.
  const controller = new AbortController();
  await textOf(`${server.url}/ok`, { signal: controller.signal });
  await sleep(0);
  const next = textOf(`${server.url}/ok`, { method: "POST" });
  await new Promise(process.nextTick);
  controller.abort();
  assert.equal(await next, "ok");
  assert.equal(signals.at(-2).aborted, false);
});

test("a body that the handler ignores does not hold up the next request", async () => {
  let ignored;
  await using server = start((request) => (ignored ??= request, new Response("ok")), {
    maxRequestBodySize: 4 << 20,
  });
  const post = `POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2000000\r\n\r\n${"x".repeat(2_000_000)}`;
  const answers = await raw(server, `${post}GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n`);
  assert.equal(answers.match(/200 OK/g).length, 2);
  await assert.rejects(ignored.text(), /body is gone/);
  const source = endless();
  assert.equal(await textOf(server.url, { method: "POST", body: source.stream }), "ok");
  await source.cancelled;
});

test("a handler that fails gives 500, or what onError makes of it", async () => {
  using log = logged();
  const answers = {
    throws() {
      throw new Error("thrown");
    },
    rejects: () => Promise.reject(new Error("rejected")),
    nothing() {},
    broken: () => new Response(ReadableStream.from([5]), { headers: { "x-mine": "1" } }),
  };
  const handler = ({ url }) => answers[url.split("/")[3]]();
  await using server = start(handler);
  for (const name of Object.keys(answers)) {
    const response = await fetch(`${server.url}/${name}`);
    assert.deepEqual([response.status, await response.text()], [500, "Internal Server Error"]);
    assert.equal(response.headers.has("x-mine"), false);
  }
  assert.match(log.lines.join("|"), /^thrown\|rejected\|.*must return a Response.*\|.*must be a Uint8Array/);
  const onError = (error) =>
    error.message === "thrown" ? new Response("mine", { status: 418 }) : answers.throws();
  await using other = start(handler, { onError });
  assert.equal(await textOf(`${other.url}/throws`), "mine");
  assert.equal((await fetch(`${other.url}/rejects`)).status, 500);
});

test("a body that fails halfway is an error for its reader", async () => {
  using _ = logged();
  let controller;
  await using server = start(() =>
    new Response(new ReadableStream({ start: (given) => controller = given }))
  );
  const response = await fetch(server.url);
  controller.enqueue(encode("part"));
  controller.error(new Error("broken"));
  await assert.rejects(response.text(), causedBy("ECONNRESET"));
});

test("a wrong Content-Length is mended, or for a stream is an error", async () => {
  using _ = logged();
  await using server = start(({ url }) => {
    const [size, length] = url.split("/").slice(3).map(Number);
    const body = size ? ReadableStream.from([pattern(size), pattern(size)]) : "long";
    return new Response(body, { headers: { "content-length": `${length ?? 3}` } });
  });
  assert.equal(await textOf(server.url), "long");
  for (const path of ["2/3", "2/5"]) assert.equal((await fetch(`${server.url}/${path}`)).status, 500);
  for (const path of ["70000/139999", "70000/140001"]) {
    await assert.rejects(textOf(`${server.url}/${path}`), causedBy("ECONNRESET"));
  }
});

test("disposal closes idle connections and lets requests finish", async () => {
  const arrived = Promise.withResolvers(), answer = Promise.withResolvers(), bytes = pattern(3_000_000);
  const server = start(({ url }) =>
    url.endsWith("slow") ? (arrived.resolve(), answer.promise) : new Response(bytes)
  );
  const silent = raw(server, ""), slow = fetch(`${server.url}/slow`), unread = await fetch(server.url);
  await arrived.promise;
  let disposed = false;
  const disposal = server[Symbol.asyncDispose]().then(() => disposed = true);
  assert.equal(await silent, "");
  await assert.rejects(fetch(server.url), causedBy("ECONNREFUSED"));
  assert.equal(disposed, false);
  answer.resolve(new Response("late"));
  assert.deepEqual([await (await slow).text(), (await slow).headers.get("connection")], ["late", "close"]);
  assertSameBytes(await unread.bytes(), bytes);
  await Promise.all([disposal, server.finished]);
});

test("a shutdown cuts what misses its deadline, and a signal starts one", async () => {
  const arrived = Promise.withResolvers(), server = start(({ signal }) => (arrived.resolve(signal), never()));
  const cut = assert.rejects(fetch(server.url), causedBy("ECONNRESET")), signal = await arrived.promise;
  assert.throws(() => start(never, { port: server.addr.port }), { code: "EADDRINUSE" });
  await Promise.all([server.shutdown({ timeout: 20 }), cut]);
  await until(() => signal.aborted, "the handler's signal", 5000);
  await start(never, { signal: AbortSignal.timeout(10) }).finished;
});

test("redirects", async () => {
  async function handler(request) {
    const { searchParams: query, pathname } = new URL(request.url), { method, headers } = request;
    const body = await request.text(), location = query.get("to") ?? request.url;
    if (pathname !== "/") return Response.json([method, body, headers.get("authorization"), pathname]);
    return new Response("moved", { status: Number(query.get("status") ?? 302), headers: { location } });
  }
  await using server = start(handler);
  await using other = start(handler);
  const via = (status, to, options) =>
    fetch(`${server.url}/?${new URLSearchParams({ status, to })}`, {
      method: "POST",
      body: "body",
      headers: { authorization: "key" },
      ...options,
    });
  for (const status of [301, 302, 303, 307, 308]) {
    const response = await via(status, "end");
    assert.deepEqual([response.url, response.redirected], [`${server.url}/end`, true]);
    assert.deepEqual(await response.json(), [
      ...status < 307 ? ["GET", ""] : ["POST", "body"],
      "key",
      "/end",
    ]);
  }
  assert.deepEqual(await (await via(307, `${other.url}/\xc3\xa9`)).json(), ["POST", "body", null, "/%C3%A9"]);
  assert.equal(await (await via(302, "end", { redirect: "manual" })).text(), "moved");
  await assert.rejects(via(302, "end", { redirect: "error" }), /redirect is "error"/);
  await assert.rejects(via(302, "file:///a"), /only http:/);
  await assert.rejects(fetch(server.url), /more than 20 redirects/);
  const body = ReadableStream.from([encode("a"), encode("b")]);
  await assert.rejects(via(307, "end", { body }), /cannot be sent twice/);
});

test("a compressed response is decoded, and one that is cut or spoiled is an error", async () => {
  const bytes = Buffer.from(Array.from({ length: 50_000 }, (_, i) => i * i % 9973).join());
  const codings = {
    "gzip": gzipSync(bytes),
    "deflate": deflateSync(bytes),
    "br": brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } }),
    "deflate, GZIP": gzipSync(deflateSync(bytes)),
  };
  let body;
  let coding;
  await using server = start(() => new Response(body, { headers: { "content-encoding": coding } }));
  for (coding in codings) {
    const all = codings[coding];
    body = all;
    assertSameBytes(await (await fetch(server.url)).bytes(), bytes);
    for (body of [all.subarray(0, all.length >> 1), all.subarray(0, -1), "nonsense"]) {
      await assert.rejects(textOf(server.url), { name: "TypeError", message: /^fetch failed/ });
    }
    body = "";
    assert.equal(await textOf(server.url), "");
    const cancelled = Promise.withResolvers();
    body = new ReadableStream({ cancel: cancelled.resolve });
    await (await fetch(server.url)).body.cancel();
    await cancelled.promise;
    body = new ReadableStream();
    const controller = new AbortController();
    const pending = (await fetch(server.url, { signal: controller.signal })).text();
    controller.abort();
    await assert.rejects(pending, { name: "AbortError" });
  }
  [body, coding] = ["as it is", "unknown"];
  const response = await fetch(server.url);
  assert.deepEqual([await response.text(), response.headers.get("content-encoding")], [body, coding]);
});

test("a body in memory has a length and its type, whatever its size", async () => {
  const size = 5 << 20;
  const bodies = {
    text: "x".repeat(size),
    bytes: pattern(size),
    blob: new Blob([pattern(size)], { type: "a/b" }),
    file: new File([pattern(size)], "name", { type: "c/d" }),
  };
  const types = { text: "text/plain;charset=UTF-8", bytes: null, blob: "a/b", file: "c/d" };
  await using server = start(async (request) => {
    await request.arrayBuffer();
    const headers = { "x-length": `${request.headers.get("content-length")}` };
    return new Response(bodies[request.url.split("/")[3]], { headers });
  });
  for (const [name, body] of Object.entries(bodies)) {
    const url = `${server.url}/${name}`;
    const { headers } = await fetch(url, { method: "HEAD" });
    assert.deepEqual([headers.get("content-length"), headers.get("content-type")], [`${size}`, types[name]]);
    const response = await fetch(new Request(url, { method: "PUT", body }));
    assert.deepEqual([response.headers.get("x-length"), (await response.bytes()).length], [`${size}`, size]);
  }
});

test("a buffer may be changed as soon as fetch has returned", async () => {
  await using server = start(({ body }) => new Response(body));
  for (const wrap of [(bytes) => bytes, (bytes) => bytes.buffer]) {
    const bytes = encode("kept");
    const pending = textOf(server.url, { method: "POST", body: wrap(bytes) });
    bytes.fill(0);
    assert.equal(await pending, "kept");
  }
});

test("fetch refuses what it cannot send or honour, and sends a URL's credentials", async () => {
  let served = 0;
  await using server = start(({ headers }) => (served++, new Response(headers.get("authorization"))));
  const used = new Request(server.url, { method: "POST", body: "once" });
  await used.text();
  const refused = [
    { method: "GET /other" },
    { method: "connect" },
    { body: "with GET" },
    { headers: { a: "b\r\nc: d" } },
    { headers: { a: "\x01" } },
    { redirect: "never" },
    { unix: "app.sock" },
    { proxy: "http://127.0.0.1:1" },
    { integrity: "sha256-AAAA" },
    { agent: new NodeAgent() },
    used,
  ];
  for (const options of refused) await assert.rejects(fetch(server.url, options), TypeError);
  if (runtime === "bun") {
    await assert.rejects(fetch(server.url, { method: "PUT", body: Bun.file("missing") }));
  }
  assert.equal(served, 0);
  assert.equal(await textOf(server.url.replace("//", "//a:%C3%A9@")), `Basic ${btoa("a:\xc3\xa9")}`);
});

test("an upload goes on after an answer that accepts it", async () => {
  const bytes = pattern(3_000_000);
  let received;
  await using server = start((request) => (received = request.bytes(), new Response(null, { status: 202 })));
  assert.equal((await fetch(server.url, { method: "POST", body: bytes })).status, 202);
  assertSameBytes(await received, bytes);
});

test("a Hono application routes, streams and passes requests on", async () => {
  const { Hono } = await import("hono");
  const { getCookie, setCookie } = await import("hono/cookie");
  const { streamSSE } = await import("hono/streaming");
  const left = Promise.withResolvers();
  const app = new Hono().use(async (c, next) => {
    await next();
    c.header("x-after", "set");
  });
  app.get("/text/:name", (c) => c.text(`Héllo, ${c.req.param("name")}`));
  app.post("/json", async (c) => {
    setCookie(c, "a", "1");
    setCookie(c, "b", "2");
    return c.json({ ...await c.req.json(), session: getCookie(c, "session") }, 201);
  });
  app.post("/form", async (c) => c.body((await c.req.parseBody()).file.stream()));
  app.get("/events", (c) =>
    streamSSE(c, async (stream) => {
      stream.onAbort(left.resolve);
      await stream.writeSSE({ data: "first" });
      await left.promise;
    }));
  app.all("/via/:path", (c) => fetch(`${server.url}/${c.req.param("path")}`, c.req.raw));
  await using server = start(app.fetch);

  const hello = await fetch(`${server.url}/text/you`);
  assert.deepEqual([hello.headers.get("x-after"), hello.headers.get("content-length")], ["set", "11"]);
  assert.match(hello.headers.get("content-type"), /^text\/plain/);
  assert.equal(await hello.text(), "Héllo, you");
  const form = new FormData();
  form.set("file", new Blob([pattern(900_000)]), "name");
  for (const base of [server.url, `${server.url}/via`]) {
    const made = await fetch(`${base}/json`, {
      method: "POST",
      headers: { cookie: "session=7" },
      body: '{"n":1}',
    });
    assert.deepEqual([made.status, await made.json()], [201, { n: 1, session: "7" }]);
    assert.deepEqual(made.headers.getSetCookie(), ["a=1; Path=/", "b=2; Path=/"]);
    assertSameBytes(
      await (await fetch(`${base}/form`, { method: "POST", body: form })).bytes(),
      pattern(900_000),
    );
    assert.equal((await fetch(`${base}/missing`)).status, 404);
  }
  const events = (await fetch(`${server.url}/via/events`)).body.getReader();
  assert.deepEqual((await events.read()).value, encode("data: first\n\n"));
  await events.cancel();
  await left.promise;
});
