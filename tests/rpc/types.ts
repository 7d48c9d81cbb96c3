// Never run: types.test.ts has the compiler check it.

import { connectRpc, type Handlers, inPlace, type RpcClient, RpcError } from "../../protocols/rpc/mod.ts";

const handlers = {
  find() {
    throw new RpcError("NOT_FOUND");
  },
  nothing() {},
  page: (body) => Promise.resolve(inPlace(body)),
  async *scan(body, { metadata }) {
    if (metadata.trace !== undefined) yield await new Response(body).bytes();
  },
} satisfies Handlers;

const client = await connectRpc<typeof handlers>({ hostname: "", port: 1 });
for (const method of ["find", "nothing", "page"] as const) new Response(await client.call(method));
for await (const part of client.stream("scan")) new Blob([part]);
new Response(await client.call("page", [], { into: new Uint8Array(1) }));
// @ts-expect-error: the reply lies in shared memory.
new Response(await client.call("page", [], { into: new Uint8Array(new SharedArrayBuffer(1)) }));
// @ts-expect-error: there is no such method.
client.call("pages");
// @ts-expect-error: it streams.
client.call("scan");
// @ts-expect-error: it does not stream.
client.stream("page");
// @ts-expect-error: nor does one that only throws.
client.stream("find");

const unchecked: RpcClient = await connectRpc({ hostname: "", port: 1 });
unchecked.call("any");
unchecked.stream("any");
