// The names of rdmakit/net.
export { BlockList, isIP, isIPv4, isIPv6, SocketAddress } from "node:net";
export type { RdmaOptions, StreamOptions } from "./options.ts";
export { createServer, type ListenOptions, Server, type ServerOptions } from "./server.ts";
export {
  connect,
  connect as createConnection,
  type ConnectOptions,
  Socket,
  type SocketOptions,
} from "./socket.ts";
