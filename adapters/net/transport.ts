// The sockets beneath rdmakit/net and rdmakit/http, on the transport that was asked for.
import type { SocketListener } from "../../connection/mod.ts";
import { BINDING, type Binding, TARGET, type Target } from "../../protocols/kit/options.ts";
import { dialTcp } from "../../protocols/kit/tcp.ts";
import {
  dialOver,
  listenOver,
  transport,
  type TransportName,
  type TransportOptions,
} from "../../protocols/kit/transport.ts";
import { connectSocket, type Socket, type SocketOptions } from "../../protocols/mod.ts";
import { acceptSocket, QUEUES, SOCKET } from "../../protocols/rsockets/connect.ts";
import { optional, pick, record, type ShapeOf } from "../../util/options.ts";
import { TcpSocket } from "./tcp-socket.ts";

/** What rdmakit adds to the options of `node:net`. TCP passes over those that are about the card and its buffers. */
export interface RdmaOptions
  extends SocketOptions, TransportOptions, Pick<Binding, "tos" | "ackTimeout" | "device" | "allow"> {
  /** The milliseconds that connecting may take. The default is 10,000. */
  connectTimeout?: number;
}

const { tos, ackTimeout, device, allow, timeout } = BINDING;

/** @internal */
export const RDMA = {
  ...SOCKET,
  transport,
  tos,
  ackTimeout,
  device,
  allow,
  connectTimeout: optional(timeout),
} satisfies ShapeOf<RdmaOptions>;

/** @internal */
export type AnySocket = Socket | TcpSocket;

/** @internal */
export function transportOf(socket: AnySocket): TransportName {
  return socket instanceof TcpSocket ? "tcp" : "rdma";
}

/** @internal Names that `RdmaOptions` lacks are passed over, here and in {@link listenAny}. */
export function connectAny(target: Target, options: RdmaOptions): Promise<AnySocket> {
  const settings = record(RDMA)(options, "options");
  const path = { ...pick(TARGET, settings), timeout: settings.connectTimeout, ...target };
  return dialOver<AnySocket>({ ...target, transport: settings.transport }, {
    rdma: (signal) => connectSocket({ ...pick(SOCKET, settings), ...path, signal }),
    tcp: async (signal) => new TcpSocket(await dialTcp({ ...path, signal }), settings.closeTimeout),
    drop: (socket) => socket.close(),
  });
}

/** @internal */
export function listenAny(binding: Binding, options: RdmaOptions): SocketListener<AnySocket> {
  const settings = record(RDMA)(options, "options");
  return listenOver<AnySocket>({
    ...settings,
    ...binding,
    timeout: settings.connectTimeout ?? binding.timeout,
  }, {
    defaults: QUEUES,
    rdma: (request, signal) => acceptSocket(request, settings, signal),
    tcp: (socket) => Promise.resolve(new TcpSocket(socket, settings.closeTimeout)),
    drop: (socket) => socket.abort(),
  });
}
