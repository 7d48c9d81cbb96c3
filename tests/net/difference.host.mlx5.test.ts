// Each scenario runs over TCP and over RDMA, and what its parts saw must be the same.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import tcp from "node:net";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inherits } from "node:util";
import rdma from "../../adapters/net/mod.ts";
import { address, runtime } from "../support/environment.ts";
import { assertSameBytes, pattern } from "../support/sockets.ts";
import { onTcp } from "../support/transport.ts";

const EVENTS = "lookup connect ready timeout end finish error close listening connection drop".split(" ");

/** Unlike `once`, it does not reject at an error. */
const event = (emitter, name) => new Promise((resolve) => emitter.once(name, resolve));

function codeOf(action) {
  try {
    action();
  } catch (error) {
    return `${error.name} ${error.code}`;
  }
}

async function play(net, host, scenario) {
  const logs = {}, closing = [], servers = [];
  const note = (name, ...values) => void (logs[name] ??= []).push(values.map(String).join(" "));
  function watch(name, emitter) {
    const emit = emitter.emit;
    emitter.emit = function (type, ...args) {
      if (type === "data") note(name, type, args[0]);
      else if (type === "error") note(name, type, args[0].code);
      else if (type === "close") note(name, type, args[0]);
      else if (EVENTS.includes(type)) note(name, type);
      return emit.call(this, type, ...args);
    };
    closing.push(event(emitter, "close"));
    return emitter.on("error", () => {});
  }
  async function listen(options = {}, onConnection = undefined) {
    const server = net.createServer(options, onConnection);
    servers.push(server);
    await once(server.listen(0, host), "listening");
    return { server, port: server.address().port };
  }
  async function pair(serverOptions = {}, clientOptions = {}) {
    const { server, port } = await listen(serverOptions, (socket) => watch("accepted", socket));
    const client = watch("client", net.connect({ host, port, ...clientOptions }));
    const [[accepted]] = await Promise.all([once(server, "connection"), once(client, "ready")]);
    return { client, accepted, server, port };
  }
  async function deadPort() {
    const { server, port } = await listen();
    await once(server.close(), "close");
    return port;
  }
  await scenario({ net, host, note, watch, listen, pair, deadPort });
  await Promise.all(closing);
  for (const server of servers) if (server.listening) server.close();
  return logs;
}

/** `node` is what Node.js gives, for the runtimes whose own node:net departs from it. */
function same(name, scenario, { departs = [], node = undefined, skip = false } = {}) {
  test(name, { timeout: 20_000, skip }, async () => {
    const expected = departs.includes(runtime) ? node : await play(tcp, "127.0.0.1", scenario);
    assert.ok(Object.keys(expected).length > 0);
    if (node !== undefined) assert.deepEqual(expected, node);
    assert.deepEqual(await play(rdma, address, scenario), expected);
  });
}

same("writes and an end before the connection", async ({ net, host, note, watch, listen }) => {
  const { port } = await listen({}, (socket) => socket.pipe(socket));
  const client = net.connect(port, host);
  const state = () =>
    note("state", client.connecting, client.pending, client.readyState, client.bytesWritten);
  state();
  client.write("one ", (error) => note("write", Boolean(error)));
  client.end("two");
  state();
  client.on("close", state);
  let text = "";
  await event(client.on("data", (chunk) => text += chunk), "close");
  note("read", text, client.bytesRead);
  await event(watch("empty", net.connect(`${port}`, host)).end(), "close");
});

same("an early write calls back after the connection", async ({ net, host, note, listen }) => {
  const { port } = await listen({}, (socket) => socket.resume());
  const client = net.connect(port, host, () => note("client", "connect"));
  client.write("early", () => client.end(note("client", "written")));
  await event(client, "close");
});

same("the module's names, and classes without new", async ({ net, host, note }) => {
  note("missing", Object.keys(tcp).filter((name) => !name.startsWith("_") && !(name in net)));
  note("plain", net.Socket() instanceof net.Stream, net.Server().constructor === net.Server);
  function Greeter() {
    net.Server.call(this, (socket) => socket.end("hello"));
  }
  function Client() {
    net.Socket.call(this, { allowHalfOpen: true });
  }
  inherits(Greeter, net.Server);
  inherits(Client, net.Socket);
  const server = new Greeter();
  await once(server.listen(0, host), "listening");
  const client = new Client().connect(server.address().port, host);
  note("inherited", await event(client, "data"), client.allowHalfOpen, client instanceof Client);
  await once(server.close(client.end()), "close");
});

same("onread fills one buffer, and pauses when told to", async ({ net, host, note, listen }) => {
  const bytes = pattern(100_000);
  const { port } = await listen({}, (socket) => socket.end(bytes));
  const parts = [];
  let paused = false;
  function callback(count, buffer) {
    if (paused) note("onread", "called while paused");
    if (parts.push(buffer.slice(0, count)) % 30 > 0) return true;
    paused = true;
    setTimeout(() => (paused = false, client.resume()), 5);
    return false;
  }
  const client = net.connect({ host, port, onread: { buffer: new Uint8Array(1000), callback } });
  await event(client, "close");
  assertSameBytes(Buffer.concat(parts), bytes);
  note("onread", client.bytesRead);
}, { departs: ["deno", "bun"], node: { onread: ["100000"] } });

same("the peer's end ends our direction too", async ({ pair }) => {
  const { client, accepted } = await pair();
  accepted.resume();
  client.end("bye");
});

same("allowHalfOpen lets the answer follow the end", async ({ pair, note }) => {
  const { client, accepted } = await pair({ allowHalfOpen: true });
  await event(client.end("question").resume() && accepted.resume(), "end");
  await sleep(20);
  note("state", accepted.readyState, client.readyState);
  accepted.end("answer");
});

same("a write after the peer's end", async ({ pair, note }) => {
  const { client, accepted } = await pair();
  accepted.end();
  await event(client, "close");
  await new Promise((resolve) => client.write("late", (error) => resolve(note("write", error.code))));
});

same("a write after our own end", async ({ pair }) => {
  const { client } = await pair();
  await event(client.end(), "finish");
  client.write("late");
});

same("destroy delivers what was written just before", async ({ net, host, listen, note }) => {
  const { port } = await listen({}, (socket) => {
    socket.write("one ");
    socket.write("two");
    socket.destroy();
  });
  note("read", await buffer(net.connect(port, host)));
}, {
  departs: ["deno"],
  node: { read: ["one two"] },
  skip: onTcp && runtime === "deno" && "Deno's TCP drops the second write",
});

same("destroy with an error is a plain end for the peer", async ({ pair }) => {
  const { client } = await pair();
  client.destroy(Object.assign(new Error("mine"), { code: "MINE" }));
});

same("resetAndDestroy", async ({ pair, note }) => {
  const { client, accepted } = await pair();
  accepted.on("error", ({ syscall, errno }) => note("error", syscall, errno));
  client.resetAndDestroy();
});

same("a refusal", async ({ net, host, note, watch, deadPort }) => {
  const port = await deadPort(), client = watch("client", net.connect(port, host));
  client.write("early", (error) => note("write", Boolean(error)));
  const error = await event(client, "error");
  note("message", error.message.startsWith(`connect ECONNREFUSED ${host}:${port}`));
  note("error", error.syscall, error.errno, error.address === host, error.port === port, client.connecting);
});

same("destroy while connecting", async ({ net, host, watch, listen }) => {
  const { port } = await listen({}, (socket) => socket.on("error", () => {}));
  watch("client", net.connect(port, host)).destroy();
});

same("a socket connects again after it has closed", async ({ net, host, note, listen, deadPort }) => {
  const { port } = await listen({}, (socket) => socket.end("hello"));
  const client = new net.Socket().on("error", ({ code }) => note("client", code));
  client.on("data", (chunk) => note("client", chunk));
  for (const to of [await deadPort(), port, port]) await event(client.connect(to, host), "close");
});

same("a socket that was never connected", async ({ net, note }) => {
  const socket = new net.Socket();
  note("state", socket.connecting, socket.pending, socket.remoteAddress, JSON.stringify(socket.address()));
  socket.write("nowhere");
  note("error", (await event(socket, "error")).code);
});

same("a signal, before and after the connection", async ({ net, host, note, pair }) => {
  const controller = new AbortController();
  const { client, port } = await pair({}, { signal: controller.signal });
  controller.abort();
  await event(client, "close");
  const second = net.connect({ host, port, signal: controller.signal });
  note("second", (await event(second, "error")).code);
  second.destroy();
});

same("a time-out leaves the socket open, and comes again after traffic", async ({ pair, note }) => {
  const { client, accepted } = await pair();
  await event(client.resume().setTimeout(30), "timeout");
  accepted.write("more");
  await event(client, "timeout");
  note("state", client.timeout, client.readyState);
  client.setTimeout(0).end();
});

same("addresses", async ({ host, pair, note }) => {
  const { client, accepted, server, port } = await pair();
  for (const [one, other] of [[client, accepted], [accepted, client]]) {
    note("socket", one.remoteAddress === host, one.localAddress === host, one.remotePort === other.localPort);
    note("socket", one.remoteFamily, one.localFamily, Object.keys(one.address()).sort());
  }
  note("server", server.address().address === host, server.address().family, client.remotePort === port);
  client.end();
});

same("a lookup of our own", async ({ host, pair, note }) => {
  function lookup(name, { all }, done) {
    note("lookup", name);
    setTimeout(() => all ? done(null, [{ address: host, family: 4 }]) : done(null, host, 4));
  }
  (await pair({}, { host: "peer.invalid", lookup })).client.end();
});

same("back-pressure", async ({ net, host, listen, note }) => {
  const { server, port } = await listen({ pauseOnConnect: true });
  const client = net.connect(port, host), [accepted] = await once(server, "connection");
  const bytes = pattern(32 << 20);
  let written = false;
  note("write", client.write(bytes, () => written = true));
  await sleep(100);
  note("stalled", written, client.writableNeedDrain, accepted.isPaused(), accepted.bytesRead < 1 << 20);
  client.once("drain", () => client.end());
  assertSameBytes(await buffer(accepted), bytes);
  note("moved", written, client.bytesWritten, accepted.bytesRead);
});

same("read(n) gathers more than the high-water mark", async ({ net, host, listen, note }) => {
  const bytes = pattern(1 << 20), { port } = await listen({}, (socket) => socket.end(bytes));
  const client = net.connect(port, host), parts = [];
  client.on("readable", () => {
    for (let part; (part = client.read(300_000)) !== null;) parts.push(part);
  });
  await once(client, "close");
  assertSameBytes(Buffer.concat(parts), bytes);
  note("parts", parts.map(({ length }) => length));
});

same("close waits for the connections", async ({ net, host, note, watch }) => {
  const server = watch("server", net.createServer());
  note("state", server.listening, server.address());
  await once(server.listen({ port: 0, host }), "listening");
  const { port } = server.address(), client = net.connect(port, host);
  await Promise.all([once(server, "connection"), once(client, "connect")]);
  note("count", await new Promise((resolve) => server.getConnections((_, count) => resolve(count))));
  server.close((error) => note("server", "done", error));
  note("state", server.listening, server.address());
  note("server", (await event(net.connect(port, host), "error")).code);
  client.end();
});

same("maxConnections", async ({ net, host, note, watch, pair }) => {
  const { client, server, port } = await pair();
  server.maxConnections = 1;
  const dropped = once(server, "drop");
  await event(watch("second", net.connect(port, host)), "close");
  const [data] = await dropped;
  note("drop", Object.keys(data).sort(), data.localPort === port);
  client.end();
}, {
  departs: ["deno"],
  node: {
    accepted: ["end", "finish", "close false"],
    client: ["connect", "ready", "finish", "end", "close false"],
    second: ["connect", "ready", "end", "finish", "close false"],
    drop: ["localAddress,localFamily,localPort,remoteAddress,remoteFamily,remotePort true"],
  },
});

same("a port in use, and listening again", async ({ net, host, note, listen }) => {
  const { server, port } = await listen(), second = net.createServer();
  const error = await event(second.listen(port, host), "error");
  note("error", error.code, error.syscall, error.port === port, second.listening);
  note("twice", codeOf(() => server.listen(0, host)));
  await once(server.close(), "close");
  await once(second.listen(port, host, 5), "listening");
  await second[Symbol.asyncDispose]();
  note("closed", (await new Promise((resolve) => second.close(resolve))).code);
});

same("a signal closes the server", async ({ net, host, watch }) => {
  const controller = new AbortController(), server = watch("server", net.createServer());
  await once(server.listen({ port: 0, host, signal: controller.signal }), "listening");
  controller.abort();
});

same("bad arguments", ({ net, host, note }) => {
  for (const port of [-1, 65536, 1.5, " ", true]) note("connect", codeOf(() => net.connect({ host, port })));
  note("connect", codeOf(() => net.connect({ host })));
  note("listen", codeOf(() => net.createServer().listen(70000, host)));
  note("server", codeOf(() => net.createServer("text")));
  for (const value of [-1, NaN, "5"]) note("timeout", codeOf(() => new net.Socket().setTimeout(value)));
});
