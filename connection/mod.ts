// The public names of level 2: connections and datagram sockets, with a promise for each work request.
export { connect, type ConnectOptions } from "./connect.ts";
export { Connection } from "./connection.ts";
export { Datagram, type DatagramOptions, DatagramSocket, listenDatagram } from "./datagram/socket.ts";
export { DatagramPeer } from "./datagram/peer.ts";
export type { DatagramAddress } from "./datagram/routes.ts";
export { Closable, type ShutdownOptions } from "../util/closable.ts";
export type { CloseInfo } from "./queue/driver.ts";
export { listen, Listener, type ListenOptions } from "./listener.ts";
export { Message } from "./queue/message.ts";
export { MulticastGroup } from "./datagram/multicast-group.ts";
export type { MessageOptions, Payload, RequestOptions, TransferOptions } from "./queue/work-request.ts";
export type { ConnectionOptions, QueueOptions } from "./options.ts";
export { type AcceptOptions, ConnectionRequest } from "./request.ts";
export { type Acceptor, SocketListener } from "./socket-listener.ts";
export type { Binding, PathOptions, Target } from "./target.ts";
