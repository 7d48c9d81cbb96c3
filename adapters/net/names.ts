// The names of rdmakit/net.
export {
  BlockList,
  getDefaultAutoSelectFamily,
  getDefaultAutoSelectFamilyAttemptTimeout,
  isIP,
  isIPv4,
  isIPv6,
  setDefaultAutoSelectFamily,
  setDefaultAutoSelectFamilyAttemptTimeout,
  SocketAddress,
} from "node:net";
export type { TransportName, TransportOptions } from "../../protocols/kit/transport.ts";
export type { StreamOptions } from "./options.ts";
export { createServer, type ListenOptions, Server, type ServerOptions } from "./server.ts";
export {
  connect,
  connect as createConnection,
  type ConnectOptions,
  Socket,
  Socket as Stream,
  type SocketOptions,
} from "./socket.ts";
export type { RdmaOptions } from "./transport.ts";
