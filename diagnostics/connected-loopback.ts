// The doctor's transfer for iWARP, whose queue pairs connect only through the connection manager.
import type { IpAddress } from "../cm/address.ts";
import { connect } from "../connection/connect.ts";
import { listen } from "../connection/listener.ts";
import { formatBytes } from "../util/check.ts";
import { BLOCK, compare, fill } from "./loopback.ts";

/** @internal Connects to a listener of its own on `hostname`, runs the transfer and says what it moved. */
export async function connectedLoopback(hostname: string, signal: AbortSignal): Promise<string> {
  const queues = { receives: { count: 2, size: BLOCK }, sendDepth: 4 };
  using stack = new DisposableStack();
  const listener = stack.use(listen({ hostname, port: 0, ...queues }));
  const failed = new AbortController();
  const both = AbortSignal.any([signal, failed.signal]);
  const ends = [
    connect({ hostname, port: (listener.addr as IpAddress).port, signal: both, ...queues }),
    listener.next({ signal: both }).then((request) => request!.accept({ signal: both })),
  ].map((end) => end.then((connection) => stack.adopt(connection, () => connection.close())));
  // Neither end may outlive this function, so the first failure stops the other and both are awaited.
  await Promise.all(ends.map((end) => end.catch((error: unknown) => failed.abort(error))));
  failed.signal.throwIfAborted();
  const [client, server] = await Promise.all(ends);

  const target = server.pd.allocate(BLOCK, { remoteRead: true, remoteWrite: true });
  const { bytes } = client.pd.allocate(2 * BLOCK, { readTarget: true });
  const source = bytes.subarray(0, BLOCK);
  const read = bytes.subarray(BLOCK);
  fill(source);
  await client.send(source, { signal });
  using message = await server.receive({ signal });
  compare("send", source, message?.bytes ?? new Uint8Array());
  await client.write(source, target.remote, { signal });
  await client.read(read, target.remote, { signal });
  compare("write", source, target.bytes);
  compare("read", source, read);
  return `sent, wrote and read ${formatBytes(BLOCK)} through ${hostname}, and every byte matched`;
}
