// Sockets against stock C programs, and through the command and the examples.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { Agent, createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { connectSocket, listenSocket } from "../../protocols/mod.ts";
import { abridged, address, notInGuests } from "../support/environment.ts";
import { scriptCommand, start, startCli, startScript, until } from "../support/process.ts";
import {
  assertSameBytes,
  curl,
  pattern,
  portOf,
  readAll,
  readExactly,
  socketPair,
} from "../support/sockets.ts";

const SLOW = { timeout: 120_000 };
const STARTS_RUNTIME = { ...SLOW, skip: abridged && "a runtime takes long to start in a guest" };

/** Runs an example in this process, which saves starting a runtime, and gives what it logged. */
async function runHere(script, args) {
  const { argv } = process, { log } = console, lines = [];
  process.argv = [...argv.slice(0, 1), script, ...args];
  console.log = (line) => lines.push(line);
  try {
    await import(`../../${script}`);
  } finally {
    process.argv = argv;
    console.log = log;
  }
  return lines.join("\n");
}

/** rstream's side of a run with -T v: each direction carries one counter, which includes the 16 bytes that sync. */
async function playRstream(socket, { client, iterations, length }) {
  const counter = Uint8Array.from({ length: length + 256 }, (_, i) => i);
  let position = 0;
  for (const size of [16, ...Array(iterations).fill(length)]) {
    const bytes = counter.subarray(position % 256, position % 256 + size);
    if (client) await socket.write(bytes);
    assertSameBytes(await readExactly(socket, size), bytes);
    if (!client) await socket.write(bytes);
    position += size;
  }
}

// Many small messages use up the credits, and large ones the windows.
for (const [iterations, count, size] of abridged ? [[2, 9, 100_003]] : [[250, 1, 61], [2, 9, 100_003]]) {
  const flags = ["-T", "v", "-I", `${iterations}`, "-C", `${count}`, "-S", `${size}`];
  const run = { iterations, length: count * size };
  const assertPassed = ({ code, stdout, stderr }) => {
    assert.equal(code, 0, stdout + stderr);
    assert.match(stdout, /^custom /m);
    assert.doesNotMatch(stdout + stderr, /fail/);
  };

  test(`rstream ${flags.join(" ")} passes as our client`, SLOW, async () => {
    using listener = listenSocket({ hostname: address, port: 0 });
    await using peer = start("rstream", ["-s", address, "-p", `${listener.addr.port}`, ...flags]);
    await using socket = await listener.accept();
    await playRstream(socket, { ...run, client: false });
    assert.equal(await socket.read(new Uint8Array(1)), null);
    assertPassed(await peer.finished);
  });

  test(`rstream ${flags.join(" ")} passes as our server`, SLOW, async () => {
    const port = 17_471 + count;
    await using peer = start("rstream", ["-b", address, "-p", `${port}`, ...flags]);
    let connected;
    await until(async () => {
      connected = await connectSocket({ hostname: address, port }).catch((e) =>
        assert.equal(e.code, "ECONNREFUSED")
      );
      return connected !== undefined;
    }, "rstream to listen");
    await using socket = connected;
    await playRstream(socket, { ...run, client: true });
    await socket.shutdown();
    assertPassed(await peer.finished);
  });
}

test("rcopy sends us a file intact", SLOW, async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "rcopy-")), bytes = pattern(1_500_007);
  t.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "source"), bytes);
  using listener = listenSocket({ hostname: address, port: 0 });
  await using peer = start("rcopy", [
    join(folder, "source"),
    `${address}:target`,
    "-p",
    `${listener.addr.port}`,
  ]);
  await using socket = await listener.accept();
  for (const command of [1, 3, 2]) {
    const header = Buffer.from(await readExactly(socket, 16));
    const body = Buffer.from(await readExactly(socket, header.readUInt16LE(2) - 16));
    assert.equal(header[1], command);
    if (command === 1) assert.match(body.toString(), /^target\0/);
    if (command === 3) assertSameBytes(await readExactly(socket, Number(body.readBigUInt64LE())), bytes);
    header.set([0, command | 0x80, 16, 0, 0, 0, 0, 0]);
    await socket.write(header);
  }
  const { code, stdout } = await peer.finished;
  assert.equal(code, 0);
  assert.match(stdout, /1500007 bytes/);
});

test("curl and the example's own client fetch from the HTTP example", STARTS_RUNTIME, async () => {
  await using server = startScript("examples/http.ts", ["0"], { permissions: ["--allow-ffi"] });
  const port = await portOf(server), url = `http://${address}:${port}`;
  const page = (path) => `Hello over RDMA, ${address}. You asked for ${path}\n`;
  const twice = await curl(["-w", "%{num_connects}", `${url}/a`, `${url}/b`]);
  assert.equal(twice, `${page("/a")}1${page("/b")}0`);
  const body = Buffer.from(pattern(300_000)).toString("hex");
  assert.ok(await curl(["--data-binary", "@-", url], body) === body);
  assert.equal(await runHere("examples/http.ts", [`${port}`, address]), page("/page"));
});

test("node:http keeps one socket alive for several large requests", { ...SLOW, ...notInGuests }, async () => {
  using pair = await socketPair();
  const server = createServer((incoming, response) => incoming.pipe(response));
  Object.defineProperty(server, "listening", { value: true });
  server.emit("connection", pair.server.toNodeStream());
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  let connections = 0;
  agent.createConnection = () => (connections++, pair.client.toNodeStream());
  for (const bytes of [pattern(900_000), pattern(10, 3)]) {
    const [response] = await once(request({ agent, host: address, method: "POST" }).end(bytes), "response");
    assertSameBytes(await buffer(response), bytes);
  }
  assert.equal(connections, 1);
  agent.destroy();
  await once(pair.server.toNodeStream(), "close");
});

test("a Node stream times out when idle, and passes an abort on as an error", async () => {
  using pair = await socketPair();
  const stream = pair.client.toNodeStream().resume();
  await once(stream.setTimeout(10), "timeout");
  pair.server.toNodeStream().on("error", () => {}).destroy(new Error("gone"));
  assert.equal((await once(stream, "error"))[0].code, "ECONNRESET");
});

test(
  "the echo examples talk to each other, and a killed server is an error",
  STARTS_RUNTIME,
  async () => {
    await using server = startScript("examples/echo_server.ts", ["0"], { permissions: ["--allow-ffi"] });
    const port = await portOf(server);
    assert.equal(
      await runHere("examples/echo_client.ts", [address, `${port}`, "there and back"]),
      "there and back",
    );
    await using socket = await connectSocket({ hostname: address, port });
    await socket.write(pattern(1000));
    assertSameBytes(await readExactly(socket, 1000), pattern(1000));
    server.kill("SIGKILL");
    await assert.rejects(readAll(socket), { code: "ECONNRESET" });
  },
);

test(
  "cat --listen half-closes at the end of its input, and exits when both directions have ended",
  STARTS_RUNTIME,
  async () => {
    const up = pattern(2_500_000), down = pattern(300_000, 5);
    await using cat = startCli(["cat", "--listen", "--port", "0", "--bind", address], { input: down });
    await using socket = await connectSocket({ hostname: address, port: await portOf(cat) });
    assertSameBytes(await readAll(socket), down);
    await socket.write(up);
    await socket.closeWrite();
    const { code, stdoutBytes, stderr } = await cat.finished;
    assert.equal(code, 0, stderr);
    assert.match(stderr, /^Listening on \S+\n$/);
    assertSameBytes(stdoutBytes, up);
  },
);

test(
  "cat shows progress on a terminal, and fails when its peer dies",
  STARTS_RUNTIME,
  async () => {
    using listener = listenSocket({ hostname: address, port: 0 });
    const command = scriptCommand("cli/main.ts", ["cat", address, "--port", `${listener.addr.port}`]).join(
      " ",
    );
    await using cat = start("script", ["-qec", `${command} > /dev/null`, "/dev/null"], { openInput: true });
    const socket = await listener.accept();
    await socket.write(pattern(2048));
    await cat.waitFor("Sent 0 B, received 2 KiB");
    socket.abort();
    const { code, stdout } = await cat.finished;
    assert.equal(code, 1);
    assert.match(stdout, /rdmakit: The peer went away without closing its socket/);
  },
);
