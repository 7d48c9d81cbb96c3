/**
 * HTTP/1.1 over RDMA: `serve` and `fetch` for the web's `Request` and `Response`, and `createServer` and `Agent` for
 * programs written for `node:http`.
 *
 * @example
 * ```ts
 * import { fetch, serve } from "rdmakit/http";
 *
 * await using server = serve({ port: 8080 }, () => new Response("hello"));
 * console.log(await (await fetch("http://192.0.2.1:8080/")).text());
 * ```
 *
 * @module
 */
// `createServer` and `Agent` are node:http on rdmakit/net. `serve` and `fetch` sit straight on a socket: http-socket.ts
// feeds parser.ts, which makes a message.ts of each request or response, and outgoing.ts has what is sent. A server
// has a server-connection.ts for each client, with an exchange.ts for each request. `fetch` reads its arguments with
// request.ts, takes a client-connection.ts from its agent's pool.ts, and undoes compression with decode.ts.
export type { TransportName, TransportOptions } from "../../protocols/kit/transport.ts";
export { Agent, type AgentOptions } from "./agent.ts";
export { fetch, type FetchOptions, type FetchResponse } from "./fetch.ts";
export { HttpServer, serve, type ServeHandler, type ServeInfo, type ServeOptions } from "./serve.ts";
export { createServer, Server, type ServerOptions } from "./server.ts";
