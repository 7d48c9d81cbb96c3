// Programs for HTTP, each given either the runtime's functions or ours. A request of the usual size is a GET.
import { Buffer } from "node:buffer";
import { once } from "node:events";
import * as nodeHttp from "node:http";
import type { AddressInfo } from "node:net";
import * as rdmaHttp from "../../../adapters/http/mod.ts";
import { MESSAGE } from "../loop.ts";
import type { Shape } from "../shape.ts";
import type { Address, Program, Take, Workload } from "./workload.ts";

type Answer = (last: number) => Uint8Array<ArrayBuffer>;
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

type Fetch = (url: string, options?: RequestInit) => Promise<Response>;

/** What serve and fetch carry. */
interface Application {
  handler(answer: Answer, shape: Shape): Handler | Promise<Handler>;
  /** The options of the request that has this body. */
  options(body: Uint8Array): RequestInit | undefined;
  read(response: Response, take: Take): Promise<unknown>;
}

const PLAIN: Application = {
  handler: (answer, { upload }) =>
    upload === MESSAGE
      ? ({ url }) => new Response(answer(numberIn(url)))
      : async (request) => new Response(answer((await request.bytes())[upload - 1])),
  options: (body) => body.length === MESSAGE ? undefined : { method: "POST", body: body as BodyInit },
  read: async (response, take) => take(await response.bytes()),
};

const HEADERS = {
  "accept": "application/json",
  "authorization": "Bearer 0123456789abcdef0123456789abcdef",
  "content-type": "application/json",
  "x-request-id": "f81d4fae-7dec-11d0-a765-00a0c91e6bf6",
};

function rowOf(answer: Answer, id: number): object {
  return { id, tags: ["a", "b"], data: Buffer.from(answer(id)).toString("hex") };
}

/** A POST with headers and JSON both ways. */
const JSON_API: Application = {
  handler: (answer) => async (request) => {
    const { id } = await request.json();
    const headers = { "cache-control": "no-store", "x-request-id": `${request.headers.get("x-request-id")}` };
    return Response.json(rowOf(answer, id), { headers });
  },
  options: (body) => ({
    method: "POST",
    headers: HEADERS,
    body: JSON.stringify({ id: body.at(-1), limit: 10 }),
  }),
  read: async (response, take) => take(Buffer.from((await response.json()).data, "hex")),
};

interface HonoContext {
  req: { header(name: string): string; json(): Promise<{ id: number }> };
  header(name: string, value: string): void;
  json(value: object): Response;
}

/** The same behind Hono's router and a middleware. Hono is no dependency, so it loads only for this row. */
const HONO: Application = {
  ...JSON_API,
  async handler(answer): Promise<Handler> {
    const { Hono } = await import(import.meta.resolve("hono"));
    return new Hono().use(async (c: HonoContext, next: () => Promise<void>) => {
      c.header("x-request-id", c.req.header("x-request-id"));
      await next();
    }).post("/:number", async (c: HonoContext) => c.json(rowOf(answer, (await c.req.json()).id))).fetch;
  },
};

/** The reply is a stream of chunks of 16 KiB, and is read as it comes. */
const STREAMED: Application = {
  handler: (answer) => ({ url }) => {
    const bytes = answer(numberIn(url));
    let at = 0;
    return new Response(
      new ReadableStream({
        pull(controller): void {
          controller.enqueue(bytes.subarray(at, at + 16384));
          at += 16384;
          if (at >= bytes.length) controller.close();
        },
      }),
    );
  },
  options: () => undefined,
  async read(response, take): Promise<void> {
    for await (const piece of response.body as ReadableStream<Uint8Array>) take(piece);
  },
};

function serveAndFetch(serve: typeof serveOnTcp, fetch: Fetch, app: Application): Program {
  return {
    serve: async (hostname, answer, shape) =>
      serve({ hostname, port: 0 }, await app.handler(answer as Answer, shape)),
    connect: ({ hostname, port }, { connect }) => ({
      async request(body, take): Promise<void> {
        let options = app.options(body);
        if (connect) options = { ...options, headers: { ...options?.headers, connection: "close" } };
        await app.read(await fetch(`http://${hostname}:${port}/${body.at(-1)}`, options), take);
      },
      close(): void {},
    }),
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

function fetching(app: Application): Workload {
  return {
    rdma: serveAndFetch(
      (address, handler) => rdmaHttp.serve(address, handler).addr.port,
      rdmaHttp.fetch,
      app,
    ),
    tcp: serveAndFetch(serveOnTcp, fetch, app),
    against: "fetch",
    pooled: true,
    turnMs,
  };
}

/** The HTTP workloads, by the names of their tests. */
export const HTTP_WORKLOADS: Record<string, Workload> = {
  "fetch": fetching(PLAIN),
  "fetch-json": fetching(JSON_API),
  "fetch-hono": fetching(HONO),
  "fetch-stream": fetching(STREAMED),
  "http": {
    rdma: nodeServerAndAgent(rdmaHttp as unknown as typeof nodeHttp),
    tcp: nodeServerAndAgent(nodeHttp),
    against: "node:http",
    turnMs,
  },
};
