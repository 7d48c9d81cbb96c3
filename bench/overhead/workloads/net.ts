// One program for node:net, which is given either the runtime's module or ours.
import { once } from "node:events";
import nodeNet, { type AddressInfo } from "node:net";
import rdmaNet from "../../../adapters/net/mod.ts";
import type { Program, Take, Workload } from "./workload.ts";

function over({ createServer, connect }: typeof nodeNet): Program {
  return {
    async serve(hostname, answer, { upload }): Promise<number> {
      const server = createServer({ noDelay: true }, (socket) => {
        let received = 0;
        socket.on("data", (piece: Uint8Array) => {
          received += piece.length;
          if (received % upload === 0) socket.write(answer(piece[piece.length - 1]));
        });
        // The clients' process ends without closing its sockets.
        socket.on("error", () => {});
      });
      await once(server.listen(0, hostname), "listening");
      return (server.address() as AddressInfo).port;
    },
    async connect({ hostname, port }) {
      const socket = connect({ host: hostname, port, noDelay: true });
      let take: Take;
      let finish: (value?: unknown) => void;
      socket.on("data", (piece: Uint8Array) => take(piece) && finish());
      await once(socket, "connect");
      return {
        request(body, taker): Promise<unknown> {
          take = taker;
          socket.write(body);
          return new Promise((resolve) => finish = resolve);
        },
        close: () => once(socket.end(), "close"),
      };
    },
  };
}

export const net: Workload = {
  rdma: over(rdmaNet as unknown as typeof nodeNet),
  tcp: over(nodeNet),
  against: "node:net",
};
