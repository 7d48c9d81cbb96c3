// Programs that others wrote for node:net, on ours.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import http2 from "node:http2";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import tls from "node:tls";
import { AbstractConnector, Redis } from "ioredis";
import pg from "pg";
import { Agent, createServer } from "../../adapters/http/mod.ts";
import net from "../../adapters/net/mod.ts";
// Bun would put its own in the place of the name "ws".
import { WebSocket, WebSocketServer } from "../../node_modules/ws/wrapper.mjs";
import { startPostgres, startRedis } from "../support/databases.ts";
import { address as host } from "../support/environment.ts";
import { output, startScript } from "../support/process.ts";
import { assertSameBytes, listening, pattern, portOf } from "../support/sockets.ts";

const LIMIT = { timeout: 60_000 }, LARGE = Buffer.from(pattern(3_000_000));

const startRelay = ({ port }, clients = host) =>
  startScript("examples/relay.ts", ["0", `${port}`, clients], {
    permissions: ["--allow-ffi", "--allow-net"],
  });

test("pg queries PostgreSQL, and its pool outlives a restart", LIMIT, async () => {
  await using postgres = await startPostgres("secret");
  await using relay = startRelay(postgres);
  const settings = { host, port: await portOf(relay), user: "test", database: "postgres", keepAlive: true };
  const stream = () => new net.Socket();
  await assert.rejects(new pg.Client({ ...settings, password: "wrong", stream }).connect(), {
    code: "28P01",
  });

  const pool = new pg.Pool({ ...settings, password: "secret", stream, max: 3 }).on("error", () => {});
  await pool.query("create table kept (bytes bytea)");
  await pool.query("insert into kept values ($1)", [LARGE]);
  const numbers = Array.from({ length: 50 }, (_, i) => i);
  const squares = await Promise.all(numbers.map((n) => pool.query("select $1::int * $1::int as n", [n])));
  assert.deepEqual(squares.map(({ rows }) => rows[0].n), numbers.map((n) => n * n));

  const busy = await pool.connect();
  const cut = assert.rejects(busy.on("error", () => {}).query("select pg_sleep(50)"));
  await postgres.stop();
  await cut;
  busy.release(true);
  await assert.rejects(pool.query("select 1"));
  await postgres.start();
  assertSameBytes((await pool.query("select bytes from kept")).rows[0].bytes, LARGE);
  await pool.end();
});

test("ioredis pipelines, subscribes, and reconnects after a restart of Redis", LIMIT, async () => {
  await using server = await startRedis();
  await using relay = startRelay(server);
  const port = await portOf(relay);
  class Connector extends AbstractConnector {
    constructor() {
      super(2000);
    }
    connect() {
      return Promise.resolve(this.stream = net.connect(port, host));
    }
  }
  const [redis, subscriber] = [0, 1].map(() =>
    new Redis({ Connector, retryStrategy: () => 50, maxRetriesPerRequest: null }).on("error", () => {})
  );
  using _ = { [Symbol.dispose]: () => [redis, subscriber].forEach((client) => client.disconnect()) };
  await redis.set("large", LARGE);
  const counts = await redis.pipeline(Array.from({ length: 2000 }, () => ["incr", "count"])).exec();
  assert.deepEqual(counts, Array.from({ length: 2000 }, (_, i) => [null, i + 1]));
  await subscriber.subscribe("news");

  const closed = [redis, subscriber].map((client) => new Promise((resolve) => client.once("close", resolve)));
  await server.stop();
  await Promise.all(closed);
  const waiting = redis.incr("count");
  await server.start();
  assert.equal(await waiting, 2001);
  assertSameBytes(await redis.getBuffer("large"), LARGE);
  await subscriber.ping();
  const [message] = await Promise.all([once(subscriber, "message"), redis.publish("news", "back")]);
  assert.deepEqual(message, ["news", "back"]);
});

test("the relay admits only the addresses that it was given", LIMIT, async () => {
  await using relay = startRelay({ port: 1 }, "198.51.100.0/24, 192.0.2.77");
  assert.equal((await once(net.connect(await portOf(relay), host), "error"))[0].code, "EACCES");
});

test("ws echoes messages and closes in order", LIMIT, async () => {
  await using server = createServer();
  new WebSocketServer({ server }).on("connection", (peer) => peer.on("message", (data) => peer.send(data)));
  const client = new WebSocket(`ws://${host}:${await listening(server)}/`, { agent: new Agent() });
  await once(client, "open");
  for (const bytes of [pattern(0), pattern(5), LARGE]) {
    client.send(bytes);
    assertSameBytes((await once(client, "message"))[0], bytes);
  }
  client.close(4000, "done");
  assert.equal(`${await once(client, "close")}`, "4000,done");
});

test("node:tls runs over it in both roles, and checks the certificate", LIMIT, async () => {
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=rdma.test";
  const both = await output("openssl", [...request.split(" "), "-addext", "subjectAltName=DNS:rdma.test"]);
  const [key, cert] = both.split(/(?=-----BEGIN CERT)/);
  const secure = tls.createServer({ key, cert }, (socket) => socket.on("error", () => {}).pipe(socket));
  await using server = net.createServer((socket) => secure.emit("connection", socket));
  const port = await listening(server);
  const open = (servername) => tls.connect({ socket: net.connect(port, host), servername, ca: cert });

  const client = open("rdma.test"), chunks = [];
  let length = 0;
  await once(client, "secureConnect");
  client.on(
    "data",
    (chunk) => chunks.push(chunk) && (length += chunk.length) === LARGE.length && client.end(),
  );
  client.write(LARGE);
  await once(client, "close");
  assertSameBytes(Buffer.concat(chunks), LARGE);
  assert.equal((await once(open("other.test"), "error"))[0].code, "ERR_TLS_CERT_ALTNAME_INVALID");
});

test("node:http2 runs streams side by side over it", LIMIT, async () => {
  const h2 = http2.createServer((request, response) => request.pipe(response));
  await using server = net.createServer((socket) => h2.emit("connection", socket));
  const port = await listening(server);
  const session = http2.connect(`http://${host}:${port}`, {
    createConnection: () => net.connect(port, host),
  });
  await Promise.all([10, 100_000, 1_000_000].map(async (length) => {
    const bytes = pattern(length, length);
    assertSameBytes(await buffer(session.request({ ":method": "POST" }).end(bytes)), bytes);
  }));
  await new Promise((resolve) => session.close(resolve));
});
