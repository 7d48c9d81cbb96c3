// The TCP connections over which the tools' ends meet.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { keepAccepting } from "../../ffi/runtime/portable.ts";
import { RdmaError } from "../../util/error.ts";

/** Where to connect, or to listen. A listener without a hostname takes every address. */
export interface TcpAddress {
  hostname?: string;
  port: number;
}

const CONNECT_MS = 10_000;

/** Makes a TCP connection. The error has the `code` of its cause. */
export async function dial({ hostname, port }: TcpAddress, signal?: AbortSignal): Promise<Socket> {
  const socket = connect({ host: hostname, port }).on("error", () => {});
  const late = AbortSignal.timeout(CONNECT_MS);
  try {
    await once(socket, "connect", { signal: AbortSignal.any([late, signal ?? late]) });
    return socket;
  } catch (cause) {
    socket.destroy();
    signal?.throwIfAborted();
    const code = late.aborted ? "ETIMEDOUT" : (cause as RdmaError).code;
    const message = `Cannot reach ${hostname} port ${port}: ${code ?? cause}`;
    throw new RdmaError(message, { code, operation: "connect", cause });
  }
}

/** Makes a TCP server listen, and resolves to its port. */
export async function listenOn(
  server: Server,
  { hostname, port }: TcpAddress,
  backlog = 511,
): Promise<number> {
  await once(server.listen({ port, host: hostname, backlog }), "listening").catch((cause: RdmaError) => {
    const { code } = cause;
    const reason = code === "EADDRINUSE" ? "it is in use. Choose another with --port" : cause.message;
    throw new RdmaError(`Cannot listen on TCP port ${port}: ${reason}`, { code, operation: "listen", cause });
  });
  keepAccepting(server, backlog);
  return (server.address() as AddressInfo).port;
}

/** A TCP port that is free now. */
export async function freePort(): Promise<number> {
  const probe = createServer();
  const port = await listenOn(probe, { port: 0 });
  await once(probe.close(), "close");
  return port;
}
