// The traffic over each kind of connection.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import {
  connect,
  type Connection,
  listen,
  type ProtectionDomain,
  RdmaError,
  RemoteRegion,
} from "../../mod.ts";
import {
  type BeegfsSocket,
  connectBeegfs,
  connectSocket,
  listenBeegfs,
  listenSocket,
  type Socket,
} from "../../protocols/mod.ts";
import { secondCard } from "../support/environment.ts";
import { rpcTransport } from "./calls.ts";
import { type Flow, givenUp } from "./flow.ts";
import { HEADER, noise } from "./frames.ts";
import { transferTransport } from "./rails.ts";

/** Runs a flow over an open connection or socket, and closes that. */
export type Session = (flow: Flow) => Promise<void>;

export interface Transport {
  dial(target: { hostname: string; port: number; signal?: AbortSignal }): Promise<Session>;
  listen(): {
    port: number;
    run(onSession: (opening: Promise<Session>) => void): Promise<void>;
    close(): void;
  };
}

/** Generous, so that a slow machine is not taken for a fault. */
const PATIENCE = 30_000;
const COMMON = { keepAlive: 1000, timeout: PATIENCE };

/** A peer that has the last frame disconnects, and that can overtake the frame's acknowledgement. */
function excuseLastFrame(flow: Flow): void {
  if (flow.done && flow.incoming.whole && flow.failure?.code === "ECONNRESET") flow.failure = undefined;
}

const MESSAGE = 8192, BLOCK = 16384, PART = 2048, COUNTER = 8;
const CONNECTION = { ...COMMON, receives: { count: 16, size: MESSAGE }, copyPoolSize: 32768 };

function offerTable(pd: ProtectionDomain): Uint8Array {
  const access = { remoteRead: true, remoteWrite: true, remoteAtomic: true };
  return pd.allocate(COUNTER + BLOCK, access).remote.toBytes();
}

function assertReadBack(back: Uint8Array, block: Uint8Array): void {
  if (Buffer.compare(back, block) === 0) return;
  const wrong = (byte: number, i: number): boolean => byte !== block[i];
  assert.fail(
    `A read of ${back.length} bytes is wrong from ${back.findIndex(wrong)} to ${back.findLastIndex(wrong)}`,
  );
}

/** Reads without options share ledger entries. The request behind them has the signal that ends them all. */
function readInParts(connection: Connection, into: Uint8Array, remote: RemoteRegion): Promise<void>[] {
  return Array.from(
    { length: Math.ceil(into.length / PART) },
    (_, i) => connection.read(into.subarray(i * PART, (i + 1) * PART), remote.slice(i * PART)),
  );
}

/** Writes a block and reads it back, and counts: a request that is sent again must still act only once. */
async function useTable(connection: Connection, flow: Flow, local: Uint8Array, count: bigint): Promise<void> {
  const { signal, random } = flow, table = RemoteRegion.fromBytes(connection.privateData);
  const block = noise(random, random.length(BLOCK)), back = local.subarray(0, block.length);
  const written = connection.write(block, table.slice(COUNTER), { signal });
  const parts = readInParts(connection, back, table.slice(COUNTER));
  await flow.all([
    written,
    ...parts,
    Promise.all(parts).then(() => assertReadBack(back, block)),
    connection.fetchAdd(table, 1n, { signal, fence: true })
      .then((before) => assert.equal(before, count, "An atomic was lost or repeated")),
  ]);
}

async function sendMessages(connection: Connection, flow: Flow, local: Uint8Array): Promise<void> {
  for (let count = 0n; !flow.done && flow.failure === undefined; count++) {
    await useTable(connection, flow, local, count);
    const sends = [];
    for (let left = flow.random.between(1, 12); left > 0 && !flow.done; left--) {
      sends.push(connection.send(flow.nextFrame(MESSAGE - HEADER), { signal: flow.signal }));
    }
    await flow.all(sends);
    await flow.pace();
  }
  flow.delivered = flow.failure === undefined;
}

async function receiveMessages(connection: Connection, flow: Flow): Promise<void> {
  while (!flow.incoming.whole) {
    using message = await connection.receive({ signal: flow.signal });
    if (message === null) {
      // A connection has no end of stream: a process that dies disconnects just as one that closes.
      await connection.send(new Uint8Array(1));
      assert.fail("A connection that had ended took a message");
    }
    flow.incoming.push(message.bytes);
    await flow.pace();
  }
}

function overConnection(connection: Connection): Session {
  return async (flow) => {
    const { closed } = connection, local = connection.pd.allocate(BLOCK).bytes;
    await flow.all([sendMessages(connection, flow, local), receiveMessages(connection, flow)]);
    await connection.shutdown();
    await closed;
    excuseLastFrame(flow);
  };
}

async function writeStream(socket: Socket, flow: Flow): Promise<void> {
  const { signal } = flow;
  while (!flow.done) {
    await socket.write(flow.nextFrame(), { signal });
    await flow.pace();
  }
  await socket.closeWrite({ signal });
  flow.delivered = true;
}

async function readStream(socket: Socket, flow: Flow): Promise<void> {
  const { signal, random, incoming } = flow, buffer = new Uint8Array(32768);
  for (;;) {
    if (random.between(0, 1) === 0) {
      using loan = await socket.borrow({ signal });
      if (loan === null) break;
      await flow.pace();
      incoming.push(loan.bytes);
    } else {
      const count = await socket.read(buffer.subarray(0, random.length(buffer.length)), { signal });
      if (count === null) break;
      incoming.push(buffer.subarray(0, count));
    }
  }
  assert(incoming.whole, `A stream that was cut after ${incoming.bytes} bytes ended cleanly`);
}

function overSocket(socket: Socket): Session {
  return async (flow) => {
    await flow.all([writeStream(socket, flow), readStream(socket, flow)]);
    if (flow.failure === undefined) await socket.shutdown();
    else socket.abort();
  };
}

const BEEGFS = { timeouts: { connect: PATIENCE, poll: 1000 } };
/** So few that most frames need a credit. */
const BEEGFS_BUFFERS = { bufferCount: 4, bufferSize: 4096 };

/** The protocol is half duplex, so the ends take turns with a frame each. */
async function takeTurns(socket: BeegfsSocket, flow: Flow, sending: boolean): Promise<void> {
  const { signal, random, incoming } = flow, buffer = new Uint8Array(8192);
  for (; !flow.done || !incoming.whole; sending = !sending) {
    if (sending) {
      // A send can fail for want of its acknowledgement alone, when the answer has come already.
      await flow.all([socket.send(flow.nextFrame(), { signal })]);
      flow.delivered = flow.done && flow.failure === undefined;
    }
    for (const { frames } = incoming; !sending && incoming.frames === frames;) {
      const count = await socket.receive(buffer.subarray(0, random.length(buffer.length)), { signal });
      assert(count > 0, `A stream that was cut after ${incoming.bytes} bytes ended cleanly`);
      incoming.push(buffer.subarray(0, count));
    }
    await flow.pace();
  }
}

function overBeegfs(socket: BeegfsSocket, dialled: boolean): Session {
  return async (flow) => {
    // A receive checks on a silent peer by itself. A send that waits for credit would wait out three minutes.
    const watchdog = setInterval(() => socket.checkConnection().catch(onError), 1000);
    await flow.all([takeTurns(socket, flow, dialled)]);
    clearInterval(watchdog);
    await socket.shutdown();
    excuseLastFrame(flow);
  };
}

/** Starts `open` for each item as it comes, without waiting for the one before. */
function serve<T>(
  listener: AsyncIterable<T> & { addr: { port: number }; close(): void },
  open: (item: T) => Promise<Session>,
): ReturnType<Transport["listen"]> {
  return {
    port: listener.addr.port,
    async run(onSession) {
      for await (const item of listener) onSession(open(item));
    },
    close: () => listener.close(),
  };
}

function onError(error: Error): void {
  if (!(error instanceof RdmaError)) throw error;
}

export const TRANSPORTS = {
  transfer: transferTransport("rdma", onError),
  "transfer-tcp": transferTransport("tcp", onError),
  connection: {
    dial: async (target) =>
      overConnection(await connect({ ...CONNECTION, ...target, privateData: offerTable })),
    listen() {
      // As a socket listener does by itself, give up the handshakes that are under way when it closes.
      const listener = listen({ ...CONNECTION, port: 0 }), closing = new AbortController();
      const served = serve(listener, async (request) => {
        using _unanswered = request;
        const privateData = offerTable(request.pd);
        return overConnection(await request.accept({ privateData, signal: closing.signal }));
      });
      return { ...served, run: (onSession) => served.run(onSession).finally(() => closing.abort(givenUp())) };
    },
  },
  socket: {
    dial: async (target) => overSocket(await connectSocket({ ...COMMON, ...target })),
    listen: () =>
      serve(listenSocket({ ...COMMON, port: 0, onError }), (socket) => Promise.resolve(overSocket(socket))),
  },
  beegfs: {
    dial: async (target) =>
      overBeegfs(await connectBeegfs({ ...BEEGFS, ...BEEGFS_BUFFERS, ...target }), true),
    listen: () =>
      serve(
        listenBeegfs({ ...BEEGFS, port: 0, onError }),
        (socket) => Promise.resolve(overBeegfs(socket, false)),
      ),
  },
  rpc: rpcTransport(COMMON, onError),
  "rpc-tcp": rpcTransport({ ...COMMON, transport: "tcp" }, onError),
} satisfies Record<string, Transport>;

export type Kind = keyof typeof TRANSPORTS;
/** Transfers need two cards, which the short campaign does without. It leaves calls out too, to stay short. */
export const KINDS = (Object.keys(TRANSPORTS) as Kind[]).filter((kind) =>
  secondCard || !/^(transfer|rpc)/.test(kind)
);

/** TCP resends for a quarter of an hour, so its flows may outlast a fault that cuts the others. */
export const onTcp = (kind: Kind): boolean => kind.endsWith("-tcp");
