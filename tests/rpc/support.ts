// What the tests of rdmakit/rpc share.

import { Buffer } from "node:buffer";
import { randomFillSync } from "node:crypto";
import process from "node:process";
import { connect, listen } from "../../mod.ts";
import { TcpConnection } from "../../protocols/kit/tcp-connection.ts";
import { listenOver } from "../../protocols/kit/transport.ts";
import * as format from "../../protocols/rpc/format.ts";
import { encodeGreeting } from "../../protocols/rpc/greeting.ts";
import { connectRpc, listenRpc } from "../../protocols/rpc/mod.ts";
import { StreamReader } from "../../protocols/rpc/stream-reader.ts";
import { Inbox } from "../../util/inbox.ts";
import { acceptNext } from "../support/connections.ts";
import { address, place } from "../support/environment.ts";
import { assertSameBytes } from "../support/sockets.ts";

export const KIB = 1024, MIB = 1024 * KIB;

/** Where there is no device, the suites run on TCP. */
export const onTcp = place === "host";
export const transport = process.env.RDMAKIT_TRANSPORT = onTcp ? "tcp" : "rdma";
export const needsCard = { skip: onTcp && "it is about RDMA" };

/** Its period is a prime, so that a slice in the wrong place shows. */
export function noise(length) {
  return new Uint8Array(Buffer.alloc(length, randomFillSync(new Uint8Array(4099))));
}

/** A server with `echo` and these handlers, and one client. `dial` connects more. */
export async function serving(handlers = {}, serverOptions = {}, clientOptions = {}) {
  const errors = [], clients = [];
  const server = listenRpc({ port: 0, onError: (error) => errors.push(error), ...serverOptions }, {
    echo: (body) => body,
    ...handlers,
  });
  async function dial(options = clientOptions) {
    clients.push(await connectRpc({ hostname: address, port: server.addr.port, ...options }));
    return clients.at(-1);
  }
  return {
    server,
    errors,
    dial,
    client: await dial(),
    [Symbol.dispose]() {
      for (const end of [...clients, server]) end.close();
    },
  };
}

/** A handler whose calls last until the test ends them. */
export function held() {
  const calls = [];
  const handler = (body, { signal }) => new Promise((resolve) => calls.push({ body, signal, resolve }));
  return { calls, handler };
}

export async function assertEchoes(client, length = 100) {
  const body = noise(length);
  assertSameBytes(await client.call("echo", body), body);
}

/** The frames side by side, each whole. */
export function bytesOf(frames) {
  const bytes = new Uint8Array(frames.reduce((sum, frame) => sum + format.frameSize(frame), 0));
  frames.reduce((at, frame) => format.encodePiece({ ...frame }, bytes, at, bytes.length), 0);
  return bytes;
}

/** A frame that has `body`, of a whole body of `length` bytes. */
export function piece(type, id, body, length = body.length) {
  return { ...format.bodyFrame(type, id, body, length), left: body.length };
}

/** With a number for its body, it waits to be asked for that. */
export function callFrame(id, method, body = new Uint8Array(0), length = body.length) {
  const frame = typeof body === "number"
    ? format.bareFrame(format.CALL, id, body)
    : piece(format.CALL, id, body, length);
  return { ...frame, name: new TextEncoder().encode(method) };
}

export const GREETING = {
  calls: 0,
  bufferSize: 2048,
  maxMessageSize: 256 * MIB,
  challenge: new Uint8Array(16),
};

/** An end that the test plays. It returns no credits but those that it is told to. */
function byHand(connection) {
  const reader = new format.FrameReader();
  async function message(kind) {
    for (;;) {
      using received = await connection.receive();
      if (received.bytes[1] === kind) return received.bytes.slice(2);
    }
  }
  const post = (credits, kind, bytes = []) => connection.send(Uint8Array.of(credits, kind, ...bytes));
  return {
    connection,
    message,
    post,
    send: (...frames) => post(0, 0, bytesOf(frames)),
    stopReading() {},
    async next(type) {
      for (;;) {
        while (reader.next()) if (reader.type === type) return reader;
        reader.open(await message(0), 0);
      }
    },
    [Symbol.dispose]: () => connection.close(),
  };
}

/** The same on TCP, once the greetings have passed. */
async function byHandOnTcp(connection, greeting) {
  const reader = new StreamReader(), chunks = new Inbox();
  connection.send(greeting);
  await connection.receive();
  connection.closed.then(() => chunks.end(new Error("The connection has ended")));
  connection.stream((chunk) => chunks.push(new Uint8Array(chunk)));
  return {
    connection,
    send: (...frames) => new Promise((resolve) => connection.socket.write(bytesOf(frames), resolve)),
    stopReading: () => connection.socket.pause(),
    async next(...types) {
      for (;;) {
        while (reader.next()) if (types.includes(reader.type)) return reader;
        reader.feed(await chunks.take());
      }
    },
    [Symbol.dispose]: () => connection.close(),
  };
}

export async function dialByHand({ addr: { port } }, privateData = encodeGreeting(GREETING)) {
  const target = { hostname: address, port };
  const peer = onTcp
    ? await byHandOnTcp(await TcpConnection.dial(target), privateData)
    : byHand(await connect({ ...target, privateData }));
  await peer.post?.(8, 0);
  await peer.next(format.WELCOME);
  return peer;
}

/** `accept` greets the next client with `privateData`. */
export function listenByHand(privateData) {
  const listener = onTcp
    ? listenOver({ port: 0, transport }, {
      tcp: (socket) => byHandOnTcp(new TcpConnection(socket), privateData),
      drop: ({ connection }) => connection.close(),
    })
    : listen({ port: 0 });
  return {
    target: { hostname: address, port: listener.addr.port },
    async accept() {
      if (onTcp) return await listener.accept();
      const peer = byHand(await acceptNext(listener, { privateData }));
      await peer.message(0);
      return peer;
    },
    [Symbol.dispose]: () => listener.close(),
  };
}
