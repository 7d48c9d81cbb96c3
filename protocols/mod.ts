// The public names of level 3: sockets and BeeGFS's sockets.
//
// In each folder, connect.ts sets a socket up, socket.ts is its public face, machine.ts is the protocol without I/O, and
// format.ts has the bytes. In rsockets/, stream.ts lies between the socket and the machine, and settles the calls that
// wait, and wire.ts posts for the machine. buffers.ts decides when the buffers grow and shrink, and memory.ts registers
// what they ask for. exit.ts delivers what is left when the process exits.
export {
  BeegfsListener,
  type BeegfsOptions,
  type BeegfsRequest,
  connectBeegfs,
  type ConnectBeegfsOptions,
  hasRdmaDevices,
  listenBeegfs,
  type ListenBeegfsOptions,
} from "./beegfs/connect.ts";
export { type BeegfsReceiveOptions, BeegfsSocket } from "./beegfs/socket.ts";
export type { BeegfsTimeouts } from "./beegfs/timeouts.ts";
export { SocketLoan } from "./rsockets/loan.ts";
export { NodeSocket } from "./kit/duplex.ts";
export {
  connectSocket,
  type ConnectSocketOptions,
  listenSocket,
  type ListenSocketOptions,
  type SocketOptions,
} from "./rsockets/connect.ts";
export { type BorrowOptions, type NodeStreamOptions, Socket } from "./rsockets/socket.ts";
