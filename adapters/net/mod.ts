/**
 * `node:net` over RDMA. On the wire it is rsockets, as with `connectSocket`, or plain TCP if `transport` says so.
 *
 * @example
 * ```ts
 * import net from "rdmakit/net";
 *
 * net.createServer((socket) => socket.pipe(socket)).listen(7471);
 * net.connect(7471, "192.0.2.1").end("hello").on("data", (chunk) => console.log(`${chunk}`));
 * ```
 *
 * @module
 */
// socket.ts and server.ts are Node's classes. transport.ts gives them an RDMA socket, or a tcp-socket.ts of that shape.
import * as names from "./names.ts";

export * from "./names.ts";

/** The module as one object, for `import net from "rdmakit/net"`. Unlike a namespace, it can be patched. */
const net: typeof names = { ...names };
export default net;
