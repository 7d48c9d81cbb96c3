// The traffic over rdmakit/rpc. A flow is a call that lasts until its end, and beside it a call for each pair of frames.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { setTimeout as sleep } from "node:timers/promises";
import {
  connectRpc,
  type Handlers,
  listenRpc,
  type RpcClient,
  RpcError,
  type RpcOptions,
} from "../../protocols/rpc/mod.ts";
import { onAbort } from "../../util/abort.ts";
import type { Flow } from "./flow.ts";
import { MAX_PAYLOAD, noise } from "./frames.ts";
import type { Session, Transport } from "./transports.ts";

/** So small that many bodies are long ones. */
const BUFFERS = { bufferSize: 2048 };

/** What replaces each server that is listening. */
export const restarts = new Set<() => void>();

function optionsOf({ id, signal }: Flow) {
  return { signal, metadata: { flow: String(id) } };
}

/** Aborts a call at some point of its way. That must do no harm to the others, nor to its buffer afterwards. */
async function abortOne(client: RpcClient, { random }: Flow): Promise<void> {
  const body = noise(random, random.length(MAX_PAYLOAD)), into = new Uint8Array(body.length);
  const controller = new AbortController(),
    timer = setTimeout(() => controller.abort(), random.between(0, 10));
  try {
    const reply = await client.call("echo", body, { into, signal: controller.signal });
    assert(Buffer.compare(reply, body) === 0, "An echo is wrong");
  } catch (error) {
    if (error !== controller.signal.reason) throw error;
    into.fill(0);
    await sleep(10);
    assert(Buffer.compare(into, new Uint8Array(into.length)) === 0, "A reply came after its abort");
  } finally {
    clearTimeout(timer);
  }
}

/** Has a body streamed back in parts, and sometimes leaves early. A stream that ends must be whole. */
async function streamOne(client: RpcClient, flow: Flow): Promise<void> {
  const { random, signal } = flow;
  const body = noise(random, random.length(MAX_PAYLOAD));
  const wanted = random.between(0, 2 * body.length);
  let at = 0;
  for await (const part of client.stream("parts", body, { signal })) {
    assert(Buffer.compare(part, body.subarray(at, at + part.length)) === 0, "A stream's part is wrong");
    at += part.length;
    if (at > wanted) return;
  }
  assert.equal(at, body.length, "A stream that was cut ended cleanly");
}

async function swapFrames(client: RpcClient, flow: Flow): Promise<void> {
  while (!flow.done && flow.failure === undefined) {
    const swap = client.call("swap", flow.nextFrame(), optionsOf(flow)).then((frame) => {
      flow.incoming.push(frame);
      flow.delivered = flow.done;
    });
    const beside = [undefined, undefined, streamOne, abortOne][flow.framesSent % 4];
    await flow.all(beside === undefined ? [swap] : [swap, beside(client, flow)]);
    await flow.pace();
  }
}

function overCalls(client: RpcClient): Session {
  return async (flow) => {
    const lasting = client.call("flow", [], optionsOf(flow)).catch((error) => {
      flow.fail(error);
      client.close();
    });
    await flow.all([lasting, swapFrames(client, flow)]);
    client.close();
  };
}

function serveCalls(options: RpcOptions, onError: (error: Error) => void): ReturnType<Transport["listen"]> {
  const flows = new Map<string, Promise<{ flow: Flow; finish(): void }>>(),
    closed = Promise.withResolvers<void>();
  let onSession: (opening: Promise<Session>) => void;
  const handlers: Handlers = {
    echo: (body) => body,
    async *parts(body) {
      for (let at = 0, size = 1; at < body.length; at += size, size *= 3) yield body.subarray(at, at + size);
    },
    async flow(_, { signal, metadata: { flow: key } }) {
      const opened = Promise.withResolvers<{ flow: Flow; finish(): void }>();
      const { promise: over, resolve: finish, reject } = Promise.withResolvers<void>();
      flows.set(key, opened.promise);
      onSession(Promise.resolve((flow) => {
        const listening = [signal, flow.signal].map((either) => onAbort(either, reject));
        opened.resolve({ flow, finish });
        return over.finally(() => listening.forEach((unlisten) => unlisten()));
      }));
      await over.finally(() => flows.delete(key));
    },
    async swap(frame, { metadata }) {
      if (!flows.has(metadata.flow)) throw new RpcError("GONE", "The flow has ended");
      const { flow, finish } = await flows.get(metadata.flow)!;
      // A handler's throw would only reach the caller, and a wrong byte must end the process.
      await flow.all([Promise.try(() => flow.incoming.push(frame)), flow.pace()]).catch(crash);
      if (flow.incoming.whole) finish();
      return flow.nextFrame();
    },
  };
  const servers = [listenRpc({ ...options, port: 0, onError }, handlers)];
  const { port } = servers[0].addr;
  // A flow's lasting call stays with the old server, while its frames go to the new one: each once, and in order.
  function restart(): void {
    servers[0].shutdown({ timeout: 600_000 });
    servers.unshift(listenRpc({ ...options, port, onError }, handlers));
  }
  restarts.add(restart);
  return {
    port,
    run(given) {
      onSession = given;
      return closed.promise;
    },
    close() {
      restarts.delete(restart);
      for (const server of servers) server.close();
      closed.resolve();
    },
  };
}

function crash(error: unknown): void {
  setTimeout(() => {
    throw error;
  });
}

export function rpcTransport(common: RpcOptions, onError: (error: Error) => void): Transport {
  return {
    dial: async (target) => overCalls(await connectRpc({ ...common, ...BUFFERS, ...target })),
    listen: () => serveCalls({ ...common, ...BUFFERS }, onError),
  };
}
