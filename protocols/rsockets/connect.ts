// Setting up a socket: its options, its memory and the exchange of private data.
import { connect, type Connection, type ConnectionRequest, SocketListener } from "../../connection/mod.ts";
import { MAX_DELAY } from "../../util/deadline.ts";
import { type Checked, integer, optional, pick, readOptions, type ShapeOf } from "../../util/options.ts";
import type { ProtectionDomain, RemoteRegion } from "../../verbs/mod.ts";
import { BINDING, type Binding, TARGET, type Target } from "../kit/options.ts";
import * as format from "./format.ts";
import type { Buffers } from "./machine.ts";
import { allocateBuffers } from "./memory.ts";
import { Socket } from "./socket.ts";

/** What each end of a socket chooses for itself. */
export interface SocketOptions {
  /**
   * Fixes the bytes that can arrive before they are read, in locked memory: at least 4 KiB. By default the buffer
   * follows its use, from 16 KiB to about 512 KiB.
   */
  receiveBufferSize?: number;
  /** Fixes the bytes that can be written before the peer has them. By default they go from 8 KiB to 256 KiB. */
  sendBufferSize?: number;
  /**
   * The milliseconds that written bytes get to reach the peer after a close. By default `shutdown` waits for 30,000.
   * `close` keeps the process alive for that long, and goes on for five minutes if it lives.
   */
  closeTimeout?: number;
}

/** Options of {@link connectSocket}. */
export interface ConnectSocketOptions extends SocketOptions, Target {}

/** Options of {@link listenSocket}. Those of a socket apply to each that it accepts. */
export interface ListenSocketOptions extends SocketOptions, Binding {}

interface Side {
  buffers: Buffers;
  own: format.PrivateData;
}

/** @internal */
export const SOCKET = {
  receiveBufferSize: optional(integer(4096, 2 * format.MAX_WINDOW)),
  sendBufferSize: optional(integer(4096, 2 ** 30)),
  closeTimeout: optional(integer(0, MAX_DELAY)),
} satisfies ShapeOf<SocketOptions>;

const CREDITS = 48;
/** Receives for the words that need no credit. */
const SPARE_RECEIVES = 16;

/** @internal A client does not know of iWARP yet, where each word is a message of 4 bytes and connecting takes a read. */
export const QUEUES = {
  receives: { count: CREDITS + SPARE_RECEIVES, size: 4 },
  // With the slot that a connection adds, both queues are powers of two, to which a card rounds them up.
  sendDepth: 31,
  copyPoolSize: 4096,
  readDepth: 1,
};

function allocate(pd: ProtectionDomain, settings: Checked<typeof SOCKET>): Side {
  const buffers = allocateBuffers(pd, settings);
  const { region, offset } = buffers.table;
  const table = region.remote.slice(offset, format.TABLE_SIZE);
  const window = buffers.incoming.offer() as RemoteRegion;
  return {
    buffers,
    own: { bigEndian: format.HOST_IS_BIG_ENDIAN, skips: true, credits: CREDITS, table, window },
  };
}

function toSocket(connection: Connection, side: Side, closeTimeout: number | undefined): Socket {
  try {
    const peer = format.decodePrivateData(connection.privateData);
    const iwarp = connection.pd.device.transport === "iwarp";
    return new Socket(connection, { ...side, peer, iwarp }, closeTimeout);
  } catch (error) {
    connection.close();
    throw error;
  }
}

/** @internal For a listener whose connections have {@link QUEUES}. */
export async function acceptSocket(
  request: ConnectionRequest,
  settings: Checked<typeof SOCKET>,
  signal: AbortSignal,
): Promise<Socket> {
  // Bad private data throws here, before anything is allocated for it.
  format.decodePrivateData(request.privateData);
  const side = allocate(request.pd, settings);
  const receives = { ...QUEUES.receives, size: request.device.transport === "iwarp" ? 4 : 0 };
  const privateData = format.encodePrivateData(side.own);
  const connection = await request.accept({ receives, privateData, signal });
  return toSocket(connection, side, settings.closeTimeout);
}

/**
 * Connects to {@link listenSocket}, or to a C program that uses rsockets.
 *
 * @example
 * ```ts
 * import { connectSocket } from "rdmakit";
 *
 * await using socket = await connectSocket({ hostname: "192.0.2.1", port: 7471 });
 * await socket.write(new TextEncoder().encode("hello"));
 * await socket.closeWrite();
 * console.log(await new Response(socket.readable).text());
 * ```
 */
export async function connectSocket(options: ConnectSocketOptions): Promise<Socket> {
  const settings = readOptions("connectSocket", { ...TARGET, ...SOCKET }, options);
  let side: Side | undefined;
  const connection = await connect({
    ...pick(TARGET, settings),
    ...QUEUES,
    privateData(pd) {
      side = allocate(pd, settings);
      return format.encodePrivateData(side.own);
    },
  });
  return toSocket(connection, side as Side, settings.closeTimeout);
}

/**
 * Listens for {@link connectSocket}, and for C programs that use rsockets.
 *
 * @example
 * ```ts
 * import { listenSocket } from "rdmakit";
 *
 * using listener = listenSocket({ port: 7471 });
 * for await (const socket of listener) socket.readable.pipeTo(socket.writable).catch(console.error);
 * ```
 */
export function listenSocket(options: ListenSocketOptions): SocketListener<Socket> {
  const settings = readOptions("listenSocket", { ...BINDING, ...SOCKET }, options);
  return new SocketListener<Socket>(pick(BINDING, settings), QUEUES, {
    accept: (request, signal) => acceptSocket(request, settings, signal),
    drop: (socket) => socket.abort(),
  });
}
