// createServer and Agent, as programs written for node:http use them.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import http from "node:http";
import { basename } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, createServer, fetch, serve } from "../../adapters/http/mod.ts";
import net from "../../adapters/net/mod.ts";
import { address as host, notInGuests } from "../support/environment.ts";
import { assertSameBytes, curl, listening, pattern } from "../support/sockets.ts";

const LIMIT = { timeout: 60_000 }, NATIVE = { ...LIMIT, ...notInGuests };

const get = async (options) => text((await once(http.get({ host, ...options }), "response"))[0]);

test("one connection serves several large requests, and then curl's", NATIVE, async () => {
  await using server = createServer((request, response) => request.pipe(response));
  const port = await listening(server), agent = new Agent({ keepAlive: true });
  let connections = 0;
  server.on("connection", () => connections++);
  assert.ok(server instanceof http.Server && server.listening);
  for (const bytes of [pattern(900_000), pattern(10, 3)]) {
    const [response] = await once(http.request({ agent, host, port, method: "POST" }).end(bytes), "response");
    assertSameBytes(await buffer(response), bytes);
    await sleep(0);
  }
  assert.equal(connections, 1);
  agent.destroy();
  const url = `http://${host}:${port}/`;
  assert.equal(await curl(["-w", "%{num_connects}", "-d", "body", url, url]), "body1body0");
});

test("fetch posts to serve on one connection, and on another once the server is new", LIMIT, async () => {
  const handler = async (request, { remoteAddr }) => Response.json([await request.text(), remoteAddr.port]);
  const first = serve({ port: 0 }, handler), { port } = first.addr, agent = new Agent({ keepAlive: true });
  const post = async (body) =>
    (await fetch(`http://${host}:${port}`, { agent, method: "POST", body })).json();
  const [one, from] = await post("one");
  const long = "x".repeat(150_000);
  assert.deepEqual([one, await post(long)], ["one", [long, from]]);
  assert.equal(
    JSON.parse(await curl(["-H", "Transfer-Encoding: chunked", "-d", "curl", `http://${host}:${port}`]))[0],
    "curl",
  );
  first.close();
  await using _ = serve({ port }, handler);
  assert.equal((await post("three"))[0], "three");
});

test("Express routes, parses and sends files", NATIVE, async () => {
  const { default: express } = await import("express"), app = express();
  app.post("/sum/:name", express.json(), ({ params, body, ip }, response) => {
    response.cookie("a", "1").cookie("b", "2").json({ [params.name]: body[0] + body[1], ip });
  });
  app.use(express.static(import.meta.dirname));
  await using server = createServer(app);
  const url = `http://${host}:${await listening(server)}`;
  const headers = { "content-type": "application/json" };
  const response = await fetch(`${url}/sum/total`, { method: "POST", headers, body: "[2, 3]" });
  assert.deepEqual(await response.json(), { total: 5, ip: host });
  assert.deepEqual(response.headers.getSetCookie(), ["a=1; Path=/", "b=2; Path=/"]);
  assert.match(await curl([`${url}/${basename(import.meta.filename)}`]), /^\/\/ createServer and Agent/);
  assert.match(await curl(["-I", `${url}/missing`]), /^HTTP\/1.1 404/);
});

test("maxSockets bounds the connections", NATIVE, async () => {
  await using server = createServer(({ url }, response) => setTimeout(() => response.end(url), 5));
  const port = await listening(server), agent = new Agent({ keepAlive: true, maxSockets: 4 });
  let connections = 0;
  server.on("connection", () => connections++);
  const paths = Array.from({ length: 30 }, (_, i) => `/${i}`);
  assert.deepEqual(await Promise.all(paths.map((path) => get({ agent, port, path }))), paths);
  assert.equal(connections, 4);
  agent.destroy();
});

for (
  const [limit, sent] of Object.entries({
    headersTimeout: "GET / HTTP/1.1\r\nHost: a\r\n",
    requestTimeout: "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\npart",
  })
) {
  test(`${limit} ends a request that stalls`, NATIVE, async () => {
    const options = { headersTimeout: 50, [limit]: 100, connectionsCheckingInterval: 20 };
    await using server = createServer(options, (request) => request.resume());
    const socket = net.connect(await listening(server), host);
    socket.write(sent);
    assert.match(await text(socket), /^HTTP\/1.1 408/);
  });
}

test("keepAliveTimeout closes an idle connection", NATIVE, async () => {
  const options = { keepAliveTimeout: 50, keepAliveTimeoutBuffer: 0 };
  await using server = createServer(options, (_, response) => response.end("done"));
  const socket = net.connect(await listening(server), host);
  socket.write("GET / HTTP/1.1\r\nHost: a\r\n\r\n");
  assert.match(await text(socket), /done$/);
});

test("close ends idle connections, waits for a busy one, and lets it listen again", NATIVE, async () => {
  const server = createServer(({ url }, response) => url === "/" && response.end("quick")), events = [];
  const port = await listening(server), agent = new Agent({ keepAlive: true });
  await get({ agent, port });
  const slow = get({ agent: new Agent(), port, path: "/slow" }), [, response] = await once(server, "request");
  const closed = new Promise((resolve) => server.on("close", () => events.push("close")).close(resolve));
  assert.deepEqual([server.listening, server.address()], [false, null]);
  await sleep(50);
  events.push("answer");
  response.end("slow");
  assert.deepEqual([await slow, await closed, events], ["slow", undefined, ["answer", "close"]]);

  const self = await new Promise((resolve) =>
    server.listen(port, host, function () {
      resolve(this);
    })
  );
  assert.ok(self === server);
  assert.equal((await once(createServer().listen(port, host), "error"))[0].code, "EADDRINUSE");
  const cut = assert.rejects(get({ agent, port, path: "/never" }), { code: "ECONNRESET" });
  await once(server, "request");
  server.closeAllConnections();
  await Promise.all([cut, once(server.close(), "close")]);
  await assert.rejects(get({ agent, port }), { code: "ECONNREFUSED" });
});

test("maxConnections and a signal apply to the HTTP server", NATIVE, async () => {
  const server = createServer((_, response) => response.end("ok")), controller = new AbortController();
  server.maxConnections = 1;
  const { port } = server.listen({ host, port: 0, signal: controller.signal }).address();
  assert.equal(await get({ agent: new Agent({ keepAlive: true }), port }), "ok");
  await Promise.all([once(server, "drop"), assert.rejects(get({ agent: new Agent(), port }))]);
  controller.abort();
  await once(server, "close");
});

test("a response that ends its connection arrives whole", NATIVE, async () => {
  const bytes = Buffer.from(pattern(5_000_000));
  await using server = createServer((_, response) => response.end(bytes));
  const [response] = await once(
    http.get({ agent: new Agent(), host, port: await listening(server) }),
    "response",
  );
  await sleep(50);
  assertSameBytes(await buffer(response), bytes);
});
