// Calls, against the least that does their work on node:net: no framing, and the reply gathered into one buffer.
import { Buffer } from "node:buffer";
import { connectRpc, inPlace, listenRpc } from "../../../protocols/rpc/mod.ts";
import { net } from "./net.ts";
import type { Program, Workload } from "./workload.ts";

/** With `reuse`, the server's reply is not copied, and the client has one buffer for every reply. */
function calls(reuse: boolean): Program {
  return {
    serve(hostname, answer): number {
      const get = (body: Uint8Array): Uint8Array => answer(body[body.length - 1]);
      return listenRpc({ hostname, port: 0 }, { get: reuse ? (body) => inPlace(get(body)) : get }).addr.port;
    },
    async connect(address, { size }) {
      const client = await connectRpc(address);
      const options = reuse ? { into: new Uint8Array(size) } : undefined;
      return {
        request: async (body, take) => take(await client.call("get", body, options)),
        close: () => client.shutdown(),
      };
    },
  };
}

function gathering(reuse: boolean): Program {
  return {
    serve: net.tcp.serve,
    async connect(address, shape) {
      const client = await net.tcp.connect(address, shape);
      const into = reuse ? Buffer.alloc(shape.size) : undefined;
      return {
        request(body, take): Promise<unknown> {
          let reply = into;
          let filled = 0;
          return client.request(body, (piece) => {
            if (piece.length === shape.size && !reuse) return take(piece);
            reply ??= Buffer.allocUnsafe(shape.size);
            reply.set(piece, filled);
            filled += piece.length;
            return filled === shape.size && take(reply);
          });
        },
        close: client.close,
      };
    },
  };
}

export const rpc: Workload = { rdma: calls(false), tcp: gathering(false), against: "node:net" };

export const rpcInPlace: Workload = { rdma: calls(true), tcp: gathering(true), against: "node:net" };
