import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, listen } from "../../connection/mod.ts";
import { connectSocket, listenSocket } from "../../protocols/mod.ts";
import {
  CONTROL,
  DATA,
  decodePrivateData,
  encodePrivateData,
  toWord,
} from "../../protocols/rsockets/format.ts";
import { registeredBytes } from "../../verbs/memory/locked.ts";
import { address, address6, needs, needsKernel, notInGuests } from "../support/environment.ts";
import { output, until } from "../support/process.ts";
import { assertSameBytes, pattern, readAll, readExactly, socketPair } from "../support/sockets.ts";

const SMALL = { receiveBufferSize: 4096, sendBufferSize: 4096 };
const NOTHING = new Uint8Array(0);

/** A level 2 connection that greets as a socket, so that a test can see and choose every word. */
async function rawPeer(port, edit = (_greeting) => {}) {
  const connection = await connect({
    hostname: address,
    port,
    privateData(pd) {
      const { remote } = pd.allocate(8192, { remoteWrite: true });
      const window = remote.slice(0, 4096), table = remote.slice(4096, 32);
      const greeting = encodePrivateData({ bigEndian: false, credits: 16, table, window });
      edit(greeting);
      return greeting;
    },
  });
  return { connection, theirs: decodePrivateData(connection.privateData) };
}

for (const hostname of [address, address6]) {
  test(`both directions stream at once and end apart over ${hostname}`, async () => {
    using pair = await socketPair({ receiveBufferSize: 50_000, sendBufferSize: 33_333, tos: 32 }, hostname);
    const { client, server } = pair, up = pattern(700_001), down = pattern(400_003, 9);
    assert.deepEqual(client.localAddr, server.remoteAddr);
    assert.equal(client.remoteAddr.hostname, hostname);
    const writes = [client.write(up), client.closeWrite(), server.write(down), server.closeWrite()];
    const [gotUp, gotDown] = await Promise.all([readAll(server, 7001), readAll(client)]);
    assertSameBytes(gotUp, up);
    assertSameBytes(gotDown, down);
    assert.deepEqual(await Promise.all(writes), [up.length, undefined, down.length, undefined]);
    assert.equal(await client.read(new Uint8Array(1)), null);
  });
}

test("a socket's memory grows for writes that nobody reads yet, and goes back once it is quiet", async () => {
  const before = registeredBytes();
  using pair = await socketPair();
  const least = registeredBytes();
  assert.ok(least - before <= 2 * 64 * 1024, `two sockets lock ${least - before} bytes`);
  for (const round of [1, 2]) {
    const bytes = pattern(768 * 1024, round);
    await pair.client.write(bytes);
    assert.ok(registeredBytes() >= least + 700 * 1024);
    assertSameBytes(await readExactly(pair.server, bytes.length), bytes);
    if (round === 1) await until(() => registeredBytes() <= least, "the buffers to shrink");
  }
});

test("piping a socket into itself echoes, also to a reader with its own buffer", notInGuests, async () => {
  using pair = await socketPair();
  const { client, server } = pair, bytes = pattern(600_000);
  const pipes = [server.readable.pipeTo(server.writable), new Blob([bytes]).stream().pipeTo(client.writable)];
  const reader = client.readable.getReader({ mode: "byob" }), chunks = [];
  for (let result; !(result = await reader.read(new Uint8Array(50_000))).done;) chunks.push(result.value);
  await Promise.all(pipes);
  assertSameBytes(Buffer.concat(chunks), bytes);
});

test("more messages than there are credits go through one by one", async () => {
  using pair = await socketPair({ keepAlive: 5 });
  for (let i = 0; i < 200; i++) {
    await pair.client.write(Uint8Array.of(i));
    assert.equal((await readExactly(pair.server, 1))[0], i);
  }
  await sleep(40);
  await pair.server.write(pattern(3));
  assertSameBytes(await readExactly(pair.client, 3), pattern(3));
});

test("the writes of one tick go out as one message", needs("immediate data", notInGuests), async () => {
  using listener = listenSocket({ hostname: address, port: 0 });
  using connection = (await rawPeer(listener.addr.port)).connection;
  const socket = await listener.accept(), counts = [];
  for (let i = 0; i < 100; i++) socket.write(pattern(10));
  await socket.shutdown();
  for await (using message of connection.messages()) {
    if (message.immediate >>> 29 === DATA) counts.push(message.immediate);
  }
  assert.deepEqual(counts, [1000]);
});

test("a reader that stops makes the writer wait, and loans stay intact meanwhile", async () => {
  using pair = await socketPair(SMALL);
  const { client, server } = pair, bytes = pattern(40 * 1024);
  let written = 0;
  const writing = (async () => {
    while (written < bytes.length) written += await client.write(bytes.subarray(written, written + 1024));
    await client.closeWrite();
  })();
  const first = await server.borrow({ maxLength: 100 }), second = await server.borrow({ maxLength: 100 });
  second.close();
  const middle = await readExactly(server, 4096 - 200);
  await until(() => written === 8192, "both buffers to fill");
  await assert.rejects(server.read(new Uint8Array(1), { signal: AbortSignal.timeout(50) }), {
    name: "TimeoutError",
  });
  assert.equal(written, 8192);
  assertSameBytes(first.bytes, bytes.subarray(0, 100));
  assert.throws(() => second.bytes, /closed/);
  first.close();
  assertSameBytes(Buffer.concat([middle, await readAll(server)]), bytes.subarray(200));
  await writing;
});

test("a write of lent bytes that has to wait outlasts the loan", notInGuests, async () => {
  using from = await socketPair(SMALL);
  using to = await socketPair(SMALL);
  const bytes = pattern(50_000);
  from.client.write(bytes).then(() => from.client.closeWrite());
  while (true) {
    using loan = await from.server.borrow();
    if (loan === null) break;
    to.client.write(loan.bytes);
  }
  to.client.closeWrite();
  assertSameBytes(await readAll(to.server), bytes);
});

test("aborting a write withdraws it whole, or else fails the socket", notInGuests, async () => {
  using pair = await socketPair(SMALL);
  const { client, server } = pair, begun = new AbortController(), queued = new AbortController();
  const whole = client.write(pattern(20_000)), withdrawn = client.write(pattern(5), queued);
  queued.abort(new Error("withdrawn"));
  await assert.rejects(withdrawn, /withdrawn/);
  const last = client.write(pattern(7, 100));
  assertSameBytes(await readExactly(server, 20_007), Buffer.concat([pattern(20_000), pattern(7, 100)]));
  await Promise.all([whole, last]);
  const cut = client.write(pattern(20_000), begun);
  await readExactly(server, 1);
  begun.abort(new Error("cut"));
  await assert.rejects(cut, /cut/);
  await assert.rejects(client.write(pattern(1)), { code: "ECONNABORTED" });
  await assert.rejects(readAll(server), { code: "ECONNRESET" });
});

test("close delivers what was written, fails a pending read and stops the peer's writes", async () => {
  using pair = await socketPair(SMALL);
  const { client, server } = pair;
  const reading = assert.rejects(client.read(new Uint8Array(1)), { code: "ECANCELED" });
  client.write(pattern(30_000));
  client.close();
  await reading;
  await assert.rejects(client.read(new Uint8Array(1)), /socket is closed/);
  await assert.rejects(client.write(pattern(1)), /socket is closed/);
  assertSameBytes(await readAll(server), pattern(30_000));
  await assert.rejects(server.write(pattern(1)), { code: "EPIPE" });
  await Promise.all([server.shutdown(), client.shutdown()]);
});

test("an empty write to a peer that has gone is no failure", notInGuests, async () => {
  using pair = await socketPair();
  pair.server.close();
  await until(() => !pair.client.isOpen, "the peer to go");
  assert.equal(await pair.client.write(NOTHING), 0);
});

test("closing gives up on a peer that does not read, which then sees an error after the data", async () => {
  using pair = await socketPair(SMALL);
  await pair.client.write(pattern(8192));
  await assert.rejects(pair.client.shutdown({ timeout: 50 }), {
    code: "ETIMEDOUT",
    message: /not be receiving/,
  });
  await assert.rejects(pair.server.write(pattern(100_000)), { code: "ECONNRESET" });
  assertSameBytes(await readExactly(pair.server, 4096), pattern(4096));
  await assert.rejects(pair.server.read(new Uint8Array(1)), { code: "ECONNRESET" });
});

test("aborting the writable stream ends a write that waits for room", notInGuests, async () => {
  using pair = await socketPair(SMALL);
  const writer = pair.client.writable.getWriter(), writing = assert.rejects(writer.write(pattern(50_000)));
  await readExactly(pair.server, 1);
  await writer.abort();
  await writing;
  await assert.rejects(readAll(pair.server), { code: "ECONNRESET" });
});

test(
  "a bad greeting or a count beyond the window fails only that connection",
  needs("immediate data", notInGuests),
  async () => {
    const errors = [];
    using listener = listenSocket({ ...SMALL, hostname: address, port: 0, onError: (e) => errors.push(e) });
    const { port } = listener.addr;
    for (const edit of [(g) => g[0] = 2, (g) => g.fill(0, 2, 4), (g) => g.fill(255, 36, 40)]) {
      await assert.rejects(rawPeer(port, edit), { code: "ECONNREFUSED" });
    }
    assert.deepEqual(errors.map(({ code }) => code), ["EPROTO", "EPROTO", "EPROTO"]);
    assert.match(errors.join(), /version 2.*no credits.*window of 4294967295 bytes/);

    const { connection, theirs } = await rawPeer(port);
    using _ = connection;
    const victim = await listener.accept();
    connection.write(NOTHING, theirs.window, { immediate: toWord(DATA, 2049) }).catch(() => {});
    connection.write(NOTHING, theirs.window, { immediate: toWord(CONTROL, 0) }).catch(() => {});
    await assert.rejects(readAll(victim), { code: "EPROTO", message: /2049 bytes.*room for 2048/ });

    await using client = await connectSocket({ hostname: address, port });
    await using server = await listener.accept();
    await client.write(pattern(9));
    assertSameBytes(await readExactly(server, 9), pattern(9));
  },
);

test("connecting to a listener that is not a socket's says so", async () => {
  using listener = listen({ hostname: address, port: 0 });
  const refused = assert.rejects(connectSocket({ hostname: address, port: listener.addr.port }), {
    code: "EPROTO",
    message: /not a socket.*listenSocket/,
  });
  (await (await listener.next()).accept().catch(() => {}))?.close();
  await refused;
});

test("a listener keeps its backlog, refuses more, and drops it on closing", notInGuests, async () => {
  const errors = [];
  using listener = listenSocket({
    hostname: address,
    port: 0,
    backlog: 1,
    onError: (e) => errors.push(e.code),
  });
  const target = { hostname: address, port: listener.addr.port };
  await assert.rejects(listener.accept({ signal: AbortSignal.timeout(1) }), { name: "TimeoutError" });
  await using waiting = await connectSocket(target);
  await assert.rejects(connectSocket(target), { code: "ECONNREFUSED" });
  assert.deepEqual(errors, ["ENOBUFS"]);
  listener.close();
  await assert.rejects(readAll(waiting), { code: "ECONNRESET" });
  await assert.rejects(listener.accept(), /listener is closed/);
  for await (const _ of listener) assert.fail("A closed listener gave a socket");
});

test("a socket frees its connection by itself once both directions have ended", needsKernel, async () => {
  // The kernel names the thread that made a queue pair, and Deno runs tests off the main one.
  const queuePairs = async () =>
    [...(await output("rdma", ["resource", "show", "qp"])).matchAll(/ pid (\d+) /g)]
      .filter(([, thread]) => existsSync(`/proc/self/task/${thread}`)).length;
  using first = await socketPair(), second = await socketPair();
  assert.ok(await queuePairs() >= 4);
  await Promise.all([first.client, first.server].flatMap((socket) => [socket.closeWrite(), readAll(socket)]));
  second.client.close();
  await readAll(second.server);
  await second.server.closeWrite();
  await until(async () => await queuePairs() === 0, "the queue pairs to go");
});

test("misuse of a socket is a TypeError or a RangeError", notInGuests, async () => {
  assert.throws(() => listenSocket({ port: 0, receiveBufferSize: 10 }), RangeError);
  assert.throws(() => listenSocket({ port: 0, host: address }), /no option "host"/);
  await assert.rejects(connectSocket({ hostname: address, port: 1, sendBufferSize: "big" }), TypeError);
  using pair = await socketPair();
  await assert.rejects(pair.client.write("text"), /TextEncoder/);
  await assert.rejects(pair.client.borrow({ maxLength: 0 }), RangeError);
  const buffer = new Uint8Array(8), reading = assert.rejects(pair.server.read(buffer), /transferred/);
  buffer.buffer.transfer();
  await pair.client.write(pattern(4));
  await pair.client.closeWrite();
  await reading;
  assertSameBytes(await readAll(pair.server), pattern(4));
  await assert.rejects(pair.client.write(pattern(1)), /closed for writing/);
});
