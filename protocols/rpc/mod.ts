/**
 * Calls with bodies of any size, many at once on one connection.
 *
 * `caller.ts` and `session.ts` are the client's and the server's end of one connection. They do no I/O: they read the
 * frames of `format.ts`, and write them through an `outbox.ts` to a `transport.ts`. `channel.ts` is that transport on
 * RDMA, `tcp-channel.ts` on TCP, and `handshake.ts` sets either up. `client.ts` and `server.ts` are what users hold. A
 * server finds a call's method in `handlers.ts`, and starts it when `admission.ts` has room for the reply that
 * `forecast.ts` expects.
 *
 * @example
 * ```ts
 * import { connectRpc, listenRpc } from "rdmakit/rpc";
 *
 * await using server = listenRpc({ port: 7000 }, { echo: (body) => body });
 * await using client = await connectRpc({ hostname: "192.0.2.1", port: 7000 });
 * const reply = await client.call("echo", new Uint8Array(1 << 20));
 * ```
 *
 * @module
 */

export type { TransportName, TransportOptions } from "../kit/transport.ts";
export { type CallOptions, connectRpc, RpcClient, type StreamOptions } from "./client.ts";
export type { Metadata } from "./format.ts";
export type { ConnectRpcOptions, ListenRpcOptions, RpcOptions } from "./options.ts";
export type { CallContext, Handler, Handlers, InPlace, MethodName, Outcome, Reply } from "./handlers.ts";
export type { ReplyStream } from "./reply-stream.ts";
export { inPlace, RpcError } from "./handlers.ts";
export { listenRpc, RpcServer } from "./server.ts";
