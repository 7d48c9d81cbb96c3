// Setting up a socket: its options, its memory and the exchange of private data.
import { connect, type Connection, SocketListener } from "../../connection/mod.ts";
import { MAX_DELAY } from "../../util/deadline.ts";
import { type Checked, integer, optional, pick, readOptions, type ShapeOf } from "../../util/options.ts";
import type { MemoryRegion, ProtectionDomain } from "../../verbs/mod.ts";
import { allowance } from "../kit/budget.ts";
import { BINDING, type Binding, TARGET, type Target } from "../kit/options.ts";
import * as format from "./format.ts";
import type { Buffers } from "./machine.ts";
import { Socket } from "./socket.ts";

/** What each end of a socket chooses for itself. */
export interface SocketOptions {
  /**
   * The bytes that can arrive before they are read, in locked memory: at least 4 KiB. The default is 512 KiB, or less
   * where locked memory is short.
   */
  receiveBufferSize?: number;
  /** The bytes that can be written before the peer has them, in locked memory. The default is half of that one's. */
  sendBufferSize?: number;
  /** The milliseconds that written bytes get to reach the peer after a close. The default is 30,000. */
  closeTimeout?: number;
}

export type SocketTarget = Target;

/** Options of {@link connectSocket}. */
export interface ConnectSocketOptions extends SocketOptions, Target {}

/** Options of {@link listenSocket}. Those of a socket apply to each that it accepts. */
export interface ListenSocketOptions extends SocketOptions, Binding {}

interface Side {
  buffers: Buffers;
  source: MemoryRegion;
  own: format.PrivateData;
}

const SOCKET = {
  receiveBufferSize: optional(integer(4096, 2 * format.MAX_WINDOW)),
  sendBufferSize: optional(integer(4096, 2 ** 30)),
  closeTimeout: optional(integer(0, MAX_DELAY), 30_000),
} satisfies ShapeOf<SocketOptions>;

const CREDITS = 128;
/** Receives for the words that need no credit. */
const SPARE_RECEIVES = 16;
const TABLE_SIZE = format.ENTRY_COUNT * format.ENTRY_SIZE;

// The transport is not known yet. On iWARP each word is a message of 4 bytes, and connecting takes a read.
const QUEUES = {
  receives: { count: CREDITS + SPARE_RECEIVES, size: 4 },
  sendDepth: 64,
  copyPoolSize: 4096,
  readDepth: 1,
};

function allocate(pd: ProtectionDomain, settings: Checked<typeof SOCKET>): Side {
  const usual = allowance({ least: 4096, most: 256 * 1024, parts: 160 });
  const sendBuffer = settings.sendBufferSize ?? usual;
  // The table follows the receive buffer, and a card writes an aligned entry in one piece.
  const receiveBuffer = Math.ceil((settings.receiveBufferSize ?? 2 * usual) / 64) * 64;
  const exposed = pd.allocate(receiveBuffer + TABLE_SIZE, { remoteWrite: true });
  const own = pd.allocate(sendBuffer + TABLE_SIZE);
  return {
    buffers: {
      receiveBuffer: exposed.view(0, receiveBuffer),
      table: exposed.view(receiveBuffer, TABLE_SIZE),
      sendBuffer: own.view(0, sendBuffer),
      offers: own.view(sendBuffer, TABLE_SIZE),
      remoteBuffer: exposed.remote.slice(0, receiveBuffer),
    },
    source: own,
    own: {
      bigEndian: format.HOST_IS_BIG_ENDIAN,
      credits: CREDITS,
      table: exposed.remote.slice(receiveBuffer),
      window: exposed.remote.slice(0, receiveBuffer / 2),
    },
  };
}

function toSocket(connection: Connection, side: Side, closeTimeout: number): Socket {
  try {
    const peer = format.decodePrivateData(connection.privateData);
    const iwarp = connection.pd.device.transport === "iwarp";
    return new Socket(connection, { ...side, peer, iwarp }, closeTimeout);
  } catch (error) {
    connection.close();
    throw error;
  }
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
    async accept(request, signal) {
      // Bad private data throws here, before anything is allocated for it.
      format.decodePrivateData(request.privateData);
      const side = allocate(request.pd, settings);
      const connection = await request.accept({ privateData: format.encodePrivateData(side.own), signal });
      return toSocket(connection, side, settings.closeTimeout);
    },
    drop: (socket) => socket.abort(),
  });
}
