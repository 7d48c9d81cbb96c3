// serve and fetch, against each other and against peers that write HTTP by hand.
import assert from "node:assert/strict";
import { once } from "node:events";
import process from "node:process";
import { text } from "node:stream/consumers";
import { test as nodeTest } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { Agent, createServer, fetch, serve } from "../../adapters/http/mod.ts";
import net from "../../adapters/net/mod.ts";
import { address, address6 } from "../support/environment.ts";
import { runScript, until } from "../support/process.ts";
import { assertSameBytes, listening, pattern } from "../support/sockets.ts";

const test = (name, body) => nodeTest(name, { timeout: 20_000 }, body);
const encode = (value) => new TextEncoder().encode(value);
const never = () => new Promise(() => {});
const textOf = async (...args) => (await fetch(...args)).text();
const causedBy = (code) => (error) => error instanceof TypeError && error.cause?.code === code;

function start(handler, options = {}) {
  const server = serve({ port: 0, ...options }, handler);
  return Object.assign(server, { url: `http://${address}:${server.addr.port}` });
}

function raw({ addr }, request) {
  const socket = net.connect(addr.port, address);
  socket.write(request);
  return text(socket);
}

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
    assert.ok(before < 4 << 20, `${before} bytes were taken, and nobody reads them`);
  }
}

/** Collects what is logged as an error. */
function logged() {
  const { error } = console, lines = [];
  console.error = (line) => lines.push(line.message);
  return { lines, [Symbol.dispose]: () => console.error = error };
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
});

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
  await using server = start((request) => (ignored ??= request, new Response("ok")));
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

test("a wrong Content-Length is mended, or else ends the connection", async () => {
  using _ = logged();
  await using server = start(({ url }) => {
    const body = url.endsWith("parts") ? ReadableStream.from([encode("lo"), encode("ng")]) : "long";
    return new Response(body, { headers: { "content-length": "3" } });
  });
  assert.equal(await textOf(server.url), "long");
  await assert.rejects(textOf(`${server.url}/parts`), causedBy("ECONNRESET"));
});

test("a request that no Request can stand for gets 400", async () => {
  await using server = start(({ url }) => new Response(url));
  for (const host of ["a/admin?", "a b", "user@a", "[", "a:99999"]) {
    assert.match(await raw(server, `GET / HTTP/1.1\r\nHost: ${host}\r\n\r\n`), /^HTTP\/1.1 400/);
  }
  assert.ok((await raw(server, "GET /old HTTP/1.0\r\n\r\n")).endsWith(`${server.url}/old`));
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

test("an option that would protect, and is not honoured, opens no listener", () => {
  for (const name of ["tls", "cert", "key", "unix", "path", "secret"]) {
    const message = new RegExp(`option ${name}`);
    assert.throws(() => start(never, { [name]: "given" }), { name: "TypeError", message });
    assert.throws(() => createServer({ [name]: "given" }), { name: "TypeError", message });
  }
  assert.throws(() => start(never, { hostName: address }), /Did you mean "hostname"/);
  assert.equal(createServer({ logger: true }).listening, false);
});

test("allow chooses the clients, and a server says whether it is open", async () => {
  const allow = ({ hostname }) => hostname === address6;
  const server = start(() => new Response("in"), { allow });
  await using other = createServer({ allow }, (_, response) => response.end("in")).listen(0);
  for (const port of [server.addr.port, other.address().port]) {
    await assert.rejects(fetch(`http://${address}:${port}`), causedBy("EACCES"));
    assert.equal(await textOf(`http://[${address6}]:${port}`), "in");
  }
  assert.equal(server.isOpen, true);
  server[Symbol.dispose]();
  assert.equal(server.isOpen, false);
});

test("a body past maxRequestBodySize gets 413, and its handler never has it", async () => {
  const read = [];
  const handler = async (request) => new Response(`${read.push(await request.text())}`);
  await using usual = start(handler);
  await using server = start(handler, { maxRequestBodySize: 5 });
  const head = "POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n";
  const chunked = `${head}Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n`;
  assert.match(await raw(usual, `${head}Content-Length: ${2 ** 27 + 1}\r\n\r\n`), /^HTTP\/1.1 413/);
  assert.match(await raw(server, `${head}Content-Length: 6\r\n\r\nabcdef`), /^HTTP\/1.1 413/);
  assert.match(await raw(server, `${chunked}3\r\ndef\r\n0\r\n\r\n`), /^HTTP\/1.1 413/);
  assert.match(await raw(server, `${chunked}2\r\nde\r\n0\r\n\r\n`), /^HTTP\/1.1 200/);
  assert.deepEqual(read, ["abcde"]);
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
  assert.deepEqual(await (await via(307, `${other.url}/\xc3\xa9`)).json(), ["POST", "body", null, "/%c3%a9"]);
  assert.equal(await (await via(302, "end", { redirect: "manual" })).text(), "moved");
  await assert.rejects(via(302, "end", { redirect: "error" }), /redirect is "error"/);
  await assert.rejects(via(302, "file:///a"), /only http:/);
  await assert.rejects(fetch(server.url), /more than 20 redirects/);
  const body = ReadableStream.from([encode("a"), encode("b")]);
  await assert.rejects(via(307, "end", { body }), /cannot be sent twice/);
});

test("compressed responses are decoded", async () => {
  const bytes = pattern(500_000),
    bodies = { gzip: gzipSync(bytes), br: brotliCompressSync(bytes), deflate: "bad" };
  await using server = start(({ url }) => {
    const name = url.split("/")[3];
    return new Response(bodies[name], { headers: { "content-encoding": name } });
  });
  for (const name of ["gzip", "br"]) {
    assertSameBytes(await (await fetch(`${server.url}/${name}`)).bytes(), bytes);
  }
  await assert.rejects(textOf(`${server.url}/deflate`), TypeError);
});

test("a pooled connection that the server has closed is not the caller's problem", async () => {
  let served = 0;
  await using server = createServer((request, response) => (served++, request.pipe(response)));
  const url = `http://${address}:${await listening(server)}`;
  for (let round = 0; round < 30; round++) {
    const method = ["GET", "POST", "PUT"][round % 3], sent = method === "GET" ? undefined : `round ${round}`;
    const body = method === "PUT" ? ReadableStream.from([encode(sent), encode("")]) : sent;
    assert.equal(await textOf(url, { method, body }), sent ?? "");
    await sleep(round % 2 * 20);
    server.closeAllConnections();
  }
  assert.equal(served, 30);
});

test("a request that the server may have acted on is repeated only if that is harmless", async () => {
  const seen = [];
  await using server = net.createServer((socket) => {
    socket.on("error", () => {}).once("data", () => {
      socket.write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
      socket.once("data", (head) => seen.push(`${head}`.split(" ")[0]) && socket.destroy());
    });
  });
  const url = `http://${address}:${await listening(server)}`, agent = new Agent({ keepAlive: true });
  for (let i = 0; i < 2; i++) {
    assert.equal(await textOf(url, { agent }), "ok");
    await sleep(0);
  }
  await assert.rejects(fetch(url, { agent, method: "POST", body: "once" }), causedBy("ECONNRESET"));
  assert.deepEqual(seen, ["GET", "POST"]);
});

test("a broken response is a TypeError", async () => {
  const answers = [
    "",
    "nonsense\r\n\r\n",
    "HTTP/1.1 999 A\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart",
  ];
  answers.push("HTTP/1.1 101 A\r\nConnection: upgrade\r\nUpgrade: a\r\n\r\n");
  await using server = net.createServer((socket) =>
    socket.on("error", () => {}).resume().end(answers.shift())
  );
  const url = `http://${address}:${await listening(server)}`;
  while (answers.length > 0) {
    await assert.rejects(textOf(url), { name: "TypeError", message: /^fetch failed/ });
  }
});

test("an idle pool keeps no process alive", async () => {
  await using server = createServer({ keepAliveTimeout: 60_000 }, (_, response) => response.end("ok"));
  const child = runScript("tests/support/net_child.ts", ["fetch", `${await listening(server)}`]);
  // The pool's own time-out would end the connection in order.
  const [socket] = await once(server, "connection"),
    [hadError] = await new Promise((resolve) => socket.on("close", (...args) => resolve(args)));
  assert.deepEqual([(await child).stdout, hadError], ["ok\n", true]);
});
