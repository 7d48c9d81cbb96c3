// serve and fetch against peers that write HTTP by hand: what they refuse, their limits, and their connections.
import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, createServer, fetch } from "../../adapters/http/mod.ts";
import net from "../../adapters/net/mod.ts";
import { connectSocket } from "../../protocols/mod.ts";
import { cardWith } from "../support/cards.ts";
import { address, address6 } from "../support/environment.ts";
import { causedBy, encode, logged, never, raw, start, test, textOf } from "../support/http.ts";
import { runScript, until } from "../support/process.ts";
import { assertSameBytes, listening, pattern, readAll } from "../support/sockets.ts";
import { notOnTcp, onTcp } from "../support/transport.ts";

const GET = "GET / HTTP/1.1\r\nHost: a\r\n";
const POST = "POST / HTTP/1.1\r\nHost: a\r\n";
const CHUNKED = `${POST}Transfer-Encoding: chunked\r\n\r\n`;
const statusesIn = (answers) => [...answers.matchAll(/HTTP\/1.1 (\d+)/g)].map(([, status]) => Number(status));

test("what a proxy might frame in another way gets 400, and nothing behind it is served", async () => {
  const served = [];
  await using server = start(async (request) => new Response(`${served.push(await request.text())}`));
  const requests = [
    `${POST}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n`,
    `${POST}Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n`,
    `${POST}Content-Length: 1\r\nContent-Length: 2\r\n\r\nab`,
    `${POST}Content-Length: +1\r\n\r\na`,
    `${POST}Content-Length : 1\r\n\r\na`,
    `${POST}Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n`,
    `${POST}Transfer-Encoding: identity\r\n\r\n`,
    `${POST}Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n`,
    `${CHUNKED.replace("1.1", "1.0")}0\r\n\r\n`,
    `${CHUNKED}x\r\na\r\n0\r\n\r\n`,
    `${CHUNKED}1\r\nab\r\n0\r\n\r\n`,
    `${CHUNKED}1\na\r\n0\r\n\r\n`,
    `${CHUNKED}${"f".repeat(17)}\r\n`,
    `${GET}A: b\nC: d\r\n\r\n`,
    `${GET}A: b\rC: d\r\n\r\n`,
    `${GET}A: b\r\n c\r\n\r\n`,
    `${GET}A: \0\r\n\r\n`,
    `${GET}Host: b\r\n\r\n`,
    "GET / HTTP/1.1\r\n\r\n",
    "GET /\r\n\r\n",
    `${GET.replace("1.1", "2.0")}\r\n`,
    `${GET.replace("GET", "TRACE")}\r\n`,
    "CONNECT a:80 HTTP/1.1\r\nHost: a\r\n\r\n",
    "GET file://a/b HTTP/1.1\r\nHost: a\r\n\r\n",
  ];
  for (const request of requests) {
    assert.deepEqual(statusesIn(await raw(server, `${request}${GET}\r\n`)), [400], JSON.stringify(request));
  }
  assert.deepEqual(served, []);
});

test("a bad chunk that comes late fails the handler's body", async () => {
  const arrived = Promise.withResolvers();
  await using server = start((request) => (arrived.resolve(request), never()));
  const socket = net.connect(server.addr.port, address);
  socket.write(`${CHUNKED}1\r\na\r\n`);
  const { body, signal } = await arrived.promise;
  socket.write("x\r\n");
  assert.deepEqual([statusesIn(await text(socket)), signal.aborted], [[400], true]);
  const reader = body.getReader();
  assert.deepEqual((await reader.read()).value, encode("a"));
  await assert.rejects(reader.read(), /HTTP is not valid/);
});

test("requests sent ahead are answered in order, also after the client's end", async () => {
  await using server = start(async (request) => {
    if (request.url.endsWith("slow")) await sleep(20);
    return new Response(`<${request.method} ${request.headers.get("x-a")} ${await request.text()}>`);
  });
  const requests = [
    "GET /slow HTTP/1.1\r\nHost: a\r\nX-A: 1\r\n\r\n",
    `${CHUNKED}2;a=b\r\nab\r\n0\r\nX-A: trailer\r\n\r\n`,
    `${GET}Connection: upgrade\r\nUpgrade: h2c\r\n\r\n`,
    `${GET}Content-Length: 3\r\n\r\nGET`,
    "GET / HTTP/1.0\r\nConnection: keep-alive\r\nX-A: 2\r\n\r\n",
    `${GET}X-A: 3\r\n\r\n`,
  ];
  const answers = await text(net.connect(server.addr.port, address).end(requests.join("")));
  assert.equal(
    answers.match(/<.*?>/g).join(""),
    "<GET 1 ><POST null ab><GET null ><GET null ><GET 2 ><GET 3 >",
  );
});

test("a client that expects 100 gets it, and one of HTTP/1.0 gets no chunks", async () => {
  await using server = start(({ body }) => new Response(body));
  const socket = net.connect(server.addr.port, address);
  socket.write(`${POST}Expect: 100-continue\r\nContent-Length: 2\r\nConnection: close\r\n\r\n`);
  await once(socket, "readable");
  socket.write("ab");
  assert.deepEqual(statusesIn(await text(socket)), [100, 200]);
  const body = "x".repeat(900_000);
  const answer = await raw(server, `POST / HTTP/1.0\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
  assert.ok(answer.endsWith(`connection: close\r\n\r\n${body}`));
});

test("a response that HTTP cannot carry is a 500 that says why", async () => {
  using log = logged();
  const answers = [
    () => new Response(null, { status: 101 }),
    () => new Response("", { statusText: "OK\r\nSet-Cookie: a" }),
    () => new Response("", { headers: { a: "\x01" } }),
  ];
  await using server = start(() => answers.shift()());
  while (answers.length > 0) {
    assert.match(await raw(server, `${GET}Connection: close\r\n\r\n`), /^HTTP\/1.1 500(?![^]*Cookie)/);
  }
  assert.match(log.lines[0], /status 101.*createServer.*ws/);
});

test("a head has a limit at either end", async () => {
  const long = (size) => ({ headers: { "x-long": "a".repeat(size) } });
  await using server = start(({ url }) => new Response("ok", long(Number(url.split("/")[3]))));
  assert.equal(await textOf(`${server.url}/250000`, long(16_000)), "ok");
  assert.equal((await fetch(server.url, long(16_400))).status, 431);
  assert.deepEqual(statusesIn(await raw(server, `${GET}${"a: b\r\n".repeat(2000)}\r\n`)), [431]);
  await assert.rejects(fetch(`${server.url}/270000`), causedBy("HPE_HEADER_OVERFLOW"));
});

test("each wait for a client has a limit, and a handler has none", async () => {
  const waits = {
    headersTimeout: [GET, [408]],
    requestTimeout: [`${POST}Content-Length: 9\r\n\r\npart`, [408]],
    keepAliveTimeout: [`${GET}\r\n`, [200]],
  };
  const handler = async (request) => new Response(await sleep(100, await request.text()));
  for (const [limit, [sent, statuses]] of Object.entries(waits)) {
    await using server = start(handler, { [limit]: 40 });
    assert.deepEqual(statusesIn(await raw(server, sent)), statuses);
  }
});

test("a reader that pauses loses nothing, until sendTimeout", async () => {
  // The response's end waits in the server's send buffer.
  const bytes = pattern(20_000);
  async function pausingReader({ addr }) {
    const socket = await connectSocket({ hostname: address, port: addr.port, receiveBufferSize: 4096 });
    await socket.write(encode(`${GET}\r\n`));
    return socket;
  }
  const options = { keepAliveTimeout: 20, closeTimeout: 20, sendBufferSize: 65536 };
  await using patient = start(() => new Response(bytes), options);
  using paused = await pausingReader(patient);
  await sleep(400);
  assertSameBytes((await readAll(paused)).subarray(-bytes.length), bytes);

  await using server = start(() => new Response(bytes), { ...options, sendTimeout: 40 });
  using stalled = await pausingReader(server);
  await until(() => !stalled.isOpen, "the reset");
  await assert.rejects(readAll(stalled), { code: "ECONNRESET" });
}, notOnTcp("it counts on the size of the buffers"));

test("a request that no Request can stand for gets 400", async () => {
  await using server = start(({ url }) => new Response(url));
  for (const host of ["a/admin?", "a b", "user@a", "[", "a:99999"]) {
    assert.match(await raw(server, `GET / HTTP/1.1\r\nHost: ${host}\r\n\r\n`), /^HTTP\/1.1 400/);
  }
  assert.ok((await raw(server, "GET /old HTTP/1.0\r\n\r\n")).endsWith(`${server.url}/old`));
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
    await assert.rejects(fetch(`http://${address}:${port}`), causedBy(onTcp ? "ECONNRESET" : "EACCES"));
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

test("a response without a length ends with its connection, but not with a reset", async () => {
  await using server = net.createServer();
  const url = `http://${address}:${await listening(server)}`;
  for (const ending of ["end", "resetAndDestroy"]) {
    const pending = fetch(url);
    const [socket] = await once(server, "connection");
    socket.resume().write("HTTP/1.1 103 Early\r\nLink: a\r\n\r\nHTTP/1.1 200 OK\r\n\r\narrived");
    const reader = (await pending).body.getReader();
    await once(socket[ending](), "close");
    // The end has come before the reader asks.
    await sleep(20);
    assert.deepEqual((await reader.read()).value, encode("arrived"));
    if (ending === "end") assert.ok((await reader.read()).done);
    else await assert.rejects(reader.read(), causedBy("ECONNRESET"));
  }
});

test("what a server sends unasked never answers the next request", async () => {
  const answer = (body) => `HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n${body}`;
  await using server = net.createServer((socket) =>
    socket.on("error", () => {}).once("data", () => socket.write(answer("right") + answer("wrong")))
  );
  const url = `http://${address}:${await listening(server)}`;
  assert.deepEqual([await textOf(url), await textOf(url)], ["right", "right"]);
});

test("a burst shares connections, and requests that block each other get more", async () => {
  const ports = new Set();
  const all = Promise.withResolvers();
  let waiting = 0;
  const small = { receiveBufferSize: 8192, sendBufferSize: 8192 };
  await using server = start(async ({ url }, { remoteAddr }) => {
    ports.add(remoteAddr.port);
    if (url.endsWith("wait")) await (++waiting === 80 ? all.resolve() : all.promise);
    return new Response(url);
  }, { ...small, keepAliveTimeout: 0 });
  const agent = new Agent({ keepAlive: true, ...small });
  async function burst(count, path) {
    const urls = Array.from({ length: count }, (_, i) => `${server.url}/${i}/${path}`);
    assert.deepEqual(await Promise.all(urls.map((url) => textOf(url, { agent }))), urls);
  }
  await burst(80, "wait");
  await burst(80, "now");
  assert.equal(ports.size, 80);
  await burst(1000, "now");
  assert.ok(ports.size < 500, `${ports.size} connections`);
  agent.destroy();
});

test("an agent's limits hold for fetch, and a request that waits obeys its signal", async () => {
  const ports = [];
  const handler = (
    { url },
    { remoteAddr },
  ) => (ports.push(remoteAddr.port), url.endsWith("never") ? never() : new Response());
  await using server = start(handler, { keepAliveTimeout: 0 });
  await using other = start(handler, { keepAliveTimeout: 0 });
  const agent = new Agent({ keepAlive: true, maxTotalSockets: 1 });
  await Promise.all([server, server, server].map(({ url }) => fetch(url, { agent })));
  assert.equal(new Set(ports).size, 1);
  const cut = assert.rejects(fetch(`${other.url}/never`, { agent }), causedBy("ECONNRESET"));
  await until(() => ports.length === 4, "the request");
  await assert.rejects(fetch(other.url, { agent, signal: AbortSignal.timeout(20) }), {
    name: "TimeoutError",
  });
  agent.destroy();
  await cut;
  assert.equal(ports.length, 4);
});

test("a burst waits for connections when locked memory runs out", async () => {
  using card = await cardWith({ lockedMemory: 4 << 20 });
  const { stdout, stderr } = await card.run("tests/support/http_child.ts");
  assert.equal(
    stdout,
    "client is short: 200 answers\nserver is short: 200 answers\nno room at all: ENOMEM\n",
    stderr,
  );
}, notOnTcp("it locks no memory"));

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
}, notOnTcp("there is no round trip to check a connection with"));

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
}, notOnTcp("an exit cannot be told from a close"));
