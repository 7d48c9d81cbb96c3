// An HTTP front end, which calls a streaming back end, which reads pages from a store's memory. The back end and the
// store can each be restarted under load, and no request fails. Start them in this order:
//
//   three_tiers.ts store PORT
//   three_tiers.ts back PORT STORE_HOST STORE_PORT
//   three_tiers.ts front PORT BACK_HOST BACK_PORT
//
// Then GET /?first=3&count=20 gives 20 pages. All need the same RDMAKIT_SECRET in their environment, and with
// RDMAKIT_TRANSPORT=tcp they need no card.
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { allocateMemory, RdmaError } from "rdmakit";
import { serve } from "rdmakit/http";
import { connectRpc, listenRpc } from "rdmakit/rpc";
import { connectTransfer, listenTransfer, type LocalMemory } from "rdmakit/transfer";

const PAGE = 16_384;
const PAGES = 256;
const RETRY_MS = 50;
const REQUEST_MS = 30_000;
const [role, ownPort, hostname, nextPort] = process.argv.slice(2);
const secret = process.env.RDMAKIT_SECRET;
const port = Number(ownPort);
const next = { hostname, port: Number(nextPort), secret };

/** Each tier returns after this, and its `await using` lets the work under way finish. */
function untilStopped(): Promise<unknown> {
  console.log(`The ${role} is ready on port ${port}`);
  return new Promise((resolve) => process.once("SIGTERM", resolve).once("SIGINT", resolve));
}

async function store(): Promise<void> {
  const memory = allocateMemory(PAGES * PAGE);
  for (let page = 0; page < PAGES; page++) {
    new TextEncoder().encodeInto(`Page ${page}`.padEnd(PAGE, ` ${page}`), memory.view(page * PAGE, PAGE));
  }
  await using server = listenTransfer({ port, secret });
  server.publish("pages", memory);
  await untilStopped();
}

async function back(): Promise<void> {
  await using peer = await connectTransfer(next);
  let pages = await peer.open("pages");

  /** The peer dials a restarted store by itself, but the name must be opened again. */
  async function read(page: number, into: LocalMemory, signal: AbortSignal): Promise<void> {
    const blocks = [{ localOffset: 0, remoteOffset: page * PAGE, length: PAGE }];
    for (let stale = false;; await sleep(RETRY_MS, undefined, { signal })) {
      try {
        if (stale) pages = await peer.open("pages", { signal });
        return await pages.read(into, blocks, { signal });
      } catch (error) {
        if (!(error instanceof RdmaError) || error.code === "ENOENT" || error.code === "EACCES") throw error;
        stale ||= error.code === "ESTALE";
      }
    }
  }

  await using _server = listenRpc({ port, secret }, {
    async *pages(_body, { metadata, signal }) {
      using buffer = peer.register(allocateMemory(PAGE));
      for (let i = 0; i < Number(metadata.count); i++) {
        await read(Number(metadata.first) + i, buffer, signal);
        // A part is copied, so one buffer serves them all.
        yield buffer.bytes;
      }
    },
  });
  await untilStopped();
}

async function front(): Promise<void> {
  await using client = await connectRpc(next);
  await using _server = serve({ port }, (request) => {
    const { first = "0", count = "1" } = Object.fromEntries(new URL(request.url).searchParams);
    if (!/^\d{1,3}$/.test(first) || !/^\d{1,3}$/.test(count) || Number(first) + Number(count) > PAGES) {
      return new Response(`There are ${PAGES} pages\n`, { status: 400 });
    }
    // A client that leaves ends the call, and one that reads slowly holds the back end's generator back.
    const signal = AbortSignal.any([request.signal, AbortSignal.timeout(REQUEST_MS)]);
    const parts = client.stream("pages", new Uint8Array(0), { metadata: { first, count }, signal });
    return new Response(ReadableStream.from(parts));
  });
  await untilStopped();
}

if (role === "store") await store();
else if (role === "back") await back();
else if (role === "front") await front();
else throw new Error("The first argument must be store, back or front");
