// Programs for HTTP, each given either the runtime's functions or ours. A request of the usual size is a GET.
import { once } from "node:events";
import * as nodeHttp from "node:http";
import type { AddressInfo } from "node:net";
import * as rdmaHttp from "../../../adapters/http/mod.ts";
import { MESSAGE } from "../loop.ts";
import type { Address, Program, Workload } from "./workload.ts";

type Handler = (request: Request) => Response | Promise<Response>;

const { Bun, Deno } = globalThis as unknown as {
  Bun?: { serve(options: object): { port: number } };
  Deno: { serve(options: object, handler: Handler): { addr: Address } };
};

function serveOnTcp(address: Address, handler: Handler): number {
  return Bun?.serve({ ...address, fetch: handler }).port ??
    Deno.serve({ ...address, onListen() {} }, handler).addr.port;
}

function numberIn(url: string): number {
  return Number(url.slice(url.lastIndexOf("/") + 1));
}

function serveAndFetch(serve: typeof serveOnTcp, fetch: typeof rdmaHttp.fetch): Program {
  return {
    serve(hostname, answer, { upload }): number {
      const respond = (last: number): Response => new Response(answer(last) as Uint8Array<ArrayBuffer>);
      const get: Handler = ({ url }) => respond(numberIn(url));
      const post: Handler = async (request) => respond((await request.bytes())[upload - 1]);
      return serve({ hostname, port: 0 }, upload === MESSAGE ? get : post);
    },
    connect({ hostname, port }, { connect, upload }) {
      const options = connect ? { headers: { connection: "close" } } : undefined;
      return {
        async request(body, take): Promise<void> {
          const post = upload !== MESSAGE && { ...options, method: "POST", body: body as BodyInit };
          const response = await fetch(`http://${hostname}:${port}/${body[upload - 1]}`, post || options);
          take(await response.bytes());
        },
        close() {},
      };
    },
  };
}

function nodeServerAndAgent({ Agent, createServer }: typeof nodeHttp): Program {
  return {
    async serve(hostname, answer, { upload }): Promise<number> {
      const server = createServer({ noDelay: true, keepAliveTimeout: 60_000 }, (request, response) => {
        const respond = (): void => void response.end(answer(numberIn(request.url as string)));
        if (upload === MESSAGE) respond();
        else request.resume().on("end", respond);
      });
      await once(server.listen(0, hostname), "listening");
      return (server.address() as AddressInfo).port;
    },
    connect({ hostname: host, port }, { upload }) {
      const agent = new Agent({ keepAlive: true, maxSockets: 1 });
      const method = upload === MESSAGE ? "GET" : "POST";
      return {
        request: (body, take) =>
          new Promise((resolve, reject) => {
            const path = `/${body[upload - 1]}`;
            nodeHttp.request({ agent, host, port, method, path }, (response) => {
              response.on("data", take).on("end", resolve);
            }).on("error", reject).end(method === "GET" ? undefined : body);
          }),
        close: () => agent.destroy(),
      };
    },
  };
}

// The runtimes go on speeding HTTP up for about 20,000 requests.
const turnMs = 250;

/** The HTTP workloads, by the names of their tests. */
export const HTTP_WORKLOADS: Record<string, Workload> = {
  fetch: {
    rdma: serveAndFetch((address, handler) => rdmaHttp.serve(address, handler).addr.port, rdmaHttp.fetch),
    tcp: serveAndFetch(serveOnTcp, fetch),
    against: "fetch",
    pooled: true,
    turnMs,
  },
  http: {
    rdma: nodeServerAndAgent(rdmaHttp as unknown as typeof nodeHttp),
    tcp: nodeServerAndAgent(nodeHttp),
    against: "node:http",
    turnMs,
  },
};
