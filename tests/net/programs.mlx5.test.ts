// Random programs run over TCP and over RDMA, and each end must get the same bytes and the same events.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import tcp from "node:net";
import process from "node:process";
import { test } from "node:test";
import { setImmediate as turn, setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import rdma from "../../adapters/net/mod.ts";
import { address, runtime } from "../support/environment.ts";
import { assertSameBytes, pattern } from "../support/sockets.ts";

const RUNS = Number(process.env.RDMAKIT_TEST_RUNS ?? 60);

const side = fc.nat(1);
// All of a program's bytes fit in the buffers of both, so that no write waits for a paused reader.
const length = fc.oneof(fc.nat(3), fc.nat(30_000));
const step = fc.oneof(
  { weight: 3, arbitrary: fc.tuple(side, fc.constant("write"), length) },
  { weight: 2, arbitrary: fc.tuple(side, fc.constantFrom("pause", "resume", "read", "end")) },
);
const programs = fc.record({
  allowHalfOpen: fc.tuple(fc.boolean(), fc.boolean()),
  before: fc.array(step, { maxLength: 8 }),
  leaving: fc.option(fc.tuple(side, fc.constantFrom("destroy", "reset", "exit")), { freq: 4 }),
  after: fc.array(step, { maxLength: 3 }),
});

/** One end of a connection, with all that it has seen. */
class End {
  chunks = [];
  events = [];
  written = 0;
  /** Whether it has written since its peer left. */
  wroteLate = false;

  constructor(socket) {
    this.socket = socket;
    this.stream = socket.attached?.stream;
    this.closed = new Promise((resolve) => socket.once("close", resolve));
    socket.on("data", (chunk) => this.chunks.push(chunk));
    socket.on("error", ({ code }) => this.events.push(code));
    socket.on("end", () => this.endedInPause = socket.isPaused());
    for (const name of ["end", "finish"]) socket.on(name, () => this.events.push(name));
  }

  get bytes() {
    return Buffer.concat(this.chunks);
  }

  /** Whether an RDMA end has seen all that its peer did. The kernel's loopback is that far when a call returns. */
  hasCaughtUp(peer) {
    if (this.stream === undefined || !this.stream.isOpen) return true;
    const { socket, written } = peer;
    const { incoming, peerEnded } = this.stream.machine;
    if (socket.destroyed) return peerEnded;
    if (socket.writableEnded) return peerEnded && socket.writableFinished;
    return incoming.taken + incoming.unread === written;
  }

  take(name, length) {
    const { socket } = this;
    if (name === "write" && socket.writable) {
      socket.write(pattern(length, this.written));
      this.written += length;
      this.wroteLate ||= this.peer.socket.destroyed;
    } else if (name === "reset") socket.resetAndDestroy();
    // At an exit the kernel closes a TCP socket, and destroys a queue pair.
    else if (name === "exit") socket[this.stream === undefined ? "destroy" : "resetAndDestroy"]();
    else if (name !== "write" && !socket.destroyed) socket[name]();
  }
}

async function run(net, host, { allowHalfOpen, before, leaving, after }) {
  const server = net.createServer({ allowHalfOpen: allowHalfOpen[1], noDelay: true }).listen(0, host);
  await once(server, "listening");
  const client = net.connect({
    host,
    port: server.address().port,
    allowHalfOpen: allowHalfOpen[0],
    noDelay: true,
  });
  const [[accepted]] = await Promise.all([once(server, "connection"), once(client, "connect")]);
  server.close();
  const ends = [new End(client), new End(accepted)];
  ends.forEach((end, i) => end.peer = ends[1 - i]);
  const finishing = [[0, "resume"], [1, "resume"], [0, "end"], [1, "end"]];
  for (const [who, name, length] of [...before, ...leaving ? [leaving] : [], ...after, ...finishing]) {
    if (ends[who].socket.destroyed) continue;
    if (leaving?.[1] === name) ends[who].unread = ends[1 - who].written - ends[who].bytes.length;
    ends[who].take(name, length);
    // An end can set off the other's end, and that the first one's close.
    for (let round = 0; round < 3; round++) {
      for (let i = 0; i < 4; i++) await turn();
      while (!ends.every((end) => end.hasCaughtUp(end.peer))) await sleep(1);
      if (net === tcp) await sleep(1);
    }
  }
  await Promise.all(ends.map(({ closed }) => closed));
  return ends;
}

function compare(ours, theirs, how) {
  const { bytes, events, peer } = ours;
  assertSameBytes(bytes, pattern(bytes.length));
  // TCP drops what is unread at a reset, and resets if a socket is closed with bytes unread or gets more.
  const tcpMayReset = how === "reset" || peer.unread > 0 || ours.wroteLate;
  if (!ours.wroteLate) assert.equal(bytes.length, peer.written);
  if (!tcpMayReset) assert.equal(bytes.length, theirs.bytes.length);
  if (events.includes("end")) assert.equal(bytes.length, peer.written, "a part passed for the whole");
  if (how === "reset" || how === "exit") {
    // Where TCP cannot tell an exit from an end, we can.
    if (peer.events.includes("finish")) assert.ok(events.includes("end") || ours.wroteLate);
    else assert.deepEqual(events.filter((name) => name !== "finish"), ["ECONNRESET"]);
    if (theirs.events.includes("ECONNRESET") && !tcpMayReset) assert.ok(events.includes("ECONNRESET"));
  } else if (!tcpMayReset) assert.deepEqual(events.toSorted(), theirs.events.toSorted());
}

test("random programs get the same bytes and events as over TCP", { timeout: 120_000 }, async () => {
  const property = fc.asyncProperty(programs, async (program) => {
    const theirs = await run(tcp, "127.0.0.1", program);
    const ours = await run(rdma, address, program);
    const [leaver, how] = program.leaving ?? [];
    const hasLeft = leaver !== undefined && ours[leaver].unread !== undefined;
    // Unlike Node's and Bun's, Deno's TCP sockets do not see an end while they are paused.
    fc.pre(runtime !== "deno" || !ours.some((end) => end.endedInPause));
    for (const who of [0, 1]) {
      if (!hasLeft || who !== leaver) compare(ours[who], theirs[who], hasLeft ? how : undefined);
    }
  });
  await fc.assert(property, { seed: 22, numRuns: RUNS, timeout: 20_000 });
});
