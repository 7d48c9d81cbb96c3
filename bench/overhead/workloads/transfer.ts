// A reply that the client reads from the server's memory, against node:net gathering it into one buffer.
import { connectTransfer, listenTransfer } from "../../../protocols/transfer/mod.ts";
import { makeBodies } from "../loop.ts";
import { rpcInPlace } from "./rpc.ts";
import type { Program, Workload } from "./workload.ts";

const secret = "overhead";

const reads: Program = {
  serve(hostname, answer): number {
    const server = listenTransfer({ hostname, port: 0, secret });
    server.publish("replies", new Uint8Array(answer(0).buffer));
    return server.addr.port;
  },
  async connect(address, { size: length }) {
    const peer = await connectTransfer({ ...address, secret });
    const local = peer.register(new Uint8Array(new ArrayBuffer(length)));
    const remote = await peer.open("replies");
    const offsets = makeBodies(length).map(({ byteOffset }) => byteOffset);
    return {
      async request(body, take): Promise<void> {
        await remote.read(local, [{ localOffset: 0, remoteOffset: offsets[body[body.length - 1]], length }]);
        take(local.bytes);
      },
      close: () => peer.shutdown(),
    };
  },
};

export const transfer: Workload = { ...rpcInPlace, rdma: reads };
