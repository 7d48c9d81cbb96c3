// What has no counterpart on TCP to be compared with, and a stock peer.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import net from "../../adapters/net/mod.ts";
import { cutLink } from "../support/cards.ts";
import { address, address6, deviceName, notInGuests, onSimulatedCard } from "../support/environment.ts";
import { runScript, until } from "../support/process.ts";
import { assertSameBytes, curl, listening, pattern, readAll, socketPair } from "../support/sockets.ts";

const LIMIT = { timeout: 60_000 }, NATIVE = { ...LIMIT, ...notInGuests };
const notSimulated = !onSimulatedCard && "only the simulated card can cut a link";
const SMALL = { receiveBufferSize: 16384, sendBufferSize: 16384 };

test("an echo server serves IPv4 and IPv6, and then frees its port", LIMIT, async () => {
  const server = net.createServer((socket) => socket.pipe(socket)).listen(0), { port } = server.address();
  for (const host of [address, address6]) {
    const bytes = pattern(900_000);
    assertSameBytes(await buffer(net.connect({ port, host, device: deviceName }).end(bytes)), bytes);
  }
  await once(server.close(), "close");
  assert.equal((await once(net.connect(port, address), "error"))[0].code, "ECONNREFUSED");
});

test("curl talks to a server", LIMIT, async () => {
  await using server = net.createServer((socket) =>
    socket.once("data", (head) => socket.end(`HTTP/1.0 200 OK\r\n\r\n${`${head}`.split("\r")[0]}`))
  );
  assert.equal(await curl([`http://${address}:${await listening(server)}/a`]), "GET /a HTTP/1.1");
});

test("what RDMA cannot do is an error that says so", NATIVE, async () => {
  assert.throws(() => net.connect("/run/a.sock"), /RDMA has no Unix sockets/);
  assert.throws(() => net.createServer().listen({ path: "/run/a.sock" }), /RDMA has no Unix sockets/);
  assert.throws(() => new net.Socket({ fd: 0 }), /has no descriptor/);
  assert.throws(() => net.connect({ host: address, port: 1, localPort: 2 }), /picks the local port/);
  assert.match((await once(net.createServer().listen(0, "localhost"), "error"))[0].message, /loopback/);
  const [error] = await once(net.connect({ host: address, port: 1, receiveBufferSize: 1 }), "error");
  assert.match(error.message, /receiveBufferSize must be/);
});

test("an option that would protect is refused, and another passes", NATIVE, async () => {
  for (const options of [{ tls: {} }, { cert: "c" }, { key: "k" }, { unix: "/run/a" }, { secret: "s" }]) {
    const refusal = { name: "TypeError", message: new RegExp(`option ${Object.keys(options)}:`) };
    assert.throws(() => net.createServer(options), refusal);
    assert.throws(() => net.createServer().listen({ port: 0, ...options }), refusal);
    assert.throws(() => net.connect({ host: address, port: 1, ...options }), refusal);
  }
  await using server = net.createServer({ logger: true }).listen({
    hostname: address,
    listenTextResolver() {},
  });
  assert.equal(server.address().address, address);
});

test("allow keeps a client out, whether the server or listen has it", NATIVE, async () => {
  const only = { allow: ({ family }) => family === "ipv6" };
  for (const [own, given] of [[only, {}], [{}, only]]) {
    await using server = net.createServer(own, (socket) => socket.end("in")).listen(given);
    const { port } = server.address();
    await assert.rejects(text(net.connect(port, address)), { code: "EACCES" });
    assert.equal(await text(net.connect(port, address6)), "in");
  }
});

test("a chunk's buffer holds nothing but the chunk", NATIVE, async () => {
  using pair = await socketPair();
  const stream = pair.client.toNodeStream().on("error", () => {});
  for (const length of [1, 4095, 4096]) {
    pair.server.write(pattern(length));
    const [chunk] = await once(stream, "data");
    assertSameBytes(new Uint8Array(chunk.buffer), pattern(length));
  }
});

test("destroy gives up a write that waits, and delivers those that were done", NATIVE, async () => {
  await using server = net.createServer({ ...SMALL, pauseOnConnect: true });
  const client = net.connect({ ...SMALL, host: address, port: await listening(server) });
  const [[accepted]] = await Promise.all([once(server, "connection"), once(client, "connect")]);
  client.write(pattern(16000));
  const written = new Promise((resolve) => client.write(pattern(1 << 22, 16000), resolve));
  client.destroy();
  assert.equal((await written).code, "ECANCELED");
  const bytes = await buffer(accepted);
  assert.ok(bytes.length >= 16000 && bytes.length < 1 << 20);
  assertSameBytes(bytes, pattern(bytes.length));
});

/** A client to which 1,000 bytes have come, and then a reset. */
async function afterReset() {
  await using server = net.createServer();
  const client = net.connect(await listening(server), address);
  const [accepted] = await once(server, "connection");
  accepted.write(pattern(1000));
  await until(() => client.readableLength === 1000, "the bytes");
  accepted.resetAndDestroy();
  await until(() => !client.attached?.isOpen, "the reset");
  await sleep(5);
  return client;
}

test("what came before a reset is read before the error, even after a write", LIMIT, async () => {
  const client = await afterReset();
  await new Promise((resolve) => client.write("thanks", resolve));
  const chunks = [];
  await assert.rejects(async () => {
    for await (const chunk of client) chunks.push(chunk);
  }, { code: "ECONNRESET", message: /^read ECONNRESET: The peer went away/ });
  assertSameBytes(Buffer.concat(chunks), pattern(1000));
});

test(
  "a reset reaches a reader that wants more than came, and a writer that never reads",
  NATIVE,
  async () => {
    const uses = [
      (client) => client.on("readable", () => client.read(1001)),
      (client) => client.unshift(client.read()),
      (client) => client.write("one", () => client.write("two")),
      (client) => client.end("last"),
    ];
    for (const use of uses) {
      const client = await afterReset();
      use(client);
      assert.equal((await once(client, "error"))[0].code, "ECONNRESET");
    }
  },
);

test("a transferred chunk fails the socket at both ends", NATIVE, async () => {
  await using server = net.createServer();
  const client = net.connect(await listening(server), address);
  const chunk = new Uint8Array(1000);
  client.end(chunk);
  chunk.buffer.transfer();
  server.on("connection", (socket) => socket.on("error", () => {}).on("end", assert.fail).resume());
  assert.match((await once(client, "error"))[0].message, /transferred/);
});

test(
  "a process that exits delivers what it has written, and ends cleanly only if it closed",
  NATIVE,
  async () => {
    await using server = net.createServer();
    const port = `${await listening(server)}`;
    for (const [name, expected] of [["exit", "ECONNRESET"], ["close", "end"]]) {
      const child = runScript("tests/support/net_child.ts", [name, port]);
      const [socket] = await once(server, "connection");
      const chunks = [];
      socket.on("data", (chunk) => chunks.push(chunk));
      assert.equal(await once(socket, "end").then(() => "end", ({ code }) => code), expected);
      assertSameBytes(Buffer.concat(chunks), pattern(200_000));
      assert.equal((await child).code, 0);
    }
  },
);

test("a destroyed socket goes on delivering to a reader that pauses for minutes", NATIVE, async () => {
  const { setTimeout } = globalThis;
  await using server = net.createServer({ ...SMALL, pauseOnConnect: true });
  const client = net.connect({ host: address, port: await listening(server) });
  const [[accepted]] = await Promise.all([once(server, "connection"), once(client, "connect")]);
  client.write(pattern(100_000));
  // Only the first wait is cut short.
  globalThis.setTimeout = (step) => setTimeout(step);
  client.destroy();
  globalThis.setTimeout = setTimeout;
  await sleep(50);
  assertSameBytes(await buffer(accepted), pattern(100_000));
});

test("a time-out is silent while a long write or read moves, and comes once it stalls", NATIVE, async () => {
  using pair = await socketPair(SMALL);
  const stream = pair.client.toNodeStream().on("error", () => {}), part = new Uint8Array(8192);
  let last = performance.now();
  // Measured from the peer's last step, so that a busy machine cannot fail it.
  const silence = once(stream.resume().setTimeout(200), "timeout").then(() => performance.now() - last);
  stream.write(new Uint8Array(1 << 22));
  for (const step of [() => pair.server.read(part), () => pair.server.write(part.subarray(0, 1))]) {
    for (let i = 0; i < 20; i++) {
      await sleep(20);
      await step();
      last = performance.now();
    }
  }
  const milliseconds = await silence;
  assert.ok(milliseconds > 120, `it came ${milliseconds} ms after the peer's last step`);
});

test("toNodeStream is half-open only if it is told so", NATIVE, async () => {
  for (const options of [undefined, { allowHalfOpen: true }]) {
    using pair = await socketPair();
    const stream = pair.client.toNodeStream(options).resume();
    await Promise.all([pair.server.closeWrite(), once(stream, "end")]);
    await sleep(10);
    if (stream.writable) stream.end("open");
    assert.equal(new TextDecoder().decode(await readAll(pair.server)), options ? "open" : "");
  }
});

test("only a referenced socket keeps its process alive", NATIVE, async () => {
  await using server = net.createServer((socket) => socket.on("error", () => {}));
  const port = `${await listening(server)}`,
    child = (name) => runScript("tests/support/net_child.ts", [name, port]);
  // The child can be gone before the server hears of it.
  const [{ stdout }] = await Promise.all([child("unref"), once(server, "connection")]);
  assert.equal(stdout, "connected\n");
  server.once("connection", (socket) => setTimeout(() => socket.end("late"), 300));
  assert.equal((await child("ref")).stdout, "late\n");
});

test("a listener that throws is an uncaught error, and the socket goes on", NATIVE, async () => {
  await using server = net.createServer((socket) =>
    socket.once("data", () => socket.end("two")).write("one")
  );
  const { stdout } = await runScript("tests/support/net_child.ts", ["throws", `${await listening(server)}`]);
  assert.equal(stdout, "one\ntwo\n");
});

test("a burst of clients is served", NATIVE, async () => {
  await using server = net.createServer(SMALL, (socket) => socket.pipe(socket));
  const port = await listening(server), names = Array.from({ length: 200 }, (_, i) => `client ${i}`);
  const echo = (name) => text(net.connect({ ...SMALL, host: address, port }).end(name));
  assert.deepEqual(await Promise.all(names.map(echo)), names);
});

for (const end of ["server", "client"]) {
  const options = { ...NATIVE, skip: notSimulated };
  test(
    `a ${end} finds a silent peer ${end === "server" ? "by default" : "with setKeepAlive"}`,
    options,
    async () => {
      const { setInterval } = globalThis;
      using _ = { [Symbol.dispose]: () => globalThis.setInterval = setInterval };
      globalThis.setInterval = (tick, milliseconds) => setInterval(tick, milliseconds / 100);
      await using server = net.createServer({ ackTimeout: 12 });
      const client = net.connect({ port: await listening(server), host: address, ackTimeout: 12 });
      const [[accepted]] = await Promise.all([once(server, "connection"), once(client, "connect")]);
      const [near, far] = end === "server" ? [accepted, client] : [client.setKeepAlive(true), accepted];
      far.setKeepAlive(false).on("error", () => {});
      await sleep(50);
      using _cut = cutLink(deviceName);
      const [error] = await once(near, "error");
      far.resetAndDestroy();
      assert.deepEqual([error.code, error.syscall, error.cause.code], ["ETIMEDOUT", "read", "RETRY_EXC_ERR"]);
    },
  );
}
