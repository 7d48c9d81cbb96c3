// Programs for node:net and for HTTP. Each is written once, and given either the runtime's modules or ours.
import { Buffer } from "node:buffer";
import { once } from "node:events";
import * as nodeHttp from "node:http";
import nodeNet, { type AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import * as rdmaHttp from "../../adapters/http/mod.ts";
import rdmaNet from "../../adapters/net/mod.ts";
import { cardAddress, duplexEcho } from "./echoes.ts";
import { type Loop, MESSAGE, refill, wrongBytes } from "./loop.ts";

/** The bytes of one write of `net-bw`. */
export const BLOCK = 65536;

const KEEP_ALIVE = { keepAlive: true, maxSockets: 1, noDelay: true };

type Handler = (request: Request) => Response;

/** The imports that a program would change. */
export interface Transport {
  host(): string;
  net: {
    createServer(options: { noDelay: boolean }): Listening;
    connect(options: { host: string; port: number; noDelay: boolean }): Duplex;
  };
  http: Pick<typeof nodeHttp, "Agent"> & {
    createServer(options: nodeHttp.ServerOptions, listener: nodeHttp.RequestListener): nodeHttp.Server;
  };
  /** Starts a server, and gives its port. */
  serve(options: { hostname: string; port: number }, handler: Handler): number;
  fetch(url: string): Promise<Response>;
}

interface Listening extends NodeJS.EventEmitter {
  listen(port: number, host: string): this;
  address(): unknown;
}

const { Bun, Deno } = globalThis as unknown as {
  Bun?: { serve(options: object): { port: number } };
  Deno: { serve(options: object, handler: Handler): { addr: { port: number } } };
};

export const TCP: Transport = {
  host: () => "127.0.0.1",
  net: nodeNet,
  http: nodeHttp,
  serve: (options, handler) =>
    Bun?.serve({ ...options, fetch: handler }).port ??
      Deno.serve({ ...options, onListen() {} }, handler).addr.port,
  fetch: (url) => fetch(url),
};

export const RDMA: Transport = {
  host: cardAddress,
  net: rdmaNet,
  http: rdmaHttp,
  serve: (options, handler) => rdmaHttp.serve(options, handler).addr.port,
  fetch: rdmaHttp.fetch,
};

async function listen(server: Listening, host: string): Promise<number> {
  await once(server.listen(0, host), "listening");
  return (server.address() as AddressInfo).port;
}

async function pair({ net, host }: Transport): Promise<[client: Duplex, server: Duplex]> {
  const listener = net.createServer({ noDelay: true });
  const client = net.connect({ host: host(), port: await listen(listener, host()), noDelay: true });
  const [[server]] = await Promise.all([once(listener, "connection"), once(client, "connect")]);
  return [client, server];
}

export async function echo(transport: Transport): Promise<Loop> {
  return duplexEcho(...await pair(transport));
}

/** It counts every byte, and keeps the last block of a run to be checked. */
export async function bandwidth(transport: Transport): Promise<Loop> {
  const [client, server] = await pair(transport);
  const block = Buffer.alloc(BLOCK);
  let left = 0;
  let tail: Buffer[] = [];
  let finish: () => void;
  refill(block);
  server.on("data", (chunk: Buffer) => {
    if ((left -= chunk.length) < BLOCK) tail.push(chunk);
    if (left <= 0) finish();
  });
  return {
    async run(blocks): Promise<void> {
      const arrived = new Promise<void>((resolve) => finish = resolve);
      left = blocks * BLOCK;
      for (let i = 0; i < blocks; i++) if (!client.write(block)) await once(client, "drain");
      await arrived;
    },
    verify(): void {
      if (left !== 0 || !Buffer.concat(tail).subarray(-BLOCK).equals(block)) throw wrongBytes();
      tail = [];
      refill(block);
    },
  };
}

/** What a server answers: the request's path, padded to a message's length. */
function answerTo(path: string): string {
  return path.padEnd(MESSAGE, ".");
}

function requests(get: (path: string) => Promise<string>): Loop["run"] {
  let count = 0;
  return async (requests) => {
    for (let i = 0; i < requests; i++) {
      const path = `/${count++}`;
      if (await get(path) !== answerTo(path)) throw wrongBytes();
    }
  };
}

export async function http(transport: Transport): Promise<Loop> {
  const { Agent, createServer } = transport.http;
  const host = transport.host();
  const server = createServer({ noDelay: true, keepAliveTimeout: 60_000 }, (request, response) => {
    response.end(answerTo(request.url as string));
  });
  const agent = new Agent(KEEP_ALIVE);
  const port = await listen(server, host);
  let connections = 0;
  server.on("connection", () => connections++);
  return {
    run: requests((path) =>
      new Promise((resolve, reject) => {
        nodeHttp.get({ agent, host, port, path }, (response) => {
          let body = "";
          response.on("data", (chunk: Buffer) => body += chunk).on("end", () => resolve(body));
        }).on("error", reject);
      })
    ),
    verify(): void {
      if (connections > 1) throw new Error("The HTTP connection was not kept alive");
    },
  };
}

export function serveAndFetch({ host, serve, fetch }: Transport): Loop {
  const hostname = host();
  const port = serve(
    { hostname, port: 0 },
    ({ url }) => new Response(answerTo(url.slice(url.lastIndexOf("/")))),
  );
  return { run: requests(async (path) => await (await fetch(`http://${hostname}:${port}${path}`)).text()) };
}
